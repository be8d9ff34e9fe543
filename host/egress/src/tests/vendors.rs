//! The host signs in and calls an API. Then the vendor's Python library does the same, in `vendors.py`, and
//! both must have sent the same requests.

use std::collections::BTreeMap;

use axum::Json;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use cloudplug_model::{Access, FailureKind, HttpRequest};
use http::StatusCode;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;
use url::form_urlencoded;

use super::rig::{As, ReceivedRequest, TestGateway, request};

const EXPIRY: &str = "2100-01-01T00:00:00Z";
const DUMMY: &str = "AWS4-HMAC-SHA256 Credential=DUMMY/20200101/eu-west-3/SERVICE/aws4_request, SignedHeaders=host, Signature=00";
const CREDENTIAL_HEADERS: [&str; 6] = [
    "authorization",
    "metadata-flavor",
    "x-amz-content-sha256",
    "x-amz-security-token",
    "x-auth-token",
    "x-aws-ec2-metadata-token",
];

/// Every issuer at once. The API itself echoes the request, credentials and all.
fn issuers(seen: &ReceivedRequest) -> Response {
    let keys = json!({
        "Code": "Success", "AccessKeyId": "hush-id", "SecretAccessKey": "hush-secret", "Token": "hush-token",
        "Expiration": EXPIRY,
    });
    let token = |name: &str| Json(json!({"access_token": name, "expires_in": 3600, "token_type": "Bearer"}));
    match seen.uri.path() {
        "/" if seen.body.contains("AssumeRoleWithWebIdentity") => format!(
            "<AssumeRoleWithWebIdentityResponse xmlns=\"https://sts.amazonaws.com/doc/2011-06-15/\">\n\
             <AssumeRoleWithWebIdentityResult><Credentials><SessionToken>hush-token</SessionToken>\
             <SecretAccessKey>hush-secret</SecretAccessKey><Expiration>{EXPIRY}</Expiration>\
             <AccessKeyId>hush-id</AccessKeyId></Credentials></AssumeRoleWithWebIdentityResult>\
             </AssumeRoleWithWebIdentityResponse>"
        )
        .into_response(),
        "/latest/api/token" => "a-session".into_response(),
        "/latest/meta-data/iam/security-credentials/" => "a-role".into_response(),
        "/latest/meta-data/iam/security-credentials/a-role" | "/v1/credentials" => Json(keys).into_response(),
        "/computeMetadata/v1/instance/service-accounts/default/" => {
            Json(json!({"email": "default", "scopes": []})).into_response()
        }
        path if path.ends_with("/token") => token("hush-token").into_response(),
        path if path.ends_with(":generateAccessToken") => {
            Json(json!({"accessToken": "hush-impersonated", "expireTime": EXPIRY})).into_response()
        }
        "/identity/v3/auth/tokens" => {
            let body = Json(json!({"token": {"expires_at": "2100-01-01T00:00:00.000000Z", "methods": []}}));
            (StatusCode::CREATED, [("X-Subject-Token", "hush-token")], body).into_response()
        }
        _ => format!("{seen:?}").into_response(),
    }
}

struct Comparison {
    rig: TestGateway,
    home: TempDir,
    secret: BTreeMap<String, String>,
}

impl Comparison {
    async fn new(secret: &[(&str, &str)]) -> Self {
        let (rig, home) = (TestGateway::new(issuers).await, tempfile::tempdir().unwrap());
        let mut comparison = Self { rig, home, secret: BTreeMap::new() };
        comparison.set_secret(secret);
        comparison
    }

