//! A new project in Go.

use super::{Embedded, Starter};

const MACHINES: Embedded = embed!("examples/plugins/go/" as "":
    ".gitignore", "cloudplug.yaml", "go.mod", "provider.go", "mini.go", "provider_test.go",
);
const GROUPS: Embedded = embed!("examples/plugins/go-groups/" as "":
    ".gitignore", "cloudplug.yaml", "go.mod", "provider.go", "mini.go", "provider_test.go",
);
/// Not in `vendor/`, which Go keeps for `go mod vendor`. Its own tests stay behind.
const SDK: Embedded = embed!("sdk/go/" as "third_party/cloudplug-sdk/":
    "LICENSE", "README.md", "go.mod", "api.go", "catalog.go", "failure.go", "groups.go", "host.go", "http.go",
    "machines.go", "paging.go", "provider.go", "schema.go", "fake/call.go", "fake/cluster.go", "fake/fake.go",
    "fake/functions.go", "fake/validate.go", "transport/transport.go",
);

pub(super) const STARTER: Starter =
    Starter { machines: MACHINES, groups: GROUPS, sdk: SDK, notes: include_str!("../../templates/go.md") };
