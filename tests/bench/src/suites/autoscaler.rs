//! Stock Cluster Autoscaler on the kwok plugin, and on its own kwok provider.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cloudplug_sim::{ControlPlane, Kubelet, Process, free_port};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Node;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::repeat;
use crate::report::{Row, Target, Unit};
use crate::rig::cluster::Cluster;
use crate::rig::constant::Constant;
use crate::rig::host::Host;
use crate::rig::{Metrics, PATIENCE, block_on, is_on_path, timed, until};
use crate::scale::Scale;

const PROGRAM: &str = "cluster-autoscaler";
const BASELINE: &str = "built-in kwok";
/// As released, the built-in provider's client has client-go's default limit, which no flag changes.
const KWOK_BURST: usize = 10;
const KWOK_PER_SECOND: f64 = 5.0;
const IDLE_LOOPS: f64 = 5.0;
const GLANCE: Duration = Duration::from_millis(500);

pub fn run(scale: Scale) -> Result<Vec<Row>> {
    let nodes = scale.batch;
    let (scale_up, idle) = (
        format!("Autoscaler: pods pending to {nodes} Nodes"),
        format!("Autoscaler: idle loop at {nodes} Nodes"),
    );
    if !is_on_path(PROGRAM) {
        return Ok([scale_up, idle].map(|it| Row::not_run(it, "cluster-autoscaler is not on PATH")).into());
    }
    let [ours, theirs, our_loop, their_loop, floor] = repeat(scale.slow_repeats, || {
        let theirs = Stage::new(nodes)?.scale_up(None)?;
        let stage = Stage::new(nodes)?;
        let host = Host::start(&stage.cluster, stage.cluster.plane.dir())?;
        let ours = stage.scale_up(Some(host.grpc_port))?;
        stage.until_pods(|pod| pod["status"]["phase"] == "Running")?;
        // The built-in provider takes the plugin's Nodes for its own, so all three idle on one cluster.
        let constant = Constant::start(host.grpc_port, stage.cluster.plane.dir())?;
        let [our_loop, their_loop, floor] =
            [Some(host.grpc_port), None, Some(constant.port)].map(|port| stage.idle(port));
        Ok([ours, theirs, our_loop?, their_loop?, floor?])
    })?;
    let scale_up = Row::new(scale_up, Unit::Seconds, ours);
    // The host has no such limit, so beating it would prove nothing.
    let scale_up = if nodes > KWOK_BURST && theirs.median() >= (nodes - KWOK_BURST) as f64 / KWOK_PER_SECOND {
        scale_up.beside("built-in kwok, throttled or stalled", theirs)
    } else {
        scale_up.beside(BASELINE, theirs).target(Target::Ratio(0.5))
    };
    Ok(vec![
        scale_up,
        Row::new(&idle, Unit::Seconds, our_loop.clone())
            .beside(BASELINE, their_loop)
            .target(Target::Ratio(1.25)),
        Row::new(format!("{idle}, over its floor"), Unit::Seconds, our_loop).beside("constant server", floor),
    ])
}

/// A whole control plane with no Nodes, and pods that each need one.
struct Stage {
    _kubelet: Kubelet,
    cluster: Cluster,
    nodes: usize,
}

impl Stage {
    fn new(nodes: usize) -> Result<Self> {
        let cluster = Cluster::new(block_on(ControlPlane::start())?)?;
        cluster.add_kwok(&["fakes"], nodes)?;
        let container = json!({"name": "app", "image": "app", "resources": {"requests": {"cpu": "1500m"}}});
        let pod = |index| json!({"metadata": {"name": format!("app-{index}")}, "spec": {"containers": [container]}});
        cluster.create("/api/v1/namespaces/default/pods", (0..nodes).map(pod))?;
        let stage =
            Self { _kubelet: block_on(async { Kubelet::start(cluster.plane.client()) }), cluster, nodes };
        stage.until_pods(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")?;
        // Cluster Autoscaler waits for more pods while any is under two seconds old.
        std::thread::sleep(Duration::from_secs(2));
        Ok(stage)
    }

    fn until_pods(&self, are: impl Fn(&Value) -> bool) -> Result<()> {
        until("every pod has been dealt with", GLANCE * 4, || {
            let pods: Value = serde_json::from_str(&self.cluster.get("/api/v1/pods")?)?;
            Ok(pods["items"].as_array().into_iter().flatten().all(&are))
        })
    }

    /// From the autoscaler's start until the last Node exists.
    fn scale_up(&self, grpc_port: Option<u16>) -> Result<f64> {
        let nodes = watcher(Api::<Node>::all(self.cluster.plane.client()), watcher::Config::default());
        let mut names = std::collections::HashSet::new();
        let all =
            nodes.applied_objects().try_filter(|node| std::future::ready(names.insert(node.name_any())));
        let all = all.take(self.nodes).try_for_each(async |_| Ok(()));
        let _autoscaler = self.start_autoscaler(grpc_port)?;
        timed(|| {
            Ok(block_on(async { tokio::time::timeout(PATIENCE, all).await })
                .context("the Nodes never came")??)
        })
    }

    /// The mean of some loops, by the autoscaler's own metric. The first few fill its caches.
    fn idle(&self, grpc_port: Option<u16>) -> Result<f64> {
        let (mut process, port) = self.start_autoscaler(grpc_port)?;
        let mut after_loops = |wanted: f64| {
            let mut page = Metrics(String::new());
            until("the autoscaler has looped", GLANCE, || {
                ensure!(process.exit_status()?.is_none(), process.failure("stopped"));
                page = Metrics::scrape(port).unwrap_or(Metrics(String::new()));
                Ok(main_loop(&page, "count") >= wanted)
            })?;
            anyhow::Ok(page)
        };
        let before = after_loops(2.0)?;
        let after = after_loops(main_loop(&before, "count") + IDLE_LOOPS)?;
        let ready = after.sum("cluster_autoscaler_nodes_count", &[r#"state="ready""#]);
        ensure!(ready == self.nodes as f64, "the autoscaler sees {ready} Ready Nodes");
        let [seconds, loops] =
            ["sum", "count"].map(|part| main_loop(&after, part) - main_loop(&before, part));
        Ok(seconds / loops)
    }

    /// On the built-in provider if there is no port. Also returns the port of its metrics.
    fn start_autoscaler(&self, grpc_port: Option<u16>) -> Result<(Process, u16)> {
        let (plane, port, mut command) = (&self.cluster.plane, free_port()?, Command::new(PROGRAM));
        command.current_dir(plane.dir()).arg(format!("--address=127.0.0.1:{port}")).args([
            "--kubeconfig=kubeconfig",
            "--leader-elect=false",
            "--scan-interval=1s",
            "--kube-client-qps=1000",
            "--kube-client-burst=2000",
        ]);
        if let Some(grpc_port) = grpc_port {
            std::fs::write(plane.dir().join("grpc.yaml"), format!("address: 127.0.0.1:{grpc_port}"))?;
            command.args(["--cloud-provider=externalgrpc", "--cloud-config=grpc.yaml"]);
        } else {
            command.arg("--cloud-provider=kwok").env("KUBECONFIG", plane.kubeconfig());
            command.env("KWOK_PROVIDER_MODE", "local").env("POD_NAMESPACE", "cloudplug");
        }
        Ok((Process::spawn(&mut command, plane.dir().join("autoscaler.log"))?, port))
    }
}

fn main_loop(metrics: &Metrics, part: &str) -> f64 {
    metrics.sum(&format!("cluster_autoscaler_function_duration_seconds_{part}"), &[r#"function="main""#])
}
