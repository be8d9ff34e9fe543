//! `cloudplug serve`: starts the parts in order, and stops them in order.

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use cloudplug_controller::{CertificateKeeper, Controller, ControllerOptions, Election, Endpoint, fenced};
use cloudplug_externalgrpc::Server;
use cloudplug_fleet::Fleet;
use cloudplug_model::WriteFence;
use cloudplug_supply::Keys;
use kube::Client;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::http::Endpoints;
use crate::leadership;
use crate::runtime::WasmRuntime;
use crate::telemetry;

/// How long shutdown waits for calls in flight. Kubernetes' default grace period is 30 s.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);
/// How long gRPC calls may finish after the server stops. Cluster Autoscaler gives up after 5 s.
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// After this long a standby reports ready even while compiling, so that it cannot block a rollout for ever.
const COMPILE_TIMEOUT: Duration = Duration::from_secs(120);
const FENCE_POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// The only namespace in which ConfigMaps and Secrets are looked up
    #[arg(long, env = "CLOUDPLUG_NAMESPACE", default_value = "cloudplug", value_name = "NS")]
    namespace: String,
    /// Where Cluster Autoscaler connects
    #[arg(long, default_value = "127.0.0.1:8086", value_name = "ADDR")]
    grpc_listen: SocketAddr,
    /// A folder with tls.crt, tls.key and ca.crt, for mutual TLS. Needed unless gRPC is on loopback
    #[arg(long, value_name = "DIR")]
    grpc_tls_dir: Option<PathBuf>,
    /// The Secret with Cluster Autoscaler's certificate. The chart's autoscaler is restarted when it changes
    #[arg(long, value_name = "NAME")]
    grpc_client_secret: Option<String>,
    /// Issue both certificates unless they exist. The host's own is kept in this Secret, and copied to --grpc-tls-dir
    #[arg(long, value_name = "NAME", requires_all = ["grpc_client_secret", "grpc_tls_dir"])]
    grpc_issue_secret: Option<String>,
    /// Where /healthz, /readyz and /metrics are served
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDR")]
    http_listen: SocketAddr,
    /// Where a Provider's plugin.file is looked up
    #[arg(long, value_name = "DIR")]
    plugin_dir: Option<PathBuf>,
    /// A cosign public key, in PEM. With any, every plugin needs a signature by one of them. May be repeated
    #[arg(long, value_name = "FILE")]
    plugin_key: Vec<PathBuf>,
    /// Keeps compiled plugins between runs. Nobody else may write to it [default: a temporary folder]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    #[command(flatten)]
    leadership: leadership::Args,
    #[command(flatten)]
    telemetry: telemetry::TelemetryArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let _traces = telemetry::start(&args.telemetry)?;
    let keys = read_keys(&args.plugin_key)?;
    let stop = stop_on_signal()?;
    // A standby should fail now, and not when it is needed. Certificates that the host issues do not exist yet.
    if args.grpc_issue_secret.is_none() {
        Server::new(args.grpc_listen, args.grpc_tls_dir.as_deref())?;
    }
    let endpoint = args.leadership.endpoint(args.grpc_listen)?;
    let client = crate::connect()?;
    let endpoints = Endpoints::listen(args.http_listen).await?;

    let mut temporary = None;
    let cache_dir = match args.cache_dir {
        Some(dir) => dir,
        None => {
            let made = tempfile::tempdir().context("cannot make a temporary folder; give --cache-dir")?;
            temporary.insert(made).path().join("compiled")
        }
    };
    let election = args.leadership.election(&client, &args.namespace);
    let fence = election.as_ref().map_or_else(WriteFence::unlimited, Election::fence);
    let client = fenced(client, fence.clone());
    let certificates = args.grpc_client_secret.map(|client_secret| CertificateKeeper {
        client: client.clone(),
        namespace: args.namespace.clone(),
        client_secret,
        server: args.grpc_issue_secret.zip(args.grpc_tls_dir.clone()),
    });
    let host = Host {
        client,
        runtime: Arc::new(WasmRuntime::new(cache_dir, fence.clone())?),
        options: ControllerOptions { namespace: args.namespace, plugin_dir: args.plugin_dir, keys },
        grpc_listen: args.grpc_listen,
        grpc_tls_dir: args.grpc_tls_dir,
        certificates,
        endpoint,
        endpoints,
        fence,
        stop,
    };
    info!(version = env!("CARGO_PKG_VERSION"), grpc = %args.grpc_listen, http = %args.http_listen, "starting");
    match election {
        None => host.lead().await?,
        Some(election) => {
            let outcome = host.run_with_election(&election).await;
            election.step_down().await;
            outcome?;
        }
    }
    info!("stopped");
    Ok(())
}

