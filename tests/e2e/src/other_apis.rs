//! A plugin calls APIs in the style of Google and OpenStack, which quote its credentials back at it.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::guests::{complaint, hidden, unruly};
use crate::harness::{World, assert_has, block_on, unique};

const TOKEN: &str = "an-issued-token";
const PASSWORD: &str = "an-application-secret";
const GROUPS: &str = "/compute/v1/projects/p/zones/z/instanceGroupManagers";

fn listing(headers: &HeaderMap, name: &str, wanted: &str) -> (StatusCode, String) {
    if headers.get(name).is_some_and(|value| value == wanted) {
        (StatusCode::OK, json!({"items": ["a-listed-machine"], "debug": format!("{headers:?}")}).to_string())
    } else {
        (StatusCode::UNAUTHORIZED, String::new())
    }
}

fn serve() -> String {
    let google = async |headers: HeaderMap| listing(&headers, "authorization", &format!("Bearer {TOKEN}"));
    let keystone = async |Json(body): Json<Value>| {
        let is_known = body["auth"]["identity"]["application_credential"]["secret"] == PASSWORD;
        let status = if is_known { StatusCode::CREATED } else { StatusCode::UNAUTHORIZED };
        (status, [("x-subject-token", TOKEN)], Json(json!({"token": {"expires_at": "2100-01-01T00:00:00Z"}})))
    };
    let routes = Router::new()
        .route("/metadata/token", get(async || Json(json!({"access_token": TOKEN, "expires_in": 3599}))))
        .route(&format!("{GROUPS}/workers/{{action}}"), post(google))
        .route("/identity/v3/auth/tokens", post(keystone))
        .route(
            "/compute/v2.1/servers/detail",
            get(async |headers: HeaderMap| listing(&headers, "x-auth-token", TOKEN)),
        );
    block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, routes).into_future());
        origin
    })
}

/// What the plugin says after it has sent `request` from a read function, and searched its memory.
fn spy(world: &Arc<World>, request: &str, grant: &Value, needles: &[&str]) -> String {
    let needles = Vec::from_iter(needles.iter().map(|needle| hidden(needle)));
    let config =
        json!({"mode": "spy", "url": request, "keys": ["applicationCredentialSecret"], "needles": needles});
    complaint(&unruly(world, config, json!([grant])))
}

#[test]
fn a_plugin_lists_a_google_group_by_post_and_sees_no_token() {
    let (world, origin) = (World::shared(), serve());
    let grant = json!({
        "url": format!("{origin}{GROUPS}"), "actionIn": {"path": true}, "readActions": ["listManagedInstances"],
        "credential": {"scheme": "google", "machineRole": true, "tokenUrl": format!("{origin}/metadata/token")},
    });
    let call = |action| format!("POST {origin}{GROUPS}/workers/{action}");
    assert_has(&spy(&world, &call("listManagedInstances"), &grant, &[TOKEN]), &["Clean", "status 200"]);
    assert_has(&spy(&world, &call("listManagedInstances"), &grant, &["a-listed-machine"]), &["Found"]);
    assert_has(&spy(&world, &call("deleteInstances"), &grant, &[]), &["EgressDenied"]);
}

#[test]
fn a_plugin_calls_openstack_after_the_hosts_login_and_sees_no_credential() {
    let (world, origin, secret) = (World::shared(), serve(), unique("keystone"));
    world.put_secret(
        &secret,
        json!({"applicationCredentialId": "a1", "applicationCredentialSecret": PASSWORD}),
    );
    let grant = json!({
        "url": format!("{origin}/compute/v2.1"),
        "credential": {"scheme": "openstack", "secret": secret, "tokenUrl": format!("{origin}/identity")},
    });
    let call = format!("GET {origin}/compute/v2.1/servers/detail");
    assert_has(&spy(&world, &call, &grant, &[TOKEN, PASSWORD]), &["Clean", "status 200"]);
    assert_has(&spy(&world, &call, &grant, &["a-listed-machine"]), &["Found"]);
}
