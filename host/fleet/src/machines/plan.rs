//! Decides a purchase's next call. Every create and delete of a single machine is decided here.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use cloudplug_model::{
    EarlierCreate, Failure, FailureKind, Launch, MachineState, PurchaseRecord, fill_user_data, text,
};
use tokio::time::Instant;
use tracing::warn;

use super::limiter::LaunchResult;
use super::node_match::unidentified_node;
use super::purchase::{AfterDelete, LaunchStep, State};
use super::snapshot::{MachineSnapshot, Urgency};
use super::spec::MachineSpec;
use super::status::Obstacle;
use super::tracker::{Observation, Tracker};
use crate::catalog::{CatalogItem, Listing, NoOffering};
use crate::spending::Order;

pub(super) enum Next {
    Call(Call),
    /// The state has changed, so plan again.
    Replan,
    /// Until something changes, or this time at the latest.
    Wait(Option<Instant>),
}

pub(super) enum Call {
    Create(Box<Launch>),
    Poll,
    Delete,
    /// The listing lacks the machine, so it is asked for by its id.
    Confirm,
}

/// What is wanted of the machine.
#[derive(Clone, Copy)]
pub(super) enum Goal<'a> {
    Run,
    /// It has no owner. What exists is followed, and nothing is bought.
    Follow,
    Delete {
        drained: &'a [String],
    },
}

pub(super) struct Planner<'a> {
    pub tracker: &'a mut Tracker,
    pub spec: &'a MachineSpec,
    pub goal: Goal<'a>,
    pub snapshot: &'a MachineSnapshot,
    pub seen: &'a Observation,
}

type Plan = Result<Next, Obstacle>;

