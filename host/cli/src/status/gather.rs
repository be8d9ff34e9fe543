//! Reads the objects that a name concerns.

use anyhow::{Context, bail};
use cloudplug_api::{
    Activity, CatalogStatus, NodeClaim, NodeClass, NodeGroup, Provider, PublishedCatalog, PublishedOffering,
};
use cloudplug_controller::{DecodeFault, Object, Query, purchase_of};
use cloudplug_model::text::{CODE_BYTES, printable};
use cloudplug_model::{PurchaseStage, names};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, Resource, ResourceExt};

use super::report::{ClaimReport, GroupReport, Leader, ProviderReport, StatusReport};

/// How late a host's report may be, to allow for a busy host and for clock skew.
const REPORT_GRACE: SignedDuration = SignedDuration::from_secs(45);

/// What the group or the claim that was named could buy.
#[derive(Default)]
struct OfferingScope {
    /// Its class's, if that has one.
    catalog: Option<CatalogStatus>,
    /// Empty for any.
    instance_types: Vec<String>,
}

pub async fn report(client: &Client, name: Option<&str>, now: Timestamp) -> anyhow::Result<StatusReport> {
    let (providers, groups, classes, claims) =
        tokio::join!(list::<Provider>(client), list::<NodeGroup>(client), list(client), list(client));
    let missing =
        "cloudplug is not installed in this cluster, which lacks its CRDs; check the kubeconfig's context";
    let (mut providers, mut groups) = (providers?.context(missing)?, groups?.context(missing)?);
    let mut report = StatusReport { leader: leader(client, now).await, ..StatusReport::default() };
    let classes: Vec<NodeClass> = optional(classes, &mut report.warnings).flatten().unwrap_or_default();
    let mut claims: Vec<NodeClaim> = optional(claims, &mut report.warnings).flatten().unwrap_or_default();

    let is_named = |other: &str| name.is_none_or(|name| name == other);
    let of_a_provider = name.is_none() || providers.iter().any(|provider| is_named(&provider.name_any()));
    groups.retain(|group| {
        [group.name_any(), group.spec.key().to_string(), group.spec.provider.clone()]
            .iter()
            .any(|it| is_named(it))
    });
    claims.retain(|claim| {
        let is_ours = name.is_none() && claim.spec.node_class_ref.group == NodeClass::group(&());
        is_ours
            || name == Some(&claim.name_any())
            || provider_of(claim, &classes).is_some_and(|it| is_named(&it))
    });
    let scope = if of_a_provider { OfferingScope::default() } else { scope(&groups, &claims, &classes) };
    report.warnings.extend(faults(&classes).chain(faults(&groups)).chain(faults(&claims)));
    report.is_detailed = !of_a_provider;
    report.node_groups = groups.into_iter().map(group).collect();
    report.node_claims = claims.into_iter().map(|it| claim(it, &classes)).collect();

    let used = report.node_groups.iter().map(|group| &group.provider);
    let used: Vec<_> = used.chain(report.node_claims.iter().flat_map(|claim| &claim.provider)).collect();
    providers.retain(|provider| is_named(&provider.name_any()) || used.contains(&&provider.name_any()));
    if let Some(name) = name
        && providers.is_empty()
        && report.node_groups.is_empty()
        && report.node_claims.is_empty()
    {
        let unread: String = report.warnings.iter().map(|it| format!(" ({})", printable(it, 512))).collect();
        let name = printable(name, 4 * CODE_BYTES);
        bail!("there is no Provider, NodeGroup or NodeClaim {name}{unread}; cloudplug status lists them all");
    }

    report.warnings.extend(faults(&providers));
    for provider in providers {
        let (name, status) = (provider.name_any(), provider.status.unwrap_or_default());
        let catalog = scope.catalog.clone().or(status.catalog);
        let unavailable_offerings = match &catalog {
            Some(catalog) => optional(unavailable(client, catalog, &scope).await, &mut report.warnings),
            None => None,
        };
        let host_running =
            status.activity.as_ref().is_some_and(|it| is_running(it, report.leader.as_ref(), now));
        report.providers.push(ProviderReport {
            name,
            host_running,
            plugin: status.plugin,
            activity: status.activity,
            usage: status.usage,
            budget: provider.spec.budget,
            currency: status.currency,
            machines: status.machines,
            catalog,
            unavailable_offerings,
            conditions: status.conditions,
        });
    }
    Ok(report)
}

/// The Lease tells of a dead host within seconds, but not every installation has one.
async fn leader(client: &Client, now: Timestamp) -> Option<Leader> {
    let leases = Query::<Lease>::all(client).fields("metadata.name=cloudplug").list().await.ok()?;
    let leader = |lease: Lease| {
        let (namespace, spec) = (lease.metadata.namespace?, lease.spec?);
        let term = SignedDuration::from_secs(spec.lease_duration_seconds?.into());
        let expires_at = spec.renew_time?.0.checked_add(term).ok()?;
        Some(Leader { namespace, holder: spec.holder_identity, expires_at, expired: expires_at < now })
    };
    leases.into_iter().filter_map(leader).max_by_key(|leader| leader.expires_at)
}

fn is_running(Activity { reported_at, .. }: &Activity, leader: Option<&Leader>, now: Timestamp) -> bool {
    // A report from after the Lease's end is that of a host that needs none.
    let has_lapsed = leader.is_some_and(|leader| leader.expired && reported_at.0 <= leader.expires_at);
    !has_lapsed && now.duration_since(reported_at.0) < Activity::PERIOD + REPORT_GRACE
}

