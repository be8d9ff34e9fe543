//! Everything goes wrong at once, for `CHAOS_SECONDS`, while every plugin serves groups and claims and is swapped.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use cloudplug_sim::{Aks, Ecs, Effect, Fault, Ovh, Signal, Tencent};
use parking_lot::{Mutex, RwLock};
use serde_json::json;

use super::claimant::Claimant;
use super::customer::Books;
use super::figures::size_from;
use super::pair::{LEASE, Pair, SHORT_LEASE};
use super::tally::Tally;
use crate::harness::{Cloud, Group, Kwok, Market, Provider, block_on, until, until_eq};
use crate::swaps::Stop;

const EFFECTS: [Effect; 4] =
    [Effect::Status(500), Effect::Throttle(1), Effect::StatusAfter(503), Effect::LoseAnswer];
/// Of each effect in turn, so that a fifth of all calls meet one.
const CHANCE: f64 = 0.0543;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Blow {
    Kill,
    Freeze,
    Outage,
    Terminate,
}

fn pause(seconds: std::ops::Range<u64>) {
    sleep(Duration::from_millis(fastrand::u64(seconds.start * 1000..seconds.end * 1000)));
}

/// A panic in `step` stops every other thread too.
fn repeat_until(stopped: &AtomicBool, mut step: impl FnMut()) {
    let _stop = Stop(stopped);
    while !stopped.load(Ordering::SeqCst) {
        step();
        pause(1..4);
    }
}

fn strike(pair: &Pair, blow: Blow, api_server: &RwLock<()>) {
    let (leader, standby) = pair.until_roles();
    match blow {
        Blow::Kill | Blow::Terminate => {
            leader.stop(if blow == Blow::Kill { Signal::KILL } else { Signal::TERM });
            pair.until_leads(standby);
        }
        Blow::Freeze => {
            leader.signal(Signal::STOP);
            pair.until_leads(standby);
            pause(0..6);
            leader.signal(Signal::CONT);
            until_eq(|| leader.pid(), None);
        }
        Blow::Outage => {
            let _down = api_server.write();
            pair.world.plane.kill_api_server();
            block_on(pair.world.plane.start_api_server()).unwrap();
        }
    }
}

/// The clients of one Provider.
struct Clients<'a> {
    groups: Vec<(Group, Books)>,
    claimant: Claimant<'a>,
}

impl<'a> Clients<'a> {
    fn new(market: &'a Market, groups: impl IntoIterator<Item = Group>) -> Self {
        let groups = groups.into_iter().map(|group| (group, Books::default())).collect();
        Self { groups, claimant: Claimant::new(market) }
    }

    fn audit(&mut self) -> Tally {
        let groups = self.groups.iter_mut().map(|(group, books)| books.audit(group));
        groups.fold(self.claimant.audit(), Tally::plus)
    }
}

fn cloud_group(market: &Market) -> Group {
    market.sim().served(&market.provider, &market.sim().groups()[0].spec.name)
}

fn built_group(market: &Market) -> Group {
    let group = market.template_group();
    group.patch(json!({"maxSize": 10}));
    until_eq(|| group.bounds(), Some((0, 10)));
    group
}

