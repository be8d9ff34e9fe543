//! The crate's entry point: holds every Provider, and finds a group by its name or by one of its Nodes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use cloudplug_model::{Cloud, GroupKey, Journal};
use parking_lot::RwLock;
use tokio::sync::broadcast;
use tokio::time::Instant;

use crate::client::ProviderSettings;
use crate::environment::Environment;
use crate::group::{GroupView, NodeGroup, RememberedGroups, placeholder_id};
use crate::nodes::NodeFacts;
use crate::ownership::{Conflict, ProviderIdentity};
use crate::provider::Provider;
use crate::registry::{Change, FleetRegistry};

pub struct Fleet {
    pub(crate) registry: Arc<FleetRegistry>,
    pub(crate) remembered: Arc<RememberedGroups>,
    pub(crate) started: Instant,
    providers: RwLock<BTreeMap<String, Arc<Provider>>>,
    autoscaler_seen_at: RwLock<Option<SystemTime>>,
}

impl Fleet {
    /// Report every Node before adding a Provider: a machine with no known Node looks safe to remove.
    pub fn new(journal: Arc<dyn Journal>, environment: Environment) -> Self {
        let registry = Arc::new(FleetRegistry::new(journal, environment));
        Self {
            remembered: Arc::new(RememberedGroups::new(registry.clone())),
            registry,
            started: Instant::now(),
            providers: RwLock::default(),
            autoscaler_seen_at: RwLock::default(),
        }
    }

    /// The cluster that journals record as theirs.
    pub fn cluster(&self) -> &str {
        &self.registry.environment.cluster
    }

    /// Names every Provider that exists, loaded or not. Call it before adding one: it decides which of two owns
    /// what both list.
    pub fn set_providers(&self, providers: Vec<ProviderIdentity>) {
        self.registry.ownership.write().set_providers(providers);
    }

    /// Takes these for the Provider's single machines, until it has listed them.
    pub fn remember_machines(&self, provider: &str, provider_ids: impl IntoIterator<Item = String>) {
        self.registry.ownership.write().observe_machines(provider, provider_ids.into_iter().collect());
    }

    /// Why the Provider, or else the first of its groups, has given way to another.
    pub fn conflict_of(&self, provider: &str) -> Option<Conflict> {
        let of_provider = self.registry.ownership.read().provider_conflict(provider);
        of_provider.or_else(|| {
            let groups = self.provider(provider)?.groups();
            groups.iter().filter_map(|group| group.conflict()).min_by_key(|conflict| !conflict.is_decided())
        })
    }

    /// Starts reading `cloud`, in place of any Provider of that name.
    pub fn add_provider(
        &self,
        name: &str,
        cloud: Arc<dyn Cloud>,
        settings: ProviderSettings,
    ) -> Arc<Provider> {
        self.remove_provider(name);
        let provider = Provider::start(name, self.registry.clone(), self.remembered.clone(), cloud, settings);
        self.providers.write().insert(name.to_owned(), provider.clone());
        self.registry.notify_change(Change::Provider(name.to_owned()));
        provider
    }

    /// Forgets the Provider and changes nothing in its cloud.
    pub fn remove_provider(&self, name: &str) {
        let removed = self.providers.write().remove(name);
        if let Some(provider) = removed {
            provider.close();
            self.registry.notify_change(Change::Provider(name.to_owned()));
        }
    }

    pub fn provider(&self, name: &str) -> Option<Arc<Provider>> {
        self.providers.read().get(name).cloned()
    }

    pub fn providers(&self) -> Vec<Arc<Provider>> {
        self.providers.read().values().cloned().collect()
    }

    pub fn groups(&self) -> Vec<Arc<NodeGroup>> {
        self.providers().iter().flat_map(|provider| provider.groups()).collect()
    }

    /// The views of the groups that have been read.
    pub fn views(&self) -> impl Iterator<Item = Arc<GroupView>> + use<> {
        self.groups().into_iter().filter_map(|group| group.view())
    }

    /// Finds a group by its `provider/group` name.
    pub fn group(&self, id: &str) -> Option<Arc<NodeGroup>> {
        let (provider, group) = id.split_once('/')?;
        self.provider(provider)?.group(group)
    }

    /// Finds a group by a Node's provider ID, or by the id of an instance that has no Node.
    pub fn group_of(&self, instance_id: &str) -> Option<Arc<NodeGroup>> {
        let key = self.key_of(instance_id)?;
        self.provider(&key.provider)?.group(&key.group)
    }

    pub(crate) fn key_of(&self, instance_id: &str) -> Option<Arc<GroupKey>> {
        match placeholder_id::group_of(instance_id) {
            Some(id) => GroupKey::parse(id).map(Arc::new),
            None => self.registry.ownership.read().owner_of(instance_id).cloned(),
        }
    }

    /// Every Node with this provider ID, in any letter case. There should be one at most.
    pub fn nodes_of(&self, provider_id: &str) -> Vec<Arc<NodeFacts>> {
        self.registry.nodes.read().all_with_id(provider_id).cloned().collect()
    }

    pub fn observe_node(&self, node: impl Into<Arc<NodeFacts>>) {
        let node = node.into();
        let previous = self.registry.nodes.write().insert(node.clone());
        if previous.as_ref() != Some(&node) {
            self.node_changed(&node.provider_id);
        }
    }

    pub fn forget_node(&self, name: &str) {
        let removed = self.registry.nodes.write().remove(name);
        if let Some(node) = removed {
            self.node_changed(&node.provider_id);
        }
    }

    /// While the Nodes are not known to be current, every group is frozen.
    pub fn set_nodes_synced(&self, synced: bool) {
        if std::mem::replace(&mut self.registry.nodes.write().out_of_date, !synced) == synced {
            self.groups().iter().for_each(|group| group.wake());
            self.providers().iter().for_each(|provider| provider.machine_manager().wake_all());
        }
    }

    /// While the Providers, classes, groups and claims are not known to be current, no single machine is bought or deleted.
    pub fn set_objects_synced(&self, synced: bool) {
        if self.registry.objects_out_of_date.swap(!synced, Ordering::SeqCst) == synced {
            self.providers().iter().for_each(|provider| provider.machine_manager().wake_all());
        }
    }

    fn node_changed(&self, provider_id: &str) {
        self.registry.nodes_changed.notify_waiters();
        self.providers
            .read()
            .values()
            .for_each(|provider| provider.machine_manager().node_changed(provider_id));
        if let Some(group) = self.group_of(provider_id) {
            group.wake();
        }
    }

    /// Records that Cluster Autoscaler has just called.
    pub fn note_autoscaler(&self) {
        *self.autoscaler_seen_at.write() = Some(SystemTime::now());
    }

    pub fn autoscaler_seen_at(&self) -> Option<SystemTime> {
        *self.autoscaler_seen_at.read()
    }

    /// A counter that rises after each change to a view or catalog. Anything read afterwards is at least that new.
    pub fn version(&self) -> u64 {
        self.registry.version.load(Ordering::SeqCst)
    }

    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.registry.changes.subscribe()
    }

    /// Stops sending writes, and waits for those in flight. Unsent writes stay in the journal.
    pub async fn quiesce(&self) {
        self.registry.sending.close();
        self.registry.sending.wait().await;
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.providers.read().values().for_each(|provider| provider.close());
    }
}
