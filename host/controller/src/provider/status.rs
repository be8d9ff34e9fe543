//! The Provider's status controller: says how its rollout stands, and what the fleet knows of its cloud.

use std::sync::Arc;

use cloudplug_api::{Provider, ProviderStatus};
use cloudplug_fleet::{BudgetState, NO_PARAMETERS};
use cloudplug_model::text::{price, printable};
use cloudplug_model::{Outcome, ProviderBudget, Usage};
use kube::ResourceExt;
use kube::runtime::controller::Action;

use super::rollouts::{RolloutReport, Rollouts};
use crate::conditions::{ConditionUpdate, Conditions};
use crate::error::Error;
use crate::runtime::GrantReport;
use crate::watch::DecodeFault;
use crate::{activity, catalog, metadata, undecodable};

const MAX_BLOCKERS_SHOWN: usize = 4;
/// A condition's message may have 32 KiB.
const MAX_GRANTS_MESSAGE_BYTES: usize = 16 << 10;

/// It runs after each reconcile of the rollout, and so needs no interval of its own.
pub(crate) async fn reconcile(provider: Arc<Provider>, rollouts: Arc<Rollouts>) -> Result<Action, Error> {
    let context = &*rollouts.context;
    let Some(RolloutReport { loaded, grants, status: of_rollout, .. }) = rollouts.report(&provider) else {
        return Ok(Action::await_change());
    };
    // The inventory controller writes `machines`.
    let before = ProviderStatus { machines: None, ..provider.status.clone().unwrap_or_default() };
    let serving = context.fleet.provider(&provider.name_any());
    let mut updates = vec![("PluginLoaded", loaded), ("Ready", readiness(&provider, serving.as_deref()))];
    updates.extend(
        context
            .fleet
            .conflict_of(&provider.name_any())
            .map(|it| ("Conflict", ConditionUpdate::conflict(&it))),
    );
    updates.extend(grants.map(|grants| ("Granted", granted(&grants))));
    let mut published = None;
    if let Some(serving) = &serving {
        if serving.health().read {
            updates.push(("Writable", writability(serving)));
            let unconverted =
                context.fleet.exchange_rate(serving).err().filter(|_| serving.capabilities().catalog);
            updates.extend(
                unconverted.map(|why| ("PricesComparable", ConditionUpdate::pending("NoExchangeRate", why))),
            );
        }
        let budget = provider.spec.budget.zip(serving.budget_state());
        updates.extend(budget.map(|(budget, state)| ("WithinBudget", within_budget(serving, budget, state))));
        updates.extend(notices(serving).map(|update| ("NoticesRead", update)));
        if serving.capabilities().catalog {
            let update;
            (published, update) = catalog::publish(context, &*provider, serving, NO_PARAMETERS).await;
            updates.push(("CatalogReady", update));
        }
    }
    let conditions = Conditions::new(provider.metadata.generation, &before.conditions, updates);
    let status = ProviderStatus {
        groups: serving.as_ref().map_or(0, |serving| serving.groups().len() as u32),
        usage: serving.as_ref().and_then(|serving| serving.usage()),
        currency: serving.as_ref().and_then(|serving| serving.traits().currency),
        catalog: published,
        activity: Some(activity::report(
            context.fleet.autoscaler_seen_at(),
            serving.as_deref(),
            before.activity.as_ref(),
        )),
        conditions: conditions.list.clone(),
        ..of_rollout
    };
    if let Some(fault) = DecodeFault::of(&*provider).filter(|fault| fault.covers("status.lastGood")) {
        // Writing the status would erase the last good revision, which another version of the host may read.
        undecodable::report(context, &*provider, "PluginLoaded", &fault).await?;
    } else if status != before {
        conditions.write(context, &*provider, status).await?;
    }
    Ok(Action::await_change())
}

