//! Offerings that the cloud has lately failed to deliver, whatever its catalog says.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use cloudplug_model::{Failure, FailureKind, Placement};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::headroom::Headroom;

const SHORTAGE_TTL: Duration = Duration::from_secs(3 * 60);

#[derive(Clone, Default)]
pub(crate) struct Reasons {
    /// An empty placement stands for all.
    pub placements: BTreeMap<Placement, Reason>,
    /// What the budget had left when it refused a purchase. Whatever does not fit in it is unavailable.
    pub headroom: Option<Headroom>,
}

#[derive(Clone)]
pub(crate) struct Reason {
    pub code: String,
    pub is_quota: bool,
}

#[derive(Default)]
pub(crate) struct Shortages(Mutex<ShortageTable>);

#[derive(Default)]
struct ShortageTable {
    expiry: BTreeMap<Placement, Instant>,
    reasons: Arc<Reasons>,
}

impl Shortages {
    /// Records a cloud's lack of capacity or quota, and ignores any other. Returns whether the shortage is new.
    pub fn note(&self, placement: &Placement, failure: &Failure) -> bool {
        if !failure.is_cloud_shortage() {
            return false;
        }
        let mut inner = self.0.lock();
        inner.expiry.insert(placement.clone(), Instant::now() + SHORTAGE_TTL);
        let is_quota = failure.kind == FailureKind::Quota;
        let is_new = inner.reasons.placements.get(placement).is_none_or(|known| is_quota && !known.is_quota);
        if is_new {
            let reason = Reason { code: failure.code_or_kind().to_owned(), is_quota };
            Arc::make_mut(&mut inner.reasons).placements.insert(placement.clone(), reason);
        }
        is_new
    }

    /// Returns whether that is a change.
    pub fn set_headroom(&self, headroom: Option<Headroom>) -> bool {
        let reasons = &mut self.0.lock().reasons;
        let is_new = reasons.headroom != headroom;
        if is_new {
            Arc::make_mut(reasons).headroom = headroom;
        }
        is_new
    }

    /// The same allocation for as long as the content is the same.
    pub(crate) fn current(&self) -> Arc<Reasons> {
        let ShortageTable { expiry, reasons } = &mut *self.0.lock();
        for (placement, _) in expiry.extract_if(.., |_, until| *until <= Instant::now()) {
            Arc::make_mut(reasons).placements.remove(&placement);
        }
        reasons.clone()
    }
}
