//! The fleet's present state as metrics. Plugins choose the names of groups and types, so none is a label.

use std::time::{SystemTime, UNIX_EPOCH};

use cloudplug_fleet::{BudgetState, CatalogItem, Fleet, GroupView, Hold, NO_PARAMETERS, Provider};
use cloudplug_model::FailureKind;

const HOLDS: [&str; 5] = ["Paused", "DryRun", "Frozen", "Unreadable", "Pinned"];

pub fn set(fleet: &Fleet) {
    for provider in fleet.providers() {
        let set = |name, value| metrics::gauge!(name, "provider" => provider.name().to_owned()).set(value);
        let age = |time: SystemTime| time.elapsed().unwrap_or_default().as_secs_f64();
        let (health, groups) = (provider.health(), provider.groups());
        let views: Vec<_> = groups.iter().filter_map(|group| group.view()).collect();

        set("cloudplug_provider_ready", f64::from(health.read && health.failure.is_none()));
        set("cloudplug_provider_paused", f64::from(provider.is_paused()));
        set("cloudplug_provider_dry_run", f64::from(provider.is_dry_run()));
        set_spending(&provider);
        for kind in [FailureKind::Quota, FailureKind::InsufficientCapacity] {
            let latest = provider.last_shortages().into_iter().find(|it| it.failure.kind == kind);
            let labels = [("provider", provider.name().to_owned()), ("kind", kind.as_str().to_owned())];
            let since = latest.and_then(|it| it.at.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
            metrics::gauge!("cloudplug_last_shortage_timestamp_seconds", &labels).set(since.as_secs_f64());
        }
        set("cloudplug_groups", groups.len() as f64);
        set("cloudplug_groups_failing", views.iter().filter(|view| view.failure.is_some()).count() as f64);
        for reason in HOLDS {
            let held = views.iter().filter(|view| view.hold.as_ref().map(hold) == Some(reason)).count();
            metrics::gauge!("cloudplug_groups_held", "provider" => provider.name().to_owned(), "reason" => reason)
                .set(held as f64);
        }
        set("cloudplug_ready_machines", views.iter().map(|view| ready(view) as f64).sum());
        set("cloudplug_target_machines", views.iter().map(|view| f64::from(view.target_size)).sum());
        set("cloudplug_pending_writes", views.iter().map(|view| view.pending_writes as f64).sum());
        set("cloudplug_snapshot_age_seconds", views.iter().map(|view| view.read_at).min().map_or(0.0, age));

        let Some(catalog) = provider.catalog(NO_PARAMETERS) else { continue };
        if let Some((listing, read_at)) = catalog.listing().zip(catalog.offerings_read_at()) {
            set("cloudplug_catalog_age_seconds", age(read_at));
            set("cloudplug_offerings", listing.items().count() as f64);
            set(
                "cloudplug_offerings_available",
                listing.items().filter(CatalogItem::is_available).count() as f64,
            );
            set(
                "cloudplug_offerings_short",
                listing.items().filter(|it| it.shortage.is_some()).count() as f64,
            );
        }
    }
}

fn set_spending(provider: &Provider) {
    let Some(usage) = provider.usage() else { return };
    let set = |name, value| metrics::gauge!(name, "provider" => provider.name().to_owned()).set(value);
    set("cloudplug_machines", f64::from(usage.machines));
    set("cloudplug_cpus", usage.cpus);
    set("cloudplug_gpus", usage.gpus);
    set("cloudplug_hourly_cost", usage.hourly_cost);
    set("cloudplug_unpriced_machines", f64::from(usage.unpriced));
    set(
        "cloudplug_budget_reached",
        f64::from(provider.budget_state().is_some_and(|it| it != BudgetState::Within)),
    );
}

fn hold(hold: &Hold) -> &'static str {
    match hold {
        Hold::Paused => "Paused",
        Hold::DryRun { .. } => "DryRun",
        Hold::Frozen(_) => "Frozen",
        Hold::Unreadable(_) => "Unreadable",
        Hold::Pinned(_) => "Pinned",
    }
}

fn ready(view: &GroupView) -> usize {
    view.staying().filter(|instance| instance.node.as_ref().is_some_and(|node| node.ready)).count()
}
