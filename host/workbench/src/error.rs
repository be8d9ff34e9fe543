//! Why the workbench cannot do as it was asked.

use std::fmt::Display;
use std::path::Path;

use cloudplug_model::Failure;
use cloudplug_model::text::{MESSAGE_BYTES, printable};

/// Its text names the cause and the fix, and is safe to print.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{path}: {problem}")]
    File { path: String, problem: String },
    #[error("{0}")]
    Usage(String),
    #[error("the plugin sent a request that the recording lacks: {0}. If it is meant to, record again")]
    NotRecorded(String),
    /// Of a call that only served to fill in an argument.
    #[error("{function} failed: {failure}")]
    Lookup { function: &'static str, failure: Failure },
}

impl Error {
    pub(crate) fn file(path: &Path, problem: impl Display) -> Self {
        Self::File { path: clean(path.display()), problem: clean(problem) }
    }

    pub(crate) fn usage(problem: impl Display) -> Self {
        Self::Usage(clean(problem))
    }
}

pub(crate) fn clean(text: impl Display) -> String {
    printable(&text.to_string(), 2 * MESSAGE_BYTES)
}
