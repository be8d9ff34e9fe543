//! The `cloudplug.dev/v1alpha1` objects, and the NodeClaim. Their comments are what `kubectl explain` prints.

#![expect(clippy::duplicated_attributes, reason = "printer columns repeat their type")]

mod activity;
mod catalog;
mod machines;
mod node_claim;
mod node_class;
mod node_group;
mod node_template;
mod parse;
mod provider;
mod template;
mod update_strategy;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use schemars::{Schema, SchemaGenerator, json_schema};

pub use self::activity::{Activity, IncidentStatus};
pub use self::catalog::{
    CatalogStatus, PublishedCatalog, PublishedOffering, PublishedType, PublishedVariant,
};
pub use self::machines::{HeldDeletion, MachinesStatus, UnclaimedMachine};
pub use self::node_claim::{ClaimRequirement, ClassRef, NodeClaim, NodeClaimSpec, NodeClaimStatus};
pub use self::node_class::{NodeClass, NodeClassSpec, NodeClassStatus};
pub use self::node_group::{FailureStatus, NodeGroup, NodeGroupSpec, NodeGroupStatus};
pub use self::node_template::NodeTemplate;
pub use self::parse::{InvalidField, parse_duration};
pub use self::provider::{
    KeptPlugin, LastGoodRevision, LimitsSpec, PluginSource, PluginStatus, Provider, ProviderSpec,
    ProviderStatus, RevisionSpec,
};
pub use self::template::{DeletionPolicy, GroupOperation, Template};
pub use self::update_strategy::UpdateStrategy;

/// On a Provider: the digest of a plugin that is to serve even if it fails its trial.
pub const FORCE_ANNOTATION: &str = "cloudplug.dev/force-sha256";
/// On a Provider: a JSON list of the ids of unclaimed machines to delete. The host removes each when it is gone.
pub const DELETE_MACHINES_ANNOTATION: &str = "cloudplug.dev/delete-machines";
/// On a Provider: allows the deletions that are held now. The host then removes it.
pub const CONFIRM_DELETIONS_ANNOTATION: &str = "cloudplug.dev/confirm-deletions";
/// On a Node that a plugin created: its Provider's owner.
pub const FAKE_ANNOTATION: &str = "cloudplug.dev/fake-node-of";
/// On a Node that is being drained. Its value is when that began, in Unix seconds. Cluster Autoscaler takes
/// real Nodes as templates, and leaves out only taints with this prefix.
pub const DRAIN_TAINT: &str = "status-taint.cluster-autoscaler.kubernetes.io/cloudplug-draining";
/// The drain taint of earlier releases. The next step of the drain replaces it with `DRAIN_TAINT`.
pub const FORMER_DRAIN_TAINT: &str = "cloudplug.dev/draining";
/// On a Node that is being drained: which of `cordon` and `disrupted` the drain added, separated by commas.
pub const DRAIN_MARKS_ANNOTATION: &str = "cloudplug.dev/drain-marks";
/// On a Node, with the value `true`: it goes first when its group is scaled down.
pub const REMOVE_FIRST_ANNOTATION: &str = "cloudplug.dev/remove-first";
/// Asks for Nodes to be replaced. On a Node its value is `true`, and on a NodeGroup a list of names, with commas.
pub const REPLACE_ANNOTATION: &str = "cloudplug.dev/replace";
/// Cluster Autoscaler's, on a Node that it is removing. Its value is when that began, in Unix seconds.
pub const AUTOSCALER_TAINT: &str = "ToBeDeletedByClusterAutoscaler";
/// On a ConfigMap that holds part of a last good plugin: its Provider's UID.
pub const KEPT_LABEL: &str = "cloudplug.dev/kept-for";
/// On a ConfigMap in which the host publishes a catalog.
pub const CATALOG_LABEL: &str = "cloudplug.dev/catalog";
/// On every ConfigMap that `plugin install` makes: the name that Providers use.
pub const PLUGIN_LABEL: &str = "cloudplug.dev/plugin";
/// On those of them that hold only a part: the same name.
pub const PART_LABEL: &str = "cloudplug.dev/part-of";
/// On a ConfigMap: when `plugin install` last wrote it.
pub const INSTALLED_ANNOTATION: &str = "cloudplug.dev/installed-at";
/// On a NodeGroup whose group is to be deleted with it.
pub const DELETE_FINALIZER: &str = "cloudplug.dev/delete-group";
/// On a Provider or a NodeClass that has claims.
pub const IN_USE_FINALIZER: &str = "cloudplug.dev/in-use";
/// On a claim: its journal, as JSON.
pub const PURCHASE_ANNOTATION: &str = "cloudplug.dev/purchase";
/// On a claim: its machine's price for an hour when it was bought, in the cloud's currency. Absent if it has none.
pub const HOURLY_COST_ANNOTATION: &str = "cloudplug.dev/hourly-cost";
/// On a claim that the host itself deleted: why.
pub const DELETION_REASON_ANNOTATION: &str = "cloudplug.dev/deletion-reason";
/// On a claim's Node: the prefix of its machine's key.
pub const CLAIM_LABEL: &str = "cloudplug.dev/claim";
/// On a claim and its Node: the name of its NodeClass.
pub const CLASS_LABEL: &str = "cloudplug.dev/nodeclass";

// Karpenter's names, which we use on our own claims and Nodes only.
pub const TERMINATION_FINALIZER: &str = "karpenter.sh/termination";
pub const DEADLINE_ANNOTATION: &str = "karpenter.sh/nodeclaim-termination-timestamp";
pub const DISRUPTED_TAINT: &str = "karpenter.sh/disrupted";
pub const UNREGISTERED_TAINT: &str = "karpenter.sh/unregistered";

pub fn is_drain_taint(key: &str) -> bool {
    [DRAIN_TAINT, FORMER_DRAIN_TAINT].contains(&key)
}

/// The NodeClaim CRD, for clusters that do not have Karpenter's own.
pub fn node_claim_crd() -> CustomResourceDefinition {
    NodeClaim::crd()
}

pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![provider::crd(), NodeGroup::crd(), NodeClass::crd()]
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
