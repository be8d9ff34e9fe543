//! The cluster's live Nodes, against which everything that a cloud says is checked.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cloudplug_model::{Failure, FailureKind, Outcome};
use tokio::time::Instant;

/// When Cluster Autoscaler's taint counts as stale. By default, its drain takes 14 minutes at most.
const AUTOSCALER_TAINT_LIFETIME: Duration = Duration::from_mins(30);

/// All that the fleet needs of a Node. A heartbeat changes none of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeFacts {
    pub name: String,
    pub provider_id: String,
    pub created: Option<Instant>,
    pub created_at: Option<SystemTime>,
    pub ready: bool,
    pub unready_since: Option<SystemTime>,
    pub control_plane: bool,
    /// When it was deleted, while a finalizer holds it.
    pub deleted_at: Option<SystemTime>,
    /// It has the taint that keeps pods away until the cloud controller has given it a provider ID.
    pub is_uninitialized: bool,
    /// The NodeClaim that owns it.
    pub claim: Option<ClaimRef>,
    /// It has a taint for which Cluster Autoscaler counts a Ready Node as not ready.
    pub has_startup_taint: bool,
    /// Some GPU is allocatable, so the driver has been installed.
    pub has_gpu: bool,
    /// An annotation asks for it to be replaced.
    pub replacement_requested: bool,
    /// Our own drain has tainted it.
    pub draining: bool,
    /// When Cluster Autoscaler tainted it for removal.
    pub autoscaler_taint: Option<Instant>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimRef {
    pub name: String,
    pub uid: String,
}

impl NodeFacts {
    /// Whether it is tainted for removal. No new pod lands on it, so an accepted removal is still safe.
    pub fn is_tainted(&self) -> bool {
        self.draining || self.autoscaler_taint.is_some()
    }

    pub(crate) fn unready_for(&self, now: SystemTime) -> Option<Duration> {
        now.duration_since(self.unready_since?).ok()
    }

    /// Whether Cluster Autoscaler left its taint behind. It clears taints only as it starts, and only if the
    /// host answers then.
    pub fn has_stale_taint(&self) -> bool {
        self.autoscaler_taint.is_some_and(|at| at.elapsed() > AUTOSCALER_TAINT_LIFETIME)
    }

    /// Whether a drain or Cluster Autoscaler is removing it now. Only then is a request to remove it accepted.
    pub fn is_being_removed(&self) -> bool {
        self.draining || (self.autoscaler_taint.is_some() && !self.has_stale_taint())
    }
}

/// Repair stops if more than one Node in this many is not Ready, since the cause is then likely cluster-wide.
const UNHEALTHY_ONE_IN: usize = 5;

/// Whether few enough of these Nodes are not Ready for any to be repaired.
pub(crate) fn may_be_repaired<'a>(nodes: impl Iterator<Item = &'a Arc<NodeFacts>> + Clone) -> bool {
    nodes.clone().filter(|node| !node.ready).count() <= nodes.count().div_ceil(UNHEALTHY_ONE_IN)
}

/// A shorter end of a provider ID, such as an index in a scale set, does not identify a machine.
const DISTINCTIVE_TAIL: usize = 8;

#[derive(Default)]
pub(crate) struct NodeIndex {
    /// The watch is broken, so a machine that seems to have no Node may have one.
    pub out_of_date: bool,
    by_name: HashMap<String, Arc<NodeFacts>>,
    by_id_suffix: HashMap<String, Vec<Arc<NodeFacts>>>,
    /// The names of the worker Nodes that have no provider ID.
    pub unidentified: Arc<BTreeSet<String>>,
}

impl NodeIndex {
    /// Fails while the index is out of date. Removals and trials must check this first.
    pub fn check_current(&self) -> Outcome<()> {
        if self.out_of_date {
            let message = "the host's watch of the Nodes is broken; its log says why";
            return Err(Failure::new(FailureKind::Transient, "NotSynced", message));
        }
        Ok(())
    }

    pub fn insert(&mut self, node: Arc<NodeFacts>) -> Option<Arc<NodeFacts>> {
        let previous = self.remove(&node.name);
        if !node.provider_id.is_empty() {
            let alike = self.by_id_suffix.entry(id_suffix(&node.provider_id));
            alike.or_insert_with(|| Vec::with_capacity(1)).push(node.clone());
        } else if !node.control_plane {
            Arc::make_mut(&mut self.unidentified).insert(node.name.clone());
        }
        self.by_name.insert(node.name.clone(), node);
        previous
    }

    pub fn remove(&mut self, name: &str) -> Option<Arc<NodeFacts>> {
        let node = self.by_name.remove(name)?;
        if self.unidentified.contains(name) {
            Arc::make_mut(&mut self.unidentified).remove(name);
        }
        let key = id_suffix(&node.provider_id);
        if let Some(alike) = self.by_id_suffix.get_mut(&key) {
            alike.retain(|other| other.name != name);
            if alike.is_empty() {
                self.by_id_suffix.remove(&key);
            }
        }
        Some(node)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<NodeFacts>> {
        self.by_name.values()
    }

    pub fn named(&self, name: &str) -> Option<&Arc<NodeFacts>> {
        self.by_name.get(name)
    }

    /// The machine's Node, whatever the letter case. Of several, the one that is least safe to lose.
    pub fn find(&self, provider_id: &str) -> Option<&Arc<NodeFacts>> {
        self.with_same_id_suffix(provider_id)
            .filter(|node| node.provider_id.eq_ignore_ascii_case(provider_id))
            .max_by_key(|node| (node.provider_id == provider_id, !node.is_being_removed(), node.ready))
    }

    /// Every Node with this provider ID, in any letter case. There should be one at most.
    pub fn all_with_id(&self, provider_id: &str) -> impl Iterator<Item = &Arc<NodeFacts>> {
        self.with_same_id_suffix(provider_id)
            .filter(move |node| node.provider_id.eq_ignore_ascii_case(provider_id))
    }

    /// Nodes whose provider ID ends in the same instance id.
    pub fn with_same_id_suffix(&self, provider_id: &str) -> impl Iterator<Item = &Arc<NodeFacts>> + use<'_> {
        self.by_id_suffix.get(&id_suffix(provider_id)).into_iter().flatten()
    }
}

fn id_suffix(provider_id: &str) -> String {
    let tail = provider_id.rsplit(['/', ':', '.']).next().filter(|tail| tail.len() >= DISTINCTIVE_TAIL);
    tail.unwrap_or(provider_id).to_ascii_lowercase()
}
