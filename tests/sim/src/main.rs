//! `cloudplug-sim`: a cluster and its clouds on loopback.

use std::fs;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use cloudplug_sim::{
    Aks, ControlPlane, Ecs, GroupSpec, Kubelet, Mini, NodeRegistrar, Ovh, SimulatedCloud, Stage, Tencent,
    Vendor, free_port, write_mtls, write_private,
};
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

const ANY_PORT: &str = "127.0.0.1:0";

/// A local Kubernetes control plane and simulated clouds, for trying and testing cloudplug
#[derive(Parser)]
#[command(name = "cloudplug-sim", version)]
enum Command {
    /// Run the control plane, a stand-in kubelet and every cloud until stopped
    Up {
        /// Where to write kubeconfig, tls/, a manifest for each cloud and, once all is ready, env
        #[arg(long)]
        dir: PathBuf,
        /// Register Nodes for the machines of this Provider, whose cloud is not one of these. The host must
        /// serve gRPC without TLS at SIM_GRPC_PORT. May be repeated
        #[arg(long, value_name = "PROVIDER")]
        nodes_for: Vec<String>,
    },
    /// Run one cloud with no cluster, and print its address
    Cloud {
        cloud: Cloud,
        /// A loopback address
        #[arg(long, default_value = ANY_PORT)]
        listen: SocketAddr,
        /// Write a Secret, a Provider and a NodeClass for it here, replacing the file
        #[arg(long, value_name = "FILE")]
        manifest: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Cloud {
    Ovh,
    Aks,
    Ecs,
    Tencent,
    Mini,
}

impl Cloud {
    /// Starts with a group `workers`, and delays just long enough to watch.
    async fn start(self, address: SocketAddr, cluster: Option<kube::Client>) -> Result<SimulatedCloud> {
        let vendor: Box<dyn Vendor> = match self {
            Self::Ovh => Box::new(Ovh),
            Self::Aks => Box::new(Aks),
            Self::Ecs => Box::new(Ecs),
            Self::Tencent => Box::new(Tencent),
            Self::Mini => Box::new(Mini),
        };
        let types = vendor.instance_types();
        let workers = GroupSpec::new("workers", types.small);
        let groups = match (self, &cluster) {
            // `plugin check` rehearses removals on a group that has members. A cluster starts with no Nodes.
            (Self::Mini, None) => {
                vec![workers.size(2).label("role", "worker"), GroupSpec::new("gpus", types.gpu)]
            }
            _ => vec![workers],
        };
        let cloud = SimulatedCloud::listen(vendor, address, cluster).await?;
        groups.into_iter().try_for_each(|group| cloud.add_group(group))?;
        for stage in [Stage::Provisioning, Stage::Booting, Stage::Deleting] {
            cloud.set_delay(stage, Duration::from_secs(1));
        }
        Ok(cloud)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let command = Command::parse();
    // kube logs each refused connection while the API server starts.
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("cloudplug_sim=info"));
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_ansi(false).init();

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // Everything that was started stops when the future that owns it is dropped.
    tokio::select! {
        outcome = run(command) => outcome,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}

async fn run(command: Command) -> Result<()> {
    match command {
        Command::Up { dir, nodes_for } => up(&std::path::absolute(dir)?, &nodes_for).await,
        Command::Cloud { cloud, listen, manifest: file } => {
            let cloud = cloud.start(listen, None).await?;
            if let Some(file) = file {
                write_private(file, manifest(&cloud, Some(class(&cloud)))?)?;
            }
            println!("{}", cloud.origin());
            std::future::pending().await
        }
    }
}

async fn up(dir: &Path, nodes_for: &[String]) -> Result<()> {
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let ready = dir.join("env");
    match fs::remove_file(&ready) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            return Err(error).with_context(|| format!("cannot remove the old {}", ready.display()));
        }
        _ => {}
    }

    let plane = ControlPlane::start().await?;
    let _kubelet = Kubelet::start(plane.client());
    write_private(dir.join("kubeconfig"), fs::read(plane.kubeconfig())?)?;
    write_mtls(dir.join("tls"))?;
    let mut env = export("KUBECONFIG", dir.join("kubeconfig").display());
    env += &export("SIM_LOGS", plane.dir().display());

    let mut clouds = Vec::new();
    for kind in Cloud::value_variants() {
        let cloud = kind.start(ANY_PORT.parse()?, Some(plane.client())).await?;
        write_private(dir.join(format!("{}.yaml", cloud.name())), manifest(&cloud, None)?)?;
        let prefix = format!("SIM_{}", cloud.name().to_uppercase());
        let spec = cloud.provider_spec("");
        env +=
            &export(&format!("{prefix}_ENDPOINT"), spec["config"]["endpoint"].as_str().unwrap_or_default());
        env += &export(&format!("{prefix}_CONTROL"), format!("{}/_sim", cloud.origin()));
        env.extend(cloud.workload_env().iter().map(|(name, value)| export(name, value)));
        clouds.push(cloud);
    }
    let grpc_port = free_port()?;
    let start_registrar = |provider: &String| NodeRegistrar::start(&plane, provider, grpc_port, None);
    let _registrars = nodes_for.iter().map(start_registrar).collect::<Result<Vec<_>, _>>()?;
    env += &export("SIM_GRPC_PORT", grpc_port);
    for name in ["SIM_HTTP_PORT", "SIM_AUTOSCALER_PORT", "SIM_METRICS_PORT", "SIM_HEALTH_PORT"] {
        env += &export(name, free_port()?);
    }

    // Renamed into place, so that whoever sees the file sees all of it, and removed on the way out.
    let draft = tempfile::NamedTempFile::new_in(dir)?;
    fs::write(&draft, env)?;
    draft.persist(&ready)?;
    let _ready = RemoveOnDrop(ready);
    tracing::info!(dir = %dir.display(), "ready");
    loop {
        plane.check()?;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

struct RemoveOnDrop(PathBuf);

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn export(name: &str, value: impl ToString) -> String {
    format!("export {name}='{}'\n", value.to_string().replace('\'', r"'\''"))
}

fn class(cloud: &SimulatedCloud) -> Value {
    let (name, parameters) = (cloud.name(), cloud.class_parameters());
    let spec = json!({"provider": name, "parameters": parameters});
    json!({"apiVersion": "cloudplug.dev/v1alpha1", "kind": "NodeClass", "metadata": {"name": name}, "spec": spec})
}

fn manifest(cloud: &SimulatedCloud, class: Option<Value>) -> Result<String> {
    let name = cloud.name();
    let secret_name = format!("{name}-keys");
    let mut spec = cloud.provider_spec(&secret_name);
    spec["plugin"] = json!({"configMap": format!("{name}-plugin")});
    spec["owner"] = json!(format!("sim{name}"));
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": secret_name, "namespace": "cloudplug"},
        "stringData": cloud.secret_data(),
    });
    let provider = json!({"apiVersion": "cloudplug.dev/v1alpha1", "kind": "Provider", "metadata": {"name": name}, "spec": spec});
    Ok(serde_saphyr::to_string_multiple(&Vec::from_iter([secret, provider].into_iter().chain(class)))?)
}
