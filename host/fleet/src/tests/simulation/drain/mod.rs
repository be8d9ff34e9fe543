//! Random histories in which a pinned pool grows and shrinks, and claims are deleted, under pods with every kind of protection.

mod checks;
mod claims;
mod cluster;
mod host;
mod pods;
mod replacements;
mod scenarios;
mod world;

use std::time::Duration;

use cloudplug_model::FailureKind;
use tokio::time::Instant;

use self::claims::Deletion;
use self::cluster::Watch;
use self::host::{DrainHost, POOL};
use self::pods::{APPS, App};
use self::world::{DrainWorld, TICK};
use super::api::StoredClaim;
use super::checks::Violation;
use super::{on_paused_clock, run_histories};
use crate::tests::cloud::WriteFault;
use crate::tests::rig::{minutes, now, seconds};
use crate::{Chooser, Mark, RemovalPreference};

const STEPS: u32 = 12;
const MAX_SIZE: u32 = 4;

#[derive(Clone, Copy, Debug)]
enum DrainFault {
    Crash,
    Pause,
    BrokenWatch,
    ApiDown,
    FailedWrite,
    Upgrade,
    ProviderDeleted,
    NodeDeleted,
    TaintTakenOff,
    Uncordoned,
    OperatorMarks,
}

const FAULTS: [DrainFault; 11] = {
    use DrainFault::*;
    [
        Crash,
        Pause,
        BrokenWatch,
        ApiDown,
        FailedWrite,
        Upgrade,
        ProviderDeleted,
        NodeDeleted,
        TaintTakenOff,
        Uncordoned,
        OperatorMarks,
    ]
};

impl DrainWorld {
    async fn run(&mut self) -> Result<(), Violation> {
        let faults: Vec<_> = FAULTS.into_iter().filter(|_| self.random.u8(..3) == 0).collect();
        let apps: Vec<_> = APPS.into_iter().filter(|_| self.random.u8(..3) == 0).collect();
        self.vary();
        self.start_host();
        self.pass(if self.has_claims() { minutes(1) } else { TICK }).await?;
        (0..6).for_each(|_| self.add_random_pod(&apps));
        self.pass(2 * TICK).await?;
        for _ in 0..STEPS {
            match self.random.u8(..6) {
                0 if self.has_claims() => self.delete_claim(),
                0 | 1 => {
                    let replicas = Some(self.random.u32(..=MAX_SIZE + 1)).filter(|size| *size <= MAX_SIZE);
                    self.log.note(format_args!("pinned at {replicas:?}"));
                    self.pin(replicas);
                }
                2 => self.add_random_pod(&apps),
                _ => self.random.choice(&faults).into_iter().for_each(|fault| self.inject(*fault)),
            }
            self.host.iter().for_each(DrainHost::wake_claims);
            let longest = [1_500, 15_000, 50_000][self.random.usize(..3)];
            let pause = Duration::from_millis(self.random.u64(1..longest));
            self.pass(pause).await?;
            if self.has_provider && self.why_unsettled().is_none() {
                let size = self.machines().len() as u32;
                self.cluster.objects().checks.floor = size;
            }
        }
        self.heal();
        self.settle().await
    }

    fn vary(&mut self) {
        let mut up_to = |most: u64| Duration::from_millis(self.random.u64(..most) * self.random.u64(..2));
        let times = [up_to(500), up_to(20_000), up_to(40_000), up_to(20_000), up_to(90_000)];
        let (mut account, mut objects) = (self.cloud.account(), self.cluster.objects());
        [account.write_time, account.list_lag, account.boot_time, account.delete_time, self.id_delay] = times;
        objects.timeout = (self.random.u8(..5) == 0).then(|| seconds(self.random.u64(5..90)));
        objects.watch = if self.random.bool() { Watch::Prompt } else { Watch::Lagging };
        if self.random.u8(..3) == 0 {
            account.add_offerings();
            let claim = |uid: u32| {
                (format!("c{uid:011}"), StoredClaim { uid: uid.to_string(), ..Default::default() })
            };
            self.api.objects().claims = [1, 2].map(claim).into();
        }
        self.log.note(format_args!("write, lag, boot, delete, ID {times:?}; timeout {:?}", objects.timeout));
    }

    fn has_claims(&self) -> bool {
        !self.api.objects().claims.is_empty()
    }

    /// Deletes a claim that has a machine. One that is already being deleted may be removed by force.
    fn delete_claim(&mut self) {
        let (claims, mut objects) = (&mut self.api.objects().claims, self.cluster.objects());
        let launched = claims
            .iter()
            .filter_map(|(name, it)| Some((name.clone(), it.purchase.as_ref()?.machine.clone()?)));
        let Some((name, machine)) = self.random.choice(launched.collect::<Vec<_>>()) else { return };
        if !objects.deleted_claims.contains_key(&machine) {
            let chooser = if self.random.bool() { Chooser::Host } else { Chooser::Other };
            let deletion = Deletion { chooser, deadline: objects.timeout.map(|timeout| now() + timeout) };
            self.log.note(format_args!("the claim of {machine} is deleted: {deletion:?}"));
            objects.deleted_claims.insert(machine, deletion);
        } else if self.random.bool() {
            self.log.note(format_args!("the claim of {machine} is removed by force"));
            claims.remove(&name);
            objects.checks.forced.insert(machine);
        }
    }

    fn add_random_pod(&mut self, apps: &[App]) {
        if let Some(&app) = self.random.choice(apps) {
            let tolerates_drain = self.random.u8(..3) == 0;
            self.log.note(format_args!("a pod {app:?}, tolerating: {tolerates_drain}"));
            self.add_pod(app, tolerates_drain, "");
        }
    }

