//! Alibaba Cloud: ACS3-HMAC-SHA256, with an access key or with temporary keys from STS or the machine.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use cloudplug_model::{Failure, FailureKind, Outcome};
use http::Method;
use http::header::AUTHORIZATION;
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::crypto::{hmac_sha256, sha256_hex};
use super::document::error_code;
use super::issuer::IssuerReply;
use super::keyring::CredentialKeys;
use super::{ResponseClass, Signing, UsedCredentials};
use crate::wire::{Outgoing, RawResponse};

pub(crate) const RETRY_AFTER_MILLISECONDS: &str = "x-acs-retry-after";
const ALGORITHM: &str = "ACS3-HMAC-SHA256";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) async fn sign(signing: &Signing<'_>, request: &mut Outgoing) -> Outcome<UsedCredentials> {
    let (keys, used) = if signing.credential.workload_identity {
        signing.cached(&[], assume_role(signing)).await?
    } else if signing.credential.machine_role {
        signing.cached(&[], machine_role(signing)).await?
    } else {
        let secret = signing.secret()?;
        let keys = CredentialKeys {
            id: secret.required("accessKeyId")?.to_owned(),
            secret: secret.required("accessKeySecret")?.to_owned(),
            token: secret.optional("securityToken").unwrap_or_default().to_owned(),
        };
        let used = keys.used();
        (Arc::new(keys), used)
    };
    let signature = add_signature(request, &keys, Timestamp::now(), &nonce()?, must_be_signed)?;
    Ok(UsedCredentials { signature: Some(signature), ..used })
}

pub(super) fn classify(answer: &RawResponse) -> ResponseClass {
    if answer.status.is_success() {
        return ResponseClass::Other;
    }
    classify_error(&answer.body)
}

pub(super) fn is_throttle(body: &[u8]) -> bool {
    classify_error(body) == ResponseClass::Throttled
}

fn classify_error(body: &[u8]) -> ResponseClass {
    match error_code(body, &["/Code", "/code"]).unwrap_or_default().split('.').next() {
        Some("InvalidSecurityToken" | "InvalidAccessKeyId") => ResponseClass::Stale,
        Some("Throttling") => ResponseClass::Throttled,
        _ => ResponseClass::Other,
    }
}

pub(super) fn must_be_signed(header: &str) -> bool {
    header.starts_with("x-acs-") || header == "content-type"
}

pub(super) fn add_signature(
    request: &mut Outgoing,
    keys: &CredentialKeys,
    now: Timestamp,
    nonce: &str,
    is_signed: fn(&str) -> bool,
) -> Outcome<String> {
    let body_hash = sha256_hex(&request.body);
    request.remove_headers(|name| {
        ["x-acs-security-token", "x-acs-accesskey-id", "x-acs-bearer-token"].contains(&name)
    });
    request.set("x-acs-date", &date(now))?;
    request.set("x-acs-signature-nonce", nonce)?;
    request.set("x-acs-content-sha256", &body_hash)?;
    if !keys.token.is_empty() {
        request.set("x-acs-accesskey-id", &keys.id)?;
        request.set("x-acs-security-token", &keys.token)?;
    }

    let headers = request.headers.iter().filter(|(name, _)| is_signed(name.as_str()));
    let mut signed: BTreeMap<_, _> =
        headers.map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes()))).collect();
    signed.insert("host", request.host().into());
    let lines: String = signed.iter().map(|(name, value)| format!("{name}:{}\n", value.trim())).collect();
    let names = signed.into_keys().collect::<Vec<_>>().join(";");
    let query = canonical_query(request.url.query().unwrap_or_default());
    let canonical =
        [request.method.as_str(), request.url.path(), &query, &lines, &names, &body_hash].join("\n");

    let signature =
        hex::encode(hmac_sha256(&keys.secret, &format!("{ALGORITHM}\n{}", sha256_hex(canonical))));
    let id = &keys.id;
    request.set(
        AUTHORIZATION,
        &format!("{ALGORITHM} Credential={id},SignedHeaders={names},Signature={signature}"),
    )?;
    Ok(signature)
}

fn canonical_query(query: &str) -> String {
    let decode = |part: &str| percent_decode_str(&part.replace('+', " ")).collect::<Vec<u8>>();
    let pairs = query
        .split('&')
        .filter(|pair| !pair.is_empty())
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let mut pairs: Vec<_> = pairs.map(|(name, value)| (decode(name), decode(value))).collect();
    pairs.sort();
    let encode = |(name, value): &(Vec<u8>, Vec<u8>)| {
        format!("{}={}", percent_encode(name, RESERVED), percent_encode(value, RESERVED))
    };
    pairs.iter().map(encode).collect::<Vec<_>>().join("&")
}

fn date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

fn nonce() -> Outcome<String> {
    let random = ring::rand::generate::<[u8; 16]>(&ring::rand::SystemRandom::new());
    let failed = |_| Failure::new(FailureKind::Transient, "NoRandomness", "the system gave no random bytes");
    Ok(hex::encode(random.map_err(failed)?.expose()))
}

async fn assume_role(signing: &Signing<'_>) -> Outcome<(CredentialKeys, Duration)> {
    let role = signing.variable("ALIBABA_CLOUD_ROLE_ARN")?;
    let provider = signing.variable("ALIBABA_CLOUD_OIDC_PROVIDER_ARN")?;
    let token = signing.projected_token("ALIBABA_CLOUD_OIDC_TOKEN_FILE").await?;
    let mut url = signing.token_url(Some("https://sts.aliyuncs.com/"))?;
    url.query_pairs_mut().extend_pairs([
        ("Action", "AssumeRoleWithOIDC"),
        ("Version", "2015-04-01"),
        ("Format", "JSON"),
        ("Timestamp", &date(Timestamp::now())),
        ("RoleArn", &role),
        ("OIDCProviderArn", &provider),
        ("OIDCToken", &token),
        ("RoleSessionName", "cloudplug"),
        ("DurationSeconds", "3600"),
    ]);
    keys_in(&signing.ask(Outgoing::new(Method::GET, &url), &[&token]).await?, "/Credentials")
}

async fn machine_role(signing: &Signing<'_>) -> Outcome<(CredentialKeys, Duration)> {
    let list =
        signing.metadata_url("http://100.100.100.200", "/latest/meta-data/ram/security-credentials/")?;
    keys_in(&signing.ask_for_role_in_session(&list, "x-aliyun-ecs-metadata-token").await?, "")
}

fn keys_in(reply: &IssuerReply, object: &str) -> Outcome<(CredentialKeys, Duration)> {
    let field = |name: &str| reply.text(&format!("{object}/{name}"));
    let keys = CredentialKeys {
        id: field("AccessKeyId")?,
        secret: field("AccessKeySecret")?,
        token: field("SecurityToken")?,
    };
    Ok((keys, reply.lifetime_until(&format!("{object}/Expiration"))?))
}
