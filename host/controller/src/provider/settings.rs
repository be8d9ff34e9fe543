//! Reads the durations and quantities of a Provider.

use std::time::{Duration, UNIX_EPOCH};

use cloudplug_api::{LimitsSpec, PluginSource, Provider, parse_duration};
use cloudplug_fleet::ProviderSettings;
use cloudplug_model::Limits;

use crate::runtime::{Rejection, RejectionReason};

const DEFAULT_REFRESH: Duration = ProviderSettings::DEFAULT.refresh_interval;
const DEFAULT_POLL: Duration = Duration::from_secs(60);

/// Never fails, so that a pause always applies. The CRD has already checked the interval.
pub(super) fn settings(provider: &Provider) -> ProviderSettings {
    let spec = &provider.spec;
    let interval = parse_duration("refreshInterval", &spec.refresh_interval, DEFAULT_REFRESH);
    ProviderSettings {
        refresh_interval: interval.unwrap_or(DEFAULT_REFRESH),
        paused: spec.paused,
        dry_run: spec.dry_run,
        budget: spec.budget,
        exchange_rate: spec.exchange_rate.clone(),
        created: provider.metadata.creation_timestamp.as_ref().map_or(UNIX_EPOCH, |time| time.0.into()),
    }
}

/// The CRD has already checked it.
pub(super) fn poll_interval(source: &PluginSource) -> Duration {
    parse_duration("plugin.pollInterval", &source.poll_interval, DEFAULT_POLL).unwrap_or(DEFAULT_POLL)
}

pub(super) fn limits(spec: &LimitsSpec) -> Result<Limits, Rejection> {
    spec.parse().map_err(|error| Rejection::new(RejectionReason::InvalidSpec, error))
}
