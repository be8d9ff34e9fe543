//! componentize-py, which bundles the interpreter.

use super::project::{BINDINGS, Project, read};
use super::tool::Tool;
use crate::ProjectError;

const COMPONENTIZE_PY: Tool = Tool {
    name: "componentize-py",
    local: Some(".venv/bin"),
    remedy: "in the project, run `python3 -m venv .venv && .venv/bin/pip install componentize-py==0.25.1`",
};

pub(super) fn build(project: &Project) -> Result<Vec<u8>, ProjectError> {
    let world = project.world()?;
    let wit = world.path.to_string_lossy();
    let options = ["--quiet", "--wit-path", &wit, "--world", &world.name];
    // These are for editors and mypy. The next step makes its own.
    project.clear_bindings()?;
    COMPONENTIZE_PY.run(project, |it| it.args(options).args(["bindings", BINDINGS]))?;

    let environment = project.dir.join(".venv");
    COMPONENTIZE_PY.run(project, |it| {
        // It bundles what the plugin imports from there.
        it.envs(environment.is_dir().then_some(("VIRTUAL_ENV", &environment)));
        it.args(options).args(["componentize", "app", "--output"]).arg(project.output())
    })?;
    read(&project.output())
}
