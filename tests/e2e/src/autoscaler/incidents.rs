//! Stock Cluster Autoscaler through the events after which it could stop scaling, or buy twice.

use cloudplug_sim::kubelet::{MACHINE_ANNOTATION, NOT_READY_ANNOTATION};
use cloudplug_sim::{Aks, Ecs, Effect, Fault, GroupSpec, Ovh, Signal, Stage, Tencent};
use serde_json::{Value, json};

use super::stock::{QUICKLY, start};
use crate::harness::{Cloud, Simulated, World, unique, until, until_eq};

fn patch_status(world: &World, node: &str, status: Value) {
    let patch = format!("--patch={}", json!({"status": status}));
    world.kubectl(&["patch", "node", node, "--subresource=status", &patch]);
}

#[test]
#[cfg_attr(not(has = "cluster-autoscaler"), ignore = "needs cluster-autoscaler")]
fn a_group_grows_again_after_a_pin_and_a_drain() {
    let world = World::exclusive();
    let cloud = Simulated::within(&world, Aks);
    let (_provider, group) = cloud.serve(0);
    let autoscaler = start(&world, &QUICKLY).unwrap();
    group.scale(1);
    group.until_size(1);
    world.deploy(&group.team, 1);
    world.until_running(&group.team, 1);
    world.kubectl(&["annotate", "pods", "--all", "karpenter.sh/do-not-disrupt=true"]);
    // It takes a Node as the template once that has been Ready for a minute.
    let ready = json!({"conditions": [{"type": "Ready", "lastTransitionTime": "2020-01-01T00:00:00Z"}]});
    patch_status(&world, &cloud.machines()[0].name, ready);

    group.scale(0);
    group.until("Scaled", "DrainBlocked");
    autoscaler.let_loop(2);
    world.deploy(&group.team, 0);
    group.until_size(0);
    group.patch(json!({"replicas": null}));
    world.deploy(&group.team, 1);
    world.until_running(&group.team, 1);
    cloud.assert_bought(2);
}

