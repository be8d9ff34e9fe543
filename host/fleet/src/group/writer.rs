//! Makes a group's writes, one at a time and each after a fresh read, and decides about retries.

use std::sync::Arc;
use std::time::Duration;

use cloudplug_model::{
    Failure, FailureKind, GroupKey, JournalError, Outcome, Progress, Stage, Write, WriteKind,
};
use tokio::time::Instant;
use tracing::warn;

use super::NodeGroup;
use super::reader::Reader;
use super::state::GroupState;
use super::transitions::PreparedWrite;
use crate::backoff::Backoff;
use crate::client::{AuditEntry, AuditKind, Polled, Poller};

const INITIAL_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(5 * 60);
/// How long an increase is retried before Cluster Autoscaler is told to look elsewhere.
pub(super) const INCREASE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
struct Retry {
    failing_since: Instant,
    at: Instant,
    backoff: Backoff,
}

pub(super) struct Writer {
    group: Arc<NodeGroup>,
    /// The backoff of each kind of write, so that a failing removal does not block an increase.
    retries: [Option<Retry>; 4],
    /// When a write last reached the cloud, or may have.
    sent_at: Instant,
    poller: Poller,
    /// Why the first write, an increase, is no longer retried. A read may still show that it succeeded.
    given_up: Option<Failure>,
}

impl Writer {
    pub fn new(group: Arc<NodeGroup>) -> Self {
        let now = Instant::now();
        Self { group, retries: [None; 4], sent_at: now, poller: Poller::new(), given_up: None }
    }

    /// Takes the next step, if there is one, and says when to come back. After None, only a read
    /// or a request can change anything.
    pub async fn advance(&mut self, reader: &mut Reader) -> Option<Instant> {
        let (now, settled) = (Instant::now(), self.has_settled(reader));
        let (retries, given_up) = (&mut self.retries, &mut self.given_up);
        let (first, stopped) = (self.group.store)
            .update(|state, _| {
                for (kind, retry) in retries.iter_mut().enumerate() {
                    retry.take_if(|_| !state.ledger.writes.iter().any(|write| write.kind as usize == kind));
                }
                let stopped = state.read_at.is_none() || state.write_block().is_some();
                let in_doubt = state.first_write().is_some_and(|first| first.stage == Stage::Sent);
                if let Some(failure) = given_up.take_if(|_| settled || !in_doubt) {
                    state.refuse_increase(Stage::Sent, failure);
                }
                if !stopped && settled && state.first_write().is_some_and(|first| first.stage == Stage::Sent)
                {
                    state.queue().requeue_first();
                }
                if !stopped && state.ledger.writes.len() > 1 {
                    state
                        .queue()
                        .bring_forward(|kind| retries[kind as usize].is_none_or(|retry| retry.at <= now));
                }
                (state.first_write().cloned(), stopped)
            })
            .await;
        let first = first?;

        let due = match first.operation {
            Some(_) => self.poller.due,
            None if stopped || self.given_up.is_some() => return None,
            None => self.retries[first.kind as usize].map_or(now, |retry| retry.at),
        };
        if due.max(reader.not_before) > now {
            return Some(due.max(reader.not_before));
        }
        match (&first.operation, first.stage) {
            (Some(token), _) => self.poll(&first, token, reader).await,
            (None, Stage::Accepted) if settled => {
                warn!(
                    kind = first.kind.as_str(),
                    to = first.to,
                    "the cloud took a write but never showed it"
                );
                self.group.store.update(|state, _| state.queue().withdraw_first()).await;
            }
            (None, Stage::Accepted) => return None,
            (None, Stage::Queued) if first.kind == WriteKind::Cancel && !reader.is_quiet() => return None,
            (None, _) => self.attempt(first.kind, reader).await,
        }
        Some(Instant::now())
    }

    /// Whether the latest read is late enough to show everything that was sent.
    fn has_settled(&self, reader: &Reader) -> bool {
        reader.read_at >= self.sent_at + self.group.store.client.settle_time()
    }

    async fn attempt(&mut self, kind: WriteKind, reader: &mut Reader) {
        let group = self.group.clone();
        if let Err(failure) = reader.read().await {
            return self.retry_or_refuse(kind, failure, Stage::Queued).await;
        }
        let (quiet, steady_for) = (reader.is_quiet(), reader.target_steady_for());
        let (client, name) = (&group.store.client, &group.key().group);
        let sending = &group.store.registry.sending;
        let _sending = sending.token();
        let prepared = (group.store)
            .commit(|state, _| {
                let is_safe = match kind {
                    WriteKind::Increase => true,
                    WriteKind::Cancel => quiet,
                    // A machine that is already subtracted may still be listed. Naming it would subtract
                    // another, of the cloud's choosing.
                    _ if state.queue().counts.is_overfull() => steady_for >= client.settle_time(),
                    _ => steady_for >= client.traits.read().settle,
                };
                let admit = |least, wanted| group.store.api.spending.admit_increase(name, least, wanted);
                let allowed = is_safe && !sending.is_closed();
                Ok::<_, JournalError>(if allowed { state.prepare_write(kind, admit) } else { Ok(None) })
            })
            .await;
        match prepared {
            Ok(Ok(Some(prepared))) => self.send(prepared, reader).await,
            Ok(Ok(None)) => _ = self.back_off(kind),
            Ok(Err(refusal)) => {
                self.retry_or_refuse(kind, refusal, Stage::Queued).await;
                // A pinned group should not take minutes to notice that the budget has room again.
                let soon = Instant::now() + client.refresh_interval();
                self.retries[kind as usize].iter_mut().for_each(|retry| retry.at = retry.at.min(soon));
            }
            Err(error) => {
                warn!(%error, "cannot send a write");
                self.back_off(kind);
            }
        }
        group.store.save().await;
    }

