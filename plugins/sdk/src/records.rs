//! Plain starting values for the interface's records: `Group { busy: true, ..Group::new(name, id, 3) }`.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::http::{HttpRequest, Request};
use crate::labels::{self, capacity_type};
use crate::{
    Failure, Group, GroupSpec, Launch, Machine, MachineState, Notice, NoticeKind, Offering, Outcome,
    OwnedMachine, Placement, Taint, Traits,
};

impl Group {
    pub fn new(name: impl Into<String>, id: impl Into<String>, target_size: u32) -> Self {
        Self {
            name: name.into(),
            id: id.into(),
            key: None,
            placement: None,
            min_size: None,
            max_size: None,
            target_size,
            initial_size: None,
            busy: false,
            frozen: None,
            problem: None,
            options: Vec::new(),
            extra: Vec::new(),
        }
    }

    /// For `list-groups`, when the cloud's record of this one group makes no sense. The host keeps what it
    /// last knew of the group and writes nothing to it. Other groups carry on.
    pub fn unreadable(name: impl Into<String>, id: impl Into<String>, cause: &Failure) -> Self {
        Self {
            frozen: Some(cause.message.clone()),
            extra: vec![("unreadable".into(), String::new())],
            ..Self::new(name, id, 0)
        }
    }

    /// A conflict unless the cloud's target, just read, is the one that the host planned its write from.
    pub fn expect_target(&self, actual: u32) -> Outcome<()> {
        if actual == self.target_size {
            return Ok(());
        }
        let message = format!("the target of {} is now {actual}, not {}", self.name, self.target_size);
        Err(Failure::conflict("TargetChanged", message))
    }

    /// A conflict unless the `machines` that stay, just counted, fit into `size`. Most clouds meet a lower size
    /// by choosing victims themselves, whose Nodes nobody has drained.
    pub fn expect_empty_slots(&self, machines: usize, size: u32) -> Outcome<()> {
        if machines <= size as usize {
            return Ok(());
        }
        let message =
            format!("{} has {machines} machines, so it shrinks to {size} only by naming some", self.name);
        Err(Failure::conflict("NoEmptySlots", message))
    }
}

impl GroupSpec {
    /// For clouds where a single machine is a group of one. It has no startup taints, which such a cloud would
    /// put back on the Node.
    pub fn of_one(name: impl Into<String>, launch: &Launch) -> Self {
        Self {
            key: launch.key.clone(),
            name: name.into(),
            placement: launch.placement.clone(),
            min_size: 1,
            max_size: 1,
            size: 1,
            labels: launch.labels.clone(),
            taints: launch.taints.clone(),
            parameters: launch.parameters.clone(),
            extra: Vec::new(),
        }
    }
}

impl Machine {
    pub fn new(id: impl Into<String>, provider_id: Option<String>, state: MachineState) -> Self {
        Self { id: id.into(), provider_id, state, extra: Vec::new() }
    }

    /// Says that the cloud is upgrading or repairing it, so that the host keeps it if its Node is deleted.
    /// `work` is the cloud's own word for that, such as `Upgrading`. `None` changes nothing.
    pub fn with_maintenance(mut self, work: Option<&str>) -> Self {
        self.extra.extend(work.map(|work| ("maintenance".into(), work.into())));
        self
    }
}

/// What the host knows of earlier creates under a launch's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EarlierCreate<'a> {
    /// None was sent, or the cloud refused each.
    None,
    /// One may have arrived, but a listing a full settle time later did not show its machine.
    InDoubt,
    /// One made the machine with this id. Make no other, even if that one cannot be found.
    Made(&'a str),
}

impl Launch {
    pub fn earlier(&self) -> EarlierCreate<'_> {
        match (self.extra.lookup("made"), self.extra.lookup("in-doubt")) {
            (Some(id), _) => EarlierCreate::Made(id),
            (None, Some(_)) => EarlierCreate::InDoubt,
            (None, None) => EarlierCreate::None,
        }
    }

    /// For tests. The same launch, as the host repeats it.
    pub fn after(&self, earlier: EarlierCreate<'_>) -> Self {
        let extra = match earlier {
            EarlierCreate::None => Vec::new(),
            EarlierCreate::InDoubt => vec![("in-doubt".into(), String::new())],
            EarlierCreate::Made(id) => vec![("made".into(), id.into())],
        };
        Self { extra, ..self.clone() }
    }

    /// What `create-machine` answers when it cannot find the key, if an earlier call made the machine.
    /// The host's next listing tells what became of it.
    pub fn made_earlier(&self) -> Option<Machine> {
        let EarlierCreate::Made(id) = self.earlier() else { return None };
        Some(Machine::new(id, None, MachineState::Creating))
    }

    /// The machine that has this launch's key, or else [the one made earlier](Self::made_earlier).
    /// Buy only if there is none.
    pub fn find_in(&self, listed: Vec<OwnedMachine>) -> Option<Machine> {
        let found = listed.into_iter().find(|owned| owned.key.as_ref() == Some(&self.key));
        found.map(|owned| owned.machine).or_else(|| self.made_earlier())
    }

    pub fn label_map(&self) -> BTreeMap<&str, &str> {
        self.labels.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
    }

    /// The taints and then the startup taints. A Node has one for each key and effect.
    pub fn all_taints(&self) -> Vec<&Taint> {
        let mut seen = BTreeSet::new();
        let taints = self.taints.iter().chain(&self.startup_taints);
        taints.filter(|taint| seen.insert((&taint.key, taint.effect.as_str()))).collect()
    }

    /// Never log it: it may hold a join token.
    pub fn user_data_base64(&self) -> Option<String> {
        self.user_data.as_ref().map(|data| BASE64_STANDARD.encode(data))
    }

    /// For tests. It asks for nothing but the placement.
    pub fn new(key: &str, name: &str, placement: Placement) -> Self {
        Self {
            key: key.into(),
            idempotency_token: key.into(),
            name: name.into(),
            placement,
            labels: Vec::new(),
            annotations: Vec::new(),
            taints: Vec::new(),
            startup_taints: Vec::new(),
            disk_gib: None,
            user_data: None,
            parameters: "{}".into(),
            extra: Vec::new(),
        }
    }
}

