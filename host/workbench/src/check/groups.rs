//! Checks the lifecycle of a group that the check creates.

use std::time::Duration;

use cloudplug_model::{FailureKind, Group, GroupSpec, Outcome, Placement, Progress};
use tracing::info;

use super::cleanup::ResourceKind;
use super::context::{CheckResult, ended, kind_of};
use super::faults;
use super::resizing::Resizing;
use super::rules::{LISTED_AS_MADE, REFUSALS, REPEATABLE_WRITES};
use super::settle::Creation;
use super::writes::WriteCheck;
use crate::call::PluginCall;
use crate::client::PluginClient;

pub(super) async fn lifecycle(
    check: &WriteCheck<'_>,
    placement: &Placement,
    settle: Duration,
) -> CheckResult {
    let (context, workbench, client) = (check.context, check.context.workbench, &check.client);
    let key = workbench.key("g");
    let spec = GroupSpec {
        // Short, plain and beginning with a letter, which suits any cloud.
        name: format!("w{key}"),
        key,
        placement: placement.clone(),
        min_size: 1,
        max_size: 3,
        size: 1,
        parameters: workbench.parameters(),
        ..GroupSpec::default()
    };
    info!("making the group {}", spec.name);
    let id = make(check, &spec, settle).await?;
    let resizing = Resizing { check, owner: &check.owner, client, id: &id };
    let (small, _) = resizing.steady(1, "create-group").await?;
    repeat(check, &spec).await?;

    info!("resizing it");
    let group = resizing.grow_and_shrink(small, &[]).await?;

    info!("deleting it");
    let outcome = check.other_owner.delete_group(&group).await;
    let is_unharmed =
        context.retry_budget().for_a_read().retry(async || client.get_group(&id).await).await.is_ok();
    check.expect_refusal(&format!("delete-group {}", spec.name), &outcome, is_unharmed)?;
    faults::try_write(context, &check.owner, &PluginCall::DeleteGroup(group.clone()), None).await?;
    let get = async || client.get_group(&id).await.map(drop);
    let delete =
        async || check.watch(PluginCall::DeleteGroup(group.clone()), client.delete_group(&group)).await;
    check.delete((ResourceKind::Group, &id), delete, get).await
}

async fn create(check: &WriteCheck<'_>, client: &PluginClient, spec: &GroupSpec) -> Outcome<Progress> {
    check.tracker.track_create(ResourceKind::Group, &spec.key, &spec.name, client.create_group(spec)).await
}

/// The one group that is listed for the spec, if there is one yet.
async fn find(check: &WriteCheck<'_>, spec: &GroupSpec) -> CheckResult<Option<Group>> {
    let mut groups = check.context.read("list-groups", async || check.client.list_groups().await).await?;
    groups.retain(|group| {
        (group.key.as_ref() == Some(&spec.key) || group.name == spec.name)
            && check.tracker.claim(ResourceKind::Group, &spec.key, &group.id, true)
    });
    check.context.require(REPEATABLE_WRITES, groups.len() <= 1, || {
        format!("one key has made {} groups", groups.len())
    })?;
    Ok(groups.pop())
}

/// Returns the group's id.
async fn make(check: &WriteCheck<'_>, spec: &GroupSpec, settle: Duration) -> CheckResult<String> {
    let (context, name) = (check.context, &spec.name);
    check.tracker.expect(ResourceKind::Group, &spec.key, name);
    faults::try_write(context, &check.owner, &PluginCall::CreateGroup(spec.clone()), None).await?;
    let creation = Creation { check, kind: ResourceKind::Group, key: &spec.key, settle };
    let attempt = async |_| {
        check.watch(PluginCall::CreateGroup(spec.clone()), create(check, &check.client, spec)).await
    };
    let outcome = creation.retry(attempt).await?;
    check.follow(&check.client, "create-group", context.expect("create-group", outcome)?).await?;

    let group = context.until(async || find(check, spec).await).await?;
    let group =
        group.ok_or_else(|| context.violation(LISTED_AS_MADE, format!("list-groups never showed {name}")))?;
    context.require(LISTED_AS_MADE, group.name == *name && group.key.as_ref() == Some(&spec.key), || {
        let key = group.key.as_deref().unwrap_or("none");
        format!("{name} was made with the key {}, and is listed as {} with {key}", spec.key, group.name)
    })?;
    Ok(group.id)
}

async fn repeat(check: &WriteCheck<'_>, spec: &GroupSpec) -> CheckResult {
    let (context, restarted) = (check.context, check.context.client(&check.owner)?);
    let again = context.retry_budget().retry(async || create(check, &restarted, spec).await).await;
    context.verify(REPEATABLE_WRITES, again.is_ok(), || format!("repeated, create-group {}", ended(&again)));
    find(check, spec).await?;

    let rival = GroupSpec { key: context.workbench.key("h"), ..spec.clone() };
    let taken =
        context.retry_budget().for_a_read().retry(async || create(check, &restarted, &rival).await).await;
    context.require(REFUSALS, kind_of(&taken) == Some(FailureKind::Invalid), || {
        format!("for a name that a group with another key has, create-group {}", ended(&taken))
    })
}
