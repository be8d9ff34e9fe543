//! The Kubernetes side of the host: the controllers of the CRDs, and the journal and cluster
//! access that the fleet and the plugins rely on. It knows nothing of Wasm or of any cloud.

mod activity;
mod apply;
mod catalog;
mod certificates;
mod client;
mod cluster;
mod conditions;
mod context;
mod crd;
mod drain;
mod election;
mod error;
mod inventory;
mod journal;
mod metadata;
mod meter;
mod node_claim;
mod node_class;
mod node_group;
mod nodes;
mod provider;
mod queue;
mod references;
mod release;
mod router;
mod runtime;
mod start;
mod stray_marks;
mod stray_nodes;
mod undecodable;
mod user_data;
mod watch;

use std::io;

pub use certificates::{CertificateError, CertificateKeeper};
pub use client::{ConnectError, connect};
use cloudplug_supply::sha256;
pub use election::{Election, ElectionError, Endpoint, LeaseScope, fenced};
pub use node_claim::{adopting_claim, purchase_of};
pub use provider::{InstallError, Installation, StoredPlugin};
pub use release::{HeldObject, Release, ReleaseError};
pub use runtime::{GrantReport, Loaded, ProviderRuntime, Rejection, RejectionReason, RevisionSetup, Runtime};
pub use start::{Controller, ControllerOptions, StartError};
pub use watch::{DecodeFault, Object, Query};

/// Runs work that would hold up the other tasks of its thread.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
