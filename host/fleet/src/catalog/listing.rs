//! Types, offerings and shortages joined into one list, and the questions asked of it.

use std::sync::Arc;

use cloudplug_model::{Failure, FailureKind, InstanceType, NodeShape, Offering, Placement, names};

use super::ranking::{Candidate, Size};
use crate::client::headroom::Footprint;
use crate::client::shortages::{Reason, Reasons};

/// An immutable snapshot of a catalog. A new one is made only when types, offerings or shortages change.
pub struct Listing {
    /// A random id, unique among all listings of all hosts.
    pub version: u64,
    types: Arc<[InstanceType]>,
    offerings: Arc<[Offering]>,
    shortages: Arc<Reasons>,
    /// Indices of each offering that has a type, and of that type.
    joined: Vec<(usize, usize)>,
}

#[derive(Clone, Copy, Debug)]
pub struct CatalogItem<'a> {
    pub instance_type: &'a InstanceType,
    pub offering: &'a Offering,
    /// The cloud's code if it has lately failed to deliver this, or ours if the budget has no room for it.
    pub shortage: Option<&'a str>,
}

impl<'a> CatalogItem<'a> {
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
        shape.taints.extend(self.offering.taints.clone());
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

/// The allowed values of each field. An empty list allows anything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OfferingFilter {
    pub instance_types: Vec<String>,
    pub zones: Vec<String>,
    pub capacity_types: Vec<String>,
}

