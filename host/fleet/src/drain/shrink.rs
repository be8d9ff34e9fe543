//! Brings a pinned group down to its size: chooses machines, drains them, and removes them by name.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use cloudplug_model::GroupKey;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::candidates::{Candidate, Presence};
use super::choose::{self, Load, Rank};
use super::cluster::{ClusterError, DrainNode, RemovalPreference};
use super::drainer::{DrainRequest, DrainTimeout, Drainer};
use super::pod::{Chooser, Protection};
use super::progress::{DrainObstacle, DrainProgress, DrainStep};
use crate::group::{GroupView, Hold, NodeGroup, Refusal};

pub(super) const CONCURRENT_DRAINS: usize = 16;
pub(super) const RETRY: Duration = Duration::from_secs(2);
/// How long a survey of the pods is used while a drain is held and a better Node may turn up.
const SURVEY_LIFETIME: Duration = Duration::from_mins(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShrinkStep {
    pub progress: ShrinkProgress,
    pub again_in: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ShrinkProgress {
    /// So many machines are chosen, and the slowest has got this far.
    Draining(usize, DrainProgress),
    /// The cloud is changing the group by itself, so its size may include spare machines.
    CloudAtWork,
    Refused(Refusal),
}

pub struct Shrinker {
    drainer: Arc<Drainer>,
    choices: Mutex<HashMap<GroupKey, Choice>>,
}

/// What is remembered between the steps of one group's shrinking.
#[derive(Default)]
struct Choice {
    loads: HashMap<String, Load>,
    /// When the loads were surveyed, and for which pinned size.
    surveyed: Option<(Instant, Option<Hold>)>,
    /// The Nodes whose drain was held, and whether each had more than daemons then. Returning to one could evict in a
    /// loop, unless it has become empty since.
    held: HashMap<String, bool>,
    /// The Nodes whose taint someone took off.
    spared: HashSet<String>,
}

impl Shrinker {
    pub fn new(drainer: Arc<Drainer>) -> Self {
        Self { drainer, choices: Mutex::default() }
    }

    /// Takes the group's next step. None if there is nothing to shrink. `timeout` limits each Node's drain.
    pub async fn step(&self, group: &NodeGroup, timeout: Option<Duration>) -> Option<ShrinkStep> {
        let view = group.view().filter(|view| may_change(view))?;
        let mut choice = self.choices.lock().remove(group.key()).unwrap_or_default();
        let step = self.shrink(group, &view, timeout, &mut choice).await.unwrap_or_else(|error| {
            let progress = ShrinkProgress::Draining(0, DrainProgress::Held(error.into()));
            Some(ShrinkStep { progress, again_in: RETRY })
        })?;
        self.choices.lock().insert(group.key().clone(), choice);
        Some(step)
    }

    /// What a group in a dry run would remove to reach its pinned size: the names of Nodes, or else machine ids.
    pub async fn preview(&self, view: &GroupView) -> Result<Vec<String>, ClusterError> {
        let surplus = view.removal.above_pin as usize;
        let mut chosen = Candidate::all(&self.drainer, view);
        if (1..chosen.len()).contains(&surplus) {
            let mut choice = self.choices.lock().remove(&view.key).unwrap_or_default();
            self.sort(view, &mut chosen, &mut choice).await?;
            self.choices.lock().insert((*view.key).clone(), choice);
        }
        let name = |it: &Candidate| it.node().map_or(&it.machine.id, |node| &node.name).clone();
        Ok(chosen.iter().take(surplus).map(name).collect())
    }

    /// Takes the next step for every machine of a group that is to be deleted.
    pub async fn drain_all(&self, view: &GroupView, timeout: Option<Duration>) -> DrainStep {
        let all = Candidate::all(&self.drainer, view);
        let mut steps = self.vacate_each(&all, Chooser::Other, timeout, &|| true).await;
        // A pod that left a slow Node may have landed on one that was drained earlier.
        if steps.iter().all(DrainStep::is_drained) {
            all.iter().filter_map(Candidate::node).for_each(|node| self.drainer.make_due(&node.name));
            steps = self.vacate_each(&all, Chooser::Other, timeout, &|| true).await;
        }
        DrainStep::combine(steps).unwrap_or(DRAINED)
    }

    async fn shrink(
        &self,
        group: &NodeGroup,
        view: &GroupView,
        timeout: Option<Duration>,
        choice: &mut Choice,
    ) -> Result<Option<ShrinkStep>, ClusterError> {
        let drainer = &*self.drainer;
        // Not every cluster has a cloud controller that would delete these.
        for node in view.removal.departed.iter().filter_map(|name| drainer.node(name)) {
            if node.marks.taint.is_some() {
                drainer.cluster.delete_node(&node).await?;
            }
        }
        if view.removal.above_pin > 0 && view.removal.cloud_at_work {
            return Ok(Some(ShrinkStep { progress: ShrinkProgress::CloudAtWork, again_in: SURVEY_LIFETIME }));
        }
        let surplus = view.surplus as usize;
        let mut others = view.staying().filter(|instance| view.replacement_of(instance).is_none());
        if surplus == 0 && !others.any(|it| it.node.as_ref().is_some_and(|node| node.draining)) {
            return Ok(None);
        }

        let mut chosen = Candidate::all(drainer, view);
        chosen.retain(|candidate| !view.removal.replacing.contains_key(&candidate.machine.id));
        if (1..chosen.len()).contains(&surplus) {
            self.sort(view, &mut chosen, choice).await?;
        }
        let kept = chosen.split_off(surplus.min(chosen.len()));
        for node in kept.iter().filter_map(Candidate::node) {
            drainer.unmark(node).await?;
        }

        let may_go_on = || group.view().is_some_and(|now| may_change(&now) && now.hold == view.hold);
        let steps = self.vacate_each(&chosen, Chooser::Host, timeout, &may_go_on).await;
        let drained = chosen.iter().zip(&steps).filter(|(_, step)| step.is_drained());
        let drained: Vec<_> = drained.map(|(candidate, _)| candidate.machine.id.clone()).collect();
        let Some(DrainStep { progress, again_in }) = DrainStep::combine(steps) else { return Ok(None) };
        if !drained.is_empty()
            && let Err(refusal) = group.remove_drained(&drained).await
        {
            return Ok(Some(ShrinkStep { progress: ShrinkProgress::Refused(refusal), again_in: RETRY }));
        }
        Ok(Some(ShrinkStep { progress: ShrinkProgress::Draining(chosen.len(), progress), again_in }))
    }

    /// Puts the machines that should go first. Among equals, that is the newest.
    async fn sort(
        &self,
        view: &GroupView,
        all: &mut [Candidate],
        choice: &mut Choice,
    ) -> Result<(), ClusterError> {
        let certain = all.iter().filter(|candidate| self.rank(candidate, choice) <= Rank::Draining).count();
        let is_recent = |(at, pin): &(Instant, _)| at.elapsed() < SURVEY_LIFETIME && *pin == view.hold;
        if certain < view.removal.above_pin as usize && !choice.surveyed.as_ref().is_some_and(is_recent) {
            let nodes = all.iter().filter_map(Candidate::node).map(|node| node.name.clone()).collect();
            choice.loads = choose::survey(&self.drainer, nodes).await?;
            for (name, load) in &mut choice.loads {
                load.is_protected |= choice.held.get(name).is_some_and(|had_pods| load.pods > 0 || !had_pods);
            }
            choice.surveyed = Some((Instant::now(), view.hold.clone()));
        }
        all.sort_by_cached_key(|candidate| {
            let created = match &candidate.presence {
                Presence::Node(_, facts) => facts.created,
                _ => None,
            };
            (self.rank(candidate, choice), !candidate.is_draining(), Reverse(created))
        });
        Ok(())
    }

    fn rank(&self, candidate: &Candidate, choice: &mut Choice) -> Rank {
        let (node, facts) = match &candidate.presence {
            Presence::Node(node, facts) => (node, facts),
            Presence::NeverJoined | Presence::NodeDeleted(_) => return Rank::NoNode,
            Presence::Unmatched(_) => return Rank::Unmatched,
        };
        let progress = self.drainer.progress(node);
        if node.marks.taint.is_none() && (progress.is_some() || node.marks.has_ours()) {
            choice.spared.insert(node.name.clone());
        }
        match progress {
            _ if choice.spared.contains(&node.name) && !candidate.is_draining() => Rank::Kept,
            _ if !candidate.is_draining() || node.preference == RemovalPreference::First => {
                choose::rank(node, facts.ready, choice.loads.get(&node.name).copied())
            }
            Some(DrainProgress::Held(DrainObstacle::Pod { protection, .. })) => {
                // The survey may be older than the pod, and must not bring the choice back here.
                let load = choice.loads.entry(node.name.clone()).or_default();
                load.is_protected = true;
                choice.held.insert(node.name.clone(), load.pods > 0);
                match protection {
                    Protection::Budget { .. } | Protection::Refused(_) => Rank::DrainingSlowly,
                    _ => Rank::DrainingProtected,
                }
            }
            _ => Rank::Draining,
        }
    }

    /// Takes each machine's next step, and answers in order.
    async fn vacate_each(
        &self,
        candidates: &[Candidate],
        chooser: Chooser,
        timeout: Option<Duration>,
        may_go_on: &(dyn Fn() -> bool + Sync),
    ) -> Vec<DrainStep> {
        let request = DrainRequest { chooser, timeout: timeout.map(DrainTimeout::After), is_claim: false };
        let steps: Vec<_> = candidates.iter().map(|it| self.vacate(it, request, may_go_on)).collect();
        stream::iter(steps).buffered(CONCURRENT_DRAINS).collect().await
    }

    async fn vacate(
        &self,
        candidate: &Candidate,
        request: DrainRequest,
        may_go_on: &(dyn Fn() -> bool + Sync),
    ) -> DrainStep {
        let wait = |progress| DrainStep { progress, again_in: RETRY };
        match &candidate.presence {
            _ if !may_go_on() => wait(DrainProgress::Evicting),
            Presence::Node(DrainNode { name, preference: RemovalPreference::First, .. }, _) => {
                self.drainer.drain(name, DrainRequest { chooser: Chooser::Other, ..request }).await
            }
            Presence::Node(node, _) => self.drainer.drain(&node.name, request).await,
            Presence::NeverJoined => DRAINED,
            // Its pods run on until Kubernetes collects them, and the Node may register again before that.
            Presence::NodeDeleted(name) => match self.drainer.cluster.pods_on(name).await {
                Ok(pods) if pods.iter().any(|pod| pod.is_active_workload()) => {
                    let why = format!("pods are still bound to its deleted Node {name}");
                    wait(DrainProgress::Held(candidate.unmatched(&why)))
                }
                Ok(_) => DRAINED,
                Err(error) => wait(DrainProgress::Held(error.into())),
            },
            Presence::Unmatched(why) => wait(DrainProgress::Held(candidate.unmatched(why))),
        }
    }
}

const DRAINED: DrainStep = DrainStep { progress: DrainProgress::Drained { attached: None }, again_in: RETRY };

pub(super) fn may_change(view: &GroupView) -> bool {
    view.stale.is_none() && is_writable(view)
}

pub(super) fn is_writable(view: &GroupView) -> bool {
    matches!(view.hold, None | Some(Hold::Pinned(_)))
}
