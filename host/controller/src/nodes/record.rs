//! What the host keeps of a Node.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use cloudplug_api::{AUTOSCALER_TAINT, NodeClaim, REPLACE_ANNOTATION, TERMINATION_FINALIZER, is_drain_taint};
use cloudplug_fleet::{ClaimRef, NodeFacts};
use cloudplug_model::names;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, NodeCondition, NodeSpec, Taint};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::Resource;
use kube::api::ObjectMeta;
use serde::Deserialize;
use tokio::time::Instant;

use super::packed::{Names, Packed};
use crate::watch::{DecodeFault, Object};

/// Cluster Autoscaler counts a Node as not ready while it has a taint that begins with one of these.
const STARTUP_TAINTS: [&str; 5] = [
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/network-unavailable",
];

const UNINITIALIZED_TAINT: &str = "node.cloudprovider.kubernetes.io/uninitialized";
const CONTROL_PLANE_LABELS: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

#[derive(Debug)]
pub(crate) struct NodeRecord {
    pub facts: Arc<NodeFacts>,
    pub uid: String,
    /// Its resourceVersion.
    pub version: String,
    /// Some of its fields could not be read, so it must not be patched.
    pub is_undecodable: bool,
    pub is_cordoned: bool,
    pub labels: Packed,
    pub annotations: Packed,
    /// When our drain began.
    pub draining: Option<Timestamp>,
    pub taints: Vec<Taint>,
    /// Those other than Ready that are true. A healthy Node has few or none.
    pub conditions: Vec<cloudplug_model::NodeCondition>,
    /// The names of the resources with a non-zero allocatable amount.
    pub resources: Names,
    /// It has a deletion timestamp.
    pub deleted: bool,
    /// It has a finalizer that is not ours.
    pub has_other_finalizer: bool,
}

/// A Node without the images and the rest of its status, which every heartbeat repeats and nothing reads.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = Node)]
pub(super) struct SlimNode {
    metadata: ObjectMeta,
    spec: Option<NodeSpec>,
    status: Option<SlimStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct SlimStatus {
    conditions: Option<Vec<NodeCondition>>,
    allocatable: Option<BTreeMap<String, Quantity>>,
}

impl Object for SlimNode {}

impl From<Node> for SlimNode {
    fn from(Node { metadata, spec, status }: Node) -> Self {
        let status = status.map(|it| SlimStatus { conditions: it.conditions, allocatable: it.allocatable });
        Self { metadata, spec, status }
    }
}

impl From<Node> for NodeRecord {
    fn from(node: Node) -> Self {
        SlimNode::from(node).into()
    }
}

impl From<SlimNode> for NodeRecord {
    fn from(node: SlimNode) -> Self {
        // An undecodable Node counts as Ready, which best protects its machine from deletion.
        let is_undecodable = DecodeFault::of(&node).is_some();
        let (metadata, spec) = (node.metadata, node.spec.unwrap_or_default());
        let mut taints = spec.taints.unwrap_or_default();
        taints.shrink_to_fit();
        let draining = taints.iter().find(|taint| is_drain_taint(&taint.key)).map(time_of);
        let autoscaler_taint = taints.iter().find(|taint| taint.key == AUTOSCALER_TAINT).map(time_of);
        let is_startup_taint =
            |taint: &Taint| STARTUP_TAINTS.iter().any(|start| taint.key.starts_with(start));
        let created = metadata.creation_timestamp.map(|time| time.0);
        let status = node.status.unwrap_or_default();
        let readiness = status.conditions.iter().flatten().find(|condition| condition.type_ == "Ready");
        let ready = is_undecodable || readiness.is_some_and(|condition| condition.status == "True");
        let raised =
            status.conditions.iter().flatten().filter(|it| it.status == "True" && it.type_ != "Ready");
        let conditions = Vec::from_iter(raised.map(|it| cloudplug_model::NodeCondition {
            provider_id: spec.provider_id.clone().unwrap_or_default(),
            name: it.type_.clone(),
            reason: it.reason.clone().unwrap_or_default(),
            message: it.message.clone().unwrap_or_default(),
        }));
        let allocatable = status.allocatable.into_iter().flatten().filter(|(_, amount)| amount.0 != "0");
        let resources: Vec<_> = allocatable.map(|(name, _)| name).collect();
        let mut owners = metadata.owner_references.into_iter().flatten();
        Self {
            facts: Arc::new(NodeFacts {
                name: metadata.name.unwrap_or_default(),
                created: created.and_then(instant_of),
                created_at: created.map(Into::into),
                ready,
                unready_since: readiness
                    .filter(|_| !ready)
                    .and_then(|it| Some(it.last_transition_time.as_ref()?.0.into())),
                control_plane: metadata
                    .labels
                    .iter()
                    .flatten()
                    .any(|(key, _)| CONTROL_PLANE_LABELS.contains(&key.as_str())),
                deleted_at: metadata.deletion_timestamp.as_ref().map(|time| time.0.into()),
                claim: owners
                    .find(|owner| owner.kind == NodeClaim::kind(&()))
                    .map(|owner| ClaimRef { name: owner.name, uid: owner.uid }),
                is_uninitialized: taints.iter().any(|taint| taint.key == UNINITIALIZED_TAINT),
                has_startup_taint: taints.iter().any(is_startup_taint),
                has_gpu: resources.iter().any(|name| names::is_gpu(name)),
                replacement_requested: (metadata.annotations.as_ref())
                    .and_then(|annotations| annotations.get(REPLACE_ANNOTATION))
                    .is_some_and(|value| value.trim().eq_ignore_ascii_case("true")),
                draining: draining.is_some(),
                autoscaler_taint: autoscaler_taint.and_then(instant_of),
                provider_id: spec.provider_id.unwrap_or_default(),
            }),
            uid: metadata.uid.unwrap_or_default(),
            version: metadata.resource_version.unwrap_or_default(),
            is_undecodable,
            is_cordoned: spec.unschedulable.unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default().into(),
            annotations: metadata.annotations.unwrap_or_default().into(),
            draining,
            taints,
            conditions,
            resources: Names::new(resources),
            deleted: metadata.deletion_timestamp.is_some(),
            has_other_finalizer: metadata.finalizers.iter().flatten().any(|it| it != TERMINATION_FINALIZER),
        }
    }
}

/// The time in a taint's value, in Unix seconds. Any other value counts as long ago.
fn time_of(taint: &Taint) -> Timestamp {
    let seconds = taint.value.as_ref().and_then(|value| value.parse().ok());
    seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()).unwrap_or_default()
}

/// Converts to the monotonic clock. The same time always gives the same instant, so that a heartbeat changes nothing.
fn instant_of(time: Timestamp) -> Option<Instant> {
    static ORIGIN: LazyLock<(Timestamp, Instant)> = LazyLock::new(|| (Timestamp::now(), Instant::now()));
    let (then, instant) = *ORIGIN;
    let distance = time.duration_since(then).unsigned_abs();
    if time < then { instant.checked_sub(distance) } else { instant.checked_add(distance) }
}
