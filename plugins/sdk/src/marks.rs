//! The tags that say whose a machine is, and which launch made it.

use std::collections::BTreeMap;

use crate::{Launch, Machine, OwnedMachine, Placement, host};

pub const OWNER_TAG: &str = "cloudplug-owner";
pub const KEY_TAG: &str = "cloudplug-key";

pub type Tags = BTreeMap<String, String>;

/// Send these with the create itself, so that no machine is ever without them.
pub fn of(launch: &Launch) -> Tags {
    [(OWNER_TAG.into(), host::owner()), (KEY_TAG.into(), launch.key.clone())].into()
}

/// The machine with its key, unless its tags name another owner or none.
pub fn if_ours(mut tags: Tags, machine: Machine, placement: Placement) -> Option<OwnedMachine> {
    let is_ours = tags.get(OWNER_TAG) == Some(&host::owner());
    is_ours.then(|| OwnedMachine::new(machine, tags.remove(KEY_TAG), placement))
}
