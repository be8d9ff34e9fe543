//! The one loop that buys and deletes single machines: plan, store, call, and store again.

use std::sync::Arc;

use cloudplug_model::{Failure, FailureKind, PurchaseRecord};
use tokio::time::{Instant, timeout_at};
use tracing::warn;

use super::calls;
use super::history::CallHistory;
use super::lifetime::{Decision, Evidence, Lifetime};
use super::limiter::LaunchResult;
use super::plan::{Goal, Next, Planner};
use super::purchase::{AfterDelete, LaunchStep, Purchase, State};
use super::shared::Shared;
use super::snapshot::MachineSnapshot;
use super::spec::{Intent, Owner};
use super::status::{MachineStatus, Obstacle};
use super::table::{Attachment, Entry, JournalState, Request};
use super::tracker::{Observation, Tracker};

/// Drives one purchase. Each has a task of its own, so a call that hangs delays no other cloud or controller.
pub(super) struct Driver {
    tracker: Tracker,
    lifetime: Lifetime,
    decision: Decision,
    /// The UID of the object that `lifetime` and `decision` are about.
    uid: Option<String>,
    /// The backoff of stores, apart from that of calls.
    stores: CallHistory,
    /// The machine of the last plan. A purchase can give one up before any status has shown it.
    machine: Option<String>,
}

impl Driver {
    pub fn new(shared: Arc<Shared>, entry: Arc<Entry>, record: PurchaseRecord) -> Self {
        let (purchase, history) = (Purchase::load(record), CallHistory::new());
        let mut tracker = Tracker { shared, entry, purchase, history, may_adopt: true, reservation: None };
        tracker.update_reservation();
        Self {
            tracker,
            lifetime: Lifetime::default(),
            decision: Decision::Keep,
            uid: None,
            stores: CallHistory::new(),
            machine: None,
        }
    }

    /// Returns once the purchase has neither an owner nor a machine.
    pub async fn run(mut self) {
        let (shared, entry) = (self.tracker.shared.clone(), self.tracker.entry.clone());
        let (mut permit, mut blocked_since) = (None, None::<Instant>);
        loop {
            let request = entry.request.lock().clone();
            self.follow_owner(&request);
            let (next, mut status) = self.plan(&request);
            self.tracker.update_reservation();
            let is_blocked = status.obstacle.as_ref().is_some_and(Obstacle::is_blocking);
            blocked_since = is_blocked.then(|| blocked_since.unwrap_or_else(Instant::now));
            status.blocked_since = blocked_since;
            if self.has_ended() {
                return;
            }
            // After any wait the plan is made again, so that a call never rests on an old one.
            if self.must_store(&request, &status.record) {
                permit = None;
                if !self.store(&request, &status.record).await {
                    status.obstacle = self.stores.failure.clone().map(Obstacle::Failed);
                    self.publish(&request, status);
                    let _ = timeout_at(self.stores.not_before, entry.woken.notified()).await;
                }
                continue;
            }
            let is_orphan = !matches!(request.attachment, Attachment::Attached(_));
            self.publish(&request, status);
            match (next, permit.take()) {
                (Next::Call(call), Some(_permit)) => {
                    calls::make(&mut self.tracker, call, &request.spec, is_orphan).await
                }
                (Next::Call(_), None) => permit = shared.calls.acquire().await.ok(),
                (Next::Replan, _) => {}
                (Next::Wait(until), unused) => {
                    drop(unused);
                    match until {
                        Some(until) => _ = timeout_at(until, entry.woken.notified()).await,
                        None => entry.woken.notified().await,
                    }
                }
            }
        }
    }

    /// An object that is made again under the same name inherits the machine, but no timeout.
    fn follow_owner(&mut self, request: &Request) {
        let uid =
            if let Attachment::Attached(client) = &request.attachment { Some(client.uid()) } else { None };
        if self.uid.as_deref() != uid {
            (self.uid, self.lifetime, self.decision) =
                (uid.map(str::to_owned), Lifetime::default(), Decision::Keep);
            self.tracker.shared.budget.lock().withdraw(&self.tracker.entry.owner);
        }
    }

