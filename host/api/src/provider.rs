use std::fmt;

use cloudplug_model::{ClusterGrant, ExchangeRate, Grant, ProviderBudget, Usage};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, ValidationRule,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Activity, CatalogStatus, any_object};

/// Which plugin to run, how it is configured, and what it may reach.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "cloudplug.dev",
    version = "v1alpha1",
    kind = "Provider",
    status = "ProviderStatus",
    category = "cloudplug",
    doc = "A cloud, served by a sandboxed plugin.",
    printcolumn(name = "Plugin", type_ = "string", json_path = ".status.plugin.name"),
    printcolumn(name = "Version", type_ = "string", json_path = ".status.plugin.version"),
    printcolumn(
        name = "Loaded",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"PluginLoaded\")].status"
    ),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(name = "Groups", type_ = "integer", json_path = ".status.groups"),
    printcolumn(name = "Paused", type_ = "boolean", json_path = ".spec.paused"),
    printcolumn(name = "DryRun", type_ = "boolean", json_path = ".spec.dryRun"),
    printcolumn(name = "Machines", type_ = "integer", json_path = ".status.usage.machines"),
    printcolumn(name = "Cost/h", type_ = "number", json_path = ".status.usage.hourlyCost"),
    printcolumn(name = "Unpriced", type_ = "integer", json_path = ".status.usage.unpriced"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "SHA256", type_ = "string", json_path = ".status.plugin.sha256", priority = "1")
)]
#[serde(rename_all = "camelCase")]
pub struct ProviderSpec {
    pub plugin: PluginSource,
    #[serde(flatten)]
    pub revision: RevisionSpec,
    /// How often the groups are listed. By default, 30s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [{
        "rule": "duration(self) >= duration('100ms') && duration(self) <= duration('1h')",
        "message": "must be a duration from 100ms to 1h, such as 30s",
    }]))]
    pub refresh_interval: Option<String>,
    /// The stop switch: read and report, but change nothing.
    #[serde(default)]
    pub paused: bool,
    /// Change nothing and drain nothing, but record on each NodeGroup and NodeClaim what would have been done.
    #[serde(default)]
    pub dry_run: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<ProviderBudget>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exchange_rate: Option<ExchangeRate>,
    /// Marks what this Provider creates. Choose one that no other cluster in the cloud account uses, and keep it
    /// when you rebuild this one. By default, a hash of the cluster's identity and the Provider's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16), regex(pattern = "^[a-z0-9]+$"))]
    pub owner: Option<String>,
}

/// The Provider CRD, with the one rule that needs both the spec and the status.
pub(crate) fn crd() -> CustomResourceDefinition {
    let keeps_owner = ValidationRule {
        rule: "has(oldSelf.spec.owner) ? has(self.spec.owner) && self.spec.owner == oldSelf.spec.owner \
               : !has(self.spec.owner) || has(oldSelf.status) && has(oldSelf.status.owner) \
               && self.spec.owner == oldSelf.status.owner"
            .into(),
        message: Some(
            "owner cannot change, since machines are marked with it; set it to status.owner, or make a new Provider"
                .into(),
        ),
        field_path: Some(".spec.owner".into()),
        ..Default::default()
    };
    let mut crd = Provider::crd();
    for version in &mut crd.spec.versions {
        if let Some(schema) = version.schema.as_mut().and_then(|schema| schema.open_api_v3_schema.as_mut()) {
            schema.x_kubernetes_validations.get_or_insert_default().push(keeps_owner.clone());
        }
    }
    crd
}

