//! One Provider: lists its groups at an interval, and passes each group its part of the listing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cloudplug_model::{
    Capabilities, Cloud, Failure, Group, GroupKey, Incident, Outcome, Placement, SlotJournal, Traits, Usage,
};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{info, info_span, warn};

use crate::backoff::{Backoff, jittered};
use crate::built::{GroupApi, MachineTemplate};
use crate::catalog::{Catalog, Catalogs, Listing};
use crate::client::{CloudClient, Interruptions, ProviderSettings, RevisionId, throttled_until};
use crate::group::{GroupView, NodeGroup, Observation, RememberedGroups};
use crate::machines::MachineManager;
use crate::orders::GroupOrders;
use crate::registry::{Change, FleetRegistry};
use crate::spending::{BudgetState, Spending};
use crate::{notices, task};

const INITIAL_BACKOFF: Duration = Duration::from_secs(1);
/// The number of refresh intervals between probes, which look for what would make writes fail.
const PROBE_AGE: u32 = 20;
/// How long a slow group can keep the others from Cluster Autoscaler after a start.
const FIRST_READ_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// The groups have been listed and read at least once.
    pub read: bool,
    /// Why the latest listing failed.
    pub failure: Option<Failure>,
    /// The last revision to list the groups.
    answered: Option<RevisionId>,
}

pub struct Provider {
    name: String,
    pub(crate) registry: Arc<FleetRegistry>,
    pub(crate) client: Arc<CloudClient>,
    groups: RwLock<BTreeMap<String, Arc<NodeGroup>>>,
    catalogs: Arc<Catalogs>,
    api: Arc<GroupApi>,
    remembered: Arc<RememberedGroups>,
    orders: GroupOrders,
    listed_at: RwLock<Option<SystemTime>>,
    health: RwLock<Health>,
    refresh: Arc<Notify>,
    /// The revision that was probed, and when it is probed again.
    probed: Mutex<Option<(RevisionId, Instant)>>,
    machine_manager: Arc<MachineManager>,
    closed: CancellationToken,
}

impl Provider {
    pub(crate) fn start(
        name: &str,
        registry: Arc<FleetRegistry>,
        remembered: Arc<RememberedGroups>,
        cloud: Arc<dyn Cloud>,
        settings: ProviderSettings,
    ) -> Arc<Self> {
        let (closed, refresh) = (CancellationToken::new(), Arc::new(Notify::new()));
        let client = Arc::new(CloudClient::new(name, registry.clone(), cloud, settings));
        let catalogs = Arc::new(Catalogs::new(client.clone(), closed.clone()));
        let spending = Arc::new(Spending::new(client.clone(), catalogs.clone()));
        let machine_manager =
            Arc::new(MachineManager::new(client.clone(), catalogs.clone(), spending.clone(), closed.clone()));
        let api = Arc::new(GroupApi::new(
            client.clone(),
            catalogs.clone(),
            machine_manager.clone(),
            spending,
            closed.clone(),
        ));
        let provider = Arc::new(Self {
            name: name.to_owned(),
            orders: GroupOrders::new(api.clone(), refresh.clone()),
            machine_manager: machine_manager.clone(),
            registry,
            remembered,
            client,
            catalogs,
            api,
            groups: RwLock::default(),
            listed_at: RwLock::default(),
            health: RwLock::default(),
            refresh,
            probed: Mutex::default(),
            closed,
        });
        let own = provider.clone();
        let listings = async move {
            let views = || own.groups().iter().filter_map(|group| group.view()).collect();
            let notices = notices::watch(&own.client, &machine_manager, views);
            tokio::join!(biased; own.list_loop(), machine_manager.run(), notices)
        };
        task::spawn(provider.closed.clone(), info_span!(parent: None, "provider", provider = name), listings);
        provider
    }

