//! The alerts and the dashboard, against Prometheus's own tools and a real host.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use cloudplug_sim::Aks;
use serde_json::{Value, json};

use super::prometheus::{ALERTS, Prometheus};
use crate::harness::plugins::{built, relabelled, sha256};
use crate::harness::{Cloud, Market, World, until, until_eq};
use crate::swaps::own_config_map;

const DASHBOARD: &str = include_str!("../../../../deploy/chart/files/dashboard.json");
const MANUAL: &str = include_str!("../../../../docs/reference/metrics.md");

fn rule_tests() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("alerts.test.yaml")
}

#[test]
fn each_alert_has_a_test_and_says_what_to_do() {
    let tests = std::fs::read_to_string(rule_tests()).unwrap();
    for rule in ALERTS.split("- alert: ").skip(1) {
        let alert = rule.lines().next().unwrap();
        assert!(tests.contains(alert) && rule.contains("description: "), "{alert}");
    }
}

#[test]
#[cfg_attr(not(has = "promtool"), ignore = "needs promtool")]
fn each_alert_fires_when_it_should() {
    let output = Command::new("promtool").args(["test", "rules"]).arg(rule_tests()).output().unwrap();
    let printed = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&printed));
}

/// As Grafana would send them for one Provider, with the selector of its variable.
fn dashboard_queries(provider: &str) -> Vec<String> {
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row");
    let queries =
        panels.flat_map(|panel| panel["targets"].as_array().unwrap()).map(|it| it["expr"].as_str().unwrap());
    let variable = dashboard["templating"]["list"][1]["query"].as_str().unwrap();
    let selector = variable.strip_prefix("label_values(").unwrap().strip_suffix(", provider)").unwrap();
    let fill = |query: &str| query.replace("$provider", provider).replace("$__rate_interval", "10m");
    queries.chain([selector]).map(fill).collect()
}

/// Every series that the rules select, with its label matchers.
fn alert_selectors() -> BTreeSet<&'static str> {
    let selector = |(at, _)| {
        let rest: &str = &ALERTS[at..];
        let end = rest.find(|c: char| !c.is_ascii_lowercase() && c != '_').unwrap();
        // A healthy host has no crashes to count.
        let matched = rest[end..].starts_with('{') && !rest.starts_with("cloudplug_plugin_calls_total");
        if matched { &rest[..=rest.find('}').unwrap()] } else { &rest[..end] }
    };
    ALERTS.match_indices("cloudplug_").map(selector).collect()
}

#[test]
fn every_query_of_the_dashboard_and_the_alerts_finds_data_and_every_metric_is_explained() {
    let world = World::exclusive();
    let prometheus = Prometheus::scraping(&world, ALERTS);
    let market = Market::new(&world, Aks);
    let (provider, cloud) = (&market.provider, market.sim());
    let group = cloud.served(provider, &cloud.groups()[0].spec.name);
    let config_map = own_config_map(provider, "aks");
    let claim = market.claim(&[&market.small], json!({}));
    world.grpc.refresh().unwrap();
    group.increase(1).unwrap();
    // A rate needs a series to grow after it was first scraped.
    until_eq(|| prometheus.answers("cloudplug_grpc_request_seconds_count"), true);
    group.increase(1).unwrap();
    group.until_size(2);
    claim.until_ready();

    world.put_plugin(&config_map, "plugin.wasm", &built("aks")[..5000]);
    provider.until("PluginLoaded", "Damaged");
    provider.let_refresh();
    assert_eq!(
        ["swaps_refused_total", "plugin_loaded"].map(|name| provider.metric(&format!("cloudplug_{name}"))),
        [1.0, 0.0]
    );
    world.put_plugin(&config_map, "plugin.wasm", &relabelled("aks", 1));
    provider.until_serving(&sha256(&relabelled("aks", 1)));

    let mut queries = dashboard_queries(&provider.name);
    queries.extend(alert_selectors().into_iter().map(str::to_owned));
    for (query, value) in
        [("claims{state='Ready'}", 1), ("ready_machines", 2), ("swaps_total", 1), ("plugin_loaded", 1)]
    {
        queries.push(format!("cloudplug_{query} == {value}"));
    }
    until(|| Vec::from_iter(queries.iter().filter(|query| !prometheus.answers(query))), Vec::is_empty);

    let (_, exposed) = world.host.get("/metrics").unwrap();
    let named = |mark| {
        BTreeSet::from_iter(exposed.lines().filter_map(|line| line.strip_prefix(mark)?.split(' ').next()))
    };
    assert_eq!(named("# TYPE cloudplug_"), named("# HELP cloudplug_"));
    let documented = MANUAL.lines().filter_map(|line| line.strip_prefix("| `cloudplug_")?.split('`').next());
    assert_eq!(named("# TYPE cloudplug_"), documented.collect());
}

#[test]
#[cfg_attr(not(has = "promtool"), ignore = "needs promtool")]
fn the_metrics_follow_the_conventions_of_prometheus() {
    let world = World::shared();
    let market = Market::new(&world, Aks);
    let group = market.sim().served(&market.provider, &market.sim().groups()[0].spec.name);
    let claim = market.claim(&[&market.small], json!({}));
    group.increase(1).unwrap();
    group.until_size(1);
    claim.until_ready();

    let file = world.plane.dir().join("metrics.txt");
    std::fs::write(&file, world.host.get("/metrics").unwrap().1).unwrap();
    let mut lint = Command::new("promtool");
    let output = lint.args(["check", "metrics"]).stdin(std::fs::File::open(file).unwrap()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
