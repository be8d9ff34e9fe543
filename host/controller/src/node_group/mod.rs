//! The NodeGroup controller: hands the operator's decisions to the fleet, and reports back.

mod build;
mod cost;
mod create;
mod delete;
mod dry_run;
mod operation;
mod remember;
mod replace;
mod shrink;
mod status;

use std::sync::Arc;
use std::time::Duration;

use cloudplug_api::{DELETE_FINALIZER, NodeGroup};
use cloudplug_fleet::Provider;
use cloudplug_model::GroupPolicy;
use kube::ResourceExt;
use kube::runtime::controller::Action;
use serde_json::json;
use tracing::info;

use self::operation::GroupOperations;
pub(crate) use self::remember::{forget_if_gone, remember_all};
use crate::conditions::ConditionUpdate;
use crate::context::Context;
use crate::error::Error;
use crate::journal::{is_discovered, is_generated};
use crate::watch::DecodeFault;
use crate::{metadata, undecodable};

/// How often a group is reconciled during a creation or a deletion.
const STEP: Duration = Duration::from_secs(1);
const BLOCKED_STEP: Duration = Duration::from_secs(5);

pub(crate) async fn reconcile(object: Arc<NodeGroup>, context: Arc<Context>) -> Result<Action, Error> {
    let (object, context) = (&*object, &*context);
    if let Some(fault) = DecodeFault::of(object) {
        // Its journal cannot be written, so pause the group: Cluster Autoscaler must not try to correct it.
        let is_first = context.journal.names(&object.spec.key()).first() == object.metadata.name.as_ref();
        if let Some(group) = context.fleet.group(&object.spec.key().to_string()).filter(|_| is_first) {
            group.set_policy(GroupPolicy { paused: true, ..object.spec.policy() }).await;
        }
        return undecodable::report(context, object, "Ready", &fault).await;
    }
    let key = object.spec.key();
    let first = context.journal.names(&key).into_iter().next().filter(|first| *first != object.name_any());

    let (deleted, has_finalizer) =
        (metadata::is_deleted(object), metadata::has_finalizer(object, DELETE_FINALIZER));
    let guarded = delete::is_wanted(object) && first.is_none() && (!deleted || has_finalizer);
    // Once edited it holds the operator's decisions, which must outlast its Provider.
    let was_edited = is_discovered(object) && !is_generated(object);
    if guarded != has_finalizer || was_edited {
        let owners: Vec<_> =
            object.owner_references().iter().filter(|owner| owner.kind != "Provider").collect();
        let finalizers = metadata::finalizers(object, DELETE_FINALIZER, guarded);
        metadata::patch(
            &context.client,
            object,
            json!({"finalizers": finalizers, "ownerReferences": owners}),
        )
        .await?;
        return Ok(Action::await_change());
    }
    if let Some(provider) = context.fleet.provider(&key.provider).filter(|_| first.is_none()) {
        build::start(context, &provider, object);
    }
    if deleted && guarded {
        let Some(update) = delete::step(context, object).await? else {
            metadata::set_finalizer(&context.client, object, DELETE_FINALIZER, false).await?;
            return Ok(Action::await_change());
        };
        return in_progress(context, object, update).await;
    }

    if let Some(first) = first {
        if context.journal.is_superseded(object) {
            metadata::delete_unchanged(&context.client, object).await?;
            return Ok(Action::await_change());
        }
        let message =
            format!("NodeGroup {first} already stands for {key}; edit that one and delete this one");
        return unserved(context, object, ConditionUpdate::warning("Duplicate", message)).await;
    }
    let Some(provider) = context.fleet.provider(&key.provider) else {
        return unserved(context, object, ConditionUpdate::not_serving(&key.provider)).await;
    };
    match provider.group(&key.group) {
        Some(group) => serve(GroupOperations { context, provider: &provider, object }, &group).await,
        None => not_listed(context, object, &provider).await,
    }
}

