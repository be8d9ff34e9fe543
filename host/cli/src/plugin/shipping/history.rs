//! `cloudplug plugin history` and `rollback`, from the copies that the host keeps.

use std::io::{self, Write};

use anyhow::{Context, bail, ensure};
use cloudplug_api::{KeptPlugin, Provider, ProviderStatus};
use cloudplug_controller::{Installation, Query, StoredPlugin};
use cloudplug_model::text::{CODE_BYTES, printable};
use kube::{Api, Client};
use tabwriter::TabWriter;

use super::wait;

#[derive(clap::Args)]
pub struct RollbackArgs {
    /// The Provider's name
    provider: String,
    /// The start of a digest that plugin history prints [default: the last good plugin if another was refused, or else the one before it]
    #[arg(long, value_name = "SHA256")]
    to: Option<String>,
    /// The host's namespace
    #[arg(long, short, env = "CLOUDPLUG_NAMESPACE", default_value = "cloudplug", value_name = "NS")]
    namespace: String,
    #[command(flatten)]
    timeout: wait::Timeout,
}

pub async fn list(name: &str) -> anyhow::Result<()> {
    let status = read(&crate::connect()?, name).await?.status.unwrap_or_default();
    let mut out = TabWriter::new(io::stdout());
    writeln!(out, "SHA256\tPLUGIN\tSINCE\tSTATE")?;
    for kept in kept_plugins(&status) {
        let plugin = kept.plugin.as_ref().map_or("-".to_owned(), |it| format!("{} {}", it.name, it.version));
        let since = kept.kept_at.as_ref().map_or("-".to_owned(), |time| time.0.to_string());
        let state = if kept.plugin.is_some() && kept.plugin == status.plugin { "serving" } else { "earlier" };
        writeln!(out, "{:.12}\t{}\t{since}\t{state}", clean(kept.sha256()), clean(&plugin))?;
    }
    Ok(out.flush()?)
}

pub async fn roll_back(
    RollbackArgs { provider: name, to, namespace, timeout }: RollbackArgs,
) -> anyhow::Result<()> {
    let client = crate::connect()?;
    let provider = read(&client, &name).await?;
    let status = provider.status.unwrap_or_default();
    let Some(config_map) = provider.spec.plugin.config_map else {
        bail!(
            "the plugin of Provider {name} is not in a ConfigMap; set its spec.plugin to the earlier image or file"
        )
    };
    let is_decided = status.conditions.iter().any(|it| it.type_ == "PluginLoaded" && it.status != "Unknown");
    ensure!(
        is_decided || to.is_some(),
        "the host is still loading a plugin for Provider {name}; try again soon, or give --to"
    );
    let target = choose(&status, to.as_deref()).with_context(|| {
        format!("the host has kept no such earlier plugin; see cloudplug plugin history {name}")
    })?;

    let api = Api::namespaced(client.clone(), &namespace);
    let earlier =
        StoredPlugin::kept(&api, target).await.with_context(|| format!("in namespace {namespace}"))?;
    let current = StoredPlugin::installed(&api, &config_map).await?;
    let install = async |StoredPlugin { file, signatures }: &StoredPlugin| {
        Installation::new(&config_map, &namespace, file, signatures)?.install(client.clone()).await
    };
    let stamp = install(&earlier).await?;
    writeln!(io::stdout(), "Put sha256 {:.12} back into ConfigMap {config_map}.", clean(target.sha256()))?;
    let Some(refusal) = wait::for_providers(&client, &config_map, &stamp, timeout).await? else {
        return Ok(());
    };
    if let Some(current) = current {
        install(&current).await.with_context(|| format!("{refusal}, and the rollback cannot be undone"))?;
        bail!("{refusal}. The ConfigMap is as it was before");
    }
    bail!("{refusal}")
}

fn choose<'a>(status: &'a ProviderStatus, to: Option<&str>) -> Option<&'a KeptPlugin> {
    if let Some(start) = to.map(|to| to.trim().trim_start_matches("sha256:").to_ascii_lowercase()) {
        let mut matching = kept_plugins(status).filter(|kept| kept.sha256().starts_with(&start));
        return matching.next().filter(|_| matching.next().is_none());
    }
    let last_good = &status.last_good.as_ref()?.kept;
    let is_wanted = status.conditions.iter().any(|it| it.type_ == "PluginLoaded" && it.status == "True");
    // A plugin that has just begun to serve, or that was forced, is not the last good one yet.
    if is_wanted && last_good.plugin == status.plugin { status.history.first() } else { Some(last_good) }
}

/// Newest first.
fn kept_plugins(status: &ProviderStatus) -> impl Iterator<Item = &KeptPlugin> {
    status.last_good.iter().map(|last_good| &last_good.kept).chain(&status.history)
}

async fn read(client: &Client, name: &str) -> anyhow::Result<Provider> {
    let provider = Query::<Provider>::all(client).get(name).await.context("cannot read the Provider")?;
    provider.with_context(|| format!("there is no Provider {}; see kubectl get providers", clean(name)))
}

fn clean(text: &str) -> String {
    printable(text, CODE_BYTES)
}
