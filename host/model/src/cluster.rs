//! The Kubernetes API, as a plugin may use it.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Failure, FailureKind, Outcome, Pairs};

/// Kubernetes for one Provider, within its [`ClusterGrant`] and with its own writes always visible.
#[async_trait]
pub trait Cluster: Send + Sync {
    async fn list_nodes(&self, label_selector: &str) -> Outcome<Vec<ClusterNode>>;
    /// One whole Node as JSON.
    async fn get_node(&self, name: &str) -> Outcome<String>;
    async fn config_map(&self, name: &str) -> Outcome<Pairs>;
    /// Takes Nodes as JSON, and answers in order.
    async fn create_nodes(&self, nodes: Vec<String>) -> Vec<Outcome<()>>;
    async fn delete_nodes(&self, names: Vec<String>) -> Vec<Outcome<()>>;

    /// The conditions other than `Ready` that are true, of the Nodes that `list_nodes` gives.
    /// The default reads every Node, so one for which that is a request should answer from its watch.
    async fn list_node_conditions(&self) -> Outcome<Vec<NodeCondition>> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut found = Vec::new();
        for node in self.list_nodes("").await? {
            let whole: Value = match self.get_node(&node.name).await {
                Err(failure) if failure.kind == FailureKind::NotFound => continue,
                json => serde_json::from_str(&json?).unwrap_or_default(),
            };
            let all = whole["status"]["conditions"].as_array().into_iter().flatten();
            found.extend(all.filter(|it| it["status"] == "True" && it["type"] != "Ready").map(|it| {
                NodeCondition {
                    provider_id: node.provider_id.clone(),
                    name: text(&it["type"]),
                    reason: text(&it["reason"]),
                    message: text(&it["message"]),
                }
            }));
        }
        Ok(found)
    }

    /// Whether the grant would let a write function create and delete fake Nodes.
    fn check_write(&self) -> Outcome<()> {
        ClusterGrant::default().require(ClusterRight::CreateNodes)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterNode {
    pub name: String,
    pub provider_id: String,
    pub labels: Pairs,
    pub annotations: Pairs,
    /// This Provider made it with `create_nodes`.
    pub owned: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeCondition {
    /// That of the Node.
    pub provider_id: String,
    /// The condition's `type`.
    pub name: String,
    pub reason: String,
    pub message: String,
}

/// What the plugin may do in Kubernetes. By default, nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterGrant {
    /// Read every Node.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_nodes: bool,
    /// Create fake Nodes, and read and delete the ones it created.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fake_nodes: bool,
    /// Read these ConfigMaps of the host's namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub config_maps: Vec<String>,
}

/// Something that a plugin wants to do in Kubernetes.
#[derive(Clone, Copy)]
pub enum ClusterRight<'a> {
    ListNodes,
    ReadNode { owned: bool },
    CreateNodes,
    DeleteNodes,
    ReadConfigMap(&'a str),
}

impl ClusterGrant {
    /// A denial names the grant that would allow it.
    pub fn require(&self, right: ClusterRight<'_>) -> Outcome<()> {
        let Self { read_nodes, fake_nodes, .. } = *self;
        let (granted, action, grant) = match right {
            ClusterRight::ListNodes => {
                (read_nodes || fake_nodes, "list Nodes", "readNodes: true, or fakeNodes: true")
            }
            ClusterRight::ReadNode { owned } => {
                (read_nodes || (owned && fake_nodes), "read other Nodes", "readNodes: true")
            }
            ClusterRight::CreateNodes => (fake_nodes, "create Nodes", "fakeNodes: true"),
            ClusterRight::DeleteNodes => (fake_nodes, "delete Nodes", "fakeNodes: true"),
            ClusterRight::ReadConfigMap(name) => (
                self.config_maps.iter().any(|granted| granted == name),
                &*format!("read ConfigMap {name}"),
                &*format!("configMaps: [{name}]"),
            ),
        };
        if granted {
            return Ok(());
        }
        Err(denied(format!(
            "the plugin may not {action}; to allow it, add to the Provider: cluster: {{{grant}}}"
        )))
    }

    /// The part of `wanted` that this does not allow.
    pub fn lacks(&self, wanted: &Self) -> Option<Self> {
        let config_maps = wanted.config_maps.iter().filter(|name| !self.config_maps.contains(name));
        let lacking = Self {
            read_nodes: wanted.read_nodes && !self.read_nodes,
            fake_nodes: wanted.fake_nodes && !self.fake_nodes,
            config_maps: config_maps.cloned().collect(),
        };
        Some(lacking).filter(|lacking| *lacking != Self::default())
    }

    /// Widens this to allow `other` too.
    pub fn add(&mut self, other: &Self) {
        let Some(lacking) = self.lacks(other) else { return };
        self.read_nodes |= lacking.read_nodes;
        self.fake_nodes |= lacking.fake_nodes;
        self.config_maps.extend(lacking.config_maps);
    }

    /// The denial for deleting a Node that the Provider did not create. No grant allows that.
    pub fn refuse_to_delete(node: &str) -> Failure {
        denied(format!("the plugin may not delete Node {node}: this Provider did not create it"))
    }
}

fn denied(message: String) -> Failure {
    Failure::new(FailureKind::Invalid, Failure::CLUSTER_DENIED, message)
}
