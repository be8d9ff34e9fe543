//! The real cloudplug-karpenter with the chart's permissions, and its NodePools.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use cloudplug_sim::{Process, free_port};
use serde_json::{Value, json};

use super::{Claim, Condition, Market, World, chart, target_dir, until, until_eq};

const POOLS: &str = "/apis/karpenter.sh/v1/nodepools";

/// It acts on every pending pod, so its world must be exclusive. After a failure it prints its log.
pub struct Karpenter {
    world: Arc<World>,
    kubeconfig: PathBuf,
    flags: Vec<String>,
    process: Option<Process>,
}

impl Karpenter {
    pub fn start(world: &Arc<World>, flags: &[&str]) -> Self {
        world.apply_text(&chart::karpenter_rbac()).unwrap();
        let (kubeconfig, flags) =
            (world.sign_in("cloudplug-karpenter"), flags.iter().map(|it| it.to_string()).collect());
        let mut karpenter = Self { world: world.clone(), kubeconfig, flags, process: None };
        karpenter.restart();
        until(|| (world.get(POOLS), karpenter.log()), |(pools, _)| pools.is_object());
        karpenter
    }

    /// Kills it, if it runs, and starts another. With an election, that one would first wait for the Lease.
    pub fn restart(&mut self) {
        self.process = None;
        let mut command = Command::new(target_dir().join("debug/cloudplug-karpenter"));
        command.env("KUBECONFIG", &self.kubeconfig).arg("--disable-leader-election").args(&self.flags);
        command.args(
            ["metrics-port", "health-probe-port"].map(|flag| format!("--{flag}={}", free_port().unwrap())),
        );
        self.process =
            Some(Process::spawn(&mut command, self.world.plane.dir().join("karpenter.log")).unwrap());
    }

    pub fn log(&self) -> String {
        self.process.as_ref().unwrap().log()
    }
}

impl Drop for Karpenter {
    fn drop(&mut self) {
        let log = self.log();
        if !std::thread::panicking() {
            return chart::assert_nothing_forbidden(&log);
        }
        let lines: Vec<_> = log.lines().filter(|line| !line.contains("Starting ")).collect();
        eprintln!("{}", lines[lines.len().saturating_sub(30)..].join("\n"));
        for object in [POOLS, Claim::ALL].into_iter().flat_map(|path| self.world.list(path)) {
            eprintln!(
                "{} {} {}",
                object["metadata"]["name"], object["metadata"]["labels"], object["status"]["conditions"]
            );
        }
    }
}

/// Buys its market's small and large types on demand, and consolidates at once. Its Nodes are labelled `team=TEAM`.
pub struct NodePool {
    world: Arc<World>,
    pub name: String,
}

impl NodePool {
    pub fn create(market: &Market, team: &str) -> Self {
        Self::of_class(&market.world, &market.provider.name, &[&market.small, &market.large], team)
    }

    /// It has the name of its NodeClass.
    pub fn of_class(world: &Arc<World>, name: &str, types: &[&str], team: &str) -> Self {
        let requirements = json!([
            {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": types},
            {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]},
            {"key": "cloudplug.dev/instance-cpu", "operator": "Lt", "values": ["16"]},
        ]);
        let template = json!({"metadata": {"labels": {"team": team}}, "spec": {
            "nodeClassRef": {"group": "cloudplug.dev", "kind": "NodeClass", "name": name},
            "requirements": requirements,
            "taints": [{"key": "kwok-provider", "value": "true", "effect": "NoSchedule"}],
        }});
        world.apply(json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": {
            "template": template, "disruption": {"consolidateAfter": "1s", "budgets": [{"nodes": "100%"}]},
        }}));
        let pool = Self { world: world.clone(), name: name.into() };
        pool.until("Ready", "Ready");
        pool
    }

    pub fn object(&self) -> Value {
        self.world.get(&format!("{POOLS}/{}", self.name))
    }

    /// Waits for the reason, and returns the message.
    #[track_caller]
    pub fn until(&self, kind: &str, reason: &str) -> String {
        Condition::until(|| self.object(), kind, reason)
    }

    pub fn claims(&self) -> Vec<Value> {
        self.world.list(&format!("{}?labelSelector=karpenter.sh/nodepool={}", Claim::ALL, self.name))
    }

    /// Waits until it has exactly one claim, which is Ready and whose Node passes. Returns that Node.
    #[track_caller]
    pub fn until_one(&self, passes: impl Fn(&Value) -> bool) -> Value {
        let only_node = || match &self.claims()[..] {
            [claim]
                if claim["metadata"]["deletionTimestamp"].is_null()
                    && Condition::of(claim, "Ready").reason == "Ready" =>
            {
                self.world.get(&format!("/api/v1/nodes/{}", claim["status"]["nodeName"].as_str().unwrap()))
            }
            _ => Value::Null,
        };
        until(only_node, |node| node.is_object() && passes(node))
    }

    #[track_caller]
    pub fn until_empty(&self) {
        until_eq(|| self.claims().len(), 0);
    }
}
