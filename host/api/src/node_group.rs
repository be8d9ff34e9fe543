use std::fmt;
use std::time::Duration;

use cloudplug_model::{Failure, GroupKey, GroupPolicy, GroupSlots, Ledger, Placement};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::node_claim::{DURATION_OR_NEVER, GO_DURATION};
use crate::{DeletionPolicy, GroupOperation, Template, UpdateStrategy};

/// Which group this is, and what the operator has decided for it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "cloudplug.dev",
    version = "v1alpha1",
    kind = "NodeGroup",
    status = "NodeGroupStatus",
    shortname = "ng",
    category = "cloudplug",
    doc = "A group of machines in a cloud. The host makes one for each group that it finds.",
    selectable = ".spec.provider",
    scale(spec_replicas_path = ".spec.replicas", status_replicas_path = ".status.replicas"),
    printcolumn(name = "Provider", type_ = "string", json_path = ".spec.provider"),
    printcolumn(name = "Group", type_ = "string", json_path = ".spec.group"),
    printcolumn(name = "Min", type_ = "integer", json_path = ".status.minSize"),
    printcolumn(name = "Max", type_ = "integer", json_path = ".status.maxSize"),
    printcolumn(name = "Pinned", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(name = "Size", type_ = "integer", json_path = ".status.replicas"),
    printcolumn(name = "Ready", type_ = "integer", json_path = ".status.ready"),
    printcolumn(name = "Status", type_ = "string", json_path = ".status.summary"),
    printcolumn(name = "Cost/h", type_ = "number", json_path = ".status.hourlyCost"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "self.provider == oldSelf.provider && self.group == oldSelf.group",
        "message": "provider and group cannot change; make a new NodeGroup instead",
    },
    {
        "rule": "!has(self.minSize) || !has(self.maxSize) || self.minSize <= self.maxSize",
        "message": "minSize must not be above maxSize",
    },
    {
        "rule": "!has(self.replicas) || (!has(self.minSize) || self.replicas >= self.minSize) \
                 && (!has(self.maxSize) || self.replicas <= self.maxSize)",
        "message": "replicas must be between minSize and maxSize",
    },
    {
        "rule": "!has(self.template) || has(self.maxSize)",
        "message": "a template needs maxSize, which becomes the new group's limit in the cloud",
    },
]))]
pub struct NodeGroupSpec {
    /// The Provider's name.
    #[schemars(length(min = 1, max = 253))]
    pub provider: String,
    /// The group's name in the cloud.
    #[schemars(length(min = 1, max = 1024))]
    pub group: String,
    /// Raises the cloud's own minimum.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 5000))]
    pub min_size: Option<u32>,
    /// Lowers the cloud's own maximum. With neither, Cluster Autoscaler cannot grow the group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 5000))]
    pub max_size: Option<u32>,
    /// Pins the size, as `kubectl scale` does. Lowering it drains Nodes first. Remove it to autoscale again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 5000))]
    pub replicas: Option<u32>,
    /// How long each Node's drain may take, such as 1h30m. By then its pods are deleted, whatever protects them. By default, for ever.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = GO_DURATION))]
    pub termination_grace_period: Option<String>,
    /// A Node that has not been Ready for this long, such as 20m, is replaced. By default, never.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DURATION_OR_NEVER))]
    pub repair_after: Option<String>,
    /// For a group that the host builds: whether machines that differ from the template are replaced. By default they are not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update_strategy: Option<UpdateStrategy>,
    /// Read and report, but change nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<Template>,
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
}

impl NodeGroupSpec {
    pub fn key(&self) -> GroupKey {
        GroupKey::new(&self.provider, &self.group)
    }

    pub fn drain_timeout(&self) -> Option<Duration> {
        humantime::parse_duration(self.termination_grace_period.as_ref()?).ok()
    }

    pub fn repair_time(&self) -> Option<Duration> {
        humantime::parse_duration(self.repair_after.as_ref()?).ok()
    }

    pub fn policy(&self) -> GroupPolicy {
        GroupPolicy {
            min_size: self.min_size,
            max_size: self.max_size,
            replicas: self.replicas,
            paused: self.paused,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeGroupStatus {
    /// The target size, with every acknowledged write applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<u32>,
    /// How many of its machines have a Ready Node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready: Option<u32>,
    /// The minimum in force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_size: Option<u32>,
    /// The maximum in force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_size: Option<u32>,
    /// What its machines cost for an hour, in the cloud's currency. Absent if it has machines and none has a price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hourly_cost: Option<f64>,
    /// How many of its machines have no price, and so are not in `hourlyCost`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unpriced: Option<u32>,
    /// What its next machine would be, if the plugin says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_template: Option<crate::NodeTemplate>,
    /// The reason of the condition that matters most.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// When the cloud was last read. While nothing changes, this is updated every five minutes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_at: Option<Time>,
    /// The cloud's latest refusal, which stays here after it has passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<FailureStatus>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic", "x-kubernetes-validations" = [{
        "rule": "self.sequence >= oldSelf.sequence",
        "message": "a later journal is already stored",
    }]))]
    pub journal: Option<Ledger>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic", "x-kubernetes-validations" = [{
        "rule": "self.sequence >= oldSelf.sequence",
        "message": "later slots are already stored",
    }]))]
    pub slots: Option<GroupSlots>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<GroupOperation>,
    /// Ready: the group can be read and changed. Scaled: it has the machines that it should. DryRun: what would
    /// have been done. Others appear as warnings.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailureStatus {
    pub kind: String,
    /// The cloud's own code.
    pub code: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    /// When it was first seen.
    pub since: Time,
}

impl FailureStatus {
    pub fn new(failure: &Failure, since: Time) -> Self {
        Self {
            kind: failure.kind.as_str().into(),
            code: failure.code_or_kind().into(),
            message: failure.message.clone(),
            request_id: failure.request_id.clone(),
            since,
        }
    }
}

impl fmt::Display for FailureStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)?;
        self.request_id.iter().try_for_each(|id| write!(f, " (request {id})"))
    }
}
