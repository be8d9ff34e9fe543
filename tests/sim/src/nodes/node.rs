//! The Node that a claim or a group has been promised.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::api::core::v1::{Node, NodeSpec, NodeStatus, Taint};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta};
use serde::Deserialize;

use crate::cloud::sha256_hex;
use crate::kubelet::MACHINE_ANNOTATION;

const PROVIDER_ANNOTATION: &str = "sim.cloudplug.dev/provider";
const OWNER_ANNOTATION: &str = "sim.cloudplug.dev/owner";

/// A claim or a group, as kubectl names it.
#[derive(PartialEq, Eq, Hash)]
pub struct Owner(String);

impl Owner {
    pub fn claim(claim: &DynamicObject) -> Self {
        Self(format!("nodeclaim/{}", claim.name_any()))
    }

    pub fn group(group: &DynamicObject) -> Self {
        Self(format!("nodegroup/{}", group.name_any()))
    }

    /// None unless the Node was registered for this Provider.
    pub fn of(node: &Node, provider: &str) -> Option<Self> {
        node.annotations().get(PROVIDER_ANNOTATION).filter(|name| *name == provider)?;
        node.annotations().get(OWNER_ANNOTATION).cloned().map(Self)
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Deserialize)]
pub struct Template {
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    taints: Vec<Taint>,
    capacity: Option<BTreeMap<String, Quantity>>,
    allocatable: BTreeMap<String, Quantity>,
}

impl Template {
    pub fn of_claim(claim: &DynamicObject) -> Option<Self> {
        Some(Self {
            labels: claim.labels().clone(),
            taints: Vec::deserialize(&claim.data["spec"]["taints"]).unwrap_or_default(),
            ..Self::deserialize(&claim.data["status"]).ok()?
        })
    }

    pub fn of_group(group: &DynamicObject) -> Option<Self> {
        Self::deserialize(&group.data["status"]["nodeTemplate"]).ok()
    }

    pub fn node(&self, provider: &str, owner: &Owner, provider_id: &str) -> Node {
        let name = node_name(provider_id);
        let mut labels = self.labels.clone();
        labels.insert("kubernetes.io/hostname".to_owned(), name.clone());
        let annotations = [
            (MACHINE_ANNOTATION, provider_id),
            (PROVIDER_ANNOTATION, provider),
            (OWNER_ANNOTATION, &owner.0),
        ];
        Node {
            metadata: ObjectMeta {
                name: Some(name),
                labels: Some(labels),
                annotations: Some(annotations.map(|(key, value)| (key.to_owned(), value.to_owned())).into()),
                ..ObjectMeta::default()
            },
            spec: Some(NodeSpec {
                provider_id: Some(provider_id.to_owned()),
                taints: Some(self.taints.clone()),
                ..NodeSpec::default()
            }),
            status: Some(NodeStatus {
                capacity: Some(self.capacity.as_ref().unwrap_or(&self.allocatable).clone()),
                allocatable: Some(self.allocatable.clone()),
                ..NodeStatus::default()
            }),
        }
    }
}

/// The end of the provider ID, to know it by, and a hash of the whole. It is a valid label value too.
fn node_name(provider_id: &str) -> String {
    let end = provider_id.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let end: String = end.chars().filter(|it| it.is_ascii_alphanumeric() || *it == '-').take(40).collect();
    format!("{end}-{:.8}", sha256_hex(provider_id)).trim_start_matches('-').to_owned()
}
