//! A new plugin is tried before it serves, and serves without a gap.

use std::sync::atomic::{AtomicBool, Ordering};

use cloudplug_sim::Ovh;
use serde_json::json;

use crate::harness::plugins::{built, gzip, patched, relabelled, sha256};
use crate::harness::{Cloud, Provider, Simulated, assert_has, unique, until, until_eq};

/// Gives the Provider a ConfigMap of its own, and returns its name.
pub fn own_config_map(provider: &Provider, plugin: &str) -> String {
    let name = unique("plugin");
    provider.world.put_plugin(&name, "plugin.wasm", &built(plugin));
    provider.patch(json!({"plugin": {"configMap": name}}));
    provider.until("PluginLoaded", "Serving");
    name
}

/// Raises the flag when it is dropped, so that threads end even if the test fails.
pub struct Stop<'a>(pub &'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

#[test]
fn swaps_under_continuous_reads_and_writes_fail_no_call() {
    let cloud = Simulated::new(Ovh);
    let (provider, group) = cloud.serve(1);
    let (config_map, keeper) = (own_config_map(&provider, "ovh"), group.provider_ids().remove(0));
    let stopped = AtomicBool::new(false);
    let mut rounds = 0;
    std::thread::scope(|scope| {
        let _stop = Stop(&stopped);
        scope.spawn(|| {
            while !stopped.load(Ordering::SeqCst) {
                group.grpc.refresh().unwrap();
                assert_eq!(group.grpc.group_for(&keeper), group.id);
                assert!(group.running().contains(&keeper) && (1..=2).contains(&group.target()));
                group.template().unwrap();
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        });
        scope.spawn(|| {
            while !stopped.load(Ordering::SeqCst) {
                group.increase(1).unwrap();
                let newest = group.until_size(2).into_iter().find(|id| *id != keeper).unwrap();
                group.taint(&newest);
                group.delete(&[&newest]).unwrap();
                group.until_size(1);
                rounds += 1;
            }
        });
        for plugin in [relabelled("ovh", 1), built("ovh")].iter().cycle().take(6) {
            cloud.world().put_plugin(&config_map, "plugin.wasm", plugin);
            provider.until_serving(&sha256(plugin));
        }
    });
    assert_eq!(provider.metric("cloudplug_swaps_total"), 6.0);
    assert_eq!(cloud.writes().len(), 2 * rounds);
    cloud.assert_bought(1 + rounds);
}

#[test]
fn a_candidate_that_respells_provider_ids_is_refused_unless_forced() {
    let cloud = Simulated::new(Ovh);
    let (provider, group) = cloud.serve(1);
    let config_map = own_config_map(&provider, "ovh");
    let respelling = patched("ovh", "openstack:///", "openstack://x");
    cloud.world().put_plugin(&config_map, "plugin.wasm", &respelling);
    let id = group.provider_ids().remove(0);
    assert_has(&provider.until("PluginLoaded", "LosesMachines"), &[&id, "is still serving"]);
    assert_eq!(group.running(), [id]);

    let force = format!("cloudplug.dev/force-sha256={}", sha256(&respelling));
    cloud.world().kubectl(&["annotate", "provider", &provider.name, &force]);
    provider.until_serving(&sha256(&respelling));
    until(|| cloud.world().events(&provider.name), |events| events.contains("Forced"));
}

#[test]
fn a_config_that_loses_a_group_with_nodes_is_refused() {
    let cloud = Simulated::new(Ovh);
    let (provider, group) = cloud.serve(1);
    provider.patch(json!({"config": {"pools": []}}));
    provider.until("PluginLoaded", "LosesMachines");
    group.increase(1).unwrap();
    group.until_size(2);
}

#[test]
fn a_narrowed_grant_applies_at_once_whatever_the_trial_says() {
    let cloud = Simulated::new(Ovh);
    let (provider, group) = cloud.serve(1);
    provider.patch(json!({"egress": []}));
    assert_has(&provider.until("Ready", "EgressDenied"), &["spec.egress", "/nodepool"]);
    provider.until("PluginLoaded", "TrialFailed");
    cloud.clear_calls();
    provider.let_refresh();
    assert!(cloud.calls().is_empty());
    assert_eq!(group.running(), group.provider_ids());
}

#[test]
fn a_plugin_may_be_gzipped_pinned_or_a_file() {
    let cloud = Simulated::new(Ovh);
    let (provider, _group) = cloud.serve(0);
    let (world, other, name) = (cloud.world(), relabelled("ovh", 1), unique("plugin"));
    world.put_plugin(&name, "plugin.wasm.gz", &gzip(&other));
    provider.patch(json!({"plugin": {"configMap": name, "sha256": sha256(&built("ovh"))}}));
    assert_has(&provider.until("PluginLoaded", "DigestMismatch"), &[&sha256(&other)]);
    provider.patch(json!({"plugin": {"sha256": sha256(&other)}}));
    provider.until_serving(&sha256(&other));

    std::fs::write(world.host.plugin_dir().join(&name), built("ovh")).unwrap();
    provider.patch(json!({"plugin": {"configMap": null, "sha256": null, "file": name}}));
    provider.until_serving(&sha256(&built("ovh")));
    let kept = "/api/v1/namespaces/cloudplug/configmaps?labelSelector=cloudplug.dev/kept-for";
    let owned = |map: &serde_json::Value| map["metadata"]["ownerReferences"][0]["name"] == *provider.name;
    until_eq(|| provider.object()["status"]["history"][0]["plugin"]["sha256"].clone(), sha256(&other));
    until_eq(|| world.list(kept).into_iter().filter(owned).count(), 2);
}

#[test]
fn each_gzipped_plugin_is_under_500_kib() {
    for name in crate::harness::plugins::PROVIDERS {
        assert!(gzip(&built(name)).len() < 500 << 10, "{name}");
    }
}

#[test]
fn a_force_that_was_not_needed_does_not_wave_through_a_later_mistake() {
    let cloud = Simulated::new(Ovh);
    let (provider, _group) = cloud.serve(1);
    let force = format!("cloudplug.dev/force-sha256={:.12}", sha256(&built("ovh")));
    cloud.world().kubectl(&["annotate", "provider", &provider.name, &force]);
    until(|| provider.object()["status"]["spentForce"].is_string(), |spent| *spent);
    provider.patch(json!({"config": {"pools": []}}));
    assert_has(&provider.until("PluginLoaded", "LosesMachines"), &["remove the spent annotation"]);
}
