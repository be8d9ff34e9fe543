//! Single machines: CVM knows whose they are and how they stand, and TKE whether they joined.

use std::collections::BTreeSet;

use cloudplug_sdk::labels::capacity_type;
use cloudplug_sdk::marks::OWNER_TAG;
use cloudplug_sdk::{
    Failure, FailureKind, Launch, Machine, MachineState, Outcome, OwnedMachine, Placement, host,
};
use serde::Deserialize;
use serde_json::json;

use crate::api::{Api, BATCH, CVM, Listed, Paged, Service, TKE, filter, incomplete, nullable};
use crate::errors::{CloudError, is_shortage};
use crate::tags::Tag;
use crate::tke::Network;
use crate::zones::Zones;

/// The key is in the name, because a tag may have only 1000 values in the whole account.
const NAME_PREFIX: &str = "cloudplug_";
const LONGEST_NAME: usize = 128;

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Instance {
    #[serde(rename = "InstanceId", deserialize_with = "nullable")]
    pub id: String,
    #[serde(rename = "InstanceState", deserialize_with = "nullable")]
    pub state: String,
    #[serde(rename = "InstanceChargeType", deserialize_with = "nullable")]
    pub charge_type: String,
    instance_name: Option<String>,
    #[serde(deserialize_with = "nullable")]
    instance_type: String,
    #[serde(deserialize_with = "nullable")]
    placement: Location,
    #[serde(deserialize_with = "nullable")]
    tags: Vec<Tag>,
    image_id: Option<String>,
    latest_operation: Option<String>,
    latest_operation_state: Option<String>,
    latest_operation_error_msg: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Location {
    zone: Option<String>,
}

impl Listed for Instance {
    const SERVICE: Service = CVM;
    const ACTION: &'static str = "DescribeInstances";
}

impl Paged for Instance {
    const IDS: &'static str = "InstanceIds";

    fn id(&self) -> &str {
        &self.id
    }
}

impl Instance {
    /// Refuses one that is not ours.
    pub fn read(api: &Api, id: &str) -> Outcome<Self> {
        let mut found = api.by_ids::<Self>([id])?.into_iter();
        let Some(instance) = found.find(|it| it.id == id || it.id.is_empty()) else {
            // With another account's keys, every machine would seem gone.
            Network::read(api)?;
            return Err(Failure::not_found("InvalidInstanceId.NotFound", format!("{id} is gone")));
        };
        if !instance.is_ours() {
            let message = format!("{id} does not have the tag {OWNER_TAG}={}", host::owner());
            return Err(Failure::invalid("NotOwned", message));
        }
        instance.expect_whole()?;
        Ok(instance)
    }

    /// Those that a search found and that are ours. Leaving out one that may be would make it seem gone.
    fn search(api: &Api, name: &str, value: &str) -> Outcome<Vec<Self>> {
        let mut found: Vec<Self> = api.pages(filter(name, &[value]))?;
        found.retain(|instance| instance.is_ours() || !instance.shows_its_tags());
        found.iter().try_for_each(Self::expect_whole)?;
        Ok(found)
    }

    fn shows_its_tags(&self) -> bool {
        !self.tags.is_empty() && self.tags.iter().all(|tag| tag.key.is_some() && tag.value.is_some())
    }

    fn expect_whole(&self) -> Outcome<()> {
        let is_placed = !matches!(self.state.as_str(), "PENDING" | "LAUNCH_FAILED");
        let gaps = [
            ("InstanceId", self.id.is_empty()),
            ("InstanceName", self.instance_name.is_none()),
            (OWNER_TAG, !self.is_ours()),
            ("InstanceType", is_placed && self.instance_type.is_empty()),
            ("InstanceChargeType", is_placed && self.charge_type.is_empty()),
            ("Zone", is_placed && self.zone().is_none()),
        ];
        let gap = gaps.into_iter().find(|(_, is_missing)| *is_missing);
        gap.map_or(Ok(()), |(field, _)| {
            Err(incomplete(Self::ACTION, &format!("{field} for the machine {:?}", self.id)))
        })
    }

    fn is_ours(&self) -> bool {
        let owner = Some(host::owner());
        self.tags.iter().any(|tag| tag.key.as_deref() == Some(OWNER_TAG) && tag.value == owner)
    }

    fn key(&self) -> Option<&str> {
        let (key, _) = self.instance_name.as_ref()?.strip_prefix(NAME_PREFIX)?.split_once('_')?;
        is_key(key).then_some(key)
    }

    pub fn zone(&self) -> Option<&str> {
        self.placement.zone.as_deref().filter(|zone| !zone.is_empty())
    }

    /// A reinstall, which is how TKE can upgrade a node, or a rescue or migration.
    fn maintenance(&self) -> Option<&str> {
        let running = self.latest_operation.as_deref().filter(|operation| {
            *operation == "ResetInstance" && self.latest_operation_state.as_deref() == Some("OPERATING")
        });
        let is_repair = |state: &&str| state.ends_with("RESCUE_MODE") || state.ends_with("LIVE_MIGRATE");
        running.or(Some(self.state.as_str()).filter(is_repair))
    }

    fn machine_state(&self, failed_to_join: bool) -> MachineState {
        match self.state.as_str() {
            "PENDING" => MachineState::Creating,
            "LAUNCH_FAILED" => MachineState::Failed(self.launch_failure()),
            "TERMINATING" => MachineState::Deleting,
            // One in the recycle bin stays there until it is deleted again.
            "STOPPING" | "STOPPED" | "SHUTDOWN" => MachineState::Stopped,
            // TKE's reason is left out: it may quote the user's script.
            _ if failed_to_join && self.maintenance().is_none() => MachineState::Failed(Failure::transient(
                "JoinFailed",
                format!("TKE reports {} as failed; its console says why", self.id),
            )),
            // A state that is new or missing too: anything else would invite a delete.
            _ => MachineState::Running,
        }
    }

    /// The text is not promised to hold a code. Without one, another offering is the best next try.
    fn launch_failure(&self) -> Failure {
        let message = self.latest_operation_error_msg.clone().filter(|text| !text.is_empty());
        let message = message.unwrap_or("the cloud gave no reason".into());
        let failure = Failure::from(CloudError { code: "LAUNCH_FAILED".into(), message });
        let kind = Some(failure.kind).filter(is_shortage).unwrap_or(FailureKind::InsufficientCapacity);
        failure.with_kind(kind).context(format!("{} failed to launch", self.id))
    }

    fn describe(&self, zones: &Zones, failed_to_join: bool) -> Outcome<OwnedMachine> {
        let zone = self.zone().map(|name| zones.get(name)).transpose().map_err(|it| it.context(&self.id))?;
        let provider_id = zone.map(|zone| zone.provider_id(&self.id));
        let machine = Machine::new(&self.id, provider_id, self.machine_state(failed_to_join))
            .with_maintenance(self.maintenance());
        let capacity_type = match self.charge_type.as_str() {
            "SPOTPAID" => capacity_type::SPOT,
            "PREPAID" => capacity_type::RESERVED,
            _ => capacity_type::ON_DEMAND,
        };
        let placement = Placement {
            instance_type: self.instance_type.clone(),
            zone: self.zone().map(Into::into),
            capacity_type: capacity_type.into(),
        };
        Ok(OwnedMachine {
            labels: zone.map(|zone| zone.labels()).unwrap_or_default(),
            image: self.image_id.clone().filter(|id| !id.is_empty()),
            ..OwnedMachine::new(machine, self.key().map(Into::into), placement)
        })
    }
}

/// A machine as TKE sees it.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ClusterInstance {
    #[serde(default, deserialize_with = "nullable")]
    instance_id: String,
    instance_state: Option<String>,
}

