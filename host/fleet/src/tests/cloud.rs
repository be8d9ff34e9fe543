//! A cloud that is slow, late and unlucky on request, and that picks the worst victim when a size falls.

use std::cmp::Ordering;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cloudplug_model::*;
use parking_lot::{Mutex, MutexGuard};
use tokio::time::{Instant, sleep};

pub const MAX_CALLS: usize = 50_000;

pub fn failure(kind: FailureKind) -> Failure {
    Failure::new(kind, &format!("Fake{}", kind.as_str()), "injected")
}

pub fn provider_id(machine: &str) -> String {
    format!("fake:///Zone/{machine}")
}

pub fn placement(instance_type: &str, zone: &str) -> Placement {
    Placement {
        instance_type: instance_type.into(),
        zone: Some(zone.into()),
        capacity_type: "on-demand".into(),
    }
}

/// What happens to the next write.
#[derive(Clone, Debug)]
pub enum WriteFault {
    Refuse(FailureKind),
    LoseRequest,
    LoseAnswer,
    /// The caller gives up at once, and the write arrives this much later.
    ArriveLate(Duration),
    /// The write is made, and the plugin then fails with this kind, as if nothing had been.
    Misreport(FailureKind),
}

pub struct Vm {
    pub id: String,
    listed: Instant,
    booted: Instant,
    deleted: Option<Instant>,
    /// It has broken down, and has no kubelet.
    pub failed: bool,
}

#[derive(Default)]
pub struct Pool {
    pub target: u32,
    pub vms: Vec<Vm>,
    pub sold_out: bool,
    pub unreadable: Option<Failure>,
    pub no_template: bool,
    /// The member list is wrongly empty.
    pub lists_no_members: bool,
    pub frozen: Option<String>,
    pub busy: bool,
    /// The plugin can tell only its name.
    pub garbled: bool,
    pub options: AutoscalingOptions,
    pub has_gpus: bool,
    pub bought: u32,
    /// Rises with each change. A write that another has overtaken is refused.
    pub changes: u32,
    /// Which way the target has moved since it was last asked for.
    pub unread: Option<Ordering>,
}

impl Pool {
    pub fn alive(&self) -> impl Iterator<Item = &String> {
        self.vms.iter().filter(|vm| vm.deleted.is_none()).map(|vm| &vm.id)
    }

    /// Like the real ones, it subtracts a machine again if it is named again.
    pub fn change(&mut self, target: u32, named: &[String]) {
        self.unread = Some(target.cmp(&self.target));
        (self.target, self.changes) = (target, self.changes + 1);
        for vm in self.vms.iter_mut().filter(|vm| named.contains(&vm.id)) {
            vm.deleted.get_or_insert(Instant::now());
        }
    }
}

#[derive(Default)]
pub struct Account {
    pub pools: BTreeMap<String, Pool>,
    pub types: Vec<InstanceType>,
    pub offerings: Vec<Offering>,
    /// Single machines, and when each is first listed.
    pub singles: Vec<(Instant, OwnedMachine)>,
    pub sold_out_types: Vec<String>,
    /// So many of the next single machines fail to come up.
    pub failing_launches: u32,

    /// How long a write takes before it is applied, and until the member list shows it.
    pub write_time: Duration,
    pub list_lag: Duration,
    /// How old a listing is when it arrives.
    pub read_time: Duration,
    pub boot_time: Duration,
    pub delete_time: Duration,
    /// Writes answer with an operation that takes this long.
    pub operation_time: Option<Duration>,
    pub write_faults: VecDeque<WriteFault>,
    pub outage: Option<Failure>,
    /// What the probe answers, but for the settle time.
    pub traits: Traits,

    pub calls: Vec<(Instant, &'static str)>,
    pub bought: u32,
    /// Every single machine that there ever was.
    pub made: Vec<OwnedMachine>,
    pub removed_by_name: Vec<String>,
    /// By machine id, the clusters that ordered and deleted each single machine.
    pub ordered_by: BTreeMap<String, &'static str>,
    pub deleted_by: BTreeMap<String, &'static str>,
    pub notices: Vec<Notice>,
    /// Every poll fails like this.
    pub poll_failure: Option<Failure>,
    /// Machines that the cloud chose itself.
    pub victims: Vec<String>,
    operations: Vec<Instant>,
}

impl Account {
    pub fn pool(&mut self, name: &str) -> &mut Pool {
        self.pools.entry(name.into()).or_default()
    }

    pub fn count(&self, function: &str) -> usize {
        self.calls.iter().filter(|(_, called)| *called == function).count()
    }

    pub fn announce(&mut self, machine: &str, kind: NoticeKind, time_left: Duration) {
        let (provider_id, deadline) =
            (provider_id(machine).to_uppercase(), Some(super::rig::now() + time_left));
        self.notices.push(Notice { provider_id, kind, deadline, code: "Fake".into() });
    }

