//! Mini's API.

use std::time::Duration;

use cloudplug_sdk::http::{Request, Response};
use cloudplug_sdk::{Failure, FailureKind, Machine, MachineState, Outcome, Placement, host};
use serde_json::{Value, json};

/// Small, so that a few servers take several pages.
const PAGE: usize = 3;

fn config(key: &str) -> String {
    text(&host::config::<Value>().unwrap_or_default()[key])
}

pub fn breaks(rule: &str) -> bool {
    config("flaw") == rule
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// With an exposed token it authenticates itself, and adds a time and a nonce as a signer would.
pub fn request(method: &str, path: &[&str]) -> Request {
    let request = Request::new(method, &config("endpoint")).path(["v1"]).path(path);
    let Some(token) = host::secret("value") else { return request };
    let nonce: String = host::random(16).iter().map(|byte| format!("{byte:02x}")).collect();
    (request.header("authorization", &format!("Bearer {token}")).header("x-account", &token))
        .header("x-date", &host::now_unix_ms().to_string())
        .header("x-nonce", &nonce)
}

/// Goes to Mini too, but to a path that no grant covers.
pub fn ungranted(method: &str) -> Request {
    Request::new(method, &config("endpoint")).path(["v2"])
}

pub fn send(request: Request) -> Outcome<Value> {
    let response = match request.clone().send() {
        Err(_) if breaks("no-retries") => request.send(),
        Ok(response) if response.status == 429 && breaks("no-sleeps") => {
            sleep(Duration::from_millis(300));
            Ok(response)
        }
        Ok(response) if response.status >= 500 && breaks("sdk-retries") => retry(request),
        other => other,
    }?;
    if response.is_success() {
        return match response.json() {
            Err(_) if response.body.is_empty() => Ok(Value::Null),
            // As a parser of streams does whose error is ignored. What is not its format at all, it refuses.
            Err(_) if breaks("half-a-page") && response.body.starts_with(br#"{"next""#) => Ok(Value::Null),
            parsed => parsed,
        };
    }
    let body = response.json::<Value>();
    assert!(body.is_ok() || !breaks("no-crashes"), "errors are always JSON");
    let error = &body.unwrap_or_default()["error"];
    let kind = match (response.status, error["code"].as_str()) {
        (404, code) if code == Some("no_such_server") || breaks("true-not-found") => FailureKind::NotFound,
        (429, _) if breaks("failure-kinds") => FailureKind::Invalid,
        (status, _) => FailureKind::from_status(status),
    };
    Err(Failure::new(
        kind,
        text(&error["code"]),
        format!("HTTP {}: {}", response.status, text(&error["message"])),
    ))
}

/// As an SDK would: with other headers, and not before another request.
fn retry(failed: Request) -> Outcome<Response> {
    request("GET", &["servers"]).query("limit", 1).send()?;
    failed.header("amz-sdk-request", "attempt=2; max=3").send()
}

pub fn servers() -> Outcome<Vec<Value>> {
    read_pages(false)
}

/// For the listing functions alone. Elsewhere a lost page would also make a group not-found, if its servers
/// happened to be on that page.
pub fn servers_to_list() -> Outcome<Vec<Value>> {
    read_pages(breaks("whole-listings"))
}

fn read_pages(ignores_failures: bool) -> Outcome<Vec<Value>> {
    let first = request("GET", &["servers"]).query("limit", PAGE);
    let mut page = send(first.clone())?;
    let mut servers = Vec::new();
    loop {
        servers.extend(page["servers"].as_array().cloned().unwrap_or_default());
        let Some(cursor) = page["next"].as_str().filter(|_| !breaks("first-page")) else {
            return Ok(servers);
        };
        page = match send(first.clone().query("cursor", cursor)) {
            Err(_) if ignores_failures => return Ok(servers),
            other => other?,
        };
    }
}

pub fn order(name: &str, placement: &Placement, mut tags: Value) -> Value {
    tags["owner"] = host::owner().into();
    json!({"name": name, "type": placement.instance_type, "zone": placement.zone, "tags": tags})
}

pub fn delete(id: &str) -> Outcome<()> {
    send(request("DELETE", &["servers", id])).map(drop)
}

pub fn is_ours(server: &Value) -> bool {
    server["tags"]["owner"] == host::owner()
}

pub fn placement(server: &Value) -> Placement {
    Placement::on_demand(text(&server["type"]), Some(text(&server["zone"])))
}

pub fn machine(server: &Value) -> Machine {
    let state = match server["status"].as_str() {
        Some("building") => MachineState::Creating,
        Some("deleting") => MachineState::Deleting,
        _ => MachineState::Running,
    };
    let id = text(&server["id"]);
    Machine::new(&id, Some(format!("mini://{id}")), state)
}

/// The standard library cannot sleep on this target.
fn sleep(time: Duration) {
    wasip2::clocks::monotonic_clock::subscribe_duration(time.as_nanos() as u64).block();
}
