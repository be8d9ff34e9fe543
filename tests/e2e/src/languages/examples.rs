//! Each example keeps the interface's promises, and any can take over from another.

use std::fmt::Debug;
use std::time::Duration;

use cloudplug_model::FailureKind::{
    InsufficientCapacity, Invalid, NotFound, Quota, Throttled, Transient, Unauthorized, Unsupported,
};
use cloudplug_model::{
    FailureKind, Launch, MachineState, Outcome, OwnedMachine, Placement, Progress, Taint, TaintEffect,
    UserData,
};
use cloudplug_sandbox::Plugin;
use cloudplug_sim::{Effect, Fault, GroupSpec, Stage};
use serde_json::{Value, json};

use super::rig::{OWNER, answering, connect, example, launch, mini};
use crate::harness::projects::LANGUAGES;
use crate::harness::{block_on, until, until_eq};

macro_rules! in_every_language {
    ($($test:ident),+) => {
        in_every_language!(@one go: $($test),+);
        in_every_language!(@one python: $($test),+);
        in_every_language!(@one js: $($test),+);
        in_every_language!(@one rust: $($test),+);
    };
    (@one $lang:ident: $($test:ident),+) => {
        mod $lang {
            $(#[test]
            fn $test() {
                super::$test(super::example(stringify!($lang)));
            })+
        }
    };
}

in_every_language!(
    a_machine_is_made_once_and_deleted,
    the_servers_of_others_are_left_alone,
    failures_have_the_right_kinds,
    a_listing_of_many_megabytes_is_whole_or_fails
);

fn kind<T: Debug>(outcome: impl Future<Output = Outcome<T>>) -> FailureKind {
    block_on(outcome).unwrap_err().kind
}

fn a_machine_is_made_once_and_deleted(plugin: &Plugin) {
    let mini = mini();
    let cloud = connect(plugin, &mini, OWNER);
    let traits = block_on(cloud.probe()).unwrap();
    assert_eq!((traits.currency.as_deref(), traits.settle), (Some("EUR"), Duration::from_secs(10)));

    mini.hold(Stage::Listing);
    mini.hold(Stage::Booting);
    mini.inject(Fault::writes(Effect::LoseAnswer).times(1));
    assert_eq!(kind(cloud.create_machine(&launch("k1"))), Transient);
    let (machine, progress) = block_on(cloud.create_machine(&launch("k1"))).unwrap();
    assert_eq!((&machine.state, progress), (&MachineState::Creating, Progress::Done));
    assert_eq!(machine.provider_id, Some(format!("mini://{}", machine.id)));

    mini.release(Stage::Listing);
    mini.release(Stage::Booting);
    let running = |list: &Vec<OwnedMachine>| list.iter().any(|it| it.machine.state == MachineState::Running);
    let listed = until(|| block_on(cloud.list_machines()).unwrap(), running);
    assert_eq!(listed, [block_on(cloud.get_machine(&machine.id)).unwrap()]);
    assert_eq!((listed[0].key.as_deref(), &listed[0].placement), (Some("k1"), &launch("k1").placement));
    mini.clear_calls();
    assert_eq!(block_on(cloud.create_machine(&launch("k1"))).unwrap().0.id, machine.id);
    assert_eq!((mini.totals().created, mini.writes().len()), (1, 0));

    until_eq(
        || block_on(cloud.delete_machine(&machine.id)).map_err(|it| it.kind),
        Err::<Progress, _>(NotFound),
    );
    assert_eq!(kind(cloud.get_machine(&machine.id)), NotFound);
    assert!(mini.machines().is_empty());
}

fn the_servers_of_others_are_left_alone(plugin: &Plugin) {
    let mini = mini();
    let (cloud, neighbour) = (connect(plugin, &mini, OWNER), connect(plugin, &mini, "owner2"));
    mini.add_group(GroupSpec::new("untagged", "small").size(1)).unwrap();
    block_on(neighbour.create_machine(&launch("k1"))).unwrap();
    until_eq(|| block_on(neighbour.list_machines()).unwrap().len(), 1);
    mini.clear_calls();

    assert_eq!(block_on(cloud.list_machines()).unwrap(), []);
    for server in mini.machines() {
        assert_eq!(block_on(cloud.delete_machine(&server.id)).unwrap_err().code, "NotOwned");
    }
    assert_eq!(kind(cloud.delete_machine("a?b#c é")), NotFound);
    assert_eq!(mini.calls().last().unwrap().path, "/v1/servers/a%3Fb%23c%20%C3%A9");
    assert!(mini.writes().is_empty());
    block_on(cloud.create_machine(&launch("k1"))).unwrap();
    assert_eq!(mini.totals().created, 3);
}

