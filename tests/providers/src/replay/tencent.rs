//! The vendor's own answers. They are separate examples, so their IDs are replaced to describe one cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use cloudplug_model::{Cloud, FailureKind, Launch, MachineState, Placement, Progress};
use cloudplug_plugin_tencent::Tencent;
use cloudplug_sdk::{Catalog, Machines};
use cloudplug_sim::tencent::switch;
use serde_json::{Value, json};

use super::{Replay, is_call, recorded, response};
use crate::rig::Rig;

const GROUP: &str = "asg-pts6qcgp";
const MEMBER: &str = "ins-1fswxz1m";
const MACHINE: &str = "ins-xlsyru2j";

const READS: [&str; 15] = [
    "DescribeAutoScalingActivities",
    "DescribeAutoScalingGroupLastActivities",
    "DescribeAutoScalingGroups",
    "DescribeAutoScalingInstances",
    "DescribeClusterAsGroups",
    "DescribeClusterInstances",
    "DescribeClusterNodePools",
    "DescribeClusters",
    "DescribeInstanceTypeConfigs",
    "DescribeInstances",
    "DescribeLaunchConfigurations",
    "DescribeSubnets",
    "DescribeVpcCniPodLimits",
    "DescribeZoneInstanceConfigInfos",
    "DescribeZones",
];
const WRITES: [&str; 6] = [
    "CreateClusterInstances",
    "DeleteClusterInstances",
    "ModifyDesiredCapacity",
    "RemoveInstances",
    "StopAutoScalingInstances",
    "TerminateInstances",
];
const JOINS: [(&str, &str); 9] = [
    ("asg-e55paxnt", GROUP),
    ("asg-4o61gsxi", GROUP),
    ("asg-2umy3jbd", GROUP),
    ("asg-2wds9k9p", GROUP),
    ("asc-fa28v4in", "asc-mo1woym9"),
    ("subnet-bthucmmy", "subnet-6qqolfi7"),
    ("S3.MEDIUM4", "S6.LARGE8"),
    ("\"ap-guangzhou\"", "\"ap-guangzhou-3\""),
    ("ap-guangzhou-6", "ap-guangzhou-3"),
];

/// The action's example, joined to the others and with these further replacements.
fn example(action: &str, changes: &[(&str, &str)]) -> Value {
    let text = recorded(&format!("tencent/{action}.json")).to_string();
    let text = JOINS.iter().fold(text, |text, (from, to)| text.replace(from, to));
    let text = changes.iter().fold(text, |text, (from, to)| {
        assert!(text.contains(from), "{action} has no {from}");
        text.replace(from, to)
    });
    serde_json::from_str(&text).unwrap()
}

impl Replay {
    fn tencent_answers(&self, action: &'static str, changes: &[(&str, &str)]) {
        self.answer(action, 200, example(action, changes));
    }

    fn tencent_last_write(&self, action: &str) -> Value {
        let request = self.writes().pop().unwrap();
        assert!(is_call(&request, action), "{:?}", request.headers);
        serde_json::from_slice(&request.body).unwrap()
    }
}

async fn start(names: &[(&str, &str)]) -> (Arc<dyn Cloud>, Arc<Replay>) {
    let (cloud, replay) = Replay::start("tencent", names).await;
    READS.iter().chain(&WRITES).for_each(|action| replay.tencent_answers(action, &[]));
    // The example of TKE's own list of instance types has no list.
    replay.route(|request| {
        let is_native = request.url.contains("//tke.") && is_call(request, "DescribeZoneInstanceConfigInfos");
        is_native.then(|| response(200, &json!({"Response": {"RequestId": "1"}})))
    });
    (cloud, replay)
}

