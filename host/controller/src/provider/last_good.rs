//! Keeps a Provider's last good plugin, and a few before it, in ConfigMaps of the host's own. They survive a new pod.

use std::sync::Arc;
use std::time::Duration;

use cloudplug_api::{KEPT_LABEL, KeptPlugin, LastGoodRevision, PluginStatus, Provider};
use cloudplug_supply::{Package, Proof, gzip, sha256, unpacked};
use kube::api::{DeleteParams, ListParams, ObjectMeta};
use kube::{Resource, ResourceExt};
use tracing::warn;

use super::attempt::Attempt;
use super::off_thread;
use super::parts::{self, JoinError};
use super::source::Bundle;
use crate::context::Context;
use crate::error::Error;
use crate::runtime::{Rejection, RejectionReason};
use crate::{blocking, conditions};

/// The size of one part. A ConfigMap holds 1 MiB.
const PART_BYTES: usize = 900 << 10;
const RETRY: Duration = Duration::from_secs(2);
/// How many earlier plugins are kept, and how many parts they may take up in all. The newest is always kept.
const HISTORY_LENGTH: usize = 3;
const HISTORY_PARTS: usize = 24;

pub(super) struct LastGoodStore {
    pub last_good: Option<LastGoodRevision>,
    /// Newest first.
    pub history: Vec<KeptPlugin>,
    /// The ConfigMaps of `last_good` are gone or altered.
    pub is_lost: bool,
    /// The revision being stored in the background. A large plugin takes too long to store within a reconcile.
    storing: Option<(Bundle, PluginStatus, Attempt<LastGoodRevision>)>,
    /// Earlier revisions may still have parts in the cluster.
    needs_pruning: bool,
}

impl LastGoodStore {
    pub fn new(last_good: Option<LastGoodRevision>, history: Vec<KeptPlugin>) -> Self {
        Self { last_good, history, is_lost: false, storing: None, needs_pruning: true }
    }

    /// It becomes the last good revision once `advance` has stored it.
    pub fn keep(&mut self, bundle: &Bundle, plugin: &PluginStatus) {
        let proof = &bundle.package.proof;
        self.storing.take_if(|(other, ..)| other != bundle || other.package.proof != *proof);
        let is_kept = self.intact(bundle).is_some_and(|LastGoodRevision { kept, revision }| {
            let same_proof = match kept.signatures.first() {
                Some(name) => name.contains(&mark(proof)),
                None => proof.is_empty(),
            };
            same_proof && *revision == bundle.revision && kept.plugin.is_some()
        });
        if !is_kept {
            self.storing.get_or_insert_with(|| (bundle.clone(), plugin.clone(), Attempt::new()));
            self.needs_pruning = true;
        }
    }

    /// Whether this is the last good revision, even if its ConfigMaps are lost.
    pub fn is(&self, bundle: &Bundle) -> bool {
        (self.last_good.as_ref()).is_some_and(|it| {
            it.kept.source_sha256 == bundle.package.sha256() && it.revision == bundle.revision
        })
    }

    /// What is kept already, if it has the same plugin.
    fn intact(&self, bundle: &Bundle) -> Option<&LastGoodRevision> {
        self.last_good.as_ref().filter(|it| !self.is_lost && it.kept.source_sha256 == bundle.package.sha256())
    }

    fn replace(&mut self, newest: LastGoodRevision) {
        let previous = self.last_good.take().filter(|_| !self.is_lost).map(|it| it.kept);
        let earlier = previous.into_iter().chain(std::mem::take(&mut self.history));
        let mut history: Vec<_> = earlier
            .filter(|it| it.source_sha256 != newest.kept.source_sha256 && it.sha256() != newest.kept.sha256())
            .collect();
        let parts = |history: &[KeptPlugin]| history.iter().map(|it| it.config_maps.len()).sum::<usize>();
        while history.len() > HISTORY_LENGTH || (history.len() > 1 && parts(&history) > HISTORY_PARTS) {
            history.pop();
        }
        *self = Self::new(Some(newest), history);
    }

    /// Stores the pending revision, and then prunes earlier ones once the Provider's status no longer points to them.
    pub async fn advance(
        &mut self,
        provider: &Provider,
        context: &Arc<Context>,
        finished: impl FnOnce() + Send + 'static,
    ) -> Result<(), Error> {
        let written = self.storing.as_ref().and_then(|(bundle, ..)| Some(self.intact(bundle)?.kept.clone()));
        if let Some((bundle, plugin, attempt)) = &mut self.storing {
            let work = || {
                let (context, provider, bundle) = (context.clone(), provider.clone(), bundle.clone());
                let plugin = plugin.clone();
                async move {
                    store(&context, &provider, bundle, plugin, written).await.map_err(|error| {
                        warn!(provider = provider.name_any(), %error, "cannot keep the serving revision yet");
                        Rejection::new(RejectionReason::HostError, error)
                    })
                }
            };
            if let Some(kept) = attempt.poll(work, finished) {
                self.replace(kept);
            }
            return Ok(());
        }
        let recorded = provider.status.as_ref().and_then(|status| status.last_good.as_ref());
        if let Some(kept) =
            recorded.filter(|recorded| self.needs_pruning && Some(*recorded) == self.last_good.as_ref())
        {
            prune(context, provider, self.history.iter().chain([&kept.kept]).collect()).await?;
            self.needs_pruning = false;
        }
        Ok(())
    }
}

