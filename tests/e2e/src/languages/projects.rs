//! `plugin new` and `plugin build`, in folders outside the repository.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::{TempDir, tempdir};

use super::rig::{example, mini};
use crate::harness::projects::{LANGUAGES, built, edit, files, plugin, repository, run};
use crate::harness::{assert_has, target_dir};

fn new(lang: &str, folder: &str) -> (TempDir, PathBuf) {
    let root = tempdir().unwrap();
    let dir = root.path().join(folder);
    run(plugin(&["new", "--lang", lang]).arg(&dir)).unwrap();
    (root, dir)
}

fn build(dir: &Path) -> Result<String, String> {
    run(plugin(&["build"]).current_dir(dir))
}

#[test]
fn a_new_project_is_named_after_its_folder() {
    for (lang, source) in LANGUAGES.into_iter().zip(["provider.go", "app.py", "app.ts", "Cargo.toml"]) {
        let (_root, dir) = new(lang, "plugins/My Cloud_2");
        let written = files(&dir);
        for file in [source, "README.md", "provider.yaml"] {
            assert_has(&written[Path::new(file)], &["my-cloud-2"]);
        }
        assert_has(&written[Path::new(".gitignore")], &["/plugin.wasm"]);
        assert!(
            written
                .values()
                .all(|text| !text.contains(&format!("mini-{lang}")) && !text.contains("{{name}}"))
        );
        assert_eq!(files(&dir.join("wit")), files(&repository().join("wit")));
    }
}

#[test]
fn a_new_project_passes_plugin_check_under_its_sample_provider() {
    for lang in LANGUAGES {
        // Compiled here, the plugin is in the cache for the command below.
        example(lang);
        let (mini, (_root, dir)) = (mini(), new(lang, "acme"));
        let manifest = dir.join("provider.yaml");
        let sample = fs::read_to_string(&manifest).unwrap().replace("https://mini.example", &mini.origin());
        assert_eq!(sample.matches(&mini.origin()).count(), 2);
        fs::write(&manifest, sample.replace("TOKEN", &mini.secret_data()["value"])).unwrap();

        let mut check = plugin(&["check", "--write", "--provider"]);
        check.arg(manifest).arg(built(lang)).arg("--cache-dir").arg(target_dir().join("tmp/compiled"));
        let output = check.output().unwrap();
        let report = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{lang}: {report}");
        assert_has(&report, &["passed   repeatable-writes", "passed   ownership", "passed   no-crashes"]);
        assert!(mini.totals().created > 0 && mini.machines().is_empty());
    }
}

#[test]
fn a_rust_project_has_the_whole_sdk() {
    let (_root, dir) = new("rust", "acme");
    assert_eq!(files(&dir.join("vendor/cloudplug-sdk")), files(&repository().join("plugins/sdk")));
}

#[test]
fn a_rust_plugin_holds_no_path_of_its_builder() {
    let file = fs::read(built("rust")).unwrap();
    let text = String::from_utf8_lossy(&file);
    assert!(text.contains("/cargo/serde_json-"), "its dependencies should have remapped paths");
    for path in [&format!("{}/", target_dir().display()), "/registry/src/", "/lib/rustlib/"] {
        assert!(!text.contains(path), "it holds {path}");
    }
}

#[test]
fn a_folder_that_gives_no_name_needs_one() {
    let root = tempdir().unwrap();
    let new = |args: &[&str]| run(plugin(&["new", "--lang=go"]).args(args).current_dir(&root));
    assert_has(&new(&["雲"]).unwrap_err(), &["雲", "--name"]);
    assert!(!root.path().join("雲").exists());
    assert_has(&new(&["雲", "--name=kumo"]).unwrap(), &["plugin kumo"]);

    fs::create_dir(root.path().join("here")).unwrap();
    let here = run(plugin(&["new", ".", "--lang=go"]).current_dir(root.path().join("here")));
    assert_has(&here.unwrap(), &["plugin here"]);
}

#[test]
fn new_overwrites_nothing() {
    let root = tempdir().unwrap();
    let dir = root.path().join("acme");
    fs::create_dir(&dir).unwrap();
    fs::write(dir.join("README.md"), "mine").unwrap();
    fs::write(dir.join("wit"), "mine").unwrap();
    symlink(root.path().join("elsewhere"), dir.join("app.py")).unwrap();
    let refusal = run(plugin(&["new", "--lang=python"]).arg(&dir)).unwrap_err();
    assert_has(&refusal, &["app.py, README.md, wit/provider.wit", "nothing was written"]);
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 3);
    assert_eq!(fs::read_to_string(dir.join("README.md")).unwrap(), "mine");
}

#[test]
fn build_says_what_to_install() {
    let remedies = ["install Go", "pip install componentize-py", "install Node.js", "rustup target add"];
    for (lang, remedy) in LANGUAGES.into_iter().zip(remedies) {
        let (root, dir) = new(lang, "acme");
        let refusal = run(plugin(&["build"]).arg(dir).env("PATH", root.path())).unwrap_err();
        assert_has(&refusal, &["is not installed", remedy]);
    }
}

#[test]
fn build_names_what_is_wrong_with_a_project() {
    let (root, dir) = new("python", "acme");
    assert_has(&build(root.path()).unwrap_err(), &["has no Cargo.toml", "plugin new"]);

    fs::create_dir(dir.join("bindings")).unwrap();
    fs::write(dir.join("bindings/mine.py"), "mine").unwrap();
    assert_has(&build(&dir).unwrap_err(), &["bindings", "move it away"]);
    assert!(dir.join("bindings/mine.py").exists());

    fs::write(dir.join("cloudplug.yaml"), "\u{feff}world: machines\r\n").unwrap();
    assert_has(&build(&dir).unwrap_err(), &["cloudplug.yaml", "no world \"machines\"", "group-provider"]);
    edit(&dir.join("wit/provider.wit"), "interface host", "interfaith host");
    assert_has(&build(&dir).unwrap_err(), &["provider.wit:", "interfaith"]);

    fs::write(dir.join("package.json"), "{}").unwrap();
    assert_has(&build(&dir).unwrap_err(), &["pyproject.toml and package.json", "--lang"]);
}

#[test]
fn go_builds_the_same_anywhere_and_a_failed_build_leaves_the_last_plugin() {
    let wanted = fs::read(built("go")).unwrap();
    let (_root, dir) = new("go", "it's here/mini-go");
    assert_has(&build(&dir).unwrap(), &["Built ./plugin.wasm"]);
    assert!(fs::read(dir.join("plugin.wasm")).unwrap() == wanted);

    fs::write(dir.join("cloudplug.yaml"), "world: provider").unwrap();
    assert_has(&build(&dir).unwrap_err(), &["does not implement sdk.Groups", "plugin.wasm is unchanged"]);
    assert!(fs::read(dir.join("plugin.wasm")).unwrap() == wanted);
}
