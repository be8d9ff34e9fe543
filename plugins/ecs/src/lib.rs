//! Alibaba Cloud: the Auto Scaling groups behind ACK node pools, single machines, and what ECS sells.

mod api;
mod catalog;
mod config;
mod facts;
mod groups;
mod machines;
mod notices;
mod operation;
mod probe;
mod shape;

use cloudplug_sdk::http::encode;
use cloudplug_sdk::{
    Catalog, Grants, Group, Groups, Info, InstanceType, Launch, Machine, Machines, NodeShape, Notice,
    Notices, Offering, Outcome, OwnedMachine, Plugin, Progress, Traits, grants, host,
};

use crate::api::Service;
use crate::config::Config;

pub struct Ecs;

cloudplug_sdk::export!(Ecs: Plugin, Groups, Catalog, Machines, Notices, Grants);

impl Plugin for Ecs {
    fn describe() -> Info {
        Info {
            name: "ecs".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            config_schema: config::schema().to_string(),
            class_schema: Some(config::class_schema().to_string()),
            example: cloudplug_sdk::spec_of(include_str!("../../../examples/ecs.yaml")),
        }
    }

    fn probe() -> Outcome<Traits> {
        probe::probe(&host::config()?)
    }

    fn poll(token: &str) -> Outcome<Progress> {
        operation::poll(&host::config()?, token)
    }
}

impl Groups for Ecs {
    fn list_groups() -> Outcome<Vec<Group>> {
        groups::list(&host::config()?)
    }

    fn get_group(id: &str) -> Outcome<Group> {
        groups::get(&host::config()?, id)
    }

    fn list_members(group: &Group) -> Outcome<Vec<Machine>> {
        groups::members(&host::config()?, &group.id)
    }

    fn template(group: &Group) -> Outcome<NodeShape> {
        groups::template(&host::config()?, &group.id)
    }

    fn resize(group: &Group, size: u32) -> Outcome<Progress> {
        groups::resize(&host::config()?, group, size)
    }

    fn remove_members(group: &Group, members: &[Machine]) -> Outcome<Progress> {
        groups::remove(&host::config()?, group, members)
    }
}

impl Catalog for Ecs {
    fn list_instance_types(parameters: &str) -> Outcome<Vec<InstanceType>> {
        let config: Config = host::config()?;
        catalog::instance_types(&config, &config.class(parameters)?)
    }

    fn list_offerings(parameters: &str) -> Outcome<Vec<Offering>> {
        let config: Config = host::config()?;
        catalog::offerings(&config, &config.class(parameters)?)
    }
}

impl Machines for Ecs {
    fn create_machine(launch: &Launch) -> Outcome<(Machine, Progress)> {
        machines::create(&host::config()?, launch).map(|machine| (machine, Progress::Done))
    }

    fn get_machine(id: &str) -> Outcome<OwnedMachine> {
        machines::get(&host::config()?, id)
    }

    fn list_machines() -> Outcome<Vec<OwnedMachine>> {
        machines::list(&host::config()?)
    }

    fn delete_machine(id: &str) -> Outcome<Progress> {
        machines::delete(&host::config()?, id)
    }
}

impl Notices for Ecs {
    fn list_notices() -> Outcome<Vec<Notice>> {
        notices::list(&host::config()?)
    }
}

impl Grants for Ecs {
    fn required_grants() -> Outcome<String> {
        let config: Config = host::config()?;
        let [ack, ecs, ess, vpc] =
            [Service::Ack, Service::Ecs, Service::Ess, Service::Vpc].map(|it| it.url(&config));
        Ok(grants::fill(
            include_str!("../grants.yaml"),
            &[
                ("cluster", Some(&format!("{ack}clusters/{}", encode(&config.cluster_id)))),
                ("ack", Some(&ack)),
                ("ecs", Some(&ecs)),
                ("ess", Some(&ess)),
                ("vpc", Some(&vpc)),
                ("essOfNamedGroups", config.groups.as_ref().map(|_| &*ess)),
            ],
        ))
    }
}
