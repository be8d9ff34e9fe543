//! The machines that a candidate must list: those that have Nodes in this cluster.

use std::collections::HashSet;
use std::sync::Arc;

use cloudplug_model::{GroupKey, Ledger, Machine};

use crate::built::GroupApi;
use crate::fleet::Fleet;
use crate::group::{GroupView, InstanceState};
use crate::nodes::{NodeFacts, NodeIndex};

/// What the cluster has stored of one Provider's machines.
#[derive(Clone, Debug, Default)]
pub struct StoredMachines {
    /// The cloud's own groups. The machines of a built group are `singles`.
    pub groups: Vec<StoredGroup>,
    pub singles: Vec<StoredMachine>,
}

#[derive(Clone, Debug)]
pub struct StoredGroup {
    pub name: String,
    pub ledger: Ledger,
    /// False if the last host found that it is gone, or is another Provider's.
    pub is_served: bool,
}

/// The machine of a claim, or of a slot of a built group.
#[derive(Clone, Debug)]
pub struct StoredMachine {
    /// The plugin's id. A claim that another controller launched may have none.
    pub id: Option<String>,
    pub provider_id: String,
    pub is_leaving: bool,
}

#[derive(Clone, Debug)]
pub(super) struct ExpectedMachine {
    /// None for a single machine.
    pub group: Option<String>,
    id: Option<String>,
    pub node: Arc<NodeFacts>,
    /// It is being removed, or nothing shows that it still exists. It may be left out, but not respelled.
    may_be_gone: bool,
}

impl ExpectedMachine {
    pub fn is_lost_in(&self, listing: &ListedMachines) -> bool {
        let has_id = self.id.as_ref().is_some_and(|id| listing.ids.contains(id));
        // A single machine is deleted by its stored id, so that must not change either.
        let needs_id = self.group.is_none() && self.id.is_some();
        if listing.has(&self.node) { needs_id && !has_id } else { has_id || !self.may_be_gone }
    }
}

/// What a candidate lists of one group, or of the single machines.
#[derive(Default)]
pub(super) struct ListedMachines {
    /// Of the machines that have a provider ID.
    ids: HashSet<String>,
    /// In lower case.
    provider_ids: HashSet<String>,
}

impl ListedMachines {
    pub fn has(&self, node: &NodeFacts) -> bool {
        self.provider_ids.contains(&node.provider_id.to_ascii_lowercase())
    }
}

impl FromIterator<Machine> for ListedMachines {
    fn from_iter<I: IntoIterator<Item = Machine>>(machines: I) -> Self {
        let pairs = machines.into_iter().filter_map(|it| Some((it.id, it.provider_id?.to_ascii_lowercase())));
        let (ids, provider_ids) = pairs.unzip();
        Self { ids, provider_ids }
    }
}

/// A group that has been read is taken from its view, which is ahead of its journal.
pub(super) fn expected(fleet: &Fleet, provider: &str, stored: &StoredMachines) -> Vec<ExpectedMachine> {
    let groups = fleet.provider(provider).map(|provider| provider.groups()).unwrap_or_default();
    let views: Vec<_> = groups.iter().filter_map(|group| group.view()).collect();
    let read: HashSet<_> = views.iter().map(|view| &view.key.group).collect();
    let index = fleet.registry.nodes.read();

    let cloud_groups = views.iter().filter(|view| !GroupApi::is_built(&view.group));
    let mut machines: Vec<_> = cloud_groups.flat_map(|view| of_view(view)).collect();
    for group in &stored.groups {
        if !read.contains(&group.name) && !group.ledger.is_foreign_to(fleet.cluster()) {
            machines.extend(of_journal(group, &index));
        }
    }
    machines.extend(stored.singles.iter().filter_map(|machine| {
        let node = index.find(&machine.provider_id)?.clone();
        let may_be_gone = machine.is_leaving || !is_live(&node);
        Some(ExpectedMachine { group: None, id: machine.id.clone(), node, may_be_gone })
    }));
    let ownership = fleet.registry.ownership.read();
    let is_ours = |owner: &Arc<GroupKey>| owner.provider == provider;
    // Another Provider's machines may be left out. They become ours if that one is deleted, so they keep their IDs.
    for machine in machines.iter_mut().filter(|machine| machine.group.is_some()) {
        machine.may_be_gone |= !ownership.owner_of(&machine.node.provider_id).is_none_or(is_ours);
    }
    machines
}

fn of_view(view: &GroupView) -> impl Iterator<Item = ExpectedMachine> {
    view.instances.iter().filter_map(|instance| {
        let node = instance.node.clone()?;
        let is_listed_now = instance.machine.is_some() && view.stale.is_none();
        Some(ExpectedMachine {
            group: Some(view.key.group.clone()),
            id: instance.machine.as_ref().map(|machine| machine.id.clone()),
            may_be_gone: instance.state == InstanceState::Deleting || !(is_listed_now || is_live(&node)),
            node,
        })
    })
}

fn of_journal(group: &StoredGroup, index: &NodeIndex) -> impl Iterator<Item = ExpectedMachine> {
    let going: HashSet<_> = group.ledger.going().collect();
    group.ledger.joined.iter().filter_map(move |(id, name)| {
        let node = index.named(name).filter(|node| !node.provider_id.is_empty())?.clone();
        let may_be_gone = !group.is_served || going.contains(id) || !is_live(&node);
        Some(ExpectedMachine { group: Some(group.name.clone()), id: Some(id.clone()), node, may_be_gone })
    })
}

fn is_live(node: &NodeFacts) -> bool {
    node.ready && !node.is_being_removed()
}
