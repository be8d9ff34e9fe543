//! The machine manager: the one owner of a Provider's single machines. Claims and the slots of built groups say
//! what they want, and it alone buys, adopts and deletes.
//!
//! A machine's key and placement change only after a rejection or a confirmed delete, so a restarted host repeats the
//! same request. A create in doubt is abandoned only after the settle time and four refresh intervals.

mod budget;
mod calls;
mod driver;
mod history;
mod lifetime;
mod limiter;
mod node_match;
mod plan;
mod purchase;
mod shared;
mod snapshot;
mod spec;
mod status;
mod table;
mod tracker;
mod unclaimed;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cloudplug_model::{Failure, FailureKind, Outcome, OwnedMachine, PurchaseRecord, Requester};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tracing::info_span;

use self::budget::BudgetBasis;
pub(crate) use self::budget::Permit;
use self::driver::Driver;
pub use self::node_match::{ForeignNode, NodeMatch};
use self::shared::Shared;
pub(crate) use self::snapshot::MachineSnapshot;
use self::snapshot::Urgency;
pub use self::spec::{
    Intent, Interruptible, MachineClient, MachineOrder, MachineSpec, OfferingSelector, Owner, Timeouts,
};
pub use self::status::{MachineStatus, Obstacle, Phase, Removal};
use self::table::{Attachment, Entry, JournalState, PurchaseTable, Request};
pub use self::unclaimed::UnclaimedMachine;
use crate::catalog::Catalogs;
use crate::client::CloudClient;
use crate::nodes::NodeFacts;
use crate::registry::Change;
use crate::spending::Spending;
use crate::task;

pub struct MachineManager {
    shared: Arc<Shared>,
    /// Machines are listed even with no purchase.
    is_wanted: AtomicBool,
    needed: Notify,
    /// Signals each listing to the built groups.
    pub(crate) listed: Notify,
    closed: CancellationToken,
}

impl MachineManager {
    pub(crate) fn new(
        client: Arc<CloudClient>,
        catalogs: Arc<Catalogs>,
        spending: Arc<Spending>,
        closed: CancellationToken,
    ) -> Self {
        let shared = Arc::new(Shared::new(client, catalogs, spending));
        Self {
            shared,
            is_wanted: AtomicBool::new(false),
            needed: Notify::new(),
            listed: Notify::new(),
            closed,
        }
    }

    /// Says what `owner` wants, and returns how its purchase stands. `stored` is what its journal holds. It starts
    /// the purchase; after that the manager knows best, and stores its own record again if the two differ.
    pub fn ensure(
        &self,
        owner: &Owner,
        spec: MachineSpec,
        client: Arc<dyn MachineClient>,
        stored: Option<&PurchaseRecord>,
    ) -> Arc<MachineStatus> {
        let mut table = self.shared.table.lock();
        let Some(entry) = table.entries.get(owner).filter(|entry| !entry.stopped.is_cancelled()) else {
            let blank = || PurchaseRecord::new(spec.key_prefixes.first().cloned().unwrap_or_default());
            let record = stored.cloned().unwrap_or_else(blank);
            let request = Request { spec: Arc::new(spec), attachment: Attachment::Attached(client) };
            return self.start(&mut table, owner, request, JournalState::of(stored), record);
        };
        let (mut request, mut journal) = (entry.request.lock(), entry.journal.lock());
        let is_same_owner =
            matches!(&request.attachment, Attachment::Attached(it) if it.uid() == client.uid());
        let is_replaced = !is_same_owner || journal.is_replaced_by(stored);
        if is_replaced {
            *journal = JournalState::of(stored);
        }
        if is_replaced || *request.spec != spec {
            request.spec = Arc::new(spec);
            entry.woken.notify_one();
        }
        request.attachment = Attachment::Attached(client);
        if is_same_owner {
            return entry.status();
        }
        // What was decided for an earlier owner of this name does not hold for this one.
        let mut status = entry.status.lock();
        *status = Arc::new(MachineStatus::unplanned(status.record.clone()));
        status.clone()
    }

    fn start(
        &self,
        table: &mut PurchaseTable,
        owner: &Owner,
        request: Request,
        journal: JournalState,
        record: PurchaseRecord,
    ) -> Arc<MachineStatus> {
        let entry = Arc::new(Entry {
            owner: owner.clone(),
            request: request.into(),
            journal: journal.into(),
            status: Arc::new(MachineStatus::unplanned(record.clone())).into(),
            woken: Arc::default(),
            stopped: self.closed.child_token(),
        });
        table.entries.insert(owner.clone(), entry.clone());
        table.update(owner, &PurchaseRecord::default(), &record);
        let (shared, status) = (self.shared.clone(), entry.status());
        let span = info_span!(parent: None, "machine", provider = shared.client.provider, %owner);
        let stopped = entry.stopped.clone();
        task::spawn(stopped, span, async move { Driver::new(shared, entry, record).run().await });
        self.needed.notify_one();
        status
    }

