//! Makes and deletes whole groups. Each call is journalled, and then made and polled by a task of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use cloudplug_model::{
    Cause, Failure, Group, GroupSpec, JournalError, Outcome, Placement, Progress, Requester,
};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, info_span, warn};

use crate::built::GroupApi;
use crate::client::{AuditEntry, AuditKind, Polled, Poller};
use crate::spending::{Order, Reservation};

const INITIAL_BACKOFF: Duration = Duration::from_secs(2);
const MAX_BACKOFF: Duration = Duration::from_secs(5 * 60);
const BY_TEMPLATE: &[Cause] = &[Cause { asker: Requester::Template, traceparent: None }];

pub enum GroupRequest {
    Create(GroupSpec),
    Delete(Group),
}

/// The latest call to make or delete a group.
#[derive(Clone, Debug)]
pub struct GroupOrder {
    /// What is being bought. None for a deletion.
    pub placement: Option<Placement>,
    /// How many machines the group starts with.
    pub size: u32,
    /// Counts from 1.
    pub attempt: u32,
    /// The NodeGroup's generation when it was sent.
    pub generation: i64,
    /// When it was sent, or the cloud last spoke of it.
    pub at: SystemTime,
    pub state: OrderState,
}

#[derive(Clone, Debug, PartialEq)]
pub enum OrderState {
    /// It may have taken effect. Only a listing can tell.
    Sent,
    Polling(String),
    Refused(Failure),
}

/// Whether another call may be made.
pub enum OrderStatus {
    /// There is none, or it has certainly come to nothing.
    Clear,
    /// It may yet take effect.
    Open,
    /// The cloud refused it, and it is too soon to ask again.
    Refused(Failure),
}

/// Where one NodeGroup's order is kept.
#[async_trait]
pub trait OrderJournal: Send + Sync {
    /// Stores an order that is about to be sent. It fails if the NodeGroup has changed since it was read.
    async fn begin(&self, order: &GroupOrder) -> Result<(), JournalError>;

    async fn update(&self, order: &GroupOrder) -> Result<(), JournalError>;
}

pub struct GroupOrders {
    api: Arc<GroupApi>,
    /// Asks the Provider to list its groups.
    relist: Arc<Notify>,
    /// By group name.
    tasks: Mutex<HashMap<String, AbortOnDropHandle<()>>>,
}

impl GroupOrders {
    pub(crate) fn new(api: Arc<GroupApi>, relist: Arc<Notify>) -> Self {
        Self { api, relist, tasks: Mutex::default() }
    }

    pub(crate) fn close(&self) {
        self.tasks.lock().clear();
    }

    /// Whether a call for the group is being made or polled.
    pub fn is_busy(&self, group: &str) -> bool {
        let mut tasks = self.tasks.lock();
        tasks.retain(|_, task| !task.is_finished());
        tasks.contains_key(group)
    }

    /// How the `stored` order stands, given when the latest listing of the groups began. An operation that an
    /// earlier host began is polled from now on.
    pub fn follow(
        &self,
        group: &str,
        stored: Option<GroupOrder>,
        (generation, listed_at): (i64, Option<SystemTime>),
        journal: Arc<dyn OrderJournal>,
    ) -> OrderStatus {
        if self.is_busy(group) {
            return OrderStatus::Open;
        }
        let Some(order) = stored else { return OrderStatus::Clear };
        match order.state.clone() {
            OrderState::Polling(_) => {
                self.spawn(group, order, None, journal);
                OrderStatus::Open
            }
            OrderState::Sent if listed_at >= Some(order.at + self.api.client.settle_time()) => {
                OrderStatus::Clear
            }
            OrderState::Sent => {
                if let Some(reservation) = self.resume_reservation(group, &order) {
                    hold_until_listed(reservation, &self.api);
                }
                OrderStatus::Open
            }
            OrderState::Refused(failure) => {
                let delay = INITIAL_BACKOFF
                    .saturating_mul(1 << order.attempt.saturating_sub(1).min(20))
                    .min(MAX_BACKOFF);
                let is_due = order.generation != generation || self.now() >= order.at + delay;
                if is_due { OrderStatus::Clear } else { OrderStatus::Refused(failure) }
            }
        }
    }

    /// Starts a call. `stored` must be [`OrderStatus::Clear`].
    pub fn send(
        &self,
        request: GroupRequest,
        stored: Option<GroupOrder>,
        generation: i64,
        journal: Arc<dyn OrderJournal>,
    ) {
        let (group, placement, size) = match &request {
            GroupRequest::Create(spec) => (spec.name.clone(), Some(spec.placement.clone()), spec.size),
            GroupRequest::Delete(group) => (group.name.clone(), None, 0),
        };
        let earlier = stored.filter(|earlier| earlier.generation == generation);
        let attempt = earlier.map_or(1, |earlier| earlier.attempt.saturating_add(1));
        if !self.is_busy(&group) && self.api.client.check_writable().is_ok() {
            let order =
                GroupOrder { placement, size, attempt, generation, at: self.now(), state: OrderState::Sent };
            self.spawn(&group, order, Some(request), journal);
        }
    }

