//! `plugin check`.

use std::fs;
use std::time::Duration;

use cloudplug_sim::{
    Aks, Ecs, Effect, Fault, GroupSpec, Ovh, Process, Signal, SimulatedCloud, Stage, Tencent, Vendor,
};
use serde_json::Value;

use super::{Desk, machine_ids};
use crate::harness::{assert_has, block_on, plugins, until, until_eq};

fn rules<'a>(report: &'a Value, verdict: &str) -> Vec<&'a str> {
    let rules = report["rules"].as_array().unwrap().iter();
    rules.filter(|rule| rule["verdict"] == verdict).map(|rule| rule["name"].as_str().unwrap()).collect()
}

fn passes_and_replays(plugin: &str, vendor: impl Vendor, skipped: &[&str]) {
    let (desk, cloud) = Desk::of(plugin, vendor);
    cloud
        .add_group(
            GroupSpec { max: 200, ..GroupSpec::new("many", cloud.instance_types().small) }
                .size(if plugin == "flawed" { 4 } else { 105 }),
        )
        .unwrap();
    let before = machine_ids(&cloud);

    let report = desk.run("check", &["--write", "--record=all.json", "-ojson"]).passed().json();
    assert_eq!(rules(&report, "skipped"), skipped, "{report:#}");
    assert!(!report["notes"].to_string().contains("next page"), "{report:#}");
    assert_eq!(report["notes"].to_string().contains("second page"), plugin == "ovh", "{report:#}");
    assert_eq!((machine_ids(&cloud), cloud.totals().victims), (before, 0));

    let recording = desk.read("all.json");
    assert!(cloud.secret_data().values().all(|secret| !recording.contains(secret)));
    fs::remove_file(desk.path("secrets.yaml")).unwrap();
    cloud.clear_calls();
    let replayed = desk.run("check", &["--write", "--replay=all.json", "-ojson"]).passed().json();
    assert_eq!(rules(&replayed, "passed"), rules(&report, "passed"));
    assert!(cloud.calls().is_empty());
}

#[test]
fn aks_passes() {
    passes_and_replays("aks", Aks, &["partial-writes", "secret-user-data"]);
}

#[test]
fn ecs_passes() {
    let (desk, _cloud) = Desk::of("ecs", Ecs);
    desk.run("check", &[]).passed();
    passes_and_replays("ecs", Ecs, &["partial-writes", "exact-changes", "secret-user-data"]);
}

#[test]
fn ovh_passes() {
    passes_and_replays("ovh", Ovh, &["partial-writes", "secret-user-data"]);
}

#[test]
fn a_cloud_that_lags_is_waited_for() {
    let (desk, cloud) = Desk::of("ovh", Ovh);
    cloud.set_delay(Stage::Listing, Duration::from_secs(1));
    cloud.set_switch(cloudplug_sim::ovh::switch::NEW_POOLS_UNLISTED, true).unwrap();
    desk.run("check", &["--write"]).passed();
}

#[test]
fn tencent_passes() {
    passes_and_replays("tencent", Tencent, &["partial-writes", "exact-changes", "secret-user-data"]);
}

#[test]
fn the_flawed_plugin_passes_with_no_flaw() {
    passes_and_replays("flawed", cloudplug_sim::Mini, &["partial-writes"]);
}

#[test]
fn kwok_passes() {
    let report = Desk::kwok().run("check", &["--write", "--spare-group=workers", "-ojson"]).passed().json();
    assert_has(
        &rules(&report, "passed").join(" "),
        &["repeatable-writes", "stale-writes", "gone-after-delete"],
    );
}

#[test]
fn it_only_reads_unless_asked_and_never_writes_while_paused() {
    let (desk, cloud) = Desk::of("ovh", Ovh);
    let text = desk.run("check", &[]).passed().stdout;
    assert_has(
        &text,
        &["passed   whole-listings", "skipped  ownership", "skipped  repeatable-writes: it needs --write"],
    );
    desk.provide(&cloud, |spec| spec["paused"] = true.into());
    assert_has(&desk.run("check", &["--write"]).failed().stderr, &["Provider test is paused"]);
    assert!(cloud.writes().is_empty());
}

macro_rules! flaws {
    ($($rule:ident)*) => {
        mod a_flaw_breaks_only {$(
            #[test]
            fn $rule() {
                super::breaks_only(&stringify!($rule).replace('_', "-"));
            }
        )*}
    };
}

