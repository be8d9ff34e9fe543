//! Creating and deleting node pools.

use cloudplug_sdk::{Failure, Group, GroupAdmin, GroupSpec, Outcome, Progress};

use crate::api::Api;
use crate::{Ovh, definition, flavor};

impl GroupAdmin for Ovh {
    fn create_group(spec: &GroupSpec) -> Outcome<Progress> {
        let api = Api::new()?;
        let pools = api.pools()?;
        // The POST has no idempotency key, and OVHcloud may not refuse a second pool of the same name.
        if pools.iter().any(|pool| pool.key() == Some(&spec.key) && !pool.is_deleting()) {
            return Ok(Progress::Done);
        }
        if let Some(pool) = pools.iter().find(|pool| pool.name == spec.name) {
            return Err(if pool.is_deleting() {
                Failure::conflict(
                    "NameTaken",
                    format!("an earlier pool named {} is still being deleted", spec.name),
                )
            } else {
                Failure::invalid(
                    "NameTaken",
                    format!("a pool named {} exists already: choose another name", spec.name),
                )
            });
        }

        let body = definition::of_group(spec, &api.config)?;
        flavor::find_on_offer(&api, &spec.placement.instance_type)?;
        api.create_pool(&body).map(|_| Progress::Done)
    }

    fn delete_group(group: &Group) -> Outcome<Progress> {
        let api = Api::new()?;
        let pool = api.pool(&group.id)?;
        pool.expect_group()?;
        if !pool.is_ours() {
            return Err(Failure::not_owned(format!("pool {}", pool.name)));
        }
        if !pool.is_deleting() {
            api.delete_pool(&pool.id)?;
        }
        Ok(Progress::Done)
    }
}
