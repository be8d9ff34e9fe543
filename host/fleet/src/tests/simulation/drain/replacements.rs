//! Replacing a pool's Nodes, in random histories and rule by rule, under the invariants of a drain.

use std::time::Duration;

use cloudplug_model::{Failure, FailureKind, NoticeKind};

use super::super::checks::{Violation, require};
use super::super::{on_paused_clock, run_histories};
use super::host::{POOL, PROVIDER};
use super::pods::App;
use super::world::{DrainWorld, TICK};
use crate::tests::cloud::WriteFault;
use crate::tests::rig::{minutes, now, seconds};

const STEPS: u32 = 10;
const A: &str = "machine-0001";

impl DrainWorld {
    fn request_replacement(&self, node: &str, is_wanted: bool) {
        let requested = &mut self.cluster.objects().replacement.requested;
        _ = if is_wanted { requested.insert(node.into()) } else { requested.remove(node) };
        self.host.iter().for_each(|host| host.edited.notify_one());
    }

    fn bought(&self) -> u32 {
        self.cloud.account().pool(POOL).bought
    }

    fn is_marked(&self, node: &str) -> bool {
        self.cluster.objects().nodes[node].state.marks.has_ours()
    }

    /// No machine may go while it would leave fewer Ready Nodes than the pool's size.
    async fn pass_at_full_strength(&mut self, time: Duration, size: usize) -> Result<(), Violation> {
        for _ in 0..time.as_secs().div_ceil(TICK.as_secs()) {
            self.pass(TICK).await?;
            let objects = self.cluster.objects();
            let serving =
                objects.nodes.values().filter(|it| it.is_ready && it.state.marks.taint.is_none()).count();
            require!("new-before-old", serving >= size, "{serving} Nodes serve, of {size}");
        }
        Ok(())
    }
}

async fn run(world: &mut DrainWorld, size: u32) -> Result<(), Violation> {
    let mut up_to = |most: u64| seconds(world.random.u64(..most) * world.random.u64(..2));
    let times = [up_to(10), up_to(40), up_to(90), up_to(60)];
    {
        let account = &mut *world.cloud.account();
        [account.write_time, account.list_lag, account.boot_time, account.delete_time] = times;
    }
    let pin = world.random.bool().then_some(size);
    world.log.note(format_args!("{size} machines, pinned at {pin:?}; write, lag, boot, delete {times:?}"));
    [App::Plain, App::Budgeted, App::Budgeted, App::WithVolume]
        .into_iter()
        .for_each(|app| world.add_pod(app, false, ""));
    world.pin(pin);
    world.start_host();
    for _ in 0..STEPS {
        let pause = seconds(world.random.u64(..60));
        world.pass_at_full_strength(pause, size as usize).await?;
        let step = world.random.u8(..8);
        world.log.note(format_args!("step {step}"));
        let fault = match step {
            0..3 => {
                let nodes: Vec<_> = world.cluster.objects().nodes.keys().cloned().collect();
                let node = world.random.choice(nodes).unwrap();
                world.log.note(format_args!("  replace {node}"));
                world.request_replacement(&node, true);
                continue;
            }
            3 | 4 => {
                world.start_host();
                continue;
            }
            5 => WriteFault::LoseAnswer,
            6 => WriteFault::LoseRequest,
            _ => WriteFault::ArriveLate(seconds(world.random.u64(1..60))),
        };
        world.cloud.account().write_faults.push_back(fault);
    }
    let requested = world.cluster.objects().replacement.requested.clone();
    let is_done = |world: &DrainWorld| world.machines().iter().all(|machine| !requested.contains(machine));
    for _ in 0..60 {
        if !is_done(world) {
            world.pass_at_full_strength(minutes(1), size as usize).await?;
        }
    }
    world.pass_at_full_strength(minutes(4), size as usize).await?;
    require!("settles", is_done(world), "{:?} are left of {requested:?}", world.machines());
    let (bought, most) = (world.bought(), size + requested.len() as u32);
    require!("bought-once", bought <= most, "{bought} machines were bought, for {most}");
    require!("settles", world.machines().len() == size as usize, "it ends with {:?}", world.machines());
    Ok(())
}

fn history(seed: u64, verbose: bool) -> (Option<Violation>, Vec<String>) {
    on_paused_clock(seed, async {
        let size = 1 + (seed % 3) as u32;
        let mut world = DrainWorld::new(seed, size, verbose);
        (run(&mut world, size).await.err(), world.log.lines(&world.cloud))
    })
}

#[test]
fn every_history_of_replacements_keeps_the_invariants() {
    run_histories(100, history);
}

#[test]
fn the_rare_histories_keep_them_too() {
    for seed in [2432, 3704, 4966, 7888] {
        assert_eq!(history(seed, false).0, None, "seed {seed}");
    }
}

/// Runs the test with a host, on an autoscaled pool of two whose new machines take five minutes to join.
fn with_slow_pool(pod: App, test: impl AsyncFnOnce(&mut DrainWorld)) {
    on_paused_clock(0, async {
        let mut world = DrainWorld::new(0, 2, false);
        world.cloud = world.cloud.with_notices();
        world.cloud.account().boot_time = minutes(5);
        world.add_pod(pod, false, A);
        world.start_host();
        world.pass(2 * TICK).await.unwrap();
        test(&mut world).await;
    });
}

