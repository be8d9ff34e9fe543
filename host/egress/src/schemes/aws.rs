//! AWS: Signature Version 4, with an access key or with temporary keys from STS, the Pod Identity agent or the instance.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    self, PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
    UriPathNormalizationMode,
};
use aws_sigv4::sign::v4::SigningParams;
use cloudplug_model::{Failure, Outcome};
use http::Method;
use http::header::{ACCEPT, AUTHORIZATION};
use url::Url;

use super::document::error_code;
use super::issuer::{IssuerReply, issuer_url};
use super::keyring::{CredentialKeys, missing};
use super::{ResponseClass, SERVICE_HEADER, Signing, UsedCredentials};
use crate::policy::{denied, without_query};
use crate::wire::{Outgoing, RawResponse};

const REGION_HEADER: &str = "x-cloudplug-region";
/// What the plugin's SDK has set for its dummy keys.
const SIGNATURE_HEADERS: [&str; 5] =
    ["authorization", "date", "x-amz-content-sha256", "x-amz-date", "x-amz-security-token"];
const IRSA_TOKEN: &str = "AWS_WEB_IDENTITY_TOKEN_FILE";
const POD_IDENTITY_URL: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";

const STALE: [&str; 5] =
    ["AuthFailure", "ExpiredToken", "InvalidClientTokenId", "RequestExpired", "UnrecognizedClient"];
const THROTTLED: [&str; 5] =
    ["RequestLimitExceeded", "RequestThrottled", "SlowDown", "Throttling", "TooManyRequests"];

/// What a signature is valid for.
pub(super) struct Scope {
    pub service: String,
    pub region: String,
}

pub(super) async fn sign(signing: &Signing<'_>, request: &mut Outgoing) -> Outcome<UsedCredentials> {
    let scope = take_scope(request)?;
    let (keys, used) = if signing.credential.workload_identity {
        signing.cached(&[], workload_identity(signing)).await?
    } else if signing.credential.machine_role {
        signing.cached(&[], instance_role(signing)).await?
    } else {
        let secret = signing.secret()?;
        let keys = CredentialKeys {
            id: secret.required("accessKeyId")?.to_owned(),
            secret: secret.required("secretAccessKey")?.to_owned(),
            token: secret.optional("sessionToken").unwrap_or_default().to_owned(),
        };
        let used = keys.used();
        (Arc::new(keys), used)
    };
    let signature = add_signature(request, &keys, &scope, SystemTime::now())?;
    Ok(UsedCredentials { signature: Some(signature), ..used })
}

pub(super) fn classify(answer: &RawResponse) -> ResponseClass {
    match (!answer.status.is_success()).then(|| code(&answer.body)) {
        Some(code) if STALE.contains(&&*code) => ResponseClass::Stale,
        Some(code) if THROTTLED.contains(&&*code) => ResponseClass::Throttled,
        _ => ResponseClass::Other,
    }
}

/// EC2 answers a throttle and a lack of capacity with a 5xx, though it has done nothing.
pub(super) fn is_refusal(body: &[u8]) -> bool {
    let code = code(body);
    THROTTLED.contains(&&*code) || (code.starts_with("Insufficient") && code.ends_with("Capacity"))
}

/// The JSON APIs write `Throttling` as `com.amazon.service#ThrottlingException`.
fn code(body: &[u8]) -> String {
    let code = error_code(body, &["/Code", "/__type"]).unwrap_or_default();
    code.rsplit('#').next().unwrap_or_default().trim_end_matches("Exception").to_owned()
}

/// From the plugin's headers for the host, or else from its own signature, or else from the host name.
pub(super) fn take_scope(request: &mut Outgoing) -> Outcome<Scope> {
    let (service, region) = (request.take(SERVICE_HEADER), request.take(REGION_HEADER));
    let signed = request.take(AUTHORIZATION.as_str()).and_then(|signature| signed_scope(&signature));
    let implied = signed.or_else(|| hosted_scope(&request.url));
    let (implied_service, implied_region) = implied.map(|scope| (scope.service, scope.region)).unzip();
    match (service.or(implied_service), region.or(implied_region)) {
        (Some(service), Some(region)) if is_name(&service) && is_name(&region) => {
            Ok(Scope { service, region })
        }
        _ => Err(denied(format!(
            "a request to {} must say what to sign it for: sign it with dummy keys, or set the headers \
             `{SERVICE_HEADER}` and `{REGION_HEADER}` to names such as `ec2` and `eu-west-1`",
            without_query(&request.url)
        ))),
    }
}

/// `Credential=KEY/DATE/REGION/SERVICE/aws4_request`
fn signed_scope(authorization: &str) -> Option<Scope> {
    let mut parts = authorization.split_once("/aws4_request")?.0.rsplit('/');
    Some(Scope { service: parts.next()?.into(), region: parts.next()?.into() })
}

