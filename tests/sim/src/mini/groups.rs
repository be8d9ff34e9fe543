//! Reading and resizing scaling groups.

use std::collections::BTreeSet;

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::servers::{self, Settings};
use super::{Refusal, body, paging};
use crate::cloud::{Account, Group, MachineState, Request};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Resize {
    size: u32,
    expected_size: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Removal {
    servers: Vec<String>,
    expected_size: u32,
}

fn scaling_groups(account: &Account) -> impl Iterator<Item = &Group> {
    account.groups.iter().filter(|group| !group.settings_as::<Settings>().is_single())
}

pub fn find<'a>(id: &str, account: &'a Account) -> Result<&'a Group, Refusal> {
    let group = scaling_groups(account).find(|group| group.id == id);
    group.ok_or(Refusal::new(StatusCode::NOT_FOUND, "no_such_group", "There is no such group."))
}

fn describe(group: &Group, account: &Account) -> Value {
    let mut states = account.members(&group.id).map(|machine| machine.state);
    json!({
        "id": group.id,
        "name": group.spec.name,
        "type": group.spec.instance_type,
        "zone": group.settings_as::<Settings>().zone(),
        "size": group.spec.size,
        "minSize": group.spec.min,
        "maxSize": group.spec.max,
        "busy": states.any(|state| state != MachineState::Running && !state.is_stuck()),
        "fault": account.members(&group.id).find_map(|machine| servers::fault(machine.state)),
        "nodeLabels": group.spec.labels,
    })
}

pub fn list(request: &Request, account: &Account) -> Result<Value, Refusal> {
    let groups = scaling_groups(account).map(|group| (group.id.as_str(), group));
    paging::page(request, "groups", groups, |group| describe(group, account))
}

pub fn get(id: &str, account: &Account) -> Result<Value, Refusal> {
    find(id, account).map(|group| describe(group, account))
}

pub fn resize(id: &str, request: &Request, account: &mut Account) -> Result<Value, Refusal> {
    let Resize { size, expected_size } = body(request)?;
    check_bounds(unchanged(id, expected_size, account)?, size)?;
    account.resize(id, size, &BTreeSet::new());
    get(id, account)
}

pub fn remove(id: &str, request: &Request, account: &mut Account) -> Result<Value, Refusal> {
    let Removal { servers, expected_size } = body(request)?;
    let group = unchanged(id, expected_size, account)?;
    let (mut size, mut leaving) = (expected_size, BTreeSet::new());
    for server in servers {
        let state = account.members(id).find(|machine| machine.id == server).map(|machine| machine.state);
        if state.is_none_or(|state| state == MachineState::Deleting || state.is_stuck()) {
            return Err(Refusal::invalid(format!("{server:?} is not in the group, or is being deleted.")));
        }
        if !leaving.insert(server) {
            return Err(Refusal::invalid("A server is named twice."));
        }
        size = size.saturating_sub(1);
    }
    check_bounds(group, size)?;
    account.resize(id, size, &leaving);
    get(id, account)
}

fn unchanged<'a>(id: &str, expected_size: u32, account: &'a Account) -> Result<&'a Group, Refusal> {
    let group = find(id, account)?;
    let message = match group.spec.size {
        _ if group.deleting => "The group is being deleted.".to_owned(),
        size if size != expected_size => format!("The group's size is {size}, not {expected_size}."),
        _ => return Ok(group),
    };
    Err(Refusal::new(StatusCode::CONFLICT, "conflict", message))
}

fn check_bounds(group: &Group, size: u32) -> Result<(), Refusal> {
    let (min, max) = (group.spec.min, group.spec.max);
    if (min..=max).contains(&size) {
        return Ok(());
    }
    Err(Refusal::invalid(format!("The group's size must be from {min} to {max}, not {size}.")))
}
