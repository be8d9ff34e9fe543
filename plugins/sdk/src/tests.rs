use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::fake::FakeHost;
use crate::http::{self, Request, Response};
use crate::json::Fields;
use crate::rest::Api;
use crate::{
    EarlierCreate, Failure, FailureKind, Launch, Lookup, NodeShape, Placement, Taint, TaintEffect, host,
    labels, memo, paging,
};

const API: &str = "http://127.0.0.1:1/v1/";

fn answering() -> FakeHost {
    let host = FakeHost::new(json!({}));
    host.handle(|request| Some(Ok(Response::text(200, &request.url))));
    host
}

#[test]
fn text_stays_text_in_paths_queries_and_forms() {
    let host = answering();
    let request = Request::post(API).query("a b", "x&y=#é").path(["../p?", "%2e"]).query("n", 1);
    request.form([("k", "a+b&c")]).send().unwrap();
    let sent = &host.requests()[0];
    assert_eq!(sent.url, "http://127.0.0.1:1/v1/..%2Fp%3F/%252e?a%20b=x%26y%3D%23%C3%A9&n=1");
    assert_eq!(sent.body, b"k=a%2Bb%26c");
    assert_eq!(sent.parameter("a b").unwrap(), "x&y=#é");
}

#[test]
fn a_request_that_would_reach_something_else_is_not_sent() {
    let host = answering();
    for segment in ["", ".", ".."] {
        assert_eq!(Request::delete(API).path(["pools", segment]).send().unwrap_err().code, "InvalidName");
    }
    assert_eq!(Request::get(API).header("if-match", "a\r\nb: c").send().unwrap_err().code, "InvalidHeader");
    assert_eq!(host.requests(), []);
}

#[test]
fn a_batch_is_answered_in_order_around_a_bad_request() {
    answering();
    let answers = http::send_all(["a", "..", "b"].map(|name| Request::get(API).path([name])));
    assert!(answers[0].as_ref().unwrap().body.ends_with(b"/a"));
    assert!(answers[1].is_err());
    assert!(answers[2].as_ref().unwrap().body.ends_with(b"/b"));
}

