//! Keeps one listing of a Provider's machines fresh, for all who ask.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cloudplug_model::{Failure, FailureKind, Outcome, OwnedMachine};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use tracing::warn;

use crate::backoff::jittered;
use crate::client::{CloudClient, throttled_until};
use crate::spending::Spending;

/// One whole listing.
pub(crate) struct MachineSnapshot {
    /// When the list call began.
    pub began: Instant,
    pub machines: Vec<Arc<OwnedMachine>>,
    /// Whether few of these machines' Nodes are not Ready, once that has been counted.
    pub(super) few_are_unhealthy: OnceLock<bool>,
    by_id: HashMap<String, usize>,
    by_key_prefix: HashMap<String, Vec<usize>>,
}

impl MachineSnapshot {
    fn new(began: Instant, machines: Vec<OwnedMachine>) -> Self {
        let (mut by_id, mut by_key_prefix) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (index, owned) in machines.iter().enumerate() {
            by_id.insert(owned.machine.id.clone(), index);
            if let Some(key_prefix) = owned.key_prefix() {
                by_key_prefix.entry(key_prefix.to_owned()).or_default().push(index);
            }
        }
        Self {
            began,
            few_are_unhealthy: OnceLock::new(),
            by_id,
            by_key_prefix,
            machines: machines.into_iter().map(Arc::new).collect(),
        }
    }

    pub fn with_id(&self, id: &str) -> Option<&Arc<OwnedMachine>> {
        self.machines.get(*self.by_id.get(id)?)
    }

    pub fn with_key_prefix(&self, key_prefix: &str) -> impl Iterator<Item = &Arc<OwnedMachine>> + use<'_> {
        self.by_key_prefix.get(key_prefix).into_iter().flatten().filter_map(|index| self.machines.get(*index))
    }
}

/// How soon the next listing is wanted.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// After a refresh interval.
    #[default]
    Idle,
    /// After a fifth of one, since a machine is coming or going.
    Busy,
    /// After a hundredth of one, since something has changed already.
    Changed,
}

/// However urgent, listing takes at most one part in this many of the time.
const DUTY_CYCLE: u32 = 4;

pub(super) struct MachineLister {
    client: Arc<CloudClient>,
    spending: Arc<Spending>,
    state: Mutex<ListerState>,
    woken: Notify,
}

#[derive(Default)]
struct ListerState {
    urgency: Urgency,
    latest: Option<Outcome<Arc<MachineSnapshot>>>,
    /// When the latest listing ended, and how long it took.
    ended: Option<(Instant, Duration)>,
}

impl MachineLister {
    pub fn new(client: Arc<CloudClient>, spending: Arc<Spending>) -> Self {
        Self { client, spending, state: Mutex::default(), woken: Notify::new() }
    }

    /// The latest listing, unless a later one has failed.
    pub fn current(&self) -> Outcome<Arc<MachineSnapshot>> {
        let unread =
            || Err(Failure::new(FailureKind::Conflict, "NotRead", "the machines have not been listed yet"));
        self.state.lock().latest.clone().unwrap_or_else(unread)
    }

    /// Brings the next listing forward.
    pub fn expedite(&self, urgency: Urgency) {
        let mut state = self.state.lock();
        if urgency > state.urgency {
            state.urgency = urgency;
            self.woken.notify_one();
        }
    }

    /// Drops a listing that is no longer refreshed, and would be stale when listing resumes.
    pub fn clear(&self) {
        *self.state.lock() = ListerState::default();
        self.spending.set_singles(Some(&[]));
    }

    /// Waits until a listing is due, and makes it.
    pub async fn list_next(&self) {
        if self.state.lock().ended.is_none() {
            self.spending.set_singles(None);
        }
        loop {
            tokio::select! {
                biased;
                () = self.woken.notified() => {}
                () = sleep_until(self.due()) => break,
            }
        }
        self.state.lock().urgency = Urgency::Idle;
        let began = Instant::now();
        let listing = self.client.call(|cloud| async move { cloud.list_machines().await }).await;
        self.spending.set_singles_failure(listing.as_ref().err().cloned());
        // Before any purchase sees the listing, and so ends its reservation.
        if let Ok(machines) = &listing {
            self.spending.set_singles(Some(machines));
            self.spending.review();
        }
        let listing = listing.map(|machines| Arc::new(MachineSnapshot::new(began, machines)));
        let mut ended = Instant::now();
        if let Err(failure) = &listing {
            warn!(kind = failure.kind.as_str(), %failure, "cannot list the machines");
            ended = throttled_until(failure).unwrap_or(ended);
        }
        let mut state = self.state.lock();
        (state.latest, state.ended) = (Some(listing), Some((ended, began.elapsed())));
    }

    fn due(&self) -> Instant {
        let (state, interval) = (self.state.lock(), self.client.refresh_interval());
        let Some((ended, took)) = state.ended else { return Instant::now() };
        ended
            + jittered(match state.urgency {
                Urgency::Idle => interval,
                _ if matches!(state.latest, Some(Err(_))) => interval,
                Urgency::Busy => interval / 5,
                Urgency::Changed => (took * (DUTY_CYCLE - 1)).clamp(interval / 100, interval / 5),
            })
    }
}
