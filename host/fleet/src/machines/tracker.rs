//! Keeps a purchase in step with what listings and Nodes show, and with what its owner wants.

use std::sync::Arc;

use cloudplug_model::{Failure, MachineState, OwnedMachine, Placement, PurchaseRecord};
use tokio::time::Instant;
use tracing::{info, warn};

use super::history::CallHistory;
use super::limiter::LaunchResult;
use super::node_match::NodeMatch;
use super::purchase::{AfterDelete, LaunchStep, MachineRef, Purchase, State};
use super::shared::Shared;
use super::snapshot::{MachineSnapshot, Urgency};
use super::spec::{Intent, MachineSpec};
use super::table::Entry;
use crate::client::Interruption;
use crate::nodes::NodeFacts;
use crate::spending::{Order, Reservation};

/// One purchase, with all that its task knows of it.
pub(super) struct Tracker {
    pub shared: Arc<Shared>,
    pub entry: Arc<Entry>,
    pub purchase: Purchase,
    pub history: CallHistory,
    /// The record may be missing or from a backup. That ends when a listing bears it out, or a machine is ordered.
    pub may_adopt: bool,
    /// Counts the order against the budget, until a listing has shown its machine.
    pub reservation: Option<Reservation>,
}

/// What is seen of a purchase's machine.
#[derive(Default)]
pub(super) struct Observation {
    pub listed: Option<Arc<OwnedMachine>>,
    pub node: NodeMatch,
}

impl Observation {
    /// The Nodes that may be running pods. One that is not Ready, and whose machine is gone, is not.
    pub fn live_nodes(&self) -> impl Iterator<Item = &Arc<NodeFacts>> {
        self.node.nodes().iter().filter(|node| node.ready || self.listed.is_some())
    }
}

impl Tracker {
    /// Whether this cluster ordered the machine, or has had its Node. Only then is anything sent for it.
    pub fn is_ours(&self) -> bool {
        self.purchase.cluster.as_ref() == Some(self.shared.cluster())
    }

    pub fn interruption(&self) -> Option<Interruption> {
        let (client, provider_id) = (&self.shared.client, self.purchase.machine()?.provider_id.as_ref()?);
        client.interruptions.read().due(provider_id, (client.registry.environment.now)()).cloned()
    }

    /// Before a machine is ordered or declared lost, takes any that has the owner's key prefix or provider ID.
    pub fn adopt(&mut self, spec: &MachineSpec, snapshot: &MachineSnapshot) {
        let has_none = match self.purchase.state {
            State::Choosing | State::Gone { .. } => true,
            State::Creating { in_doubt_since: Some(since) } => {
                snapshot.began >= since + self.shared.client.settle_time() && self.find(snapshot).is_none()
            }
            _ => false,
        };
        let may_exchange = self.may_exchange(spec);
        if !(self.may_adopt && has_none || may_exchange) {
            return;
        }
        let by_key = spec.key_prefixes.iter().flat_map(|key_prefix| snapshot.with_key_prefix(key_prefix));
        let by_provider_id = spec.provider_id.iter().flat_map(|id| {
            let has_it = move |owned: &&Arc<OwnedMachine>| {
                owned.machine.provider_id.as_ref().is_some_and(|other| other.eq_ignore_ascii_case(id))
            };
            snapshot.machines.iter().filter(has_it)
        });
        let is_free = |owned: &&Arc<OwnedMachine>| {
            self.shared.is_alive(owned) && self.shared.table.lock().holder(&owned.machine.id).is_none()
        };
        let has_node = |owned: &OwnedMachine| self.has_node(owned.machine.provider_id.as_ref());
        let rank =
            |owned: &&Arc<OwnedMachine>| (has_node(owned), owned.machine.state == MachineState::Running);
        let best = by_key.chain(by_provider_id).filter(is_free).max_by_key(rank);
        if let Some(owned) = best.filter(|owned| !may_exchange || has_node(owned)) {
            info!(machine = owned.machine.id, "adopting a machine by its key");
            self.purchase = Purchase::load(PurchaseRecord::adopting(owned, &self.purchase.key_prefix));
        }
    }

