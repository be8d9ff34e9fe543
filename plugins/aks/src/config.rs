//! The Provider's `config` and a NodeClass's `parameters`.

use std::collections::BTreeMap;

use cloudplug_sdk::{Failure, Outcome};
use serde::{Deserialize, Serialize};

use crate::pool::Pool;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    endpoint: Option<String>,
    pub subscription_id: String,
    pub resource_group: String,
    pub cluster: String,
    pub node_resource_group: Option<String>,
    pub network_resource_group: Option<String>,
    pub pools: Option<Vec<String>>,
    #[serde(default)]
    pub take_over_gpu_provisioner: bool,
}

impl Config {
    pub fn resource_manager(&self) -> &str {
        self.endpoint.as_deref().unwrap_or("https://management.azure.com").trim_end_matches('/')
    }

    pub fn price_list(&self) -> &str {
        self.endpoint.as_deref().unwrap_or("https://prices.azure.com").trim_end_matches('/')
    }

    pub fn selects(&self, pool: &Pool) -> bool {
        let named = self.pools.as_ref().is_none_or(|names| names.contains(&pool.name));
        pool.is_scale_set() && !self.is_machine(pool) && (named || pool.is_ours() || !pool.has_known_owner())
    }

    pub fn takes_over(&self, pool: &Pool) -> bool {
        self.take_over_gpu_provisioner && pool.gpu_provisioner_mark().is_some()
    }

    pub fn owns_machine(&self, pool: &Pool) -> bool {
        pool.machine_key().is_some() || self.takes_over(pool)
    }

    /// Another Provider's machine is no group either, and gpu-provisioner's is one only if `pools` names it.
    fn is_machine(&self, pool: &Pool) -> bool {
        let is_named = self.pools.as_ref().is_some_and(|names| names.contains(&pool.name));
        pool.is_machine() || self.takes_over(pool) || (pool.gpu_provisioner_mark().is_some() && !is_named)
    }

    pub fn expect_group(&self, pool: &Pool) -> Outcome<()> {
        if self.is_machine(pool) {
            return Err(Failure::invalid("NotAGroup", format!("pool {} is a single machine", pool.name)));
        }
        Ok(())
    }
}

/// Named as a pool's properties are, so that it can be sent as it is.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Class {
    #[serde(rename = "osDiskSizeGB")]
    pub disk_gb: Option<u32>,
    pub max_pods: Option<u32>,
    #[serde(rename = "osSKU")]
    pub os_sku: Option<String>,
    #[serde(rename = "vnetSubnetID")]
    subnet: Option<String>,
    #[serde(rename = "podSubnetID")]
    pod_subnet: Option<String>,
    #[serde(skip_serializing)]
    pub spot_max_price: Option<f64>,
    #[serde(default, skip_serializing)]
    pub tags: BTreeMap<String, String>,
}
