//! The plain types and traits that the host's crates share. Nothing here does I/O.
//!
//! The traits are the seams between the crates: [`Cloud`] is a plugin, [`Journal`] is durable
//! intent, and [`Http`] and [`Cluster`] are the two ways in which a plugin reaches the world.

mod budget;
mod catalog;
mod cause;
mod cloud;
mod cluster;
mod failure;
mod fence;
mod grant;
mod group;
mod http;
mod journal;
mod limits;
mod machine;
pub mod names;
mod notice;
mod options;
mod pause;
mod quantity;
mod selector;
mod shape;
pub mod text;
pub mod trace;
mod user_data;

pub use budget::{ProviderBudget, Usage};
pub use catalog::{ExchangeRate, InstanceType, Offering, Placement};
pub use cause::{Cause, Requester};
pub use cloud::{Capabilities, Cloud, Info, Operation, Progress, Traits};
pub use cluster::{Cluster, ClusterGrant, ClusterNode, ClusterRight, NodeCondition};
pub use failure::{Failure, FailureKind, Incident, Outcome};
pub use fence::{FenceError, WriteFence};
pub use grant::{ActionIn, Credential, Grant, OptionalGrants, RateLimit, RequiredGrants, Scheme, Secrets};
pub use group::{Group, GroupSpec, MAX_GROUP_SIZE, Machine, MachineState};
pub use http::{Access, Caller, Http, HttpRequest, HttpResponse, WriteOutcome};
pub use journal::{
    Attachment, GroupKey, GroupPolicy, Journal, JournalError, Ledger, Replacement, ReplacementReason, Stage,
    Write, WriteKind,
};
pub use limits::Limits;
pub use machine::{
    EarlierCreate, GroupSlots, Launch, MAX_BUILT_GROUP_SIZE, OwnedMachine, PurchaseRecord, PurchaseStage,
    SlotJournal, UserData,
};
pub use notice::{Notice, NoticeKind};
pub use options::{AutoscalingOptions, OptionsError};
pub use pause::PauseGate;
pub use quantity::{Quantity, QuantityError};
pub use selector::Selector;
pub use shape::{NodeShape, Taint, TaintEffect};
pub use user_data::fill_user_data;

/// Labels, annotations and hints. Ordered, so that equal content compares and prints equal.
pub type Pairs = std::collections::BTreeMap<String, String>;
