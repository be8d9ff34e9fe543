//! Building failures. Each takes the cloud's own code, or one of the plugin's, and a message.

use crate::{Failure, FailureKind};

impl Failure {
    pub fn new(kind: FailureKind, code: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            kind,
            code: code.into(),
            message: message.into(),
            request_id: None,
            retry_after_ms: None,
            account_wide: false,
        }
    }

    /// The object named in the call is gone. Never for a wrong cluster or project.
    pub fn not_found(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(FailureKind::NotFound, code, message)
    }

    pub fn throttled(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(FailureKind::Throttled, code, message)
    }

    pub fn insufficient_capacity(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(FailureKind::InsufficientCapacity, code, message)
    }

    pub fn quota(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(FailureKind::Quota, code, message)
    }

    /// Nothing was changed. The host reads again and retries.
    pub fn conflict(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(FailureKind::Conflict, code, message)
    }

    pub fn unauthorized(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(FailureKind::Unauthorized, code, message)
    }

    pub fn invalid(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(FailureKind::Invalid, code, message)
    }

    pub fn unsupported(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(FailureKind::Unsupported, code, message)
    }

    /// The only kind after which a write may have happened.
    pub fn transient(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(FailureKind::Transient, code, message)
    }

    /// Refuses a machine or group that does not carry [`host::owner`](crate::host::owner).
    pub fn not_owned(what: impl AsRef<str>) -> Self {
        Self::invalid("NotOwned", format!("{} was not made by this Provider", what.as_ref()))
    }

    pub fn with_kind(self, kind: FailureKind) -> Self {
        Self { kind, ..self }
    }

    pub fn with_request_id(self, id: Option<impl Into<String>>) -> Self {
        Self { request_id: id.map(Into::into).filter(|id| !id.is_empty()), ..self }
    }

    pub fn with_retry_after_ms(self, retry_after_ms: Option<u32>) -> Self {
        Self { retry_after_ms, ..self }
    }

    /// It concerns the whole account, not just this group or offering.
    pub fn for_account(self) -> Self {
        Self { account_wide: true, ..self }
    }

    /// Puts what was being done before the message.
    pub fn context(self, what: impl AsRef<str>) -> Self {
        Self { message: format!("{}: {}", what.as_ref(), self.message), ..self }
    }

    /// Whether the host refused because the Provider has no grant for the call. Optional features degrade on it.
    pub fn is_not_granted(&self) -> bool {
        matches!(self.code.as_str(), "EgressDenied" | "ClusterDenied")
    }
}

impl FailureKind {
    /// What an HTTP status means when the cloud's own code says no more. A 404 is `Invalid`: only the plugin
    /// can tell a missing object from a wrong cluster.
    pub fn from_status(status: u16) -> Self {
        match status {
            401 | 403 => Self::Unauthorized,
            408 => Self::Transient,
            409 | 412 => Self::Conflict,
            429 => Self::Throttled,
            300..500 => Self::Invalid,
            _ => Self::Transient,
        }
    }
}
