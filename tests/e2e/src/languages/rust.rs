//! New projects in Rust, as their author would test and check them.

use std::fs;
use std::path::Path;
use std::process::Command;

use cloudplug_sim::GroupSpec;
use serde_json::json;
use tempfile::tempdir;

use super::rig::{OWNER, connect, load, mini};
use crate::harness::projects::{edit, plugin, run};
use crate::harness::{assert_has, block_on, outcome, target_dir};

const GRANTS: &str = r#"impl Grants for Mini {
    fn required_grants() -> Outcome<String> {
        let Config { endpoint } = host::config()?;
        Ok(json!({"egress": [{"url": format!("{endpoint}/v1/")}]}).to_string())
    }
}

export!(Mini: Grants, "#;

/// The projects share their compiled dependencies.
fn within<'a>(dir: &Path, command: &'a mut Command) -> &'a mut Command {
    command.current_dir(dir).env("CARGO_TARGET_DIR", target_dir().join("tmp/projects/cargo"))
}

fn new(dir: &Path, world: &str, name: &str) {
    run(plugin(&["new", "--lang=rust", "--world", world, "--name", name]).arg(dir)).unwrap();
}

#[test]
fn a_new_projects_own_tests_pass() {
    for (world, test) in
        [("machines", "is_bought_once_with_its_marks"), ("groups", "gives_up_only_empty_slots")]
    {
        let dir = tempdir().unwrap();
        new(dir.path(), world, &format!("tested-{world}"));
        let report = run(within(dir.path(), Command::new("cargo").arg("test"))).unwrap();
        assert_has(&report, &[&format!("{test} ... ok")]);
    }
}

#[test]
fn soak_a_groups_project_may_export_grants_and_passes_plugin_check() {
    let (dir, mini) = (tempdir().unwrap(), mini());
    let dir = dir.path();
    new(dir, "groups", "acme-groups");
    edit(&dir.join("src/lib.rs"), "export!(Mini: ", GRANTS);
    run(within(dir, &mut plugin(&["build"]))).unwrap();
    let built = fs::read(dir.join("plugin.wasm")).unwrap();
    assert_has(&String::from_utf8_lossy(&built), &["cloudplug:provider/grants@"]);

    mini.add_group(GroupSpec::new("workers", "small").size(2).label("role", "worker")).unwrap();
    let sample = fs::read_to_string(dir.join("provider.yaml")).unwrap();
    let sample = sample.replace("https://mini.example", &mini.origin());
    fs::write(dir.join("provider.yaml"), sample.replace("TOKEN", &mini.credential("value"))).unwrap();
    let mut check = plugin(&["check", "plugin.wasm", "--write", "--provider=provider.yaml", "--cache-dir"]);
    check.arg(target_dir().join("tmp/compiled")).current_dir(dir);
    assert_has(
        &outcome(check.output().unwrap()).unwrap(),
        &["passed   stale-writes", "passed   failure-kinds"],
    );

    // The check only rehearses writes to a group that is not its own.
    let cloud = connect(&load(&dir.join("plugin.wasm")), &mini, OWNER);
    let workers = || block_on(cloud.list_groups()).unwrap().remove(0);
    assert_eq!(block_on(cloud.template(&workers())).unwrap().labels["role"], "worker");
    block_on(cloud.resize(&workers(), 3)).unwrap();
    let members = block_on(cloud.list_members(&workers())).unwrap();
    block_on(cloud.remove_members(&workers(), &members[1..])).unwrap();
    assert_eq!(json!(Vec::from_iter(mini.machines().iter().map(|it| &it.id))), json!([members[0].id]));
    assert_eq!(workers().target_size, 1);
}
