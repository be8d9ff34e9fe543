//! What a group costs, by the catalog.

use cloudplug_api::NodeGroup;
use cloudplug_fleet::{GroupView, Provider};
use cloudplug_model::PurchaseStage;

/// The hourly cost of the machines that have a price, and how many have none. No cost is given if all lack one.
pub(super) fn of(provider: &Provider, object: &NodeGroup, view: &GroupView) -> (Option<f64>, Option<u32>) {
    // A built group's machines may each be of another type.
    let machines = match object.status.as_ref().and_then(|status| status.slots.as_ref()) {
        Some(slots) => {
            let bought = slots.purchases.iter().filter(|it| it.stage != PurchaseStage::Open && !it.leaving);
            bought.map(|purchase| (purchase.placement.as_ref(), 1)).collect()
        }
        None => vec![(view.group.placement.as_ref(), view.purchased)],
    };
    let (mut cost, mut priced, mut unpriced) = (0.0, 0, 0);
    for (placement, count) in machines {
        match placement.and_then(|placement| provider.hourly_price(placement)) {
            Some(price) => (cost, priced) = (cost + price * f64::from(count), priced + count),
            None => unpriced += count,
        }
    }
    (
        (priced > 0 || unpriced == 0).then(|| (cost * 1e4).round() / 1e4),
        Some(unpriced).filter(|count| *count > 0),
    )
}