    pub fn writes(&self) -> usize {
        self.count("resize") + self.count("remove-members")
    }

    pub fn all_writes(&self) -> usize {
        self.writes() + self.count("create-machine") + self.count("delete-machine")
    }

    /// The machines that have a kubelet.
    pub fn booted(&self) -> Vec<String> {
        let vms = self.pools.values().flat_map(|pool| &pool.vms);
        vms.filter(|vm| Instant::now() >= vm.booted && !vm.failed).map(|vm| vm.id.clone()).collect()
    }

    /// The same, with the single machines.
    pub fn all_booted(&self) -> impl Iterator<Item = &String> {
        let now = Instant::now();
        let vms = self.pools.values().flat_map(|pool| &pool.vms).filter(move |vm| now >= vm.booted);
        let singles = self.singles.iter().filter(move |(listed, owned)| {
            now >= *listed + self.boot_time && owned.machine.state == MachineState::Running
        });
        vms.map(|vm| &vm.id).chain(singles.map(|(_, owned)| &owned.machine.id))
    }

    /// Puts three instance types on sale.
    pub fn add_offerings(&mut self) {
        for (name, cores, price) in [("small", "2", 0.1), ("large", "8", 0.4), ("huge", "32", 1.6)] {
            let capacity = [("cpu".into(), cores.parse().unwrap())].into();
            let labels = [("cores".into(), cores.into())].into();
            let shape = NodeShape { labels, capacity, ..Default::default() };
            self.types.push(InstanceType { name: name.into(), shape });
            self.offerings.push(Offering {
                placement: placement(name, "a"),
                hourly_price: Some(price),
                available: true,
                ..Default::default()
            });
        }
    }

    pub fn add_single(&mut self, key: Option<&str>, placement: Placement) -> Machine {
        self.bought += 1;
        let id = format!("machine-{:04}", self.bought);
        let state = match self.failing_launches {
            0 => MachineState::Running,
            _ => MachineState::Failed(failure(FailureKind::InsufficientCapacity)),
        };
        self.failing_launches = self.failing_launches.saturating_sub(1);
        let machine = Machine { provider_id: Some(provider_id(&id)), id, state, extra: Pairs::new() };
        let key = key.map(Into::into);
        let owned =
            OwnedMachine { machine: machine.clone(), key, placement, labels: Pairs::new(), image: None };
        self.made.push(owned.clone());
        self.singles.push((Instant::now() + self.list_lag, owned));
        machine
    }

    fn progress(&mut self) -> Progress {
        let Some(time) = self.operation_time else { return Progress::Done };
        self.operations.push(Instant::now() + time);
        Progress::Pending(Operation { token: (self.operations.len() - 1).to_string(), poll_after: None })
    }

    fn listed(&self) -> impl Iterator<Item = &OwnedMachine> {
        self.singles.iter().filter(|(from, _)| Instant::now() >= *from).map(|(_, owned)| owned)
    }

    fn converge(&mut self) {
        let now = Instant::now();
        for pool in self.pools.values_mut() {
            pool.vms.retain(|vm| vm.deleted.is_none_or(|at| now < at + self.list_lag + self.delete_time));
            let alive = pool.vms.iter().filter(|vm| vm.deleted.is_none()).count();
            let surplus = alive.saturating_sub(pool.target as usize);
            for vm in pool.vms.iter_mut().filter(|vm| vm.deleted.is_none()).take(surplus) {
                vm.deleted = Some(now);
                self.victims.push(vm.id.clone());
            }
            for _ in alive..if pool.sold_out { 0 } else { pool.target as usize } {
                self.bought += 1;
                pool.bought += 1;
                let (id, listed) = (format!("machine-{:04}", self.bought), now + self.list_lag);
                pool.vms.push(Vm {
                    id,
                    listed,
                    booted: listed + self.boot_time,
                    deleted: None,
                    failed: false,
                });
            }
        }
    }

    fn single(&self, id: &str) -> Outcome<&OwnedMachine> {
        self.listed().find(|owned| owned.machine.id == id).ok_or_else(|| failure(FailureKind::NotFound))
    }

    fn members(&self, name: &str, spell: fn(&str) -> String) -> Outcome<Vec<Machine>> {
        let pool = self.pools.get(name).ok_or_else(|| failure(FailureKind::NotFound))?;
        pool.unreadable.clone().map_or(Ok(()), Err)?;
        let now = Instant::now();
        let members =
            pool.vms.iter().filter(|vm| now >= vm.listed && !pool.lists_no_members).map(|vm| Machine {
                id: vm.id.clone(),
                provider_id: Some(spell(&vm.id)),
                state: match vm.deleted {
                    Some(at) if now >= at + self.list_lag => MachineState::Deleting,
                    _ if vm.failed => MachineState::Failed(failure(FailureKind::Invalid)),
                    _ if now < vm.booted => MachineState::Creating,
                    _ => MachineState::Running,
                },
                extra: Pairs::new(),
            });
        Ok(members.collect())
    }

