//! The arguments that the three commands share.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use cloudplug_loader::{Compiler, Loader, Wasm};
use cloudplug_sandbox::{Plugin, Sandbox};
use cloudplug_workbench::{Lines, Manifest, RecordMode, TRACE_TARGET, Workbench, read_file};
use tracing::{Level, Metadata};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
pub struct PluginArgs {
    /// The component, plain or gzipped
    pub file: PathBuf,
    /// Where to keep compiled code [default: $XDG_CACHE_HOME/cloudplug, or ~/.cache/cloudplug]
    #[arg(long, value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct WorkbenchArgs {
    /// YAML or JSON with a Provider, and its Secrets, ConfigMaps and NodeClass. Repeat it for several files
    #[arg(long, short, value_name = "FILE", required = true)]
    provider: Vec<PathBuf>,
    /// Which NodeClass to use, if there are several
    #[arg(long, value_name = "NAME")]
    class: Option<String>,
    /// Whose machines the plugin sees [default: the Provider's spec.owner, or workbench]
    #[arg(long)]
    owner: Option<String>,
    /// Show each request and response, without secrets, and the plugin's whole log
    #[arg(long)]
    trace: bool,
    /// Save the cloud's answers, without secrets
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Answer from a recording, with no network and no Secret
    #[arg(long, value_name = "FILE", conflicts_with = "record")]
    replay: Option<PathBuf>,
}

impl PluginArgs {
    pub async fn load(&self) -> anyhow::Result<(Wasm, Plugin)> {
        let bytes = read_file(&self.file, Wasm::MAX_BYTES)?;
        let name = || self.file.display().to_string();
        let wasm = Wasm::unpack(&bytes).with_context(name)?;
        let cache_dir = self.cache_dir.clone().or_else(user_cache);
        let cache_dir =
            cache_dir.context("there is no home folder to keep compiled code in; give --cache-dir")?;
        let program = std::env::current_exe().context("cannot find this program, which compiles plugins")?;
        let sandbox = Sandbox::new()?;
        let loader = Loader::new(
            sandbox.engine().clone(),
            cache_dir,
            Compiler { program, args: vec!["compile".into()] },
        )?;
        let component = loader.compile(&wasm).await.with_context(name)?;
        Ok((wasm, sandbox.link(&component).await.with_context(name)?))
    }
}

impl WorkbenchArgs {
    /// `plugin_log` is the level from which the plugin's log is shown, unless all is traced.
    pub async fn open(self, plugin: &PluginArgs, plugin_log: &str) -> anyhow::Result<Workbench> {
        start_logging(&match self.trace {
            true => format!("cloudplug=info,plugin=debug,{TRACE_TARGET}=debug"),
            false => format!(
                "cloudplug_loader=info,cloudplug_workbench=info,cloudplug={plugin_log},plugin={plugin_log}"
            ),
        });
        let manifest = Manifest::read(&self.provider, self.class.as_deref())?;
        let record_mode = self
            .record
            .map(RecordMode::Record)
            .or(self.replay.map(RecordMode::Replay))
            .unwrap_or(RecordMode::Off);
        Ok(Workbench::new(plugin.load().await?.1, manifest, self.owner, record_mode)?)
    }
}

pub fn start_logging(filter: &str) {
    let lines = Lines(|about: &Metadata<'_>, line: String| {
        let prefix = match (about.target(), *about.level()) {
            ("plugin", level) => format!("plugin {}: ", level.as_str().to_lowercase()),
            (_, Level::WARN | Level::ERROR) => "warning: ".to_owned(),
            _ => String::new(),
        };
        // A terminal that has closed must not end a check before it has cleaned up.
        let _ = writeln!(io::stderr(), "{prefix}{line}");
    });
    tracing_subscriber::registry().with(EnvFilter::new(filter)).with(lines).init();
}

fn user_cache() -> Option<PathBuf> {
    let base = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(base.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("cloudplug"))
}
