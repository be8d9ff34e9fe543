//! When the host gives a machine up without having been asked to.

use super::cloud::{WriteFault, placement};
use super::rig::*;
use super::simulation::site::Site;
use crate::*;

fn removals(site: &Site) -> Vec<Removal> {
    site.api.objects().removals.values().copied().collect()
}

fn deleted(site: &Site) -> Vec<String> {
    site.cloud.account().removed_by_name.clone()
}

#[tokio::test(start_paused = true)]
async fn an_orphan_is_a_machine_that_this_host_ordered_and_that_has_had_neither_claim_nor_node_for_ten_minutes()
 {
    let mut site = Site::stocked();
    let claims = site.run_claims(3).await;
    let [orphan, joined] = [0, 1].map(|index| site.status(&claims[index]).record.machine.clone().unwrap());
    let stranger = site.cloud.account().add_single(Some("c999999999990001"), placement("small", "a")).id;
    site.edit_claims(|all| all.retain(|name, _| *name == claims[2]));
    site.remove_node(&orphan);
    site.pass(minutes(9)).await;
    assert!(deleted(&site).is_empty());
    site.pass(minutes(60)).await;
    assert_eq!((deleted(&site), site.unclaimed()), (vec![orphan], vec![joined, stranger]));
}

#[tokio::test(start_paused = true)]
async fn after_a_restart_an_orphan_is_only_reported_until_the_operator_deletes_it() {
    let mut site = Site::stocked();
    site.run_claims(2).await;
    site.edit_claims(|all| all.clear());
    site.remove_node("machine-0001");
    site.restart();
    site.pass(minutes(60)).await;
    assert!(deleted(&site).is_empty());
    site.manager().delete_unclaimed(&site.manager().unclaimed().unwrap());
    site.pass(minutes(1)).await;
    assert_eq!(
        (deleted(&site), site.unclaimed()),
        (vec!["machine-0001".into()], vec!["machine-0002".into()])
    );
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_comes_after_its_key_was_given_up_is_an_orphan() {
    let mut site = Site::stocked();
    site.unjoinable.insert("machine-0001".into());
    site.cloud.account().write_faults = [WriteFault::ArriveLate(minutes(8))].into();
    let claim = site.create_claim(0);
    site.until(|site| site.cloud.account().count("create-machine") == 1).await;
    site.edit_claim(&claim, |claim| claim.deleted = true);
    site.until(|site| site.api.objects().claims.is_empty()).await;
    assert_eq!(site.cloud.account().bought, 0);
    site.until(|site| deleted(site) == ["machine-0001"]).await;
}

#[tokio::test(start_paused = true)]
async fn many_deletions_that_are_due_at_once_wait_for_a_person_and_a_few_do_not() {
    let mut site = Site::stocked();
    let claims = site.run_claims(20).await;
    let expire = |site: &mut Site, names: &[String]| {
        names.iter().for_each(|name| site.edit_claim(name, |claim| claim.timeouts.expires_at = Some(now())))
    };
    expire(&mut site, &claims[..2]);
    site.until(|site| deleted(site).len() == 2).await;

    // Expiry and orphans share the budget.
    let nodes: Vec<_> =
        claims[2..5].iter().map(|name| site.status(name).record.machine.clone().unwrap()).collect();
    site.edit_claims(|all| all.retain(|name, _| !claims[2..5].contains(name)));
    nodes.iter().for_each(|node| site.remove_node(node));
    let due = now() + minutes(10);
    claims[5..8].iter().for_each(|name| site.edit_claim(name, |claim| claim.timeouts.expires_at = Some(due)));
    site.pass(minutes(60)).await;
    assert_eq!((deleted(&site).len(), site.manager().held_deletions().len()), (2, 6));

    site.manager().confirm_deletions();
    site.until(|site| deleted(site).len() == 8).await;
    expire(&mut site, &claims[8..]);
    site.pass(minutes(60)).await;
    assert_eq!((deleted(&site).len(), site.manager().held_deletions().len()), (8, 12));
}

#[tokio::test(start_paused = true)]
async fn a_claim_whose_node_has_vanished_times_out_but_not_while_paused() {
    let mut site = Site::stocked();
    let claim = &site.run_claims(1).await[0];
    site.pass(minutes(60)).await;
    site.remove_node("machine-0001");
    site.pass(minutes(14)).await;
    assert_eq!((&site.status(claim).node, removals(&site)), (&NodeMatch::None, vec![]));
    site.host().provider.configure(ProviderSettings { paused: true, ..SETTINGS }).await;
    site.pass(minutes(60)).await;
    assert_eq!(removals(&site), []);
    site.host().provider.configure(SETTINGS).await;
    site.until(|site| deleted(site).len() == 1).await;
    assert_eq!(removals(&site), [Removal::RegistrationTimeout]);
}

fn delete_node(site: &mut Site, claim: &str, uid: Option<&str>) {
    let uid = uid.map_or_else(|| site.api.objects().claims[claim].uid.clone(), Into::into);
    let owner = Some(ClaimRef { name: claim.into(), uid });
    site.edit_node("machine-0001", |node| (node.deleted_at, node.claim) = (Some(now()), owner));
}

#[tokio::test(start_paused = true)]
async fn a_deleted_node_takes_its_claim_unless_the_cloud_is_replacing_it() {
    let mut site = Site::stocked();
    let claim = &site.run_claims(1).await[0];
    site.cloud.account().singles[0].1.machine.extra.insert("maintenance".into(), String::new());
    delete_node(&mut site, claim, None);
    site.until(|site| site.status(claim).node_is_replaced).await;
    site.remove_node("machine-0001");
    site.pass(minutes(60)).await;
    site.unjoinable.clear();
    site.cloud.account().singles[0].1.machine.extra.clear();
    site.pass(minutes(60)).await;
    assert_eq!((removals(&site), site.status(claim).node.nodes().len()), (vec![], 1));

    delete_node(&mut site, claim, None);
    site.until(|site| deleted(site).len() == 1).await;
    assert_eq!(removals(&site), [Removal::NodeDeleted]);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_was_deleted_with_an_earlier_copy_of_its_claim_works_on() {
    let mut site = Site::stocked();
    let claim = &site.run_claims(1).await[0];
    delete_node(&mut site, claim, Some("before the restore"));
    site.pass(minutes(60)).await;
    assert_eq!((removals(&site), site.status(claim).phase), (vec![], Phase::Running));
}

#[tokio::test(start_paused = true)]
async fn a_node_that_is_not_ready_is_repaired_unless_many_are_not() {
    let mut site = Site::stocked();
    for name in site.run_claims(5).await {
        site.edit_claim(&name, |claim| claim.timeouts.repair = Some(minutes(10)));
    }
    let set_ready = |site: &mut Site, name, ready: bool| {
        site.edit_node(name, |node| (node.ready, node.unready_since) = (ready, (!ready).then(now)))
    };
    set_ready(&mut site, "machine-0001", false);
    set_ready(&mut site, "machine-0002", false);
    site.pass(minutes(60)).await;
    assert_eq!(removals(&site), []);
    set_ready(&mut site, "machine-0002", true);
    site.until(|site| deleted(site) == ["machine-0001"]).await;
    assert_eq!(removals(&site), [Removal::NodeUnhealthy]);
}

#[tokio::test(start_paused = true)]
async fn a_request_to_delete_an_unclaimed_machine_can_be_withdrawn() {
    let mut site = Site::stocked();
    site.cloud.account().add_single(Some("c999999999990001"), placement("small", "a"));
    site.until(|site| site.unclaimed().len() == 1).await;
    site.host().provider.configure(ProviderSettings { paused: true, ..SETTINGS }).await;
    site.manager().delete_unclaimed(&site.manager().unclaimed().unwrap());
    site.pass(minutes(1)).await;
    site.manager().delete_unclaimed(&[]);
    site.host().provider.configure(SETTINGS).await;
    site.pass(minutes(60)).await;
    assert_eq!((deleted(&site), site.unclaimed().len()), (vec![], 1));
}

#[tokio::test(start_paused = true)]
async fn a_node_that_was_deleted_while_no_host_ran_waits_for_a_person() {
    let mut site = Site::stocked();
    let claim = &site.run_claims(1).await[0];
    site.host = None;
    delete_node(&mut site, claim, None);
    site.pass(minutes(30)).await;
    site.restart();
    site.pass(minutes(60)).await;
    assert_eq!(site.manager().held_deletions(), [(Owner::Claim(claim.clone()), Removal::NodeDeleted)]);
    site.manager().confirm_deletions();
    site.until(|site| deleted(site).len() == 1).await;
}

#[tokio::test(start_paused = true)]
async fn the_time_that_a_create_was_throttled_does_not_count_against_its_machine() {
    let mut site = Site::stocked();
    site.cloud.account().write_faults =
        vec![WriteFault::Refuse(cloudplug_model::FailureKind::Throttled); 30].into();
    site.run_claims(1).await;
    assert_eq!(removals(&site), []);
}

#[tokio::test(start_paused = true)]
async fn a_reclaim_takes_its_claim_and_maintenance_or_a_notice_for_a_stranger_takes_none() {
    use cloudplug_model::NoticeKind::{Maintenance, Reclaim};
    let mut site = Site::stocked();
    site.cloud = site.cloud.with_notices();
    site.restart();
    let claims = site.run_claims(3).await;
    let machines = [0, 1].map(|index| site.status(&claims[index]).record.machine.clone().unwrap());
    site.cloud.account().announce(&machines[0], Reclaim, minutes(30));
    site.cloud.account().announce(&machines[1], Maintenance, minutes(5));
    site.cloud.account().announce("a-stranger", Reclaim, minutes(2));
    site.pass(minutes(19)).await;
    assert!(deleted(&site).is_empty());
    assert_eq!(site.status(&claims[1]).interruption.as_ref().unwrap().kind, Maintenance);
    assert_eq!(site.host().provider.interruptions().unmatched, 1);
    site.pass(minutes(5)).await;
    assert_eq!((removals(&site), deleted(&site)), (vec![Removal::Interrupted], vec![machines[0].clone()]));
}

#[tokio::test(start_paused = true)]
async fn a_plugin_that_reports_every_on_demand_machine_as_reclaimed_deletes_none() {
    let mut site = Site::stocked();
    site.cloud = site.cloud.with_notices();
    site.restart();
    site.run_claims(10).await;
    for machine in site.nodes.keys() {
        site.cloud.account().announce(machine, cloudplug_model::NoticeKind::Reclaim, minutes(2));
    }
    site.pass(minutes(30)).await;
    assert_eq!((deleted(&site).len(), site.manager().held_deletions().len()), (0, 10));
}

#[tokio::test(start_paused = true)]
async fn notices_for_many_of_a_node_pools_claims_replace_none_until_a_person_confirms() {
    let mut site = Site::stocked();
    site.cloud = site.cloud.with_notices();
    site.restart();
    let claims = site.run_claims(10).await;
    site.edit_claims(|all| all.values_mut().for_each(|claim| claim.has_node_pool = true));
    for machine in site.nodes.keys() {
        site.cloud.account().announce(machine, cloudplug_model::NoticeKind::Maintenance, minutes(55));
    }
    let replaceable = |site: &Site| claims.iter().filter(|claim| site.status(claim).may_be_replaced).count();
    site.pass(minutes(20)).await;
    assert_eq!((replaceable(&site), site.manager().held_deletions().len()), (0, 10));
    site.manager().confirm_deletions();
    site.pass(minutes(2)).await;
    assert_eq!((replaceable(&site), deleted(&site).len()), (10, 0));
}
