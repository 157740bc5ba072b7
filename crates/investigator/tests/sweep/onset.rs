//! The trouble is traced to when it began, however long the rule waited, and never to an episode that ended.

use inquest_core::{CauseKind, Confidence};
use rand::RngExt;

use crate::{
    at, fired, investigate, named,
    script::{RECENT, query, requests, server},
    sources, told,
};

#[tokio::test]
async fn a_fault_an_hour_before_the_alert_gets_the_same_answer_as_one_a_minute_before() {
    for (title, kind) in [("HighErrorRate", CauseKind::Errors), ("HighLatency", CauseKind::Slow)] {
        for began in [-60.0, -900.0, -3600.0] {
            let otlp = requests(began - 900.0..20.0, 0.4, |time, random| {
                let seats = match kind {
                    CauseKind::Slow => server("seats", "List").slow_if(time >= began),
                    _ => server("seats", "List").fails_if(time >= began && random.random_bool(0.7), "no map"),
                };
                server("gate", "GET /seats").calls(seats)
            });
            let report = investigate(&sources(&otlp), &fired(title, "service=gate", "")).await;
            let answer = (named(&report), report.suspects[0].kind, report.confidence);
            assert_eq!(answer, ("seats", kind, Confidence::High), "{began}: {}", told(&report));
            let late = report.onset.unwrap().duration_since(at(began)).as_secs();
            assert!((-1..=30).contains(&late), "{title} at {began}: the onset is {late} s late");
        }
    }
}

#[tokio::test]
async fn a_second_fault_just_after_a_roll_back_is_not_put_down_to_the_old_version() {
    const ROLLED_BACK: f64 = -80.0;
    let otlp = requests(RECENT, 2.0, |time, _| {
        let is_bad = (-160.0..ROLLED_BACK).contains(&time);
        let seats = server("seats", "List")
            .on("service.version", if is_bad { "7.1.0" } else { "7.0.3" })
            .fails_if(is_bad, "no seat map");
        let fares = query("fares-db").fails_if(time >= ROLLED_BACK + 20.0, "connection refused");
        server("gate", "GET /seats").calls(seats).calls(server("fares", "Quote").calls(fares))
    });
    let report = investigate(&sources(&otlp), &fired("HighErrorRate", "service=gate", "")).await;
    assert_eq!(named(&report), "fares-db", "{}", told(&report));
    assert!(report.suspects.iter().all(|suspect| !suspect.detail.contains("7.1.0")), "{}", told(&report));
    assert!(report.onset.unwrap() > at(ROLLED_BACK), "{}", told(&report));
}
