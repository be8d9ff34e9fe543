//! Random histories of overlapping Providers, of a second cluster on the same pools, and of bad swaps.

mod cases;
mod cluster;
mod plugin;
mod world;

use std::sync::Arc;

use fastrand::Rng;

use self::cluster::{Cluster, Objects, ProviderObject};
use self::world::OwnershipWorld;
use super::checks::Violation;
use super::{on_paused_clock, run_histories};
use crate::Trial;
use crate::tests::rig::{minutes, seconds};

const STEPS: u32 = 14;
const POOLS: [&str; 2] = ["a", "b"];
const PROVIDERS: [&str; 3] = ["p", "q", "r"];

#[derive(Clone, Copy, Debug)]
enum OwnershipStep {
    ApplyOrDelete,
    Pause,
    Restart,
    Load,
    Pin,
    Autoscale,
    Restore,
    PinInSecond,
    AutoscaleInSecond,
    RespellingSwap,
}

const ALL_STEPS: [OwnershipStep; 12] = {
    use OwnershipStep::*;
    [
        ApplyOrDelete,
        ApplyOrDelete,
        Pause,
        Restart,
        Load,
        Pin,
        Pin,
        Autoscale,
        Restore,
        PinInSecond,
        AutoscaleInSecond,
        RespellingSwap,
    ]
};

struct History {
    random: Rng,
    world: OwnershipWorld,
    /// One from before each step.
    backups: Vec<Objects>,
}

impl History {
    async fn run(&mut self) -> Result<(), Violation> {
        self.world.cloud.account().boot_time = seconds(self.random.u64(..20));
        self.world.first.apply("q", ProviderObject::new("keys", &POOLS));
        for _ in 0..STEPS {
            self.world.pass(seconds(self.random.u64(1..20))).await?;
            self.backups.push(self.world.first.objects().clone());
            self.take_a_step().await?;
        }
        // The cloud is left alone until every group has read it.
        self.world.second = None;
        self.world.first.objects().providers.values_mut().for_each(|provider| provider.paused = true);
        self.world.first.load_all();
        for provider in self.world.first.fleet.providers() {
            provider.swap(Arc::new(self.world.first.plugin(provider.name())), false);
        }
        self.world.pass(minutes(2)).await?;
        self.world.check_owners()
    }

    async fn take_a_step(&mut self) -> Result<(), Violation> {
        let Self { random, world, backups } = self;
        let step = ALL_STEPS[random.usize(..ALL_STEPS.len())];
        let (name, pool, size) = (PROVIDERS[random.usize(..3)], POOLS[random.usize(..2)], random.u32(..5));
        let (group, pin) = (format!("{name}/{pool}"), (size < 4).then_some(size));
        let exists = |cluster: &Cluster| cluster.objects().providers.contains_key(name);
        world.log.note(format_args!("{step:?} {group} {pin:?}"));
        match step {
            OwnershipStep::ApplyOrDelete if exists(&world.first) => world.first.delete(name),
            OwnershipStep::ApplyOrDelete => {
                let pools = if random.bool() { POOLS.to_vec() } else { vec![pool] };
                let mut provider = ProviderObject::new(["keys", "other-keys"][random.usize(..2)], &pools);
                (provider.paused, provider.delay) = (random.u8(..4) == 0, seconds(random.u64(..2) * 21));
                world.log.note(format_args!("  {provider:?}"));
                world.first.apply(name, provider);
                world.first.pin(&group, pin);
            }
            OwnershipStep::Restart => {
                world.first.restart();
                for name in world.first.provider_names().iter().filter(|_| random.bool()) {
                    world.log.note(format_args!("  {name} loads"));
                    world.first.load(name);
                }
            }
            OwnershipStep::Restore => {
                let backup = backups[random.usize(..backups.len())].clone();
                world.restore_second(if random.bool() { backup } else { backup.without_status() });
            }
            OwnershipStep::Load => world.first.load_all(),
            OwnershipStep::Autoscale => autoscale(&mut world.first, random).await,
            OwnershipStep::AutoscaleInSecond => {
                if let Some(second) = &mut world.second {
                    autoscale(second, random).await;
                }
            }
            OwnershipStep::PinInSecond => {
                world.second.iter().filter(|it| exists(it)).for_each(|it| it.pin(&group, pin))
            }
            _ if !exists(&world.first) => {}
            OwnershipStep::Pause => world.first.objects().providers.get_mut(name).unwrap().paused ^= true,
            OwnershipStep::Pin => world.first.pin(&group, pin),
            OwnershipStep::RespellingSwap => respell(&world.first, name).await?,
        }
        Ok(())
    }
}

/// Grows a group that Cluster Autoscaler is shown, or removes one of its instances.
async fn autoscale(cluster: &mut Cluster, random: &mut Rng) {
    let Some(view) = random.choice(cluster.fleet.autoscaled_groups()) else { return };
    let Some(group) = cluster.fleet.group(&view.key.to_string()) else { return };
    let _ = match random.choice(&view.instances).filter(|_| random.bool()) {
        None => group.increase(1).await,
        Some(instance) => {
            instance.machine.iter().for_each(|machine| cluster.taint(&machine.id));
            group.delete(std::slice::from_ref(&instance.id)).await
        }
    };
}

/// Tries a plugin that respells every ID, and swaps to it if it passes.
async fn respell(cluster: &Cluster, name: &str) -> Result<(), Violation> {
    let candidate =
        plugin::Plugin { delay: seconds(0), traffic: Arc::default(), ..cluster.plugin(name).respelling() };
    let stored = cluster.stored_machines(name);
    if Trial::new(&cluster.fleet, name, &stored).unwrap().run(&candidate).await.is_err() {
        return Ok(());
    }
    let is_shared = |pool: &str| {
        cluster.objects().providers.iter().any(|(other, it)| other != name && it.pools.contains(&pool))
    };
    let nodes =
        stored.groups.iter().filter(|it| !is_shared(&it.name)).flat_map(|it| it.ledger.joined.values());
    let booted = candidate.cloud.account().booted();
    if let Some(node) =
        nodes.into_iter().find(|node| cluster.nodes.contains_key(*node) && booted.contains(node))
    {
        return Err(Violation::new("same-ids", format!("a plugin that respells {node} passed its trial")));
    }
    if let Some(provider) = cluster.fleet.provider(name) {
        provider.swap(Arc::new(cluster.plugin(name).respelling()), false);
    }
    Ok(())
}

fn history(seed: u64, verbose: bool) -> (Option<Violation>, Vec<String>) {
    on_paused_clock(seed, async {
        let mut random = Rng::with_seed(seed);
        let world = OwnershipWorld::new(&POOLS.map(|pool| (pool, random.u32(..3))), verbose);
        let mut history = History { random, world, backups: Vec::new() };
        (history.run().await.err(), history.world.log.lines(&history.world.cloud))
    })
}

#[test]
fn every_history_of_ownership_keeps_the_invariants() {
    run_histories(300, history);
}

#[test]
fn the_rare_histories_keep_them_too() {
    for seed in [29660, 139_502] {
        assert_eq!(history(seed, false).0, None, "seed {seed}");
    }
}
