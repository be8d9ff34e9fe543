//! `cloudplug status`: says why no Node comes or goes, from what the host has published.

mod findings;
mod fit;
mod fixes;
mod gather;
mod pod;
mod print;
mod report;

use std::io::{self, Write};

use cloudplug_model::text::is_invisible;

#[derive(clap::Args)]
pub struct Args {
    /// A Provider, a NodeGroup by its own name or as PROVIDER/GROUP, a NodeClaim, or pod/NAME [default: everything]
    name: Option<String>,
    /// The pod's namespace [default: that of the kubeconfig's context]
    #[arg(long, short, value_name = "NS")]
    namespace: Option<String>,
    /// JSON has every item of the lists that text shortens
    #[arg(long, short, value_enum, default_value_t = Output::Text)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let now = jiff::Timestamp::now();
    let (client, name) = (crate::connect()?, args.name.as_deref());
    let pod = name.and_then(|name| name.split_once('/')).filter(|(kind, _)| ["pod", "pods"].contains(kind));
    let mut report = gather::report(&client, name.filter(|_| pod.is_none()), now).await?;
    if let Some((_, pod)) = pod {
        pod::narrow(&client, args.namespace.as_deref(), pod, &mut report).await?;
    } else {
        report.findings = findings::of(&report);
    }
    report.dry_run = findings::dry_run(&report);
    let text = match args.output {
        Output::Text => print::text(&report, now)?,
        Output::Json => escape_invisible(&serde_json::to_string_pretty(&report)?) + "\n",
    };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

/// The same JSON. It need not escape all that a terminal obeys, so this escapes the rest.
fn escape_invisible(json: &str) -> String {
    let mut clean = String::with_capacity(json.len());
    for character in json.chars() {
        if character != '\n' && is_invisible(character) {
            clean += &format!("\\u{:04x}", u32::from(character));
        } else {
            clean.push(character);
        }
    }
    clean
}
