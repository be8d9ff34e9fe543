//! The Python SDK, natively and in the sandbox.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use async_trait::async_trait;
use cloudplug_model::{
    Caller, FailureKind, GroupSpec, Http, HttpRequest, HttpResponse, MachineState, NoticeKind, Outcome,
    Progress, Taint, TaintEffect,
};
use cloudplug_sim::GroupSpec as MiniGroup;
use tempfile::tempdir;

use super::rig::{OWNER, configure, launch, load, mini};
use crate::harness::projects::{built_after, edit, files, plugin, repository, run};
use crate::harness::{assert_has, block_on, target_dir};

fn new(dir: &Path, world: &str) -> PathBuf {
    run(plugin(&["new", "--lang=python", "--world", world]).arg(dir)).unwrap();
    dir.into()
}

fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let report = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{report}");
    report
}

/// It fails if it finds no test.
fn pytest(dir: &Path) {
    let mut pytest = Command::new("pytest");
    succeeds(pytest.args(["-p", "no:cacheprovider"]).env("PYTHONDONTWRITEBYTECODE", "1").current_dir(dir));
}

fn refusal(dir: &Path) -> String {
    let refusal = run(plugin(&["build"]).arg(dir)).unwrap_err();
    assert!(!dir.join("plugin.wasm").exists());
    refusal.lines().last().unwrap().into()
}

#[test]
fn the_sdk_passes_its_tests() {
    pytest(&repository().join("sdk/python"));
}

#[test]
fn a_new_project_has_the_whole_sdk_and_passes_its_tests() {
    let mut package = files(&repository().join("sdk/python/cloudplug"));
    package.retain(|path, _| path.iter().all(|part| part != "__pycache__"));
    for world in ["machines", "groups"] {
        let root = tempdir().unwrap();
        let dir = new(&root.path().join("acme"), world);
        assert_eq!(files(&dir.join("vendor/cloudplug-sdk/cloudplug")), package);
        pytest(&dir);
    }
}

#[test]
fn a_missing_method_fails_the_build() {
    let root = tempdir().unwrap();
    let dir = new(&root.path().join("acme"), "groups");
    edit(&dir.join("app.py"), "def resize(", "def rezise(");
    assert_has(&refusal(&dir), &["app.py", "Mini lacks resize"]);
}

#[test]
fn soak_the_build_says_why_a_plugin_could_not_run() {
    let without_sdk = "class Plugin:\n    async def describe(self): ...\n    probe = poll = describe\n";
    for (settings, source, wanted) in [
        ("world: provider", None, "must derive from Groups and have get_group, "),
        ("world: base", None, "add catalog to `exports`"),
        ("world: base", Some("import absent"), "'absent' (imported by app); name its package"),
        ("world: base", Some("import ssl"), "needs _ssl, a part of Python that WebAssembly lacks"),
        ("world: base", Some(without_sdk), "Plugin.describe is async"),
        ("world: base", Some("class Plugin: ..."), "needs a class Plugin with the method describe"),
    ] {
        let root = tempdir().unwrap();
        let dir = new(&root.path().join("acme"), "machines");
        fs::write(dir.join("cloudplug.yaml"), settings).unwrap();
        if let Some(source) = source {
            fs::write(dir.join("app.py"), source).unwrap();
        }
        assert_has(&refusal(&dir), &[wanted]);
    }
}

#[test]
fn soak_the_groups_project_passes_plugin_check() {
    let file = built_after("python", "mini-python-groups", |dir| {
        fs::remove_dir_all(dir).unwrap();
        new(dir, "groups");
    });
    let (mini, root) = (mini(), tempdir().unwrap());
    mini.add_group(MiniGroup::new("workers", "small").bounds(0, 10).size(2)).unwrap();
    let sample = fs::read_to_string(file.with_file_name("provider.yaml")).unwrap();
    let sample = sample.replace("https://mini.example", &mini.origin());
    let manifest = root.path().join("provider.yaml");
    fs::write(&manifest, sample.replace("TOKEN", &mini.secret_data()["value"])).unwrap();

    let mut check = plugin(&["check", "--write", "--provider"]);
    check.arg(manifest).arg(file).arg("--cache-dir").arg(target_dir().join("tmp/compiled"));
    assert_has(&succeeds(&mut check), &["passed   whole-listings", "passed   no-crashes"]);
}

struct EchoUrl;

#[async_trait]
impl Http for EchoUrl {
    async fn send(&self, request: HttpRequest, _: &dyn Caller) -> Outcome<HttpResponse> {
        Ok(HttpResponse { status: 200, headers: Vec::new(), body: format!("{:?}", request.url).into() })
    }

    fn exposed_secret(&self, _: &str) -> Option<String> {
        None
    }
}

fn token(write: impl Future<Output = Outcome<Progress>>) -> String {
    match block_on(write).unwrap() {
        Progress::Pending(operation) => operation.token,
        other => panic!("{other:?}"),
    }
}

#[test]
fn soak_dependencies_async_and_every_record_work_in_the_sandbox() {
    let file = built_after("python", "everything-python", |dir| {
        fs::copy(repository().join("sdk/python/tests/component/app.py"), dir.join("app.py")).unwrap();
        edit(&dir.join("pyproject.toml"), "dependencies = []", r#"dependencies = ["httpx", "requests>=2"]"#);
        let settings = "world: group-provider\nexports: [group-admin, notices, grants]";
        fs::write(dir.join("cloudplug.yaml"), settings).unwrap();
    });
    let cloud = configure(&load(&file), serde_json::json!({}), Arc::new(EchoUrl), OWNER);
    let mut fetched = block_on(cloud.probe()).unwrap().gpu_types;
    fetched.sort();
    assert_eq!(fetched, ["first", "httpx", "requests", "second", "urllib"]);

    let [first, group] = [(); 2].map(|()| block_on(cloud.list_groups()).unwrap().remove(0));
    assert_eq!((first.target_size, group.target_size), (1, 2));
    let members = block_on(cloud.list_members(&group)).unwrap();
    assert!(matches!(&members[0].state, MachineState::Failed(cause) if cause.code.contains("ClusterDenied")));
    assert_eq!(token(cloud.remove_members(&group, &members)), "QUOTA STOPPED");
    assert_eq!(block_on(cloud.resize(&group, 2)).unwrap(), Progress::Done);
    assert_eq!(block_on(cloud.resize(&group, 3)).unwrap_err().kind, FailureKind::Conflict);
    assert!(matches!(block_on(cloud.poll("a")).unwrap(), Progress::Failed(cause) if cause.account_wide));
    assert_eq!(block_on(cloud.delete_group(&group)).unwrap_err().code, "ClusterDenied");
    let notice = block_on(cloud.list_notices()).unwrap().remove(0);
    assert_eq!((notice.kind, &*notice.code), (NoticeKind::Reclaim, "2026"));

    let spec = GroupSpec {
        key: "k1".into(),
        name: "web".into(),
        placement: launch("k1").placement,
        min_size: 0,
        max_size: 1,
        size: 0,
        labels: [("role".into(), "web".into())].into(),
        taints: vec![Taint { key: "a".into(), value: String::new(), effect: TaintEffect::NoExecute }],
        parameters: r#"{"diskGib": 50}"#.into(),
    };
    assert_eq!(token(cloud.create_group(&spec)), "50 NoExecute {'role': 'web'}");

    let wrong_type = block_on(cloud.get_group("g1")).unwrap_err().message;
    assert_has(&wrong_type, &["Group.target_size: expected int, not str"]);
    assert_has(&block_on(cloud.template(&group)).unwrap_err().message, &["Import colorsys at the top"]);
}
