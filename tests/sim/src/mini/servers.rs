//! Buying, reading and deleting servers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Refusal, body, groups, paging, types};
use crate::cloud::{Account, Group, GroupSpec, Machine, MachineState, Request, Taint, random_id};

const DISKS_GIB: RangeInclusive<u32> = 10..=2048;
const OUT_OF_STOCK: (&str, &str) = ("out_of_stock", "The type is sold out in this zone.");
const QUOTA_EXCEEDED: (&str, &str) = ("quota_exceeded", "The account may have no more servers.");

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Settings {
    /// That of a single server, whose group the API does not show.
    name: Option<String>,
    zone: Option<String>,
    pub disk_gib: Option<u32>,
    tags: BTreeMap<String, String>,
}

impl Settings {
    pub fn is_single(&self) -> bool {
        self.name.is_some()
    }

    pub fn zone(&self) -> &str {
        self.zone.as_deref().unwrap_or(types::ZONES[0].0)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Order {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    zone: String,
    disk_gib: Option<u32>,
    #[serde(default)]
    tags: BTreeMap<String, String>,
    user_data: Option<String>,
    #[serde(default)]
    node_labels: BTreeMap<String, String>,
    #[serde(default)]
    node_taints: Vec<Taint>,
}

impl Order {
    fn check(&self) -> Result<(), Refusal> {
        let is_effect =
            |taint: &Taint| ["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(&&*taint.effect);
        let checks = [
            (types::find(&self.kind).is_some(), "There is no such type."),
            (types::ZONES.iter().any(|(zone, _)| *zone == self.zone), "There is no such zone."),
            (self.disk_gib.is_none_or(|size| DISKS_GIB.contains(&size)), "A disk has from 10 to 2048 GiB."),
            (
                self.user_data.iter().all(|data| BASE64_STANDARD.decode(data).is_ok()),
                "userData is not base64.",
            ),
            (self.node_taints.iter().all(is_effect), "A taint has an unknown effect."),
        ];
        checks.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, fault)| Err(Refusal::invalid(*fault)))
    }
}

pub fn fault(state: MachineState) -> Option<Value> {
    let (code, message) = match state {
        MachineState::OutOfStock => OUT_OF_STOCK,
        MachineState::OverQuota => QUOTA_EXCEEDED,
        _ => return None,
    };
    Some(json!({"code": code, "message": message}))
}

/// In a scaling group, a machine that cannot be had is no server.
fn is_empty_slot(group: &Group, state: MachineState) -> bool {
    state.is_stuck() && !group.settings_as::<Settings>().is_single()
}

fn describe(machine: &Machine, group: &Group, state: MachineState) -> Value {
    let status = match state {
        MachineState::Provisioning | MachineState::Booting => "building",
        MachineState::Running => "active",
        MachineState::Deleting => "deleting",
        MachineState::OutOfStock | MachineState::OverQuota => "error",
    };
    let settings: Settings = group.settings_as();
    json!({
        "id": machine.id,
        "name": settings.name.as_ref().unwrap_or(&machine.name),
        "type": machine.instance_type,
        "zone": settings.zone(),
        "status": machine.status.as_deref().unwrap_or(status),
        "fault": fault(state),
        "tags": settings.tags,
        "group": (!settings.is_single()).then_some(&group.id),
        "createdAt": machine.created_at.as_second(),
    })
}

pub fn list(request: &Request, account: &Account) -> Result<Value, Refusal> {
    let shown: HashMap<_, _> = match request.parameter("group") {
        Some(id) => groups::find(&id, account).map(|group| [(&group.id, group)].into())?,
        None => account.groups.iter().map(|group| (&group.id, group)).collect(),
    };
    let servers = account.machines.iter().filter_map(|machine| {
        let (group, state) = (*shown.get(&machine.group_id)?, machine.listed?);
        (!is_empty_slot(group, state)).then_some((machine.id.as_str(), (machine, group, state)))
    });
    paging::page(request, "servers", servers, |&(machine, group, state)| describe(machine, group, state))
}

fn find<'a>(id: &str, account: &'a Account) -> Result<(&'a Machine, &'a Group), Refusal> {
    let machine = account.machines.iter().find(|machine| machine.id == id);
    let found = machine.and_then(|machine| Some((machine, account.group(&machine.group_id)?)));
    let found = found.filter(|(machine, group)| !is_empty_slot(group, machine.state));
    found.ok_or(Refusal::new(StatusCode::NOT_FOUND, "no_such_server", "There is no such server."))
}

pub fn get(id: &str, account: &Account) -> Result<Value, Refusal> {
    find(id, account).map(|(machine, group)| describe(machine, group, machine.state))
}

pub fn create(request: &Request, account: &mut Account) -> Result<Value, Refusal> {
    let malformed = |error: serde_json::Error| Refusal::invalid(error.to_string());
    let body: Value = body(request)?;
    let order = Order::deserialize(&body).map_err(malformed)?;
    order.check()?;

    let token = request.header("idempotency-key");
    if let Some((asked, server)) = token.and_then(|token| account.receipts.get(token)) {
        if serde_json::from_str::<Value>(asked).map_err(malformed)? != body {
            return Err(Refusal::invalid("This Idempotency-Key came with another body."));
        }
        return Ok(get(server["id"].as_str().unwrap_or_default(), account).unwrap_or_else(|_| server.clone()));
    }
    let shortage = account.sold_out.contains(&order.kind).then_some(OUT_OF_STOCK);
    if let Some((code, message)) = shortage.or((account.headroom() == 0).then_some(QUOTA_EXCEEDED)) {
        return Err(Refusal::new(StatusCode::CONFLICT, code, message));
    }

    let Order { name, kind, zone, disk_gib, tags, node_labels: labels, node_taints: taints, .. } = order;
    let spec = GroupSpec { labels, taints, ..GroupSpec::new(&random_id("hidden-", 12), &kind).size(1) };
    let group =
        account.create_group(spec, json!(Settings { name: Some(name), zone: Some(zone), disk_gib, tags }));
    let server = get(account.members(&group).next().map_or("", |machine| &machine.id), account)?;
    account.receipts.extend(token.map(|token| (token.to_owned(), (body.to_string(), server.clone()))));
    Ok(server)
}

pub fn delete(id: &str, account: &mut Account) -> Result<(), Refusal> {
    let (machine, group) = find(id, account)?;
    if machine.state == MachineState::Deleting {
        return Ok(());
    }
    let (group_id, size) = (group.id.clone(), group.spec.size);
    let leaving = BTreeSet::from([id.to_owned()]);
    if group.settings_as::<Settings>().is_single() {
        account.resize(&group_id, 0, &leaving);
        account.delete_group(&group_id);
    } else {
        account.resize(&group_id, size, &leaving);
    }
    Ok(())
}
