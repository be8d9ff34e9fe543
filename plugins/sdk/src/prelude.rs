//! What most plugins use: `use cloudplug_sdk::prelude::*;`

pub use serde_json::{Value, json};

pub use crate::json::Fields;
pub use crate::labels::{self, resource};
pub use crate::rest::Api;
pub use crate::{
    Catalog, Failure, FailureKind, Grants, Group, GroupAdmin, GroupSpec, Groups, Info, InstanceType, Launch,
    Machine, MachineState, Machines, NodeShape, Notice, NoticeKind, Notices, Offering, Outcome, OwnedMachine,
    Placement, Plugin, Progress, Traits, export, host, info, marks,
};
