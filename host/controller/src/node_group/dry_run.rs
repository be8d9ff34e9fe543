//! The `DryRun` condition: what would have been done to a group.

use std::time::Duration;

use cloudplug_api::NodeGroup;
use cloudplug_fleet::{DeclinedIncrease, GroupView, Hold, NO_PARAMETERS, Provider};
use cloudplug_model::{MAX_GROUP_SIZE, Placement, text};
use jiff::Timestamp;

use crate::conditions::{self, ConditionUpdate};
use crate::context::Context;

pub(super) const CONDITION: &str = "DryRun";
const AUTOSCALER_REASON: &str = "WouldScaleUp";
/// A preview depends on pods, the budget and the time, none of which wakes the reconciler.
const PREVIEW_INTERVAL: Duration = Duration::from_secs(30);
const MAX_NODES_NAMED: usize = 50;

/// The condition while there is something to record, and when to look again.
pub(super) async fn report(
    context: &Context,
    provider: &Provider,
    object: &NodeGroup,
    view: &GroupView,
) -> (Option<ConditionUpdate>, Option<Duration>) {
    let Some(Hold::DryRun { replicas }) = view.hold else { return (None, None) };
    let allowed = view.min_size..=view.max_size.unwrap_or(MAX_GROUP_SIZE);
    let growth = |count: u32| {
        let each = view.group.placement.as_ref().map(|it| purchase(provider, NO_PARAMETERS, it, count));
        let (from, to) = (view.target_size, view.target_size.saturating_add(count));
        format!("would grow from {from} to {to}{}", each.unwrap_or_default())
    };
    let resizing = match (replicas, view.declined_increase) {
        (Some(pin), _) if !allowed.contains(&pin) || pin == view.target_size => None,
        (Some(pin), _) if pin > view.target_size => {
            Some(ConditionUpdate::ok("WouldGrow", growth(pin - view.target_size)))
        }
        (Some(pin), _) => Some(shrinkage(context, view, pin).await),
        (None, Some(DeclinedIncrease { at, delta })) => {
            let at = conditions::at(Timestamp::try_from(at).unwrap_or_default()).0;
            Some(ConditionUpdate::ok(
                AUTOSCALER_REASON,
                format!("{}, as Cluster Autoscaler asked at {at}", growth(delta)),
            ))
        }
        (None, None) => earlier_request(object),
    };
    (resizing, Some(PREVIEW_INTERVAL))
}

/// What Cluster Autoscaler asked of an earlier host. Nothing else could be worked out again after a restart.
pub(super) fn earlier_request(object: &NodeGroup) -> Option<ConditionUpdate> {
    let mut conditions = object.status.iter().flat_map(|status| &status.conditions);
    let recorded = conditions.find(|it| it.type_ == CONDITION && it.reason == AUTOSCALER_REASON)?;
    Some(ConditionUpdate::ok(AUTOSCALER_REASON, &recorded.message))
}

/// The end of a sentence about buying `count` machines.
pub(super) fn purchase(provider: &Provider, parameters: &str, placement: &Placement, count: u32) -> String {
    let price = text::price(provider.hourly_price(placement), provider.traits().currency.as_deref());
    let room = provider.budget_room(parameters, placement).filter(|room| *room < count);
    let cap = room.map(|room| format!(" (spec.budget has room for {room})")).unwrap_or_default();
    format!(", each new machine being {placement} {price}{cap}")
}

async fn shrinkage(context: &Context, view: &GroupView, pin: u32) -> ConditionUpdate {
    let nodes = match context.shrinker.preview(view).await {
        Ok(nodes) if nodes.is_empty() => "it has no machine to remove".to_owned(),
        Ok(nodes) => {
            let more = if nodes.len() > MAX_NODES_NAMED { " and more" } else { "" };
            format!(
                "it would drain and remove {}{more}",
                nodes[..nodes.len().min(MAX_NODES_NAMED)].join(", ")
            )
        }
        Err(error) => format!("which Nodes would go is not known yet: {error}"),
    };
    ConditionUpdate::ok("WouldShrink", format!("would shrink from {} to {pin}: {nodes}", view.target_size))
}
