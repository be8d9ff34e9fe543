//! Where the host's logs and traces go, and what its metrics mean.

mod help;
mod traces;

use std::io::{self, IsTerminal};

use anyhow::Context;
use cloudplug_fleet::AUDIT_TARGET;
use tracing_subscriber::EnvFilter;

pub use self::help::{LABELS, METRICS, describe_metrics};
use self::traces::Traces;

#[derive(clap::Args)]
#[group(id = "telemetry")]
pub struct TelemetryArgs {
    #[arg(long, value_enum, default_value_t = LogFormat::Json)]
    log_format: LogFormat,
    /// A level, or levels by module such as info,cloudplug_egress=debug. It never hides the audit lines
    #[arg(long, env = "RUST_LOG", default_value = "info", value_name = "FILTER")]
    log: String,
    /// Send traces by OTLP/HTTP to this collector, such as http://collector:4318 [default: $OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, value_name = "URL")]
    otlp_endpoint: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

/// Hold what it returns until the process ends.
pub fn start(options: &TelemetryArgs) -> anyhow::Result<Option<Traces>> {
    let filter =
        EnvFilter::try_new(&options.log).with_context(|| format!("cannot read --log {:?}", options.log))?;
    let filter = filter.add_directive(format!("{AUDIT_TARGET}=info").parse()?);
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    match options.log_format {
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
        LogFormat::Text => logs.with_target(false).with_ansi(io::stderr().is_terminal()).init(),
    }
    Traces::start(options.otlp_endpoint.as_deref())
}
