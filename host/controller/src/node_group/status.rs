//! What a NodeGroup says about itself.

use cloudplug_api::{FailureStatus, NodeGroup, NodeGroupStatus};
use cloudplug_fleet::{Conflict, GroupView, Hold, InstanceState, Provider};
use cloudplug_model::Failure;
use jiff::{SignedDuration, Timestamp};

use super::{cost, dry_run};
use crate::conditions::{self, ConditionUpdate, Conditions};
use crate::context::Context;

/// How often an unchanged group's `readAt` is updated, so that a large idle fleet does not write on every refresh.
const READ_AT_STEP: SignedDuration = SignedDuration::from_mins(5);

/// Writes the status of a group that the fleet has no view of. The last known sizes stay.
pub(super) async fn write_unserved(
    context: &Context,
    object: &NodeGroup,
    why: ConditionUpdate,
) -> Result<(), kube::Error> {
    let is_dry_run = context.provider(&object.spec.provider).is_some_and(|provider| provider.spec.dry_run);
    let recorded = dry_run::earlier_request(object).filter(|_| is_dry_run).map(|it| (dry_run::CONDITION, it));
    let updates = [("Ready", why)].into_iter().chain(recorded).collect();
    apply(context, object, object.status.clone().unwrap_or_default(), updates).await
}

pub(super) async fn write_missing(
    context: &Context,
    object: &NodeGroup,
    why: ConditionUpdate,
) -> Result<(), kube::Error> {
    let status = NodeGroupStatus { replicas: None, ready: None, ..object.status.clone().unwrap_or_default() };
    apply(context, object, status, vec![("Ready", why)]).await
}

/// A group that is another's has no size of its own, so the next host does not show it to Cluster Autoscaler.
pub(super) async fn write_conflict(
    context: &Context,
    object: &NodeGroup,
    conflict: &Conflict,
) -> Result<(), kube::Error> {
    let mut status = object.status.clone().unwrap_or_default();
    let mut ready = ConditionUpdate::pending("NotRead", conflict);
    if conflict.is_decided() {
        (status.replicas, status.ready, ready) = (None, None, ConditionUpdate::pending("Conflict", conflict));
    }
    apply(context, object, status, vec![("Ready", ready), ("Conflict", ConditionUpdate::conflict(conflict))])
        .await
}

