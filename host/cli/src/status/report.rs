//! What `cloudplug status` knows. This is also its JSON.

use cloudplug_api::{Activity, CatalogStatus, FailureStatus, NodeTemplate, PluginStatus, PublishedOffering};
use cloudplug_model::{Placement, ProviderBudget, PurchaseRecord, Usage, Write};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::Serialize;

use super::fixes;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusReport {
    /// What stands in the way, or may, the most basic first.
    pub findings: Vec<Finding>,
    /// What would have been done without the dry run.
    pub dry_run: Vec<Finding>,
    /// Set if a pod was asked about.
    pub pod: Option<PodReport>,
    /// None if the hosts elect no leader, or their Lease may not be read.
    pub leader: Option<Leader>,
    pub providers: Vec<ProviderReport>,
    pub node_groups: Vec<GroupReport>,
    pub node_claims: Vec<ClaimReport>,
    /// What could not be read.
    pub warnings: Vec<String>,
    /// One group or claim was asked about, so it is printed in full.
    #[serde(skip)]
    pub is_detailed: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Leader {
    pub namespace: String,
    pub holder: Option<String>,
    /// When the Lease ends, unless it is renewed.
    pub expires_at: Timestamp,
    pub expired: bool,
}

#[derive(Serialize)]
pub struct Finding {
    /// Such as `NodeGroup prod-workers`.
    pub object: String,
    pub reason: String,
    pub message: String,
    /// None if the message says what to do.
    pub fix: Option<&'static str>,
}

impl Finding {
    pub fn new(object: &str, reason: &str, message: &str) -> Self {
        let message = message.strip_prefix(&format!("{reason}: ")).unwrap_or(message);
        Self { object: object.into(), reason: reason.into(), message: message.into(), fix: fixes::of(reason) }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodReport {
    /// As `NAMESPACE/NAME`.
    pub name: String,
    pub node: Option<String>,
    /// The latest Event from the scheduler and from each autoscaler.
    pub events: Vec<String>,
    /// Each group whose next Node could not run it, with the reason.
    pub unfit_groups: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProviderReport {
    pub name: String,
    /// If not, all else is as a host last left it.
    pub host_running: bool,
    pub plugin: Option<PluginStatus>,
    pub activity: Option<Activity>,
    pub usage: Option<Usage>,
    pub budget: Option<ProviderBudget>,
    pub currency: Option<String>,
    pub machines: Option<cloudplug_api::MachinesStatus>,
    pub catalog: Option<CatalogStatus>,
    /// For a group or a claim, only those that it could use. None if the catalog cannot be read.
    pub unavailable_offerings: Option<Vec<PublishedOffering>>,
    pub conditions: Vec<Condition>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupReport {
    pub name: String,
    pub provider: String,
    pub group: String,
    pub size: Option<u32>,
    pub ready: Option<u32>,
    pub min_size: Option<u32>,
    pub max_size: Option<u32>,
    pub pinned: Option<u32>,
    pub placement: Option<Placement>,
    pub hourly_cost: Option<f64>,
    pub unpriced: Option<u32>,
    #[serde(skip)]
    pub template: Option<NodeTemplate>,
    pub summary: Option<String>,
    pub read_at: Option<Time>,
    pub pending_writes: Vec<Write>,
    /// Of a group that the host builds, the machines that are coming or going.
    pub pending_machines: Vec<PurchaseRecord>,
    pub last_failure: Option<FailureStatus>,
    pub conditions: Vec<Condition>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimReport {
    pub name: String,
    /// None if no NodeClass serves it.
    pub provider: Option<String>,
    pub node_class: String,
    pub node: Option<String>,
    pub hourly_cost: Option<f64>,
    pub deleted: bool,
    pub purchase: Option<PurchaseRecord>,
    pub conditions: Vec<Condition>,
}

pub fn condition<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == kind)
}
