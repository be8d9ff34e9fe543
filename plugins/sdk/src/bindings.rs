//! Generated from `wit/`.

#![allow(unsafe_code, clippy::all, clippy::panic, clippy::unwrap_used)]

wit_bindgen::generate!({
    path: "../../wit",
    world: "full-provider",
    additional_derives: [PartialEq],
    pub_export_macro: true,
    export_macro_name: "export_world",
});

/// The host's functions. `fake::imports` has the same ones for native builds.
#[cfg(target_arch = "wasm32")]
pub(crate) mod imports {
    pub use super::cloudplug::provider::{cluster::*, host::*, http::*};
}
