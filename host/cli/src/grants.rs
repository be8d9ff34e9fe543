//! Words how a Provider's grants fall short of what its plugin asks for.

use cloudplug_controller::GrantReport;
use cloudplug_egress::{MissingGrant, missing_grants};
use cloudplug_model::{ClusterGrant, Grant, RequiredGrants};
use serde_json::json;

pub fn compare(egress: &[Grant], cluster: &ClusterGrant, asked: &RequiredGrants) -> GrantReport {
    let mut report = GrantReport::default();
    for MissingGrant { purpose, grant, misspelling } in missing_grants(egress, asked) {
        // JSON is YAML that fits on one line, so it can be pasted.
        let addition = format!("add to spec.egress: {}", json!(grant));
        match (misspelling, purpose) {
            (Some((granted, wanted)), _) => report.missing.push(format!(
                "A grant has `{granted}` where the plugin, with this config, needs `{wanted}`; correct the wrong one, or {addition}"
            )),
            (None, None) => report.missing.push(format!("The plugin lacks a grant; {addition}")),
            (None, Some(purpose)) => report.unavailable.push(purpose),
        }
    }
    let in_cluster = cluster.lacks(&asked.cluster);
    report
        .missing
        .extend(in_cluster.map(|it| format!("The plugin lacks a grant; add to spec.cluster: {}", json!(it))));
    let optional = asked.optional.iter().filter(|optional| cluster.lacks(&optional.cluster).is_some());
    report.unavailable.extend(optional.map(|optional| optional.purpose.clone()));
    report.unavailable.sort();
    report.unavailable.dedup();
    report
}
