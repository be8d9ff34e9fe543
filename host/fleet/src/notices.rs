//! Reads a Provider's interruption notices, and matches them with its machines.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use cloudplug_model::{Failure, FailureKind, Notice, NoticeKind, Placement};
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use crate::client::{CloudClient, Interruption, Interruptions};
use crate::group::GroupView;
use crate::machines::MachineManager;
use crate::registry::Change;

/// While there are spot machines, notices are read this many times in a refresh interval. Clouds give two minutes.
const SPOT_READS: u32 = 3;
/// The refresh intervals between reads without spot machines, and after a failure that will not pass by itself.
const IDLE_AGE: u32 = 2;
const REFUSED_AGE: u32 = 20;
/// How long a machine is taken to have if its reclaim comes with no deadline.
const DEFAULT_WARNING: Duration = Duration::from_mins(2);

/// Runs for ever. `views` gives the Provider's groups.
pub(crate) async fn watch(
    client: &CloudClient,
    manager: &MachineManager,
    views: impl Fn() -> Vec<Arc<GroupView>>,
) {
    let mut last_read = None;
    loop {
        let interval = client.refresh_interval();
        sleep(interval / SPOT_READS).await;
        if !client.capabilities().notices {
            publish(client, &[], Interruptions { known: Some(HashMap::new()), ..Default::default() });
            continue;
        }
        let (views, snapshot) = (views(), manager.snapshot().ok());
        let singles = snapshot.iter().flat_map(|snapshot| &snapshot.machines);
        let singles = singles.filter_map(|it| Some((it.machine.provider_id.as_ref()?, Some(&it.placement))));
        let members = views.iter().flat_map(|view| {
            let with_nodes = view.instances.iter().filter(|instance| instance.node.is_some());
            with_nodes.map(|instance| (&instance.id, view.group.placement.as_ref()))
        });
        // A built group's machines are in both, and the listing knows their placements better.
        let machines: Vec<_> = members.chain(singles).collect();
        if machines.is_empty() {
            let known = client.interruptions.read().known.clone();
            publish(client, &[], Interruptions { known, ..Default::default() });
            last_read = None;
            continue;
        }
        let age = match &client.interruptions.read().failure {
            Some(failure) if !failure.kind.is_retryable() => REFUSED_AGE,
            _ if machines.iter().any(|(_, placement)| is_spot(*placement)) => 0,
            _ => IDLE_AGE,
        };
        let revision = client.revision();
        let is_recent = |(by, at): (_, Instant)| by == revision && at.elapsed() < interval * age;
        if last_read.is_some_and(is_recent) {
            continue;
        }
        let next = match client.call(|cloud| async move { cloud.list_notices().await }).await {
            Ok(notices) => match_notices(client, notices, &machines),
            Err(failure) => {
                warn!(kind = failure.kind.as_str(), %failure, "cannot list the interruption notices");
                Interruptions { failure: Some(failure), ..client.interruptions.read().clone() }
            }
        };
        last_read = Some((revision, Instant::now()));
        publish(client, &views, next);
    }
}

fn is_spot(placement: Option<&Placement>) -> bool {
    placement.is_some_and(|placement| placement.capacity_type == Placement::SPOT)
}

fn match_notices(
    client: &CloudClient,
    notices: Vec<Notice>,
    machines: &[(&String, Option<&Placement>)],
) -> Interruptions {
    let machines = machines.iter().filter(|_| !notices.is_empty());
    let placements: HashMap<_, _> =
        machines.map(|(id, placement)| (id.to_ascii_lowercase(), *placement)).collect();
    let before = client.interruptions.read().known.clone().unwrap_or_default();
    let mut known = HashMap::new();
    for Notice { provider_id, kind, deadline, code } in notices {
        let id = provider_id.to_ascii_lowercase();
        let placement = placements.get(&id).copied().flatten();
        let earlier = before.get(&id);
        if earlier.is_none() && placements.contains_key(&id) {
            info!(provider_id, code, "the cloud will interrupt a machine");
        }
        let assumed = || {
            let now = (client.registry.environment.now)();
            earlier.and_then(Interruption::reclaimed_at).unwrap_or(now + DEFAULT_WARNING)
        };
        let deadline = deadline.or_else(|| (kind == NoticeKind::Reclaim).then(assumed));
        let interruption = Interruption { kind, deadline, code, is_spot: is_spot(placement) };
        if let Some(placement) = placement.filter(|_| interruption.is_routine()) {
            let message = "the cloud is taking such a machine back";
            client.note_shortage(
                placement,
                &Failure::new(FailureKind::InsufficientCapacity, "Reclaimed", message),
            );
        }
        known.insert(id, interruption);
    }
    let matched = known.keys().filter(|id| placements.contains_key(*id)).count();
    Interruptions { matched, unmatched: known.len() - matched, known: Some(known), failure: None }
}

/// While there are notices, the groups and purchases are woken after each read, since a deadline has come nearer.
fn publish(client: &CloudClient, views: &[Arc<GroupView>], next: Interruptions) {
    let before = std::mem::replace(&mut *client.interruptions.write(), next.clone());
    let summary =
        |it: &Interruptions| (it.matched, it.unmatched, it.failure.as_ref().map(|failure| failure.kind));
    if summary(&before) != summary(&next) {
        client.registry.notify_change(Change::Notices(client.provider.clone()));
    }
    if before.matched + next.matched > 0 {
        client.changed.notify_one();
        views.iter().for_each(|view| client.registry.notify_change(Change::Group((*view.key).clone())));
    }
}
