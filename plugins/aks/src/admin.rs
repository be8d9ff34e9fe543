//! Creating and deleting agent pools. A pool's name is its only key, so every write is conditional.

use cloudplug_sdk::{Failure, FailureKind, Group, GroupAdmin, GroupSpec, Outcome, Progress};

use crate::api::Api;
use crate::{Aks, definition, operation};

impl GroupAdmin for Aks {
    fn create_group(spec: &GroupSpec) -> Outcome<Progress> {
        let body = definition::of_group(spec)?;
        let api = Api::new()?;
        match api.pool(&spec.name) {
            Ok(pool) if pool.is_deleting() => Err(Failure::conflict(
                "NameTaken",
                format!("an earlier pool {} is still being deleted", spec.name),
            )),
            Ok(pool) if pool.key() == Some(&spec.key) => Ok(Progress::Done),
            Ok(_) => {
                let message = format!("a pool named {} exists already: choose another name", spec.name);
                Err(Failure::invalid("NameTaken", message))
            }
            Err(failure) if failure.kind == FailureKind::NotFound => {
                Ok(operation::started(&spec.name, &api.put_pool(&spec.name, ("if-none-match", "*"), &body)?))
            }
            Err(failure) => Err(failure),
        }
    }

    fn delete_group(group: &Group) -> Outcome<Progress> {
        let api = Api::new()?;
        let pool = api.pool(&group.id)?;
        api.config.expect_group(&pool)?;
        if !pool.is_ours() {
            return Err(Failure::not_owned(format!("pool {}", pool.name)));
        }
        if pool.is_deleting() {
            return Ok(Progress::Done);
        }
        Ok(operation::started(&group.id, &api.delete_pool(&group.id, pool.version())?))
    }
}
