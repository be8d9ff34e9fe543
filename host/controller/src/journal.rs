//! The journal lives in each NodeGroup's status, so this is also where NodeGroups are made and found.

use std::collections::{BTreeSet, HashMap};

use async_trait::async_trait;
use cloudplug_api::{NodeGroup, NodeGroupSpec, Provider};
use cloudplug_model::{GroupKey, GroupPolicy, Journal, JournalError, Ledger};
use jiff::Timestamp;
use kube::api::{PatchParams, PostParams};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, Resource, ResourceExt};
use parking_lot::RwLock;
use serde_json::json;

use crate::apply;
use crate::error::{explain, status_code};
use crate::sha256;
use crate::watch::DecodeFault;

/// The longest NodeGroup name that the host generates, so that it also fits in a label.
const NAME_LENGTH: usize = 63;

/// The NodeGroups of one group sort by these fields: the operator's before a generated one, and then the oldest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ObjectEntry {
    is_generated: bool,
    created: Option<Timestamp>,
    name: String,
}

/// Whether the host made this NodeGroup for a group that it found.
pub(crate) fn is_discovered(group: &NodeGroup) -> bool {
    group.owner_references().iter().any(|owner| owner.kind == "Provider")
}

/// Whether, besides, nobody has edited it.
pub(crate) fn is_generated(group: &NodeGroup) -> bool {
    is_discovered(group) && group.metadata.generation == Some(1)
}

fn ledger(group: &NodeGroup) -> Ledger {
    group.status.as_ref().and_then(|status| status.journal.clone()).unwrap_or_default()
}

pub(crate) struct StatusJournal {
    api: Api<NodeGroup>,
    providers: Store<Provider>,
    groups: Store<NodeGroup>,
    /// The NodeGroups that name each group.
    objects: RwLock<HashMap<GroupKey, BTreeSet<ObjectEntry>>>,
}

impl StatusJournal {
    pub fn new(api: Api<NodeGroup>, providers: Store<Provider>, groups: Store<NodeGroup>) -> Self {
        Self { api, providers, groups, objects: RwLock::default() }
    }

    /// Takes note of a NodeGroup that the store has just gained, changed or lost. With None, of all.
    pub fn index(&self, changed: Option<&NodeGroup>) {
        let mut objects = self.objects.write();
        let present = match changed {
            Some(group) => {
                let (key, name) = (group.spec.key(), group.name_any());
                objects.entry(key.clone()).or_default().retain(|other| other.name != name);
                if objects.get(&key).is_some_and(BTreeSet::is_empty) {
                    objects.remove(&key);
                }
                self.groups.get(&ObjectRef::new(&name)).into_iter().collect()
            }
            None => {
                objects.clear();
                self.groups.state()
            }
        };
        for group in present {
            let created = group.creation_timestamp().map(|time| time.0);
            let entry = ObjectEntry { is_generated: is_generated(&group), created, name: group.name_any() };
            objects.entry(group.spec.key()).or_default().insert(entry);
        }
    }

    /// The NodeGroups that name this group. The first is used, and the others are duplicates.
    pub fn names(&self, key: &GroupKey) -> Vec<String> {
        self.objects.read().get(key).into_iter().flatten().map(|entry| entry.name.clone()).collect()
    }

    /// Whether this is a generated NodeGroup whose place and journal the operator's own has taken.
    pub fn is_superseded(&self, group: &NodeGroup) -> bool {
        let first =
            self.names(&group.spec.key()).first().and_then(|name| self.groups.get(&ObjectRef::new(name)));
        let has_taken_over = |first: &NodeGroup| {
            !is_generated(first)
                && DecodeFault::of(first).is_none()
                && ledger(first).sequence >= ledger(group).sequence
        };
        is_generated(group) && first.is_some_and(|first| has_taken_over(&first))
    }

    /// The journal of a generated NodeGroup that is not superseded yet.
    fn generated_ledger(&self, key: &GroupKey) -> Option<Ledger> {
        let groups =
            self.names(key).into_iter().skip(1).filter_map(|name| self.groups.get(&ObjectRef::new(&name)));
        groups.filter(|group| is_generated(group)).map(|group| ledger(&group)).max_by_key(|it| it.sequence)
    }

