//! What a cloud sells. One odd product is left out, and does not take the others with it.

use std::collections::{HashSet, VecDeque};
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use cloudplug_model::{InstanceType, Offering, Pairs, Placement};

use super::Checked;
use super::shape::{labels, shape, taint_from_text};
use super::syntax::{NAME_BYTES, at_most, identifier, optional, quote};
use crate::bindings::{self as wit, catalog};
use crate::log::Log;

const MAX_TYPES: usize = 10_000;
const MAX_OFFERINGS: usize = 100_000;
const MAX_OFFERING_TAINTS: usize = 8;
const CAPACITY_TYPES: [&str; 3] = [Placement::ON_DEMAND, Placement::SPOT, "reserved"];

pub(crate) fn instance_types(list: Vec<catalog::InstanceType>, log: &Log) -> Checked<Vec<InstanceType>> {
    let list = at_most("instance types", list, MAX_TYPES)?;
    sift("instance types", list.into_iter().map(instance_type), |found| &found.name, log)
}

pub(crate) fn offerings(list: Vec<catalog::Offering>, log: &Log) -> Checked<Vec<Offering>> {
    let list = at_most("offerings", list, MAX_OFFERINGS)?;
    let mut recent = RecentLabels::default();
    let checked = list.into_iter().map(|found| offering(found, &mut recent));
    sift("offerings", checked, |found| &found.placement, log)
}

/// Fails only if nothing is left, so that the host keeps its last good catalog and not an empty one.
fn sift<T, K: Eq + Hash + ToString>(
    what: &str,
    items: impl ExactSizeIterator<Item = Checked<T>>,
    key: impl Fn(&T) -> &K,
    log: &Log,
) -> Checked<Vec<T>> {
    let total = items.len();
    let (mut kept, mut first_problem) = (Vec::with_capacity(total), None);
    for item in items {
        match item {
            Ok(item) => kept.push(item),
            Err(problem) => first_problem = first_problem.or(Some(problem)),
        }
    }
    // The set borrows the keys, so the repeats are found first and removed afterwards.
    let mut seen = HashSet::with_capacity(kept.len());
    let mut is_first = Vec::from_iter(kept.iter().map(|item| seen.insert(key(item)))).into_iter();
    kept.retain(|item| {
        let is_first = is_first.next() == Some(true);
        if !is_first {
            first_problem.get_or_insert_with(|| format!("{} appears twice", quote(&key(item).to_string())));
        }
        is_first
    });
    match first_problem {
        Some(problem) if kept.is_empty() => {
            return Err(format!("none of the {what} is valid; the first: {problem}"));
        }
        Some(problem) => {
            log.host_warning(&format!(
                "left out {} of {total} {what}; the first: {problem}",
                total - kept.len()
            ));
        }
        None => {}
    }
    Ok(kept)
}

fn instance_type(found: catalog::InstanceType) -> Checked<InstanceType> {
    let name = identifier("an instance type's name", found.name, NAME_BYTES)?;
    let shape = shape(found.shape).map_err(|problem| format!("{name}: {problem}"))?;
    Ok(InstanceType { name, shape })
}

/// A catalog repeats a few sets of labels thousands of times. Each is checked and stored once.
#[derive(Default)]
struct RecentLabels(VecDeque<(wit::Pairs, Arc<Pairs>)>);

impl RecentLabels {
    /// Room for each zone of a large region, with each capacity type.
    const CAPACITY: usize = 32;

    fn check(&mut self, given: wit::Pairs) -> Checked<Arc<Pairs>> {
        if let Some((_, checked)) = self.0.iter().find(|(earlier, _)| *earlier == given) {
            return Ok(checked.clone());
        }
        let checked = Arc::new(labels(given.clone())?);
        self.0.truncate(Self::CAPACITY - 1);
        self.0.push_front((given, checked.clone()));
        Ok(checked)
    }
}

fn offering(found: catalog::Offering, recent: &mut RecentLabels) -> Checked<Offering> {
    let placement = placement(found.placement)?;
    if let Some(price) = found.hourly_price.filter(|price| !price.is_finite() || *price < 0.0) {
        return Err(format!("{placement}: {price:?} is not a price"));
    }
    let taints = found.extra.iter().filter(|(key, _)| key.starts_with("taint/")).take(MAX_OFFERING_TAINTS);
    let taints = taints.map(|(_, text)| taint_from_text(text)).collect::<Checked<_>>();
    Ok(Offering {
        taints: taints.map_err(|problem| format!("{placement}: {problem}"))?,
        labels: recent.check(found.labels).map_err(|problem| format!("{placement}: {problem}"))?,
        placement,
        hourly_price: found.hourly_price,
        price_pending: found.price_pending,
        available: found.available,
        // With no time to join, every new machine would be given up at once.
        provision_timeout: found
            .provision_timeout_ms
            .filter(|ms| *ms > 0)
            .map(|ms| Duration::from_millis(ms.into())),
    })
}

pub(super) fn placement(found: wit::Placement) -> Checked<Placement> {
    if !CAPACITY_TYPES.contains(&found.capacity_type.as_str()) {
        let known = CAPACITY_TYPES.join(", ");
        return Err(format!("the capacity type {} is not one of {known}", quote(&found.capacity_type)));
    }
    Ok(Placement {
        instance_type: identifier("the instance type", found.instance_type, NAME_BYTES)?,
        zone: optional("the zone", found.zone, NAME_BYTES)?,
        capacity_type: found.capacity_type,
    })
}
