//! A new project in Go.

use super::{Embedded, Starter};

const MACHINES: Embedded =
    embed!("examples/plugins/go/" as "": ".gitignore", "go.mod", "provider.go", "mini.go");
const SDK: Embedded = embed!("host/scaffold/templates/" as "": "cloudplug.yaml");

pub(super) const STARTER: Starter =
    Starter { machines: MACHINES, groups: MACHINES, sdk: SDK, notes: include_str!("../../templates/go.md") };
