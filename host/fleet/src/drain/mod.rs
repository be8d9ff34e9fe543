//! The one way to remove a Node, for groups and for claims. `docs/draining.md` has the rules.
//!
//! [`Shrinker`] and [`Replacer`] choose a group's Nodes.
//! [`Drainer`] marks a Node, evicts its pods and waits for its volumes.
//! [`remove_stray_marks`] undoes a drain whose reason has ended. The marks on the Node are the only stored state.
//!
//! A drain lists its Node's pods every 1 to 10 seconds. All drains share their lists of VolumeAttachments and
//! PodDisruptionBudgets, at most ten a second each. To choose among more than 16 Nodes, all pods are listed once.

mod budgets;
mod candidates;
mod choose;
mod cleanup;
mod cluster;
mod drainer;
mod evict;
mod marks;
mod pod;
mod progress;
mod replace;
mod replace_plan;
mod shared_list;
mod shrink;
mod volumes;

pub use self::cleanup::{DrainReasons, remove_stray_marks};
pub use self::cluster::{
    AttachedVolume, Budget, ClusterError, DrainCluster, DrainNode, PodRemoval, RemovalPreference,
};
pub use self::drainer::{DrainRequest, DrainTimeout, Drainer};
pub use self::marks::{DrainTaint, Mark, Marks};
pub use self::pod::{Chooser, DoNotDisrupt, PodFacts, PodKind, Protection};
pub use self::progress::{DrainObstacle, DrainProgress, DrainStep};
pub use self::replace::{ReplaceProgress, ReplaceStep, Replacer};
pub use self::replace_plan::{ReplacementPolicy, RollingUpdate};
pub use self::shrink::{ShrinkProgress, ShrinkStep, Shrinker};
