use inquest_core::Outcome;

use super::{desk::Desk, fixtures::*};
use crate::*;

fn outcome(desk: &Desk, id: IncidentId) -> Outcome {
    desk.get(id).report.unwrap().outcome
}

#[test]
fn looks_are_bounded_and_severe_alerts_go_first() {
    let mut desk = Desk::new("concurrency = 1");
    for severity in ["warning", "info", "unheard-of", "critical"] {
        desk.fire(&format!("Errors service={severity} severity={severity}"));
    }
    let mut order = Vec::new();
    while let Some(look) = desk.looks.front() {
        assert_eq!(desk.looks.len(), 1);
        order.push(look.subject.service.clone().unwrap());
        desk.answer(Answer::Inconclusive);
    }
    assert_eq!(order, ["warning", "critical", "unheard-of", "info"]);
}

#[test]
fn a_fresh_alert_with_no_cause_gets_a_bounded_number_of_second_looks() {
    let mut desk = Desk::new("");
    desk.fire("Errors service=checkout");
    for wait in [15, 60, 180] {
        desk.answer(Answer::Inconclusive);
        desk.wait(wait - 1);
        assert!(desk.looks.is_empty());
        desk.wait(1);
    }
    desk.answer(Answer::Inconclusive);
    desk.wait(3600);
    assert!(desk.looks.is_empty());
}

#[test]
fn an_old_alert_is_investigated_where_it_began_and_only_again_if_we_were_blind() {
    let mut desk = Desk::new("");
    let began = START - secs(3 * 3600);
    let id = desk.accept(&alert("Errors service=checkout", began)).incident.unwrap();
    assert_eq!((desk.looks[0].subject.at, desk.get(id).line.opened_at), (began, START));
    desk.answer(Answer::Blind);
    desk.wait(15);
    desk.answer(Answer::Inconclusive);
    desk.wait(3600);
    assert!(desk.looks.is_empty());
}

#[test]
fn an_incident_that_keeps_changing_is_looked_at_again_but_not_for_ever() {
    let mut desk = Desk::new("group_window = '1h'");
    let mut looks = 0;
    for rule in 0..30 {
        desk.fire(&format!("Rule{rule} service=checkout"));
        desk.wait(60);
        while !desk.looks.is_empty() {
            desk.answer(Answer::Blames("checkout"));
            looks += 1;
        }
    }
    assert_eq!(looks, 10);
}

#[test]
fn a_more_severe_alert_takes_the_lead_and_a_blind_look_takes_nothing_away() {
    let mut desk = Desk::new("");
    let id = desk.fire("Slow service=checkout severity=warning");
    desk.answer(Answer::Blames("checkout"));
    desk.wait(60);
    desk.fire("Down service=checkout severity=critical");
    assert_eq!((desk.looks[0].subject.title.as_str(), desk.looks[0].subject.at), ("Down", START));
    desk.answer(Answer::Blind);
    assert_eq!(outcome(&desk, id), Outcome::CauseFound);
}

#[test]
fn alerts_about_inquest_wait_for_a_cooldown_that_survives_a_restart() {
    let mut desk = Desk::new("");
    desk.fire("Cost service=inquest");
    desk.answer(Answer::Inconclusive);
    desk.accept(&resolved(&alert("Cost service=inquest", START), START));
    desk.wait(60);
    let mut desk = desk.restart("");
    let id = desk.fire("Cost service=inquest");
    assert!(desk.letters.iter().any(|letter| letter.incident == id), "people are told meanwhile");
    desk.wait(13 * 60);
    assert!(desk.looks.is_empty());
    desk.wait(60);
    assert_eq!(desk.looks.len(), 1);
}

#[test]
fn a_look_resumes_after_a_crash_until_it_seems_to_be_the_cause() {
    let mut desk = Desk::new("");
    let id = desk.fire("Errors service=checkout");
    for _ in 0..5 {
        assert_eq!(desk.looks.len(), 1);
        desk = desk.restart("");
    }
    assert!(desk.looks.is_empty());
    assert_eq!(outcome(&desk, id), Outcome::CannotMeasure);
}

