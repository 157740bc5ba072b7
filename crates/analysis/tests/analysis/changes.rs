//! A change that a backend has on record counts in the ranking.

use inquest_analysis::{
    Observed, Suspicion, Telemetry,
    conventions::Business,
    diagnose,
    rank::{Feature, Model},
};
use inquest_catalog::{Catalog, Concern};
use inquest_core::{Change, ChangeKind, Subject};

use crate::{at, gauge, nothing_observed};

const BEGAN: i64 = -120;

/// Two services slow down alike, so only the record can tell them apart.
fn suspects(changed: &str, when: i64) -> Vec<Suspicion> {
    let latency = |(service, factor)| {
        let level = |time: f64| if time >= BEGAN as f64 { factor } else { 1.0 };
        gauge("request_latency_seconds", service, |time| 0.05 * level(time) * (1.0 + time.sin() / 20.0))
    };
    let series = [("gate", 5.0), ("seats", 10.0), ("fares", 10.0), ("loyalty", 1.0)].map(latency);
    let change = Change {
        at: at(when),
        service: changed.into(),
        kind: ChangeKind::Other,
        detail: "new settings".into(),
        url: None,
    };
    let subject = Subject { service: Some("gate".into()), at: at(0), ..Subject::default() };
    let observed = Observed {
        concern: Concern::Latency,
        series: series.iter().collect(),
        recorded_changes: &[change],
        ..nothing_observed(&subject)
    };
    diagnose(&Telemetry::new(observed, &Catalog::built_in(), &Business::default()), Model::fitted()).suspects
}

#[test]
fn a_change_at_the_onset_puts_its_service_first() {
    for changed in ["seats", "fares"] {
        let suspects = suspects(changed, BEGAN - 10);
        assert_eq!(suspects[0].entity.name, changed);
        assert!(suspects[0].probability > 2.0 * suspects[1].probability);
        assert!(suspects[0].reasons.iter().any(|reason| reason == Feature::Changed.reason()));
    }
}

#[test]
fn a_change_long_before_or_in_a_healthy_service_tells_nothing() {
    for (changed, when) in [("seats", -850), ("loyalty", BEGAN - 10)] {
        let suspects = suspects(changed, when);
        assert!(suspects.iter().all(|suspect| suspect.entity.name != "loyalty"));
        assert!((suspects[0].probability - suspects[1].probability).abs() < 1e-9, "{changed}");
    }
}