    /// Reads from the API server, since the cache may lag behind both us and the operator.
    async fn find_or_create(&self, key: &GroupKey) -> Result<NodeGroup, JournalError> {
        let unreachable = |error| JournalError(explain(&error));
        for name in self.names(key).into_iter().chain(free_names(key)) {
            let group = match self.api.get_opt(&name).await.map_err(unreachable)? {
                Some(group) => group,
                None if !free_names(key).contains(&name) => continue,
                None => self
                    .api
                    .create(&PostParams::default(), &self.blank(&name, key)?)
                    .await
                    .map_err(unreachable)?,
            };
            if group.spec.key() == *key {
                return Ok(group);
            }
        }
        Err(JournalError(format!(
            "the names for {key} are taken by other NodeGroups; make one for it yourself"
        )))
    }

    fn blank(&self, name: &str, key: &GroupKey) -> Result<NodeGroup, JournalError> {
        let provider = self.providers.get(&ObjectRef::new(&key.provider));
        let owner = provider.and_then(|provider| provider.owner_ref(&()));
        let owner = owner.ok_or_else(|| JournalError(format!("Provider {} is gone", key.provider)))?;
        let spec =
            NodeGroupSpec { provider: key.provider.clone(), group: key.group.clone(), ..Default::default() };
        let mut group = NodeGroup::new(name, spec);
        group.owner_references_mut().push(owner);
        Ok(group)
    }

    async fn write(&self, name: &str, ledger: &Ledger) -> Result<(), kube::Error> {
        let patch = json!({
            "apiVersion": NodeGroup::api_version(&()),
            "kind": NodeGroup::kind(&()),
            "status": {"journal": ledger},
        });
        let params = PatchParams::apply("cloudplug-journal").force();
        self.api.patch_status(name, &params, &apply::patch(patch)).await.map(drop)
    }
}

#[async_trait]
impl Journal for StatusJournal {
    async fn open(&self, key: &GroupKey) -> Result<(Ledger, GroupPolicy), JournalError> {
        let group = self.find_or_create(key).await?;
        let own = ledger(&group);
        let later = self.generated_ledger(key).filter(|other| other.sequence > own.sequence);
        Ok((later.unwrap_or(own), group.spec.policy()))
    }

    async fn store(&self, key: &GroupKey, ledger: &Ledger) -> Result<(), JournalError> {
        if let Some(name) = self.names(key).first() {
            // Its policy is unknown, and may be a pause.
            if let Some(fault) =
                self.groups.get(&ObjectRef::new(name)).and_then(|group| DecodeFault::of(&*group))
            {
                return Err(JournalError(fault.to_string()));
            }
            match self.write(name, ledger).await {
                Err(error) if status_code(&error) == Some(404) => {}
                result => return result.map_err(|error| JournalError(explain(&error))),
            }
        }
        let name = self.find_or_create(key).await?.name_any();
        self.write(&name, ledger).await.map_err(|error| JournalError(explain(&error)))
    }
}

/// `provider-group` made into a valid name, and the same with a hash for when that is taken.
fn free_names(key: &GroupKey) -> Vec<String> {
    let lower = format!("{}-{}", key.provider, key.group).to_ascii_lowercase();
    let words: Vec<_> =
        lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut plain = words.join("-");
    let mut names = Vec::from_iter((plain.len() <= NAME_LENGTH).then(|| plain.clone()));
    plain.truncate(NAME_LENGTH - 9);
    names.push(format!("{}-{:.8}", plain.trim_end_matches('-'), sha256(key.to_string())));
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_group_gets_a_valid_name_of_its_own() {
        assert_eq!(free_names(&GroupKey::new("prod", "workers"))[0], "prod-workers");
        assert_eq!(free_names(&GroupKey::new("prod", "Standard_D2/é"))[0], "prod-standard-d2");

        let clashing = [GroupKey::new("a-b", "c"), GroupKey::new("a", "b-c")].map(|key| free_names(&key));
        assert_eq!(clashing[0][0], clashing[1][0]);
        assert_ne!(clashing[0][1], clashing[1][1]);

        let long = free_names(&GroupKey::new("prod", &"x".repeat(300)));
        assert_eq!(long.iter().map(String::len).collect::<Vec<_>>(), [63]);
    }
}
