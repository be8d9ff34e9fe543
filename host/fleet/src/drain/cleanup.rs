//! Takes our marks off the Nodes whose drain has lost its reason, whichever object was deleted meanwhile.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use cloudplug_model::GroupKey;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::cluster::DrainNode;
use super::drainer::Drainer;
use super::progress::DrainProgress;
use crate::fleet::Fleet;
use crate::group::{Hold, Instance};

const INTERVAL: Duration = Duration::from_secs(5);
/// How long the marks stay on a Node that has no owner, if its machine's deletion may already be under way.
const DELETION_TIME: Duration = Duration::from_mins(5);

/// The reasons for a drain that only the cluster's objects show.
#[derive(Debug, Default)]
pub struct DrainReasons {
    /// The names of the claims that are being deleted, and their provider IDs in lower case.
    pub claims: HashSet<String>,
    /// The groups that are being deleted with their NodeGroups.
    pub groups: HashSet<GroupKey>,
    /// A group that may be shrinking has not been read yet, so its Nodes are unknown.
    pub has_unread_group: bool,
}

enum Reason {
    Stands,
    Ended,
    NoOwner,
}

/// Runs for ever. `reasons` gives None while it cannot tell.
pub async fn remove_stray_marks(
    fleet: &Fleet,
    drainer: &Drainer,
    reasons: impl Fn() -> Option<DrainReasons>,
) {
    let mut ownerless_since = HashMap::new();
    loop {
        sleep(INTERVAL).await;
        drainer.prune();
        let (before, mut known) = (std::mem::take(&mut ownerless_since), None);
        for name in drainer.cluster.marked_nodes() {
            let Some(node) = drainer.node(&name) else { continue };
            known = known.or_else(&reasons).filter(|_| fleet.registry.nodes.read().check_current().is_ok());
            let Some(reasons) = &known else { break };
            match reason(fleet, reasons, &node) {
                Reason::Stands => continue,
                Reason::Ended => {}
                Reason::NoOwner => {
                    let since = before.get(&node.uid).copied().unwrap_or_else(Instant::now);
                    ownerless_since.insert(node.uid.clone(), since);
                    let may_be_going =
                        matches!(drainer.progress(&node), None | Some(DrainProgress::Drained { .. }));
                    if may_be_going && since.elapsed() < DELETION_TIME {
                        continue;
                    }
                }
            }
            if let Err(error) = drainer.unmark(&node).await {
                warn!(node = name, %error, "cannot take the marks of a drain off");
            }
            // A new drain may have begun meanwhile.
            known = None;
        }
    }
}

fn reason(fleet: &Fleet, reasons: &DrainReasons, node: &DrainNode) -> Reason {
    if node.claim.iter().chain([&node.provider_id.to_ascii_lowercase()]).any(|id| reasons.claims.contains(id))
    {
        return Reason::Stands;
    }
    let Some(view) = fleet.group_of(&node.provider_id).and_then(|group| group.view()) else {
        return if reasons.has_unread_group { Reason::Stands } else { Reason::NoOwner };
    };
    let is_leaving = view.departing.contains(&node.provider_id);
    let is_replaced = |it: &Instance| it.id == node.provider_id && view.replacement_of(it).is_some();
    if is_leaving
        || view.instances.iter().any(is_replaced)
        || view.removal.above_pin > 0
        || matches!(view.hold, Some(Hold::Paused | Hold::DryRun { .. }))
        || reasons.groups.contains(&view.key)
    {
        return Reason::Stands;
    }
    Reason::Ended
}
