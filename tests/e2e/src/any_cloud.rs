//! `cloudplug-sim` gives Nodes to the machines of a cloud that knows nothing of the cluster.

use cloudplug_sim::{Ecs, GroupSpec, NodeRegistrar, RateLimits, SimulatedCloud};
use serde_json::{Value, json};

use crate::harness::{Claim, Group, Provider, World, block_on, unique, until_eq};

/// The Nodes must be those of the cloud's own machines.
fn scale(group: &Group, size: u32, cloud: &SimulatedCloud) {
    group.scale(size);
    let nodes = group.until_size(size as usize);
    let mut machines = Vec::from_iter(cloud.machines().into_iter().filter_map(|it| it.provider_id));
    machines.sort();
    assert_eq!(nodes, machines);
}

#[test]
fn nodes_come_and_go_with_the_machines_of_groups_and_claims() {
    let (world, cloud) = (World::shared(), block_on(SimulatedCloud::start(Ecs, None)).unwrap());
    let (team, built_team, secret) = (unique("w"), unique("b"), unique("keys"));
    let types = cloud.instance_types();
    cloud.set_rate_limits(RateLimits::Off);
    cloud.add_group(GroupSpec::new(&team, types.small).label("team", &team)).unwrap();
    world.put_secret(&secret, json!(cloud.secret_data()));
    let mut spec = cloud.provider_spec(&secret);
    spec["plugin"] = world.plugin("ecs");
    let provider = Provider::create(&world, "ecs", spec);
    let (name, tls) = (&provider.name, world.host.tls_dir().join("client"));
    let _nodes =
        block_on(async { NodeRegistrar::start(&world.plane, name, world.host.grpc_port, Some(&tls)) })
            .unwrap();

    let group = provider.group(&team, &cloud.plugin_group_name(&team).unwrap());
    scale(&group, 2, &cloud);
    world.deploy(&team, 1);
    world.until_running(&team, 1);
    scale(&group, 1, &cloud);
    world.kubectl(&["delete", "deployment", &team]);
    scale(&group, 0, &cloud);

    world
        .try_apply("NodeClass", name, json!({"provider": name, "parameters": cloud.class_parameters()}))
        .unwrap();
    let built = provider.unserved_group(&built_team, &built_team);
    let template = json!({"nodeClass": name, "instanceTypes": [types.small], "labels": {"team": built_team}});
    let spec = json!({"provider": name, "group": built_team, "maxSize": 5, "template": template});
    world.try_apply("NodeGroup", &built.name, spec).unwrap();
    scale(&built, 1, &cloud);
    scale(&built, 0, &cloud);

    let claim_name = unique("c");
    let manifest = json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim",
        "metadata": {"name": claim_name, "labels": {"team": claim_name}},
        "spec": {
            "nodeClassRef": {"group": "cloudplug.dev", "kind": "NodeClass", "name": name},
            "requirements": [{"key": "node.kubernetes.io/instance-type", "operator": "In", "values": [types.large]}],
        },
    });
    let claim = Claim::create(&world, manifest);
    let node = claim.until_ready();
    assert_eq!(node["spec"]["providerID"], json!(cloud.machines()[0].provider_id));
    assert_eq!(node["status"]["capacity"]["cpu"], "4");
    claim.delete();
    claim.until_gone();
    assert!(cloud.machines().is_empty());

    // The host deletes no Node of a group that it lets go, so this one is the registrar's to delete.
    scale(&group, 1, &cloud);
    world.kubectl(&["delete", "provider", name, "--wait=false"]);
    world.kubectl(&["delete", "nodegroup", &group.name, "--wait=false"]);
    until_eq(|| world.nodes(&team), Vec::<Value>::new());
}
