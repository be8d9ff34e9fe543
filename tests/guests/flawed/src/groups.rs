//! Mini has no groups, so here one is the servers that share a tag `group`, which is its key and its id.

use std::collections::BTreeSet;

use cloudplug_sdk::{
    Failure, Group, GroupAdmin, GroupSpec, Groups, Machine, NodeShape, Outcome, Placement, Progress,
};
use serde_json::{Value, json};

use crate::Flawed;
use crate::api::{self, breaks, text};

impl Groups for Flawed {
    fn list_groups() -> Outcome<Vec<Group>> {
        groups(&api::servers_to_list()?)
    }

    fn get_group(id: &str) -> Outcome<Group> {
        describe(id, &api::servers()?)
    }

    fn list_members(group: &Group) -> Outcome<Vec<Machine>> {
        Ok(members(&group.id, &api::servers_to_list()?).map(api::machine).collect())
    }

    fn template(_: &Group) -> Outcome<NodeShape> {
        Ok(NodeShape::new(2, "8Gi", 110))
    }

    fn resize(group: &Group, size: u32) -> Outcome<Progress> {
        let current = unchanged(group)?;
        if breaks("resizes-to-zero") {
            let mut ids = Self::list_members(group)?.into_iter().map(|member| member.id);
            return ids.try_for_each(|id| api::delete(&id)).map(|()| Progress::Done);
        }
        let placement =
            current.placement.ok_or_else(|| Failure::invalid("NoPlacement", "it buys nothing"))?;
        grow(&group.id, &group.name, &placement, size.saturating_sub(current.target_size))
    }

    fn remove_members(group: &Group, named: &[Machine]) -> Outcome<Progress> {
        unchanged(group)?;
        let is_named = |member: &Machine| named.iter().any(|it| it.id == member.id);
        let mut leaving = Vec::from_iter(members(&group.id, &api::servers()?).map(api::machine));
        leaving.retain(|member| is_named(member) != breaks("exact-changes"));
        leaving.iter().try_for_each(|member| api::delete(&member.id)).map(|()| Progress::Done)
    }
}

impl GroupAdmin for Flawed {
    fn create_group(spec: &GroupSpec) -> Outcome<Progress> {
        match groups(&api::servers()?)?.iter().find(|group| group.name == spec.name) {
            Some(group) if group.id == spec.key => Ok(Progress::Done),
            Some(_) => Err(Failure::invalid("NameTaken", "another group has that name")),
            None => grow(&spec.key, &spec.name, &spec.placement, spec.size),
        }
    }

    fn delete_group(group: &Group) -> Outcome<Progress> {
        let servers = api::servers()?;
        describe(&group.id, &servers)?;
        if !members(&group.id, &servers).all(api::is_ours) {
            return Err(Failure::invalid("NotOwned", "the group is not this Provider's"));
        }
        let mut ids = members(&group.id, &servers).map(|server| text(&server["id"]));
        ids.try_for_each(|id| api::delete(&id)).map(|()| Progress::Done)
    }
}

fn groups(servers: &[Value]) -> Outcome<Vec<Group>> {
    let ids = BTreeSet::from_iter(servers.iter().filter_map(|server| server["tags"]["group"].as_str()));
    ids.into_iter().map(|id| describe(id, servers)).collect()
}

fn members<'a>(id: &'a str, servers: &'a [Value]) -> impl Iterator<Item = &'a Value> {
    servers.iter().filter(move |server| server["tags"]["group"] == id)
}

fn describe(id: &str, servers: &[Value]) -> Outcome<Group> {
    let first =
        members(id, servers).next().ok_or_else(|| Failure::not_found("NoGroup", "the group is gone"))?;
    if breaks("unreadable") {
        return Ok(Group::unreadable(
            text(&first["name"]),
            id,
            &Failure::invalid("NoSize", "it has no size"),
        ));
    }
    let size = members(id, servers).filter(|server| server["status"] != "deleting").count();
    Ok(Group {
        key: Some(id.into()),
        placement: Some(api::placement(first)),
        ..Group::new(text(&first["name"]), id, size as u32)
    })
}

fn unchanged(group: &Group) -> Outcome<Group> {
    let current = Flawed::get_group(&group.id)?;
    if !breaks("stale-writes") {
        group.expect_target(current.target_size)?;
    }
    Ok(current)
}

fn grow(id: &str, name: &str, placement: &Placement, by: u32) -> Outcome<Progress> {
    let order = api::request("POST", &["servers"]).json(&api::order(name, placement, json!({"group": id})));
    (0..by).try_for_each(|_| api::send(order.clone()).map(drop)).map(|()| Progress::Done)
}
