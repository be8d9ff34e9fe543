//! A new Provider as YAML with comments.

use std::collections::BTreeMap;

use cloudplug_model::{ClusterGrant, Grant, RequiredGrants};
use serde::Serialize;
use serde_json::{Value, json};
use serde_saphyr::ser::Error;
use serde_saphyr::{FlowMap, FlowSeq, ser_options, to_string, to_string_with_options};

use super::NewProvider;

/// A value that stays on the line of its key.
#[derive(Serialize)]
#[serde(untagged)]
enum Inline {
    Map(FlowMap<Value>),
    List(FlowSeq<Value>),
    Scalar(Value),
}

pub(super) fn provider(
    new: &NewProvider,
    config: &Value,
    grants: &RequiredGrants,
    secret_command: Option<&str>,
) -> Result<String, Error> {
    let mut spec = field("plugin", json!(new.source))?;
    spec += "# Marks this cluster's machines. Keep it when you rebuild the cluster, and give no other cluster the same.\n";
    spec += &field("owner", json!(new.owner))?;
    if new.dry_run {
        spec += "# Nothing is changed until you set this to false. cloudplug status shows what would be.\ndryRun: true\n";
    }
    let settings = config.as_object().into_iter().flatten().map(|(key, value)| field(key, value.clone()));
    spec += &section("config", &settings.collect::<Result<String, _>>()?);

    let mut cluster = grants.cluster.clone();
    let mut egress = grants.egress.iter().map(grant).collect::<Result<String, _>>()?;
    for optional in &grants.optional {
        if let Some(more) = grants.cluster.lacks(&optional.cluster) {
            spec += &format!("# Optional, for {}: {}", optional.purpose, to_string(&FlowMap(&more))?);
            cluster.add(&more);
        }
        if !optional.egress.is_empty() {
            egress += &format!("# Optional, for {}:\n", optional.purpose);
            egress += &optional.egress.iter().map(grant).collect::<Result<String, _>>()?;
        }
    }
    if cluster != ClusterGrant::default() {
        spec += &field("cluster", json!(cluster))?;
    }
    spec += &section("egress", &egress);

    let mut head = secret_command.map_or(String::new(), |command| format!("# Its Secret: {command}\n"));
    if cluster.fake_nodes {
        head += "# With the Helm chart, set rbac.fakeNodes=true.\n";
    }
    let metadata = field("metadata", json!({"name": new.name}))?;
    Ok(format!(
        "{head}apiVersion: cloudplug.dev/v1alpha1\nkind: Provider\n{metadata}{}",
        section("spec", &spec)
    ))
}

fn grant(grant: &Grant) -> Result<String, Error> {
    let Value::Object(mut fields) = json!(grant) else { return Ok(String::new()) };
    let url = fields.remove_entry("url");
    let lines = url.into_iter().chain(fields).map(|(key, value)| field(&key, value));
    Ok(indent(&lines.collect::<Result<String, _>>()?).replacen(' ', "-", 1))
}

fn field(key: &str, value: Value) -> Result<String, Error> {
    let value = match value {
        Value::Object(_) => Inline::Map(FlowMap(value)),
        Value::Array(_) => Inline::List(FlowSeq(value)),
        _ => Inline::Scalar(value),
    };
    to_string_with_options(&BTreeMap::from([(key, value)]), ser_options! { prefer_block_scalars: false })
}

fn section(key: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("{key}:\n{}", indent(body)) }
}

fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}