/// `written` is the same plugin, if the cluster has its parts already.
async fn store(
    context: &Context,
    provider: &Provider,
    Bundle { package, revision }: Bundle,
    plugin: PluginStatus,
    written: Option<KeptPlugin>,
) -> Result<LastGoodRevision, Error> {
    let source_sha256 = package.sha256().to_owned();
    let signatures = if package.proof.is_empty() {
        Vec::new()
    } else {
        write(context, provider, &mark(&package.proof), &json(&package.proof)).await?
    };
    let kept_at = written.as_ref().map_or_else(|| Some(conditions::now()), |it| it.kept_at.clone());
    let config_maps = match written {
        Some(kept) => kept.config_maps,
        None => {
            let packed = blocking(move || gzip(package.bytes())).await?;
            write(context, provider, &format!("{source_sha256:.12}"), &packed).await?
        }
    };
    let kept = KeptPlugin { plugin: Some(plugin), kept_at, source_sha256, config_maps, signatures };
    Ok(LastGoodRevision { kept, revision })
}

async fn write(
    context: &Context,
    provider: &Provider,
    mark: &str,
    bytes: &[u8],
) -> Result<Vec<String>, Error> {
    let uid = provider.uid().unwrap_or_default();
    let metadata = ObjectMeta {
        labels: Some([(KEPT_LABEL.into(), uid.clone())].into()),
        owner_references: provider.owner_ref(&()).map(|owner| vec![owner]),
        ..Default::default()
    };
    let mut names = Vec::new();
    for part in parts::split(bytes, PART_BYTES, &format!("cloudplug-kept-{uid:.8}-{mark}"), &metadata) {
        names.push(part.name_any());
        context.apply_config_map(part).await?;
    }
    Ok(names)
}

fn json(proof: &Proof) -> Vec<u8> {
    serde_json::to_vec(proof).unwrap_or_default()
}

/// What the names of a proof's ConfigMaps have in them.
fn mark(proof: &Proof) -> String {
    format!("sig-{:.12}", sha256(json(proof)))
}

/// Reads the last good plugin back. It must be signed by the host's current keys, whatever they were when it
/// was stored.
pub(super) async fn fetch(
    context: Arc<Context>,
    LastGoodRevision { kept, revision }: LastGoodRevision,
) -> Result<Bundle, Rejection> {
    let (packed, proof) = (read(&context, &kept.config_maps).await?, read(&context, &kept.signatures).await);
    off_thread(move || {
        let proof = proof.ok().and_then(|proof| serde_json::from_slice(&proof).ok()).unwrap_or_default();
        let package = Package::new(unpacked(&packed).unwrap_or_default().into_owned(), proof);
        if package.sha256() != kept.source_sha256 {
            return Err(Rejection::new(RejectionReason::LastGoodLost, "its ConfigMaps have been altered"));
        }
        if context.keys.check(&package).is_err() {
            return Err(Rejection::new(
                RejectionReason::LastGoodLost,
                "it has no signature by any of this host's keys",
            ));
        }
        Ok(Bundle { package, revision })
    })
    .await
}

async fn read(context: &Context, names: &[String]) -> Result<Vec<u8>, Rejection> {
    loop {
        // The revision counts as lost only if a part is really gone.
        match parts::join(&context.config_map_api(), names.to_vec()).await {
            Err(error @ JoinError::Unreadable(_)) => warn!(%error, "cannot read the last good plugin yet"),
            joined => return joined.map_err(|error| Rejection::new(RejectionReason::LastGoodLost, error)),
        }
        tokio::time::sleep(RETRY).await;
    }
}

/// Deletes the parts of every plugin but those in `kept`.
async fn prune(context: &Context, provider: &Provider, kept: Vec<&KeptPlugin>) -> Result<(), kube::Error> {
    let own = ListParams::default().labels(&format!("{KEPT_LABEL}={}", provider.uid().unwrap_or_default()));
    for name in context.config_map_api().list_metadata(&own).await?.iter().map(ResourceExt::name_any) {
        if !kept.iter().any(|it| it.config_maps.contains(&name) || it.signatures.contains(&name)) {
            context.config_map_api().delete(&name, &DeleteParams::default()).await?;
        }
    }
    Ok(())
}
