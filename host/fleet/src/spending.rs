//! Counts all that a Provider runs or has ordered, and admits each purchase against its budget.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cloudplug_model::{
    Failure, FailureKind, Group, MachineState, Outcome, OwnedMachine, Placement, ProviderBudget, Usage,
};
use parking_lot::Mutex;

use crate::catalog::Catalogs;
use crate::client::CloudClient;
use crate::client::headroom::{FIELDS, Footprint, Headroom};

pub(crate) struct Spending {
    client: Arc<CloudClient>,
    catalogs: Arc<Catalogs>,
    /// Held from the check of a purchase until it is counted, so that two cannot take the same room.
    table: Mutex<UsageTable>,
}

#[derive(Default)]
struct UsageTable {
    /// The cloud's own groups, by name. A built group's machines are single ones.
    groups: HashMap<String, GroupUsage>,
    groups_are_read: bool,
    /// None while the first listing is awaited.
    singles: Option<Singles>,
    /// Why that listing has failed.
    singles_failure: Option<Failure>,
    ordered: HashMap<Order, (Placement, u32)>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct GroupUsage {
    pub machines: u32,
    pub placement: Option<Placement>,
    /// By its template. None until the group itself has been read.
    pub size: Option<Footprint>,
}

#[derive(Default)]
struct Singles {
    counts: HashMap<Placement, u32>,
    keys: HashSet<String>,
}

/// A purchase that listings may not show yet.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Order {
    Machine { key: String },
    Group { name: String },
}

/// Counts an order until it is dropped, except while a listing shows it.
pub(crate) struct Reservation {
    spending: Arc<Spending>,
    pub order: Order,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.spending.table.lock().ordered.remove(&self.order);
    }
}

/// How a Provider's usage stands against its budget.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BudgetState {
    Within,
    /// A purchase has been refused, and no room has been made since.
    Reached,
    /// These caps are below what is in use.
    Exceeded(Vec<&'static str>),
    /// What is in use cannot be counted, for this reason, so nothing is bought.
    Unchecked(String),
}

impl Spending {
    pub fn new(client: Arc<CloudClient>, catalogs: Arc<Catalogs>) -> Self {
        Self { client, catalogs, table: Mutex::default() }
    }

