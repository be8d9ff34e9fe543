//! `cloudplug provider init`: from a few settings to a Provider that reads its cloud, with no editing.

use std::sync::Arc;

use cloudplug_sim::{Aks, Ecs, Ovh, Tencent, Vendor};
use serde_json::{Value, json};

use crate::harness::plugins::{PROVIDERS, built};
use crate::harness::projects::repository;
use crate::harness::registry::Tools;
use crate::harness::{Cloud, Kwok, Provider, Simulated, World, assert_has, target_dir, unique, until_eq};

fn init(arguments: &[&str]) -> Result<String, String> {
    let cache = format!("--cache-dir={}", target_dir().join("tmp/compiled").display());
    Tools::new().cloudplug(&[&["provider", "init", &cache], arguments].concat())
}

/// Applies what it prints, on a host that has the plugin in its folder as the image does.
fn apply(world: &Arc<World>, plugin: &str, flags: &[String]) -> (Provider, String) {
    std::fs::write(world.host.plugin_dir().join(format!("{plugin}.wasm")), built(plugin)).unwrap();
    let name = unique(plugin);
    let yaml =
        init(&Vec::from_iter([plugin, "--name", &name].into_iter().chain(flags.iter().map(String::as_str))))
            .unwrap();
    world.try_kubectl(&["apply", "--filename=-"], yaml.as_bytes()).unwrap();
    (Provider { world: world.clone(), name }, yaml)
}

fn three_commands(vendor: impl Vendor) {
    let cloud = Simulated::new(vendor);
    let (world, team, sample) = (cloud.world(), cloud.add(false, 1), cloud.provider_spec("unused"));
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let settings = sample["config"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| format!("--set={key}={}", text(value)));
    let credential = &sample["egress"][0]["credential"];
    let token_flags = [("token-url", &credential["tokenUrl"]), ("scope", &credential["scopes"][0])];
    let token_flags =
        token_flags.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_str()?)));
    let (provider, yaml) = apply(world, cloud.name(), &Vec::from_iter(settings.chain(token_flags)));

    let command = yaml.lines().find_map(|line| line.strip_prefix("# Its Secret: kubectl ")).unwrap();
    let fill =
        |command: String, (key, value)| command.replace(&format!("={key}=VALUE"), &format!("={key}={value}"));
    world.kubectl(&Vec::from_iter(cloud.secret_data().into_iter().fold(command.to_owned(), fill).split(' ')));
    provider.until("Ready", "DryRun");
    provider.until("Granted", "Granted");
    provider.until("Writable", "Writable");
    let group = cloud.served(&provider, &team);
    group.until_size(1);

    // Its grants are enough for the main job, too.
    provider.patch(json!({"dryRun": false, "refreshInterval": "2s"}));
    for size in [2, 1] {
        group.scale(size);
        group.until_size(size as usize);
    }
}

#[test]
fn three_commands_on_aks() {
    three_commands(Aks);
}

#[test]
fn three_commands_on_ecs() {
    three_commands(Ecs);
}

#[test]
fn three_commands_on_ovh() {
    three_commands(Ovh);
}

#[test]
fn three_commands_on_tencent() {
    three_commands(Tencent);
}

#[test]
fn three_commands_on_kwok() {
    let cloud = Kwok::within(&World::shared());
    let team = cloud.add(false, 0);
    let (provider, _) = apply(cloud.world(), "kwok", &[format!("--set=configMap={}", cloud.name)]);
    provider.until("Ready", "DryRun");
    provider.until("Granted", "Granted");
    cloud.served(&provider, &team);
}

/// The owner is the one difference: the API server refuses the examples' until the operator has chosen one.
#[test]
fn the_examples_are_what_it_prints() {
    for plugin in PROVIDERS {
        let example = std::fs::read_to_string(repository().join(format!("examples/{plugin}.yaml"))).unwrap();
        let command =
            example.lines().find_map(|line| line.strip_prefix("#   cloudplug provider init ")).unwrap();
        let printed = init(&Vec::from_iter(command.replace("OWNER", "owner").split(' '))).unwrap();
        let printed = printed.replace("owner: owner", "owner: OWNER");
        assert!(example.ends_with(&printed), "examples/{plugin}.yaml should end with:\n{printed}");
    }
}

