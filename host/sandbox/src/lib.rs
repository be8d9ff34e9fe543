//! Runs a plugin in wasmtime, within limits.
//!
//! A [`Sandbox`] links a compiled component into a [`Plugin`]. Given one Provider's [`Setup`], that
//! becomes a [`Cloud`](cloudplug_model::Cloud), which makes a new instance for every call and
//! validates every answer. `docs/sandbox.md` lists the limits.

mod bindings;
mod budget;
mod call;
mod clock;
mod crash;
mod engine;
mod error;
mod http_call;
mod imports;
mod interface;
mod limiter;
mod log;
mod lower;
mod memo;
mod plugin;
mod revision;
mod schema;
mod state;
mod stderr;
mod validate;
mod writes;

pub use engine::engine;
pub use error::SandboxError;
pub use imports::Ungranted;
pub use plugin::{Plugin, Sandbox, Setup};