    pub(crate) fn close(&self) {
        self.closed.cancel();
        self.groups.read().values().for_each(|group| group.retire());
        self.registry.ownership.write().close(&self.name);
        self.orders.close();
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn health(&self) -> Health {
        self.health.read().clone()
    }

    /// Whether the revision that serves now has ever listed the groups.
    pub fn revision_has_answered(&self) -> bool {
        self.health.read().answered == Some(self.client.revision())
    }

    pub fn traits(&self) -> Traits {
        self.client.traits.read().clone()
    }

    pub fn is_paused(&self) -> bool {
        self.client.settings.read().paused
    }

    pub fn is_dry_run(&self) -> bool {
        self.client.settings.read().dry_run
    }

    /// None until the groups and the machines have been read.
    pub fn usage(&self) -> Option<Usage> {
        self.api.spending.usage()
    }

    /// None without a budget, and until the usage is known.
    pub fn budget_state(&self) -> Option<BudgetState> {
        self.api.spending.state()
    }

    /// How many more such machines the budget has room for. None if no cap applies.
    pub fn budget_room(&self, parameters: &str, placement: &Placement) -> Option<u32> {
        self.api.spending.room_for(parameters, placement)
    }

    pub fn capabilities(&self) -> Capabilities {
        self.client.capabilities()
    }

    /// When the latest successful listing of the groups began.
    pub fn listed_at(&self) -> Option<SystemTime> {
        *self.listed_at.read()
    }

    /// The latest write that the cloud or the plugin failed.
    pub fn last_refusal(&self) -> Option<Incident> {
        self.client.audit.last_refusal.lock().clone()
    }

    /// The latest stock-out and the latest spent quota, oldest first.
    pub fn last_shortages(&self) -> Vec<Incident> {
        self.client.last_shortages.lock().clone()
    }

    /// The latest request that the host refused the serving revision.
    pub fn last_denial(&self) -> Option<Incident> {
        self.client.last_denial()
    }

    pub fn interruptions(&self) -> Interruptions {
        self.client.interruptions.read().clone()
    }

    /// Why nothing may be sent to the cloud.
    pub fn check_writable(&self) -> Outcome<()> {
        self.client.check_writable()
    }

    pub fn catalog(&self, parameters: &str) -> Option<Arc<Catalog>> {
        self.catalogs.get(parameters)
    }

    /// The catalog's last good copy, or why there is none.
    pub fn listing(&self, parameters: &str) -> Outcome<Arc<Listing>> {
        self.catalogs.listing(parameters)
    }

    /// Keeps a catalog for each of these parameters and one for none, if the serving plugin has catalogs.
    pub fn keep_catalogs(&self, wanted: BTreeSet<String>) {
        self.catalogs.keep(wanted);
    }

    pub fn hourly_price(&self, placement: &Placement) -> Option<f64> {
        self.catalogs.hourly_price(placement)
    }

    pub fn machine_manager(&self) -> &Arc<MachineManager> {
        &self.machine_manager
    }

    pub fn orders(&self) -> &GroupOrders {
        &self.orders
    }

    /// Whether a template's group is built by the host, since the cloud cannot make it.
    pub fn builds_groups(&self) -> bool {
        let capabilities = self.capabilities();
        capabilities.machines && !capabilities.group_admin
    }

    /// Starts building the group, or updates it. Does nothing if the cloud has its own group of that name. `seen` is
    /// the sequence of the slots in the caller's copy of the journal.
    pub fn build(
        &self,
        name: &str,
        template: MachineTemplate,
        journal: Arc<dyn SlotJournal>,
        seen: Option<u64>,
    ) {
        let is_theirs = |view: Arc<GroupView>| !GroupApi::is_built(&view.group);
        let is_taken = !self.api.builds(name)
            && self.group(name).is_some_and(|group| group.view().is_none_or(is_theirs));
        if !is_taken && self.api.build(name, template, journal, seen) {
            self.list_now();
        }
    }

    /// Whether the group is being built, or still has machines to delete.
    pub fn is_building(&self, name: &str) -> bool {
        self.api.is_building(name)
    }

    /// Stops building the groups that are not `wanted`. Their machines keep running.
    pub fn keep_building(&self, wanted: impl Fn(&str) -> bool) {
        self.api
            .keep_building(wanted)
            .iter()
            .filter_map(|name| self.group(name))
            .for_each(|group| group.retire());
    }

    pub fn group(&self, name: &str) -> Option<Arc<NodeGroup>> {
        self.groups.read().get(name).filter(|group| !group.is_retired()).cloned()
    }

    pub fn groups(&self) -> Vec<Arc<NodeGroup>> {
        self.groups.read().values().filter(|group| !group.is_retired()).cloned().collect()
    }

    /// Applies new settings. A pause is in effect for every group when this returns.
    pub async fn configure(&self, settings: ProviderSettings) {
        if std::mem::replace(&mut *self.client.settings.write(), settings.clone()) != settings {
            self.registry.notify_change(Change::Provider(self.name.clone()));
            self.api.spending.review();
            self.client.changed.notify_one();
            for group in self.groups() {
                group.recompute().await;
            }
            self.refresh_now();
        }
    }

    /// Probes and lists everything again, after a change to the plugin or its inputs.
    pub fn refresh_now(&self) {
        self.probed.lock().iter_mut().for_each(|(_, due)| *due = Instant::now());
        self.list_now();
        self.machine_manager.list_soon();
        self.catalogs.refresh_now();
    }

    pub fn list_now(&self) {
        self.refresh.notify_one();
    }

    /// Replaces the plugin. With `forced`, machines that `cloud` does not list are forgotten instead of
    /// freezing their groups.
    pub fn swap(&self, cloud: Arc<dyn Cloud>, forced: bool) {
        self.client.swap(cloud, forced);
        self.refresh_now();
    }

    async fn list_loop(&self) {
        let mut backoff = Backoff::default();
        loop {
            let (revision, stamp) = (self.client.revision(), self.client.stamp());
            let (began, asked) = (SystemTime::now(), Instant::now());
            let listing = self.list(revision).await;
            if let Ok(groups) = &listing {
                self.registry.ownership.write().observe_groups(&self.name, asked, groups);
                self.api.spending.observe_listing(groups.iter().filter(|group| !GroupApi::is_built(group)));
                self.api.spending.review();
            }
            self.distribute(&listing, revision, stamp);
            if listing.is_ok() {
                *self.listed_at.write() = Some(began);
            }

            let failure = listing.err();
            self.report(revision, failure.clone()).await;
            let interval = self.client.refresh_interval();
            let delay = match &failure {
                Some(_) => backoff.next(INITIAL_BACKOFF, interval),
                None => {
                    backoff = Backoff::default();
                    jittered(interval)
                }
            };
            let next = Instant::now() + delay;
            if let Some(until) = failure.as_ref().and_then(throttled_until) {
                sleep_until(until).await;
            }
            tokio::select! {
                biased;
                () = self.refresh.notified() => {}
                () = sleep_until(next) => {}
            }
        }
    }

    async fn list(&self, revision: RevisionId) -> Outcome<Vec<Group>> {
        let due = self.probed.lock().filter(|(probed, _)| *probed == revision).map(|(_, due)| due);
        match due {
            None => self.probe(revision).await?,
            // If it fails, the last answer stands until the next listing.
            Some(due) if due <= Instant::now() => _ = self.probe(revision).await,
            Some(_) => {}
        }
        self.api.list().await
    }

    async fn probe(&self, revision: RevisionId) -> Outcome<()> {
        let traits = self.client.call(|cloud| async move { cloud.probe().await }).await?;
        // Probe more often while writes are blocked, so that a fix shows quickly.
        let age = if traits.write_blockers.is_empty() { PROBE_AGE } else { 2 };
        *self.probed.lock() = Some((revision, Instant::now() + self.client.refresh_interval() * age));
        if std::mem::replace(&mut *self.client.traits.write(), traits.clone()) != traits {
            self.registry.notify_change(Change::Provider(self.name.clone()));
        }
        Ok(())
    }

    fn distribute(&self, listing: &Outcome<Vec<Group>>, revision: RevisionId, stamp: u64) {
        let listed: BTreeMap<_, _> = listing.iter().flatten().map(|group| (&group.name, group)).collect();
        let observation = |name: &String| Observation {
            group: listing.as_ref().map(|_| listed.get(name).copied().cloned()).map_err(Failure::clone),
            revision,
            stamp,
            groups: listed.len(),
        };
        let mut groups = self.groups.write();
        for (name, _) in groups.extract_if(.., |_, group| group.is_retired()) {
            self.machine_manager.request_removals(&name, &[], 0);
        }
        for (name, group) in groups.iter() {
            group.observe_listing(observation(name));
        }
        for name in listed.keys() {
            groups.entry((*name).clone()).or_insert_with(|| {
                let key = GroupKey::new(&self.name, name);
                let retired = self.closed.child_token();
                NodeGroup::start(key, self.remembered.clone(), self.api.clone(), observation(name), retired)
            });
        }
    }

    async fn report(&self, revision: RevisionId, failure: Option<Failure>) {
        let outcome = failure.as_ref().map_or("Ok", |failure| failure.kind.as_str());
        metrics::counter!("cloudplug_refreshes_total", "provider" => self.name.clone(), "outcome" => outcome)
            .increment(1);

        let before = self.health();
        match (&failure, &before.failure) {
            (Some(failure), _) => warn!(kind = failure.kind.as_str(), %failure, "cannot list the groups"),
            (None, Some(_)) => info!("the cloud answers again"),
            (None, None) => {}
        }
        if failure.is_none() && !before.read {
            // Shown an empty list, Cluster Autoscaler forgets its running scale-ups.
            let groups = self.groups();
            let first_reads = futures::future::join_all(groups.iter().map(|group| group.first_attempt()));
            let _ = timeout(FIRST_READ_TIMEOUT, first_reads).await;
            self.api.spending.set_groups_read();
            self.client.changed.notify_one();
        }
        let answered = if failure.is_none() { Some(revision) } else { before.answered };
        let health = Health { read: answered.is_some(), failure, answered };
        if health != before {
            *self.health.write() = health;
            self.registry.notify_change(Change::Provider(self.name.clone()));
        }
    }
}
