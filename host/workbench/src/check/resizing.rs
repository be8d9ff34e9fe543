//! Grows a group and shrinks it again: one that the check made, or a spare one of the Provider's.

use cloudplug_model::{FailureKind, Group, Machine, MachineState, Outcome, Progress};
use tracing::info;

use super::context::{CheckContext, CheckResult, ended, kind_of};
use super::rules::{EXACT_CHANGES, STALE_WRITES};
use super::writes::WriteCheck;
use super::{faults, reads};
use crate::Error;
use crate::call::{PluginCall, group_named};
use crate::client::PluginClient;
use crate::error::clean;

/// With fewer, a removal cannot take the wrong one.
const MIN_MEMBERS: u32 = 2;

pub(super) struct Resizing<'a> {
    pub check: &'a WriteCheck<'a>,
    pub owner: &'a str,
    pub client: &'a PluginClient,
    pub id: &'a str,
}

/// Only machines that the check has added are named for removal.
pub(super) async fn on_spare_group(check: &WriteCheck<'_>, name: &str) -> CheckResult {
    let (context, owner) = (check.context, &check.context.workbench.owner);
    let client = context.client(owner)?;
    let group = context.set_up(group_named(&client, name).await)?;
    let most = grown_size(&group) + 1;
    if !has_room(&group, most) || group.min_size.is_some_and(|min| group.target_size < min) {
        return context.set_up(Err(Error::usage(format!(
            "the spare group {name} must be idle, not frozen, within its limits, and allowed to grow to {most}"
        ))));
    }
    let resizing = Resizing { check, owner, client: &client, id: &group.id };
    let (small, members) = resizing.steady(group.target_size, "no change").await?;
    info!("resizing the spare group {}", clean(&small.name));
    check.tracker.set_grown(Some(&small));
    resizing.grow_and_shrink(small, &members).await?;
    check.tracker.set_grown(None);
    Ok(())
}

pub(super) fn has_room(group: &Group, size: u32) -> bool {
    group.frozen.is_none() && !group.busy && group.max_size.is_none_or(|max| size <= max)
}

fn grown_size(group: &Group) -> u32 {
    MIN_MEMBERS.max(group.target_size + 1)
}

impl Resizing<'_> {
    /// Returns the group at its first size. The `protected` members must be there throughout.
    pub async fn grow_and_shrink(&self, small: Group, protected: &[Machine]) -> CheckResult<Group> {
        let (context, client, size) = (self.check.context, self.client, grown_size(&small));
        let resize = async |group: &Group| {
            self.watch(PluginCall::Resize(group.clone(), size), client.resize(group, size)).await
        };
        self.change("resize", resize).await?;
        let (large, members) = self.steady(size, &format!("resize to {size}")).await?;
        let lost = without(protected, &members);
        context
            .require(EXACT_CHANGES, lost.is_empty(), || format!("resize to {size} took {}", ids(&lost)))?;

        let removable = without(&members, protected);
        let first = Vec::from_iter(removable.first().cloned());
        let writes = |group: &Group| {
            [
                PluginCall::Resize(group.clone(), size + 1),
                PluginCall::RemoveMembers(group.clone(), first.clone()),
            ]
        };
        for call in writes(&small) {
            expect_conflict(context, &call, &call.run(client).await)?;
        }
        context.tried(STALE_WRITES);
        let _ = reads::group_under_faults(context, self.owner, &large).await;
        for call in writes(&large) {
            faults::try_write(context, self.owner, &call, None).await?;
        }

        let (mut group, mut members) = (large, members);
        for (member, size) in removable.into_iter().zip((small.target_size..size).rev()) {
            let named = vec![member];
            let kept = without(&members, &named);
            let remove = async |group: &Group| {
                let call = PluginCall::RemoveMembers(group.clone(), named.clone());
                self.watch(call, client.remove_members(group, &named)).await
            };
            self.change("remove-members", remove).await?;
            (group, members) = self.steady(size, "remove-members").await?;
            context.require(EXACT_CHANGES, without(&kept, &members).is_empty(), || {
                format!("after {} was removed, {} is left, not {}", ids(&named), ids(&members), ids(&kept))
            })?;
        }
        context.tried(EXACT_CHANGES);
        Ok(group)
    }

    async fn watch<T>(&self, call: PluginCall, write: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        faults::watch_write(self.check.context, (self.owner, self.client), call, write).await
    }

    /// Each try starts from a fresh read, as the host's do.
    async fn change(&self, name: &str, write: impl AsyncFn(&Group) -> Outcome<Progress>) -> CheckResult {
        let (context, client) = (self.check.context, self.client);
        let attempt = async || write(&reads::readable(client.get_group(self.id).await?)?).await;
        let outcome = context.retry_budget().retry(attempt).await;
        self.check.follow(client, name, context.expect(name, outcome)?).await
    }

    /// Waits until the group is idle, with `size` members that all run.
    pub async fn steady(&self, size: u32, after: &str) -> CheckResult<(Group, Vec<Machine>)> {
        let (context, client) = (self.check.context, self.client);
        let read = async || {
            let get = async || reads::readable(client.get_group(self.id).await?);
            let group = context.read("get-group", get).await?;
            Ok((context.read("list-members", async || client.list_members(&group).await).await?, group))
        };
        let look = async || {
            let (members, group) = read().await?;
            let all_run =
                members.len() == size as usize && members.iter().all(|it| it.state == MachineState::Running);
            Ok((all_run && group.target_size == size && !group.busy).then_some((group, members)))
        };
        if let Some(steady) = context.until(look).await? {
            return Ok(steady);
        }
        let (members, group) = read().await?;
        if let Some(problem) = group.problem {
            return context.expect(format!("the group {}", group.name), Err(problem));
        }
        let (target, count) = (group.target_size, members.len());
        let seen = format!("its target is {target}, and it has {count} members");
        Err(context.violation(
            EXACT_CHANGES,
            format!("after {after}, the group never came to rest at {size}: {seen}"),
        ))
    }
}

pub(super) fn expect_conflict<T>(
    context: &CheckContext<'_>,
    call: &PluginCall,
    outcome: &Outcome<T>,
) -> CheckResult {
    context.require(STALE_WRITES, kind_of(outcome) == Some(FailureKind::Conflict), || {
        format!("given a target that is no longer the cloud's, {call} {}", ended(outcome))
    })
}

fn without(machines: &[Machine], others: &[Machine]) -> Vec<Machine> {
    machines.iter().filter(|machine| others.iter().all(|other| other.id != machine.id)).cloned().collect()
}

fn ids(machines: &[Machine]) -> String {
    Vec::from_iter(machines.iter().map(|it| &*it.id)).join(", ")
}
