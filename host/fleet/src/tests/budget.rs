//! Nothing is bought above a cap, and nothing is deleted to meet one.

use std::sync::Arc;

use async_trait::async_trait;
use cloudplug_model::{Failure, FailureKind, GroupPolicy, JournalError, ProviderBudget, Usage};

use super::cloud::{FakeCloud, WriteFault, failure, placement};
use super::rig::*;
use super::simulation::site::Site;
use crate::*;

const NO_CAPS: ProviderBudget = ProviderBudget { machines: None, cpus: None, gpus: None, hourly_cost: None };

fn capped(budget: ProviderBudget) -> ProviderSettings {
    ProviderSettings { budget: Some(budget), ..SETTINGS }
}

/// Each machine of a group has 2 CPUs and costs 0.1.
async fn priced(pools: &[(&str, u32)], budget: ProviderBudget) -> TestFleet {
    let cloud = FakeCloud::new(pools);
    cloud.account().add_offerings();
    cloud.account().list_lag = seconds(20);
    let mut rig = TestFleet::on(cloud).await;
    rig.provider().keep_catalogs([].into());
    rig.provider().configure(capped(budget)).await;
    rig.pass(minutes(1)).await;
    rig
}

fn failed_slots(rig: &TestFleet, name: &str) -> Vec<Failure> {
    rig.view(name).instances.iter().filter_map(|it| it.error.clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn an_increase_buys_what_fits_under_each_cap_and_the_rest_is_a_shortage() {
    for (budget, field) in [
        (ProviderBudget { machines: Some(6), ..NO_CAPS }, "spec.budget.machines"),
        (ProviderBudget { cpus: Some(13), ..NO_CAPS }, "spec.budget.cpus"),
        (ProviderBudget { hourly_cost: Some(0.6), ..NO_CAPS }, "spec.budget.hourlyCost"),
    ] {
        let mut rig = priced(&[("a", 1), ("b", 2)], budget).await;
        rig.group("a").increase(5).await.unwrap();
        rig.until(|rig| failed_slots(rig, "a").len() == 2).await;
        let failure = &failed_slots(&rig, "a")[0];
        assert_eq!((rig.cloud_target("a"), failure.kind), (4, FailureKind::Quota));
        assert!(failure.message.contains(field), "{failure}");
        let usage = Usage { machines: 6, cpus: 12.0, gpus: 0.0, hourly_cost: 0.6, unpriced: 0 };
        assert_eq!(rig.provider().usage(), Some(usage));
        assert_eq!(rig.provider().budget_state(), Some(BudgetState::Reached));
    }
}

#[tokio::test(start_paused = true)]
async fn slow_increases_and_those_in_doubt_count_before_the_cloud_shows_them() {
    for fault in [None, Some(WriteFault::ArriveLate(seconds(50)))] {
        let budget = ProviderBudget { machines: Some(7), ..NO_CAPS };
        let mut rig = priced(&[("a", 1), ("b", 1), ("c", 1)], budget).await;
        rig.cloud.account().write_time = seconds(30);
        rig.cloud.account().write_faults.extend(fault);
        for name in ["a", "b", "c"] {
            rig.group(name).increase(3).await.unwrap();
        }
        rig.pass(minutes(8)).await;
        assert_eq!(rig.cloud.account().bought, 7);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cap_below_what_runs_deletes_nothing_and_a_pin_is_filled_once_it_is_raised() {
    let mut rig = priced(&[("a", 4)], ProviderBudget { machines: Some(2), ..NO_CAPS }).await;
    rig.group("a").set_policy(GroupPolicy { replicas: Some(5), ..Default::default() }).await;
    rig.pass(minutes(60)).await;
    assert_eq!(rig.cloud.account().all_writes(), 0);
    assert_eq!(rig.provider().budget_state(), Some(BudgetState::Exceeded(vec!["machines"])));

    rig.provider().configure(capped(ProviderBudget { machines: Some(5), ..NO_CAPS })).await;
    rig.pass(minutes(1)).await;
    assert_eq!((rig.cloud_target("a"), rig.provider().budget_state()), (5, Some(BudgetState::Within)));
}

#[tokio::test(start_paused = true)]
async fn a_gpu_cap_leaves_other_groups_alone() {
    let cloud = FakeCloud::new(&[("cpu", 1), ("gpu", 2)]);
    cloud.account().pool("gpu").has_gpus = true;
    let mut rig = TestFleet::on(cloud).await;
    rig.provider().keep_catalogs([].into());
    rig.provider().configure(capped(ProviderBudget { gpus: Some(1), ..NO_CAPS })).await;
    rig.group("gpu").increase(1).await.unwrap();
    rig.group("cpu").increase(1).await.unwrap();
    rig.pass(minutes(2)).await;
    assert_eq!((rig.cloud_target("cpu"), rig.cloud_target("gpu")), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_machine_with_no_price_is_counted_apart_and_not_bought_under_a_cap_on_cost() {
    let mut rig = TestFleet::new(&[("a", 2)]).await;
    rig.provider().keep_catalogs([].into());
    rig.provider().configure(capped(ProviderBudget { hourly_cost: Some(100.0), ..NO_CAPS })).await;
    rig.group("a").increase(1).await.unwrap();
    rig.until(|rig| !failed_slots(rig, "a").is_empty()).await;
    assert!(failed_slots(&rig, "a")[0].message.contains("cannot be checked"));
    let usage = rig.provider().usage().unwrap();
    assert_eq!((rig.cloud_target("a"), usage.unpriced, usage.hourly_cost), (2, 2, 0.0));
    assert!(
        matches!(rig.provider().budget_state(), Some(BudgetState::Unchecked(why)) if why.contains("hourlyCost"))
    );
}

#[tokio::test(start_paused = true)]
async fn an_all_or_nothing_group_is_not_bought_in_part() {
    let mut rig = priced(&[("a", 0)], ProviderBudget { machines: Some(5), ..NO_CAPS }).await;
    rig.cloud.account().pool("a").options.zero_or_max_node_scaling = Some(true);
    rig.pass(minutes(1)).await;
    rig.group("a").increase(8).await.unwrap();
    rig.until(|rig| failed_slots(rig, "a").len() == 8).await;
    assert_eq!(rig.cloud.account().bought, 0);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_bought_while_the_price_of_what_runs_is_pending() {
    let mut site = Site::stocked();
    site.run_claims(1).await;
    let running = site.cloud.account().made[0].placement.clone();
    for offering in site.cloud.account().offerings.iter_mut().filter(|it| it.placement == running) {
        (offering.hourly_price, offering.price_pending, offering.available) = (None, true, false);
    }
    site.restart();
    site.host().provider.configure(capped(ProviderBudget { hourly_cost: Some(100.0), ..NO_CAPS })).await;
    site.create_claim(1);
    site.pass(minutes(3)).await;
    assert_eq!(site.cloud.account().bought, 1);
    assert!(
        matches!(site.host().provider.budget_state(), Some(BudgetState::Unchecked(why)) if why.contains("price of"))
    );

    site.cloud
        .account()
        .offerings
        .iter_mut()
        .for_each(|it| (it.hourly_price, it.price_pending) = (Some(1.0), false));
    site.until(|site| site.cloud.account().bought == 2).await;
}

#[tokio::test(start_paused = true)]
async fn claims_and_groups_share_the_budget_across_a_restart() {
    let (mut site, budget) = (Site::stocked(), ProviderBudget { machines: Some(7), ..NO_CAPS });
    site.host().provider.configure(capped(budget)).await;
    site.grow(2).await;
    let claims: Vec<_> = (0..20).map(|number| site.create_claim(number)).collect();
    site.until(|site| site.cloud.account().bought == 7).await;
    // No listing shows the five yet.
    site.restart();
    site.host().provider.configure(capped(budget)).await;
    site.group().iter().for_each(|group| assert!(group.view().is_none()));
    site.pass(minutes(10)).await;
    assert_eq!(site.cloud.account().bought, 7);

    let (running, waiting): (Vec<_>, Vec<_>) =
        claims.iter().partition(|claim| site.status(claim).phase == Phase::Running);
    let is_over =
        |it: &Option<Obstacle>| matches!(it, Some(Obstacle::NoOffering(why)) if why.is_over_budget());
    assert!(waiting.len() == 15 && waiting.iter().all(|claim| is_over(&site.status(claim).obstacle)));
    assert!(site.host().provider.listing(NO_PARAMETERS).unwrap().items().all(|item| !item.is_available()));

    site.edit_claim(running[0], |claim| claim.deleted = true);
    site.pass(minutes(4)).await;
    let account = site.cloud.account();
    assert_eq!((account.bought, account.singles.len()), (8, 7));
}

#[tokio::test(start_paused = true)]
async fn a_claim_takes_a_dearer_offering_that_fits() {
    let mut site = Site::stocked();
    site.cloud.account().offerings[1].hourly_price = Some(0.01);
    site.host().provider.configure(capped(ProviderBudget { cpus: Some(11), ..NO_CAPS })).await;
    site.run_claims(2).await;
    let made = site.cloud.account().made.clone();
    assert_eq!(Vec::from_iter(made.iter().map(|it| &*it.placement.instance_type)), ["large", "small"]);
}

struct NoJournal;

#[async_trait]
impl OrderJournal for NoJournal {
    async fn begin(&self, _: &GroupOrder) -> Result<(), JournalError> {
        Ok(())
    }

    async fn update(&self, _: &GroupOrder) -> Result<(), JournalError> {
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_that_an_earlier_host_ordered_counts_until_a_listing_would_show_it() {
    for state in [OrderState::Sent, OrderState::Polling("0".into())] {
        let mut rig = priced(&[("a", 1)], ProviderBudget { machines: Some(5), ..NO_CAPS }).await;
        rig.cloud.account().poll_failure = Some(failure(FailureKind::Transient));
        let placement = Some(placement("small", "a"));
        let order = GroupOrder { placement, size: 3, attempt: 1, generation: 1, at: now(), state };
        rig.provider().orders().follow("new", Some(order), (1, None), Arc::new(NoJournal));
        rig.group("a").increase(3).await.unwrap();
        rig.until(|rig| failed_slots(rig, "a").len() == 2).await;
        assert_eq!(rig.cloud_target("a"), 2);
        rig.until(|rig| rig.provider().usage().unwrap().machines == 2).await;
    }
}
