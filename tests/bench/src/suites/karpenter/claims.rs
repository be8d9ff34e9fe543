//! Launches and deletes a batch of hand-written claims.
//!
//! Both controllers get the same claims: one instance type, on demand, with no NodePool or pods. Sixteen creates or
//! deletes are sent at a time. A claim of another type goes first, so start-up is not timed and cloudplug's limit on
//! first launches still applies.
//!
//! - Times run from the first create or delete until watches show the result for every claim and Node.
//! - API requests come from the audit log. They include Events and fake Nodes, and exclude Leases and open watches.
//!   With 1,000 claims, Karpenter is still writing Events when the deletion begins.
//! - CPU time and peak memory are those of the controller's process. They exclude cloudplug's compiler process.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::Measure;
use super::stage::{ACCOUNT, BATCH_TYPE, Controller, Stage, WARM_UP_TYPE};
use crate::report::{Target, Unit};
use crate::rig::audit::AuditLog;
use crate::rig::{until, usage};

const CLAIMS: &str = "/apis/karpenter.sh/v1/nodeclaims";
/// How long late requests are waited for. With 1,000 Nodes, Karpenter goes on making Events for minutes.
const MAX_TAIL: Duration = Duration::from_secs(10);

pub const MEASURES: [Measure; 7] = [
    ("created to all Registered", Unit::Seconds, Target::Ratio(0.5)),
    ("created to all Ready", Unit::Seconds, Target::Ratio(0.5)),
    ("deleted to all gone", Unit::Seconds, Target::Ratio(0.8)),
    ("API requests to launch one", Unit::Mean, Target::None),
    ("API requests to delete one", Unit::Mean, Target::None),
    ("CPU time", Unit::Seconds, Target::Ratio(0.5)),
    ("peak memory", Unit::Mebibytes, Target::Ratio(0.5)),
];

pub fn run(controller: Controller, claims: usize) -> Result<[f64; MEASURES.len()]> {
    let audit = AuditLog::of_account(ACCOUNT)?;
    let stage = Stage::new(controller, audit.api_server_flags())?;
    // One claim first, so that no start-up work is timed.
    launch_and_delete(&stage, &audit, WARM_UP_TYPE, 1)?;
    launch_and_delete(&stage, &audit, BATCH_TYPE, claims)
}

fn launch_and_delete(
    stage: &Stage,
    audit: &AuditLog,
    instance_type: &str,
    count: usize,
) -> Result<[f64; MEASURES.len()]> {
    let names = Vec::from_iter((0..count).map(|index| format!("{instance_type}-{index}")));
    let claims = Vec::from_iter(names.iter().map(|name| {
        json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": name},
            "spec": stage.claim_spec(instance_type)})
    }));
    let (cpu_before, requests_before) = (usage::cpu_seconds(&stage.process)?, audit.requests()?);

    let began = Instant::now();
    stage.cluster.create(CLAIMS, claims)?;
    stage.until("register every claim", |seen| seen.registered.len() == count)?;
    let registered = began.elapsed().as_secs_f64();
    stage.until("make every claim Ready", |seen| seen.ready.len() == count)?;
    let ready = began.elapsed().as_secs_f64();
    stage.until("make one Node for each claim", |seen| seen.nodes.len() == count)?;
    let requests_between = requests_once_quiet(audit)?;

    let began = Instant::now();
    stage.cluster.delete(names.iter().map(|name| format!("{CLAIMS}/{name}")))?;
    stage.until("delete every claim and Node", |seen| seen.claims.is_empty() && seen.nodes.is_empty())?;
    let gone = began.elapsed().as_secs_f64();
    let requests_after = requests_once_quiet(audit)?;

    let [to_launch, to_delete] = [requests_between - requests_before, requests_after - requests_between]
        .map(|requests| requests as f64 / count as f64);
    ensure!(to_launch >= 1.0 && to_delete >= 1.0, "the audit log misses requests");
    let cpu = usage::cpu_seconds(&stage.process)? - cpu_before;
    Ok([registered, ready, gone, to_launch, to_delete, cpu, usage::peak_resident(&stage.process)?])
}

/// Waits for a second with no request, so that late ones count for the phase that caused them.
fn requests_once_quiet(audit: &AuditLog) -> Result<usize> {
    let (began, mut last, mut now) = (Instant::now(), None, 0);
    until("the controller is quiet", Duration::from_secs(1), || {
        now = audit.requests()?;
        Ok(last.replace(now) == Some(now) || began.elapsed() > MAX_TAIL)
    })?;
    Ok(now)
}
