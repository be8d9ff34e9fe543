//! Which components are taken for plugins.

use cloudplug_model::{Capabilities, FailureKind, GroupSpec, Limits};
use serde_json::json;
use wasmtime::component::Component;

use crate::harness::{SANDBOX, TestProvider, assert_fails, assert_says, unruly, unruly_plugin, workers};
use crate::tiny::{Tiny, link};

async fn assert_refused(tiny: Tiny<'_>, reason: &str, words: &[&str]) {
    let error = tiny.link().await.unwrap_err();
    assert_eq!(error.reason(), reason, "{error}");
    words.iter().for_each(|words| assert_says(&error, words));
}

#[tokio::test]
async fn a_plugin_describes_itself_and_its_abilities() {
    assert_eq!(unruly_plugin().await.info().name, "unruly");
    let all = Capabilities {
        groups: true,
        catalog: true,
        group_admin: true,
        machines: false,
        notices: true,
        grants: false,
    };
    assert_eq!(unruly(json!({})).await.cloud.capabilities(), all);
}

#[tokio::test]
async fn what_a_plugin_does_not_export_is_unsupported() {
    let exports = r#"(instance $none) (export "cloudplug:provider/later@0.1.0" (instance $none))
        (export "exports" (instance $none))"#;
    let plugin = Tiny { exports, ..Tiny::PLAIN }.link().await.unwrap();
    let cloud = TestProvider::new(&plugin, json!({}), Limits::default()).cloud;
    assert_eq!(cloud.capabilities(), Capabilities::default());
    cloud.probe().await.unwrap();

    let unsupported = FailureKind::Unsupported;
    assert_fails(cloud.list_groups().await, unsupported, "NotExported", "groups");
    assert_fails(cloud.resize(&workers(), 1).await, unsupported, "NotExported", "groups");
    assert_fails(cloud.list_offerings("{}").await, unsupported, "NotExported", "catalog");
    assert_fails(cloud.list_notices().await, unsupported, "NotExported", "notices");
    assert_fails(cloud.create_group(&GroupSpec::default()).await, unsupported, "NotExported", "group-admin");
}

#[tokio::test]
async fn a_later_patch_of_the_interface_links_and_another_version_is_named() {
    Tiny { version: "0.1.7", ..Tiny::PLAIN }.link().await.unwrap();
    for version in ["0.2.0", "0.10.0", "1.1.0", "0.1.0-rc1"] {
        let words = [&*format!("exports cloudplug:provider/plugin@{version}"), "cloudplug:provider@0.1.2"];
        assert_refused(Tiny { version, ..Tiny::PLAIN }, "WrongInterface", &words).await;
    }
    let items = r#"(import "cloudplug:provider/host@0.2.0" (instance))"#;
    assert_refused(Tiny { items, ..Tiny::PLAIN }, "WrongInterface", &["imports", "host@0.2.0"]).await;
}

#[tokio::test]
async fn an_import_that_the_host_lacks_is_named_with_the_way_out() {
    for (name, way_out) in [
        ("wasi:http/client@0.3.0", "WASI 0.2"),
        ("wasi:cli/stderr@0.3.0", "WASI 0.2"),
        ("cloudplug:provider/shell@0.1.0", "provider.wit"),
        ("acme:gpu/driver", "may import only"),
    ] {
        let items = &format!(r#"(import "{name}" (instance (export "f" (func))))"#);
        assert_refused(Tiny { items, ..Tiny::PLAIN }, "UnknownImport", &[name, way_out]).await;
    }
}

#[tokio::test]
async fn a_component_that_is_no_plugin_is_refused() {
    assert_says(link("(component)").await.unwrap_err(), "does not export cloudplug:provider/plugin");
}

/// A shared memory would grow without asking the limiter.
#[test]
fn threads_do_not_compile() {
    let compile = |memory: &str| {
        Component::new(
            SANDBOX.engine(),
            wat::parse_str(format!("(component (core module {memory}))")).unwrap(),
        )
    };
    compile("(memory 1 1)").unwrap();
    assert_says(format!("{:#}", compile("(memory 1 1 shared)").map(drop).unwrap_err()), "threads");
}

#[tokio::test]
async fn missing_and_mistyped_functions_are_found_when_linking() {
    let items = r#"(import "cloudplug:provider/host@0.1.0" (instance (export "owner" (func (result u32)))))"#;
    assert_refused(Tiny { items, ..Tiny::PLAIN }, "WrongInterface", &["owner"]).await;

    let exports = r#"(instance $none) (export "cloudplug:provider/groups@0.1.0" (instance $none))"#;
    assert_refused(Tiny { exports, ..Tiny::PLAIN }, "WrongInterface", &["list-groups"]).await;

    let exports = r#"(instance $none) (export "cloudplug:provider/group-admin@0.1.0" (instance $none))"#;
    assert_refused(Tiny { exports, ..Tiny::PLAIN }, "WrongInterface", &["without groups"]).await;

    let exports = r#"(func $wrong (result u32) (canon lift (core func $main "probe")))
        (instance $catalog (export "list-instance-types" (func $wrong)) (export "list-offerings" (func $wrong)))
        (export "cloudplug:provider/catalog@0.1.0" (instance $catalog))"#;
    assert_refused(Tiny { exports, ..Tiny::PLAIN }, "WrongInterface", &["does not fit"]).await;
}

#[tokio::test]
async fn describe_runs_within_limits_too() {
    assert_refused(Tiny { describe: "unreachable", ..Tiny::PLAIN }, "DescribeFailed", &["unreachable"]).await;
    let describe = "(drop (memory.grow (i32.const 9000)))";
    assert_refused(Tiny { describe, ..Tiny::PLAIN }, "DescribeFailed", &["512 MiB"]).await;
}
