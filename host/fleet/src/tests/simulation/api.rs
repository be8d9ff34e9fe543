//! The API server, which keeps the journals. A write goes on whatever becomes of its sender.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cloudplug_model::{
    GroupKey, GroupPolicy, GroupSlots, Journal, JournalError, Ledger, PurchaseRecord, SlotJournal,
};
use parking_lot::{Mutex, MutexGuard};
use tokio::time::sleep;

use super::world::HistoryLog;
use crate::tests::rig::JournalMode;
use crate::{Removal, Timeouts};

#[derive(Clone, Debug, Default)]
pub struct StoredClaim {
    pub uid: String,
    pub version: u32,
    /// Its journal, which comes with the finalizer.
    pub purchase: Option<PurchaseRecord>,
    pub deleted: bool,
    pub has_node_pool: bool,
    pub timeouts: Timeouts,
    /// Its status.
    pub provider_id: Option<String>,
    pub has_registered: bool,
}

#[derive(Default)]
pub struct Objects {
    pub ledgers: BTreeMap<String, Ledger>,
    pub slots: Option<GroupSlots>,
    /// Rises when the built group's NodeGroup is made anew.
    pub group_uid: u32,
    /// By name, which is also the key prefix.
    pub claims: BTreeMap<String, StoredClaim>,
    /// The claims that the host has deleted, and why.
    pub removals: BTreeMap<String, Removal>,
    /// The Nodes that claims have tainted.
    pub draining: BTreeSet<String>,
    pub mode: JournalMode,
    /// The next write takes this long to arrive.
    pub delay: Duration,
}

#[derive(Clone)]
pub struct Api {
    objects: Arc<Mutex<Objects>>,
    log: HistoryLog,
}

impl Api {
    pub fn new(log: HistoryLog) -> Self {
        Self { objects: Arc::default(), log }
    }

    pub fn objects(&self) -> MutexGuard<'_, Objects> {
        self.objects.lock()
    }

    /// It fails if the claim changes while the write is on its way.
    pub async fn store_purchase(
        &self,
        name: &str,
        uid: &str,
        purchase: &PurchaseRecord,
    ) -> Result<(), JournalError> {
        let (name, uid) = (name.to_owned(), uid.to_owned());
        let version = self.objects().claims.get(&name).map(|claim| claim.version);
        self.write(purchase.clone(), move |objects, purchase| {
            let claim =
                objects.claims.get_mut(&name).filter(|it| it.uid == uid && Some(it.version) == version)?;
            (claim.purchase, claim.version) = (Some(purchase), claim.version + 1);
            Some(())
        })
        .await
    }

    /// The journal of the built group's present NodeGroup.
    pub fn slot_journal(&self) -> Arc<dyn SlotJournal> {
        let uid = self.objects().group_uid;
        Arc::new(Slots { api: self.clone(), uid, id: uid.to_string() })
    }

    fn read<T>(&self, read: impl FnOnce(&Objects) -> T) -> Result<T, JournalError> {
        let objects = self.objects();
        if objects.mode == JournalMode::Down { Err(JournalError("down".into())) } else { Ok(read(&objects)) }
    }

    async fn write<T: std::fmt::Debug + Send + 'static>(
        &self,
        value: T,
        apply: impl FnOnce(&mut Objects, T) -> Option<()> + Send + 'static,
    ) -> Result<(), JournalError> {
        let mode = self.read(|objects| objects.mode)?;
        let (api, delay) = (self.clone(), std::mem::take(&mut self.objects().delay));
        let applied = tokio::spawn(async move {
            if !delay.is_zero() {
                sleep(delay).await;
            }
            api.log.note(format_args!("    journal {value:?}"));
            let applied = apply(&mut api.objects(), value);
            if applied.is_none() {
                api.log.note(format_args!("    journal refuses that"));
            }
            applied
        });
        let answer = applied.await.unwrap().filter(|()| mode == JournalMode::Working);
        answer.ok_or_else(|| JournalError("refused, or the answer is lost".into()))
    }
}

// Both follow the NodeGroup CRD's rule: a lower sequence is refused, and an equal one is not.
#[async_trait]
impl Journal for Api {
    async fn open(&self, key: &GroupKey) -> Result<(Ledger, GroupPolicy), JournalError> {
        self.read(|objects| {
            (objects.ledgers.get(&key.group).cloned().unwrap_or_default(), GroupPolicy::default())
        })
    }

    async fn store(&self, key: &GroupKey, ledger: &Ledger) -> Result<(), JournalError> {
        self.write((key.group.clone(), ledger.clone()), |objects, (group, ledger)| {
            let stored = objects.ledgers.entry(group).or_default();
            (ledger.sequence >= stored.sequence).then(|| *stored = ledger)
        })
        .await
    }
}

struct Slots {
    api: Api,
    uid: u32,
    id: String,
}

#[async_trait]
impl SlotJournal for Slots {
    fn id(&self) -> &str {
        &self.id
    }

    async fn open(&self) -> Result<Option<GroupSlots>, JournalError> {
        let slots =
            self.api.read(|objects| (objects.group_uid == self.uid).then(|| objects.slots.clone()))?;
        slots.ok_or_else(|| JournalError("made anew".into()))
    }

    async fn store(&self, slots: &GroupSlots) -> Result<(), JournalError> {
        let uid = self.uid;
        let store = move |objects: &mut Objects, slots: GroupSlots| {
            let is_later = objects.slots.as_ref().is_none_or(|stored| slots.sequence >= stored.sequence);
            (objects.group_uid == uid && is_later).then(|| objects.slots = Some(slots))
        };
        self.api.write(slots.clone(), store).await
    }
}
