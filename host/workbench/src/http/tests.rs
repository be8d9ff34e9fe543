use base64::prelude::{BASE64_STANDARD, Engine};
use cloudplug_model::{HttpRequest, HttpResponse};

use super::recording::RecordedExchange;
use super::redact::Redactor;
use super::{Exchange, Fields, InjectedFault, Player};

fn exchange(url: &str, sent: &str, received: &str) -> Exchange {
    let request =
        HttpRequest { method: "POST".into(), url: url.into(), headers: Vec::new(), body: sent.into() };
    Exchange {
        request,
        outcome: Ok(HttpResponse { status: 200, headers: Vec::new(), body: received.into() }),
    }
}

fn recorded(redactor: &mut Redactor, exchange: &Exchange) -> String {
    serde_json::to_string(&RecordedExchange::from(redactor.exchange(exchange))).unwrap()
}

#[test]
fn a_token_that_the_cloud_gave_is_known_under_any_name() {
    for answer in [
        r#"{"access_token": "hunter2hunter2"}"#,
        r#"{"token": {"id": "hunter2hunter2", "expires_at": "2030"}}"#,
        r#"{"credentials": [{"a": {"b": "hunter2hunter2"}}]}"#,
        r#"{"root_pass": "hunter2hunter2"}"#,
        r#"[{"key": "password", "value": "hunter2hunter2"}]"#,
        "<SessionToken>hunter2hunter2</SessionToken>",
        "join --token hunter2hunter2 --verbose",
        r#"{"nested": "{\"password\": \"hunter2hunter2\"}"}"#,
    ] {
        let mut redactor = Redactor::default();
        let login = recorded(&mut redactor, &exchange("https://a.example/login", "", answer));
        let later =
            recorded(&mut redactor, &exchange("https://a.example/hunter2hunter2?t=hunter2hunter2", "", ""));
        assert!(!login.contains("hunter2") && !later.contains("hunter2"), "{login}{later}");
    }
}

