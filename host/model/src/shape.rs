//! The Node that a machine will become.

use std::collections::BTreeMap;
use std::fmt;

use crate::{Pairs, Quantity, names};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeShape {
    pub labels: Pairs,
    pub annotations: Pairs,
    pub taints: Vec<Taint>,
    /// Always has `cpu`, `memory` and `pods`.
    pub capacity: BTreeMap<String, Quantity>,
    pub reserved: BTreeMap<String, Quantity>,
}

impl NodeShape {
    pub fn gpus(&self) -> u64 {
        let gpus = self.capacity.iter().filter(|(resource, _)| names::is_gpu(resource));
        gpus.map(|(_, count)| count.units()).fold(0, u64::saturating_add)
    }

    pub fn allocatable(&self) -> impl Iterator<Item = (&String, Quantity)> {
        self.capacity.iter().map(|(resource, capacity)| {
            (resource, capacity.saturating_sub(self.reserved.get(resource).copied().unwrap_or_default()))
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: TaintEffect,
}

/// As the kubelet takes it.
impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}:{}", self.key, self.value, self.effect.as_str())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl TaintEffect {
    pub fn parse(name: &str) -> Option<Self> {
        [Self::NoSchedule, Self::PreferNoSchedule, Self::NoExecute].into_iter().find(|it| it.as_str() == name)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoSchedule => "NoSchedule",
            Self::PreferNoSchedule => "PreferNoSchedule",
            Self::NoExecute => "NoExecute",
        }
    }
}