#[test]
fn html_and_bodies_cut_short_are_transient() {
    for body in
        ["<html>\n<h1>Bad gateway</h1>", r#"[{"id": "a"#, "", &"é".repeat(150)[..], &"[".repeat(100_000)]
    {
        assert_eq!(Response::text(200, body).json::<Value>().unwrap_err().kind, FailureKind::Transient);
    }
    let failure = Response::text(404, "<h1>No such\nroute</h1>").unrecognised();
    assert_eq!(failure.kind, FailureKind::Transient);
    assert!(failure.message.contains("No such route"));
}

#[test]
fn retry_after_is_seconds_or_a_date() {
    FakeHost::new(json!({}));
    for (value, expected) in [
        ("7", Some(7000)),
        ("99999999999999999999", Some(u32::MAX)),
        ("Thu, 01 Jan 2026 00:01:00 GMT", Some(60_000)),
        ("Wed, 31 Dec 2025 00:00:00 GMT", Some(0)),
        ("-1", None),
        ("soon", None),
    ] {
        assert_eq!(Response::text(429, "").with_header("Retry-After", value).retry_after_ms(), expected);
    }
}

#[test]
fn tokens_are_followed_past_an_empty_page() {
    let items = paging::by_token(|token| {
        Ok(match token {
            None => (vec![1], Some("a".into())),
            Some("a") => (vec![], Some("b".into())),
            _ => (vec![2], Some(String::new())),
        })
    });
    assert_eq!(items, Ok(vec![1, 2]));
}

#[test]
fn tokens_that_repeat_or_never_end_are_refused() {
    let circle =
        paging::by_token(|token| Ok((vec![1], Some(if token == Some("a") { "b" } else { "a" }.into()))));
    assert_eq!(circle.unwrap_err().code, "PagingLoop");
    let endless = paging::by_token(|token| Ok((vec![1], Some(format!("{}x", token.unwrap_or_default())))));
    assert_eq!(endless.unwrap_err().code, "TooManyPages");
}

#[test]
fn a_counted_list_is_whole_or_a_failure() {
    let read =
        |pages: [(Vec<u8>, usize); 2]| paging::by_count(u8::to_string, |at| Ok(pages[at.page - 1].clone()));
    assert_eq!(read([(vec![1, 2], 3), (vec![3], 3)]), Ok(vec![1, 2, 3]));
    assert_eq!(read([(vec![], 0), (vec![9], 9)]), Ok(vec![]));
    for second in [(vec![], 2), (vec![2], 3), (vec![], 3)] {
        assert_eq!(read([(vec![1, 2], 3), second]).unwrap_err().kind, FailureKind::Transient);
    }
}

#[test]
fn the_memo_keeps_values_until_they_expire_and_never_failures() {
    let host = FakeHost::new(json!({}));
    let minute = Duration::from_secs(60);
    assert!(memo::get_or::<u8>("k", minute, || Err(Failure::transient("Down", ""))).is_err());
    assert_eq!(memo::get_or("k", minute, || Ok(1)), Ok(1));
    assert_eq!(memo::get_or("k", minute, || Ok(2)), Ok(1));
    assert_eq!(memo::get::<String>("k"), None);
    host.advance(minute);
    assert_eq!(memo::get_or("k", minute, || Ok(3)), Ok(3));
}

#[test]
fn an_hourly_warning_comes_once_an_hour() {
    let fake = FakeHost::new(json!({}));
    ["a", "b", "a"].into_iter().for_each(host::warn_hourly);
    fake.advance(Duration::from_secs(3600));
    host::warn_hourly("a");
    assert_eq!(fake.logs(), ["a", "b", "a"]);
}

#[test]
fn absent_config_is_empty_and_wrong_config_is_invalid() {
    let host = FakeHost::new(Value::Null);
    assert_eq!(host::config(), Ok(BTreeMap::<String, u8>::new()));
    host.set_config(json!({"size": "big"}));
    let failure = host::config::<BTreeMap<String, u8>>().unwrap_err();
    assert_eq!(failure.kind, FailureKind::Invalid);
    assert!(failure.message.contains("spec.config"));
}

#[test]
fn a_shape_holds_each_label_and_taint_once() {
    let shape = NodeShape::new(2, "8Gi", 110).label("a", 1).labels([("a", 2)]);
    let shape = shape.taint("t", "1", TaintEffect::NoSchedule).taint("t", "2", TaintEffect::NoSchedule);
    assert_eq!(shape.labels, [("a".into(), "2".into())]);
    assert_eq!(shape.taints.iter().map(|taint| &taint.value).collect::<Vec<_>>(), ["2"]);
    assert_eq!(shape.capacity.lookup("memory"), Some("8Gi"));
}

#[test]
fn times_are_read_in_any_zone_and_refused_if_malformed() {
    use crate::time::{date, parse_http_date, parse_rfc3339};
    let leap_noon = 1_835_438_400_000;
    for text in ["2028-02-29T12:00:00Z", "2028-02-29T20:00:00.25+08:00", "2028-02-29T08:30:00-03:30"] {
        assert_eq!(parse_rfc3339(text), Some(leap_noon), "{text}");
    }
    assert_eq!(parse_http_date("Tue, 29 Feb 2028 12:00:00 GMT"), Some(leap_noon));
    assert_eq!([0, leap_noon, leap_noon + 86_400_000].map(date), ["1970-01-01", "2028-02-29", "2028-03-01"]);
    for text in [
        "",
        "2027-02-29T12:00:00Z",
        "2028-13-01T12:00:00Z",
        "2028-02-29T24:00:00Z",
        "2028-02-29T12:00:00",
        "2028-02-29T12:00:0é",
        "2028-02-29T12:00:00+8",
        "0000-00-00T00:00:00Z",
        "1970-01-01T00:00:00+08:00",
    ] {
        assert_eq!(parse_rfc3339(text), None, "{text}");
    }
}

fn api() -> Api {
    let classify = |it: Failure| if it.code == "gone" { it.with_kind(FailureKind::NotFound) } else { it };
    Api::new(API).errors("/error/code", "/error/message", classify).request_id_header("x-trace")
}

#[test]
fn only_an_error_in_the_clouds_format_is_classified() {
    use FailureKind::{Conflict, Invalid, NotFound, Throttled, Transient};
    let host = FakeHost::new(json!({}));
    let coded = |status, code: Value| Response::of(status, json!({"error": {"code": code}}));
    for (response, kind, code) in [
        (coded(404, json!("gone")), NotFound, "gone"),
        (coded(404, json!("route")), Invalid, "route"),
        (coded(409, json!(17)), Conflict, "17"),
        (coded(500, json!("oops")), Transient, "oops"),
        (coded(400, Value::Null), Transient, "Http400"),
        (Response::text(404, "<html>"), Transient, "Http404"),
        (Response::text(429, ""), Throttled, "Http429"),
    ] {
        host.on("POST", "/v1/a", response.with_header("retry-after", "2").with_header("x-trace", "r1"));
        let failure = api().post(["a"], &json!({})).unwrap_err();
        assert_eq!((failure.kind, &*failure.code), (kind, code));
        assert_eq!((failure.retry_after_ms, failure.request_id.as_deref()), (Some(2000), Some("r1")));
    }
}

#[test]
fn an_apis_pages_are_all_read_or_fail() {
    let host = FakeHost::new(json!({}));
    let list = |last: Response| {
        let first = Response::of(200, json!({"items": [1], "meta": {"next": "a&b"}}));
        host.on_each("GET", "/v1/things", [Ok(first), Ok(last)]);
        api().query("limit", 1).pages(["things"], "items", "/meta/next", "after").map_err(|it| it.code)
    };
    assert_eq!(list(Response::of(200, json!({"items": [2]}))), Ok(vec![json!(1), json!(2)]));
    assert_eq!(host.requests()[1].url, format!("{API}things?limit=1&after=a%26b"));
    for body in ["", "{}", r#"{"items": null}"#, r#"{"items": [], "meta": {"next": 3}}"#] {
        assert_eq!(list(Response::text(200, body)), Err("BadResponse".into()), "{body}");
    }
}

#[test]
fn a_field_that_cannot_be_read_is_named_and_not_quoted() {
    let answer = json!({"size": "secret"});
    let failure = answer.number("size").unwrap_err();
    assert_eq!(failure.kind, FailureKind::Transient);
    assert!(failure.message.contains("size") && !failure.message.contains("secret"), "{failure:?}");
    assert_eq!(answer.field("zone"), Ok(None::<String>));
    assert!(answer.text("zone").is_err() && json!([]).list("size").is_err());
}

#[test]
fn a_schema_is_that_of_the_type_that_reads_the_config() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct Config {
        /// Where to buy
        home_zone: String,
    }
    let info = crate::info!(Config, "").with_class::<Config>();
    let properties = json!({"homeZone": {"type": "string", "description": "Where to buy"}});
    assert_eq!(
        serde_json::from_str::<Value>(&info.config_schema).unwrap(),
        json!({"type": "object", "properties": properties, "required": ["homeZone"], "additionalProperties": false})
    );
    assert_eq!(info.class_schema, Some(info.config_schema));
    FakeHost::new(json!({"homeZone": "north"}));
    assert_eq!(host::config::<Config>().unwrap().home_zone, "north");
}

#[test]
fn a_launch_has_each_taint_once_and_finds_what_it_made_though_unlisted() {
    let taint = |value: &str| Taint { key: "a".into(), value: value.into(), effect: TaintEffect::NoExecute };
    let mut launch = Launch::new("k1", "web", Placement::on_demand("small", None));
    (launch.taints, launch.startup_taints) = (vec![taint("first")], vec![taint("second")]);
    assert_eq!(json!(launch.all_taints()), json!([{"key": "a", "value": "first", "effect": "NoExecute"}]));
    assert_eq!(launch.find_in(Vec::new()), None);
    assert_eq!(launch.after(EarlierCreate::Made("m1")).find_in(Vec::new()).unwrap().id, "m1");
}

#[test]
fn a_label_is_reserved_by_its_whole_domain() {
    let names = ["kubernetes.io/os", "node.k8s.io/a", "notk8s.io/a", "kubernetes.io", "a/k8s.io"];
    assert_eq!(names.map(labels::is_reserved), [true, true, false, false, false]);
}
