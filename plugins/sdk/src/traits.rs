//! One trait for each interface that a plugin can export.

use crate::{
    Failure, Group, GroupSpec, Info, InstanceType, Launch, Machine, NodeShape, Notice, Offering, Outcome,
    OwnedMachine, Progress, Traits,
};

pub trait Plugin {
    /// Runs with no configuration and no grants.
    fn describe() -> Info;

    /// Checks the configuration, the grants and the credentials by using them.
    fn probe() -> Outcome<Traits>;

    /// Only a plugin that answers [`Progress::Pending`] needs this.
    fn poll(_token: &str) -> Outcome<Progress> {
        Err(Failure::unsupported("NoOperations", "this plugin starts no operation that can be polled"))
    }
}

/// Groups that the cloud itself keeps.
pub trait Groups: Plugin {
    /// Every page or a failure, never a part.
    fn list_groups() -> Outcome<Vec<Group>>;
    fn get_group(id: &str) -> Outcome<Group>;
    fn list_members(group: &Group) -> Outcome<Vec<Machine>>;
    /// Asked again when `group.extra` changes: see [`fingerprint`](crate::fingerprint).
    fn template(group: &Group) -> Outcome<NodeShape>;
    /// Sets the absolute size, after [`Group::expect_target`].
    fn resize(group: &Group, size: u32) -> Outcome<Progress>;
    /// Removes exactly these members and lowers the target by one for each, after [`Group::expect_target`].
    fn remove_members(group: &Group, members: &[Machine]) -> Outcome<Progress>;
}

/// What the cloud sells. `parameters` are a NodeClass's: see [`host::parameters`](crate::host::parameters).
pub trait Catalog: Plugin {
    fn list_instance_types(parameters: &str) -> Outcome<Vec<InstanceType>>;
    fn list_offerings(parameters: &str) -> Outcome<Vec<Offering>>;
}

pub trait GroupAdmin: Groups {
    /// Look for `spec.key` first: a repeated call makes nothing.
    fn create_group(spec: &GroupSpec) -> Outcome<Progress>;
    /// Refuse a group that does not carry [`host::owner`](crate::host::owner).
    fn delete_group(group: &Group) -> Outcome<Progress>;
}

/// Single machines. With a [`Catalog`], they are all that the host needs to build groups.
pub trait Machines: Catalog {
    /// Look for `launch.key` first. It is called again after each finished operation, until it answers `Done`.
    fn create_machine(launch: &Launch) -> Outcome<(Machine, Progress)>;
    fn get_machine(id: &str) -> Outcome<OwnedMachine>;
    /// All that carry [`host::owner`](crate::host::owner). Every page or a failure.
    fn list_machines() -> Outcome<Vec<OwnedMachine>>;
    /// Called until it answers not found. Refuse a machine that `list_machines` would not return.
    fn delete_machine(id: &str) -> Outcome<Progress>;
}

/// The cloud's warnings that it will interrupt a machine.
pub trait Notices: Plugin {
    /// Only what takes a machine down, and has not ended. It may be called every ten seconds.
    fn list_notices() -> Outcome<Vec<Notice>>;
}

/// What an operator must allow. The CLI writes it into a new Provider, and the host reports what is missing.
pub trait Grants: Plugin {
    /// The `egress` and `cluster` of a Provider's spec, in YAML or JSON, and a list `optional` of more such pairs,
    /// each with a `for`. It runs with the config and no grants. See [`grants::fill`](crate::grants::fill).
    fn required_grants() -> Outcome<String>;
}
