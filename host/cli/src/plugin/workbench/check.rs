//! `cloudplug plugin check`.

use std::io;
use std::time::Duration;

use cloudplug_workbench::{CheckOptions, check, to_json};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{Output, PluginArgs, WorkbenchArgs, conclude};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugin: PluginArgs,
    #[command(flatten)]
    workbench: WorkbenchArgs,
    /// Also check writes. This buys up to four machines under a new owner, and deletes them again
    #[arg(long)]
    write: bool,
    /// What to buy [default: the cheapest on-demand offering, or with no price the smallest]
    #[arg(long, value_name = "TYPE", requires = "write")]
    instance_type: Option<String>,
    /// Where to buy it
    #[arg(long, requires = "write")]
    zone: Option<String>,
    /// A group to try resize and remove-members on. A faulty plugin may destroy its machines
    #[arg(long, value_name = "GROUP", requires = "write")]
    spare_group: Option<String>,
    /// How long to wait for each change in the cloud
    #[arg(long, value_name = "TIME", default_value = "20m", value_parser = humantime::parse_duration)]
    patience: Duration,
    #[arg(long, short, value_enum, default_value_t = Output::Text)]
    output: Output,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Args { plugin, workbench, write, instance_type, zone, spare_group, patience, output } = args;
    // The plugin's log is off, because it would warn of every injected fault.
    let workbench = workbench.open(&plugin, "off").await?;
    let (stop, abandon) = stop_on_signals()?;
    let options = CheckOptions { write, instance_type, zone, spare_group, timeout: patience, stop, abandon };
    let report = check(&workbench, &options).await?;
    let text = match output {
        Output::Text => report.to_string(),
        Output::Json => to_json(&report.to_json())?,
    };
    conclude(&text, report.failure(), workbench)
}

/// The first token is cancelled by any signal, and the second by a Ctrl-C after that.
fn stop_on_signals() -> io::Result<(CancellationToken, CancellationToken)> {
    let tokens = (CancellationToken::new(), CancellationToken::new());
    let (stop, abandon) = tokens.clone();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let (mut terminate, mut hangup) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
        stop.cancel();
        tracing::info!(target: "cloudplug_workbench", "stopping; Ctrl-C again leaves what was made, and names it");
        interrupt.recv().await;
        abandon.cancel();
    });
    Ok(tokens)
}