    async fn send(&mut self, prepared: PreparedWrite, reader: &mut Reader) {
        let PreparedWrite { write, in_doubt, group, machines } = &prepared;
        let (api, entry) = (&self.group.store.api, entry(self.group.key(), write));
        let outcome = match write.kind {
            WriteKind::Increase | WriteKind::Cancel => api.resize(entry, group, write.to).await,
            WriteKind::Remove | WriteKind::Discard => api.remove_members(entry, group, machines).await,
        };
        if let Ok(Progress::Pending(operation)) = &outcome {
            self.poller = Poller::after(operation.poll_after, api.client.refresh_interval());
        }
        self.conclude(write.kind, *in_doubt, outcome, reader).await;
    }

    async fn poll(&mut self, write: &Write, token: &str, reader: &mut Reader) {
        let group = self.group.clone();
        match group.store.client.poll(entry(group.key(), write), token, &mut self.poller).await {
            Polled::Answered(progress) => self.conclude(write.kind, true, Ok(progress), reader).await,
            Polled::Failed(failure) => reader.apply_retry_after(&failure),
            Polled::Unknown => {
                self.sent_at = Instant::now();
                self.group.store.update(|state, _| state.mark_in_doubt()).await;
            }
        }
    }

    async fn conclude(
        &mut self,
        kind: WriteKind,
        in_doubt: bool,
        outcome: Outcome<Progress>,
        reader: &mut Reader,
    ) {
        let group = self.group.clone();
        let (failure, began) = match outcome {
            Ok(Progress::Done) => {
                reader.invalidate();
                (self.sent_at, self.retries[kind as usize]) = (Instant::now(), None);
                return group.store.update(|state, _| state.accept(None)).await;
            }
            Ok(Progress::Pending(operation)) => {
                return group.store.update(|state, _| state.accept(Some(operation.token))).await;
            }
            Ok(Progress::Failed(failure)) => (failure, true),
            Err(failure) => (failure, false),
        };
        warn!(kind = kind.as_str(), %failure, "a write failed");
        reader.invalidate();
        reader.apply_retry_after(&failure);
        let unknown = failure.is_in_doubt();
        if unknown || began {
            self.sent_at = Instant::now();
        }
        let abandoned = (began && kind == WriteKind::Increase).then(|| failure.clone());
        let abandon = |state: &mut GroupState| state.abandoned = abandoned.clone().or(state.abandoned.take());
        (group.store)
            .update(|state, _| {
                state.mark_in_doubt();
                abandon(state);
                if failure.kind == FailureKind::Conflict {
                    state.cloud_work = state.cloud_work.after_conflict();
                }
            })
            .await;

        // Part of an increase may have been made, and that part has not failed.
        if kind == WriteKind::Increase && Instant::now() >= reader.not_before {
            let _ = reader.read().await;
        }
        // Record the failure again: it is cleared while the last read shows no empty slot.
        group.store.update(|state, _| abandon(state)).await;
        if unknown || (in_doubt && !began) {
            self.given_up = self.should_give_up(kind, &failure).await.then_some(failure);
        } else {
            self.retry_or_refuse(kind, failure, Stage::Sent).await;
        }
        if !(unknown || began || in_doubt) {
            (group.store)
                .update(|state, _| {
                    if state.first_write().is_some_and(|first| first.stage == Stage::Sent) {
                        state.queue().requeue_first();
                    }
                })
                .await;
        }
    }

    /// Refuses an increase that should be given up and is still at this `stage`. Anything else is retried.
    async fn retry_or_refuse(&mut self, kind: WriteKind, failure: Failure, stage: Stage) {
        if self.should_give_up(kind, &failure).await
            && self.group.store.update(|state, _| state.refuse_increase(stage, failure)).await
        {
            self.retries[kind as usize] = None;
        }
    }

    /// Records the failure, and says whether Cluster Autoscaler should be told to look elsewhere.
    async fn should_give_up(&mut self, kind: WriteKind, failure: &Failure) -> bool {
        let lasting = self.back_off(kind) >= INCREASE_TIMEOUT || !failure.kind.is_retryable();
        (self.group.store)
            .update(|state, _| {
                state.write_failure = Some(failure.clone());
                // Nobody deletes a pinned group's failed slots, so it keeps trying.
                kind == WriteKind::Increase && lasting && state.policy.replicas.is_none()
            })
            .await
    }

    /// Returns for how long this kind has been failing.
    fn back_off(&mut self, kind: WriteKind) -> Duration {
        let now = Instant::now();
        let retry = self.retries[kind as usize].get_or_insert(Retry {
            failing_since: now,
            at: now,
            backoff: Backoff::default(),
        });
        retry.at = now + retry.backoff.next(INITIAL_BACKOFF, MAX_BACKOFF);
        now - retry.failing_since
    }
}

fn entry<'a>(key: &'a GroupKey, write: &'a Write) -> AuditEntry<'a> {
    AuditEntry {
        group: Some(&key.group),
        sizes: Some((write.from, write.to)),
        machines: &write.machines,
        ..AuditEntry::new(AuditKind::Resize(write.kind), &write.causes)
    }
}
