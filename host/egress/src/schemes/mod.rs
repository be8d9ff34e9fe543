//! Adds credentials to a request that the policy has allowed. One file for each scheme.

mod alibaba;
mod aws;
mod azure;
mod basic;
mod crypto;
mod document;
mod expose;
mod google;
mod header;
mod issuer;
mod keyring;
mod oauth2;
mod openstack;
mod ovh;
mod tencent;
#[cfg(test)]
mod vectors;

use std::sync::Arc;

use cloudplug_model::{Credential, Failure, FailureKind, Outcome, Scheme, WriteOutcome};
use http::header::{AUTHORIZATION, IntoHeaderName};
use http::{HeaderValue, StatusCode};

pub(crate) use self::alibaba::RETRY_AFTER_MILLISECONDS;
pub(crate) use self::keyring::Keyring;
use crate::policy::Permit;
use crate::renewing::Renewing;
use crate::wire::{Outgoing, RawResponse, Wire};

/// From the plugin to the host: the service to sign for, which an endpoint of one's own does not tell.
const SERVICE_HEADER: &str = "x-cloudplug-service";

/// What the policy has to know about a scheme.
#[derive(Default)]
pub(crate) struct SchemeTraits {
    /// How the names of the cloud's services end.
    pub domain: Option<&'static str>,
    pub asks_for_tokens: bool,
    pub has_scopes: bool,
    /// It can use `workloadIdentity` and `machineRole`.
    pub has_host_identity: bool,
}

impl SchemeTraits {
    pub fn of(scheme: Scheme) -> Self {
        let bearer = Self { asks_for_tokens: true, has_scopes: true, ..Self::default() };
        let signed = |domain| Self {
            domain: Some(domain),
            asks_for_tokens: true,
            has_scopes: false,
            has_host_identity: true,
        };
        match scheme {
            Scheme::Header | Scheme::Basic | Scheme::Expose => Self::default(),
            Scheme::Oauth2 | Scheme::Ovh => bearer,
            Scheme::Azure => Self { has_host_identity: true, ..bearer },
            Scheme::Alibaba => signed(".aliyuncs.com"),
            Scheme::Tencent => signed(tencent::DOMAIN),
            Scheme::Aws => signed(".amazonaws.com"),
            Scheme::Google => Self { has_scopes: true, ..signed(".googleapis.com") },
            Scheme::Openstack => Self { asks_for_tokens: true, ..Self::default() },
        }
    }
}

/// The keys of a Secret for this scheme, in its most usual form.
pub fn secret_keys(scheme: Scheme) -> &'static [&'static str] {
    match scheme {
        Scheme::Header => &["value"],
        Scheme::Basic => &["username", "password"],
        Scheme::Oauth2 => &oauth2::KEYS,
        Scheme::Ovh => &ovh::APPLICATION_KEYS,
        Scheme::Azure => &["tenantId", "clientId", "clientSecret"],
        Scheme::Alibaba => &["accessKeyId", "accessKeySecret"],
        Scheme::Tencent => &["secretId", "secretKey"],
        Scheme::Aws => &["accessKeyId", "secretAccessKey"],
        Scheme::Google => &[google::KEY_FILE],
        Scheme::Openstack => &openstack::APPLICATION_KEYS,
        Scheme::Expose => &["KEY"],
    }
}

/// Everything that a scheme works with.
pub(crate) struct Signing<'a> {
    pub credential: &'a Credential,
    pub permit: &'a Permit<'a>,
    pub keyring: &'a Keyring,
    pub wire: &'a Wire,
}

pub(crate) async fn sign(signing: &Signing<'_>, request: &mut Outgoing) -> Outcome<UsedCredentials> {
    match signing.credential.scheme {
        Scheme::Header => header::sign(signing, request),
        Scheme::Basic => basic::sign(signing, request),
        Scheme::Oauth2 => oauth2::sign(signing, request).await,
        Scheme::Ovh => ovh::sign(signing, request).await,
        Scheme::Azure => azure::sign(signing, request).await,
        Scheme::Alibaba => alibaba::sign(signing, request).await,
        Scheme::Tencent => tencent::sign(signing, request).await,
        Scheme::Aws => aws::sign(signing, request).await,
        Scheme::Google => google::sign(signing, request).await,
        Scheme::Openstack => openstack::sign(signing, request).await,
        Scheme::Expose => expose::sign(signing),
    }
}

