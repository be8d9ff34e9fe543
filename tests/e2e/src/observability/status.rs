//! `cloudplug status` names each reason why no node is coming.

use cloudplug_sim::{Ecs, Effect, Fault, Ovh, Signal};
use serde_json::{Value, json};

use crate::harness::{Cloud, Market, Provider, Simulated, World, assert_has, until};

#[track_caller]
fn until_says(world: &World, name: &str, parts: &[&str]) -> String {
    until(|| world.cloudplug(&["status", name]).unwrap(), |text| parts.iter().all(|part| text.contains(part)))
}

fn report(world: &World, name: &str) -> Value {
    serde_json::from_str(&world.cloudplug(&["status", name, "-o", "json"]).unwrap()).unwrap()
}

#[test]
fn it_follows_a_group_from_one_obstacle_to_the_next() {
    let world = World::exclusive();
    assert_has(&world.cloudplug(&["status"]).unwrap(), &["there is no Provider"]);
    assert_has(
        &world.cloudplug(&["status", "nobody"]).unwrap_err(),
        &["no Provider, NodeGroup or NodeClaim nobody"],
    );
    let cloud = Simulated::within(&world, Ovh);
    let (provider, group) = cloud.serve(0);
    until_says(&world, &group.id, &["NoAutoscaler", "has never called"]);

    world.grpc.refresh().unwrap();
    until_says(&world, &group.name, &["Nothing here stands in the way", "running;"]);
    let versions = (0..100).map(|_| {
        world.grpc.refresh().unwrap();
        provider.object()["status"]["activity"].to_string()
    });
    assert!(versions.collect::<std::collections::BTreeSet<_>>().len() < 5);

    cloud.inject(Fault::reads(Effect::HoldBefore));
    cloud.use_up_quota();
    group.increase(2).unwrap();
    until_says(&world, &group.id, &["Increase from 0 to 2: Queued, asked by ClusterAutoscaler"]);
    cloud.clear_faults();
    cloud.release_calls();
    let code = until(|| group.failed(), |failed| !failed.is_empty()).remove(0).1.code;
    let small = cloud.instance_types().small;
    until_says(&world, &group.id, &[&format!("Quota: {code}"), &format!("on-demand {small}")]);
    let unavailable = || report(&world, &group.id)["providers"][0]["unavailableOfferings"][0].clone();
    assert_eq!(until(unavailable, Value::is_object)["shortage"], code);

    cloud.inject(Fault::writes(Effect::Status(403)).times(1));
    group.increase(1).unwrap();
    until_says(&world, &group.id, &[&format!("in Increase for {}:", group.team)]);

    let grants = provider.object()["spec"]["egress"].clone();
    provider.patch(json!({"egress": []}));
    until_says(&world, &provider.name, &["EgressDenied: no grant covers GET"]);
    let denial = || report(&world, &provider.name)["providers"][0]["activity"]["lastDenial"].clone();
    until(denial, Value::is_object);
    provider.patch(json!({"egress": grants}));
    provider.until("Ready", "Ready");
    assert_has(denial()["message"].as_str().unwrap(), &[&cloud.origin()]);

    // As the status would be some minutes after the last host, with text that a terminal would obey.
    world.host.stop(Signal::KILL);
    let nasty = "a\u{1b}[2J\u{9b}\u{202e}\tb\nc";
    let activity = json!({"reportedAt": "2020-01-01T00:00:00Z", "lastRefusal": {"message": nasty}});
    let patch = format!("--patch={}", json!({"status": {"activity": activity}}));
    world.kubectl(&["patch", "provider", &provider.name, "--subresource=status", "--type=merge", &patch]);
    let text = world.cloudplug(&["status"]).unwrap();
    assert_has(&text, &["NoHost", "NOT RUNNING", &group.name, r"a\u{1b}[2J\u{9b}\u{202e}\tb\nc"]);
    let json = world.cloudplug(&["status", "--output=json"]).unwrap();
    assert!(!(text + &json).contains(['\u{1b}', '\u{9b}', '\u{202e}', '\t']));
    let report = report(&world, &provider.name);
    assert_eq!(report["providers"][0]["activity"]["lastRefusal"]["message"], nasty);
    assert_eq!(report["findings"][0]["reason"], "NoHost");

    world.host.start_with_flags(&["--leader-elect".into()]);
    until_says(&world, &provider.name, &["is held by", "running;", "called", &cloud.origin()]);
    world.host.stop(Signal::KILL);
    until_says(&world, &provider.name, &["Lease cloudplug/cloudplug expired", "NoHost"]);
}