impl Planner<'_> {
    pub fn plan(&mut self) -> Plan {
        match self.tracker.purchase.state {
            State::Choosing => self.choose(),
            State::Creating { in_doubt_since } => self.create(in_doubt_since),
            State::Provisioning { .. } => self.provision(),
            State::Running { .. } if self.seen.listed.is_none() => self.confirm(),
            State::Running { .. } => self.rest(),
            State::Deleting { accepted, then, .. } => self.delete(accepted, then),
            State::Gone { .. } => Ok(self.replace()),
        }
    }

    fn choose(&mut self) -> Plan {
        if !matches!(self.goal, Goal::Run) {
            return Ok(Next::Wait(None));
        }
        // An owner that has had a machine of this cluster's gets no second one, however the first has ended.
        if self.spec.provider_id.is_some() && !self.spec.replace_lost && self.tracker.is_ours() {
            self.tracker.purchase.state = State::Gone { machine: None };
            return Ok(Next::Replan);
        }
        match self.check_writable() {
            Err(Obstacle::Unwritable(failure)) if failure.code == Failure::DRY_RUN => {
                return Err(Obstacle::Unwritable(Failure::new(failure.kind, &failure.code, self.preview())));
            }
            writable => writable?,
        }
        if Instant::now() < self.tracker.history.not_before {
            return Ok(Next::Wait(Some(self.tracker.history.not_before)));
        }
        let order = self.spec.order.as_ref().map_err(|failure| Obstacle::Failed(failure.clone()))?;
        self.spec.hold.clone().map_or(Ok(()), |hold| Err(Obstacle::Failed(hold)))?;
        let is_ours = self.tracker.is_ours();
        let Tracker { shared, entry, purchase, history, may_adopt, reservation } = &mut *self.tracker;
        // Renew the shortages. A launch can take longer to fail than they last, and would then alternate
        // between the two cheapest offerings.
        history
            .shortages
            .iter()
            .for_each(|(placement, failure)| shared.client.note_shortage(placement, failure));
        let listing = shared.catalogs.listing(&order.launch.parameters).map_err(Obstacle::Failed)?;
        let placement = order.offerings.choose(&listing).map_err(|why| {
            history.shortages.clear();
            Obstacle::NoOffering(why)
        })?;
        if !shared.limiter.lock().admit(&entry.owner, &placement, &entry.woken) {
            return Ok(Next::Wait(None));
        }
        // Clouds remember idempotency tokens, and an earlier owner or another cluster may have had this key prefix.
        let attempt = if is_ours { purchase.attempt.wrapping_add(1) } else { fastrand::u16(..) };
        let key = PurchaseRecord { attempt, ..PurchaseRecord::new(purchase.key_prefix.clone()) }.key();
        match shared.spending.admit(Order::Machine { key }, &order.launch.parameters, &placement, 1) {
            Ok(admitted) => (purchase.attempt, *reservation) = (attempt, Some(admitted)),
            Err(failure) => {
                shared.limiter.lock().report(&entry.owner, LaunchResult::Withdrawn);
                // The catalog now shows what the budget has no room for, and a smaller machine may fit.
                let is_outdated = |now: Arc<Listing>| now.version != listing.version;
                return match shared.catalogs.listing(&order.launch.parameters).is_ok_and(is_outdated) {
                    true => Ok(Next::Replan),
                    false if failure.kind.is_retryable() => Err(Obstacle::Failed(failure)),
                    false => {
                        Err(Obstacle::NoOffering(NoOffering::Unavailable { placement, reason: failure.code }))
                    }
                };
            }
        }
        let now = (shared.client.registry.environment.now)().duration_since(UNIX_EPOCH).unwrap_or_default();
        (purchase.cluster, purchase.ordered_at) = (Some(shared.cluster().clone()), Some(now.as_secs()));
        (purchase.placement, purchase.state) = (Some(placement), State::Creating { in_doubt_since: None });
        (purchase.settings, history.failure, *may_adopt) = (Some(order.settings.clone()), None, false);
        Ok(Next::Replan)
    }

    /// What would be bought without the dry run.
    fn preview(&self) -> String {
        let shared = &self.tracker.shared;
        let choice = self.spec.order.clone().and_then(|order| {
            let placement = order.offerings.choose(&*shared.catalogs.listing(&order.launch.parameters)?)?;
            match shared.spending.room_for(&order.launch.parameters, &placement) {
                Some(0) => Err(Failure::new(
                    FailureKind::Quota,
                    "",
                    format!("spec.budget has no room for {placement}"),
                )),
                _ => Ok(placement),
            }
        });
        let currency = shared.client.traits.read().currency.clone();
        match choice.map(|placement| (shared.catalogs.hourly_price(&placement), placement)) {
            Ok((price, placement)) => {
                format!("would buy {placement} {}", text::price(price, currency.as_deref()))
            }
            Err(failure) => format!("would buy nothing: {failure}"),
        }
    }

    fn create(&mut self, in_doubt_since: Option<Instant>) -> Plan {
        let Tracker { shared, history, .. } = &*self.tracker;
        let is_hopeless = match (&history.failure, in_doubt_since) {
            (Some(failure), _) => !failure.kind.is_retryable(),
            // Another launch has found the offering sold out while this one waited for its turn.
            (None, None) => self.is_sold_out(),
            (None, Some(_)) => false,
        };
        let keeps_key = matches!(self.goal, Goal::Run) && self.tracker.is_ours() && !is_hopeless;
        // Repeating a key is idempotent, so it needs a shorter wait than giving it up.
        let lag = if keeps_key { shared.client.settle_time() } else { shared.absence_time() };
        if !self.has_settled(in_doubt_since, lag) {
            return self.await_listing();
        }
        if !keeps_key {
            if let Some(failure) = history.failure.clone() {
                self.tracker.note_shortage(&failure);
            }
            self.tracker.abandon_key();
            return Ok(Next::Replan);
        }
        self.launch(in_doubt_since.map_or(EarlierCreate::None, |_| EarlierCreate::InDoubt))
    }

    fn is_sold_out(&self) -> bool {
        let (Ok(order), Some(placement)) = (&self.spec.order, &self.tracker.purchase.placement) else {
            return false;
        };
        let listing = self.tracker.shared.catalogs.listing(&order.launch.parameters);
        // The budget has already admitted this order.
        let is_short = |item: CatalogItem| item.shortage.is_some_and(|code| code != Failure::BUDGET_EXCEEDED);
        listing.is_ok_and(|listing| listing.item(placement).is_some_and(is_short))
    }

    fn provision(&mut self) -> Plan {
        let Tracker { shared, purchase, history, .. } = &*self.tracker;
        let State::Provisioning { machine, step } = &purchase.state else { return Ok(Next::Replan) };
        let may_continue = self.tracker.is_ours() && matches!(self.goal, Goal::Run);
        let is_listed = self.seen.listed.is_some();
        match step {
            LaunchStep::Polling { poller, .. } if may_continue => {
                shared.lister.expedite(Urgency::Busy);
                Ok(when(poller.due, Call::Poll))
            }
            // A launch's next step buys another machine if the plugin cannot find the key.
            LaunchStep::Next { .. } if may_continue && is_listed && self.spec.order.is_ok() => {
                match self.snapshot.began >= history.created_at {
                    true => self.launch(EarlierCreate::Made(machine.id.clone())),
                    false => self.await_listing(),
                }
            }
            LaunchStep::Done if is_listed && !may_continue => self.rest(),
            LaunchStep::Done if is_listed => self.await_listing(),
            _ if is_listed => {
                self.tracker.purchase.state =
                    State::Provisioning { machine: machine.clone(), step: LaunchStep::Done };
                Ok(Next::Replan)
            }
            _ if !self.has_settled(machine.unlisted_since, shared.absence_time()) => self.await_listing(),
            // The last step may have made another machine in place of this one.
            LaunchStep::Next { .. } if !self.has_settled(Some(history.created_at), shared.absence_time()) => {
                self.await_listing()
            }
            _ => self.confirm(),
        }
    }

    fn launch(&self, earlier: EarlierCreate) -> Plan {
        self.check_writable()?;
        let Tracker { purchase, history, .. } = &*self.tracker;
        let order = self.spec.order.as_ref().map_err(|failure| Obstacle::Failed(failure.clone()))?;
        let placement = purchase.placement.clone().unwrap_or_default();
        let launch =
            fill_user_data(Launch { key: purchase.key(), placement, earlier, ..order.launch.clone() });
        Ok(when(history.not_before, Call::Create(Box::new(launch))))
    }

    fn rest(&self) -> Plan {
        if self.tracker.is_ours() { Ok(Next::Wait(None)) } else { Err(Obstacle::OrderedElsewhere) }
    }

    /// A machine with a Ready Node exists, whatever the listing says.
    fn confirm(&self) -> Plan {
        let history = &self.tracker.history;
        if self.seen.node.is_ready() || self.snapshot.began <= history.called_at {
            return self.await_listing();
        }
        Ok(when(history.not_before, Call::Confirm))
    }

    fn delete(&mut self, accepted: bool, then: AfterDelete) -> Plan {
        let Tracker { shared, purchase, history, .. } = &*self.tracker;
        if !self.tracker.is_ours() && self.seen.node.nodes().is_empty() {
            warn!(key = purchase.key(), "not deleting a machine that another cluster may have ordered");
            self.tracker.purchase.reopen();
            // The record may predate another machine of this owner's. The first is still held, so it is passed over.
            self.tracker.adopt(self.spec, self.snapshot);
            self.tracker.may_adopt = false;
            return Ok(Next::Replan);
        }
        // Before a listing has shown it, "not found" would prove nothing.
        if !self.has_settled(purchase.machine().and_then(|it| it.unlisted_since), shared.absence_time()) {
            return self.await_listing();
        }
        self.check_writable()?;
        let state = self.seen.listed.as_ref().map(|owned| &owned.machine.state);
        if accepted {
            return match state {
                _ if self.snapshot.began <= history.called_at => self.await_listing(),
                Some(MachineState::Deleting) => self.await_listing(),
                None if history.failure.is_none() => Ok(Next::Call(Call::Delete)),
                _ => {
                    shared.lister.expedite(Urgency::Busy);
                    Ok(when(history.not_before, Call::Delete))
                }
            };
        }
        let drained = if let Goal::Delete { drained } = self.goal { drained } else { &[] };
        let is_in_use =
            self.seen.live_nodes().any(|node| !(node.is_tainted() && drained.contains(&node.name)));
        // Some clouds list a machine as deleting from the moment of its notice. Its pods still have until the deadline.
        let is_going = state == Some(&MachineState::Deleting) && self.tracker.interruption().is_none();
        if is_in_use && then == AfterDelete::End && !is_going {
            return Err(Obstacle::NodeInUse);
        }
        if self.seen.node.nodes().is_empty()
            && matches!(state, Some(MachineState::Creating | MachineState::Running))
            && let Some(node) = unidentified_node(&shared.client.registry, purchase.ordered_at)
        {
            return Err(Obstacle::MayHaveNode(node));
        }
        Ok(when(history.not_before, Call::Delete))
    }

    /// As a cloud's own group would, replaces a lost machine, once its Node has gone too.
    fn replace(&mut self) -> Next {
        if !matches!(self.goal, Goal::Run) || !self.spec.replace_lost || !self.seen.node.nodes().is_empty() {
            return Next::Wait(None);
        }
        self.tracker.purchase.reopen();
        Next::Replan
    }

    /// Whether the listing began late enough to show what was sent at `since`.
    fn has_settled(&self, since: Option<Instant>, lag: Duration) -> bool {
        since.is_none_or(|since| self.snapshot.began >= since + lag)
    }

    fn await_listing(&self) -> Plan {
        self.tracker.shared.lister.expedite(Urgency::Busy);
        Ok(Next::Wait(None))
    }

    fn check_writable(&self) -> Result<(), Obstacle> {
        self.tracker.shared.client.check_writable().map_err(Obstacle::Unwritable)?;
        match self.spec.paused {
            true => Err(Obstacle::Unwritable(Failure::new(
                FailureKind::Conflict,
                Failure::PAUSED,
                "the group is paused",
            ))),
            false => Ok(()),
        }
    }
}

fn when(due: Instant, call: Call) -> Next {
    if Instant::now() < due { Next::Wait(Some(due)) } else { Next::Call(call) }
}
