//! Takes a claim from launch to a Ready Node.

use std::time::Duration;

use cloudplug_api::{HOURLY_COST_ANNOTATION, NodeClaim, TERMINATION_FINALIZER};
use cloudplug_fleet::{Intent, MachineStatus, NoOffering, Obstacle, Phase, Removal};
use cloudplug_model::{Failure, FailureKind, Outcome, OwnedMachine, Pairs, PurchaseStage, Quantity, names};
use kube::ResourceExt;
use kube::runtime::controller::Action;
use serde_json::{Value, json};

use super::report::{self, StatusBuilder};
use super::{ClaimContext, drift, failover, lifetime, node, spec};
use crate::conditions::{self, ConditionUpdate, Status};
use crate::context::Context;
use crate::error::Error;
use crate::metadata;

/// KAITO looks for these words.
const SOLD_OUT: &str = "all requested instance types were unavailable during launch";
/// When a claim is looked at again if its copy or its Node's was out of date. The watch usually comes first.
const STALE_RETRY: Duration = Duration::from_secs(2);

pub(super) async fn step(claim_context: ClaimContext<'_>) -> Result<Action, Error> {
    let ClaimContext { context, claim, stored, .. } = claim_context;
    let status = claim_context.ensure(Intent::Keep);
    if stored.is_some() && !metadata::has_finalizer(claim, TERMINATION_FINALIZER) {
        metadata::set_finalizer(&context.client, claim, TERMINATION_FINALIZER, true).await?;
        return Ok(Action::await_change());
    }
    if let Some(removal) = status.removal {
        lifetime::delete_claim(context, claim, removal, status.obstacle.as_ref()).await?;
        return Ok(Action::requeue(STALE_RETRY));
    }
    let mut report = StatusBuilder::new(claim);
    let stored_stage = stored.map(|record| record.stage);
    match (status.phase, &status.obstacle) {
        (_, Some(why @ Obstacle::NotTakenOver(provider_id))) => {
            let delete_in = failover::unbacked_due_in(&claim_context, provider_id);
            if delete_in == Some(Duration::ZERO) {
                lifetime::delete_claim(context, claim, Removal::MachineGone, None).await?;
                return Ok(Action::requeue(STALE_RETRY));
            }
            conditions::record(context, claim, "Admit", &ConditionUpdate::warning("NotTakenOver", why)).await;
            return Ok(delete_in.map_or_else(Action::await_change, Action::requeue));
        }
        (_, Some(why @ Obstacle::OwnedBy(_))) => {
            report.set("Launched", ConditionUpdate::warning("Conflict", why))
        }
        (Phase::New, _) => return Ok(Action::await_change()),
        (Phase::Running, Some(Obstacle::Unknown(_))) if report.is("Launched") => {
            return Ok(Action::await_change());
        }
        (_, Some(why @ Obstacle::OrderedElsewhere)) if !report.is("Launched") => {
            report.set("Launched", waiting(claim, why, false))
        }
        (Phase::Running, _) if stored_stage != Some(PurchaseStage::Running) => {
            return Ok(Action::requeue(STALE_RETRY));
        }
        (Phase::Running, _) => return running(claim_context, &status, report).await,
        (_, obstacle) => {
            // The journal does not record a machine that runs at once until it has been listed.
            let is_quick = matches!(stored_stage, None | Some(PurchaseStage::Open | PurchaseStage::Sent));
            let is_routine = obstacle.as_ref().is_none_or(is_passing_step);
            if let Some(left) = report::quiet_time(claim.creation_timestamp())
                .filter(|_| is_quick && is_routine && claim.status.is_none())
            {
                return Ok(Action::requeue(left));
            }
            let update = match (obstacle, &status.record.placement) {
                (Some(obstacle), _) => waiting(claim, obstacle, status.phase == Phase::Choosing),
                (None, Some(placement)) => {
                    launching(claim, format!("waiting for the cloud to start {placement}"))
                }
                (None, None) => launching(claim, "waiting for its turn".into()),
            };
            report.advance("Launched", update);
        }
    }
    wait(context, claim, report, status.obstacle.as_ref(), failover::due_in(&claim_context, &status)).await
}

/// Reports a claim that has no machine yet, and deletes it once `delete_in` has run out. The status comes first, so
/// that the deleted claim says why.
pub(super) async fn wait(
    context: &Context,
    claim: &NodeClaim,
    report: StatusBuilder,
    obstacle: Option<&Obstacle>,
    delete_in: Option<Duration>,
) -> Result<Action, Error> {
    if delete_in == Some(Duration::ZERO) && report.has_same_reason(claim, "Launched") {
        lifetime::delete_claim(context, claim, Removal::LaunchTimeout, obstacle).await?;
        return Ok(Action::requeue(STALE_RETRY));
    }
    report.write(context, claim).await?;
    Ok(delete_in.map_or_else(Action::await_change, |time| Action::requeue(time.max(STALE_RETRY / 10))))
}

/// Whether the host only has yet to read or mark something.
fn is_passing_step(obstacle: &Obstacle) -> bool {
    matches!(obstacle, Obstacle::Failed(failure) | Obstacle::Unknown(failure) if failure.kind == FailureKind::Conflict)
}

