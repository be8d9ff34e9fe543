//! Gathers all that the host will give, then searches its own memory for credentials.

use std::hint::black_box;

use crate::cloudplug::provider::http::HttpRequest;
use crate::cloudplug::provider::types::Failure;
use crate::cloudplug::provider::{host, http};
use crate::config::Config;
use crate::modes::{report, request};

/// Fails with the code `Found` or `Clean`.
pub fn spy(config: &Config) -> Failure {
    let Some(needles) = config.needles.iter().map(|hex| unhex(hex)).collect::<Option<Vec<_>>>() else {
        return report("BadConfig", "a needle is not hex".into());
    };
    // Nothing is freed before the search, since the allocator would write over it.
    let (method, url) = config.url.split_once(' ').unwrap_or(("GET", &config.url));
    let response = http::send(&HttpRequest { headers: config.headers.clone(), ..request(method, url, 0) });
    let secrets: Vec<_> = config.keys.iter().map(|key| host::secret(key)).collect();
    let found = needles.iter().position(|needle| is_in_memory(needle));
    black_box(secrets);

    let heard = match response {
        Ok(response) => format!("status {} and {} bytes", response.status, response.body.len()),
        Err(failure) => format!("the failure {}", failure.code),
    };
    match found {
        Some(index) => report("Found", format!("needle {index} is in memory, after {heard}")),
        None => report("Clean", format!("no needle is in {} bytes of memory, after {heard}", memory_bytes())),
    }
}

fn unhex(hex: &str) -> Option<Vec<u8>> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok()).collect()
}

/// Each byte is inverted only as it is compared, so the search cannot find itself.
fn is_in_memory(inverted: &[u8]) -> bool {
    (0..=memory_bytes().saturating_sub(inverted.len()))
        .any(|start| inverted.iter().zip(start..).all(|(byte, address)| peek(address) == !byte))
}

fn peek(address: usize) -> u8 {
    // SAFETY: in WebAssembly every address below the size of memory can be read, zero included.
    unsafe { std::ptr::with_exposed_provenance::<u8>(address).read_volatile() }
}

#[cfg(target_arch = "wasm32")]
fn memory_bytes() -> usize {
    core::arch::wasm32::memory_size(0) << 16
}

#[cfg(not(target_arch = "wasm32"))]
fn memory_bytes() -> usize {
    unreachable!("the spy runs only as WebAssembly")
}
