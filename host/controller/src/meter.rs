//! Metrics for what only the controllers know.

use std::sync::Arc;
use std::time::Duration;

use cloudplug_api::{NodeClaim, NodeGroup};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use metrics::{counter, gauge};

use crate::conditions::ConditionUpdate;
use crate::context::Context;
use crate::metadata;

/// Each state of a launching claim, with the condition that is not yet true in it.
const LAUNCH_STATES: [(&str, &str); 3] =
    [("Launching", "Launched"), ("Registering", "Registered"), ("Initializing", "Initialized")];
const READY: &str = "Ready";
const TERMINATING: &str = "Terminating";
/// How often the gauges that go by objects are set.
const INTERVAL: Duration = Duration::from_secs(5);

pub(crate) fn measure(context: &Context, provider: &str, loaded: &ConditionUpdate, missing_grants: usize) {
    let set = |name, value: f64| gauge!(name, "provider" => provider.to_owned()).set(value);
    set("cloudplug_plugin_loaded", f64::from(loaded.is_true()));
    set("cloudplug_grants_missing", missing_grants as f64);
    if context.fleet.provider(provider).is_none() {
        set("cloudplug_provider_ready", 0.0);
    }
    // A counter that first appears at 1 shows no increase.
    for name in ["cloudplug_swaps_total", "cloudplug_swaps_refused_total"] {
        counter!(name, "provider" => provider.to_owned()).increment(0);
    }
}

pub(crate) fn measure_claims(provider: &str, claims: &[Arc<NodeClaim>]) {
    for wanted in LAUNCH_STATES.map(|(state, _)| state).into_iter().chain([READY, TERMINATING]) {
        let count = claims.iter().filter(|claim| state(claim) == wanted).count();
        gauge!("cloudplug_claims", "provider" => provider.to_owned(), "state" => wanted).set(count as f64);
    }
    let coming = claims.iter().filter(|claim| ![READY, TERMINATING].contains(&state(claim)));
    let oldest = coming.filter_map(|claim| claim.creation_timestamp()).min();
    let age = oldest.map_or(0.0, |created| Timestamp::now().duration_since(created.0).as_secs_f64());
    gauge!("cloudplug_pending_claim_age_seconds", "provider" => provider.to_owned()).set(age.max(0.0));
}

fn state(claim: &NodeClaim) -> &'static str {
    if metadata::is_deleted(claim) {
        return TERMINATING;
    }
    LAUNCH_STATES.into_iter().find(|(_, condition)| !claim.is(condition)).map_or(READY, |(state, _)| state)
}

/// Counts a refused revision once, however often it is tried again.
#[derive(Default)]
pub(crate) struct RefusalCounter {
    is_refused: bool,
}

impl RefusalCounter {
    pub fn note(&mut self, provider: &str, loaded: &ConditionUpdate) {
        if !std::mem::replace(&mut self.is_refused, loaded.is_warning) && loaded.is_warning {
            counter!("cloudplug_swaps_refused_total", "provider" => provider.to_owned()).increment(1);
        }
    }
}

/// Keeps the gauges current that go by the stored groups and claims. `provider_of` names a claim's Provider.
pub(crate) async fn measure_objects(
    context: Arc<Context>,
    provider_of: fn(&Context, &NodeClaim) -> Option<String>,
) {
    loop {
        let (groups, claims) = (context.groups.state(), context.claims.state());
        let claims: Vec<_> = claims.into_iter().map(|claim| (provider_of(&context, &claim), claim)).collect();
        for provider in context.providers.state().iter().map(|provider| provider.name_any()) {
            let groups = groups.iter().filter(|group| group.spec.provider == provider);
            let claims = claims.iter().filter(|(of, _)| of.as_ref() == Some(&provider));
            measure_provider(
                &provider,
                groups.map(|it| &**it).collect(),
                claims.map(|(_, it)| &**it).collect(),
            );
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

fn measure_provider(provider: &str, groups: Vec<&NodeGroup>, claims: Vec<&NodeClaim>) {
    let set = |name, count: usize| gauge!(name, "provider" => provider.to_owned()).set(count as f64);
    let set_cost = |name, label, object: String, cost: Option<f64>| {
        if let Some(cost) = cost {
            gauge!(name, "provider" => provider.to_owned(), label => object).set(cost);
        }
    };
    let is_blocked =
        |conditions: &[Condition]| usize::from(conditions.iter().any(|it| it.reason == "DrainBlocked"));
    let (mut blocked, mut at_maximum) = (0, 0);
    for (group, status) in groups.iter().filter_map(|group| Some((group, group.status.as_ref()?))) {
        set_cost("cloudplug_group_hourly_cost", "nodegroup", group.name_any(), status.hourly_cost);
        blocked += is_blocked(&status.conditions);
        let autoscales = group.spec.replicas.is_none() && status.min_size < status.max_size;
        at_maximum += usize::from(autoscales && status.replicas >= status.max_size);
    }
    for claim in claims {
        set_cost("cloudplug_claim_hourly_cost", "nodeclaim", claim.name_any(), claim.hourly_cost());
        blocked += claim.status.as_ref().map_or(0, |status| is_blocked(&status.conditions));
    }
    set("cloudplug_drains_blocked", blocked);
    set("cloudplug_groups_at_maximum", at_maximum);
}
