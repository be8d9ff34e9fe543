//! Replaces a group's Nodes: grows the group, waits for the new Node, drains the old one and removes it by name.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use cloudplug_model::{GroupKey, ReplacementReason};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::info;

use super::drainer::{DrainRequest, DrainTimeout, Drainer};
use super::pod::Chooser;
use super::progress::{DrainProgress, DrainStep};
use super::replace_plan::{Due, ReplacementPlanner, ReplacementPolicy};
use super::shrink::{CONCURRENT_DRAINS, RETRY, is_writable, may_change};
use crate::client::Interruption;
use crate::group::{GroupView, NodeGroup, Refusal};
use crate::machines::Permit;
use crate::provider::Provider;

/// How many refresh intervals pass before a Node whose replacement could not be bought is tried again.
const RETRY_REFRESHES: u32 = 6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplaceStep {
    /// None while no Node is due.
    pub progress: Option<(String, ReplacementReason, ReplaceProgress)>,
    pub again_in: Option<Duration>,
}

/// How the most urgent replacement stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReplaceProgress {
    /// It waits for other replacements, for the deletion budget, or for the group to settle.
    Queued,
    /// The cloud allows the group no further machine.
    AtMaximum,
    NeedsConfirmation,
    AwaitingSuccessor,
    Draining(DrainProgress),
    Refused(Refusal),
}

pub struct Replacer {
    drainer: Arc<Drainer>,
    /// By group and machine, when a replacement that has begun may begin again.
    not_before: Mutex<HashMap<(GroupKey, String), Instant>>,
}

impl Replacer {
    pub fn new(drainer: Arc<Drainer>) -> Self {
        Self { drainer, not_before: Mutex::default() }
    }

    /// Takes the next step of each of the group's replacements.
    pub async fn step(
        &self,
        provider: &Provider,
        group: &NodeGroup,
        policy: &ReplacementPolicy,
    ) -> ReplaceStep {
        let Some(view) = group.view().filter(|view| is_writable(view)) else {
            provider.machine_manager().request_removals(&group.key().group, &[], 0);
            return ReplaceStep { progress: None, again_in: None };
        };
        let interruptions = provider.interruptions();
        let planner = ReplacementPlanner {
            view: &view,
            policy,
            interruptions: &interruptions,
            now: self.drainer.now(),
        };
        let due = planner.due();
        let (progress, again_in) = match self.advance(provider, group, &planner, &due).await {
            Ok(step) => step,
            Err(refusal) => {
                (due.first().map(|first| (first, ReplaceProgress::Refused(refusal))), Some(RETRY))
            }
        };
        ReplaceStep {
            progress: progress.map(|(due, progress)| (due.node.name.clone(), due.reason, progress)),
            again_in: again_in.into_iter().chain(planner.next_repair()).min(),
        }
    }

    /// The names of the Nodes that are due, with the reason for each. It changes nothing.
    pub fn preview(
        &self,
        provider: &Provider,
        view: &GroupView,
        policy: &ReplacementPolicy,
    ) -> Vec<(String, ReplacementReason)> {
        let (interruptions, now) = (&provider.interruptions(), self.drainer.now());
        let planner = ReplacementPlanner { view, policy, interruptions, now };
        planner.due().into_iter().map(|due| (due.node.name.clone(), due.reason)).collect()
    }

