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
            "groups": described(
                "The scaling groups to manage, by default all. It adds the grants for groups outside any node pool.",
                list(group_id.clone()),
            ),
            "allowPrepaid": {
                "description": "Scale subscription pools. Each increase buys a term, and a removed machine runs until that ends.",
                "type": "boolean",
            },
            "endpoint": described("One origin for every API.", origin.clone()),
            "endpoints": {
                "description": "Origins for cs, ecs, ess and vpc.",
                "type": "object",
                "additionalProperties": false,
                "properties": {"cs": origin, "ecs": origin, "ess": origin, "vpc": origin},
            },
            "providerIdPrefix": {"description": "alicloud://, if your Nodes' provider IDs start with it.", "enum": ["", "alicloud://"]},
            "options": {
                "description": "Cluster Autoscaler's options by group, such as {asg-1: {scaledownunneededtime: 5m}}.",
                "type": "object",
                "propertyNames": group_id,
                "additionalProperties": {
                    "type": "object",
                    "propertyNames": {"enum": option_names},
                    "additionalProperties": {"type": "string"},
                },
            },
            "priceCalls": {
                "description": "Price calls per catalog refresh: 20 by default, or 0 for no prices.",
                "type": "integer",
                "maximum": 100,
                // Ten calls are enough to price any one type.
                "anyOf": [{"const": 0}, {"minimum": 10}],
            },
            "defaults": described("Default NodeClass parameters.", class_schema()),
        },
    })
}

pub fn class_schema() -> Value {
    let text = |pattern: &str| json!({"type": "string", "pattern": pattern});
    let pods = json!({"type": "integer", "minimum": 1, "maximum": 10000});
    json!({
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "families": described("Only these instance families.", list(text(r"^ecs\.[^.]+$"))),
            "capacityTypes": described("Only these capacity types.", list(json!({"enum": ["on-demand", "spot"]}))),
            "vSwitchIds": described("Only these vSwitches.", list(text("^vsw-"))),
            "systemDiskCategory": {"description": "By default, cloud_essd.", "type": "string", "minLength": 1},
            "systemDiskSize": {
                "description": "From 20 to 2048 GiB. By default, 40.",
                "type": "integer",
                "minimum": DISK_GIB.start(),
                "maximum": DISK_GIB.end(),
            },
            "imageIds": {
                "description": "Required for single machines: {amd64: ID, arm64: ID}.",
                "type": "object",
                "minProperties": 1,
                "propertyNames": {"enum": ["amd64", "arm64"]},
                "additionalProperties": {"type": "string", "minLength": 1},
            },
            "securityGroupIds": described("By default, the cluster's security group.", list(text("^sg-"))),
            "nodePoolId": {"description": "By default, the cluster's default pool.", "type": "string", "minLength": 1},
            "maxPods": described(
                "By default, what the network plugin allows. Set it if ACK does not name that plugin.",
                pods.clone(),
            ),
            "podsPerCore": described("Limits a Node's pods by its CPUs.", pods),
        },
    })
}

fn list(items: Value) -> Value {
    json!({"type": "array", "minItems": 1, "maxItems": 1000, "items": items})
}

fn described(description: &str, mut schema: Value) -> Value {
    schema["description"] = description.into();
    schema
}
