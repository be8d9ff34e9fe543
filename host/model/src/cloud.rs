//! A plugin, as the rest of the host sees it.

use std::time::Duration;

use async_trait::async_trait;

use crate::{
    Failure, Group, GroupSpec, Incident, InstanceType, Launch, Machine, NodeShape, Notice, Offering, Outcome,
    OwnedMachine, RequiredGrants,
};

/// One revision of one Provider's plugin. Its answers have been validated.
///
/// `wit/provider.wit` says what each call promises.
#[async_trait]
pub trait Cloud: Send + Sync {
    fn capabilities(&self) -> Capabilities;

    /// The digest of the plugin, if it came from a file.
    fn sha256(&self) -> Option<&str> {
        None
    }

    /// The latest request that the host denied this plugin, even if the plugin ignored the denial.
    fn last_denial(&self) -> Option<Incident> {
        None
    }

    async fn probe(&self) -> Outcome<Traits>;
    async fn poll(&self, token: &str) -> Outcome<Progress>;

    async fn list_groups(&self) -> Outcome<Vec<Group>>;
    async fn get_group(&self, id: &str) -> Outcome<Group>;
    async fn list_members(&self, group: &Group) -> Outcome<Vec<Machine>>;
    async fn template(&self, group: &Group) -> Outcome<NodeShape>;

    async fn resize(&self, group: &Group, size: u32) -> Outcome<Progress>;
    async fn remove_members(&self, group: &Group, members: &[Machine]) -> Outcome<Progress>;

    /// `parameters` are a NodeClass's, as a JSON object. Those that the plugin's schema refuses are `Invalid`.
    async fn list_instance_types(&self, parameters: &str) -> Outcome<Vec<InstanceType>>;
    async fn list_offerings(&self, parameters: &str) -> Outcome<Vec<Offering>>;

    async fn create_group(&self, spec: &GroupSpec) -> Outcome<Progress>;
    async fn delete_group(&self, group: &Group) -> Outcome<Progress>;

    async fn create_machine(&self, launch: &Launch) -> Outcome<(Machine, Progress)>;
    async fn get_machine(&self, id: &str) -> Outcome<OwnedMachine>;
    async fn list_machines(&self) -> Outcome<Vec<OwnedMachine>>;
    async fn delete_machine(&self, id: &str) -> Outcome<Progress>;

    /// The interruptions that the cloud has announced. They may include machines of others.
    async fn list_notices(&self) -> Outcome<Vec<Notice>> {
        Ok(Vec::new())
    }

    /// What the plugin asks for with this config. The call can reach nothing.
    async fn required_grants(&self) -> Outcome<RequiredGrants> {
        Ok(RequiredGrants::default())
    }
}

/// The optional interfaces that a plugin exports. A call to any other is `Unsupported`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    pub groups: bool,
    pub catalog: bool,
    pub group_admin: bool,
    pub machines: bool,
    pub notices: bool,
    pub grants: bool,
}

/// What a plugin says of itself, with no configuration and no grants.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Info {
    pub name: String,
    pub version: String,
    pub config_schema: String,
    pub class_schema: Option<String>,
    /// A Provider `spec` in YAML with the grants that the plugin asks for.
    pub example: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    pub gpu_label: Option<String>,
    pub gpu_types: Vec<String>,
    /// The currency of all prices, such as `EUR`.
    pub currency: Option<String>,
    /// The eventual consistency window: for this long after a write, reads may not show it.
    pub settle: Duration,
    /// What would make writes fail, as far as the probe and the grants show.
    pub write_blockers: Vec<Failure>,
}

/// What a write returns as soon as the cloud has accepted it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    Pending(Operation),
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    pub token: String,
    pub poll_after: Option<Duration>,
}