    fn spawn(
        &self,
        group: &str,
        order: GroupOrder,
        request: Option<GroupRequest>,
        journal: Arc<dyn OrderJournal>,
    ) {
        let task = OrderTask {
            api: self.api.clone(),
            relist: self.relist.clone(),
            group: group.to_owned(),
            reservation: if request.is_none() { self.resume_reservation(group, &order) } else { None },
            order,
            journal,
        };
        let span = info_span!(parent: None, "order", provider = self.api.client.provider, group);
        let handle = AbortOnDropHandle::new(tokio::spawn(task.run(request).instrument(span)));
        self.tasks.lock().insert(group.to_owned(), handle);
    }

    /// Counts an earlier host's order against the budget.
    fn resume_reservation(&self, group: &str, order: &GroupOrder) -> Option<Reservation> {
        let (spending, key) = (&self.api.spending, Order::Group { name: group.to_owned() });
        let placement = order.placement.clone().filter(|_| !spending.is_reserved(&key))?;
        Some(spending.reserve(key, placement, order.size))
    }

    fn now(&self) -> SystemTime {
        (self.api.client.registry.environment.now)()
    }
}

/// Keeps a reservation for as long as listings may lack its group.
fn hold_until_listed(reservation: Reservation, api: &GroupApi) {
    let lag = api.client.settle_time();
    tokio::spawn(async move {
        sleep(lag).await;
        drop(reservation);
    });
}

struct OrderTask {
    api: Arc<GroupApi>,
    relist: Arc<Notify>,
    group: String,
    order: GroupOrder,
    journal: Arc<dyn OrderJournal>,
    reservation: Option<Reservation>,
}

impl OrderTask {
    async fn run(mut self, request: Option<GroupRequest>) {
        let mut poller = Poller::new();
        if let Some(request) = request {
            if self.journal.begin(&self.order).await.is_err() {
                return;
            }
            let outcome = self.call(&request).await;
            if let Ok(Progress::Pending(operation)) = &outcome {
                poller = Poller::after(operation.poll_after, self.api.client.refresh_interval());
            }
            self.conclude(outcome).await;
        }
        while let OrderState::Polling(token) = self.order.state.clone() {
            sleep_until(poller.due).await;
            match self.api.client.poll(self.entry(), &token, &mut poller).await {
                Polled::Answered(Progress::Pending(operation)) if operation.token == token => {}
                Polled::Answered(progress) => self.conclude(Ok(progress)).await,
                Polled::Failed(_) => {}
                Polled::Unknown => self.conclude(Ok(Progress::Done)).await,
            }
        }
        if let Some(reservation) = self.reservation.take().filter(|_| self.order.state == OrderState::Sent) {
            hold_until_listed(reservation, &self.api);
        }
        // Until the controller's copy shows the outcome, it would start polling again.
        sleep(self.api.client.refresh_interval() / 30).await;
    }

    async fn call(&mut self, request: &GroupRequest) -> Outcome<Progress> {
        match request {
            GroupRequest::Create(spec) => {
                let order = Order::Group { name: spec.name.clone() };
                self.reservation =
                    Some(self.api.spending.admit(order, &spec.parameters, &spec.placement, spec.size)?);
                self.api.client.ordered_groups.lock().insert(spec.name.clone());
                let entry =
                    AuditEntry { key: Some(&spec.key), placement: Some(&spec.placement), ..self.entry() };
                self.api.client.write(entry, |cloud| async move { cloud.create_group(spec).await }).await
            }
            GroupRequest::Delete(group) => {
                self.api
                    .delete(AuditEntry { sizes: Some((group.target_size, 0)), ..self.entry() }, group)
                    .await
            }
        }
    }

    fn entry(&self) -> AuditEntry<'_> {
        let kind =
            if self.order.placement.is_some() { AuditKind::CreateGroup } else { AuditKind::DeleteGroup };
        AuditEntry { group: Some(&self.group), ..AuditEntry::new(kind, BY_TEMPLATE) }
    }

    async fn conclude(&mut self, outcome: Outcome<Progress>) {
        let client = &self.api.client;
        self.order.state = match outcome {
            Ok(Progress::Done) => OrderState::Sent,
            Ok(Progress::Pending(operation)) => OrderState::Polling(operation.token),
            Ok(Progress::Failed(failure)) | Err(failure) => {
                warn!(%failure, "a call to make or delete the group failed");
                self.order.placement.iter().for_each(|placement| client.note_shortage(placement, &failure));
                if failure.is_in_doubt() { OrderState::Sent } else { OrderState::Refused(failure) }
            }
        };
        self.order.at = (client.registry.environment.now)();
        if !matches!(self.order.state, OrderState::Polling(_)) {
            self.relist.notify_one();
        }
        if let Err(error) = self.journal.update(&self.order).await {
            warn!(%error, "cannot store the outcome of a call; a listing will settle it");
        }
    }
}
