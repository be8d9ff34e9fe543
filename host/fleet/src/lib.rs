//! Snapshots of every node group and catalog, and the writes that change them.
//!
//! The cloud is the truth; the fleet remembers intent. Reads come from an immutable [`GroupView`]
//! and never wait for a plugin. A write is journalled, then acknowledged, and then made by the
//! group's own task, which is the only one that talks to the cloud about that group.
//!
//! | Safety rule | Enforced in |
//! |---|---|
//! | A failed listing or broken watch is never treated as empty | `machines::shared`, `group::node_matches`, `trial` |
//! | Each machine, cloud group and Node has one owner | `ownership`, `machines::table`, `machines::node_match` |
//! | Only this cluster's machines are deleted, and few automatically | `machines::plan`, `machines::budget`, `group::attachment` |
//! | After a restore, the cloud outranks the journal | `machines::tracker`, `built::group`, `group::store` |
//! | Marks come off a Node when their reason ends | `drain::cleanup`, and the controller's `stray_nodes` |
//! | A cloud's own upgrade or repair triggers no deletion | `group::removal`, `machines::lifetime` |

mod autoscaler;
mod backoff;
mod built;
mod catalog;
mod client;
mod drain;
mod environment;
mod fleet;
mod group;
mod machines;
mod nodes;
mod notices;
mod orders;
mod ownership;
mod provider;
mod registry;
mod spending;
mod task;
mod term;
#[cfg(test)]
mod tests;
mod trial;

pub use autoscaler::{ListedInstance, NoExchangeRate, NotRead, Remembered};
pub use built::MachineTemplate;
pub use catalog::{
    Candidate, Catalog, CatalogItem, Choice, Constraints, Listing, NO_PARAMETERS, NoOffering, OfferingFilter,
    Operator, Requirement, Size,
};
pub use client::{AUDIT_TARGET, BACKGROUND_READS, Interruption, Interruptions, ProviderSettings};
pub use drain::{
    AttachedVolume, Budget, Chooser, ClusterError, DoNotDisrupt, DrainCluster, DrainNode, DrainObstacle,
    DrainProgress, DrainReasons, DrainRequest, DrainStep, DrainTaint, DrainTimeout, Drainer, Mark, Marks,
    PodFacts, PodKind, PodRemoval, Protection, RemovalPreference, ReplaceProgress, ReplaceStep,
    ReplacementPolicy, Replacer, RollingUpdate, ShrinkProgress, ShrinkStep, Shrinker, remove_stray_marks,
};
pub use environment::Environment;
pub use fleet::Fleet;
pub use group::{DeclinedIncrease, GroupView, Hold, Instance, InstanceState, NodeGroup, Refusal};
pub use machines::{
    ForeignNode, Intent, Interruptible, MachineClient, MachineManager, MachineOrder, MachineSpec,
    MachineStatus, NodeMatch, Obstacle, OfferingSelector, Owner, Phase, Removal, Timeouts, UnclaimedMachine,
};
pub use nodes::{ClaimRef, NodeFacts};
pub use orders::{GroupOrder, GroupOrders, GroupRequest, OrderJournal, OrderState, OrderStatus};
pub use ownership::{Conflict, ProviderIdentity};
pub use provider::{Health, Provider};
pub use registry::Change;
pub use spending::BudgetState;
pub use trial::{StoredGroup, StoredMachine, StoredMachines, Trial, TrialError};