/// What an answer means to the host. The rest is for the plugin to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ResponseClass {
    /// The token, temporary key or timestamp was rejected, and nothing was done.
    Stale,
    Throttled,
    Other,
}

pub(crate) fn classify(scheme: Scheme, answer: &RawResponse) -> ResponseClass {
    match scheme {
        Scheme::Oauth2 | Scheme::Azure | Scheme::Ovh | Scheme::Google | Scheme::Openstack
            if answer.status == StatusCode::UNAUTHORIZED =>
        {
            ResponseClass::Stale
        }
        Scheme::Ovh => ovh::classify(answer),
        Scheme::Alibaba => alibaba::classify(answer),
        Scheme::Tencent => tencent::classify(answer),
        Scheme::Aws => aws::classify(answer),
        Scheme::Google => google::classify(answer),
        _ => ResponseClass::Other,
    }
}

/// What an answer says of a write. A 5xx may come from a gateway that gave up waiting, as may a 408 or 499, and
/// a redirect may lead to what was made.
pub(crate) fn write_outcome(scheme: Option<Scheme>, status: u16, body: &[u8]) -> WriteOutcome {
    match (scheme, status) {
        (Some(Scheme::Tencent), 200..300) => tencent::write_outcome(body),
        (_, 200..300) => WriteOutcome::Accepted,
        (_, 408 | 499) => WriteOutcome::Unknown,
        (_, 400..500) => WriteOutcome::Refused,
        (Some(Scheme::Alibaba), _) if alibaba::is_throttle(body) => WriteOutcome::Refused,
        (Some(Scheme::Aws), _) if aws::is_refusal(body) => WriteOutcome::Refused,
        _ => WriteOutcome::Unknown,
    }
}

/// The credentials that one signed request used.
#[derive(Default)]
pub(crate) struct UsedCredentials {
    /// Keys and tokens, which the plugin must never see.
    pub secrets: Vec<String>,
    /// The signature, which is hidden from the plugin too, but is valid for one request only.
    signature: Option<String>,
    reject: Option<Box<dyn Fn(bool) -> bool + Send + Sync>>,
}

impl UsedCredentials {
    fn of<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        Self { secrets: secrets.into_iter().map(str::to_owned).collect(), ..Self::default() }
    }

    fn cached_in<T: Send + Sync + 'static>(self, cache: Arc<Renewing<T>>, value: Arc<T>) -> Self {
        Self { reject: Some(Box::new(move |just_renewed| cache.reject(&value, just_renewed))), ..self }
    }

    /// Rejects the cached value that the request relied on, if any. Says whether signing again may help.
    pub fn reject(&self, just_renewed: bool) -> bool {
        self.reject.as_ref().is_some_and(|reject| reject(just_renewed))
    }

    /// All that the cloud might echo.
    pub fn into_echoes(mut self) -> Vec<String> {
        self.secrets.extend(self.signature);
        self.secrets
    }
}

impl Outgoing {
    /// Replaces whatever the plugin put in this header.
    fn set(&mut self, name: impl IntoHeaderName, value: &str) -> Outcome<()> {
        let mut value = HeaderValue::try_from(value).map_err(|_| {
            let message = "a credential has a line break or another control character inside it, \
                           so it cannot go in a header; store it as one line";
            Failure::new(FailureKind::Unauthorized, Failure::CREDENTIAL_MISSING, message)
        })?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(())
    }

    fn set_bearer(&mut self, token: &str) -> Outcome<()> {
        self.set(AUTHORIZATION, &format!("Bearer {token}"))
    }

    /// Drops headers that are the host's to set, under either spelling of `-`.
    fn remove_headers(&mut self, is_ours: impl Fn(&str) -> bool) {
        let names = self.headers.keys().filter(|name| is_ours(&name.as_str().replace('_', "-")));
        for name in names.cloned().collect::<Vec<_>>() {
            self.headers.remove(name);
        }
    }

    /// Takes a header that the plugin meant for the host.
    fn take(&mut self, name: &str) -> Option<String> {
        self.headers.remove(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
    }

    /// The `Host` header that will be sent.
    fn host(&self) -> &str {
        self.url.authority()
    }
}
