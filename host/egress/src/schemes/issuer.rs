//! The host's own calls, for tokens, temporary keys and the time. They need no grant, and no
//! plugin sees their answers.

use std::time::Duration;

use cloudplug_model::{Failure, FailureKind, Outcome, text};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use jiff::Timestamp;
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::Signing;
use super::document::{self, text_at};
use super::keyring::missing;
use crate::policy::{AllowedAddresses, Target, denied, without_query};
use crate::scrub::scrub;
use crate::wire::{Outgoing, RawResponse, Route, SendError, Trust};

const TIMEOUT: Duration = Duration::from_secs(15);
/// Assumed when an expiry seems past or nearly so, which is more likely our clock's fault than the issuer's.
const MIN_LIFETIME: Duration = Duration::from_secs(30);

/// Where the issuers that the schemes know put the parts of an error.
const CODES: &[&str] =
    &["/error", "/error/title", "/error/status", "/errorCode", "/Code", "/Response/Error/Code"];
const MESSAGES: &[&str] =
    &["/error_description", "/error/message", "/message", "/Message", "/Response/Error/Message"];
const REQUEST_IDS: &[&str] = &["/trace_id", "/RequestId", "/Response/RequestId"];

impl Outgoing {
    pub(super) fn new(method: Method, url: &Url) -> Self {
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
        Self { method, url: url.clone(), headers, body: Default::default() }
    }

    pub(super) fn form(url: &Url, fields: &[(&str, &str)]) -> Self {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Self::post(url, "application/x-www-form-urlencoded", body)
    }

    pub(super) fn json(url: &Url, body: &Value) -> Self {
        Self::post(url, "application/json", body.to_string())
    }

    fn post(url: &Url, content_type: &'static str, body: String) -> Self {
        let mut request = Self { body: body.into(), ..Self::new(Method::POST, url) };
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        request
    }
}

/// An issuer's successful answer.
pub(super) struct IssuerReply {
    url: Url,
    pub answer: RawResponse,
    /// Null if the body is neither JSON nor XML.
    pub json: Value,
}

impl IssuerReply {
    pub fn text(&self, pointer: &str) -> Outcome<String> {
        text_at(&self.json, &[pointer]).ok_or_else(|| self.lacks(pointer))
    }

    /// Some issuers write numbers as strings.
    pub fn number(&self, pointer: &str) -> Option<i64> {
        let value = self.json.pointer(pointer)?;
        value.as_i64().or_else(|| value.as_str()?.parse().ok())
    }

    /// The time left until an RFC 3339 date, or until a number of Unix seconds.
    pub fn lifetime_until(&self, pointer: &str) -> Outcome<Duration> {
        let expiry = match self.number(pointer) {
            Some(seconds) => Timestamp::from_second(seconds),
            None => self.text(pointer)?.parse(),
        };
        let left = expiry.map_err(|_| self.lacks(pointer))?.duration_since(Timestamp::now());
        Ok(Duration::try_from(left).unwrap_or_default().max(MIN_LIFETIME))
    }

    /// The body is not quoted, since it may hold a credential in a form that we do not know.
    pub fn lacks(&self, what: &str) -> Failure {
        let (url, what) = (without_query(&self.url), what.trim_start_matches('/'));
        let message =
            format!("the answer of {url} has no usable {what}; check that URL, and any proxy on the way");
        Failure::new(FailureKind::Transient, "CredentialUnavailable", message)
    }
}

