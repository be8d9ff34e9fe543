//! Matches a component's imports and exports with the host's.

use std::sync::Arc;

use cloudplug_model::Capabilities;
use cloudplug_model::text::printable;
use wasmtime::Store;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Instance, InstancePre, Linker};

use crate::SandboxError;
use crate::bindings::{catalog, grants, group_admin, groups, machines, notices, plugin};
use crate::limiter::CallLimiter;
use crate::state::GuestState;

pub(crate) const VERSION: &str = "0.1.2";
const PACKAGE: &str = "cloudplug:provider";
const IMPORTS: [&str; 4] = ["types", "host", "http", "cluster"];
const WASI: [&str; 7] =
    ["wasi:cli", "wasi:clocks", "wasi:filesystem", "wasi:http", "wasi:io", "wasi:random", "wasi:sockets"];

/// A component that is ready to be instantiated, and where its functions are.
pub(crate) struct Linked {
    pub(crate) pre: InstancePre<GuestState>,
    /// An instance needs one of these for as long as it lives.
    pub(crate) pool: Arc<CallLimiter>,
    pub(crate) plugin: plugin::GuestIndices,
    pub(crate) groups: Option<groups::GuestIndices>,
    pub(crate) catalog: Option<catalog::GuestIndices>,
    pub(crate) group_admin: Option<group_admin::GuestIndices>,
    pub(crate) machines: Option<machines::GuestIndices>,
    pub(crate) notices: Option<notices::GuestIndices>,
    pub(crate) grants: Option<grants::GuestIndices>,
}

impl Linked {
    pub(crate) fn new(
        linker: &Linker<GuestState>,
        component: &Component,
        pool: Arc<CallLimiter>,
    ) -> Result<Self, SandboxError> {
        let (engine, signature) = (component.engine(), component.component_type());
        for (name, _) in signature.exports(engine) {
            Name::parse(name).check_version("exports")?;
        }
        for (name, import) in signature.imports(engine) {
            if !matches!(import.ty, ComponentItem::Type(_)) {
                Name::parse(name).check_import()?;
            }
        }

        // WIT has no optional exports, so each interface is looked up by itself.
        let exports =
            |name| component.get_export_index(None, &*format!("{PACKAGE}/{name}@{VERSION}")).is_some();
        if !exports("plugin") {
            return Err(SandboxError::WrongInterface(format!("does not export {PACKAGE}/plugin")));
        }
        if exports("group-admin") && !exports("groups") {
            return Err(SandboxError::WrongInterface("exports group-admin without groups".into()));
        }
        if exports("machines") && !exports("catalog") {
            return Err(SandboxError::WrongInterface("exports machines without catalog".into()));
        }
        let link = || {
            let pre = linker.instantiate_pre(component)?;
            Ok(Self {
                plugin: plugin::GuestIndices::new(&pre)?,
                groups: exports("groups").then(|| groups::GuestIndices::new(&pre)).transpose()?,
                catalog: exports("catalog").then(|| catalog::GuestIndices::new(&pre)).transpose()?,
                group_admin: exports("group-admin")
                    .then(|| group_admin::GuestIndices::new(&pre))
                    .transpose()?,
                machines: exports("machines").then(|| machines::GuestIndices::new(&pre)).transpose()?,
                notices: exports("notices").then(|| notices::GuestIndices::new(&pre)).transpose()?,
                grants: exports("grants").then(|| grants::GuestIndices::new(&pre)).transpose()?,
                pre,
                pool,
            })
        };
        link().map_err(mismatch)
    }

    /// Checks the type of every function now, and not on the day that it is first needed.
    pub(crate) fn check_types(
        &self,
        store: &mut Store<GuestState>,
        instance: &Instance,
    ) -> Result<plugin::Guest, SandboxError> {
        let mut load = || {
            self.groups.as_ref().map(|groups| groups.load(&mut *store, instance)).transpose()?;
            self.catalog.as_ref().map(|catalog| catalog.load(&mut *store, instance)).transpose()?;
            self.group_admin.as_ref().map(|admin| admin.load(&mut *store, instance)).transpose()?;
            self.machines.as_ref().map(|machines| machines.load(&mut *store, instance)).transpose()?;
            self.notices.as_ref().map(|notices| notices.load(&mut *store, instance)).transpose()?;
            self.grants.as_ref().map(|grants| grants.load(&mut *store, instance)).transpose()?;
            self.plugin.load(&mut *store, instance)
        };
        load().map_err(mismatch)
    }

    pub(crate) fn capabilities(&self) -> Capabilities {
        Capabilities {
            groups: self.groups.is_some(),
            catalog: self.catalog.is_some(),
            group_admin: self.group_admin.is_some(),
            machines: self.machines.is_some(),
            notices: self.notices.is_some(),
            grants: self.grants.is_some(),
        }
    }
}

fn mismatch(error: wasmtime::Error) -> SandboxError {
    let detail = printable(&format!("{error:#}"), 600);
    SandboxError::WrongInterface(format!("does not fit the host's interface ({detail})"))
}

/// `namespace:package/interface@version`, where any part may be missing.
struct Name<'a> {
    whole: &'a str,
    package: &'a str,
    interface: &'a str,
    version: &'a str,
}

impl<'a> Name<'a> {
    fn parse(whole: &'a str) -> Self {
        let (path, version) = whole.split_once('@').unwrap_or((whole, ""));
        let (package, interface) = path.split_once('/').unwrap_or((path, ""));
        Self { whole, package, interface, version }
    }

    /// Below 1.0, versions are compatible when they differ only in the last number.
    fn is_compatible_with(&self, version: &str) -> bool {
        let series = |version: &str| {
            let (series, patch) = version.rsplit_once('.')?;
            patch.parse::<u64>().ok().map(|_| series.to_owned())
        };
        series(self.version) == series(version)
    }

    fn check_version(&self, verb: &str) -> Result<(), SandboxError> {
        if self.package == PACKAGE && !self.is_compatible_with(VERSION) {
            return Err(SandboxError::WrongInterface(format!("{verb} {}", printable(self.whole, 200))));
        }
        Ok(())
    }

    fn check_import(&self) -> Result<(), SandboxError> {
        self.check_version("imports")?;
        let way_out = match self.package {
            PACKAGE if IMPORTS.contains(&self.interface) => return Ok(()),
            PACKAGE => "build it for one of the worlds in this host's provider.wit",
            wasi if WASI.contains(&wasi) && self.is_compatible_with("0.2.0") => return Ok(()),
            wasi if WASI.contains(&wasi) => "build it for WASI 0.2",
            _ => "a plugin may import only cloudplug:provider and WASI 0.2, so remove what needs it",
        };
        Err(SandboxError::UnknownImport { name: printable(self.whole, 200), way_out })
    }
}
