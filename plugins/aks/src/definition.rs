//! The body of the PUT that makes a pool, for a group or for a single machine.

use std::ops::RangeInclusive;

use cloudplug_sdk::labels::capacity_type;
use cloudplug_sdk::marks::{KEY_TAG, OWNER_TAG};
use cloudplug_sdk::{Failure, GroupSpec, Launch, Outcome, Taint, host, labels};
use serde_json::{Value, json};

use crate::config::Class;
use crate::pool::{MACHINE_TAG, MAX_COUNT};
use crate::{kaito, size};

const MAX_NAME_LENGTH: usize = 12;
const UP_TO_ON_DEMAND_PRICE: f64 = -1.0;
const DISK_GIB: RangeInclusive<u32> = 30..=2048;
const OUR_TAGS: [&str; 3] = [OWNER_TAG, KEY_TAG, MACHINE_TAG];

pub fn of_group(spec: &GroupSpec) -> Outcome<Value> {
    request(spec, host::parameters(&spec.parameters)?, &[(KEY_TAG, spec.key.clone())])
}

pub fn of_machine(name: &str, launch: &Launch) -> Outcome<Value> {
    if launch.user_data.is_some() {
        return Err(Failure::invalid(
            "UserDataUnsupported",
            "AKS takes no user data: remove it from the NodeClass",
        ));
    }
    if let Some(gib) = launch.disk_gib.filter(|gib| !DISK_GIB.contains(gib)) {
        let (least, most) = DISK_GIB.into_inner();
        let message = format!("an OS disk on AKS has {least} to {most} GiB, not {gib}");
        return Err(Failure::invalid("InvalidDiskSize", message));
    }
    let mut class: Class = host::parameters(&launch.parameters)?;
    class.disk_gb = launch.disk_gib.or(class.disk_gb);
    class.os_sku = kaito::os_sku(launch)?.or(class.os_sku);

    let allowed = launch.labels.iter().filter(|(key, _)| !is_reserved(key)).cloned();
    let spec = GroupSpec {
        labels: allowed.chain(kaito::labels(launch, host::now_unix_ms())).collect(),
        // AKS adds the spot taint itself, and would put a startup taint back.
        taints: launch.taints.iter().filter(|taint| taint.key != size::PRIORITY_LABEL).cloned().collect(),
        ..GroupSpec::of_one(name, launch)
    };
    request(&spec, class, &[(MACHINE_TAG, launch.key.clone())])
}

fn request(spec: &GroupSpec, class: Class, marks: &[(&str, String)]) -> Outcome<Value> {
    let invalid = |why: String| Err(Failure::invalid("InvalidGroup", format!("pool {:?}: {why}", spec.name)));
    if !is_pool_name(&spec.name) {
        return invalid(format!(
            "use a letter and then up to {} of a-z and 0-9 for its name",
            MAX_NAME_LENGTH - 1
        ));
    }
    if let Some((key, _)) = spec.labels.iter().find(|(key, _)| is_reserved(key)) {
        return invalid(format!("remove the label {key}, which only AKS may set"));
    }
    let max = spec.max_size.min(MAX_COUNT);
    if !(spec.min_size..=max).contains(&spec.size) {
        return invalid(format!(
            "it needs minimum ({}) <= size ({}) <= maximum ({max})",
            spec.min_size, spec.size
        ));
    }

    // Azure compares tags' keys without case. The bounds stay on the NodeGroup, where they can be edited.
    let mut tags = class.tags.clone();
    tags.retain(|key, _| OUR_TAGS.iter().all(|ours| !key.eq_ignore_ascii_case(ours)));
    tags.insert(OWNER_TAG.into(), host::owner());
    tags.extend(marks.iter().map(|(mark, value)| ((*mark).to_owned(), value.clone())));
    let taint = |Taint { key, value, effect }: &Taint| format!("{key}={value}:{}", effect.as_str());

    let mut properties = json!(class);
    let mut set = |key: &str, value: Value| properties[key] = value;
    set("type", json!("VirtualMachineScaleSets"));
    set("mode", json!("User"));
    set("osType", json!("Linux"));
    set("count", json!(spec.size));
    set("vmSize", json!(spec.placement.instance_type));
    set("availabilityZones", json!(spec.placement.zone.as_ref().map(|zone| [zone])));
    set("enableAutoScaling", json!(false));
    set("nodeLabels", Value::from_iter(spec.labels.iter().cloned()));
    set("nodeTaints", spec.taints.iter().map(taint).collect());
    set("tags", json!(tags));
    match spec.placement.capacity_type.as_str() {
        capacity_type::ON_DEMAND => {}
        capacity_type::SPOT => {
            set("scaleSetPriority", json!("Spot"));
            set("scaleSetEvictionPolicy", json!("Delete"));
            set("spotMaxPrice", json!(class.spot_max_price.unwrap_or(UP_TO_ON_DEMAND_PRICE)));
        }
        other => return invalid(format!("AKS sells on-demand and spot nodes, not {other}")),
    }
    if let Some(properties) = properties.as_object_mut() {
        properties.retain(|_, value| !value.is_null());
    }
    Ok(json!({"properties": properties}))
}

pub fn is_pool_name(name: &str) -> bool {
    name.len() <= MAX_NAME_LENGTH
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
}

fn is_reserved(label: &str) -> bool {
    label == "agentpool" || labels::is_under(label, "kubernetes.azure.com") || labels::is_reserved(label)
}