pub(super) async fn write(
    context: &Context,
    provider: &Provider,
    object: &NodeGroup,
    view: &GroupView,
    shrinking: Option<ConditionUpdate>,
    others: Vec<(&'static str, ConditionUpdate)>,
) -> Result<(), kube::Error> {
    let before = object.status.clone().unwrap_or_default();
    let ready =
        view.staying().filter(|instance| instance.node.as_ref().is_some_and(|node| node.ready)).count()
            as u32;
    let (hourly_cost, unpriced) = cost::of(provider, object, view);
    let status = NodeGroupStatus {
        hourly_cost,
        unpriced,
        replicas: Some(view.target_size),
        ready: Some(ready),
        min_size: Some(view.min_size),
        max_size: view.max_size,
        placement: view.group.placement.clone(),
        node_template: view.template.as_deref().ok().map(Into::into),
        read_at: Timestamp::try_from(view.read_at).ok().map(conditions::at),
        last_failure: last_failure(view.failure.as_ref().or(view.stale.as_ref()), before.last_failure),
        ..Default::default()
    };
    let scaled = shrinking.unwrap_or_else(|| scaled(object, view, ready));
    let mut updates = vec![("Ready", readiness(view)), ("Scaled", scaled)];
    updates.extend(others);
    updates.extend(warnings(object, view));
    apply(context, object, status, updates).await
}

async fn apply(
    context: &Context,
    object: &NodeGroup,
    mut status: NodeGroupStatus,
    updates: Vec<(&'static str, ConditionUpdate)>,
) -> Result<(), kube::Error> {
    let before = NodeGroupStatus {
        journal: None,
        slots: None,
        order: None,
        ..object.status.clone().unwrap_or_default()
    };
    let telling = updates.iter().find(|(_, update)| !update.is_true()).or(updates.first());
    status.summary = telling.map(|(_, update)| update.reason.clone());
    let conditions = Conditions::new(object.metadata.generation, &before.conditions, updates);
    // The journal, the slots and the order have writers of their own.
    let status = NodeGroupStatus {
        conditions: conditions.list.clone(),
        journal: None,
        slots: None,
        order: None,
        ..status
    };

    let recent = match (&status.read_at, &before.read_at) {
        (Some(now), Some(then)) => now.0.duration_since(then.0) < READ_AT_STEP,
        (now, then) => now == then,
    };
    if recent && before == (NodeGroupStatus { read_at: before.read_at.clone(), ..status.clone() }) {
        return Ok(());
    }
    conditions.write(context, object, status).await
}

fn readiness(view: &GroupView) -> ConditionUpdate {
    // Report this even under a pause or a dry run, which is how a migration begins.
    if let Some(why) = &view.group.frozen {
        return ConditionUpdate::warning("Frozen", why);
    }
    match (&view.hold, &view.stale) {
        (Some(Hold::Frozen(why)), _) => ConditionUpdate::warning("Frozen", why),
        (_, Some(failure)) => {
            ConditionUpdate::warning("Stale", format!("the last good read is being served: {failure}"))
        }
        (Some(Hold::Paused), _) => ConditionUpdate::ok("Paused", "the group is read, but nothing is changed"),
        (Some(Hold::DryRun { .. }), _) => {
            ConditionUpdate::ok("DryRun", "the group is read, and changes are only recorded")
        }
        _ => ConditionUpdate::ok("Ready", "the group can be read and changed"),
    }
}

fn scaled(object: &NodeGroup, view: &GroupView, ready: u32) -> ConditionUpdate {
    let (target, bounds) = (view.target_size, view.min_size..=view.max_size.unwrap_or(u32::MAX));
    if let Some(replicas) = object.spec.replicas.filter(|replicas| !bounds.contains(replicas)) {
        let (side, bound) =
            if replicas < view.min_size { ("below", bounds.start()) } else { ("above", bounds.end()) };
        let message =
            format!("spec.replicas is {side} the group's limit of {bound} in the cloud; change one of them");
        return ConditionUpdate::warning("OutOfBounds", message);
    }
    if let Some(failure) = &view.failure {
        return ConditionUpdate::failed(failure);
    }
    let wanted = object.spec.replicas.unwrap_or(target);
    let message = format!("{ready} of {wanted} Node(s) are Ready");
    let settled = view.pending_writes == 0 && view.instances.len() == target as usize;
    match view.hold {
        _ if settled && ready == target && target == wanted => ConditionUpdate::ok("AtTarget", message),
        Some(Hold::Paused) => ConditionUpdate::pending("Paused", message),
        Some(Hold::DryRun { .. }) => ConditionUpdate::pending("DryRun", message),
        Some(Hold::Frozen(_)) => ConditionUpdate::pending("Frozen", message),
        _ => ConditionUpdate::pending("Scaling", message),
    }
}

/// Conditions that are present only while they have something to say.
fn warnings(object: &NodeGroup, view: &GroupView) -> Vec<(&'static str, ConditionUpdate)> {
    let mut warnings = Vec::new();
    let running = view.instances.iter().find(|instance| instance.state == InstanceState::Running);
    if let Some(example) = running.filter(|_| !view.matches_a_node()) {
        let message = format!(
            "no running machine matches a Node yet. If this lasts, compare {} with the Nodes' spec.providerID: \
             Cluster Autoscaler deletes machines that it cannot match",
            example.id
        );
        warnings.push(("NodesMatched", ConditionUpdate::pending("NoNodeMatches", message)));
    }
    if let Err(failure) = &view.template {
        let message = format!("Cluster Autoscaler cannot grow this group from zero: {failure}");
        warnings.push(("TemplateReady", ConditionUpdate::warning("NoTemplate", message)));
    }
    if let Some((wanted, limit)) =
        object.spec.max_size.zip(view.max_size).filter(|(wanted, limit)| wanted > limit)
    {
        let message =
            format!("spec.maxSize is {wanted}, but the cloud allows this group {limit}; raise it there");
        warnings.push(("MaxSizeInForce", ConditionUpdate::warning("CloudLimit", message)));
    }
    let (min, max) = (object.spec.min_size.unwrap_or(0), object.spec.max_size.unwrap_or(u32::MAX));
    if object.spec.replicas.is_none() && !(min..=max).contains(&view.target_size) {
        let message = format!(
            "its size of {} is outside minSize and maxSize, which only limit autoscaling; scale it, or change them",
            view.target_size
        );
        warnings.push(("WithinBounds", ConditionUpdate::warning("OutOfBounds", message)));
    }
    warnings
}

fn last_failure(failure: Option<&Failure>, before: Option<FailureStatus>) -> Option<FailureStatus> {
    let Some(failure) = failure else { return before };
    let same =
        before.filter(|before| before.code == failure.code_or_kind() && before.message == failure.message);
    Some(FailureStatus::new(failure, same.map_or_else(conditions::now, |before| before.since)))
}
