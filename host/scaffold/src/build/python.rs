//! componentize-py, which bundles the interpreter and a snapshot of all that the plugin has imported.

use std::fs;

use super::project::{BINDINGS, Project, invalid, read};
use super::tool::Tool;
use crate::ProjectError;

const COMPONENTIZE_PY: Tool = Tool {
    name: "componentize-py",
    local: Some(".venv/bin"),
    remedy: "in the project, run `python3 -m venv .venv && .venv/bin/pip install componentize-py==0.25.1`",
};
const PYTHON: Tool =
    Tool { name: "python3", local: Some(".venv/bin"), remedy: "install Python 3.12 or later" };

const SDK: &str = "vendor/cloudplug-sdk";
const ENTRY: &str = "cloudplug_entry";

pub(super) fn build(project: &Project) -> Result<Vec<u8>, ProjectError> {
    let world = project.world()?;
    let wit = world.path.to_string_lossy();
    let options = ["--quiet", "--wit-path", &wit, "--world", &world.name];
    // These are for the editor of a plugin without the SDK. The last step makes its own.
    project.clear_bindings()?;
    COMPONENTIZE_PY.run(project, |it| it.args(options).args(["bindings", BINDINGS]))?;
    install_dependencies(project)?;

    let scratch = project.output().with_file_name("entry");
    let entry = scratch.join(ENTRY).with_extension("py");
    fs::create_dir(&scratch)
        .and_then(|()| fs::write(&entry, include_str!("../../python/cloudplug_entry.py")))
        .map_err(ProjectError::io("write", &entry))?;
    let environment = project.dir.join(".venv");
    let built = COMPONENTIZE_PY.run(project, |it| {
        // It bundles what the plugin imports from there.
        it.envs(environment.is_dir().then_some(("VIRTUAL_ENV", &environment)));
        it.env("RUST_BACKTRACE", "0").args(options).args(["componentize", ENTRY]);
        it.args(["--python-path", ".", "--python-path", SDK, "--python-path"]).arg(&scratch);
        it.arg("--output").arg(project.output())
    });
    if let Ok(problem) = fs::read_to_string(scratch.join("problem.txt")) {
        return Err(invalid(&project.dir.join("app.py"), &problem));
    }
    built.and_then(|()| read(&project.output()))
}

fn install_dependencies(project: &Project) -> Result<(), ProjectError> {
    let manifest = fs::read_to_string(project.dir.join("pyproject.toml")).unwrap_or_default();
    if !manifest.contains("dependencies") {
        return Ok(());
    }
    // With -I, no file of the project is taken for a module of the standard library.
    PYTHON.run(project, |it| it.args(["-I", "-c", include_str!("../../python/install_dependencies.py")]))
}
