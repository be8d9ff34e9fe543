//! A dry run changes nothing, and records what it would have done.

use cloudplug_sim::{Ovh, Signal};
use serde_json::json;

use crate::draining::{node_names, run_pod};
use crate::harness::{Cloud, Market, World, assert_has, until, until_eq};

#[test]
fn it_records_an_increase_a_shrink_a_group_and_a_claim_and_does_them_when_it_ends() {
    let world = World::exclusive();
    let market = Market::with(&world, Ovh, |spec| {
        spec["dryRun"] = json!(true);
        spec["config"].as_object_mut().unwrap().remove("pools");
    });
    let (provider, cloud) = (&market.provider, market.sim());
    let [autoscaled, pinned] = [1, 2].map(|size| cloud.served(provider, &cloud.add(false, size)));
    pinned.until_size(2);
    let [busy, empty] = node_names(&world, &pinned.team).try_into().unwrap();
    run_pod(&world, "app", &busy, json!({}));

    assert_has(autoscaled.increase(3).unwrap_err().message(), &["dry run"]);
    assert_has(&autoscaled.until("DryRun", "WouldScaleUp"), &["from 1 to 4", &market.small]);
    let old = node_names(&world, &autoscaled.team).remove(0);
    world.kubectl(&["annotate", "node", &old, "cloudplug.dev/replace=true"]);
    assert_has(&autoscaled.until("Replaced", "DryRun"), &["would replace 1", &old]);
    world.kubectl(&["annotate", "node", &old, "cloudplug.dev/replace-"]);
    pinned.scale(1);
    assert_has(&pinned.until("DryRun", "WouldShrink"), &[&format!("remove {empty}")]);
    let (claim, new_group) = (market.claim(&[&market.large], json!({})), market.template_group());
    until(
        || claim.until("Launched", "DryRun"),
        |plan| plan.contains(&market.large) && plan.contains(" an hour"),
    );
    assert_has(&new_group.until("Ready", "DryRun"), &["would make the group"]);

    world.host.stop(Signal::KILL);
    world.host.start();
    provider.let_refresh();
    let status = || world.cloudplug(&["status"]).unwrap();
    let plans = ["would grow from 1 to 4", &format!("remove {empty}"), "would buy", "would make the group"];
    until(status, |text| {
        text.split_once("would have done").is_some_and(|(_, rest)| plans.iter().all(|it| rest.contains(it)))
    });
    assert!(cloud.writes().is_empty() && !pinned.taints().iter().any(|key| key.contains("draining")));

    provider.patch(json!({"dryRun": false}));
    claim.until_ready();
    pinned.until_size(1);
    assert_eq!((node_names(&world, &pinned.team), autoscaled.target()), (vec![busy], 1));
    until_eq(|| status().contains("would have done"), false);
}
