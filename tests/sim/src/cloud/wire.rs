//! Requests and replies as a [`Vendor`](super::Vendor) sees them, and the record kept of each call.

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub struct Request {
    pub method: Method,
    /// Scheme and authority, as the client spelt them.
    pub origin: String,
    /// Path and query, exactly as sent.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// When it arrived, by the cloud's clock.
    pub time: Timestamp,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split_once('?').map_or(&self.target, |(path, _)| path)
    }

    pub fn raw_query(&self) -> &str {
        self.target.split_once('?').map_or("", |(_, query)| query)
    }

    /// The decoded query parameters, in order.
    pub fn query(&self) -> Vec<(String, String)> {
        url::form_urlencoded::parse(self.raw_query().as_bytes()).into_owned().collect()
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.query().into_iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn has_media_type(&self, media_type: &str) -> bool {
        let sent = self.header("content-type").and_then(|value| value.split(';').next());
        sent.is_some_and(|sent| sent.trim().eq_ignore_ascii_case(media_type))
    }
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
    /// The cloud's code for a refusal.
    pub error: Option<String>,
}

impl Reply {
    pub fn new(status: StatusCode, content_type: &str, body: String) -> Self {
        Self { status, headers: vec![("content-type", content_type.to_owned())], body, error: None }
    }

    pub fn empty(status: StatusCode) -> Self {
        Self { status, headers: Vec::new(), body: String::new(), error: None }
    }

    pub fn json(status: StatusCode, body: &Value) -> Self {
        Self::new(status, "application/json; charset=utf-8", body.to_string())
    }

    pub fn refusing(self, code: &str) -> Self {
        Self { error: Some(code.to_owned()), ..self }
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallKind {
    Read,
    Write,
    /// A request for a token or for the time.
    Auth,
}

/// A call to the cloud's API. Control calls are not recorded.
#[derive(Clone, Debug, Serialize)]
pub struct Call {
    /// When it arrived, by the real clock.
    pub time: Timestamp,
    pub method: String,
    /// With the query.
    pub path: String,
    /// On clouds that name the call in a header.
    pub action: Option<String>,
    pub body: String,
    pub kind: CallKind,
    /// The status that the cloud settled on, even if the answer was then held or lost. `None` until then.
    pub status: Option<u16>,
    /// Set if the call was refused, whatever the status: the cloud's code, or else the status as text.
    pub error: Option<String>,
    /// Whether a fault is holding the call now.
    pub held: bool,
}

impl Call {
    pub fn is_write(&self) -> bool {
        self.kind == CallKind::Write
    }

    /// Whether the cloud has answered, and not with a refusal.
    pub fn succeeded(&self) -> bool {
        self.status.is_some() && self.error.is_none()
    }
}
