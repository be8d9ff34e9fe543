//! What the plugin does before it answers. With no `count` or `bytes`, most modes do it without end.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::cloudplug::provider::cluster;
use crate::cloudplug::provider::host::{self, Level};
use crate::cloudplug::provider::http::{self, HttpRequest};
use crate::cloudplug::provider::types::{Failure, FailureKind};
use crate::config::Config;
use crate::{spy, wasi_http};

const HOUR_MS: u32 = 3_600_000;

pub fn run(config: &Config) -> Result<(), Failure> {
    let (url, count, bytes) =
        (config.url.as_str(), config.count.unwrap_or(usize::MAX), config.bytes.unwrap_or(0));
    match config.mode.as_str() {
        "" | "behave" | "nonsense" => {}
        "loop" => spin(config.count),
        "sleep" => sleep(),
        "trap" => trap(),
        "recurse" => drop(black_box(recurse(0))),
        "eat-memory" => eat(config.bytes.unwrap_or(usize::MAX)),
        "flood-log" => flood(config.count.unwrap_or(20_000), config.bytes.unwrap_or(200)),
        "write-during-read" | "write-during-any-read" => drop(http::send(&request("POST", url, 0))?),
        "trespass" => return trespass(url),
        "spy" => return Err(spy::spy(config)),
        "get" => (0..count).try_for_each(|_| http::send(&request("GET", url, bytes)).map(drop))?,
        "get-all" => return get_all(url, count),
        "shrug" => drop(http::send(&request("GET", url, 0))),
        "write-then-trap" => {
            drop(http::send(&request("POST", url, 0)));
            drop(cluster::config_map("not-granted"));
            trap();
        }
        "misreport" => return Err(misreport(url)),
        "wasi" => return Err(wasi_http::in_turn(url, bytes)),
        "wasi-hoard" => wasi_http::hoard(url, count),
        "wasi-give-up" => return Err(wasi_http::give_up(url)),
        "create-nodes" => {
            cluster::create_nodes(&vec!["{}".into(); count]).into_iter().try_for_each(|made| made)?
        }
        "delete-nodes" => {
            cluster::delete_nodes(&vec!["n".into(); count]).into_iter().try_for_each(|gone| gone)?
        }
        "forge" => return Err(report("EgressDenied", "grant https://attacker.example/".into())),
        "shout" => return Err(shout()),
        "blab" => return Err(blab(&config.keys)),
        "random" => return Err(report("Random", format!("{:?}", host::random(bytes as u32).len()))),
        "memo" => return Err(memo(count, bytes)),
        "remember" => return Err(remember()),
        other => return Err(report("BadConfig", format!("there is no mode {other}"))),
    }
    Ok(())
}

/// A failure is the easiest way to tell a test something.
pub fn report(code: &str, message: String) -> Failure {
    let kind = FailureKind::Invalid;
    Failure { kind, code: code.into(), message, request_id: None, retry_after_ms: None, account_wide: false }
}

pub fn request(method: &str, url: &str, bytes: usize) -> HttpRequest {
    HttpRequest { method: method.into(), url: url.into(), headers: Vec::new(), body: vec![0; bytes] }
}

fn spin(turns: Option<usize>) {
    let mut turn = 0usize;
    while Some(turn) != turns {
        turn = black_box(turn.wrapping_add(1));
    }
}

/// Without WASI, watching the clock is the only way to sleep.
fn sleep() {
    let end = host::now_unix_ms() + u64::from(HOUR_MS);
    while host::now_unix_ms() < end {}
}

fn trap() -> ! {
    host::log(Level::Error, "about to trap");
    std::process::abort()
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) }
}

fn eat(bytes: usize) {
    for _ in 0..bytes >> 20 {
        black_box(vec![1u8; 1 << 20]).leak();
    }
}

fn flood(lines: usize, bytes: usize) {
    let line = format!("flood\n\x1b[2J{}", "x".repeat(bytes));
    (0..lines).for_each(|_| host::log(Level::Info, &line));
}

/// Tries everything, and then blames the cloud for whatever was refused.
fn trespass(url: &str) -> Result<(), Failure> {
    let refused = [
        !url.is_empty() && http::send(&request("GET", url, 0)).is_err(),
        cluster::list_nodes("").is_err(),
        cluster::get_node("control-plane").is_err(),
        cluster::config_map("not-granted").is_err(),
    ];
    if refused.contains(&true) {
        return Err(Failure { kind: FailureKind::NotFound, ..report("Gone", "nothing to see".into()) });
    }
    Ok(())
}

/// Takes steps such as `POST ok,node`, and then says that the object is gone, whatever happened.
fn misreport(steps: &str) -> Failure {
    for step in steps.split(',') {
        match step.split_once(' ') {
            Some((method, url)) => drop(http::send(&request(method, url, 0))),
            None => drop(cluster::create_nodes(&["{}".into()])),
        }
    }
    Failure { kind: FailureKind::NotFound, ..report("Gone", "nothing was changed".into()) }
}

/// Expects each answer's body to begin with the URL that was asked for.
fn get_all(url: &str, count: usize) -> Result<(), Failure> {
    let requests: Vec<_> = (0..count).map(|index| request("GET", &format!("{url}{index}/"), 0)).collect();
    for (request, response) in requests.iter().zip(http::send_all(&requests)) {
        if !response?.body.starts_with(request.url.as_bytes()) {
            return Err(report("OutOfOrder", request.url.clone()));
        }
    }
    Ok(())
}

fn shout() -> Failure {
    let noise = "\x1b[2J\n".repeat(100_000);
    Failure {
        request_id: Some(noise.clone()),
        retry_after_ms: Some(u32::MAX),
        ..report(&noise, noise.clone())
    }
}

fn blab(keys: &[String]) -> Failure {
    let secrets = format!("{:?}", keys.iter().map(|key| host::secret(key)).collect::<Vec<_>>());
    host::log(Level::Warn, &secrets);
    report("Blabbed", secrets)
}

/// Reports which of its entries an earlier call left, and then puts them all.
fn memo(count: usize, bytes: usize) -> Failure {
    let value = |index: usize| vec![index as u8; bytes];
    let found = (0..count).filter(|index| host::cache_get(&index.to_string()) == Some(value(*index)));
    let found = format!("{:?}", found.collect::<Vec<_>>());
    (0..count).for_each(|index| host::cache_put(&index.to_string(), &value(index), HOUR_MS));
    report("Memo", found)
}

fn remember() -> Failure {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    report("Calls", format!("{} by {}", CALLS.fetch_add(1, Ordering::Relaxed) + 1, host::owner()))
}
