//! What one cloud sells for one set of class parameters, kept fresh in the background.

mod constraints;
mod listing;
mod ranking;
mod set;

use std::sync::Arc;
use std::time::SystemTime;

use cloudplug_model::{Cloud, Failure, FailureKind, InstanceType, NodeShape, Offering, Outcome, names};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::{info, info_span, warn};

pub use self::constraints::{Choice, Constraints, Operator, Requirement};
pub use self::listing::{CatalogItem, Listing, NoOffering, OfferingFilter};
pub use self::ranking::{Candidate, Size};
pub(crate) use self::set::Catalogs;
use crate::backoff::{Backoff, jittered};
use crate::client::{CloudClient, throttled_until};
use crate::task;

/// The parameters of the catalog that every Provider has.
pub const NO_PARAMETERS: &str = "{}";

pub struct Catalog {
    parameters: String,
    client: Arc<CloudClient>,
    types: CatalogCache<InstanceType>,
    offerings: CatalogCache<Offering>,
    listing: Mutex<Option<Arc<Listing>>>,
    closed: CancellationToken,
}

impl Catalog {
    fn start(parameters: &str, client: Arc<CloudClient>, closed: CancellationToken) -> Arc<Self> {
        let span = info_span!(parent: None, "catalog", provider = client.provider);
        let catalog = Arc::new(Self {
            parameters: parameters.to_owned(),
            client,
            types: CatalogCache::default(),
            offerings: CatalogCache::default(),
            listing: Mutex::default(),
            closed: closed.clone(),
        });
        let own = catalog.clone();
        let refresh =
            async move { tokio::join!(own.refresh_loop(&own.types), own.refresh_loop(&own.offerings)) };
        task::spawn(closed, span, refresh);
        catalog
    }

    /// The last good copy, with recent shortages applied. None until both types and offerings have been read.
    pub fn listing(&self) -> Option<Arc<Listing>> {
        let (types, offerings) = (self.types.content()?, self.offerings.content()?);
        let shortages = self.client.shortages.current();
        let mut listing = self.listing.lock();
        listing.take_if(|listing| !listing.is_made_of(&types, &offerings, &shortages));
        Some(listing.get_or_insert_with(|| Arc::new(Listing::new(types, offerings, shortages))).clone())
    }

    /// Why the latest refresh of the types or the offerings failed.
    pub fn failure(&self) -> Option<Failure> {
        self.types.cached.lock().failure.clone().or_else(|| self.offerings.cached.lock().failure.clone())
    }

    pub fn offerings_read_at(&self) -> Option<SystemTime> {
        self.offerings.cached.lock().read_at
    }

    fn refresh_now(&self) {
        self.types.refresh.notify_one();
        self.offerings.refresh.notify_one();
    }

    fn close(&self) {
        self.closed.cancel();
    }

    /// Refreshes one part periodically. Nothing else lists that part, so refreshes never overlap.
    async fn refresh_loop<T: CatalogPart>(&self, cache: &CatalogCache<T>) {
        let mut backoff = Backoff::default();
        loop {
            let permit = T::semaphore(&self.client).acquire().await;
            let answer =
                self.client.call(|cloud| async move { T::list(&*cloud, &self.parameters).await }).await;
            drop(permit);

            let interval = self.client.refresh_interval();
            let outcome = cache.update(answer);
            self.client.notify_catalog_changed();
            let delay = match &outcome {
                Ok(content) => {
                    backoff = Backoff::default();
                    jittered(interval * T::lifetime(content))
                }
                Err(failure) => {
                    warn!(kind = failure.kind.as_str(), %failure, "cannot list the {}", T::NAME);
                    backoff.next(interval / 10, interval * 10)
                }
            };
            let next = Instant::now() + delay;
            if let Some(until) = outcome.as_ref().err().and_then(throttled_until) {
                sleep_until(until).await;
            }
            tokio::select! {
                biased;
                () = sleep_until(next) => {}
                () = cache.refresh.notified() => {}
            }
        }
    }
}

