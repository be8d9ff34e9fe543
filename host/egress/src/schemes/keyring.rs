//! Where credentials come from: Secrets, the pod's identity, and caches of the tokens issued for them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use cloudplug_model::{Failure, FailureKind, Outcome, Secrets};
use jiff::SignedDuration;
use url::Url;

use super::crypto::sha256_hex;
use super::{Signing, UsedCredentials, secret_keys};
use crate::expiring_map::ExpiringMap;
use crate::gateway::EnvLookup;
use crate::renewing::Renewing;

pub(crate) struct Keyring {
    secrets: Arc<dyn Secrets>,
    environment: EnvLookup,
    /// By a digest of all that went into the request for each, so a changed Secret gets a new one.
    issued: ExpiringMap<String, Renewing<CredentialKeys>>,
    /// How far each server's clock is ahead of ours.
    pub(super) clocks: ExpiringMap<Url, Renewing<SignedDuration>>,
}

/// A key pair, a token, or both. What a scheme does not have is empty.
#[derive(Default)]
pub(super) struct CredentialKeys {
    pub id: String,
    pub secret: String,
    pub token: String,
}

impl CredentialKeys {
    pub fn token(token: String) -> Self {
        Self { token, ..Self::default() }
    }

    pub fn used(&self) -> UsedCredentials {
        UsedCredentials::of(
            [&self.id, &self.secret, &self.token].map(String::as_str).into_iter().filter(|s| !s.is_empty()),
        )
    }
}

impl Keyring {
    pub fn new(secrets: Arc<dyn Secrets>, environment: EnvLookup) -> Self {
        Self { secrets, environment, issued: ExpiringMap::default(), clocks: ExpiringMap::default() }
    }

    pub fn exposed(&self, name: &str, key: &str) -> Option<String> {
        cleaned(self.secrets.get(name)?.get(key)?).map(|value| value.replace("\r\n", "\n"))
    }
}

/// A Secret as it is now.
pub(super) struct Secret<'a> {
    pub name: &'a str,
    namespace: Option<&'a str>,
    data: BTreeMap<String, Vec<u8>>,
}

impl Secret<'_> {
    pub fn optional(&self, key: &str) -> Option<&str> {
        let value = cleaned(self.data.get(key)?)?;
        // Only a password may really begin or end with a space.
        Some(if key == "password" { value } else { value.trim() }).filter(|value| !value.is_empty())
    }

    pub fn required(&self, key: &str) -> Outcome<&str> {
        self.optional(key).ok_or_else(|| {
            let name = self.name;
            let cause = match self.data.get(key).map(|value| cleaned(value)) {
                None => "has no key",
                Some(None) => "has something other than UTF-8 text under the key",
                Some(Some(_)) => "has nothing under the key",
            };
            let fix = self.namespace.map_or("Set it in the --provider file".to_owned(), |namespace| {
                let patch = format!("{{\"stringData\":{{\"{key}\":\"VALUE\"}}}}");
                format!("Set it: kubectl -n {namespace} patch secret {name} -p '{patch}'")
            });
            missing(format!("the Secret `{name}` {cause} `{key}`. {fix}"))
        })
    }
}

impl Signing<'_> {
    pub(super) fn secret(&self) -> Outcome<Secret<'_>> {
        let (name, secrets) = (self.credential.secret.as_deref().unwrap_or_default(), &self.keyring.secrets);
        let data = secrets.get(name).ok_or_else(|| {
            let keys = secret_keys(self.credential.scheme);
            let fix = match secrets.namespace() {
                Some(namespace) => {
                    let literals: String =
                        keys.iter().map(|key| format!(" --from-literal={key}=VALUE")).collect();
                    format!("Create it: kubectl -n {namespace} create secret generic {name}{literals}")
                }
                None => format!("Add it to the --provider file, with the keys {}", keys.join(", ")),
            };
            missing(format!("the Secret `{name}` does not exist. {fix}"))
        })?;
        Ok(Secret { name, namespace: secrets.namespace(), data })
    }

    pub(super) fn optional_variable(&self, name: &str) -> Option<String> {
        (self.keyring.environment)(name)
    }

    /// A variable that the cloud's workload identity webhook sets.
    pub(super) fn variable(&self, name: &str) -> Outcome<String> {
        self.optional_variable(name).ok_or_else(|| {
            missing(format!(
                "workloadIdentity needs {name} in the host's environment. \
                 Enable workload identity for the host's service account, then restart its pod"
            ))
        })
    }

    /// The pod's own token, from the file that `variable` names. The kubelet rotates it.
    pub(super) async fn projected_token(&self, variable: &str) -> Outcome<String> {
        read_projected(variable, &self.variable(variable)?).await
    }

    /// What was issued for these `inputs`; `fetch` is awaited only when that is absent or due.
    pub(super) async fn cached(
        &self,
        inputs: &[&str],
        fetch: impl Future<Output = Outcome<(CredentialKeys, Duration)>>,
    ) -> Outcome<(Arc<CredentialKeys>, UsedCredentials)> {
        let cache = self.keyring.issued.get(&sha256_hex(format!("{:?}", (self.credential, inputs))));
        let keys = cache.get(fetch).await?;
        Ok((keys.clone(), keys.used().cached_in(cache, keys)))
    }
}

/// The text of a file that is mounted in the host's pod. `source` is the setting that names it.
pub(super) async fn read_projected(source: &str, path: &str) -> Outcome<String> {
    let unusable =
        |cause: &str| missing(format!("{source} names {path}, which {cause}. Check the pod's volumes"));
    let bytes = tokio::fs::read(path).await.map_err(|error| unusable(&format!("cannot be read: {error}")))?;
    let text = cleaned(&bytes).filter(|text| !text.is_empty());
    text.map(str::to_owned).ok_or_else(|| unusable("holds no text"))
}

pub(super) fn missing(message: String) -> Failure {
    let failure = Failure::new(FailureKind::Unauthorized, Failure::CREDENTIAL_MISSING, message);
    Failure { account_wide: true, ..failure }
}

/// Without what an editor or `echo` adds.
fn cleaned(value: &[u8]) -> Option<&str> {
    Some(str::from_utf8(value).ok()?.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))
}