#[test]
fn a_mistake_in_the_settings_is_named_with_its_fix() {
    let cases: [(&[&str], &[&str]); 8] = [
        (&["ovh"], &["--set projectId=VALUE", "--set clusterId=VALUE", "not its name"]),
        (&["ovh", "--set=projectID=p", "--set=clusterId=c"], &["did you mean projectId"]),
        (&["ovh", "--set=projectId=p", "--set=projectId=q"], &["given twice"]),
        (&["ovh", "--set=projectId="], &["is empty"]),
        (&["ovh", "--set=allowPrepaid=maybe"], &["true or false"]),
        (&["ovh", "--set=projectId=p", "--set=clusterId=c", "--workload-identity"], &["name a secret"]),
        (&["ovh", "--secret=a;b"], &["--secret"]),
        (&["ohv"], &["no file ohv", "ovh"]),
    ];
    for (arguments, words) in cases {
        assert_has(&init(arguments).unwrap_err(), words);
    }
}

#[test]
fn settings_stay_text_and_lists_and_nested_keys_have_their_types() {
    let odd = "0123 \"x\": #y";
    let settings = [
        &format!("--set=projectId={odd}\r"),
        "--set=clusterId=007",
        "--set=pools=no, 1e3",
        "--set=diskGB.b2-7=50",
    ];
    let yaml = init(&[&["ovh"][..], &settings].concat()).unwrap();
    let read = World::shared()
        .try_kubectl(&["create", "--dry-run=server", "--output=json", "--filename=-"], yaml.as_bytes());
    let spec = serde_json::from_str::<Value>(&read.unwrap()).unwrap()["spec"].take();
    assert_eq!(
        spec["config"],
        json!({"projectId": odd, "clusterId": "007", "pools": ["no", "1e3"], "diskGB": {"b2-7": 50}})
    );
    assert_has(spec["egress"][0]["url"].as_str().unwrap(), &["/project/0123%20%22x%22%3A%20%23y/kube/007/"]);
    assert_eq!((&spec["dryRun"], spec["owner"].as_str().map(str::len)), (&json!(true), Some(10)));
}

#[test]
fn a_node_group_from_git_takes_the_place_and_the_journal_of_the_generated_one() {
    let cloud = Simulated::new(Ovh);
    let (world, (provider, generated)) = (cloud.world(), cloud.serve(1));
    until_eq(|| generated.object()["status"]["journal"]["joined"].is_object(), true);
    let mut own = provider.unserved_group(&generated.team, &generated.team);
    own.name = unique("from-git");
    world
        .try_apply(
            "NodeGroup",
            &own.name,
            json!({"provider": provider.name, "group": own.team, "maxSize": 2}),
        )
        .unwrap();
    until_eq(|| (generated.object(), own.bounds()), (Value::Null, Some((0, 2))));
    own.until("Ready", "Ready");
    assert_eq!(own.object()["status"]["journal"]["joined"].as_object().unwrap().len(), 1);
    own.increase(1).unwrap();
    own.until_size(2);
    assert!(own.increase(1).is_err());
}

#[test]
fn tencents_internal_domain_gets_its_private_address_granted() {
    let settings = ["tencent", "--set=region=ap-guangzhou", "--set=regionLabel=gz", "--set=clusterId=cls-1"];
    let yaml = init(&[&settings[..], &["--set=domain=internal.tencentcloudapi.com"]].concat()).unwrap();
    assert_has(
        &yaml,
        &["url: https://cvm.internal.tencentcloudapi.com/", "privateNetworks: [169.254.0.95/32]"],
    );
    assert!(!init(&settings).unwrap().contains("privateNetworks"));
}
