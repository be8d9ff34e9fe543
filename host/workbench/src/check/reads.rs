//! The rules that can be tried without changing anything.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use cloudplug_model::{Group, Machine, NodeShape, Outcome};
use parking_lot::Mutex;
use tracing::instrument::WithSubscriber;
use tracing::{Level, Metadata, info};
use tracing_subscriber::layer::SubscriberExt;

use super::context::{CheckContext, CheckResult, ended};
use super::faults;
use super::rules::{EXAMPLE, OWNERSHIP, PROBE, STABLE_IDS, VALID_SHAPES};
use crate::call::PluginCall;
use crate::client::PluginClient;
use crate::http::{FaultPlan, InjectedFault};
use crate::{Lines, requested};

/// The most groups, and the most machines, that are read one by one, so that a large account is checked in
/// bounded time.
const MAX_READ: usize = 10;

/// Returns the plugin's settle time, unless it cannot reach its cloud at all.
pub(super) async fn all(context: &CheckContext<'_>) -> Option<Duration> {
    let workbench = context.workbench;
    let problem = requested(&workbench.plugin.info().example).err();
    context.verify(EXAMPLE, problem.is_none(), || format!("in the example, {}", problem.unwrap_or_default()));

    info!("reading, as the owner {}", workbench.owner);
    let client = context.client(&workbench.owner).ok()?;
    let traits = context
        .expect("probe", context.retry_budget().briefly().retry(async || client.probe().await).await)
        .ok()?;
    context.saw_write_blockers(&traits.write_blockers);
    let _ = probe(context).await;
    let capabilities = workbench.plugin.capabilities();
    if capabilities.catalog {
        let _ = catalog(context, &client).await;
    }
    if capabilities.groups {
        let _ = groups(context, &client, &workbench.owner).await;
    }
    if capabilities.machines {
        let count = machines(context, &client, &workbench.owner).await.unwrap_or(0);
        let _ = owns_nothing(context, count).await;
    }
    if capabilities.notices {
        let _ = notices(context, &client).await;
    }
    Some(traits.settle)
}

async fn probe(context: &CheckContext<'_>) -> CheckResult {
    if !context.workbench.manifest.spec.revision.egress.is_empty() {
        let client = context.client(&context.workbench.owner)?;
        let (outcome, _) =
            client.injector.under(FaultPlan::SpoilAll(InjectedFault::Unauthorized), client.probe()).await;
        context.verify(PROBE, outcome.is_err(), || {
            format!("with a 401 for every request, probe {}", ended(&outcome))
        });
    }
    faults::try_read(context, &context.workbench.owner, &PluginCall::Probe).await
}

/// The sandbox leaves an invalid product or notice out, and tells only its log.
async fn report_left_out<T>(context: &CheckContext<'_>, read: impl Future<Output = T>) -> T {
    let remarks = Arc::new(Mutex::new(Vec::new()));
    let heard = remarks.clone();
    let listener = tracing_subscriber::registry().with(Lines(move |about: &Metadata<'_>, line: String| {
        let is_the_hosts = *about.level() == Level::WARN && about.target().starts_with("cloudplug_sandbox");
        heard.lock().extend(Some(line).filter(|line| is_the_hosts && line.starts_with("left out")));
    }));
    let answer = read.with_subscriber(listener).await;
    for remark in remarks.lock().drain(..) {
        context.violation(VALID_SHAPES, format!("the host {remark}"));
    }
    answer
}

async fn notices(context: &CheckContext<'_>, client: &PluginClient) -> CheckResult {
    let read = context.read("list-notices", async || client.list_notices().await);
    for notice in report_left_out(context, read).await? {
        context.verify(VALID_SHAPES, !notice.code.is_empty(), || {
            format!("the notice for {} has no code", notice.provider_id)
        });
    }
    Ok(())
}

async fn catalog(context: &CheckContext<'_>, client: &PluginClient) -> CheckResult {
    let parameters = context.workbench.parameters();
    let read = async {
        let types = context
            .read("list-instance-types", async || client.list_instance_types(&parameters).await)
            .await?;
        Ok((types, context.read("list-offerings", async || client.list_offerings(&parameters).await).await?))
    };
    let (types, offerings) = report_left_out(context, read).await?;
    types.iter().for_each(|found| shape(context, &found.name, &found.shape));
    let names = BTreeSet::from_iter(types.iter().map(|found| &found.name));
    for placement in offerings.iter().map(|offering| &offering.placement) {
        context.verify(VALID_SHAPES, names.contains(&placement.instance_type), || {
            format!("{placement} is offered, but list-instance-types lacks its type")
        });
    }
    let owner = &context.workbench.owner;
    faults::try_read(context, owner, &PluginCall::ListInstanceTypes(parameters.clone())).await?;
    faults::try_read(context, owner, &PluginCall::ListOfferings(parameters)).await
}

fn shape(context: &CheckContext<'_>, of: &str, shape: &NodeShape) {
    for (resource, reserved) in &shape.reserved {
        let capacity = shape.capacity.get(resource).copied().unwrap_or_default();
        context.verify(VALID_SHAPES, *reserved <= capacity, || {
            format!("{of} reserves {reserved} of {resource}, and has {capacity}")
        });
    }
}

