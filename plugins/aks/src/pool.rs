//! An agent pool's record, and the group that it is. Azure promises none of its fields.

use cloudplug_sdk::marks::{KEY_TAG, OWNER_TAG};
use cloudplug_sdk::{Failure, FailureKind, Group, Outcome, Placement, host};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::template::{Blueprint, HINT_TAG_PREFIX};
use crate::{api, errors, kaito, operation};

/// Holds a single machine's key.
pub const MACHINE_TAG: &str = "cloudplug-machine";
/// Where `group.extra` carries the [`Blueprint`], which spares each template a rate-limited call.
pub const BLUEPRINT: &str = "blueprint";
pub const MAX_COUNT: u32 = 1000;

const OPTION_TAG_PREFIX: &str = "k8s.io_cluster-autoscaler_node-template_autoscaling-options_";
const SCALE_SET: &str = "VirtualMachineScaleSets";
/// These pools are sized in another way.
const OTHER_TYPES: [&str; 2] = ["VirtualMachines", "AvailabilitySet"];

pub struct Pool {
    pub name: String,
    /// `None` if they cannot be read, so that the pool may be anybody's.
    tags: Option<Vec<(String, String)>>,
    properties: Properties,
    /// Why the properties could not be decoded. They are then empty.
    malformed: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Properties {
    count: Option<u32>,
    r#type: Option<String>,
    provisioning_state: Option<String>,
    e_tag: Option<String>,
    enable_auto_scaling: Option<bool>,
    max_count: Option<u32>,
    #[serde(default)]
    power_state: Value,
    #[serde(default)]
    status: Value,
    #[serde(flatten)]
    blueprint: Blueprint,
}

impl Pool {
    /// Fails only for a record that could be any pool's.
    pub fn decode(record: &Value) -> Outcome<Self> {
        let unnamed = || Failure::transient("UnnamedGroup", "Azure gives a pool with no name and no ID");
        let name = api::name_of(record).ok_or_else(unnamed)?.to_owned();
        let record = &record["properties"];
        let tag = |(key, value): (&String, &Value)| (key.clone(), value.as_str().unwrap_or("").trim().into());
        let tags: Option<Vec<(String, String)>> = match &record["tags"] {
            Value::Object(tags) => Some(tags.iter().map(tag).collect()),
            Value::Null if record.is_object() => Some(Vec::new()),
            _ => None,
        };
        let (mut properties, malformed) = match Properties::deserialize(record) {
            Ok(properties) => (properties, None),
            Err(error) => (Properties::default(), Some(error.to_string())),
        };
        let hint = |(key, value): &(String, String)| {
            Some((key.strip_prefix(HINT_TAG_PREFIX)?.to_owned(), value.clone()))
        };
        properties.blueprint.hints = tags.iter().flatten().filter_map(hint).collect();
        Ok(Self { name, tags, properties, malformed })
    }

    pub fn has_known_owner(&self) -> bool {
        self.tags.is_some()
    }

    pub fn expect_known_owner(&self) -> Outcome<()> {
        if self.has_known_owner() { Ok(()) } else { self.expect_readable() }
    }

