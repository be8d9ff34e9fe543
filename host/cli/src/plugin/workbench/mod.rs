//! `cloudplug plugin inspect`, `call` and `check`: a plugin on its own, with no cluster.

mod check;
mod inspect;
mod setup;

use std::io::{self, Write};

use anyhow::anyhow;
use cloudplug_workbench::{Invocation, to_json, usage};

pub use self::setup::PluginArgs;
use self::setup::WorkbenchArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a plugin's name, digest, interfaces and settings, and the grants that it asks for
    Inspect(inspect::Args),
    /// Run one function of a plugin, and print its answer as JSON
    #[command(after_help = call_help())]
    Call(CallArgs),
    /// Check that a plugin keeps the promises of its interface
    Check(check::Args),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct CallArgs {
    #[command(flatten)]
    plugin: PluginArgs,
    /// Such as list-groups
    function: String,
    /// Words, or JSON
    arguments: Vec<String>,
    #[command(flatten)]
    workbench: WorkbenchArgs,
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Inspect(args) => inspect::run(args).await,
        Command::Call(args) => call(args).await,
        Command::Check(args) => check::run(args).await,
    }
}

async fn call(args: CallArgs) -> anyhow::Result<()> {
    let invocation = Invocation::parse(&args.function, args.arguments)?;
    let is_recording = args.workbench.record.is_some();
    let workbench = args.workbench.open(&args.plugin, "info").await?;
    match cloudplug_workbench::call(&workbench, &invocation).await {
        Ok(reply) => conclude(&to_json(&reply.json)?, reply.failure, workbench),
        // The function did not run, so an earlier recording is worth more than this one.
        Err(error) if is_recording => Err(error.into()),
        Err(error) => conclude("", Some(error.to_string()), workbench),
    }
}

/// The answer is printed even if the recording cannot be saved, and a failure counts even if nobody reads it.
fn conclude(
    output: &str,
    failure: Option<String>,
    workbench: cloudplug_workbench::Workbench,
) -> anyhow::Result<()> {
    let printed = io::stdout().write_all(output.as_bytes());
    workbench.finish()?;
    failure.map_or_else(|| Ok(printed?), |failure| Err(anyhow!(failure)))
}

fn call_help() -> String {
    format!(
        "Functions:\n{}\n\n\
         GROUP is a name or an id, and MEMBER an id or a provider ID. PARAMETERS replace the NodeClass's.\n\
         A LAUNCH or SPEC needs only what matters to you; the cheapest offering fills in the placement:\n  \
         create-machine '{{\"name\": \"web-1\", \"placement\": {{\"zone\": \"north\"}}, \"diskGib\": 80}}'\n  \
         create-group '{{\"name\": \"gpu\", \"size\": 1, \"taints\": [\"sku=gpu:NoSchedule\"]}}'\n  \
         resize '{{\"name\": \"workers\", \"targetSize\": 5}}' 6    (a stale record)\n\n\
         A LAUNCH or SPEC has name, key (by default a random one), placement, labels, taints and parameters.\n\
         A LAUNCH also has diskGib, annotations and startupTaints.\n\
         A SPEC needs its name, and also has size (default 0), minSize and maxSize (default 10).",
        usage()
    )
}
