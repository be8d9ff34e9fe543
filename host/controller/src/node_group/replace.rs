//! Has the fleet replace a group's Nodes, and reports that and their drift as conditions.

use std::time::Duration;

use cloudplug_api::{self as api, REPLACE_ANNOTATION};
use cloudplug_fleet::{
    GroupView, Hold, NodeGroup, Provider, ReplaceProgress, ReplacementPolicy, RollingUpdate,
};
use kube::ResourceExt;

use crate::conditions::ConditionUpdate;
use crate::context::Context;
use crate::drain;

/// Takes the next step. Returns the `Replaced` condition while a Node is due, and when to come back.
pub(super) async fn step(
    context: &Context,
    provider: &Provider,
    object: &api::NodeGroup,
    group: &NodeGroup,
    view: &GroupView,
) -> (Option<ConditionUpdate>, Option<Duration>) {
    let policy = policy(object, view);
    let step = context.replacer.step(provider, group, &policy).await;
    if matches!(view.hold, Some(Hold::DryRun { .. })) {
        let due = context.replacer.preview(provider, view, &policy);
        let plan = due.first().map(|(node, reason)| {
            format!("would replace {} Node(s), first {node}, since {reason}", due.len())
        });
        return (plan.map(|plan| ConditionUpdate::pending("DryRun", plan)), None);
    }
    let update = step.progress.map(|(node, reason, progress)| {
        let what = format!("Node {node} is to be replaced, since {reason}");
        match progress {
            ReplaceProgress::Queued => {
                ConditionUpdate::pending("Queued", format!("{what}; it waits for its turn"))
            }
            ReplaceProgress::AtMaximum => ConditionUpdate::warning(
                "AtMaximum",
                format!(
                    "{what}, but the group has no room for a new machine; raise its maximum in the cloud"
                ),
            ),
            ReplaceProgress::NeedsConfirmation => ConditionUpdate::warning(
                "DeletionsHeld",
                format!("{what}, but too many are due at once; see cloudplug machines {}", provider.name()),
            ),
            ReplaceProgress::AwaitingSuccessor => ConditionUpdate::pending(
                "AwaitingNewNode",
                format!("{what}; it stays until a new Node is Ready"),
            ),
            ReplaceProgress::Draining(progress) => drain::group_condition(progress, "Draining", &what),
            ReplaceProgress::Refused(refusal) => {
                ConditionUpdate::warning("ReplacementRefused", format!("{what}, but {refusal}"))
            }
        }
    });
    (update, step.again_in)
}

fn policy(object: &api::NodeGroup, view: &GroupView) -> ReplacementPolicy {
    let names = object.annotations().get(REPLACE_ANNOTATION).map_or("", String::as_str);
    let size = object.spec.replicas.unwrap_or(view.target_size);
    let limits = object.spec.update_strategy.as_ref().and_then(|strategy| strategy.rolling_limits(size));
    ReplacementPolicy {
        requested: names.split(',').flat_map(str::split_whitespace).map(str::to_owned).collect(),
        rolling_update: limits
            .map(|(max_surge, max_unavailable)| RollingUpdate { max_surge, max_unavailable }),
        repair_after: object.spec.repair_time(),
        drain_timeout: object.spec.drain_timeout(),
    }
}

/// The `Drifted` condition, while any machine differs from the template.
pub(super) fn drift(object: &api::NodeGroup, view: &GroupView) -> Option<ConditionUpdate> {
    let first = view.drifted().next()?;
    let example = first.node.as_ref().map_or(&first.id, |node| &node.name);
    let outlook = match policy(object, view).rolling_update {
        Some(_) => "spec.updateStrategy replaces them",
        None => "set spec.updateStrategy to replace them",
    };
    let message = format!(
        "{} machine(s) differ from the template, such as {example}; {outlook}",
        view.drifted().count()
    );
    Some(ConditionUpdate::ok("TemplateChanged", message))
}