#[test]
fn a_node_stays_while_its_successor_cannot_be_bought() {
    with_slow_pool(App::Plain, async |world| {
        world.cloud.account().pool(POOL).sold_out = true;
        world.request_replacement(A, true);
        world.pass(minutes(30)).await.unwrap();
        assert!(!world.is_marked(A));
        assert_eq!(world.cloud.account().pool(POOL).target, 3);
        world.cloud.account().pool(POOL).sold_out = false;
        world.pass(minutes(10)).await.unwrap();
        assert_eq!(world.machines(), ["machine-0002", "machine-0003"]);
    });
}

#[test]
fn a_withdrawn_request_takes_the_marks_off_and_the_pin_takes_the_extra_machine() {
    with_slow_pool(App::DoNotDisrupt, async |world| {
        world.pin(Some(2));
        world.request_replacement(A, true);
        world.pass(minutes(10)).await.unwrap();
        assert!(world.is_marked(A));
        world.request_replacement(A, false);
        world.pass(minutes(5)).await.unwrap();
        assert!(!world.is_marked(A));
        assert_eq!(world.machines(), [A, "machine-0002"]);
    });
}

#[test]
fn a_reclaimed_node_is_drained_by_its_deadline_without_waiting_for_its_successor() {
    with_slow_pool(App::DoNotDisrupt, async |world| {
        world.cloud.account().announce(A, NoticeKind::Reclaim, minutes(3));
        world.cluster.objects().checks.reclaims.insert(A.into(), now() + minutes(3));
        world.pass(minutes(2)).await.unwrap();
        assert!(world.is_marked(A) && world.cluster.objects().removed.is_empty());
        assert_eq!(world.bought(), 3);
        world.pass(minutes(1)).await.unwrap();
        assert_eq!(world.cluster.objects().removed.len(), 1);
        world.pass(minutes(10)).await.unwrap();
        assert_eq!(world.machines(), ["machine-0002", "machine-0003"]);
    });
}

#[test]
fn maintenance_replaces_a_node_in_its_last_hour_and_spares_protected_pods() {
    with_slow_pool(App::Bare, async |world| {
        world.cloud.account().announce(A, NoticeKind::Maintenance, minutes(120));
        world.pass(minutes(59)).await.unwrap();
        assert_eq!(world.bought(), 2);
        world.pass_at_full_strength(minutes(90), 2).await.unwrap();
        assert!(world.is_marked(A) && world.cluster.objects().removed.is_empty());
        assert_eq!(world.bought(), 3);
    });
}

#[test]
fn notices_for_many_nodes_at_once_wait_for_a_person() {
    on_paused_clock(0, async {
        let mut world = DrainWorld::new(0, 10, false);
        world.cloud = world.cloud.with_notices();
        world.start_host();
        for machine in world.machines() {
            world.cloud.account().announce(&machine, NoticeKind::Maintenance, minutes(50));
        }
        world.pass(minutes(20)).await.unwrap();
        let provider = world.host.as_ref().unwrap().fleet.provider(PROVIDER).unwrap();
        assert_eq!((world.bought(), provider.machine_manager().held_deletions().len()), (10, 10));
        provider.machine_manager().confirm_deletions();
        world.pass(minutes(10)).await.unwrap();
        assert_eq!((world.bought(), world.machines().len()), (20, 10));
    });
}

#[test]
fn a_maintenance_that_is_withdrawn_takes_the_marks_off() {
    with_slow_pool(App::Bare, async |world| {
        world.cloud.account().announce(A, NoticeKind::Maintenance, minutes(30));
        world.pass(minutes(10)).await.unwrap();
        assert!(world.is_marked(A));
        world.cloud.account().notices.clear();
        world.pass(minutes(3)).await.unwrap();
        assert!(!world.is_marked(A));
    });
}

#[test]
fn a_reclaimed_node_is_drained_while_its_group_cannot_be_read() {
    with_slow_pool(App::Plain, async |world| {
        world.cloud.account().pool(POOL).unreadable =
            Some(Failure::new(FailureKind::Transient, "Down", "down"));
        world.pass(minutes(10)).await.unwrap();
        let provider = world.host.as_ref().unwrap().fleet.provider(PROVIDER).unwrap();
        assert!(provider.groups()[0].view().unwrap().stale.is_some());
        world.cloud.account().announce(A, NoticeKind::Reclaim, minutes(3));
        world.pass(minutes(2)).await.unwrap();
        assert_eq!(world.cluster.objects().removed.len(), 1);
    });
}

#[test]
fn a_successor_that_never_becomes_ready_is_not_repaired_in_turn() {
    with_slow_pool(App::Plain, async |world| {
        world.cluster.objects().replacement.repair_after = Some(minutes(1));
        world.pin(Some(2));
        world.joins_ready = false;
        world.cluster.objects().nodes.get_mut(A).unwrap().is_ready = false;
        world.edit_node(A, |_| ());
        world.pass(minutes(60)).await.unwrap();
        assert_eq!((world.bought(), world.is_marked(A)), (3, false));
    });
}

#[test]
fn a_request_by_name_does_not_apply_to_a_later_node_of_that_name() {
    with_slow_pool(App::Plain, async |world| {
        world.request_replacement(A, true);
        world.pass(minutes(15)).await.unwrap();
        assert_eq!(world.machines(), ["machine-0002", "machine-0003"]);
        world.edit_node("machine-0003", |node| node.name = A.into());
        world.start_host();
        world.pass(minutes(2)).await.unwrap();
        assert_eq!(world.bought(), 3);

        for is_wanted in [false, true] {
            world.request_replacement(A, is_wanted);
            world.pass(minutes(1)).await.unwrap();
        }
        assert_eq!(world.bought(), 4);
    });
}
