//! jco, which bundles QuickJS.

use super::project::{BINDINGS, Project, read};
use super::tool::Tool;
use crate::ProjectError;

const NPM: Tool =
    Tool { name: "npm", local: None, remedy: "install Node.js 22 or later, from https://nodejs.org" };
const JCO: Tool = Tool {
    name: "jco",
    local: Some("node_modules/.bin"),
    remedy: "in the project, run `npm install --save-dev --save-exact @bytecodealliance/jco@1.42.0`",
};

pub(super) fn build(project: &Project) -> Result<Vec<u8>, ProjectError> {
    let world = project.world()?;
    NPM.run(project, |it| it.args(["install", "--include=dev", "--no-audit", "--no-fund"]))?;

    // These are for editors and tsc.
    project.clear_bindings()?;
    let wit = &*world.path.to_string_lossy();
    let world = ["--world-name", &world.name];
    JCO.run(project, |it| it.args(["guest-types", wit, "--quiet", "--out-dir", BINDINGS]).args(world))?;
    JCO.read(project, |it| {
        it.args(["componentize", "app.js", "--wit", wit]).args(world);
        it.args(["--backend", "qjs", "--backend-qjs-disable-async", "--out"]).arg(project.output())
    })?;
    read(&project.output())
}
