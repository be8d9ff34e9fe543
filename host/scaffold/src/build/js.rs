//! QuickJS, by way of the TypeScript SDK, or of jco for a project that is written on the bare interface.

use std::collections::BTreeMap;
use std::io::Write;

use serde_json::json;
use wit_bindgen_core::wit_parser::{InterfaceId, WorldItem};

use super::project::{BINDINGS, Project, WitWorld, read};
use super::tool::Tool;
use crate::ProjectError;

const NPM: Tool =
    Tool { name: "npm", local: None, remedy: "install Node.js 22.18 or later, from https://nodejs.org" };
const NODE: Tool = Tool { name: "node", ..NPM };
const JCO: Tool = Tool {
    name: "jco",
    local: Some("node_modules/.bin"),
    remedy: "package.json must depend on it or on @cloudplug/sdk, as that of `cloudplug plugin new` does",
};
/// Node.js runs it, since a vendored copy may have lost its mode.
const SDK_BUILDER: &str = "node_modules/.bin/cloudplug-componentize";
/// Checks the exports of `app.js` while jco evaluates it. Otherwise a wrong one would trap when it is called.
const CHECKED_ENTRY: &str = include_str!("../../js/entry.js");

pub(super) fn build(project: &Project) -> Result<Vec<u8>, ProjectError> {
    let world = project.world()?;
    NPM.run(project, |it| it.args(["install", "--include=dev", "--no-audit", "--no-fund"]))?;
    let componentize = if project.dir.join(SDK_BUILDER).exists() { with_sdk } else { with_jco };
    componentize(project, &world)?;
    read(&project.output())
}

fn with_sdk(project: &Project, world: &WitWorld) -> Result<(), ProjectError> {
    let items = &world.resolve.worlds[world.id];
    let imports = interfaces(world, items.imports.values()).map(|(name, id)| (name, world.resolve.id_of(id)));
    let job = json!({
        "witPath": world.path.to_string_lossy(),
        "world": world.name,
        "imports": imports.collect::<BTreeMap<_, _>>(),
        "exports": interfaces(world, items.exports.values()).map(|(name, _)| name).collect::<Vec<_>>(),
        "output": project.output().to_string_lossy(),
    });
    NODE.run(project, |it| it.arg(SDK_BUILDER).arg(job.to_string()))
}

fn with_jco(project: &Project, world: &WitWorld) -> Result<(), ProjectError> {
    let exports = interfaces(world, world.resolve.worlds[world.id].exports.values());
    let functions: BTreeMap<_, Vec<_>> =
        exports.map(|(name, id)| (name, world.resolve.interfaces[id].functions.keys().collect())).collect();
    // It has to be beside `app.js`, since jco finds no module above its entry.
    let entry = tempfile::Builder::new().prefix(".cloudplug-").suffix(".js").tempfile_in(&project.dir);
    let entry = entry
        .and_then(|mut file| writeln!(file, "{CHECKED_ENTRY}check({});", json!(functions)).map(|()| file))
        .map_err(ProjectError::io("write to", &project.dir))?;

    // These are for editors and tsc.
    project.clear_bindings()?;
    let wit = &*world.path.to_string_lossy();
    let world = ["--world-name", &world.name];
    JCO.run(project, |it| it.args(["guest-types", wit, "--quiet", "--out-dir", BINDINGS]).args(world))?;
    JCO.read(project, |it| {
        it.arg("componentize").arg(entry.path()).args(["--wit", wit]).args(world);
        it.args(["--backend", "qjs", "--backend-qjs-disable-async", "--out"]).arg(project.output())
    })
    .map(drop)
}

/// Each with its short name.
fn interfaces<'a>(
    world: &'a WitWorld,
    items: impl Iterator<Item = &'a WorldItem>,
) -> impl Iterator<Item = (&'a str, InterfaceId)> {
    items.filter_map(|item| match item {
        WorldItem::Interface { id, .. } => Some((world.resolve.interfaces[*id].name.as_deref()?, *id)),
        _ => None,
    })
}
