//! Deletes a group that the host made, after draining it, when its NodeGroup is deleted under `deletionPolicy: Delete`.

use std::time::SystemTime;

use cloudplug_api::{DeletionPolicy, NodeGroup};
use cloudplug_fleet::{GroupRequest, GroupView, OrderStatus};
use cloudplug_model::GroupPolicy;

use super::create;
use super::operation::GroupOperations;
use crate::conditions::{self, ConditionUpdate};
use crate::context::Context;
use crate::drain;

const WAY_OUT: &str = "to keep the group instead, set deletionPolicy: Retain";

pub(super) fn is_wanted(object: &NodeGroup) -> bool {
    object.spec.deletion_policy == DeletionPolicy::Delete && object.spec.template.is_some()
}

/// Takes the next step, and says how it stands. None once the NodeGroup may go.
pub(super) async fn step(
    context: &Context,
    object: &NodeGroup,
) -> Result<Option<ConditionUpdate>, kube::Error> {
    let keep = async |why: &str| {
        let update =
            ConditionUpdate::warning("Retained", format!("the group stays in the cloud, since {why}"));
        conditions::record(context, object, "Delete", &update).await;
        Ok(None)
    };
    if context.group_crd.is_being_deleted(&context.client).await? {
        return keep("the NodeGroup CRD is being deleted").await;
    }
    if let Err(why) = context.synced_for_groups() {
        return Ok(Some(ConditionUpdate::not_synced(why)));
    }
    let name = &object.spec.provider;
    let Some(provider) = context.fleet.provider(name) else {
        let message = format!("Provider {name} must be serving for the group to be deleted; {WAY_OUT}");
        return Ok(Some(ConditionUpdate::warning("ProviderNotServing", message)));
    };
    let operations = GroupOperations { context, provider: &provider, object };
    let waiting = |message: &str| Ok(Some(ConditionUpdate::pending("Deleting", message)));

    let Some(group) = provider.group(&object.spec.group) else {
        if provider.is_building(&object.spec.group) {
            return waiting("the group has not been read yet");
        }
        let being_made = operations.latest().is_none_or(|order| order.placement.is_some());
        if being_made && matches!(operations.follow(), OrderStatus::Open) {
            return waiting("waiting to see whether the cloud still makes the group");
        }
        // The time is cut to whole seconds, so the deletion came up to one later.
        let asked = object.metadata.deletion_timestamp.as_ref().map(|time| SystemTime::from(time.0));
        if provider.listed_at() > asked.map(|time| time + std::time::Duration::from_secs(1)) {
            return Ok(None);
        }
        return match provider.health().failure {
            Some(failure) => Ok(Some(ConditionUpdate::failed(&failure))),
            None => waiting("waiting for the next listing to confirm that the group is gone"),
        };
    };
    group.set_policy(GroupPolicy { paused: true, ..object.spec.policy() }).await;
    if let Some(conflict) = group.conflict() {
        return Ok(Some(ConditionUpdate::warning("Conflict", format!("{conflict}; {WAY_OUT}"))));
    }
    let Some(view) = group.view() else { return waiting("the group has not been read yet") };
    if !create::made_it(context, object, &view) {
        return keep("this Provider did not make it").await;
    }
    // Unless the owner mark is this cluster's alone, another cluster may have made the group under the same key.
    if !view.is_attached && !context.has_default_owner(name) {
        return keep("it was neither made nor grown from this cluster, and has had no Node here").await;
    }
    if object.spec.paused || provider.is_paused() {
        return Ok(Some(ConditionUpdate::pending(
            "Paused",
            "the group will be deleted when spec.paused is unset",
        )));
    }
    if provider.is_dry_run() {
        let message =
            format!("would drain and delete the group, with its {} machine(s); {WAY_OUT}", view.target_size);
        return Ok(Some(ConditionUpdate::pending("DryRun", message)));
    }
    if operations.latest().is_some_and(|order| order.placement.is_none()) {
        match operations.follow() {
            OrderStatus::Refused(failure) => {
                return Ok(Some(ConditionUpdate::warning(failure.kind.as_str(), failure)));
            }
            OrderStatus::Open => return waiting("the cloud is deleting the group"),
            OrderStatus::Clear => {}
        }
    }
    if let Some(obstacle) = obstacle(&view) {
        return Ok(Some(obstacle));
    }
    match drain::drain_all(context, object, &view).await {
        Some((update, _)) => Ok(Some(update)),
        None => {
            operations.send(GroupRequest::Delete(view.group.clone()));
            waiting("the cloud is deleting the group")
        }
    }
}

/// Why we cannot be sure which Nodes would go with the group.
fn obstacle(view: &GroupView) -> Option<ConditionUpdate> {
    let lost = view.instances.iter().filter(|it| it.machine.is_none()).find_map(|it| it.node.as_ref());
    let lost = lost.map(|node| {
        format!(
            "the cloud does not list the machine of the Ready Node {}; if it is gone, delete the Node",
            node.name
        )
    });
    let (reason, cause) = match (&view.stale, view.group.frozen.as_ref().or(lost.as_ref())) {
        (Some(failure), _) => ("Stale", format!("the group cannot be read: {failure}")),
        (_, Some(why)) => ("Frozen", why.clone()),
        _ => return None,
    };
    Some(ConditionUpdate::warning(reason, format!("{cause}; {WAY_OUT}")))
}