async fn serve(operations: GroupOperations<'_>, group: &cloudplug_fleet::NodeGroup) -> Result<Action, Error> {
    let GroupOperations { context, provider, object } = operations;
    group.set_policy(object.spec.policy()).await;
    if context.groups.sync.check().is_ok() {
        let journal = object.status.as_ref().and_then(|status| status.journal.as_ref());
        group.observe_journal(journal.map_or(0, |ledger| ledger.sequence)).await;
    }
    if let Some(conflict) = group.conflict() {
        status::write_conflict(context, object, &conflict).await?;
        return Ok(Action::await_change());
    }
    let Some(view) = group.view() else {
        let waiting = || ConditionUpdate::pending("NotRead", "the group has not been read yet");
        let why = group.unread_reason().as_ref().map_or_else(waiting, ConditionUpdate::failed);
        return unserved(context, object, why).await;
    };
    // A new group is listed before its machines are made, and only the operation says why they were not.
    let forget_in = (!operations.forget().await?).then_some(STEP);
    let (shrinking, (replacing, replace_in)) = match context.synced_for_groups() {
        Ok(()) => (
            shrink::step(context, object, group).await,
            replace::step(context, provider, object, group, &view).await,
        ),
        Err(why) => {
            ((view.surplus > 0).then(|| (ConditionUpdate::not_synced(why), STEP)), (None, Some(BLOCKED_STEP)))
        }
    };
    shrink::clear_stale_taints(context, object, &view).await?;
    let (shrinking, shrink_in) = shrinking.unzip();
    let (recorded, preview_in) = dry_run::report(context, provider, object, &view).await;
    let next = [forget_in, shrink_in, replace_in, preview_in]
        .into_iter()
        .flatten()
        .min()
        .map_or_else(Action::await_change, Action::requeue);
    let others = [
        ("Created", object.spec.template.as_ref().map(|_| create::report(context, object, &view))),
        ("Replaced", replacing),
        ("Drifted", replace::drift(object, &view)),
        (dry_run::CONDITION, recorded),
    ];
    let others = others.into_iter().filter_map(|(kind, update)| Some((kind, update?))).collect();
    status::write(context, provider, object, &view, shrinking, others).await?;
    Ok(next)
}

async fn not_listed(context: &Context, object: &NodeGroup, provider: &Provider) -> Result<Action, Error> {
    let name = provider.name();
    if !provider.health().read {
        let message = format!("Provider {name} has not listed its groups yet");
        return unserved(context, object, ConditionUpdate::pending("NotRead", message)).await;
    }
    if let Some(template) =
        object.spec.template.as_ref().filter(|_| object.metadata.deletion_timestamp.is_none())
    {
        let update = create::step(&GroupOperations { context, provider, object }, template);
        return in_progress(context, object, update).await;
    }
    if holds_nothing(object) {
        if metadata::delete_unchanged(&context.client, object).await? {
            info!(name = object.name_any(), "deleted the NodeGroup of a group that is gone");
        }
        return Ok(Action::await_change());
    }
    let message = format!(
        "Provider {name} lists no group {}; check the name and the Provider's config, or give a template",
        object.spec.group
    );
    status::write_missing(context, object, ConditionUpdate::warning("GroupNotFound", message)).await?;
    Ok(Action::await_change())
}

async fn unserved(context: &Context, object: &NodeGroup, why: ConditionUpdate) -> Result<Action, Error> {
    status::write_unserved(context, object, why).await?;
    Ok(Action::await_change())
}

async fn in_progress(
    context: &Context,
    object: &NodeGroup,
    update: ConditionUpdate,
) -> Result<Action, Error> {
    let next = next_step(&update);
    unserved(context, object, update).await.map(|_| next)
}

fn next_step(update: &ConditionUpdate) -> Action {
    Action::requeue(if update.is_warning { BLOCKED_STEP } else { STEP })
}

/// The host made it, nobody has edited it, and its journal is empty.
fn holds_nothing(object: &NodeGroup) -> bool {
    let journal = object.status.as_ref().and_then(|status| status.journal.as_ref());
    is_generated(object)
        && journal.is_none_or(|journal| journal.writes.is_empty() && journal.joined.is_empty())
}
