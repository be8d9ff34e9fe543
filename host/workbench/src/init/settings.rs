//! Turns `--set KEY=VALUE` into a config. The plugin's schema gives each value its type, so `0123` stays text.

use serde_json::{Map, Value, json};

use crate::{Error, suggest};

/// A key with dots names a nested setting, and a list is given with commas or as JSON.
pub(super) fn config(schema: &str, settings: &[String]) -> Result<Value, Error> {
    let schema: Value = serde_json::from_str(schema).unwrap_or_default();
    let mut config = Map::new();
    for setting in settings {
        // It is not quoted, since a lone value may be a secret.
        let (key, text) =
            setting.split_once('=').ok_or_else(|| Error::usage("each --set needs KEY=VALUE"))?;
        let path: Vec<_> = key.trim().split('.').collect();
        insert(&mut config, &schema, &path, text.trim())
            .map_err(|problem| Error::usage(format!("--set {key}: {problem}")))?;
    }
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let missing = required.filter(|key| !config.contains_key(*key)).map(|key| {
        let about = schema["properties"][key]["description"].as_str();
        format!(
            "--set {key}=VALUE{}",
            about.map_or(String::new(), |text| format!(" ({})", text.trim_end_matches('.')))
        )
    });
    match Vec::from_iter(missing).join(", ") {
        missing if missing.is_empty() => Ok(config.into()),
        missing => Err(Error::usage(format!("the plugin needs more settings; add {missing}"))),
    }
}

fn insert(object: &mut Map<String, Value>, schema: &Value, path: &[&str], text: &str) -> Result<(), String> {
    let [key, rest @ ..] = path else { return Ok(()) };
    let known = schema["properties"].as_object();
    let schema = match (known.and_then(|known| known.get(*key)), &schema["additionalProperties"]) {
        (Some(own), _) => own,
        (None, Value::Bool(false)) => {
            let known = Vec::from_iter(known.into_iter().flat_map(Map::keys).map(String::as_str));
            return Err(format!("the plugin has no such setting; {}", suggest::choices(key, &known)));
        }
        (None, others) => others,
    };
    if rest.is_empty() {
        let earlier = object.insert((*key).to_owned(), value(schema, text)?);
        return earlier.map_or(Ok(()), |_| Err("it is given twice; keep one".into()));
    }
    let inner = object.entry(*key).or_insert_with(|| json!({})).as_object_mut();
    insert(inner.ok_or("it is given twice; keep one")?, schema, rest, text)
}

fn value(schema: &Value, text: &str) -> Result<Value, String> {
    let is = |kind: &str| {
        schema["type"] == kind || schema["type"].as_array().is_some_and(|all| all.contains(&json!(kind)))
    };
    let parse = |wanted: &str| serde_json::from_str(text).map_err(|_| format!("give {wanted}"));
    match () {
        () if text.is_empty() => Err("its value is empty; give one, or leave it out".into()),
        () if is("string") => Ok(text.into()),
        () if is("boolean") => parse("true or false"),
        () if is("integer") || is("number") => parse("a number"),
        () if is("object") => parse("a JSON object, or set its keys as KEY.INNER=VALUE"),
        () if is("array") && text.starts_with('[') => {
            parse("a JSON list, or values with commas between them")
        }
        () if is("array") => text.split(',').map(|item| value(&schema["items"], item.trim())).collect(),
        () => Ok(text.into()),
    }
}