/// OVH's GPU pools have an option of their own, and the GPU label that the autoscaler knows is AKS's.
#[test]
#[cfg_attr(not(has = "cluster-autoscaler"), ignore = "needs cluster-autoscaler")]
fn a_gpu_node_that_is_slow_to_start_is_bought_once() {
    let world = World::exclusive();
    let (aks, cloud, team) = (Simulated::within(&world, Aks), Simulated::within(&world, Ovh), unique("w"));
    let _first = aks.serve(0);
    cloud.add_group(GroupSpec::new(&team, cloud.instance_types().gpu).label("team", &team)).unwrap();
    cloud.hold(Stage::Booting);
    let provider = cloud.provider();
    let group = provider.group(&team, &team);
    let container = json!({"name": "app", "image": "app", "resources": {"limits": {"nvidia.com/gpu": 1}}});
    world.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": team, "labels": {"team": team}},
        "spec": {"containers": [container], "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]}}));
    let autoscaler = start(&world, &QUICKLY).unwrap();

    let machine =
        until(|| cloud.machines().pop(), |it| it.as_ref().is_some_and(|it| it.provider_id.is_some()))
            .unwrap();
    let labels = group.template().unwrap().metadata.unwrap().labels;
    let annotations = json!({MACHINE_ANNOTATION: machine.id, NOT_READY_ANNOTATION: "true"});
    let resources = json!({"cpu": "8", "memory": "32Gi", "pods": "110"});
    let node = json!({"apiVersion": "v1", "kind": "Node", "spec": {"providerID": machine.provider_id},
        "metadata": {"name": machine.name, "labels": labels, "annotations": annotations},
        "status": {"capacity": resources, "allocatable": resources}});
    world.try_kubectl(&["create", "--filename=-"], node.to_string().as_bytes()).unwrap();
    cloud.release(Stage::Booting);
    autoscaler.let_loop(4);
    assert_eq!(group.target(), 1, "while the Node is not Ready");

    world.kubectl(&["annotate", "node", &machine.name, &format!("{NOT_READY_ANNOTATION}-")]);
    until(|| group.taints(), Vec::is_empty);
    autoscaler.let_loop(10);
    assert_eq!(group.target(), 1, "while the Node has no driver");

    let gpu = json!({"nvidia.com/gpu": "1"});
    patch_status(&world, &machine.name, json!({"capacity": gpu, "allocatable": gpu}));
    world.until_running(&team, 1);
    world.kubectl(&["delete", "pod", &team]);
    group.until_size(0);
    cloud.assert_bought(1);
}

#[test]
#[cfg_attr(not(has = "cluster-autoscaler"), ignore = "needs cluster-autoscaler")]
fn a_scale_up_is_not_repeated_after_a_restart_with_its_cloud_down() {
    let world = World::exclusive();
    let (slow, quick) = (Simulated::within(&world, Ovh), Simulated::within(&world, Aks));
    let (_slow_provider, group) = slow.serve(0);
    slow.hold(Stage::Booting);
    let autoscaler = start(&world, &QUICKLY).unwrap();
    world.deploy(&group.team, 1);
    until_eq(|| slow.totals().created, 1);

    let rival = GroupSpec::new("rival", quick.instance_types().small).label("team", &group.team);
    quick.add_group(rival).unwrap();
    let (_provider, other) = quick.serve(0);
    slow.inject(Fault::reads(Effect::HoldBefore));
    world.host.stop(Signal::KILL);
    world.host.start();
    world.deploy(&other.team, 1);
    world.until_running(&other.team, 1);
    autoscaler.let_loop(3);

    slow.clear_faults();
    slow.release(Stage::Booting);
    world.until_running(&group.team, 1);
    group.until_size(1);
    slow.assert_bought(1);
    quick.assert_bought(1);
}

#[test]
#[cfg_attr(not(has = "cluster-autoscaler"), ignore = "needs cluster-autoscaler")]
fn a_machine_that_failed_and_lost_its_node_is_removed_and_scaling_goes_on() {
    let world = World::exclusive();
    let cloud = Simulated::within(&world, Tencent);
    let (_provider, group) = cloud.serve(2);
    let broken = cloud.machines().remove(0);
    cloud.set_status(&broken.id, Some("START_FAILED")).unwrap();
    world.kubectl(&["delete", "node", &broken.name]);
    until(|| group.object()["status"]["lastFailure"].clone(), Value::is_object);
    world.deploy(&group.team, 2);

    let _autoscaler = start(&world, &["--scan-interval=2s", "--max-node-provision-time=30s"]).unwrap();
    until(|| cloud.machines(), |all| all.iter().all(|machine| machine.id != broken.id));
    group.until_size(2);
    world.until_running(&group.team, 2);
    cloud.assert_bought(3);
}

/// The same machine costs 0.096 USD on AKS and 0.52 CNY on ECS.
#[test]
#[cfg_attr(not(has = "cluster-autoscaler"), ignore = "needs cluster-autoscaler")]
fn the_price_expander_takes_the_cheaper_cloud_at_the_operators_rate() {
    let world = World::exclusive();
    let (clouds, team) = ([Simulated::within(&world, Aks), Simulated::within(&world, Ecs)], unique("w"));
    let only_on_ecs = clouds[1].add(false, 0);
    let providers = clouds.each_ref().map(|cloud| {
        cloud.add_group(GroupSpec::new(&team, cloud.instance_types().small).label("team", &team)).unwrap();
        let provider = cloud.provider();
        provider.until("CatalogReady", "Ready");
        provider
    });
    let _autoscaler = start(&world, &["--scan-interval=2s", "--expander=price"]).unwrap();
    // With no rate, a pod that fits only the later Provider still gets a Node.
    let only = clouds[1].served(&providers[1], &only_on_ecs);
    providers[1].until("PricesComparable", "NoExchangeRate");
    world.deploy(&only.team, 1);
    world.until_running(&only.team, 1);
    for (pods, rate, bought) in [(1, 0.1, [0, 2]), (2, 0.5, [1, 2])] {
        providers[1].patch(json!({"exchangeRate": {"currency": "USD", "rate": rate}}));
        providers[1].until("Ready", "Ready");
        providers[1].let_refresh();
        world.deploy(&team, pods);
        world.until_running(&team, pods as usize);
        assert_eq!(clouds.each_ref().map(|cloud| cloud.totals().created), bought);
    }
}

#[test]
#[cfg_attr(not(has = "cluster-autoscaler"), ignore = "needs cluster-autoscaler")]
fn a_dry_run_records_a_scale_up_and_after_it_a_cap_sends_the_rest_to_another_cloud() {
    let (world, team) = (World::exclusive(), unique("w"));
    let clouds = [Simulated::within(&world, Ovh), Simulated::within(&world, Aks)];
    let [capped, other] = clouds.each_ref().map(|cloud| {
        cloud.add_group(GroupSpec::new(&team, cloud.instance_types().small).label("team", &team)).unwrap();
        cloud.provider()
    });
    capped.patch(json!({"dryRun": true, "budget": {"machines": 1}}));
    other.patch(json!({"paused": true}));
    let group = capped.group(&team, &team);
    group.until("Ready", "DryRun");
    other.group(&team, &team).until("Ready", "Paused");
    let backoff = ["--initial-node-group-backoff-duration=10s", "--max-node-group-backoff-duration=10s"];
    let _autoscaler = start(&world, &[&QUICKLY[..], &backoff].concat()).unwrap();

    world.deploy(&team, 3);
    until(|| group.until("DryRun", "WouldScaleUp"), |plan| plan.contains("from 0 to 3"));
    assert!(clouds.iter().all(|cloud| cloud.writes().is_empty()));

    capped.patch(json!({"dryRun": false}));
    capped.until("WithinBudget", "BudgetReached");
    world.until_running(&team, 1);
    other.patch(json!({"paused": false}));
    world.until_running(&team, 3);
    assert_eq!(clouds.each_ref().map(|cloud| cloud.totals().created), [1, 2]);
}
