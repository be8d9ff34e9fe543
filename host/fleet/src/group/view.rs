//! The immutable picture of a group that every read is answered from.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use cloudplug_model::{Failure, Group, GroupKey, Machine, MachineState, NodeShape, Outcome, Replacement};

use super::placeholder_id;
use super::removal::{Absence, CloudWork, RemovalFacts};
use super::startup::Starting;
use super::state::GroupState;
use super::writer::INCREASE_TIMEOUT;
use crate::built::{DRIFTED, GroupApi};
use crate::nodes::NodeFacts;

/// The cloud's last answer, with every acknowledged write already applied.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupView {
    pub key: Arc<GroupKey>,
    pub min_size: u32,
    /// None if neither the cloud nor the operator has set one.
    pub max_size: Option<u32>,
    pub target_size: u32,
    /// The machines that run or have been ordered from the cloud. An increase that is held back is not among them.
    pub purchased: u32,
    /// Every machine, and a placeholder for every empty slot.
    pub instances: Vec<Instance>,
    pub template: Outcome<Arc<NodeShape>>,
    /// As the cloud last gave it, with no write applied.
    pub group: Group,

    /// Why Cluster Autoscaler may not change the group.
    pub hold: Option<Hold>,
    /// The latest one, while the dry run lasts.
    pub declined_increase: Option<DeclinedIncrease>,
    /// How many machines a pinned group has above its size. They have to be drained and removed.
    pub surplus: u32,
    pub(crate) removal: RemovalFacts,
    /// This cluster has made, built or grown the group, or has had a Node of it.
    pub is_attached: bool,
    pub pending_writes: usize,
    /// The group is pinned, and the cloud keeps failing to fill its slots.
    pub(crate) pinned_but_unfilled: bool,
    /// The part of the target that Cluster Autoscaler must not wait for.
    pub(crate) not_coming: u32,
    /// The machines that are still starting, by instance id.
    pub(crate) starting: HashMap<String, Starting>,
    /// The provider IDs of the Nodes whose machines the target no longer counts.
    pub(crate) departing: HashSet<String>,
    /// The cloud has not answered for so long that an increase would only fail.
    pub(crate) cloud_is_down: bool,
    /// Why a write or a machine is failing.
    pub failure: Option<Failure>,

    pub read_at: SystemTime,
    /// Why the latest read failed.
    pub stale: Option<Failure>,
    /// The Provider's latest listing has the group.
    pub listed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Hold {
    #[error("it is paused; unset spec.paused on the NodeGroup and its Provider")]
    Paused,
    #[error("its Provider is in a dry run; unset spec.dryRun there to let it change")]
    DryRun { replicas: Option<u32> },
    #[error("it is frozen: {0}")]
    Frozen(String),
    #[error("it cannot be read: {0}")]
    Unreadable(Failure),
    #[error("spec.replicas pins it at {0}; remove that field to let it autoscale")]
    Pinned(u32),
}

/// An increase that Cluster Autoscaler asked for during a dry run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeclinedIncrease {
    pub at: SystemTime,
    pub delta: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// The provider ID in the Node's own spelling, or a placeholder id until there is one.
    pub id: String,
    pub state: InstanceState,
    pub error: Option<Failure>,
    /// None for an empty slot, and for a Node whose machine the cloud has stopped listing.
    pub machine: Option<Arc<Machine>>,
    pub node: Option<Arc<NodeFacts>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstanceState {
    Creating,
    Running,
    Deleting,
}

impl Instance {
    /// An empty slot, or a machine that has failed and has no Node.
    pub(crate) fn is_unfilled(&self) -> bool {
        let failed = |machine: &Arc<Machine>| matches!(machine.state, MachineState::Failed(_));
        self.state != InstanceState::Deleting
            && self.node.is_none()
            && self.machine.as_ref().is_none_or(failed)
    }
}

impl GroupView {
    /// Whether any instance matches a Node. Until one does, a running machine that seems to have no Node may
    /// have one under another ID.
    pub fn matches_a_node(&self) -> bool {
        self.instances.iter().any(|instance| instance.node.is_some())
    }

    /// Nodes that Cluster Autoscaler began to remove, and has forgotten.
    pub fn stale_taints(&self) -> impl Iterator<Item = &Arc<NodeFacts>> {
        self.staying().filter_map(|instance| instance.node.as_ref()).filter(|node| node.has_stale_taint())
    }

    /// The machines of a built group that differ from its template.
    pub fn drifted(&self) -> impl Iterator<Item = &Instance> {
        self.staying().filter(|instance| self.has_drifted(instance))
    }

    pub(crate) fn has_drifted(&self, instance: &Instance) -> bool {
        GroupApi::is_built(&self.group)
            && instance.machine.as_ref().is_some_and(|it| it.extra.contains_key(DRIFTED))
    }

    pub(crate) fn replacement_of(&self, instance: &Instance) -> Option<&Replacement> {
        self.removal.replacing.get(&instance.machine.as_ref()?.id)
    }

    /// Machines and slots that are not on their way out.
    pub fn staying(&self) -> impl Iterator<Item = &Instance> + Clone {
        self.instances.iter().filter(|instance| instance.state != InstanceState::Deleting)
    }
}

