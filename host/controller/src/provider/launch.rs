//! Loads a revision and puts it through its trial, off the serving path.

use std::sync::Arc;

use cloudplug_api::{FORCE_ANNOTATION, LastGoodRevision};
use cloudplug_fleet::{Trial, TrialError};
use cloudplug_model::ClusterGrant;
use parking_lot::RwLock;
use tracing::warn;

use super::source::Bundle;
use super::stored::stored_machines;
use super::{last_good, settings};
use crate::cluster::GrantedCluster;
use crate::context::Context;
use crate::references::References;
use crate::runtime::{Loaded, ProviderRuntime, Rejection, RejectionReason, RevisionSetup};

/// All that decides whether a candidate passes. When any of it changes, the candidate is tried anew.
#[derive(Clone, PartialEq)]
pub(super) struct CandidateRevision {
    pub bundle: Bundle,
    pub sha256: Option<String>,
    pub force: Option<String>,
    pub force_is_spent: bool,
    pub inputs_version: Vec<Option<String>>,
}

impl CandidateRevision {
    /// The force annotation, if it is the plugin's digest, or at least as much of it as messages show.
    pub fn force_for(&self, sha256: &str) -> Option<String> {
        self.force.clone().filter(|force| force.len() >= 12 && sha256.starts_with(force))
    }
}

/// What a candidate would replace, which decides whether it needs a trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Predecessor {
    /// No revision has read the cloud. There is a trial only if the cluster has machines to lose. Otherwise
    /// the candidate serves at once, and a failure shows as the Provider not being Ready.
    None,
    /// A revision has read the cloud, whether or not it can serve now.
    Proven,
    /// The candidate is the last good revision, whose stored copy is unusable.
    Itself,
}

/// Why a revision may serve.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Admission {
    /// It has read the cloud, now or before a restart.
    Proven,
    /// There was nothing to lose.
    Untried,
    /// The operator overrode this failure of its trial.
    Forced(TrialError),
}

pub(super) struct Launched {
    pub bundle: Bundle,
    pub loaded: Loaded,
    pub admission: Admission,
}

/// Turns bundles into running plugins.
#[derive(Clone)]
pub(super) struct Launcher {
    pub provider: String,
    pub owner: String,
    pub provider_runtime: Arc<dyn ProviderRuntime>,
    pub cluster_ceiling: Arc<RwLock<ClusterGrant>>,
}

impl Launcher {
    async fn load(
        &self,
        context: &Context,
        bundle: &Bundle,
        sha256: Option<String>,
    ) -> Result<Loaded, Rejection> {
        let revision = &bundle.revision;
        let cluster = GrantedCluster {
            owner: self.owner.clone(),
            grant: revision.cluster.clone(),
            ceiling: self.cluster_ceiling.clone(),
            pause: self.provider_runtime.pause_gate().clone(),
            nodes: context.nodes.clone(),
            config_maps: context.config_maps.clone(),
            _references: References::of_revision(context, revision).await,
        };
        let setup = RevisionSetup {
            sha256,
            owner: self.owner.clone(),
            config: revision.config.clone().into(),
            egress: revision.egress.clone(),
            cluster_grant: revision.cluster.clone(),
            cluster: Arc::new(cluster),
            limits: settings::limits(&revision.limits)?,
        };
        self.provider_runtime.load(bundle.package.bytes().clone(), setup).await
    }

    pub async fn restore(self, context: Arc<Context>, kept: LastGoodRevision) -> Result<Launched, Rejection> {
        let launch = async {
            let bundle = last_good::fetch(context.clone(), kept).await?;
            let loaded = self.load(&context, &bundle, None).await?;
            Ok(Launched { bundle, loaded, admission: Admission::Proven })
        };
        let provider = &self.provider;
        launch
            .await
            .inspect_err(|rejection| warn!(provider, %rejection, "the last good revision is unusable"))
    }

    /// Loads the candidate, and compares what it lists with the cluster's Nodes.
    pub async fn run_trial(
        self,
        context: Arc<Context>,
        candidate: CandidateRevision,
        predecessor: Predecessor,
    ) -> Result<Launched, Rejection> {
        let loaded = self.load(&context, &candidate.bundle, candidate.sha256.clone()).await?;
        let stored = stored_machines(&context, &self.provider)
            .map_err(|why| Rejection::new(RejectionReason::NotSynced, why))?;
        let outcome = match (Trial::new(&context.fleet, &self.provider, &stored), predecessor) {
            (_, Predecessor::Itself) => Ok(Admission::Proven),
            (Ok(trial), Predecessor::None) if trial.has_nothing_to_lose() => Ok(Admission::Untried),
            (Ok(trial), _) => trial.run(&*loaded.cloud).await.map(|()| Admission::Proven),
            (Err(error), _) => Err(error),
        };
        let admission = outcome.or_else(|error| overrule(error, &candidate, &loaded.sha256))?;
        Ok(Launched { bundle: candidate.bundle, loaded, admission })
    }
}

/// Admits a candidate that has failed its trial, if the operator has forced it.
fn overrule(error: TrialError, candidate: &CandidateRevision, sha256: &str) -> Result<Admission, Rejection> {
    let reason = match error {
        TrialError::NodesUnknown(why) => return Err(Rejection::new(RejectionReason::NotSynced, why)),
        _ if candidate.force_for(sha256).is_some() => return Ok(Admission::Forced(error)),
        TrialError::Failed { .. } => RejectionReason::TrialFailed,
        TrialError::LosesMachines { .. } => RejectionReason::LosesMachines,
    };
    let first = if candidate.force_is_spent { "remove the spent annotation, then " } else { "" };
    let fix = format!("mend it, or to run it anyway {first}annotate the Provider with {FORCE_ANNOTATION}");
    Err(Rejection::new(reason, format!("the new revision was refused, as {error}; {fix}={sha256}")))
}
