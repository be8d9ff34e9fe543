//! `cloudplug plugin inspect`.

use std::io::{self, Write};

use cloudplug_model::text::{MESSAGE_BYTES, printable};
use cloudplug_workbench::{requested, to_json};
use serde_json::{Value, json};
use tabwriter::TabWriter;

use super::setup::start_logging;
use super::{Output, PluginArgs};

/// Shown with an example that has no owner.
const OWNER_EXAMPLE: &str = "\
# Marks this cluster's machines: up to 16 of a-z and 0-9, such as prodeu1. Give no other cluster the same.
owner: OWNER";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugin: PluginArgs,
    /// JSON has the whole schemas
    #[arg(long, short, value_enum, default_value_t = Output::Text)]
    output: Output,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    start_logging("cloudplug=info,plugin=warn");
    let (wasm, plugin) = args.plugin.load().await?;
    let (info, can) = (plugin.info(), plugin.capabilities());
    let interfaces = [
        ("plugin", true),
        ("catalog", can.catalog),
        ("groups", can.groups),
        ("group-admin", can.group_admin),
        ("machines", can.machines),
        ("notices", can.notices),
        ("grants", can.grants),
    ];
    let grants = requested(&info.example).inspect_err(|problem| {
        tracing::warn!("the plugin's example is no Provider spec: {}", printable(problem, MESSAGE_BYTES));
    });
    let description = json!({
        "name": info.name,
        "version": info.version,
        "sha256": wasm.sha256(),
        "bytes": wasm.bytes().len(),
        "interfaces": Vec::from_iter(interfaces.iter().filter(|(_, has)| *has).map(|(name, _)| name)),
        "configSchema": serde_json::from_str::<Value>(&info.config_schema)?,
        "classSchema": info.class_schema.as_deref().map(serde_json::from_str::<Value>).transpose()?,
        "grants": grants.ok().map(|spec| json!({"egress": spec.egress, "cluster": spec.cluster})),
        "example": info.example,
    });
    match args.output {
        Output::Json => io::stdout().write_all(to_json(&description)?.as_bytes())?,
        Output::Text => print(&description)?,
    }
    Ok(())
}

fn print(plugin: &Value) -> io::Result<()> {
    let mut out = TabWriter::new(io::stdout().lock()).padding(2);
    for (title, field) in [
        ("Name", "name"),
        ("Version", "version"),
        ("SHA-256", "sha256"),
        ("Bytes", "bytes"),
        ("Interfaces", "interfaces"),
    ] {
        writeln!(out, "{title}:\t{}", text(&plugin[field]))?;
    }
    print_settings(&mut out, "Config", &plugin["configSchema"])?;
    print_settings(&mut out, "NodeClass parameters", &plugin["classSchema"])?;

    writeln!(out, "\nAsks for (only a Provider grants):")?;
    let grants = &plugin["grants"];
    for grant in grants["egress"].as_array().into_iter().flatten() {
        let methods = grant.get("methods").map_or("any method".into(), text);
        let credential = match grant["credential"]["scheme"].as_str() {
            None => "no credential".to_owned(),
            Some("expose") => "a Secret that the plugin itself can read".to_owned(),
            Some(scheme) => format!("credential {scheme}"),
        };
        writeln!(out, "  {}: {methods}, {credential}", text(&grant["url"]))?;
    }
    for (grant, value) in grants["cluster"].as_object().into_iter().flatten() {
        writeln!(out, "  cluster.{grant}: {}", text(value))?;
    }

    writeln!(out, "\nExample Provider spec:")?;
    let example = plugin["example"].as_str().unwrap_or_default();
    let owner = if example.lines().any(|line| line.starts_with("owner:")) { "" } else { OWNER_EXAMPLE };
    for line in owner.lines().chain(example.lines()) {
        writeln!(out, "  {}", printable(line, MESSAGE_BYTES))?;
    }
    out.flush()
}

fn print_settings(out: &mut impl Write, title: &str, schema: &Value) -> io::Result<()> {
    let Some(settings) = schema["properties"].as_object().filter(|settings| !settings.is_empty()) else {
        return Ok(());
    };
    writeln!(out, "\n{title}:")?;
    for (name, setting) in settings {
        let is_required = schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        let need = if is_required { "required" } else { "optional" };
        let (name, kind) = (printable(name, MESSAGE_BYTES), text(&setting["type"]));
        writeln!(out, "  {name}\t{kind}\t{need}\t{}", text(&setting["description"]))?;
    }
    Ok(())
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text, MESSAGE_BYTES),
        Value::Array(items) => Vec::from_iter(items.iter().map(text)).join(", "),
        other => printable(&other.to_string(), MESSAGE_BYTES),
    }
}
