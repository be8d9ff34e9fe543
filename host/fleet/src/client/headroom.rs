//! The arithmetic of a budget: what one machine takes of it, and how many still fit.

use cloudplug_model::{NodeShape, ProviderBudget};

/// Absorbs the rounding of sums of prices.
const TOLERANCE: f64 = 1e-9;

/// The fields of `spec.budget`, in the order of the amounts below.
pub(crate) const FIELDS: [&str; 4] = ["machines", "cpus", "gpus", "hourlyCost"];

/// What one machine takes. An amount is None if it is not known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Footprint(pub [Option<f64>; 4]);

impl Footprint {
    pub fn new(shape: Option<&NodeShape>, hourly_price: Option<f64>) -> Self {
        let cpus = shape.and_then(|shape| shape.capacity.get("cpu")).map(|cpus| cpus.as_f64());
        Self([Some(1.0), cpus, shape.map(|shape| shape.gpus() as f64), hourly_price])
    }

    /// With `other`'s amounts in place of those that are not known.
    pub fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].or(other.0[index])))
    }
}

/// What is left under each cap. An amount is None where there is no cap, and negative above one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Headroom(pub [Option<f64>; 4]);

impl Headroom {
    /// With nothing in use.
    pub fn of(ProviderBudget { machines, cpus, gpus, hourly_cost }: ProviderBudget) -> Self {
        Self([machines.map(f64::from), cpus.map(f64::from), gpus.map(f64::from), hourly_cost])
    }

    /// Takes these machines off. An amount that is not known counts as the largest that is, or else as all.
    pub fn less(mut self, machines: &[(Footprint, u32)]) -> Self {
        for (index, left) in self.0.iter_mut().enumerate() {
            let amounts = || machines.iter().filter(|(_, count)| *count > 0).map(|(it, n)| (it.0[index], *n));
            let largest =
                amounts().filter_map(|(amount, _)| amount).reduce(f64::max).unwrap_or(f64::INFINITY);
            let used: f64 =
                amounts().map(|(amount, count)| amount.unwrap_or(largest) * f64::from(count)).sum();
            *left = left.map(|left| left - used);
        }
        self
    }

    /// How many such machines fit, and the index of the cap that allows no more. None if no cap applies.
    pub fn room_for(&self, machine: &Footprint) -> Option<(u32, usize)> {
        let fitting = |index: usize| match (self.0[index]?, machine.0[index]) {
            (_, None) => Some(0),
            (_, Some(0.0)) => None,
            // The cast saturates, so a negative amount gives zero.
            (left, Some(amount)) => Some(((left + TOLERANCE) / amount) as u32),
        };
        (0..FIELDS.len()).filter_map(|index| Some((fitting(index)?, index))).min()
    }

    pub fn fits(&self, machine: &Footprint) -> bool {
        self.room_for(machine).is_none_or(|(count, _)| count > 0)
    }

    pub fn has_grown_since(&self, earlier: &Self) -> bool {
        let unlimited = |left: Option<f64>| left.unwrap_or(f64::INFINITY);
        self.0.into_iter().zip(earlier.0).any(|(now, then)| unlimited(now) > unlimited(then) + TOLERANCE)
    }

    /// The fields whose cap is below what is in use.
    pub fn exceeded(&self) -> Vec<&'static str> {
        let fields = FIELDS.into_iter().zip(self.0);
        fields
            .filter(|(_, left)| left.is_some_and(|left| left < -TOLERANCE))
            .map(|(field, _)| field)
            .collect()
    }
}
