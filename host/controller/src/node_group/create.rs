//! Makes the group that a NodeGroup's template describes.

use std::sync::Arc;

use cloudplug_api::{NodeClass, NodeGroup, Template};
use cloudplug_fleet::{
    GroupRequest, GroupView, NO_PARAMETERS, NoOffering, OfferingFilter, OrderStatus, Provider,
};
use cloudplug_model::{GroupSpec, Placement};
use kube::runtime::reflector::ObjectRef;

use super::operation::GroupOperations;
use super::{build, dry_run};
use crate::conditions::ConditionUpdate;
use crate::context::Context;
use crate::sha256;
use crate::watch::DecodeFault;

/// The key that marks the group in the cloud. It stays the same if the NodeGroup is applied again or restored
/// from a backup.
pub(super) fn key(context: &Context, object: &NodeGroup) -> Option<String> {
    let provider = context.providers.get(&ObjectRef::new(&object.spec.provider))?;
    Some(format!("{:.16}", sha256(format!("{}/{}", context.owner_of(&provider), object.spec.group))))
}

pub(super) fn made_it(context: &Context, object: &NodeGroup, view: &GroupView) -> bool {
    view.group.key.is_some() && view.group.key == key(context, object)
}

/// The `Created` condition of a group that exists.
pub(super) fn report(context: &Context, object: &NodeGroup, view: &GroupView) -> ConditionUpdate {
    if !made_it(context, object, view) {
        let message = "the cloud already had this group, so the template and deletionPolicy do not apply to it; \
                       remove them, or choose another spec.group";
        return ConditionUpdate::warning("AlreadyExisted", message);
    }
    if build::has_slots(object) {
        return ConditionUpdate::ok(
            "Built",
            "the host builds it from single machines; after an edit of the template, updateStrategy decides about the old ones",
        );
    }
    let bought =
        view.group.placement.as_ref().map(|placement| format!(" as {placement}")).unwrap_or_default();
    ConditionUpdate::ok(
        "Created",
        format!("the group was made{bought}; editing the template does not change it"),
    )
}

/// Takes the next step for a group that the cloud does not list, and says how it stands.
pub(super) fn step(operations: &GroupOperations<'_>, template: &Template) -> ConditionUpdate {
    let GroupOperations { context, provider, object } = *operations;
    if provider.builds_groups() {
        let waiting =
            || ConditionUpdate::pending("Creating", "starting to build the group from single machines");
        return provider.health().failure.as_ref().map_or_else(waiting, ConditionUpdate::failed);
    }
    let making = |placement: Option<&Placement>| {
        let bought = placement.map(|placement| format!(" as {placement}")).unwrap_or_default();
        ConditionUpdate::pending("Creating", format!("making the group{bought}"))
    };
    match operations.follow() {
        OrderStatus::Refused(failure) => return ConditionUpdate::warning(failure.kind.as_str(), failure),
        OrderStatus::Open => return making(operations.latest().and_then(|order| order.placement.as_ref())),
        OrderStatus::Clear => {}
    }
    let spec = match plan(context, provider, object, template) {
        Ok(spec) => spec,
        Err(update) => return update,
    };
    if object.spec.paused || provider.is_paused() {
        let message = format!("the group will be made as {} when spec.paused is unset", spec.placement);
        return ConditionUpdate::pending("Paused", message);
    }
    if provider.is_dry_run() {
        let each = dry_run::purchase(provider, &spec.parameters, &spec.placement, spec.size);
        let message = format!("would make the group with {} machine(s){each}", spec.size);
        return ConditionUpdate::pending("DryRun", message);
    }
    if let Err(failure) = provider.check_writable() {
        return ConditionUpdate::failed(&failure);
    }
    let update = making(Some(&spec.placement));
    operations.send(GroupRequest::Create(spec));
    update
}

fn plan(
    context: &Context,
    provider: &Provider,
    object: &NodeGroup,
    template: &Template,
) -> Result<GroupSpec, ConditionUpdate> {
    let (name, capabilities) = (provider.name(), provider.capabilities());
    if !capabilities.group_admin || !capabilities.catalog {
        let message = format!("the plugin of Provider {name} cannot make groups; make this one in the cloud");
        return Err(ConditionUpdate::warning("Unsupported", message));
    }
    // Without a current listing, the group may well exist.
    if let Some(failure) = provider.health().failure {
        return Err(ConditionUpdate::failed(&failure));
    }
    let parameters = parameters(class(context, name, template)?.as_deref());
    let (min_size, replicas) = (object.spec.min_size.unwrap_or(0), object.spec.replicas);
    Ok(GroupSpec {
        key: key(context, object).ok_or_else(|| ConditionUpdate::not_serving(name))?,
        name: object.spec.group.clone(),
        placement: choose(provider, &parameters, template)?,
        min_size,
        max_size: object.spec.max_size.unwrap_or(min_size),
        size: replicas.unwrap_or(min_size),
        labels: template.labels.clone(),
        taints: template.taints.iter().map(Into::into).collect(),
        parameters,
    })
}

pub(super) fn parameters(class: Option<&NodeClass>) -> String {
    class.map_or_else(|| NO_PARAMETERS.to_owned(), |class| class.spec.parameters_json())
}

pub(super) fn class(
    context: &Context,
    provider: &str,
    template: &Template,
) -> Result<Option<Arc<NodeClass>>, ConditionUpdate> {
    let Some(name) = &template.node_class else { return Ok(None) };
    let class = context.classes.get(&ObjectRef::new(name));
    if let Some(fault) = class.as_deref().and_then(DecodeFault::of) {
        return Err(ConditionUpdate::warning("NodeClassNotReady", fault));
    }
    match class {
        Some(class) if class.spec.provider == provider => Ok(Some(class)),
        Some(class) => {
            let other = &class.spec.provider;
            let message = format!("NodeClass {name} is for Provider {other}; name a class of {provider}");
            Err(ConditionUpdate::warning("WrongNodeClass", message))
        }
        None => Err(ConditionUpdate::warning(
            "NodeClassMissing",
            format!("there is no NodeClass {name}; create it"),
        )),
    }
}

fn choose(provider: &Provider, parameters: &str, template: &Template) -> Result<Placement, ConditionUpdate> {
    let catalog = provider.catalog(parameters);
    let Some(listing) = catalog.as_ref().and_then(|catalog| catalog.listing()) else {
        let waiting = || ConditionUpdate::pending("NotRead", "the catalog has not been read yet");
        return Err(catalog
            .and_then(|catalog| catalog.failure())
            .as_ref()
            .map_or_else(waiting, ConditionUpdate::failed));
    };
    listing.cheapest(&filter(template)).map(|item| item.offering.placement.clone()).map_err(|why| {
        let reason = if matches!(why, NoOffering::Unmet(_)) { "NoOffering" } else { "Unavailable" };
        ConditionUpdate::warning(reason, format!("{why}; see cloudplug catalog {}", provider.name()))
    })
}

pub(super) fn filter(template: &Template) -> OfferingFilter {
    OfferingFilter {
        instance_types: template.instance_types.clone(),
        zones: template.zones.clone(),
        capacity_types: template.capacity_types_or_default(),
    }
}
