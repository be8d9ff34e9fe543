//! Mini, the made-up cloud of `docs/mini.md`. A server that is bought singly gets a hidden group.

mod groups;
mod paging;
mod refusal;
mod servers;
mod types;

use std::collections::BTreeMap;

use axum::http::{Method, StatusCode};
use k8s_openapi::api::core::v1::Node;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::cloud::{
    Account, CallKind, Credentials, Group, InstanceTypes, Machine, Object, Reply, Request, Resources, Shape,
    Vendor, random_id,
};
use refusal::Refusal;
use servers::Settings;

pub struct Mini;

impl Vendor for Mini {
    fn name(&self) -> &'static str {
        "mini"
    }

    fn switches(&self) -> &'static [&'static str] {
        &[]
    }

    fn instance_types(&self) -> InstanceTypes {
        InstanceTypes { small: "small", large: "large", gpu: "gpu" }
    }

    fn sells(&self, instance_type: &str) -> bool {
        types::find(instance_type).is_some()
    }

    fn check_settings(&self, settings: &Value) -> serde_json::Result<()> {
        Settings::deserialize(settings).map(drop)
    }

    fn classify(&self, request: &Request) -> CallKind {
        if request.method == Method::GET { CallKind::Read } else { CallKind::Write }
    }

    fn answer(&self, request: &Request, account: &mut Account) -> Reply {
        with_request_id(route(request, account).unwrap_or_else(Reply::from))
    }

    fn error(&self, _: &Request, status: StatusCode, message: &str) -> Reply {
        with_request_id(Refusal::of(status, message).into())
    }

    fn new_id(&self, object: Object) -> String {
        random_id(if matches!(object, Object::Group) { "grp-" } else { "srv-" }, 12)
    }

    fn machine_name(&self, _: &Group, _: u32) -> String {
        random_id("mini-", 12)
    }

    fn identify(&self, machine: &Machine, _: &Group, _: &Account) -> (String, String) {
        (machine.id.clone(), format!("mini://{}", machine.id))
    }

    fn keeps_failed_machines(&self, _: &Account) -> bool {
        false
    }

    fn node(&self, machine: &Machine, group: &Group, _: &Account) -> Node {
        let Some(kind) = types::find(&machine.instance_type) else { return Node::default() };
        let settings: Settings = group.settings_as();
        Node::from(Shape {
            arm: false,
            labels: vec![("topology.kubernetes.io/zone", settings.zone().to_owned())],
            capacity: Resources {
                millicores: f64::from(kind.cpus) * 1000.0,
                memory_mib: kind.memory_mib.into(),
                disk_mib: f64::from(settings.disk_gib.unwrap_or(kind.disk_gib)) * 1024.0,
            },
            reserved: Resources { millicores: 100.0, memory_mib: 512.0, disk_mib: 0.0 },
            counts: vec![("pods", 110), ("nvidia.com/gpu", kind.gpus)],
        })
    }

    fn provider_spec(&self, origin: &str, credential: &Value, _: &Account) -> Value {
        json!({"config": {"endpoint": origin}, "egress": [{"url": format!("{origin}/v1/"), "credential": credential}]})
    }

    fn credential(&self, _: &str, secret_name: &str) -> Value {
        json!({"scheme": "header", "secret": secret_name, "prefix": "Bearer "})
    }

    fn secret_data(&self, credentials: &Credentials) -> BTreeMap<String, String> {
        credentials.secret(&["value"])
    }

    /// Its one kind of token never expires.
    fn temporary_credential(&self, origin: &str, secret_name: &str) -> Value {
        self.credential(origin, secret_name)
    }

    fn temporary_secret_data(&self, credentials: &Credentials) -> BTreeMap<String, String> {
        self.secret_data(credentials)
    }
}

fn route(request: &Request, account: &mut Account) -> Result<Reply, Refusal> {
    let credentials = &account.credentials;
    let token = request.header("authorization").and_then(|header| header.strip_prefix("Bearer "));
    if credentials.expired || token != Some(&credentials.get("value")) {
        return Err(Refusal::of(StatusCode::UNAUTHORIZED, "The token is not valid."));
    }
    if credentials.read_only && request.method != Method::GET {
        return Err(Refusal::of(StatusCode::FORBIDDEN, "The token may only read."));
    }
    let segments: Vec<_> = request.path().split('/').skip(1).collect();
    let call = (request.method.as_str(), segments.as_slice());
    let known: &[&str] = match call {
        ("GET", ["v1", "servers"]) => &["limit", "cursor", "group"],
        ("GET", ["v1", "groups"]) => &["limit", "cursor"],
        _ => &[],
    };
    if let Some((name, _)) = request.query().iter().find(|(name, _)| !known.contains(&name.as_str())) {
        return Err(Refusal::invalid(format!("There is no parameter {name:?}.")));
    }
    let ok = |answer: Value| Reply::json(StatusCode::OK, &answer);
    match call {
        ("GET", ["v1", "types"]) => Ok(ok(types::list(account))),
        ("GET", ["v1", "servers"]) => servers::list(request, account).map(ok),
        ("GET", ["v1", "servers", id]) => servers::get(id, account).map(ok),
        ("POST", ["v1", "servers"]) => {
            Ok(Reply::json(StatusCode::CREATED, &servers::create(request, account)?))
        }
        ("DELETE", ["v1", "servers", id]) => {
            servers::delete(id, account).map(|()| Reply::empty(StatusCode::NO_CONTENT))
        }
        ("GET", ["v1", "groups"]) => groups::list(request, account).map(ok),
        ("GET", ["v1", "groups", id]) => groups::get(id, account).map(ok),
        ("PATCH", ["v1", "groups", id]) => groups::resize(id, request, account).map(ok),
        ("POST", ["v1", "groups", id, "remove"]) => groups::remove(id, request, account).map(ok),
        _ => Err(Refusal::of(StatusCode::NOT_FOUND, "There is no such route.")),
    }
}

fn body<T: DeserializeOwned>(request: &Request) -> Result<T, Refusal> {
    if !request.has_media_type("application/json") {
        return Err(Refusal::invalid("The Content-Type must be application/json."));
    }
    serde_json::from_slice(&request.body).map_err(|error| Refusal::invalid(error.to_string()))
}

fn with_request_id(reply: Reply) -> Reply {
    reply.header("x-request-id", random_id("req-", 12))
}
