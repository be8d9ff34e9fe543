//! Plugins in Go, Python, JavaScript and Rust, from `plugin new` to calls in the sandbox.

mod crashes;
mod examples;
mod go;
mod js;
mod projects;
mod python;
mod rig;
mod rust;
