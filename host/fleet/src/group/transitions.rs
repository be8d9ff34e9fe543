//! The transitions of the first write in a group's queue: sent, accepted, refused or given up on.

use cloudplug_model::{Failure, Group, Machine, Outcome, Stage, Write, WriteKind};
use tokio::time::Instant;

use super::queue::WriteQueue;
use super::state::{GroupState, Refused};

/// A write that is ready to send, with the arguments of its call.
pub(super) struct PreparedWrite {
    pub write: Write,
    /// An earlier attempt may have arrived.
    pub in_doubt: bool,
    pub group: Group,
    pub machines: Vec<Machine>,
}

impl GroupState {
    pub(super) fn first_write(&self) -> Option<&Write> {
        self.ledger.writes.first()
    }

    /// Marks the first write as sent, if it is of this kind and safe to send after the read just made.
    /// `admit` is given the least and the most that a new increase may grow to, and says how far it may go.
    pub(super) fn prepare_write(
        &mut self,
        kind: WriteKind,
        admit: impl FnOnce(u32, u32) -> Outcome<u32>,
    ) -> Outcome<Option<PreparedWrite>> {
        let first = self.first_write().filter(|first| first.kind == kind && first.stage != Stage::Accepted);
        let Some(mut write) = first.filter(|_| self.write_block().is_none()).cloned() else {
            return Ok(None);
        };
        let in_doubt = write.stage == Stage::Sent;
        let group = self.snapshot.group.clone();
        let target = group.target_size;
        let named = self.snapshot.members.iter().filter(|machine| write.machines.contains(&machine.id));
        let machines: Vec<Machine> = named.map(|machine| (**machine).clone()).collect();

        let (mut below_minimum, mut over_budget) = (0, 0);
        let safe = match kind {
            // An absolute size can be repeated. It never buys more than was asked for.
            WriteKind::Increase => {
                (write.from, write.to) = (target, write.to.min(target + write.to.saturating_sub(write.from)));
                if write.to > target && !in_doubt {
                    // Cluster Autoscaler would delete any part of an all-or-nothing group, and ask again.
                    let is_indivisible = group.options.zero_or_max_node_scaling == Some(true);
                    let least = if is_indivisible { write.to } else { target + 1 };
                    over_budget = write.to.saturating_sub(admit(least, write.to)?);
                    write.to -= over_budget;
                }
                write.to > target
            }
            WriteKind::Cancel => {
                below_minimum = group.min_size.unwrap_or(0).saturating_sub(write.to);
                write.to += below_minimum;
                write.from == target
                    && write.to < target
                    && write.to >= self.queue().counts.alive.len() as u32
            }
            // With any other target, an earlier attempt may already have subtracted these machines. One that is
            // leaving has been subtracted too, even if another change has brought the target back.
            WriteKind::Remove | WriteKind::Discard => {
                write.from == target
                    && machines.len() == write.machines.len()
                    && !write.machines.iter().any(|id| self.ledger.leaving.contains(id))
                    && !machines.iter().any(|machine| self.must_spare_from(&write, machine))
            }
        };
        let Some(first) = self.ledger.writes.first_mut().filter(|_| safe) else { return Ok(None) };
        write.stage = Stage::Sent;
        *first = write.clone();
        let mut queue = WriteQueue { causes: write.causes.clone(), ..self.queue() };
        match kind {
            WriteKind::Increase => queue.increase(over_budget),
            _ => queue.cancel(below_minimum),
        }
        Ok(Some(PreparedWrite { write, in_doubt, group, machines }))
    }

    /// Marks the first write as accepted. `operation` is the token to poll, if the cloud is still working on it.
    pub(super) fn accept(&mut self, operation: Option<String>) {
        let Some(first) = self.ledger.writes.first_mut() else { return };
        if operation.is_none() {
            self.ledger.leaving.extend(first.machines.iter().cloned());
        }
        if first.kind == WriteKind::Increase {
            self.abandoned = None;
        }
        (first.stage, first.operation) = (Stage::Accepted, operation);
        self.write_failure = None;
    }

    /// Marks the first write's outcome as unknown, until a read shows it.
    pub(super) fn mark_in_doubt(&mut self) {
        if let Some(first) = self.ledger.writes.first_mut() {
            (first.stage, first.operation) = (Stage::Sent, None);
        }
    }

    /// Turns what is left of the first write, if it is an increase at this stage, into failed slots.
    pub(super) fn refuse_increase(&mut self, stage: Stage, failure: Failure) -> bool {
        let first =
            self.first_write().filter(|first| first.kind == WriteKind::Increase && first.stage == stage);
        let Some(first) = first else { return false };
        let unfilled = first.to.saturating_sub(first.from.max(self.snapshot.group.target_size));
        let before = self.queue().queued(WriteKind::Cancel);
        self.queue().withdraw_first();
        // Some of it may have been cancelled in the meantime.
        let cancelled = before.saturating_sub(self.queue().queued(WriteKind::Cancel));
        let count = self.refused_count() + unfilled.saturating_sub(cancelled);
        self.refused = Some(Refused { count, failure, at: Instant::now() });
        true
    }
}