    fn group(&self, name: &str) -> Outcome<Group> {
        let pool = self.pools.get(name).ok_or_else(|| failure(FailureKind::NotFound))?;
        if pool.garbled {
            let (frozen, extra) = (Some("no size".into()), [("unreadable".into(), String::new())].into());
            return Ok(Group { name: name.into(), id: name.into(), frozen, extra, ..Default::default() });
        }
        let short = pool.vms.iter().filter(|vm| vm.deleted.is_none()).count() < pool.target as usize;
        Ok(Group {
            name: name.into(),
            id: name.into(),
            placement: Some(placement("small", "a")),
            max_size: Some(1000),
            target_size: pool.target,
            frozen: pool.frozen.clone(),
            busy: pool.busy,
            options: pool.options.clone(),
            problem: short.then(|| failure(FailureKind::InsufficientCapacity)),
            ..Default::default()
        })
    }
}

#[derive(Clone)]
pub struct FakeCloud {
    account: Arc<Mutex<Account>>,
    spell: fn(&str) -> String,
    caller: &'static str,
    has_notices: bool,
}

impl FakeCloud {
    pub fn new(pools: &[(&str, u32)]) -> Self {
        let cloud = Self { account: Arc::default(), spell: provider_id, caller: "here", has_notices: false };
        pools.iter().for_each(|(name, size)| cloud.account().pool(name).target = *size);
        cloud
    }

    /// Another plugin for the same account.
    pub fn spelling(&self, spell: fn(&str) -> String) -> Self {
        Self { spell, ..self.clone() }
    }

    /// The same account, as another cluster calls it.
    pub fn called_by(&self, caller: &'static str) -> Self {
        Self { caller, ..self.clone() }
    }

    pub fn with_notices(&self) -> Self {
        Self { has_notices: true, ..self.clone() }
    }

    pub fn caller(&self) -> &'static str {
        self.caller
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        let mut account = self.account.lock();
        account.converge();
        account
    }

    fn enter(&self, function: &'static str) -> Outcome<MutexGuard<'_, Account>> {
        let mut account = self.account();
        account.calls.push((Instant::now(), function));
        // A loop that never sleeps would keep the paused clock still for ever.
        assert!(account.calls.len() < MAX_CALLS, "a storm of calls");
        account.outage.clone().map_or(Ok(account), Err)
    }

    async fn read<T>(
        &self,
        function: &'static str,
        read: impl FnOnce(&mut Account) -> Outcome<T>,
    ) -> Outcome<T> {
        let (outcome, time) = {
            let mut account = self.enter(function)?;
            (read(&mut account), account.read_time)
        };
        if !time.is_zero() {
            sleep(time).await;
        }
        outcome
    }

    /// Goes on in the cloud whatever becomes of the caller.
    async fn write<T: Send + 'static>(
        &self,
        function: &'static str,
        apply: impl FnOnce(&mut Account) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let (write_fault, write_time) = {
            let mut account = self.enter(function)?;
            (account.write_faults.pop_front(), account.write_time)
        };
        let delay = match write_fault {
            Some(WriteFault::Refuse(kind)) => return Err(failure(kind)),
            Some(WriteFault::LoseRequest) => return Err(failure(FailureKind::Transient)),
            Some(WriteFault::ArriveLate(delay)) => delay,
            Some(WriteFault::LoseAnswer | WriteFault::Misreport(_)) | None => write_time,
        };
        let cloud = self.clone();
        let applied = tokio::spawn(async move {
            sleep(delay).await;
            apply(&mut cloud.account())
        });
        match write_fault {
            None => return applied.await.unwrap(),
            Some(WriteFault::LoseAnswer) => drop(applied.await),
            Some(WriteFault::Misreport(kind)) => {
                return applied.await.unwrap().and(Err(Failure { after_write: true, ..failure(kind) }));
            }
            _ => {}
        }
        Err(failure(FailureKind::Transient))
    }

    async fn change(
        &self,
        function: &'static str,
        group: &Group,
        size: u32,
        named: Vec<String>,
    ) -> Outcome<Progress> {
        let (id, expected) = (group.id.clone(), (group.target_size, self.account().pool(&group.id).changes));
        self.write(function, move |account| {
            let pool = account.pool(&id);
            if (pool.target, pool.changes) != expected {
                return Err(failure(FailureKind::Conflict));
            }
            pool.change(size, &named);
            account.removed_by_name.extend(named);
            account.converge();
            Ok(account.progress())
        })
        .await
    }
}

