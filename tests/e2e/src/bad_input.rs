//! Each mistake gives a condition that names its cause and its fix, and stops nothing that was serving.

use cloudplug_sim::{Aks, Ecs, Effect, Fault, Ovh, Tencent, Vendor};
use serde_json::{Value, json};

use crate::harness::plugins::{built, gzip, patched, sha256};
use crate::harness::{Cloud, Condition, Provider, Simulated, World, assert_has, unique, until};
use crate::swaps::own_config_map;

#[test]
fn a_bad_upload_leaves_the_last_good_plugin_serving() {
    let cloud = Simulated::new(Ovh);
    let (provider, group) = cloud.serve(0);
    let (config_map, good) = (own_config_map(&provider, "ovh"), built("ovh"));
    let uploads = [
        (good[..good.len() / 2].to_vec(), "Damaged", "upload the whole file"),
        (
            wat::parse_str("(module (memory 1) (data \"\\ff\"))").unwrap(),
            "NotAComponent",
            "wasm-tools component new",
        ),
        (patched("unruly", "@0.1.2", "@0.9.0"), "WrongInterface", "cloudplug:provider@0.1.2"),
        (gzip(&[b"\0asm\x0d\0\x01\0", &vec![0; 200 << 20][..]].concat()), "TooLarge", "MiB"),
        (b"<!DOCTYPE html><title>Not found</title>".to_vec(), "NotWasm", "web page"),
    ];
    for (bytes, reason, fix) in uploads {
        cloud.world().put_plugin(&config_map, "plugin.wasm", &bytes);
        assert_has(&provider.until("PluginLoaded", reason), &[fix, "is still serving"]);
    }
    cloud.world().kubectl(&["--namespace=cloudplug", "delete", "configmap", &config_map]);
    assert_has(&provider.until("PluginLoaded", "PluginMissing"), &[&config_map, "create configmap"]);

    assert_eq!(provider.object()["status"]["plugin"]["sha256"], sha256(&good));
    group.increase(1).unwrap();
    group.until_size(1);
}

#[test]
fn a_bad_config_or_grant_leaves_the_last_good_one_serving() {
    let cloud = Simulated::new(Ovh);
    let (provider, group) = cloud.serve(0);
    provider.patch(json!({"config": {"clusterID": "c1"}}));
    assert_has(&provider.until("PluginLoaded", "InvalidConfig"), &["clusterID", "is still serving"]);
    provider.patch(json!({"config": {"clusterID": null}, "limits": {"memory": "lots"}}));
    assert_has(&provider.until("PluginLoaded", "InvalidSpec"), &["limits.memory"]);
    group.increase(1).unwrap();
    group.until_size(1);
}

#[test]
fn a_missing_secret_or_grant_is_named_and_can_be_mended() {
    let cloud = Simulated::new(Ovh);
    let (team, secret) = (cloud.add(false, 0), unique("late"));
    let mut spec = cloud.spec();
    spec["egress"] = json!([]);
    let provider = Provider::create(cloud.world(), "ovh", spec);
    assert_has(
        &provider.until("Ready", "EgressDenied"),
        &[&cloud.origin(), "add to the Provider's spec.egress"],
    );

    provider.patch(json!({"egress": cloud.provider_spec(&secret)["egress"]}));
    assert_has(
        &provider.until("Ready", "CredentialMissing"),
        &[&secret, "kubectl -n cloudplug create secret"],
    );
    // As `echo` and some editors leave them.
    let untidy = cloud.secret_data().into_iter().map(|(key, value)| (key, format!("\u{feff}{value}\r\n")));
    cloud.world().put_secret(&secret, Value::from_iter(untidy));
    provider.group(&team, &team);
}

#[test]
fn the_api_server_refuses_objects_that_cannot_be_right() {
    assert_impossible_objects_are_refused(&World::shared());
}

pub fn assert_impossible_objects_are_refused(world: &World) {
    let refusal = |kind, spec| world.try_apply(kind, "refused", spec).unwrap_err();
    let plugin = json!({"configMap": "a"});
    let group = |more: Value| {
        let mut spec = json!({"provider": "a", "group": "b"});
        spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        refusal("NodeGroup", spec)
    };
    assert_has(&refusal("Provider", json!({"plugin": {}})), &["exactly one"]);
    assert_has(&refusal("Provider", json!({"plugin": {"file": "../a"}})), &["spec.plugin.file"]);
    assert_has(&refusal("Provider", json!({"plugin": plugin, "refreshInterval": "1ms"})), &["100ms"]);
    assert_has(
        &refusal("Provider", json!({"plugin": plugin, "egress": [{"url": "ftp://a/"}]})),
        &["egress[0].url"],
    );
    assert_has(&group(json!({"minSize": 2, "maxSize": 1})), &["minSize must not"]);
    assert_has(&group(json!({"replicas": -1})), &["spec.replicas"]);
    assert_has(&group(json!({"template": {"instanceTypes": ["a"]}})), &["needs maxSize"]);

    let labelled = |key: &str| {
        let spec = json!({"provider": "a", "group": "b", "maxSize": 1, "template": {"instanceTypes": ["a"], "labels": {key: "c"}}});
        let object = json!({"apiVersion": "cloudplug.dev/v1alpha1", "kind": "NodeGroup", "metadata": {"name": "tried"}, "spec": spec});
        world.try_kubectl(&["create", "--dry-run=server", "--filename=-"], object.to_string().as_bytes())
    };
    let long = |prefix: usize, name: usize| format!("{}/{}", "p".repeat(prefix), "n".repeat(name));
    for key in ["a b", "", "-a", "a/", "/a", "a/b/c", "A/b", "a..b/c", "a\n", &long(254, 1), &long(1, 64)] {
        assert_has(&labelled(key).unwrap_err(), &["label name"]);
    }
    for key in ["a", "A_b.c-9", "node.example-1.com/team", &long(253, 63)] {
        labelled(key).unwrap();
    }
}

