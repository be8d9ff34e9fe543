//! `--trace`, `--record` and `--replay`.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use cloudplug_sim::{Ecs, Effect, Fault};
use serde_json::{Value, json};

use super::{Desk, JOIN_TOKEN};
use crate::harness::assert_has;

/// Plain, or in base64 at any of its three alignments.
#[track_caller]
fn assert_lacks(text: &str, secret: &str) {
    let encoded = (0..3).map(|skip| BASE64_STANDARD.encode(&secret[skip..][..12]));
    for spelling in encoded.chain([secret.to_owned()]) {
        assert!(!text.contains(&spelling), "{spelling} is in: {text}");
    }
}

#[test]
fn an_exposed_token_and_user_data_stay_out_and_are_not_needed_again() {
    let (desk, cloud) = Desk::flawed("");
    desk.provide(&cloud, |spec| {
        spec["egress"][0]["credential"] = json!({"scheme": "expose", "secret": "keys"})
    });
    let made = desk.run("call", &["create-machine", "--trace", "--record=made.json"]).passed();
    assert_has(
        &made.stderr,
        &[
            "* create-machine",
            &format!("> POST {}/v1/servers", cloud.origin()),
            "< 201",
            "Checked for the values of your Secrets",
            "Not checked: secrets under ordinary names",
        ],
    );
    cloud.inject(Fault::writes(Effect::EchoCredentials(400)));
    let echoed = desk.run("call", &["create-machine", "--trace", "--record=echoed.json"]).failed();
    for text in
        [&made.stderr, &echoed.stderr, &echoed.stdout, &desk.read("made.json"), &desk.read("echoed.json")]
    {
        assert_lacks(text, &cloud.credential("value"));
        assert_lacks(text, JOIN_TOKEN);
    }

    desk.run("call", &["create-machine", "{typo: 1}", "--record=made.json"]).failed();
    fs::remove_file(desk.path("secrets.yaml")).unwrap();
    cloud.clear_calls();
    assert_eq!(desk.call(&["create-machine", "--replay=made.json"]), made.json());
    let refused = desk.run("call", &["create-machine", "--replay=echoed.json"]).failed();
    assert_eq!(refused.json()["failure"]["kind"], "invalid");
    assert!(cloud.calls().is_empty());
}

#[test]
fn a_join_token_that_the_cloud_gives_stays_out() {
    let (desk, _cloud) = Desk::of("ecs", Ecs);
    let made = desk.call(&["create-machine", "--record=made.json"]);
    assert_has(&desk.read("made.json"), &["--openapi-token [redacted-", "UserData=[redacted-"]);
    assert_eq!(desk.call(&["create-machine", "--replay=made.json"]), made);
}

#[test]
fn a_replay_notices_another_request_and_obeys_an_edit() {
    let (desk, cloud) = Desk::flawed("");
    desk.call(&["create-machine", "{diskGib: 80}", "--record=made.json"]);
    let refusal =
        desk.run("call", &["create-machine", "{diskGib: 90}", "--replay=made.json"]).failed().stderr;
    assert_has(&refusal, &["the recording lacks: POST", "body /diskGib is `90`, and was `80`"]);

    let mut recording: Value = serde_json::from_str(&desk.read("made.json")).unwrap();
    recording["calls"][0]["exchanges"][0]["response"]["body"]["json"]["types"][0]["cpus"] = 64.into();
    desk.write("edited.json", recording.to_string());
    assert_eq!(
        desk.call(&["list-instance-types", "--replay=edited.json"])[0]["shape"]["capacity"]["cpu"],
        "64"
    );

    desk.provide(&cloud, |spec| spec["egress"] = json!([]));
    assert_has(&desk.run("call", &["probe", "--replay=made.json"]).failed().stderr, &["no grant covers"]);
}

#[test]
fn a_wrong_file_is_refused_before_anything_is_sent() {
    let (desk, cloud) = Desk::flawed("");
    let provider = desk.read("provider.yaml");
    desk.write("later.json", r#"{"cloudplugRecording": 2}"#);
    for (option, said) in [
        ("--record=provider.yaml", "exists and is not a recording"),
        ("--record=missing/made.json", "cannot write in its folder"),
        ("--replay=provider.yaml", "it is not a recording"),
        ("--replay=later.json", "it has format 2"),
    ] {
        assert_has(&desk.run("call", &["create-machine", option]).failed().stderr, &[said]);
    }
    assert!(cloud.calls().is_empty() && desk.read("provider.yaml") == provider);
}
