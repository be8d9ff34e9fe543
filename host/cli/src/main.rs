//! The `cloudplug` binary: arguments and wiring.

mod catalog;
mod completions;
mod gauges;
mod grants;
mod heap;
mod http;
mod leadership;
mod machines;
mod plugin;
mod provider;
mod reference;
mod release;
mod replace;
mod runtime;
mod serve;
mod status;
mod telemetry;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser};
use cloudplug_controller::connect;

/// Runs cloud node providers as sandboxed WebAssembly plugins.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run the host, against the cluster of the usual kubeconfig
    Serve(serve::Args),
    /// Print the CRDs, for `kubectl apply --server-side -f -`
    Crds {
        /// Print the NodeClaim CRD instead, for `kubectl create -f -`, which leaves Karpenter's own in place
        #[arg(long)]
        node_claims: bool,
    },
    /// Write a Provider
    #[command(subcommand)]
    Provider(provider::Command),
    /// Say why no Node comes or goes, what a dry run would have done, and what the machines cost
    Status(status::Args),
    /// Print what a Provider's cloud sells
    Catalog(catalog::Args),
    /// List, adopt or delete unclaimed machines, and confirm held deletions
    #[command(subcommand)]
    Machines(machines::Command),
    /// Swap a Node for a new one, which is Ready before the old one is drained
    Replace(replace::Args),
    /// Write, try and ship a plugin
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Remove cloudplug's finalizers and owner references, so that uninstalling deletes no machine or Node
    Release(release::Args),
    /// Print a completion script, as in: source <(cloudplug completions bash)
    Completions(completions::Args),
    /// The host runs this in a child process, which it can limit and kill
    #[command(hide = true)]
    Compile,
    /// Print a page of the reference manual
    #[command(hide = true)]
    Reference { page: reference::Page },
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has had all that it wants.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("cloudplug: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    // It fails only if a provider is installed already.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with no more than a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    match command {
        Command::Serve(args) => {
            heap::return_large_blocks().context("cannot start again; set MALLOC_MMAP_THRESHOLD_=131072")?;
            tokio::runtime::Runtime::new()?.block_on(serve::run(args))
        }
        Command::Provider(command) => tokio::runtime::Runtime::new()?.block_on(provider::run(command)),
        Command::Status(args) => tokio::runtime::Runtime::new()?.block_on(status::run(args)),
        Command::Catalog(args) => tokio::runtime::Runtime::new()?.block_on(catalog::run(args)),
        Command::Machines(command) => tokio::runtime::Runtime::new()?.block_on(machines::run(command)),
        Command::Replace(args) => tokio::runtime::Runtime::new()?.block_on(replace::run(args)),
        Command::Plugin(command) => tokio::runtime::Runtime::new()?.block_on(plugin::run(command)),
        Command::Crds { node_claims } => {
            let crds =
                if node_claims { vec![cloudplug_api::node_claim_crd()] } else { cloudplug_api::crds() };
            let yaml = serde_saphyr::to_string_multiple(&crds)?;
            Ok(io::stdout().write_all(yaml.as_bytes())?)
        }
        Command::Release(args) => tokio::runtime::Runtime::new()?.block_on(release::run(args)),
        Command::Completions(args) => Ok(completions::run(&args, Command::command())?),
        Command::Reference { page } => {
            Ok(io::stdout().write_all(reference::text(page, Command::command()).as_bytes())?)
        }
        Command::Compile => Ok(cloudplug_loader::compile_child(&cloudplug_sandbox::engine()?)?),
    }
}
