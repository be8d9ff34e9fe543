//! Which Node goes, what holds its drain, and what is left on it, against a real API server.

use cloudplug_sim::Ovh;
use serde_json::{Value, json};

use crate::harness::{Cloud, Kwok, Market, Simulated, World, assert_has, unique, until, until_eq};

const NO_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

pub fn node_names(world: &World, team: &str) -> Vec<String> {
    world.nodes(team).iter().map(|node| node["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

/// A pod with no controller, which tolerates every taint.
pub fn run_pod(world: &World, name: &str, node: &str, annotations: Value) {
    let spec = json!({"nodeName": node, "tolerations": [{"operator": "Exists"}],
        "containers": [{"name": "app", "image": "app"}]});
    let metadata = json!({"name": name, "annotations": annotations});
    world.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
}

#[test]
fn an_empty_node_goes_first_and_a_bare_pod_and_its_volume_hold_the_last() {
    let cloud = Kwok::within(&World::shared());
    let (world, (_provider, group)) = (cloud.world(), cloud.serve(2));
    let (team, node) = (&*group.team, node_names(world, &group.team).remove(0));
    run_pod(world, team, &node, json!({}));
    let attachment = json!({"attacher": "csi", "nodeName": node, "source": {"persistentVolumeName": "data"}});
    world.apply(json!({"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": team}, "spec": attachment}));
    group.scale(1);
    group.until_size(1);
    assert_eq!(node_names(world, team), [&*node]);

    world.kubectl(&["label", "node", &node, &format!("{NO_LOAD_BALANCERS}=mine")]);
    group.scale(0);
    assert_has(&group.until("Scaled", "DrainBlocked"), &[&format!("default/{team}"), "no controller"]);
    assert_eq!(world.nodes(team)[0]["spec"]["unschedulable"], true);
    group.patch(json!({"replicas": null}));
    let unmarked =
        until(|| world.nodes(team).remove(0), |node| !node.to_string().contains("cloudplug-draining"));
    assert!(unmarked["spec"]["unschedulable"].is_null());
    assert_eq!(unmarked["metadata"]["labels"][NO_LOAD_BALANCERS], "mine");

    world.kubectl(&["annotate", "pod", team, "cluster-autoscaler.kubernetes.io/safe-to-evict=true"]);
    group.scale(0);
    until(|| group.until("Scaled", "Draining"), |message| message.contains("volume data"));
    assert_has(&world.events(team), &["Evicted", &node]);
    assert_eq!(node_names(world, team), [&*node]);
    world.kubectl(&["delete", "volumeattachment", team]);
    group.until_size(0);
}

#[test]
fn pods_that_tolerate_everything_hold_a_claim_by_their_annotation_and_by_their_budget() {
    let market = Market::kwok(&World::shared());
    let (world, claim) = (&market.world, market.claim(&[&market.small], json!({})));
    claim.until_ready();
    let (name, node) = (&*claim.name, claim.node_name());
    run_pod(world, name, &node, json!({"karpenter.sh/do-not-disrupt": "4h"}));
    let (labels, containers) = (json!({"team": name}), json!([{"name": "app", "image": "app"}]));
    let pod =
        json!({"nodeSelector": labels, "tolerations": [{"operator": "Exists"}], "containers": containers});
    let selector = json!({"matchLabels": labels});
    let deployment = json!({"replicas": 2, "selector": selector, "template": {"metadata": {"labels": labels}, "spec": pod}});
    world.apply(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": deployment}));
    world.kubectl(&["create", "pdb", name, &format!("--selector=team={name}"), "--min-available=1"]);
    world.until_running(name, 2);

    claim.delete();
    assert_has(&claim.until("Drained", "DrainBlocked"), &["do-not-disrupt"]);
    world.kubectl(&["annotate", "--overwrite", "pod", name, "karpenter.sh/do-not-disrupt=1s"]);
    let blocked = || claim.until("Drained", "DrainBlocked");
    until(blocked, |message| message.contains("allows 1 disruption(s), and draining needs 2"));
    assert_eq!(market.machines(), 1);

    // The claim is removed by force, and leaves its Node behind.
    let patch = r#"--patch={"metadata": {"ownerReferences": null}}"#;
    world.kubectl(&["patch", "node", &node, "--type=merge", patch]);
    world.kubectl(&[
        "patch",
        "nodeclaim",
        name,
        "--type=merge",
        r#"--patch={"metadata": {"finalizers": null}}"#,
    ]);
    let marks = ["cloudplug-draining", "karpenter.sh/disrupted", "unschedulable", NO_LOAD_BALANCERS];
    let shown = || {
        world
            .nodes(name)
            .iter()
            .map(|it| format!("{} {}", it["spec"], it["metadata"]["labels"]))
            .collect::<String>()
    };
    until(shown, |node| !node.is_empty() && marks.iter().all(|mark| !node.contains(mark)));
    world.kubectl(&["delete", "deployment", name]);
}

/// It has a cluster of its own, since a Node without a provider ID concerns every group.
#[test]
fn a_machine_goes_after_its_node_was_deleted_but_not_while_a_node_without_a_provider_id_may_be_its() {
    let world = World::exclusive();
    let cloud = Simulated::within(&world, Ovh);
    let (_provider, group) = cloud.serve(1);
    let name = node_names(&world, &group.team).remove(0);
    world.kubectl(&["delete", "node", &name]);
    world.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}));
    let pod = unique("pod");
    run_pod(&world, &pod, &name, json!({}));

    group.scale(0);
    until(|| group.until("Scaled", "NoNodeMatches"), |message| message.contains("has no provider ID"));
    assert!(cloud.writes().is_empty());
    world.kubectl(&["delete", "pod", &pod, "--force"]);
    world.kubectl(&["delete", "node", &name]);
    until_eq(|| cloud.machines().len(), 0);
}
