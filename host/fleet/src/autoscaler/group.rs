//! One group's size, bounds and instances as Cluster Autoscaler sees them, kept consistent with each other.
//!
//! If a group's Nodes and its instances without a Node come to less than its size, Cluster Autoscaler tries to
//! lower the size and skips the rest of its loop, for every group, until they agree.

use std::borrow::Cow;

use cloudplug_model::Failure;

use crate::group::placeholder_id;
use crate::group::startup::Starting;
use crate::group::{GroupView, Hold, InstanceState};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedInstance<'a> {
    pub id: Cow<'a, str>,
    pub state: InstanceState,
    pub error: Option<&'a Failure>,
}

impl GroupView {
    /// The target size, less the Nodes that will never arrive. Pending pods would wait for those for ever.
    pub fn autoscaling_size(&self) -> u32 {
        self.target_size.saturating_sub(self.not_coming)
    }

    /// The minimum and maximum. A held group gets equal bounds, so that Cluster Autoscaler does not drain
    /// Nodes that it could not remove.
    pub fn autoscaling_bounds(&self) -> (u32, u32) {
        let size = self.autoscaling_size();
        match self.hold {
            // It may ask for more, which is recorded and refused.
            Some(Hold::DryRun { replicas: None }) if self.stale.is_none() => {
                (size, self.max_size.unwrap_or(size).max(size))
            }
            Some(_) => (size, size),
            None if self.cloud_is_down => (self.min_size.min(size), size),
            None => (self.min_size, self.max_size.unwrap_or(size.max(self.min_size))),
        }
    }

    /// The instances to report. At least [`Self::autoscaling_size`] of them are not being deleted.
    pub fn autoscaling_instances(&self) -> Vec<ListedInstance<'_>> {
        let unregistered =
            |id: String| ListedInstance { id: id.into(), state: InstanceState::Creating, error: None };
        let shown =
            self.instances.iter().filter(|instance| !(self.pinned_but_unfilled && instance.is_unfilled()));
        let listed = shown.map(|instance| match self.starting.get(&instance.id) {
            Some(Starting::WithNode(serial)) => {
                unregistered(placeholder_id::starting(&self.key, &instance.id, *serial))
            }
            _ => ListedInstance {
                id: (&instance.id).into(),
                state: instance.state,
                error: instance.error.as_ref(),
            },
        });
        let unknown = 0..(self.target_size as usize).saturating_sub(self.staying().count());
        listed.chain(unknown.map(|number| unregistered(placeholder_id::unknown(&self.key, number)))).collect()
    }
}
