//! `./dev bench`: measures cloudplug beside its baselines. `docs/performance.md` gives each method.

mod report;
mod rig;
mod scale;
mod suites;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use crate::report::Report;
use crate::scale::Scale;
use crate::suites::{Runner, Suite};

#[derive(Parser)]
#[command(name = "./dev bench")]
struct Args {
    /// By default, all
    suites: Vec<Suite>,
    /// A handful of everything, to check that the benchmark works. Its figures mean nothing
    #[arg(long)]
    tiny: bool,
    /// Where results.md, results.json and results.svg go
    #[arg(long, default_value = "target/bench", value_name = "DIR")]
    out: PathBuf,
    /// The benchmark runs this in a process of its own, as the host has
    #[arg(long, hide = true, num_args = 2, value_names = ["PORT", "HOST_PORT"])]
    constant_server: Vec<u16>,
    /// The benchmark runs each round beside Karpenter in a network namespace of its own
    #[arg(long, hide = true, value_name = "JSON")]
    round: Option<String>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let [port, host_port] = args.constant_server[..] {
        return rig::constant::serve(port, host_port);
    }
    rig::prepare_process()?;
    if let Some(round) = &args.round {
        return suites::karpenter::run_isolated_round(round);
    }
    let scale = if args.tiny { Scale::TINY } else { Scale::FULL };
    let suites = if args.suites.is_empty() { Suite::value_variants() } else { &args.suites };
    let (mut report, mut runner) = (Report::new(scale)?, Runner::new(scale)?);
    for suite in suites {
        eprintln!("==> {suite:?}");
        report.rows.extend(runner.run(*suite).with_context(|| format!("the {suite:?} suite failed"))?);
        // A late failure must not lose the suites before it.
        report.write(&args.out)?;
    }
    println!("{}", report.table());
    eprintln!("The table, JSON and chart are in {}", args.out.display());
    Ok(())
}