    /// None unless the purchase is that of the object with this UID.
    pub fn status(&self, owner: &Owner, uid: &str) -> Option<Arc<MachineStatus>> {
        let entry = self.shared.table.lock().entries.get(owner)?.clone();
        let is_its =
            matches!(&entry.request.lock().attachment, Attachment::Attached(client) if client.uid() == uid);
        is_its.then(|| entry.status())
    }

    /// The purchases of the owners that are `wanted`, with whether each has been released.
    pub(crate) fn purchases(&self, wanted: impl Fn(&Owner) -> bool) -> Vec<(Arc<MachineStatus>, bool)> {
        let table = self.shared.table.lock();
        let entries = table.entries.values().filter(|entry| wanted(&entry.owner));
        entries.map(|entry| (entry.status(), entry.request.lock().spec.intent != Intent::Keep)).collect()
    }

    /// These owners no longer exist. A machine of theirs that stays without a Node is deleted as an orphan.
    pub fn orphan(&self, is_gone: impl Fn(&Owner) -> bool) {
        self.detach(is_gone, Attachment::Orphaned);
    }

    /// These owners are going, and their machines are meant to stay.
    pub fn retain(&self, is_going: impl Fn(&Owner) -> bool) {
        self.detach(is_going, Attachment::Retained);
    }

    fn detach(&self, is_meant: impl Fn(&Owner) -> bool, attachment: Attachment) {
        for entry in self.entries().iter().filter(|entry| entry.is_attached() && is_meant(&entry.owner)) {
            entry.request.lock().detach(attachment.clone());
            entry.woken.notify_one();
        }
    }

    /// Pauses or resumes these owners' purchases at once, without waiting for their next [`Self::ensure`].
    pub(crate) fn set_paused(&self, is_meant: impl Fn(&Owner) -> bool, paused: bool) {
        for entry in self.entries().iter().filter(|entry| is_meant(&entry.owner)) {
            Arc::make_mut(&mut entry.request.lock().spec).paused = paused;
            entry.woken.notify_one();
        }
    }

    /// Turns listing on with no purchase. A Provider that uses no single machines makes no call, and so needs no
    /// grant for them.
    pub fn set_wanted(&self, wanted: bool) {
        if !self.is_wanted.swap(wanted, Ordering::SeqCst) && wanted {
            self.needed.notify_one();
        }
    }

    /// Whether the Provider's single machines are listed at all.
    pub fn is_listing(&self) -> bool {
        let is_needed = self.is_wanted.load(Ordering::SeqCst) || !self.shared.table.lock().entries.is_empty();
        is_needed && self.shared.client.capabilities().machines
    }

    /// The latest listing, if it and the Nodes are current.
    pub(crate) fn snapshot(&self) -> Outcome<Arc<MachineSnapshot>> {
        self.shared.evidence()
    }

    /// Whether no claim or slot has this listed machine, and it is not on its way out.
    pub(crate) fn is_free(&self, owned: &OwnedMachine) -> bool {
        self.shared.is_alive(owned) && self.shared.table.lock().holder(&owned.machine.id).is_none()
    }

    pub fn unclaimed(&self) -> Outcome<Vec<UnclaimedMachine>> {
        unclaimed::find(&self.shared)
    }

    /// Deletes those of these machines that have no Node, because the operator has asked to. An earlier request that
    /// is not repeated is withdrawn, unless the cloud has accepted its delete.
    pub fn delete_unclaimed(&self, asked: &[UnclaimedMachine]) {
        let asked: Vec<_> = asked.iter().filter(|it| it.node.is_none()).map(|it| &it.machine).collect();
        for entry in self.entries() {
            let (Owner::Unclaimed(id), mut request) = (&entry.owner, entry.request.lock()) else { continue };
            if request.spec.intent != Intent::Keep && asked.iter().all(|owned| owned.machine.id != *id) {
                request.detach(Attachment::Retained);
                entry.woken.notify_one();
            }
        }
        let intent = Intent::Release { drained: Vec::new(), causes: vec![Requester::Operator.into()] };
        asked.iter().for_each(|owned| self.track_unclaimed(owned, intent.clone()));
    }

