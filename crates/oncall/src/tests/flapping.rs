use inquest_core::{Alert, Outcome, RecoveryState};

use super::{desk::Desk, fixtures::*};
use crate::*;

const ALERT: &str = "Errors service=checkout";

fn fire(desk: &mut Desk) -> (Alert, IncidentId) {
    let alert = alert(ALERT, desk.now);
    let id = desk.accept(&alert).incident.unwrap();
    (alert, id)
}

#[test]
fn an_alert_that_fires_within_thirty_minutes_of_its_end_reopens_its_incident_and_thread() {
    let mut desk = Desk::new("");
    let (first, id) = fire(&mut desk);
    desk.answer(Answer::Blames("checkout"));
    let card = desk.attempt(Ok(Check::Confirmed)).message.id;
    desk.wait(3600);
    desk.resolve(&first);
    desk.deliver();

    desk.now += secs(29 * 60);
    let (second, reopened) = fire(&mut desk);
    assert_eq!((reopened, desk.looks[0].subject.at), (id, second.starts_at));
    assert!(matches!(desk.attempt(Ok(Check::Confirmed)).message.body, Body::Card { replaces: Some(_), .. }));
    let Body::Note { note, thread, .. } = desk.attempt(Ok(Check::Confirmed)).message.body else { panic!() };
    assert_eq!((note.kind, thread.unwrap().id), (NoteKind::Reopened, card));
    let incident = desk.get(id);
    assert_eq!((incident.line.state, incident.line.resolved_at), (State::Firing, None));
    assert_eq!(incident.alerts[1].grouping, Grouping::FiredAgain);
    assert_eq!(desk.fire("Slow service=checkout"), id, "it gathers alerts again");

    desk.answer(Answer::Blind);
    assert_eq!(
        desk.get(id).report.unwrap().outcome,
        Outcome::CannotMeasure,
        "the old cause is not this one's"
    );
    desk.resolve(&second);
    desk.wait(30 * 60 + 1);
    assert_ne!(fire(&mut desk).1, id);
}

#[test]
fn five_hundred_flaps_make_one_post_and_a_short_thread() {
    let mut desk = Desk::new(ROLL_BACK);
    let mut notes = Vec::new();
    for round in 0..500 {
        let (alert, _) = fire(&mut desk);
        desk.answer(Answer::Blames(["checkout", "payment"][round % 2]));
        notes.extend(desk.deliver());
        desk.resolve(&alert);
        notes.extend(desk.deliver());
        desk.wait(60);
    }
    let [line] = &desk.lines()[..] else { panic!("there is one incident") };
    assert_eq!((line.reopenings, desk.get(line.id).proposals.len()), (499, 1));
    assert!(notes.len() <= 10 && notes.iter().any(|note| note.contains("flapping")), "{notes:#?}");
    desk.wait(30 * 60);
    assert!(matches!(&desk.deliver()[..], [note] if note.contains("resolved")));
}

#[test]
fn a_fix_that_worked_is_offered_again_for_a_new_firing_and_one_that_was_rejected_is_not() {
    let mut desk = Desk::new(ROLL_BACK);
    let (first, id) = fire(&mut desk);
    desk.answer(Answer::Blames("checkout"));
    desk.approve(id, "ana").unwrap();
    desk.ran(id, RunEnd::Succeeded);
    desk.wait(90);
    desk.measured(RecoveryState::Recovered);
    desk.resolve(&first);

    desk.wait(600);
    let (second, _) = fire(&mut desk);
    desk.answer(Answer::Blames("checkout"));
    let offered = desk.get(id).proposals.remove(1).id;
    desk.commit(|engine, now| engine.decide(&offered, false, "ana", now)).unwrap();
    desk.resolve(&second);

    desk.wait(600);
    fire(&mut desk);
    desk.answer(Answer::Blames("checkout"));
    let states: Vec<_> = desk.get(id).proposals.iter().map(|proposal| proposal.state).collect();
    assert_eq!(states, [ProposalState::Done, ProposalState::Rejected]);
}

#[test]
fn a_look_at_an_earlier_firing_proposes_nothing() {
    let mut desk = Desk::new(ROLL_BACK);
    let (first, id) = fire(&mut desk);
    desk.wait(10);
    desk.resolve(&first);
    fire(&mut desk);
    desk.answer(Answer::Blames("checkout"));
    assert_eq!(desk.get(id).proposals, []);
    desk.answer(Answer::Blames("payment"));
    assert_eq!(desk.get(id).proposals[0].command, "deploy undo payment");
}
