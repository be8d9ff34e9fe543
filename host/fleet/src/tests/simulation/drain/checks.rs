//! The invariants of a drain, checked against the cluster's own objects as each change is made.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use super::super::checks::Violation;
use super::cluster::Objects;
use super::host::POOL;
use super::pods::{App, GRACE_PERIOD};
use crate::tests::cloud::FakeCloud;
use crate::tests::rig::{now, seconds};
use crate::{Chooser, Mark, Marks, PodKind, PodRemoval, RemovalPreference};

/// How long a step that began before a pause may go on.
const STEP_TIME: Duration = seconds(1);

pub struct Checks {
    cloud: FakeCloud,
    pub violation: Option<Violation>,
    pub paused_at: Option<Instant>,
    /// The machines that the cloud has been told to remove.
    pub removed_machines: BTreeSet<String>,
    /// The machines whose claims were removed by force.
    pub forced: BTreeSet<String>,
    /// When the cloud will take each of these machines back.
    pub reclaims: BTreeMap<String, SystemTime>,
    /// When each of these Nodes lost its taint after its drain had timed out. Its removal may have been on its way.
    untainted_late: BTreeMap<String, Instant>,
    /// The machine that an upgrade has added, and that the pool's target counts.
    pub spare: Option<String>,
    /// The lowest size that the pool has been pinned at since the host was last at rest.
    pub floor: u32,
}

impl Checks {
    pub fn new(cloud: FakeCloud, floor: u32) -> Self {
        Self {
            cloud,
            violation: None,
            paused_at: None,
            removed_machines: BTreeSet::new(),
            forced: BTreeSet::new(),
            reclaims: BTreeMap::new(),
            untainted_late: BTreeMap::new(),
            spare: None,
            floor,
        }
    }
}

impl Objects {
    pub fn require(&mut self, invariant: &'static str, holds: bool, how: impl FnOnce() -> String) {
        if !holds {
            self.checks.violation.get_or_insert_with(|| Violation::new(invariant, how()));
        }
    }

    pub fn check_patch(&mut self, node: &str, marks: Marks) {
        self.check_not_paused(node);
        let before = self.nodes[node].state.marks;
        for (was, is) in [(before.cordon, marks.cordon), (before.no_load_balancers, marks.no_load_balancers)]
        {
            self.require("marks-undone", was != Mark::Theirs || is == was, || {
                format!("{node} lost another's mark")
            });
            let is_put_back = was != Mark::Ours && is == Mark::Ours && before.has_ours();
            self.require("marks-undone", !is_put_back, || format!("a mark was put back on {node}"));
        }
    }

    pub fn check_node_deletion(&mut self, node: &str) {
        self.check_removals();
        let is_removed = self.checks.removed_machines.contains(node);
        self.require("pods-safe", is_removed, || format!("Node {node} was deleted, and its machine was not"));
    }

    pub fn check_pod_removal(&mut self, index: usize, how: PodRemoval) {
        let pod = self.pods[index].clone();
        let node = &pod.facts.node;
        self.check_not_paused(node);
        let is_allowed = match how {
            PodRemoval::Evict => !pod.is_protected(self.chooser(node)),
            PodRemoval::Delete { .. } => self.times_out_within(node, GRACE_PERIOD),
        };
        self.require("pods-safe", is_allowed, || format!("{how:?} of {} on {node}", pod.facts.name));
    }

    /// Checks the machines that the cloud has begun to delete since the last call.
    pub fn check_removals(&mut self) {
        let cloud = self.checks.cloud.clone();
        let victims = std::mem::take(&mut cloud.account().victims);
        self.require("only-named", victims.is_empty(), || format!("the cloud chose {victims:?}"));
        let removed = std::mem::take(&mut cloud.account().removed_by_name);
        for machine in removed {
            self.log.note(format_args!("    {machine} is removed"));
            self.check_machine_removal(&machine);
            let Checks { spare, floor, .. } = &self.checks;
            let (size, floor) =
                (cloud.account().pool(POOL).alive().filter(|id| Some(*id) != spare.as_ref()).count(), *floor);
            self.require("only-surplus", size >= floor as usize, || {
                format!("{size} machines are left of {floor}")
            });
        }
        self.checks.untainted_late.retain(|_, at| at.elapsed() < STEP_TIME);
    }

