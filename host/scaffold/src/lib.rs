//! Starts and builds a plugin in Rust, Go, Python or JavaScript.
//!
//! [`create`] copies one of `examples/plugins`, which are embedded. [`build`] runs the language's own tools,
//! and does by itself the steps for which they would need one more.

mod build;
mod create;
mod error;
mod language;
mod starter;

pub use build::build;
pub use create::{World, create};
pub use error::ProjectError;
pub use language::Language;
