use cloudplug_plugin_tencent::Tencent;
use cloudplug_sdk::http::Response;
use cloudplug_sdk::{Catalog, FailureKind, Groups, MachineState, Placement, Plugin};
use cloudplug_sim::tencent::{ZONES, switch};
use cloudplug_sim::{GroupSpec, Stage};
use serde_json::json;

use crate::rig::{Rig, values};

const ENI: [&str; 3] = ["pods", "tke.cloud.tencent.com/eni-ip", "tke.cloud.tencent.com/direct-eni"];

fn rig() -> Rig<Tencent> {
    Rig::new(cloudplug_sim::Tencent)
}

#[test]
fn a_missing_setting_is_named() {
    let rig = rig();
    rig.host.set_config(json!({"region": "ap-guangzhou", "clusterId": "cls-1a2b3c4d"}));
    assert!(Tencent::probe().unwrap_err().message.contains("regionLabel"));
}

#[test]
fn one_group_is_read_without_listing_every_pool_unless_its_pool_does_not_answer() {
    let rig = rig();
    let group = rig.add(rig.small(0), json!({}));
    let whole_listings = || {
        rig.clear_calls();
        assert_eq!(Tencent::get_group(&group.id).as_ref(), Ok(&group));
        let calls =
            rig.calls().into_iter().filter(|it| it.action.as_deref() == Some("DescribeClusterNodePools"));
        calls.filter(|call| !call.body.contains("NodePoolsId")).count()
    };
    assert_eq!(whole_listings(), 0);
    let refusal = json!({"Error": {"Code": "InvalidParameter", "Message": "no"}});
    for answer in [json!({"NodePoolSet": [], "TotalCount": 0}), refusal] {
        let answer = Response::of(200, json!({"Response": answer}));
        rig.host.handle(move |request| {
            (request.json()["Filters"][0]["Name"] == "NodePoolsId").then(|| Ok(answer.clone()))
        });
        assert_eq!(whole_listings(), 1);
    }
}

#[test]
fn errors_inside_http_200_are_classified_by_their_whole_code() {
    let rig = rig();
    rig.add(rig.small(0), json!({}));
    let cases = [
        ("ResourceInsufficient.SpecifiedInstanceType", "", FailureKind::InsufficientCapacity),
        ("ResourceInsufficient.AutoScalingGroupAboveMaxSize", "", FailureKind::Invalid),
        ("InternalError.CvmCommon", "CVM_COMMON_ERROR[LimitExceeded.SpotQuota:no:1]", FailureKind::Quota),
        ("InternalError.ClusterNotFound", "", FailureKind::Invalid),
        ("RequestLimitExceeded.UinLimitExceeded", "", FailureKind::Throttled),
        ("InternalError", "", FailureKind::Transient),
    ];
    for (code, message, kind) in cases {
        rig.edit("ModifyDesiredCapacity", move |answer| {
            answer["Response"]["Error"] = json!({"Code": code, "Message": message})
        });
        let failure = rig.resize(rig.workers().target_size + 1).unwrap_err();
        assert_eq!((failure.kind, failure.request_id.is_some()), (kind, true), "{code}");
    }
}

#[test]
fn a_configured_group_stays_listed_when_it_is_lost_and_a_missing_target_is_not_zero() {
    let rig = rig();
    let older = rig.add(rig.small(1), json!({}));
    rig.configure("workers", json!({"withoutPool": true})).unwrap();
    assert_eq!(rig.listed("workers"), None);
    rig.set_config(json!({"groups": [older.id, "asg-00000000"]}));
    let [lost, _] = Tencent::list_groups().unwrap().try_into().unwrap();
    assert!(lost.frozen.is_some() && Tencent::list_members(&lost).is_err());
    Tencent::probe().unwrap();
    rig.resize(2).unwrap();

    rig.edit("DescribeAutoScalingGroups", |answer| {
        answer["Response"]["AutoScalingGroupSet"][0]["DesiredCapacity"] = json!(null)
    });
    assert!(Tencent::get_group(&older.id).unwrap_err().message.contains("DesiredCapacity"));
}

#[test]
fn a_group_that_would_not_follow_us_is_frozen() {
    for settings in
        [json!({"autoScaling": true}), json!({"disabled": true}), json!({"fault": "SUBNET_ABNORMAL"})]
    {
        let rig = rig();
        assert!(rig.add(rig.small(1), settings).frozen.is_some());
        assert!(rig.resize(2).is_err() && rig.remove(&rig.members()).is_err() && rig.writes().is_empty());
    }
}

#[test]
fn members_have_states_and_a_provider_id_once_they_are_placed() {
    let rig = rig();
    rig.add(rig.small(2), json!({"secondZone": true}));
    rig.hold(Stage::Deleting);
    rig.hold(Stage::Provisioning);
    Tencent::remove_members(&rig.workers(), &rig.members()[..1]).unwrap();
    Tencent::resize(&rig.workers(), 2).unwrap();
    let [leaving, staying, coming] = rig.members().try_into().unwrap();
    assert_eq!(staying.provider_id, Some(format!("qcloud:///100006/{}", staying.id)));
    assert_eq!(
        (leaving.state, coming.state, coming.provider_id),
        (MachineState::Deleting, MachineState::Creating, None)
    );
    assert_eq!(rig.remove(&[staying]).unwrap_err().kind, FailureKind::Conflict);
}

