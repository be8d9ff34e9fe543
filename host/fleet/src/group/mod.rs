//! One node group: its published view, and the journalled requests that change it.
//!
//! Writes follow these rules:
//! - After an unknown outcome, reads prove no absence for two minutes, because listings lag.
//! - A running machine is removed only by ID, and only while its Node is tainted.
//! - A removal waits until the target size has been stable for the settle time, or for two minutes if the group
//!   exceeds its target. Otherwise it could name a machine that is already leaving, and the cloud would remove another.
//! - Empty slots are cancelled only when the group is idle and two reads agree, because a shrinking cloud group
//!   chooses which machines go.
//! - A new leader advances the journal's sequence first, which fences off late writes from the old one.

mod attachment;
mod node_matches;
pub(crate) mod placeholder_id;
mod publisher;
mod queue;
mod reader;
mod remembered;
mod removal;
mod replacements;
mod requests;
mod slots;
pub(crate) mod startup;
mod state;
mod store;
mod transitions;
mod view;
mod worker;
mod writer;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use cloudplug_model::{Failure, GroupKey, GroupPolicy, JournalError};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{info, info_span};

use self::publisher::Published;
pub(crate) use self::reader::Observation;
pub(crate) use self::remembered::RememberedGroups;
pub(crate) use self::removal::Absence;
pub(crate) use self::replacements::NewReplacement;
pub use self::requests::Refusal;
use self::state::GroupState;
use self::store::GroupStore;
pub use self::view::{DeclinedIncrease, GroupView, Hold, Instance, InstanceState};
use crate::built::GroupApi;
use crate::nodes::NodeIndex;
use crate::ownership::Conflict;
use crate::task;

/// The deadline of a request. It is shorter than Cluster Autoscaler's 5 s, so that a refusal still reaches it.
const REQUEST_DEADLINE: Duration = Duration::from_secs(4);
/// How long our watch of the Nodes may lag behind the taint that comes before a removal.
const TAINT_LAG: Duration = Duration::from_secs(1);

pub struct NodeGroup {
    store: GroupStore,
    observations: watch::Sender<Observation>,
    /// Something changed that the group's task should look at.
    woken: Notify,
    /// Signals a new write, which interrupts any read in progress.
    requested: Notify,
    read_wanted: AtomicBool,
    attempted: CancellationToken,
}

impl NodeGroup {
    pub(crate) fn start(
        key: GroupKey,
        remembered: Arc<RememberedGroups>,
        api: Arc<GroupApi>,
        observation: Observation,
        retired: CancellationToken,
    ) -> Arc<Self> {
        let span = info_span!(parent: None, "group", group = %key);
        let group = Arc::new(Self {
            store: GroupStore::new(key, remembered, api, retired.clone()),
            observations: watch::Sender::new(observation),
            woken: Notify::new(),
            requested: Notify::new(),
            read_wanted: AtomicBool::new(false),
            attempted: CancellationToken::new(),
        });
        task::spawn(retired, span, worker::run(group.clone()));
        group
    }

    pub fn key(&self) -> &GroupKey {
        &self.store.key
    }

    /// None until the group has been read, and while it is in a conflict.
    pub fn view(&self) -> Option<Arc<GroupView>> {
        match self.store.publisher.current() {
            Published::Served(view) => Some(view),
            Published::Unread(_) | Published::Withheld(..) => None,
        }
    }

    /// Why there is no view yet.
    pub fn unread_reason(&self) -> Option<Failure> {
        match self.store.publisher.current() {
            Published::Unread(failure) => failure,
            Published::Withheld(..) | Published::Served(_) => None,
        }
    }

    pub fn conflict(&self) -> Option<Conflict> {
        match self.store.publisher.current() {
            Published::Withheld(_, conflict) => Some(conflict),
            Published::Unread(_) | Published::Served(_) => None,
        }
    }

    pub async fn increase(&self, delta: u32) -> Result<(), Refusal> {
        let outcome = self.request(|state, _| state.increase(delta)).await;
        if outcome == Err(Refusal::Held(Hold::DryRun { replicas: None })) {
            let at = (self.store.registry.environment.now)();
            self.store
                .update(|state, _| state.declined_increase = Some(DeclinedIncrease { at, delta }))
                .await;
        }
        outcome
    }

    /// Lowers the target by up to `delta` empty slots. Never removes a machine.
    pub async fn decrease(&self, delta: u32) -> Result<(), Refusal> {
        // The caller's size may be out of date, so read the group again.
        self.read_wanted.store(true, Ordering::SeqCst);
        self.request(|state, _| state.decrease(delta)).await
    }

    /// Removes exactly these instances. A repeat succeeds and changes nothing.
    pub async fn delete(&self, instance_ids: &[String]) -> Result<(), Refusal> {
        let _ = timeout(TAINT_LAG, self.until_tainted(instance_ids)).await;
        self.remove(instance_ids, |_, _| true).await
    }

