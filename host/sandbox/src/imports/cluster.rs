//! The `cluster` interface: counts what passes, and keeps reads from writing.

use cloudplug_model::{Access, ClusterNode, Failure, FailureKind, NodeCondition, Outcome};
use wasmtime::Result;

use super::bytes_of;
use crate::bindings::{self as wit, cluster};
use crate::lower;
use crate::state::GuestState;

type WitResult<T> = Result<T, wit::Failure>;

impl cluster::Host for GuestState {
    async fn list_nodes(&mut self, selector: String) -> Result<WitResult<Vec<cluster::Node>>> {
        self.charge(1, selector.len())?;
        let nodes = self.environment.cluster.list_nodes(&selector).await;
        let nodes = self.receive(nodes, |nodes| nodes.iter().map(node_bytes).sum())?;
        Ok(nodes.map(|nodes| nodes.into_iter().map(node).collect()))
    }

    async fn list_node_conditions(&mut self) -> Result<WitResult<Vec<cluster::NodeCondition>>> {
        self.charge(1, 0)?;
        let found = self.environment.cluster.list_node_conditions().await;
        let found = self.receive(found, |found| found.iter().map(condition_bytes).sum())?;
        Ok(found.map(|found| found.into_iter().map(condition).collect()))
    }

    async fn get_node(&mut self, name: String) -> Result<WitResult<String>> {
        self.charge(1, name.len())?;
        let node = self.environment.cluster.get_node(&name).await;
        self.receive(node, String::len)
    }

    async fn config_map(&mut self, name: String) -> Result<WitResult<wit::Pairs>> {
        self.charge(1, name.len())?;
        let data = self.environment.cluster.config_map(&name).await;
        Ok(self.receive(data, |data| bytes_of(data))?.map(Vec::from_iter))
    }

    async fn create_nodes(&mut self, nodes: Vec<String>) -> Result<Vec<WitResult<()>>> {
        let outcomes = match self.admit_write(&nodes, "create")? {
            Ok(()) => self.environment.cluster.create_nodes(nodes).await,
            Err(denial) => vec![Err(denial); nodes.len()],
        };
        Ok(self.written(outcomes))
    }

    async fn delete_nodes(&mut self, names: Vec<String>) -> Result<Vec<WitResult<()>>> {
        let outcomes = match self.admit_write(&names, "delete")? {
            Ok(()) => self.environment.cluster.delete_nodes(names).await,
            Err(denial) => vec![Err(denial); names.len()],
        };
        Ok(self.written(outcomes))
    }
}

impl GuestState {
    fn charge(&mut self, operations: usize, bytes: usize) -> Result<()> {
        self.traffic.cluster_operations.spend(operations)?;
        Ok(self.traffic.sent.spend(bytes)?)
    }

    fn receive<T>(&mut self, outcome: Outcome<T>, bytes: impl FnOnce(&T) -> usize) -> Result<WitResult<T>> {
        self.record.lock().see(&outcome);
        self.traffic.received.spend(outcome.as_ref().map_or(0, bytes))?;
        Ok(outcome.map_err(|failure| lower::failure(&failure)))
    }

    fn admit_write(&mut self, nodes: &[String], verb: &str) -> Result<Outcome<()>> {
        self.charge(nodes.len(), nodes.iter().map(String::len).sum())?;
        self.record.lock().attempts += nodes.len();
        self.writes.begin(nodes.len());
        Ok(match self.function.access {
            Access::Write => Ok(()),
            Access::Read => Err(Failure::new(
                FailureKind::Invalid,
                Failure::CLUSTER_DENIED,
                format!(
                    "{} only reads, so it may not {verb} Nodes; no grant allows that, and the plugin needs mending",
                    self.function.name
                ),
            )),
        })
    }

    fn written(&mut self, outcomes: Vec<Outcome<()>>) -> Vec<WitResult<()>> {
        for outcome in &outcomes {
            self.record.lock().see_attempt(outcome);
            self.writes.end_with(outcome);
        }
        outcomes.into_iter().map(|outcome| outcome.map_err(|failure| lower::failure(&failure))).collect()
    }
}

fn node(ClusterNode { name, provider_id, labels, annotations, owned }: ClusterNode) -> cluster::Node {
    let (labels, annotations) = (Vec::from_iter(labels), Vec::from_iter(annotations));
    cluster::Node { name, provider_id, labels, annotations, owned }
}

fn node_bytes(node: &ClusterNode) -> usize {
    node.name.len() + node.provider_id.len() + bytes_of(&node.labels) + bytes_of(&node.annotations)
}

fn condition(NodeCondition { provider_id, name, reason, message }: NodeCondition) -> cluster::NodeCondition {
    cluster::NodeCondition { provider_id, name, reason, message }
}

fn condition_bytes(condition: &NodeCondition) -> usize {
    condition.provider_id.len() + condition.name.len() + condition.reason.len() + condition.message.len()
}
