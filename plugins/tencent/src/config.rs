//! The Provider's `config` and a NodeClass's `parameters`. The two schemas describe each key.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

const DEFAULT_DOMAIN: &str = "tencentcloudapi.com";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    pub region: String,
    pub region_label: String,
    pub cluster_id: String,
    pub groups: Option<BTreeSet<String>>,
    domain: Option<String>,
    endpoint: Option<String>,
    #[serde(default)]
    pub arm_families: Vec<String>,
    vcuda: Option<bool>,
    #[serde(default)]
    pub allow_prepaid: bool,
}

impl Config {
    pub fn origin(&self, service: &str) -> String {
        match (&self.endpoint, &self.domain) {
            (Some(endpoint), _) => endpoint.trim_end_matches('/').into(),
            // Finance regions are served only by their own hosts.
            _ if self.region.ends_with("-fsi") => {
                format!("https://{service}.{}.{DEFAULT_DOMAIN}", self.region)
            }
            (None, domain) => format!("https://{service}.{}", domain.as_deref().unwrap_or(DEFAULT_DOMAIN)),
        }
    }

    /// Where the internal domain's names resolve to. A grant refuses such an address unless it lists it.
    pub fn private_network(&self) -> Option<&'static str> {
        self.origin("cvm").contains(".internal.").then_some("169.254.0.95/32")
    }

    /// No answer names a currency, and only the Chinese site's is known.
    pub fn currency(&self) -> Option<&'static str> {
        let international = self.domain.as_ref().is_some_and(|domain| domain.starts_with("intl."));
        (!international).then_some("CNY")
    }

    pub fn has_vcuda(&self) -> bool {
        self.vcuda.unwrap_or(true)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Parameters {
    pub zones: Option<BTreeSet<String>>,
    #[serde(rename = "systemDiskGiB")]
    pub system_disk_gib: Option<u32>,
    pub system_disk_type: Option<String>,
    #[serde(default)]
    pub subnet_ids: BTreeSet<String>,
    pub security_group_ids: Option<Vec<String>>,
    pub image_id: Option<String>,
    pub key_ids: Option<Vec<String>>,
    #[serde(default)]
    pub tags: BTreeMap<String, String>,
}

impl Parameters {
    pub fn allows(&self, zone: &str) -> bool {
        self.zones.as_ref().is_none_or(|zones| zones.contains(zone))
    }
}