#[test]
fn an_answer_after_the_alert_resolved_says_so_and_offers_nothing() {
    let mut desk = Desk::new(ROLL_BACK);
    let id = desk.fire("Errors service=checkout");
    desk.accept(&resolved(&alert("Errors service=checkout", START), START));
    desk.answer(Answer::Blames("checkout"));
    let incident = desk.get(id);
    assert!(incident.line.finding.unwrap().late && incident.proposals.is_empty());
}

#[test]
fn retention_spares_what_is_still_heard_of_and_what_people_judged() {
    let mut desk = Desk::new("retention_days = 1\nsecond_looks = []");
    let [_, repeated, judged] = ["a", "b", "c"].map(|service| {
        let id = desk.fire(&format!("Errors service={service}"));
        desk.answer(Answer::Inconclusive);
        id
    });
    desk.commit(|engine, at| {
        engine.feedback(judged, Feedback { right: false, note: "dns".into(), by: "ana".into(), at })
    })
    .unwrap();
    desk.deliver();
    desk.wait(20 * 3600);
    desk.accept(&alert("Errors service=b", START));
    desk.wait(20 * 3600);
    assert_eq!(desk.lines().iter().map(|line| line.id).collect::<Vec<_>>(), [judged, repeated]);
    assert_eq!(desk.engine.journal.feedback_count().unwrap(), FeedbackCount { right: 0, wrong: 1 });
}

fn source_returns(desk: &mut Desk) {
    desk.commit(|engine, now| engine.source_returned(now));
}

fn request(desk: &mut Desk, id: IncidentId) -> Result<(), Refusal> {
    desk.commit(|engine, now| engine.request_look(id, "ana", now))
}

#[test]
fn when_a_source_returns_only_what_fires_and_was_blind_is_looked_at_again() {
    let mut desk = Desk::new("second_looks = []");
    let [blind, ..] =
        [("a", Answer::Blind), ("b", Answer::Blind), ("c", Answer::Inconclusive)].map(|(service, answer)| {
            let id = desk.fire(&format!("Errors service={service}"));
            desk.answer(answer);
            id
        });
    desk.resolve(&alert("Errors service=b", START));
    // More outages than an incident has looks.
    for _ in 0..12 {
        desk.wait(3600);
        assert!(desk.looks.is_empty());
        source_returns(&mut desk);
        assert_eq!(desk.looks.iter().map(|look| look.incident).collect::<Vec<_>>(), [blind]);
        desk.answer(Answer::Blind);
    }
}

#[test]
fn a_source_that_returns_in_mid_look_brings_another() {
    let mut desk = Desk::new("second_looks = []");
    let id = desk.fire("Errors service=checkout");
    desk.wait(60);
    source_returns(&mut desk);
    desk.answer(Answer::Blind);
    desk.answer(Answer::Blames("checkout"));
    assert_eq!(outcome(&desk, id), Outcome::CauseFound);
}

#[test]
fn a_person_gets_one_more_look_even_after_the_alert_resolved() {
    let mut desk = Desk::new("second_looks = []");
    let id = desk.fire("Errors service=checkout");
    desk.answer(Answer::Blind);
    desk.resolve(&alert("Errors service=checkout", START));
    assert!(desk.get(id).can_investigate_again);
    assert_eq!([request(&mut desk, id), request(&mut desk, id)], [Ok(()), Ok(())]);
    let mut desk = desk.restart("");
    desk.answer(Answer::Blames("checkout"));
    desk.wait(3600);
    assert!(desk.looks.is_empty() && outcome(&desk, id) == Outcome::CauseFound);
    assert_eq!(request(&mut desk, IncidentId(77)), Err(Refusal::NotFound));
}

#[test]
fn a_report_that_a_fix_rests_on_is_not_investigated_again() {
    let mut desk = Desk::new(ROLL_BACK);
    let id = desk.fire("Errors service=checkout");
    desk.answer(Answer::Blames("checkout"));
    desk.approve(id, "ana").unwrap();
    assert_eq!((request(&mut desk, id), desk.get(id).can_investigate_again), (Err(Refusal::Pinned), false));
}