    fn plan(&mut self, request: &Request) -> (Next, MachineStatus) {
        let snapshot = match self.tracker.shared.evidence() {
            Ok(snapshot) => snapshot,
            Err(failure) => {
                let (phase, record) = (self.tracker.purchase.phase(), self.tracker.purchase.record());
                let (obstacle, last) = (Some(Obstacle::Unknown(failure)), self.tracker.entry.status());
                let (node, interruption) = (last.node.clone(), self.tracker.interruption());
                let status =
                    MachineStatus { phase, record, obstacle, node, interruption, ..Default::default() };
                return (Next::Wait(None), status);
            }
        };
        self.tracker.adopt(&request.spec, &snapshot);
        let seen = self.tracker.observe(&snapshot);
        let plan = self.check_ownership(request).and_then(|()| self.next_step(request, &snapshot, &seen));
        let (next, obstacle) = match plan {
            Ok(next) if matches!(self.tracker.purchase.state, State::Gone { .. }) => (next, None),
            Ok(next) => (next, self.tracker.history.failure.clone().map(Obstacle::Failed)),
            Err(obstacle) => (Next::Wait(None), Some(obstacle)),
        };
        (next, self.status(seen, obstacle))
    }

    /// Fails if the machine is another owner's, or another controller's.
    fn check_ownership(&mut self, request: &Request) -> Result<(), Obstacle> {
        let Tracker { shared, entry, purchase, may_adopt, .. } = &mut self.tracker;
        let current = purchase.machine().map(|machine| machine.id.clone());
        if let Some(former) = std::mem::replace(&mut self.machine, current)
            && self.machine.as_ref() != Some(&former)
        {
            shared.table.lock().release(&former, &entry.owner);
        }
        let is_released = matches!(request.spec.intent, Intent::Release { .. });
        let machine = match (&purchase.state, &request.spec.provider_id) {
            (State::Choosing, Some(id)) if *may_adopt && purchase.cluster.is_none() => {
                return Err(Obstacle::NotTakenOver(id.clone()));
            }
            (State::Gone { .. }, _) => None,
            // The operator may delete a machine that a claim or slot holds without proof.
            _ if is_released && matches!(entry.owner, Owner::Unclaimed(_)) => None,
            _ => purchase.machine(),
        };
        let Some(Err(holder)) = machine.map(|machine| shared.table.lock().hold(&machine.id, entry)) else {
            return Ok(());
        };
        if is_released || !entry.is_attached() {
            (purchase.state, *may_adopt) = (State::Gone { machine: None }, false);
            return Ok(());
        }
        Err(Obstacle::OwnedBy(holder))
    }

    fn next_step(
        &mut self,
        request: &Request,
        snapshot: &MachineSnapshot,
        seen: &Observation,
    ) -> Result<Next, Obstacle> {
        let is_attached = matches!(request.attachment, Attachment::Attached(_));
        if !is_attached {
            self.decision = self.lifetime.decide(Evidence {
                tracker: &self.tracker,
                request,
                snapshot,
                seen,
                obstacle: None,
            });
        }
        let goal = match &request.spec.intent {
            Intent::Release { drained, .. } => Goal::Delete { drained },
            Intent::Keep if is_attached => Goal::Run,
            Intent::Keep if matches!(self.decision, Decision::Remove(_)) => Goal::Delete { drained: &[] },
            Intent::Keep => Goal::Follow,
        };
        self.tracker.follow_intent(matches!(goal, Goal::Delete { .. }));
        let plan = Planner { tracker: &mut self.tracker, spec: &request.spec, goal, snapshot, seen }.plan();
        match goal {
            Goal::Run => {
                let failure = self.tracker.history.failure.clone().map(Obstacle::Failed);
                let obstacle = plan.as_ref().err().or(failure.as_ref());
                self.decision = self.lifetime.decide(Evidence {
                    tracker: &self.tracker,
                    request,
                    snapshot,
                    seen,
                    obstacle,
                });
            }
            _ if is_attached => {
                self.tracker.shared.budget.lock().withdraw(&self.tracker.entry.owner);
                self.decision = Decision::Keep;
            }
            _ => {}
        }
        plan
    }

