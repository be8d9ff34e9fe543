//! One Provider's revisions: the last good one, the serving one, and the candidate.

use std::sync::Arc;

use cloudplug_api::{FORCE_ANNOTATION, PluginStatus, Provider, ProviderStatus};
use cloudplug_model::Outcome;
use kube::ResourceExt;

use super::attempt::Attempt;
use super::last_good::LastGoodStore;
use super::launch::{Admission, CandidateRevision, Launched, Launcher, Predecessor};
use super::source::{self, Bundle, Source};
use super::{bare_digest, settings};
use crate::conditions::{self, ConditionUpdate};
use crate::context::Context;
use crate::error::Error;
use crate::meter::RefusalCounter;
use crate::queue::ReconcileQueue;
use crate::runtime::{GrantReport, Loaded, Rejection, RejectionReason};
use crate::watch::DecodeFault;

pub(super) struct Rollout {
    launcher: Launcher,
    queue: ReconcileQueue<Provider>,
    state: RolloutState,
    source: Source,
    candidate: Option<(CandidateRevision, Attempt<Launched>)>,
    inputs_version: Vec<Option<String>>,
    last_good_store: LastGoodStore,
    pub refusals: RefusalCounter,
    spent_force: Option<String>,
}

enum RolloutState {
    /// Nothing serves, and no revision has ever read the cloud.
    New,
    /// A new host is loading the last good revision. The wanted one waits.
    Restoring(Attempt<Launched>),
    /// The last good revision cannot serve, and is retried. The wanted one may serve once it has passed a trial.
    LastGoodMissing(Attempt<Launched>, Rejection),
    Serving(Box<Serving>),
}

struct Serving {
    bundle: Bundle,
    plugin: PluginStatus,
    grants: Option<Outcome<GrantReport>>,
    admission: Admission,
}

impl Serving {
    fn is(&self, candidate: &CandidateRevision) -> bool {
        self.bundle == candidate.bundle
            && candidate.sha256.as_ref().is_none_or(|pin| *pin == self.plugin.sha256)
    }
}

impl Rollout {
    pub fn new(provider: &Provider, context: &Context, queue: ReconcileQueue<Provider>) -> Self {
        let name = provider.name_any();
        let status = provider.status.clone().unwrap_or_default();
        Self {
            launcher: Launcher {
                owner: context.owner_of(provider),
                provider_runtime: context.runtime.provider_runtime(&name, Arc::new(context.secrets.clone())),
                cluster_ceiling: Arc::default(),
                provider: name,
            },
            queue,
            state: match status.last_good {
                Some(_) => RolloutState::Restoring(Attempt::new()),
                None => RolloutState::New,
            },
            source: Source::default(),
            candidate: None,
            inputs_version: Vec::new(),
            last_good_store: LastGoodStore::new(status.last_good, status.history),
            refusals: RefusalCounter::default(),
            spent_force: status.spent_force,
        }
    }

    pub fn status(&self) -> ProviderStatus {
        ProviderStatus {
            plugin: self.serving().map(|serving| serving.plugin.clone()),
            owner: self.launcher.owner.clone(),
            last_good: self.last_good_store.last_good.clone(),
            history: self.last_good_store.history.clone(),
            observed_install: self.source.install_stamp(),
            spent_force: self.spent_force.clone(),
            ..Default::default()
        }
    }

    pub fn grants(&self) -> Option<Outcome<GrantReport>> {
        self.serving()?.grants.clone()
    }

