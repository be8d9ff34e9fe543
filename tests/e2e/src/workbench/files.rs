//! Provider files, as people save them and as they get them wrong.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::Desk;
use crate::harness::assert_has;

#[test]
fn any_way_of_saving_gives_the_same() {
    let desk = Desk::kwok();
    let (clean, expected) = (desk.read("provider.yaml"), desk.call(&["list-groups"]));
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    let padded = format!("---\n{clean}  egress:\n---\nkind: Namespace\nmetadata: {{name: cloudplug}}\n---\n");
    for content in [windows.as_bytes(), &utf16, padded.as_bytes()] {
        desk.write("provider.yaml", content);
        assert_eq!(desk.call(&["list-groups"]), expected);
    }
}

#[test]
fn a_secret_may_be_base64_in_a_list() {
    let (desk, cloud) = Desk::flawed("");
    let data = json!({"value": BASE64_STANDARD.encode(cloud.credential("value") + "\n")});
    let secret = json!({"kind": "Secret", "metadata": {"name": "keys"}, "data": data});
    desk.write("secrets.yaml", format!("{:#}", json!({"kind": "List", "items": [secret]})));
    assert_eq!(desk.call(&["list-offerings"])[0]["hourlyPrice"], 0.04);
}

#[test]
fn a_mistake_is_named_and_no_secret_is_quoted() {
    let desk = Desk::kwok();
    let clean = desk.read("provider.yaml");
    let secret = "---\nkind: Secret\nmetadata: {name: keys}\n";
    for (addition, said) in [
        ("  pasued: true\n", "Provider kwok: spec: it has no field pasued; did you mean paused?"),
        ("paused: true\n", "no field paused; check the indentation"),
        ("  limits: {memory: 128MB}\n", "spec.limits.memory"),
        (
            "  egress: [{url: 'http://127.0.0.1/', method: [GET]}]\n",
            "spec.egress.0: it has no field method; did you mean methods?",
        ),
        (&format!("{secret}data: {{value: 'not 987654321'}}\n"), "Secret keys: data.value is not base64"),
        (&format!("{secret}stringData: {{value: 987654321}}\n"), "put it in quotes"),
        (&format!("{secret}stringData: {{value: \"987654321}}\n"), "not valid YAML"),
        (&format!("{secret}{secret}"), "given twice"),
        (&format!("{secret}stringdata: {{value: '987654321'}}\n"), "did you mean stringData?"),
        ("---\nkind: Secrets\nmetadata: {name: keys}\n", "did you mean Secret?"),
        (
            "  egress: [{url: 'http://127.0.0.1/', credential: {scheme: Oauth}}]\n",
            "scheme: the value is not known; did you mean oauth2? The choices are header, basic,",
        ),
        ("  egress: [{url: 'http://127.0.0.1/', credential: {scheme: '987654321'}}]\n", "tencent"),
        (
            "---\nkind: NodeClass\nmetadata: {name: a}\nspec: {provider: other}\n",
            "no NodeClass has `provider: kwok`",
        ),
        (&" ".repeat(4 << 20), "limit of 4 MiB"),
    ] {
        desk.write("provider.yaml", format!("{clean}{addition}"));
        let refusal = desk.run("call", &["probe"]).failed().stderr;
        assert_has(&refusal, &[said]);
        assert!(!refusal.contains("987654321"), "{refusal}");
    }
}

#[test]
fn a_mistake_is_laid_to_the_file_that_has_it() {
    let (desk, _cloud) = Desk::flawed("");
    for (file, from, to, said) in [
        (
            "provider.yaml",
            r#""Provider""#,
            r#""provider""#,
            "provider.yaml: provider test: its kind is not known; did",
        ),
        ("provider.yaml", r#""Provider""#, r#""Other""#, "no object in provider.yaml or secrets.yaml"),
        ("provider.yaml", r#""endpoint""#, r#""host""#, "provider.yaml: Provider test: "),
        (
            "provider.yaml",
            r#""url":"http"#,
            r#""url":"ftp"#,
            "provider.yaml: Provider test: spec.egress.0.url",
        ),
        ("provider.yaml", r#""provider":"test""#, r#""provider":"tset""#, "provider.yaml: NodeClass test: "),
        ("secrets.yaml", r#""Secret""#, r#""secret""#, "secrets.yaml: secret keys: "),
    ] {
        let clean = desk.read(file);
        desk.write(file, clean.replace(from, to));
        assert_has(&desk.run("call", &["probe"]).failed().stderr, &[said]);
        desk.write(file, clean);
    }
}
