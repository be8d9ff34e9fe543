//! Azure Kubernetes Service: a group is an agent pool, and a single machine is a pool of one node.

mod admin;
mod api;
mod catalog;
mod cluster;
mod config;
mod definition;
mod errors;
mod groups;
mod kaito;
mod machines;
mod members;
mod notices;
mod operation;
mod pool;
mod prices;
mod probe;
mod size;
mod template;
mod vm;

use cloudplug_sdk::http::encode;
use cloudplug_sdk::{Grants, Info, Outcome, Plugin, Progress, Traits, grants, host, selection};

use crate::api::Api;
use crate::config::Config;

pub struct Aks;

cloudplug_sdk::export!(Aks: Plugin, Groups, Catalog, GroupAdmin, Machines, Notices, Grants);

impl Plugin for Aks {
    fn describe() -> Info {
        Info {
            name: "aks".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            config_schema: include_str!("../config.schema.json").into(),
            class_schema: Some(include_str!("../class.schema.json").into()),
            example: cloudplug_sdk::spec_of(include_str!("../../../examples/aks.yaml")),
        }
    }

    fn probe() -> Outcome<Traits> {
        let api = Api::new()?;
        let cluster = api.read_cluster()?;
        let pools = match &api.config.pools {
            None => api.pools().unwrap_or_default(),
            Some(wanted) => {
                let pools = api.pools()?;
                let names: Vec<_> = pools.iter().map(|pool| pool.name.as_str()).collect();
                selection::check("pools", wanted, &names, pools.iter().any(|pool| api.config.selects(pool)))?;
                pools
            }
        };
        let traits = Traits {
            gpu_label: Some(size::GPU_LABEL.into()),
            gpu_types: vec![size::NVIDIA.into()],
            currency: Some(prices::CURRENCY.into()),
            ..Traits::default()
        };
        let ours =
            Vec::from_iter(pools.iter().filter(|it| api.config.selects(it) || api.config.owns_machine(it)));
        Ok(probe::check_writes(traits, &api, &cluster, &ours))
    }

    fn poll(token: &str) -> Outcome<Progress> {
        operation::poll(token)
    }
}

impl Grants for Aks {
    fn required_grants() -> Outcome<String> {
        let config: Config = host::config()?;
        let subscription =
            format!("{}/subscriptions/{}", config.resource_manager(), encode(&config.subscription_id));
        let group = |name: &String| format!("{subscription}/resourceGroups/{}", encode(name));
        let clusters =
            group(&config.resource_group) + "/providers/Microsoft.ContainerService/managedClusters/";
        Ok(grants::fill(
            include_str!("../grants.yaml"),
            &[
                ("subscription", Some(&subscription)),
                ("cluster", Some(&(clusters + &encode(&config.cluster)))),
                ("prices", Some(config.price_list())),
                ("nodeGroup", config.node_resource_group.as_ref().map(group).as_deref()),
                ("networkGroup", config.network_resource_group.as_ref().map(group).as_deref()),
            ],
        ))
    }
}