#[test]
fn removing_nothing_makes_no_call_and_a_large_removal_goes_in_turns() {
    let rig = rig();
    rig.switch_on(switch::SMALL_BATCHES);
    let group = rig.add(rig.small(30), json!({}));
    rig.clear_calls();
    Tencent::remove_members(&group, &[]).unwrap();
    assert!(rig.calls().is_empty());
    assert_eq!(rig.remove(&rig.members()).unwrap_err().code, "RemovalIncomplete");
    rig.remove(&rig.members()).unwrap();
    assert_eq!((rig.workers().target_size, rig.totals().victims), (0, 0));
}

#[test]
fn a_wake_up_group_stops_its_machines_free_of_charge_and_wakes_them() {
    let rig = rig();
    rig.add(rig.small(1), json!({"wakeUp": true}));
    let members = rig.members();
    rig.remove(&members).unwrap();
    let [stop] = rig.writes().try_into().unwrap();
    assert!(stop.action.unwrap() == "StopAutoScalingInstances" && stop.body.contains("STOP_CHARGING"));
    assert_eq!(rig.members(), []);
    rig.resize(1).unwrap();
    assert_eq!(rig.members(), members);
}

#[test]
fn a_template_has_both_zone_spellings_and_a_taint_without_a_value() {
    let rig = rig();
    let spec =
        rig.small(0).label("team", "a").label("kubernetes.io/os", "other").taint("only", "", "NoSchedule");
    let group = rig.add(spec, json!({"spot": true}));
    assert_eq!(group.placement, Some(Placement::spot("S5.MEDIUM8", Some(ZONES[0].name.into()))));
    let shape = rig.template();
    let zones = [
        "topology.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/zone",
        "topology.com.tencent.cloud.csi.cbs/zone",
    ];
    assert_eq!(values(&shape.labels, zones), ["100003", "100003", "ap-guangzhou-3"]);
    let keys = [
        "team",
        "kubernetes.io/os",
        "topology.kubernetes.io/region",
        "cloud.tencent.com/auto-scaling-group-id",
    ];
    assert_eq!(values(&shape.labels, keys), ["a", "linux", "gz", &group.id]);
    assert_eq!((values(&shape.capacity, ENI), &*shape.taints[0].key), (["61", "-", "-"], "only"));

    rig.configure("workers", json!({"noSubnet": true})).unwrap();
    assert_ne!(rig.workers().extra, group.extra);
    assert!(Tencent::template(&group).unwrap_err().message.contains("no subnet"));
    rig.resize(1).unwrap();
}

#[test]
fn eni_resources_come_with_vpc_cni_and_only_above_zero() {
    let rig = rig();
    rig.switch_on(switch::VPC_CNI);
    let eni = |name: &str, instance_type| {
        let group = rig.add(GroupSpec::new(name, instance_type), json!({}));
        Tencent::template(&group).map(|shape| values(&shape.capacity, ENI).join(" "))
    };
    assert_eq!(eni("a", "S5.8XLARGE128").unwrap(), "203 203 19");
    assert_eq!(eni("b", "S5.MEDIUM8").unwrap(), "61 9 -");
    assert_eq!(eni("c", "S5.SMALL2").unwrap(), "110 - -");
    rig.edit("DescribeVpcCniPodLimits", |answer| {
        answer["Response"]["PodLimitsInstanceSet"][0]["PodLimits"] = json!(null)
    });
    assert_eq!(eni("d", "S5.MEDIUM8").unwrap_err().code, "NoPodLimits");
}

#[test]
fn gpus_have_vcuda_resources_by_the_card_or_the_slice() {
    let rig = rig();
    let gpus = |name| {
        let found =
            Tencent::list_instance_types("{}").unwrap().into_iter().find(|it| it.name == name).unwrap();
        values(
            &found.shape.capacity,
            ["nvidia.com/gpu", "tencent.com/vcuda-core", "tencent.com/vcuda-memory"],
        )
        .join(" ")
    };
    assert_eq!(
        [gpus("GN7.2XLARGE32"), gpus("GN7vw.LARGE16"), gpus("S5.MEDIUM8")],
        ["1 100 64", "1 25 16", "- - -"]
    );
    rig.set_config(json!({"vcuda": false}));
    assert_eq!(gpus("GN7.2XLARGE32"), "1 - -");
}

#[test]
fn the_catalog_has_discounted_prices_stock_and_configured_arm_families() {
    let rig = rig();
    rig.set_config(json!({"armFamilies": ["SR1"]}));
    let arm =
        Tencent::list_instance_types("{}").unwrap().into_iter().find(|it| it.name == "SR1.LARGE16").unwrap();
    assert_eq!(values(&arm.shape.labels, ["kubernetes.io/arch"]), ["arm64"]);

    let offerings = Tencent::list_offerings("{}").unwrap();
    let seen = |placement| {
        offerings.iter().find(|it| it.placement == placement).map(|it| (it.available, it.hourly_price))
    };
    let zone = |index: usize| Some(ZONES[index].name.into());
    assert_eq!(seen(Placement::spot("S5.MEDIUM8", zone(0))), Some((true, Some(0.125))));
    assert_eq!(seen(Placement::spot("S5.MEDIUM8", zone(1))), Some((false, Some(0.125))));
    assert_eq!(seen(Placement::on_demand("S5.SMALL2", zone(0))), Some((true, None)));
    assert_eq!(Tencent::list_offerings(r#"{"zones": ["ap-other-1"]}"#).unwrap_err().code, "UnknownZone");
}
