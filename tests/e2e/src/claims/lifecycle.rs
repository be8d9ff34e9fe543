//! What the controller does whichever cloud is behind it.

use base64::prelude::*;
use cloudplug_sim::{Ecs, Effect, Fault, Ovh, RateLimits, Stage, Tencent, Vendor};
use serde_json::{Value, json};

use crate::harness::{Claim, Condition, Market, World, assert_has, unique, until, until_eq};

fn run_pod(claim: &Claim, world: &World, metadata: Value, grace_seconds: u32) {
    let spec = json!({"nodeName": claim.node_name(), "terminationGracePeriodSeconds": grace_seconds, "containers": [{"name": "app", "image": "app"}]});
    world.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
}

#[test]
fn a_budget_a_pod_that_forbids_it_and_a_volume_each_hold_the_machine() {
    let market = Market::kwok(&World::shared());
    let (world, claim) = (&market.world, market.claim(&[&market.small], json!({})));
    claim.until_ready();
    let name = &claim.name;
    world.deploy(name, 1);
    world.until_running(name, 1);
    let budget = json!({"minAvailable": 1, "selector": {"matchLabels": {"team": name}}});
    world.apply(json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": budget}));
    let attachment =
        json!({"attacher": "csi", "nodeName": claim.node_name(), "source": {"persistentVolumeName": "data"}});
    world.apply(json!({"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": name}, "spec": attachment}));

    claim.delete();
    assert_has(&claim.until("Drained", "DrainBlocked"), &["disruption budget"]);
    assert_has(
        &claim.node().to_string(),
        &["karpenter.sh/disrupted", "exclude-from-external-load-balancers"],
    );
    run_pod(&claim, world, json!({"name": name, "annotations": {"karpenter.sh/do-not-disrupt": "true"}}), 30);
    world.kubectl(&["delete", "poddisruptionbudget", name]);
    until(|| claim.until("Drained", "DrainBlocked"), |message| message.contains("do-not-disrupt"));
    world.kubectl(&["delete", "pod", name]);
    assert_has(&claim.until("VolumesDetached", "AwaitingVolumeDetachment"), &["data"]);
    assert_eq!(market.machines(), 1);
    world.kubectl(&["delete", "volumeattachment", name]);
    claim.until_gone();
}

#[test]
fn an_expired_claim_goes_and_its_grace_period_overrides_a_pods_objection() {
    let market = Market::kwok(&World::shared());
    let claim = market.claim(&[&market.small], json!({"expireAfter": "1s", "terminationGracePeriod": "8s"}));
    claim.until_ready();
    let metadata = json!({"name": claim.name, "annotations": {"karpenter.sh/do-not-disrupt": "true"}});
    run_pod(&claim, &market.world, metadata, 2);
    market.patch_class(json!({"expire": true}));
    claim.until_gone();
    assert_has(&market.world.events(&claim.name), &["Expired"]);
    assert_eq!(market.machines(), 0);
}

#[test]
fn a_machine_that_never_joins_is_given_up() {
    let market = Market::new(&World::shared(), Ecs);
    market.sim().hold(Stage::Booting);
    let claim = market.claim(&[&market.small], json!({}));
    until_eq(|| market.machines(), 1);
    market.patch_class(json!({"registrationTimeout": "2s"}));
    until(|| market.world.events(&claim.name), |events| events.contains("RegistrationTimeout"));
    market.sim().release(Stage::Booting);
    claim.until_gone();
    assert_eq!((market.sim().totals().created, market.machines()), (1, 0));
}

#[test]
fn the_time_that_a_claim_waited_for_its_order_does_not_count_against_its_machine() {
    let market = Market::new(&World::shared(), Ecs);
    market.provider.patch(json!({"paused": true}));
    market.provider.until("Ready", "Paused");
    market.patch_class(json!({"registrationTimeout": "30s"}));
    let claim = market.claim(&[&market.small], json!({}));
    claim.until("Launched", "Paused");
    // Eighteen refreshes, about two seconds apart.
    (0..6).for_each(|_| market.provider.let_refresh());
    market.provider.patch(json!({"paused": false}));
    claim.until_ready();
}

#[test]
fn a_failed_listing_deletes_nothing_and_a_machine_that_is_gone_takes_its_claim() {
    let market = Market::new(&World::shared(), Ovh);
    let (sim, claim) = (market.sim(), market.claim(&[&market.small], json!({})));
    claim.until_ready();
    sim.clear_calls();
    sim.inject(Fault::reads(Effect::Html(404)));
    until(|| sim.calls().len(), |calls| *calls > 8);
    sim.clear_faults();
    market.provider.let_refresh();
    assert!(claim.object()["metadata"]["deletionTimestamp"].is_null() && sim.writes().is_empty());

    sim.remove_group(&sim.groups().pop().unwrap().spec.name).unwrap();
    claim.until_gone();
}

