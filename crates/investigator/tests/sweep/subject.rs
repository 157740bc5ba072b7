//! The answer is about the alert that was asked, whatever else is going on.

use inquest_core::{CauseKind, Entity, EntityKind, Gauge, Outcome, format};
use inquest_investigator::{Config, Investigator};

use crate::{
    assert_gap, at, fired, investigate, named, names,
    script::{RECENT, consumer, counter, gauge, publish, requests, server},
    sources, told,
    world::{ALERT, ONSET},
};

const DAY: f64 = 86_400.0;
const CERTIFICATE_RULE: &str = "probe_ssl_earliest_cert_expiry - time() < 86400 * 14";
const PROBE: &str = "job=blackbox,instance=https://tickets.example.org";

fn failing_seats() -> String {
    requests(RECENT, 1.0, |time, _| {
        server("gate", "GET /seats").calls(server("seats", "List").fails_if(time >= ONSET, "no seat map"))
    })
}

#[tokio::test]
async fn a_certificate_alert_is_not_put_down_to_a_service_that_happens_to_fail() {
    let expiry = gauge("probe_ssl_earliest_cert_expiry", PROBE, RECENT, |_| ALERT + 5.0 * DAY);
    let subject = fired("CertificateExpiresSoon", PROBE, CERTIFICATE_RULE);
    let report = investigate(&sources(&(failing_seats() + &expiry)), &subject).await;
    assert_eq!(names(&report.suspects), ["tickets.example.org"], "{}", told(&report));
    assert_eq!(report.suspects[0].kind, CauseKind::Expiry);
    assert_eq!(names(&report.also_happening), ["seats"], "{}", told(&report));
}

#[tokio::test]
async fn a_subject_that_no_telemetry_names_is_told_as_unseen() {
    for rule in [CERTIFICATE_RULE, ""] {
        let subject = fired("CertificateExpiresSoon", PROBE, rule);
        let report = investigate(&sources(&failing_seats()), &subject).await;
        assert_eq!((report.outcome, report.suspects.len()), (Outcome::CannotMeasure, 0), "{}", told(&report));
        assert_gap(&report, "subject: no telemetry names tickets.example.org");
        assert_eq!(names(&report.also_happening), ["seats"], "{}", told(&report));
    }
}

#[tokio::test]
async fn a_filling_disk_is_told_by_host_mount_and_time_left() {
    let hours = -7200.0..20.0;
    let disk = |host: &str, mount: &str, free: fn(f64) -> f64| {
        let labels = format!("job=node-exporter,instance={host}:9100,mountpoint={mount},fstype=ext4");
        gauge("node_filesystem_size_bytes", &labels, hours.clone(), |_| 100e9)
            + &gauge("node_filesystem_avail_bytes", &labels, hours.clone(), free)
    };
    // 3.6 GB are left, and a megabyte goes each second.
    let otlp = disk("attic", "/srv/scans", |time| 3.6e9 - time * 1e6)
        + &disk("attic", "/", |_| 60e9)
        + &disk("cellar", "/srv/scans", |_| 70e9);
    let subject = fired(
        "FilesystemAlmostFull",
        "job=node-exporter,instance=attic:9100,mountpoint=/srv/scans,fstype=ext4",
        "node_filesystem_avail_bytes / node_filesystem_size_bytes < 0.05",
    );
    let report = investigate(&sources(&otlp), &subject).await;
    assert_eq!(named(&report), "attic");
    let cause = &report.suspects[0];
    assert_eq!((cause.entity.kind, cause.kind), (EntityKind::Host, CauseKind::Saturation));
    assert!(cause.detail.contains("/srv/scans"), "{}", told(&report));
    assert!(
        report.summary.contains(&format!("full at about {}", format::date(at(3600.0)))),
        "{}",
        report.summary
    );

    let chart = report.symptom.unwrap();
    assert!(matches!(chart.gauge, Gauge::Rule { .. }), "{:?}", chart.gauge);
    assert_eq!(chart.limit, Some(0.05));
    assert!((chart.points.last().unwrap().1 - 0.036).abs() < 0.002, "{:?}", chart.points.last());
}

