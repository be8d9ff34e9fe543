//! What Cluster Autoscaler is told. `docs/autoscaler.md` has the rules of its own that this has to fit.

mod group;
mod prices;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cloudplug_model::{Failure, FailureKind, Group, GroupKey, Ledger, NodeShape, Traits};

pub use self::group::ListedInstance;
pub use self::prices::NoExchangeRate;
use crate::fleet::Fleet;
use crate::group::startup::{self, STARTUP_ALLOWANCE, Starting};
use crate::group::{GroupView, Hold, Instance, InstanceState};
use crate::registry::Change;

/// After a start, how long one slow cloud can hold up autoscaling on the others.
const STARTUP_WAIT: Duration = Duration::from_secs(30);

/// What the previous leader stored in a NodeGroup's status.
#[derive(Clone, Debug)]
pub struct Remembered {
    pub key: GroupKey,
    pub target_size: u32,
    /// The names of its Nodes.
    pub nodes: Vec<String>,
    pub template: Option<NodeShape>,
}

impl Remembered {
    /// Applies the journal, which is written before a request is acknowledged and so may be ahead of the rest
    /// of the status.
    pub fn with_journal(self, ledger: &Ledger) -> Self {
        let going: HashSet<_> = ledger.going().collect();
        let staying = ledger.joined.iter().filter(|(machine, _)| !going.contains(machine));
        Self {
            target_size: ledger.writes.last().map_or(self.target_size, |write| write.to),
            nodes: staying.map(|(_, node)| node.clone()).collect(),
            ..self
        }
    }
}

/// The fleet has not read enough to answer. Cluster Autoscaler would act on a guess, so it gets this error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotRead {
    #[error("no Provider has been read yet; see kubectl get providers")]
    Nothing,
    #[error("node group {0} has not been read since the host started; see kubectl get nodegroups")]
    Group(GroupKey),
}

impl Fleet {
    /// Shows the group as frozen until it has been read. If it vanished, Cluster Autoscaler would forget the
    /// machines that are on their way, and buy them again.
    pub fn remember(&self, Remembered { key, target_size, nodes, template }: Remembered) {
        let shared = Arc::new(key.clone());
        let wants_gpu = startup::wants_gpu(template.as_ref());
        let (starting, usable): (Vec<_>, Vec<_>) = {
            let index = self.registry.nodes.read();
            let nodes =
                nodes.iter().filter_map(|name| index.named(name)).filter(|it| !it.provider_id.is_empty());
            nodes.cloned().partition(|node| startup::is_starting(node, wants_gpu, STARTUP_ALLOWANCE))
        };
        self.registry
            .ownership
            .write()
            .hold(&shared, starting.iter().chain(&usable).map(|it| &*it.provider_id));
        let instances = usable.into_iter().map(|node| Instance {
            id: node.provider_id.clone(),
            state: InstanceState::Running,
            error: None,
            machine: None,
            node: Some(node),
        });
        let instances: Vec<_> = instances.collect();
        let tainted =
            instances.iter().flat_map(|it| &it.node).filter(|it| it.autoscaler_taint.is_some()).count();
        let unread = Failure::new(FailureKind::Conflict, "NotRead", "the group has not been read yet");
        let view = GroupView {
            key: shared,
            min_size: target_size,
            max_size: Some(target_size),
            target_size,
            purchased: target_size,
            instances,
            template: template.map(Arc::new).ok_or_else(|| unread.clone()),
            group: Group::default(),
            hold: Some(Hold::Unreadable(unread.clone())),
            declined_increase: None,
            surplus: 0,
            removal: Default::default(),
            is_attached: false,
            pending_writes: 0,
            pinned_but_unfilled: false,
            not_coming: tainted as u32,
            starting: starting.iter().map(|node| (node.provider_id.clone(), Starting::WithNode(0))).collect(),
            departing: HashSet::new(),
            cloud_is_down: true,
            failure: None,
            read_at: SystemTime::UNIX_EPOCH,
            stale: Some(unread),
            listed: false,
        };
        self.remembered.views.write().insert(key.clone(), Arc::new(view));
        self.registry.notify_change(Change::Group(key));
    }

    /// Drops a remembered group that is known to be gone.
    pub fn forget(&self, key: &GroupKey) {
        self.remembered.forget(key);
    }

    pub fn remembers(&self, key: &GroupKey) -> bool {
        self.remembered.get(key).is_some()
    }

    /// The groups that are remembered, and have not been read yet.
    pub fn remembered(&self) -> Vec<GroupKey> {
        self.remembered.views.read().keys().cloned().collect()
    }

    /// Whether enough has been read for Cluster Autoscaler to begin a loop.
    pub fn ready_for_autoscaler(&self) -> Result<(), NotRead> {
        if !self.providers().iter().any(|provider| provider.health().read) {
            return Err(NotRead::Nothing);
        }
        self.all_read()
            .or_else(|unread| if self.started.elapsed() < STARTUP_WAIT { Err(unread) } else { Ok(()) })
    }

    fn all_read(&self) -> Result<(), NotRead> {
        self.remembered.views.read().keys().next().map_or(Ok(()), |key| Err(NotRead::Group(key.clone())))
    }

    /// The traits of the Providers that name a GPU label or type. Cluster Autoscaler caches its first answer
    /// until it restarts, so an empty list is returned only once every known group has been read.
    pub fn gpu_traits(&self) -> Result<Vec<Traits>, NotRead> {
        self.ready_for_autoscaler()?;
        let mut traits: Vec<_> = self.providers().iter().map(|provider| provider.traits()).collect();
        traits.retain(|traits| traits.gpu_label.is_some() || !traits.gpu_types.is_empty());
        if traits.is_empty() {
            self.all_read()?;
        }
        Ok(traits)
    }

    /// Every group that has been read or is remembered.
    pub fn autoscaled_groups(&self) -> Vec<Arc<GroupView>> {
        // In this order, a group that is first read meanwhile is not missed.
        let mut all = self.remembered.views.read().clone();
        all.extend(self.views().map(|view| ((*view.key).clone(), view)));
        all.into_values().collect()
    }

    pub fn autoscaled_group(&self, key: &GroupKey) -> Option<Arc<GroupView>> {
        self.remembered.get(key).or_else(|| self.provider(&key.provider)?.group(&key.group)?.view())
    }

    /// The group of a Node or an instance. For an instance with no Node, Cluster Autoscaler passes the id as
    /// the name too. A Node that is starting or departing is in no group, or it would be counted in place of
    /// a machine that is still launching.
    pub fn autoscaled_group_of(&self, name: &str, provider_id: &str) -> Option<Arc<GroupView>> {
        let view = self.autoscaled_group(&*self.key_of(provider_id)?)?;
        let is_starting_node = view
            .starting
            .get(provider_id)
            .is_some_and(|how| *how != Starting::WithoutNode || name != provider_id);
        (!is_starting_node && !view.departing.contains(provider_id)).then_some(view)
    }
}