#[test]
fn an_owner_can_be_written_down_but_not_changed() {
    let world = World::shared();
    let provider = Provider::create(&world, "owned", json!({"plugin": {"configMap": "absent"}}));
    let in_force = until(|| provider.object()["status"]["owner"].clone(), Value::is_string);
    let set = |owner: &Value| {
        let patch = format!("--patch={}", json!({"spec": {"owner": owner}}));
        world.try_kubectl(&["patch", "provider", &provider.name, "--type=merge", &patch], &[])
    };
    assert_has(&set(&json!("other")).unwrap_err(), &["set it to status.owner"]);
    set(&in_force).unwrap();
    for owner in [json!("other"), Value::Null] {
        assert_has(&set(&owner).unwrap_err(), &["owner cannot change"]);
    }
}

/// `mistakes` are changes to the config, each with the cloud's code for it.
fn mistakes_show_the_clouds_code(vendor: impl Vendor, key: &str, code: &str, mistakes: &[(Value, &str)]) {
    let cloud = Simulated::new(vendor);
    let (serving, group) = cloud.serve(1);
    let until_refused = |provider: &Provider, code: &str| {
        let ready = || Condition::of(&provider.object(), "Ready");
        let refused = until(ready, |ready| ready.status == "False" && ready.message.contains(code));
        assert_has(&refused.message, &["(request "]);
    };
    for (change, code) in mistakes {
        let mut spec = cloud.spec();
        spec["config"].as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        spec["egress"][0]["url"] = json!(format!("{}/", cloud.origin()));
        until_refused(&Provider::create(cloud.world(), "mistaken", spec), code);
    }

    let mut keys = cloud.secret_data();
    keys.insert(key.into(), "a-wrong-secret".into());
    cloud.world().put_secret(&cloud.secret, json!(keys));
    until_refused(&serving, code);
    cloud.world().put_secret(&cloud.secret, json!(cloud.secret_data()));
    serving.until("Ready", "Ready");

    for effect in [Effect::Html(200), Effect::Html(404), Effect::HalfBody, Effect::Truncate] {
        cloud.inject(Fault::reads(effect));
        serving.until("Ready", "Transient");
        assert_eq!(group.running(), group.provider_ids());
        cloud.clear_faults();
        serving.until("Ready", "Ready");
    }

    cloud.set_read_only(true);
    group.increase(1).unwrap();
    let failure =
        until(|| group.object()["status"]["lastFailure"].clone(), |it| it["kind"] == "Unauthorized");
    assert!(failure["requestId"].is_string(), "{failure}");
}

#[test]
fn mistakes_on_aks() {
    let mistakes =
        [(json!({"cluster": "other"}), "NotFound"), (json!({"resourceGroup": "other"}), "NotFound")];
    mistakes_show_the_clouds_code(Aks, "clientSecret", "invalid_client", &mistakes);
}

#[test]
fn mistakes_on_ecs() {
    // The cloud would answer that the other region has no groups.
    let cloud = Simulated::new(Ecs);
    let mut spec = cloud.spec();
    spec["config"]["region"] = json!("cn-other");
    let refusal = Provider::create(cloud.world(), "mistaken", spec).until("Ready", "Invalid");
    assert_has(&refusal, &["WrongRegion", "not in cn-other"]);

    let mistakes = [(json!({"clusterId": "other"}), "ErrorClusterNotFound")];
    mistakes_show_the_clouds_code(Ecs, "accessKeySecret", "SignatureDoesNotMatch", &mistakes);
}

#[test]
fn mistakes_on_ovh() {
    let mistakes = [(json!({"clusterId": "other"}), "NotFound"), (json!({"projectId": "other"}), "NotFound")];
    mistakes_show_the_clouds_code(Ovh, "applicationSecret", "INVALID_SIGNATURE", &mistakes);
}

#[test]
fn mistakes_on_tencent() {
    let mistakes = [
        (json!({"clusterId": "cls-00000000"}), "ClusterNotFound"),
        (json!({"region": "ap-other"}), "UnsupportedRegion"),
    ];
    mistakes_show_the_clouds_code(Tencent, "secretKey", "AuthFailure.SignatureFailure", &mistakes);
}
