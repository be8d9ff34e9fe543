//! The file that `--record` writes and `--replay` reads.
//!
//! An exchange has a `request`, and either a `response` or a `failure` with `kind`, `code` and `message`. A body has
//! one of the keys `json`, `text` and `base64`:
//!
//! ```json
//! {
//!   "request": {"method": "GET", "url": "http://127.0.0.1:8080/v1/types"},
//!   "response": {"status": 200, "headers": ["content-type: application/json"], "body": {"json": {"types": []}}}
//! }
//! ```

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cloudplug_model::{Failure, HttpRequest, HttpResponse};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Exchange, KINDS, kind_name};
use crate::{Error, file};

pub(super) const FORMAT: u64 = 1;
pub(super) const MAX_BYTES: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Recording {
    /// The version of the format.
    pub cloudplug_recording: u64,
    /// Only for the reader: a recording is there to be replayed to later versions.
    pub plugin: String,
    /// The run's keys and names were made from it.
    pub seed: String,
    /// The keys for which `host.secret` had a value. A replay gives 32 zeros for each.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub exposed: BTreeSet<String>,
    pub calls: Vec<RecordedCall>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RecordedCall {
    pub function: String,
    /// Which call of that function it was, from 1. Those that sent nothing are left out.
    pub turn: u32,
    pub exchanges: Vec<RecordedExchange>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RecordedExchange {
    request: RecordedRequest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    response: Option<RecordedResponse>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    failure: Option<RecordedFailure>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordedRequest {
    method: String,
    url: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    headers: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    body: Option<Body>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordedResponse {
    status: u16,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    headers: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    body: Option<Body>,
}

/// What the host told the plugin in place of a response.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RecordedFailure {
    kind: String,
    code: String,
    message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    retry_after_ms: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Body {
    Json(Value),
    Text(String),
    Base64(String),
}

/// What every format has.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    cloudplug_recording: u64,
}

impl Recording {
    pub fn is_at(path: &Path) -> bool {
        file::read_text(path, MAX_BYTES).is_ok_and(|text| serde_json::from_str::<Header>(&text).is_ok())
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = file::read_text(path, MAX_BYTES)?;
        let damaged =
            |error| Error::file(path, format!("it is not a recording: {error}; make one with --record"));
        match serde_json::from_str::<Header>(&text).map_err(damaged)?.cloudplug_recording {
            FORMAT => serde_json::from_str(&text).map_err(damaged),
            other => Err(Error::file(
                path,
                format!("it has format {other}, and this cloudplug reads {FORMAT}; record again"),
            )),
        }
    }
}

impl From<Exchange> for RecordedExchange {
    fn from(Exchange { request, outcome }: Exchange) -> Self {
        let lines =
            |headers: Vec<_>| headers.into_iter().map(|(name, value)| format!("{name}: {value}")).collect();
        let HttpRequest { method, url, headers, body } = request;
        Self {
            request: RecordedRequest { method, url, headers: lines(headers), body: Body::of(body) },
            failure: outcome.as_ref().err().map(|failure| RecordedFailure {
                kind: kind_name(failure.kind).into(),
                code: failure.code.clone(),
                message: failure.message.clone(),
                retry_after_ms: failure.retry_after.and_then(|wait| wait.as_millis().try_into().ok()),
            }),
            response: outcome.ok().map(|it| RecordedResponse {
                status: it.status,
                headers: lines(it.headers),
                body: Body::of(it.body),
            }),
        }
    }
}

impl TryFrom<RecordedExchange> for Exchange {
    type Error = String;

    fn try_from(RecordedExchange { request, response, failure }: RecordedExchange) -> Result<Self, String> {
        let outcome = match (response, failure) {
            (Some(RecordedResponse { status, headers, body }), None) => {
                Ok(HttpResponse { status, headers: pairs(&headers)?, body: Body::bytes(body)? })
            }
            (None, Some(RecordedFailure { kind, code, message, retry_after_ms })) => {
                let known = KINDS.iter().find(|(_, name)| *name == kind);
                let (kind, _) = known.ok_or(format!("{kind:?} is no kind of failure"))?;
                let retry_after = retry_after_ms.map(|ms| Duration::from_millis(ms.into()));
                Err(Failure { retry_after, ..Failure::new(*kind, &code, message) })
            }
            _ => return Err("an exchange needs either a response or a failure".into()),
        };
        let RecordedRequest { method, url, headers, body } = request;
        Ok(Self {
            request: HttpRequest { method, url, headers: pairs(&headers)?, body: Body::bytes(body)? },
            outcome,
        })
    }
}

fn pairs(headers: &[String]) -> Result<Vec<(String, String)>, String> {
    let pair = |line: &String| {
        let (name, value) = line.split_once(':').ok_or("write a header as `name: value`")?;
        Ok((name.to_lowercase(), value.strip_prefix(' ').unwrap_or(value).to_owned()))
    };
    headers.iter().map(pair).collect()
}

impl Body {
    /// JSON is stored as such only if that loses nothing but spaces and order: `1.10` must not become `1.1`.
    fn of(bytes: Vec<u8>) -> Option<Self> {
        let byte_counts = |text: &str| {
            let mut counts = [0usize; 256];
            text.bytes()
                .filter(|byte| !byte.is_ascii_whitespace())
                .for_each(|byte| counts[usize::from(byte)] += 1);
            counts
        };
        Some(match String::from_utf8(bytes) {
            Ok(text) if text.is_empty() => return None,
            Ok(text) => match serde_json::from_str::<Value>(&text) {
                Ok(json) if byte_counts(&json.to_string()) == byte_counts(&text) => Self::Json(json),
                _ => Self::Text(text),
            },
            Err(binary) => Self::Base64(BASE64_STANDARD.encode(binary.as_bytes())),
        })
    }

    fn bytes(body: Option<Self>) -> Result<Vec<u8>, String> {
        Ok(match body {
            None => Vec::new(),
            Some(Self::Json(json)) => json.to_string().into_bytes(),
            Some(Self::Text(text)) => text.into_bytes(),
            Some(Self::Base64(text)) => {
                BASE64_STANDARD.decode(text).map_err(|error| format!("a body is not base64: {error}"))?
            }
        })
    }
}
