//! Holds a spec to its CRD, as the API server would. A misspelt field is refused, not ignored.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::suggest;

pub(super) fn read<T: DeserializeOwned>(kind: &str, mut spec: Value) -> Result<T, String> {
    let crd = json!(cloudplug_api::crds().into_iter().find(|crd| crd.spec.names.kind == kind));
    let mut schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone();
    if kind == "Provider" {
        // The plugin is given as a file, so this field, the only one required, does not count.
        schema.as_object_mut().and_then(|schema| schema.remove("required"));
        schema["properties"]["plugin"] = json!({});
    }
    drop_nulls(&mut spec, &schema);
    close(&mut schema);

    let validator = jsonschema::draft4::new(&schema).map_err(|error| error.to_string())?;
    validator.validate(&spec).map_err(|error| {
        let path = error.instance_path().as_str().replace('/', ".");
        format!("spec{path}: {}", explain(&error, &schema))
    })?;
    serde_json::from_value(spec).map_err(|error| format!("spec: {error}"))
}

fn explain(error: &ValidationError<'_>, schema: &Value) -> String {
    match error.kind() {
        ValidationErrorKind::Enum { options } => {
            let known = Vec::from_iter(options.as_array().into_iter().flatten().filter_map(Value::as_str));
            let given = error.instance().as_str().unwrap_or_default();
            format!("the value is not known; {}", suggest::choices(given, &known))
        }
        ValidationErrorKind::AdditionalProperties { unexpected } if let [field, ..] = &unexpected[..] => {
            let properties = error.schema_path().as_str().replace("/additionalProperties", "/properties");
            let known = schema.pointer(&properties).and_then(Value::as_object).into_iter().flatten();
            let known = Vec::from_iter(known.map(|(name, _)| name.as_str()));
            format!("it has no field {field}; {}", suggest::choices(field, &known))
        }
        _ => error.masked_with("the value").to_string(),
    }
}

/// A field that is left empty counts as absent. Those that only the plugin knows stay as they are.
fn drop_nulls(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, field| !field.is_null() || schema["properties"].get(name).is_none());
            fields.iter_mut().for_each(|(name, field)| drop_nulls(field, &schema["properties"][name]));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| drop_nulls(item, &schema["items"])),
        _ => {}
    }
}

fn close(schema: &mut Value) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(close);
        schema["additionalProperties"] = json!(false);
    }
    schema.get_mut("items").into_iter().for_each(close);
}