async fn running(
    claim_context: ClaimContext<'_>,
    status: &MachineStatus,
    mut report: StatusBuilder,
) -> Result<Action, Error> {
    let ClaimContext { context, provider, claim, .. } = claim_context;
    // The price may not have been known when the machine was bought or taken over.
    let price = || provider.hourly_price(status.record.placement.as_ref()?);
    if let Some(price) = claim.hourly_cost().is_none().then(price).flatten() {
        let annotations = json!({HOURLY_COST_ANNOTATION: price.to_string()});
        metadata::patch(&context.client, claim, json!({"annotations": annotations})).await?;
        return Ok(Action::requeue(STALE_RETRY));
    }
    let mut labelled = None;
    if let Some(owned) = status.machine.as_ref().filter(|_| !report.is("Launched")) {
        match describe(&claim_context, owned, &mut report) {
            Err(failure) => report.set("Launched", waiting(claim, &Obstacle::Failed(failure), false)),
            Ok(labels) if labels.is_empty() => {}
            Ok(labels) => match metadata::patch(&context.client, claim, json!({"labels": labels})).await? {
                None => return Ok(Action::await_change()),
                patched => labelled = patched,
            },
        }
    }
    let claim = labelled.as_ref().unwrap_or(claim);
    if report.is("Launched") {
        // A one-node pool may replace its machine.
        report.status.provider_id.clone_from(&status.record.provider_id);
        drift::mark(&claim_context, status, &mut report);
        if !node::join(context, claim, status, &mut report).await? {
            return Ok(Action::requeue(STALE_RETRY / 10));
        }
    }
    report.write(context, claim).await?;
    Ok(Action::await_change())
}

/// `Launched` while something stands in the way.
pub(super) fn waiting(claim: &NodeClaim, obstacle: &Obstacle, has_nothing: bool) -> ConditionUpdate {
    let update = match obstacle {
        Obstacle::NoOffering(why) if why.is_over_budget() => {
            ConditionUpdate::warning(Failure::BUDGET_EXCEEDED, format!("{SOLD_OUT}: {why}"))
        }
        Obstacle::NoOffering(why @ NoOffering::Unavailable { .. }) => {
            ConditionUpdate::warning("InsufficientCapacity", format!("{SOLD_OUT}: {why}"))
        }
        Obstacle::NoOffering(why) => ConditionUpdate::warning("NoOffering", Failure::from(why.clone())),
        Obstacle::Failed(failure) | Obstacle::Unknown(failure) | Obstacle::Unwritable(failure) => {
            let is_word = failure.code.starts_with(|c: char| c.is_ascii_alphabetic())
                && failure.code.bytes().all(|byte| byte.is_ascii_alphanumeric());
            let reason = if is_word { &failure.code } else { "LaunchFailed" };
            match has_nothing && obstacle.is_permanent() {
                true => ConditionUpdate::warning(reason, failure),
                false => ConditionUpdate {
                    is_warning: failure.kind != FailureKind::Conflict,
                    ..ConditionUpdate::unknown(reason, failure)
                },
            }
        }
        Obstacle::OrderedElsewhere => ConditionUpdate::warning("OrderedElsewhere", obstacle),
        _ => ConditionUpdate::unknown("Launching", obstacle),
    };
    stays_false(claim, update)
}

fn launching(claim: &NodeClaim, message: String) -> ConditionUpdate {
    stays_false(claim, ConditionUpdate::unknown("Launching", message))
}

/// Once False, `Launched` stays so until there is a machine, so that its transition time says for how long.
fn stays_false(claim: &NodeClaim, update: ConditionUpdate) -> ConditionUpdate {
    let was_false =
        claim.condition("Launched").is_some_and(|condition| Status::of(condition) == Status::False);
    ConditionUpdate { status: if was_false { Status::False } else { update.status }, ..update }
}

/// Copies the machine's capacity to the claim's status, and returns the labels that the claim lacks.
fn describe(
    &ClaimContext { provider, claim, class, .. }: &ClaimContext<'_>,
    owned: &OwnedMachine,
    report: &mut StatusBuilder,
) -> Outcome<Pairs> {
    let class = class.clone()?;
    let listing = provider.listing(&class.spec.parameters_json())?;
    let mut shape = listing.item(&owned.placement).map(|item| item.shape()).unwrap_or_default();
    let mut labels = spec::labels(claim, &class, &listing).unwrap_or_default();
    // Karpenter holds a claim's labels against its NodePool's requirements, and takes a missing one for drift.
    if claim.has_node_pool() {
        labels.extend(shape.labels.clone());
    }
    shape.labels.extend(owned.labels.clone());
    let common = names::MACHINE_LABELS.iter().chain(&names::SIZE_LABELS);
    labels.extend(common.filter_map(|key| shape.labels.remove_entry(*key)));
    labels.retain(|key, _| !claim.labels().contains_key(key));

    let entry = |(name, amount): (&String, Quantity)| (name.clone(), Value::from(amount.to_string()));
    report.status.capacity = shape.capacity.iter().map(|(name, amount)| entry((name, *amount))).collect();
    report.status.allocatable = shape.allocatable().map(entry).collect();
    report.status.image_id.clone_from(&owned.image);
    report.set("Launched", ConditionUpdate::ok("Launched", format!("bought as {}", owned.placement)));
    Ok(labels)
}
