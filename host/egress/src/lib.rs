//! Grants, pacing and credentials for a plugin's HTTP.
//!
//! A request passes through these modules in order, and `channel` is the one that takes it through:
//! `policy` decides, with no I/O; `pace` makes it wait its turn; `schemes` adds credentials;
//! `wire` sends it; `scrub` takes the credentials out of the answer.

mod channel;
mod expiring_map;
mod fence;
mod gateway;
mod meter;
mod pace;
mod placeholder;
mod policy;
mod renewing;
mod schemes;
mod scrub;
#[cfg(test)]
mod tests;
mod wire;

pub use fence::fenced;
pub use gateway::Gateway;
pub use policy::{GrantError, Grants, MissingGrant, missing_grants};
pub use schemes::secret_keys;
pub use scrub::scrub;
