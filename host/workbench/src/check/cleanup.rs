//! Records each create before it is sent, and afterwards deletes what the check created and nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::{Duration, Instant};

use cloudplug_model::{FailureKind, Group, Outcome};
use parking_lot::Mutex;
use tracing::info;

use super::budget::{MAX_LAG, RetryBudget};
use super::context::{CheckContext, kind_of};
use crate::client::PluginClient;
use crate::error::clean;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ResourceKind {
    Machine,
    Group,
}

/// A machine or a group, as it is listed.
pub(super) struct Resource {
    pub id: String,
    key: Option<String>,
    group: Option<Group>,
}

impl ResourceKind {
    pub async fn list(self, client: &PluginClient) -> Outcome<Vec<Resource>> {
        Ok(match self {
            Self::Machine => (client.list_machines().await?.into_iter())
                .map(|owned| Resource { id: owned.machine.id, key: owned.key, group: None })
                .collect(),
            Self::Group => (client.list_groups().await?.into_iter())
                .map(|group| Resource { id: group.id.clone(), key: group.key.clone(), group: Some(group) })
                .collect(),
        })
    }
}

impl fmt::Display for ResourceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Machine { "machine" } else { "group" })
    }
}

pub(super) struct CleanupTracker {
    owner: String,
    state: Mutex<CleanupState>,
}

#[derive(Default)]
struct CleanupState {
    /// The ids of what was there before.
    protected: BTreeSet<String>,
    /// By key.
    creates: BTreeMap<String, CreateRequest>,
    /// What may still exist, by its id.
    made: BTreeMap<(ResourceKind, String), Created>,
    /// New machines that are listed for the check's owner without one of its keys. They may be another's.
    strays: BTreeSet<String>,
    /// The name and first size of a spare group that has been grown. Only its own check shrinks it again.
    grown: Option<(String, u32)>,
    /// When a create was last refused. The plugin may be wrong that it made nothing.
    last_refusal: Option<Instant>,
}

struct CreateRequest {
    resource_kind: ResourceKind,
    name: String,
    /// It may have made something whose id is not known.
    is_in_doubt: bool,
}

struct Created {
    key: String,
    /// A listing has shown it, or the cloud has accepted a call for it.
    was_seen: bool,
}

impl CleanupState {
    /// One that was never seen may only be too new to be found, so its key is looked for a while longer.
    fn forget(&mut self, made: &(ResourceKind, String)) {
        let Some(Created { key, was_seen }) = self.made.remove(made) else { return };
        let has_other = self.made.values().any(|other| other.key == key);
        if let Some(request) = self.creates.get_mut(&key).filter(|_| !was_seen && !has_other) {
            request.is_in_doubt = true;
        }
    }
}

impl CleanupTracker {
    pub fn new(owner: &str) -> Self {
        Self { owner: owner.into(), state: Mutex::default() }
    }

    pub fn protect(&self, ids: impl Iterator<Item = String>) {
        self.state.lock().protected.extend(ids);
    }

    pub fn is_protected(&self, id: &str) -> bool {
        self.state.lock().protected.contains(id)
    }

    /// Registers a key. Anything listed with it belongs to the check.
    pub fn expect(&self, resource_kind: ResourceKind, key: &str, name: &str) {
        self.state
            .lock()
            .creates
            .insert(key.into(), CreateRequest { resource_kind, name: name.into(), is_in_doubt: false });
    }

    pub fn set_grown(&self, group: Option<&Group>) {
        self.state.lock().grown = group.map(|group| (group.name.clone(), group.target_size));
    }

    pub fn doubt(&self, key: &str) {
        self.state.lock().creates.entry(key.into()).and_modify(|request| request.is_in_doubt = true);
    }

    /// Makes a call that may create something under this key.
    pub async fn track_create<T>(
        &self,
        resource_kind: ResourceKind,
        key: &str,
        name: &str,
        create: impl Future<Output = Outcome<T>>,
    ) -> Outcome<T> {
        let request = |is_in_doubt| CreateRequest { resource_kind, name: name.into(), is_in_doubt };
        let earlier = self.state.lock().creates.insert(key.into(), request(true));
        let outcome = create.await;
        let is_refused = outcome.as_ref().is_err_and(|failure| !failure.is_in_doubt());
        if is_refused && !earlier.is_some_and(|earlier| earlier.is_in_doubt) {
            let mut state = self.state.lock();
            state.creates.insert(key.into(), request(false));
            state.last_refusal = Some(Instant::now());
        }
        outcome
    }

    /// Returns whether the check may treat it as its own.
    pub fn claim(&self, resource_kind: ResourceKind, key: &str, id: &str, is_listed: bool) -> bool {
        let mut state = self.state.lock();
        if state.protected.contains(id) {
            return false;
        }
        let Some(request) =
            state.creates.get_mut(key).filter(|request| request.resource_kind == resource_kind)
        else {
            return false;
        };
        request.is_in_doubt = false;
        state
            .made
            .entry((resource_kind, id.into()))
            .or_insert(Created { key: key.into(), was_seen: false })
            .was_seen |= is_listed;
        true
    }

