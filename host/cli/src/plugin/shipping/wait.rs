//! Waits for what the host makes of an install.

use std::fmt;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use cloudplug_api::Provider;
use cloudplug_controller::Query;
use cloudplug_model::text::{MESSAGE_BYTES, printable};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{Client, ResourceExt};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, clap::Args)]
pub struct Timeout {
    /// How long to wait for the host
    #[arg(long, default_value = "5m", value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

pub struct Refusal {
    pub provider: String,
    loaded: Condition,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = format!("{}: {}", self.loaded.reason, self.loaded.message);
        write!(f, "Provider {} refused the plugin: {}", self.provider, printable(&why, 3 * MESSAGE_BYTES))
    }
}

/// Returns when every Provider that names the ConfigMap serves the install with this stamp, or one has refused it.
pub async fn for_providers(
    client: &Client,
    config_map: &str,
    stamp: &str,
    Timeout { timeout }: Timeout,
) -> anyhow::Result<Option<Refusal>> {
    let started = Instant::now();
    loop {
        let mut providers =
            Query::<Provider>::all(client).list().await.context("cannot list the Providers")?;
        providers.retain(|provider| provider.spec.plugin.config_map.as_deref() == Some(config_map));
        let outcomes: Vec<_> = providers.iter().map(|it| (it.name_any(), outcome(it, stamp))).collect();
        if let Some((provider, Some(loaded))) =
            outcomes.iter().find(|(_, it)| it.is_some_and(|it| it.status == "False"))
        {
            return Ok(Some(Refusal { provider: provider.clone(), loaded: (*loaded).clone() }));
        }
        let Some((waiting, _)) = outcomes.iter().find(|(_, loaded)| loaded.is_none()) else {
            let names = Vec::from_iter(outcomes.into_iter().map(|(name, _)| name)).join(", ");
            match names.is_empty() {
                true => writeln!(io::stdout(), "No Provider names ConfigMap {config_map} yet.")?,
                false => writeln!(io::stdout(), "It serves Provider {names}.")?,
            }
            return Ok(None);
        };
        ensure!(
            started.elapsed() < timeout,
            "no host has finished loading it for Provider {waiting}, and one may still do so; \
             check --namespace, and see cloudplug status {waiting}"
        );
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// The `PluginLoaded` condition, once it is about this install and has been decided.
fn outcome<'a>(provider: &'a Provider, stamp: &str) -> Option<&'a Condition> {
    let status =
        provider.status.as_ref().filter(|status| status.observed_install.as_deref() == Some(stamp))?;
    status.conditions.iter().find(|it| it.type_ == "PluginLoaded" && it.status != "Unknown")
}
