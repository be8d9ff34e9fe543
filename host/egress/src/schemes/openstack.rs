//! OpenStack: a token from Keystone v3, for an application credential or a user's password.

use std::sync::Arc;

use cloudplug_model::Outcome;
use serde_json::{Value, json};
use url::Url;

use super::issuer::below;
use super::keyring::{CredentialKeys, Secret, missing};
use super::{Signing, UsedCredentials};
use crate::wire::Outgoing;

pub(super) const APPLICATION_KEYS: [&str; 2] = ["applicationCredentialId", "applicationCredentialSecret"];
pub(super) const USER_KEYS: [&str; 2] = ["username", "password"];
const TOKEN_HEADER: &str = "x-auth-token";

pub(super) async fn sign(signing: &Signing<'_>, request: &mut Outgoing) -> Outcome<UsedCredentials> {
    let secret = signing.secret()?;
    let mut url = signing.token_url(None)?;
    // OS_AUTH_URL is written with and without the version.
    if !url.path().split('/').any(|segment| segment == "v3") {
        url = below(&url, &["v3"]);
    }
    let has_any = |keys: [&str; 2]| keys.iter().any(|key| secret.optional(key).is_some());
    let (keys, used) = match (has_any(APPLICATION_KEYS), has_any(USER_KEYS)) {
        (_, false) => with_application_credential(signing, &secret, &url).await?,
        (false, true) => {
            let user = User::of(&secret)?;
            user.log_in(signing, &url, project(&secret, &user)?).await?
        }
        (true, true) => {
            return Err(missing(format!(
                "the Secret `{}` has keys for two ways to sign in. Keep only {APPLICATION_KEYS:?} or only {USER_KEYS:?}",
                secret.name
            )));
        }
    };
    request.remove_headers(|name| name == TOKEN_HEADER);
    request.set(TOKEN_HEADER, &keys.token)?;
    Ok(used)
}

/// It belongs to a project already, and Keystone refuses a scope with it.
async fn with_application_credential(
    signing: &Signing<'_>,
    secret: &Secret<'_>,
    url: &Url,
) -> Outcome<(Arc<CredentialKeys>, UsedCredentials)> {
    let [id, password] = APPLICATION_KEYS.map(|key| secret.required(key));
    let (id, password) = (id?, password?);
    let identity = json!({"methods": ["application_credential"], "application_credential": {"id": id, "secret": password}});
    log_in(signing, url, json!({"identity": identity}), password).await
}

fn project(secret: &Secret<'_>, user: &User<'_>) -> Outcome<Value> {
    match (secret.optional("projectId"), secret.optional("projectName")) {
        (None, Some(name)) => Ok(
            json!({"name": name, "domain": {"name": secret.optional("projectDomain").unwrap_or(user.domain)}}),
        ),
        _ => Ok(json!({"id": secret.required("projectId")?})),
    }
}

pub(super) struct User<'a> {
    name: &'a str,
    password: &'a str,
    domain: &'a str,
}

impl<'a> User<'a> {
    pub fn of(secret: &'a Secret<'_>) -> Outcome<Self> {
        let domain = secret.optional("domain").unwrap_or("Default");
        Ok(Self { name: secret.required("username")?, password: secret.required("password")?, domain })
    }

    pub async fn log_in(
        &self,
        signing: &Signing<'_>,
        keystone: &Url,
        project: Value,
    ) -> Outcome<(Arc<CredentialKeys>, UsedCredentials)> {
        let user = json!({"name": self.name, "password": self.password, "domain": {"name": self.domain}});
        let identity = json!({"methods": ["password"], "password": {"user": user}});
        log_in(signing, keystone, json!({"identity": identity, "scope": {"project": project}}), self.password)
            .await
    }
}

async fn log_in(
    signing: &Signing<'_>,
    keystone: &Url,
    auth: Value,
    password: &str,
) -> Outcome<(Arc<CredentialKeys>, UsedCredentials)> {
    let is_complete = keystone.path().ends_with("/auth/tokens");
    let url = if is_complete { keystone.clone() } else { below(keystone, &["auth", "tokens"]) };
    let body = json!({"auth": auth});
    let fetch = async {
        let reply = signing.ask(Outgoing::json(&url, &body), &[password]).await?;
        let token = reply.answer.headers.get("x-subject-token").and_then(|token| token.to_str().ok());
        let token = token.ok_or_else(|| reply.lacks("X-Subject-Token"))?;
        Ok((CredentialKeys::token(token.to_owned()), reply.lifetime_until("/token/expires_at")?))
    };
    let (keys, mut used) = signing.cached(&[url.as_str(), &body.to_string()], fetch).await?;
    used.secrets.push(password.to_owned());
    Ok((keys, used))
}
