//! Tries resize and remove-members on a group that may not be changed: no write is sent.

use std::sync::Arc;

use cloudplug_model::Group;

use super::context::{CheckContext, CheckResult};
use super::faults;
use super::resizing::{expect_conflict, has_room};
use super::rules::{EXACT_CHANGES, STALE_WRITES};
use crate::call::PluginCall;
use crate::http::{FaultPlan, Fields, InjectedFault, Player};

/// The group is not the check's, so nothing leaves but the operations that the read functions have used on it.
pub(super) async fn rehearse(context: &CheckContext<'_>) -> CheckResult {
    for rule in [EXACT_CHANGES, STALE_WRITES] {
        context.untried(rule, "it needs a group that may be changed; name one with --spare-group");
    }
    let owner = &context.workbench.owner;
    let client = context.client(owner)?;
    let groups = context.read("list-groups", async || client.list_groups().await).await?;
    let Some(group) = groups
        .into_iter()
        .filter(|it| has_room(it, it.target_size + 2))
        .max_by_key(|group| group.target_size)
    else {
        context.note("no group is idle and has room for two more, so resize was not rehearsed");
        return Ok(());
    };
    context.note(
        "the plugin makes no groups, so resize and remove-members were only rehearsed, with no write sent",
    );
    let mut reads = Vec::new();
    for call in [
        PluginCall::Probe,
        PluginCall::ListGroups,
        PluginCall::GetGroup(group.id.clone()),
        PluginCall::ListMembers(group.clone()),
    ] {
        reads.extend(faults::watch(context, owner, &call).await?.1);
    }
    let reads = Arc::new(Player::new(reads));
    let members = context.read("list-members", async || client.list_members(&group).await).await?;
    let member = members.into_iter().next().filter(|_| group.target_size > group.min_size.unwrap_or(0));
    let writes = |group: Group| {
        let removal = member.clone().map(|member| PluginCall::RemoveMembers(group.clone(), vec![member]));
        [PluginCall::Resize(group.clone(), group.target_size + 1)].into_iter().chain(removal)
    };

    let (stale, mut is_whole) = (group.target_size + 1, member.is_some());
    for call in writes(Group { target_size: stale, ..group.clone() }) {
        let plan = FaultPlan::SpoilWrites {
            fault: InjectedFault::NoAnswer,
            known: Player::new(Vec::new()),
            only: Some(reads.clone()),
        };
        let (outcome, seen) = client.injector.under(plan, call.run(&client)).await;
        // The plugin may leave the comparison to the cloud.
        let is_conditional = seen.spoiled.first().is_some_and(|write| {
            write.headers.iter().any(|(name, value)| names_a_version(name, value))
                || Fields::of(write).has_value(&stale.to_string())
        });
        if seen.inconclusive || is_conditional {
            is_whole = false;
        } else {
            expect_conflict(context, &call, &outcome)?;
        }
    }
    if is_whole {
        context.tried(STALE_WRITES);
    }
    for call in writes(group) {
        faults::try_write(context, owner, &call, Some(reads.clone())).await?;
    }
    Ok(())
}

/// `If-Match: *` asks only that the group exists.
fn names_a_version(header: &str, value: &str) -> bool {
    header.eq_ignore_ascii_case("if-match") && !matches!(value.trim(), "" | "*")
}

#[cfg(test)]
mod tests {
    use super::names_a_version;

    #[test]
    fn a_wildcard_makes_no_write_conditional() {
        assert!(names_a_version("If-Match", "\"7\""));
        assert!(!names_a_version("If-Match", " *") && !names_a_version("Accept", "7"));
    }
}
