//! A new project in Python.

use super::{Embedded, Starter};

const MACHINES: Embedded =
    embed!("examples/plugins/python/" as "": ".gitignore", "pyproject.toml", "app.py", "mini.py");
const SDK: Embedded = embed!("host/scaffold/templates/" as "": "cloudplug.yaml");

pub(super) const STARTER: Starter = Starter {
    machines: MACHINES,
    groups: MACHINES,
    sdk: SDK,
    notes: include_str!("../../templates/python.md"),
};