impl OwnedMachine {
    pub fn new(machine: Machine, key: Option<String>, placement: Placement) -> Self {
        Self { machine, key, placement, labels: Vec::new(), image: None }
    }
}

impl Placement {
    pub fn on_demand(instance_type: impl Into<String>, zone: Option<String>) -> Self {
        Self { instance_type: instance_type.into(), zone, capacity_type: capacity_type::ON_DEMAND.into() }
    }

    pub fn spot(instance_type: impl Into<String>, zone: Option<String>) -> Self {
        Self { instance_type: instance_type.into(), zone, capacity_type: capacity_type::SPOT.into() }
    }

    /// For clouds that sell nothing else.
    pub fn expect_on_demand(&self) -> Outcome<()> {
        if self.capacity_type == capacity_type::ON_DEMAND {
            return Ok(());
        }
        let message = format!("this cloud sells only on-demand machines, not {}", self.capacity_type);
        Err(Failure::invalid("OnDemandOnly", message))
    }
}

impl Offering {
    /// Available, with no price.
    pub fn new(placement: Placement) -> Self {
        Self {
            placement,
            labels: Vec::new(),
            hourly_price: None,
            price_pending: false,
            available: true,
            provision_timeout_ms: None,
            extra: Vec::new(),
        }
    }

    /// Available on demand, in a zone whose label is its name.
    pub fn in_zone(instance_type: &str, zone: &str, hourly_price: Option<f64>) -> Self {
        Self {
            labels: vec![(labels::ZONE.into(), zone.into())],
            hourly_price,
            ..Self::new(Placement::on_demand(instance_type, Some(zone.into())))
        }
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Traits {
    fn default() -> Self {
        Self { gpu_label: None, gpu_types: Vec::new(), currency: None, settle_ms: 0, extra: Vec::new() }
    }
}

impl Traits {
    /// Reports something that a read has shown, and that would make writes fail. The message names the fix.
    pub fn blocked_by(mut self, cause: &Failure) -> Self {
        self.extra.push((format!("write-blocker/{}", cause.code), cause.message.clone()));
        self
    }

    /// Says that writes create and delete fake Nodes. The host reports it if the grant would not allow that.
    pub fn writes_nodes(mut self) -> Self {
        self.extra.push(("write-nodes".into(), String::new()));
        self
    }

    /// Gives a sample of a write. The host does not send it, but reports it if no grant would allow it.
    pub fn writes_with(mut self, sample: Request) -> Self {
        if let Ok(HttpRequest { method, url, headers, .. }) = sample.build() {
            let headers: String = headers.iter().map(|(name, value)| format!("\n{name}: {value}")).collect();
            self.extra
                .push((format!("write-request/{}", self.extra.len()), format!("{method} {url}{headers}")));
        }
        self
    }
}

/// An entry for `group.extra` that changes with whatever the group's template is made from.
pub fn fingerprint(inputs: &impl Hash) -> (String, String) {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    ("template".into(), format!("{:016x}", hasher.finish()))
}

/// Sixteen hex digits that are the same in every release, for names that a cloud keeps short.
pub fn short_hash(text: &str) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    format!("{:016x}", hasher.finish())
}

/// For `info.example`: the `spec` of the Provider with which a YAML manifest ends.
pub fn spec_of(manifest: &str) -> String {
    let spec = manifest.lines().skip_while(|line| *line != "spec:").skip(1);
    spec.flat_map(|line| [line.strip_prefix("  ").unwrap_or(line), "\n"]).collect()
}

/// Finds a value in [`Pairs`](crate::Pairs).
pub trait Lookup {
    fn lookup(&self, key: &str) -> Option<&str>;
}

impl Lookup for [(String, String)] {
    fn lookup(&self, key: &str) -> Option<&str> {
        self.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }
}

/// For `#[serde(deserialize_with)]`: reads `null` as the default, which `#[serde(default)]` does only for absence.
pub fn nullable<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de> + Default,
{
    <Option<T> as serde::Deserialize>::deserialize(from).map(Option::unwrap_or_default)
}

/// As in clouds' access rules, a `*` stands for any text, slashes included.
pub fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let Some((prefix, pattern)) = pattern.split_once('*') else { return pattern == text };
    let (middle, suffix) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let inner = text.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
    inner
        .and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

impl Notice {
    pub fn new(
        provider_id: impl Into<String>,
        kind: NoticeKind,
        code: impl Into<String>,
        deadline_unix_ms: Option<u64>,
    ) -> Self {
        Self { provider_id: provider_id.into(), kind, deadline_unix_ms, code: code.into(), extra: Vec::new() }
    }
}
