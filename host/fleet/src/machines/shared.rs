//! What the purchases of one Provider share.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use cloudplug_model::{Failure, FailureKind, MachineState, Outcome, OwnedMachine};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::budget::DeletionBudget;
use super::limiter::LaunchLimiter;
use super::snapshot::{MachineLister, MachineSnapshot};
use super::table::PurchaseTable;
use crate::catalog::Catalogs;
use crate::client::CloudClient;
use crate::spending::Spending;

/// The most calls for single machines at once, which is a plugin's default concurrency. With more, a listing or a
/// group's write would queue behind them all.
const CONCURRENT_CALLS: usize = 8;
/// How many refresh intervals a key in doubt is looked for before it is given up, at least.
const SETTLE_REFRESHES: u32 = 4;
/// How many refresh intervals an orphan is left alone, and a deletion counts against the budget.
const GRACE_REFRESHES: u32 = 20;
const ABANDONED_KEY_LIFETIME: Duration = Duration::from_hours(24);

pub(super) struct Shared {
    pub client: Arc<CloudClient>,
    pub catalogs: Arc<Catalogs>,
    pub spending: Arc<Spending>,
    pub lister: MachineLister,
    pub table: Mutex<PurchaseTable>,
    pub limiter: Mutex<LaunchLimiter>,
    pub budget: Mutex<DeletionBudget>,
    pub calls: Semaphore,
    /// The keys that this host sent a create for, and gave up in doubt. Such a machine may still appear.
    pub abandoned_keys: Mutex<HashMap<String, Instant>>,
    /// By id, the machines that the cloud has said are gone. A listing may still show them.
    pub deleted: Mutex<HashMap<String, Instant>>,
}

impl Shared {
    pub fn new(client: Arc<CloudClient>, catalogs: Arc<Catalogs>, spending: Arc<Spending>) -> Self {
        Self {
            lister: MachineLister::new(client.clone(), spending.clone()),
            client,
            catalogs,
            spending,
            table: Mutex::default(),
            limiter: Mutex::default(),
            budget: Mutex::default(),
            calls: Semaphore::new(CONCURRENT_CALLS),
            abandoned_keys: Mutex::default(),
            deleted: Mutex::default(),
        }
    }

    /// The latest listing, if the Nodes and objects that it is held against are current too.
    pub fn evidence(&self) -> Outcome<Arc<MachineSnapshot>> {
        let (snapshot, registry) = (self.lister.current()?, &self.client.registry);
        registry.nodes.read().check_current()?;
        if registry.objects_out_of_date.load(Ordering::SeqCst) {
            let message = "one of the host's watches is broken; its log says why";
            return Err(Failure::new(FailureKind::Transient, "NotSynced", message));
        }
        Ok(snapshot)
    }

    pub fn cluster(&self) -> &String {
        &self.client.registry.environment.cluster
    }

    /// Whether a listed machine is not on its way out.
    pub fn is_alive(&self, owned: &OwnedMachine) -> bool {
        owned.machine.state != MachineState::Deleting && !self.deleted.lock().contains_key(&owned.machine.id)
    }

    /// How long after a create a listing that lacks its machine is enough to give the key up.
    pub fn absence_time(&self) -> Duration {
        self.client.settle_time().max(SETTLE_REFRESHES * self.client.refresh_interval())
    }

    pub fn grace_period(&self) -> Duration {
        GRACE_REFRESHES * self.client.refresh_interval()
    }

    pub fn forget_old_keys(&self) {
        self.abandoned_keys.lock().retain(|_, at| at.elapsed() < ABANDONED_KEY_LIFETIME);
        self.deleted.lock().retain(|_, at| at.elapsed() < self.client.settle_time());
    }
}
