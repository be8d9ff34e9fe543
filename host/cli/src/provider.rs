//! `cloudplug provider init`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};
use cloudplug_api::PluginSource;
use cloudplug_model::text::{CODE_BYTES, printable};
use cloudplug_workbench::{CredentialSource, NewProvider};

use crate::plugin::{PluginArgs, default_name};

/// Where the image has its plugins. The archive has them beside the folder of its binaries.
const IMAGE_PLUGINS: &str = "/plugins";
const OWNER_LENGTH: usize = 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a complete Provider, in a dry run and with the least grants for its settings. It needs no cluster
    Init(InitArgs),
}

#[derive(clap::Args)]
pub struct InitArgs {
    /// aks, ecs, kwok, ovh or tencent, which are in the host's image, or the path of a plugin
    plugin: PathBuf,
    /// One of the plugin's settings. Use dots for nested keys and commas for lists. May be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// The Provider's name [default: the plugin's]
    #[arg(long)]
    name: Option<String>,
    /// The mark on this cluster's machines, in up to 16 of a-z and 0-9 [default: a random one]
    #[arg(long)]
    owner: Option<String>,
    /// The host's namespace
    #[arg(long, short, env = "CLOUDPLUG_NAMESPACE", default_value = "cloudplug", value_name = "NS")]
    namespace: String,
    /// The ConfigMap that holds the plugin [default: none for those in the image, or as for plugin install]
    #[arg(long, value_name = "NAME")]
    config_map: Option<String>,
    /// The Secret with the cloud's keys [default: NAME-keys]
    #[arg(long, value_name = "NAME", group = "credential")]
    secret: Option<String>,
    /// Use the identity of the host's pod, and no Secret
    #[arg(long, group = "credential")]
    workload_identity: bool,
    /// Use the role of the machine that runs the host, and no Secret
    #[arg(long, group = "credential")]
    machine_role: bool,
    /// Where the host asks for tokens, if not at the cloud's usual address
    #[arg(long, value_name = "URL")]
    token_url: Option<String>,
    /// An OAuth2 scope to ask for, if not the usual one. May be repeated
    #[arg(long)]
    scope: Vec<String>,
    /// Leave the dry run off
    #[arg(long)]
    no_dry_run: bool,
    /// Where to keep compiled code [default: $XDG_CACHE_HOME/cloudplug, or ~/.cache/cloudplug]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

pub async fn run(Command::Init(args): Command) -> anyhow::Result<()> {
    let is_bundled = !args.plugin.is_file();
    let file = if is_bundled { bundled(&args.plugin.to_string_lossy())? } else { args.plugin };
    let stem = default_name(&file);
    let (_, plugin) = PluginArgs { file: file.clone(), cache_dir: args.cache_dir }.load().await?;

    let config_map = args.config_map.or_else(|| (!is_bundled).then(|| stem.clone()));
    let name = args.name.unwrap_or_else(|| stem.clone());
    let new = NewProvider {
        source: PluginSource {
            file: config_map.is_none().then(|| format!("{stem}.wasm")),
            config_map,
            ..PluginSource::default()
        },
        credential: match (args.workload_identity, args.machine_role) {
            (true, _) => CredentialSource::WorkloadIdentity,
            (_, true) => CredentialSource::MachineRole,
            _ => CredentialSource::Secret(args.secret.unwrap_or_else(|| format!("{name}-keys"))),
        },
        owner: args.owner.unwrap_or_else(|| (0..OWNER_LENGTH).map(|_| fastrand::lowercase()).collect()),
        name,
        namespace: args.namespace,
        settings: args.set,
        token_url: args.token_url,
        scopes: args.scope,
        dry_run: !args.no_dry_run,
    };
    let written = new.write(&plugin).await?;
    io::stdout().write_all(written.yaml.as_bytes())?;

    // On a terminal, the Provider's own comments have just said this.
    if !io::stdout().is_terminal() {
        let install = new.source.config_map.as_ref().map(|name| {
            let file = file.to_string_lossy().replace('\'', r"'\''");
            format!("cloudplug plugin install '{file}' --name {name} --namespace {}", new.namespace)
        });
        let steps =
            install.into_iter().chain(written.secret_command).chain(["kubectl apply -f FILE".to_owned()]);
        writeln!(io::stderr(), "Next:{}", String::from_iter(steps.map(|step| format!("\n  {step}"))))?;
    }
    Ok(())
}

fn bundled(name: &str) -> anyhow::Result<PathBuf> {
    let program = std::env::current_exe().context("cannot find this program")?;
    let beside = program.ancestors().nth(2).map(|root| root.join("plugins"));
    let files = beside
        .into_iter()
        .chain([IMAGE_PLUGINS.into()])
        .map(|folder: PathBuf| folder.join(format!("{name}.wasm")));
    match files.filter(|_| !name.contains('/')).find(|file| file.is_file()) {
        Some(file) => Ok(file),
        None => bail!(
            "there is no file {}, and no such plugin came with this program; give the path of a .wasm file, \
             or run the cloudplug of the release archive, which has aks, ecs, kwok, ovh and tencent",
            printable(name, 4 * CODE_BYTES)
        ),
    }
}
