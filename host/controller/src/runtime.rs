//! What the controller needs of whatever runs plugins.

use std::fmt::Display;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use cloudplug_model::{Cloud, Cluster, ClusterGrant, Grant, Info, Limits, Outcome, PauseGate, Secrets, text};
use cloudplug_supply::SupplyError;

#[async_trait]
pub trait Runtime: Send + Sync {
    fn provider_runtime(&self, provider: &str, secrets: Arc<dyn Secrets>) -> Arc<dyn ProviderRuntime>;

    /// Makes a later [`ProviderRuntime::load`] of this plugin quick, and runs none of it.
    async fn compile(&self, plugin: Bytes, sha256: Option<String>) -> Result<(), Rejection>;
}

/// The runtime of one Provider. All its revisions share its rate limits and tokens.
#[async_trait]
pub trait ProviderRuntime: Send + Sync {
    /// From now on, no revision may reach more than this.
    fn limit_egress(&self, grants: &[Grant]);

    /// While it is paused, no revision sends a write, not even in a call that has begun.
    fn pause_gate(&self) -> &PauseGate;

    /// Compiles and checks a plugin, plain or gzipped. It reaches nothing until it is called.
    async fn load(&self, plugin: Bytes, setup: RevisionSetup) -> Result<Loaded, Rejection>;
}

pub struct RevisionSetup {
    /// The digest that the component must have.
    pub sha256: Option<String>,
    pub owner: String,
    pub config: serde_json::Value,
    pub egress: Vec<Grant>,
    pub cluster_grant: ClusterGrant,
    pub cluster: Arc<dyn Cluster>,
    pub limits: Limits,
}

pub struct Loaded {
    /// Of the component, not of its gzip.
    pub sha256: String,
    pub info: Info,
    pub cloud: Arc<dyn Cloud>,
    /// None if the plugin does not say which grants it needs.
    pub grants: Option<Outcome<GrantReport>>,
}

/// How a revision's grants compare with those that its plugin asks for.
#[derive(Clone, Debug, Default)]
pub struct GrantReport {
    /// Each grant that is needed and lacking, or misspelt, with its fix.
    pub missing: Vec<String>,
    /// The features that lack an optional grant.
    pub unavailable: Vec<String>,
}

/// Why a revision may not serve, in the terms of a condition.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Rejection {
    pub reason: RejectionReason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RejectionReason {
    HostError,
    InvalidSpec,
    InvalidGrant,
    InvalidPullSecret,
    Undecodable,
    PluginMissing,
    PluginAmbiguous,
    PartMissing,
    TooLarge,
    Damaged,
    DigestMismatch,
    RegistryUnavailable,
    LastGoodLost,
    NotSynced,
    TrialFailed,
    LosesMachines,
    /// A reason of the registry client, the loader or the sandbox, which is only reported.
    Other(&'static str),
}

impl RejectionReason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::HostError => "HostError",
            Self::InvalidSpec => "InvalidSpec",
            Self::InvalidGrant => "InvalidGrant",
            Self::InvalidPullSecret => "InvalidPullSecret",
            Self::Undecodable => "Undecodable",
            Self::PluginMissing => "PluginMissing",
            Self::PluginAmbiguous => "PluginAmbiguous",
            Self::PartMissing => "PartMissing",
            Self::TooLarge => "TooLarge",
            Self::Damaged => "Damaged",
            Self::DigestMismatch => "DigestMismatch",
            Self::RegistryUnavailable => "RegistryUnavailable",
            Self::LastGoodLost => "LastGoodLost",
            Self::NotSynced => "NotSynced",
            Self::TrialFailed => "TrialFailed",
            Self::LosesMachines => "LosesMachines",
            Self::Other(reason) => reason,
        }
    }
}

impl Rejection {
    pub fn new(reason: RejectionReason, cause: impl ToString) -> Self {
        Self { reason, message: text::printable(&cause.to_string(), 2 * text::MESSAGE_BYTES) }
    }

    /// Names the object that the message is about.
    pub(crate) fn about(self, object: impl Display) -> Self {
        Self::new(self.reason, format!("{object}: {self}"))
    }
}

impl From<SupplyError> for Rejection {
    fn from(error: SupplyError) -> Self {
        let reason = match error {
            SupplyError::Unreachable { .. } | SupplyError::Misbehaved(_) => {
                RejectionReason::RegistryUnavailable
            }
            _ => RejectionReason::Other(error.reason()),
        };
        Self::new(reason, error)
    }
}