    async fn advance<'d, 'a>(
        &self,
        provider: &Provider,
        group: &NodeGroup,
        planner: &ReplacementPlanner<'a>,
        due: &'d [Due<'a>],
    ) -> Result<(Option<(&'d Due<'a>, ReplaceProgress)>, Option<Duration>), Refusal> {
        let view = planner.view;
        let replaced = view.staying().filter(|instance| view.replacement_of(instance).is_some());
        let mut ended: Vec<_> =
            replaced.filter_map(|instance| Some(instance.machine.as_ref()?.id.clone())).collect();
        ended.retain(|machine| due.iter().all(|due| due.machine != machine));
        if !ended.is_empty() {
            info!(group = %view.key, machines = ?ended, "calling off replacements whose reason has ended");
            group.call_off_replacements(&ended).await?;
        }
        let requested = &planner.policy.requested;
        if view.removal.replaced.keys().any(|name| !requested.contains(name)) {
            group.retain_replaced(requested).await?;
        }

        let (begun, waiting): (Vec<_>, Vec<_>) =
            due.iter().partition(|it| view.replacement_of(it.instance).is_some());
        let queued = self.begin(provider, group, planner, &waiting).await?;
        let draining: Vec<_> = begun.iter().copied().filter(|due| planner.may_drain(due)).collect();
        let steps: Vec<_> = draining.iter().map(|due| self.drain(group, due, planner.policy)).collect();
        let steps: Vec<_> = stream::iter(steps).buffered(CONCURRENT_DRAINS).collect().await;
        let drained = draining.iter().zip(&steps).filter(|(_, step)| step.is_drained());
        let drained: Vec<_> = drained.map(|(due, _)| due.machine.clone()).collect();
        if !drained.is_empty() {
            group.finish_replacements(&drained, requested).await?;
        }

        let again_in = steps.iter().map(|step| step.again_in).chain((!due.is_empty()).then_some(RETRY)).min();
        let slowest = draining
            .into_iter()
            .zip(steps)
            .max_by_key(|(_, it)| matches!(it.progress, DrainProgress::Held(_)));
        let progress = (slowest.map(|(due, step)| (due, ReplaceProgress::Draining(step.progress))))
            .or(begun.first().map(|due| (*due, ReplaceProgress::AwaitingSuccessor)))
            .or(waiting.first().map(|due| (*due, queued)));
        Ok((progress, again_in))
    }

    /// Begins the replacements that the group's limits and the deletion budget allow, and says what holds the others.
    async fn begin(
        &self,
        provider: &Provider,
        group: &NodeGroup,
        planner: &ReplacementPlanner<'_>,
        waiting: &[&Due<'_>],
    ) -> Result<ReplaceProgress, Refusal> {
        let (key, manager) = (group.key(), provider.machine_manager());
        if waiting.is_empty() {
            manager.request_removals(&key.group, &[], 0);
            return Ok(ReplaceProgress::Queued);
        }
        let rested: Vec<_> = {
            let mut not_before = self.not_before.lock();
            not_before.retain(|_, until| *until > Instant::now());
            let is_rested = |due: &&Due| !not_before.contains_key(&(key.clone(), due.machine.clone()));
            waiting
                .iter()
                .copied()
                .filter(|due| is_rested(due) || due.reason == ReplacementReason::Reclaim)
                .collect()
        };
        let machines =
            provider.groups().iter().filter_map(|it| it.view()).map(|view| view.staying().count()).sum();
        let admitted = planner.admit(&rested);
        let asking: Vec<_> =
            admitted.iter().filter_map(|(due, _)| Some((&*due.node.name, due.removal()?))).collect();
        let permits = manager.request_removals(&key.group, &asking, machines);
        let mut answers = permits.iter();
        let allowed: Vec<_> = (admitted.iter())
            .filter(|(due, _)| due.removal().is_none() || answers.next() == Some(&Permit::Granted))
            .map(|(_, replacement)| replacement.clone())
            .collect();
        if !allowed.is_empty() {
            group.begin_replacements(&allowed).await?;
            let until = Instant::now() + provider.client.refresh_interval() * RETRY_REFRESHES;
            for replacement in allowed {
                info!(group = %key, machine = replacement.machine, "replacing a Node, since {}", replacement.reason);
                self.not_before.lock().insert((key.clone(), replacement.machine), until);
            }
        }
        Ok(if permits.contains(&Permit::NeedsConfirmation) {
            ReplaceProgress::NeedsConfirmation
        } else if admitted.is_empty() && !planner.has_room_for(1) {
            ReplaceProgress::AtMaximum
        } else {
            ReplaceProgress::Queued
        })
    }

    async fn drain(&self, group: &NodeGroup, due: &Due<'_>, policy: &ReplacementPolicy) -> DrainStep {
        // Evicting needs no cloud, and a failed read must not use up the warning.
        let may_drain = if due.is_imminent(self.drainer.now()) { is_writable } else { may_change };
        if !group.view().is_some_and(|view| may_drain(&view)) {
            return DrainStep { progress: DrainProgress::Evicting, again_in: RETRY };
        }
        let usual = policy.drain_timeout.map(DrainTimeout::After);
        let (chooser, timeout) = match due.reason {
            ReplacementReason::Reclaim => (
                Chooser::Other,
                due.interruption.and_then(Interruption::reclaimed_at).map(DrainTimeout::At).or(usual),
            ),
            ReplacementReason::Requested => (Chooser::Other, usual),
            // Its pods cannot terminate gracefully.
            ReplacementReason::Unhealthy => (Chooser::Host, Some(DrainTimeout::After(Duration::ZERO))),
            ReplacementReason::Maintenance | ReplacementReason::Drifted => (Chooser::Host, usual),
        };
        self.drainer.drain(&due.node.name, DrainRequest { chooser, timeout, is_claim: false }).await
    }
}