    pub fn remains(&self) -> Vec<String> {
        let mut remains = self.to_delete();
        let stray =
            |id| format!("the machine {id}, which is listed for owner {} with the wrong key", self.owner);
        remains.extend(self.state.lock().strays.iter().map(stray).map(clean));
        let added = |(name, size): &(String, u32)| {
            clean(format!("any machine that was added to the group {name}, whose size was {size}"))
        };
        remains.extend(self.state.lock().grown.iter().map(added));
        remains
    }

    fn to_delete(&self) -> Vec<String> {
        let (state, owner) = (self.state.lock(), &self.owner);
        let known = state.made.iter().map(|((resource_kind, id), made)| {
            format!("the {resource_kind} {id} (key {}, owner {owner})", made.key)
        });
        let doubts = state.creates.iter().filter(|(_, request)| request.is_in_doubt);
        let doubts = doubts.map(|(key, it)| {
            format!("perhaps a {} named {} (key {key}, owner {owner})", it.resource_kind, it.name)
        });
        known.chain(doubts).map(clean).collect()
    }

    pub async fn clean_up(&self, context: &CheckContext<'_>, client: &PluginClient, settle: Duration) {
        let resource_kinds =
            BTreeSet::from_iter(self.state.lock().creates.values().map(|request| request.resource_kind));
        if resource_kinds.is_empty() {
            return;
        }
        info!("cleaning up");
        let (options, is_replay) = (context.options, context.workbench.transport.is_replay());
        let retry_budget =
            |most: Duration| RetryBudget::new(most.min(options.timeout), is_replay, options.abandon.clone());
        let lag = self.time_to_settle(settle);
        if !lag.is_zero() {
            retry_budget(lag).sleep(lag).await;
        }
        let (mut for_known, mut for_doubts) = (retry_budget(Duration::MAX), retry_budget(MAX_LAG));
        loop {
            let mut is_listed = true;
            for resource_kind in &resource_kinds {
                is_listed &= self.sweep(*resource_kind, client).await;
            }
            let budget = if self.state.lock().made.is_empty() { &mut for_doubts } else { &mut for_known };
            if (is_listed && self.to_delete().is_empty()) || !budget.wait().await {
                return;
            }
        }
    }

    /// Until a listing would show all that may have been made.
    fn time_to_settle(&self, settle: Duration) -> Duration {
        let state = self.state.lock();
        if state.creates.values().any(|request| request.is_in_doubt)
            || state.made.values().any(|it| !it.was_seen)
        {
            return settle;
        }
        state.last_refusal.map_or(Duration::ZERO, |time| settle.saturating_sub(time.elapsed()))
    }

    /// One try at deleting each. Returns whether the listing worked.
    async fn sweep(&self, resource_kind: ResourceKind, client: &PluginClient) -> bool {
        let listing = resource_kind.list(client).await;
        let listed = listing.as_deref().unwrap_or_default();
        for resource in listed {
            // A group's name is as much the check's own as its key, which the plugin may have dropped.
            let by_name = || {
                let name = &resource.group.as_ref()?.name;
                self.state
                    .lock()
                    .creates
                    .iter()
                    .find(|(_, request)| request.name == *name)
                    .map(|(key, _)| key.clone())
            };
            if let Some(key) = resource.key.clone().or_else(by_name)
                && !self.claim(resource_kind, &key, &resource.id, true)
            {
                // Whatever a create answered, this one is another's.
                self.state.lock().made.remove(&(resource_kind, resource.id.clone()));
            }
        }
        if resource_kind == ResourceKind::Machine && listing.is_ok() {
            let mut state = self.state.lock();
            let is_stray = |id: &String| {
                !state.protected.contains(id) && !state.made.contains_key(&(resource_kind, id.clone()))
            };
            state.strays = listed.iter().map(|resource| resource.id.clone()).filter(is_stray).collect();
        }
        let made =
            Vec::from_iter(self.state.lock().made.iter().map(|(it, made)| (it.clone(), made.was_seen)));
        for ((_, id), was_seen) in made.into_iter().filter(|((of, _), _)| *of == resource_kind) {
            let resource = listed.iter().find(|resource| resource.id == id);
            let outcome = match (resource_kind, resource.and_then(|resource| resource.group.as_ref())) {
                (ResourceKind::Machine, _) => client.delete_machine(&id).await.map(drop),
                (ResourceKind::Group, Some(group)) => client.delete_group(group).await.map(drop),
                (ResourceKind::Group, None) => client.get_group(&id).await.map(drop),
            };
            let is_not_found = kind_of(&outcome) == Some(FailureKind::NotFound);
            let mut state = self.state.lock();
            let made = (resource_kind, id);
            if resource.is_none() && (is_not_found || (was_seen && listing.is_ok())) {
                state.forget(&made);
            } else if outcome.is_ok() {
                state.made.entry(made).and_modify(|it| it.was_seen = true);
            }
        }
        listing.is_ok()
    }
}
