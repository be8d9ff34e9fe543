//! Instance types, and where each can be bought at what price.

mod prices;

use std::collections::BTreeSet;

use cloudplug_sdk::labels::{self, capacity_type};
use cloudplug_sdk::{Failure, InstanceType, NodeShape, Offering, Outcome, Pairs, Placement, host, memo};

use self::prices::PriceBook;
pub use self::prices::currency;
use crate::api::ack::Network;
use crate::api::ecs::{self, Spec, Stock};
use crate::api::vpc;
use crate::config::{Class, Config, DEFAULT_DISK_CATEGORY, allows};
use crate::{facts, groups, machines, shape};

const ZONE_ID_LABEL: &str = "topology.k8s.alibabacloud/zone-id";
/// The disk driver's own name for the zone. Pods with a volume select on it.
pub const DISK_ZONE_LABEL: &str = "topology.diskplugin.csi.alibabacloud.com/zone";

/// Those of all regions. Only the offerings tell which are sold here.
pub fn instance_types(config: &Config, class: &Class) -> Outcome<Vec<InstanceType>> {
    let network = facts::cluster(config)?.network(class)?;
    let listed = facts::fresh_specs(config)?.into_iter().filter_map(|(name, spec)| {
        let shape = usable(&spec, network, class)?.label(labels::REGION, &config.region);
        Some(InstanceType { name, shape })
    });
    let types: Vec<_> = listed.collect();
    if types.is_empty() {
        let message = "no instance type is in the families asked for and fits the cluster's network plugin";
        return Err(Failure::invalid("NoInstanceTypes", message));
    }
    Ok(types)
}

pub fn offerings(config: &Config, class: &Class) -> Outcome<Vec<Offering>> {
    let cluster = facts::cluster(config)?;
    let (network, specs) = (cluster.network(class)?, facts::specs(config)?);
    let reachable = reachable_zones(config, class, &cluster.vpc_id)?;
    let markets = markets(config, class)?;
    let zones: BTreeSet<&String> = markets.iter().flat_map(|(_, stock)| &stock.zones).collect();
    log_new_zones(&zones);

    // These decide only what is priced and when, which is no reason to fail.
    let mut bought = groups::instance_types(config).unwrap_or_default();
    if class.image_ids.is_some() {
        bought
            .extend(machines::list(config).into_iter().flatten().map(|owned| owned.placement.instance_type));
    }
    let stocks = |name| markets.iter().filter_map(move |(_, stock)| stock.types.get::<String>(name));
    let names: Vec<&String> = (specs.iter())
        .filter(|(name, _)| bought.contains(*name) || stocks(*name).next().is_some())
        .filter_map(|(name, spec)| usable(spec, network, class).map(|_| name))
        .collect();
    let mut by_urgency = names.clone();
    by_urgency.sort_by_key(|name| {
        !stocks(*name).flatten().any(|(zone, stocked)| *stocked && reachable.contains(zone))
    });
    let book = PriceBook::updated(config, &by_urgency, &bought);

    let mut offerings = Vec::new();
    for name in names {
        let boots = class.image_ids.is_none() || specs.get(name).and_then(|it| class.image_for(it)).is_some();
        for &zone in &zones {
            for (capacity_type, stock) in &markets {
                let placement = Placement {
                    instance_type: name.clone(),
                    zone: Some(zone.clone()),
                    capacity_type: (*capacity_type).into(),
                };
                let stocked = stock.types.get(name).and_then(|zones| zones.get(zone)).copied();
                let (hourly_price, price_pending) = (book.price(&placement), book.is_pending(name));
                // A price alone keeps it listed, for the Nodes that already run there.
                if stocked.is_some() || hourly_price.is_some() || (price_pending && bought.contains(name)) {
                    offerings.push(Offering {
                        labels: placement_labels(&placement),
                        hourly_price,
                        price_pending,
                        available: stocked == Some(true) && reachable.contains(zone) && boots,
                        ..Offering::new(placement)
                    });
                }
            }
        }
    }
    if offerings.is_empty() {
        let message = format!("{} sells none of the instance types that fit", config.region);
        return Err(Failure::invalid("NoOfferings", message));
    }
    Ok(offerings)
}

pub fn placement_labels(placement: &Placement) -> Pairs {
    let zones = placement
        .zone
        .iter()
        .flat_map(|zone| [labels::ZONE, ZONE_ID_LABEL, DISK_ZONE_LABEL].map(|key| (key, zone)));
    let all = zones.chain([(labels::CAPACITY_TYPE, &placement.capacity_type)]);
    all.map(|(key, value)| (key.into(), value.clone())).collect()
}

fn log_new_zones(zones: &BTreeSet<&String>) {
    let mut seen: BTreeSet<String> = memo::get("zones-seen").unwrap_or_default();
    let new: Vec<&str> =
        zones.iter().map(|zone| zone.as_str()).filter(|zone| seen.insert((*zone).into())).collect();
    if !new.is_empty() {
        host::info(format!("found zones {}", new.join(", ")));
    }
    memo::put("zones-seen", &seen, facts::DAY);
}

fn usable(spec: &Spec, network: Network, class: &Class) -> Option<NodeShape> {
    let wanted = allows(&class.families, spec.family());
    (wanted && shape::can_join(spec, network)).then(|| shape::of(spec, network, class).ok())?
}

/// Spot has a stock of its own.
fn markets(config: &Config, class: &Class) -> Outcome<Vec<(&'static str, Stock)>> {
    let wanted = [capacity_type::ON_DEMAND, capacity_type::SPOT];
    let wanted = wanted.into_iter().filter(|name| allows(&class.capacity_types, name));
    // A class that buys machines must be offered only types that take the disk it will ask for.
    let disk =
        class.system_disk_category.as_deref().or(class.image_ids.as_ref().map(|_| DEFAULT_DISK_CATEGORY));
    wanted.map(|name| Ok((name, ecs::stock(config, name == capacity_type::SPOT, disk)?))).collect()
}

/// The zones in which a machine of this class would get an address.
fn reachable_zones(config: &Config, class: &Class, vpc_id: &str) -> Outcome<BTreeSet<String>> {
    let vswitches = vpc::vswitches(config, vpc_id)?;
    let known: BTreeSet<&String> = vswitches.iter().map(|vswitch| &vswitch.v_switch_id).collect();
    if let Some(id) = class.v_switch_ids.iter().flatten().find(|id| !known.contains(id)) {
        let message = format!("{id} is not in the cluster's VPC {vpc_id}: correct vSwitchIds");
        return Err(Failure::invalid("NoVSwitches", message));
    }
    if vswitches.is_empty() {
        return Err(Failure::invalid("NoVSwitches", format!("the cluster's VPC {vpc_id} lists no vSwitch")));
    }
    let open =
        vswitches.into_iter().filter(|it| it.has_room() && allows(&class.v_switch_ids, &it.v_switch_id));
    Ok(open.map(|vswitch| vswitch.zone_id).collect())
}
