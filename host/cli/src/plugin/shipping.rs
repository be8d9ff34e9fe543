//! `cloudplug plugin install` and `push` take a file to where a host can fetch it. `rollback` goes back.

mod history;
mod install;
mod push;
mod wait;

use std::io::Read;
use std::path::Path;

use anyhow::Context;
use cloudplug_loader::Wasm;

pub use self::install::default_name;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put a plugin of any size into ConfigMaps, in place of the one that is there
    Install(install::Args),
    /// Put a plugin into an OCI registry, and print its reference with the digest
    Push(push::Args),
    /// List the plugins that the host has kept for a Provider
    History {
        /// The Provider's name
        provider: String,
    },
    /// Put an earlier plugin back into a Provider's ConfigMap, and wait until it serves
    Rollback(history::RollbackArgs),
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Install(args) => install::run(args).await,
        Command::Push(args) => push::run(args).await,
        Command::History { provider } => history::list(&provider).await,
        Command::Rollback(args) => history::roll_back(args).await,
    }
}

/// The file as it is, and the component in it.
fn read_plugin(path: &Path) -> anyhow::Result<(Vec<u8>, Wasm)> {
    let file = read(path, Wasm::MAX_BYTES)?;
    let wasm = Wasm::unpack(&file).with_context(|| format!("cannot ship {}", path.display()))?;
    Ok((file, wasm))
}

/// Up to one byte more than `limit`.
fn read(path: &Path, limit: usize) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).with_context(|| format!("cannot read {}", path.display()))
}
