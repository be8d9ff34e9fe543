//! Derives from a report the reasons why no Node may be coming.

use cloudplug_api::{Activity, IncidentStatus};
use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::report::{ClaimReport, Finding, GroupReport, ProviderReport, StatusReport, condition};

/// After this long with no call, Cluster Autoscaler is reported as missing. It loops every 10 s by default.
const AUTOSCALER_TIMEOUT: SignedDuration = SignedDuration::from_mins(2);
/// An older denial is history, and is only listed.
const RECENT: SignedDuration = SignedDuration::from_mins(10);
/// These are somebody's decisions or may pass, and a large fleet has many. They come last.
const MINOR: [&str; 6] =
    ["Pinned", "NoMaximum", "AtMaximum", "NoExchangeRate", "NoAutoscaler", "NoNodeMatches"];

/// A reason and a message.
type Obstacle = (String, String);

pub fn of(report: &StatusReport) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |object: String, obstacles: Vec<Obstacle>| {
        findings
            .extend(obstacles.into_iter().map(|(reason, message)| Finding::new(&object, &reason, &message)));
    };
    if report.providers.is_empty() && !report.is_detailed {
        add(
            "Cluster".into(),
            vec![obstacle("NoProvider", "there is no Provider; write one with cloudplug provider init")],
        );
    }
    for provider in &report.providers {
        let autoscales =
            report.node_groups.iter().any(|it| it.provider == provider.name && it.pinned.is_none());
        let mut obstacles = of_provider(provider, autoscales);
        // A claim's own conditions say whether a shortage concerns it.
        if provider.host_running && !(report.is_detailed && report.node_groups.is_empty()) {
            obstacles.extend(provider.activity.as_ref().and_then(shortage));
        }
        add(format!("Provider {}", provider.name), obstacles);
    }
    for group in &report.node_groups {
        add(format!("NodeGroup {}", group.name), of_group(group));
    }
    for claim in &report.node_claims {
        add(format!("NodeClaim {}", claim.name), of_claim(claim));
    }
    findings.sort_by_key(|finding| MINOR.contains(&&*finding.reason));
    findings
}

/// What the dry run has recorded.
pub fn dry_run(report: &StatusReport) -> Vec<Finding> {
    let finding = |kind, name, it: &Condition| Finding {
        fix: None,
        ..Finding::new(&format!("{kind} {name}"), &it.reason, &it.message)
    };
    let of_groups = report.node_groups.iter().flat_map(|group| {
        group.conditions.iter().filter(|it| is_plan(it)).map(|it| finding("NodeGroup", &group.name, it))
    });
    let of_claims = report.node_claims.iter().filter_map(|claim| {
        Some(finding("NodeClaim", &claim.name, claim.conditions.iter().find(|it| it.reason == "DryRun")?))
    });
    of_groups.chain(of_claims).collect()
}

/// Making or deleting a group is recorded in `Ready`, and replacing its Nodes in `Replaced`.
fn is_plan(Condition { type_, reason, status, .. }: &Condition) -> bool {
    type_ == "DryRun" || (reason == "DryRun" && status != "True" && type_ != "Scaled")
}

fn shortage(Activity { reported_at, last_shortage, .. }: &Activity) -> Option<Obstacle> {
    let IncidentStatus { at, during, kind, code, message, .. } = last_shortage.as_ref()?;
    let message = format!("{code}: {message} (for {during}, at {})", at.0);
    Some(obstacle(kind.as_ref()?, message))
        .filter(|_| reported_at.0.duration_since(at.0) < Activity::SHORTAGE_LIFETIME)
}

fn obstacle(reason: &str, message: impl ToString) -> Obstacle {
    (reason.to_owned(), message.to_string())
}

fn stated(condition: &Condition) -> Obstacle {
    obstacle(&condition.reason, &condition.message)
}

fn troubles(conditions: &[Condition]) -> Vec<Obstacle> {
    let is_trouble = |it: &&Condition| {
        it.status != "True" || ["Paused", "DryRun"].contains(&&*it.reason) || it.type_ == "Conflict"
    };
    let mut troubles: Vec<_> = conditions.iter().filter(is_trouble).map(stated).collect();
    troubles.dedup_by(|later, earlier| later.0 == earlier.0 || later.1 == earlier.1);
    troubles
}

