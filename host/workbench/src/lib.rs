//! Runs a plugin with no cluster, in the host's own sandbox and behind its own egress.
//!
//! A [`Manifest`] stands in for the cluster's objects. With a plugin it makes a [`Workbench`], on which one can
//! [`call`] a function or [`check`] them all. A request passes through `http::fault_injector`, which may spoil it,
//! and `http::transport`, which may trace, record or replay it, before it reaches egress.

mod call;
mod check;
mod client;
mod cluster;
mod error;
mod file;
mod http;
mod init;
mod log;
mod manifest;
mod suggest;
mod workbench;

pub use call::{CallOutput, Invocation, call, usage};
pub use check::{CheckOptions, CheckReport, check};
pub use error::Error;
pub use file::{read_file, to_json};
pub use init::{CredentialSource, NewProvider, ProviderFile};
pub use log::{Lines, TRACE_TARGET};
pub use manifest::{Manifest, requested};
pub use workbench::{RecordMode, Workbench};
