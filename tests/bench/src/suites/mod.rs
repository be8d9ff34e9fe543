//! The measurements. Each takes a sample of ours and one of its baseline in turn, so both meet the same noise.

mod autoscaler;
mod calls;
mod compute;
mod growth;
mod heartbeats;
mod idle;
mod reads;
mod refresh;
mod start;
mod swap;

use anyhow::Result;
use tempfile::TempDir;

use crate::report::{Row, Samples};
use crate::rig::site::Site;
use crate::scale::Scale;

/// Those that share the large cluster come first, and those that want a quiet machine after it has gone.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Suite {
    /// The host's resident memory
    Memory,
    /// Cluster Autoscaler's reads
    Reads,
    /// A new instance and an empty call, in each language
    Calls,
    /// From a ConfigMap to a serving plugin
    Swap,
    /// Ten times the machines
    Growth,
    /// What Nodes' status updates cause
    Heartbeats,
    /// Members and a catalog, in Wasm and natively
    Compute,
    /// A whole refresh, in Wasm and natively
    Refresh,
    /// A start with and without the compile cache, and each language's memory
    Start,
    /// Cloud requests in an idle hour
    Idle,
    /// Stock Cluster Autoscaler, beside its own kwok provider
    Autoscaler,
}

/// What is slow to make, and so kept from one suite for the next.
pub struct Session {
    scale: Scale,
    site: Option<Site>,
    examples: Option<TempDir>,
}

impl Session {
    pub fn new(scale: Scale) -> Self {
        Self { scale, site: None, examples: None }
    }

    pub fn run(&mut self, suite: Suite) -> Result<Vec<Row>> {
        let (scale, kept) = (self.scale, self.site.take());
        let examples = self.examples.take().map_or_else(TempDir::new, Ok)?;
        let examples = &*self.examples.insert(examples);
        let alone = match suite {
            Suite::Compute => compute::run,
            Suite::Refresh => refresh::run,
            Suite::Idle => idle::run,
            Suite::Autoscaler => autoscaler::run,
            Suite::Start => {
                drop(kept);
                return start::run(scale, examples);
            }
            _ => {
                let site = self.site.insert(kept.map_or_else(|| Site::start(scale), Ok)?);
                return match suite {
                    Suite::Memory => growth::memory(site),
                    Suite::Reads => reads::run(site),
                    Suite::Calls => calls::run(site, examples),
                    Suite::Swap => swap::run(site),
                    Suite::Growth => growth::run(site),
                    _ => heartbeats::run(site),
                };
            }
        };
        drop(kept);
        alone(scale)
    }
}

/// Takes `repeats` samples of each of the figures that `sample` gives.
fn repeat<const N: usize>(
    repeats: usize,
    mut sample: impl FnMut() -> Result<[f64; N]>,
) -> Result<[Samples; N]> {
    let taken: Vec<_> = (0..repeats).map(|_| sample()).collect::<Result<_>>()?;
    Ok(std::array::from_fn(|figure| taken.iter().map(|figures| figures[figure]).collect()))
}

/// Makes `calls` turns, and gives each figure's median.
fn medians<const N: usize>(calls: usize, turn: impl FnMut() -> Result<[f64; N]>) -> Result<[f64; N]> {
    Ok(repeat(calls, turn)?.map(|samples| samples.median()))
}
