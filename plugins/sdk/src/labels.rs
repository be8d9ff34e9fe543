//! Well-known names of labels and resources.

pub const ARCH: &str = "kubernetes.io/arch";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const OS: &str = "kubernetes.io/os";
pub const REGION: &str = "topology.kubernetes.io/region";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";

/// Whether the label's prefix is `domain`, or a subdomain of it.
pub fn is_under(label: &str, domain: &str) -> bool {
    let subdomain = label.split_once('/').and_then(|(prefix, _)| prefix.strip_suffix(domain));
    subdomain.is_some_and(|it| it.is_empty() || it.ends_with('.'))
}

/// Whether Kubernetes keeps the label's prefix for itself. A kubelet that is given most such labels does not start.
pub fn is_reserved(label: &str) -> bool {
    is_under(label, "kubernetes.io") || is_under(label, "k8s.io")
}

pub mod capacity_type {
    pub const ON_DEMAND: &str = "on-demand";
    pub const SPOT: &str = "spot";
    pub const RESERVED: &str = "reserved";
}

pub mod resource {
    pub const CPU: &str = "cpu";
    pub const MEMORY: &str = "memory";
    pub const PODS: &str = "pods";
    pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";
    pub const NVIDIA_GPU: &str = "nvidia.com/gpu";
}