    fn status(&self, seen: Observation, obstacle: Option<Obstacle>) -> MachineStatus {
        let purchase = &self.tracker.purchase;
        let is_going = matches!(purchase.state, State::Deleting { accepted: true, .. } | State::Gone { .. });
        let is_held = !matches!(obstacle, Some(Obstacle::OwnedBy(_))) && purchase.machine().is_some();
        let seen = if is_held { seen } else { Observation::default() };
        let (removal, held) = match self.decision {
            Decision::Remove(removal) => (Some(removal), None),
            Decision::Hold(removal) => (None, Some(Obstacle::NeedsConfirmation(removal))),
            Decision::Keep | Decision::Replace | Decision::ReplaceNode => (None, None),
        };
        MachineStatus {
            phase: purchase.phase(),
            record: purchase.record(),
            nodes_in_use: seen.live_nodes().filter(|_| !is_going).cloned().collect(),
            node_is_replaced: self.decision == Decision::ReplaceNode,
            machine: seen.listed,
            node: seen.node,
            interruption: self.tracker.interruption(),
            may_be_replaced: self.decision == Decision::Replace,
            blocked_since: None,
            shortages: self.tracker.history.shortages.len(),
            obstacle: held.or(obstacle),
            removal,
        }
    }

    /// Whether the journal lacks something that a next host could not work out again.
    fn must_store(&self, request: &Request, record: &PurchaseRecord) -> bool {
        let journal = self.tracker.entry.journal.lock();
        let is_implied = match self.tracker.purchase.state {
            State::Choosing => matches!(*journal, JournalState::Empty),
            State::Provisioning { step: LaunchStep::Done, .. } => self.tracker.history.answered_running,
            State::Deleting { then, .. } => then == AfterDelete::End,
            State::Gone { .. } => request.spec.intent != Intent::Keep,
            _ => false,
        };
        matches!(request.attachment, Attachment::Attached(_)) && !is_implied && !journal.holds(record)
    }

    async fn store(&mut self, request: &Request, record: &PurchaseRecord) -> bool {
        let Attachment::Attached(client) = &request.attachment else { return true };
        if Instant::now() < self.stores.not_before {
            return false;
        }
        let entry = &self.tracker.entry;
        *entry.journal.lock() = JournalState::Unknown;
        if let Err(error) = client.store(record).await {
            warn!(%error, "will store a purchase again");
            self.stores.fail(&Failure::new(FailureKind::Transient, "JournalUnavailable", error.to_string()));
            return false;
        }
        // The owner may have been made anew meanwhile, with a journal of its own.
        let mut journal = entry.journal.lock();
        if matches!(*journal, JournalState::Unknown) {
            *journal = JournalState::of(Some(record));
        }
        self.stores = CallHistory::new();
        true
    }

    fn publish(&self, request: &Request, status: MachineStatus) {
        let Tracker { shared, entry, .. } = &self.tracker;
        let before = entry.status();
        if *before == status {
            return;
        }
        let status = Arc::new(status);
        *entry.status.lock() = status.clone();
        shared.table.lock().update(&entry.owner, &before.record, &status.record);
        // Its Node may have joined since the plan, before anything was waiting for that provider ID.
        if before.record.provider_id != status.record.provider_id {
            entry.woken.notify_one();
        }
        if let Attachment::Attached(client) = &request.attachment {
            client.status_changed();
        }
    }

    fn has_ended(&self) -> bool {
        let Tracker { shared, entry, purchase, .. } = &self.tracker;
        if !matches!(
            purchase.state,
            State::Choosing | State::Gone { .. } | State::Creating { in_doubt_since: None }
        ) {
            return false;
        }
        // Under the table's lock, so that no owner attaches to a purchase that is ending.
        let mut table = shared.table.lock();
        let has_ended = !entry.is_attached();
        if has_ended {
            table.remove(entry);
        }
        has_ended
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let Tracker { shared, entry, .. } = &self.tracker;
        shared.table.lock().remove(entry);
        shared.budget.lock().withdraw(&entry.owner);
        self.tracker.report_launch(LaunchResult::Withdrawn);
    }
}