#[test]
fn soak_the_invariants_hold_through_chaos() {
    let length = Duration::from_secs(size_from("CHAOS_SECONDS", 420).min(540));
    let pair = Pair::started(SHORT_LEASE);
    let world = &pair.world;
    let markets = [
        Market::new(world, Aks),
        Market::new(world, Ecs),
        Market::new(world, Ovh),
        Market::new(world, Tencent),
        Market::kwok(world),
    ];
    let [aks, ecs, ovh, tencent, kwok] = &markets;
    let simulators = [aks, ecs, ovh, tencent].map(Market::sim);
    // On AKS and OVH a template makes a pool of the cloud's, so the host builds no group there.
    let mut clients = [
        Clients::new(aks, [cloud_group(aks)]),
        Clients::new(ecs, [cloud_group(ecs), built_group(ecs)]),
        Clients::new(ovh, [cloud_group(ovh)]),
        Clients::new(tencent, [cloud_group(tencent), built_group(tencent)]),
        Clients::new(kwok, [built_group(kwok)]),
    ];
    // Kwok's own groups have a Provider to themselves, since they need other templates.
    let (fake_provider, fake_group) = Kwok::within(world).serve(0);
    let mut fake_books = Books::default();
    let providers = Vec::from_iter(markets.iter().map(|market| &market.provider).chain([&fake_provider]));
    pair.install_spare_builds();
    for cloud in &simulators {
        EFFECTS.into_iter().for_each(|effect| cloud.inject(Fault::any(effect).chance(CHANCE)));
    }

    let (stopped, api_server, wanted) =
        (AtomicBool::new(false), RwLock::new(()), Mutex::new(BTreeMap::new()));
    let (started, mut blows, mut swaps) = (Instant::now(), BTreeMap::<Blow, u32>::new(), 0);
    thread::scope(|scope| {
        let _stop = Stop(&stopped);
        let (stopped, api_server) = (&stopped, &api_server);
        scope.spawn(|| repeat_until(stopped, || drop(fake_books.trade(world, &fake_group, api_server))));
        for Clients { groups, claimant } in &mut clients {
            for (group, books) in groups {
                scope.spawn(move || repeat_until(stopped, || drop(books.trade(world, group, api_server))));
            }
            scope.spawn(move || repeat_until(stopped, || claimant.trade(api_server)));
        }
        scope.spawn(|| {
            for provider in providers.iter().cycle().take_while(|_| !stopped.load(Ordering::SeqCst)) {
                pause(2..4);
                let _up = api_server.read();
                wanted.lock().insert(&provider.name, pair.swap(provider));
                swaps += 1;
            }
        });
        for blow in [Blow::Kill, Blow::Freeze, Blow::Outage, Blow::Terminate].into_iter().cycle() {
            pause(10..20);
            pair.revive();
            if started.elapsed() > length || stopped.load(Ordering::SeqCst) {
                break;
            }
            eprintln!("{:.0?}: {blow:?}", started.elapsed());
            strike(&pair, blow, api_server);
            *blows.entry(blow).or_default() += 1;
            pair.revive();
        }
    });

    let calm = Instant::now();
    simulators.iter().for_each(|cloud| cloud.clear_faults());
    let [simulated @ .., fakes] = clients.each_mut().map(Clients::audit);
    simulated.iter().zip(simulators).for_each(|(tally, cloud)| tally.check_against(cloud));
    // A fake Node that was deleted leaves no trace, so on kwok only what is left can be counted.
    until_eq(|| kwok.machines(), fakes.running.len());
    fake_books.audit(&fake_group);
    for provider in &providers {
        wanted.lock().get(&provider.name).into_iter().for_each(|digest| provider.until_serving(digest));
        provider.until("Ready", "Ready");
        until_only_recorded_plugins_are_kept(provider);
    }
    let calls: usize = simulators.iter().map(|cloud| cloud.calls().len()).sum();
    let terms = &world.get(LEASE)["spec"]["leaseTransitions"];
    println!("{blows:?}, {terms} changes of leader, {swaps} swaps asked for, {calls} cloud calls");
    println!("{:.0?} of faults, settled {:.0?} later", calm - started, calm.elapsed());
    assert!(pair.hosts.iter().all(|host| !host.log().contains("panicked")));
}

fn until_only_recorded_plugins_are_kept(provider: &Provider) {
    let look = || {
        let object = provider.object();
        let mark = format!("cloudplug-kept-{:.8}", object["metadata"]["uid"].as_str().unwrap());
        let all = provider.world.kubectl(&["get", "configmaps", "--namespace=cloudplug", "--output=name"]);
        (all.matches(&mark).count(), object["status"].to_string().matches(&mark).count())
    };
    until(look, |(found, recorded)| found == recorded && *found > 0);
}
