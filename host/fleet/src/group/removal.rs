//! What must be known of a group before any of its machines is taken for surplus.

use std::collections::BTreeMap;

use cloudplug_model::{Ledger, Machine, MachineState, Replacement, Stage, WriteKind};

use super::node_matches::NodeMatches;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RemovalFacts {
    /// How far the group is above its pinned size, whether or not it can shrink now.
    pub above_pin: u32,
    /// See [`CloudWork::ItsOwn`].
    pub cloud_at_work: bool,
    /// Why each machine without a Node has none, by machine id.
    pub absent: BTreeMap<String, Absence>,
    /// The Nodes whose machines were removed and are no longer listed.
    pub departed: Vec<String>,
    /// By machine id.
    pub replacing: BTreeMap<String, Replacement>,
    /// See [`Ledger::replaced`].
    pub replaced: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Absence {
    NeverJoined,
    /// It had a Node of this name.
    NodeDeleted(String),
    /// This Node has no provider ID, and may be its.
    MayBe(String),
    /// It runs, but no other machine of the group has matched a Node, so the IDs may be spelled differently.
    Unproven,
}

impl Absence {
    /// None if the machine has a Node.
    pub(super) fn of(machine: &Machine, ledger: &Ledger, matches: &NodeMatches) -> Option<Self> {
        if matches.nodes.contains_key(&machine.id) {
            return None;
        }
        Some(match (ledger.joined.get(&machine.id), &machine.state, matches.unidentified.first()) {
            (Some(name), ..) if matches.unidentified.contains(name) => Self::MayBe(name.clone()),
            (Some(name), ..) => Self::NodeDeleted(name.clone()),
            (None, MachineState::Failed(_), _) => Self::NeverJoined,
            (None, _, Some(name)) => Self::MayBe(name.clone()),
            (None, MachineState::Running, None) if ledger.joined.is_empty() => Self::Unproven,
            (None, _, None) => Self::NeverJoined,
        })
    }
}

/// Why the cloud says that it is changing the group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum CloudWork {
    #[default]
    Idle,
    /// It is filling slots that we asked for. One that never fills must not keep the group from shrinking.
    OurIncrease,
    /// It may be upgrading or repairing the group. Then it adds spare machines, which are not surplus, and deletes
    /// Nodes that will register again.
    ItsOwn,
}

impl CloudWork {
    /// After a read. `ledger` is as it was before, and `has_extra` says that there are more machines or slots than
    /// we asked for.
    pub fn next(self, is_busy: bool, has_extra: bool, ledger: &Ledger) -> Self {
        let is_increasing = ledger
            .writes
            .first()
            .is_some_and(|it| it.kind == WriteKind::Increase && it.stage != Stage::Queued);
        match self {
            _ if !is_busy => Self::Idle,
            _ if has_extra => Self::ItsOwn,
            Self::Idle if is_increasing => Self::OurIncrease,
            Self::Idle => Self::ItsOwn,
            known => known,
        }
    }

    /// After the cloud has refused a write as a conflict. If the target then rises, that is not our increase.
    pub fn after_conflict(self) -> Self {
        if self == Self::Idle { Self::ItsOwn } else { self }
    }
}