fn readiness(provider: &Provider, serving: Option<&cloudplug_fleet::Provider>) -> ConditionUpdate {
    let Some(health) = serving.map(cloudplug_fleet::Provider::health) else {
        return ConditionUpdate::pending("NoPlugin", "no plugin is serving; see the PluginLoaded condition");
    };
    match health.failure {
        Some(failure) => ConditionUpdate::failed(&failure),
        None if metadata::is_deleted(provider) => {
            ConditionUpdate::warning("InUse", "it goes when its NodeClaims have been deleted")
        }
        None if !health.read => ConditionUpdate::pending("NotRead", "the cloud has not been read yet"),
        None if provider.spec.paused => {
            ConditionUpdate::ok("Paused", "the cloud answers, and nothing is changed")
        }
        None if provider.spec.dry_run => {
            ConditionUpdate::ok("DryRun", "the cloud answers, and changes are only recorded")
        }
        None => ConditionUpdate::ok("Ready", "the cloud answers"),
    }
}

fn granted(report: &Outcome<GrantReport>) -> ConditionUpdate {
    match report {
        Err(failure) => {
            ConditionUpdate::unknown("NotStated", format!("the plugin cannot say what it needs: {failure}"))
        }
        Ok(GrantReport { missing, .. }) if !missing.is_empty() => ConditionUpdate::warning(
            "GrantsMissing",
            printable(&missing.join(". "), MAX_GRANTS_MESSAGE_BYTES),
        ),
        Ok(GrantReport { unavailable, .. }) if !unavailable.is_empty() => {
            let message = format!("it has what it needs, but no grant for: {}", unavailable.join("; "));
            ConditionUpdate::ok("OptionalGrantsMissing", printable(&message, MAX_GRANTS_MESSAGE_BYTES))
        }
        Ok(_) => ConditionUpdate::ok("Granted", "it has every grant that it asks for"),
    }
}

fn within_budget(
    serving: &cloudplug_fleet::Provider,
    budget: ProviderBudget,
    state: BudgetState,
) -> ConditionUpdate {
    let Usage { machines, cpus, gpus, hourly_cost, .. } = serving.usage().unwrap_or_default();
    let cost = price(Some(hourly_cost), serving.traits().currency.as_deref());
    let used = format!("{machines} machine(s) with {cpus} CPUs and {gpus} GPUs run or are on order, {cost}");
    let unpriced = if budget.hourly_cost.is_some() {
        ". A machine with no price never fits under hourlyCost"
    } else {
        ""
    };
    match state {
        BudgetState::Within => ConditionUpdate::ok("WithinBudget", "the budget has refused nothing"),
        BudgetState::Reached => ConditionUpdate::warning(
            "BudgetReached",
            format!(
                "spec.budget has refused a purchase: {used}; raise the cap, or remove machines{unpriced}"
            ),
        ),
        BudgetState::Unchecked(why) => ConditionUpdate::warning(
            "BudgetUnchecked",
            format!("nothing is bought, since spec.budget cannot be checked: {why}"),
        ),
        BudgetState::Exceeded(caps) => ConditionUpdate::warning(
            "OverBudget",
            format!(
                "spec.budget.{} is below what is in use: {used}. Nothing is deleted to meet it; raise it, or remove machines",
                caps.join(" and ")
            ),
        ),
    }
}

/// The `Writable` condition. A pause or a dry run does not affect it.
fn writability(serving: &cloudplug_fleet::Provider) -> ConditionUpdate {
    let blockers = serving.traits().write_blockers;
    let Some(first) = blockers.first() else {
        return ConditionUpdate::ok("Writable", "nothing is known that would make writes fail");
    };
    let reason = if first.is_denial() { &first.code } else { "WriteBlocked" };
    let shown: Vec<_> = blockers.iter().take(MAX_BLOCKERS_SHOWN).map(ToString::to_string).collect();
    ConditionUpdate::warning(reason, format!("writes would fail. {}", shown.join(". ")))
}

/// The `NoticesRead` condition, while it has something to say.
fn notices(serving: &cloudplug_fleet::Provider) -> Option<ConditionUpdate> {
    let interruptions = serving.interruptions();
    if let Some(failure) = &interruptions.failure {
        let message =
            format!("Nodes may be interrupted with no drain, since the notices cannot be read: {failure}");
        return Some(ConditionUpdate { message, ..ConditionUpdate::failed(failure) });
    }
    let (matched, unmatched) = (interruptions.matched, interruptions.unmatched);
    let message = format!(
        "{matched} of its machines will be interrupted; {unmatched} notice(s) for other machines are ignored"
    );
    (matched + unmatched > 0).then(|| ConditionUpdate::ok("Announced", message))
}
