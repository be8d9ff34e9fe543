//! OVHcloud Managed Kubernetes: a group is a node pool, and a single machine is a pool of one node.

mod admin;
mod api;
mod catalog;
mod config;
mod decode;
mod definition;
mod errors;
mod flavor;
mod groups;
mod machines;
mod node;
mod options;
mod pool;
mod preconditions;
mod project;
mod zone;

use cloudplug_sdk::http::encode;
use cloudplug_sdk::{Grants, Info, Outcome, Plugin, Traits, grants, host, selection};

use crate::api::Api;
use crate::config::Config;

pub struct Ovh;

cloudplug_sdk::export!(Ovh: Plugin, Groups, Catalog, GroupAdmin, Machines, Grants);

impl Plugin for Ovh {
    fn describe() -> Info {
        Info {
            name: "ovh".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            config_schema: include_str!("../config.schema.json").into(),
            class_schema: Some(include_str!("../class.schema.json").into()),
            example: cloudplug_sdk::spec_of(include_str!("../../../examples/ovh.yaml")),
        }
    }

    fn probe() -> Outcome<Traits> {
        let api = Api::new()?;
        let pools = api.pools()?;
        if let Some(wanted) = &api.config.pools {
            let names: Vec<_> = pools.iter().map(|pool| pool.name.as_str()).collect();
            selection::check("pools", wanted, &names, pools.iter().any(|pool| api.config.selects(pool)))?;
        }
        flavor::refresh(&api)?;
        // Prices are an extra: their absence must not stop groups from scaling.
        let prices = project::details(&api).and_then(|details| project::prices(&api, &details));
        let traits = Traits {
            gpu_label: Some(flavor::GPU_LABEL.into()),
            currency: prices.ok().and_then(|prices| prices.currency),
            ..Traits::default()
        };
        Ok(preconditions::check(&api, &pools, traits))
    }
}

impl Grants for Ovh {
    fn required_grants() -> Outcome<String> {
        let config: Config = host::config()?;
        let project = format!("{}/cloud/project/{}", config.endpoint(), encode(&config.project_id));
        let cluster_id = encode(&config.cluster_id);
        Ok(grants::fill(
            include_str!("../grants.yaml"),
            &[
                ("endpoint", Some(config.endpoint())),
                ("project", Some(&project)),
                ("clusterId", Some(&cluster_id)),
            ],
        ))
    }
}
