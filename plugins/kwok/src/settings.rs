//! The settings ConfigMap, in the format of Cluster Autoscaler's kwok provider.

use std::collections::BTreeMap;
use std::fmt;

use cloudplug_sdk::{Failure, Outcome, host};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::yaml;

/// Every key that may hold others, parents first, with those it may hold.
const KNOWN: &[(&str, &[&str])] = &[
    ("", &["apiVersion", "kwok", "readNodesFrom", "configmap", "nodegroups", "nodes"]),
    ("/configmap", &["name", "key"]),
    ("/nodegroups", &["fromNodeLabelKey", ANNOTATION_KEYS[0], ANNOTATION_KEYS[1], ANNOTATION_KEYS[2]]),
    ("/nodes", &["skipTaint", "gpuConfig"]),
    ("/nodes/gpuConfig", &["gpuLabelKey", "availableGPUTypes"]),
];
/// Today's spelling, then the two that older releases and their manual used.
const ANNOTATION_KEYS: [&str; 3] = ["fromNodeAnnotationKey", "fromNodeLabelAnnotation", "fromNodeAnnotation"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    config_map: Option<String>,
}

pub struct Settings {
    pub origin: Origin,
    pub grouping: Grouping,
    pub skip_taint: bool,
    pub gpu_label: Option<String>,
    pub gpu_types: Vec<String>,
}

/// Where templates come from.
pub enum Origin {
    ConfigMap { name: String, key: Option<String> },
    Cluster,
}

/// The key whose value on a template names its group.
pub enum Grouping {
    Label(String),
    Annotation(String),
}

impl fmt::Display for Grouping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(key) => write!(f, "the label {key}"),
            Self::Annotation(key) => write!(f, "the annotation {key}"),
        }
    }
}

impl Settings {
    /// The name of the ConfigMap that holds them.
    pub fn config_map() -> Outcome<String> {
        Ok(host::config::<Config>()?.config_map.unwrap_or_else(|| "kwok-provider-config".into()))
    }

    pub fn load() -> Outcome<Self> {
        let name = Self::config_map()?;
        let invalid =
            |why| Failure::invalid("InvalidSettings", format!("ConfigMap {name}, key config: {why}"));
        let documents = yaml::documents(&name, &yaml::config_map(&name)?, "config")?;
        let [mut document] = <[Value; 1]>::try_from(documents)
            .map_err(|found| invalid(format!("expected one YAML document, found {}", found.len())))?;
        for key in respell(&mut document).map_err(invalid)? {
            host::warn_hourly(format!("ConfigMap {name}: ignoring the unknown setting {key}"));
        }
        Self::read(&document).map_err(invalid)
    }

    fn read(document: &Value) -> Result<Self, String> {
        let text =
            |path: &str| field::<String>(document, path).map(|text| text.filter(|text| !text.is_empty()));
        let origin = match text("/readNodesFrom")?.as_deref() {
            Some("cluster") => Origin::Cluster,
            Some("configmap") => Origin::ConfigMap {
                name: text("/configmap/name")?.ok_or("set configmap.name to the ConfigMap of templates")?,
                key: text("/configmap/key")?,
            },
            _ => return Err("set readNodesFrom to configmap or cluster".into()),
        };
        let mut groupings = Vec::from_iter(text("/nodegroups/fromNodeLabelKey")?.map(Grouping::Label));
        for key in ANNOTATION_KEYS {
            groupings.extend(text(&format!("/nodegroups/{key}"))?.map(Grouping::Annotation));
        }
        let Ok([grouping]) = <[Grouping; 1]>::try_from(groupings) else {
            return Err(
                "set exactly one of nodegroups.fromNodeLabelKey and nodegroups.fromNodeAnnotationKey".into(),
            );
        };
        let gpu_types = field::<BTreeMap<String, Value>>(document, "/nodes/gpuConfig/availableGPUTypes")?;
        Ok(Self {
            origin,
            grouping,
            skip_taint: field(document, "/nodes/skipTaint")?.unwrap_or(false),
            gpu_label: text("/nodes/gpuConfig/gpuLabelKey")?,
            gpu_types: gpu_types.unwrap_or_default().into_keys().collect(),
        })
    }
}

/// The built-in provider takes keys in any letter case. Gives each its usual one, and returns the unknown keys.
fn respell(document: &mut Value) -> Result<Vec<String>, String> {
    let mut unknown = Vec::new();
    for (path, known) in KNOWN {
        let mut respelt = Map::new();
        for (key, value) in field::<Map<String, Value>>(document, path)?.unwrap_or_default() {
            match known.iter().find(|known| known.eq_ignore_ascii_case(&key)) {
                Some(known) => drop(respelt.insert((*known).into(), value)),
                None => unknown.push(dotted(&format!("{path}/{key}"))),
            }
        }
        if let Some(section) = document.pointer_mut(path) {
            *section = respelt.into();
        }
    }
    Ok(unknown)
}

fn field<'a, T: Deserialize<'a>>(document: &'a Value, path: &str) -> Result<Option<T>, String> {
    let value = document.pointer(path).unwrap_or(&Value::Null);
    let name = if path.is_empty() { "the document".into() } else { dotted(path) };
    Option::deserialize(value).map_err(|error| format!("{name}: {error}"))
}

fn dotted(path: &str) -> String {
    path.trim_start_matches('/').replace('/', ".")
}