/// `SERVICE.REGION.amazonaws.com`, perhaps with more labels on either side. A global service has no region.
fn hosted_scope(url: &Url) -> Option<Scope> {
    let domains = [".amazonaws.com", ".amazonaws.com.cn", ".api.aws"];
    let name = domains.iter().find_map(|domain| url.domain()?.strip_suffix(domain))?;
    let mut labels = name.rsplit('.').filter(|label| !["vpce", "dualstack"].contains(label)).peekable();
    let is_region = |label: &&str| label.contains('-') && label.ends_with(|c: char| c.is_ascii_digit());
    let region = labels.next_if(is_region).unwrap_or("us-east-1").into();
    Some(Scope { service: labels.next()?.trim_end_matches("-fips").into(), region })
}

fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
}

pub(super) fn add_signature(
    request: &mut Outgoing,
    keys: &CredentialKeys,
    Scope { service, region }: &Scope,
    now: SystemTime,
) -> Outcome<String> {
    request.remove_headers(|name| SIGNATURE_HEADERS.contains(&name));
    let mut settings = SigningSettings::default();
    if service == "s3" {
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
    }
    let token = Some(keys.token.clone()).filter(|token| !token.is_empty());
    let identity = Credentials::new(&keys.id, &keys.secret, token, None, "cloudplug").into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name(service)
        .time(now)
        .settings(settings);
    let parameters = parameters.build().map_err(unsignable)?.into();

    // The signer panics on keys that cannot go in a header.
    for key in [&keys.id, &keys.token] {
        request.set(AUTHORIZATION, key)?;
    }
    request.headers.remove(AUTHORIZATION);
    let headers =
        request.headers.iter().map(|(name, value)| Ok((name.as_str(), value.to_str().map_err(unsignable)?)));
    let headers = headers.collect::<Outcome<Vec<_>>>()?.into_iter();
    let body = SignableBody::Bytes(&request.body);
    let signable = SignableRequest::new(request.method.as_str(), request.url.as_str(), headers, body);
    let signed = http_request::sign(signable.map_err(unsignable)?, &parameters).map_err(unsignable)?;
    let (instructions, signature) = signed.into_parts();
    for header in instructions.into_parts().0 {
        request.set(header.name(), header.value())?;
    }
    Ok(signature)
}

fn unsignable(error: impl std::error::Error) -> Failure {
    denied(format!("the request cannot be signed for AWS: {error}; keep its URL and headers to plain ASCII"))
}

/// IRSA comes before Pod Identity, as in AWS's own SDKs.
async fn workload_identity(signing: &Signing<'_>) -> Outcome<(CredentialKeys, Duration)> {
    if signing.optional_variable(IRSA_TOKEN).is_some() {
        return assume_role(signing).await;
    }
    let url = signing.optional_variable(POD_IDENTITY_URL).ok_or_else(|| {
        missing(format!(
            "workloadIdentity needs {IRSA_TOKEN} or {POD_IDENTITY_URL} in the host's environment. \
             Give the host's service account a role, through IRSA or Pod Identity, then restart its pod"
        ))
    })?;
    let token = signing.projected_token("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE").await?;
    let mut asking = Outgoing::new(Method::GET, &issuer_url(&url)?);
    asking.set(AUTHORIZATION, &token)?;
    keys_in(&signing.ask_agent(asking, &[&token]).await?, "/Token")
}

async fn assume_role(signing: &Signing<'_>) -> Outcome<(CredentialKeys, Duration)> {
    let token = signing.projected_token(IRSA_TOKEN).await?;
    let region = ["AWS_REGION", "AWS_DEFAULT_REGION"].iter().find_map(|name| signing.optional_variable(name));
    let fields = [
        ("Action", "AssumeRoleWithWebIdentity"),
        ("Version", "2011-06-15"),
        ("RoleArn", &signing.variable("AWS_ROLE_ARN")?),
        ("RoleSessionName", "cloudplug"),
        ("WebIdentityToken", &token),
    ];
    let mut asking = Outgoing::form(&signing.token_url(Some(&sts_url(region.as_deref())))?, &fields);
    asking.set(ACCEPT, "text/xml")?;
    keys_in(&signing.ask(asking, &[&token]).await?, "/SessionToken")
}

pub(super) fn sts_url(region: Option<&str>) -> String {
    match region.filter(|region| is_name(region)) {
        Some(region) if region.starts_with("cn-") => format!("https://sts.{region}.amazonaws.com.cn/"),
        Some(region) => format!("https://sts.{region}.amazonaws.com/"),
        None => "https://sts.amazonaws.com/".into(),
    }
}

async fn instance_role(signing: &Signing<'_>) -> Outcome<(CredentialKeys, Duration)> {
    let list =
        signing.metadata_url("http://169.254.169.254", "/latest/meta-data/iam/security-credentials/")?;
    keys_in(&signing.ask_for_role_in_session(&list, "x-aws-ec2-metadata-token").await?, "/Token")
}

fn keys_in(reply: &IssuerReply, token: &str) -> Outcome<(CredentialKeys, Duration)> {
    let (id, secret) = (reply.text("/AccessKeyId")?, reply.text("/SecretAccessKey")?);
    Ok((CredentialKeys { id, secret, token: reply.text(token)? }, reply.lifetime_until("/Expiration")?))
}
