//! The TypeScript SDK: its projects, its engine, and what its build refuses.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use cloudplug_model::{FailureKind, Progress};
use cloudplug_sandbox::Plugin;
use cloudplug_sim::{GroupSpec, SimulatedCloud};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::rig::{OWNER, answering, connect, load, mini};
use crate::harness::projects::{built, built_after, edit, files, plugin, repository, run};
use crate::harness::{assert_has, block_on, target_dir, until, until_eq};

/// The example with an HTTP library in place of `fetch`, and no check of the catalog. Its `poll` reports on
/// the engine.
static WITH_KY: LazyLock<PathBuf> = LazyLock::new(|| {
    built_after("js", "js-with-ky", |dir| {
        edit(&dir.join("package.json"), r#""valibot":"#, r#""ky": "2.2.0", "valibot":"#);
        let source = dir.join("mini.ts");
        edit(&source, "import * as v", "import ky from 'ky';\nimport * as v");
        edit(&source, "await fetch(", "await ky.create({ retry: 0, throwHttpErrors: false })(");
        edit(&source, "v.array(Type)", "v.any()");
        fs::write(dir.join("web.js"), include_str!("js/web.js")).unwrap();
        let source = dir.join("app.ts");
        edit(&source, "import { config", "import { observe } from './web.js';\nimport { config");
        let poll = "poll: async () => ({ token: JSON.stringify([await observe(), Math.random()]) }), probe:";
        edit(&source, "probe:", poll);
    })
});

pub fn with_ky() -> &'static Plugin {
    static LOADED: LazyLock<Plugin> = LazyLock::new(|| load(&WITH_KY));
    &LOADED
}

fn new(args: &[&str]) -> (TempDir, PathBuf) {
    let root = tempdir().unwrap();
    let dir = root.path().join("acme");
    run(plugin(&["new"]).args(args).arg(&dir)).unwrap();
    (root, dir)
}

/// With the packages that the example's build installed.
fn installed(args: &[&str]) -> (TempDir, PathBuf) {
    let (root, dir) = new(args);
    let packages = built("js").with_file_name("node_modules");
    output(Command::new("cp").arg("-PR").arg(packages).arg(&dir));
    (root, dir)
}

fn build(dir: &Path) -> Result<String, String> {
    run(plugin(&["build"]).arg(dir))
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{text}");
    text
}

/// The report of a `plugin check --write` that passes.
fn check(file: &Path, mini: &SimulatedCloud) -> String {
    let (_root, dir) = new(&["--lang=js"]);
    let manifest = dir.join("provider.yaml");
    let sample = fs::read_to_string(&manifest).unwrap().replace("https://mini.example", &mini.origin());
    fs::write(&manifest, sample.replace("TOKEN", &mini.secret_data()["value"])).unwrap();
    let mut check = plugin(&["check", "--write", "--provider"]);
    output(check.arg(manifest).arg(file).arg("--cache-dir").arg(target_dir().join("tmp/compiled")))
}

#[test]
fn a_new_project_has_the_whole_sdk() {
    let sdk = files(&repository().join("sdk/typescript/src"));
    for name in ["js", "ts", "typescript"] {
        let (_root, dir) = new(&["--lang", name]);
        assert!(files(&dir.join("vendor/cloudplug-sdk/src")) == sdk, "starter/js.rs must list every file");
    }
}

#[test]
fn a_new_project_passes_its_own_tests() {
    for (world, tally) in [("machines", "# pass 3\n"), ("groups", "# pass 2\n")] {
        let (_root, dir) = installed(&["--lang=ts", "--world", world]);
        let report = output(Command::new("node").args(["--test", "--test-reporter=tap"]).current_dir(dir));
        assert_has(&report, &[tally]);
    }
}

#[test]
fn the_example_fits_one_config_map() {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&fs::read(built("js")).unwrap()).unwrap();
    let size = gzip.finish().unwrap().len();
    assert!(size < 1 << 20, "it has {size} bytes");
}