    /// Moves towards the wanted revision, and returns the `PluginLoaded` condition. It never waits for a
    /// plugin, so that a pause or a narrowed grant applies at once.
    pub async fn converge(&mut self, provider: &Provider, context: &Arc<Context>) -> ConditionUpdate {
        let fault = DecodeFault::of(provider);
        // Grants that cannot be decoded are unknown, not withdrawn.
        let lacks_grants =
            fault.as_ref().is_some_and(|it| it.covers("spec.egress") || it.covers("spec.cluster"));
        let last_good = self.last_good_store.last_good.as_ref().filter(|_| lacks_grants);
        let revision = last_good.map_or(&provider.spec.revision, |kept| &kept.revision);
        self.launcher.provider_runtime.limit_egress(&revision.egress);
        self.launcher.provider_runtime.pause_gate().set_paused(provider.spec.paused || provider.spec.dry_run);
        *self.launcher.cluster_ceiling.write() = revision.cluster.clone();
        let inputs_version = source::inputs_version(revision, context);
        if let Some(running) = context.fleet.provider(&provider.name_any()) {
            running.configure(settings::settings(provider)).await;
            if inputs_version.as_ref().is_ok_and(|version| *version != self.inputs_version) {
                running.refresh_now();
            }
        }
        let inputs_listed = inputs_version.map(|version| self.inputs_version = version);

        self.restore(provider, context).await;
        let applied = match (fault, &self.state, inputs_listed) {
            (Some(fault), ..) => {
                self.candidate = None;
                Err(Rejection::new(RejectionReason::Undecodable, fault))
            }
            (None, RolloutState::Restoring(_), _) => Ok(loading("restoring the last good revision")),
            (None, _, Err(why)) => Ok(loading(&why.to_string())),
            (None, _, Ok(())) => self.apply_wanted(provider, context).await,
        };
        applied.unwrap_or_else(|Rejection { reason, message }| {
            let aside = match &self.state {
                _ if reason == RejectionReason::NotSynced => return loading(&message),
                RolloutState::Serving(serving) => format!(" ({} is still serving)", serving.plugin),
                RolloutState::LastGoodMissing(_, why) => {
                    format!(" (the last good revision cannot serve either: {why})")
                }
                RolloutState::New | RolloutState::Restoring(_) => String::new(),
            };
            ConditionUpdate::warning(reason.as_str(), message + &aside)
        })
    }

    /// A new host starts from the last good revision.
    async fn restore(&mut self, provider: &Provider, context: &Arc<Context>) {
        let finished = self.wake(provider);
        let (RolloutState::Restoring(attempt) | RolloutState::LastGoodMissing(attempt, _), Some(last_good)) =
            (&mut self.state, &self.last_good_store.last_good)
        else {
            return;
        };
        let work = || self.launcher.clone().restore(context.clone(), last_good.clone());
        if let Some(launched) = attempt.poll(work, finished) {
            self.serve(provider, context, launched).await;
        } else if let Some(why) = attempt.rejection.clone() {
            self.last_good_store.is_lost |= why.reason == RejectionReason::LastGoodLost;
            self.state = RolloutState::LastGoodMissing(std::mem::replace(attempt, Attempt::new()), why);
        }
    }

    async fn apply_wanted(
        &mut self,
        provider: &Provider,
        context: &Arc<Context>,
    ) -> Result<ConditionUpdate, Rejection> {
        let force = provider.annotations().get(FORCE_ANNOTATION).map(|digest| bare_digest(digest));
        self.spent_force.take_if(|spent| Some(&*spent) != force.as_ref());
        let held = self.serving().map(|serving| serving.bundle.package.clone());
        let fetched = self.source.poll(&provider.spec.plugin, context, held, self.wake(provider));
        let Ok(Some(package)) = fetched else {
            self.candidate = None;
            return fetched.map(|_| loading("fetching the wanted plugin"));
        };
        let candidate = CandidateRevision {
            bundle: Bundle { package, revision: provider.spec.revision.clone() },
            sha256: provider.spec.plugin.sha256.as_deref().map(bare_digest),
            force: force.filter(|_| self.spent_force.is_none()),
            force_is_spent: self.spent_force.is_some(),
            inputs_version: self.inputs_version.clone(),
        };
        let plugin = match &mut self.state {
            RolloutState::Serving(serving) if serving.is(&candidate) => {
                // It may have been signed anew.
                serving.bundle = candidate.bundle.clone();
                serving.plugin.clone()
            }
            _ => match self.try_candidate(provider, context, &candidate)? {
                Some(launched) => self.serve(provider, context, launched).await,
                None => return Ok(loading("compiling and trying the wanted revision")),
            },
        };
        self.candidate = None;
        // Spend the force annotation even if it was not needed, or it would force the next bad config.
        self.spent_force = candidate.force_for(&plugin.sha256).or(self.spent_force.take());
        let serves = ConditionUpdate::ok("Serving", format!("{plugin} is serving"));
        self.source.outage().map_or(Ok(serves), Err)
    }

