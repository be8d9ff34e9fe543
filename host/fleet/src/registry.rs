//! What all Providers and groups share.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cloudplug_model::{Failure, FailureKind, GroupKey, Journal, Outcome};
use tokio::sync::{Notify, Semaphore, broadcast};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::lock::RwLock;
use crate::nodes::NodeIndex;

/// Without a limit, a start would open a connection to the API server for each group.
pub(crate) const JOURNAL_CHORES: usize = 16;

/// Says that something is worth looking at again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Provider(String),
    Group(GroupKey),
    /// One of this Provider's catalogs.
    Catalog(String),
    /// This Provider's single machines have been listed again.
    Machines(String),
}

pub(crate) struct Registry {
    pub journal: Arc<dyn Journal>,
    /// Turns for the journal calls that nobody waits for. A request to scale needs none.
    pub journal_chores: Semaphore,
    pub nodes: RwLock<NodeIndex>,
    pub nodes_changed: Notify,
    /// The group of each instance id.
    pub owners: RwLock<HashMap<String, Arc<GroupKey>>>,
    pub changes: broadcast::Sender<Change>,
    /// How many changes have been announced.
    pub version: AtomicU64,
    /// Writes on their way to a cloud. Once it is closed, no more are sent.
    pub sending: TaskTracker,
}

impl Registry {
    pub fn new(journal: Arc<dyn Journal>) -> Self {
        Self {
            journal,
            journal_chores: Semaphore::new(JOURNAL_CHORES),
            nodes: RwLock::default(),
            nodes_changed: Notify::new(),
            owners: RwLock::default(),
            changes: broadcast::Sender::new(8192),
            version: AtomicU64::new(0),
            sending: TaskTracker::new(),
        }
    }

    /// Hold what it returns until the write has been answered.
    pub fn permit_write(&self, paused: bool) -> Outcome<TaskTrackerToken> {
        let token = self.sending.token();
        if paused || self.sending.is_closed() {
            return Err(Failure::new(FailureKind::Conflict, "Paused", "the host is sending no writes"));
        }
        Ok(token)
    }

    pub fn announce(&self, change: Change) {
        self.version.fetch_add(1, Ordering::SeqCst);
        // Having no listener is fine.
        let _ = self.changes.send(change);
    }
}
