//! A plugin that misbehaves harms only its own Provider.

use cloudplug_sim::{Aks, Ecs, Effect, Fault, Ovh, Tencent, Vendor};
use serde_json::{Value, json};

use crate::harness::{Cloud, Condition, Provider, Simulated, World, assert_has, until};

pub fn unruly(world: &std::sync::Arc<World>, config: Value, egress: Value) -> Provider {
    // On a busy machine, a short timeout would come before any other limit.
    let timeout = if config["mode"] == "sleep" { "3s" } else { "2m" };
    let limits = json!({"memory": "16Mi", "callTimeout": timeout, "cpuTime": "1s"});
    let spec = json!({"plugin": world.plugin("unruly"), "config": config, "egress": egress, "limits": limits, "refreshInterval": "1m"});
    Provider::create(world, "unruly", spec)
}

/// The message of the Provider's first failure.
pub fn complaint(provider: &Provider) -> String {
    let failed =
        |ready: &Condition| ready.status == "False" && !["NoPlugin", "NotRead"].contains(&&*ready.reason);
    until(|| Condition::of(&provider.object(), "Ready"), failed).message
}

#[test]
fn the_host_survives_each_kind_of_misbehaviour() {
    let cloud = Simulated::new(Ovh);
    let (_provider, group) = cloud.serve(0);
    let (world, url) = (cloud.world(), format!("{}/granted", cloud.origin()));
    let modes = [
        ("loop", "CpuLimit"),
        ("sleep", "list-groups"),
        ("trap", "about to trap"),
        ("recurse", "PluginTrapped"),
        ("eat-memory", "MemoryLimit"),
        ("nonsense", "InvalidAnswer"),
        ("write-during-read", "a read function sent it"),
        ("trespass", "ClusterDenied"),
    ];
    for (mode, wanted) in modes {
        let provider = unruly(world, json!({"mode": mode, "url": url}), json!([{"url": url}]));
        assert_has(&complaint(&provider), &[wanted]);
    }
    assert!(cloud.writes().is_empty());

    let flooding = unruly(world, json!({"mode": "flood-log", "count": 5000}), json!([]));
    flooding.until("Ready", "Ready");
    let log = world.host.log_of(&flooding.name);
    assert!((1..1000).contains(&log.matches("flood").count()) && !log.contains('\x1b'));

    group.increase(1).unwrap();
    group.until_size(1);
}

/// A needle for the spy, which must not find its own config.
pub fn hidden(text: &str) -> String {
    hex::encode(text.bytes().map(|byte| !byte).collect::<Vec<_>>())
}

/// The cloud echoes every header of the signed request, and the plugin then searches its own memory.
fn no_credential_reaches_guest_memory(vendor: impl Vendor) {
    let cloud = Simulated::new(vendor);
    cloud.inject(Fault::any(Effect::EchoCredentials(400)).path("/echo"));
    let (secrets, url) = (cloud.secret_data(), format!("{}/echo", cloud.origin()));
    let action = if cloud.name() == "ecs" { "x-acs-action" } else { "x-tc-action" };
    let headers = [(action, "Describe"), ("x-cloudplug-service", "as")];
    let spy = |needles: Vec<String>, credential: Value| {
        let config = json!({"mode": "spy", "url": url, "headers": headers, "keys": Vec::from_iter(secrets.keys()), "needles": needles});
        complaint(&unruly(cloud.world(), config, json!([{"url": url, "credential": credential}])))
    };
    let credential = cloud.spec()["egress"][0]["credential"].clone();
    let needles: Vec<_> =
        secrets.values().filter(|value| value.starts_with("sim")).map(|value| hidden(value)).collect();
    assert_has(&spy(needles.clone(), credential.clone()), &["Clean", "after status"]);

    // The search does find what is there: the echo, and a Secret that the Provider exposes.
    assert_has(&spy(vec![hidden("[redacted-by-cloudplug]")], credential), &["Found"]);
    assert_has(&spy(needles, json!({"scheme": "expose", "secret": cloud.secret})), &["Found"]);
    let log = cloud.world().host.log();
    assert!(secrets.values().filter(|value| value.starts_with("sim")).all(|secret| !log.contains(secret)));
}

#[test]
fn no_ovh_credential_reaches_guest_memory() {
    no_credential_reaches_guest_memory(Ovh);
}

#[test]
fn no_azure_credential_reaches_guest_memory() {
    no_credential_reaches_guest_memory(Aks);
}

#[test]
fn no_alibaba_credential_reaches_guest_memory() {
    no_credential_reaches_guest_memory(Ecs);
}

#[test]
fn no_tencent_credential_reaches_guest_memory() {
    no_credential_reaches_guest_memory(Tencent);
}
