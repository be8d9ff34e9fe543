//! Guards a group's state, and keeps the journal and the published view in step with it.

use std::sync::Arc;
use std::time::Duration;

use cloudplug_model::{Attachment, GroupKey, JournalError, Ledger, Write};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::publisher::Publisher;
use super::remembered::RememberedGroups;
use super::state::GroupState;
use super::{GroupView, attachment};
use crate::backoff::jittered;
use crate::built::GroupApi;
use crate::client::{CloudClient, ProviderSettings};
use crate::nodes::NodeIndex;
use crate::registry::FleetRegistry;
use crate::term;

const JOURNAL_DEADLINE: Duration = Duration::from_secs(3);
const JOURNAL_RETRY: Duration = Duration::from_secs(1);
/// The least time between saves that change no write. Nodes join in bursts, and recording them is not urgent.
const LAZY_SAVE: Duration = Duration::from_secs(5);
/// When an idle group begins its [`term`] anyway. Otherwise a dead host's late write could land, and be
/// replayed at the next start.
const LAZY_TERM: Duration = Duration::from_secs(2 * 60);
/// How long a watch may show another ledger than ours before ours is stored again.
const WATCH_LAG: Duration = Duration::from_secs(5);

pub(super) struct GroupStore {
    pub key: Arc<GroupKey>,
    pub registry: Arc<FleetRegistry>,
    pub client: Arc<CloudClient>,
    pub api: Arc<GroupApi>,
    pub retired: CancellationToken,
    pub publisher: Publisher,
    /// Held while the journal is written, and never while the cloud is called.
    inner: Mutex<StoreInner>,
}

struct StoreInner {
    state: GroupState,
    /// What the journal holds. None after a write to it that may or may not have landed.
    saved: Option<Ledger>,
    /// The writes that the journal holds even so, if the write in doubt did not change them.
    certain_writes: Option<Vec<Write>>,
    saved_at: Instant,
    sequence: u64,
    /// The ledger as it was last read, until it has been stored again to begin our [`term`].
    opened: Option<Ledger>,
    /// From when the stored ledger counts as replaced, as by a restore. It is then read, and written again.
    check_at: Option<Instant>,
}

impl StoreInner {
    fn holds(&self, writes: &[Write]) -> bool {
        let held = self.saved.as_ref().map(|saved| &saved.writes).or(self.certain_writes.as_ref());
        held.is_some_and(|held| held == writes)
    }
}

impl GroupStore {
    pub fn new(
        key: GroupKey,
        remembered: Arc<RememberedGroups>,
        api: Arc<GroupApi>,
        retired: CancellationToken,
    ) -> Self {
        let key = Arc::new(key);
        let state = GroupState::new(key.clone());
        let inner = StoreInner {
            state,
            saved: Some(Ledger::default()),
            certain_writes: None,
            saved_at: Instant::now(),
            sequence: 0,
            opened: None,
            check_at: None,
        };
        let registry = api.client.registry.clone();
        let publisher = Publisher::new(key.clone(), registry.clone(), remembered, retired.clone());
        Self { key, registry, client: api.client.clone(), api, retired, publisher, inner: Mutex::new(inner) }
    }

    pub async fn open(&self) -> Result<(), JournalError> {
        let _permit = self.registry.background_journal_calls.acquire().await;
        let mut inner = self.inner.lock().await;
        let (mut ledger, policy) = within_deadline(self.registry.journal.open(&self.key)).await?;
        inner.sequence = std::mem::take(&mut ledger.sequence);
        (inner.saved, inner.opened) =
            (Some(Ledger { cluster: None, ..ledger.clone() }), Some(ledger.clone()));
        inner.check_at = None;
        let ledger =
            attachment::inherit(ledger, &self.registry.environment.cluster, &self.registry.nodes.read());
        inner.state.needs_initial_size = term::is_blank(inner.sequence);
        (inner.state.ledger, inner.state.policy) = (ledger, policy);
        // The stored template is the fallback if the first read of the template fails.
        inner.state.template =
            self.publisher.remembered.get(&self.key).map(|view| view.template.clone()).filter(Result::is_ok);
        Ok(())
    }

    pub async fn inspect<T>(&self, inspect: impl FnOnce(&GroupState) -> T) -> T {
        inspect(&self.inner.lock().await.state)
    }

    /// Changes the state at once, for facts that hold whether or not they are journalled.
    /// [`GroupStore::save`] stores them later.
    pub async fn update<T>(&self, change: impl FnOnce(&mut GroupState, &NodeIndex) -> T) -> T {
        let state = &mut self.inner.lock().await.state;
        let result = self.apply(state, change);
        self.publish(state);
        result
    }

    /// Changes the state only once the journal has the change. On an error, or if the future is dropped,
    /// nothing changes, and the next [`GroupStore::save`] overwrites what may have been stored.
    pub async fn commit<T, E: From<JournalError>>(
        &self,
        change: impl FnOnce(&mut GroupState, &NodeIndex) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut inner = self.inner.lock().await;
        let mut draft = inner.state.clone();
        let result = self.apply(&mut draft, |state, index| {
            state.derive(index);
            change(state, index)
        })?;
        if inner.saved.as_ref().is_none_or(|saved| saved.writes != draft.ledger.writes) {
            self.write_journal(&mut inner, draft.ledger.clone()).await?;
        }
        inner.state = draft;
        self.publish(&mut inner.state);
        Ok(result)
    }

