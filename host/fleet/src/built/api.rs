//! A Provider's groups behind one interface, whether the cloud keeps them or the host builds them.

use std::collections::BTreeMap;
use std::sync::Arc;

use cloudplug_model::{
    Failure, FailureKind, Group, GroupSlots, Machine, NodeShape, Outcome, Progress, SlotJournal,
};
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;
use tracing::info_span;

use super::group::BuiltGroup;
use super::slots;
use super::template::MachineTemplate;
use crate::catalog::Catalogs;
use crate::client::{AuditEntry, CloudClient};
use crate::machines::MachineManager;
use crate::spending::Spending;
use crate::task;

const ID_PREFIX: &str = "cloudplug://built/";

pub(crate) struct GroupApi {
    pub client: Arc<CloudClient>,
    catalogs: Arc<Catalogs>,
    manager: Arc<MachineManager>,
    pub spending: Arc<Spending>,
    /// By name.
    built: RwLock<BTreeMap<String, Arc<BuiltGroup>>>,
    closed: CancellationToken,
}

impl GroupApi {
    pub fn new(
        client: Arc<CloudClient>,
        catalogs: Arc<Catalogs>,
        manager: Arc<MachineManager>,
        spending: Arc<Spending>,
        closed: CancellationToken,
    ) -> Self {
        Self { client, catalogs, manager, spending, built: RwLock::default(), closed }
    }

    pub fn is_built(group: &Group) -> bool {
        group.id.starts_with(ID_PREFIX)
    }

    /// Whether the host has been told to build this group.
    pub fn builds(&self, name: &str) -> bool {
        self.built.read().contains_key(name)
    }

    /// Whether the group is being built, or still has machines to delete.
    pub fn is_building(&self, name: &str) -> bool {
        self.built.read().get(name).is_some_and(|built| !built.has_ended())
    }

    /// Starts building the group, or updates it. Returns whether it is new.
    pub fn build(
        &self,
        name: &str,
        template: MachineTemplate,
        journal: Arc<dyn SlotJournal>,
        seen: Option<u64>,
    ) -> bool {
        let mut all = self.built.write();
        if let Some(built) = all.get(name).filter(|built| built.journal_id() == journal.id()) {
            built.update(template, seen);
            return false;
        }
        all.remove(name).into_iter().for_each(|earlier| earlier.stop());
        let parts = (self.client.clone(), self.catalogs.clone(), self.manager.clone());
        let built = Arc::new(BuiltGroup::new(name, parts, template, journal, self.closed.child_token()));
        let span = info_span!(parent: None, "built", provider = self.client.provider, group = name);
        task::spawn(built.stopped.clone(), span, built.clone().run());
        all.insert(name.to_owned(), built);
        self.manager.set_wanted(true);
        true
    }

    /// Stops building the groups that are not `wanted`, and names them. Their machines keep running.
    pub fn keep_building(&self, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let dropped: Vec<_> = self.built.write().extract_if(.., |name, _| !wanted(name)).collect();
        dropped.into_iter().inspect(|(_, built)| built.stop()).map(|(name, _)| name).collect()
    }

    /// None for a group that is the cloud's own.
    fn find(&self, id: &str) -> Outcome<Option<Arc<BuiltGroup>>> {
        let Some(name) = id.strip_prefix(ID_PREFIX) else { return Ok(None) };
        let built = self.built.read().get(name).filter(|built| !built.has_ended()).cloned();
        built.map(Some).ok_or_else(|| {
            Failure::new(FailureKind::NotFound, "GroupNotFound", "the group is no longer built")
        })
    }

    pub async fn list(&self) -> Outcome<Vec<Group>> {
        let mut groups = match self.client.capabilities().groups {
            true => self.client.call(|cloud| async move { cloud.list_groups().await }).await?,
            // Nothing else would tell the Provider's Ready condition that the cloud has stopped answering.
            false => {
                self.client.call(|cloud| async move { cloud.probe().await }).await.map(|_| Vec::new())?
            }
        };
        let all = self.built.read().clone();
        for (name, built) in all.into_iter().filter(|(_, built)| !built.has_ended()) {
            groups.retain(|group| group.name != name);
            groups.push(built.group(format!("{ID_PREFIX}{name}")).await);
        }
        Ok(groups)
    }

    pub async fn get(&self, id: &str) -> Outcome<Group> {
        match self.find(id)? {
            Some(built) => Ok(built.group(id.to_owned()).await),
            None => self.client.call(|cloud| async move { cloud.get_group(id).await }).await,
        }
    }

    pub async fn members(&self, group: &Group) -> Outcome<Vec<Machine>> {
        match self.find(&group.id)? {
            Some(built) => built.members(group).await,
            None => self.client.call(|cloud| async move { cloud.list_members(group).await }).await,
        }
    }

    pub async fn template(&self, group: &Group) -> Outcome<NodeShape> {
        match self.find(&group.id)? {
            Some(built) => built.node_shape(),
            None => self.client.call(|cloud| async move { cloud.template(group).await }).await,
        }
    }

    pub async fn resize(&self, entry: AuditEntry<'_>, group: &Group, size: u32) -> Outcome<Progress> {
        match self.find(&group.id)? {
            Some(built) => {
                self.write_slots(entry, &built, group, |all, prefix| {
                    slots::resize(all, prefix, size, entry.causes)
                })
                .await
            }
            None => self.client.write(entry, |cloud| async move { cloud.resize(group, size).await }).await,
        }
    }

    pub async fn remove_members(
        &self,
        entry: AuditEntry<'_>,
        group: &Group,
        members: &[Machine],
    ) -> Outcome<Progress> {
        match self.find(&group.id)? {
            Some(built) => {
                let remove = |all: &mut GroupSlots, _: &str| {
                    slots::remove(all, members, entry.causes);
                    Ok(())
                };
                self.write_slots(entry, &built, group, remove).await
            }
            None => {
                self.client
                    .write(entry, |cloud| async move { cloud.remove_members(group, members).await })
                    .await
            }
        }
    }

    pub async fn delete(&self, entry: AuditEntry<'_>, group: &Group) -> Outcome<Progress> {
        match self.find(&group.id)? {
            Some(built) => {
                let remove_all = |all: &mut GroupSlots, _: &str| {
                    slots::remove_all(all);
                    Ok(())
                };
                self.write_slots(entry, &built, group, remove_all).await
            }
            None => self.client.write(entry, |cloud| async move { cloud.delete_group(group).await }).await,
        }
    }

    async fn write_slots(
        &self,
        entry: AuditEntry<'_>,
        built: &BuiltGroup,
        group: &Group,
        change: impl FnOnce(&mut GroupSlots, &str) -> Outcome<()>,
    ) -> Outcome<Progress> {
        self.client
            .write(entry, |_| async { built.write(group, change).await.map(|()| Progress::Done) })
            .await
    }
}
