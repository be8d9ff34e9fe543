//! Tencent Cloud: the Auto Scaling groups behind a TKE cluster's node pools, single machines, and the CVM catalog.

mod activity;
mod api;
mod architecture;
mod catalog;
mod config;
mod errors;
mod groups;
mod instances;
mod launch;
mod members;
mod notices;
mod operation;
mod pools;
mod probe;
mod scaling;
mod shape;
mod tags;
mod template;
mod terminate;
mod tke;
mod writes;
mod zones;

use cloudplug_sdk::{
    Catalog, Grants, Group, Groups, Info, InstanceType, Launch, Machine, Machines, NodeShape, Notice,
    Notices, Offering, Outcome, OwnedMachine, Plugin, Progress, Traits, grants, host,
};

use crate::api::Api;
use crate::config::Config;

pub struct Tencent;

cloudplug_sdk::export!(Tencent: Plugin, Groups, Catalog, Machines, Notices, Grants);

impl Plugin for Tencent {
    fn describe() -> Info {
        Info {
            name: "tencent".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            config_schema: include_str!("../config.schema.json").into(),
            class_schema: Some(include_str!("../class.schema.json").into()),
            example: cloudplug_sdk::spec_of(include_str!("../../../examples/tencent.yaml")),
        }
    }

    fn probe() -> Outcome<Traits> {
        probe::probe(&Api::new()?)
    }

    fn poll(token: &str) -> Outcome<Progress> {
        operation::poll(&Api::new()?, token)
    }
}

impl Groups for Tencent {
    fn list_groups() -> Outcome<Vec<Group>> {
        groups::list(&Api::new()?)
    }

    fn get_group(id: &str) -> Outcome<Group> {
        groups::get(&Api::new()?, id)
    }

    fn list_members(group: &Group) -> Outcome<Vec<Machine>> {
        members::list(&Api::new()?, group)
    }

    fn template(group: &Group) -> Outcome<NodeShape> {
        template::build(&Api::new()?, &group.id)
    }

    fn resize(group: &Group, size: u32) -> Outcome<Progress> {
        writes::resize(&Api::new()?, group, size)
    }

    fn remove_members(group: &Group, members: &[Machine]) -> Outcome<Progress> {
        writes::remove(&Api::new()?, group, members)
    }
}

impl Catalog for Tencent {
    fn list_instance_types(parameters: &str) -> Outcome<Vec<InstanceType>> {
        catalog::instance_types(&Api::new()?, host::parameters(parameters)?)
    }

    fn list_offerings(parameters: &str) -> Outcome<Vec<Offering>> {
        catalog::offerings(&Api::new()?, host::parameters(parameters)?)
    }
}

impl Machines for Tencent {
    fn create_machine(launch: &Launch) -> Outcome<(Machine, Progress)> {
        launch::create(&Api::new()?, launch).map(|machine| (machine, Progress::Done))
    }

    fn get_machine(id: &str) -> Outcome<OwnedMachine> {
        instances::get(&Api::new()?, id)
    }

    fn list_machines() -> Outcome<Vec<OwnedMachine>> {
        instances::list(&Api::new()?)
    }

    fn delete_machine(id: &str) -> Outcome<Progress> {
        terminate::delete(&Api::new()?, id).map(|()| Progress::Done)
    }
}

impl Notices for Tencent {
    fn list_notices() -> Outcome<Vec<Notice>> {
        notices::list(&Api::new()?)
    }
}

impl Grants for Tencent {
    fn required_grants() -> Outcome<String> {
        let config: Config = host::config()?;
        let origins = ["as", "cvm", "tke", "vpc"].map(|service| (service, config.origin(service)));
        let mut values =
            Vec::from_iter(origins.iter().map(|(service, origin)| (*service, Some(origin.as_str()))));
        values.push(("networks", Some(config.private_network().unwrap_or_default())));
        Ok(grants::fill(include_str!("../grants.yaml"), &values))
    }
}
