//! Types, offerings and shortages joined into one list, and the questions asked of it.

use std::sync::Arc;

use cloudplug_model::{Failure, FailureKind, InstanceType, NodeShape, Offering, Placement, names};

use super::shortages::Reasons;

/// Never changes. A catalog makes a new one only when one of its parts has changed.
pub struct Listing {
    /// Tells this listing from every other, also of other hosts.
    pub version: u64,
    types: Arc<[InstanceType]>,
    offerings: Arc<[Offering]>,
    shortages: Arc<Reasons>,
    /// Indices of each offering that has a type, and of that type.
    joined: Vec<(usize, usize)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    pub instance_type: &'a InstanceType,
    pub offering: &'a Offering,
    /// The cloud's code, if it has lately failed to deliver this.
    pub shortage: Option<&'a str>,
}

impl<'a> Item<'a> {
    /// A label that its Node will have.
    pub fn label(&self, key: &str) -> Option<&'a str> {
        let placement = &self.offering.placement;
        let stated = self.offering.labels.get(key).or_else(|| self.instance_type.shape.labels.get(key));
        let label = stated.or(match key {
            names::INSTANCE_TYPE => Some(&placement.instance_type),
            names::CAPACITY_TYPE => Some(&placement.capacity_type),
            names::ZONE => placement.zone.as_ref(),
            _ => None,
        });
        label.map(String::as_str)
    }

    /// The Node that it makes.
    pub fn shape(&self) -> NodeShape {
        let mut shape = self.instance_type.shape.clone();
        shape.labels.extend((*self.offering.labels).clone());
        for key in [names::INSTANCE_TYPE, names::CAPACITY_TYPE, names::ZONE] {
            let value = self.label(key).filter(|value| names::is_label_value(value));
            shape.labels.extend(value.map(|value| (key.to_owned(), value.to_owned())));
        }
        shape
    }

    pub fn is_available(&self) -> bool {
        self.offering.available && self.shortage.is_none()
    }
}

/// What would do. An empty list allows anything.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wants<'a> {
    pub instance_types: &'a [String],
    pub zones: &'a [String],
    pub capacity_types: &'a [String],
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoOffering {
    #[error("no offering is left after {0}")]
    Unmet(String),
    #[error("every offering that fits is unavailable, such as {placement} ({reason})")]
    Unavailable { placement: Placement, reason: String },
}

impl From<NoOffering> for Failure {
    fn from(why: NoOffering) -> Self {
        match why {
            NoOffering::Unmet(_) => Self::new(FailureKind::Invalid, "NoOffering", why.to_string()),
            _ => Self::new(FailureKind::InsufficientCapacity, "Unavailable", why.to_string()),
        }
    }
}

impl Listing {
    /// The types are sorted by name, and the offerings by placement.
    pub(super) fn new(
        types: Arc<[InstanceType]>,
        offerings: Arc<[Offering]>,
        shortages: Arc<Reasons>,
    ) -> Self {
        let type_of = |offering: &Offering| {
            types.binary_search_by(|candidate| candidate.name.cmp(&offering.placement.instance_type)).ok()
        };
        let indexed = offerings.iter().enumerate();
        let joined = indexed.filter_map(|(index, offering)| Some((index, type_of(offering)?))).collect();
        Self { version: fastrand::u64(..), types, offerings, shortages, joined }
    }

    pub(super) fn is_made_of(
        &self,
        types: &Arc<[InstanceType]>,
        offerings: &Arc<[Offering]>,
        shortages: &Arc<Reasons>,
    ) -> bool {
        Arc::ptr_eq(&self.types, types)
            && Arc::ptr_eq(&self.offerings, offerings)
            && Arc::ptr_eq(&self.shortages, shortages)
    }

    pub fn instance_types(&self) -> &[InstanceType] {
        &self.types
    }

    /// Those that are unavailable too, in the order of their placements.
    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        self.joined.iter().map(|&(offering, instance_type)| {
            let offering = &self.offerings[offering];
            let shortage = self
                .shortages
                .iter()
                .find(|(short, _)| short.instance_type.is_empty() || overlap(short, &offering.placement));
            Item {
                instance_type: &self.types[instance_type],
                offering,
                shortage: shortage.map(|(_, code)| &**code),
            }
        })
    }

    pub fn item(&self, placement: &Placement) -> Option<Item<'_>> {
        self.items().find(|item| overlap(placement, &item.offering.placement))
    }

    /// Of a placement that spans zones, the highest.
    pub fn hourly_price(&self, placement: &Placement) -> Option<f64> {
        let name = &placement.instance_type;
        let first = self.offerings.partition_point(|offering| offering.placement.instance_type < *name);
        (self.offerings[first..].iter())
            .take_while(|offering| offering.placement.instance_type == *name)
            .filter(|offering| overlap(placement, &offering.placement))
            .filter_map(|offering| offering.hourly_price)
            .max_by(f64::total_cmp)
    }

    /// Of equals, the type that was named first wins.
    pub fn cheapest(&self, wants: Wants<'_>) -> Result<Item<'_>, NoOffering> {
        type Field = fn(&Placement) -> Option<&String>;
        let constraints: [(_, _, Field); 3] = [
            ("instanceTypes", wants.instance_types, |placement| Some(&placement.instance_type)),
            ("capacityTypes", wants.capacity_types, |placement| Some(&placement.capacity_type)),
            ("zones", wants.zones, |placement| placement.zone.as_ref()),
        ];
        let mut fitting: Vec<_> = self.items().collect();
        for (constraint, wanted, field) in constraints {
            let allowed = |value: &String| wanted.iter().any(|one| one.eq_ignore_ascii_case(value));
            fitting.retain(|item| wanted.is_empty() || field(&item.offering.placement).is_some_and(allowed));
            if fitting.is_empty() {
                return Err(NoOffering::Unmet(format!("{constraint}: {}", wanted.join(", "))));
            }
        }
        let rank = |item: &Item| {
            wants.instance_types.iter().position(|name| name.eq_ignore_ascii_case(&item.instance_type.name))
        };
        fitting.sort_by_key(rank);
        cheapest_of(fitting)
    }
}

/// An offering with no price comes after all that have one. Of equals, the first wins.
pub(super) fn cheapest_of(mut fitting: Vec<Item<'_>>) -> Result<Item<'_>, NoOffering> {
    let price = |item: &Item| item.offering.hourly_price.unwrap_or(f64::INFINITY);
    fitting.sort_by(|a, b| price(a).total_cmp(&price(b)));
    // One that has just failed says more than one that was never on sale.
    let example = fitting.iter().find(|item| item.shortage.is_some()).or(fitting.first());
    fitting.iter().copied().find(Item::is_available).ok_or_else(|| match example {
        None => NoOffering::Unmet("an empty catalog".into()),
        Some(item) => NoOffering::Unavailable {
            placement: item.offering.placement.clone(),
            reason: item.shortage.unwrap_or("not on sale now").to_owned(),
        },
    })
}

fn overlap(a: &Placement, b: &Placement) -> bool {
    a.instance_type == b.instance_type
        && a.capacity_type == b.capacity_type
        && (a.zone.is_none() || b.zone.is_none() || a.zone == b.zone)
}
