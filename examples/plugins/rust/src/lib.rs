//! A provider for Mini. Each trait is an interface of `wit/provider.wit`, which says what it must do.

use cloudplug_sdk::prelude::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// Mini's origin, without /v1
    endpoint: String,
}

pub struct Mini;

export!(Mini: Plugin, Catalog, Machines);

impl Plugin for Mini {
    fn describe() -> Info {
        info!(Config, include_str!("../example.yaml"))
    }

    fn probe() -> Outcome<Traits> {
        api()?.get(["types"])?.list("types")?;
        Ok(Traits { currency: Some("EUR".into()), settle_ms: 10_000, ..Traits::default() })
    }
}

impl Catalog for Mini {
    fn list_instance_types(_parameters: &str) -> Outcome<Vec<InstanceType>> {
        api()?.get(["types"])?.list("types")?.iter().map(instance_type).collect()
    }

    fn list_offerings(_parameters: &str) -> Outcome<Vec<Offering>> {
        let mut offerings = Vec::new();
        for kind in api()?.get(["types"])?.list("types")? {
            let name = kind.text("name")?;
            for zone in kind.list("zones")? {
                let offering = Offering::in_zone(name, zone.text("name")?, zone.field("hourlyPrice")?);
                offerings.push(Offering { available: zone.field("inStock")?, ..offering });
            }
        }
        Ok(offerings)
    }
}

impl Machines for Mini {
    fn create_machine(launch: &Launch) -> Outcome<(Machine, Progress)> {
        launch.placement.expect_on_demand()?;
        if let Some(found) = launch.find_in(Self::list_machines()?) {
            return Ok((found, Progress::Done));
        }
        let order = json!({
            "name": launch.name, "type": launch.placement.instance_type, "zone": launch.placement.zone,
            "tags": marks::of(launch), "diskGib": launch.disk_gib, "userData": launch.user_data_base64(),
            "nodeLabels": launch.label_map(), "nodeTaints": launch.all_taints(),
        });
        // A new server may not be listed yet. Then the token keeps Mini from making a second one.
        let server = api()?.header("idempotency-key", &launch.idempotency_token).post(["servers"], &order)?;
        Ok((machine(&server)?, Progress::Done))
    }

    fn get_machine(id: &str) -> Outcome<OwnedMachine> {
        owned(&api()?.get(["servers", id])?)?.ok_or_else(|| Failure::not_owned(id))
    }

    fn list_machines() -> Outcome<Vec<OwnedMachine>> {
        let servers = api()?.query("limit", 1000).pages(["servers"], "servers", "next", "cursor")?;
        servers.iter().filter_map(|server| owned(server).transpose()).collect()
    }

    fn delete_machine(id: &str) -> Outcome<Progress> {
        Self::get_machine(id)?; // It refuses a server that is someone else's.
        api()?.delete(["servers", id]).map(|_| Progress::Done)
    }
}

fn instance_type(kind: &Value) -> Outcome<InstanceType> {
    let shape = NodeShape::new(kind.number("cpus")?, format!("{}Mi", kind.number("memoryMib")?), 110)
        .capacity(resource::EPHEMERAL_STORAGE, format!("{}Gi", kind.number("diskGib")?))
        .nvidia_gpus(kind.field("gpus")?)
        .reserve(resource::CPU, "100m")
        .reserve(resource::MEMORY, "512Mi")
        .labels([(labels::OS, "linux"), (labels::ARCH, "amd64")])
        .label(labels::INSTANCE_TYPE, kind.text("name")?);
    Ok(InstanceType { name: kind.field("name")?, shape })
}

fn owned(server: &Value) -> Outcome<Option<OwnedMachine>> {
    let placement = Placement::on_demand(server.text("type")?, server.field("zone")?);
    Ok(marks::if_ours(server.field("tags")?, machine(server)?, placement))
}

fn machine(server: &Value) -> Outcome<Machine> {
    let state = match server.text("status")? {
        "active" => MachineState::Running,
        "deleting" => MachineState::Deleting,
        "error" => MachineState::Failed(classify(server.failure("/fault/code", "/fault/message"))),
        _ => MachineState::Creating,
    };
    Ok(Machine::new(server.text("id")?, Some(format!("mini://{}", server.text("id")?)), state))
}

/// The host checks each request against the Provider's grants, and adds the token.
fn api() -> Outcome<Api> {
    let Config { endpoint } = host::config()?;
    Ok(Api::new(&endpoint).path(["v1"]).errors("/error/code", "/error/message", classify))
}

/// Only where Mini's code says more than the HTTP status.
fn classify(failure: Failure) -> Failure {
    match failure.code.as_str() {
        "no_such_server" => failure.with_kind(FailureKind::NotFound),
        "out_of_stock" => failure.with_kind(FailureKind::InsufficientCapacity),
        "quota_exceeded" => failure.with_kind(FailureKind::Quota).for_account(),
        _ => failure,
    }
}

#[cfg(test)]
mod tests;
