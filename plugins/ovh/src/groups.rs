//! Reading and resizing node pools.

use std::collections::BTreeSet;

use cloudplug_sdk::{Failure, Group, Groups, Machine, NodeShape, Outcome, Progress, host};
use serde_json::json;

use crate::Ovh;
use crate::api::Api;
use crate::flavor::{self, Flavor, Site};
use crate::node::Node;
use crate::pool::Pool;

impl Groups for Ovh {
    fn list_groups() -> Outcome<Vec<Group>> {
        let api = Api::new()?;
        let mut pools = api.pools()?;
        pools.retain(|pool| api.config.selects(pool));
        // Of pools with one name the oldest is the group, so that a newcomer never takes over. One that is leaving gives way.
        pools.sort_by(|a, b| (&a.name, a.is_deleting()).cmp(&(&b.name, b.is_deleting())));
        pools.dedup_by(|later, first| {
            let same = later.name == first.name;
            if same && !later.is_deleting() {
                host::warn_hourly(format!(
                    "ignoring pool {}: an older one is named {}",
                    later.id, later.name
                ));
            }
            same
        });
        let flavors = flavor::all(&api).unwrap_or_default();
        Ok(pools
            .iter()
            .map(|pool| {
                describe(&api, pool, &flavors)
                    .unwrap_or_else(|cause| Group::unreadable(&pool.name, &pool.id, &cause))
            })
            .collect())
    }

    fn get_group(id: &str) -> Outcome<Group> {
        let api = Api::new()?;
        let pool = api.pool(id)?;
        pool.expect_group()?;
        describe(&api, &pool, &flavor::all(&api).unwrap_or_default())
    }

    fn list_members(group: &Group) -> Outcome<Vec<Machine>> {
        Ok(Api::new()?.members(&group.id)?.iter().map(Node::machine).collect())
    }

    fn template(group: &Group) -> Outcome<NodeShape> {
        let api = Api::new()?;
        let pool = api.pool(&group.id)?;
        pool.expect_readable()?;
        let (flavor, site) = (flavor::find(&api, &pool.flavor)?, Site::read(&api)?);
        Ok(pool.shape(flavor.shape(&site)?, site.region.as_deref()))
    }

    fn resize(group: &Group, size: u32) -> Outcome<Progress> {
        let api = Api::new()?;
        if size < group.target_size {
            // Failed nodes count too.
            let nodes = api.nodes(&group.id)?.iter().filter(|node| !node.is_leaving()).count();
            group.expect_empty_slots(nodes, size)?;
        }
        let pool = api.pool(&group.id)?;
        pool.expect_unchanged(group, &api.config)?;
        if size != group.target_size {
            pool.check_bounds(size)?;
            api.update_pool(&pool.id, &json!({"desiredNodes": size}))?;
        }
        Ok(Progress::Done)
    }

    /// The list that is sent always has exactly as many live nodes of this pool as the size falls by.
    /// With any other, OVHcloud might choose victims itself.
    fn remove_members(group: &Group, members: &[Machine]) -> Outcome<Progress> {
        let api = Api::new()?;
        let nodes = api.members(&group.id)?;
        let mut named: BTreeSet<_> = members.iter().map(|member| &member.id).collect();
        nodes.iter().filter(|node| named.contains(&node.id)).try_for_each(Node::expect_status)?;
        let leaving: Vec<_> = nodes
            .iter()
            .filter(|node| named.remove(&node.id) && !node.is_leaving())
            .map(|node| &node.id)
            .collect();
        // The rest are gone already, unless they are another pool's.
        if !named.is_empty()
            && let Some(node) = api
                .read::<Vec<Node>>(&["node"])?
                .iter()
                .find(|node| named.contains(&node.id) && !node.is_leaving())
        {
            return Err(Failure::invalid(
                "NotAMember",
                format!("node {} is not in pool {}", node.id, group.name),
            ));
        }

        // Read last, to leave another writer the least time.
        let pool = api.pool(&group.id)?;
        pool.expect_unchanged(group, &api.config)?;
        if leaving.is_empty() {
            return Ok(Progress::Done);
        }
        let size = u32::try_from(leaving.len()).ok().and_then(|count| group.target_size.checked_sub(count));
        let size = size.ok_or_else(|| {
            Failure::conflict("PoolShrinking", format!("pool {} is already shrinking", pool.name))
        })?;
        pool.check_bounds(size)?;
        api.update_pool(&pool.id, &json!({"desiredNodes": size, "nodesToRemove": leaving}))?;
        Ok(Progress::Done)
    }
}

fn describe(api: &Api, pool: &Pool, flavors: &[Flavor]) -> Outcome<Group> {
    pool.group(
        flavors.iter().find(|flavor| flavor.name == pool.flavor).and_then(Flavor::has_gpu),
        &api.config,
    )
}
