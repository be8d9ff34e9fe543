//! The Node from which Cluster Autoscaler learns what a group at zero would give it.

use cloudplug_model::{GroupKey, NodeShape, Quantity, names};

use crate::proto::kubernetes as k8s;

/// Tells us which group is meant when the client asks for the template's price.
pub(crate) const GROUP_ANNOTATION: &str = "cloudplug.dev/template-of";

pub(crate) fn node(group: &GroupKey, shape: &NodeShape) -> k8s::Node {
    let mut annotations = shape.annotations.clone();
    annotations.insert(GROUP_ANNOTATION.into(), group.to_string());
    let resource =
        |(name, amount): (&String, Quantity)| (name.clone(), k8s::Quantity { text: amount.to_string() });
    let label = |key: &str| shape.labels.get(key).cloned().unwrap_or_default();
    let taints = shape.taints.iter().map(|taint| k8s::Taint {
        key: taint.key.clone(),
        value: taint.value.clone(),
        effect: taint.effect.as_str().into(),
    });
    k8s::Node {
        // Cluster Autoscaler renames it.
        metadata: Some(k8s::ObjectMeta {
            name: "template".into(),
            labels: shape.labels.clone(),
            annotations,
        }),
        spec: Some(k8s::NodeSpec {
            // It strips this taint from templates, but heeds the field.
            unschedulable: shape.taints.iter().any(|taint| taint.key == "node.kubernetes.io/unschedulable"),
            taints: taints.collect(),
        }),
        status: Some(k8s::NodeStatus {
            capacity: shape.capacity.iter().map(|(name, amount)| resource((name, *amount))).collect(),
            allocatable: shape.allocatable().map(resource).collect(),
            conditions: vec![k8s::NodeCondition { r#type: "Ready".into(), status: "True".into() }],
            node_info: Some(k8s::NodeSystemInfo {
                operating_system: label(names::OS),
                architecture: label(names::ARCH),
            }),
        }),
    }
}