    fn set_secret(&mut self, secret: &[(&str, &str)]) {
        self.rig.set_secret(secret);
        self.secret = secret.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.rig.origin)
    }

    fn set(&self, variable: &str, value: &str) {
        self.rig.variables.lock().insert(variable.into(), value.into());
    }

    fn file(&self, name: &str, text: &str) -> String {
        let path = self.home.path().join(name);
        std::fs::write(&path, text).unwrap();
        path.display().to_string()
    }

    /// An empty home and environment leave a library no real credential, endpoint or proxy to find.
    async fn python(&self, function: &str, arguments: Value) -> String {
        let variables = self.rig.variables.lock().clone();
        let output = Command::new("python")
            .args([
                concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests/vendors.py"),
                function,
                &arguments.to_string(),
            ])
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.home.path())
            .env("AWS_EC2_METADATA_SERVICE_ENDPOINT", self.url("/"))
            .env("AWS_ENDPOINT_URL", &self.rig.origin)
            .env("GCE_METADATA_HOST", self.rig.origin.trim_start_matches("http://"))
            .envs(variables)
            .output()
            .await
            .expect("python should be on PATH; run this through ./dev");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    async fn run(&self, credential: Value, request: HttpRequest) {
        let (before, url) = (self.rig.seen().len(), request.url.clone());
        let http = self.rig.open(json!({"credential": credential}));
        let answer = http.send(request, &As(Access::Write)).await.unwrap();
        let echo = String::from_utf8(answer.body).unwrap();
        assert!(echo.contains("[redacted-by-cloudplug]") && !echo.contains("hush"), "{echo}");

        let ours = self.rig.seen().split_off(before);
        let call = ours.last().unwrap();
        let headers = call.headers.keys().map(|name| (name.as_str(), call.header(name.as_str())));
        let between = |start, end| call.header("authorization").split(start).nth(1)?.split(end).next();
        let scope = Vec::from_iter(between("Credential=", ',').unwrap_or_default().split('/'));
        let arguments = json!({
            "origin": self.rig.origin, "url": url, "secret": self.secret, "method": call.method.as_str(),
            "headers": BTreeMap::from_iter(headers), "body": call.body, "region": "eu-west-3", "service": scope.get(3),
            "signed": between("SignedHeaders=", ',').map(|names| Vec::from_iter(names.split(';'))),
            "assertion": form(&ours[0].body).get("assertion"),
        });
        self.python(credential["scheme"].as_str().unwrap(), arguments).await;
        let mut theirs = self.rig.seen().split_off(before + ours.len());
        // google-auth also asks who it is.
        theirs.retain(|seen| !seen.uri.path().ends_with("/service-accounts/default/"));
        assert_eq!(Vec::from_iter(ours.iter().map(essence)), Vec::from_iter(theirs.iter().map(essence)));
    }
}

fn form(body: &str) -> BTreeMap<String, String> {
    form_urlencoded::parse(body.as_bytes()).into_owned().collect()
}

/// A request without what may differ: the time, the order of fields, and headers that hold no credential.
fn essence(seen: &ReceivedRequest) -> Value {
    let mut body = serde_json::from_str(&seen.body).unwrap_or_else(|_| json!(form(&seen.body)));
    if let Some(assertion) = body["assertion"].as_str() {
        let parts = assertion.split('.').take(2).map(|part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap());
        let mut parts: Vec<Value> = parts.map(|part| serde_json::from_slice(&part).unwrap()).collect();
        parts[1]["exp"] =
            (parts[1]["exp"].as_i64().unwrap() - parts[1]["iat"].take().as_i64().unwrap()).into();
        body["assertion"] = parts.into();
    }
    body.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    let headers = CREDENTIAL_HEADERS.map(|name| seen.header(name));
    json!({"method": seen.method.as_str(), "path": seen.uri.path(), "headers": headers, "body": body})
}

/// As an SDK sends it, signed with dummy keys.
fn aws_request(method: &str, url: &str, service: &str, body: &str) -> HttpRequest {
    let headers = [
        ("Authorization", &*DUMMY.replace("SERVICE", service)),
        ("X-Amz-Date", "20200101T000000Z"),
        ("X-Amz-Security-Token", "dummy"),
        ("Content-Type", "application/x-www-form-urlencoded"),
        ("Amz-Sdk-Request", "attempt=1;   max=1"),
    ];
    HttpRequest { body: body.into(), ..request(method, url, &headers) }
}

fn describe(comparison: &Comparison) -> HttpRequest {
    aws_request("POST", &comparison.url("/"), "ec2", "Action=DescribeInstances&Filter.1.Name=tag%3Aa+b")
}

#[tokio::test]
async fn aws_signs_with_an_access_key_as_botocore_does() {
    let comparison =
        Comparison::new(&[("accessKeyId", "hush-id"), ("secretAccessKey", "hush/secret+")]).await;
    comparison.set("AWS_ACCESS_KEY_ID", "hush-id");
    comparison.set("AWS_SECRET_ACCESS_KEY", "hush/secret+");
    for request in [
        describe(&comparison),
        aws_request("GET", &comparison.url("/?Version=1&Action=DescribeTags&a=b%20c%2F~&empty="), "ec2", ""),
        aws_request("DELETE", &comparison.url("/clusters/a%3Ab/caf%C3%A9"), "eks", ""),
        aws_request("PUT", &comparison.url("/bucket/a%20b"), "s3", "key=value"),
    ] {
        comparison.run(json!({"scheme": "aws", "secret": "keys"}), request).await;
    }
    let first = &comparison.rig.seen()[0];
    assert!(first.header("authorization").contains(
        "/eu-west-3/ec2/aws4_request, SignedHeaders=amz-sdk-request;content-type;host;x-amz-date,"
    ));
}

