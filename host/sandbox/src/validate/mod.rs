//! Turns what a plugin returns into the host's types, or says what is wrong with it.
//!
//! Ids and tokens are kept byte for byte or refused. Messages are escaped and shortened.

mod catalog;
mod groups;
mod machines;
mod notices;
mod plugin;
mod shape;
mod syntax;

pub(crate) use catalog::{instance_types, offerings};
pub(crate) use groups::{group_with_id, groups};
pub(crate) use machines::{machine, machines, owned_machine_with_id, owned_machines};
pub(crate) use notices::notices;
pub(crate) use plugin::{failure, info, progress, required_grants, traits};
pub(crate) use shape::shape;

/// The error is a clause for the plugin's author.
pub(crate) type Checked<T> = Result<T, String>;