/// None if the cluster has no such CRD.
async fn list<K: Object>(client: &Client) -> anyhow::Result<Option<Vec<K>>> {
    match Query::all(client).list_if_served().await {
        Ok(objects) => Ok(objects),
        Err(kube::Error::Api(status)) => bail!("cannot list {}: {}", K::plural(&()), status.message),
        Err(error) => Err(error).with_context(|| format!("cannot list {}", K::plural(&()))),
    }
}

fn faults<K: Object>(objects: &[K]) -> impl Iterator<Item = String> {
    objects.iter().filter_map(DecodeFault::of).map(|fault| fault.to_string())
}

/// Turns a failed read into a warning, so that a user with limited RBAC still gets the rest.
fn optional<T>(read: anyhow::Result<T>, warnings: &mut Vec<String>) -> Option<T> {
    read.map_err(|error| warnings.push(error.to_string())).ok()
}

fn class_of<'a>(claim: &NodeClaim, classes: &'a [NodeClass]) -> Option<&'a NodeClass> {
    let wanted = &claim.spec.node_class_ref;
    let serves = |class: &&NodeClass| {
        class.spec.serves.iter().any(|it| it.group == wanted.group && it.kind == wanted.kind)
    };
    let mut named = classes.iter().filter(|class| class.name_any() == wanted.name);
    if wanted.group == NodeClass::group(&()) { named.next() } else { named.chain(classes).find(serves) }
}

fn provider_of(claim: &NodeClaim, classes: &[NodeClass]) -> Option<String> {
    let recorded = purchase_of(claim).map(|(provider, _)| provider);
    recorded.or_else(|| Some(class_of(claim, classes)?.spec.provider.clone()))
}

fn scope(groups: &[NodeGroup], claims: &[NodeClaim], classes: &[NodeClass]) -> OfferingScope {
    let (class, instance_types) = match (groups, claims) {
        ([group], []) => match &group.spec.template {
            Some(template) => {
                let class = classes.iter().find(|class| class.metadata.name == template.node_class);
                (class, template.instance_types.clone())
            }
            None => {
                let placement = group.status.iter().flat_map(|status| &status.placement);
                (None, placement.map(|placement| placement.instance_type.clone()).collect())
            }
        },
        ([], [claim]) => {
            let listed = claim
                .spec
                .requirements
                .iter()
                .filter(|it| it.key == names::INSTANCE_TYPE && it.operator == "In");
            (class_of(claim, classes), listed.flat_map(|it| it.values.clone()).collect())
        }
        _ => (None, Vec::new()),
    };
    OfferingScope { catalog: class.and_then(|class| class.status.clone()?.catalog), instance_types }
}

/// Those that the cloud has lately failed to deliver come first.
async fn unavailable(
    client: &Client,
    CatalogStatus { namespace, config_map, offerings, available, .. }: &CatalogStatus,
    OfferingScope { instance_types, .. }: &OfferingScope,
) -> anyhow::Result<Vec<PublishedOffering>> {
    if offerings == available {
        return Ok(Vec::new());
    }
    let unreadable =
        || format!("cannot read the offerings; that takes get on ConfigMap {namespace}/{config_map}");
    let stored = Api::<ConfigMap>::namespaced(client.clone(), namespace).get(config_map).await;
    let mut all =
        PublishedCatalog::unpack(&stored.with_context(unreadable)?).with_context(unreadable)?.offerings();
    let is_wanted = |name: &str| {
        instance_types.is_empty() || instance_types.iter().any(|it| it.eq_ignore_ascii_case(name))
    };
    all.retain(|offering| !offering.available && is_wanted(&offering.placement.instance_type));
    all.sort_by_key(|offering| offering.shortage.is_none());
    Ok(all)
}

fn group(group: NodeGroup) -> GroupReport {
    let (name, spec, status) = (group.name_any(), group.spec, group.status.unwrap_or_default());
    let mut pending_machines = status.slots.unwrap_or_default().purchases;
    pending_machines.retain(|purchase| purchase.leaving || purchase.stage != PurchaseStage::Running);
    GroupReport {
        name,
        provider: spec.provider,
        group: spec.group,
        size: status.replicas,
        ready: status.ready,
        min_size: status.min_size,
        max_size: status.max_size,
        pinned: spec.replicas,
        placement: status.placement,
        hourly_cost: status.hourly_cost,
        unpriced: status.unpriced,
        template: status.node_template,
        summary: status.summary,
        read_at: status.read_at,
        pending_writes: status.journal.unwrap_or_default().writes,
        pending_machines,
        last_failure: status.last_failure,
        conditions: status.conditions,
    }
}

fn claim(claim: NodeClaim, classes: &[NodeClass]) -> ClaimReport {
    let status = claim.status.clone().unwrap_or_default();
    ClaimReport {
        name: claim.name_any(),
        provider: provider_of(&claim, classes),
        purchase: purchase_of(&claim).map(|(_, purchase)| purchase),
        hourly_cost: claim.hourly_cost(),
        deleted: claim.metadata.deletion_timestamp.is_some(),
        node_class: claim.spec.node_class_ref.name,
        node: status.node_name,
        conditions: status.conditions,
    }
}