struct Host {
    client: Client,
    runtime: Arc<WasmRuntime>,
    options: ControllerOptions,
    grpc_listen: SocketAddr,
    grpc_tls_dir: Option<PathBuf>,
    certificates: Option<CertificateKeeper>,
    endpoint: Option<Endpoint>,
    endpoints: Endpoints,
    fence: WriteFence,
    stop: CancellationToken,
}

impl Host {
    /// Stands by, and then leads. A process leads once at most, so its state is never older than another host's writes.
    async fn run_with_election(&self, election: &Election) -> anyhow::Result<()> {
        let prepared = CancellationToken::new();
        tokio::select! {
            () = self.stop.cancelled() => return Ok(()),
            failed = self.stand_by(&prepared) => return failed,
            won = election.acquire(|| prepared.is_cancelled()) => won?,
        }
        tokio::select! {
            led = self.lead() => led,
            deposed = election.keep_renewing() => Err(deposed.into()),
        }
    }

    /// Runs as a standby. Returns only with an error.
    async fn stand_by(&self, prepared: &CancellationToken) -> anyhow::Result<()> {
        let client = self.client.clone();
        let mut standby =
            Controller::stand_by(client, self.runtime.clone(), self.options.clone(), prepared.clone())
                .await?;
        let _ = timeout(COMPILE_TIMEOUT, prepared.cancelled()).await;
        self.endpoints.become_ready();
        standby.broken().await;
        bail!("a watch has ended; see the log above")
    }

    async fn lead(&self) -> anyhow::Result<()> {
        if let Some(certificates) = &self.certificates {
            certificates.issue().await?;
        }
        let server = Server::new(self.grpc_listen, self.grpc_tls_dir.as_deref())?;
        let start = Controller::start(self.client.clone(), self.runtime.clone(), self.options.clone());
        let Some(controller) = self.stop.run_until_cancelled(start).await else { return Ok(()) };
        let mut controller = controller?;
        let fleet = controller.fleet();
        self.endpoints.report_on(fleet.clone(), self.fence.clone());
        let mut grpc = std::pin::pin!(self.answer(&server, &fleet));
        let publish = async {
            match &self.endpoint {
                Some(endpoint) => endpoint.publish(self.client.clone(), &self.options.namespace).await,
                None => pending().await,
            }
        };
        let keep_certificates = async {
            match &self.certificates {
                Some(certificates) => certificates.run().await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            () = self.stop.cancelled() => {}
            served = &mut grpc => return served,
            () = controller.broken() => bail!("a watch or a controller has ended; see the log above"),
            never = publish => match never {},
            never = keep_certificates => match never {},
        }
        if timeout(SHUTDOWN_TIMEOUT, async { tokio::join!(grpc, fleet.quiesce()) }).await.is_err() {
            warn!("stopping with calls still on their way; the journal has them");
        }
        Ok(())
    }

    /// Serves gRPC while the write fence is open. Closing the connections makes Cluster Autoscaler find the new leader.
    async fn answer(&self, server: &Server, fleet: &Arc<Fleet>) -> anyhow::Result<()> {
        while self.until_fence_is(true).await {
            let hang_up = CancellationToken::new();
            let serving = server.listen(fleet.clone(), self.fence.clone(), hang_up.clone())?;
            let mut serving = std::pin::pin!(serving);
            self.endpoints.become_ready();
            info!("serving");
            tokio::select! {
                served = &mut serving => return Ok(served?),
                lapsed = self.until_fence_is(false) => if lapsed {
                    warn!("the Lease was not renewed in time; no writes and no gRPC until it is");
                },
            }
            hang_up.cancel();
            let _ = timeout(CALL_TIMEOUT, serving).await;
        }
        Ok(())
    }

    /// Waits until the fence is open or closed, as asked. Returns false if the host is told to stop first.
    async fn until_fence_is(&self, is_open: bool) -> bool {
        let wait = async {
            while self.fence.is_open() != is_open {
                sleep(FENCE_POLL_INTERVAL).await;
            }
        };
        self.stop.run_until_cancelled(wait).await.is_some()
    }
}

fn read_keys(files: &[PathBuf]) -> anyhow::Result<Keys> {
    let mut keys = Keys::default();
    for file in files {
        let added = std::fs::read(file).map_err(anyhow::Error::from).and_then(|pem| Ok(keys.add(&pem)?));
        added.with_context(|| format!("cannot use --plugin-key {}", file.display()))?;
    }
    Ok(keys)
}

fn stop_on_signal() -> io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signal, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}