impl GroupState {
    pub(super) fn view(&mut self) -> Option<GroupView> {
        let (read_at, template) = (self.read_at?, self.template.clone()?);
        let hold = self.hold();
        let mut instances = self.machines(hold.is_some());
        let staying =
            instances.iter().filter(|instance| instance.state != InstanceState::Deleting).count() as u32;
        let mut target_size = self.target();
        if !self.node_matches.lost.is_empty() {
            target_size = target_size.max(staying);
        }
        // A refusal shows even while machines that the target no longer counts are still listed.
        let empty = target_size.saturating_sub(staying).max(self.refused_count());
        instances.extend(self.placeholders().take(empty as usize));

        let above_pin = self.pin().map_or(0, |replicas| target_size.min(staying).saturating_sub(replicas));
        let removal = self.removal_facts(above_pin);
        let can_shrink = self.write_block().is_none() && self.stale.is_none() && !removal.cloud_at_work;
        let failed_machine = self.snapshot.members.iter().find_map(|machine| match &machine.state {
            MachineState::Failed(failure) => Some(failure),
            _ => None,
        });
        let failure = self.write_failure.as_ref().or(self.problem()).or(failed_machine).cloned();
        let pinned_but_unfilled = failure.is_some() && self.policy.replicas.is_some();
        // Cluster Autoscaler counts a Node with its removal taint as upcoming, and a held group's stale
        // taints are not cleared.
        let is_stranded = |instance: &Instance| {
            let is_stale = instance.node.as_ref().is_some_and(|node| node.has_stale_taint());
            is_stale && hold.is_some() && instance.state != InstanceState::Deleting
        };
        let not_coming = instances
            .iter()
            .filter(|it| (pinned_but_unfilled && it.is_unfilled()) || is_stranded(it))
            .count() as u32;
        let starting = instances.iter().filter(|instance| instance.state != InstanceState::Deleting);
        let starting = starting
            .filter_map(|it| self.startups.of(it, &self.node_matches).map(|how| (it.id.clone(), how)))
            .collect();
        let departing =
            instances.iter().filter(|it| it.state == InstanceState::Deleting && it.node.is_some());
        let departing = departing.map(|instance| instance.id.clone()).collect();
        let (min_size, max_size) = self.bounds();
        Some(GroupView {
            key: self.key.clone(),
            purchased: self.usage().map_or(0, |usage| usage.machines),
            min_size,
            max_size,
            target_size,
            instances,
            template,
            group: self.snapshot.group.clone(),
            hold,
            declined_increase: self.declined_increase.filter(|_| self.dry_run),
            surplus: if can_shrink { above_pin } else { 0 },
            removal,
            is_attached: self.is_built() || self.ledger.attachment.is_some(),
            pending_writes: self.ledger.writes.len(),
            pinned_but_unfilled,
            not_coming,
            starting,
            departing,
            cloud_is_down: self.stale_since.is_some_and(|since| since.elapsed() > INCREASE_TIMEOUT),
            failure,
            read_at,
            stale: self.stale.clone(),
            listed: self.listed,
        })
    }

    fn removal_facts(&self, above_pin: u32) -> RemovalFacts {
        let Self { snapshot, ledger, node_matches, .. } = self;
        let absent = (snapshot.members.iter())
            .filter_map(|it| Absence::of(it, ledger, node_matches).map(|absence| (it.id.clone(), absence)));
        // The members are sorted by id.
        let gone =
            ledger.leaving.iter().filter(|id| snapshot.members.binary_search_by(|it| it.id.cmp(id)).is_err());
        RemovalFacts {
            above_pin,
            cloud_at_work: self.cloud_work == CloudWork::ItsOwn,
            absent: absent.collect(),
            departed: gone.filter_map(|id| ledger.joined.get(id).cloned()).collect(),
            replacing: ledger.replacing.clone(),
            replaced: ledger.replaced.clone(),
        }
    }

    fn machines(&self, held: bool) -> Vec<Instance> {
        let going: HashSet<&String> = self.ledger.going().collect();
        let listed = self.snapshot.members.iter().map(|machine| {
            let node = self.node_matches.nodes.get(&machine.id);
            let error = match &machine.state {
                MachineState::Failed(failure) if !held => Some(failure.clone()),
                _ => None,
            };
            let state = match machine.state {
                _ if going.contains(&machine.id) => InstanceState::Deleting,
                // "Creating" with an error is deleted without a drain, so it is never said of one that had a Node.
                MachineState::Creating | MachineState::Failed(_)
                    if !self.ledger.joined.contains_key(&machine.id) =>
                {
                    InstanceState::Creating
                }
                _ => InstanceState::Running,
            };
            let id = node.map(|node| &node.provider_id).or(machine.provider_id.as_ref()).cloned();
            Instance {
                id: id.unwrap_or_else(|| placeholder_id::machine(&self.key, &machine.id)),
                state,
                // Cluster Autoscaler neither counts nor deletes one that is "running" with an error and has no Node.
                error: error.filter(|_| state == InstanceState::Creating),
                machine: Some(machine.clone()),
                node: node.cloned(),
            }
        });
        let lost = self.node_matches.lost.iter().map(|node| Instance {
            id: node.provider_id.clone(),
            state: InstanceState::Running,
            error: None,
            machine: None,
            node: Some(node.clone()),
        });
        // While any is lost, a machine without a Node may be a live one under a wrong name.
        let trusted = self.node_matches.lost.is_empty();
        listed.filter(|instance| trusted || instance.node.is_some()).chain(lost).collect()
    }

    /// An instance for each empty slot. Without them, Cluster Autoscaler tries to fix the size and skips its
    /// loop for every group.
    fn placeholders(&self) -> impl Iterator<Item = Instance> {
        let failure = self.refused.as_ref().map(|refused| &refused.failure).or(self.problem());
        let failed = self.slots.failed.iter().map(move |serial| (serial, failure.cloned()));
        failed.chain(self.slots.waiting.iter().map(|serial| (serial, None))).map(|(serial, error)| Instance {
            id: placeholder_id::slot(&self.key, *serial),
            state: InstanceState::Creating,
            error,
            machine: None,
            node: None,
        })
    }
}
