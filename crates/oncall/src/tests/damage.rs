use inquest_auditor::audit;
use inquest_core::{Gauge, Recovery, RecoveryState, Report, Symptom, Unit};

use super::{desk::Desk, fixtures::*};
use crate::{engine::Done, *};

fn set_aside(desk: &Desk) -> Vec<(IncidentId, String)> {
    let all = desk.engine.journal.all_set_aside().unwrap().into_iter();
    all.map(|aside| (aside.damage.incident, aside.damage.title)).collect()
}

#[test]
fn a_damaged_incident_is_set_aside_by_name_and_its_alert_and_all_others_go_on() {
    for damage in [
        "UPDATE incidents SET record = substr(record, 2)",
        "UPDATE incidents SET record = CAST(x'7bff' AS TEXT)",
        r#"UPDATE incidents SET record = replace(record, '"id":"1"', '"id":"2"')"#,
        r#"UPDATE incidents SET record = replace(record, '"lead":1', '"lead":9')"#,
        r#"UPDATE reports SET report = json_set(report, '$.groundedness', NULL)"#,
        "CREATE TRIGGER stuck BEFORE INSERT ON incidents WHEN new.id = 1 BEGIN SELECT raise(FAIL, 'no'); END",
    ] {
        let mut desk = Desk::new("");
        let damaged = desk.fire("Errors service=checkout");
        desk.answer(Answer::Inconclusive);
        desk.sql(damage);
        let mut desk = desk.restart("");
        desk.wait(15);
        desk.looks.retain(|look| look.incident != damaged);
        desk.letters.retain(|letter| letter.incident != damaged);
        assert_eq!(set_aside(&desk), [(damaged, "Errors".into())], "{damage}");

        let repeat = desk.accept(&alert("Errors service=checkout", START));
        assert!(repeat.repeat && repeat.incident != Some(damaged), "{damage}");
        desk.fire("Lag service=mail env=staging");
        desk.answer(Answer::Blames("checkout"));
        desk.answer(Answer::Blames("mail"));
        desk.deliver();
        assert_eq!(desk.lines().iter().filter(|line| line.activity == Activity::Idle).count(), 2, "{damage}");
        assert_eq!(desk.engine.journal.backlog().unwrap().deliveries, 0);
    }
}

#[test]
fn the_webhook_that_finds_the_damage_is_taken_and_retention_removes_the_remains() {
    let mut desk = Desk::new("retention_days = 1");
    desk.fire("Errors service=checkout");
    desk.answer(Answer::Blames("checkout"));
    desk.deliver();
    desk.sql("UPDATE incidents SET record = ''");
    desk.resolve(&alert("Errors service=checkout", START));
    assert_eq!((set_aside(&desk).len(), desk.lines()), (1, vec![]), "an alert that has ended does not move");
    desk.wait_days(1);
    assert_eq!(set_aside(&desk), []);
}

#[test]
fn damage_to_what_all_incidents_share_stops_nothing() {
    let mut desk = Desk::new("");
    desk.fire("Errors service=checkout");
    desk.sql(
        "UPDATE ledger SET hash = CAST(x'ff' AS TEXT), at = 9000000000000000000;
         UPDATE marks SET value = 'x' WHERE name = 'clock'",
    );
    desk.fire("Lag service=mail");
    assert_eq!((desk.lines().len(), set_aside(&desk)), (2, vec![]));
}

#[test]
fn figures_that_overflowed_are_stored_so_that_they_can_be_read() {
    let mut desk = Desk::new(ROLL_BACK);
    let id = desk.fire("Errors service=checkout");
    let look = desk.looks.pop_front().unwrap();
    let points = vec![(START, 1.0), (START, f64::INFINITY), (START, f64::NAN)];
    let symptom = Symptom {
        entity: inquest_core::Entity::service("checkout"),
        service: None,
        gauge: Gauge::Latency { filter: Vec::new() },
        title: "latency".into(),
        unit: Unit::Plain,
        points: points.clone(),
        normal: Some(f64::NAN),
        during: f64::INFINITY,
        limit: None,
    };
    let swept = report(Answer::Blames("checkout"), &look.subject).into_report();
    desk.finish(look.reported(audit(Report { symptom: Some(symptom), ..swept }), true));
    desk.approve(id, "ana").unwrap();
    desk.ran(id, RunEnd::Succeeded);
    desk.finish(Done::Measured {
        incident: id,
        recovery: Recovery { points, ..recovery(RecoveryState::Recovered) },
    });

    let incident = desk.get(id);
    assert_eq!(incident.report.unwrap().symptom.as_ref().unwrap().points, [(START, 1.0)]);
    assert_eq!(incident.proposals[0].recovery.as_ref().unwrap().points, [(START, 1.0)]);
}
