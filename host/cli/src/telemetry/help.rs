//! Every metric, with its labels and its HELP text. Users' alerts depend on these names, so none may change.

use metrics::{describe_counter, describe_gauge, describe_histogram};

/// A name, its labels, and what it means.
type Metric = (&'static str, &'static str, &'static str);

pub const METRICS: [(&str, &[Metric]); 3] =
    [("gauge", GAUGES), ("counter", COUNTERS), ("histogram", HISTOGRAMS)];

#[rustfmt::skip]
const GAUGES: &[Metric] = &[
    ("cloudplug_build_info", "version", "Always 1. The label is the host's version."),
    ("cloudplug_leader", "", "1 on the host that serves, and 0 on a standby."),
    ("cloudplug_provider_ready", "provider", "1 if a plugin serves and its latest listing of the groups succeeded."),
    ("cloudplug_provider_paused", "provider", "1 while the Provider is paused."),
    ("cloudplug_provider_dry_run", "provider", "1 while the Provider is in a dry run."),
    ("cloudplug_plugin_loaded", "provider", "1 if the wanted revision serves, and 0 while it is loading or refused."),
    ("cloudplug_grants_missing", "provider", "Grants that the serving plugin needs and lacks, or that are misspelt."),
    ("cloudplug_machines", "provider", "Machines of all groups and claims, running or on order."),
    ("cloudplug_cpus", "provider", "Those machines' CPUs."),
    ("cloudplug_gpus", "provider", "Those machines' GPUs."),
    ("cloudplug_hourly_cost", "provider", "What the machines with a price cost for an hour, in the cloud's currency."),
    ("cloudplug_unpriced_machines", "provider", "Machines with no price in the catalog, which are in no cost."),
    ("cloudplug_group_hourly_cost", "provider, nodegroup", "A NodeGroup's status.hourlyCost."),
    ("cloudplug_claim_hourly_cost", "provider, nodeclaim", "The hourly price at which a NodeClaim's machine was bought."),
    ("cloudplug_budget_reached", "provider", "1 if the budget has refused a purchase and has had no more room since, or is below what is in use."),
    ("cloudplug_groups", "provider", "Groups that the plugin lists or the host builds."),
    ("cloudplug_groups_failing", "provider", "Groups in which a write or a machine is failing."),
    ("cloudplug_groups_held", "provider, reason", "Groups that Cluster Autoscaler may not change."),
    ("cloudplug_groups_at_maximum", "provider", "Autoscaled groups that have reached their maximum."),
    ("cloudplug_drains_blocked", "provider", "Groups and NodeClaims whose drain is held by a pod or a disruption budget."),
    ("cloudplug_target_machines", "provider", "The sum of the groups' targets, with every acknowledged write applied."),
    ("cloudplug_ready_machines", "provider", "Machines of the groups that have a Ready Node and are not leaving."),
    ("cloudplug_pending_writes", "provider", "Writes that were acknowledged and that the cloud does not show yet."),
    ("cloudplug_snapshot_age_seconds", "provider", "Time since the least recently read group was read."),
    ("cloudplug_catalog_age_seconds", "provider", "Time since the offerings were read."),
    ("cloudplug_offerings", "provider", "Offerings in the Provider's catalog."),
    ("cloudplug_offerings_available", "provider", "Offerings that can be bought now."),
    ("cloudplug_offerings_short", "provider", "Offerings that the cloud has lately failed to deliver, for lack of stock or quota."),
    ("cloudplug_last_shortage_timestamp_seconds", "provider, kind", "When the cloud last refused a machine for lack of quota or stock, in Unix time, or 0."),
    ("cloudplug_unclaimed_machines", "provider", "Machines with the Provider's owner mark that are not known to be this cluster's."),
    ("cloudplug_deletions_held", "provider", "Automatic deletions that wait for confirmation, because too many are due at once."),
    ("cloudplug_claims", "provider, state", "NodeClaims, by how far they have got."),
    ("cloudplug_pending_claim_age_seconds", "provider", "The age of the oldest NodeClaim that has not become Ready, or 0."),
];

#[rustfmt::skip]
const COUNTERS: &[Metric] = &[
    ("cloudplug_refreshes_total", "provider, outcome", "Listings of the groups."),
    ("cloudplug_writes_total", "provider, kind, outcome", "Writes that were sent, retries included."),
    ("cloudplug_operations_total", "provider, kind, outcome", "Writes that the cloud finished later, by how they ended."),
    ("cloudplug_swaps_total", "provider", "Revisions that replaced another."),
    ("cloudplug_swaps_refused_total", "provider", "Times that the wanted revision could not be fetched or was refused, retries excluded."),
    ("cloudplug_plugin_calls_total", "provider, function, outcome", "Calls into the sandbox."),
    ("cloudplug_cloud_requests_total", "provider, status", "HTTP requests to the cloud and its token issuer."),
    ("cloudplug_cloud_throttled_total", "provider", "Answers that told the host to slow down."),
    ("cloudplug_egress_denied_total", "provider", "Requests that no grant allowed."),
    ("cloudplug_grpc_requests_total", "method, outcome", "Cluster Autoscaler's calls."),
];

#[rustfmt::skip]
const HISTOGRAMS: &[Metric] = &[
    ("cloudplug_plugin_call_seconds", "provider, function", "The wall time of a call into the sandbox, with its requests."),
    ("cloudplug_plugin_wait_seconds", "provider", "How long a call queued for one of the plugin's concurrent calls."),
    ("cloudplug_cloud_request_seconds", "provider", "Time until the cloud began its answer, or the request failed."),
    ("cloudplug_cloud_wait_seconds", "provider", "How long a request queued for its grant's rate limit, or because the cloud said to."),
    ("cloudplug_grpc_request_seconds", "method", "Time to journal and answer a call that changes a group."),
];

/// The labels that have a closed set of values.
#[rustfmt::skip]
pub const LABELS: &[[&str; 2]] = &[
    ["`kind` of a write", "`Increase`, `Cancel`, `Remove`, `Discard`, `CreateGroup`, `DeleteGroup`, `CreateMachine`, `DeleteMachine`"],
    ["`kind` of a shortage", "`Quota`, `InsufficientCapacity`"],
    ["`outcome`", "`Ok`, `NotFound`, `Throttled`, `InsufficientCapacity`, `Quota`, `Conflict`, `Unauthorized`, `Invalid`, `Unsupported`, `Transient`"],
    ["`outcome` of a plugin call", "Also `Denied`, `Cancelled`, `PluginTrapped`, `InvalidAnswer`, `MemoryLimit`, `CpuLimit`, `CallTimeout`, `HostCallLimit`"],
    ["`outcome` of a gRPC call", "`Ok`, `Refused`, `NotFound`, `Unavailable`, `Unimplemented`"],
    ["`status`", "The HTTP status, `other` from 600 up, or `error` for no response"],
    ["`reason`", "`Paused`, `DryRun`, `Frozen`, `Unreadable`, `Pinned`"],
    ["`state`", "`Launching`, `Registering`, `Initializing`, `Ready`, `Terminating`"],
];

pub fn describe_metrics() {
    GAUGES.iter().for_each(|(name, _, help)| describe_gauge!(*name, *help));
    COUNTERS.iter().for_each(|(name, _, help)| describe_counter!(*name, *help));
    HISTOGRAMS.iter().for_each(|(name, _, help)| describe_histogram!(*name, *help));
}
