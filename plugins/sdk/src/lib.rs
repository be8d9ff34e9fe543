//! Write a cloudplug provider in Rust.
//!
//! Implement [`Plugin`] and whichever of [`Groups`], [`Catalog`], [`GroupAdmin`], [`Machines`], [`Notices`]
//! and [`Grants`] the cloud allows, then name them:
//!
//! ```ignore
//! cloudplug_sdk::export!(MyCloud: Plugin, Groups, Catalog);
//! ```
//!
//! [`rest::Api`] calls a JSON API and classifies its errors, [`http`] calls any other, and [`info!`] makes the
//! config's schema from its type. [`prelude`] has the usual names.
//!
//! `wit/provider.wit` says what each function must do. Built for anything but Wasm, the same code runs against
//! `fake::FakeHost`, so `cargo test` needs no sandbox.

#[doc(hidden)]
pub mod bindings;
pub mod cluster;
#[doc(hidden)]
pub mod export;
mod failure;
#[cfg(not(target_arch = "wasm32"))]
pub mod fake;
pub mod grants;
pub mod host;
pub mod http;
mod info;
pub mod json;
pub mod labels;
pub mod marks;
pub mod memo;
pub mod paging;
pub mod prelude;
mod records;
pub mod rest;
pub mod selection;
mod shape;
#[cfg(test)]
mod tests;
pub mod time;
mod traits;

pub use bindings::cloudplug::provider::types::{
    Failure, FailureKind, Machine, MachineState, NodeShape, Operation, Pairs, Placement, Progress, Taint,
    TaintEffect,
};
pub use bindings::exports::cloudplug::provider::catalog::{InstanceType, Offering};
pub use bindings::exports::cloudplug::provider::group_admin::GroupSpec;
pub use bindings::exports::cloudplug::provider::groups::Group;
pub use bindings::exports::cloudplug::provider::machines::{Launch, OwnedMachine};
pub use bindings::exports::cloudplug::provider::notices::{Notice, NoticeKind};
pub use bindings::exports::cloudplug::provider::plugin::{Info, Traits};
pub use info::schema_of;
pub use records::{EarlierCreate, Lookup, fingerprint, matches_wildcard, nullable, short_hash, spec_of};
pub use traits::{Catalog, Grants, GroupAdmin, Groups, Machines, Notices, Plugin};

#[cfg(target_arch = "wasm32")]
use bindings::imports;
#[cfg(not(target_arch = "wasm32"))]
use fake::imports;

pub type Outcome<T> = Result<T, Failure>;