impl Signing<'_> {
    /// The credential's `tokenUrl`, or else the scheme's default.
    pub(super) fn token_url(&self, default: Option<&str>) -> Outcome<Url> {
        let written = self.credential.token_url.as_deref().or(default).ok_or_else(|| {
            missing(format!(
                "no token service is known for {}; give the credential a tokenUrl",
                self.permit.rule.target
            ))
        })?;
        issuer_url(written)
    }

    /// The same for a metadata service. A `tokenUrl` with no path gets the default's.
    pub(super) fn metadata_url(&self, origin: &str, path: &str) -> Outcome<Url> {
        let mut url = self.token_url(Some(origin))?;
        if url.path() == "/" {
            url.set_path(path);
        }
        Ok(url)
    }

    /// `sent` lists the secrets in the request, to keep them out of the error.
    pub(super) async fn ask(&self, request: Outgoing, sent: &[&str]) -> Outcome<IssuerReply> {
        let route = self.route(&request.url)?;
        self.ask_by(&route, request, sent).await
    }

    /// The same for an agent on this machine, whose URL must come from the host's own environment.
    pub(super) async fn ask_agent(&self, request: Outgoing, sent: &[&str]) -> Outcome<IssuerReply> {
        self.ask_by(&Route { reach: AllowedAddresses::Anywhere, trust: Trust::System }, request, sent).await
    }

    async fn ask_by(&self, route: &Route, request: Outgoing, sent: &[&str]) -> Outcome<IssuerReply> {
        let url = request.url.clone();
        let mut answer = self.wire.send(route, request, TIMEOUT).await.map_err(|fault| match fault {
            // The plugin's own request has not been sent, whatever became of this one.
            SendError::TooLarge | SendError::Unscannable => {
                Failure { kind: FailureKind::Transient, ..fault.to_failure(&url) }
            }
            _ => fault.to_failure(&url),
        })?;
        let json = document::parse(&answer.body);
        if answer.status.is_success() && json.pointer("/Response/Error").is_none() {
            return Ok(IssuerReply { url, answer, json });
        }
        answer.body = scrub(answer.body, sent);
        Err(Failure { retry_after: self.wire.holds.remaining(&url), ..refusal(&url, &answer) })
    }

    /// Asks a metadata service that lists the machine's role at `list`, and has its keys below that.
    pub(super) async fn ask_for_role(
        &self,
        list: &Url,
        headers: &HeaderMap,
        sent: &[&str],
    ) -> Outcome<IssuerReply> {
        let get = |url: &Url| Outgoing { headers: headers.clone(), ..Outgoing::new(Method::GET, url) };
        let listed = self.ask(get(list), sent).await?;
        let is_name = |role: &&str| {
            (1..=128).contains(&role.len())
                && role.bytes().all(|b| b.is_ascii_alphanumeric() || b"+=,.@_-".contains(&b))
        };
        let role =
            str::from_utf8(&listed.answer.body).ok().map(str::trim).filter(is_name).ok_or_else(|| {
                missing(format!(
                    "{} names no role; attach one to the machine that runs the host",
                    without_query(list)
                ))
            })?;
        let reply = self.ask(get(&below(list, &[role])), sent).await?;
        if reply.text("/Code")? != "Success" {
            return Err(reply.lacks("Code"));
        }
        Ok(reply)
    }

    /// The same with a session token in `header`. Only a hardened service insists on one, and an old one has none to give.
    pub(super) async fn ask_for_role_in_session(
        &self,
        list: &Url,
        header: &'static str,
    ) -> Outcome<IssuerReply> {
        let mut asking = Outgoing::new(Method::PUT, list);
        asking.url.set_path("/latest/api/token");
        asking
            .headers
            .extend(HeaderName::try_from(format!("{header}-ttl-seconds")).map(|name| (name, 300.into())));
        let session =
            self.ask(asking, &[]).await.ok().and_then(|reply| String::from_utf8(reply.answer.body).ok());
        let session = session.as_deref().unwrap_or_default().trim();
        let mut headers = HeaderMap::new();
        if let Some(value) = HeaderValue::try_from(session).ok().filter(|value| !value.is_empty()) {
            headers.insert(header, value);
        }
        self.ask_for_role(list, &headers, &[session]).await
    }

    fn route(&self, url: &Url) -> Outcome<Route> {
        let rule = self.permit.rule;
        let is_cloud = url.origin() == rule.target.url.origin();
        let trust = match rule.ca_bundle.clone() {
            Some(pem) if is_cloud => Trust::Only(pem),
            Some(pem) if self.credential.token_url.is_some() => Trust::SystemAnd(pem),
            _ => Trust::System,
        };
        let reach = if self.credential.machine_role {
            AllowedAddresses::Anywhere
        } else if is_cloud {
            self.permit.reach.clone()
        } else {
            AllowedAddresses::named_by(url, rule.networks.clone())
                .map_err(|refusal| denied(format!("{} is refused: {refusal}", without_query(url))))?
        };
        Ok(Route { reach, trust })
    }
}

pub(super) fn issuer_url(written: &str) -> Outcome<Url> {
    let target = Target::parse(written);
    Ok(target.map_err(|problem| missing(format!("the token service's URL is refused: {problem}")))?.url)
}

/// `url` with more segments, each of them encoded.
pub(super) fn below(url: &Url, segments: &[&str]) -> Url {
    let mut url = url.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// Never `NotFound`, which would read as "the group is gone".
fn refusal(url: &Url, answer: &RawResponse) -> Failure {
    let json = document::parse(&answer.body);
    let code = text_at(&json, CODES).unwrap_or_else(|| "CredentialRefused".to_owned());
    let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| code.starts_with(prefix));
    let status = answer.status.as_u16();
    let kind =
        if status == 429 || begins(&["Throttling", "RequestLimitExceeded", "InvalidParameter.OverLimit"]) {
            FailureKind::Throttled
        } else if matches!(status, 408 | 410 | 500..) || begins(&["InternalError"]) {
            FailureKind::Transient
        } else {
            FailureKind::Unauthorized
        };
    let said = text_at(&json, MESSAGES).map(|message| format!(": {message}")).unwrap_or_default();
    let message = format!("the host could not authenticate: {} answered {status}{said}", without_query(url));
    Failure {
        request_id: text_at(&json, REQUEST_IDS).map(|id| text::printable(&id, text::CODE_BYTES)),
        account_wide: true,
        ..Failure::new(kind, &code, message)
    }
}
