//! A report as text. Every cell is escaped, whoever wrote it.

use std::collections::BTreeSet;
use std::io::{self, Write as _};

use cloudplug_api::IncidentStatus;
use cloudplug_model::text::{MESSAGE_BYTES, printable};
use cloudplug_model::{Cause, PurchaseRecord, Usage, Write};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde_json::json;
use tabwriter::TabWriter;

use super::report::{
    ClaimReport, Finding, GroupReport, Leader, PodReport, ProviderReport, StatusReport, condition,
};

/// A longer list ends with a count of the rest, which `-o json` has.
const MAX_LIST_LENGTH: usize = 20;

pub fn text(report: &StatusReport, now: Timestamp) -> io::Result<String> {
    let mut page = Page { text: String::new(), now };
    if report.findings.is_empty() {
        page.row(&["Nothing here stands in the way. For a pod that waits, run: cloudplug status pod/NAME"]);
    } else {
        page.row(&["What may stand in the way"]);
        page.findings(&report.findings);
    }
    if !report.dry_run.is_empty() {
        page.heading(&["What the dry run would have done"]);
        page.findings(&report.dry_run);
    }
    report.pod.iter().for_each(|pod| page.pod(pod));
    if let Some(Leader { namespace, holder, expires_at, expired }) = &report.leader {
        let state = match holder.as_ref().filter(|holder| !holder.is_empty()) {
            _ if *expired => format!("expired {}", ago(now, &Time(*expires_at))),
            Some(holder) => format!("is held by {holder}"),
            None => "has been given up".to_owned(),
        };
        page.heading(&[&format!("Lease {namespace}/cloudplug {state}")]);
    }
    report.providers.iter().for_each(|provider| page.provider(provider));
    if report.is_detailed {
        report.node_groups.iter().for_each(|group| page.group(group));
        report.node_claims.iter().for_each(|claim| page.claim(claim));
    } else {
        page.group_table(&report.node_groups);
        page.claim_table(&report.node_claims);
    }
    report.warnings.iter().for_each(|warning| page.heading(&[&format!("Warning: {warning}")]));

    let mut aligned = TabWriter::new(Vec::new()).padding(3);
    aligned.write_all(page.text.as_bytes())?;
    let aligned = aligned.into_inner().map_err(|error| io::Error::other(error.to_string()))?;
    String::from_utf8(aligned).map_err(io::Error::other)
}

struct Page {
    text: String,
    now: Timestamp,
}

impl Page {
    fn row(&mut self, cells: &[&str]) {
        let cells: Vec<_> = cells.iter().map(|cell| printable(cell, 3 * MESSAGE_BYTES)).collect();
        self.text += &(cells.join("\t") + "\n");
    }

    fn heading(&mut self, cells: &[&str]) {
        self.text.push('\n');
        self.row(cells);
    }

    fn field(&mut self, label: &str, values: impl IntoIterator<Item = String>) {
        let mut values = shortened(values).into_iter();
        self.row(&[&format!("  {label}"), values.next().as_deref().unwrap_or("none")]);
        values.for_each(|value| self.row(&["", &value]));
    }

    /// Each fix is given once, under the first finding that it is for.
    fn findings(&mut self, findings: &[Finding]) {
        let lines = findings.iter().map(|it| format!("{}: {}: {}", it.object, it.reason, it.message));
        let mut given = BTreeSet::new();
        for (index, line) in shortened(lines).iter().enumerate() {
            self.row(&[&format!("  - {line}")]);
            let fix = findings.get(index).filter(|_| index < MAX_LIST_LENGTH).and_then(|finding| finding.fix);
            if let Some(fix) = fix.filter(|fix| given.insert(*fix)) {
                self.row(&[&format!("    Fix: {fix}")]);
            }
        }
    }

    fn pod(&mut self, pod: &PodReport) {
        self.heading(&[&format!("Pod {}", pod.name)]);
        self.field("Node", pod.node.clone());
        self.field("Events", pod.events.clone());
        self.field("Groups that cannot run it", pod.unfit_groups.clone());
    }

    fn conditions(&mut self, conditions: &[Condition]) {
        let line = |it: &Condition| format!("{}={} ({}): {}", it.type_, it.status, it.reason, it.message);
        self.field("Conditions", conditions.iter().map(line));
    }

    fn provider(&mut self, provider: &ProviderReport) {
        let (now, activity) = (self.now, provider.activity.as_ref());
        self.heading(&[&format!("Provider {}", provider.name)]);
        let host = activity.map(|it| {
            let state = if provider.host_running { "running" } else { "NOT RUNNING" };
            let pod = it.pod.as_ref().map_or(String::new(), |pod| format!(" in {pod}"));
            format!("{state}; {}{pod} reported {}", it.version, ago(now, &it.reported_at))
        });
        self.field("Host", host);
        let plugin =
            provider.plugin.iter().map(|it| format!("{} {} (sha256 {:.12})", it.name, it.version, it.sha256));
        self.field("Plugin", plugin);
        let seen = activity.and_then(|it| it.autoscaler_seen_at.as_ref());
        self.field(
            "Cluster Autoscaler",
            [seen.map_or("has never called".to_owned(), |at| format!("called {}", ago(now, at)))],
        );
        if let Some(Usage { machines, cpus, gpus, hourly_cost, unpriced }) = provider.usage {
            let currency = provider.currency.as_ref().map_or(String::new(), |it| format!(" ({it})"));
            self.field("Machines", [format!("{machines}, with {cpus} CPUs and {gpus} GPUs")]);
            let priced = Some(hourly_cost).filter(|_| unpriced < machines || machines == 0);
            self.field(&format!("Hourly cost{currency}"), [cost(priced, Some(unpriced))]);
        }
        provider.budget.iter().for_each(|budget| self.field("Budget", [json!(budget).to_string()]));
        self.field("Last shortage", activity.and_then(|it| Some(incident(now, it.last_shortage.as_ref()?))));
        self.field("Last refusal", activity.and_then(|it| Some(incident(now, it.last_refusal.as_ref()?))));
        self.field("Last denial", activity.and_then(|it| Some(incident(now, it.last_denial.as_ref()?))));
        if let Some(catalog) = &provider.catalog {
            self.field("Offerings", [format!("{} of {} available", catalog.available, catalog.offerings)]);
        }
        if let Some(offerings) = &provider.unavailable_offerings {
            let lines = offerings.iter().map(|it| {
                format!("{} ({})", it.placement, it.shortage.as_deref().unwrap_or("says the catalog"))
            });
            self.field("Unavailable", lines);
        }
        self.conditions(&provider.conditions);
    }

