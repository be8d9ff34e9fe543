//! The cluster's flavors, and the Node that each becomes.

use cloudplug_sdk::labels::{self, resource};
use cloudplug_sdk::{Failure, FailureKind, NodeShape, Outcome, memo};
use serde::{Deserialize, Serialize};

use crate::api::{Api, HOUR};
use crate::{decode, project};

pub const GPU_LABEL: &str = "node.kubernetes.ovhcloud.com/gpu";
/// OVHcloud sets it to `gpu` or `standard`.
pub const TYPE_LABEL: &str = "node.k8s.ovh/type";
/// GPU nodes can take a little over an hour to join.
pub const GPU_PROVISION_SECONDS: u32 = 75 * 60;
const PODS: u32 = 110;
const CATEGORIES_WITHOUT_GPU: [&str; 5] = ["b", "c", "d", "i", "r"];
/// No flavor has this many GB for each core, nor this few MiB.
const RAM_UNIT_THRESHOLD: u64 = 256;
/// The cluster's own API gives no disk sizes. Too small a guess only holds back the largest requests.
const ASSUMED_DISK_GB: u32 = 50;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Flavor {
    pub name: String,
    #[serde(rename = "vCPUs")]
    cpus: Option<u32>,
    /// In GB by the schema, and in MiB by some accounts.
    ram: Option<u32>,
    gpus: Option<u32>,
    category: Option<String>,
    state: Option<String>,
}

struct Size {
    cpus: u64,
    memory_mib: u64,
    gpus: u32,
}

pub fn all(api: &Api) -> Outcome<Vec<Flavor>> {
    memo::get(&api.memo_key("flavors")).map_or_else(|| refresh(api), Ok)
}

pub fn refresh(api: &Api) -> Outcome<Vec<Flavor>> {
    let mut flavors: Vec<Flavor> = decode::readable(api.read(&["flavors"])?).collect();
    // Of rows with one name, the same one is kept in any order.
    flavors.sort_by(|a, b| (&a.name, !a.is_complete(), a).cmp(&(&b.name, !b.is_complete(), b)));
    flavors.dedup_by(|a, b| a.name == b.name);
    memo::put(&api.memo_key("flavors"), &flavors, HOUR);
    Ok(flavors)
}

/// A flavor that is unknown or incomplete in the memo is looked up afresh.
pub fn find(api: &Api, name: &str) -> Outcome<Flavor> {
    let pick = |flavors: Vec<Flavor>| flavors.into_iter().find(|flavor| flavor.name == name);
    if let Some(flavor) = memo::get(&api.memo_key("flavors")).and_then(pick).filter(Flavor::is_complete) {
        return Ok(flavor);
    }
    pick(refresh(api)?)
        .ok_or_else(|| Failure::invalid("UnknownFlavor", format!("the cluster offers no flavor {name:?}")))
}

/// For a purchase. The host's catalog may list a flavor that has since been withdrawn, and another may do.
pub fn find_on_offer(api: &Api, name: &str) -> Outcome<Flavor> {
    find(api, name).map_err(|failure| match failure.code.as_str() {
        "UnknownFlavor" => failure.with_kind(FailureKind::InsufficientCapacity),
        _ => failure,
    })
}

impl Flavor {
    /// `None` if OVHcloud does not say.
    pub fn has_gpu(&self) -> Option<bool> {
        self.gpus().map(|gpus| gpus > 0)
    }

    fn gpus(&self) -> Option<u32> {
        self.gpus.or_else(|| CATEGORIES_WITHOUT_GPU.contains(&self.category.as_deref()?).then_some(0))
    }

    pub fn is_on_sale(&self) -> bool {
        self.state.as_deref() != Some("unavailable")
    }

    pub fn is_complete(&self) -> bool {
        self.size().is_ok()
    }

    fn size(&self) -> Outcome<Size> {
        let missing = |field| {
            Failure::invalid(
                "IncompleteFlavor",
                format!("OVHcloud gives no {field} for flavor {}", self.name),
            )
        };
        let positive = |value: Option<u32>| value.filter(|value| *value > 0).map(u64::from);
        let cpus = positive(self.cpus).ok_or_else(|| missing("vCPUs"))?;
        let ram = positive(self.ram).ok_or_else(|| missing("ram"))?;
        let memory_mib = if ram / cpus < RAM_UNIT_THRESHOLD { ram * 1024 } else { ram };
        Ok(Size { cpus, memory_mib, gpus: self.gpus().ok_or_else(|| missing("gpus"))? })
    }

    /// The reservations follow OVHcloud's guide, with the larger of its two figures for memory.
    pub fn shape(&self, site: &Site) -> Outcome<NodeShape> {
        let Size { cpus, memory_mib, gpus } = self.size()?;
        let memory = if memory_mib % 1024 == 0 {
            format!("{}Gi", memory_mib / 1024)
        } else {
            format!("{memory_mib}Mi")
        };
        let disk = site.disk_gb(&self.name);
        let reserved_disk_mb = (10_000.0 * f64::from(disk).log10() + 100.0 * f64::from(disk)).ceil();
        let shape = NodeShape::new(cpus, memory, PODS)
            .capacity(resource::EPHEMERAL_STORAGE, format!("{disk}G"))
            .reserve(resource::CPU, format!("{}m", 150 + 5 * cpus))
            .reserve(resource::MEMORY, format!("{}Mi", 1536 + memory_mib.div_ceil(20)))
            .reserve(resource::EPHEMERAL_STORAGE, format!("{}M", reserved_disk_mb as u64))
            .label(TYPE_LABEL, if gpus > 0 { "gpu" } else { "standard" })
            .label(labels::OS, "linux")
            .label(labels::ARCH, "amd64")
            .label(labels::INSTANCE_TYPE, &self.name)
            .labels(site.region.as_deref().map(|region| (labels::REGION, region)))
            .with_beta_labels();
        Ok(if gpus > 0 { shape.nvidia_gpus(gpus).label(GPU_LABEL, "true") } else { shape })
    }
}

/// What a shape needs to know besides its flavor.
pub struct Site<'a> {
    api: &'a Api,
    pub region: Option<String>,
    details: Outcome<project::Details>,
}

impl<'a> Site<'a> {
    pub fn read(api: &'a Api) -> Outcome<Self> {
        Ok(Self { api, region: api.region()?, details: project::details(api) })
    }

    /// A flavor's disk is fixed, so any request that fits in it is met.
    pub fn expect_disk(&self, flavor: &str, gib: u32) -> Outcome<()> {
        let disk = self.disk_gb(flavor);
        if gib <= disk {
            return Ok(());
        }
        // A refusal is final, so it must not rest on a guess that a failed read has forced.
        if let Err(failure) = &self.details
            && !self.api.config.disk_gb.contains_key(flavor)
        {
            return Err(failure.clone());
        }
        let message = format!(
            "flavor {flavor} has a fixed disk of {disk} GiB, not {gib}: ask for less, or correct config.diskGB"
        );
        Err(Failure::invalid("InvalidDiskSize", message))
    }

    fn disk_gb(&self, flavor: &str) -> u32 {
        let known = self
            .api
            .config
            .disk_gb
            .get(flavor)
            .copied()
            .or_else(|| self.details.as_ref().ok()?.get(flavor)?.disk);
        known.filter(|disk| *disk > 0).unwrap_or(ASSUMED_DISK_GB)
    }
}
