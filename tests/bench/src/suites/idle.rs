//! An hour in which nothing changes, on a paused clock: the real fleet, sandbox, egress and gRPC server.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use cloudplug_externalgrpc::Server;
use cloudplug_fleet::{Fleet, NodeFacts, ProviderSettings};
use cloudplug_model::{GroupKey, GroupPolicy, Journal, JournalError, Ledger, WriteFence};
use cloudplug_sim::{Aks, Ecs, Ovh, SimulatedCloud, Tencent, Vendor, free_port};
use tokio::time::sleep;

use crate::report::{Row, Samples, Target, Unit};
use crate::rig::client::{Client, Read};
use crate::rig::cloud;
use crate::rig::plugins::{self, Sandboxed};
use crate::rig::timeless::{BlockingHttp, Uninterrupted};
use crate::scale::Scale;

/// The defaults of a Provider and of Cluster Autoscaler.
const REFRESH_INTERVAL: Duration = Duration::from_secs(30);
const SCAN_INTERVAL: Duration = Duration::from_secs(10);
const LOOPS_IN_AN_HOUR: usize = 360;
/// The reads of a start are over by then.
const WARM_UP: Duration = Duration::from_secs(10 * 60);
/// AKS and OVH allow no more.
const MOST_POOLS: usize = 100;

pub fn run(scale: Scale) -> Result<Vec<Row>> {
    let (sandboxed, pools) = (Sandboxed::new()?, scale.groups.min(MOST_POOLS));
    // An hour's worth of the tightest limit on any read: 1 a second on AKS, 10 on Tencent. The others publish none.
    let rows = [
        measure(&sandboxed, Aks, scale, pools, Some(3_600.0))?,
        measure(&sandboxed, Ecs, scale, scale.groups, None)?,
        measure(&sandboxed, Ovh, scale, pools, None)?,
        measure(&sandboxed, Tencent, scale, scale.groups, Some(36_000.0))?,
    ];
    Ok(rows.concat())
}

fn measure(
    sandboxed: &Sandboxed,
    vendor: impl Vendor,
    scale: Scale,
    groups: usize,
    allowance: Option<f64>,
) -> Result<Vec<Row>> {
    let cloud = cloud::start(vendor, groups, scale.machines() / groups)?;
    cloud.freeze();
    let [with, without] = [Some(scale.repeats), None].map(|subjects| idle_hour(sandboxed, &cloud, subjects));
    let (with, without) = (Samples(vec![with?]), Samples(vec![without?]));
    let name = format!("Requests in an idle hour, {}", cloud.name());
    let equal =
        Row::new(&name, Unit::Count, with.clone()).beside("no autoscaler", without).target(Target::Equal);
    let within = allowance.map(|allowance| {
        Row::new(name, Unit::Count, with)
            .beside("its allowance", Samples(vec![allowance]))
            .target(Target::Ratio(0.25))
    });
    Ok([equal].into_iter().chain(within).collect())
}

/// With `subjects`, an autoscaler is connected, and asks about that many Nodes in each loop.
fn idle_hour(sandboxed: &Sandboxed, cloud: &SimulatedCloud, subjects: Option<usize>) -> Result<f64> {
    let http = Arc::new(BlockingHttp::new(cloud::egress(cloud)?));
    let config = cloud::provider_spec(cloud)["config"].take();
    let plugin = sandboxed.load(&plugins::shipped(cloud.name())?, config, http.clone())?;
    let (port, machines) = (free_port()?, cloud.machines());
    // Both hours draw the same jitter for the same reads.
    fastrand::seed(1);

    let hour = async {
        let fleet =
            Arc::new(Fleet::new(Arc::new(Forgetful), cloudplug_fleet::Environment::of_cluster("bench")));
        for machine in &machines {
            let provider_id = machine.provider_id.clone().unwrap_or_default();
            fleet.observe_node(NodeFacts {
                name: machine.id.clone(),
                provider_id,
                ready: true,
                ..NodeFacts::default()
            });
        }
        let settings = ProviderSettings { refresh_interval: REFRESH_INTERVAL, ..ProviderSettings::DEFAULT };
        let provider = fleet.add_provider(cloud.name(), Arc::new(Uninterrupted(plugin)), settings);
        provider.keep_catalogs(Default::default());
        let server = Server::new((Ipv4Addr::LOCALHOST, port).into(), None)?;
        tokio::spawn(server.listen(fleet.clone(), WriteFence::unlimited(), Default::default())?);
        sleep(WARM_UP).await;

        let before = http.requests();
        for _ in 0..LOOPS_IN_AN_HOUR {
            if let Some(subjects) = subjects {
                // The clock stands still while a blocking task runs.
                tokio::task::spawn_blocking(move || autoscaler_loop(port, subjects)).await??;
            }
            sleep(SCAN_INTERVAL).await;
        }
        let sound =
            fleet.views().filter(|view| view.stale.is_none() && view.hold.is_none() && view.template.is_ok());
        let served: usize = sound.map(|view| view.instances.len()).sum();
        ensure!(served == machines.len(), "{} serves only {served} machines", cloud.name());
        Ok((http.requests() - before) as f64)
    };
    tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build()?.block_on(hour)
}

/// Refreshes, lists the groups and each one's Nodes, and makes every other read about some of them.
fn autoscaler_loop(port: u16, subjects: usize) -> Result<()> {
    let mut client = Client::new(port)?;
    ensure!(client.is_served(), "Refresh failed");
    for subject in client.subjects()?.iter().take(subjects) {
        Read::all().into_iter().try_for_each(|read| client.time(read, subject).map(drop))?;
    }
    Ok(())
}

/// No host comes after this one to read it.
struct Forgetful;

#[async_trait]
impl Journal for Forgetful {
    async fn open(&self, _: &GroupKey) -> Result<(Ledger, GroupPolicy), JournalError> {
        Ok(Default::default())
    }

    async fn store(&self, _: &GroupKey, _: &Ledger) -> Result<(), JournalError> {
        Ok(())
    }
}
