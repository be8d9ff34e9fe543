//! A crash shows its own message and stack.

use cloudplug_model::FailureKind;
use cloudplug_sandbox::Plugin;
use serde_json::json;

use super::rig::{answering, example, load};
use crate::harness::projects::{built_after, edit};
use crate::harness::{assert_has, block_on};

/// Of a call to a cloud that sells one type, whose zones are null.
fn crash(plugin: &Plugin) -> String {
    let failure =
        block_on(answering(plugin, &json!({"types": [{"zones": null}]})).list_offerings("{}")).unwrap_err();
    assert_eq!((failure.kind, &*failure.code), (FailureKind::Transient, "PluginTrapped"));
    println!("{}", failure.message);
    failure.message
}

#[test]
fn a_python_exception() {
    let plugin = example("python");
    let message = "TypeError: 'NoneType' object is not iterable";
    assert_has(&crash(plugin), &["app.py", "in list_offerings", message]);
}

#[test]
fn a_javascript_exception() {
    assert_has(&crash(super::js::with_ky()), &["cannot read property 'map' of null", "(app.ts:"]);
}

#[test]
fn soak_a_go_panic_with_a_deep_stack() {
    let file = built_after("go", "panicking-go", |dir| {
        let source = dir.join("provider.go");
        edit(&source, "range t.Zones {", "range t.Zones[descend(200):] {");
        let descend = "func descend(depth int) int {
            if depth == 0 { return []int{}[depth] }
            return descend(depth-1) + 1
        }\nfunc (Provider) Describe";
        edit(&source, "func (Provider) Describe", descend);
    });
    let message = "panic: runtime error: index out of range [0] with length 0";
    assert_has(
        &crash(&load(&file)),
        &[message, "provider.descend(", "provider.go:", "provider.Provider.ListOfferings("],
    );
}

#[test]
fn soak_a_rust_panic() {
    let file = built_after("rust", "panicking-rust", |dir| {
        let source = dir.join("src/lib.rs");
        edit(&source, "let mut offerings = Vec::new();", "let mut offerings = fussy(_parameters);");
        let fussy = r#"#[inline(never)]
            fn fussy(text: &str) -> Vec<Offering> { assert!(text.is_empty(), "cannot take {text}"); Vec::new() }
            pub struct Mini;"#;
        edit(&source, "pub struct Mini;", fussy);
    });
    let parts = ["panicked at src/lib.rs:", "cannot take {}", "its stack: panicking_rust::fussy, from "];
    assert_has(&crash(&load(&file)), &parts);
}
