//! One Provider's catalogs: one for each set of class parameters in use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cloudplug_model::{Failure, FailureKind, Outcome, Placement};
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;

use super::{Catalog, Listing, NO_PARAMETERS};
use crate::client::CloudClient;
use crate::client::headroom::Footprint;

pub(crate) struct Catalogs {
    client: Arc<CloudClient>,
    by_parameters: RwLock<BTreeMap<String, Arc<Catalog>>>,
    closed: CancellationToken,
}

impl Catalogs {
    pub fn new(client: Arc<CloudClient>, closed: CancellationToken) -> Self {
        Self { client, by_parameters: RwLock::default(), closed }
    }

    pub fn get(&self, parameters: &str) -> Option<Arc<Catalog>> {
        self.by_parameters.read().get(parameters).cloned()
    }

    /// The catalog's last good copy, or why there is none.
    pub fn listing(&self, parameters: &str) -> Outcome<Arc<Listing>> {
        let unread = || Failure::new(FailureKind::Conflict, "NotRead", "the catalog has not been read yet");
        let catalog = self.get(parameters).ok_or_else(unread)?;
        catalog.listing().ok_or_else(|| catalog.failure().unwrap_or_else(unread))
    }

    /// Keeps a catalog for each of these parameters and one for none, if the serving plugin has catalogs.
    pub fn keep(&self, mut wanted: BTreeSet<String>) {
        wanted.insert(NO_PARAMETERS.to_owned());
        wanted.retain(|_| self.client.capabilities().catalog);
        let mut catalogs = self.by_parameters.write();
        catalogs.extract_if(.., |parameters, _| !wanted.contains(parameters)).for_each(|(_, old)| {
            old.close();
            self.client.notify_catalog_changed();
        });
        for parameters in wanted {
            catalogs.entry(parameters).or_insert_with_key(|parameters| {
                Catalog::start(parameters, self.client.clone(), self.closed.child_token())
            });
        }
    }

    /// What one machine of this placement costs, by the first catalog that knows.
    pub fn hourly_price(&self, placement: &Placement) -> Option<f64> {
        // In this order the catalog with no parameters is first.
        self.by_parameters
            .read()
            .values()
            .rev()
            .find_map(|catalog| catalog.listing()?.hourly_price(placement))
    }

    /// What one machine of this placement takes of a budget.
    pub fn footprint(&self, placement: &Placement) -> Footprint {
        let of_type = |catalog: &Arc<Catalog>| {
            Some(Footprint::new(Some(catalog.listing()?.shape_of(&placement.instance_type)?), None))
        };
        let size = self.by_parameters.read().values().rev().find_map(of_type);
        let price = Footprint::new(None, self.hourly_price(placement));
        size.map_or(price, |size| size.or(price))
    }

    /// The same for a purchase with these parameters, which may change its price or leave it with none.
    pub fn footprint_with(&self, parameters: &str, placement: &Placement) -> Footprint {
        let Ok(listing) = self.listing(parameters) else { return self.footprint(placement) };
        Footprint::new(listing.shape_of(&placement.instance_type), listing.hourly_price(placement))
    }

    /// Whether the plugin has yet to find the price of this placement.
    pub fn is_price_pending(&self, placement: &Placement) -> bool {
        let is_pending =
            |catalog: &Arc<Catalog>| Some(catalog.listing()?.item(placement)?.offering.price_pending);
        self.hourly_price(placement).is_none()
            && self.by_parameters.read().values().filter_map(is_pending).any(|it| it)
    }

    /// Whether the first read of a catalog is still under way.
    pub fn is_loading(&self) -> bool {
        let catalogs = self.by_parameters.read();
        let is_loading = |catalog: &Arc<Catalog>| catalog.listing().is_none() && catalog.failure().is_none();
        self.client.capabilities().catalog && (catalogs.is_empty() || catalogs.values().any(is_loading))
    }

    pub fn refresh_now(&self) {
        self.by_parameters.read().values().for_each(|catalog| catalog.refresh_now());
    }
}
