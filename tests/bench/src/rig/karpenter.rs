//! cloudplug-karpenter, and Karpenter's own kwok provider and CRDs, as `./dev bench` builds them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cloudplug_sim::Process;
use serde_json::json;

use super::built;
use super::cluster::{Cluster, kwok_resources};

pub fn program() -> Result<PathBuf> {
    built("../karpenter/kwok")
}

pub fn crds() -> Result<PathBuf> {
    built("../karpenter/crds")
}

/// With the types that [`Cluster::add_kwok`] gives the plugin.
/// It listens on every address, and no flag prevents that. Call this only in a private network namespace.
pub fn start_peer(kubeconfig: &Path, cluster: &Cluster, types: &[&str]) -> Result<Process> {
    let requirements = [("karpenter.sh/capacity-type", "on-demand"), ("topology.kubernetes.io/zone", "here")]
        .map(|(key, value)| json!({"key": key, "operator": "In", "values": [value]}));
    let types = types.iter().map(|name| {
        json!({"name": name, "architecture": "amd64", "operatingSystems": ["linux"], "resources": kwok_resources(),
            "offerings": [{"Price": 0.1, "Requirements": requirements}]})
    });
    let file = cluster.plane.dir().join("instance-types.json");
    std::fs::write(&file, serde_json::to_vec(&Vec::from_iter(types))?)?;
    start(Command::new(program()?).arg("--instance-types-file-path").arg(file), kubeconfig, cluster)
}

pub fn start_ours(kubeconfig: &Path, cluster: &Cluster) -> Result<Process> {
    start(&mut Command::new(built("cloudplug-karpenter")?), kubeconfig, cluster)
}

fn start(command: &mut Command, kubeconfig: &Path, cluster: &Cluster) -> Result<Process> {
    command.env_clear().env("KUBECONFIG", kubeconfig).args([
        // On two cores, a thousand launches can delay a renewal until Karpenter exits.
        "--disable-leader-election=true",
        // The host's client has no rate limit.
        "--kube-client-qps=100000",
        "--kube-client-burst=100000",
    ]);
    Ok(Process::spawn(command, cluster.plane.dir().join("karpenter.log"))?)
}
