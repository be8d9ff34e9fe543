//! The Provider's `config` and a NodeClass's `parameters`, each beside its schema.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use cloudplug_sdk::{Outcome, host};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::ecs::Spec;
use crate::shape;

pub const DISK_GIB: RangeInclusive<u32> = 20..=2048;
/// ECS's own default does not suit current instance types.
pub const DEFAULT_DISK_CATEGORY: &str = "cloud_essd";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    pub region: String,
    pub cluster_id: String,
    pub groups: Option<Vec<String>>,
    /// Whether to scale node pools that buy subscriptions.
    #[serde(default)]
    pub allow_prepaid: bool,
    pub endpoint: Option<String>,
    #[serde(default)]
    pub endpoints: BTreeMap<String, String>,
    #[serde(default)]
    pub provider_id_prefix: String,
    #[serde(default)]
    pub options: BTreeMap<String, BTreeMap<String, String>>,
    #[serde(default = "default_price_calls")]
    pub price_calls: u32,
    #[serde(default)]
    pub defaults: Class,
}

fn default_price_calls() -> u32 {
    20
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Class {
    pub families: Option<Vec<String>>,
    pub capacity_types: Option<Vec<String>>,
    pub v_switch_ids: Option<Vec<String>>,
    pub system_disk_category: Option<String>,
    pub system_disk_size: Option<u32>,
    pub max_pods: Option<u32>,
    pub pods_per_core: Option<u32>,
    /// By architecture. A class without them buys no single machines.
    pub image_ids: Option<BTreeMap<String, String>>,
    pub security_group_ids: Option<Vec<String>>,
    pub node_pool_id: Option<String>,
}

impl Class {
    pub fn image_for(&self, spec: &Spec) -> Option<&str> {
        self.image_ids.as_ref()?.get(shape::arch(spec)?).map(String::as_str)
    }
}

impl Config {
    pub fn provider_id(&self, instance_id: &str) -> String {
        format!("{}{}.{instance_id}", self.provider_id_prefix, self.region)
    }

    /// A NodeClass's parameters, with `defaults` for those that it leaves out.
    pub fn class(&self, parameters: &str) -> Outcome<Class> {
        let (own, defaults): (Class, _) = (host::parameters(parameters)?, self.defaults.clone());
        Ok(Class {
            families: own.families.or(defaults.families),
            capacity_types: own.capacity_types.or(defaults.capacity_types),
            v_switch_ids: own.v_switch_ids.or(defaults.v_switch_ids),
            system_disk_category: own.system_disk_category.or(defaults.system_disk_category),
            system_disk_size: own.system_disk_size.or(defaults.system_disk_size),
            max_pods: own.max_pods.or(defaults.max_pods),
            pods_per_core: own.pods_per_core.or(defaults.pods_per_core),
            image_ids: own.image_ids.or(defaults.image_ids),
            security_group_ids: own.security_group_ids.or(defaults.security_group_ids),
            node_pool_id: own.node_pool_id.or(defaults.node_pool_id),
        })
    }
}

/// A list that is left out allows everything.
pub fn allows(list: &Option<Vec<String>>, value: &str) -> bool {
    list.as_ref().is_none_or(|list| list.iter().any(|allowed| allowed == value))
}

pub fn schema() -> Value {
    let origin = json!({"type": "string", "pattern": r"^https?://[^\s?#@/]+/?$"});
    let group_id = json!({"type": "string", "pattern": "^asg-[A-Za-z0-9-]+$"});
    let option_names = [
        "scaledownutilizationthreshold",
        "scaledowngpuutilizationthreshold",
        "scaledownunneededtime",
        "scaledownunreadytime",
        "maxnodeprovisiontime",
        "zeroormaxnodescaling",
        "ignoredaemonsetsutilization",
    ];
    json!({
        "type": "object",
        "additionalProperties": false,
        "required": ["region", "clusterId"],
        "properties": {
            "region": {"description": "Such as eu-central-1.", "type": "string", "pattern": "^[a-z0-9]+(-[a-z0-9]+)*$"},
            "clusterId": {"description": "The ACK cluster's ID.", "type": "string", "minLength": 1},
            "groups": {"type": "array", "minItems": 1, "maxItems": 1000, "items": group_id},
            "allowPrepaid": {"type": "boolean"},
            "endpoint": origin,
            "endpoints": {
                "type": "object",
                "additionalProperties": false,
                "properties": {"cs": origin, "ecs": origin, "ess": origin, "vpc": origin},
            },
            "providerIdPrefix": {"enum": ["", "alicloud://"]},
            "options": {
                "type": "object",
                "propertyNames": group_id,
                "additionalProperties": {
                    "type": "object",
                    "propertyNames": {"enum": option_names},
                    "additionalProperties": {"type": "string"},
                },
            },
            // Ten calls are enough to price any one type.
            "priceCalls": {"type": "integer", "maximum": 100, "anyOf": [{"const": 0}, {"minimum": 10}]},
            "defaults": class_schema(),
        },
    })
}

pub fn class_schema() -> Value {
    let list = |items: Value| json!({"type": "array", "minItems": 1, "maxItems": 1000, "items": items});
    json!({
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "families": list(json!({"type": "string", "pattern": r"^ecs\.[^.]+$"})),
            "capacityTypes": list(json!({"enum": ["on-demand", "spot"]})),
            "vSwitchIds": list(json!({"type": "string", "pattern": "^vsw-"})),
            "systemDiskCategory": {"type": "string", "minLength": 1},
            "systemDiskSize": {"type": "integer", "minimum": DISK_GIB.start(), "maximum": DISK_GIB.end()},
            "imageIds": {
                "type": "object",
                "minProperties": 1,
                "propertyNames": {"enum": ["amd64", "arm64"]},
                "additionalProperties": {"type": "string", "minLength": 1},
            },
            "securityGroupIds": list(json!({"type": "string", "pattern": "^sg-"})),
            "nodePoolId": {"type": "string", "minLength": 1},
            "maxPods": {"type": "integer", "minimum": 1, "maximum": 10000},
            "podsPerCore": {"type": "integer", "minimum": 1, "maximum": 10000},
        },
    })
}