    fn inject(&mut self, fault: DrainFault) {
        let nodes: Vec<_> = self.cluster.objects().nodes.values().map(|node| node.state.clone()).collect();
        let tainted =
            self.random.choice(nodes.iter().filter(|it| it.marks.taint.is_some()).collect::<Vec<_>>());
        let any = self.random.choice(&nodes);
        let [tainted, any] = [tainted, any].map(|node| node.map(|it| it.name.clone()).unwrap_or_default());
        let on = self.random.bool();
        self.log.note(format_args!("{fault:?}: {on}, on {tainted} or {any}"));
        match fault {
            DrainFault::Crash => self.start_host(),
            DrainFault::Pause => self.pause(on),
            DrainFault::BrokenWatch => self.set_watch(if on { Watch::Broken } else { Watch::Lagging }),
            DrainFault::ApiDown => self.cluster.objects().is_down = on,
            DrainFault::FailedWrite => {
                let fault =
                    if on { WriteFault::LoseAnswer } else { WriteFault::Refuse(FailureKind::Conflict) };
                self.cloud.account().write_faults.push_back(fault);
            }
            DrainFault::Upgrade if self.cluster.objects().checks.spare.is_none() => self.begin_upgrade(),
            DrainFault::Upgrade if on => self.end_upgrade(),
            DrainFault::Upgrade => self.delete_node(&any, Some(seconds(30))),
            // Its finalizer holds a Provider that has claims.
            DrainFault::ProviderDeleted if self.has_claims() => {}
            DrainFault::ProviderDeleted => self.set_provider(on),
            DrainFault::NodeDeleted => self.delete_node(&any, on.then_some(seconds(20))),
            DrainFault::TaintTakenOff => {
                self.cluster.objects().note_untainting(&tainted);
                self.edit_node(&tainted, |node| {
                    node.marks.taint = None;
                    node.marks.cordon = if on { taken_off(node.marks.cordon) } else { node.marks.cordon };
                });
            }
            DrainFault::Uncordoned => {
                self.edit_node(&tainted, |node| node.marks.cordon = taken_off(node.marks.cordon))
            }
            DrainFault::OperatorMarks => {
                let kind = self.random.u8(..4);
                self.edit_node(&any, |node| match (kind, &mut node.marks) {
                    (0, marks) if marks.cordon == Mark::Absent => marks.cordon = Mark::Theirs,
                    (1, marks) => marks.no_load_balancers = Mark::Theirs,
                    (2, _) => node.preference = RemovalPreference::First,
                    _ if node.preference == RemovalPreference::None => {
                        node.preference = RemovalPreference::Last
                    }
                    _ => {}
                });
            }
        }
    }

    fn set_watch(&self, watch: Watch) {
        let mut objects = self.cluster.objects();
        objects.watch = watch;
        objects.deliver();
    }

    /// The faults stop and the pods' owners give in. A deleted Provider stays deleted.
    fn heal(&mut self) {
        self.log.note(format_args!("the faults stop"));
        self.pause(false);
        self.end_upgrade();
        self.set_watch(Watch::Prompt);
        self.cloud.account().write_faults.clear();
        self.host.iter().for_each(DrainHost::wake_claims);
        let mut objects = self.cluster.objects();
        (objects.is_down, objects.has_budget) = (false, false);
        objects.pods.retain(|pod| !pod.is_protected(Chooser::Host));
    }

    async fn settle(&mut self) -> Result<(), Violation> {
        let began = Instant::now();
        while let Some(violation) = self.why_unsettled() {
            if began.elapsed() > minutes(20) {
                return Err(violation);
            }
            self.pass(2 * TICK).await?;
        }
        Ok(())
    }

    fn why_unsettled(&self) -> Option<Violation> {
        let (size, objects) = (self.machines().len() as u32, self.cluster.objects());
        let host = self.host.as_ref()?;
        if self.has_provider {
            let view = host.fleet.provider(host::PROVIDER)?.group(POOL).and_then(|group| group.view());
            let is_idle = view.is_some_and(|view| view.pending_writes == 0 && view.target_size == size);
            if !is_idle
                || objects.checks.spare.is_some()
                || objects.policy.replicas.is_some_and(|pin| pin != size)
            {
                let how =
                    format!("{size} machines for {:?}: {:?}", objects.policy.replicas, host.progress.lock());
                return Some(Violation::new("settles", how));
            }
        }
        if let Some(machine) = objects.deleted_claims.keys().find(|id| !objects.checks.forced.contains(*id)) {
            return Some(Violation::new("settles", format!("the claim of {machine} is still there")));
        }
        let marked = objects.nodes.values().find(|node| node.state.marks.has_ours())?;
        Some(Violation::new("marks-undone", format!("{:?} is still marked", marked.state)))
    }
}

fn taken_off(mark: Mark) -> Mark {
    if matches!(mark, Mark::Ours | Mark::TakenOff) { Mark::TakenOff } else { Mark::Absent }
}

fn history(seed: u64, verbose: bool) -> (Option<Violation>, Vec<String>) {
    on_paused_clock(seed, async {
        let mut world = DrainWorld::new(seed, 2 + (seed % 3) as u32, verbose);
        (world.run().await.err(), world.log.lines(&world.cloud))
    })
}

#[test]
fn every_history_of_drains_keeps_the_invariants() {
    run_histories(300, history);
}

/// Each once showed a fault.
#[test]
fn the_rare_histories_keep_them_too() {
    for seed in [12, 578, 3721, 5428, 84949, 103_148, 134_892, 250_135, 258_745] {
        assert_eq!(history(seed, false).0, None, "seed {seed}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..20 {
        assert!(history(seed, true) == history(seed, true), "seed {seed}");
    }
}
