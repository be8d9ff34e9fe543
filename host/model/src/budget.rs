//! What a Provider may spend, and what it does. The comments here are the CRD's documentation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Caps on all of the Provider's groups and claims together, with purchases in flight counted. Nothing is bought
/// above a cap, and nothing is deleted to meet one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderBudget {
    /// The most machines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 1_000_000))]
    pub machines: Option<u32>,
    /// The most CPUs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 1_000_000_000))]
    pub cpus: Option<u32>,
    /// The most GPUs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 1_000_000_000))]
    pub gpus: Option<u32>,
    /// The highest cost for an hour, in the cloud's own currency. With it, a machine with no price is never bought.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub hourly_cost: Option<f64>,
}

/// What runs or has been ordered. Machines that are being deleted do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    /// How many machines there are.
    pub machines: u32,
    /// Their CPUs.
    pub cpus: f64,
    /// Their GPUs.
    pub gpus: f64,
    /// What those with a price cost for an hour, at the catalog's prices.
    pub hourly_cost: f64,
    /// How many have no price in the catalog, and so are not in `hourlyCost`.
    pub unpriced: u32,
}
