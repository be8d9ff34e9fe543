//! Building the Node that a machine will become. A later value replaces an earlier one of the same name.

use std::fmt::Display;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::labels::{self, resource};
use crate::{Lookup, NodeShape, Pairs, Taint, TaintEffect};

const BETA_LABELS: [(&str, &str); 5] = [
    ("beta.kubernetes.io/arch", labels::ARCH),
    ("beta.kubernetes.io/os", labels::OS),
    ("beta.kubernetes.io/instance-type", labels::INSTANCE_TYPE),
    ("failure-domain.beta.kubernetes.io/region", labels::REGION),
    (labels::BETA_ZONE, labels::ZONE),
];

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for NodeShape {
    fn default() -> Self {
        Self {
            labels: Vec::new(),
            annotations: Vec::new(),
            taints: Vec::new(),
            capacity: Vec::new(),
            reserved: Vec::new(),
            extra: Vec::new(),
        }
    }
}

impl NodeShape {
    /// The three resources that every Node has, as Kubernetes quantities: `NodeShape::new(2, "8Gi", 110)`.
    pub fn new(cpu: impl Display, memory: impl Display, pods: impl Display) -> Self {
        Self::default()
            .capacity(resource::CPU, cpu)
            .capacity(resource::MEMORY, memory)
            .capacity(resource::PODS, pods)
    }

    pub fn capacity(mut self, resource: &str, quantity: impl Display) -> Self {
        set(&mut self.capacity, resource, quantity.to_string());
        self
    }

    /// A Node without GPUs does not list the resource.
    pub fn nvidia_gpus(self, count: u32) -> Self {
        if count > 0 { self.capacity(resource::NVIDIA_GPU, count) } else { self }
    }

    /// What pods cannot use of the capacity.
    pub fn reserve(mut self, resource: &str, quantity: impl Display) -> Self {
        set(&mut self.reserved, resource, quantity.to_string());
        self
    }

    pub fn label(mut self, key: &str, value: impl Display) -> Self {
        set(&mut self.labels, key, value.to_string());
        self
    }

    pub fn labels(self, labels: impl IntoIterator<Item = (impl AsRef<str>, impl Display)>) -> Self {
        labels.into_iter().fold(self, |shape, (key, value)| shape.label(key.as_ref(), value))
    }

    /// Gives `alias` the value that `key` has now, if it has one.
    pub fn alias(self, alias: &str, key: &str) -> Self {
        let value = self.labels.lookup(key).map(str::to_owned);
        self.labels(value.map(|value| (alias, value)))
    }

    /// Repeats the well-known labels set so far under their deprecated names, which most clouds' Nodes still have.
    pub fn with_beta_labels(self) -> Self {
        BETA_LABELS.into_iter().fold(self, |shape, (alias, key)| shape.alias(alias, key))
    }

    pub fn annotation(mut self, key: &str, value: impl Display) -> Self {
        set(&mut self.annotations, key, value.to_string());
        self
    }

    pub fn annotations(self, annotations: impl IntoIterator<Item = (impl AsRef<str>, impl Display)>) -> Self {
        annotations.into_iter().fold(self, |shape, (key, value)| shape.annotation(key.as_ref(), value))
    }

    /// A Node has one taint for each key and effect.
    pub fn taint(mut self, key: &str, value: &str, effect: TaintEffect) -> Self {
        self.taints.retain(|taint| taint.key != key || taint.effect != effect);
        self.taints.push(Taint { key: key.into(), value: value.into(), effect });
        self
    }
}

fn set(pairs: &mut Pairs, key: &str, value: String) {
    match pairs.iter_mut().find(|(name, _)| name == key) {
        Some((_, old)) => *old = value,
        None => pairs.push((key.into(), value)),
    }
}

/// As Kubernetes writes it.
impl Serialize for Taint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut taint = serializer.serialize_struct("Taint", 3)?;
        taint.serialize_field("key", &self.key)?;
        taint.serialize_field("value", &self.value)?;
        taint.serialize_field("effect", self.effect.as_str())?;
        taint.end()
    }
}

impl TaintEffect {
    /// Reads Kubernetes' spelling.
    pub fn parse(name: &str) -> Option<Self> {
        [Self::NoSchedule, Self::PreferNoSchedule, Self::NoExecute]
            .into_iter()
            .find(|effect| effect.as_str() == name)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoSchedule => "NoSchedule",
            Self::PreferNoSchedule => "PreferNoSchedule",
            Self::NoExecute => "NoExecute",
        }
    }
}