    /// Someone is about to take the Node's taint off.
    pub fn note_untainting(&mut self, node: &str) {
        if self.times_out_within(node, Duration::ZERO) {
            self.checks.untainted_late.insert(node.to_owned(), Instant::now());
        }
    }

    fn check_machine_removal(&mut self, machine: &str) {
        self.checks.removed_machines.insert(machine.to_owned());
        // Kubernetes has given up the pods of a deleted Node, and the host may never have seen its name.
        if !self.nodes.contains_key(machine) {
            return;
        }
        let chooser = self.chooser(machine);
        let is_late = self.times_out_within(machine, Duration::ZERO)
            || self.checks.untainted_late.contains_key(machine);
        let here = || self.pods.iter().filter(|pod| pod.facts.node == machine);
        let lost = here().filter(|pod| pod.is_active()).find(|pod| {
            let may_stay = pod.facts.tolerates_drain || pod.facts.kind != PodKind::Workload;
            !may_stay || (pod.is_protected(chooser) && !is_late)
        });
        let attached = self.attachments.iter().map(|(it, _)| it).find(|attachment| {
            attachment.node == machine && !is_late && here().all(|pod| pod.facts.name != attachment.volume)
        });
        let lost = lost.map(|pod| format!("pod {}", pod.facts.name));
        let lost = lost.or(attached.map(|it| format!("volume {}", it.volume)));
        self.require("pods-safe", lost.is_none(), || {
            format!("{machine} was removed under {}", lost.unwrap())
        });
        self.pods
            .iter_mut()
            .filter(|it| it.facts.node == machine)
            .for_each(|it| it.is_disrupted |= it.facts.is_ready);
        self.check_budget();
    }

    pub fn check_budget(&mut self) {
        let down =
            self.pods.iter().filter(|pod| pod.app == App::Budgeted && pod.is_active() && pod.is_disrupted);
        let (down, applies) = (down.count(), self.has_budget && self.timeout.is_none());
        self.require("pods-safe", down <= 1 || !applies, || {
            format!("{down} pods are down under a budget of one")
        });
    }

    fn check_not_paused(&mut self, node: &str) {
        let is_in_pool = self.checks.cloud.account().pool(POOL).vms.iter().any(|vm| vm.id == node);
        let is_paused = is_in_pool && self.checks.paused_at.is_some_and(|at| at.elapsed() > STEP_TIME);
        self.require("paused", !is_paused, || format!("{node} was drained while paused"));
    }

    fn chooser(&self, node: &str) -> Chooser {
        if let Some(deletion) = self.deleted_claims.get(node) {
            return deletion.chooser;
        }
        match self.nodes.get(node) {
            _ if self.replacement.requested.contains(node) || self.checks.reclaims.contains_key(node) => {
                Chooser::Other
            }
            Some(node) if node.state.preference == RemovalPreference::First => Chooser::Other,
            _ => Chooser::Host,
        }
    }

    fn times_out_within(&self, node: &str, time: Duration) -> bool {
        if let Some(deletion) = self.deleted_claims.get(node) {
            return deletion.deadline.is_some_and(|deadline| deadline <= now() + time);
        }
        if let Some(deadline) = self.checks.reclaims.get(node) {
            return *deadline <= now() + time;
        }
        let since = self.nodes.get(node).and_then(|node| node.state.marks.taint).map(|taint| taint.since);
        since.zip(self.timeout).is_some_and(|(since, timeout)| since + timeout <= now() + time)
    }
}
