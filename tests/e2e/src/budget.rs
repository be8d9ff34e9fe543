//! A Provider's caps hold across its front ends, and its cost shows wherever an operator looks.

use cloudplug_sim::{Aks, Stage};
use serde_json::{Value, json};

use crate::harness::{Cloud, Karpenter, Kwok, Market, NodePool, World, assert_has, until, until_eq};

#[test]
fn a_cap_counts_groups_claims_and_what_is_on_order_and_deletes_nothing() {
    let market = Market::with(&World::shared(), Aks, |spec| spec["budget"] = json!({"machines": 3}));
    let (provider, cloud) = (&market.provider, market.sim());
    let group = cloud.served(provider, &cloud.groups()[0].spec.name);
    cloud.hold(Stage::Provisioning);
    group.increase(2).unwrap();
    let claims = [(); 2].map(|()| market.claim(&[&market.small], json!({})));
    assert_has(&provider.until("WithinBudget", "BudgetReached"), &["3 machine(s)", "raise the cap"]);
    cloud.release(Stage::Provisioning);
    group.until_size(2);
    let reasons = || claims.each_ref().map(|claim| claim.object()["status"]["conditions"].to_string());
    until(reasons, |all| {
        ["BudgetExceeded", "ready for pods"].iter().all(|word| all.iter().any(|it| it.contains(word)))
    });

    // Cluster Autoscaler sees a shortage, and so tries another group.
    group.increase(1).unwrap();
    let (placeholder, error) = until(|| group.failed(), |failed| !failed.is_empty()).remove(0);
    assert_eq!((&*error.code, error.class), ("BudgetExceeded", cloud.shortage_class()));
    group.delete_unregistered(&[&placeholder]).unwrap();

    provider.patch(json!({"budget": {"machines": 1}}));
    assert_has(
        &provider.until("WithinBudget", "OverBudget"),
        &["spec.budget.machines", "Nothing is deleted"],
    );
    provider.let_refresh();
    assert_eq!((cloud.totals().created, cloud.machines().len()), (3, 3));

    provider.patch(json!({"budget": {"machines": 4}}));
    claims.iter().for_each(|claim| drop(claim.until_ready()));
    cloud.assert_bought(4);
}

#[test]
fn a_group_costs_only_what_the_budget_has_let_it_buy() {
    let cloud = Kwok::within(&World::shared());
    let team = cloud.add(false, 0);
    let provider = cloud.provider();
    provider.patch(json!({"budget": {"machines": 2}}));
    provider.until("WithinBudget", "WithinBudget");
    let group = cloud.served(&provider, &team);
    group.scale(5);
    provider.until("WithinBudget", "BudgetReached");
    let figures = || ["replicas", "ready", "hourlyCost"].map(|field| group.object()["status"][field].take());
    until_eq(figures, [json!(5), json!(2), json!(0.5)]);
    until_eq(|| provider.object()["status"]["usage"]["hourlyCost"].take(), json!(0.5));
}

#[test]
fn cost_shows_for_a_provider_a_group_and_a_claim() {
    let market = Market::kwok(&World::shared());
    let (world, provider) = (&market.world, &market.provider);
    let claim = market.claim(&[&market.gpu], json!({}));
    let group = market.template_group();
    group.scale(3);
    group.until_size(3);
    claim.until_ready();
    let usage = json!({"machines": 4, "cpus": 14, "gpus": 1, "hourlyCost": 2.3, "unpriced": 0});
    until_eq(|| provider.object()["status"]["usage"].clone(), usage);

    for (kind, name, cost) in [
        ("provider", &provider.name, "2.3"),
        ("nodegroup", &group.name, "0.3"),
        ("nodeclaim", &claim.name, "2"),
    ] {
        let table = until(
            || world.kubectl(&["get", kind, name]),
            |table| table.split_whitespace().any(|cell| cell == cost),
        );
        assert_has(&table, &["COST/H"]);
    }
    let metrics = || {
        ["hourly_cost", "group_hourly_cost", "claim_hourly_cost"]
            .map(|name| provider.metric(&format!("cloudplug_{name}")))
    };
    until_eq(metrics, [2.3, 0.3, 2.0]);
    assert_has(
        &world.cloudplug(&["status", &provider.name]).unwrap(),
        &["Hourly cost (USD)", " 2.3\n", " 0.3\n", " 2\n"],
    );
}

#[test]
fn machines_with_no_price_are_counted_apart() {
    let cloud = Kwok::within(&World::shared());
    let team = cloud.add(false, 2);
    let mut templates = cloud.templates();
    templates["items"][0]["metadata"]["annotations"]
        .as_object_mut()
        .unwrap()
        .remove("cloudplug.dev/hourly-price");
    cloud.put_templates(&templates);
    let provider = cloud.provider();
    let group = cloud.served(&provider, &team);
    group.until_size(2);
    let status = group.object()["status"].take();
    assert_eq!((&status["hourlyCost"], &status["unpriced"]), (&Value::Null, &json!(2)));
    until(
        || cloud.world().cloudplug(&["status", &provider.name]).unwrap(),
        |text| text.matches("  2 unpriced").count() == 2,
    );
}

#[test]
fn karpenter_goes_to_a_dearer_cloud_when_the_cheaper_is_at_its_cap() {
    let world = World::exclusive();
    let (cheap, dear) = (Market::kwok(&world), Market::kwok(&world));
    cheap.provider.patch(json!({"budget": {"hourlyCost": 0.15}}));
    dear.provider.patch(json!({"exchangeRate": {"currency": "USD", "rate": 10}}));
    let _karpenter = Karpenter::start(&world, &[]);
    let pools = [&cheap, &dear].map(|market| NodePool::create(market, "web"));
    world.kubectl(&[
        "patch",
        "nodepool",
        &pools[0].name,
        "--type=merge",
        r#"--patch={"spec": {"weight": 10}}"#,
    ]);
    pools.iter().for_each(|pool| drop(pool.until("Ready", "Ready")));
    world.deploy("web", 3);
    world.until_running("web", 3);
    assert_eq!((cheap.machines(), dear.machines()), (1, 2));
}
