//! What a cloud sells, as `cloudplug catalog`, a NodeClass and Cluster Autoscaler see it.

use cloudplug_externalgrpc::proto::{self, Empty, kubernetes};
use cloudplug_sim::{Aks, Ecs, Effect, Fault, Ovh, Tencent};
use prost::Message;
use prost_types::Timestamp;
use serde_json::{Value, json};

use crate::harness::{Cloud, Condition, Group, Kwok, Provider, Simulated, World, assert_has, unique, until};

fn offerings(provider: &Provider, flags: &[&str]) -> Vec<Value> {
    let printed = provider.world.cloudplug(&[&["catalog", &provider.name, "--output=json"], flags].concat());
    let catalog: Value = printed.map_or(Value::Null, |json| serde_json::from_str(&json).unwrap());
    catalog["offerings"].as_array().cloned().unwrap_or_default()
}

fn hours(count: i64) -> (Option<Timestamp>, Option<Timestamp>) {
    (Some(Timestamp::default()), Some(Timestamp { seconds: count * 3600, nanos: 0 }))
}

fn price_of_two_hours(group: &Group) -> Result<f64, String> {
    let template = group.template().unwrap().metadata.unwrap();
    let node =
        proto::FullNode { labels: template.labels, annotations: template.annotations, ..Default::default() };
    let (start, end) = hours(2);
    let request = proto::NodePriceRequest { node: node.encode_to_vec(), start, end, ..Default::default() };
    let answer = group.grpc.call(async |client| client.pricing_node_price(request).await);
    answer.map(|answer| answer.price).map_err(|status| status.message().to_owned())
}

#[test]
fn every_cloud_prices_its_nodes_and_other_currencies_need_a_rate() {
    let world = World::exclusive();
    let clouds: [(&dyn Cloud, f64, _); 5] = [
        (&Simulated::within(&world, Aks), 0.096, None),
        (&Kwok::within(&world), 0.25, None),
        (&Simulated::within(&world, Ecs), 0.52, Some(("CNY", 0.125))),
        (&Simulated::within(&world, Ovh), 0.0465, Some(("EUR", 2.0))),
        (&Simulated::within(&world, Tencent), 0.5, Some(("CNY", 0.125))),
    ];
    let mut served = Vec::new();
    for (cloud, hourly, exchange) in clouds {
        let (provider, group) = cloud.serve(0);
        until(|| offerings(&provider, &[]), |all| all.iter().any(|it| it["hourlyPrice"] == hourly));
        if let Some((currency, rate)) = exchange {
            assert_has(&provider.until("PricesComparable", "NoExchangeRate"), &[currency, "{currency: USD"]);
            assert_eq!(price_of_two_hours(&group), Ok(2e15));
            provider.patch(json!({"exchangeRate": {"currency": "USD", "rate": rate}}));
            provider.until("Ready", "Ready");
            assert_eq!(Condition::of(&provider.object(), "PricesComparable"), Condition::default());
        }
        assert_eq!(price_of_two_hours(&group), Ok(2.0 * hourly * exchange.map_or(1.0, |(_, rate)| rate)));
        served.push(provider);
    }
}

#[test]
fn a_pod_costs_its_share_of_a_node_and_the_gpu_label_is_the_clouds() {
    let world = World::exclusive();
    let cloud = Simulated::within(&world, Aks);
    let (provider, _group) = cloud.serve(0);
    provider.until("CatalogReady", "Ready");

    let requests = [("cpu".to_owned(), kubernetes::Quantity { text: "500m".into() })].into();
    let container = kubernetes::Container { resources: Some(kubernetes::ResourceRequirements { requests }) };
    let pod = kubernetes::Pod { spec: Some(kubernetes::PodSpec { containers: vec![container] }) };
    let (kube_start, kube_end) = hours(1);
    let request =
        proto::PodPriceRequest { kube_pod: pod.encode_to_vec(), kube_start, kube_end, ..Default::default() };
    assert_eq!(world.grpc.call(async |client| client.pricing_pod_price(request).await).unwrap().price, 0.024);

    let label = world.grpc.call(async |client| client.gpu_label(Empty {}).await).unwrap().label;
    let types =
        world.grpc.call(async |client| client.get_available_gpu_types(Empty {}).await).unwrap().gpu_types;
    assert_eq!(
        (&*label, Vec::from_iter(types.keys())),
        ("kubernetes.azure.com/accelerator", vec![&"nvidia".into()])
    );
}

