//! What the caller learns of its writes, and which of them never leave.

use std::time::Duration;

use axum::body::Body;
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use cloudplug_model::WriteOutcome::{Accepted, Refused, Unknown};
use cloudplug_model::{Access, Caller, Failure, FailureKind, HttpRequest, PauseGate, WriteOutcome};
use http::StatusCode;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::rig::{As, TestGateway, request};

/// A write function. With a gate, it is paused as soon as a request has to wait.
#[derive(Default)]
struct Writer {
    outcomes: Mutex<Vec<WriteOutcome>>,
    gate: Option<PauseGate>,
}

impl Caller for Writer {
    fn access(&self) -> Access {
        Access::Write
    }

    fn paced(&self, _: Duration) {
        self.gate.iter().for_each(|gate| gate.set_paused(true));
    }

    fn write_began(&self) {
        self.outcomes.lock().push(Unknown);
    }

    fn write_ended(&self, outcome: WriteOutcome) {
        *self.outcomes.lock().last_mut().unwrap() = outcome;
    }
}

/// Sends one request to a server that gives this answer. Returns what the caller was told.
async fn outcomes(scheme: &str, call: (&str, &str, &str), status: u16, body: Value) -> Vec<WriteOutcome> {
    let answer =
        (StatusCode::from_u16(status).unwrap(), body.as_str().map_or(body.to_string(), String::from));
    let rig = TestGateway::new(move |_| answer.clone().into_response()).await;
    let keys = ["value", "accessKeyId", "accessKeySecret", "secretAccessKey", "secretId", "secretKey"];
    rig.set_secret(&keys.map(|key| (key, "a-secret")));
    let http = rig.open(json!({"credential": {"scheme": scheme, "secret": "keys"}}));
    let ((method, path, action), caller) = (call, Writer::default());
    let header = match scheme {
        "alibaba" => "x-acs-action",
        "aws" => "x-amz-target",
        _ => "x-tc-action",
    };
    let headers = [(header, action), ("x-cloudplug-service", "tke"), ("x-cloudplug-region", "r1")];
    http.send(request(method, &format!("{}{path}", rig.origin), &headers), &caller).await.unwrap();
    assert_eq!(rig.seen().len(), 1);
    caller.outcomes.into_inner()
}

#[tokio::test]
async fn only_a_client_error_is_a_refusal() {
    let cases =
        [(&[200, 202][..], Accepted), (&[400, 403, 409, 429], Refused), (&[303, 408, 500, 503], Unknown)];
    for (statuses, expected) in cases {
        for status in statuses {
            assert_eq!(
                outcomes("header", ("POST", "/", ""), *status, json!({})).await,
                [expected],
                "{status}"
            );
        }
    }
}

