use inquest_core::RecoveryState;

use super::{desk::Desk, fixtures::*};
use crate::*;

const ALERT: &str = "Errors service=gateway";

fn proposed(config: &str) -> (Desk, IncidentId) {
    let mut desk = Desk::new(config);
    let id = desk.fire(ALERT);
    desk.answer(Answer::Blames("checkout"));
    desk.deliver();
    (desk, id)
}

#[test]
fn an_approved_fix_runs_once_and_is_measured() {
    let (mut desk, id) = proposed(ROLL_BACK);
    assert_eq!(desk.get(id).report.unwrap().actions[0].command, "deploy undo checkout");
    assert_eq!(desk.approve(id, "mallory"), Err(Refusal::NotAllowed));
    desk.approve(id, "ana").unwrap();
    assert_eq!(desk.approve(id, "bo"), Err(Refusal::AlreadyDecided));
    assert_eq!(desk.commands, ["deploy undo checkout"]);

    desk.ran(id, RunEnd::Succeeded);
    desk.wait(89);
    assert_eq!(desk.measuring, None);
    desk.wait(1);
    desk.measured(RecoveryState::NotRecovered);
    desk.wait(60);
    desk.measured(RecoveryState::Recovered);
    assert_eq!(
        desk.deliver(),
        [
            r#"Fix "roll back" on checkout. Approved by ana. It ran. Measuring recovery."#,
            r#"Fix "roll back" on checkout. Recovered: failed requests went from 40% to 0%."#
        ]
    );
}

#[test]
fn only_a_final_audited_undisputed_cause_within_the_declaration_is_offered_a_fix() {
    for (words, answer) in [
        (ALERT, Answer::Lies("checkout")),
        (ALERT, Answer::Disputed("checkout")),
        (ALERT, Answer::Blames("gateway")),
        ("Errors service=gateway env=staging", Answer::Blames("checkout")),
    ] {
        let mut desk = Desk::new(ROLL_BACK);
        let id = desk.fire(words);
        desk.answer_early(Answer::Blames("checkout"));
        desk.answer(answer);
        let incident = desk.get(id);
        assert_eq!(incident.proposals, [], "{words} {answer:?}");
        assert_eq!(incident.no_action.is_some(), answer != Answer::Lies("checkout"));
    }
}

#[test]
fn an_unanswered_proposal_gets_one_reminder_and_expires() {
    let (mut desk, id) = proposed(ROLL_BACK);
    let mut notes = Vec::new();
    for _ in 0..40 {
        desk.wait(60);
        notes.extend(desk.deliver());
    }
    assert!(matches!(&notes[..], [note] if note.contains("Nobody has answered")), "{notes:?}");
    assert_eq!(desk.approve(id, "ana"), Err(Refusal::Expired));
}

#[test]
fn approval_is_refused_once_the_alert_has_resolved() {
    let (mut desk, id) = proposed(ROLL_BACK);
    desk.accept(&resolved(&alert(ALERT, START), desk.now));
    assert_eq!(desk.approve(id, "ana"), Err(Refusal::Resolved));
}

#[test]
fn what_was_shown_is_what_runs_or_nothing_does() {
    let (desk, id) = proposed(ROLL_BACK);
    let mut desk = desk.restart(&ROLL_BACK.replace("undo", "delete"));
    assert_eq!(desk.approve(id, "ana"), Err(Refusal::Withdrawn));
    assert_eq!(desk.get(id).proposals[0].state, ProposalState::Withdrawn);
}

#[test]
fn a_changed_conclusion_withdraws_the_old_offer() {
    let (mut desk, id) = proposed(ROLL_BACK);
    desk.fire("Slow service=gateway");
    desk.wait(60);
    desk.answer(Answer::Blames("payment"));
    let states: Vec<_> =
        desk.get(id).proposals.into_iter().map(|offer| (offer.entity.name, offer.state)).collect();
    assert_eq!(
        states,
        [("checkout".into(), ProposalState::Withdrawn), ("payment".into(), ProposalState::Pending)]
    );
}

#[test]
fn after_a_crash_in_mid_run_the_end_is_unknown_and_nothing_runs_again() {
    let (mut desk, id) = proposed(ROLL_BACK);
    desk.approve(id, "ana").unwrap();
    let mut desk = desk.restart(ROLL_BACK);
    assert!(desk.deliver()[0].contains("unknown"));
    desk.wait(90);
    assert_eq!((desk.commands.len(), desk.measuring), (0, Some(id)));
}

#[test]
fn alerts_that_go_on_after_a_fix_bring_no_second_offer() {
    let (mut desk, id) = proposed(ROLL_BACK);
    desk.approve(id, "ana").unwrap();
    desk.ran(id, RunEnd::Succeeded);
    desk.fire("Slow service=gateway");
    desk.wait(90);
    assert!(desk.looks.is_empty());
    assert_eq!(desk.get(id).line.activity, Activity::Verifying);
    desk.measured(RecoveryState::Recovered);
    desk.accept(&alert(ALERT, START));
    while !desk.looks.is_empty() {
        desk.answer(Answer::Blames("payment"));
    }
    assert_eq!(desk.get(id).proposals.len(), 1);
}

#[test]
fn a_fix_that_did_not_help_leads_to_the_next_and_no_traffic_is_unknown() {
    let config =
        format!("{ROLL_BACK}{}", ROLL_BACK.replace("roll back", "restart").replace("undo", "restart"));
    for (state, verdict) in [
        (RecoveryState::NotRecovered, "Not recovered"),
        (RecoveryState::Unknown, "Recovery unknown: no traffic"),
    ] {
        let (mut desk, id) = proposed(&config);
        desk.approve(id, "ana").unwrap();
        desk.ran(id, RunEnd::Succeeded);
        desk.wait(600);
        desk.measured(state);
        assert!(desk.deliver()[1].contains(verdict));
        if state == RecoveryState::NotRecovered {
            desk.answer(Answer::Blames("checkout"));
            assert_eq!(desk.get(id).proposals[1].command, "deploy restart checkout");
        }
    }
}

#[test]
fn two_incidents_with_one_cause_cannot_both_roll_back() {
    let (mut desk, first) = proposed(ROLL_BACK);
    desk.wait(11 * 60);
    let second = desk.fire("Slow service=gateway");
    desk.answer(Answer::Blames("checkout"));
    desk.approve(second, "ana").unwrap();
    assert_eq!(desk.approve(first, "bo"), Err(Refusal::Withdrawn));
}

#[test]
fn neither_a_recovery_nor_the_end_of_the_alert_puts_a_leaked_secret_right() {
    let mut desk = Desk::new(&ROLL_BACK.replace(r#"["deploy"]"#, r#"["secret"]"#));
    let fired = alert("Secret service=checkout", desk.now);
    let id = desk.accept(&fired).incident.unwrap();
    desk.answer(Answer::Leaks("checkout"));
    desk.approve(id, "ana").unwrap();
    desk.ran(id, RunEnd::Succeeded);
    desk.deliver();
    desk.wait(90);
    desk.measured(RecoveryState::Recovered);
    desk.resolve(&fired);
    let notes = desk.deliver();
    assert!(notes.len() == 2 && notes.iter().all(|note| note.ends_with("rotate it.")), "{notes:?}");
}
