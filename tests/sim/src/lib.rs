//! Everything around cloudplug that a test or a demo needs, on loopback: a real Kubernetes control
//! plane, simulated clouds whose machines join it, and a stand-in for their kubelets.
//!
//! The simulators share no code with the plugins or the host, so a mistake there is not repeated here.

pub mod aks;
pub mod cloud;
mod control_plane;
pub mod ecs;
mod error;
pub mod kubelet;
mod mini;
mod nodes;
pub mod ovh;
mod process;
pub mod tencent;
mod tls;

pub use aks::Aks;
pub use cloud::{
    Call, CallKind, Effect, Fault, Group, GroupSpec, InstanceTypes, Machine, MachineState, NoticeKind,
    RateLimits, SimulatedCloud, Stage, Taint, Totals, Variation, Vendor,
};
pub use control_plane::ControlPlane;
pub use ecs::Ecs;
pub use error::{Error, Result};
pub use kubelet::Kubelet;
pub use mini::Mini;
pub use nodes::NodeRegistrar;
pub use ovh::Ovh;
pub use process::{Process, Signal, free_port};
pub use tencent::Tencent;
pub use tls::{write_mtls, write_private};
