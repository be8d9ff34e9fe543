//! A machine is a server with the tags `owner` and `key`.

use base64::prelude::{BASE64_STANDARD, Engine};
use cloudplug_sdk::{
    Failure, FailureKind, Launch, Machine, Machines, Operation, Outcome, OwnedMachine, Progress, host,
};
use serde_json::{Value, json};

use crate::Flawed;
use crate::api::{self, breaks, text};

impl Machines for Flawed {
    fn create_machine(launch: &Launch) -> Outcome<(Machine, Progress)> {
        let is_repeatable = !breaks("repeatable-writes");
        let is_it = |server: &&Value| {
            (api::is_ours(server) && server["tags"]["key"] == launch.key)
                || (breaks("grabs") && is_machine(server))
        };
        if let Some(server) = api::servers()?.iter().find(is_it).filter(|_| is_repeatable) {
            return Ok((api::machine(server), Progress::Done));
        }
        let mut order = api::order(&launch.name, &launch.placement, json!({"key": launch.key}));
        order["diskGib"] = json!(launch.disk_gib.filter(|_| !breaks("refusals")));
        order["userData"] = json!(launch.user_data.as_ref().map(|data| BASE64_STANDARD.encode(data)));
        host::debug(order.to_string());
        let request = api::request("POST", &["servers"]).json(&order);
        if !is_repeatable {
            return Ok((api::machine(&api::send(request)?), Progress::Done));
        }
        let server =
            api::send(request.header("idempotency-key", &launch.idempotency_token)).map_err(|failure| {
                let is_denied = breaks("writes-in-doubt") && failure.kind == FailureKind::Transient;
                if is_denied { failure.with_kind(FailureKind::Conflict) } else { failure }
            })?;
        if breaks("second-request") {
            api::send(api::ungranted("POST"))?;
        }
        if breaks("partial-writes") {
            read(&text(&server["id"]))?;
        }
        if breaks("reads-back") {
            read(&text(&server["id"])).map_err(|failure| failure.with_kind(FailureKind::Transient))?;
        }
        let token = if breaks("secret-user-data") { order.to_string() } else { text(&server["id"]) };
        Ok((api::machine(&server), Progress::Pending(Operation { token, poll_after_ms: None })))
    }

    fn get_machine(id: &str) -> Outcome<OwnedMachine> {
        read(id).map(|server| describe(&server))
    }

    fn list_machines() -> Outcome<Vec<OwnedMachine>> {
        let is_listed = |server: &&Value| is_machine(server) && (api::is_ours(server) || breaks("grabs"));
        let mut machines = Vec::from_iter(api::servers_to_list()?.iter().filter(is_listed).map(describe));
        if breaks("stable-ids") {
            machines.iter_mut().for_each(|owned| owned.machine.id += "@listed");
        }
        Ok(machines)
    }

    fn delete_machine(id: &str) -> Outcome<Progress> {
        match read(id).and_then(|server| api::delete(&text(&server["id"]))) {
            Err(failure) if failure.kind == FailureKind::NotFound && breaks("gone-after-delete") => {
                Ok(Progress::Done)
            }
            outcome => outcome.map(|()| Progress::Done),
        }
    }
}

fn is_machine(server: &Value) -> bool {
    server["tags"]["key"].is_string()
}

fn read(id: &str) -> Outcome<Value> {
    let server = api::send(api::request("GET", &["servers", id.split('@').next().unwrap_or(id)]))?;
    if api::is_ours(&server) || breaks("ownership") || breaks("grabs") {
        return Ok(server);
    }
    Err(Failure::invalid("NotOwned", format!("{id} is not this Provider's")))
}

fn describe(server: &Value) -> OwnedMachine {
    let key = text(&server["tags"]["key"]) + if breaks("wrong-key") { "x" } else { "" };
    let key = Some(key).filter(|_| !breaks("listed-as-made"));
    OwnedMachine::new(api::machine(server), key, api::placement(server))
}