async fn groups(context: &CheckContext<'_>, client: &PluginClient, owner: &str) -> CheckResult {
    let mut groups = context.read("list-groups", async || client.list_groups().await).await?;
    let restarted = context.client(owner)?;
    let again = context.read("list-groups", async || restarted.list_groups().await).await?;
    for Group { name, id, frozen, .. } in &groups {
        let fault = frozen.as_ref().filter(|reason| reason.contains("account of this group cannot be right"));
        context.verify(VALID_SHAPES, fault.is_none(), || {
            format!("{name}: {}", fault.cloned().unwrap_or_default())
        });
        for later in again.iter().filter(|later| later.name == *name || later.id == *id) {
            context.require(STABLE_IDS, later.name == *name && later.id == *id, || {
                format!(
                    "the group {name} with the id {id} was next listed as {} with {}",
                    later.name, later.id
                )
            })?;
        }
    }
    faults::try_read(context, owner, &PluginCall::ListGroups).await?;

    groups
        .retain(|group| context.expect(format!("the group {}", group.name), readable(group.clone())).is_ok());
    // The largest is the most likely to have several pages.
    groups.sort_by_key(|group| std::cmp::Reverse(group.target_size));
    for group in groups.iter().take(MAX_READ) {
        let _ = one_group(context, client, &restarted, group).await;
    }
    match groups.first() {
        Some(largest) => group_under_faults(context, owner, largest).await?,
        None => context.note("the Provider has no readable group, so only list-groups was read"),
    }
    Ok(())
}

/// The host takes an unreadable group for a failed read, and does nothing more with it.
pub(super) fn readable(group: Group) -> Outcome<Group> {
    group.unreadable().map_or(Ok(group), Err)
}

async fn one_group(
    context: &CheckContext<'_>,
    client: &PluginClient,
    restarted: &PluginClient,
    group: &Group,
) -> CheckResult {
    let name = &group.name;
    let got = context
        .read(format!("get-group {name}"), async || readable(client.get_group(&group.id).await?))
        .await?;
    context
        .verify(STABLE_IDS, got.name == *name, || format!("get-group calls the group {name} {}", got.name));
    let call = format!("list-members {name}");
    let members = context.read(&call, async || client.list_members(group).await).await?;
    same_machines(
        context,
        &members,
        &context.read(&call, async || restarted.list_members(group).await).await?,
    )?;
    let template = context.read(format!("template {name}"), async || client.template(group).await).await?;
    shape(context, &format!("the template of {name}"), &template);
    Ok(())
}

pub(super) async fn group_under_faults(
    context: &CheckContext<'_>,
    owner: &str,
    group: &Group,
) -> CheckResult {
    for call in [
        PluginCall::GetGroup(group.id.clone()),
        PluginCall::ListMembers(group.clone()),
        PluginCall::Template(group.clone()),
    ] {
        faults::try_read(context, owner, &call).await?;
    }
    Ok(())
}

/// Returns how many the owner has.
pub(super) async fn machines(
    context: &CheckContext<'_>,
    client: &PluginClient,
    owner: &str,
) -> CheckResult<usize> {
    let list = async |client: &PluginClient| {
        let owned = context.read("list-machines", async || client.list_machines().await).await?;
        Ok(Vec::from_iter(owned.into_iter().map(|owned| owned.machine)))
    };
    let (machines, restarted) = (list(client).await?, context.client(owner)?);
    same_machines(context, &machines, &list(&restarted).await?)?;
    faults::try_read(context, owner, &PluginCall::ListMachines).await?;

    for listed in machines.iter().take(MAX_READ) {
        let call = format!("get-machine {}", listed.id);
        let got = context.read(call, async || restarted.get_machine(&listed.id).await).await?;
        same_machines(context, std::slice::from_ref(listed), &[got.machine])?;
    }
    match machines.first() {
        Some(first) => faults::try_read(context, owner, &PluginCall::GetMachine(first.id.clone())).await?,
        None if !context.options.write => {
            context.note(format!("{owner} owns no machine, so get-machine was not called"))
        }
        None => {}
    }
    Ok(machines.len())
}

/// Machines may come and go between two reads, but one that stays keeps both of its ids.
pub(super) fn same_machines(
    context: &CheckContext<'_>,
    earlier: &[Machine],
    later: &[Machine],
) -> CheckResult {
    let assigned = |machines: &'_ [Machine]| -> Vec<(String, String)> {
        machines.iter().filter_map(|it| Some((it.id.clone(), it.provider_id.clone()?))).collect()
    };
    let later = assigned(later);
    for (id, provider_id) in assigned(earlier) {
        if let Some(found) = later.iter().find(|found| found.0 == id || found.1 == provider_id) {
            context.require(STABLE_IDS, found.0 == id && found.1 == provider_id, || {
                format!("the machine {id} ({provider_id}) was next reported as {} ({})", found.0, found.1)
            })?;
        }
    }
    Ok(())
}

/// An empty answer proves something only if the Provider is known to have machines.
async fn owns_nothing(context: &CheckContext<'_>, known: usize) -> CheckResult {
    let other_owner = context.client(&context.workbench.key("s"))?;
    // One with no key was taken over from another controller, as the config asks.
    let listed = context.read("list-machines", async || other_owner.list_machines().await).await?;
    let ids = Vec::from_iter(listed.iter().filter(|it| it.key.is_some()).map(|it| &*it.machine.id));
    if known == 0 && ids.is_empty() {
        return Ok(());
    }
    context.require(OWNERSHIP, ids.is_empty(), || {
        format!("an owner that has made nothing lists {}", ids.join(", "))
    })
}
