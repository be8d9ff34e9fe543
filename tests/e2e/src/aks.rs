//! What is particular to AKS.

use cloudplug_sim::aks::{NODE_RESOURCE_GROUP, switch};
use cloudplug_sim::{Aks, RateLimits, Stage};
use serde_json::json;

use crate::harness::{Cloud, Provider, Simulated, World, until, until_eq};

#[test]
fn an_instance_is_listed_in_its_nodes_own_letter_case() {
    let cloud = Simulated::new(Aks);
    let (_provider, group) = cloud.serve(1);
    let mut node = cloud.world().nodes(&group.team).remove(0);
    let name = node["metadata"]["name"].as_str().unwrap().to_owned();
    let lower = group.running().remove(0);
    assert!(lower.contains(&NODE_RESOURCE_GROUP.to_lowercase()));

    // Some clusters register their Nodes with capitals. A provider ID cannot be edited, so the Node is replaced.
    let upper = lower.replace(&NODE_RESOURCE_GROUP.to_lowercase(), &NODE_RESOURCE_GROUP.to_uppercase());
    node["spec"]["providerID"] = json!(upper);
    let metadata = json!({"name": name, "labels": node["metadata"]["labels"], "annotations": node["metadata"]["annotations"]});
    cloud.world().kubectl(&["delete", "node", &name]);
    cloud
        .world()
        .apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": node["spec"]}));
    until_eq(|| group.running(), [&*upper]);
    assert_eq!(group.grpc.group_for(&upper), group.id);
}

#[test]
fn groups_come_through_an_upgrade_with_no_write_and_scale_after_it() {
    for spare_is_counted in [true, false] {
        let cloud = Simulated::new(Aks);
        cloud.set_switch(switch::SPARE_NOT_COUNTED, !spare_is_counted).unwrap();
        let (world, teams) = (cloud.world(), [cloud.add(false, 2), cloud.add(false, 2)]);
        let provider = cloud.provider();
        let groups = teams.each_ref().map(|team| cloud.served(&provider, team));
        let [pinned, unpinned] = &groups;
        let before = groups.each_ref().map(|group| group.until_size(2));
        pinned.scale(2);
        until_eq(|| pinned.bounds(), Some((2, 2)));
        world.deploy(&pinned.team, 2);
        world.until_running(&pinned.team, 2);
        let nodes = || teams.iter().flat_map(|team| world.nodes(team));
        let old_uids = Vec::from_iter(nodes().map(|node| node["metadata"]["uid"].clone()));

        // The spares have joined, and AKS has cordoned the first Node of each pool.
        cloud.hold(Stage::Draining);
        teams.iter().for_each(|team| cloud.upgrade_group(team).unwrap());
        let cordoned = || nodes().filter(|node| node["spec"]["unschedulable"] == true).count();
        until_eq(|| (nodes().count(), cordoned()), (6, 2));
        for group in &groups {
            until(
                || (group.running().len(), group.bounds().unwrap()),
                |(running, (min, max))| *running == 3 && min == max,
            );
        }
        provider.let_refresh();
        assert!(unpinned.increase(1).unwrap_err().message().contains("Upgrading"));
        assert_eq!(cordoned(), 2);
        assert!(nodes().all(|node| !node["spec"]["taints"].to_string().contains("cloudplug")));

        // Those Nodes are gone, while their VMs are still listed.
        cloud.hold(Stage::Booting);
        cloud.release(Stage::Draining);
        until_eq(|| nodes().count(), 4);
        provider.let_refresh();
        assert!(groups.iter().all(|group| group.instances().len() == 3 && group.failed().is_empty()));

        cloud.release(Stage::Booting);
        until(|| cloud.groups(), |pools| pools.iter().all(|pool| pool.upgrade.is_none()));
        assert_eq!(groups.each_ref().map(|group| group.until_size(2)), before);
        assert!(nodes().all(|node| !old_uids.contains(&node["metadata"]["uid"])));
        until_eq(|| unpinned.bounds(), Some((0, 10)));
        world.until_running(&pinned.team, 2);
        provider.let_refresh();
        assert!(cloud.writes().is_empty(), "{:?}", cloud.writes());

        pinned.scale(3);
        unpinned.increase(1).unwrap();
        groups.iter().for_each(|group| drop(group.until_size(3)));
    }
}

/// The first reading of every pool is the busiest that the host ever is. The grant's rate is the example's.
#[test]
fn soak_a_hundred_pools_stay_within_azures_rate_limits() {
    let world = World::exclusive();
    let cloud = Simulated::within(&world, Aks);
    cloud.set_rate_limits(RateLimits::Real);
    let teams: Vec<_> = (0..100).map(|_| cloud.add(false, 1)).collect();
    let mut spec = cloud.spec();
    spec["refreshInterval"] = json!("30s");
    spec["egress"][0]["rateLimit"] = json!({"perMinute": 54, "burst": 50});
    assert!(include_str!("../../../examples/aks.yaml").contains("rateLimit: {burst: 50, perMinute: 54}"));
    let provider = Provider::create(&world, "aks", spec);

    until_eq(|| world.grpc.groups().len() >= 60, true);
    let first = world.grpc.groups().remove(0).id;
    let team = teams.iter().find(|team| first.ends_with(&format!("/{team}"))).unwrap();
    let group = provider.group(team, team);
    group.increase(1).unwrap();
    group.until_size(2);
    until_eq(|| world.grpc.groups().len(), 100);
    assert_eq!(cloud.calls().iter().filter(|call| call.status == Some(429)).count(), 0);
}
