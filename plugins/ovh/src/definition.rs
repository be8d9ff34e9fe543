//! The body of the POST that makes a pool, for a group or for a single machine.

use cloudplug_sdk::labels::capacity_type;
use cloudplug_sdk::{Failure, GroupSpec, Launch, Outcome, host, labels};
use serde_json::{Value, json};

use crate::config::{Class, Config};
use crate::flavor::TYPE_LABEL;
use crate::pool::{KEY, MACHINE, MACHINE_PREFIX, MAX_NODES_APART, OWNER, POOL_LABEL};
use crate::zone::VOLUME_LABEL;

const MAX_NODES: u32 = 100;
/// The name becomes a label's value.
const MAX_NAME_LENGTH: usize = 63;

pub fn of_group(spec: &GroupSpec, config: &Config) -> Outcome<Value> {
    request(config, spec, host::parameters(&spec.parameters)?, &[(KEY, spec.key.clone())])
}

/// Startup taints are left out, since OVHcloud keeps a pool's template on its Nodes.
pub fn of_machine(launch: &Launch, config: &Config) -> Outcome<Value> {
    if launch.user_data.is_some() {
        let message = "OVHcloud's node pools take no user data: remove it from the NodeClass";
        return Err(Failure::invalid("UserDataUnsupported", message));
    }
    // A claim's name may be too long, or still belong to an earlier pool.
    let mut spec = GroupSpec::of_one(format!("{MACHINE_PREFIX}{}", launch.key), launch);
    spec.labels.retain(|(key, _)| !is_reserved(key));
    let marks = [(MACHINE, launch.key.clone())];
    request(config, &spec, host::parameters(&launch.parameters)?, &marks)
}

fn request(config: &Config, spec: &GroupSpec, class: Class, marks: &[(&str, String)]) -> Outcome<Value> {
    let invalid = |why: String| Err(Failure::invalid("InvalidGroup", format!("pool {:?}: {why}", spec.name)));
    if !is_pool_name(&spec.name) {
        return invalid(format!("use up to {MAX_NAME_LENGTH} of a-z, 0-9 and inner hyphens for its name"));
    }
    if spec.placement.capacity_type != capacity_type::ON_DEMAND {
        return invalid(format!("OVHcloud sells on-demand nodes only, not {}", spec.placement.capacity_type));
    }
    if spec.labels.iter().any(|(key, value)| key == POOL_LABEL && *value != spec.name) {
        return invalid(format!("remove the label {POOL_LABEL}, which OVHcloud sets to the pool's name"));
    }
    if class.monthly_billed && !config.allow_prepaid {
        let message = "the NodeClass has monthlyBilled, so each node would cost a month: \
                       remove it, or set the Provider's config.allowPrepaid to true";
        return Err(Failure::invalid("PrepaidNotAllowed", message));
    }
    let max = spec.max_size.min(if class.anti_affinity { MAX_NODES_APART } else { MAX_NODES });
    if max == 0 || !(spec.min_size..=max).contains(&spec.size) {
        return invalid(format!(
            "it needs minimum ({}) <= size ({}) <= maximum ({max}), and a maximum above 0",
            spec.min_size, spec.size
        ));
    }

    let mut annotations = class.annotations;
    annotations.retain(|key, _| ![KEY, MACHINE].contains(&key.as_str()));
    annotations.insert(OWNER.into(), host::owner());
    annotations.extend(marks.iter().map(|(mark, value)| ((*mark).to_owned(), value.clone())));
    let labels = Value::from_iter(spec.labels.iter().filter(|(key, _)| key != POOL_LABEL).cloned());
    let taints = spec
        .taints
        .iter()
        .map(|taint| json!({"key": taint.key, "value": taint.value, "effect": taint.effect.as_str()}));
    let mut body = json!({
        "name": spec.name,
        "flavorName": spec.placement.instance_type,
        "desiredNodes": spec.size,
        "minNodes": spec.min_size,
        "maxNodes": max,
        "autoscale": false,
        "antiAffinity": class.anti_affinity,
        "monthlyBilled": class.monthly_billed,
        // OVHcloud wants every member of a template, even an empty one.
        "template": {
            "metadata": {"labels": labels, "annotations": annotations, "finalizers": []},
            "spec": {"taints": Value::from_iter(taints), "unschedulable": false},
        },
    });
    if let Some(zone) = spec.placement.zone.as_ref().or(class.availability_zones.first()) {
        body["availabilityZones"] = json!([zone]);
    }
    if class.attach_floating_ips {
        body["attachFloatingIps"] = json!({"enabled": true});
    }
    Ok(body)
}

fn is_pool_name(name: &str) -> bool {
    (1..=MAX_NAME_LENGTH).contains(&name.len())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && name.trim_matches('-') == name
}

fn is_reserved(label: &str) -> bool {
    [POOL_LABEL, TYPE_LABEL, VOLUME_LABEL].contains(&label) || labels::is_reserved(label)
}