#[async_trait]
impl Cloud for FakeCloud {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            groups: true,
            catalog: true,
            group_admin: false,
            machines: true,
            notices: self.has_notices,
            grants: false,
        }
    }

    async fn probe(&self) -> Outcome<Traits> {
        let account = self.enter("probe")?;
        Ok(Traits { settle: account.list_lag, ..account.traits.clone() })
    }

    async fn poll(&self, token: &str) -> Outcome<Progress> {
        let account = self.enter("poll")?;
        account.poll_failure.clone().map_or(Ok(()), Err)?;
        let done = Instant::now() >= account.operations[token.parse::<usize>().unwrap()];
        Ok(if done {
            Progress::Done
        } else {
            Progress::Pending(Operation { token: token.into(), poll_after: None })
        })
    }

    async fn list_groups(&self) -> Outcome<Vec<Group>> {
        self.read("list-groups", |account| account.pools.keys().map(|name| account.group(name)).collect())
            .await
    }

    async fn get_group(&self, id: &str) -> Outcome<Group> {
        self.read("get-group", |account| {
            account.pools.entry(id.into()).and_modify(|pool| pool.unread = None);
            account.group(id)
        })
        .await
    }

    async fn list_members(&self, group: &Group) -> Outcome<Vec<Machine>> {
        self.read("list-members", |account| account.members(&group.id, self.spell)).await
    }

    async fn template(&self, group: &Group) -> Outcome<NodeShape> {
        match self.enter("template")?.pools.get(&group.id) {
            Some(pool) if !pool.no_template => {
                let gpus = pool.has_gpus.then(|| ("nvidia.com/gpu".into(), "1".parse().unwrap()));
                Ok(NodeShape { capacity: gpus.into_iter().collect(), ..NodeShape::default() })
            }
            _ => Err(failure(FailureKind::Invalid)),
        }
    }

    async fn resize(&self, group: &Group, size: u32) -> Outcome<Progress> {
        self.change("resize", group, size, Vec::new()).await
    }

    async fn remove_members(&self, group: &Group, members: &[Machine]) -> Outcome<Progress> {
        let named = members.iter().map(|machine| machine.id.clone()).collect();
        self.change("remove-members", group, group.target_size.saturating_sub(members.len() as u32), named)
            .await
    }

    async fn list_instance_types(&self, _: &str) -> Outcome<Vec<InstanceType>> {
        Ok(self.enter("list-instance-types")?.types.clone())
    }

    async fn list_offerings(&self, _: &str) -> Outcome<Vec<Offering>> {
        Ok(self.enter("list-offerings")?.offerings.clone())
    }

    async fn create_group(&self, _: &GroupSpec) -> Outcome<Progress> {
        Err(failure(FailureKind::Unsupported))
    }

    async fn delete_group(&self, _: &Group) -> Outcome<Progress> {
        Err(failure(FailureKind::Unsupported))
    }

    /// It knows no idempotency token, so only the listing keeps it from buying twice.
    async fn create_machine(&self, launch: &Launch) -> Outcome<(Machine, Progress)> {
        let (Launch { key, placement, .. }, caller) = (launch.clone(), self.caller);
        let made = self.account().listed().find(|owned| owned.key.as_ref() == Some(&key)).cloned();
        self.write("create-machine", move |account| match made {
            Some(made) => Ok((made.machine, Progress::Done)),
            None if account.sold_out_types.contains(&placement.instance_type) => {
                Err(failure(FailureKind::InsufficientCapacity))
            }
            None => {
                let machine = account.add_single(Some(&key), placement);
                account.ordered_by.insert(machine.id.clone(), caller);
                Ok((machine, account.progress()))
            }
        })
        .await
    }

    async fn get_machine(&self, id: &str) -> Outcome<OwnedMachine> {
        self.read("get-machine", |account| account.single(id).cloned()).await
    }

    async fn list_machines(&self) -> Outcome<Vec<OwnedMachine>> {
        self.read("list-machines", |account| Ok(account.listed().cloned().collect())).await
    }

    async fn list_notices(&self) -> Outcome<Vec<Notice>> {
        self.read("list-notices", |account| Ok(account.notices.clone())).await
    }

    async fn delete_machine(&self, id: &str) -> Outcome<Progress> {
        let (id, caller) = (id.to_owned(), self.caller);
        self.write("delete-machine", move |account| {
            account.single(&id)?;
            account.singles.retain(|(_, owned)| owned.machine.id != id);
            account.deleted_by.insert(id.clone(), caller);
            account.removed_by_name.push(id);
            Ok(Progress::Done)
        })
        .await
    }
}
