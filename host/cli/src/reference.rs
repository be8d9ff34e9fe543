//! Writes the reference pages of the manual from the CRDs, the arguments and the metrics.

use serde_json::{Value, json};

use crate::telemetry::{LABELS, METRICS};

/// Fields whose insides are the host's own bookkeeping, Kubernetes' standard ones, or the same as in the spec.
const NOT_EXPANDED: [&str; 7] =
    ["conditions", "journal", "lastGood", "order", "slots", "startupTaints", "taints"];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Page {
    Fields,
    Commands,
    Metrics,
}

pub fn text(page: Page, command: clap::Command) -> String {
    let (title, body) = match page {
        Page::Fields => ("Fields", fields()),
        Page::Commands => ("Commands", commands(&command, "cloudplug")),
        Page::Metrics => ("Metrics", metrics()),
    };
    format!("# {title}\n\n<!-- Written by: cloudplug reference {} -->\n{body}", title.to_lowercase())
}

fn row(cells: &[&str]) -> String {
    let cells = cells.iter().map(|cell| cell.replace('\n', " ").replace('|', r"\|").replace('<', "&lt;"));
    format!("| {} |\n", Vec::from_iter(cells).join(" | "))
}

fn table(columns: &[&str]) -> String {
    format!("\n{}|{}\n", row(columns), "---|".repeat(columns.len()))
}

fn fields() -> String {
    let mut text = String::new();
    for crd in cloudplug_api::crds().into_iter().chain([cloudplug_api::node_claim_crd()]) {
        let version = &json!(crd.spec.versions)[0];
        let schema = &version["schema"]["openAPIV3Schema"];
        let api_version = format!("{}/{}", crd.spec.group, word(&version["name"]));
        text +=
            &format!("\n## {}\n\n`{api_version}`. {}\n", crd.spec.names.kind, word(&schema["description"]));
        text += &table(&["Field", "Type", "Meaning"]);
        for part in ["spec", "status"] {
            text += &properties(part, &schema["properties"][part]);
        }
    }
    text
}

fn properties(path: &str, schema: &Value) -> String {
    let property = |(name, field): (&String, &Value)| {
        let is_required = schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
        let need = if is_required && path.starts_with("spec") { ", required" } else { "" };
        let path = format!("{path}.{name}");
        let own = row(&[&format!("`{path}`"), &(kind(field) + need), word(&field["description"])]);
        match NOT_EXPANDED.contains(&name.as_str()) {
            true => own,
            false => own + &properties(&path, field) + &properties(&format!("{path}[]"), &field["items"]),
        }
    };
    schema["properties"].as_object().into_iter().flatten().map(property).collect()
}

fn kind(field: &Value) -> String {
    match (field["enum"].as_array(), word(&field["type"])) {
        (Some(choices), _) => {
            Vec::from_iter(choices.iter().filter_map(|it| Some(format!("`{}`", it.as_str()?)))).join(", ")
        }
        (None, "array") => format!("list of {}", kind(&field["items"])),
        (None, "") => "integer or string".into(),
        (None, kind) => kind.into(),
    }
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn commands(command: &clap::Command, path: &str) -> String {
    if command.has_subcommands() {
        let visible = command.get_subcommands().filter(|it| !it.is_hide_set());
        return visible.map(|it| commands(it, &format!("{path} {}", it.get_name()))).collect();
    }
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    let arguments = command.get_arguments().filter(|it| !it.is_hide_set()).map(argument);
    format!(
        "\n## {path}\n\n{about}.\n{}{}",
        table(&["Argument", "Default", "Meaning"]),
        String::from_iter(arguments)
    )
}

fn argument(argument: &clap::Arg) -> String {
    let value =
        argument.get_value_names().and_then(<[_]>::first).filter(|_| argument.get_action().takes_values());
    let flag = argument.get_long().map(|long| format!("--{long}"));
    let name = Vec::from_iter(flag.into_iter().chain(value.map(ToString::to_string))).join(" ");
    let variable = argument.get_env().map(|name| format!("`${}`", name.display()));
    let defaults = argument.get_default_values().iter().map(|it| format!("`{}`", it.display()));
    let mut meaning = argument.get_help().map(ToString::to_string).unwrap_or_default();
    let choices =
        Vec::from_iter(argument.get_possible_values().iter().map(|it| format!("`{}`", it.get_name())));
    if value.is_some() && !choices.is_empty() {
        meaning = format!("{meaning} ({})", choices.join(", "));
    }
    row(&[
        &format!("`{name}`"),
        &Vec::from_iter(variable.into_iter().chain(defaults)).join(", or "),
        meaning.trim(),
    ])
}

fn metrics() -> String {
    let of_kind = |(kind, metrics): (&'static str, &'static [_])| {
        metrics.iter().map(move |&(name, labels, help)| row(&[&format!("`{name}`"), kind, labels, help]))
    };
    table(&["Metric", "Type", "Labels", "Meaning"])
        + &String::from_iter(METRICS.into_iter().flat_map(of_kind))
        + "\n## Labels\n"
        + &table(&["Label", "Values"])
        + &String::from_iter(LABELS.iter().map(|cells| row(cells)))
}