#[tokio::test]
async fn aws_uses_irsa_as_botocore_does() {
    let comparison = Comparison::new(&[]).await;
    comparison.set("AWS_WEB_IDENTITY_TOKEN_FILE", &comparison.file("token", "the-pods-token"));
    comparison.set("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/cloudplug");
    comparison.set("AWS_ROLE_SESSION_NAME", "cloudplug");
    comparison.set("AWS_DEFAULT_REGION", "eu-west-3");
    let credential = json!({"scheme": "aws", "workloadIdentity": true, "tokenUrl": comparison.url("/")});
    comparison.run(credential, describe(&comparison)).await;
}

#[tokio::test]
async fn aws_uses_pod_identity_as_botocore_does() {
    let comparison = Comparison::new(&[]).await;
    comparison.set("AWS_CONTAINER_CREDENTIALS_FULL_URI", &comparison.url("/v1/credentials"));
    comparison.set("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", &comparison.file("token", "the-pods-token"));
    comparison.run(json!({"scheme": "aws", "workloadIdentity": true}), describe(&comparison)).await;
}

#[tokio::test]
async fn aws_uses_the_instance_role_as_botocore_does() {
    let comparison = Comparison::new(&[]).await;
    let credential = json!({"scheme": "aws", "machineRole": true, "tokenUrl": comparison.rig.origin});
    comparison.run(credential, describe(&comparison)).await;
    assert_eq!(comparison.rig.seen()[0].header("x-aws-ec2-metadata-token-ttl-seconds"), "300");
}

fn list(comparison: &Comparison) -> HttpRequest {
    request("GET", &comparison.url("/api"), &[("Authorization", "Bearer dummy"), ("X-Auth-Token", "")])
}

#[tokio::test]
async fn google_uses_a_service_accounts_key_as_google_auth_does() {
    let mut comparison = Comparison::new(&[("credentials.json", r#"{"private_key": "hush"}"#)]).await;
    let credential = json!({"scheme": "google", "secret": "keys"});
    let http = comparison.rig.open(json!({"credential": credential}));
    let refusal = comparison.rig.get(&http, "/").await.unwrap_err();
    assert_eq!(refusal.kind, FailureKind::Unauthorized);
    assert!(refusal.message.contains("gcloud iam") && !refusal.message.contains("hush"), "{refusal}");

    let key = json!({
        "type": "service_account", "client_email": "cloudplug@p.iam.gserviceaccount.com", "private_key_id": "k1",
        "private_key": comparison.python("google_key", json!({})).await, "token_uri": comparison.url("/token"),
    });
    comparison.set_secret(&[("credentials.json", &format!("{key:#}\r\n"))]);
    comparison.run(credential, list(&comparison)).await;
}

#[tokio::test]
async fn google_uses_federation_as_google_auth_does() {
    for impersonates in [false, true] {
        let comparison = Comparison::new(&[]).await;
        let mut federation = json!({
            "type": "external_account", "token_url": comparison.url("/v1/token"),
            "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/a/providers/b",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "credential_source": {"file": comparison.file("token", "the-pods-token")},
        });
        if impersonates {
            let path =
                "/v1/projects/-/serviceAccounts/cloudplug@p.iam.gserviceaccount.com:generateAccessToken";
            federation["service_account_impersonation_url"] = comparison.url(path).into();
            federation["credential_source"] = json!({
                "file": comparison.file("token", r#"{"id": "the-pods-token"}"#),
                "format": {"type": "json", "subject_token_field_name": "id"},
            });
        }
        comparison
            .set("GOOGLE_APPLICATION_CREDENTIALS", &comparison.file("federation", &federation.to_string()));
        comparison.run(json!({"scheme": "google", "workloadIdentity": true}), list(&comparison)).await;
    }
}

#[tokio::test]
async fn google_uses_the_metadata_server_as_google_auth_does() {
    let comparison = Comparison::new(&[]).await;
    let credential = json!({"scheme": "google", "machineRole": true, "tokenUrl": comparison.rig.origin});
    comparison.run(credential, list(&comparison)).await;
}

#[tokio::test]
async fn openstack_logs_in_as_keystoneauth_does() {
    for (keystone, secret) in [
        (
            "/identity",
            &[("applicationCredentialId", "a1"), ("applicationCredentialSecret", "hush-secret")][..],
        ),
        ("/identity/v3/", &[("username", "me"), ("password", "hush-secret"), ("projectId", "p1")]),
        (
            "/identity/v3",
            &[("username", "me"), ("password", "hush-secret"), ("projectName", "p"), ("domain", "d")],
        ),
    ] {
        let comparison = Comparison::new(secret).await;
        let credential =
            json!({"scheme": "openstack", "secret": "keys", "tokenUrl": comparison.url(keystone)});
        comparison
            .run(credential, request("GET", &comparison.url("/api"), &[("X-Auth-Token", "dummy")]))
            .await;
    }
}
