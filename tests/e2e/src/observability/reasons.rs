//! The likeliest reasons why no Node comes or none goes, as `docs/troubleshooting.md` lists them. Each is caused,
//! and must then be the first finding of `cloudplug status`, with its fix. Those that last must raise an alert.

use std::sync::Arc;

use cloudplug_sim::{Effect, Fault, Ovh, Signal, Stage, Tencent, Vendor};
use serde_json::{Value, json};

use super::prometheus::{ALERTS, Prometheus};
use crate::draining::{node_names, run_pod};
use crate::harness::{Cloud, Group, Market, Provider, Simulated, World, until, until_eq};

const PAGE: &str = include_str!("../../../../docs/troubleshooting.md");

struct Site {
    world: Arc<World>,
    prometheus: Prometheus,
}

/// A finding's reason, words of its fix, and its alert.
type Expected<'a> = (&'a str, &'a str, Option<&'a str>);

impl Site {
    /// The alerts fire at once here. `alerts.test.yaml` checks how long each waits.
    fn new() -> Self {
        let world = World::without_host();
        world.host.start_with_flags(&["--leader-lease-duration=15s".into()]);
        let rules = ALERTS.lines().filter(|line| !line.trim_start().starts_with("for: "));
        let rules = Vec::from_iter(rules).join("\n").replace("> 1200", "> 0");
        Self { prometheus: Prometheus::scraping(&world, &rules), world }
    }

    #[track_caller]
    fn expect(&self, provider: Option<&Provider>, (reason, fix, alert): Expected) {
        assert!(PAGE.contains(&format!("`{reason}`")), "the manual lacks {reason}");
        let first_finding = || {
            if reason != "NoAutoscaler" {
                let _ = self.world.grpc.refresh();
            }
            let text = self
                .world
                .cloudplug(&Vec::from_iter(["status"].into_iter().chain(provider.map(|it| &*it.name))));
            let lines = Vec::from_iter(text.unwrap().lines().skip(1).take(2).map(str::to_owned));
            let own_fix = lines.get(1).filter(|line| line.starts_with("    Fix: "));
            lines[0].clone() + own_fix.map_or("", String::as_str)
        };
        until(first_finding, |lines| lines.contains(&format!(": {reason}: ")) && lines.contains(fix));
        if let Some(alert) = alert {
            let provider = provider.filter(|_| alert != "NoLeader").map_or("", |it| &it.name);
            let firing =
                format!("ALERTS{{alertstate='firing', alertname='Cloudplug{alert}', provider='{provider}'}}");
            until_eq(|| (self.prometheus.answers(&firing), &firing), (true, &firing));
        }
    }

    /// For a mistake in a new Provider.
    fn of_spec(&self, vendor: impl Vendor, expected: Expected, cause: impl FnOnce(&Simulated, &mut Value)) {
        let cloud = Simulated::within(&self.world, vendor);
        cloud.add(false, 0);
        let mut spec = cloud.spec();
        cause(&cloud, &mut spec);
        self.expect(Some(&Provider::create(&self.world, "p", spec)), expected);
    }

    /// For what befalls a healthy group of one Node.
    fn of_group(&self, expected: Expected, cause: impl FnOnce(&Simulated, &Provider, &Group)) {
        let cloud = Simulated::within(&self.world, Ovh);
        let (provider, group) = cloud.serve(1);
        cause(&cloud, &provider, &group);
        self.expect(Some(&provider), expected);
    }
}

/// As Cluster Autoscaler does: it asks, and drops the failed slot as soon as it sees it.
fn ask_and_give_up(group: &Group) {
    group.increase(1).unwrap();
    let (placeholder, _) = until(|| group.failed(), |failed| !failed.is_empty()).remove(0);
    group.delete_unregistered(&[&placeholder]).unwrap();
    group.until_size(1);
}