flaws! {
    works probe valid_shapes stable_ids whole_listings failure_kinds true_not_found no_crashes no_retries no_sleeps
    ownership listed_as_made repeatable_writes writes_in_doubt partial_writes refusals stale_writes exact_changes
    gone_after_delete secret_user_data
}

fn breaks_only(rule: &str) {
    let (desk, cloud) = Desk::flawed(rule);
    let before = machine_ids(&cloud);
    let report = desk.run("check", &["--write", "--patience=2s", "-ojson"]).failed().json();
    assert_eq!(rules(&report, "failed"), [rule], "{report:#}");
    assert_eq!(machine_ids(&cloud), before, "{report:#}");
}

#[test]
fn a_page_that_is_never_read_breaks_whole_listings() {
    let (desk, cloud) = Desk::flawed("first-page");
    cloud.remove_group("workers").unwrap();
    (0..4).for_each(|_| drop(desk.call(&["create-machine", "small"])));
    let text = desk.run("check", &[]).failed().stdout;
    assert_has(&text, &["FAILED   whole-listings", "list-machines did not read the next page", "1 failed"]);
}

#[test]
fn half_of_the_clouds_own_answer_must_not_pass_for_a_list() {
    let (desk, _cloud) = Desk::flawed("half-a-page");
    let text = desk.run("check", &[]).failed().stdout;
    assert_has(&text, &["FAILED   whole-listings", "cut short", "though it had no other answer", "1 failed"]);
}

#[test]
fn a_retry_is_found_whatever_its_headers_and_however_late() {
    let (desk, _cloud) = Desk::flawed("sdk-retries");
    let text = desk.run("check", &[]).failed().stdout;
    assert_has(&text, &["FAILED   no-retries", "given a gateway's 502 page", "1 failed"]);
}

#[test]
fn a_step_after_a_write_may_fail_as_transient_and_its_trials_buy_nothing() {
    let (desk, cloud) = Desk::flawed("reads-back");
    let report = desk.run("check", &["--write", "--record=all.json", "-ojson"]).passed().json();
    assert_eq!(rules(&report, "skipped"), [""; 0], "{report:#}");
    let creates = cloud.writes().into_iter().filter(|write| write.method == "POST");
    // Two machines, one with an impossible disk, and a group's two.
    assert_eq!(creates.count(), 5);
    let replayed = desk.run("check", &["--write", "--replay=all.json", "-ojson"]).passed().json();
    assert_eq!(rules(&replayed, "passed"), rules(&report, "passed"));
}

/// The flawed plugin as one that cannot make groups, and a group `spare` of one machine.
fn with_spare_group(flaw: &str) -> (Desk, SimulatedCloud) {
    let (mut desk, cloud) = Desk::flawed(flaw);
    desk.call(&["create-group", "{name: spare, size: 1}"]);
    desk.write("patched.wasm", plugins::patched("flawed", "provider/group-admin@", "provider/group-other@"));
    desk.plugin = desk.path("patched.wasm");
    (desk, cloud)
}

#[test]
fn a_resize_that_was_only_rehearsed_is_skipped_until_a_spare_group_is_named() {
    let (desk, cloud) = with_spare_group("resizes-to-zero");
    let before = machine_ids(&cloud);
    let text = desk.run("check", &["--write"]).passed().stdout;
    assert_has(
        &text,
        &["skipped  exact-changes: it needs a group", "--spare-group", "passed   stale-writes"],
    );
    assert_eq!(machine_ids(&cloud), before);

    let ran = desk.run("check", &["--write", "--spare-group=spare", "--patience=1s"]).failed();
    assert_has(
        &ran.stdout,
        &["skipped  exact-changes", "LEFT BEHIND: any machine that was added to the group spare"],
    );
}

#[test]
fn a_spare_group_is_left_with_the_machines_that_it_had() {
    let (desk, cloud) = with_spare_group("");
    let before = machine_ids(&cloud);
    let text = desk.run("check", &["--write", "--spare-group=spare"]).passed().stdout;
    assert_has(&text, &["passed   exact-changes", "passed   stale-writes"]);
    assert_eq!(machine_ids(&cloud), before);

    desk.provide(&cloud, |spec| spec["config"]["flaw"] = "exact-changes".into());
    let text = desk.run("check", &["--write", "--spare-group=spare", "--patience=2s"]).failed().stdout;
    assert_has(&text, &["FAILED   exact-changes", &format!("is left, not {}", before[2])]);
}