fn of_provider(provider: &ProviderReport, autoscales: bool) -> Vec<Obstacle> {
    let Some(activity) = &provider.activity else {
        return vec![obstacle("NoHost", "no host has reported on it; check that cloudplug serve is running")];
    };
    let Activity { reported_at, autoscaler_seen_at, last_denial, .. } = activity;
    let mut obstacles = troubles(&provider.conditions);
    // It is about the price expander, which chooses only among autoscaled groups.
    obstacles.retain(|(reason, _)| autoscales || reason != "NoExchangeRate");
    if !provider.host_running {
        let message = format!(
            "no host has reported since {}, so all else is out of date; check its pods",
            reported_at.0
        );
        obstacles.insert(0, obstacle("NoHost", message));
        return obstacles;
    }
    if let Some(machines) = &provider.machines {
        let (unclaimed, held) = (machines.unclaimed_count > 0, machines.held_deletion_count > 0);
        obstacles.extend(held.then(|| obstacle("DeletionsHeld", machines.held_message(&provider.name))));
        obstacles.extend(
            unclaimed.then(|| obstacle("UnclaimedMachines", machines.unclaimed_message(&provider.name))),
        );
    }
    let is_within = |limit, time: &Time| reported_at.0.duration_since(time.0) < limit;
    if autoscales && !autoscaler_seen_at.as_ref().is_some_and(|seen| is_within(AUTOSCALER_TIMEOUT, seen)) {
        let since = autoscaler_seen_at.as_ref().map_or("yet".to_owned(), |seen| format!("since {}", seen.0));
        let message = format!(
            "Cluster Autoscaler has not called {since}; check its log, its address for the host and its certificate"
        );
        obstacles.push(obstacle("NoAutoscaler", message));
    }
    if let Some(IncidentStatus { code, message, .. }) =
        last_denial.as_ref().filter(|it| is_within(RECENT, &it.at))
        && obstacles.iter().all(|(reason, _)| reason != code)
    {
        obstacles.push(obstacle(code, message));
    }
    obstacles
}

fn of_group(group: &GroupReport) -> Vec<Obstacle> {
    if group.conditions.is_empty() {
        return vec![obstacle("NotSeen", "no host has looked at it yet")];
    }
    let mut obstacles = troubles(&group.conditions);
    // Its Provider says so once for all.
    obstacles.retain(|(reason, _)| reason != "DryRun");
    obstacles.extend(match (group.pinned, group.size, group.max_size) {
        (Some(size), ..) => Some(obstacle(
            "Pinned",
            format!("spec.replicas pins it at {size}; raise that, or remove it to autoscale"),
        )),
        (None, Some(_), None) => Some(obstacle(
            "NoMaximum",
            "it has no maximum, so Cluster Autoscaler cannot grow it; set spec.maxSize",
        )),
        (None, Some(size), Some(max)) if size >= max => Some(obstacle(
            "AtMaximum",
            format!("it is at its maximum of {max}; raise that in spec.maxSize or in the cloud"),
        )),
        _ => None,
    });
    obstacles
}

fn of_claim(claim: &ClaimReport) -> Vec<Obstacle> {
    if claim.deleted {
        let stuck = ["Drained", "VolumesDetached", "InstanceTerminating"]
            .map(|kind| condition(&claim.conditions, kind));
        let stuck = stuck.into_iter().flatten().filter(|it| it.status != "True").map(stated);
        return stuck.chain([obstacle("Deleted", "it is being deleted")]).collect();
    }
    match (condition(&claim.conditions, "Ready"), &claim.provider) {
        (Some(ready), _) if ready.status == "True" || ready.reason == "DryRun" => Vec::new(),
        (Some(ready), _) => vec![stated(ready)],
        (None, Some(_)) => vec![obstacle("NotSeen", "no host has looked at it yet")],
        (None, None) => {
            vec![obstacle(
                "NodeClassMissing",
                format!("no NodeClass serves its nodeClassRef {}", claim.node_class),
            )]
        }
    }
}
