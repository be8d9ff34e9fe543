//! A provider for Mini's scaling groups. Each trait is an interface of `wit/provider.wit`.

use std::collections::BTreeMap;

use cloudplug_sdk::prelude::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// Mini's origin, without /v1
    endpoint: String,
}

pub struct Mini;

export!(Mini: Plugin, Groups);

impl Plugin for Mini {
    fn describe() -> Info {
        info!(Config, include_str!("../example.yaml"))
    }

    fn probe() -> Outcome<Traits> {
        api()?.get(["groups"])?.list("groups")?;
        Ok(Traits { settle_ms: 10_000, ..Traits::default() })
    }
}

impl Groups for Mini {
    fn list_groups() -> Outcome<Vec<Group>> {
        api()?.query("limit", 1000).pages(["groups"], "groups", "next", "cursor")?.iter().map(group).collect()
    }

    fn get_group(id: &str) -> Outcome<Group> {
        group(&api()?.get(["groups", id])?)
    }

    fn list_members(group: &Group) -> Outcome<Vec<Machine>> {
        let api = api()?.query("group", &group.id).query("limit", 1000);
        api.pages(["servers"], "servers", "next", "cursor")?.iter().map(machine).collect()
    }

    fn template(group: &Group) -> Outcome<NodeShape> {
        let (group, types) = (api()?.get(["groups", &group.id])?, api()?.get(["types"])?);
        let (name, zone) = (group.text("type")?, group.text("zone")?);
        let kind = types.list("types")?.iter().find(|kind| kind["name"] == name);
        let kind = kind.ok_or_else(|| Failure::invalid("NoSuchType", format!("Mini sells no {name}")))?;
        Ok(NodeShape::new(kind.number("cpus")?, format!("{}Mi", kind.number("memoryMib")?), 110)
            .capacity(resource::EPHEMERAL_STORAGE, format!("{}Gi", kind.number("diskGib")?))
            .nvidia_gpus(kind.field("gpus")?)
            .reserve(resource::CPU, "100m")
            .reserve(resource::MEMORY, "512Mi")
            .labels([(labels::OS, "linux"), (labels::ARCH, "amd64")])
            .labels([(labels::INSTANCE_TYPE, name), (labels::ZONE, zone)])
            .labels(group.field::<BTreeMap<String, String>>("nodeLabels")?))
    }

    fn resize(group: &Group, size: u32) -> Outcome<Progress> {
        if size < group.target_size {
            let staying =
                Self::list_members(group)?.into_iter().filter(|it| it.state != MachineState::Deleting);
            group.expect_empty_slots(staying.count(), size)?;
        }
        let change = json!({"size": size, "expectedSize": group.target_size});
        api()?.patch(["groups", &group.id], &change).map(|_| Progress::Done)
    }

    fn remove_members(group: &Group, members: &[Machine]) -> Outcome<Progress> {
        let servers = Vec::from_iter(members.iter().map(|member| &member.id));
        let change = json!({"servers": servers, "expectedSize": group.target_size});
        api()?.post(["groups", &group.id, "remove"], &change).map(|_| Progress::Done)
    }
}

fn group(group: &Value) -> Outcome<Group> {
    Ok(Group {
        placement: Some(Placement::on_demand(group.text("type")?, group.field("zone")?)),
        min_size: group.field("minSize")?,
        max_size: group.field("maxSize")?,
        busy: group.field("busy")?,
        problem: group["fault"].is_object().then(|| fault(group)),
        // The host reads the template again when this changes.
        extra: vec![cloudplug_sdk::fingerprint(&["type", "zone", "nodeLabels"].map(|key| &group[key]))],
        ..Group::new(group.text("name")?, group.text("id")?, group.field("size")?)
    })
}

fn machine(server: &Value) -> Outcome<Machine> {
    let state = match server.text("status")? {
        "active" => MachineState::Running,
        "deleting" => MachineState::Deleting,
        "error" => MachineState::Failed(fault(server)),
        _ => MachineState::Creating,
    };
    Ok(Machine::new(server.text("id")?, Some(format!("mini://{}", server.text("id")?)), state))
}

fn fault(object: &Value) -> Failure {
    classify(object.failure("/fault/code", "/fault/message"))
}

/// The host checks each request against the Provider's grants, and adds the token.
fn api() -> Outcome<Api> {
    let Config { endpoint } = host::config()?;
    Ok(Api::new(&endpoint).path(["v1"]).errors("/error/code", "/error/message", classify))
}

/// Only where Mini's code says more than the HTTP status.
fn classify(failure: Failure) -> Failure {
    match failure.code.as_str() {
        "no_such_group" => failure.with_kind(FailureKind::NotFound),
        "out_of_stock" => failure.with_kind(FailureKind::InsufficientCapacity),
        "quota_exceeded" => failure.with_kind(FailureKind::Quota).for_account(),
        _ => failure,
    }
}

#[cfg(test)]
mod tests;
