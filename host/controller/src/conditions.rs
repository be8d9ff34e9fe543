//! Writes status, and records an Event for each change of a condition.

use cloudplug_model::Failure;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use kube::runtime::events::{Event, EventType};
use serde::Serialize;
use serde_json::{Value, json};
use tracing::{info, warn};

use crate::apply;
use crate::context::Context;
use crate::error::{explain, unless_outdated};
use crate::watch::{NotSynced, Object, Query};

/// The longest Event note, in bytes. The API server's limit is 1 KiB.
const NOTE_BYTES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    True,
    False,
    Unknown,
}

impl Status {
    pub fn of(condition: &Condition) -> Self {
        [Self::True, Self::False]
            .into_iter()
            .find(|it| it.as_str() == condition.status)
            .unwrap_or(Self::Unknown)
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::True => "True",
            Self::False => "False",
            Self::Unknown => "Unknown",
        }
    }
}

/// What one condition should say.
#[derive(Clone, Debug)]
pub(crate) struct ConditionUpdate {
    pub status: Status,
    pub reason: String,
    pub message: String,
    /// Its Event is a Warning, and is logged as one.
    pub is_warning: bool,
}

impl ConditionUpdate {
    pub fn ok(reason: &str, message: impl ToString) -> Self {
        Self { status: Status::True, reason: reason.into(), message: message.to_string(), is_warning: false }
    }

    /// Not true yet, but on its way.
    pub fn pending(reason: &str, message: impl ToString) -> Self {
        Self { status: Status::False, ..Self::ok(reason, message) }
    }

    pub fn unknown(reason: &str, message: impl ToString) -> Self {
        Self { status: Status::Unknown, ..Self::ok(reason, message) }
    }

    pub fn warning(reason: &str, message: impl ToString) -> Self {
        Self { is_warning: true, ..Self::pending(reason, message) }
    }

    pub fn is_true(&self) -> bool {
        self.status == Status::True
    }

    pub fn not_serving(provider: &str) -> Self {
        Self::pending(
            "ProviderNotServing",
            format!("Provider {provider} does not exist or has no plugin loaded"),
        )
    }

    pub fn not_synced(why: NotSynced) -> Self {
        Self::pending(NotSynced::REASON, why)
    }

    /// The `Conflict` condition, which unlike the others is true when something is wrong.
    pub fn conflict(conflict: &cloudplug_fleet::Conflict) -> Self {
        if conflict.is_decided() {
            Self { is_warning: true, ..Self::ok(conflict.reason(), conflict) }
        } else {
            Self::unknown(conflict.reason(), conflict)
        }
    }

    pub fn failed(failure: &Failure) -> Self {
        let is_the_hosts = failure.is_denial() || failure.code == Failure::BUDGET_EXCEEDED;
        Self::warning(if is_the_hosts { &failure.code } else { failure.kind.as_str() }, failure)
    }
}

/// An object's next conditions, and which of them have changed.
pub(crate) struct Conditions {
    pub list: Vec<Condition>,
    changed: Vec<(&'static str, ConditionUpdate)>,
}

impl Conditions {
    pub fn new(
        generation: Option<i64>,
        before: &[Condition],
        updates: Vec<(&'static str, ConditionUpdate)>,
    ) -> Self {
        let mut conditions = Self { list: Vec::new(), changed: Vec::new() };
        for (kind, update) in updates {
            let unchanged = before.iter().find(|old| old.type_ == kind && Status::of(old) == update.status);
            conditions.list.push(Condition {
                type_: kind.into(),
                status: update.status.as_str().into(),
                reason: update.reason.clone(),
                message: update.message.clone(),
                observed_generation: generation,
                last_transition_time: unchanged.map_or_else(now, |old| old.last_transition_time.clone()),
            });
            if unchanged.is_none_or(|old| old.reason != update.reason) {
                conditions.changed.push((kind, update));
            }
        }
        conditions
    }

    pub fn retain_events(&mut self, wanted: impl Fn(&str, &ConditionUpdate) -> bool) {
        self.changed.retain(|(kind, update)| wanted(kind, update));
    }

    /// Applies `status` unless `object` is out of date.
    pub async fn write<K: Object>(
        self,
        context: &Context,
        object: &K,
        status: impl Serialize,
    ) -> Result<(), kube::Error> {
        let patch = json!({
            "apiVersion": K::api_version(&()),
            "kind": K::kind(&()),
            "metadata": {"resourceVersion": object.resource_version()},
            "status": status,
        });
        self.send(context, object, PatchParams::apply("cloudplug").force(), apply::patch(patch)).await
    }

    /// The same with a merge patch, for a status that other controllers write too.
    pub async fn merge<K: Object>(
        self,
        context: &Context,
        object: &K,
        status: Value,
    ) -> Result<(), kube::Error> {
        let patch = json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status});
        let params = PatchParams { field_manager: Some("cloudplug".into()), ..Default::default() };
        self.send(context, object, params, Patch::Merge(patch)).await
    }

    async fn send<K: Object>(
        self,
        context: &Context,
        object: &K,
        params: PatchParams,
        patch: Patch<impl Serialize>,
    ) -> Result<(), kube::Error> {
        let query = Query::<K>::all(&context.client);
        if unless_outdated(query.patch_status(&object.name_any(), &params, &patch).await)?.is_none() {
            return Ok(());
        }
        for (condition, update) in self.changed {
            record(context, object, condition, &update).await;
        }
        Ok(())
    }
}

/// Logs it and makes an Event of it.
pub(crate) async fn record<K: Object>(context: &Context, object: &K, action: &str, update: &ConditionUpdate) {
    let ConditionUpdate { reason, message, is_warning, .. } = update;
    let (kind, name) = (K::kind(&()), object.name_any());
    if *is_warning {
        warn!(%kind, name, reason, "{message}");
    } else {
        info!(%kind, name, reason, "{message}");
    }
    let event = Event {
        type_: if *is_warning { EventType::Warning } else { EventType::Normal },
        reason: reason.clone(),
        note: Some(cloudplug_model::text::printable(message, NOTE_BYTES)),
        action: action.into(),
        secondary: None,
    };
    if let Err(error) = context.recorder.publish(&event, &object.object_ref(&())).await {
        warn!(%kind, name, error = explain(&error), "cannot record an Event");
    }
}

pub(crate) fn now() -> Time {
    at(jiff::Timestamp::now())
}

/// In whole seconds, as the API server stores it, so that unchanged status compares equal.
pub(crate) fn at(time: jiff::Timestamp) -> Time {
    Time(jiff::Timestamp::from_second(time.as_second()).unwrap_or(time))
}