/// Where the plugin comes from. It may be gzipped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.configMap), has(self.file), has(self.image)].exists_one(given, given)",
    "message": "give exactly one of configMap, file and image",
}, {
    "rule": "has(self.image) || !(has(self.pullSecret) || has(self.caBundle) || has(self.pollInterval))",
    "message": "pullSecret, caBundle and pollInterval go with image",
}]))]
pub struct PluginSource {
    /// A ConfigMap in the host's namespace: one that `cloudplug plugin install` made, or one with the key
    /// plugin.wasm, plugin.wasm.gz, or only one binary key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub config_map: Option<String>,
    /// A file in the host's plugin folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = "^[A-Za-z0-9_][A-Za-z0-9._-]*$"))]
    pub file: Option<String>,
    /// A Wasm OCI artifact: REGISTRY/REPOSITORY:TAG, or REGISTRY/REPOSITORY@sha256:DIGEST to pin it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub image: Option<String>,
    /// A Secret of the type kubernetes.io/dockerconfigjson in the host's namespace, with a login for the registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub pull_secret: Option<String>,
    /// PEM certificates to trust for the registry, as well as the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 262_144))]
    pub ca_bundle: Option<String>,
    /// How often the registry is asked whether the tag has moved. By default, 1m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [{
        "rule": "duration(self) >= duration('1s') && duration(self) <= duration('1h')",
        "message": "must be a duration from 1s to 1h, such as 1m",
    }]))]
    pub poll_interval: Option<String>,
    /// Refuse any component that does not have this digest once unpacked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^(sha256:)?[0-9a-fA-F]{64}$"))]
    pub sha256: Option<String>,
}

/// The settings that are tried, and start to serve, together with the plugin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionSpec {
    /// The plugin's own settings, checked against its schema and nested at most 64 levels deep. Credentials do not belong here.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub config: Map<String, Value>,
    /// The URLs that the plugin may reach. By default, none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub egress: Vec<Grant>,
    #[serde(default)]
    pub cluster: ClusterGrant,
    #[serde(default)]
    pub limits: LimitsSpec,
}

/// What the plugin may use.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LimitsSpec {
    /// The memory of one call, from 1Mi to 4Gi. By default, 128Mi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<String>,
    /// The wall time of one call, up to 1h and not counting waits for pacing. By default, 60s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_timeout: Option<String>,
    /// The time that one call may spend computing, up to 1h. By default, 10s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_time: Option<String>,
    /// How many calls run at once. By default, 8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 64))]
    pub concurrent_calls: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderStatus {
    /// What is serving.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin: Option<PluginStatus>,
    /// The mark on what this Provider creates.
    #[serde(default)]
    pub owner: String,
    /// How many groups the plugin lists.
    #[serde(default)]
    pub groups: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The currency of the cloud's prices, and so of `budget.hourlyCost`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalog: Option<CatalogStatus>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machines: Option<crate::MachinesStatus>,
    /// The last revision that worked. A new host starts with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_good: Option<LastGoodRevision>,
    /// The plugins that served before it, newest first, for `cloudplug plugin rollback`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<KeptPlugin>,
    /// The stamp of the `cloudplug plugin install` that the PluginLoaded condition is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_install: Option<String>,
    /// The value of the force annotation that has been used, and will not force another swap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spent_force: Option<String>,
    /// PluginLoaded: the wanted revision serves. Ready: the cloud answers. Writable: nothing is known that would
    /// make writes fail. Granted: the plugin has the grants that it asks for. WithinBudget: the budget has refused
    /// nothing. CatalogReady: the catalog is current. Others appear as warnings.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PluginStatus {
    pub name: String,
    pub version: String,
    pub sha256: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct LastGoodRevision {
    #[serde(flatten)]
    pub kept: KeptPlugin,
    #[serde(flatten)]
    pub revision: RevisionSpec,
}

/// A plugin that the host has copied into ConfigMaps of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeptPlugin {
    /// What it calls itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin: Option<PluginStatus>,
    /// When it was copied, soon after it began to serve.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_at: Option<Time>,
    /// The digest of the plugin as it was supplied, gzipped or not.
    pub source_sha256: String,
    /// The ConfigMaps that hold its gzip, in order.
    pub config_maps: Vec<String>,
    /// The ConfigMaps that hold its signatures.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signatures: Vec<String>,
}

impl KeptPlugin {
    /// That of the component, however it was supplied.
    pub fn sha256(&self) -> &str {
        self.plugin.as_ref().map_or(&self.source_sha256, |plugin| &plugin.sha256)
    }
}

impl fmt::Display for PluginStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} (sha256 {:.12})", self.name, self.version, self.sha256)
    }
}
