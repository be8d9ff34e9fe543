//! Requests to the cloud. The host checks each against the grants, paces it and signs it.

use std::fmt::Display;
use std::time::UNIX_EPOCH;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use crate::bindings::cloudplug::provider::http::{HttpRequest, HttpResponse as Response};
use crate::{Failure, FailureKind, Outcome, host, imports};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const EXCERPT_BYTES: usize = 200;

/// Percent-encodes all but `A-Za-z0-9-._~`.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A request being built. A step that fails shows when it is sent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request(Outcome<HttpRequest>);

impl Request {
    /// `url` is taken as it is: an endpoint, or a link that the cloud gave. Add any other text with
    /// [`path`](Self::path) and [`query`](Self::query).
    pub fn new(method: &str, url: &str) -> Self {
        Self(Ok(HttpRequest {
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
        }))
    }

    pub fn get(url: &str) -> Self {
        Self::new("GET", url)
    }

    pub fn post(url: &str) -> Self {
        Self::new("POST", url)
    }

    pub fn put(url: &str) -> Self {
        Self::new("PUT", url)
    }

    pub fn delete(url: &str) -> Self {
        Self::new("DELETE", url)
    }

    /// Adds path segments. Each stays one segment, whatever it holds.
    pub fn path(self, segments: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.step(|request| {
            let query = request.url.split_off(request.url.find('?').unwrap_or(request.url.len()));
            request.url.truncate(request.url.trim_end_matches('/').len());
            for segment in segments {
                let segment = segment.as_ref();
                // No encoding keeps these from naming the parent.
                if matches!(segment, "" | "." | "..") {
                    let message = format!("{segment:?} cannot name anything under {}", request.url);
                    return Err(Failure::invalid("InvalidName", message));
                }
                request.url.push('/');
                request.url.push_str(&encode(segment));
            }
            request.url.push_str(&query);
            Ok(())
        })
    }

    pub fn query(self, name: &str, value: impl Display) -> Self {
        self.step(|request| {
            request.url.push(if request.url.contains('?') { '&' } else { '?' });
            request.url.push_str(&format!("{}={}", encode(name), encode(&value.to_string())));
            Ok(())
        })
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        self.step(|request| {
            if value.contains(char::is_control) {
                return Err(Failure::invalid(
                    "InvalidHeader",
                    format!("header {name} holds a control character"),
                ));
            }
            request.headers.push((name.into(), value.into()));
            Ok(())
        })
    }

    pub fn body(self, content_type: &str, body: Vec<u8>) -> Self {
        self.header("content-type", content_type).step(|request| {
            request.body = body;
            Ok(())
        })
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        match serde_json::to_vec(body) {
            Ok(body) => self.body("application/json", body),
            Err(error) => Self(Err(Failure::invalid("InvalidRequest", error.to_string()))),
        }
    }

    pub fn form(self, fields: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        let fields: Vec<_> = fields
            .into_iter()
            .map(|(name, value)| format!("{}={}", encode(name.as_ref()), encode(value.as_ref())))
            .collect();
        self.body("application/x-www-form-urlencoded", fields.join("&").into_bytes())
    }

    /// Any HTTP status is a response.
    pub fn send(self) -> Outcome<Response> {
        imports::send(&self.0?)
    }

    pub(crate) fn method(self, method: &str) -> Self {
        Self(self.0.map(|request| HttpRequest { method: method.into(), ..request }))
    }

    pub(crate) fn build(self) -> Outcome<HttpRequest> {
        self.0
    }

    fn step(self, change: impl FnOnce(&mut HttpRequest) -> Outcome<()>) -> Self {
        Self(self.0.and_then(|mut request| change(&mut request).map(|()| request)))
    }
}

/// Sends concurrently and answers in order.
pub fn send_all(requests: impl IntoIterator<Item = Request>) -> Vec<Outcome<Response>> {
    let mut sound = Vec::new();
    let built: Vec<_> =
        requests.into_iter().map(|request| request.0.map(|built| sound.push(built))).collect();
    let mut answers = imports::send_all(&sound).into_iter();
    let missing = || Err(Failure::transient("NoAnswer", "the host answered fewer requests than were sent"));
    built.into_iter().map(|built| built.and_then(|()| answers.next().unwrap_or_else(missing))).collect()
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Decodes the body, whatever the status. A proxy's HTML or a body cut short is transient.
    pub fn json<T: DeserializeOwned>(&self) -> Outcome<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            // JSON of the wrong shape is not quoted: it may hold user data.
            let body = if error.is_syntax() { format!(": {}", self.excerpt()) } else { String::new() };
            let message =
                format!("the answer (HTTP {}) is not the JSON expected ({error}){body}", self.status);
            Failure::transient("BadResponse", message)
        })
    }

    /// `Retry-After`, given in seconds or as a date.
    pub fn retry_after_ms(&self) -> Option<u32> {
        let value = self.header("retry-after")?.trim();
        let wait = match value.parse::<u128>() {
            Ok(seconds) => seconds.saturating_mul(1000),
            Err(_) => {
                let date = httpdate::parse_http_date(value).ok()?.duration_since(UNIX_EPOCH).ok()?;
                date.as_millis().saturating_sub(host::now_unix_ms().into())
            }
        };
        Some(wait.try_into().unwrap_or(u32::MAX))
    }

    /// For an error whose body is not in the cloud's format, and so probably not the cloud's: transient,
    /// unless the status asks us to slow down or to authenticate.
    pub fn unrecognised(&self) -> Failure {
        let kind = match self.status {
            401 | 429 => FailureKind::from_status(self.status),
            _ => FailureKind::Transient,
        };
        let message = format!("an answer that is not in the cloud's format: {}", self.excerpt());
        Failure::new(kind, format!("Http{}", self.status), message).with_retry_after_ms(self.retry_after_ms())
    }

    /// The start of the body, on one line.
    pub fn excerpt(&self) -> String {
        let start = String::from_utf8_lossy(self.body.get(..EXCERPT_BYTES).unwrap_or(&self.body));
        start.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}
