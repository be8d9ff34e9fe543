//! Decides which of a group's Nodes are due for replacement, and which may begin now. No I/O.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use cloudplug_model::{NoticeKind, ReplacementReason};

use crate::client::{Interruption, Interruptions};
use crate::group::{GroupView, Hold, Instance, NewReplacement};
use crate::machines::Removal;
use crate::nodes::{self, NodeFacts};

/// What the operator has decided about replacing a group's Nodes.
#[derive(Clone, Debug, Default)]
pub struct ReplacementPolicy {
    /// The names or provider IDs of Nodes to replace.
    pub requested: HashSet<String>,
    /// Without it, drifted machines stay.
    pub rolling_update: Option<RollingUpdate>,
    /// A Node that has not been Ready for this long is replaced.
    pub repair_after: Option<Duration>,
    /// Limits each Node's drain.
    pub drain_timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
pub struct RollingUpdate {
    pub max_surge: u32,
    pub max_unavailable: u32,
}

/// A Node that should be replaced.
pub(super) struct Due<'a> {
    pub instance: &'a Instance,
    pub machine: &'a String,
    pub node: &'a NodeFacts,
    pub reason: ReplacementReason,
    pub interruption: Option<&'a Interruption>,
}

impl Due<'_> {
    pub fn is_imminent(&self, now: SystemTime) -> bool {
        self.interruption.is_some_and(|it| it.is_imminent(now))
    }

    /// What it asks the deletion budget for, if it has to.
    pub fn removal(&self) -> Option<Removal> {
        match self.reason {
            _ if self.interruption.is_some_and(Interruption::is_routine) => None,
            ReplacementReason::Requested => None,
            ReplacementReason::Reclaim | ReplacementReason::Maintenance => Some(Removal::Interrupted),
            ReplacementReason::Unhealthy => Some(Removal::NodeUnhealthy),
            ReplacementReason::Drifted => Some(Removal::Drifted),
        }
    }
}

pub(super) struct ReplacementPlanner<'a> {
    pub view: &'a GroupView,
    pub policy: &'a ReplacementPolicy,
    pub interruptions: &'a Interruptions,
    pub now: SystemTime,
}

