//! Random histories of requests and faults, each from a seed. `docs/reliability.md` has the method.
//!
//! The simulation assumes the following, because no host could compensate otherwise:
//! - The cloud rejects a write that a later one has overtaken.
//! - A late write arrives within a minute.
//! - Nobody reverts a size change in the console before a read has shown it.
//! - A Node that is deleted before it has a provider ID registers again. Otherwise its machine may need manual action.
//! - No machine starts between the last read and the arrival of its cancellation.
//! - If a host and its journal are both lost, the next host starts after listings show pending launches (100 s here). An earlier start may
//!   launch a duplicate, and report the first machine as unclaimed.
//!
//! It does not check pods on a Node that someone deleted, or pods scheduled after a removal was sent.

pub(super) mod api;
mod autoscaler;
mod checks;
mod claims;
mod drain;
pub(super) mod host;
mod ownership;
mod restore;
pub(super) mod site;
mod steps;
mod world;

use std::collections::BTreeMap;
use std::env;
use std::sync::Arc;

use self::checks::Violation;
use self::world::World;
use super::rig::minutes;

/// All that a history did, to compare and to print.
#[derive(PartialEq)]
struct HistoryResult {
    violation: Option<Violation>,
    log: Vec<String>,
    bought: u32,
    seconds: u64,
}

/// Each history has a runtime of its own, so that nothing is left over from the one before.
fn on_paused_clock<T>(seed: u64, history: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    fastrand::seed(seed);
    runtime.unwrap().block_on(async {
        super::rig::ORIGIN.set(tokio::time::Instant::now());
        history.await
    })
}

fn history(seed: u64, verbose: bool) -> (HistoryResult, BTreeMap<&'static str, u64>) {
    on_paused_clock(seed, async {
        let mut world = World::new(seed, verbose);
        let violation = world.run().await.err();
        let (bought, seconds) = (world.cloud.account().bought, world.log.elapsed().as_secs());
        (HistoryResult { violation, log: world.log.lines(&world.cloud), bought, seconds }, world.taken)
    })
}

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().expect(name))
}

/// `history` takes a seed and whether to keep a log. The first that fails is run again, and printed.
fn run_histories(by_default: u64, mut history: impl FnMut(u64, bool) -> (Option<Violation>, Vec<String>)) {
    let first = setting("SIMULATION_SEED").unwrap_or(0);
    let count = setting("SIMULATION_HISTORIES").unwrap_or(by_default);
    let violations: Vec<_> =
        (first..first + count).filter_map(|seed| Some((seed, history(seed, false).0?))).collect();
    violations.iter().for_each(|(seed, violation)| println!("seed {seed} breaks {violation}"));
    if let Some((seed, violation)) = violations.first() {
        panic!(
            "{}\n{} of {count} histories failed. The one above breaks {violation}\n\
             To replay it, set SIMULATION_SEED={seed} SIMULATION_HISTORIES=1",
            history(*seed, true).1.join("\n"),
            violations.len()
        );
    }
}

#[test]
fn every_history_keeps_the_invariants() {
    let mut totals = BTreeMap::<_, u64>::new();
    run_histories(200, |seed, verbose| {
        let (record, mut taken) = history(seed, verbose);
        taken.extend([("machines bought", record.bought.into()), ("simulated seconds", record.seconds)]);
        taken.into_iter().for_each(|(name, count)| *totals.entry(name).or_default() += count);
        (record.violation, record.log)
    });
    println!("{totals:#?}");
}

/// Each once showed a fault. A change to the steps gives them other histories, so run a long batch after one.
#[test]
fn the_rare_histories_keep_them_too() {
    for seed in [20054, 29250, 31113, 96_296] {
        assert_eq!(history(seed, false).0.violation, None, "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_removed_provider_lets_go_of_its_plugin() {
    let mut world = World::new(0, false);
    world.start_host();
    let (host, plugin) = (world.host.take().unwrap(), Arc::new(world.cloud.clone()));
    host.provider.swap(plugin.clone(), false);
    host.build();
    world.pass(minutes(1)).await;
    drop(host);
    world.pass(minutes(1)).await;
    assert_eq!(Arc::strong_count(&plugin), 1);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..30 {
        assert!(history(seed, true) == history(seed, true), "seed {seed}");
    }
}

#[test]
fn every_planted_bug_still_fits_the_source() {
    let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for bug in include_str!("planted-bugs.txt").lines().filter(|line| !line.starts_with('#')) {
        let [_, _, file, right, _] = bug.split('\t').collect::<Vec<_>>()[..] else { panic!("{bug}") };
        assert_eq!(std::fs::read_to_string(source.join(file)).unwrap().matches(right).count(), 1, "{bug}");
    }
}
