//! OVHcloud: application keys, an OAuth2 service account or an OpenStack user, as the Secret's keys decide.

use std::time::Duration;

use cloudplug_model::Outcome;
use http::header::AUTHORIZATION;
use http::{Method, StatusCode};
use jiff::Timestamp;
use serde_json::json;
use url::Url;

use super::crypto::sha1_hex;
use super::document::error_code;
use super::keyring::{Secret, missing};
use super::openstack::{USER_KEYS as OPENSTACK_KEYS, User};
use super::{ResponseClass, Signing, UsedCredentials, oauth2};
use crate::wire::{Outgoing, RawResponse};

pub(super) const APPLICATION_KEYS: [&str; 3] = ["applicationKey", "applicationSecret", "consumerKey"];
const CLOCK_LIFETIME: Duration = Duration::from_secs(6 * 3600);

pub(super) async fn sign(signing: &Signing<'_>, request: &mut Outgoing) -> Outcome<UsedCredentials> {
    request.remove_headers(|name| name.starts_with("x-ovh-") || name == AUTHORIZATION);
    let secret = signing.secret()?;
    let has_any = |keys: &[&str]| keys.iter().any(|key| secret.optional(key).is_some());
    match (has_any(&APPLICATION_KEYS), has_any(&oauth2::KEYS), has_any(&OPENSTACK_KEYS)) {
        (_, false, false) => with_application_keys(signing, &secret, request).await,
        (false, true, false) => with_service_account(signing, &secret, request).await,
        (false, false, true) => with_openstack_user(signing, &secret, request).await,
        _ => Err(missing(format!(
            "the Secret `{}` has keys for more than one way to sign in. Keep only {APPLICATION_KEYS:?}, \
             only {:?} or only {OPENSTACK_KEYS:?}",
            secret.name,
            oauth2::KEYS,
        ))),
    }
}

pub(super) fn classify(answer: &RawResponse) -> ResponseClass {
    let late = answer.status == StatusCode::BAD_REQUEST
        && error_code(&answer.body, &["/errorCode"]).is_some_and(|code| code == "QUERY_TIME_OUT");
    if late { ResponseClass::Stale } else { ResponseClass::Other }
}

async fn with_application_keys(
    signing: &Signing<'_>,
    secret: &Secret<'_>,
    request: &mut Outgoing,
) -> Outcome<UsedCredentials> {
    let [key, password, consumer] = APPLICATION_KEYS.map(|key| secret.required(key));
    let keys = [key?, password?, consumer?];

    let url = clock_url(&signing.permit.rule.target.url);
    let measure = async {
        let reply = signing.ask(Outgoing::new(Method::GET, &url), &[]).await?;
        let theirs = reply.number("").and_then(|seconds| Timestamp::from_second(seconds).ok());
        Ok((theirs.ok_or_else(|| reply.lacks("time"))?.duration_since(Timestamp::now()), CLOCK_LIFETIME))
    };
    let clock = signing.keyring.clocks.get(&url);
    let ahead = clock.get(measure).await?;
    let now = Timestamp::now().as_duration().saturating_add(*ahead).as_secs();

    let signature = Some(add_signature(request, keys, now)?);
    Ok(UsedCredentials { signature, ..UsedCredentials::of(keys) }.cached_in(clock, ahead))
}

pub(super) fn add_signature(
    request: &mut Outgoing,
    [key, password, consumer]: [&str; 3],
    now: i64,
) -> Outcome<String> {
    let head = format!("{password}+{consumer}+{}+{}+", request.method, request.url);
    let signature = sha1_hex(&[head.as_bytes(), &request.body, format!("+{now}").as_bytes()].concat());
    request.set("x-ovh-application", key)?;
    request.set("x-ovh-consumer", consumer)?;
    request.set("x-ovh-timestamp", &now.to_string())?;
    request.set("x-ovh-signature", &format!("$1${signature}"))?;
    Ok(signature)
}

/// From the grant and not the request, so that a plugin cannot steer a call that needs no grant.
fn clock_url(granted: &Url) -> Url {
    let path = format!("{}/", granted.path());
    let prefix = path.split_once("/1.0/").map_or("", |(prefix, _)| prefix);
    let mut url = granted.clone();
    url.set_path(&format!("{prefix}/1.0/auth/time"));
    url
}

async fn with_service_account(
    signing: &Signing<'_>,
    secret: &Secret<'_>,
    request: &mut Outgoing,
) -> Outcome<UsedCredentials> {
    let client = [secret.required("clientId")?, secret.required("clientSecret")?];
    let url = signing.token_url(issuers(&request.url).map(|(oauth2, _)| oauth2))?;
    let scopes = &signing.credential.scopes;
    let scope = if scopes.is_empty() { "all".to_owned() } else { scopes.join(" ") };
    oauth2::authorize(signing, request, &url, client, &scope).await
}

async fn with_openstack_user(
    signing: &Signing<'_>,
    secret: &Secret<'_>,
    request: &mut Outgoing,
) -> Outcome<UsedCredentials> {
    let user = User::of(secret)?;
    let granted =
        signing.permit.rule.target.url.path().split('/').skip_while(|segment| *segment != "project").nth(1);
    let project = match granted.filter(|project| !project.is_empty()) {
        Some(granted) => secret.optional("projectId").unwrap_or(granted),
        None => secret.required("projectId")?,
    };
    let url = signing.token_url(issuers(&request.url).map(|(_, keystone)| keystone))?;
    let (keys, used) = user.log_in(signing, &url, json!({"id": project})).await?;
    request.set_bearer(&format!("OpenStack/{}", keys.token))?;
    Ok(used)
}

/// The OAuth2 and Keystone services that go with an API endpoint.
fn issuers(api: &Url) -> Option<(&'static str, &'static str)> {
    match api.domain()? {
        "eu.api.ovh.com" => Some(("https://www.ovh.com/auth/oauth2/token", "https://auth.cloud.ovh.net/v3")),
        "ca.api.ovh.com" => Some(("https://ca.ovh.com/auth/oauth2/token", "https://auth.cloud.ovh.net/v3")),
        "api.us.ovhcloud.com" => {
            Some(("https://us.ovhcloud.com/auth/oauth2/token", "https://auth.cloud.ovh.us/v3"))
        }
        _ => None,
    }
}
