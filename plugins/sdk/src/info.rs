//! What `describe` answers, with schemas made from the types that read the settings.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use crate::Info;

/// The crate's name and version, the schema of its config's type, and an example of a Provider's `spec`:
/// `info!(Config, include_str!("../example.yaml"))`. Derive `schemars::JsonSchema` for the type. Its doc
/// comments become descriptions, and `#[serde(deny_unknown_fields)]` has the host refuse a misspelt key.
#[macro_export]
macro_rules! info {
    ($config:ty, $example:expr $(,)?) => {
        $crate::Info {
            name: env!("CARGO_PKG_NAME").into(),
            version: env!("CARGO_PKG_VERSION").into(),
            config_schema: $crate::schema_of::<$config>(),
            class_schema: None,
            example: $example.into(),
        }
    };
}

impl Info {
    /// Gives the type of a NodeClass's `parameters`.
    pub fn with_class<T: JsonSchema>(self) -> Self {
        Self { class_schema: Some(schema_of::<T>()), ..self }
    }
}

/// A JSON Schema of what `T` can be read from.
pub fn schema_of<T: JsonSchema>() -> String {
    let settings = SchemaSettings::default().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    // It is the name of the Rust type, which means nothing to an operator.
    schema.remove("title");
    schema.to_value().to_string()
}
