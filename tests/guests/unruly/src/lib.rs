//! A plugin that misbehaves in the way its config asks.
//!
//! `mode` picks what `list-groups` does, and what every write does. The other functions are honest,
//! unless `spoil` names a fault to put in their answers, or `mode` is `write-during-any-read`.

// The generated bindings use it, and so does the spy.
#![allow(unsafe_code)]

mod answers;
mod config;
mod modes;
mod spy;
mod wasi_http;

use self::cloudplug::provider::types::{Failure, Machine, NodeShape, Progress};
use self::config::Config;
use self::exports::cloudplug::provider::{catalog, group_admin, groups, notices, plugin};

wit_bindgen::generate!({
    path: "../../../wit",
    inline: "
        package cloudplug:unruly;
        world unruly {
            include cloudplug:provider/group-provider@0.1.2;
            export cloudplug:provider/catalog@0.1.2;
            export cloudplug:provider/group-admin@0.1.2;
            export cloudplug:provider/notices@0.1.2;
        }
    ",
    world: "cloudplug:unruly/unruly",
    generate_all,
});

struct Unruly;

// A native linker cannot export these names.
#[cfg(target_arch = "wasm32")]
export!(Unruly);

impl plugin::Guest for Unruly {
    fn describe() -> plugin::Info {
        plugin::Info {
            name: "unruly".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            config_schema: include_str!("config.schema.json").into(),
            class_schema: Some(
                r#"{"properties": {"diskGib": {"type": "integer"}}, "additionalProperties": false}"#.into(),
            ),
            example: "config: {mode: behave}\n".into(),
        }
    }

    fn probe() -> Result<plugin::Traits, Failure> {
        Ok(answers::traits(&read()?))
    }

    fn poll(token: String) -> Result<Progress, Failure> {
        read()?;
        Err(modes::report("Polled", token))
    }
}

impl groups::Guest for Unruly {
    fn list_groups() -> Result<Vec<groups::Group>, Failure> {
        let config = Config::read()?;
        modes::run(&config)?;
        Ok(answers::groups(&config))
    }

    /// Ignores the id, so it is right only for one of them.
    fn get_group(_: String) -> Result<groups::Group, Failure> {
        read()?;
        Ok(answers::group("workers"))
    }

    fn list_members(_: groups::Group) -> Result<Vec<Machine>, Failure> {
        Ok(answers::members(&read()?))
    }

    fn template(_: groups::Group) -> Result<NodeShape, Failure> {
        Ok(answers::shape(&read()?))
    }

    fn resize(group: groups::Group, size: u32) -> Result<Progress, Failure> {
        write(format!("{} {:?} {:?} to {size}", group.id, group.options, group.extra))
    }

    fn remove_members(group: groups::Group, members: Vec<Machine>) -> Result<Progress, Failure> {
        let members: Vec<_> = members.into_iter().map(|member| member.id).collect();
        write(format!("{} less {}", group.id, members.join(",")))
    }
}

impl catalog::Guest for Unruly {
    fn list_instance_types(_: String) -> Result<Vec<catalog::InstanceType>, Failure> {
        Ok(answers::instance_types(&read()?))
    }

    fn list_offerings(_: String) -> Result<Vec<catalog::Offering>, Failure> {
        Ok(answers::offerings(&read()?))
    }
}

impl group_admin::Guest for Unruly {
    fn create_group(spec: group_admin::GroupSpec) -> Result<Progress, Failure> {
        write(format!("create {} of {} with {}", spec.name, spec.placement.instance_type, spec.parameters))
    }

    fn delete_group(group: groups::Group) -> Result<Progress, Failure> {
        write(format!("delete {}", group.id))
    }
}

impl notices::Guest for Unruly {
    fn list_notices() -> Result<Vec<notices::Notice>, Failure> {
        Ok(answers::notices(&read()?))
    }
}

fn read() -> Result<Config, Failure> {
    let config = Config::read()?;
    if config.mode == "write-during-any-read" {
        modes::run(&config)?;
    }
    Ok(config)
}

/// The token says what the plugin was asked, so that a test can see what arrived.
fn write(asked: String) -> Result<Progress, Failure> {
    let config = Config::read()?;
    match modes::run(&config) {
        Ok(()) => Ok(answers::pending(&config, asked)),
        Err(failure) if config.spoil == "failed-progress" => Ok(Progress::Failed(failure)),
        Err(failure) => Err(failure),
    }
}
