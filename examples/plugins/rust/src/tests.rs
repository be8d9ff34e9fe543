use cloudplug_sdk::fake::{FakeHost, OWNER};
use cloudplug_sdk::http::Response;

use super::*;

fn host_with(servers: &[Value]) -> FakeHost {
    let host = FakeHost::new(json!({"endpoint": "http://127.0.0.1:1"}));
    host.on("GET", "/v1/servers", Response::of(200, json!({"servers": servers, "next": null})));
    host
}

fn server(owner: &str) -> Value {
    let tags = json!({"cloudplug-owner": owner, "cloudplug-key": "k1"});
    json!({"id": "srv-1", "type": "small", "zone": "north", "status": "active", "tags": tags})
}

fn launch() -> Launch {
    Launch::new("k1", "web", Placement::on_demand("small", Some("north".into())))
}

#[test]
fn a_server_is_bought_once_with_its_marks() {
    let host = host_with(&[]);
    host.on("POST", "/v1/servers", Response::of(201, server(OWNER)));
    let (machine, _) = Mini::create_machine(&launch()).unwrap();
    assert_eq!(machine.provider_id.as_deref(), Some("mini://srv-1"));
    assert_eq!(host.requests()[1].json()["tags"], server(OWNER)["tags"]);

    let host = host_with(&[server(OWNER)]);
    assert_eq!(Mini::create_machine(&launch()).unwrap().0, machine);
    assert!(host.requests().iter().all(|request| request.method == "GET"));
}

#[test]
fn the_server_of_another_is_neither_listed_nor_deleted() {
    let host = host_with(&[server("another")]);
    host.on("GET", "/v1/servers/srv-1", Response::of(200, server("another")));
    assert_eq!(Mini::list_machines(), Ok(vec![]));
    assert_eq!(Mini::delete_machine("srv-1").unwrap_err().code, "NotOwned");
}

#[test]
fn a_stock_out_sends_the_host_elsewhere() {
    let error = json!({"error": {"code": "out_of_stock", "message": "Sold out."}});
    host_with(&[]).on("POST", "/v1/servers", Response::of(409, error));
    assert_eq!(Mini::create_machine(&launch()).unwrap_err().kind, FailureKind::InsufficientCapacity);
}
