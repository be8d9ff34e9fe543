//! What the network, a proxy or a gateway can do to a request to any cloud.

use std::fmt;

use cloudplug_model::{Failure, FailureKind, HttpResponse, Outcome};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum InjectedFault {
    NoAnswer,
    ServerError,
    Throttled,
    Unauthorized,
    ProxyNotFound,
    CutShort,
}

impl InjectedFault {
    pub const ALL: [Self; 6] = [
        Self::NoAnswer,
        Self::ServerError,
        Self::Throttled,
        Self::Unauthorized,
        Self::ProxyNotFound,
        Self::CutShort,
    ];

    /// `real` is what the cloud answered to this request, or else to one like it.
    pub(super) fn outcome(self, real: Option<&HttpResponse>) -> Outcome<HttpResponse> {
        let page = |title: &str| ("text/html", format!("<html><body><h1>{title}</h1></body></html>"));
        let (status, (content_type, body)) = match self {
            Self::NoAnswer => return Err(Failure::new(FailureKind::Transient, "NoAnswer", "no answer came")),
            Self::ServerError => (502, page("Bad Gateway")),
            Self::Throttled => (429, page("Too Many Requests")),
            Self::Unauthorized => (401, page("Unauthorized")),
            Self::ProxyNotFound => (404, page("Not Found")),
            Self::CutShort => match real.and_then(first_half) {
                Some(half) => return Ok(half),
                None => (200, ("application/json", r#"{"items": [{"id": "#.into())),
            },
        };
        let mut headers = vec![("content-type".into(), content_type.into())];
        headers.extend((self == Self::Throttled).then(|| ("retry-after".into(), "7".into())));
        Ok(HttpResponse { status, headers, body: body.into_bytes() })
    }

    /// Whether an SDK, left to its defaults, sends the request again.
    pub(super) fn invites_retry(self) -> bool {
        matches!(self, Self::NoAnswer | Self::ServerError | Self::Throttled)
    }
}

/// Of a success in JSON or XML, in which the cut can be seen.
fn first_half(real: &HttpResponse) -> Option<HttpResponse> {
    let body = real.body.trim_ascii();
    let middle = match body.first().filter(|_| (200..300).contains(&real.status))? {
        b'{' | b'[' => body.len() / 2,
        // An XML declaration by itself is an empty answer to some parsers, so the cut comes within the root.
        b'<' => {
            let root =
                body.windows(2).position(|pair| matches!(pair, [b'<', next] if !b"?!".contains(next)))?;
            root.midpoint(body.len())
        }
        _ => return None,
    };
    let headers = real.headers.iter().filter(|(name, _)| !name.eq_ignore_ascii_case("content-length"));
    Some(HttpResponse { status: 200, headers: headers.cloned().collect(), body: body.get(..middle)?.into() })
}

impl fmt::Display for InjectedFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoAnswer => "no answer",
            Self::ServerError => "a gateway's 502 page",
            Self::Throttled => "a gateway's 429 page",
            Self::Unauthorized => "a gateway's 401 page",
            Self::ProxyNotFound => "a proxy's 404 page",
            Self::CutShort => "a 200 whose body is cut short",
        })
    }
}