    fn track_unclaimed(&self, owned: &OwnedMachine, intent: Intent) {
        let (owner, mut table) = (Owner::Unclaimed(owned.machine.id.clone()), self.shared.table.lock());
        if let Some(entry) = table.entries.get(&owner) {
            if intent != Intent::Keep {
                Arc::make_mut(&mut entry.request.lock().spec).intent = intent;
                entry.woken.notify_one();
            }
            return;
        }
        let order = Err(Failure::new(FailureKind::Invalid, "Unclaimed", "nothing asks for this machine"));
        let spec = MachineSpec { intent, key_prefixes: Vec::new(), ..MachineSpec::new(String::new(), order) };
        let record = PurchaseRecord {
            cluster: Some(self.shared.cluster().clone()),
            ..PurchaseRecord::adopting(owned, "")
        };
        let request = Request { spec: Arc::new(spec), attachment: Attachment::Orphaned };
        self.start(&mut table, &owner, request, JournalState::Empty, record);
    }

    /// Asks the budget for each of these Nodes of a group, and withdraws the group's other requests. `machines` is
    /// how many the Provider's groups have.
    pub(crate) fn request_removals(
        &self,
        group: &str,
        due: &[(&str, Removal)],
        machines: usize,
    ) -> Vec<Permit> {
        let singles = self.snapshot().map_or(0, |snapshot| snapshot.machines.len());
        let (listed_at, machines, window) = (Instant::now(), machines.max(singles), self.grace_period());
        let nodes: HashSet<_> = due.iter().map(|(node, _)| *node).collect();
        let mut budget = self.shared.budget.lock();
        budget.withdraw_where(
            |owner| matches!(owner, Owner::Member { group: its, node } if its == group && !nodes.contains(&**node)),
        );
        let request = |&(node, removal): &(&str, Removal)| {
            let owner = Owner::Member { group: group.to_owned(), node: node.to_owned() };
            budget.request(&owner, removal, BudgetBasis { listed_at, machines, window })
        };
        due.iter().map(request).collect()
    }

    /// The unasked deletions that wait for a person, since too many are due at once.
    pub fn held_deletions(&self) -> Vec<(Owner, Removal)> {
        self.shared.budget.lock().held()
    }

    pub fn confirm_deletions(&self) {
        self.shared.budget.lock().confirm();
        self.wake_all();
    }

    /// The Nodes of built groups' machines that are gone. The caller must delete them.
    pub fn departed_nodes(&self) -> Vec<Arc<NodeFacts>> {
        let is_active = |entry: &Arc<Entry>| {
            matches!(entry.owner, Owner::Slot { .. }) && !entry.request.lock().spec.paused
        };
        let statuses = self.entries().into_iter().filter(is_active).map(|entry| entry.status());
        let gone = statuses.filter(|status| status.phase == Phase::Gone && status.obstacle.is_none());
        gone.flat_map(|status| status.node.nodes().to_vec()).collect()
    }

    /// How long an orphan is left alone.
    pub fn grace_period(&self) -> std::time::Duration {
        self.shared.grace_period()
    }

    pub(crate) fn node_changed(&self, provider_id: &str) {
        if let Some(entry) = self.shared.table.lock().watcher(provider_id) {
            entry.woken.notify_one();
        }
    }

    pub(crate) fn list_soon(&self) {
        self.shared.lister.expedite(Urgency::Busy);
    }

    pub(crate) fn wake_all(&self) {
        self.shared.table.lock().entries.values().for_each(|entry| entry.woken.notify_one());
        self.listed.notify_waiters();
    }

    fn entries(&self) -> Vec<Arc<Entry>> {
        self.shared.table.lock().entries.values().cloned().collect()
    }

    /// Lists the machines for as long as anything may use them, and wakes the purchases.
    pub(crate) async fn run(&self) {
        let follow_changes = async {
            loop {
                self.shared.client.changed.notified().await;
                self.wake_all();
            }
        };
        tokio::join!(biased; follow_changes, self.list_loop());
    }

    async fn list_loop(&self) {
        let Shared { client, lister, .. } = &*self.shared;
        loop {
            if !self.is_listing() {
                lister.clear();
                let _ = timeout(client.refresh_interval(), self.needed.notified()).await;
                continue;
            }
            lister.list_next().await;
            self.shared.forget_old_keys();
            self.note_listing();
            self.wake_all();
            client.registry.notify_change(Change::Machines(client.provider.clone()));
        }
    }

    /// Shows the listing to other Providers, and finds the machines under keys that this host had given up.
    fn note_listing(&self) {
        let Ok(snapshot) = self.shared.lister.current() else { return };
        let (client, all) = (&self.shared.client, snapshot.machines.iter());
        let provider_ids = all.filter_map(|owned| owned.machine.provider_id.clone()).collect();
        client.registry.ownership.write().observe_machines(&client.provider, provider_ids);
        for owned in &snapshot.machines {
            if owned.key.as_ref().is_some_and(|key| self.shared.abandoned_keys.lock().remove(key).is_some()) {
                self.track_unclaimed(owned, Intent::Keep);
            }
        }
    }
}
