//! Providers: one controller rolls their revisions out, and another writes their status.

mod attempt;
mod identity;
mod install;
mod last_good;
mod launch;
mod layout;
mod origin;
mod parts;
mod rollout;
pub(crate) mod rollouts;
mod settings;
mod source;
mod standby;
pub(crate) mod status;
mod stored;
mod stored_plugin;

use std::time::Duration;

pub(crate) use self::identity::{announce_all, remember_machines};
pub use self::install::InstallError;
pub use self::layout::Installation;
pub(crate) use self::rollouts::Rollouts;
pub(crate) use self::standby::stand_by;
pub use self::stored_plugin::StoredPlugin;
use crate::runtime::{Rejection, RejectionReason};

/// The requeue interval. It catches what no watch reports: a changed file, a moved tag, or a rejected
/// revision that is due for a retry.
const POLL: Duration = Duration::from_secs(5);

fn bare_digest(digest: &str) -> String {
    digest.trim().trim_start_matches("sha256:").to_ascii_lowercase()
}

/// Runs CPU-heavy work, such as hashing a plugin, on a blocking thread.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Rejection> + Send + 'static,
) -> Result<T, Rejection> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Rejection::new(RejectionReason::HostError, error))?
}
