//! Tells the author of a recording what was looked for, and what is left to read.

use std::collections::BTreeSet;
use std::fmt;

use cloudplug_model::text::printable;

const MAX_NAMES: usize = 20;
const NAME_BYTES: usize = 60;

#[derive(Default)]
pub(crate) struct RedactionSummary {
    pub(super) redacted: usize,
    pub(super) binary_bodies: usize,
    /// The names of the fields whose values look random, and were kept.
    doubtful: BTreeSet<String>,
}

impl RedactionSummary {
    pub(super) fn doubt(&mut self, name: &str) {
        self.doubtful.insert(printable(if name.is_empty() { "plain text" } else { name }, NAME_BYTES));
    }
}

impl fmt::Display for RedactionSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Checked for the values of your Secrets, for names such as password and token, for passwords in URLs, \
             and for scripts, keys and tokens of known shapes. Values redacted by name or shape: {}.",
            self.redacted
        )?;
        if !self.doubtful.is_empty() {
            let names = Vec::from_iter(self.doubtful.iter().take(MAX_NAMES).map(String::as_str)).join(", ");
            let more = if self.doubtful.len() > MAX_NAMES { " and more" } else { "" };
            writeln!(f, "Kept, though they look random: the values of {names}{more}.")?;
        }
        if self.binary_bodies > 0 {
            writeln!(f, "Binary answers, checked only for values that are known: {}.", self.binary_bodies)?;
        }
        write!(
            f,
            "Not checked: secrets under ordinary names. Account ids, names and addresses stay too, so read the \
             recording before you publish it."
        )
    }
}