    fn group(&mut self, group: &GroupReport) {
        let now = self.now;
        self.heading(&[&format!("NodeGroup {} ({}/{})", group.name, group.provider, group.group)]);
        let [size, ready, min, max] = [group.size, group.ready, group.min_size, group.max_size].map(number);
        self.field("Size", [format!("{size}, with {ready} Ready; minimum {min}, maximum {max}")]);
        group.placement.iter().for_each(|placement| self.field("Machines", [placement.to_string()]));
        self.field("Hourly cost", [cost(group.hourly_cost, group.unpriced)]);
        self.field("Read", group.read_at.as_ref().map(|at| ago(now, at)));
        let machines = group.pending_machines.iter().map(purchase);
        self.field("Pending writes", group.pending_writes.iter().map(write).chain(machines));
        self.field(
            "Last failure",
            group.last_failure.as_ref().map(|it| format!("first {}: {it}", ago(now, &it.since))),
        );
        self.conditions(&group.conditions);
    }

    fn claim(&mut self, claim: &ClaimReport) {
        self.heading(&[&format!("NodeClaim {}", claim.name)]);
        self.field("NodeClass", [claim.node_class.clone()]);
        self.field("Machine", claim.purchase.as_ref().map(purchase));
        self.field("Node", claim.node.clone());
        self.field("Hourly cost", [cost(claim.hourly_cost, None)]);
        self.conditions(&claim.conditions);
    }

    fn group_table(&mut self, groups: &[GroupReport]) {
        if !groups.is_empty() {
            self.heading(&["NODEGROUP", "SIZE", "READY", "MIN", "MAX", "STATUS", "PENDING WRITES", "COST/H"]);
        }
        for group in groups {
            let [size, ready, min, max] =
                [group.size, group.ready, group.min_size, group.max_size].map(number);
            let pending = (group.pending_writes.len() + group.pending_machines.len()).to_string();
            self.row(&[
                &group.name,
                &size,
                &ready,
                &min,
                &max,
                group.summary.as_deref().unwrap_or("-"),
                &pending,
                &cost(group.hourly_cost, group.unpriced),
            ]);
        }
    }

    fn claim_table(&mut self, claims: &[ClaimReport]) {
        if !claims.is_empty() {
            self.heading(&["NODECLAIM", "PROVIDER", "NODE", "STATUS", "COST/H"]);
        }
        for claim in claims {
            let ready = condition(&claim.conditions, "Ready").map(|ready| &*ready.reason);
            let status = if claim.deleted { Some("Deleted") } else { ready };
            let cost = cost(claim.hourly_cost, None);
            self.row(
                &[Some(&*claim.name), claim.provider.as_deref(), claim.node.as_deref(), status, Some(&cost)]
                    .map(|it| it.unwrap_or("-")),
            );
        }
    }
}

fn shortened(lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines = lines.into_iter();
    let mut shown: Vec<_> = lines.by_ref().take(MAX_LIST_LENGTH).collect();
    shown.extend(
        Some(lines.count()).filter(|rest| *rest > 0).map(|rest| format!("and {rest} more; see -o json")),
    );
    shown
}

fn number(number: Option<u32>) -> String {
    number.map_or("-".to_owned(), |number| number.to_string())
}

fn cost(hourly: Option<f64>, unpriced: Option<u32>) -> String {
    match (hourly, unpriced.filter(|count| *count > 0)) {
        (Some(cost), Some(count)) => format!("{cost}, and {count} unpriced"),
        (Some(cost), None) => cost.to_string(),
        (None, Some(count)) => format!("{count} unpriced"),
        (None, None) => "-".to_owned(),
    }
}

fn ago(now: Timestamp, time: &Time) -> String {
    match now.duration_since(time.0).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s ago"),
        seconds @ ..7200 => format!("{}m ago", seconds / 60),
        seconds @ ..172_800 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

fn incident(
    now: Timestamp,
    IncidentStatus { at, during, code, message, request_id, .. }: &IncidentStatus,
) -> String {
    let request = request_id.as_ref().map_or(String::new(), |id| format!(" (request {id})"));
    format!("{}, in {during}: {code}: {message}{request}", ago(now, at))
}

fn write(Write { kind, from, to, machines, stage, causes, .. }: &Write) -> String {
    let machines = if machines.is_empty() { String::new() } else { format!(" of {}", machines.join(", ")) };
    format!("{kind:?}{machines} from {from} to {to}: {stage:?}, asked by {}", Cause::requesters(causes))
}

fn purchase(PurchaseRecord { stage, placement, machine, leaving, .. }: &PurchaseRecord) -> String {
    let placement = placement.as_ref().map_or("no offering yet".to_owned(), ToString::to_string);
    let leaving = if *leaving { " and leaving" } else { "" };
    format!("{} ({placement}): {stage:?}{leaving}", machine.as_deref().unwrap_or("a machine"))
}