#[test]
fn the_table_is_filtered_and_sorted_by_price() {
    let cloud = Simulated::new(Aks);
    let (provider, _group) = cloud.serve(0);
    provider.until("CatalogReady", "Ready");
    let names = |flags: &[&str]| -> Vec<_> {
        let flags = [flags, &["--zone=1", "--capacity-type=on-demand"]].concat();
        offerings(&provider, &flags)
            .iter()
            .map(|it| it["instanceType"].as_str().unwrap().to_owned())
            .collect()
    };
    assert_eq!(names(&["--gpu"]), ["Standard_NC4as_T4_v3", "Standard_NC48ads_A100_v4"]);
    assert_eq!(names(&["--cpu=8", "--memory=100Gi", "--gpu=0"]), ["Standard_M8ms", "Standard_NP10s"]);
    assert_eq!(names(&["--cpu=8", "--memory=100Gi", "--gpu=0", "--available"]), ["Standard_NP10s"]);

    let table = cloud.world().cloudplug(&["catalog", &provider.name]).unwrap();
    assert_has(table.lines().next().unwrap(), &["TYPE", "USD/HOUR"]);
    assert_has(table.lines().nth(1).unwrap(), &["Standard_D2s_v5", "8.0Gi", "spot"]);
    assert_has(&cloud.world().cloudplug(&["catalog", "none"]).unwrap_err(), &["Provider none"]);
    assert_has(&cloud.world().cloudplug(&["catalog", "none", "--memory=16"]).unwrap_err(), &["16Gi"]);
}

#[test]
fn a_failed_refresh_keeps_the_last_copy_and_a_stock_out_is_overlaid() {
    let cloud = Simulated::new(Tencent);
    let (provider, group) = cloud.serve(0);
    let before = until(|| offerings(&provider, &[]), |all| !all.is_empty());
    cloud.inject(Fault::reads(Effect::Status(500)).action("DescribeZoneInstanceConfigInfos"));
    until(
        || Condition::of(&provider.object(), "CatalogReady"),
        |ready| ready.message.contains("InternalError"),
    );
    assert_eq!(offerings(&provider, &[]), before);

    cloud.sell_out();
    group.increase(1).unwrap();
    let short = || offerings(&provider, &[]).into_iter().find(|it| it["shortage"].is_string());
    let short = until(short, Option::is_some).unwrap();
    assert_eq!(
        (&short["instanceType"], &short["available"]),
        (&json!(cloud.instance_types().small), &json!(false))
    );
}

#[test]
fn a_node_class_has_a_catalog_of_its_own() {
    let cloud = Simulated::new(Ecs);
    let (provider, _group) = cloud.serve(0);
    let (world, class) = (cloud.world(), unique("class"));
    let object = || world.get(&format!("/apis/cloudplug.dev/v1alpha1/nodeclasses/{class}"));
    let apply = |parameters| {
        world.try_apply("NodeClass", &class, json!({"provider": provider.name, "parameters": parameters}))
    };

    apply(json!({"family": "ecs.r7"})).unwrap();
    until(
        || Condition::of(&object(), "Ready"),
        |ready| ready.status == "False" && ready.message.contains("family"),
    );
    apply(json!({"families": ["ecs.r7"]})).unwrap();
    Condition::until(object, "Ready", "Ready");
    let own = offerings(&provider, &["--class", &class]);
    assert!(
        !own.is_empty() && own.iter().all(|it| it["instanceType"].as_str().unwrap().starts_with("ecs.r7."))
    );
}
