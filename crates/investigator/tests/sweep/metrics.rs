//! A series is evidence whatever it is called, and however many others there are.

use inquest_catalog::Catalog;
use inquest_core::{CauseKind, Outcome};

use crate::{
    assert_gap, fired, investigate, investigate_with, named,
    script::{RECENT, about, gauge},
    sources, told,
};

const BEGAN: f64 = -90.0;

/// A gauge that is `factor` times higher since the trouble began.
fn stepping(name: &str, service: &str, level: f64, factor: f64) -> String {
    let value = |time| about(if time >= BEGAN { level * factor } else { level }, time);
    gauge(name, &format!("job={service}"), RECENT, value)
}

#[tokio::test]
async fn a_metric_that_sorts_after_700_others_is_read_and_the_unread_are_told() {
    let mut otlp: String =
        (0..700).map(|n| stepping(&format!("acme_stat_{n:03}"), "gate", 5.0, 1.0)).collect();
    otlp += &stepping("zone_reader_lag", "printer", 3.0, 80.0);
    for rule in ["zone_reader_lag > 100", ""] {
        let report = investigate(&sources(&otlp), &fired("ReaderLag", "job=printer", rule)).await;
        assert_eq!(named(&report), "printer");
        assert!(report.symptom.as_ref().unwrap().title.contains("zone_reader_lag"), "{}", told(&report));
        assert_gap(&report, "names were not read, such as acme_stat_");
    }
}

#[tokio::test]
async fn a_gauge_with_a_meaningless_name_is_evidence() {
    let system = [("gate", 40.0, 2.0), ("seats", 9.0, 250.0), ("fares", 11.0, 1.0), ("loyalty", 8.0, 1.0)];
    let series = |(service, level, factor)| {
        stepping("m17", service, level, factor) + &stepping("m4", service, 3.0, 1.0)
    };
    let otlp: String = system.map(series).concat();
    for labels in ["job=gate", ""] {
        let report = investigate(&sources(&otlp), &fired("Rule 12", labels, "")).await;
        assert_ne!(report.outcome, Outcome::NoAnomaly);
        let first = report.suspects.first().map(|first| (first.entity.name.as_str(), first.detail.as_str()));
        assert_eq!(first, Some(("seats", "m17")), "{labels}: {}", told(&report));
    }
}

#[tokio::test]
async fn a_users_catalog_entry_changes_the_answer() {
    let sources =
        sources(&(stepping("tray_sheets", "printer", 97.0, 1.0) + &stepping("m4", "printer", 3.0, 1.0)));
    let subject = fired("PrinterQuota", "job=printer", "");
    let unknowing = investigate(&sources, &subject).await;
    assert!(unknowing.suspects.is_empty(), "{}", told(&unknowing));

    let entry = "[[metric]]\nnames = ['tray_sheets']\nrole = 'used'\nof = 'tray space'\nlimit = 102.0";
    let report = investigate_with(&Catalog::extended(entry).unwrap(), &sources, &subject).await;
    assert_eq!((named(&report), report.suspects[0].kind), ("printer", CauseKind::Saturation));
    assert!(report.summary.contains("tray space"), "{}", report.summary);
}
