//! The functions that a plugin can call. An `Err` from any of them ends the plugin's call.

mod cluster;
mod host;
mod http;
mod timers;
mod ungranted;
mod wasi_http;

use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;

pub(crate) use self::timers::SleepObserver;
pub use self::ungranted::Ungranted;
pub(crate) use self::wasi_http::WasiHttp;
use crate::bindings as wit;
use crate::state::GuestState;

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<GuestState>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    monotonic_clock::add_to_linker::<_, HasSelf<GuestState>>(linker.allow_shadowing(true), |state| state)?;
    linker.allow_shadowing(false);
    wit::host::add_to_linker::<_, HasSelf<GuestState>>(&mut linker, |state| state)?;
    wit::http::add_to_linker::<_, HasSelf<GuestState>>(&mut linker, |state| state)?;
    wit::cluster::add_to_linker::<_, HasSelf<GuestState>>(&mut linker, |state| state)?;
    Ok(linker)
}

fn bytes_of<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> usize {
    pairs.into_iter().map(|(key, value)| key.len() + value.len()).sum()
}
