//! The Rust side of `wit/provider.wit`.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "full-provider",
    imports: { default: async | trappable },
    exports: { default: async },
});

pub(crate) use self::cloudplug::provider::types::{
    Failure, FailureKind, Machine, MachineState, NodeShape, Pairs, Placement, Progress, Taint, TaintEffect,
};
pub(crate) use self::cloudplug::provider::{cluster, host, http};
pub(crate) use self::exports::cloudplug::provider::{
    catalog, grants, group_admin, groups, machines, notices, plugin,
};