    /// Fails unless the record tells how large the pool is.
    pub fn expect_readable(&self) -> Outcome<()> {
        let why = match (&self.malformed, &self.properties) {
            (Some(error), _) => format!("its properties are malformed ({error})"),
            _ if !self.has_known_owner() => "its tags are malformed".into(),
            _ if !self.is_scale_set() => return Ok(()),
            (_, Properties { r#type: Some(kind), .. }) if kind != SCALE_SET => format!("its type is {kind}"),
            (_, Properties { count: None, .. }) => "it has no count".into(),
            _ => return Ok(()),
        };
        let message = format!("cannot read Azure's record of pool {}: {why}", self.name);
        Err(Failure::transient("UnreadablePool", message))
    }

    /// Also true of a type that we do not know. Such a pool is unreadable, since leaving it out would read as gone.
    pub fn is_scale_set(&self) -> bool {
        self.properties.r#type.as_deref().is_none_or(|kind| !OTHER_TYPES.contains(&kind))
    }

    pub fn is_ours(&self) -> bool {
        self.tag(OWNER_TAG) == Some(&host::owner())
    }

    pub fn key(&self) -> Option<&str> {
        self.tag(KEY_TAG).filter(|_| self.is_ours())
    }

    pub fn is_machine(&self) -> bool {
        self.tag(MACHINE_TAG).is_some()
    }

    pub fn machine_key(&self) -> Option<&str> {
        self.tag(MACHINE_TAG).filter(|_| self.is_ours())
    }

    /// KAITO's labels are also on the pools that a Provider makes for it, and may be on one that a person made.
    pub fn gpu_provisioner_mark(&self) -> Option<String> {
        let Properties { blueprint, count, .. } = &self.properties;
        let most = if self.may_have_spare() { 2 } else { 1 };
        let is_single = count.is_some_and(|count| count <= most) && !self.is_autoscaled();
        let is_plain = self.tag(OWNER_TAG).is_none() && !blueprint.is_system();
        let labels =
            blueprint.node_labels.as_ref().filter(|_| is_single && is_plain && self.is_scale_set())?;
        kaito::mark(|key| labels.get(key))
    }

    /// Whoever owns it.
    pub fn machine_id(&self) -> Option<String> {
        let mark = self.tag(MACHINE_TAG).map(String::from).or_else(|| self.gpu_provisioner_mark())?;
        Some(format!("{}/{mark}", self.name))
    }

    pub fn placement(&self) -> Option<Placement> {
        self.properties.blueprint.placement()
    }

    pub fn labels(&self) -> impl Iterator<Item = (&String, &String)> {
        self.properties.blueprint.node_labels.iter().flatten()
    }

    pub fn image(&self) -> Option<&str> {
        self.properties.blueprint.node_image_version.as_deref()
    }

    pub fn subnets(&self) -> impl Iterator<Item = &String> {
        self.properties.blueprint.subnets()
    }

    /// Changes when the pool's VMs may have.
    pub fn revision(&self) -> String {
        json!([self.properties.e_tag, self.state(), self.properties.count, self.image()]).to_string()
    }

    /// For `If-Match`. AKS may give no eTag, and `*` then asks only that the pool still exists.
    pub fn version(&self) -> &str {
        self.properties.e_tag.as_deref().filter(|tag| !tag.is_empty()).unwrap_or("*")
    }

    fn state(&self) -> &str {
        self.properties.provisioning_state.as_deref().unwrap_or_default()
    }

    pub fn is_deleting(&self) -> bool {
        self.state() == "Deleting"
    }

    pub fn is_creating(&self) -> bool {
        self.state() == "Creating"
    }

    pub fn is_stopped(&self) -> bool {
        self.properties.power_state["code"] == "Stopped"
    }

    /// In any other state, `count` may be of machines that were never made.
    pub fn has_machines(&self) -> bool {
        self.state() == "Succeeded" && self.properties.count.is_some_and(|count| count > 0)
    }

    pub fn is_empty(&self) -> bool {
        self.properties.count == Some(0)
    }

    pub fn is_busy(&self) -> bool {
        !matches!(self.state(), "Succeeded" | "Failed" | "Canceled")
    }

    fn tags(&self) -> impl Iterator<Item = (String, &str)> {
        self.tags.iter().flatten().map(|(key, value)| (key.to_lowercase(), value.as_str()))
    }

    fn tag(&self, wanted: &str) -> Option<&str> {
        self.tags().find(|(key, _)| key == wanted).map(|(_, value)| value)
    }

    fn bound(&self, tag: &str) -> Result<Option<u32>, String> {
        let parse =
            |text: &str| text.parse().map_err(|_| format!("its tag {tag} is {text:?}; make it a number"));
        self.tag(tag).map(parse).transpose()
    }

    fn bounds(&self) -> Result<(u32, Option<u32>), String> {
        let least = u32::from(self.properties.blueprint.is_system());
        let (min, max) = (self.bound("min")?.unwrap_or(0).max(least), self.bound("max")?);
        if min > max.unwrap_or(MAX_COUNT).min(MAX_COUNT) {
            return Err(format!("its minimum of {min} is above its maximum; correct the tags min and max"));
        }
        Ok((min, max.map(|max| max.min(MAX_COUNT))))
    }

    /// Only an autoscaled pool has a `maxCount`.
    fn is_autoscaled(&self) -> bool {
        self.properties.enable_auto_scaling.unwrap_or(self.properties.max_count.is_some())
    }

    /// Such as an upgrade, during which the count and the machines may include spare VMs.
    fn is_under_maintenance(&self) -> bool {
        let state = self.state();
        self.is_busy()
            && !matches!(state, "Creating" | "Scaling" | "Updating")
            && !state.starts_with("Deleting")
    }

    /// What AKS is doing to a single machine's pool. The host never updates one, so `Updating` counts too.
    pub fn maintenance(&self) -> Option<&str> {
        let state = self.state();
        Some(state).filter(|_| state == "Updating" || !state.is_empty() && self.is_under_maintenance())
    }

    /// An upgrade that fails leaves its spare VM behind.
    pub fn may_have_spare(&self) -> bool {
        self.maintenance().is_some() || self.state() == "Failed"
    }

    fn frozen(&self) -> Option<String> {
        let why = if self.is_autoscaled() {
            "Azure's own autoscaler drives it; run az aks nodepool update --disable-cluster-autoscaler".into()
        } else if self.is_stopped() {
            "it is stopped".into()
        } else if self.state().is_empty() {
            "Azure does not say what state it is in".into()
        } else if self.is_under_maintenance() {
            format!("AKS is working on it ({}) and may add spare VMs; wait for that to end", self.state())
        } else {
            self.bounds().err()?
        };
        Some(format!("pool {}: {why}", self.name))
    }

    pub fn problem(&self) -> Option<Failure> {
        if self.state() != "Failed" {
            return None;
        }
        let stated = self.properties.status.get("provisioningError").filter(|it| it.is_object()).cloned();
        Some(match stated.or_else(|| operation::last_error(&self.name)) {
            Some(error) => errors::from_error(&error, FailureKind::Invalid),
            None => {
                Failure::invalid("PoolFailed", "the pool's last operation failed; see Azure's activity log")
            }
        })
    }

    pub fn group(&self) -> Group {
        if let Err(cause) = self.expect_readable() {
            return Group {
                key: self.key().map(Into::into),
                ..Group::unreadable(&self.name, &self.name, &cause)
            };
        }
        let (blueprint, bounds) = (&self.properties.blueprint, self.bounds().unwrap_or_default());
        let option =
            |(key, value): (String, &str)| Some((key.strip_prefix(OPTION_TAG_PREFIX)?.into(), value.into()));
        Group {
            key: self.key().map(Into::into),
            placement: blueprint.placement(),
            min_size: Some(bounds.0),
            max_size: bounds.1,
            busy: self.is_busy(),
            frozen: self.frozen(),
            problem: self.problem(),
            options: self.tags().filter_map(option).collect(),
            extra: vec![(BLUEPRINT.into(), json!(blueprint).to_string())],
            ..Group::new(&self.name, &self.name, self.properties.count.unwrap_or(0))
        }
    }

    /// A write that Azure would refuse is not sent, since a pool is allowed one PUT a minute.
    pub fn expect_writable(&self, group: &Group) -> Outcome<()> {
        self.expect_readable().map_err(|failure| failure.with_kind(FailureKind::Conflict))?;
        if let Some(why) = self.frozen() {
            return Err(Failure::conflict("PoolFrozen", why));
        }
        if self.is_busy() {
            return Err(Failure::conflict("PoolBusy", format!("pool {} is {}", self.name, self.state())));
        }
        group.expect_target(self.properties.count.unwrap_or(0))
    }
}
