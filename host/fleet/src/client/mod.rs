//! One Provider's client for its cloud, shared by all its groups and machines.

mod audit;
pub(crate) mod headroom;
mod interruptions;
mod poll;
pub(crate) mod shortages;

use std::collections::HashSet;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use cloudplug_model::{
    Capabilities, Cloud, ExchangeRate, Failure, FailureKind, Group, Incident, Outcome, Placement, Progress,
    ProviderBudget, Traits,
};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, Semaphore};
use tokio::time::Instant;

pub use self::audit::AUDIT_TARGET;
pub(crate) use self::audit::{AuditEntry, AuditKind};
use self::audit::{AuditLog, WriteResult};
pub use self::interruptions::{Interruption, Interruptions};
pub(crate) use self::poll::{Polled, Poller};
use self::shortages::Shortages;
use crate::registry::{Change, FleetRegistry};

/// The most background reads at once. It is below a plugin's default concurrency, so that a write always finds room.
pub const BACKGROUND_READS: usize = 4;
/// How long calls are held when a cloud throttles without saying for how long.
const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(5);
/// How long reads may lag behind a write, unless the plugin names a longer time.
const MIN_SETTLE_TIME: Duration = Duration::from_secs(2 * 60);

#[derive(Clone, Debug, PartialEq)]
pub struct ProviderSettings {
    pub refresh_interval: Duration,
    pub paused: bool,
    /// Writes stop as in a pause, and what they would have been is reported.
    pub dry_run: bool,
    pub budget: Option<ProviderBudget>,
    pub exchange_rate: Option<ExchangeRate>,
    /// When the Provider was created.
    pub created: SystemTime,
}

impl ProviderSettings {
    pub const DEFAULT: Self = Self {
        refresh_interval: Duration::from_secs(30),
        paused: false,
        dry_run: false,
        budget: None,
        exchange_rate: None,
        created: SystemTime::UNIX_EPOCH,
    };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RevisionId {
    pub number: u64,
    /// The operator has accepted that this revision loses machines.
    pub forced: bool,
}

pub(crate) struct CloudClient {
    pub provider: String,
    pub registry: Arc<FleetRegistry>,
    serving: RwLock<(Arc<dyn Cloud>, RevisionId)>,
    throttled: Mutex<Option<(Instant, Failure)>>,
    clock: AtomicU64,
    pub settings: RwLock<ProviderSettings>,
    pub traits: RwLock<Traits>,
    pub background_reads: Semaphore,
    pub type_reads: Semaphore,
    pub offering_reads: Semaphore,
    pub shortages: Shortages,
    /// The latest of each kind. They outlast the failed slots and claims, which autoscalers delete within seconds.
    pub last_shortages: Mutex<Vec<Incident>>,
    pub interruptions: RwLock<Interruptions>,
    /// Signals a change of the settings, a catalog or the shortages to the machine manager.
    pub changed: Notify,
    pub audit: AuditLog,
    /// The names of the groups that this host has asked the cloud to make.
    pub ordered_groups: Mutex<HashSet<String>>,
}

impl CloudClient {
    pub fn new(
        provider: &str,
        registry: Arc<FleetRegistry>,
        cloud: Arc<dyn Cloud>,
        settings: ProviderSettings,
    ) -> Self {
        Self {
            provider: provider.to_owned(),
            registry,
            serving: RwLock::new((cloud, RevisionId::default())),
            throttled: Mutex::default(),
            clock: AtomicU64::default(),
            settings: RwLock::new(settings),
            traits: RwLock::default(),
            background_reads: Semaphore::new(BACKGROUND_READS),
            type_reads: Semaphore::new(1),
            offering_reads: Semaphore::new(1),
            shortages: Shortages::default(),
            last_shortages: Mutex::default(),
            interruptions: RwLock::default(),
            changed: Notify::new(),
            audit: AuditLog::new(provider),
            ordered_groups: Mutex::default(),
        }
    }

    /// Replaces the plugin. Calls in flight finish on the old one.
    pub fn swap(&self, cloud: Arc<dyn Cloud>, forced: bool) {
        let mut serving = self.serving.write();
        *serving = (cloud, RevisionId { number: serving.1.number + 1, forced });
    }

    pub fn revision(&self) -> RevisionId {
        self.serving.read().1
    }

    pub fn capabilities(&self) -> Capabilities {
        self.serving.read().0.capabilities()
    }

    pub fn last_denial(&self) -> Option<Incident> {
        self.serving.read().0.last_denial()
    }