#[test]
fn a_mistake_in_the_set_up() {
    let site = Site::new();
    site.expect(None, ("NoProvider", "provider init", None));
    site.of_spec(Ovh, ("NoAutoscaler", "check its log", None), |_, _| ());
    site.of_spec(Ovh, ("PluginMissing", "plugin install", Some("PluginNotLoaded")), |_, spec| {
        spec["plugin"] = json!({"configMap": "absent"});
    });
    site.of_spec(Ovh, ("InvalidConfig", "correct spec.config", Some("PluginNotLoaded")), |_, spec| {
        spec["config"]["pool"] = json!("workers");
    });
    let no_secret = ("CredentialMissing", "kubectl -n cloudplug create secret", Some("ProviderNotReady"));
    site.of_spec(Ovh, no_secret, |_, spec| spec["egress"][0]["credential"]["secret"] = json!("absent"));
    site.of_spec(Ovh, ("Unauthorized", "check the keys", Some("ProviderNotReady")), |cloud, _| {
        cloud.expire_credentials()
    });
    site.of_spec(
        Ovh,
        ("EgressDenied", "check spec.config for a misspelling", Some("EgressDenied")),
        |_, spec| {
            let [endpoint, project, cluster] = ["endpoint", "projectId", "clusterId"]
                .map(|key| spec["config"][key].as_str().unwrap().to_owned());
            let url = format!("{endpoint}/cloud/project/{project}/kube/{cluster}/");
            spec["egress"] = json!([{"url": url, "credential": spec["egress"][0]["credential"]}]);
            spec["config"]["clusterId"] = json!(cluster + "x");
        },
    );
    site.of_spec(
        Tencent,
        ("GrantsMissing", "needs `RemoveInstances`; correct", Some("GrantsMissing")),
        |_, spec| {
            spec["egress"][0]["actions"] = json!(["Describe*", "Modify*", "Stop*", "RemoveInstance"]);
        },
    );
    let market = Market::kwok(&site.world);
    let _claim = market.claim(&["absent"], json!({}));
    site.expect(Some(&market.provider), ("NoOffering", "cloudplug catalog", Some("ClaimPending")));

    site.world.host.stop(Signal::KILL);
    site.expect(Some(&market.provider), ("NoHost", "check its pods", Some("NoLeader")));
}

#[test]
fn a_decision_of_the_operator_or_the_cloud() {
    let site = Site::new();
    site.of_group(("Paused", "spec.paused", Some("ProviderHeld")), |_, provider, _| {
        provider.patch(json!({"paused": true}))
    });
    site.of_group(("DryRun", "spec.dryRun", Some("ProviderHeld")), |_, provider, _| {
        provider.patch(json!({"dryRun": true}))
    });
    site.of_group(("Pinned", "remove it to autoscale", None), |_, _, group| group.scale(1));
    site.of_group(("AtMaximum", "spec.maxSize", Some("GroupAtMaximum")), |_, _, group| {
        group.patch(json!({"maxSize": 1}))
    });
    site.of_group(("BudgetReached", "raise the cap", Some("BudgetReached")), |_, provider, group| {
        provider.patch(json!({"budget": {"machines": 1}}));
        provider.until("WithinBudget", "WithinBudget");
        ask_and_give_up(group);
    });
    site.of_group(("Quota", "raise the quota", Some("QuotaReached")), |cloud, _, group| {
        cloud.use_up_quota();
        ask_and_give_up(group);
    });
    site.of_group(("InsufficientCapacity", "more instance types", Some("SoldOut")), |cloud, _, group| {
        cloud.sell_out();
        ask_and_give_up(group);
    });
    site.of_group(("Transient", "the cloud's status", Some("ProviderNotReady")), |cloud, _, _| {
        cloud.inject(Fault::reads(Effect::Status(500)));
    });
    site.of_group(("Frozen", "remove that cause", Some("GroupFrozen")), |cloud, _, group| {
        cloud.configure(&group.team, json!({"autoscale": true})).unwrap();
    });
    site.of_group(("Scaling", "boot log", Some("NodesMissing")), |cloud, _, group| {
        cloud.hold(Stage::Booting);
        group.increase(1).unwrap();
    });
    site.of_group(("DrainBlocked", "unprotect the pod", Some("DrainBlocked")), |cloud, _, group| {
        run_pod(cloud.world(), "bare", &node_names(cloud.world(), &group.team)[0], json!({}));
        group.scale(0);
    });
}
