//! A new project in Rust.

use super::{Embedded, Starter};

const MACHINES: Embedded = embed!("examples/plugins/rust/" as "":
    ".gitignore", "Cargo.toml", "example.yaml", "rustfmt.toml", "src/lib.rs", "src/tests.rs",
);
const GROUPS: Embedded = embed!("examples/plugins/rust-groups/" as "":
    ".gitignore", "Cargo.toml", "example.yaml", "rustfmt.toml", "src/lib.rs", "src/tests.rs",
);
/// The SDK looks for the WIT two folders up, here as in this repository.
const SDK: Embedded = embed!("plugins/sdk/" as "vendor/cloudplug-sdk/":
    "Cargo.toml", "build.rs", "src/bindings.rs", "src/cluster.rs", "src/export.rs", "src/failure.rs",
    "src/fake/imports.rs", "src/fake/messages.rs", "src/fake/mod.rs", "src/grants.rs", "src/host.rs", "src/http.rs",
    "src/info.rs", "src/json.rs", "src/labels.rs", "src/lib.rs", "src/marks.rs", "src/memo.rs", "src/paging.rs",
    "src/prelude.rs", "src/records.rs", "src/rest.rs", "src/selection.rs", "src/shape.rs", "src/tests.rs",
    "src/time.rs", "src/traits.rs",
);

pub(super) const STARTER: Starter =
    Starter { machines: MACHINES, groups: GROUPS, sdk: SDK, notes: include_str!("../../templates/rust.md") };