impl Listed for ClusterInstance {
    const SERVICE: Service = TKE;
    const ACTION: &'static str = "DescribeClusterInstances";
}

impl Paged for ClusterInstance {
    const IDS: &'static str = "InstanceIds";

    fn id(&self) -> &str {
        &self.instance_id
    }
}

pub fn is_key(key: &str) -> bool {
    (1..=16).contains(&key.len()) && key.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
}

/// CVM would expand a pattern in braces.
pub fn name(launch: &Launch) -> String {
    let name = format!("{NAME_PREFIX}{}_{}", launch.key, launch.name);
    name.chars().filter(|it| it.is_ascii_alphanumeric() || "_-.".contains(*it)).take(LONGEST_NAME).collect()
}

/// What an earlier call made of this launch.
pub fn find(api: &Api, launch: &Launch) -> Outcome<Option<Machine>> {
    // Not by tag as well, which may show later than the machine.
    let mut found = Instance::search(api, "instance-name", &name(launch))?;
    found.retain(|instance| instance.key() == Some(&launch.key));
    let machines = describe(api, &found)?.into_iter().map(|owned| owned.machine);
    Ok(machines.min_by_key(|machine| (machine.state != MachineState::Running, machine.id.clone())))
}

pub fn get(api: &Api, id: &str) -> Outcome<OwnedMachine> {
    let instance = Instance::read(api, id)?;
    let failed = failed_to_join(api, std::slice::from_ref(&instance))?;
    instance.describe(&Zones::covering(api, instance.zone())?, failed.contains(id))
}

pub fn list(api: &Api) -> Outcome<Vec<OwnedMachine>> {
    let found = Instance::search(api, &format!("tag:{OWNER_TAG}"), &host::owner())?;
    if found.is_empty() {
        Network::read(api)?;
    }
    describe(api, &found)
}

fn describe(api: &Api, instances: &[Instance]) -> Outcome<Vec<OwnedMachine>> {
    if instances.is_empty() {
        return Ok(Vec::new());
    }
    let zones = Zones::covering(api, instances.iter().filter_map(Instance::zone))?;
    let failed = failed_to_join(api, instances)?;
    instances.iter().map(|instance| instance.describe(&zones, failed.contains(&instance.id))).collect()
}

fn failed_to_join(api: &Api, instances: &[Instance]) -> Outcome<BTreeSet<String>> {
    let running: Vec<_> = instances.iter().filter(|it| it.state == "RUNNING").map(|it| &it.id).collect();
    let mut failed = BTreeSet::new();
    for batch in running.chunks(BATCH) {
        let body = json!({"ClusterId": api.config.cluster_id, ClusterInstance::IDS: batch});
        let nodes = api.pages::<ClusterInstance>(body)?.into_iter();
        failed.extend(
            nodes.filter(|it| it.instance_state.as_deref() == Some("failed")).map(|it| it.instance_id),
        );
    }
    Ok(failed)
}
