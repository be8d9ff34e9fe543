//! `plugin check` and `plugin call`, which need no cluster.

use std::fs;
use std::process::Output;

use serde_json::{Value, json};

use super::built;
use super::moto::Moto;
use crate::harness::projects::plugin;
use crate::harness::{assert_has, target_dir};

fn workbench(moto: &Moto, manifest: &str, command: &str, arguments: &[&str]) -> Output {
    let file = moto.dir.path().join("provider.yaml");
    fs::write(&file, manifest).unwrap();
    let mut command = plugin(&[command]);
    command.arg(built()).args(arguments).arg("--provider").arg(file);
    command.arg("--cache-dir").arg(target_dir().join("tmp/compiled")).output().unwrap()
}

fn call(moto: &Moto, manifest: &str, arguments: &[&str]) -> Value {
    let output = workbench(moto, manifest, "call", arguments);
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

/// What `rogue.go` says to this order.
fn rogue(moto: &Moto, manifest: &str, order: Value) -> Value {
    call(moto, manifest, &["poll", &order.to_string()])["failure"].take()
}

#[test]
fn it_passes_plugin_check() {
    let moto = Moto::start();
    let output = workbench(&moto, &moto.manifest(), "check", &["--write"]);
    let report = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && !report.contains("WRITES BLOCKED"), "{report}");
    let rules =
        ["whole-listings", "failure-kinds", "no-retries", "ownership", "repeatable-writes", "refusals"];
    rules.iter().for_each(|rule| assert_has(&report, &[&format!("passed   {rule}")]));
    assert!(moto.writes().contains(&json!("RunInstances")) && moto.instances(None).is_empty());
}

#[test]
fn it_buys_spot_reports_reclaims_and_leaves_other_groups_alone() {
    let moto = Moto::start();
    let manifest = moto.manifest();
    let call = |arguments: &[&str]| call(&moto, &manifest, arguments);
    let stranger = &moto.instances(Some("database"))[0];
    assert_eq!(call(&["delete-machine", stranger])["failure"]["code"], "NotOwned");
    assert_eq!(call(&["list-groups"]).as_array().unwrap().len(), 1);
    assert!(moto.writes().is_empty());

    let placement = json!({"instanceType": "m5.xlarge", "zone": "eu-west-1b", "capacityType": "spot"});
    call(&["create-machine", &json!({"placement": placement}).to_string()]);
    assert_eq!(call(&["list-machines"])[0]["placement"], placement);

    let marked = moto.reclaim();
    let notices = call(&["list-notices"]);
    let [notice] = &notices.as_array().unwrap()[..] else { panic!("{notices}") };
    assert_eq!(notice["providerId"], format!("aws:///eu-west-1a/{}", marked["id"].as_str().unwrap()));
    assert_eq!(notice["kind"], "reclaim");
    assert_eq!(notice["deadlineUnixMs"], marked["markedUnixMs"].as_u64().unwrap() + 120_000);
}

#[test]
fn the_host_signs_and_no_key_reaches_the_plugins_memory() {
    let moto = Moto::start();
    let manifest = moto.manifest();
    let keys = ["accessKeyId", "secretAccessKey", "sessionToken"].map(|name| moto.key(name));
    let wrong = call(&moto, &manifest.replace(&keys[1], "another-secret-key"), &["list-machines"]);
    assert_eq!(wrong["failure"]["kind"], "unauthorized", "{wrong}");

    let spy = |manifest: &str, texts: &[String]| {
        let needles: Vec<Vec<u8>> = texts.iter().map(|text| text.bytes().map(|it| !it).collect()).collect();
        rogue(&moto, manifest, json!({"needles": needles}))
    };
    let search = spy(&manifest, &keys);
    assert_eq!([&search["code"], &search["message"]], ["Clean", "listed: <nil>, echoed: Echo"]);

    // The search does find what is there: the echo, and a Secret that the Provider exposes.
    assert_eq!(spy(&manifest, &["[redacted-by-cloudplug]".into()])["code"], "Found");
    let exposing = format!(
        "  egress:\n    - {{url: '{}/x', credential: {{scheme: expose, secret: aws-keys}}}}\n",
        moto.origin
    );
    assert_eq!(spy(&manifest.replace("  egress:\n", &exposing), &keys[1..2])["code"], "Found");
}

#[test]
fn a_paused_provider_can_change_nothing_by_any_method() {
    let moto = Moto::start();
    let running = moto.manifest();
    call(&moto, &running, &["create-machine"]);
    let (machine, member) = (moto.instances(None).remove(0), moto.instances(Some("workers")).remove(0));
    let paused = running.replace("  owner: dev\n", "  owner: dev\n  paused: true\n");

    let writes: [&[&str]; 4] = [
        &["create-machine"],
        &["delete-machine", &machine],
        &["resize", "workers", "3"],
        &["remove-members", "workers", &member],
    ];
    for write in writes {
        assert_has(
            &String::from_utf8(workbench(&moto, &paused, "call", write).stderr).unwrap(),
            &["is paused"],
        );
    }

    // Read functions go on while it is paused, so they must not be a way around it.
    let send = |method: &str, query: &str, body: &str| {
        let url = format!("{}/{}{query}", moto.origin, if query.is_empty() { "" } else { "?" });
        rogue(&moto, &paused, json!({"method": method, "url": url, "body": body}))
    };
    let read = "Action=DescribeInstances&Version=2016-11-15";
    let write = format!("Action=TerminateInstances&Version=2016-11-15&InstanceId.1={machine}");
    assert_eq!(send("POST", "", read)["message"], "status 200");
    for (method, query, body) in [
        ("GET", &*write, ""),
        ("HEAD", &write, ""),
        ("POST", &write, ""),
        ("POST", "", &write),
        ("PUT", "", &write),
        ("POST", read, &write),
        ("POST", "", &format!("{read}&{write}")),
    ] {
        let refusal = send(method, query, body);
        assert_eq!(refusal["code"], "EgressDenied", "{method} {query} {body}: {refusal}");
    }
    assert_eq!((moto.writes(), moto.instances(None)), (vec![json!("RunInstances")], vec![machine]));
}
