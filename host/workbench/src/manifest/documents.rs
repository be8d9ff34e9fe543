//! Kubernetes objects in YAML or JSON. No message here quotes a value, since it may be a Secret's.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cloudplug_model::Pairs;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::NonFiniteFloatPolicy;

use super::schema;
use crate::{Error, file, suggest};

const MAX_BYTES: usize = 4 << 20;
/// The kinds that are read, each with its fields besides `apiVersion`, `kind` and `metadata`.
const KINDS: [(&str, &[&str]); 5] = [
    ("Provider", &["spec", "status"]),
    ("NodeClass", &["spec", "status"]),
    ("Secret", &["data", "stringData", "type", "immutable"]),
    ("ConfigMap", &["data", "binaryData", "immutable"]),
    ("Node", &["spec", "status"]),
];

pub(super) struct Document {
    pub path: PathBuf,
    pub kind: String,
    pub name: String,
    pub object: Value,
}

pub(super) fn read(paths: &[PathBuf]) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    for path in paths {
        let objects = parse(&file::read_text(path, MAX_BYTES)?).map_err(|error| Error::file(path, error))?;
        for (index, object) in objects.into_iter().flat_map(items).enumerate() {
            let (Some(kind), Some(name)) = (object["kind"].as_str(), object["metadata"]["name"].as_str())
            else {
                return Err(Error::file(path, format!("object {} needs kind and metadata.name", index + 1)));
            };
            let document = Document { path: path.clone(), kind: kind.into(), name: name.into(), object };
            document.check_spelling()?;
            documents.push(document);
        }
    }
    Ok(documents)
}

pub(super) fn parse(text: &str) -> Result<Vec<Value>, String> {
    let options = serde_saphyr::options! {
        emit_comments: false,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    serde_saphyr::from_str_multiple_with_options(text, options)
        .map_err(|error| format!("it is not valid YAML or JSON: {error}"))
}

fn items(mut document: Value) -> Vec<Value> {
    let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
    match document.get_mut("items") {
        Some(Value::Array(items)) if is_list => std::mem::take(items),
        _ => Vec::from_iter(Some(document).filter(|document| !document.is_null())),
    }
}

impl Document {
    pub fn error(&self, problem: impl Display) -> Error {
        Error::file(&self.path, format!("{} {}: {problem}", self.kind, self.name))
    }

    /// Other kinds are ignored. A misspelt one must not be, nor a `paused` that has slipped out of the spec.
    fn check_spelling(&self) -> Result<(), Error> {
        let Some((_, fields)) = KINDS.iter().find(|(kind, _)| *kind == self.kind) else {
            let meant = suggest::near_miss(&self.kind, &KINDS.map(|(kind, _)| kind));
            return meant.map_or(Ok(()), |kind| {
                Err(self.error(format!("its kind is not known; did you mean {kind}?")))
            });
        };
        let known = [&["apiVersion", "kind", "metadata"], *fields].concat();
        let mut fields = self.object.as_object().into_iter().flat_map(|object| object.keys());
        let Some(stray) = fields.find(|field| !known.contains(&field.as_str())) else { return Ok(()) };
        Err(self.error(match suggest::near_miss(stray, &known) {
            Some(meant) => format!("it has no field {stray}; did you mean {meant}?"),
            None => format!("it has no field {stray}; check the indentation"),
        }))
    }

    pub fn spec<T: DeserializeOwned>(&self) -> Result<T, Error> {
        schema::read(&self.kind, self.object["spec"].clone()).map_err(|problem| self.error(problem))
    }

    pub fn texts(&self, field: &str) -> Result<Pairs, Error> {
        let text = |(key, value): (&String, &Value)| match value {
            Value::String(text) => Ok((key.clone(), text.clone())),
            Value::Null => Ok((key.clone(), String::new())),
            _ => Err(self.error(format!("{field}.{key} must be text; put it in quotes"))),
        };
        match &self.object[field] {
            Value::Null => Ok(Pairs::new()),
            Value::Object(entries) => entries.iter().map(text).collect(),
            _ => Err(self.error(format!("{field} must be a map of keys to text"))),
        }
    }

    pub fn secret_data(&self) -> Result<BTreeMap<String, Vec<u8>>, Error> {
        let mut data = BTreeMap::new();
        for (key, encoded) in self.texts("data")? {
            let bytes = BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")).map_err(|_| {
                self.error(format!("data.{key} is not base64; encode it, or move it to stringData"))
            })?;
            data.insert(key, bytes);
        }
        data.extend(self.texts("stringData")?.into_iter().map(|(key, text)| (key, text.into_bytes())));
        Ok(data)
    }
}