fn failures_have_the_right_kinds(plugin: &Plugin) {
    let mini = mini();
    let (cloud, small) = (connect(plugin, &mini, OWNER), launch("k1"));
    for (effect, wanted) in [
        (Effect::Status(404), Invalid),
        (Effect::Html(404), Transient),
        (Effect::Status(403), Unauthorized),
        (Effect::Html(401), Unauthorized),
        (Effect::Status(500), Transient),
        (Effect::Html(200), Transient),
        (Effect::HalfBody, Transient),
        (Effect::Truncate, Transient),
    ] {
        mini.inject(Fault::any(effect));
        for failure in [block_on(cloud.get_machine("srv-1")).err(), block_on(cloud.list_machines()).err()] {
            let failure = failure.unwrap();
            assert!(failure.kind == wanted && failure.code != "PluginTrapped", "{effect:?}: {failure:?}");
        }
        mini.clear_faults();
    }
    assert_eq!(kind(answering(plugin, &json!({})).list_machines()), Transient);
    assert_eq!(kind(cloud.poll("token")), Unsupported);

    let spot = Placement { capacity_type: "spot".into(), ..small.placement.clone() };
    assert_eq!(kind(cloud.create_machine(&Launch { placement: spot, ..small.clone() })), Invalid);
    assert_eq!(kind(cloud.create_machine(&Launch { disk_gib: Some(0), ..small.clone() })), Invalid);
    mini.set_quota(Some(0));
    let quota = block_on(cloud.create_machine(&small)).unwrap_err();
    assert!(quota.kind == Quota && quota.account_wide && quota.request_id.is_some(), "{quota:?}");
    mini.sell_out("small").unwrap();
    assert_eq!(kind(cloud.create_machine(&small)), InsufficientCapacity);
    assert_eq!(mini.totals().created, 0);

    let fault = json!({"code": "out_of_stock", "message": "Épuisé 🙁"});
    let server = json!({"id": "a", "type": "small", "zone": "north", "status": "error", "fault": fault,
        "tags": {"cloudplug-owner": OWNER}, "createdAt": 1});
    let failed = block_on(answering(plugin, &server).get_machine("a")).unwrap().machine.state;
    let MachineState::Failed(cause) = failed else { panic!("{failed:?}") };
    assert_eq!((cause.kind, &*cause.message), (InsufficientCapacity, "Épuisé 🙁"));

    mini.inject(Fault::any(Effect::Throttle(7)));
    let throttled = block_on(cloud.probe()).unwrap_err();
    assert_eq!((throttled.kind, throttled.retry_after), (Throttled, Some(Duration::from_secs(7))));
}

/// Go's collector first runs at 4 MB, and must not run while the host is writing a page into its memory.
fn a_listing_of_many_megabytes_is_whole_or_fails(plugin: &Plugin) {
    let mini = mini();
    let cloud = connect(plugin, &mini, OWNER);
    mini.add_group(GroupSpec::new("many", "small").bounds(0, 2_500).size(2_500)).unwrap();
    let tags = json!({"cloudplug-owner": OWNER, "notes": "é and ".repeat(700)});
    mini.configure("many", json!({"tags": tags})).unwrap();

    let mut ids: Vec<_> = mini.machines().into_iter().map(|server| server.id).collect();
    ids.sort();
    let listed = block_on(cloud.list_machines()).unwrap();
    assert!(listed.iter().map(|owned| &owned.machine.id).eq(&ids));
    assert_eq!(mini.calls().len(), 3);

    mini.inject(Fault::reads(Effect::Status(500)).path("cursor"));
    assert_eq!(block_on(cloud.list_machines()).unwrap_err().code, "internal");
}

#[test]
fn the_examples_have_one_catalog_and_send_the_same_order() {
    let mini = mini();
    mini.sell_out("large").unwrap();
    // Unlisted, so that each has to send its order.
    mini.hold(Stage::Listing);
    let taint = |key: &str, effect| Taint { key: key.into(), value: "yes".into(), effect };
    let launch = Launch {
        labels: [("role", "web"), ("team", "a")].map(|(key, value)| (key.into(), value.into())).into(),
        taints: vec![taint("web", TaintEffect::PreferNoSchedule)],
        startup_taints: vec![taint("booting", TaintEffect::NoExecute)],
        disk_gib: Some(100),
        user_data: Some(UserData(vec![0xff, 0, 0xfb])),
        ..launch("k1")
    };
    let mut answers = Vec::new();
    for (lang, plugin) in LANGUAGES.map(|lang| (lang, example(lang))) {
        assert_eq!(plugin.info().name, format!("mini-{lang}"));
        let cloud = connect(plugin, &mini, OWNER);
        let schema: Value = serde_json::from_str(&plugin.info().config_schema).unwrap();
        let types = block_on(cloud.list_instance_types("{}")).unwrap();
        let offerings = block_on(cloud.list_offerings("{}")).unwrap();
        let id = block_on(cloud.create_machine(&launch)).unwrap().0.id;
        let order: Value = serde_json::from_str(&mini.writes().pop().unwrap().body).unwrap();
        answers.push((types, offerings, order, id, schema, plugin.info().example.clone()));
        assert_eq!(answers[0], answers[answers.len() - 1], "{lang}");
    }

    let (types, offerings, order, ..) = &answers[0];
    let gpus: Vec<_> = types.iter().map(|it| it.shape.capacity.contains_key("nvidia.com/gpu")).collect();
    assert_eq!(gpus, [false, false, true]);
    let offered: Vec<_> = offerings.iter().step_by(2).map(|it| (it.hourly_price, it.available)).collect();
    assert_eq!(offered, [(Some(0.04), true), (Some(0.08), false), (Some(1.2), true)]);
    let taints = json!([{"key": "web", "value": "yes", "effect": "PreferNoSchedule"},
        {"key": "booting", "value": "yes", "effect": "NoExecute"}]);
    let wanted = json!({"name": "web", "type": "small", "zone": "south", "diskGib": 100, "userData": "/wD7",
        "tags": {"cloudplug-owner": OWNER, "cloudplug-key": "k1"}, "nodeLabels": launch.labels, "nodeTaints": taints});
    assert_eq!(*order, wanted);
}
