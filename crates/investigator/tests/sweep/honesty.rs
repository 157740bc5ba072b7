//! When to say less: nothing wrong, nothing seen, or nothing that changed.

use inquest_core::{CauseKind, Outcome, Subject};

use crate::{
    alert, investigate, named, otlp, report_on, sources, told,
    world::{Fault, ONSET, SERVICES, World},
};

#[tokio::test]
async fn a_healthy_system_is_never_blamed() {
    for seed in 0..8 {
        let report = report_on(&World { seed, ..World::with(&[Fault::HarmlessDeploy("orders")]) }).await;
        assert_eq!(report.outcome, Outcome::NoAnomaly, "seed {seed}: {:?}", report.suspects);
    }
}

#[tokio::test]
async fn another_system_in_the_same_backend_is_not_blamed() {
    let other = otlp(&World { seed: 2, ..World::with(&[Fault::Errors("stock")]) }.records());
    let other = SERVICES
        .iter()
        .fold(other, |text, name| text.replace(&format!("\"{name}"), &format!("\"far-{name}")));
    let beside = async |faults: &[Fault]| {
        investigate(&sources(&(otlp(&World::with(faults).records()) + &other)), &alert("Degraded")).await
    };
    let healthy = beside(&[]).await;
    assert_eq!(healthy.outcome, Outcome::NoAnomaly, "{}", told(&healthy));
    assert_eq!(named(&beside(&[Fault::Slow("billing")]).await), "billing");
}

#[tokio::test]
async fn a_busy_process_is_not_blamed_for_slowness_that_no_span_shows() {
    let mut records = World::with(&[]).records();
    records.retain(|record| record.signal != "metrics");
    let busy = World::with(&[Fault::Cpu("stock")]).records();
    records.extend(busy.into_iter().filter(|record| record.signal == "metrics"));
    let report = investigate(&sources(&otlp(&records)), &alert("Slow")).await;
    assert_eq!((report.outcome, report.suspects[0].entity.name.as_str()), (Outcome::Inconclusive, "stock"));
}

#[tokio::test]
async fn an_earlier_incident_that_ended_is_never_blamed() {
    let earlier = (Fault::Errors("stock"), -170.0, -110.0);
    let report = report_on(&World { faults: vec![earlier], ..World::with(&[]) }).await;
    assert_eq!(report.outcome, Outcome::NoAnomaly, "{:?}", report.suspects);

    let report = report_on(&World {
        faults: vec![earlier, (Fault::Slow("billing"), ONSET, f64::MAX)],
        ..World::with(&[])
    })
    .await;
    assert_eq!(named(&report), "billing");
}

#[tokio::test]
async fn an_earlier_incident_does_not_hide_its_own_return() {
    let faults = vec![(Fault::Errors("stock"), -220.0, -140.0), (Fault::Errors("stock"), ONSET, f64::MAX)];
    let report = report_on(&World { faults, ..World::with(&[]) }).await;
    assert_eq!(named(&report), "stock");
    assert!(report.onset.unwrap() >= crate::at(ONSET - 1.0));
}

#[tokio::test]
async fn an_incident_that_ended_after_its_alert_is_still_explained() {
    let report = report_on(&World {
        faults: vec![(Fault::Slow("stock"), ONSET, 30.0)],
        end: 400.0,
        ..World::with(&[])
    })
    .await;
    assert_eq!(named(&report), "stock");
    assert!(report.gaps.iter().any(|gap| gap.contains("went away")), "{:?}", report.gaps);
}

#[tokio::test]
async fn a_service_that_was_bad_throughout_is_not_called_normal() {
    let report =
        report_on(&World { faults: vec![(Fault::Errors("stock"), f64::MIN, f64::MAX)], ..World::with(&[]) })
            .await;
    assert_eq!(report.outcome, Outcome::Inconclusive);
    assert_eq!(report.suspects[0].entity.name, "stock");
}

#[tokio::test]
async fn a_failing_provider_is_the_cause_and_where_sight_ends() {
    let report = report_on(&World::with(&[Fault::FailingBank, Fault::HarmlessDeploy("orders")])).await;
    let first = &report.suspects[0];
    assert_eq!(
        (report.outcome, first.entity.name.as_str(), first.kind),
        (Outcome::CauseFound, "bank.example", CauseKind::Errors)
    );
    assert!(report.gaps.iter().any(|gap| gap.contains("bank.example")), "{:?}", report.gaps);
}

#[tokio::test]
async fn a_service_whose_telemetry_stops_is_not_called_dead_or_healthy() {
    for service in ["billing", "edge"] {
        let report = report_on(&World::with(&[Fault::Silent(service)])).await;
        let first = &report.suspects[0];
        assert_eq!(
            (report.outcome, first.entity.name.as_str(), first.kind),
            (Outcome::Inconclusive, service, CauseKind::Silent)
        );
    }
}

#[tokio::test]
async fn no_telemetry_cannot_be_measured() {
    let report = investigate(&sources(""), &alert("Errors")).await;
    assert_eq!(report.outcome, Outcome::CannotMeasure);
    assert_eq!(
        report.gaps,
        ["traces: none in the window", "logs: none in the window", "metrics: none in the window"]
    );
}

#[tokio::test]
async fn telemetry_that_ends_before_the_alert_proves_no_health() {
    let report = report_on(&World { end: -120.0, ..World::with(&[]) }).await;
    assert_eq!(report.outcome, Outcome::CannotMeasure);
    assert!(report.gaps.iter().any(|gap| gap.starts_with("traces: none after")), "{:?}", report.gaps);
}

#[tokio::test]
async fn other_services_health_says_nothing_of_an_unknown_one() {
    let subject = Subject { service: Some("ledger".to_owned()), ..alert("Errors") };
    let report = investigate(&sources(&otlp(&World::with(&[]).records())), &subject).await;
    assert_eq!(report.outcome, Outcome::CannotMeasure);
    assert!(report.gaps.iter().any(|gap| gap.contains("no telemetry names ledger")), "{:?}", report.gaps);
}

#[tokio::test]
async fn a_question_names_its_service() {
    let subject = Subject { service: None, ..alert("why is Search slow?") };
    let report =
        investigate(&sources(&otlp(&World::with(&[Fault::Slow("stock")]).records())), &subject).await;
    assert_eq!((named(&report), report.symptom.as_ref().unwrap().entity.name.as_str()), ("stock", "search"));
}
