//! The Go SDK, and the projects that have it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cloudplug_sim::GroupSpec;
use tempfile::{TempDir, tempdir};

use super::rig::{load, mini};
use crate::harness::projects::{built_after, edit, files, plugin, repository, run};
use crate::harness::{assert_has, target_dir, until};

fn new(world: &str) -> (TempDir, PathBuf) {
    let root = tempdir().unwrap();
    let dir = root.path().join("acme");
    run(plugin(&["new", "--lang=go", "--world", world]).arg(&dir)).unwrap();
    (root, dir)
}

fn go_test(dir: &Path) -> String {
    let output = Command::new("go").args(["test", "-v", "./..."]).current_dir(dir).output().unwrap();
    let report = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{report}");
    report
}

#[test]
fn the_sdk_passes_its_tests_and_a_project_has_the_rest_of_it() {
    let sdk = repository().join("sdk/go");
    assert_has(&go_test(&sdk), &["PASS: TestAnswersAreClassified"]);
    let mut wanted = files(&sdk);
    wanted.retain(|path, _| !path.to_string_lossy().ends_with("_test.go"));
    assert_eq!(files(&new("machines").1.join("third_party/cloudplug-sdk")), wanted);
}

#[test]
fn a_new_project_passes_its_own_tests() {
    assert_has(&go_test(&new("machines").1), &["PASS: TestARepeatedCreateBuysNothing"]);
    assert_has(&go_test(&new("groups").1), &["PASS: TestAResizeFromAStaleSizeIsAConflict"]);
}

#[test]
fn soak_a_groups_project_passes_its_own_tests_and_plugin_check() {
    let (mini, (_root, dir)) = (mini(), new("groups"));
    // A module may have any name.
    edit(&dir.join("go.mod"), "module provider", "module example.com/clouds/acme");
    run(plugin(&["build"]).arg(&dir)).unwrap();
    assert_has(&go_test(&dir), &["PASS: TestAResizeFromAStaleSizeIsAConflict"]);

    mini.add_group(GroupSpec::new("workers", "small").size(2)).unwrap();
    edit(&dir.join("provider.yaml"), "TOKEN", &mini.secret_data()["value"]);
    let manifest = fs::read_to_string(dir.join("provider.yaml")).unwrap();
    fs::write(dir.join("provider.yaml"), manifest.replace("https://mini.example", &mini.origin())).unwrap();
    let mut check = plugin(&["check", "plugin.wasm", "--write", "--provider=provider.yaml", "--cache-dir"]);
    let output = check.arg(target_dir().join("tmp/compiled")).current_dir(&dir).output().unwrap();
    let report = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{report}");
    assert_has(&report, &["passed   whole-listings", "passed   writes-in-doubt"]);

    let call = |arguments: &[&str]| {
        let mut call = plugin(&["call", "plugin.wasm", "--provider=provider.yaml", "--cache-dir"]);
        call.arg(target_dir().join("tmp/compiled")).args(arguments).current_dir(&dir);
        String::from_utf8(call.output().unwrap().stdout).unwrap()
    };
    let removed = mini.machines().remove(0).id;
    assert_has(&call(&["remove-members", "workers", &removed]), &["done"]);
    assert_has(&call(&["resize", "{name: workers, targetSize: 2}", "5"]), &["conflict"]);
    assert_has(&call(&["resize", "workers", "3"]), &["done"]);
    until(|| mini.machines(), |all| all.len() == 3 && all.iter().all(|it| it.id != removed));
}

/// The examples export all the others between them.
#[test]
fn a_project_can_export_group_admin() {
    let (_root, dir) = new("groups");
    fs::write(dir.join("cloudplug.yaml"), "world: group-provider\nexports: [group-admin]").unwrap();
    let build = || run(plugin(&["build"]).arg(&dir));
    assert_has(&build().unwrap_err(), &["does not implement sdk.GroupAdmin", "missing method CreateGroup"]);
    let admin = r#"package provider
        import "cloudplug.dev/sdk"
        func (Provider) CreateGroup(sdk.GroupSpec) (sdk.Progress, error) { return sdk.Done, nil }
        func (Provider) DeleteGroup(sdk.Group) (sdk.Progress, error) { return sdk.Done, nil }"#;
    fs::write(dir.join("admin.go"), admin).unwrap();
    assert_has(&build().unwrap(), &["Built"]);
}

#[test]
fn soak_a_project_can_use_the_bindings_without_the_sdk() {
    let file = built_after("go", "bare-go", |dir| {
        let source = r#"package provider
            import ("provider/bindings/plugin"; "provider/bindings/types")
            func Describe() plugin.Info { return plugin.Info{Name: "bare", Version: "1", ConfigSchema: "{}"} }
            func Probe() types.Outcome[plugin.Traits] { return types.OutcomeOf(plugin.Traits{}, nil) }
            func Poll(string) types.Outcome[types.Progress] { return types.OutcomeOf(types.MakeProgressDone(), nil) }"#;
        fs::write(dir.join("provider.go"), source).unwrap();
        fs::write(dir.join("go.mod"), "module provider\n\ngo 1.25\n").unwrap();
        fs::write(dir.join("cloudplug.yaml"), "world: base").unwrap();
        fs::remove_file(dir.join("mini.go")).unwrap();
    });
    assert_eq!(load(&file).info().name, "bare");
}