    /// Two clusters can each have a machine under one key prefix. One that may be the other's gives way to one with a Node here.
    fn may_exchange(&self, spec: &MachineSpec) -> bool {
        let (State::Provisioning { machine, .. } | State::Running { machine }) = &self.purchase.state else {
            return false;
        };
        !self.is_ours()
            && self.entry.is_attached()
            && spec.intent == Intent::Keep
            && spec.provider_id.is_none()
            && !self.has_node(machine.provider_id.as_ref())
    }

    fn has_node(&self, provider_id: Option<&String>) -> bool {
        !self.node_of(provider_id, None).nodes().is_empty()
    }

    /// Looks the machine up, and moves the purchase on as far as that allows.
    pub fn observe(&mut self, snapshot: &MachineSnapshot) -> Observation {
        let listed = self.find(snapshot).cloned();
        if let Some(owned) = &listed {
            self.note_listed(owned);
        }
        let provider_id = self.purchase.machine().and_then(|machine| machine.provider_id.as_ref());
        let seen = Observation { node: self.node_of(provider_id, self.purchase.ordered_at), listed };
        let has_node = !seen.node.nodes().is_empty();
        if has_node && !self.is_ours() && seen.listed.is_some() {
            self.purchase.cluster = Some(self.shared.cluster().clone());
        }

        let state = seen.listed.as_ref().map(|owned| &owned.machine.state);
        match (&self.purchase.state, state) {
            // Whatever the cloud says of it, a machine with a Node may be running pods.
            (State::Provisioning { machine, .. }, Some(_)) if has_node => self.start_running(machine.clone()),
            (State::Provisioning { .. }, None) if has_node => self.shared.lister.expedite(Urgency::Busy),
            (State::Provisioning { machine, step: LaunchStep::Done }, Some(MachineState::Running))
                if machine.provider_id.is_some() =>
            {
                self.start_running(machine.clone())
            }
            (State::Provisioning { step: LaunchStep::Done, .. }, Some(MachineState::Failed(failure)))
                if self.is_ours() =>
            {
                self.give_up(failure)
            }
            (State::Deleting { machine, accepted: false, then: AfterDelete::Retry }, Some(state))
                if seen.node.is_ready() && *state != MachineState::Deleting =>
            {
                self.start_running(machine.clone())
            }
            _ => {}
        }
        seen
    }