    /// Brings the journal up to date, or says when to try again.
    pub async fn save(&self) -> Option<Instant> {
        let mut inner = self.inner.lock().await;
        let ledger = &inner.state.ledger;
        let is_inherited = inner.opened.is_some() && inner.sequence > 0 && !inner.state.needs_initial_size;
        let is_background = inner.holds(&ledger.writes);
        match &inner.saved {
            _ if is_inherited && inner.saved_at.elapsed() >= LAZY_TERM => {}
            Some(saved) if saved == ledger && inner.check_at.is_none_or(|at| Instant::now() < at) => {
                return inner.check_at;
            }
            Some(_) if is_background && inner.saved_at.elapsed() < LAZY_SAVE => {
                return Some(inner.saved_at + LAZY_SAVE);
            }
            _ => {}
        }
        // Do not wait for a permit: the group's task must stay free for writes.
        let Ok(_permit) =
            is_background.then(|| self.registry.background_journal_calls.try_acquire()).transpose()
        else {
            return Some(Instant::now() + jittered(JOURNAL_RETRY));
        };
        let ledger = ledger.clone();
        let error = self.write_journal(&mut inner, ledger).await.err()?;
        warn!(%error, "will try the journal again");
        Some(Instant::now() + jittered(JOURNAL_RETRY))
    }

    pub async fn invalidate_journal(&self) {
        let mut inner = self.inner.lock().await;
        if inner.sequence > 0 {
            (inner.saved, inner.certain_writes) = (None, None);
        }
    }

    /// Takes note of the sequence that a watch shows. Returns whether it differs from ours.
    pub async fn observe_sequence(&self, sequence: u64) -> bool {
        let mut inner = self.inner.lock().await;
        let differs = sequence != inner.sequence;
        if differs {
            inner.check_at.get_or_insert(Instant::now() + WATCH_LAG);
        } else if inner.saved.is_some() {
            inner.check_at = None;
        }
        differs
    }

    /// Empties the journal, so that a later group of the same name inherits nothing.
    pub async fn erase(&self) {
        let _permit = self.registry.background_journal_calls.acquire().await;
        let mut inner = self.inner.lock().await;
        if inner.saved != Some(Ledger::default())
            && let Err(error) = self.write_journal(&mut inner, Ledger::default()).await
        {
            warn!(%error, "the journal keeps the ledger of a group that is gone");
        }
    }

    fn apply<T>(&self, state: &mut GroupState, change: impl FnOnce(&mut GroupState, &NodeIndex) -> T) -> T {
        let index = self.registry.nodes.read();
        let ProviderSettings { paused, dry_run, .. } = *self.client.settings.read();
        (state.provider_paused, state.dry_run) = (paused, dry_run);
        self.publisher.update_ownership(state);
        let is_made_here = || {
            state.snapshot.group.key.is_some() && self.client.ordered_groups.lock().contains(&self.key.group)
        };
        if state.ledger.attachment.is_none() && is_made_here() {
            state.ledger.attachment = Some(Attachment::Grown);
        }
        let result = change(state, &index);
        state.derive(&index);
        result
    }

    async fn write_journal(&self, inner: &mut StoreInner, ledger: Ledger) -> Result<(), JournalError> {
        if self.retired.is_cancelled() {
            return Err(JournalError("the group is no longer served".into()));
        }
        if inner.check_at.is_some_and(|at| at <= Instant::now()) {
            self.check_journal(inner).await?;
        }
        // If a store fails, a higher sequence may be the cause.
        inner.check_at = Some(Instant::now());
        if let Some(opened) = inner.opened.clone() {
            let first = Ledger { sequence: term::next(inner.sequence), ..opened };
            within_deadline(self.registry.journal.store(&self.key, &first)).await?;
            (inner.sequence, inner.opened) = (first.sequence, None);
        }
        inner.certain_writes = inner.holds(&ledger.writes).then(|| ledger.writes.clone());
        inner.saved = None;
        inner.sequence = inner.sequence.saturating_add(1);
        let numbered = Ledger {
            sequence: inner.sequence,
            cluster: Some(self.registry.environment.cluster.clone()),
            ..ledger
        };
        within_deadline(self.registry.journal.store(&self.key, &numbered)).await?;
        (inner.saved, inner.saved_at) =
            (Some(Ledger { sequence: 0, cluster: None, ..numbered }), Instant::now());
        inner.check_at = None;
        Ok(())
    }

    /// A stored sequence that is higher than ours would refuse every later write, so it calls for a new term.
    async fn check_journal(&self, inner: &mut StoreInner) -> Result<(), JournalError> {
        let (stored, _) = within_deadline(self.registry.journal.open(&self.key)).await?;
        if stored.sequence > inner.sequence {
            (inner.saved, inner.certain_writes) = (None, Some(stored.writes.clone()));
            (inner.sequence, inner.opened) = (stored.sequence, Some(stored));
        }
        Ok(())
    }

    fn publish(&self, state: &mut GroupState) {
        let view = state.view();
        if let Some(GroupView { failure: Some(failure), group, .. }) = &view {
            match &group.placement {
                Some(placement) => self.client.note_shortage(placement, failure),
                None if state.is_built() => {}
                None => self.client.record_shortage(format_args!("group {}", group.name), failure),
            }
        }
        if state.read_at.is_some() && !self.retired.is_cancelled() {
            self.api.spending.set_group(&self.key.group, state.usage());
        }
        self.publisher.publish(view, state);
    }
}

async fn within_deadline<T>(call: impl Future<Output = Result<T, JournalError>>) -> Result<T, JournalError> {
    timeout(JOURNAL_DEADLINE, call)
        .await
        .unwrap_or_else(|_| Err(JournalError("it did not answer in time".into())))
}
