//! All that is known about one group, and how it changes with what the cloud shows. No I/O.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cloudplug_model::{
    Cause, Failure, FailureKind, Group, GroupKey, GroupPolicy, Ledger, MAX_GROUP_SIZE, Machine, MachineState,
    NodeShape, Outcome, Requester, Stage, Write, WriteKind,
};
use tokio::time::Instant;
use tracing::warn;

use super::attachment::NOT_ATTACHED;
use super::node_matches::NodeMatches;
use super::queue::{Counts, WriteQueue};
use super::removal::{Absence, CloudWork};
use super::slots::PlaceholderSlots;
use super::startup::Startups;
use super::{DeclinedIncrease, Hold};
use crate::built::GroupApi;
use crate::client::headroom::Footprint;
use crate::nodes::NodeIndex;
use crate::ownership::Conflict;
use crate::spending::GroupUsage;

/// How long failed slots wait for Cluster Autoscaler to delete them.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(10 * 60);
/// How long a machine whose removal the cloud accepted may stay listed as if nothing had happened.
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// How long a pinned group waits for its failed slots to be filled before it releases them.
const FAILED_SLOT_TIMEOUT: Duration = Duration::from_secs(3 * 60);

/// A group and its members, from one read of the cloud.
#[derive(Debug, Default, PartialEq)]
pub(super) struct GroupSnapshot {
    pub group: Group,
    pub members: Vec<Arc<Machine>>,
}

impl GroupSnapshot {
    pub fn is_idle(&self) -> bool {
        let changing =
            |machine: &Arc<Machine>| matches!(machine.state, MachineState::Creating | MachineState::Deleting);
        !self.group.busy && !self.members.iter().any(changing)
    }
}

/// Slots that the cloud refused. They exist only in our view, until Cluster Autoscaler deletes them.
#[derive(Clone, Debug)]
pub(super) struct Refused {
    pub count: u32,
    pub failure: Failure,
    pub at: Instant,
}

#[derive(Clone, Debug)]
pub(super) struct GroupState {
    pub key: Arc<GroupKey>,
    pub policy: GroupPolicy,
    pub provider_paused: bool,
    pub dry_run: bool,
    pub declined_increase: Option<DeclinedIncrease>,
    /// One of the Provider's groups has had a Node in this cluster.
    pub provider_is_attached: bool,
    pub conflict: Option<Conflict>,
    pub ledger: Ledger,

    pub snapshot: Arc<GroupSnapshot>,
    /// When the group was last read. Until the first read it has no view.
    pub read_at: Option<SystemTime>,
    /// Why the latest read failed.
    pub stale: Option<Failure>,
    pub stale_since: Option<Instant>,
    /// The Provider's latest listing has the group.
    pub listed: bool,
    pub template: Option<Outcome<Arc<NodeShape>>>,
    pub node_matches: NodeMatches,
    pub startups: Startups,
    pub cloud_work: CloudWork,

    pub slots: PlaceholderSlots,
    pub refused: Option<Refused>,
    /// Why an increase that the cloud had accepted came to nothing.
    pub abandoned: Option<Failure>,
    /// Why the latest attempt to write failed.
    pub write_failure: Option<Failure>,
    /// The group is new to us, and has yet to be grown to its initial size.
    pub needs_initial_size: bool,
    /// Since when it has had running machines that may be another cluster's.
    pub unattached_since: Option<Instant>,
    leaving_since: HashMap<String, Instant>,
    /// Since when a pinned group has had failed slots and nothing to do about them.
    stuck_since: Option<Instant>,
}

impl GroupState {
    pub fn new(key: Arc<GroupKey>) -> Self {
        Self {
            key,
            policy: GroupPolicy::default(),
            provider_paused: false,
            dry_run: false,
            declined_increase: None,
            provider_is_attached: false,
            conflict: None,
            ledger: Ledger::default(),
            snapshot: Arc::default(),
            read_at: None,
            stale: None,
            stale_since: None,
            listed: true,
            template: None,
            node_matches: NodeMatches::default(),
            startups: Startups::default(),
            cloud_work: CloudWork::Idle,
            slots: PlaceholderSlots::new(),
            refused: None,
            abandoned: None,
            write_failure: None,
            needs_initial_size: false,
            unattached_since: None,
            leaving_since: HashMap::new(),
            stuck_since: None,
        }
    }