    /// None until the first trial of this candidate has ended.
    fn try_candidate(
        &mut self,
        provider: &Provider,
        context: &Arc<Context>,
        candidate: &CandidateRevision,
    ) -> Result<Option<Launched>, Rejection> {
        let (predecessor, finished) = (self.predecessor(&candidate.bundle), self.wake(provider));
        self.candidate.take_if(|(tried, _)| tried != candidate);
        let (_, attempt) = self.candidate.get_or_insert_with(|| (candidate.clone(), Attempt::new()));
        let work = || self.launcher.clone().run_trial(context.clone(), candidate.clone(), predecessor);
        let launched = attempt.poll(work, finished);
        attempt.rejection.clone().map_or(Ok(launched), Err)
    }

    fn predecessor(&self, candidate: &Bundle) -> Predecessor {
        match &self.state {
            RolloutState::New => Predecessor::None,
            RolloutState::Serving(serving) if serving.admission != Admission::Proven => Predecessor::None,
            RolloutState::LastGoodMissing(..) if self.last_good_store.is(candidate) => Predecessor::Itself,
            _ => Predecessor::Proven,
        }
    }

    async fn serve(&mut self, provider: &Provider, context: &Context, launched: Launched) -> PluginStatus {
        let Launched { bundle, loaded: Loaded { sha256, info, cloud, grants }, admission } = launched;
        let (name, is_forced) = (provider.name_any(), matches!(admission, Admission::Forced(_)));
        if let Some(running) = context.fleet.provider(&name).filter(|_| self.serving().is_some()) {
            running.swap(cloud, is_forced);
            metrics::counter!("cloudplug_swaps_total", "provider" => name).increment(1);
        } else {
            let started = context.fleet.add_provider(&name, cloud.clone(), settings::settings(provider));
            if is_forced {
                started.swap(cloud, true);
            }
        }
        let plugin = PluginStatus { name: info.name, version: info.version, sha256 };
        if let Admission::Forced(error) = &admission {
            let message = format!("{plugin} serves because of {FORCE_ANNOTATION}, although {error}");
            conditions::record(context, provider, "Swap", &ConditionUpdate::warning("Forced", message)).await;
        }
        self.state =
            RolloutState::Serving(Box::new(Serving { bundle, plugin: plugin.clone(), grants, admission }));
        plugin
    }

    /// Makes the serving revision the last good one, once it has read the cloud.
    pub async fn keep(&mut self, provider: &Provider, context: &Arc<Context>) -> Result<(), Error> {
        let RolloutState::Serving(serving) = &mut self.state else { return Ok(()) };
        if context.fleet.provider(&provider.name_any()).is_some_and(|it| it.revision_has_answered()) {
            serving.admission = Admission::Proven;
        }
        if serving.admission == Admission::Proven {
            self.last_good_store.keep(&serving.bundle, &serving.plugin);
        }
        self.last_good_store.advance(provider, context, self.wake(provider)).await
    }

    fn serving(&self) -> Option<&Serving> {
        if let RolloutState::Serving(serving) = &self.state { Some(serving) } else { None }
    }

    fn wake(&self, provider: &Provider) -> impl FnOnce() + use<> {
        let (queue, name) = (self.queue.clone(), provider.name_any());
        move || queue.add(&name)
    }
}

fn loading(message: &str) -> ConditionUpdate {
    ConditionUpdate::unknown("Loading", message)
}
