//! `wasi:http` has the grants, limits and rules of doubt that `http.send` has.

use std::sync::atomic::Ordering::SeqCst;

use cloudplug_model::FailureKind::{Conflict, Invalid, Transient, Unauthorized};
use cloudplug_model::{Failure, Limits};
use serde_json::{Value, json};

use crate::harness::{assert_fails, limited, list_groups, unruly, workers};
use crate::world::FENCE;

fn config(mode: &str, steps: &str) -> Value {
    json!({"mode": mode, "url": steps.replace(' ', " http://cloud/")})
}

fn with(mut config: Value, key: &str, value: usize) -> Value {
    config[key] = value.into();
    config
}

#[tokio::test]
async fn a_request_and_its_answer_arrive_whole() {
    let provider = unruly(with(config("wasi", "POST mirror"), "bytes", 300_000)).await;
    let sent = r#"[("x-from", "wasi")] and 300000 bytes"#;
    assert_fails(provider.cloud.resize(&workers(), 1).await, Invalid, "Answered", sent);
    assert_fails(
        list_groups(config("wasi", "GET big/3")).await,
        Invalid,
        "Answered",
        "200 with 3145746 bytes",
    );
}

#[tokio::test]
async fn a_request_is_sent_by_the_task_that_made_the_call() {
    let outcome = FENCE.scope(7, list_groups(config("wasi", "GET task-local"))).await;
    assert_fails(outcome, Invalid, "Answered", "Some(7)");
}

#[tokio::test]
async fn the_hosts_failure_replaces_what_the_plugin_made_of_it() {
    assert_fails(
        list_groups(config("wasi", "POST ok")).await,
        Invalid,
        Failure::EGRESS_DENIED,
        "add this grant",
    );
    for (steps, kind, is_in_doubt) in
        [("POST no-key", Unauthorized, false), ("POST ok,POST no-key", Transient, true)]
    {
        let outcome = unruly(config("wasi", steps)).await.cloud.resize(&workers(), 1).await;
        let failure = assert_fails(outcome, kind, Failure::CREDENTIAL_MISSING, "add the Secret");
        assert_eq!(failure.is_in_doubt(), is_in_doubt, "{steps}");
    }
}

#[tokio::test]
async fn a_pause_stops_a_write() {
    let provider = unruly(config("wasi", "GET then-paused,POST ok")).await;
    let failure = assert_fails(provider.cloud.resize(&workers(), 1).await, Conflict, "Paused", "spec.paused");
    assert_eq!((failure.is_in_doubt(), provider.world.requests.lock().len()), (false, 1));
}

#[tokio::test]
async fn a_write_that_the_plugin_abandons_is_in_doubt() {
    for (steps, is_in_doubt) in [("POST slow/3600,GET ok", true), ("GET slow/3600,POST refused", false)] {
        let provider = unruly(config("wasi-give-up", steps)).await;
        let failure = provider.cloud.resize(&workers(), 1).await.unwrap_err();
        assert_eq!((&*failure.code, failure.is_in_doubt()), ("Gone", is_in_doubt), "{steps}");
    }
}

#[tokio::test]
async fn eight_requests_are_under_way_at_once() {
    let provider = unruly(with(config("wasi-hoard", "GET reversed/500"), "count", 12)).await;
    provider.cloud.list_groups().await.unwrap();
    assert_eq!((provider.world.requests.lock().len(), provider.world.most_at_once.load(SeqCst)), (12, 8));
}

#[tokio::test]
async fn the_limits_of_a_call_hold() {
    let many = config("wasi", &["GET ok"; 2_001].join(","));
    assert_fails(list_groups(many).await, Transient, "HostCallLimit", "2000 HTTP requests");
    let large = with(config("wasi", "GET ok"), "bytes", 65 << 20);
    assert_fails(list_groups(large).await, Transient, "HostCallLimit", "bytes sent");

    let limits = Limits { memory_bytes: 16 << 20, ..Limits::default() };
    let unread = limited(with(config("wasi-hoard", "GET big/1"), "count", 20), limits).await;
    assert_fails(unread.cloud.list_groups().await, Transient, "MemoryLimit", "16 MiB");
    let read = limited(config("wasi", &["GET big/1"; 20].join(",")), limits).await;
    assert_fails(read.cloud.list_groups().await, Invalid, "Answered", "200");
}