    fn find<'a>(&self, snapshot: &'a MachineSnapshot) -> Option<&'a Arc<OwnedMachine>> {
        let by_key = || {
            let key = self.purchase.key();
            snapshot.with_key_prefix(&self.purchase.key_prefix).find(|owned| owned.key.as_ref() == Some(&key))
        };
        match &self.purchase.state {
            State::Choosing | State::Gone { .. } => None,
            State::Creating { .. } => by_key(),
            // A later step of the launch may have replaced a machine that had vanished. Until the new one can be
            // listed, the key may still find the old one.
            State::Provisioning { machine, .. } => snapshot.with_id(&machine.id).or_else(|| {
                let lag = self.shared.client.settle_time();
                by_key().filter(|_| machine.unlisted_since.is_none_or(|since| snapshot.began >= since + lag))
            }),
            State::Running { machine } | State::Deleting { machine, .. } => snapshot.with_id(&machine.id),
        }
    }

    fn note_listed(&mut self, owned: &OwnedMachine) {
        let mut listed = MachineRef::listed(&owned.machine);
        match &mut self.purchase.state {
            State::Provisioning { machine, .. }
            | State::Running { machine }
            | State::Deleting { machine, .. } => {
                listed.provider_id = listed.provider_id.or(machine.provider_id.take());
                *machine = listed;
            }
            state => *state = State::Provisioning { machine: listed, step: LaunchStep::Done },
        }
        self.may_adopt &= !matches!(self.purchase.state, State::Running { .. });
    }

    fn node_of(&self, provider_id: Option<&String>, ordered_at: Option<u64>) -> NodeMatch {
        let find =
            |id: &String| NodeMatch::find(&self.shared.client.registry, &self.entry.owner, id, ordered_at);
        provider_id.map(find).unwrap_or_default()
    }

    fn start_running(&mut self, machine: MachineRef) {
        (self.purchase.state, self.history) = (State::Running { machine }, CallHistory::new());
        self.purchase.causes.clear();
        self.report_launch(LaunchResult::Delivered);
    }

    /// Starts deleting a machine that is no longer wanted, or stops if it is wanted again in time.
    pub fn follow_intent(&mut self, is_released: bool) {
        let next = match (&self.purchase.state, is_released) {
            (State::Choosing | State::Creating { in_doubt_since: None }, true) => {
                State::Gone { machine: None }
            }
            (State::Provisioning { machine, .. } | State::Running { machine }, true) => {
                self.history = CallHistory::new();
                State::Deleting { machine: machine.clone(), accepted: false, then: AfterDelete::End }
            }
            (State::Deleting { machine, accepted, then: AfterDelete::Retry }, true) => {
                State::Deleting { machine: machine.clone(), accepted: *accepted, then: AfterDelete::End }
            }
            (State::Deleting { machine, accepted: false, then: AfterDelete::End }, false) => {
                State::Provisioning { machine: machine.clone(), step: LaunchStep::Done }
            }
            _ => return,
        };
        self.purchase.state = next;
        self.report_launch(LaunchResult::Withdrawn);
    }

    /// Ends a failed attempt. Any machine that it left is deleted before the next.
    pub fn give_up(&mut self, failure: &Failure) {
        warn!(key = self.purchase.key(), %failure, "a launch failed");
        self.note_shortage(failure);
        self.report_launch(LaunchResult::Failed);
        self.history.fail(failure);
        match self.purchase.machine().cloned() {
            Some(machine) => {
                self.purchase.state = State::Deleting { machine, accepted: false, then: AfterDelete::Retry }
            }
            None => self.abandon_key(),
        }
    }

    /// Ends an attempt that has no machine. One that appears under its key after all is an orphan.
    pub fn abandon_key(&mut self) {
        if matches!(self.purchase.state, State::Creating { in_doubt_since: Some(_) }) && self.is_ours() {
            self.shared.abandoned_keys.lock().insert(self.purchase.key(), Instant::now());
        }
        self.report_launch(LaunchResult::Withdrawn);
        self.purchase.reopen();
    }

    pub fn note_shortage(&mut self, failure: &Failure) {
        let Some(placement) = self.purchase.placement.clone().filter(|_| failure.kind.is_shortage()) else {
            return;
        };
        self.shared.client.note_shortage(&placement, failure);
        if failure.account_wide {
            self.shared.client.note_shortage(&Placement::default(), failure);
        }
        self.history.shortages.retain(|(other, _)| *other != placement);
        self.history.shortages.push((placement, failure.clone()));
    }

    pub fn update_reservation(&mut self) {
        let purchase = &self.purchase;
        let is_unlisted = match purchase.state {
            State::Creating { .. } => true,
            State::Gone { .. } => false,
            _ => purchase.machine().is_some_and(|machine| machine.unlisted_since.is_some()),
        };
        let order = is_unlisted.then(|| Order::Machine { key: purchase.key() });
        if self.reservation.as_ref().map(|it| &it.order) != order.as_ref() {
            let placement = purchase.placement.clone().unwrap_or_default();
            self.reservation = order.map(|order| self.shared.spending.reserve(order, placement, 1));
        }
    }

    pub fn report_launch(&self, result: LaunchResult) {
        self.shared.limiter.lock().report(&self.entry.owner, result);
    }
}