    pub fn queue(&mut self) -> WriteQueue<'_> {
        let Ledger { writes, leaving, .. } = &mut self.ledger;
        let alive = self
            .snapshot
            .members
            .iter()
            .map(|machine| &*machine.id)
            .filter(|id| !leaving.contains(*id))
            .collect();
        WriteQueue {
            writes,
            counts: Counts { target: self.snapshot.group.target_size, alive },
            causes: Vec::new(),
        }
    }

    pub fn queue_for(&mut self, cause: impl Into<Cause>) -> WriteQueue<'_> {
        WriteQueue { causes: vec![cause.into()], ..self.queue() }
    }

    /// It has machines, one in every slot, and each has a Ready Node.
    pub fn has_only_ready_nodes(&self) -> bool {
        let ready = self.node_matches.nodes.values().filter(|node| node.ready).count();
        ready > 0
            && self.node_matches.lost.is_empty()
            && [self.snapshot.members.len(), self.snapshot.group.target_size as usize] == [ready; 2]
    }

    pub fn is_built(&self) -> bool {
        GroupApi::is_built(&self.snapshot.group)
    }

    pub fn refused_count(&self) -> u32 {
        self.refused.as_ref().map_or(0, |refused| refused.count)
    }

    /// The size that Cluster Autoscaler is told.
    pub fn target(&mut self) -> u32 {
        self.queue().target() + self.refused_count()
    }

    /// What it takes of the Provider's budget, with an increase that may have reached the cloud.
    pub fn usage(&self) -> Option<GroupUsage> {
        let GroupSnapshot { group, members } = &*self.snapshot;
        let is_going = |machine: &&Arc<Machine>| self.ledger.leaving.contains(&machine.id);
        let alive = members.iter().filter(|machine| !is_going(machine)).count() as u32;
        let is_sent = |write: &&Write| write.kind == WriteKind::Increase && write.stage != Stage::Queued;
        let sent = self.ledger.writes.first().filter(is_sent).map_or(0, |write| write.to);
        let is_anothers = self.conflict.as_ref().is_some_and(Conflict::is_decided);
        let template = self.template.iter().flatten().next().map(|shape| &**shape);
        (!self.is_built()).then(|| GroupUsage {
            machines: if is_anothers { 0 } else { group.target_size.max(alive).max(sent) },
            placement: group.placement.clone(),
            size: Some(Footprint::new(template, None)),
        })
    }

    /// The narrower of the cloud's bounds and the operator's.
    pub fn bounds(&self) -> (u32, Option<u32>) {
        let Group { min_size, max_size, .. } = self.snapshot.group;
        let ours = self.policy.max_size.map(|max| max.max(min_size.unwrap_or(0)));
        let max = max_size.into_iter().chain(ours).min();
        let min = min_size.max(self.policy.min_size).unwrap_or(0);
        (min.min(max.unwrap_or(min)), max)
    }

    /// Why nothing may be sent to the cloud.
    pub fn write_block(&self) -> Option<Hold> {
        if self.provider_paused || self.policy.paused {
            return Some(Hold::Paused);
        }
        (self.conflict.as_ref().map(ToString::to_string))
            .or_else(|| self.node_matches.freeze_reason())
            .or_else(|| self.snapshot.group.frozen.clone())
            .or_else(|| self.awaits_first_node().then(|| NOT_ATTACHED.to_owned()))
            .map(Hold::Frozen)
            .or(self.dry_run.then_some(Hold::DryRun { replicas: self.policy.replicas }))
    }

    /// Why Cluster Autoscaler may not change the group.
    pub fn hold(&self) -> Option<Hold> {
        let unreadable = self.stale.clone().filter(|failure| !failure.kind.is_retryable());
        self.write_block().or(unreadable.map(Hold::Unreadable)).or(self.policy.replicas.map(Hold::Pinned))
    }

    /// The pinned size, if it is one that the group may have, plus the machines that replacements have added.
    pub fn pin(&self) -> Option<u32> {
        let (min, max) = self.bounds();
        let replicas =
            self.policy.replicas.filter(|it| (min..=max.unwrap_or(MAX_GROUP_SIZE)).contains(it))?;
        Some(replicas + self.surge())
    }

    /// Applies a new read. With `force`, machines that it lacks are forgotten instead of being reported as lost.
    pub fn observe(&mut self, snapshot: Arc<GroupSnapshot>, force: bool, index: &NodeIndex) {
        let asked_for = self.queue().target().max(self.snapshot.group.target_size);
        (self.snapshot, self.read_at) = (snapshot, Some(SystemTime::now()));
        self.stale = (!self.listed).then(unlisted);
        if force {
            self.ledger.joined.clear();
            self.ledger.replacing.clear();
        }
        self.expire_stalled_removals();
        self.match_nodes(index);
        let has_extra = self.snapshot.group.target_size > asked_for || self.queue().counts.is_overfull();
        self.cloud_work = self.cloud_work.next(self.snapshot.group.busy, has_extra, &self.ledger);
        // A listing that misses live machines is no evidence that a write is done.
        if self.node_matches.lost.is_empty() {
            let removed = self.queue().observe();
            self.ledger.leaving.extend(removed);
        }
    }

    /// Derives all that follows from the cloud, the Nodes and the policy. Runs after every change.
    pub fn derive(&mut self, index: &NodeIndex) {
        if self.read_at.is_none() {
            return;
        }
        self.stale_since = self.stale.as_ref().map(|_| self.stale_since.unwrap_or_else(Instant::now));
        self.match_nodes(index);
        if self.conflict.as_ref().is_some_and(Conflict::is_decided) {
            // They would be out of date by the time that this group is the owner again.
            (self.ledger.writes, self.refused) = (Vec::new(), None);
            self.ledger.replacing.clear();
        }
        self.observe_attachment();
        if self.node_matches.lost.is_empty() {
            self.spare_untainted();
        }
        if self.write_block().is_none() && self.stale.is_none() && !self.release_failed_slots() {
            self.scale_to_desired();
        }
        self.prune_replacements();
        let pinned = self.policy.replicas.is_some();
        self.refused
            .take_if(|refused| pinned || refused.count == 0 || refused.at.elapsed() > REFUSAL_LIFETIME);
        if self.ledger.writes.is_empty() && self.refused.is_none() {
            self.write_failure = None;
        }
        self.fit_slots();
        self.startups.observe(
            &self.snapshot,
            self.template.iter().flatten().next().map(|it| &**it),
            &self.node_matches,
        );
    }

    /// Whether the machine must be kept after all. A machine with a Node is removed only while that is
    /// tainted, and a discard applies only until the machine runs.
    pub fn must_spare(&self, kind: WriteKind, machine: &Machine) -> bool {
        match self.node_matches.nodes.get(&machine.id) {
            Some(node) => kind == WriteKind::Discard || !node.is_tainted(),
            None if self.may_be_foreign(machine) => true,
            None => kind == WriteKind::Discard && matches!(machine.state, MachineState::Running),
        }
    }

    /// The same for a machine of this write. Our own shrinking also spares one that may have a Node after all.
    pub fn must_spare_from(&self, write: &Write, machine: &Machine) -> bool {
        self.must_spare(write.kind, machine)
            || (write.causes.iter().any(|cause| cause.asker == Requester::Replicas)
                && matches!(Absence::of(machine, &self.ledger, &self.node_matches), Some(Absence::MayBe(_))))
    }

    fn spare_untainted(&mut self) {
        let queued = self.ledger.writes.iter().filter(|write| write.stage == Stage::Queued);
        let named: HashMap<&String, _> =
            queued.flat_map(|write| write.machines.iter().map(move |id| (id, write))).collect();
        let spared: Vec<String> = (self.snapshot.members.iter())
            .filter(|machine| {
                named.get(&machine.id).is_some_and(|write| self.must_spare_from(write, machine))
            })
            .map(|machine| machine.id.clone())
            .collect();
        if !spared.is_empty() {
            warn!(group = %self.key, machines = ?spared, "not removing machines that are in use after all");
            self.queue().spare(|id| spared.iter().any(|spared| spared == id));
        }
    }

    /// Releases a pinned group's failed slots after [`FAILED_SLOT_TIMEOUT`], so that they are requested
    /// again. Some clouds never retry a failed increase, and Cluster Autoscaler leaves pinned groups alone.
    /// Returns whether a release is in progress.
    fn release_failed_slots(&mut self) -> bool {
        let overdue = self.stuck_since.is_some_and(|since| since.elapsed() >= FAILED_SLOT_TIMEOUT);
        if self.pin().is_none() || !self.ledger.writes.is_empty() {
            self.stuck_since.take_if(|_| !overdue);
            return overdue && self.pin().is_some();
        }
        let never_came_up = |machine: &&Arc<Machine>| {
            matches!(machine.state, MachineState::Failed(_))
                && !self.ledger.joined.contains_key(&machine.id)
                && !self.ledger.leaving.contains(&machine.id)
        };
        let failed: Vec<_> =
            self.snapshot.members.iter().filter(never_came_up).map(|it| it.id.clone()).collect();
        let empty = if self.problem().is_some() { self.queue().empty_slots() } else { 0 };
        if failed.is_empty() && empty == 0 {
            self.stuck_since = None;
            return false;
        }
        self.stuck_since.get_or_insert_with(Instant::now);
        if overdue {
            self.queue_for(Requester::Replicas).remove(WriteKind::Discard, failed);
            self.queue_for(Requester::Replicas).cancel(empty);
        }
        overdue
    }

    /// Moves towards a pinned or initial size, as far as that takes no machine away.
    fn scale_to_desired(&mut self) {
        // The pin has risen, or someone else has shrunk the group. What was surplus has to be chosen again.
        if self.pin().is_some_and(|pin| self.queue().target() < pin) {
            self.queue().withdraw_removals_of(Requester::Replicas);
        }
        let target = self.queue().target();
        let initial = self
            .snapshot
            .group
            .initial_size
            .filter(|_| self.needs_initial_size && self.policy.replicas.is_none());
        let initial = initial.map(|size| size.min(self.bounds().1.unwrap_or(size)).max(target));
        self.needs_initial_size = false;
        let asker = if self.pin().is_some() { Requester::Replicas } else { Requester::InitialSize };
        match self.pin().or(initial) {
            Some(wanted) if wanted > target => self.queue_for(asker).increase(wanted - target),
            Some(wanted) if wanted < target => self.queue_for(asker).cancel(target - wanted),
            _ => {}
        }
    }

    /// Why the cloud is not filling its empty slots. None while an increase's operation is being polled,
    /// since its result is more reliable.
    pub fn problem(&self) -> Option<&Failure> {
        let followed = |write: &Write| write.kind == WriteKind::Increase && write.operation.is_some();
        let problem = self.abandoned.as_ref().or(self.snapshot.group.problem.as_ref());
        problem.filter(|_| !self.ledger.writes.first().is_some_and(followed))
    }

    fn fit_slots(&mut self) {
        let queue = self.queue();
        let empty = queue.empty_slots();
        let empty_in_cloud = queue.counts.target.saturating_sub(queue.counts.alive.len() as u32);
        if empty_in_cloud == 0 {
            self.abandoned = None;
        }
        // Cluster Autoscaler deletes a failed slot whatever the bounds, so a held group shows none.
        let failing = self.problem().is_some() && self.hold().is_none();
        let failed = if failing { empty.min(empty_in_cloud) } else { 0 };
        self.slots.fit(empty - failed, failed + self.refused_count());
    }

    fn expire_stalled_removals(&mut self) {
        let since = std::mem::take(&mut self.leaving_since);
        for machine in self.snapshot.members.iter().filter(|machine| machine.state != MachineState::Deleting)
        {
            match since.get(&machine.id).copied().unwrap_or_else(Instant::now) {
                _ if !self.ledger.leaving.contains(&machine.id) => {}
                since if since.elapsed() > REMOVAL_TIMEOUT => {
                    warn!(machine = machine.id, "the cloud accepted this machine's removal but has kept it");
                    self.ledger.leaving.remove(&machine.id);
                }
                since => _ = self.leaving_since.insert(machine.id.clone(), since),
            }
        }
    }
}

pub(super) fn unlisted() -> Failure {
    Failure::new(FailureKind::NotFound, "GroupNotListed", "the plugin no longer lists this group")
}
