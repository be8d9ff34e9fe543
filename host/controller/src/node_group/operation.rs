//! Hands the making or deleting of a whole group to the fleet, with the NodeGroup's status as its journal.

use std::sync::Arc;

use async_trait::async_trait;
use cloudplug_api::{FailureStatus, GroupOperation, NodeGroup};
use cloudplug_fleet::{GroupOrder, GroupRequest, OrderJournal, OrderState, OrderStatus, Provider};
use cloudplug_model::{Failure, FailureKind, JournalError};
use jiff::Timestamp;
use kube::api::{ObjectMeta, PatchParams};
use kube::{Api, Resource, ResourceExt};
use serde_json::json;

use crate::context::Context;
use crate::error::{explain, unless_outdated};
use crate::{apply, conditions};

pub(super) struct GroupOperations<'a> {
    pub context: &'a Context,
    pub provider: &'a Provider,
    pub object: &'a NodeGroup,
}

impl GroupOperations<'_> {
    pub fn latest(&self) -> Option<&GroupOperation> {
        self.object.status.as_ref()?.order.as_ref()
    }

    pub fn follow(&self) -> OrderStatus {
        let (stored, basis) = (self.latest().map(load), (self.generation(), self.provider.listed_at()));
        self.provider.orders().follow(&self.object.spec.group, stored, basis, Arc::new(self.journal()))
    }

    pub fn send(&self, request: GroupRequest) {
        self.provider.orders().send(
            request,
            self.latest().map(load),
            self.generation(),
            Arc::new(self.journal()),
        );
    }

    /// Drops the order of a group that exists. Returns false while that is still being polled.
    pub async fn forget(&self) -> Result<bool, kube::Error> {
        let Some(order) = self.latest() else { return Ok(true) };
        if order.operation.is_some() {
            self.follow();
        }
        if self.provider.orders().is_busy(&self.object.spec.group) {
            return Ok(false);
        }
        unless_outdated(self.journal().store(None, self.object.resource_version()).await).map(|_| true)
    }

    fn generation(&self) -> i64 {
        self.object.metadata.generation.unwrap_or_default()
    }

    fn journal(&self) -> StatusOrder {
        StatusOrder { api: Api::all(self.context.client.clone()), seen: self.object.clone() }
    }
}

struct StatusOrder {
    api: Api<NodeGroup>,
    /// The NodeGroup that the decision rests on.
    seen: NodeGroup,
}

impl StatusOrder {
    async fn store(&self, order: Option<&GroupOrder>, version: Option<String>) -> Result<(), kube::Error> {
        // Not written as JSON: the API server takes a null version for a wrong one.
        let metadata = ObjectMeta { resource_version: version, uid: self.seen.uid(), ..Default::default() };
        let patch = json!({
            "apiVersion": NodeGroup::api_version(&()),
            "kind": NodeGroup::kind(&()),
            "metadata": metadata,
            "status": order.map_or(json!({}), |order| json!({"order": save(order)})),
        });
        let params = PatchParams::apply("cloudplug-order").force();
        self.api.patch_status(&self.seen.name_any(), &params, &apply::patch(patch)).await.map(drop)
    }
}

#[async_trait]
impl OrderJournal for StatusOrder {
    /// The rest of the status may have changed, since the reconcile that decided goes on to write it.
    async fn begin(&self, order: &GroupOrder) -> Result<(), JournalError> {
        let failed = |error| JournalError(explain(&error));
        let current = self.api.get(&self.seen.name_any()).await.map_err(failed)?;
        let basis = |it: &NodeGroup| {
            (it.metadata.generation, it.status.as_ref().and_then(|status| status.order.clone()))
        };
        if basis(&current) != basis(&self.seen) {
            return Err(JournalError("the NodeGroup has changed".into()));
        }
        self.store(Some(order), current.resource_version()).await.map_err(failed)
    }

    async fn update(&self, order: &GroupOrder) -> Result<(), JournalError> {
        self.store(Some(order), None).await.map_err(|error| JournalError(explain(&error)))
    }
}

fn load(stored: &GroupOperation) -> GroupOrder {
    let state = match (&stored.operation, &stored.refusal) {
        (Some(token), _) => OrderState::Polling(token.clone()),
        (None, Some(FailureStatus { kind, code, message, request_id, .. })) => OrderState::Refused(Failure {
            request_id: request_id.clone(),
            ..Failure::new(FailureKind::parse(kind).unwrap_or(FailureKind::Invalid), code, message)
        }),
        (None, None) => OrderState::Sent,
    };
    let GroupOperation { size, attempt, generation, .. } = *stored;
    GroupOrder {
        placement: stored.placement.clone(),
        size,
        attempt,
        generation,
        at: stored.at.0.into(),
        state,
    }
}

fn save(order: &GroupOrder) -> GroupOperation {
    let at = conditions::at(Timestamp::try_from(order.at).unwrap_or_default());
    let (operation, refusal) = match &order.state {
        OrderState::Sent => (None, None),
        OrderState::Polling(token) => (Some(token.clone()), None),
        OrderState::Refused(failure) => (None, Some(FailureStatus::new(failure, at.clone()))),
    };
    let GroupOrder { size, attempt, generation, .. } = *order;
    GroupOperation { placement: order.placement.clone(), size, attempt, generation, at, operation, refusal }
}
