use super::{desk::Desk, fixtures::*};
use crate::*;

fn down() -> Result<Check, SendError> {
    Err(SendError::Unavailable { reason: "no connection".into(), retry_after: None })
}

#[test]
fn one_card_is_updated_and_only_a_new_conclusion_notifies() {
    let mut desk = Desk::new("");
    desk.fire("Errors service=checkout");
    desk.answer(Answer::Inconclusive);
    let card = desk.attempt(Ok(Check::Confirmed)).message;
    assert!(matches!(card.body, Body::Card { replaces: None, .. }));

    desk.wait(15);
    let update = desk.attempt(Ok(Check::Confirmed)).message;
    assert!(update.id == card.id && matches!(update.body, Body::Card { replaces: Some(_), .. }));
    desk.answer(Answer::Inconclusive);
    assert_eq!(desk.deliver(), [""; 0]);
    desk.wait(60);
    desk.answer(Answer::Blames("checkout"));
    assert_eq!(desk.deliver(), ["The conclusion has changed. The cause is in checkout."]);
}

#[test]
fn a_cause_that_the_model_then_disputes_notifies() {
    let mut desk = Desk::new("");
    let id = desk.fire("Errors service=checkout");
    desk.answer_early(Answer::Blames("checkout"));
    desk.deliver();
    desk.answer(Answer::Disputed("checkout"));
    assert!(desk.deliver()[0].contains("name different causes"));
    assert!(desk.get(id).line.finding.unwrap().disputed);
}

#[test]
fn a_slow_look_is_announced_and_its_answer_then_notifies() {
    let mut desk = Desk::new("");
    desk.fire("Errors service=checkout");
    desk.wait(5);
    desk.attempt(Ok(Check::Confirmed));
    desk.answer(Answer::Blames("checkout"));
    assert_eq!(desk.deliver(), ["The cause is in checkout."]);
}

#[test]
fn a_storm_that_waits_its_turn_is_announced_once() {
    let mut desk = Desk::new("concurrency = 1");
    desk.fire("Lag service=mail env=staging");
    desk.wait(5);
    desk.deliver();
    for service in 0..20 {
        desk.fire(&format!("Errors service=s{service}"));
    }
    desk.wait(30);
    assert_eq!((desk.letters.len(), desk.lines()[0].alert_count), (1, 20));
    assert_eq!(desk.lines()[0].activity, Activity::Queued);
}

#[test]
fn each_alert_is_routed_by_its_labels() {
    let mut desk = Desk::new("routes = [{ labels = { team = 'pay' }, to = ['slack:#pay'] }]");
    let id = desk.fire("Errors service=checkout team=pay");
    desk.answer(Answer::Blames("checkout"));
    assert_eq!(desk.attempt(Ok(Check::Confirmed)).message.address.as_deref(), Some("#pay"));
    desk.fire("Slow service=checkout team=web");
    assert_eq!(desk.attempt(Ok(Check::Confirmed)).message.address, None);
    assert_eq!(desk.get(id).route, "route 1, default");
}

#[test]
fn a_failing_delivery_shows_goes_to_the_fallback_and_is_still_tried() {
    let mut desk = Desk::new("fallback = 'pager'");
    let id = desk.fire("Errors service=checkout");
    desk.answer(Answer::Blames("checkout"));
    for wait in [1, 2, 0] {
        assert_eq!(desk.attempt(down()).to.channel, "slack");
        desk.wait(wait);
    }
    assert_eq!(desk.attempt(Ok(Check::Unverified("cannot read".into()))).to.channel, "pager");
    let backlog = desk.engine.journal.backlog().unwrap();
    assert_eq!((backlog.deliveries, backlog.failed_deliveries, backlog.oldest_delivery), (1, 1, Some(START)));

    desk.wait(4);
    desk.attempt(Ok(Check::Confirmed));
    let states: Vec<_> = desk.get(id).receipts.iter().map(|receipt| receipt.state).collect();
    assert_eq!(states, [Delivery::Confirmed, Delivery::Unverified]);
    assert_eq!(desk.engine.journal.backlog().unwrap().failed_deliveries, 0);
}

#[test]
fn a_refusal_a_rejection_and_a_mismatch_go_to_the_fallback_at_once() {
    for (outcome, state) in [
        (Err(SendError::Refused("no channel".into())), Delivery::Refused),
        (Err(SendError::Rejected("invalid_auth".into())), Delivery::Failed),
        (Ok(Check::Mismatch("cut short".into())), Delivery::Mismatch),
    ] {
        let mut desk = Desk::new("fallback = 'pager'");
        let id = desk.fire("Errors service=checkout");
        desk.answer(Answer::Blames("checkout"));
        desk.attempt(outcome);
        assert_eq!((desk.get(id).receipts[0].state, desk.letters[0].to.channel.as_str()), (state, "pager"));
    }
}

#[test]
fn throttling_is_obeyed() {
    let mut desk = Desk::new("");
    desk.fire("Errors service=checkout");
    desk.answer(Answer::Blames("checkout"));
    let retry_after = Some(secs(30).unsigned_abs());
    desk.attempt(Err(SendError::Unavailable { reason: "ratelimited".into(), retry_after }));
    desk.wait(29);
    assert!(desk.letters.is_empty());
    desk.wait(1);
    assert!(!desk.letters[0].uncertain);
}

#[test]
fn a_channel_that_hangs_holds_up_no_other() {
    let mut desk = Desk::new("fallback = 'pager'\nroutes = [{ labels = {}, to = ['pager', 'slack'] }]");
    let mut in_slack = 0;
    for number in 0..100 {
        desk.fire(&format!("Rule{number} env={number}"));
        desk.answer(Answer::Blames("checkout"));
        while let Some(at) = desk.letters.iter().position(|letter| letter.to.channel == "slack") {
            desk.letters.swap(0, at);
            desk.attempt(Ok(Check::Confirmed));
            in_slack += 1;
        }
    }
    assert_eq!((in_slack, desk.letters.len()), (100, 8));
}