#[test]
fn a_plugin_that_fetches_through_an_npm_package_passes_plugin_check() {
    // Compiled here, the plugin is in the cache for the check.
    with_ky();
    let mini = mini();
    assert_has(&check(&WITH_KY, &mini), &["passed   failure-kinds", "passed   writes-in-doubt"]);
    assert!(mini.totals().created > 0 && mini.machines().is_empty());
}

#[test]
fn the_web_globals_behave_as_in_node_and_random_numbers_do_not_repeat() {
    let cloud = answering(with_ky(), &json!({}));
    let observe = || {
        let Progress::Pending(operation) = block_on(cloud.poll("token")).unwrap() else { panic!() };
        serde_json::from_str::<(BTreeMap<String, Value>, f64)>(&operation.token).unwrap()
    };
    let ((seen, first), (_, second)) = (observe(), observe());
    let script = "import('./web.js').then(async (web) => console.log(JSON.stringify(await web.observe())))";
    let native = output(Command::new("node").args(["-e", script]).current_dir(WITH_KY.parent().unwrap()));
    assert_eq!(seen, serde_json::from_str(&native).unwrap());
    assert_ne!(first.to_bits(), second.to_bits());
}

#[test]
fn the_build_says_why_a_plugin_could_not_run() {
    let (_root, dir) = installed(&["--lang=ts"]);
    fs::write(dir.join("cloudplug.yaml"), "world: group-provider").unwrap();
    let parts = ["exports groups, but the plugin lacks listGroups, getGroup", "add machines to exports"];
    assert_has(&build(&dir).unwrap_err(), &parts);

    fs::write(dir.join("app.ts"), "import { host } from '@cloudplug/sdk';\nexport default host.owner();")
        .unwrap();
    assert_has(&build(&dir).unwrap_err(), &["no call is running", "app.ts:2"]);
    assert!(!dir.join("plugin.wasm").exists());
}

#[test]
fn soak_a_groups_project_passes_plugin_check() {
    let (_root, dir) = installed(&["--lang=ts", "--world=groups"]);
    build(&dir).unwrap();
    let mini = mini();
    mini.add_group(GroupSpec::new("spare", "small").bounds(0, 5).size(2)).unwrap();
    let file = dir.join("plugin.wasm");
    let cloud = connect(&load(&file), &mini, OWNER);
    assert_has(&check(&file, &mini), &["passed   whole-listings", "passed   writes-in-doubt"]);

    let before = block_on(cloud.list_groups()).unwrap().remove(0);
    let members = until(|| block_on(cloud.list_members(&before)).unwrap(), |members| members.len() == 2);
    block_on(cloud.remove_members(&before, &members[..1])).unwrap();
    until_eq(|| Vec::from_iter(mini.machines().into_iter().map(|it| it.id)), vec![members[1].id.clone()]);
    assert_eq!(block_on(cloud.resize(&before, 4)).unwrap_err().kind, FailureKind::Conflict);
    block_on(cloud.resize(&block_on(cloud.get_group(&before.id)).unwrap(), 4)).unwrap();
    assert_eq!(block_on(cloud.get_group(&before.id)).unwrap().target_size, 4);
}

#[test]
fn soak_a_project_without_the_sdk_builds_unless_an_export_would_trap() {
    let (_root, dir) = new(&["--lang=js"]);
    let manifest = json!({"type": "module", "devDependencies": {"@bytecodealliance/jco": "1.42.0"}});
    fs::write(dir.join("package.json"), manifest.to_string()).unwrap();
    let source = "const unused = () => { throw new Error(); };
        export const plugin = {
          describe: () => ({ name: 'bare', version: '1', configSchema: '{}', example: '{}' }),
          probe: unused,
          poll: unused,
        };";
    fs::write(dir.join("app.js"), source.replace("probe: unused", "async probe() {}")).unwrap();
    assert_has(&build(&dir).unwrap_err(), &["plugin.probe is async", "lacks machines.createMachine"]);

    fs::write(dir.join("app.js"), source).unwrap();
    fs::write(dir.join("cloudplug.yaml"), "world: base").unwrap();
    build(&dir).unwrap();
    assert_eq!(load(&dir.join("plugin.wasm")).info().name, "bare");
}
