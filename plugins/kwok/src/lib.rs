//! Fake Nodes for kwok. The cloud is the Kubernetes API, and a machine is a Node that this Provider made.

mod catalog;
mod groups;
mod machines;
mod node;
mod notices;
mod quantity;
mod settings;
mod source;
#[cfg(test)]
mod tests;
mod yaml;

use cloudplug_sdk::{Grants, Info, Outcome, Plugin, Traits, cluster};

use crate::settings::Settings;

pub struct Kwok;

cloudplug_sdk::export!(Kwok: Plugin, Groups, Catalog, Machines, Notices, Grants);

impl Plugin for Kwok {
    fn describe() -> Info {
        Info {
            name: "kwok".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            config_schema: include_str!("../config.schema.json").into(),
            class_schema: None,
            example: cloudplug_sdk::spec_of(include_str!("../../../examples/kwok.yaml")),
        }
    }

    fn probe() -> Outcome<Traits> {
        let settings = Settings::load()?;
        source::each(&settings)?;
        cluster::list_nodes("")?;
        Ok(Traits {
            gpu_label: settings.gpu_label,
            gpu_types: settings.gpu_types,
            currency: Some("USD".into()),
            ..Traits::default()
        }
        .writes_nodes())
    }
}

impl Grants for Kwok {
    fn required_grants() -> Outcome<String> {
        let settings = serde_json::Value::from(Settings::config_map()?);
        // The settings say where the templates are, and cannot be read here.
        Ok(format!(
            "cluster: {{fakeNodes: true, configMaps: [{settings}]}}\n\
             optional: [{{for: templates in the usual place, cluster: {{configMaps: [kwok-provider-templates]}}}}]"
        ))
    }
}
