//! A NodePool buys a Node for each of a batch of large pods. Then those end, and it packs the small pods that remain.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::Measure;
use super::stage::{BATCH_TYPE, Controller, Stage};
use crate::report::{Target, Unit};
use crate::rig::{karpenter, timed, until};

const PODS: &str = "/api/v1/namespaces/default/pods";
/// A Node has two CPUs: room for one large pod and one small one, or for six small ones.
const LARGE_CPU: &str = "1500m";
const SMALL_CPU: &str = "300m";
const SMALL_PER_NODE: usize = 6;

pub const MEASURES: [Measure; 2] = [
    ("pending to all Ready", Unit::Seconds, Target::Ratio(0.8)),
    ("consolidation", Unit::Seconds, Target::Ratio(0.8)),
];

pub fn run(controller: Controller, nodes: usize) -> Result<[f64; MEASURES.len()]> {
    let stage = Stage::new(controller, Vec::new())?;
    let _karpenter = match controller {
        Controller::Cloudplug => Some(karpenter::start_ours(&stage.kubeconfig, &stage.cluster)?),
        Controller::Karpenter => None,
    };
    let (cluster, small) = (&stage.cluster, nodes.div_ceil(10));
    // Unprotected, they would be moved to Nodes that still await their own pods, and nothing recreates them.
    let large = |index| {
        json!({"metadata": {"name": format!("large-{index}"), "annotations": {"karpenter.sh/do-not-disrupt": "true"}},
            "spec": pod_spec(LARGE_CPU)})
    };
    cluster.create(PODS, (0..nodes).map(large))?;
    until_pods(&stage, nodes, |pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")?;

    let pool = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "default"}, "spec": {
        "template": {"spec": stage.claim_spec(BATCH_TYPE)},
        "disruption": {"consolidateAfter": "0s", "budgets": [{"nodes": "100%"}]}}});
    let growth = timed(|| {
        cluster.create("/apis/karpenter.sh/v1/nodepools", [pool])?;
        stage.until("buy a Node for each pod", |seen| seen.ready.len() >= nodes)
    })?;
    until_pods(&stage, nodes, |pod| pod["status"]["phase"] == "Running")?;

    let labels = json!({"app": "small"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec(SMALL_CPU)});
    let spec = json!({"replicas": small, "selector": {"matchLabels": labels}, "template": template});
    cluster.create(
        "/apis/apps/v1/namespaces/default/deployments",
        [json!({"metadata": {"name": "small"}, "spec": spec})],
    )?;
    until_pods(&stage, nodes + small, |pod| pod["status"]["phase"] == "Running")?;
    let consolidation = timed(|| {
        cluster.delete((0..nodes).map(|index| format!("{PODS}/large-{index}?gracePeriodSeconds=0")))?;
        stage.until("consolidate", |seen| seen.nodes.len() <= small.div_ceil(SMALL_PER_NODE))
    })?;
    until_pods(&stage, small, |pod| pod["status"]["phase"] == "Running")?;
    Ok([growth, consolidation])
}

fn pod_spec(cpu: &str) -> Value {
    json!({"containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": cpu}}}]})
}

fn until_pods(stage: &Stage, count: usize, are: impl Fn(&Value) -> bool) -> Result<()> {
    until("every pod has been dealt with", Duration::from_secs(2), || {
        let pods: Value = serde_json::from_str(&stage.cluster.get(PODS)?)?;
        Ok(pods["items"].as_array().is_some_and(|pods| pods.len() == count && pods.iter().all(&are)))
    })
}