#[test]
fn a_secret_is_known_in_any_encoding() {
    let mut redactor = Redactor::new([&b"hunter/2+two\r\n"[..], b"pin"].into_iter());
    let basic = BASE64_STANDARD.encode("me:hunter/2+two");
    for spelling in ["hunter%2F2%2Btwo", r"hunter\/2+two", &hex::encode("hunter/2+two"), &basic, "pin"] {
        let body = format!(r#"{{"note": "{spelling}"}}"#);
        let clean = redactor.exchange(&exchange("https://a.example/", &body, &body));
        for body in [clean.request.body, clean.outcome.unwrap().body] {
            assert!(String::from_utf8(body).unwrap().contains("[redacted"), "{spelling}");
        }
    }
}

#[test]
fn what_is_no_secret_comes_back_as_it_was() {
    for body in
        [r#"{"NextToken": "page0123456789", "price": 1.10, "n": 123456789012345678901234567890}"#, "<p>é</p>"]
    {
        let text = recorded(&mut Redactor::default(), &exchange("https://a.example/?pageToken=x", "", body));
        let read = Exchange::try_from(serde_json::from_str::<RecordedExchange>(&text).unwrap()).unwrap();
        assert_eq!(
            (&*read.request.url, read.outcome.unwrap().body),
            ("https://a.example/?pageToken=x", body.into())
        );
    }
}

#[test]
fn times_and_nonces_may_differ_but_ids_and_sizes_may_not() {
    let (id, other) = ("0b6e3c1a-55d2-4f0e-9a77-1c2d3e4f5a6b", "9f1e3c1a-55d2-4f0e-9a77-1c2d3e4f5a00");
    let write = |nonce: &str, time: u64, id: &str, size: u32| {
        let body = format!(r#"{{"at": {time}, "node": "{id}", "size": {size}}}"#);
        exchange(&format!("https://a.example/pool?nonce={nonce}"), &body, "")
    };
    let listing = exchange("https://a.example/nodes", "", id);
    let player = Player::new(vec![listing, write("5d41402abc4b2a76", 1_800_000_000, id, 2)]);
    let matches = |exchange: Exchange| player.find(&exchange.request, player.all()).is_some();
    assert!(matches(write("b9719d911017c592", 1_800_000_999, id, 2)));
    assert!(!matches(write("5d41402abc4b2a76", 1_800_000_000, other, 2)));
    assert!(!matches(write("5d41402abc4b2a76", 1_800_000_000, id, 3)));
}

#[test]
fn a_secret_in_an_answer_is_found_by_its_name_or_its_shape() {
    let encoded = BASE64_STANDARD.encode("users:\n- user:\n    password: hunter2\n");
    for answer in [
        r#"{"database": "postgres://app:hunter2@db:5432/app"}"#,
        r#"{"note": "try redis://:hunter2/x#y@cache or amqp://a:b@hunter2@mq"}"#,
        r#"{"remote": "https://hunter2hunter2hunter2@git.example/a"}"#,
        r#"{"pwd": "hunter2", "dbPass": "hunter2", "DB_PW": "hunter2", "homepage_password": "hunter2"}"#,
        r#"{"note": "Server=db;Pwd=hunter2;", "link": "https://a.example/b?sig=hunter2"}"#,
        r#"{"note": "{\"password\": \"a hunter2\"}", "text": "password = 'hunter2'"}"#,
        r#"{"Tags": [{"Key": "password", "Value": "hunter2"}], "items": [{"key": "kube-env", "value": "hunter2"}]}"#,
        r#"{"a": "ya29.hunter2hunter2hunter2", "b": "gAAAAAhunter2hunter2hunter2", "c": "abcdef.hunter2hunter200"}"#,
        &format!(r#"{{"config": "{encoded}"}}"#),
        r#"<R xmlns="urn:a"><SecretAccessKey>a/hunter2+b=</SecretAccessKey></R>"#,
        "<R><Credentials>\n <AccessKeyId>hunter2</AccessKeyId>\n</Credentials></R>",
        "<R><userData><value>hunter2</value></userData><UserData a='>'><![CDATA[a <b> hunter2]]></UserData></R>",
        "<R><tagSet><item><key>db-password</key><value>a hunter2</value></item></tagSet></R>",
        r#"<R><user password="a hunter2"/><entry name="pwd">hunter2</entry><a>x<b/>pwd=hunter2</a></R>"#,
        "<R><SecretAccessKey>hunter2</SecretAccessKey><cut",
    ] {
        let clean = Redactor::default().exchange(&exchange("https://a.example/", "", answer));
        let clean = String::from_utf8(clean.outcome.unwrap().body).unwrap();
        assert!(
            !clean.contains("hunter2") && !clean.contains(&encoded) && clean.contains("[redacted-"),
            "{clean}"
        );
        assert_eq!(super::xml::parse(&clean).is_some(), super::xml::parse(answer).is_some(), "{clean}");
    }
}

#[test]
fn what_only_resembles_a_secret_stays() {
    let cursor = BASE64_STANDARD.encode(r#"{"token": "0123456789abcdef"}"#);
    for answer in [
        r#"{"bypass": "a", "url": "https://a.example:8443/users/me@b.example", "zone": "ASIA-EAST"}"#,
        &format!("<?xml version='1.0'?>\n<R><nextToken>{cursor}</nextToken><a b='&amp;'>&lt;é</a><c/></R>"),
    ] {
        let clean = Redactor::default().exchange(&exchange("https://a.example/", "", answer));
        assert_eq!(String::from_utf8(clean.outcome.unwrap().body).unwrap(), answer);
    }
}

#[test]
fn the_summary_names_what_was_kept_and_quotes_nothing() {
    let mut redactor = Redactor::default();
    let answer =
        r#"{"pwd": "a", "licence": "k3x9q2m1abK3X9Q2M1AB77", "imageId": "5d41402abc4b2a76b9719d911017c592"}"#;
    redactor.exchange(&exchange("https://a.example/", "", answer));
    let summary = redactor.summary().to_string();
    assert!(summary.contains("shape: 1.") && summary.contains("the values of licence."), "{summary}");
    assert!(!summary.contains("k3x9"), "{summary}");
}

/// As aws-sdk-go-v2 sends it, with `mark` in all that changes from one attempt to the next.
fn signed(form: &str, mark: u8) -> Exchange {
    let mut exchange = exchange("https://a.example/", form, "");
    let headers = [
        ("Content-Type", "application/x-www-form-urlencoded".into()),
        ("Authorization", format!("AWS4-HMAC-SHA256 Credential=hunter2/2030010{mark}, Signature={mark}")),
        ("X-Amz-Security-Token", format!("hunter2{mark}")),
        ("X-Amz-Date", format!("2030010{mark}T000000Z")),
        ("Amz-Sdk-Invocation-Id", mark.to_string()),
        ("Amz-Sdk-Request", format!("attempt={mark}; max=3")),
        ("User-Agent", format!("aws-sdk-go-v2/1.{mark}")),
    ];
    exchange.request.headers = headers.map(|(name, value)| (name.into(), value)).into();
    exchange
}

#[test]
fn a_signed_form_is_recorded_without_credentials_and_found_again() {
    let form = "Action=RunInstances&MaxCount=1&UserData.Value=hunter2&Tag.1.Key=pwd&Tag.1.Value=hunter2";
    let mut first = signed(form, 1);
    first.request.headers.push(("X-Auth-Token".into(), "hunter2".into()));
    first.outcome.as_mut().unwrap().headers.push(("x-subject-token".into(), "hunter2".into()));
    assert!(!recorded(&mut Redactor::default(), &first).contains("hunter2"));

    let player = Player::new(vec![Redactor::default().exchange(&signed(form, 1))]);
    let matches = |form: &str| player.find(&signed(form, 2).request, player.all()).is_some();
    assert!(matches(form));
    assert!(!matches(&form.replace("Run", "Stop")) && !matches(&form.replace("Count=1", "Count=2")));
}

#[test]
fn a_repeat_may_have_a_new_signature_and_nonce_but_no_other_id() {
    let (one, other) = ("5d41402abc4b2a76", "b9719d911017c592");
    let fields = |nonce, id, attempt| Fields::of(&signed(&format!("Nonce={nonce}&Id={id}"), attempt).request);
    assert!(fields(other, one, 2).repeats(&fields(one, one, 1)));
    assert!(!fields(one, other, 1).repeats(&fields(one, one, 1)));
}

#[test]
fn an_answer_is_cut_within_its_own_document() {
    let cut = |body: &str| {
        let real = exchange("https://a.example/", "", body).outcome.unwrap();
        String::from_utf8(InjectedFault::CutShort.outcome(Some(&real)).unwrap().body).unwrap()
    };
    assert_eq!(cut(r#"{"a": [1, 2, 3]}"#), r#"{"a": [1"#);
    assert_eq!(cut("<?xml version='1.0'?><R><a/><b/></R>\n\n"), "<?xml version='1.0'?><R><a/>");
}
