use cloudplug_sdk::fake::FakeHost;
use cloudplug_sdk::http::Response;

use super::*;

/// A group of size 3 that could get only two servers.
fn workers() -> (FakeHost, Group) {
    let host = FakeHost::new(json!({"endpoint": "http://127.0.0.1:1"}));
    let group = json!({
        "id": "grp-1", "name": "workers", "type": "small", "zone": "north", "size": 3, "busy": false,
        "fault": {"code": "out_of_stock", "message": "Sold out."},
    });
    let servers = ["srv-1", "srv-2"].map(|id| json!({"id": id, "status": "active"}));
    host.on("GET", "/v1/groups/grp-1", Response::of(200, group.clone()));
    host.on("PATCH", "/v1/groups/grp-1", Response::of(200, group));
    host.on("GET", "/v1/servers", Response::of(200, json!({"servers": servers, "next": null})));
    (host, Mini::get_group("grp-1").unwrap())
}

#[test]
fn a_resize_gives_up_only_empty_slots() {
    let (host, group) = workers();
    assert_eq!(group.problem.as_ref().unwrap().kind, FailureKind::InsufficientCapacity);
    assert_eq!(Mini::resize(&group, 1).unwrap_err().code, "NoEmptySlots");
    assert_eq!(Mini::resize(&group, 2), Ok(Progress::Done));
    let writes = host.requests().into_iter().filter(|request| request.method != "GET");
    assert_eq!(Vec::from_iter(writes.map(|it| it.json())), [json!({"size": 2, "expectedSize": 3})]);
}

#[test]
fn a_removal_names_its_servers_and_may_be_a_conflict() {
    let (host, group) = workers();
    let error = json!({"error": {"code": "conflict", "message": "The size is 4."}});
    host.on("POST", "/v1/groups/grp-1/remove", Response::of(409, error));
    let members = Mini::list_members(&group).unwrap();
    assert_eq!(Mini::remove_members(&group, &members[1..]).unwrap_err().kind, FailureKind::Conflict);
    assert_eq!(host.requests().pop().unwrap().json(), json!({"servers": ["srv-2"], "expectedSize": 3}));
}
