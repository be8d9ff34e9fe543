//! A plugin's request, checked for everything that does not depend on a grant.

use bytes::Bytes;
use cloudplug_model::{Failure, FailureKind, HttpRequest, Outcome, text};
use http::{HeaderMap, HeaderName, HeaderValue, Method};

use super::target::{Target, displayable};
use super::{action, denied};
use crate::wire::Outgoing;

const MAX_URL_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 64;
const MAX_HEADER_BYTES: usize = 32 << 10;
const MAX_BODY_BYTES: usize = 4 << 20;

/// Not `TRACE`, which echoes credentials, or `CONNECT`.
pub(super) const METHODS: [Method; 7] =
    [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::PATCH, Method::DELETE, Method::OPTIONS];

/// These would make the server act on something other than what was checked, or let an echoed
/// credential be fetched in pieces too small to recognise.
const REFUSED_HEADERS: [&str; 15] = [
    "content-encoding",
    "expect",
    "forwarded",
    "host",
    "if-range",
    "range",
    "request-range",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-host",
    "x-http-method",
    "x-method-override",
    "x-rewrite-url",
];
const REFUSED_PREFIXES: [&str; 4] = ["proxy-", "x-forwarded-", "x-http-method-", "x-original-"];
const METHOD_OVERRIDES: [&str; 2] = ["_method", "$httpMethod"];
/// HTTP libraries add these unasked. The host decides them.
const DROPPED_HEADERS: [&str; 5] =
    ["accept-charset", "accept-encoding", "connection", "content-length", "keep-alive"];

pub(crate) struct Request {
    pub method: Method,
    pub target: Target,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    pub fn parse(request: HttpRequest) -> Outcome<Self> {
        check_size(&request)?;
        let method = method(&request.method).ok_or_else(|| {
            denied(format!("the method `{}` is never allowed", text::printable(&request.method, 32)))
        })?;
        let target = Target::parse(&request.url).map_err(|problem| {
            denied(format!("{method} {} is refused: {problem}", displayable(&request.url)))
        })?;
        let refused =
            |what: &str| denied(format!("{method} {target} is refused: a plugin may not send {what}"));
        if action::count_parameters(target.url.query().unwrap_or_default().as_bytes(), &METHOD_OVERRIDES) > 0
        {
            return Err(refused("a parameter that overrides the method"));
        }

        let mut headers = HeaderMap::new();
        for (name, value) in &request.headers {
            let shown = text::printable(name, 64);
            let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.trim()))
            else {
                return Err(refused(&format!(
                    "the header `{shown}`, whose name or value is not valid in HTTP"
                )));
            };
            if is_refused(&name) {
                return Err(refused(&format!("the header `{shown}`")));
            }
            if !DROPPED_HEADERS.contains(&folded(&name).as_str()) {
                headers.append(name, value);
            }
        }
        Ok(Self { method, target, headers, body: request.body.into() })
    }

    /// A copy for one attempt to sign.
    pub fn outgoing(&self) -> Outgoing {
        Outgoing {
            method: self.method.clone(),
            url: self.target.url.clone(),
            headers: self.headers.clone(),
            body: self.body.clone(),
        }
    }
}

pub(super) fn method(name: &str) -> Option<Method> {
    METHODS.into_iter().find(|method| method.as_str().eq_ignore_ascii_case(name))
}

/// Some servers read `_` in a header's name as `-`.
pub(super) fn folded(name: &HeaderName) -> String {
    name.as_str().replace('_', "-")
}

/// Whether a header is about the connection, and so can carry no credential.
pub(super) fn is_reserved(name: &HeaderName) -> bool {
    is_refused(name) || DROPPED_HEADERS.contains(&folded(name).as_str())
}

fn is_refused(name: &HeaderName) -> bool {
    let name = folded(name);
    REFUSED_HEADERS.contains(&name.as_str()) || REFUSED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

fn check_size(request: &HttpRequest) -> Outcome<()> {
    let header_bytes = request.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
    let sizes = [
        ("bytes of URL", request.url.len(), MAX_URL_BYTES),
        ("headers", request.headers.len(), MAX_HEADERS),
        ("bytes of headers", header_bytes, MAX_HEADER_BYTES),
        ("bytes of body", request.body.len(), MAX_BODY_BYTES),
    ];
    match sizes.into_iter().find(|(_, size, limit)| size > limit) {
        Some((what, size, limit)) => {
            let message =
                format!("a request to {} has {size} {what}; the limit is {limit}", displayable(&request.url));
            Err(Failure::new(FailureKind::Invalid, "RequestTooLarge", message))
        }
        None => Ok(()),
    }
}