impl<'a> ReplacementPlanner<'a> {
    /// Every Node that has a reason to be replaced, the most urgent first.
    pub fn due(&self) -> Vec<Due<'a>> {
        let may_repair =
            nodes::may_be_repaired(self.view.staying().filter_map(|instance| instance.node.as_ref()));
        let mut all: Vec<_> = self.view.staying().filter_map(|it| self.reason_of(it, may_repair)).collect();
        all.sort_by_key(|due| (due.reason, due.node.ready, due.node.created));
        all
    }

    fn reason_of(&self, instance: &'a Instance, may_repair: bool) -> Option<Due<'a>> {
        let (machine, node) = (instance.machine.as_ref()?, instance.node.as_deref()?);
        let Self { view, policy, now, .. } = *self;
        let is_namesake = view.removal.replaced.get(&node.name).is_some_and(|former| *former != machine.id);
        let is_named = policy.requested.contains(&node.provider_id)
            || (policy.requested.contains(&node.name) && !is_namesake);
        let begun = view.replacement_of(instance).map(|it| it.reason);
        // If new machines never become Ready, repairing them would buy without end.
        let is_successor =
            || view.removal.replacing.values().any(|it| it.successor.as_ref() == Some(&machine.id));
        let may_repair = || (may_repair || begun == Some(ReplacementReason::Unhealthy)) && !is_successor();
        let is_unhealthy =
            policy.repair_after.zip(node.unready_for(now)).is_some_and(|(limit, time)| time >= limit);
        let interruption = self.interruptions.due(&node.provider_id, now);
        let reason = match (interruption.map(|it| it.kind), begun) {
            (Some(NoticeKind::Reclaim), _) => ReplacementReason::Reclaim,
            (Some(NoticeKind::Maintenance), _) => ReplacementReason::Maintenance,
            // A notice goes once the cloud acts on it.
            (None, Some(ReplacementReason::Reclaim)) if node.draining => ReplacementReason::Reclaim,
            // Unread notices prove nothing.
            (None, Some(reason @ (ReplacementReason::Reclaim | ReplacementReason::Maintenance)))
                if self.interruptions.known.is_none() =>
            {
                reason
            }
            _ if node.replacement_requested || is_named => ReplacementReason::Requested,
            _ if is_unhealthy && may_repair() && !machine.is_in_maintenance() => ReplacementReason::Unhealthy,
            _ if policy.rolling_update.is_some() && view.has_drifted(instance) => ReplacementReason::Drifted,
            _ => return None,
        };
        Some(Due { instance, machine: &machine.id, node, reason, interruption })
    }

    /// How long until a Node that is not Ready becomes due.
    pub fn next_repair(&self) -> Option<Duration> {
        let unready =
            self.view.staying().filter_map(|instance| instance.node.as_ref()?.unready_for(self.now));
        unready
            .filter_map(|time| self.policy.repair_after?.checked_sub(time))
            .filter(|left| !left.is_zero())
            .min()
    }

    /// Whether the cloud allows the group so many more machines.
    pub fn has_room_for(&self, machines: u32) -> bool {
        self.view.group.max_size.is_none_or(|max| self.view.target_size.saturating_add(machines) <= max)
    }

    /// Those of the `waiting` Nodes that may begin now.
    pub fn admit<'d>(&self, waiting: &[&'d Due<'a>]) -> Vec<(&'d Due<'a>, NewReplacement)> {
        let view = self.view;
        let RollingUpdate { max_surge, max_unavailable } =
            self.policy.rolling_update.unwrap_or(RollingUpdate { max_surge: 1, max_unavailable: 0 });
        // Cluster Autoscaler gives up a new machine that fails, so an unpinned group would lose one Node after another.
        let (max_surge, max_unavailable) = match view.hold {
            Some(Hold::Pinned(_)) => (max_surge, max_unavailable),
            _ => (max_surge.max(max_unavailable), 0),
        };
        let pending = || view.staying().filter_map(|instance| view.replacement_of(instance));
        let surged = pending().filter(|replacement| replacement.surge).count() as u32;
        // A drifted Node counts as available even if it is not Ready, or it would hold up its own replacement.
        let is_available = |instance: &&Instance| {
            let is_serving =
                instance.node.as_ref().is_some_and(|node| node.ready || view.has_drifted(instance));
            is_serving && view.replacement_of(instance).is_none_or(|replacement| replacement.surge)
        };
        let available = view.staying().filter(is_available).count() as u32;
        let mut unavailable = view.target_size.saturating_sub(surged).saturating_sub(available);
        let is_steady = view.stale.is_none() && !view.removal.cloud_at_work && view.removal.above_pin == 0;

        let (mut admitted, mut added) = (Vec::new(), 0);
        for &due in waiting {
            let has_room = self.has_room_for(added + 1);
            let surge = match due.reason {
                _ if due.is_imminent(self.now) => has_room,
                _ if !is_steady => continue,
                // The roll stops while new machines are not Ready.
                ReplacementReason::Drifted if unavailable > max_unavailable => continue,
                ReplacementReason::Drifted if has_room && surged + added < max_surge => true,
                ReplacementReason::Drifted if unavailable < max_unavailable => false,
                ReplacementReason::Drifted => continue,
                ReplacementReason::Unhealthy => has_room,
                _ if has_room => true,
                _ => continue,
            };
            added += u32::from(surge);
            unavailable += u32::from(!surge);
            admitted.push((due, NewReplacement { machine: due.machine.clone(), reason: due.reason, surge }));
        }
        admitted
    }

    /// Whether the Node's replacement has begun, and has got far enough for it to be drained.
    pub fn may_drain(&self, due: &Due) -> bool {
        let Some(replacement) = self.view.replacement_of(due.instance) else { return false };
        let is_ready_successor = |instance: &Instance| {
            instance.machine.as_ref().map(|machine| &machine.id) == replacement.successor.as_ref()
                && instance.node.as_ref().is_some_and(|node| node.ready && !node.is_tainted())
                && !self.view.starting.contains_key(&instance.id)
        };
        !replacement.surge
            || due.node.draining
            || due.is_imminent(self.now)
            || self.view.staying().any(is_ready_successor)
    }
}
