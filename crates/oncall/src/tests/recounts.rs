//! A report's impact is counted again while the alert fires, and once more when it ends.

use super::{
    desk::Desk,
    fixtures::{Answer, START, alert, secs},
};
use crate::{IncidentId, engine::Done};

const ALERT: &str = "Errors service=checkout";

fn reported(config: &str) -> (Desk, IncidentId) {
    let mut desk = Desk::new(config);
    let id = desk.fire(ALERT);
    desk.answer(Answer::Counts("checkout"));
    desk.deliver();
    (desk, id)
}

fn counted_seconds(desk: &Desk, id: IncidentId) -> Option<i64> {
    desk.get(id).report?.impact.as_of.map(|at| at.duration_since(START).as_secs())
}

#[test]
fn impact_follows_the_alert_and_ends_with_it_and_only_the_card_changes() {
    let (mut desk, id) = reported("");
    desk.wait(60);
    desk.recounted();
    assert_eq!(counted_seconds(&desk, id), Some(desk.now.duration_since(START).as_secs()));
    assert!(!desk.letters.is_empty() && desk.deliver().is_empty());

    desk.now = START + secs(100);
    desk.resolve(&alert(ALERT, START));
    desk.wait(30);
    desk.recounted();
    assert_eq!(counted_seconds(&desk, id), Some(100));
    desk.wait(3600);
    assert!(desk.recounts.is_empty());
}

#[test]
fn a_count_of_a_report_that_was_replaced_meanwhile_is_dropped() {
    let (mut desk, id) = reported("");
    desk.wait(60);
    desk.commit(|engine, now| engine.request_look(id, "ana", now)).unwrap();
    desk.answer(Answer::Blames("payment"));
    desk.recounted();
    assert_eq!(desk.get(id).report.unwrap().cause().unwrap().entity.name, "payment");
}

#[test]
fn the_last_count_survives_a_restart_and_is_retried_a_few_times() {
    let (mut desk, _) = reported("");
    desk.resolve(&alert(ALERT, START));
    desk.wait(30);
    let mut desk = desk.restart("");
    let mut attempts = 0;
    while let Some((recount, _)) = desk.recounts.pop_front() {
        attempts += 1;
        desk.finish(Done::Recounted { recount, report: None });
        desk.wait(60);
    }
    assert_eq!(attempts, 4);
}

#[test]
fn an_alert_that_never_ends_is_counted_ever_more_rarely_and_for_a_day() {
    let (mut desk, id) = reported("");
    let mut counts = 0;
    for _ in 0..2 * 24 * 60 {
        desk.wait(60);
        if !desk.recounts.is_empty() {
            desk.recounted();
            counts += 1;
        }
    }
    assert_eq!(counted_seconds(&desk, id), Some(24 * 3600));
    assert!((50..120).contains(&counts), "{counts}");
}

#[test]
fn no_more_counts_run_at_once_than_looks() {
    let (mut desk, _) = reported("concurrency = 1");
    desk.fire("Errors service=checkout env=staging");
    desk.answer(Answer::Counts("checkout"));
    desk.wait(120);
    assert_eq!(desk.recounts.len(), 1);
    desk.recounted();
    desk.wait(5);
    assert_eq!(desk.recounts.len(), 1);
}
