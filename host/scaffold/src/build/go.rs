//! The stock Go compiler, between wit-bindgen's generator and the adapter from WASI 0.1 to 0.2.

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wit_bindgen_core::Files;
use wit_bindgen_core::wit_parser::WorldKey;
use wit_bindgen_go::{Format, Opts};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use super::project::{BINDINGS, Project, WitWorld, read};
use super::tool::Tool;
use crate::ProjectError;

const GO: Tool = Tool { name: "go", local: None, remedy: "install Go 1.25 or later, from https://go.dev/dl" };

/// What the generated code calls. It stands in for go.bytecodealliance.org/pkg, whose allocator
/// can trap in a garbage collection.
const SUPPORT: [(&str, &str); 4] = [
    ("abi/abi.go", include_str!("../../go/abi/abi.go")),
    ("abi/realloc_wasm.go", include_str!("../../go/abi/realloc_wasm.go")),
    ("types/outcome.go", include_str!("../../go/types/outcome.go")),
    ("wit/wit.go", include_str!("../../go/wit/wit.go")),
];

/// A project that requires this module has a `Provider`. Any other has a function for each export.
const SDK_MODULE: &str = "cloudplug.dev/sdk";
/// What joins the generated code to the SDK. Each file is for worlds that export the interface beside it.
const ADAPTER_FILES: [(&str, &str, &str); 9] = [
    ("plugin", "plugin.go", include_str!("../../go/adapter/plugin.go")),
    ("plugin", "host.go", include_str!("../../go/adapter/host.go")),
    ("plugin", "records.go", include_str!("../../go/adapter/records.go")),
    ("catalog", "catalog.go", include_str!("../../go/adapter/catalog.go")),
    ("machines", "machines.go", include_str!("../../go/adapter/machines.go")),
    ("groups", "groups.go", include_str!("../../go/adapter/groups.go")),
    ("group-admin", "group_admin.go", include_str!("../../go/adapter/group_admin.go")),
    ("notices", "notices.go", include_str!("../../go/adapter/notices.go")),
    ("grants", "grants.go", include_str!("../../go/adapter/grants.go")),
];

type Sources = Vec<(String, String)>;

pub(super) fn build(project: &Project) -> Result<Vec<u8>, ProjectError> {
    let mut world = project.world()?;
    let module = GO.read(project, |it| it.args(["list", "-m"]).env("GOWORK", "off"))?;
    let module = module.trim();
    let manifest = read(&project.dir.join("go.mod"))?;
    let bindings = if String::from_utf8_lossy(&manifest).split_whitespace().any(|word| word == SDK_MODULE) {
        sdk_bindings(&mut world, module)
    } else {
        bindings(&mut world, module, module)
    };
    let bindings = bindings.map_err(ProjectError::Component)?;
    project.clear_bindings()?;
    for (path, code) in bindings {
        project.write_binding(&path, &code)?;
    }
    GO.run(project, |it| {
        it.envs([("GOOS", "wasip1"), ("GOARCH", "wasm")]);
        it.args(["build", "-buildmode=c-shared", "-ldflags=-s -checklinkname=0"]);
        // The same source then gives the same digest, wherever it is built.
        it.args(["-trimpath", "-buildvcs=false", "-o"]);
        it.arg(project.output()).arg(format!("./{BINDINGS}"))
    })?;
    component(read(&project.output())?, &world).map_err(ProjectError::Component)
}

/// Only a build for Wasm sees these, so that `go test ./...` passes them by.
fn sdk_bindings(world: &mut WitWorld, module: &str) -> anyhow::Result<Sources> {
    let mut files = bindings(world, module, &format!("{module}/{BINDINGS}/adapter"))?;
    let WitWorld { resolve, id, .. } = &*world;
    let exports = |name: &str| {
        resolve.worlds[*id].exports.keys().any(|key| {
            matches!(key, WorldKey::Interface(it) if resolve.interfaces[*it].name.as_deref() == Some(name))
        })
    };
    let wanted = ADAPTER_FILES.iter().filter(|(interface, ..)| exports(interface));
    files.extend(wanted.map(|(_, path, code)| (format!("adapter/{path}"), in_module(code, module))));
    Ok(files.into_iter().map(|(path, code)| (path, format!("//go:build wasip1\n\n{code}"))).collect())
}

/// The embedded files are written for a module named `provider`.
fn in_module(code: &str, module: &str) -> String {
    code.replace("\"provider/", &format!("\"{module}/")).replace("\"provider\"", &format!("\"{module}\""))
}

/// A package for each interface, and a `main` whose exports call the package `exporter`.
fn bindings(world: &mut WitWorld, module: &str, exporter: &str) -> anyhow::Result<Sources> {
    let root = format!("{module}/{BINDINGS}");
    let options = Opts { format: Format::False, pkg_name: Some(root.clone()), ..Opts::default() };
    let mut generated = Files::default();
    options.build().generate(&mut world.resolve, world.id, &mut generated)?;

    let mut files = Vec::from(SUPPORT.map(|(path, code)| (path.into(), in_module(code, module))));
    let shorten = |text: &str| text.replace("cloudplug_provider_", "");
    for (path, code) in generated.iter() {
        let code = shorten(str::from_utf8(code)?)
            .replace("go.bytecodealliance.org/pkg/wit/types", &format!("{root}/wit"))
            .replace("go.bytecodealliance.org/pkg/wit/runtime", &format!("{root}/abi"));
        files.push(match path {
            "wit_exports/wit_exports.go" => ("main.go".into(), as_main(&code, &root, exporter)),
            _ => (shorten(path), code),
        });
    }
    Ok(files)
}

/// The generator wants the author to write a package for each interface. One is enough.
fn as_main(exports: &str, root: &str, exporter: &str) -> String {
    let prefix = format!("\"{root}/export_");
    let rewrite = |line: &str| match line.trim().strip_prefix(&prefix) {
        Some(interface) => format!("export_{} \"{exporter}\"\n", interface.trim_end_matches('"')),
        None if line == "package wit_exports" => "package main\n".into(),
        None => format!("{line}\n"),
    };
    exports.lines().map(rewrite).collect::<String>() + "func main() {}\n"
}

fn component(mut module: Vec<u8>, world: &WitWorld) -> anyhow::Result<Vec<u8>> {
    embed_component_metadata(&mut module, &world.resolve, world.id, StringEncoding::UTF8)?;
    ComponentEncoder::default().validate(true).module(&module)?.adapter(ADAPTER_NAME, ADAPTER)?.encode()
}
