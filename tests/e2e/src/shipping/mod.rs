//! A plugin arrives whole and trusted, or the last good one goes on serving.

mod config_maps;
mod front;
mod images;
mod rollback;
mod signatures;

use cloudplug_sim::Signal;
use serde_json::Value;

use crate::harness::plugins::{built, sha256};
use crate::harness::{Group, Provider, World, assert_has, until};

/// The OVH plugin with a custom section of noise, which differs for each seed and does not compress.
fn padded(bytes: usize, seed: u64) -> Vec<u8> {
    let mut plugin = built("ovh");
    let end = plugin.len() + 6 + bytes;
    plugin.push(0);
    plugin.extend((0..5).map(|at| (bytes >> (7 * at)) as u8 & 0x7f | if at < 4 { 0x80 } else { 0 }));
    plugin.extend(b"\x01x");
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    while plugin.len() < end {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        plugin.extend_from_slice(&state.to_le_bytes());
    }
    plugin.truncate(end);
    plugin
}

#[track_caller]
fn until_refused(provider: &Provider, reason: &str, words: &[&str]) {
    let message = provider.until("PluginLoaded", reason);
    assert_has(&message, words);
    assert_has(&message, &["is still serving"]);
}

#[track_caller]
fn until_loaded(provider: &Provider, plugin: &[u8]) {
    provider.until_serving(&sha256(plugin));
    provider.until("PluginLoaded", "Serving");
}

/// Kills the host once its last good revision is the one that passes.
#[track_caller]
fn kill_when_kept(provider: &Provider, passes: impl Fn(&Value) -> bool) {
    until(|| provider.object()["status"]["lastGood"].clone(), passes);
    provider.world.host.stop(Signal::KILL);
}

#[track_caller]
fn assert_scales(group: &Group) {
    until(|| group.bounds(), Option::is_some);
    let size = group.provider_ids().len();
    group.increase(1).unwrap();
    group.until_size(size + 1);
}

#[track_caller]
fn install(world: &World, file: &str, name: &str, more: &[&str]) -> String {
    world.cloudplug(&[&["plugin", "install", file, "--name", name], more].concat()).unwrap()
}
