//! A claim's journal. It is an annotation, since another's CRD would drop a field of ours from the status.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use cloudplug_api::{
    ClassRef, HOURLY_COST_ANNOTATION, NodeClaim, NodeClaimSpec, NodeClass, PURCHASE_ANNOTATION,
    TERMINATION_FINALIZER, UnclaimedMachine,
};
use cloudplug_fleet::{Fleet, MachineClient};
use cloudplug_model::{JournalError, PurchaseRecord, PurchaseStage};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Client, Resource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::context::Context;
use crate::error::explain;
use crate::queue::ReconcileQueue;
use crate::watch::{DecodeFault, Query};
use crate::{metadata, sha256};

/// How often a claim is read again for one store. Karpenter writes to a new claim several times.
const STORE_ATTEMPTS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ClaimRecord {
    /// The claim's name, so that a copy of the claim under another name does not share its machine.
    claim: String,
    pub provider: String,
    pub purchase: PurchaseRecord,
}

impl ClaimRecord {
    pub fn of(claim: &NodeClaim) -> Option<Self> {
        let record: Self = serde_json::from_str(claim.annotations().get(PURCHASE_ANNOTATION)?).ok()?;
        Some(record).filter(|record| record.claim == claim.name_any())
    }
}

/// What the keys of the claim's machines begin with. New ones go by its name, which a restore keeps. The marks
/// on earlier machines go by its UID.
pub(crate) fn key_prefixes(claim: &NodeClaim) -> [String; 2] {
    [claim.name_any(), claim.uid().unwrap_or_default()].map(|text| key_prefix(&text))
}

/// Those of groups begin with another letter.
fn key_prefix(text: &str) -> String {
    format!("c{:.1$}", sha256(text), PurchaseRecord::KEY_PREFIX_LENGTH - 1)
}

/// The record that the claim's purchase starts from.
pub(super) fn starting_record(
    context: &Context,
    claim: &NodeClaim,
    record: Option<ClaimRecord>,
) -> Option<PurchaseRecord> {
    let [by_name, by_uid] = key_prefixes(claim);
    let Some(ClaimRecord { mut purchase, .. }) = record else {
        // Whoever put the finalizer there may have sent a create.
        let may_have_one = metadata::is_deleted(claim) && claim.provider_id().is_none();
        return may_have_one
            .then(|| PurchaseRecord { stage: PurchaseStage::Sent, ..PurchaseRecord::new(by_name) });
    };
    // Only this very object can have ordered under a key made from its UID.
    if purchase.key_prefix == by_uid {
        purchase.cluster.get_or_insert_with(|| context.fleet.cluster().to_owned());
    }
    Some(purchase)
}

/// A claim that takes an unclaimed machine, and buys nothing while that exists.
pub fn adopting_claim(provider: &str, class: &str, machine: &UnclaimedMachine) -> NodeClaim {
    let name = machine.former_claim.as_ref().or(machine.node.as_ref()).cloned();
    let name = name.unwrap_or_else(|| format!("adopted-{:.8}", sha256(&machine.id)));
    let purchase = PurchaseRecord {
        stage: PurchaseStage::Listed,
        placement: Some(machine.placement.clone()),
        machine: Some(machine.id.clone()),
        ..PurchaseRecord::new(key_prefix(&name))
    };
    let node_class_ref = ClassRef {
        group: NodeClass::group(&()).into(),
        kind: NodeClass::kind(&()).into(),
        name: class.to_owned(),
    };
    let mut claim = NodeClaim::new(&name, NodeClaimSpec { node_class_ref, ..Default::default() });
    let record = ClaimRecord { claim: name, provider: provider.to_owned(), purchase };
    claim.annotations_mut().insert(PURCHASE_ANNOTATION.into(), json!(record).to_string());
    claim
}

/// The claim, as the machine manager sees it.
pub(super) struct ClaimClient {
    client: Client,
    fleet: Weak<Fleet>,
    cache: Store<NodeClaim>,
    queue: ReconcileQueue<NodeClaim>,
    name: String,
    uid: String,
    provider: String,
}

impl ClaimClient {
    pub fn new(context: &Context, claim: &NodeClaim, provider: &str) -> Self {
        Self {
            client: context.client.clone(),
            fleet: Arc::downgrade(&context.fleet),
            cache: Store::clone(&context.claims),
            queue: context.queues.claims.clone(),
            name: claim.name_any(),
            uid: claim.uid().unwrap_or_default(),
            provider: provider.to_owned(),
        }
    }

    /// Returns false if `claim` is out of date. That precondition also refuses a dead host's late write.
    async fn patch(&self, claim: &NodeClaim, purchase: &PurchaseRecord) -> Result<bool, kube::Error> {
        let is_anothers =
            |it: ClaimRecord| it.provider != self.provider && it.purchase.stage != PurchaseStage::Open;
        if claim.metadata.uid.as_ref() != Some(&self.uid)
            || DecodeFault::of(claim).is_some()
            || ClaimRecord::of(claim).is_some_and(is_anothers)
        {
            return Ok(false);
        }
        let record = ClaimRecord {
            claim: self.name.clone(),
            provider: self.provider.clone(),
            purchase: purchase.clone(),
        };
        let mut changes = json!({"annotations": {PURCHASE_ANNOTATION: json!(record).to_string()}});
        if ClaimRecord::of(claim).is_none_or(|stored| stored.purchase.placement != purchase.placement) {
            let provider = self.fleet.upgrade().and_then(|fleet| fleet.provider(&self.provider));
            let price = provider
                .zip(purchase.placement.as_ref())
                .and_then(|(it, placement)| it.hourly_price(placement));
            changes["annotations"][HOURLY_COST_ANNOTATION] = json!(price.map(|price| price.to_string()));
        }
        if !metadata::has_finalizer(claim, TERMINATION_FINALIZER) {
            changes["finalizers"] = metadata::finalizers(claim, TERMINATION_FINALIZER, true).into();
        }
        Ok(metadata::patch(&self.client, claim, changes).await?.is_some())
    }
}

#[async_trait]
impl MachineClient for ClaimClient {
    fn uid(&self) -> &str {
        &self.uid
    }

    async fn store(&self, purchase: &PurchaseRecord) -> Result<(), JournalError> {
        let failed = |error| JournalError(explain(&error));
        if let Some(cached) = self.cache.get(&ObjectRef::new(&self.name))
            && self.patch(&cached, purchase).await.map_err(failed)?
        {
            return Ok(());
        }
        for _ in 0..STORE_ATTEMPTS {
            let current = Query::<NodeClaim>::all(&self.client).get(&self.name).await.map_err(failed)?;
            let Some(current) = current else { break };
            if self.patch(&current, purchase).await.map_err(failed)? {
                return Ok(());
            }
        }
        Err(JournalError(format!("NodeClaim {} has changed or gone", self.name)))
    }

    fn status_changed(&self) {
        self.queue.add(&self.name);
    }
}
