//! Buying one machine through TKE, which joins it to the cluster.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cloudplug_sdk::labels::capacity_type;
use cloudplug_sdk::labels::is_reserved;
use cloudplug_sdk::marks::OWNER_TAG;
use cloudplug_sdk::{Failure, Launch, Machine, MachineState, Outcome, host, short_hash};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Api, TKE, incomplete, nullable};
use crate::catalog::{ON_DEMAND, SPOT};
use crate::config::Parameters;
use crate::instances;
use crate::shape::{DEFAULT_DISK_GIB, TKE_LABELS};
use crate::tke::Network;
use crate::zones::{self, Zones};

/// The same as in the class's schema. A disk type or an image may allow less.
const DISK_GIB: RangeInclusive<u32> = 20..=32_000;
/// A message that shares this many bytes with the user data may be quoting it.
const QUOTE_BYTES: usize = 8;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Created {
    #[serde(default, deserialize_with = "nullable")]
    instance_id_set: Vec<String>,
}

pub fn create(api: &Api, launch: &Launch) -> Outcome<Machine> {
    if !instances::is_key(&launch.key) {
        return Err(Failure::invalid("InvalidKey", "a machine's key is 1 to 16 of a-z and 0-9"));
    }
    if let Some(machine) = instances::find(api, launch)?.or_else(|| launch.made_earlier()) {
        return Ok(machine);
    }
    let parameters: Parameters = host::parameters(&launch.parameters)?;
    let (subnet, zone) = subnet(api, launch, &parameters)?;
    // Nothing that can fail may follow the write.
    let zones = Zones::covering(api, [zone.as_str()])?;
    let place = zones.get(&zone)?;

    let mut instance = instance(launch, &parameters)?;
    instance["Placement"] = json!({"Zone": zone});
    instance["VirtualPrivateCloud"] = json!({"VpcId": Network::remembered(api)?.vpc()?, "SubnetId": subnet});
    let body = json!({
        "ClusterId": api.config.cluster_id,
        "RunInstancePara": instance.to_string(),
        "InstanceAdvancedSettings": node(launch),
    });
    let created: Created =
        api.call(TKE, "CreateClusterInstances", &body).map_err(|it| without_user_data(it, launch))?;
    let id = created.instance_id_set.into_iter().find(|id| !id.is_empty());
    let id = id.ok_or_else(|| incomplete("CreateClusterInstances", "InstanceIdSet"))?;
    Ok(Machine::new(&id, Some(place.provider_id(&id)), MachineState::Creating))
}

/// A subnet and its zone. Keys spread over the zone's subnets, and a repeat picks the same one.
fn subnet(api: &Api, launch: &Launch, parameters: &Parameters) -> Outcome<(String, String)> {
    let wanted = launch.placement.zone.as_ref();
    let fits = |zone: &String| parameters.allows(zone) && wanted.is_none_or(|wanted| wanted == zone);
    let subnets = zones::of_class(api, parameters)?.into_iter().filter(|(_, zone)| fits(zone));
    subnets.min_by_key(|(id, _)| short_hash(&format!("{}{id}", launch.key))).ok_or_else(|| {
        let zone = wanted.map_or("any of its zones", String::as_str);
        Failure::invalid("NoSubnet", format!("the NodeClass's parameters.subnetIds has no subnet in {zone}"))
    })
}

/// The body of `RunInstances`, apart from where the machine goes.
fn instance(launch: &Launch, parameters: &Parameters) -> Outcome<Value> {
    let charge_type = match launch.placement.capacity_type.as_str() {
        capacity_type::ON_DEMAND => ON_DEMAND,
        capacity_type::SPOT => SPOT,
        other => {
            let message = format!("a machine is on-demand or spot, not {other}");
            return Err(Failure::invalid("InvalidCapacityType", message));
        }
    };
    // Given none, CVM would choose a type.
    if launch.placement.instance_type.is_empty() {
        return Err(Failure::invalid("NoInstanceType", "the launch names no instance type"));
    }
    let disk_gib = launch.disk_gib.or(parameters.system_disk_gib).unwrap_or(DEFAULT_DISK_GIB);
    if !DISK_GIB.contains(&disk_gib) {
        let (least, most) = DISK_GIB.into_inner();
        let message = format!("a system disk has from {least} to {most} GiB, not {disk_gib}");
        return Err(Failure::invalid("InvalidDiskSize", message));
    }
    let mut tags = parameters.tags.clone();
    tags.insert(OWNER_TAG.into(), host::owner());
    let tags: Vec<_> = tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect();
    Ok(without_nulls(json!({
        "ClientToken": launch.idempotency_token,
        "InstanceName": instances::name(launch),
        "InstanceCount": 1,
        "InstanceType": launch.placement.instance_type,
        "InstanceChargeType": charge_type,
        "ImageId": parameters.image_id,
        "SecurityGroupIds": parameters.security_group_ids,
        "LoginSettings": parameters.key_ids.as_ref().map(|ids| json!({"KeyIds": ids})),
        "SystemDisk": without_nulls(json!({"DiskSize": disk_gib, "DiskType": parameters.system_disk_type})),
        "TagSpecification": [{"ResourceType": "instance", "Tags": tags}],
    })))
}

/// What TKE does to the Node.
fn node(launch: &Launch) -> Value {
    let labels =
        launch.labels.iter().filter(|(key, _)| !is_reserved(key) && !TKE_LABELS.contains(&key.as_str()));
    let labels: Vec<_> = labels.map(|(key, value)| json!({"Name": key, "Value": value})).collect();
    let taints: Vec<_> = (launch.all_taints().iter())
        .map(|taint| json!({"Key": taint.key, "Value": taint.value, "Effect": taint.effect.as_str()}))
        .collect();
    let script = user_data(launch).map(|data| STANDARD.encode(data));
    without_nulls(json!({"Labels": labels, "Taints": taints, "UserScript": script}))
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn user_data(launch: &Launch) -> Option<&[u8]> {
    launch.user_data.as_deref().filter(|data| !data.is_empty())
}

/// A refusal may quote any part of the request.
fn without_user_data(failure: Failure, launch: &Launch) -> Failure {
    let Some(data) = user_data(launch) else { return failure };
    let size = QUOTE_BYTES.min(data.len());
    let said: BTreeSet<_> = failure.message.as_bytes().windows(size).collect();
    let is_quoted = |secret: &[u8]| secret.windows(size).any(|part| said.contains(part));
    if is_quoted(data) || is_quoted(STANDARD.encode(data).as_bytes()) {
        let message = "CreateClusterInstances: the message is withheld, because it may quote the user data";
        return Failure { message: message.into(), ..failure };
    }
    failure
}
