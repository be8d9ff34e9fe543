//! What the host does when every kubelet posts its status.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::report::{Row, Samples, Target, Unit};
use crate::rig::cluster::PROVIDERS;
use crate::rig::site::Site;
use crate::rig::until;

const NAMES: [&str; 5] = ["aks", "ecs", "kwok", "ovh", "tencent"];
/// Longer than the host puts off anything that a change has caused.
const QUIET: Duration = Duration::from_secs(6);

pub fn run(site: &Site) -> Result<Vec<Row>> {
    let set_interval = |interval| {
        let patch = json!({"spec": {"refreshInterval": interval}});
        site.cluster.patch(NAMES.map(|name| (format!("{PROVIDERS}/{name}"), patch.clone())))
    };
    // With no refresh due, any call would be the heartbeats' doing.
    set_interval("1h")?;
    let mut last = None;
    until("the host is idle", QUIET, || counts(site).map(|[calls, ..]| last.replace(calls) == Some(calls)))?;

    let (began, before) = (Instant::now(), counts(site)?);
    site.heartbeats()?;
    std::thread::sleep(QUIET);
    let after = counts(site)?;
    let [calls, writes, provider_writes, updates] = [0, 1, 2, 3].map(|count| after[count] - before[count]);
    let counted = before.iter().take(3).all(|count| *count > 0.0) && updates == site.scale.machines() as f64;
    ensure!(counted, "the metrics do not count what they should: {before:?}, then {after:?}");
    // Each Provider's status says once a minute that the host is alive.
    let by_the_clock = NAMES.len() as f64 * (began.elapsed().as_secs_f64() / 60.0).ceil();
    set_interval("30s")?;

    let row = |what, count| {
        let measure = format!("{what} for {} Node status updates", site.scale.machines());
        Row::new(measure, Unit::Count, Samples(vec![count])).target(Target::AtMost(0.0))
    };
    Ok(vec![row("Plugin calls", calls), row("Writes", writes - provider_writes.min(by_the_clock))])
}

/// Plugin calls, writes to the API server, those of them that went to Providers, and Nodes' status updates.
fn counts(site: &Site) -> Result<[f64; 4]> {
    let served = site.cluster.metrics()?;
    let writes = |labels: &[&str]| {
        let count =
            |verb| served.sum("apiserver_request_total", &[labels, &[&format!("verb=\"{verb}\"")]].concat());
        ["POST", "PUT", "PATCH", "APPLY", "DELETE"].map(count).iter().sum::<f64>()
    };
    let updates = writes(&[r#"resource="nodes""#, r#"subresource="status""#]);
    // The API server renews a Lease of its own.
    let ours = writes(&[]) - updates - writes(&[r#"resource="leases""#]);
    Ok([site.host.plugin_calls(&[])? as f64, ours, writes(&[r#"resource="providers""#]), updates])
}
