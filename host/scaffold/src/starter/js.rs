//! A new project in TypeScript.

use super::{Embedded, Starter};

const MACHINES: Embedded = embed!("examples/plugins/js/" as "":
    ".gitignore", "cloudplug.yaml", "package.json", "tsconfig.json", "app.ts", "app.test.ts", "mini.ts",
);
const GROUPS: Embedded = embed!("examples/plugins/js-groups/" as "":
    ".gitignore", "cloudplug.yaml", "package.json", "tsconfig.json", "app.ts", "app.test.ts", "mini.ts",
);
const SDK: Embedded = embed!("sdk/typescript/" as "vendor/cloudplug-sdk/":
    "README.md", "package.json", "src/build/bundle.ts", "src/build/main.ts", "src/build/polyfills.ts",
    "src/build/tools.ts", "src/call/call.ts", "src/call/functions.ts", "src/call/globals.ts",
    "src/call/imports.ts", "src/call/wire.ts", "src/cluster.ts", "src/config.ts", "src/engine/abort.ts",
    "src/engine/console.ts", "src/engine/encoding.ts", "src/engine/events.ts", "src/engine/exports.ts",
    "src/engine/globals.ts", "src/engine/headers.ts", "src/engine/lazy.ts", "src/engine/messages.ts",
    "src/engine/prelude.ts", "src/engine/promise.ts", "src/engine/random.ts", "src/engine/stack.ts",
    "src/failure.ts", "src/fake/arguments.ts", "src/fake/cloud.ts", "src/fake/cluster.ts",
    "src/fake/index.ts", "src/fake/instance.ts", "src/host.ts", "src/http.ts", "src/index.ts", "src/memo.ts",
    "src/paging.ts", "src/plugin.ts", "src/records.ts", "src/refusals.ts", "src/schema.ts",
);

pub(super) const STARTER: Starter =
    Starter { machines: MACHINES, groups: GROUPS, sdk: SDK, notes: include_str!("../../templates/js.md") };
