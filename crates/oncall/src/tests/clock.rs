use super::{desk::Desk, fixtures::*};
use crate::*;

const FORTY_DAYS: i64 = 40 * 24 * 3600;

#[test]
fn a_jump_of_forty_days_deletes_nothing_and_retention_then_goes_on() {
    for restarts in [false, true] {
        let mut desk = Desk::new("");
        for service in ["firing", "resolved"] {
            desk.fire(&format!("Errors service={service}"));
            desk.answer(Answer::Blames(service));
        }
        desk.resolve(&alert("Errors service=resolved", START));
        desk.deliver();
        let ledger = |desk: &Desk| desk.engine.journal.verify(None).unwrap().unwrap();
        let before = ledger(&desk);

        desk.now += secs(FORTY_DAYS);
        desk = if restarts { desk.restart("") } else { desk };
        desk.wait_days(29);
        assert_eq!((desk.lines().len(), ledger(&desk)), (2, before));
        desk.wait_days(2);
        assert_eq!(desk.lines(), []);
    }
}

#[test]
fn a_message_is_not_given_up_because_the_clock_jumped() {
    let mut desk = Desk::new("");
    desk.fire("Errors service=checkout");
    desk.answer(Answer::Blames("checkout"));
    desk.wait(FORTY_DAYS);
    desk.attempt(Err(SendError::Uncertain("timed out".into())));
    desk.wait(1);
    assert_eq!(desk.letters.len(), 1);
}

#[test]
fn when_the_clock_is_set_back_nothing_waits_for_it_to_catch_up() {
    let mut desk = Desk::new(ROLL_BACK);
    let proposed = desk.fire("Errors service=checkout");
    desk.answer(Answer::Blames("checkout"));
    desk.fire("Lag service=mail");
    desk.answer(Answer::Inconclusive);
    desk.deliver();

    desk.wait(-FORTY_DAYS);
    desk.wait(60);
    assert_eq!(desk.looks.len(), 1);
    desk.resolve(&alert("Lag service=mail", START));
    assert!(desk.deliver()[0].contains("resolved"));
    desk.wait(31 * 60);
    assert_eq!(desk.approve(proposed, "ana"), Err(Refusal::Expired));
}