impl OfferingFilter {
    /// Each field's name, its allowed values, and what the placement has in it.
    fn fields<'a>(
        &'a self,
        placement: &'a Placement,
    ) -> [(&'static str, &'a [String], Option<&'a String>); 3] {
        [
            ("instanceTypes", &self.instance_types, Some(&placement.instance_type)),
            ("capacityTypes", &self.capacity_types, Some(&placement.capacity_type)),
            ("zones", &self.zones, placement.zone.as_ref()),
        ]
    }

    /// How many of the fields, in order, allow the placement.
    fn fields_passed(&self, placement: &Placement) -> usize {
        let allows = |(_, wanted, value): &(_, &[String], Option<&String>)| {
            wanted.is_empty()
                || value.is_some_and(|value| wanted.iter().any(|one| one.eq_ignore_ascii_case(value)))
        };
        self.fields(placement).into_iter().take_while(allows).count()
    }

    pub(crate) fn allows(&self, placement: &Placement) -> bool {
        self.fields_passed(placement) == self.fields(placement).len()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoOffering {
    #[error("no offering is left after {0}")]
    Unmet(String),
    #[error("every offering that fits is unavailable, such as {placement} ({reason})")]
    Unavailable { placement: Placement, reason: String },
}

impl NoOffering {
    pub fn is_over_budget(&self) -> bool {
        matches!(self, Self::Unavailable { reason, .. } if reason == Failure::BUDGET_EXCEEDED)
    }
}

impl From<NoOffering> for Failure {
    fn from(why: NoOffering) -> Self {
        match why {
            NoOffering::Unmet(_) => Self::new(FailureKind::Invalid, "NoOffering", why.to_string()),
            _ if why.is_over_budget() => {
                Self::new(FailureKind::Quota, Failure::BUDGET_EXCEEDED, why.to_string())
            }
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

    pub(super) fn shape_of(&self, instance_type: &str) -> Option<&NodeShape> {
        let index = self.types.binary_search_by(|candidate| (*candidate.name).cmp(instance_type)).ok()?;
        Some(&self.types[index].shape)
    }

    /// Every offering, available or not, ordered by placement.
    pub fn items(&self) -> impl Iterator<Item = CatalogItem<'_>> {
        self.joined.iter().map(|&(offering, instance_type)| {
            let (offering, instance_type) = (&self.offerings[offering], &self.types[instance_type]);
            let Reasons { placements, headroom } = &*self.shortages;
            let reason = placements.iter().find(|(short, why)| self.reaches(short, why, &offering.placement));
            let is_over_budget = headroom.is_some_and(|left| {
                !left.fits(&Footprint::new(Some(&instance_type.shape), offering.hourly_price))
            });
            let shortage = reason.map(|(_, reason)| &*reason.code);
            let shortage = shortage.or(is_over_budget.then_some(Failure::BUDGET_EXCEEDED));
            CatalogItem { instance_type, offering, shortage }
        })
    }

    /// A shortage with no zone is one in every zone, unless it is the stock-out of an offering that has no zone.
    fn reaches(&self, short: &Placement, reason: &Reason, placement: &Placement) -> bool {
        let is_offered = || self.offerings.binary_search_by(|it| it.placement.cmp(short)).is_ok();
        short.instance_type.is_empty()
            || short == placement
            || (covers(short, placement) && (reason.is_quota || !is_offered()))
    }

    /// The offering of exactly this placement, or else one that differs only in having or lacking a zone.
    pub fn item(&self, placement: &Placement) -> Option<CatalogItem<'_>> {
        let near = self.items().filter(|item| overlap(placement, &item.offering.placement));
        near.min_by_key(|item| item.offering.placement != *placement)
    }

    /// The hourly price, or the highest one if the placement spans zones. A zone with no offering of its own
    /// uses the offering with no zone.
    pub fn hourly_price(&self, placement: &Placement) -> Option<f64> {
        let name = &placement.instance_type;
        let first = self.offerings.partition_point(|offering| offering.placement.instance_type < *name);
        let highest = |matches: fn(&Placement, &Placement) -> bool| {
            (self.offerings[first..].iter())
                .take_while(|offering| offering.placement.instance_type == *name)
                .filter(|offering| matches(placement, &offering.placement))
                .filter_map(|offering| offering.hourly_price)
                .max_by(f64::total_cmp)
        };
        highest(covers).or_else(|| highest(overlap))
    }

    /// The best offering that passes the filter, as [`Candidate::best`] ranks them.
    pub fn cheapest(&self, filter: &OfferingFilter) -> Result<CatalogItem<'_>, NoOffering> {
        let mut fitting: Vec<_> = self.items().collect();
        for (index, (field, wanted, _)) in filter.fields(&Placement::default()).into_iter().enumerate() {
            fitting.retain(|item| filter.fields_passed(&item.offering.placement) > index);
            if fitting.is_empty() {
                return Err(NoOffering::Unmet(format!("{field}: {}", wanted.join(", "))));
            }
        }
        cheapest_of(fitting, &filter.instance_types)
    }
}

/// Of equals, the type that comes first in `preferred` wins.
pub(super) fn cheapest_of<'a>(
    mut fitting: Vec<CatalogItem<'a>>,
    preferred: &[String],
) -> Result<CatalogItem<'a>, NoOffering> {
    // If none is available, one that has just failed says more than one that was never on sale.
    let status = |item: &CatalogItem| (item.is_available(), item.shortage.is_some());
    let best_status = fitting.iter().map(status).max();
    fitting.retain(|item| Some(status(item)) == best_status);
    let candidates =
        Vec::from_iter(fitting.iter().map(|item| {
            Candidate {
                offering: item.offering,
                size: Size::of(&item.instance_type.shape),
                preference: preferred
                    .iter()
                    .position(|name| name.eq_ignore_ascii_case(&item.instance_type.name))
                    .unwrap_or(0),
            }
        }));
    match Candidate::best(&candidates).map(|index| fitting[index]) {
        None => Err(NoOffering::Unmet("an empty catalog".into())),
        Some(item) if item.is_available() => Ok(item),
        Some(item) => Err(NoOffering::Unavailable {
            placement: item.offering.placement.clone(),
            reason: item.shortage.unwrap_or("not on sale now").to_owned(),
        }),
    }
}

/// A placement with no zone covers every zone, but not the other way round.
fn covers(wide: &Placement, narrow: &Placement) -> bool {
    wide.instance_type == narrow.instance_type
        && wide.capacity_type == narrow.capacity_type
        && (wide.zone.is_none() || wide.zone == narrow.zone)
}

fn overlap(a: &Placement, b: &Placement) -> bool {
    covers(a, b) || covers(b, a)
}
