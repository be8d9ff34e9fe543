//! Publishes what only the running host knows, without a write for every loop of Cluster Autoscaler.

use std::time::SystemTime;

use cloudplug_api::{Activity, IncidentStatus};
use cloudplug_fleet::Provider;
use cloudplug_model::{FailureKind, Incident};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::conditions;

/// The least time between status writes. A failing plugin could otherwise cause one for every failure.
const MIN_INTERVAL: SignedDuration = SignedDuration::from_secs(3);

/// What the status should say. What this host has not seen itself stays as an earlier one left it.
pub(crate) fn report(
    autoscaler_seen_at: Option<SystemTime>,
    serving: Option<&Provider>,
    before: Option<&Activity>,
) -> Activity {
    let latest = Activity {
        reported_at: conditions::now(),
        pod: std::env::var("POD_NAME").ok(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        autoscaler_seen_at: autoscaler_seen_at.map(time).or_else(|| before?.autoscaler_seen_at.clone()),
        last_refusal: (serving.and_then(Provider::last_refusal).map(incident))
            .or_else(|| before?.last_refusal.clone()),
        last_shortage: (serving.and_then(shortage).map(incident)).or_else(|| before?.last_shortage.clone()),
        last_denial: (serving.and_then(Provider::last_denial).map(incident))
            .or_else(|| before?.last_denial.clone()),
    };
    before.filter(|before| !is_due(before, &latest)).cloned().unwrap_or(latest)
}

/// A recent quota comes before a later stock-out, since only a person can end it.
fn shortage(serving: &Provider) -> Option<Incident> {
    let is_recent =
        |at: SystemTime| at.elapsed().is_ok_and(|age| age < Activity::SHORTAGE_LIFETIME.unsigned_abs());
    serving
        .last_shortages()
        .into_iter()
        .max_by_key(|it| (it.failure.kind == FailureKind::Quota && is_recent(it.at), it.at))
}

fn is_due(before: &Activity, latest: &Activity) -> bool {
    let age = latest.reported_at.0.duration_since(before.reported_at.0).abs();
    let has_returned = latest.autoscaler_seen_at.as_ref().is_some_and(|now| {
        before
            .autoscaler_seen_at
            .as_ref()
            .is_none_or(|then| now.0.duration_since(then.0) > 2 * Activity::PERIOD)
    });
    let has_changed = has_returned
        || latest.pod != before.pod
        || identity(&latest.last_refusal) != identity(&before.last_refusal)
        || identity(&latest.last_shortage) != identity(&before.last_shortage)
        || identity(&latest.last_denial) != identity(&before.last_denial);
    age >= if has_changed { MIN_INTERVAL } else { Activity::PERIOD }
}

/// The call and the code. The message is left out, because it differs between repeats of one failure.
fn identity(incident: &Option<IncidentStatus>) -> Option<(&str, &str)> {
    incident.as_ref().map(|incident| (&*incident.during, &*incident.code))
}

fn incident(Incident { at, during, failure }: Incident) -> IncidentStatus {
    let (kind, code) = (Some(failure.kind.as_str().to_owned()), failure.code_or_kind().to_owned());
    IncidentStatus {
        at: time(at),
        during,
        kind,
        code,
        message: failure.message,
        request_id: failure.request_id,
    }
}

fn time(time: SystemTime) -> Time {
    conditions::at(Timestamp::try_from(time).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64, contact: Option<i64>, refused: Option<&str>) -> Activity {
        let time = |second| Time(Timestamp::from_second(second).unwrap());
        let refusal = |code: &str| IncidentStatus {
            at: time(second),
            during: "Increase".into(),
            kind: None,
            code: code.into(),
            message: format!("at {second}"),
            request_id: None,
        };
        let (autoscaler_seen_at, last_refusal) = (contact.map(time), refused.map(refusal));
        Activity { reported_at: time(second), autoscaler_seen_at, last_refusal, ..report(None, None, None) }
    }

    #[test]
    fn loops_and_repeated_failures_cause_one_write_a_minute() {
        let mut published = at(0, Some(0), Some("Quota"));
        let mut writes = 0;
        for second in 1..=600 {
            let latest = at(second, Some(second), Some("Quota"));
            if is_due(&published, &latest) {
                (published, writes) = (latest, writes + 1);
            }
        }
        assert_eq!(writes, 10);
    }

    #[test]
    fn news_is_published_within_seconds() {
        assert!(is_due(&at(0, None, None), &at(5, Some(4), None)));
        assert!(is_due(&at(900, Some(0), None), &at(905, Some(904), None)));
        assert!(is_due(&at(0, None, Some("Quota")), &at(5, None, Some("SoldOut"))));
        assert!(!is_due(&at(0, None, Some("Quota")), &at(1, None, Some("SoldOut"))));
    }
}
