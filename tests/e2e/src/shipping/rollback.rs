//! `plugin install --wait`, `plugin history` and `plugin rollback`.

use cloudplug_sim::Ovh;
use serde_json::json;

use super::{install, until_loaded};
use crate::harness::plugins::{built, relabelled, sha256};
use crate::harness::registry::Tools;
use crate::harness::{Cloud, Simulated, assert_has, until_eq};
use crate::swaps::own_config_map;

#[test]
fn an_install_waits_for_its_outcome_and_can_be_rolled_back() {
    let (cloud, tools) = (Simulated::new(Ovh), Tools::new());
    let (world, (provider, _group)) = (cloud.world(), cloud.serve(1));
    let (name, first, second) = (own_config_map(&provider, "ovh"), built("ovh"), relabelled("ovh", 1));
    let plugin = |arguments: &[&str]| world.cloudplug(&[&["plugin"], arguments].concat());
    let until_earlier = |plugin: &[u8]| {
        until_eq(|| provider.object()["status"]["history"][0]["plugin"]["sha256"].clone(), sha256(plugin));
    };
    until_eq(|| provider.object()["status"]["lastGood"]["sourceSha256"].clone(), sha256(&first));
    assert_has(
        &plugin(&["rollback", &provider.name]).unwrap_err(),
        &["no such earlier plugin", "plugin history"],
    );

    assert_has(
        &install(world, &tools.save(&second), &name, &["--wait"]),
        &[&format!("serves Provider {}", provider.name)],
    );
    assert_eq!(provider.object()["status"]["plugin"]["sha256"], sha256(&second));
    until_earlier(&first);
    let history = plugin(&["history", &provider.name]).unwrap();
    let [_, serving, earlier] = Vec::from_iter(history.lines())[..] else { panic!("{history}") };
    assert_has(serving, &[&sha256(&second)[..12], "serving"]);
    assert_has(earlier, &[&sha256(&first)[..12], "earlier"]);

    // After a refusal, the way back is to what still serves.
    let refusal = plugin(&["install", &tools.save(&built("kwok")), "--name", &name, "--wait"]).unwrap_err();
    assert_has(&refusal, &["InvalidConfig", &format!("cloudplug plugin rollback {}", provider.name)]);
    plugin(&["rollback", &provider.name]).unwrap();
    until_loaded(&provider, &second);

    // With the cloud refusing its keys, no revision can pass a trial.
    cloud.expire_credentials();
    assert_has(
        &plugin(&["rollback", &provider.name]).unwrap_err(),
        &["TrialFailed", "mend it", "as it was before"],
    );
    until_loaded(&provider, &second);

    cloud.renew_credentials();
    provider.until("Ready", "Ready");
    plugin(&["rollback", &provider.name, "--to", &sha256(&first)[..8]]).unwrap();
    until_earlier(&second);
    provider.patch(json!({"plugin": {"configMap": null, "file": "ovh.wasm"}}));
    assert_has(&plugin(&["rollback", &provider.name]).unwrap_err(), &["not in a ConfigMap"]);
}
