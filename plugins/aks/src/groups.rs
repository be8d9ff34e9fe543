//! Reading and resizing agent pools.

use cloudplug_sdk::http::Response;
use cloudplug_sdk::{Failure, FailureKind, Group, Groups, Lookup, Machine, NodeShape, Outcome, Progress};
use serde_json::json;

use crate::api::{self, Api};
use crate::pool::{BLUEPRINT, Pool};
use crate::template::Blueprint;
use crate::{Aks, members, operation, size};

/// Sent back, a stale state is refused, and an image version asks for a rollback.
const READ_ONLY: [&str; 5] =
    ["provisioningState", "eTag", "nodeImageVersion", "currentOrchestratorVersion", "status"];

impl Groups for Aks {
    fn list_groups() -> Outcome<Vec<Group>> {
        let api = Api::new()?;
        Ok(api
            .pools()?
            .iter()
            .filter(|pool| api.config.selects(pool))
            .map(|pool| describe(&api, pool))
            .collect())
    }

    fn get_group(id: &str) -> Outcome<Group> {
        let api = Api::new()?;
        let pool = api.pool(id)?;
        // A machine has taken the name of a group that is gone.
        api.config.expect_group(&pool).map_err(|failure| failure.with_kind(FailureKind::NotFound))?;
        Ok(describe(&api, &pool))
    }

    fn list_members(group: &Group) -> Outcome<Vec<Machine>> {
        // All pools of a subscription share one call a second, so one that must be empty is not asked.
        if group.target_size == 0 && !group.busy && group.problem.is_none() && group.frozen.is_none() {
            return Ok(Vec::new());
        }
        members::machines(&Api::new()?, group)
    }

    fn template(group: &Group) -> Outcome<NodeShape> {
        let api = Api::new()?;
        let blueprint = group.extra.lookup(BLUEPRINT).and_then(|json| serde_json::from_str(json).ok());
        let missing =
            || Failure::invalid("NoVmSize", format!("Azure gives no vmSize for pool {}", group.name));
        let blueprint: Blueprint = blueprint.ok_or_else(missing)?;
        let size = size::find(&api, blueprint.vm_size().ok_or_else(missing)?)?;
        blueprint.shape(&group.name, &size, &api.cluster_facts()?)
    }

    fn resize(group: &Group, size: u32) -> Outcome<Progress> {
        let api = Api::new()?;
        let machines = if size < group.target_size { members::list(&api, &group.id)?.len() } else { 0 };
        // Read last, to leave another writer the least time: without an eTag, Azure compares nothing.
        let (pool, mut whole) = api.whole_pool(&group.id)?;
        api.config.expect_group(&pool)?;
        pool.expect_writable(group)?;
        if size == group.target_size {
            return Ok(Progress::Done);
        }
        group.expect_empty_slots(machines, size)?;

        // Every other field goes back as it came: one that is left out may return to its default.
        let mut properties = whole["properties"].take();
        properties["count"] = json!(size);
        if let Some(properties) = properties.as_object_mut() {
            properties.retain(|key, _| !READ_ONLY.contains(&key.as_str()));
        }
        let response =
            api.put_pool(&group.id, ("if-match", pool.version()), &json!({"properties": properties}))?;
        if has_created(&response) {
            return Ok(Progress::Failed(undo_creation(&api, &pool)));
        }
        Ok(operation::started(&group.id, &response))
    }

    fn remove_members(group: &Group, members: &[Machine]) -> Outcome<Progress> {
        let api = Api::new()?;
        let mut names: Vec<_> =
            members::list(&api, &group.id)?.into_iter().map(|member| member.name).collect();
        names.retain(|name| members.iter().any(|member| member.id == *name));
        names.sort();
        // Read last, to leave another writer the least time: this call takes no precondition.
        let pool = api.pool(&group.id)?;
        api.config.expect_group(&pool)?;
        pool.expect_writable(group)?;
        if names.is_empty() {
            return Ok(Progress::Done);
        }
        let request = api.cluster("POST", &["agentPools", &group.id, "deleteMachines"]);
        let response = api::send(request.json(&json!({"machineNames": names})));
        Ok(operation::started(&group.id, &response.map_err(|failure| api.confirm_gone(failure))?))
    }
}

fn describe(api: &Api, pool: &Pool) -> Group {
    let mut group = pool.group();
    if let Some(placement) = &mut group.placement {
        placement.instance_type = size::catalog_name(api, &placement.instance_type);
    }
    group
}

/// AKS answers a resize with 200 and `Scaling`.
fn has_created(response: &Response) -> bool {
    response.status == 201
        && response.json().and_then(|it| Pool::decode(&it)).is_ok_and(|pool| pool.is_creating())
}

/// The pool may have been deleted between our read and our PUT, if Azure let the PUT through despite `If-Match: *`.
/// A failed creation that resumes could give the same answer, so only a pool that has lost all its machines is deleted.
fn undo_creation(api: &Api, before: &Pool) -> Failure {
    let name = &before.name;
    let is_new = before.version() == "*"
        && before.has_machines()
        && members::list(api, name).is_ok_and(|machines| machines.is_empty());
    if !is_new {
        let message = format!(
            "Azure answered a resize of pool {name} as if creating it; if you had deleted the pool, remove it again \
             with az aks nodepool delete"
        );
        return Failure::invalid("PoolRecreated", message);
    }
    let what = format!("pool {name} was deleted during a resize, which made it again");
    match api.delete_pool(name, "*") {
        Ok(_) => Failure::not_found("PoolDeleted", format!("{what}; the new pool is being deleted")),
        Err(cause) => Failure::invalid(
            "PoolRecreated",
            format!("{what}; remove it with az aks nodepool delete ({})", cause.message),
        ),
    }
}
