//! What the controllers work with.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use cloudplug_api::{NodeClaim, NodeClass, NodeGroup, Provider};
use cloudplug_fleet::{Drainer, Fleet, Replacer, Shrinker};
use cloudplug_model::{Failure, FailureKind, Outcome, Secrets};
use cloudplug_supply::Keys;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::PatchParams;
use kube::runtime::events::Recorder;
use kube::runtime::reflector::ObjectRef;
use kube::{Api, Client, ResourceExt};

use crate::apply;
use crate::crd::CrdProbe;
use crate::error::Error;
use crate::journal::StatusJournal;
use crate::nodes::Nodes;
use crate::queue::Queues;
use crate::runtime::Runtime;
use crate::sha256;
use crate::watch::{Cache, NotSynced, Referenced};

pub(crate) struct Context {
    pub client: Client,
    pub namespace: String,
    pub plugin_dir: Option<PathBuf>,
    pub keys: Keys,
    /// The UID of `kube-system`, which tells this cluster from others.
    pub cluster_id: String,
    pub recorder: Recorder,

    pub runtime: Arc<dyn Runtime>,
    pub fleet: Arc<Fleet>,
    pub journal: Arc<StatusJournal>,
    pub queues: Queues,

    pub providers: Cache<Provider>,
    pub groups: Cache<NodeGroup>,
    pub classes: Cache<NodeClass>,
    /// Empty while the cluster has no such CRD.
    pub claims: Cache<NodeClaim>,
    /// The ConfigMaps that the host has published.
    pub catalogs: Cache<ConfigMap>,
    pub config_maps: Referenced<ConfigMap>,
    pub secrets: Referenced<Secret>,
    pub nodes: Arc<Nodes>,
    pub drainer: Arc<Drainer>,
    pub shrinker: Shrinker,
    pub replacer: Replacer,

    pub claim_crd: CrdProbe,
    pub group_crd: CrdProbe,
}

impl Context {
    /// Whether the caches that a group's drains and deletions depend on are synced.
    pub fn synced_for_groups(&self) -> Result<(), NotSynced> {
        self.nodes.sync.check().and(self.providers.sync.check()).and(self.groups.sync.check())
    }

    /// Whether the caches that a claim's launch, timeouts and termination depend on are synced.
    pub fn synced_for_claims(&self) -> Result<(), NotSynced> {
        [&self.nodes.sync, &self.providers.sync, &self.classes.sync, &self.claims.sync]
            .into_iter()
            .try_for_each(|sync| sync.check())
    }

    /// Tells the fleet whether the objects that ask for machines are current.
    pub fn note_sync(&self) {
        let caches = [&self.providers.sync, &self.groups.sync, &self.classes.sync, &self.claims.sync];
        self.fleet.set_objects_synced(caches.iter().all(|sync| sync.check().is_ok()));
    }

    pub fn provider(&self, name: &str) -> Option<Arc<Provider>> {
        self.providers.get(&ObjectRef::new(name))
    }

    /// Fails until the Provider's status shows its unclaimed machines, so that none is bought again unnoticed.
    pub fn check_machines_reported(&self, provider: &str) -> Outcome<()> {
        let is_reported =
            |it: Arc<Provider>| it.status.as_ref().is_some_and(|status| status.machines.is_some());
        match self.provider(provider).is_some_and(is_reported) {
            true => Ok(()),
            false => Err(Failure::new(
                FailureKind::Conflict,
                "Launching",
                "looking for machines that exist already",
            )),
        }
    }

    /// The mark on what this Provider creates.
    pub fn owner_of(&self, provider: &Provider) -> String {
        provider.spec.owner.clone().unwrap_or_else(|| self.default_owner(provider))
    }

    /// Whether the Provider's mark is made from this cluster's identity, so that no other cluster has it by default.
    pub fn has_default_owner(&self, provider: &str) -> bool {
        self.provider(provider).is_some_and(|it| self.owner_of(&it) == self.default_owner(&it))
    }

    fn default_owner(&self, provider: &Provider) -> String {
        format!("{:.16}", sha256(format!("{}/{}", self.cluster_id, provider.name_any())))
    }

    pub fn config_map_api(&self) -> Api<ConfigMap> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub async fn apply_config_map(&self, config_map: ConfigMap) -> Result<(), Error> {
        let (name, params) = (config_map.name_any(), PatchParams::apply("cloudplug").force());
        self.config_map_api().patch_metadata(&name, &params, &apply::patch(config_map)).await?;
        Ok(())
    }
}

/// A revision's Secrets have been listed before it is loaded.
impl Secrets for Referenced<Secret> {
    fn get(&self, name: &str) -> Option<BTreeMap<String, Vec<u8>>> {
        let secret = Referenced::get(self, name).ok()??;
        Some(secret.data.iter().flatten().map(|(key, value)| (key.clone(), value.0.clone())).collect())
    }

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }
}