#[test]
fn an_empty_spare_group_is_emptied_again() {
    let (desk, cloud) = Desk::of("ovh", Ovh);
    cloud.add_group(GroupSpec::new("spare", cloud.instance_types().small).size(0)).unwrap();
    desk.provide(&cloud, |_| {});
    let before = machine_ids(&cloud);
    assert_has(
        &desk.run("check", &["--write", "--spare-group=spare"]).passed().stderr,
        &["the spare group spare"],
    );
    assert_eq!((machine_ids(&cloud), cloud.group("spare").unwrap().spec.size), (before, 0));
}

/// `describe` has no config to choose a flaw by.
#[test]
fn a_wrong_example_is_explained() {
    let (mut desk, _cloud) = Desk::flawed("");
    desk.write("patched.wasm", plugins::patched("flawed", "egress: [{url", "egress: [{uri"));
    desk.plugin = desk.path("patched.wasm");
    let ran = desk.run("check", &[]).failed();
    assert_has(&ran.stdout, &["FAILED   example", "Rule:  The example", "Harm:  Operators", "spec.egress.0"]);
    assert_has(&ran.stderr, &["the plugin breaks example\n"]);
}

#[test]
fn the_providers_machines_survive_a_plugin_that_takes_any_for_its_own() {
    let (desk, cloud) = Desk::flawed("");
    desk.call(&["create-machine", "--owner=production"]);
    let before = machine_ids(&cloud);
    desk.provide(&cloud, |spec| spec["config"]["flaw"] = "grabs".into());
    let ran = desk.run("check", &["--write", "--patience=1s"]).failed();
    assert_has(&ran.stdout, &["FAILED   ownership", "which was there before"]);
    assert_eq!(machine_ids(&cloud), before);
}

#[test]
fn what_cannot_be_deleted_is_named() {
    let (desk, cloud) = Desk::flawed("");
    cloud.inject(Fault::writes(Effect::Status(403)).method("DELETE"));
    let ran = desk.run("check", &["--write", "--patience=1s"]).failed();
    for id in &machine_ids(&cloud)[2..4] {
        assert_has(&ran.stdout, &[&format!("LEFT BEHIND: the machine {id}")]);
    }
    assert_has(&ran.stderr, &["delete by hand", "the group"]);
}

#[test]
fn a_machine_that_is_listed_with_the_wrong_key_is_named() {
    let (desk, cloud) = Desk::flawed("wrong-key");
    let ran = desk.run("check", &["--write", "--patience=1s"]).failed();
    for id in &machine_ids(&cloud)[2..4] {
        assert_has(&ran.stdout, &[&format!("LEFT BEHIND: the machine {id}")]);
    }
}

#[test]
fn ctrl_c_during_a_write_cleans_up() {
    let (desk, cloud) = Desk::flawed("");
    let before = machine_ids(&cloud);
    cloud.inject(Fault::writes(Effect::HoldAfter).times(1));
    let mut check = Process::spawn(&mut desk.command("check", &["--write"]), desk.path("log")).unwrap();
    until_eq(|| cloud.machines().len(), 3);
    check.signal(Signal::INT).unwrap();
    until(|| check.log(), |log| log.contains("stopping"));
    cloud.release_calls();

    assert!(!block_on(check.wait()).unwrap().success());
    assert_has(&check.log(), &["0 failed", "the check was interrupted\n"]);
    assert_eq!(machine_ids(&cloud), before);
}

#[test]
fn a_second_ctrl_c_names_what_is_left() {
    let (desk, cloud) = Desk::flawed("");
    cloud.hold(Stage::Booting);
    cloud.hold(Stage::Deleting);
    let mut check = Process::spawn(&mut desk.command("check", &["--write"]), desk.path("log")).unwrap();
    for sign in ["waiting for two machines", "cleaning up"] {
        until(|| check.log(), |log| log.contains(sign));
        check.signal(Signal::INT).unwrap();
    }
    assert!(!block_on(check.wait()).unwrap().success());
    for id in &machine_ids(&cloud)[2..] {
        assert_has(&check.log(), &[&format!("LEFT BEHIND: the machine {id}")]);
    }
}