#[tokio::test]
async fn a_lag_alert_leads_to_the_consumer_that_stopped() {
    const STOPPED: f64 = -120.0;
    let spans = requests(RECENT, 1.0, |time, _| {
        let printer = (time < STOPPED).then(|| consumer("printer", "tickets"));
        server("gate", "POST /book").calls(publish("tickets", printer))
    });
    let labels = "job=kafka-exporter,instance=kafka-exporter:9308,topic=tickets,consumergroup=printer";
    let lag = gauge("kafka_consumergroup_lag", labels, RECENT, |time| (time - STOPPED).max(0.0));
    let subject = fired("ConsumerLag", labels, "kafka_consumergroup_lag > 100");
    let report = investigate(&sources(&(spans + &lag)), &subject).await;
    assert_eq!(named(&report), "printer", "{}", told(&report));
    assert!(report.summary.contains("stopped"), "{}", told(&report));
    assert!(matches!(report.symptom.unwrap().gauge, Gauge::Rule { .. }));
}

#[tokio::test]
async fn a_crash_loop_is_the_containers_though_the_alert_carries_the_exporters_labels() {
    let labels = |container: &str| {
        format!(
            "job=kube-state-metrics,instance=10.2.0.7:8080,namespace=box,pod={container}-0,container={container}"
        )
    };
    let restarts = |container, total: fn(f64) -> f64| {
        counter("kube_pod_container_status_restarts_total", &labels(container), -1200.0..20.0, total)
    };
    let otlp =
        restarts("printer", |time| ((time + 300.0) / 60.0).floor().max(0.0)) + &restarts("gate", |_| 2.0);
    let rule = "increase(kube_pod_container_status_restarts_total[10m]) > 3";
    let report = investigate(&sources(&otlp), &fired("PodCrashLooping", &labels("printer"), rule)).await;
    assert_eq!(named(&report), "printer");
    assert_eq!(names(&report.suspects), ["printer"]);
    let cause = &report.suspects[0];
    assert_eq!((&cause.entity, cause.kind), (&Entity::service("printer"), CauseKind::Restarts));
}

#[tokio::test]
async fn an_alert_on_prod_reads_production_and_never_staging() {
    let environment = |name: &'static str, rate, failing: &'static str| {
        requests(RECENT, rate, move |time, _| {
            let service = |service, operation| {
                server(service, operation)
                    .on("deployment.environment.name", name)
                    .fails_if(service == failing && time >= ONSET, "it broke")
            };
            service("gate", "GET /seats").calls(service("seats", "List")).calls(service("fares", "Quote"))
        })
    };
    let otlp = environment("production", 1.0, "seats") + &environment("staging", 1.5, "fares");
    let report = investigate(&sources(&otlp), &fired("Errors", "service=gate,env=prod", "")).await;
    assert_eq!(named(&report), "seats");
    assert_eq!((report.suspects.len(), report.also_happening.len()), (1, 0), "{}", told(&report));
}

#[tokio::test]
async fn a_scope_that_removes_everything_is_told_with_the_values_seen() {
    let otlp = requests(RECENT, 1.0, |_, _| {
        server("gate", "GET /seats").on("deployment.environment.name", "staging")
    });
    let subject = fired("Errors", "service=gate,env=prod", "");
    let investigator = Investigator::new(sources(&otlp), Config::default(), None, &|_| None).unwrap();
    let report = investigator.run(subject, at(RECENT.end), |_| {}).await;
    assert_eq!(report.outcome, Outcome::CannotMeasure);
    assert!(
        report.gaps.iter().any(|gap| gap.contains("prod") && gap.contains("staging")),
        "{:?}",
        report.gaps
    );
}