fn token(progress: Progress) -> String {
    match progress {
        Progress::Pending(operation) => operation.token,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
#[cfg_attr(not(has = "recordings"), ignore = "needs the vendors' recordings")]
async fn a_group_its_members_and_its_template_are_read() {
    let (cloud, _) = start(&[]).await;
    assert_eq!(cloud.probe().await.unwrap().write_blockers, []);
    let [group] = cloud.list_groups().await.unwrap().try_into().unwrap();
    assert_eq!((&*group.id, group.min_size, group.max_size, group.target_size), (GROUP, Some(0), Some(1), 0));
    assert_eq!((&group.frozen, group.busy, &group.placement), (&None, false, &Some(placement("S6.LARGE8"))));
    assert_eq!(cloud.get_group(GROUP).await.unwrap(), group);

    let [member] = cloud.list_members(&group).await.unwrap().try_into().unwrap();
    assert_eq!(member.provider_id, Some(format!("qcloud:///100003/{MEMBER}")));
    assert_eq!(member.state, MachineState::Running);

    let shape = cloud.template(&group).await.unwrap();
    for (resource, amount) in [("cpu", "4"), ("memory", "8Gi"), ("pods", "61"), ("ephemeral-storage", "50Gi")]
    {
        assert_eq!(shape.capacity[resource], amount.parse().unwrap(), "{resource}");
    }
    let labels = ["kubernetes.io/arch", "topology.kubernetes.io/zone", "tke.cloud.tencent.com/nodepool-id"];
    assert_eq!(labels.map(|key| &*shape.labels[key]), ["amd64", "100003", "np-e55paxnt"]);
}

fn placement(instance_type: &str) -> Placement {
    Placement {
        instance_type: instance_type.into(),
        zone: Some("ap-guangzhou-3".into()),
        capacity_type: "on-demand".into(),
    }
}

#[tokio::test]
#[cfg_attr(not(has = "recordings"), ignore = "needs the vendors' recordings")]
async fn a_group_older_than_pools_has_its_labels_and_vpc_cni_its_pod_limits() {
    let (cloud, replay) = start(&[("vcuda: false", "vcuda: false\n  groups: [asg-pts6qcgp]")]).await;
    replay.tencent_answers("DescribeClusterNodePools", &[(GROUP, "asg-e55paxnt")]);
    replay.tencent_answers("DescribeClusters", &[("GR\\", "VPC-CNI\\")]);
    for action in ["DescribeLaunchConfigurations", "DescribeInstanceTypeConfigs"] {
        replay.tencent_answers(action, &[("S6.LARGE8", "SA2.2XLARGE16")]);
    }
    let shape = cloud.template(&cloud.get_group(GROUP).await.unwrap()).await.unwrap();
    assert_eq!(shape.labels["cluster"], "tke");
    for (resource, amount) in
        [("pods", "95"), ("tke.cloud.tencent.com/eni-ip", "95"), ("tke.cloud.tencent.com/direct-eni", "39")]
    {
        assert_eq!(shape.capacity[resource], amount.parse().unwrap(), "{resource}");
    }
}

#[tokio::test]
#[cfg_attr(not(has = "recordings"), ignore = "needs the vendors' recordings")]
async fn a_group_is_grown_and_its_member_removed_or_stopped() {
    let (cloud, replay) = start(&[]).await;
    let growth = token(cloud.resize(&cloud.get_group(GROUP).await.unwrap(), 1).await.unwrap());
    let sent = replay.tencent_last_write("ModifyDesiredCapacity");
    assert_eq!(sent, json!({"AutoScalingGroupId": GROUP, "DesiredCapacity": 1}));
    let grown = (r#""DesiredCapacity":0"#, r#""DesiredCapacity":1"#);
    replay.tencent_answers("DescribeAutoScalingGroups", &[grown]);
    let growth = token(cloud.poll(&growth).await.unwrap());
    let in_service = (r#""InServiceInstanceCount":0"#, r#""InServiceInstanceCount":1"#);
    replay.tencent_answers("DescribeAutoScalingGroups", &[grown, in_service]);
    assert_eq!(cloud.poll(&growth).await.unwrap(), Progress::Done);

    let removals = [
        ("CLASSIC_SCALING", "RemoveInstances", "asa-dne04cxp"),
        ("WAKE_UP_STOPPED_SCALING", "StopAutoScalingInstances", "asa-m1ebiskl"),
    ];
    for (mode, action, activity) in removals {
        replay.tencent_answers("DescribeAutoScalingGroups", &[grown, in_service, ("CLASSIC_SCALING", mode)]);
        replay.tencent_answers("DescribeAutoScalingActivities", &[("asa-o4v87ae9", activity)]);
        let group = cloud.get_group(GROUP).await.unwrap();
        let members = cloud.list_members(&group).await.unwrap();
        let removal = token(cloud.remove_members(&group, &members).await.unwrap());
        assert_eq!(replay.tencent_last_write(action)["InstanceIds"], json!([MEMBER]));
        assert_eq!(cloud.poll(&removal).await.unwrap(), Progress::Done);
    }
    assert_eq!(replay.writes().len(), 3);
}

#[tokio::test]
#[cfg_attr(not(has = "recordings"), ignore = "needs the vendors' recordings")]
async fn a_prepaid_group_is_frozen_and_a_misspelt_grant_blocks_writes() {
    let (cloud, replay) = start(&[(" RemoveInstances,", " RemoveInstance,")]).await;
    let [blocker] = cloud.probe().await.unwrap().write_blockers.try_into().unwrap();
    assert!(blocker.message.contains("does not allow the action RemoveInstances"), "{blocker}");
    replay.tencent_answers("DescribeLaunchConfigurations", &[(r#""POSTPAID_BY_HOUR""#, r#""PREPAID""#)]);
    assert!(cloud.get_group(GROUP).await.unwrap().frozen.unwrap().contains("subscription"));
}

#[tokio::test]
#[cfg_attr(not(has = "recordings"), ignore = "needs the vendors' recordings")]
async fn the_catalog_does_not_take_a_monthly_price_for_an_hourly_one() {
    let (cloud, _) = start(&[]).await;
    let types = cloud.list_instance_types("{}").await.unwrap();
    assert_eq!(Vec::from_iter(types.iter().map(|it| &*it.name)), ["S6.2XLARGE16", "S6.LARGE8", "S6.MEDIUM8"]);
    assert_eq!(types[0].shape.capacity["cpu"], "8".parse().unwrap());
    let [offering] = cloud.list_offerings("{}").await.unwrap().try_into().unwrap();
    assert_eq!(
        (offering.placement, offering.available, offering.hourly_price),
        (placement("S2.SMALL1"), true, None)
    );
}

#[tokio::test]
#[cfg_attr(not(has = "recordings"), ignore = "needs the vendors' recordings")]
async fn a_machine_is_bought_found_and_deleted_and_a_strangers_is_left_alone() {
    let (cloud, replay) = start(&[]).await;
    assert_eq!(cloud.list_machines().await.unwrap(), []);
    assert_eq!(cloud.delete_machine(MACHINE).await.unwrap_err().code, "NotOwned");

    let launch = Launch {
        key: "key1".into(),
        name: "claim".into(),
        placement: placement("S2.SMALL2"),
        parameters: json!({"subnetIds": ["subnet-6qqolfi7"]}).to_string(),
        ..Launch::default()
    };
    let (bought, _) = cloud.create_machine(&launch).await.unwrap();
    assert_eq!(bought.provider_id.unwrap(), "qcloud:///100003/ins-e55paxnt");
    let sent = replay.tencent_last_write("CreateClusterInstances");
    let sent: Value = serde_json::from_str(sent["RunInstancePara"].as_str().unwrap()).unwrap();
    assert_eq!(sent["VirtualPrivateCloud"], json!({"VpcId": "vpc-7modfjc3", "SubnetId": "subnet-6qqolfi7"}));

    let ours = [("myKey", "cloudplug-owner"), ("myValue", "owner1"), ("myInstance", "cloudplug_key1_claim")];
    replay.tencent_answers("DescribeInstances", &ours);
    replay.tencent_answers("DescribeClusterInstances", &[("ins-ocd7e1lx", MACHINE)]);
    let [owned] = cloud.list_machines().await.unwrap().try_into().unwrap();
    assert_eq!((owned.key.as_deref(), &owned.placement), (Some("key1"), &launch.placement));
    assert_eq!(owned.machine.state, MachineState::Running);
    assert_eq!((cloud.create_machine(&launch).await.unwrap().0, replay.writes().len()), (owned.machine, 1));

    // The example has one ID that was deleted, one that failed and one that TKE does not know.
    replay.tencent_answers("DeleteClusterInstances", &[("ins-1w67yfj9", MACHINE)]);
    assert_eq!(cloud.delete_machine(MACHINE).await.unwrap_err().kind, FailureKind::Transient);
    for (id, last_action) in
        [("ins-1w67yfj8", "DeleteClusterInstances"), ("ins-1w67yfj0", "TerminateInstances")]
    {
        replay.tencent_answers("DeleteClusterInstances", &[(id, MACHINE)]);
        assert_eq!(cloud.delete_machine(MACHINE).await.unwrap(), Progress::Done);
        assert_eq!(replay.tencent_last_write(last_action)["InstanceIds"], json!([MACHINE]));
    }
}

/// The fields that only one of the two has. A null or an empty list shows nothing of its contents.
fn differences(path: &str, ours: &Value, theirs: &Value) -> Vec<String> {
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => {
            let names: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
            let compare = |name: &String| match (ours.get(name), theirs.get(name)) {
                (Some(ours), Some(theirs)) => differences(&format!("{path}.{name}"), ours, theirs),
                _ => vec![format!("{path}.{name}")],
            };
            names.into_iter().flat_map(compare).collect()
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.iter().zip(theirs).flat_map(|(ours, theirs)| differences(path, ours, theirs)).collect()
        }
        (Value::Null, _) | (_, Value::Null) => Vec::new(),
        _ if std::mem::discriminant(ours) == std::mem::discriminant(theirs) => Vec::new(),
        _ => vec![path.to_owned()],
    }
}

#[test]
#[cfg_attr(not(has = "recordings"), ignore = "needs the vendors' recordings")]
fn the_simulator_answers_with_the_fields_of_the_examples() {
    let rig = Rig::<Tencent>::new(cloudplug_sim::Tencent);
    let compared = Arc::new(parking_lot::Mutex::new(BTreeSet::new()));
    for action in READS.into_iter().chain(WRITES) {
        let (theirs, compared) = (example(action, &[]), compared.clone());
        rig.edit(action, move |ours| {
            // TKE's action of the same name as CVM's has no example with a list.
            if !ours["Response"]["InstanceTypeQuotaSet"].is_string() {
                assert_eq!(differences(action, ours, &theirs), [""; 0]);
                compared.lock().insert(action);
            }
        });
    }
    rig.switch_on(switch::VPC_CNI);
    rig.switch_on(switch::LATE_SHORTAGES);
    let group = rig.add(rig.small(2), json!({}));
    rig.resize(3).unwrap();
    rig.remove(&rig.members()[..1]).unwrap();
    rig.set_config(json!({"groups": [group.id]}));
    rig.configure("workers", json!({"wakeUp": true, "withoutPool": true})).unwrap();
    rig.remove(&rig.members()[..1]).unwrap();
    Tencent::list_instance_types("{}").unwrap();
    rig.set_quota(Some(2));
    let machines = ["a", "b"].map(|key| rig.buy(&rig.launch(key, key)).unwrap());
    assert_eq!(Tencent::list_machines().unwrap().len(), 2);
    machines.iter().rev().for_each(|machine| rig.destroy(&machine.id).unwrap());
    assert_eq!(*compared.lock(), READS.into_iter().chain(WRITES).collect());
}