    pub fn settle_time(&self) -> Duration {
        self.traits.read().settle.max(MIN_SETTLE_TIME)
    }

    pub fn refresh_interval(&self) -> Duration {
        self.settings.read().refresh_interval
    }

    /// Ticks a logical clock that orders this Provider's calls, so that an older answer never replaces a newer one.
    pub fn stamp(&self) -> u64 {
        self.clock.fetch_add(1, Ordering::SeqCst)
    }

    /// Makes one call, or fails at once while the cloud has told the whole account to wait.
    pub async fn call<T, F>(&self, call: impl FnOnce(Arc<dyn Cloud>) -> F) -> Outcome<T>
    where
        F: Future<Output = Outcome<T>>,
    {
        if let Some((until, failure)) = &*self.throttled.lock()
            && *until > Instant::now()
        {
            return Err(Failure {
                retry_after: Some(*until - Instant::now()),
                after_write: false,
                ..failure.clone()
            });
        }
        let cloud = self.serving.read().0.clone();
        call(cloud).await.inspect_err(|failure| {
            if let Some(until) = throttled_until(failure).filter(|_| failure.account_wide) {
                let mut throttled = self.throttled.lock();
                if throttled.as_ref().is_none_or(|(earlier, _)| *earlier < until) {
                    *throttled = Some((until, failure.clone()));
                }
            }
        })
    }

    /// Why nothing may be sent to this cloud.
    pub fn check_writable(&self) -> Outcome<()> {
        if self.settings.read().paused {
            return Err(Failure::new(FailureKind::Conflict, Failure::PAUSED, "the Provider is paused"));
        }
        if let Some(conflict) = self.registry.ownership.read().provider_conflict(&self.provider) {
            return Err(Failure::new(FailureKind::Conflict, "Conflict", conflict.to_string()));
        }
        if self.settings.read().dry_run {
            return Err(Failure::new(
                FailureKind::Conflict,
                Failure::DRY_RUN,
                "the Provider is in a dry run",
            ));
        }
        if self.registry.sending.is_closed() {
            return Err(Failure::new(FailureKind::Conflict, "Stopping", "the host is stopping"));
        }
        Ok(())
    }

    /// Makes one write. Every write to a cloud passes through here, to be checked and audited.
    pub async fn write<T: WriteResult, F>(
        &self,
        entry: AuditEntry<'_>,
        call: impl FnOnce(Arc<dyn Cloud>) -> F,
    ) -> Outcome<T>
    where
        F: Future<Output = Outcome<T>>,
    {
        let _sending = self.registry.sending.token();
        self.check_writable()?;
        self.call(|cloud| async move { self.audit.write(entry, cloud.clone(), call(cloud)).await }).await
    }

    /// Polls the operation that a write began, once.
    pub async fn poll(&self, entry: AuditEntry<'_>, token: &str, poller: &mut Poller) -> Polled {
        let answer: Outcome<Progress> =
            self.call(|cloud| async move { self.audit.poll(entry, &*cloud, token).await }).await;
        poller.conclude(answer, self.refresh_interval())
    }

    /// After a stock-out or a spent quota, the catalogs show the placement as unavailable for a while.
    pub fn note_shortage(&self, placement: &Placement, failure: &Failure) {
        if !placement.instance_type.is_empty() {
            self.record_shortage(placement, failure);
        }
        if self.shortages.note(placement, failure) {
            self.notify_catalog_changed();
        }
    }

    pub fn record_shortage(&self, wanted: impl Display, failure: &Failure) {
        if failure.is_cloud_shortage() {
            let (mut last, at) = (self.last_shortages.lock(), (self.registry.environment.now)());
            last.retain(|earlier| earlier.failure.kind != failure.kind);
            last.push(Incident { at, during: wanted.to_string(), failure: failure.clone() });
        }
    }

    pub fn notify_catalog_changed(&self) {
        self.changed.notify_one();
        self.registry.notify_change(Change::Catalog(self.provider.clone()));
    }
}

/// The time before which a call that failed like this must not be repeated.
pub(crate) fn throttled_until(failure: &Failure) -> Option<Instant> {
    let default = (failure.kind == FailureKind::Throttled).then_some(DEFAULT_RETRY_AFTER);
    Some(Instant::now() + failure.retry_after.or(default)?)
}

/// Lists the groups, or none if the plugin does not export that interface.
pub(crate) async fn groups_of(cloud: &dyn Cloud) -> Outcome<Vec<Group>> {
    if cloud.capabilities().groups { cloud.list_groups().await } else { Ok(Vec::new()) }
}
