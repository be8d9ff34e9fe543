//! Why a call to a cloud did not work.

use std::fmt;
use std::time::{Duration, SystemTime};

use crate::text;

pub type Outcome<T> = Result<T, Failure>;

/// Decides what the host does next. `wit/provider.wit` describes each case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    NotFound,
    Throttled,
    InsufficientCapacity,
    Quota,
    Conflict,
    Unauthorized,
    Invalid,
    Unsupported,
    /// The outcome is unknown.
    Transient,
}

impl FailureKind {
    /// A fixed word, safe as a condition's reason and as a metric label.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NotFound => "NotFound",
            Self::Throttled => "Throttled",
            Self::InsufficientCapacity => "InsufficientCapacity",
            Self::Quota => "Quota",
            Self::Conflict => "Conflict",
            Self::Unauthorized => "Unauthorized",
            Self::Invalid => "Invalid",
            Self::Unsupported => "Unsupported",
            Self::Transient => "Transient",
        }
    }

    /// The reverse of [`Self::as_str`].
    pub fn parse(word: &str) -> Option<Self> {
        use FailureKind::*;
        [
            NotFound,
            Throttled,
            InsufficientCapacity,
            Quota,
            Conflict,
            Unauthorized,
            Invalid,
            Unsupported,
            Transient,
        ]
        .into_iter()
        .find(|kind| kind.as_str() == word)
    }

    /// Whether another offering may succeed where this one failed.
    pub fn is_shortage(self) -> bool {
        matches!(self, Self::InsufficientCapacity | Self::Quota)
    }

    /// Whether a retry of the same call may succeed.
    pub fn is_retryable(self) -> bool {
        matches!(self, Self::Throttled | Self::Conflict | Self::Transient)
    }
}

/// A failed call. Its text is escaped and bounded, so it can go into logs, Events and status as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub kind: FailureKind,
    /// The cloud's own code, or the host's, such as `EgressDenied`.
    pub code: String,
    pub message: String,
    pub request_id: Option<String>,
    pub retry_after: Option<Duration>,
    /// It concerns the whole account, not just one group.
    pub account_wide: bool,
    /// The call sent a write that the cloud did not refuse. The host sets this, whatever the plugin says.
    pub after_write: bool,
}

impl Failure {
    /// The code of a request that no grant allows.
    pub const EGRESS_DENIED: &str = "EgressDenied";
    /// The code of a `cluster` call that no grant allows.
    pub const CLUSTER_DENIED: &str = "ClusterDenied";
    /// The code of a request whose Secret is missing or incomplete.
    pub const CREDENTIAL_MISSING: &str = "CredentialMissing";
    /// The code of a write that was not sent because the Provider is paused.
    pub const PAUSED: &str = "Paused";
    /// The code of a write that was not sent because the Provider is in a dry run.
    pub const DRY_RUN: &str = "DryRun";
    /// The code of a purchase that the Provider's budget has no room for.
    pub const BUDGET_EXCEEDED: &str = "BudgetExceeded";

    pub fn new(kind: FailureKind, code: &str, message: impl AsRef<str>) -> Self {
        Self {
            kind,
            code: text::printable(code, text::CODE_BYTES),
            message: text::printable(message.as_ref(), text::MESSAGE_BYTES),
            request_id: None,
            retry_after: None,
            account_wide: false,
            after_write: false,
        }
    }

    /// Whether the call may have changed something although it failed.
    pub fn is_in_doubt(&self) -> bool {
        self.kind == FailureKind::Transient || self.after_write
    }

    /// Whether the cloud lacks stock or quota. The Provider's own budget does not count.
    pub fn is_cloud_shortage(&self) -> bool {
        self.kind.is_shortage() && self.code != Self::BUDGET_EXCEEDED
    }

    /// The code, or the kind if there is no code.
    pub fn code_or_kind(&self) -> &str {
        if self.code.is_empty() { self.kind.as_str() } else { &self.code }
    }

    /// Whether the host itself denied the request. Editing the Provider or its Secret fixes that.
    pub fn is_denial(&self) -> bool {
        [Self::EGRESS_DENIED, Self::CLUSTER_DENIED, Self::CREDENTIAL_MISSING].contains(&self.code.as_str())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.code.is_empty() {
            write!(f, "{}: ", self.code)?;
        }
        f.write_str(&self.message)?;
        match &self.request_id {
            Some(id) => write!(f, " (request {id})"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Failure {}

/// A failure with its time and context, kept for the Provider's status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Incident {
    pub at: SystemTime,
    /// What the host was doing.
    pub during: String,
    pub failure: Failure,
}
