//! A new project in JavaScript.

use super::{Embedded, Starter};

const MACHINES: Embedded =
    embed!("examples/plugins/js/" as "": ".gitignore", "package.json", "tsconfig.json", "app.js", "mini.js");
const SDK: Embedded = embed!("host/scaffold/templates/" as "": "cloudplug.yaml");

pub(super) const STARTER: Starter =
    Starter { machines: MACHINES, groups: MACHINES, sdk: SDK, notes: include_str!("../../templates/js.md") };
