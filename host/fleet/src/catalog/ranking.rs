//! Which of the offerings that fit is bought. The answer does not depend on the order of the candidates.

use std::cmp::Ordering;

use cloudplug_model::{NodeShape, Offering, Quantity};

/// Smaller machines sort first: by GPUs, then by CPUs, then by memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    gpus: u64,
    cpu: Quantity,
    memory: Quantity,
}

impl Size {
    pub fn of(shape: &NodeShape) -> Self {
        let amount = |resource: &str| shape.capacity.get(resource).copied().unwrap_or_default();
        Self { gpus: shape.gpus(), cpu: amount("cpu"), memory: amount("memory") }
    }

    /// So much smaller that it very likely costs less.
    fn is_far_below(&self, other: &Self) -> bool {
        self.gpus < other.gpus || (self < other && self.cpu.units() <= other.cpu.units() / 2)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    pub offering: &'a Offering,
    pub size: Size,
    /// Its type's place in the user's list. The first wins among equals.
    pub preference: usize,
}

impl Candidate<'_> {
    /// The index of the cheapest. If the smallest has no price and is far smaller than that, it is chosen instead.
    pub fn best(candidates: &[Self]) -> Option<usize> {
        let least = |order: fn(&Self, &Self) -> Ordering| {
            candidates.iter().enumerate().min_by(|(_, a), (_, b)| order(a, b))
        };
        let smallest = least(|a, b| a.size.cmp(&b.size).then_with(|| a.by_price(b)))?;
        let cheapest = least(Self::by_price)?;
        let is_priced = |it: &Self| it.offering.hourly_price.is_some();
        let goes_by_size = !is_priced(smallest.1)
            && (!is_priced(cheapest.1) || smallest.1.size.is_far_below(&cheapest.1.size));
        Some(if goes_by_size { smallest.0 } else { cheapest.0 })
    }

    /// Of equals, one with no zone comes first: the cloud can then place it wherever it has stock.
    fn by_price(&self, other: &Self) -> Ordering {
        let price = |it: &Self| it.offering.hourly_price.unwrap_or(f64::INFINITY);
        let rest = |it: &Self| (it.preference, it.size, it.offering.placement.zone.is_some());
        (price(self).total_cmp(&price(other)))
            .then_with(|| rest(self).cmp(&rest(other)))
            .then_with(|| self.offering.placement.cmp(&other.offering.placement))
    }
}
