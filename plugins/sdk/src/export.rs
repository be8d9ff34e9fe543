//! Joins a plugin's traits to the generated exports.

use std::marker::PhantomData;
use std::panic;

pub use crate::bindings::exports::cloudplug::provider::{
    catalog, grants, group_admin, groups, machines, notices, plugin,
};
use crate::{
    Catalog, Grants, Group, GroupAdmin, GroupSpec, Groups, Info, InstanceType, Launch, Machine, Machines,
    NodeShape, Notice, Notices, Offering, Outcome, OwnedMachine, Plugin, Progress, Traits, host,
};

/// Exports the interfaces named, and no others: `export!(MyCloud: Plugin, Groups, Catalog, Machines);`
#[macro_export]
macro_rules! export {
    ($plugin:ty: $($interface:ident),+ $(,)?) => {
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code)]
        const _: () = {
            type Exported = $crate::export::Adapter<$plugin>;
            $($crate::export!(@$interface Exported);)+
        };
    };
    (@Plugin $ty:ident) => {
        $crate::export!(@one $ty plugin __export_cloudplug_provider_plugin_0_1_2_cabi PLUGIN);
    };
    (@Groups $ty:ident) => {
        $crate::export!(@one $ty groups __export_cloudplug_provider_groups_0_1_2_cabi GROUPS);
    };
    (@Catalog $ty:ident) => {
        $crate::export!(@one $ty catalog __export_cloudplug_provider_catalog_0_1_2_cabi CATALOG);
    };
    (@GroupAdmin $ty:ident) => {
        $crate::export!(@one $ty group_admin __export_cloudplug_provider_group_admin_0_1_2_cabi GROUP_ADMIN);
    };
    (@Machines $ty:ident) => {
        $crate::export!(@one $ty machines __export_cloudplug_provider_machines_0_1_2_cabi MACHINES);
    };
    (@Notices $ty:ident) => {
        $crate::export!(@one $ty notices __export_cloudplug_provider_notices_0_1_2_cabi NOTICES);
    };
    (@Grants $ty:ident) => {
        $crate::export!(@one $ty grants __export_cloudplug_provider_grants_0_1_2_cabi GRANTS);
    };
    (@one $ty:ident $module:ident $functions:ident $world:ident) => {
        $crate::export::$module::$functions!($ty with_types_in $crate::export::$module);
        #[unsafe(link_section = concat!("component-type:cloudplug-sdk:", stringify!($module)))]
        pub static $world: [u8; $crate::export::$world.len()] = $crate::export::copy($crate::export::$world);
    };
}

// The worlds that `build.rs` encodes.
pub const PLUGIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plugin"));
pub const GROUPS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/groups"));
pub const CATALOG: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/catalog"));
pub const GROUP_ADMIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/group-admin"));
pub const MACHINES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/machines"));
pub const NOTICES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/notices"));
pub const GRANTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/grants"));

/// A custom section must hold the bytes themselves, not a pointer to them.
pub const fn copy<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let mut array = [0; N];
    array.copy_from_slice(bytes);
    array
}

/// Without WASI there is no stderr, and a panic would be a trap with no message.
fn logging_panics<T>(call: impl FnOnce() -> T) -> T {
    panic::set_hook(Box::new(|panic| host::error(panic.to_string())));
    call()
}

pub struct Adapter<P>(PhantomData<P>);

impl<P: Plugin> plugin::Guest for Adapter<P> {
    fn describe() -> Info {
        logging_panics(P::describe)
    }

    fn probe() -> Outcome<Traits> {
        logging_panics(P::probe)
    }

    fn poll(token: String) -> Outcome<Progress> {
        logging_panics(|| P::poll(&token))
    }
}

impl<P: Groups> groups::Guest for Adapter<P> {
    fn list_groups() -> Outcome<Vec<Group>> {
        logging_panics(P::list_groups)
    }

    fn get_group(id: String) -> Outcome<Group> {
        logging_panics(|| P::get_group(&id))
    }

    fn list_members(group: Group) -> Outcome<Vec<Machine>> {
        logging_panics(|| P::list_members(&group))
    }

    fn template(group: Group) -> Outcome<NodeShape> {
        logging_panics(|| P::template(&group))
    }

    fn resize(group: Group, size: u32) -> Outcome<Progress> {
        logging_panics(|| P::resize(&group, size))
    }

    fn remove_members(group: Group, members: Vec<Machine>) -> Outcome<Progress> {
        logging_panics(|| P::remove_members(&group, &members))
    }
}

impl<P: Catalog> catalog::Guest for Adapter<P> {
    fn list_instance_types(parameters: String) -> Outcome<Vec<InstanceType>> {
        logging_panics(|| P::list_instance_types(&parameters))
    }

    fn list_offerings(parameters: String) -> Outcome<Vec<Offering>> {
        logging_panics(|| P::list_offerings(&parameters))
    }
}

impl<P: GroupAdmin> group_admin::Guest for Adapter<P> {
    fn create_group(spec: GroupSpec) -> Outcome<Progress> {
        logging_panics(|| P::create_group(&spec))
    }

    fn delete_group(group: Group) -> Outcome<Progress> {
        logging_panics(|| P::delete_group(&group))
    }
}

impl<P: Machines> machines::Guest for Adapter<P> {
    fn create_machine(launch: Launch) -> Outcome<(Machine, Progress)> {
        logging_panics(|| P::create_machine(&launch))
    }

    fn get_machine(id: String) -> Outcome<OwnedMachine> {
        logging_panics(|| P::get_machine(&id))
    }

    fn list_machines() -> Outcome<Vec<OwnedMachine>> {
        logging_panics(P::list_machines)
    }

    fn delete_machine(id: String) -> Outcome<Progress> {
        logging_panics(|| P::delete_machine(&id))
    }
}

impl<P: Notices> notices::Guest for Adapter<P> {
    fn list_notices() -> Outcome<Vec<Notice>> {
        logging_panics(P::list_notices)
    }
}

impl<P: Grants> grants::Guest for Adapter<P> {
    fn required_grants() -> Outcome<String> {
        logging_panics(P::required_grants)
    }
}