    /// Removes those of these instances that have no Node. Cluster Autoscaler drains nothing before such a request,
    /// though it names running Nodes too when one machine of an all-or-nothing group fails.
    pub async fn delete_unregistered(&self, instance_ids: &[String]) -> Result<(), Refusal> {
        self.remove(instance_ids, |id, index| index.find(id).is_none()).await
    }

    async fn remove(
        &self,
        instance_ids: &[String],
        meant: fn(&str, &NodeIndex) -> bool,
    ) -> Result<(), Refusal> {
        self.request(|state, index| {
            let instance_ids: Vec<_> = instance_ids.iter().filter(|id| meant(id, index)).cloned().collect();
            let ownership = self.store.registry.ownership.read();
            match instance_ids
                .iter()
                .find(|id| ownership.owner_of(id).is_some_and(|owner| *owner != state.key))
            {
                Some(foreign) => Err(Refusal::NotAMember(foreign.clone())),
                None => state.delete(&instance_ids, index),
            }
        })
        .await
    }

    /// Removes drained machines from a pinned group, but never more than its surplus.
    pub async fn remove_drained(&self, machine_ids: &[String]) -> Result<(), Refusal> {
        self.request(|state, _| state.remove_drained(machine_ids)).await
    }

    pub(crate) async fn begin_replacements(&self, all: &[NewReplacement]) -> Result<(), Refusal> {
        self.request(|state, _| state.begin_replacements(all)).await
    }

    pub(crate) async fn finish_replacements(
        &self,
        drained: &[String],
        named: &HashSet<String>,
    ) -> Result<(), Refusal> {
        self.request(|state, _| state.finish_replacements(drained, named)).await
    }

    /// Forgets the replaced Nodes that the operator no longer names.
    pub(crate) async fn retain_replaced(&self, named: &HashSet<String>) -> Result<(), Refusal> {
        self.request(|state, _| {
            state.ledger.replaced.retain(|name, _| named.contains(name));
            Ok(())
        })
        .await
    }

    pub(crate) async fn call_off_replacements(&self, machines: &[String]) -> Result<(), Refusal> {
        self.request(|state, _| state.call_off_replacements(machines)).await
    }

    /// Sets the policy. The view reflects it when this returns.
    pub async fn set_policy(&self, policy: GroupPolicy) {
        if self.store.inspect(|state| state.policy != policy).await {
            self.store.update(|state, _| state.policy = policy).await;
            self.wake();
        }
    }

    /// Writes the ledger again, after the journal has lost it.
    pub async fn store_again(&self) {
        self.store.invalidate_journal().await;
        self.wake();
    }

    /// Reports the sequence of the stored ledger, as a watch shows it. A ledger that someone has replaced is
    /// overwritten, so that the next host does not replay it.
    pub async fn observe_journal(&self, sequence: u64) {
        if self.store.observe_sequence(sequence).await {
            self.wake();
        }
    }

    async fn request(
        &self,
        change: impl FnOnce(&mut GroupState, &NodeIndex) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        // Whatever the outcome, even if the caller hangs up, the task has to make or withdraw the write.
        let _notify = NotifyOnDrop(&self.requested);
        let commit = self.store.commit(|state, index| match state.read_at {
            Some(_) => change(state, index),
            None => Err(Refusal::NotRead),
        });
        let timed_out = |_| Err(JournalError("it did not answer in time".into()).into());
        let outcome = timeout(REQUEST_DEADLINE, commit).await.unwrap_or_else(timed_out);
        outcome.inspect_err(|refusal| info!(group = %self.key(), %refusal, "refused a request"))
    }

    async fn until_tainted(&self, provider_ids: &[String]) {
        let registry = &self.store.registry;
        loop {
            let changed = registry.nodes_changed.notified();
            if provider_ids
                .iter()
                .all(|id| registry.nodes.read().find(id).is_none_or(|node| node.is_being_removed()))
            {
                return;
            }
            changed.await;
        }
    }

    pub(crate) fn observe_listing(&self, observation: Observation) {
        self.observations.send_replace(observation);
    }

    pub(crate) fn wake(&self) {
        self.woken.notify_one();
    }

    pub(crate) async fn recompute(&self) {
        self.store.update(|_, _| ()).await;
        self.wake();
    }

    /// Waits until the group has been read, or has failed to be.
    pub(crate) async fn first_attempt(&self) {
        self.attempted.cancelled().await;
    }

    pub(crate) fn retire(&self) {
        self.store.publisher.retire();
        self.store.api.spending.set_group(&self.key().group, None);
        self.attempted.cancel();
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.store.retired.is_cancelled()
    }
}

struct NotifyOnDrop<'a>(&'a Notify);

impl Drop for NotifyOnDrop<'_> {
    fn drop(&mut self) {
        self.0.notify_one();
    }
}
