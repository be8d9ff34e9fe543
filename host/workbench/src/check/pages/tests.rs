use std::collections::BTreeSet;

use cloudplug_model::{HttpRequest, HttpResponse};

use super::Pages;
use crate::http::Exchange;

const TOKEN: &str = "eyJ2IjoiMiIsImMiOiJhYmMxMjM0NTY3ODkw/+A==";
const SENT_TOKEN: &str = "eyJ2IjoiMiIsImMiOiJhYmMxMjM0NTY3ODkw%2F%2BA%3D%3D";

fn get(path: &str, answer: &str) -> Exchange {
    let url = format!("https://a.example{path}");
    Exchange {
        request: HttpRequest { method: "GET".into(), url, headers: Vec::new(), body: Vec::new() },
        outcome: Ok(HttpResponse { status: 200, headers: Vec::new(), body: answer.into() }),
    }
}

fn post(form: &str, answer: &str) -> Exchange {
    let mut exchange = get("/", answer);
    exchange.request.method = "POST".into();
    exchange.request.body = form.into();
    exchange.request.headers = vec![
        ("Content-Type".into(), "application/x-www-form-urlencoded".into()),
        ("Content-Length".into(), form.len().to_string()),
        ("Authorization".into(), format!("AWS4-HMAC-SHA256 Signature={}", form.len())),
    ];
    exchange
}

/// Whether each list that was left unfinished is the listing itself.
fn unfinished(exchanges: &[Exchange]) -> Vec<bool> {
    let ids = BTreeSet::from(["i-1".to_owned()]);
    Pages::of(exchanges).unfinished(&ids).iter().map(|it| it.is_the_listing).collect()
}

#[test]
fn each_clouds_paging_is_recognised() {
    let query = |cursor: &str, answer: &str| {
        let next = post(&format!("Action=Describe&{cursor}={SENT_TOKEN}"), "<R><nextToken/></R>");
        [post("Action=Describe", answer), next]
    };
    let json = |answer: &str, next: &str| [get("/vms", answer), get(next, "{}")];
    let mut linked = json(r#"["i-1"]"#, "/vms?page=2");
    linked[0].outcome.as_mut().unwrap().headers = vec![(
        "link".into(),
        "<https://a.example/vms>; rel=first, <https://a.example/vms?page=2>; rel=next".into(),
    )];
    for pages in [
        query(
            "NextToken",
            &format!(r#"<R xmlns="urn:a"><set><item>i-1</item></set><nextToken>{TOKEN}</nextToken></R>"#),
        ),
        query(
            "NextToken",
            &format!("<R><DescribeResult><NextToken>{TOKEN}</NextToken></DescribeResult></R>"),
        ),
        query(
            "Marker",
            &format!(
                "<R><ListResult><IsTruncated>true</IsTruncated><Marker>{TOKEN}</Marker></ListResult></R>"
            ),
        ),
        json(
            &format!(r#"{{"items": ["i-1"], "nextPageToken": "{}"}}"#, TOKEN.replace('=', r"\u003d")),
            &format!("/vms?pageToken={SENT_TOKEN}"),
        ),
        json(
            r#"{"servers": ["i-1"], "servers_links": [{"rel": "next", "href": "https://b.example/vms?marker=i-1"}]}"#,
            "/vms?marker=i-1",
        ),
        json(r#"{"servers": ["i-1"], "meta": {"pagination": {"next_page": 2}}}"#, "/vms?page=2"),
        linked,
    ] {
        let second = &pages[1].request;
        assert_eq!(Pages::of(&pages).later, [1], "{second:?}");
        assert!(unfinished(&pages).is_empty(), "{second:?}");
        assert_eq!(unfinished(&pages[..1]), [true], "{second:?}");
    }
}

#[test]
fn a_last_page_is_not_taken_for_an_unfinished_one() {
    for last in [
        get("/vms", r#"{"items": [{"id": "i-1", "next": "x"}], "next": null, "nextBillingDate": "2030"}"#),
        get("/vms", r#"{"items": ["i-1"], "next_cursor": "x", "has_more": false}"#),
        post("Action=List&Marker=abc", "<R><Marker>abc</Marker><item><id>i-1</id><next>x</next></item></R>"),
        post(
            "Action=List",
            &format!("{}<NextToken>x</NextToken>{}", "<a>".repeat(50_000), "</a>".repeat(50_000)),
        ),
    ] {
        assert!(unfinished(&[last]).is_empty());
    }
}

#[test]
fn only_the_listing_itself_must_be_read_to_its_end() {
    let listing = post("Action=DescribeInstances", "<R>i-1</R>");
    let images = post("Action=DescribeImages", "<R><nextToken>x</nextToken></R>");
    let volumes = post("Action=DescribeVolumes", "<R><id>i-1</id><nextToken>y</nextToken></R>");
    assert_eq!(unfinished(&[images, listing, volumes]), [false]);
}