#[tokio::test]
async fn a_scheme_knows_the_refusals_in_its_clouds_answers() {
    let create = ("POST", "/", "Create");
    assert_eq!(outcomes("tencent", create, 200, json!({"Response": {}})).await, [Accepted]);
    for (code, expected) in [
        ("ResourcesSoldOut.SpecifiedInstanceType", Refused),
        ("RequestLimitExceeded", Refused),
        ("InternalError.CvmCommon", Refused),
        ("InternalError.QuotaMaxNodLimit", Refused),
        ("InternalError.Db", Unknown),
        ("InternalError", Unknown),
    ] {
        let error = json!({"Response": {"Error": {"Code": code}}});
        assert_eq!(outcomes("tencent", create, 200, error).await, [expected], "{code}");
    }
    assert_eq!(outcomes("alibaba", create, 503, json!({"Code": "Throttling.User"})).await, [Refused]);
    assert_eq!(outcomes("alibaba", create, 503, json!({"Code": "ServiceUnavailable"})).await, [Unknown]);
    let error = |code| {
        format!(
            "<?xml version=\"1.0\"?>\n<Response><Errors><Error><Code>{code}</Code></Error></Errors></Response>"
        )
    };
    for (body, expected) in [
        (error("InsufficientInstanceCapacity"), Refused),
        (error("RequestLimitExceeded"), Refused),
        (r#"{"__type": "com.amazon.coral#ThrottlingException"}"#.into(), Refused),
        (error("InternalError"), Unknown),
        ("<a>".repeat(10_000), Unknown),
    ] {
        assert_eq!(outcomes("aws", create, 500, body.into()).await, [expected]);
    }
}

#[tokio::test]
async fn the_action_decides_what_is_a_write() {
    for (scheme, call, expected) in [
        ("header", ("GET", "/", ""), &[][..]),
        ("tencent", ("POST", "/", "DescribeInstances"), &[]),
        ("alibaba", ("POST", "/clusters/c1/attachscript", "DescribeClusterAttachScripts"), &[]),
        ("alibaba", ("GET", "/", "RunInstances"), &[Accepted]),
        ("alibaba", ("DELETE", "/clusters/c1", "DescribeClusterDetail"), &[Accepted]),
    ] {
        assert_eq!(outcomes(scheme, call, 200, json!({})).await, expected, "{call:?}");
    }
}

#[tokio::test]
async fn no_request_of_a_write_function_is_repeated_for_want_of_an_answer() {
    let hang_up = || Body::from_stream(futures::stream::iter([Err::<&str, _>("hung up")]));
    let rig = TestGateway::new(move |_| hang_up().into_response()).await;
    let (http, caller) = (rig.open(json!({})), Writer::default());
    for method in ["GET", "POST"] {
        let failure = http.send(request(method, &rig.origin, &[]), &caller).await.unwrap_err();
        assert_eq!(failure.kind, FailureKind::Transient);
    }
    assert_eq!((rig.seen().len(), caller.outcomes.into_inner()), (2, vec![Unknown]));
}

#[tokio::test]
async fn a_write_that_waited_into_a_pause_is_not_sent() {
    let rig = TestGateway::new(|_| "ok".into_response()).await;
    let (http, gate) =
        (rig.open(json!({"rateLimit": {"perMinute": 120, "burst": 1}})), rig.gateway.pause_gate());
    let (write, caller) =
        (request("POST", &rig.origin, &[]), Writer { gate: Some(gate.clone()), ..Writer::default() });
    let failure = loop {
        match http.send(write.clone(), &caller).await {
            Ok(_) => assert!(gate.check().is_ok(), "a write left after the pause"),
            Err(failure) => break failure,
        }
    };
    assert_eq!((failure.kind, &*failure.code), (FailureKind::Conflict, Failure::PAUSED));
    assert_eq!(caller.outcomes.into_inner(), vec![Accepted; rig.seen().len()]);

    http.check_write(&write).unwrap();
    http.send(request("GET", &rig.origin, &[]), &As(Access::Write)).await.unwrap();
    gate.set_paused(false);
    http.send(write, &As(Access::Write)).await.unwrap();
}

#[tokio::test]
async fn a_redacted_value_is_not_written_back_in_any_spelling() {
    let rig = TestGateway::new(|_| "a-secret".into_response()).await;
    rig.set_secret(&[("value", "a-secret")]);
    let http = rig.open(json!({"credential": {"scheme": "header", "secret": "keys"}}));
    let seen = String::from_utf8(rig.get(&http, "/").await.unwrap().body).unwrap();
    let put = |body: String| HttpRequest { body: body.into(), ..request("PUT", &rig.origin, &[]) };
    let escaped = String::from_iter(url::form_urlencoded::byte_serialize(seen.as_bytes()));
    let mut cases = vec![
        (put(json!({"tags": [{"note": format!("is {seen}")}]}).to_string()), "the field /tags/0/note"),
        (request("GET", &format!("{}/?tag={escaped}", rig.origin), &[]), "its URL"),
        (request("PUT", &rig.origin, &[("x-tag", &seen)]), "the header x-tag"),
    ];
    cases.extend(
        ["", "a", "ab"].map(|start| (put(BASE64_STANDARD.encode(format!("{start}{seen}."))), "its body")),
    );
    for (write, place) in cases {
        let failure = http.send(write, &As(Access::Write)).await.unwrap_err();
        assert!(failure.code == "RedactedValue" && failure.message.contains(place), "{failure}");
    }
    assert_eq!(rig.seen().len(), 1);
    http.send(put("[redacted]".into()), &As(Access::Write)).await.unwrap();
}
