//! What became of the writes of one call, whatever the plugin says of them.

use cloudplug_model::{Outcome, WriteOutcome};
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Writes(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    /// Includes those that are under way, since a limit may end the call at any time.
    unknown: usize,
    accepted: usize,
}

impl Writes {
    pub(crate) fn begin(&self, count: usize) {
        self.0.lock().unknown += count;
    }

    pub(crate) fn end(&self, outcome: WriteOutcome) {
        let mut counts = self.0.lock();
        if outcome != WriteOutcome::Unknown {
            counts.unknown = counts.unknown.saturating_sub(1);
        }
        counts.accepted += usize::from(outcome == WriteOutcome::Accepted);
    }

    /// Ends the create or delete of one Node.
    pub(crate) fn end_with(&self, outcome: &Outcome<()>) {
        self.end(match outcome {
            Ok(()) => WriteOutcome::Accepted,
            Err(failure) if failure.is_in_doubt() => WriteOutcome::Unknown,
            Err(_) => WriteOutcome::Refused,
        });
    }

    /// The outcome of all of them together. With none, it is `Refused`: nothing has changed.
    pub(crate) fn outcome(&self) -> WriteOutcome {
        match *self.0.lock() {
            Counts { unknown: 1.., .. } => WriteOutcome::Unknown,
            Counts { accepted: 1.., .. } => WriteOutcome::Accepted,
            _ => WriteOutcome::Refused,
        }
    }
}
