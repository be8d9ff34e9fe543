//! Narrows a report to what concerns one pod.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use cloudplug_model::names::is_subdomain;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client, ResourceExt};
use serde_json::Value;

use super::report::{Finding, PodReport, StatusReport, condition};
use super::{findings, fit};

/// Also sets the report's findings: first the pod's own, and then those of whatever could give it a Node.
pub async fn narrow(
    client: &Client,
    namespace: Option<&str>,
    name: &str,
    report: &mut StatusReport,
) -> anyhow::Result<()> {
    let namespace = namespace.unwrap_or(client.default_namespace());
    ensure!(
        is_subdomain(name) && is_subdomain(namespace),
        "give the pod as pod/NAME, and its namespace with -n"
    );
    let pod = Api::<Pod>::namespaced(client.clone(), namespace)
        .get_opt(name)
        .await
        .context("cannot read the pod")?;
    let pod = pod.with_context(|| {
        format!("there is no pod {name} in namespace {namespace}; give its namespace with -n")
    })?;
    let spec = pod.spec.clone().unwrap_or_default();

    let mut unfit_groups = Vec::new();
    report.node_groups.retain(|group| {
        let misfit = group.template.as_ref().and_then(|template| fit::misfit(&spec, template));
        unfit_groups.extend(misfit.as_ref().map(|why| format!("{}: {why}", group.name)));
        misfit.is_none()
    });
    report.node_claims.retain(|claim| {
        !claim.deleted && condition(&claim.conditions, "Ready").is_none_or(|it| it.status != "True")
    });
    let pools = node_pools(client).await;
    // A group that has not been read yet may still turn out to fit.
    if pools.is_empty() && !report.node_groups.is_empty() {
        report
            .providers
            .retain(|provider| report.node_groups.iter().any(|group| group.provider == provider.name));
    }

    let object = format!("Pod {namespace}/{name}");
    let own = |reason, message: String| Finding::new(&object, reason, &message);
    let gates = Vec::from_iter(spec.scheduling_gates.iter().flatten().map(|gate| &*gate.name)).join(", ");
    report.findings = match (&spec.node_name, unfit_groups.first()) {
        (Some(node), _) => vec![own(
            "Scheduled",
            format!("it has Node {node}; if it does not run, see kubectl describe pod"),
        )],
        _ if !gates.is_empty() => vec![own(
            "SchedulingGated",
            format!("no Node is bought for it until its gates are removed: {gates}"),
        )],
        (None, Some(example)) if report.node_groups.is_empty() && pools.is_empty() => {
            let message = format!(
                "no group's Nodes could run it ({example}); change the pod, or add a group that fits"
            );
            [own("NoGroupFits", message)].into_iter().chain(findings::of(report)).collect()
        }
        (None, _) => findings::of(report).into_iter().chain(pools.iter().filter_map(of_node_pool)).collect(),
    };
    let events = events(client, &pod)
        .await
        .map_err(|error| report.warnings.push(format!("{error:#}")))
        .unwrap_or_default();
    if report.findings.is_empty() {
        let message = "nothing in cloudplug holds a Node back; its Events below have the scheduler's and the autoscaler's word";
        report.findings.push(own("Unscheduled", message.into()));
    }
    report.pod =
        Some(PodReport { name: format!("{namespace}/{name}"), node: spec.node_name, events, unfit_groups });
    Ok(())
}

/// Empty without Karpenter.
async fn node_pools(client: &Client) -> Vec<DynamicObject> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("karpenter.sh", "v1", "NodePool"));
    let listed = Api::<DynamicObject>::all_with(client.clone(), &resource).list(&ListParams::default()).await;
    listed.map(|list| list.items).unwrap_or_default()
}

fn of_node_pool(pool: &DynamicObject) -> Option<Finding> {
    let conditions = pool.data["status"]["conditions"].as_array()?;
    let failing = conditions.iter().find(|it| it["status"] == "False" && it["type"] != "Ready")?;
    let text = |key| failing.get(key).and_then(Value::as_str).unwrap_or_default();
    Some(Finding::new(&format!("NodePool {}", pool.name_any()), text("reason"), text("message")))
}

/// The latest from each component.
async fn events(client: &Client, pod: &Pod) -> anyhow::Result<Vec<String>> {
    let api = Api::<Event>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
    let about =
        ListParams::default().fields(&format!("involvedObject.uid={}", pod.uid().unwrap_or_default()));
    let mut events = api.list(&about).await.context("cannot list the pod's Events")?.items;
    events.sort_by_key(|event| event.last_timestamp.clone().or(event.creation_timestamp()));
    let latest = events.into_iter().map(|event| {
        let source = event
            .reporting_component
            .filter(|name| !name.is_empty())
            .or(event.source.and_then(|it| it.component));
        (
            source.unwrap_or_default(),
            format!("{}: {}", event.reason.unwrap_or_default(), event.message.unwrap_or_default()),
        )
    });
    Ok(BTreeMap::from_iter(latest).into_iter().map(|(source, text)| format!("{source}: {text}")).collect())
}
