use cloudplug_model::Placement;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The single machines that need a person's attention. `cloudplug machines` prints this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct MachinesStatus {
    /// How many have this Provider's owner mark, but are not known to be this cluster's.
    #[serde(default)]
    pub unclaimed_count: u32,
    /// The first 200 of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unclaimed: Vec<UnclaimedMachine>,
    /// How many automatic deletions wait for confirmation, because too many are due at once.
    #[serde(default)]
    pub held_deletion_count: u32,
    /// The first 200 of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held_deletions: Vec<HeldDeletion>,
}

impl MachinesStatus {
    pub const MAX_LISTED: usize = 200;

    pub fn unclaimed_message(&self, provider: &str) -> String {
        format!(
            "{} machine(s) have this Provider's owner mark, but are not known to be this cluster's, and are left \
             running. To adopt or delete them, see: cloudplug machines list {provider}",
            self.unclaimed_count
        )
    }

    pub fn held_message(&self, provider: &str) -> String {
        format!(
            "{} machines are due for deletion at once, so none is deleted. Check them with cloudplug machines list \
             {provider}, and allow it with cloudplug machines confirm {provider}",
            self.held_deletion_count
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UnclaimedMachine {
    /// The plugin's id for it.
    pub id: String,
    pub placement: Placement,
    /// Its Node in this cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The NodeClaim that its Node names as its owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_claim: Option<String>,
    /// A claim or group that has its key, and so buys no other, but has no Node of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaited_by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeldDeletion {
    pub object: String,
    pub reason: String,
}
