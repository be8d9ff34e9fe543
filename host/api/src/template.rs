use cloudplug_model::{Pairs, Placement, Taint, TaintEffect};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::FailureStatus;

/// Makes the group if the cloud does not have it. Editing it changes no machine that exists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Template {
    /// A NodeClass of the same Provider. Without one, the plugin's defaults apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub node_class: Option<String>,
    /// The cheapest of these that is available is bought.
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 253)))]
    pub instance_types: Vec<String>,
    /// By default, any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(min = 1, max = 253)))]
    pub zones: Vec<String>,
    /// Of on-demand, spot and reserved. By default, on-demand.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 3), inner(regex(pattern = "^(on-demand|spot|reserved)$")))]
    pub capacity_types: Vec<String>,
    /// For each of the group's Nodes.
    #[serde(default, skip_serializing_if = "Pairs::is_empty")]
    #[schemars(extend("maxProperties" = 100, "additionalProperties" = {
        "type": "string", "maxLength": 63, "pattern": LABEL_VALUE,
    }, "x-kubernetes-validations" = [{
        "rule": format!("self.all(key, key.matches('{LABEL_KEY}') && key.indexOf('/') <= 253)"),
        "message": "each key must be a label name, such as example.com/team",
    }]))]
    pub labels: Pairs,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub taints: Vec<TemplateTaint>,
}

impl Template {
    pub fn capacity_types_or_default(&self) -> Vec<String> {
        if self.capacity_types.is_empty() {
            vec![Placement::ON_DEMAND.to_owned()]
        } else {
            self.capacity_types.clone()
        }
    }
}

const LABEL_VALUE: &str = "^([A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?)?$";
/// A pattern, since CEL has `format.qualifiedName()` only from Kubernetes 1.32.
const LABEL_KEY: &str = "^([a-z0-9]([a-z0-9-]*[a-z0-9])?([.][a-z0-9]([a-z0-9-]*[a-z0-9])?)*/)?\
                         [A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateTaint {
    #[schemars(length(max = 317), regex(pattern = LABEL_KEY))]
    pub key: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 63), regex(pattern = LABEL_VALUE))]
    pub value: String,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl From<&TemplateTaint> for Taint {
    fn from(taint: &TemplateTaint) -> Self {
        let effect = match taint.effect {
            Effect::NoSchedule => TaintEffect::NoSchedule,
            Effect::PreferNoSchedule => TaintEffect::PreferNoSchedule,
            Effect::NoExecute => TaintEffect::NoExecute,
        };
        Self { key: taint.key.clone(), value: taint.value.clone(), effect }
    }
}

impl From<&Taint> for TemplateTaint {
    fn from(taint: &Taint) -> Self {
        let effect = match taint.effect {
            TaintEffect::NoSchedule => Effect::NoSchedule,
            TaintEffect::PreferNoSchedule => Effect::PreferNoSchedule,
            TaintEffect::NoExecute => Effect::NoExecute,
        };
        Self { key: taint.key.clone(), value: taint.value.clone(), effect }
    }
}

/// What deleting the NodeGroup does to a group that its template made. No other group is ever deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Retain,
    Delete,
}

/// The latest call to make or delete the whole group. It is stored before it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct GroupOperation {
    /// What is being bought. Absent for a deletion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
    /// How many machines it starts with.
    #[serde(default)]
    pub size: u32,
    /// Counts from 1.
    pub attempt: u32,
    /// The NodeGroup's generation when it was sent.
    pub generation: i64,
    /// When it was sent, or the cloud last spoke of it.
    pub at: Time,
    /// The plugin's token for an operation that the cloud is still running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// The cloud's definite refusal. Without one, the call may have taken effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<FailureStatus>,
}