#[test]
fn a_class_and_a_provider_outlive_their_claims() {
    let market = Market::kwok(&World::shared());
    let (name, claim) = (&market.provider.name, market.claim(&[&market.small], json!({})));
    claim.until_ready();
    market.world.kubectl(&[
        "delete",
        "--wait=false",
        &format!("nodeclass/{name}"),
        &format!("provider/{name}"),
    ]);
    market.provider.until("Ready", "InUse");
    let late = market.claim(&[&market.small], json!({}));
    late.until("Launched", "NodeClassNotReady");
    for claim in [claim, late] {
        claim.delete();
        claim.until_gone();
    }
    until_eq(|| (market.class(), market.provider.object(), market.machines()), (Value::Null, Value::Null, 0));
}

#[test]
fn user_data_reaches_the_cloud_filled_in_and_shows_nowhere_else() {
    let market = Market::new(&World::shared(), Ecs);
    let (world, name) = (&market.world, &market.provider.name);
    market.patch_class(json!({"userData": {"secret": name, "key": "script"}}));
    Condition::until(|| market.class(), "Ready", "UserDataMissing");
    let claim = market.claim(&[&market.small], json!({}));
    assert_has(&claim.until("Launched", "UserDataMissing"), &["script", name]);

    market.sim().inject(Fault::writes(Effect::EchoCredentials(500)).times(1));
    world.put_secret(name, json!({"script": "#!/bin/bash\r\necho hush-hush-join-token {{name}}\r\n"}));
    claim.until_ready();
    let call = market.sim().writes().pop().unwrap();
    let query = reqwest::Url::parse(&format!("{}{}", market.sim().origin(), call.path)).unwrap();
    let encoded = query.query_pairs().find(|(key, _)| key == "UserData").unwrap().1.into_owned();
    let script = String::from_utf8(BASE64_STANDARD.decode(&encoded).unwrap()).unwrap();
    assert_has(&script, &[&format!("hush-hush-join-token {}\n", claim.name)]);
    let shown = [world.host.log(), claim.object().to_string(), world.events(&claim.name)].concat();
    assert!(!shown.contains("hush-hush") && !shown.contains(&encoded[..40]));
}

#[test]
fn removing_the_crd_keeps_the_machines_and_installing_it_needs_no_restart() {
    let market = Market::new(&World::exclusive(), Ovh);
    let (world, kept) = (&market.world, market.claim(&[&market.small], json!({})));
    kept.until_ready();
    world.kubectl(&["delete", "crd", "nodeclaims.karpenter.sh", "--timeout=180s"]);
    world.install_crds(&world.cloudplug(&["crds", "--node-claims"]).unwrap());
    market.claim(&[&market.small], json!({})).until_ready();
    let node = &world.nodes(&kept.name)[0]["metadata"];
    assert!(
        ["deletionTimestamp", "finalizers", "ownerReferences"].iter().all(|field| node[field].is_null()),
        "{node}"
    );
    assert_eq!(market.machines(), 2);
}

/// With the Provider's default refresh interval, and the cloud's own limits.
fn two_hundred_claims_at_once(vendor: impl Vendor, rate_limit: Value) {
    let world = World::exclusive();
    let market = Market::with(&world, vendor, |spec| {
        spec["refreshInterval"] = json!("30s");
        spec["egress"][0]["rateLimit"] = rate_limit;
    });
    market.sim().set_rate_limits(RateLimits::Real);
    market.sim().clear_calls();
    let claims: Vec<_> =
        (0..200).map(|_| market.manifest(&unique("c"), &[&market.small], json!({}))).collect();
    world.apply(json!({"apiVersion": "v1", "kind": "List", "items": claims}));
    let ready = || {
        world.list(Claim::ALL).iter().filter(|claim| Condition::of(claim, "Ready").status == "True").count()
    };
    for count in [50, 100, 150, 200] {
        until(ready, |ready| *ready >= count);
    }
    let calls = market.sim().calls();
    println!("{} calls to {}", calls.len(), market.sim().name());
    let throttled = calls
        .iter()
        .filter_map(|call| call.error.as_ref())
        .filter(|code| code.contains("Throttl") || code.contains("RequestLimit"));
    assert_eq!((market.sim().totals().created, throttled.count()), (200, 0));
}

#[test]
fn soak_two_hundred_claims_at_once_on_ecs() {
    two_hundred_claims_at_once(Ecs, Value::Null);
}

#[test]
fn soak_two_hundred_claims_at_once_on_tencent() {
    assert!(include_str!("../../../../examples/tencent.yaml").contains("{burst: 5, perMinute: 300}"));
    two_hundred_claims_at_once(Tencent, json!({"perMinute": 300, "burst": 5}));
}
