//! Drift, repair and replacement in groups, and what the same reasons do to a claim that no NodePool owns.

use cloudplug_sim::{Aks, Ecs, NoticeKind, Ovh, Signal, Stage, Tencent};
use serde_json::{Value, json};

use crate::harness::{Cloud, Condition, Group, Market, Simulated, World, assert_has, until, until_eq};

fn names(world: &World, group: &Group) -> Vec<String> {
    world
        .nodes(&group.team)
        .iter()
        .map(|node| node["metadata"]["name"].as_str().unwrap().to_owned())
        .collect()
}

#[track_caller]
fn until_replaced(world: &World, group: &Group, old: &[String], size: usize) {
    until(
        || names(world, group),
        |names| names.len() == size && !names.iter().any(|name| old.contains(name)),
    );
    group.until_size(size);
}

#[test]
fn the_command_swaps_one_node_new_before_old_and_a_restart_buys_no_second() {
    let world = World::exclusive();
    let cloud = Simulated::within(&world, Aks);
    let (_provider, group) = cloud.serve(2);
    let [old, other] = names(&world, &group).try_into().unwrap();
    assert_has(&world.cloudplug(&["replace", "nobody"]).unwrap_err(), &["there is no Node nobody"]);

    cloud.hold(Stage::Booting);
    assert_has(&until(|| world.cloudplug(&["replace", &old]), Result::is_ok).unwrap(), &[&group.name]);
    assert_has(&group.until("Replaced", "AwaitingNewNode"), &[&old]);
    world.host.stop(Signal::KILL);
    world.host.start();
    until_eq(|| cloud.machines().len(), 3);
    assert!(group.taints().iter().all(|taint| !taint.contains("draining")));
    cloud.release(Stage::Booting);
    until_replaced(&world, &group, &[old], 2);
    assert!(names(&world, &group).contains(&other));
    cloud.assert_bought(3);
}

#[test]
fn a_group_replaces_the_nodes_that_its_annotation_names_and_repairs_only_if_it_opts_in() {
    let cloud = Simulated::new(Ovh);
    let (world, (provider, group)) = (cloud.world(), cloud.serve(2));
    let [named, broken] = names(world, &group).try_into().unwrap();
    world.kubectl(&[
        "annotate",
        "nodegroup",
        &group.name,
        &format!("cloudplug.dev/replace=long-gone, {named}"),
    ]);
    until_replaced(world, &group, &[named], 2);

    world.kubectl(&["annotate", "node", &broken, "sim.cloudplug.dev/not-ready=true"]);
    until_eq(|| group.object()["status"]["ready"].clone(), 1);
    provider.let_refresh();
    cloud.assert_bought(3);
    group.patch(json!({"repairAfter": "1s"}));
    until_replaced(world, &group, &[broken], 2);
    cloud.assert_bought(4);
}

#[test]
fn a_built_group_rolls_only_when_told_to_and_stops_at_a_node_that_does_not_come() {
    let market = Market::new(&World::shared(), Tencent);
    let (world, sim, group) = (&market.world, market.sim(), market.template_group());
    group.scale(3);
    group.until_size(3);
    let old = names(world, &group);
    market.change_class();
    assert_has(&group.until("Drifted", "TemplateChanged"), &["3 machine(s)", "set spec.updateStrategy"]);

    sim.hold(Stage::Booting);
    group.patch(json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "50%"}}}));
    until_eq(|| market.machines(), 5);
    market.provider.let_refresh();
    assert_eq!((market.machines(), names(world, &group)), (5, old.clone()));
    sim.release(Stage::Booting);
    until_replaced(world, &group, &old, 3);
    until_eq(|| Condition::of(&group.object(), "Drifted").reason, "");

    let old = names(world, &group);
    let in_place = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});
    sim.hold(Stage::Booting);
    group.patch(json!({"updateStrategy": in_place, "template": {"labels": {"example.com/version": "2"}}}));
    until_eq(|| sim.totals().created, 7);
    market.provider.let_refresh();
    assert_eq!((sim.totals().created, group.object()["status"]["ready"].clone()), (7, json!(2)));
    sim.release(Stage::Booting);
    until_replaced(world, &group, &old, 3);
    sim.assert_bought(9);
}

#[test]
fn an_autoscaled_group_launches_first_whatever_may_be_unavailable() {
    let market = Market::new(&World::shared(), Tencent);
    let (world, sim, group) = (&market.world, market.sim(), market.template_group());
    group.scale(1);
    group.until_size(1);
    let old = names(world, &group);
    sim.hold(Stage::Booting);
    let in_place = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});
    group.patch(json!({"replicas": null, "updateStrategy": in_place}));
    market.change_class();
    group.until("Replaced", "AwaitingNewNode");
    until_eq(|| market.machines(), 2);
    assert_eq!(names(world, &group), old);
    sim.release(Stage::Booting);
    until_replaced(world, &group, &old, 1);
}

#[test]
fn a_notice_moves_the_pods_off_a_groups_node() {
    let market = Market::new(&World::shared(), Ecs);
    let (world, group) = (&market.world, market.template_group());
    group.scale(1);
    group.until_size(1);
    world.deploy(&group.team, 1);
    world.until_running(&group.team, 1);
    let old = names(world, &group);
    assert!(market.announce(&world.nodes(&group.team)[0], NoticeKind::Reclaim));
    until_replaced(world, &group, &old, 1);
    world.until_running(&group.team, 1);
    market.sim().assert_bought(2);
    world.kubectl(&["delete", "deployment", &group.team]);
}

#[test]
fn a_hand_written_claim_is_only_marked_and_keeps_the_conditions_of_others() {
    let market = Market::kwok(&World::shared());
    let (world, claim) = (&market.world, market.claim(&[&market.small], json!({})));
    let node = claim.until_ready();
    assert_has(
        &world.cloudplug(&["replace", &claim.node_name()]).unwrap_err(),
        &["no NodePool would replace"],
    );
    let theirs = json!({"type": "Audited", "status": "True", "reason": "Yes", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    let patch =
        format!("--patch={}", json!([{"op": "add", "path": "/status/conditions/-", "value": theirs}]));
    world.kubectl(&["patch", "nodeclaim", &claim.name, "--subresource=status", "--type=json", &patch]);

    market.change_class();
    claim.until("Drifted", "NodeClassDrifted");
    market.patch_class(json!({"userData": Value::Null}));
    until_eq(|| Condition::of(&claim.object(), "Drifted").reason, "");
    market.announce(&node, NoticeKind::Maintenance);
    claim.until("Drifted", "InterruptionScheduled");
    claim.until("Audited", "Yes");
    assert!(claim.object()["metadata"]["deletionTimestamp"].is_null());

    world.kubectl(&["label", "--overwrite", "node", &claim.node_name(), "cloudplug.dev/fake-notice=reclaim"]);
    claim.until_gone();
}