#[test]
fn it_says_why_a_claim_waits() {
    let world = World::shared();
    let market = Market::new(&world, Ecs);
    market.sell_out(&[&market.small, &market.gpu]);
    let [small, gpu] = [&market.small, &market.gpu].map(|name| format!("on-demand {name}"));
    let claims = [&market.small, &market.gpu].map(|name| market.claim(&[name], json!({})));
    until_says(&world, &market.provider.name, &[&small, &gpu]);
    let waiting = format!("- NodeClaim {}:", claims[0].name);
    let text = until_says(&world, &claims[0].name, &[&waiting, "Launched=", &small]);
    assert!(!text.contains(&gpu) && !text.contains("NoAutoscaler"), "{text}");

    let claim = market.claim(&[&market.large], json!({}));
    claim.until_ready();
    until_says(&world, &claim.name, &["Nothing here stands in the way", &claim.node_name()]);
    assert_eq!(report(&world, &market.provider.name)["nodeClaims"].as_array().unwrap().len(), 3);
}

#[test]
fn a_missing_plugin_is_not_blamed_on_the_autoscaler() {
    let world = World::exclusive();
    let provider = Provider::create(&world, "none", json!({"plugin": {"configMap": "absent"}}));
    let _ = world.grpc.refresh();
    provider.patch(json!({"paused": true}));
    until(|| provider.object()["status"]["activity"]["autoscalerSeenAt"].clone(), Value::is_string);
    assert!(!until_says(&world, &provider.name, &["absent"]).contains("has never called"));
}

#[test]
fn it_says_why_a_pod_has_no_node() {
    let world = World::exclusive();
    let cloud = Simulated::within(&world, Ovh);
    let other = cloud.add(true, 0);
    let (provider, group) = cloud.serve(0);
    cloud.served(&provider, &other).scale(0);
    world.grpc.refresh().unwrap();
    let first_line = |name: &str, mut spec: Value, words: &[&str]| {
        spec["containers"] =
            json!([{"name": "app", "image": "app", "resources": {"requests": {"cpu": spec["cpu"].take()}}}]);
        spec.as_object_mut().unwrap().remove("cpu");
        world.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}));
        let says = |text: &String| words.iter().all(|word| text.lines().nth(1).unwrap().contains(word));
        until(|| world.cloudplug(&["status", &format!("pod/{name}")]).unwrap(), says)
    };
    first_line("huge", json!({"cpu": "999"}), &["NoGroupFits", "of cpu, and the pod requests more"]);
    first_line("lost", json!({"cpu": "1", "nodeSelector": {"team": "none"}}), &["NoGroupFits", "team=none"]);
    first_line(
        "gated",
        json!({"cpu": "1", "schedulingGates": [{"name": "queue"}]}),
        &["SchedulingGated", "queue"],
    );

    // Only the group that could run it is to blame, though the other is pinned.
    let fitting = json!({"cpu": "1", "nodeSelector": {"team": group.team}});
    first_line("web", fitting.clone(), &["Unscheduled"]);
    until_says(&world, "pod/web", &["FailedScheduling", &format!("{other}: it lacks the label")]);
    group.patch(json!({"maxSize": 0}));
    first_line("web", fitting.clone(), &[&group.name, "AtMaximum"]);
    group.patch(json!({"maxSize": 1, "replicas": 1}));
    first_line("web", fitting, &["Scheduled: it has Node"]);
    assert_has(&world.cloudplug(&["status", "pod/web", "-n", "kube-system"]).unwrap_err(), &["no pod web"]);
}
