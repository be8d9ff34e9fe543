//! The `DryRun` condition: what would have been done to a group.

use std::time::Duration;

use cloudplug_api::NodeGroup;
use cloudplug_fleet::{DeclinedIncrease, GroupView, Hold, Provider};
use cloudplug_model::text;
use jiff::Timestamp;

use crate::conditions::{self, ConditionUpdate};
use crate::context::Context;

pub(super) const CONDITION: &str = "DryRun";
const AUTOSCALER_REASON: &str = "WouldScaleUp";
/// Which Nodes would go depends on their pods, which the host does not watch.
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
    let growth = |count: u32| {
        let (from, to) = (view.target_size, view.target_size.saturating_add(count));
        let each = view.group.placement.as_ref().map_or(String::new(), |placement| {
            let price = text::price(provider.hourly_price(placement), provider.traits().currency.as_deref());
            format!(", each new machine being {placement} {price}")
        });
        format!("would grow from {from} to {to}{each}")
    };
    let update = match (replicas, view.declined_increase) {
        (Some(pin), _) if pin > view.target_size => {
            Some(ConditionUpdate::ok("WouldGrow", growth(pin - view.target_size)))
        }
        (Some(pin), _) if pin < view.target_size => {
            return (Some(shrinkage(context, view, pin).await), Some(PREVIEW_INTERVAL));
        }
        (Some(_), _) => None,
        (None, Some(DeclinedIncrease { at, delta })) => {
            let at = conditions::at(Timestamp::try_from(at).unwrap_or_default()).0;
            Some(ConditionUpdate::ok(
                AUTOSCALER_REASON,
                format!("{}, as Cluster Autoscaler asked at {at}", growth(delta)),
            ))
        }
        // An earlier host may have been asked.
        (None, None) => (object.status.iter().flat_map(|status| &status.conditions))
            .find(|it| it.type_ == CONDITION && it.reason == AUTOSCALER_REASON)
            .map(|it| ConditionUpdate::ok(AUTOSCALER_REASON, &it.message)),
    };
    (update, None)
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
