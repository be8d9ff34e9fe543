//! The example behind a real host, with a Node for each instance that runs.

use std::sync::Arc;

use cloudplug_sim::NodeRegistrar;
use serde_json::json;

use super::built;
use super::moto::Moto;
use crate::harness::{Karpenter, NodePool, Provider, World, block_on, until_eq};

fn serve(world: &Arc<World>, moto: &Moto) -> (Provider, NodeRegistrar) {
    world.cloudplug(&["plugin", "install", built().to_str().unwrap(), "--name=aws-plugin"]).unwrap();
    world
        .apply_text(&moto.manifest().replace("  owner: dev\n", "  owner: dev\n  refreshInterval: 5s\n"))
        .unwrap();
    let provider = Provider { world: world.clone(), name: "aws".into() };
    provider.until("Ready", "Ready");
    provider.until("Writable", "Writable");
    let tls = world.host.tls_dir().join("client");
    let nodes =
        block_on(async { NodeRegistrar::start(&world.plane, "aws", world.host.grpc_port, Some(&tls)) });
    (provider, nodes.unwrap())
}

fn provider_ids(instances: Vec<String>) -> Vec<String> {
    instances.iter().map(|id| format!("aws:///eu-west-1a/{id}")).collect()
}

#[test]
fn kubectl_scales_an_auto_scaling_group() {
    built();
    let (moto, world) = (Moto::start(), World::exclusive());
    let (provider, _nodes) = serve(&world, &moto);
    let group = provider.group("workers", "workers");
    group.until_size(1);

    group.scale(3);
    assert_eq!(group.until_size(3), provider_ids(moto.instances(Some("workers"))));

    provider.patch(json!({"paused": true}));
    provider.until("Ready", "Paused");
    group.scale(2);
    provider.let_refresh();
    assert_eq!(moto.writes(), ["SetDesiredCapacity"]);

    provider.patch(json!({"paused": false}));
    assert_eq!(group.until_size(2), provider_ids(moto.instances(Some("workers"))));
    assert_eq!(moto.writes(), ["SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup"]);
    let log = world.host.log();
    assert!(!log.contains(&moto.key("secretAccessKey")) && !log.contains(&moto.key("sessionToken")));
}

#[test]
fn a_node_pool_buys_the_cheaper_type_and_gives_it_back() {
    built();
    let (moto, world) = (Moto::start(), World::exclusive());
    let _served = serve(&world, &moto);
    let _karpenter = Karpenter::start(&world, &[]);
    let pool = NodePool::of_class(&world, "aws", &["m5.large", "m5.xlarge"], "web");

    world.deploy("web", 1);
    let node = pool.until_one(|_| true);
    world.until_running("web", 1);
    let (labels, instance) = (&node["metadata"]["labels"], moto.instances(None).remove(0));
    let zone = labels["topology.kubernetes.io/zone"].as_str().unwrap();
    assert_eq!(labels["node.kubernetes.io/instance-type"], "m5.large");
    assert_eq!(node["spec"]["providerID"], format!("aws:///{zone}/{instance}"));

    world.deploy("web", 0);
    pool.until_empty();
    until_eq(|| (moto.instances(None).len(), world.nodes("web").len()), (0, 0));
    assert_eq!(moto.writes(), ["RunInstances", "TerminateInstances"]);
}
