//! The rollout controller: keeps the best revision of each Provider serving.

use std::collections::HashMap;
use std::sync::Arc;

use cloudplug_api::{IN_USE_FINALIZER, Provider, ProviderStatus};
use cloudplug_model::Outcome;
use kube::ResourceExt;
use kube::runtime::controller::Action;
use parking_lot::Mutex;
use tracing::info;

use super::rollout::Rollout;
use super::{POLL, settings};
use crate::conditions::ConditionUpdate;
use crate::context::Context;
use crate::error::Error;
use crate::runtime::GrantReport;
use crate::{metadata, meter};

/// What is running for each Provider.
pub(crate) struct Rollouts {
    pub context: Arc<Context>,
    /// By name.
    running: Mutex<HashMap<String, Running>>,
}

struct Running {
    uid: Option<String>,
    rollout: Arc<tokio::sync::Mutex<Rollout>>,
    report: Option<RolloutReport>,
}

/// The rollout's part of a Provider's status.
#[derive(Clone)]
pub(super) struct RolloutReport {
    generation: Option<i64>,
    pub loaded: ConditionUpdate,
    pub grants: Option<Outcome<GrantReport>>,
    pub status: ProviderStatus,
}

impl Rollouts {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, running: Mutex::default() }
    }

    fn of(&self, provider: &Provider) -> Arc<tokio::sync::Mutex<Rollout>> {
        let new = || {
            let rollout = Rollout::new(provider, &self.context, self.context.queues.rollouts.clone());
            Running { uid: provider.uid(), rollout: Arc::new(rollout.into()), report: None }
        };
        self.running.lock().entry(provider.name_any()).or_insert_with(new).rollout.clone()
    }

    /// None until the rollout has seen this generation of the Provider.
    pub(super) fn report(&self, provider: &Provider) -> Option<RolloutReport> {
        let running = self.running.lock();
        let report = running.get(&provider.name_any()).filter(|it| it.uid == provider.uid())?.report.as_ref();
        report.filter(|report| report.generation == provider.metadata.generation).cloned()
    }

    /// Stops serving the Providers that are gone. Nothing changes in their clouds.
    pub fn prune(&self) {
        let (fleet, mut running) = (&self.context.fleet, self.running.lock());
        running.retain(|name, running| {
            self.context.provider(name).is_some_and(|it| it.uid() == running.uid && !is_finished(&it))
        });
        for provider in fleet.providers().iter().filter(|provider| !running.contains_key(provider.name())) {
            info!(provider = provider.name(), "no longer serving a deleted Provider");
            fleet.remove_provider(provider.name());
        }
    }
}

/// Whether a deleted Provider can stop. It keeps serving while it has claims, which could not be terminated without it.
fn is_finished(provider: &Provider) -> bool {
    metadata::is_deleted(provider) && !metadata::has_finalizer(provider, IN_USE_FINALIZER)
}

pub(crate) async fn reconcile(provider: Arc<Provider>, rollouts: Arc<Rollouts>) -> Result<Action, Error> {
    if is_finished(&provider) {
        return Ok(Action::await_change());
    }
    let (context, name, rollout) = (&rollouts.context, provider.name_any(), rollouts.of(&provider));
    let mut rollout = rollout.lock().await;
    let loaded = rollout.converge(&provider, context).await;
    rollout.refusals.note(&name, &loaded);
    let grants = rollout.grants();
    meter::measure(context, &name, &loaded, grants.iter().flatten().map(|it| it.missing.len()).sum());
    // The Provider may have been deleted while a revision of it was starting.
    rollouts.prune();
    let kept = rollout.keep(&provider, context).await;

    if let Some(running) = rollouts.running.lock().get_mut(&name).filter(|it| it.uid == provider.uid()) {
        running.report = Some(RolloutReport {
            generation: provider.metadata.generation,
            loaded,
            grants,
            status: rollout.status(),
        });
    }
    context.queues.provider_statuses.add(&name);
    kept.map(|()| Action::requeue(POLL.min(settings::poll_interval(&provider.spec.plugin))))
}
