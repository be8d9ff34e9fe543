//! What the NodeClaim controller does for the machine manager: it passes on what each claim wants, and acts on the answer.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use cloudplug_model::{JournalError, Launch, PurchaseRecord};
use tokio::sync::Notify;

use super::api::Api;
use crate::*;

pub struct ClaimClient {
    pub api: Api,
    pub name: String,
    pub uid: String,
    pub woken: Notify,
}

#[async_trait]
impl MachineClient for ClaimClient {
    fn uid(&self) -> &str {
        &self.uid
    }

    async fn store(&self, record: &PurchaseRecord) -> Result<(), JournalError> {
        self.api.store_purchase(&self.name, &self.uid, record).await
    }

    fn status_changed(&self) {
        self.woken.notify_one();
    }
}

pub fn order(offerings: OfferingSelector) -> MachineOrder {
    let launch = Launch { parameters: NO_PARAMETERS.into(), ..Launch::default() };
    MachineOrder { offerings, launch, settings: "first".into() }
}

pub async fn serve(fleet: Weak<Fleet>, client: Arc<ClaimClient>) {
    while fleet.upgrade().and_then(|fleet| reconcile(&fleet, &client)).is_some() {
        client.woken.notified().await;
    }
}

/// None once the claim is gone.
fn reconcile(fleet: &Fleet, client: &Arc<ClaimClient>) -> Option<()> {
    let (manager, owner) =
        (fleet.provider("p")?.machine_manager().clone(), Owner::Claim(client.name.clone()));
    let objects = &mut *client.api.objects();
    let claim = objects.claims.get_mut(&client.name).filter(|claim| claim.uid == client.uid)?;
    let mut intent = Intent::Keep;
    if claim.deleted {
        let nodes =
            manager.status(&owner, &claim.uid).map(|status| status.nodes_in_use.clone()).unwrap_or_default();
        for node in nodes.iter().filter_map(|node| fleet.nodes_of(&node.provider_id).pop()) {
            objects.draining.insert(node.name.clone());
            fleet.observe_node(NodeFacts { draining: true, ..NodeFacts::clone(&node) });
        }
        intent = Intent::release(nodes.iter().map(|node| node.name.clone()).collect());
    }
    let spec = MachineSpec {
        intent,
        provider_id: claim.provider_id.clone(),
        replace_lost: claim.provider_id.is_none(),
        has_registered: claim.has_registered,
        timeouts: claim.timeouts.clone(),
        interruptible: if claim.has_node_pool { Interruptible::Always } else { Interruptible::OnReclaim },
        ..MachineSpec::new(
            client.name.clone(),
            Ok(order(OfferingSelector::Constraints(Constraints::default()))),
        )
    };
    let status = manager.ensure(&owner, spec, client.clone(), claim.purchase.as_ref());
    if claim.deleted
        && (claim.purchase.is_none() || (status.phase == Phase::Gone && status.obstacle.is_none()))
    {
        objects.claims.remove(&client.name);
        manager.orphan(|other| *other == owner);
        return None;
    }
    let before = (claim.deleted, claim.provider_id.clone(), claim.has_registered);
    if let Some(removal) = status.removal.filter(|_| !claim.deleted) {
        claim.deleted = true;
        objects.removals.insert(client.name.clone(), removal);
    } else if status.phase == Phase::Running
        && status.obstacle.is_none()
        && claim.purchase.as_ref() == Some(&status.record)
    {
        claim.provider_id.clone_from(&status.record.provider_id);
        claim.has_registered |= !status.node.nodes().is_empty();
    }
    if before != (claim.deleted, claim.provider_id.clone(), claim.has_registered) {
        claim.version += 1;
        client.woken.notify_one();
    }
    Some(())
}
