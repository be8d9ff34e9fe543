//! All that lies between the plugin and egress.

mod cursor;
mod fault;
mod fault_injector;
mod fields;
mod player;
mod recorder;
mod recording;
mod redact;
#[cfg(test)]
mod tests;
mod transport;
mod xml;

use cloudplug_egress::scrub;
use cloudplug_model::{FailureKind, HttpRequest, HttpResponse, Outcome};

pub(crate) use self::cursor::next_page;
pub(crate) use self::fault::InjectedFault;
pub(crate) use self::fault_injector::{FaultInjector, FaultPlan, TrialRecord};
pub(crate) use self::fields::Fields;
pub(crate) use self::player::Player;
pub(crate) use self::transport::Transport;

#[derive(Clone)]
pub(crate) struct Exchange {
    pub request: HttpRequest,
    pub outcome: Outcome<HttpResponse>,
}

impl Exchange {
    /// Whether the cloud's answer holds this text, plain or escaped, as a page token's `=` often is.
    pub fn mentions(&self, text: &str) -> bool {
        let may_be_escaped = text.contains(['=', '+', '/', '&']);
        let holds = |bytes: &[u8]| {
            memchr::memmem::find(bytes, text.as_bytes()).is_some()
                || (may_be_escaped && scrub(bytes.into(), &[text]) != bytes)
        };
        self.outcome.as_ref().is_ok_and(|response| {
            holds(&response.body) || response.headers.iter().any(|(_, value)| holds(value.as_bytes()))
        })
    }
}

/// As the interface spells them.
const KINDS: [(FailureKind, &str); 9] = [
    (FailureKind::NotFound, "not-found"),
    (FailureKind::Throttled, "throttled"),
    (FailureKind::InsufficientCapacity, "insufficient-capacity"),
    (FailureKind::Quota, "quota"),
    (FailureKind::Conflict, "conflict"),
    (FailureKind::Unauthorized, "unauthorized"),
    (FailureKind::Invalid, "invalid"),
    (FailureKind::Unsupported, "unsupported"),
    (FailureKind::Transient, "transient"),
];

pub(crate) fn kind_name(kind: FailureKind) -> &'static str {
    KINDS.iter().find(|(known, _)| *known == kind).map_or(kind.as_str(), |(_, name)| name)
}

fn is_form(headers: &[(String, String)]) -> bool {
    headers
        .iter()
        .any(|(name, value)| name.eq_ignore_ascii_case("content-type") && value.contains("urlencoded"))
}

/// In lower case and without punctuation, so that `NextToken` and `next_token` are one name.
fn fold(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}
