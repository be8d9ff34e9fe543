//! The signers against what the vendors' own SDKs produce.

use jiff::Timestamp;
use serde_json::Value;

use super::keyring::CredentialKeys;
use super::{alibaba, aws, azure, ovh, tencent};
use crate::policy::Request;
use crate::wire::Outgoing;

fn vectors(file: &str) -> Vec<Value> {
    let vectors = serde_json::from_str::<Value>(file).unwrap()["vectors"].as_array().unwrap().clone();
    assert_eq!(vectors.len(), 7);
    vectors
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The request as a plugin would send it, taken through the same parsing.
fn unsigned(vector: &Value, left_to_the_host: &[&str]) -> Outgoing {
    let headers = vector["headers"].as_object().into_iter().flatten();
    let headers = headers.filter(|(name, _)| !left_to_the_host.iter().any(|part| name.contains(part)));
    let request = cloudplug_model::HttpRequest {
        method: text(&vector["method"]).into(),
        url: text(&vector["url"]).into(),
        headers: headers.map(|(name, value)| (name.clone(), text(value).into())).collect(),
        body: text(&vector["body"]).into(),
    };
    Request::parse(request).unwrap().outgoing()
}

fn keys(vector: &Value, names: [&str; 3]) -> CredentialKeys {
    let [id, secret, token] = names.map(|name| text(&vector["credentials"][name]).to_owned());
    CredentialKeys { id, secret, token }
}

fn assert_headers(request: &Outgoing, expected: &Value) {
    for (name, value) in expected.as_object().unwrap().iter().filter(|(name, _)| *name != "host") {
        assert_eq!(request.headers[name].to_str().unwrap(), text(value), "{name} of {}", request.url);
    }
}

#[test]
fn ovh_signs_as_its_sdk_does() {
    for vector in vectors(include_str!("../../../../tests/vectors/ovh-signing.json")) {
        let mut request = unsigned(&vector, &[]);
        let keys = ["application_key", "application_secret", "consumer_key"].map(|name| text(&vector[name]));
        ovh::add_signature(&mut request, keys, vector["timestamp"].as_i64().unwrap()).unwrap();
        assert_headers(&request, &vector["expected_headers"]);
    }
}

#[test]
fn alibaba_signs_as_its_sdk_does() {
    for vector in vectors(include_str!("../../../../tests/vectors/ecs-signing.json")) {
        let mut request = unsigned(&vector, &["host", "date", "nonce", "sha256", "token", "accesskey"]);
        let keys = keys(&vector, ["access_key_id", "access_key_secret", "security_token"]);
        let signs_everything = vector["name"] == "rpc-sdk-default-header-set";
        let is_signed: fn(&str) -> bool = if signs_everything { |_| true } else { alibaba::must_be_signed };
        let now = text(&vector["date"]).parse().unwrap();
        alibaba::add_signature(&mut request, &keys, now, text(&vector["nonce"]), is_signed).unwrap();
        assert_headers(&request, &vector["headers"]);
        assert_eq!(
            request.headers["authorization"].to_str().unwrap(),
            text(&vector["expected_authorization"])
        );
    }
}

#[test]
fn tencent_signs_as_its_sdk_does() {
    for vector in vectors(include_str!("../../../../tests/vectors/tencent-signing.json")) {
        let mut request = unsigned(&vector, &["host", "timestamp", "token"]);
        let keys = keys(&vector, ["secret_id", "secret_key", "token"]);
        let service = tencent::take_service(&mut request).unwrap();
        let now = Timestamp::from_second(vector["timestamp"].as_i64().unwrap()).unwrap();
        tencent::add_signature(&mut request, &keys, &service, now).unwrap();
        assert_headers(&request, &vector["headers"]);
        assert_eq!(
            request.headers["authorization"].to_str().unwrap(),
            text(&vector["expected_authorization"])
        );
    }
}

#[test]
fn tencents_service_header_must_agree_with_the_host_name() {
    let service = |url: &str, stated: &str| {
        let mut request = Outgoing::new(http::Method::POST, &url.parse().unwrap());
        request.set("x-cloudplug-service", stated).unwrap();
        tencent::take_service(&mut request).ok()
    };
    assert_eq!(service("https://cvm.intl.tencentcloudapi.com", "cvm").as_deref(), Some("cvm"));
    assert_eq!(service("https://cvm.tencentcloudapi.com", "cam"), None);
    assert_eq!(service("http://127.0.0.1:1", "tke").as_deref(), Some("tke"));
    assert_eq!(service("http://127.0.0.1:1", "tke/x, Signature="), None);
}

#[test]
fn azures_authority_and_scope_follow_the_origin() {
    for (api, authority, audience) in [
        ("http://127.0.0.1:1", "login.microsoftonline.com", "management.azure.com"),
        ("https://management.azure.com", "login.microsoftonline.com", "management.azure.com"),
        ("https://management.chinacloudapi.cn", "login.chinacloudapi.cn", "management.chinacloudapi.cn"),
        (
            "https://management.usgovcloudapi.net",
            "login.microsoftonline.us",
            "management.core.usgovcloudapi.net",
        ),
        ("https://other.test", "login.microsoftonline.com", "other.test"),
    ] {
        let (found, scope) = azure::defaults(&api.parse().unwrap());
        assert_eq!(found, format!("https://{authority}"));
        assert_eq!(scope, format!("https://{audience}/.default"));
    }
}

#[test]
fn aws_finds_the_service_and_region_in_a_host_name() {
    let scope = |host: &str, headers: Value| {
        let mut request = unsigned(
            &serde_json::json!({"method": "GET", "url": format!("https://{host}/"), "headers": headers}),
            &[],
        );
        let scope =
            aws::take_scope(&mut request).ok().map(|scope| format!("{} {}", scope.service, scope.region));
        assert!(request.headers.is_empty());
        scope
    };
    for (host, expected) in [
        ("ec2.eu-west-1.amazonaws.com", Some("ec2 eu-west-1")),
        ("ec2-fips.us-gov-east-1.api.aws", Some("ec2 us-gov-east-1")),
        ("api.pricing.cn-north-1.amazonaws.com.cn", Some("pricing cn-north-1")),
        ("vpce-1-a.sts.us-west-2.vpce.amazonaws.com", Some("sts us-west-2")),
        ("route53.amazonaws.com", Some("route53 us-east-1")),
        ("gateway.example", None),
    ] {
        assert_eq!(scope(host, Value::Null).as_deref(), expected, "{host}");
    }
    let stated =
        |region: &str| serde_json::json!({"x-cloudplug-service": "ec2", "x-cloudplug-region": region});
    assert_eq!(scope("gateway.example", stated("eu-west-1")).as_deref(), Some("ec2 eu-west-1"));
    assert_eq!(scope("gateway.example", stated("a/b, Signature=")), None);
    assert_eq!(aws::sts_url(Some("cn-north-1")), "https://sts.cn-north-1.amazonaws.com.cn/");
}
