//! A new project in Python.

use super::{Embedded, Starter};

const MACHINES: Embedded = embed!("examples/plugins/python/" as "":
    ".gitignore", "cloudplug.yaml", "pyproject.toml", "app.py", "test_app.py",
);
const GROUPS: Embedded = embed!("examples/plugins/python-groups/" as "":
    ".gitignore", "cloudplug.yaml", "pyproject.toml", "app.py", "test_app.py",
);
const SDK: Embedded = embed!("sdk/python/" as "vendor/cloudplug-sdk/":
    "README.md", "pyproject.toml", "cloudplug/__init__.py", "cloudplug/_component.py",
    "cloudplug/_dispatch.py", "cloudplug/_imports.py", "cloudplug/_wire.py", "cloudplug/aio.py",
    "cloudplug/api.py", "cloudplug/clients/__init__.py", "cloudplug/clients/_parts.py",
    "cloudplug/clients/httpx.py", "cloudplug/clients/requests.py", "cloudplug/clients/urllib.py",
    "cloudplug/cluster.py", "cloudplug/failure.py", "cloudplug/host.py", "cloudplug/http.py",
    "cloudplug/labels.py", "cloudplug/memo.py", "cloudplug/messages.py", "cloudplug/paging.py",
    "cloudplug/provider.py", "cloudplug/py.typed", "cloudplug/records.py", "cloudplug/testing/__init__.py",
    "cloudplug/testing/fake_cluster.py", "cloudplug/testing/fake_host.py", "cloudplug/testing/isolation.py",
    "cloudplug/typed.py",
);

pub(super) const STARTER: Starter = Starter {
    machines: MACHINES,
    groups: GROUPS,
    sdk: SDK,
    notes: include_str!("../../templates/python.md"),
};