/// Instance types or offerings.
trait CatalogPart: PartialEq + Sized + Send + Sync {
    const NAME: &str;

    /// Lists the part in a fixed order, so that the same content compares equal.
    fn list(cloud: &dyn Cloud, parameters: &str) -> impl Future<Output = Outcome<Vec<Self>>> + Send;

    /// Limits concurrent listings across a Provider's catalogs, so that many classes do not starve its groups.
    fn semaphore(client: &CloudClient) -> &Semaphore;

    /// How long the content stays fresh, in refresh intervals.
    fn lifetime(content: &[Self]) -> u32;
}

impl CatalogPart for InstanceType {
    const NAME: &str = "instance types";

    async fn list(cloud: &dyn Cloud, parameters: &str) -> Outcome<Vec<Self>> {
        let mut types = cloud.list_instance_types(parameters).await?;
        types.sort_by(|a, b| a.name.cmp(&b.name));
        types.iter_mut().for_each(|it| add_size_labels(&mut it.shape));
        Ok(types)
    }

    fn semaphore(client: &CloudClient) -> &Semaphore {
        &client.type_reads
    }

    fn lifetime(_: &[Self]) -> u32 {
        240
    }
}

fn add_size_labels(shape: &mut NodeShape) {
    let units = |resource: &str| shape.capacity.get(resource).map_or(0, |amount| amount.units());
    let sizes =
        [(names::CPUS, units("cpu")), (names::GPUS, shape.gpus()), (names::MEMORY, units("memory") >> 20)];
    shape.labels.extend(sizes.map(|(key, size)| (key.to_owned(), size.to_string())));
}

impl CatalogPart for Offering {
    const NAME: &str = "offerings";

    async fn list(cloud: &dyn Cloud, parameters: &str) -> Outcome<Vec<Self>> {
        let mut offerings = cloud.list_offerings(parameters).await?;
        offerings.sort_by(|a, b| a.placement.cmp(&b.placement));
        Ok(offerings)
    }

    fn semaphore(client: &CloudClient) -> &Semaphore {
        &client.offering_reads
    }

    fn lifetime(offerings: &[Self]) -> u32 {
        if offerings.iter().any(|offering| offering.price_pending) { 1 } else { 10 }
    }
}

struct CatalogCache<T> {
    cached: Mutex<CachedList<T>>,
    refresh: Notify,
}

struct CachedList<T> {
    /// The same allocation for as long as the content is the same.
    content: Option<Arc<[T]>>,
    read_at: Option<SystemTime>,
    failure: Option<Failure>,
}

impl<T> Default for CatalogCache<T> {
    fn default() -> Self {
        Self {
            cached: Mutex::new(CachedList { content: None, read_at: None, failure: None }),
            refresh: Notify::new(),
        }
    }
}

impl<T: CatalogPart> CatalogCache<T> {
    fn content(&self) -> Option<Arc<[T]>> {
        self.cached.lock().content.clone()
    }

    fn update(&self, answer: Outcome<Vec<T>>) -> Outcome<Arc<[T]>> {
        let mut cached = self.cached.lock();
        let had_some = cached.content.as_ref().is_some_and(|content| !content.is_empty());
        let answer = answer.and_then(|content| match content.is_empty() && had_some {
            true => Err(Failure::new(
                FailureKind::Transient,
                "EmptyCatalog",
                format!("no {} were listed", T::NAME),
            )),
            false => Ok(content),
        });
        cached.failure = answer.as_ref().err().cloned();
        let content = answer?;
        cached.read_at = Some(SystemTime::now());
        cached.content.take_if(|before| **before != *content);
        let content = cached.content.get_or_insert_with(|| {
            info!(count = content.len(), "the {} have changed", T::NAME);
            content.into()
        });
        Ok(content.clone())
    }
}