    /// Counts the listed groups that have not reported themselves.
    pub fn observe_listing<'a>(&self, groups: impl Iterator<Item = &'a Group>) {
        let known = &mut self.table.lock().groups;
        known.retain(|_, usage| usage.size.is_some());
        for Group { name, target_size, placement, .. } in groups {
            let listed = || GroupUsage { machines: *target_size, placement: placement.clone(), size: None };
            known.entry(name.clone()).or_insert_with(listed);
        }
    }

    /// Each group has been read, or has failed to be.
    pub fn set_groups_read(&self) {
        self.table.lock().groups_are_read = true;
    }

    pub fn set_group(&self, name: &str, usage: Option<GroupUsage>) {
        let groups = &mut self.table.lock().groups;
        match usage {
            Some(usage) if groups.get(name) == Some(&usage) => {}
            Some(usage) => _ = groups.insert(name.to_owned(), usage),
            None => _ = groups.remove(name),
        }
    }

    /// None means that the single machines are about to be listed for the first time.
    pub fn set_singles(&self, machines: Option<&[OwnedMachine]>) {
        self.table.lock().singles = machines.map(|machines| {
            let mut singles = Singles::default();
            for owned in machines.iter().filter(|owned| owned.machine.state != MachineState::Deleting) {
                *singles.counts.entry(owned.placement.clone()).or_default() += 1;
                singles.keys.extend(owned.key.clone());
            }
            singles
        });
    }

    pub fn set_singles_failure(&self, failure: Option<Failure>) {
        self.table.lock().singles_failure = failure;
    }

    /// Counts an order that may already have been sent, whatever the budget says.
    pub fn reserve(self: &Arc<Self>, order: Order, placement: Placement, count: u32) -> Reservation {
        self.table.lock().ordered.insert(order.clone(), (placement, count));
        Reservation { spending: self.clone(), order }
    }

    pub fn is_reserved(&self, order: &Order) -> bool {
        self.table.lock().ordered.contains_key(order)
    }

    /// Counts a new order, if all its machines fit.
    pub fn admit(
        self: &Arc<Self>,
        order: Order,
        parameters: &str,
        placement: &Placement,
        count: u32,
    ) -> Outcome<Reservation> {
        let mut table = self.table.lock();
        self.room(&table, || self.catalogs.footprint_with(parameters, placement), count)?;
        table.ordered.insert(order.clone(), (placement.clone(), count));
        Ok(Reservation { spending: self.clone(), order })
    }

    /// How many such machines would fit now. None if no cap applies, or that is not known yet. It changes nothing.
    pub fn room_for(&self, parameters: &str, placement: &Placement) -> Option<u32> {
        let headroom = self.headroom(&self.table.lock())?;
        headroom.room_for(&self.catalogs.footprint_with(parameters, placement)).map(|(room, _)| room)
    }

    /// Counts as much of a group's increase to `wanted` as fits, if that is `least` or more, and returns that size.
    /// The group's next report replaces that count.
    pub fn admit_increase(&self, name: &str, least: u32, wanted: u32) -> Outcome<u32> {
        let mut table = self.table.lock();
        let Some(usage) = table.groups.get(name).cloned() else { return Ok(wanted) };
        let room =
            self.room(&table, || self.group_footprint(&usage), least.saturating_sub(usage.machines))?;
        let allowed = wanted.min(usage.machines.saturating_add(room));
        table.groups.insert(name.to_owned(), GroupUsage { machines: allowed.max(usage.machines), ..usage });
        Ok(allowed)
    }

    /// How many such machines fit. Fewer than `needed` is a refusal, which the catalogs then show.
    fn room(&self, table: &UsageTable, machine: impl FnOnce() -> Footprint, needed: u32) -> Outcome<u32> {
        let Some(budget) = self.budget() else { return Ok(u32::MAX) };
        let unread = |why: String| {
            Failure::new(
                FailureKind::Conflict,
                "NotRead",
                format!("spec.budget cannot be checked yet: {why}"),
            )
        };
        if let Some(why) = self.unknown(table, budget) {
            return Err(unread(why));
        }
        let machines = self.count(table).filter(|_| !self.catalogs.is_loading());
        let machines = machines.ok_or_else(|| unread("what counts against it has not been read".into()))?;
        let (machine, headroom) = (machine(), Headroom::of(budget).less(&machines));
        match headroom.room_for(&machine) {
            None => Ok(u32::MAX),
            Some((room, _)) if room >= needed => Ok(room),
            Some((_, cap)) => {
                self.show_headroom(Some(headroom));
                Err(self.refusal(cap, machine, headroom))
            }
        }
    }

    /// What keeps the machines in use from being counted, beyond a first read.
    fn unknown(&self, table: &UsageTable, budget: ProviderBudget) -> Option<String> {
        let Some(singles) = &table.singles else {
            return table
                .singles_failure
                .as_ref()
                .map(|failure| format!("the machines cannot be listed: {failure}"));
        };
        budget.hourly_cost?;
        let groups = table
            .groups
            .values()
            .filter(|group| group.machines > 0)
            .filter_map(|group| group.placement.as_ref());
        let pending =
            singles.counts.keys().chain(groups).filter(|it| self.catalogs.is_price_pending(it)).min()?;
        Some(format!("the plugin is still looking up the price of {pending}"))
    }

    fn refusal(&self, cap: usize, machine: Footprint, headroom: Headroom) -> Failure {
        let (field, provider) = (FIELDS[cap], &self.client.provider);
        let why = match (machine.0[cap], headroom.0[cap]) {
            (None, _) => "cannot be checked, since the catalog lacks this machine's figure; remove that cap",
            (_, Some(f64::NEG_INFINITY)) => {
                "cannot be checked, since the catalog lacks the figures of the running machines; remove that cap"
            }
            _ => "has no room for it; raise that cap, or remove machines",
        };
        let message = format!("not buying a machine: spec.budget.{field} of Provider {provider} {why}");
        Failure::new(FailureKind::Quota, Failure::BUDGET_EXCEEDED, message)
    }

    /// Puts what the budget has refused back on sale, once there is more room than at the refusal.
    pub fn review(&self) {
        let table = self.table.lock();
        let Some(refused_at) = self.client.shortages.current().headroom else { return };
        if self.headroom(&table).is_none_or(|now| now.has_grown_since(&refused_at)) {
            self.show_headroom(None);
        }
    }

    /// None without a budget, and until everything has been read.
    pub fn state(&self) -> Option<BudgetState> {
        let table = self.table.lock();
        if let Some(why) = self.unknown(&table, self.budget()?) {
            return Some(BudgetState::Unchecked(why));
        }
        let headroom = self.headroom(&table).filter(|_| !self.catalogs.is_loading())?;
        if let Some(cap) = headroom.0.iter().position(|left| *left == Some(f64::NEG_INFINITY)) {
            let why = format!(
                "the catalog lacks the figures for {}; grant the plugin its price list, or remove that cap",
                FIELDS[cap]
            );
            return Some(BudgetState::Unchecked(why));
        }
        let exceeded = headroom.exceeded();
        Some(match self.client.shortages.current().headroom {
            _ if !exceeded.is_empty() => BudgetState::Exceeded(exceeded),
            Some(_) => BudgetState::Reached,
            None => BudgetState::Within,
        })
    }

    /// None until everything has been read.
    pub fn usage(&self) -> Option<Usage> {
        let mut usage = Usage::default();
        for (Footprint([_, cpus, gpus, price]), count) in self.count(&self.table.lock())? {
            let total = |each: Option<f64>| each.unwrap_or_default() * f64::from(count);
            usage.machines = usage.machines.saturating_add(count);
            (usage.cpus, usage.gpus) = (usage.cpus + total(cpus), usage.gpus + total(gpus));
            usage.hourly_cost += total(price);
            usage.unpriced = usage.unpriced.saturating_add(if price.is_none() { count } else { 0 });
        }
        // The order of the sum varies, and must not look like a change.
        [&mut usage.cpus, &mut usage.hourly_cost]
            .into_iter()
            .for_each(|sum| *sum = (*sum * 1e4).round() / 1e4);
        Some(usage)
    }

    fn budget(&self) -> Option<ProviderBudget> {
        self.client.settings.read().budget
    }

    fn headroom(&self, table: &UsageTable) -> Option<Headroom> {
        Some(Headroom::of(self.budget()?).less(&self.count(table)?))
    }

    fn show_headroom(&self, headroom: Option<Headroom>) {
        if self.client.shortages.set_headroom(headroom) {
            self.client.notify_catalog_changed();
        }
    }

    /// Each kind of machine, and how many there are of it.
    fn count(&self, table: &UsageTable) -> Option<Vec<(Footprint, u32)>> {
        let singles = table.singles.as_ref().filter(|_| table.groups_are_read)?;
        let mut counts: HashMap<_, _> = singles.counts.iter().map(|(it, count)| (it, *count)).collect();
        for (order, (placement, count)) in &table.ordered {
            let is_listed = match order {
                Order::Machine { key } => singles.keys.contains(key),
                Order::Group { name } => table.groups.get(name).is_some_and(|group| group.machines >= *count),
            };
            *counts.entry(placement).or_default() += if is_listed { 0 } else { *count };
        }
        let singles =
            counts.into_iter().map(|(placement, count)| (self.catalogs.footprint(placement), count));
        let groups = table.groups.values().map(|group| (self.group_footprint(group), group.machines));
        Some(singles.chain(groups).collect())
    }

    fn group_footprint(&self, GroupUsage { placement, size, .. }: &GroupUsage) -> Footprint {
        let listed = placement.as_ref().map_or(Footprint::new(None, None), |it| self.catalogs.footprint(it));
        size.map_or(listed, |size| size.or(listed))
    }
}
