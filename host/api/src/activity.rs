use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the host has lately seen, for `cloudplug status`. It is written once a minute, and sooner for news.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    /// When the host wrote this. If that is minutes ago, no host is running.
    pub reported_at: Time,
    /// The host's pod, if it runs in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// The host's version.
    pub version: String,
    /// When Cluster Autoscaler last called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub autoscaler_seen_at: Option<Time>,
    /// The latest write that failed, of any group or claim. It stays here after it has passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_refusal: Option<IncidentStatus>,
    /// The cloud's latest lack of stock or quota. It stays here after it has passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_shortage: Option<IncidentStatus>,
    /// The latest request that the host refused the plugin. It stays here after it has been granted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_denial: Option<IncidentStatus>,
}

impl Activity {
    /// How often it is written while there is no news.
    pub const PERIOD: SignedDuration = SignedDuration::from_mins(1);
    /// How long a shortage counts. Cluster Autoscaler drops a refused increase at once, and may wait this long to retry.
    pub const SHORTAGE_LIFETIME: SignedDuration = SignedDuration::from_mins(30);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IncidentStatus {
    /// When it last happened.
    pub at: Time,
    /// The write or the plugin's function that met it.
    pub during: String,
    /// The kind of failure, such as Quota.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The cloud's own code, or the host's.
    pub code: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
}
