//! Injects faults into a plugin's requests. They are made locally, so they cost the cloud nothing.

use std::sync::Arc;

use async_trait::async_trait;
use cloudplug_model::{Access, Caller, Http, HttpRequest, HttpResponse, Outcome};
use parking_lot::Mutex;
use tracing::debug;

use super::{Exchange, Fields, InjectedFault, Player, Transport};
use crate::TRACE_TARGET;

pub(crate) enum FaultPlan {
    /// Changes nothing.
    Watch,
    /// Answers from earlier exchanges where it can, but spoils the one at this index. No write is sent.
    Again(Player, Option<(usize, InjectedFault)>),
    SpoilAll(InjectedFault),
    /// No write is sent, and no read that `known` can answer. With `only`, nor is any operation that it lacks.
    SpoilWrites {
        fault: InjectedFault,
        known: Player,
        only: Option<Arc<Player>>,
    },
    /// The first write is sent, and its answer is lost.
    LoseAnswer,
}

/// What happened under a plan.
#[derive(Default)]
pub(crate) struct TrialRecord {
    pub exchanges: Vec<Exchange>,
    pub spoiled: Vec<HttpRequest>,
    /// A request that was spoiled came again.
    pub retried: bool,
    /// A request was held back, so the outcome proves nothing.
    pub inconclusive: bool,
    /// The plugin was told that a write went through, before any request was spoiled.
    pub spoiled_after_write: bool,
    last_was_spoiled: bool,
}

pub(crate) struct FaultInjector {
    pub transport: Arc<Transport>,
    trial: Mutex<Option<(FaultPlan, TrialRecord)>>,
}

enum Decision {
    Send,
    SendAndLose,
    Answer(Outcome<HttpResponse>),
}

impl FaultPlan {
    fn fault(&self) -> Option<InjectedFault> {
        match self {
            Self::Watch => None,
            Self::Again(_, spoil) => spoil.map(|(_, fault)| fault),
            Self::SpoilAll(fault) | Self::SpoilWrites { fault, .. } => Some(*fault),
            Self::LoseAnswer => Some(InjectedFault::NoAnswer),
        }
    }
}

impl TrialRecord {
    fn spoil(&mut self, request: &HttpRequest) {
        self.spoiled.push(request.clone());
        self.last_was_spoiled = true;
    }

    fn has_spoiled(&self, request: &HttpRequest) -> bool {
        self.spoiled.iter().any(|spoiled| Fields::of(request).repeats(&Fields::of(spoiled)))
    }

    fn hold_back(&mut self) -> Decision {
        self.inconclusive = true;
        Decision::Answer(InjectedFault::NoAnswer.outcome(None))
    }
}

impl FaultInjector {
    pub fn new(transport: Arc<Transport>) -> Self {
        Self { transport, trial: Mutex::default() }
    }

    pub fn begin(&self, function: &str) {
        // Trials are counted apart, so that one more or less does not move the other turns of a recording.
        match &*self.trial.lock() {
            None | Some((FaultPlan::Watch, _)) => self.transport.begin(function),
            Some((FaultPlan::Again(..), _)) => self.transport.begin(&format!("{function} again")),
            Some(_) => self.transport.begin(&format!("{function} on trial")),
        }
    }

    pub async fn under<T>(&self, plan: FaultPlan, call: impl Future<Output = T>) -> (T, TrialRecord) {
        *self.trial.lock() = Some((plan, TrialRecord::default()));
        let outcome = call.await;
        (outcome, self.trial.lock().take().map(|(_, seen)| seen).unwrap_or_default())
    }

    fn decide(&self, request: &HttpRequest, access: Access) -> Decision {
        let mut trial = self.trial.lock();
        let Some((plan, seen)) = &mut *trial else { return Decision::Send };
        // The grants say what writes, whatever the method. What they deny, egress denies again and does not send.
        let Ok(access) = self.transport.grants.judge(request, access) else { return Decision::Send };
        let is_repeat = seen.has_spoiled(request);
        let is_at_once = std::mem::take(&mut seen.last_was_spoiled);
        seen.retried |= is_repeat && (is_at_once || plan.fault().is_some_and(InjectedFault::invites_retry));
        let (fault, outcome) = match plan {
            FaultPlan::Again(_, Some((_, fault))) if is_repeat => (*fault, fault.outcome(None)),
            FaultPlan::Again(player, spoil) => match (player.play(request, player.all()), spoil) {
                (Some((at, real)), Some((target, fault))) if at == *target => {
                    (*fault, fault.outcome(real.outcome.as_ref().ok()))
                }
                (Some((_, real)), _) => {
                    seen.spoiled_after_write |= seen.spoiled.is_empty() && self.transport.went_through(real);
                    return Decision::Answer(real.outcome.clone());
                }
                (None, _) if access == Access::Write => return seen.hold_back(),
                (None, _) => return Decision::Send,
            },
            FaultPlan::SpoilAll(fault) => (*fault, fault.outcome(None)),
            // The write's own answer is not known, so the latest gives the format.
            FaultPlan::SpoilWrites { fault, .. } if access == Access::Write => {
                let latest = seen.exchanges.last().filter(|_| seen.spoiled.is_empty());
                (*fault, fault.outcome(latest.and_then(|it| it.outcome.as_ref().ok())))
            }
            FaultPlan::SpoilWrites { only: Some(reads), .. } if !reads.has_operation(request) => {
                return seen.hold_back();
            }
            FaultPlan::SpoilWrites { known, .. } => {
                let answer = known.play(request, known.all());
                return answer
                    .map_or(Decision::Send, |(_, exchange)| Decision::Answer(exchange.outcome.clone()));
            }
            FaultPlan::LoseAnswer if access == Access::Write && seen.spoiled.is_empty() => {
                seen.spoil(request);
                return Decision::SendAndLose;
            }
            FaultPlan::Watch | FaultPlan::LoseAnswer => return Decision::Send,
        };
        debug!(target: TRACE_TARGET, "! {fault} for {}", self.transport.name(request));
        seen.spoil(request);
        Decision::Answer(outcome)
    }
}

#[async_trait]
impl Http for FaultInjector {
    async fn send(&self, request: HttpRequest, caller: &dyn Caller) -> Outcome<HttpResponse> {
        let outcome = match self.decide(&request, caller.access()) {
            Decision::Send => self.transport.send(request.clone(), caller).await,
            Decision::SendAndLose => {
                self.transport.send(request.clone(), caller).await.and(InjectedFault::NoAnswer.outcome(None))
            }
            Decision::Answer(outcome) => outcome,
        };
        if let Some((FaultPlan::Watch | FaultPlan::SpoilWrites { .. }, seen)) = &mut *self.trial.lock() {
            seen.exchanges.push(Exchange { request, outcome: outcome.clone() });
        }
        outcome
    }

    fn check_write(&self, request: &HttpRequest) -> Outcome<()> {
        self.transport.check_write(request)
    }

    fn exposed_secret(&self, key: &str) -> Option<String> {
        self.transport.exposed_secret(key)
    }
}
