//! Real components in the real sandbox. `./dev test` builds `target/plugins/unruly.wasm` first.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod answers;
mod denials;
mod doubt;
mod harness;
mod limits;
mod linking;
mod logging;
mod notices;
mod schemas;
mod tiny;
mod wasi;
mod wasi_http;
mod world;
