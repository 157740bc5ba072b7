//! A person's way through the pages, in Chromium. `browser.py` does the looking and the clicking.

use std::process::Stdio;

use inquest_oncall::ProposalState;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::{
    APPROVER, Site,
    scene::{MARKUP, report},
};

#[tokio::test]
#[ignore = "needs Chromium and playwright"]
async fn a_person_signs_in_follows_an_incident_approves_and_judges() {
    let site = Site::start(None).await;
    let mut python = Command::new("python3");
    python.args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pages/browser.py"),
        &site.url,
        APPROVER,
        MARKUP,
    ]);
    let mut browser = python.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut cues = BufReader::new(browser.stdout.take().unwrap()).lines();
    let mut id = None;
    while let Some(cue) = cues.next_line().await.unwrap() {
        match cue.as_str() {
            "alert" => id = Some(site.scene.alert(MARKUP, "firing").await),
            "report" => site.scene.conclude(with_long_trace(report(MARKUP))),
            "resolve" => drop(site.scene.alert(MARKUP, "resolved").await),
            other => panic!("unknown cue: {other}"),
        }
    }
    assert!(browser.wait().await.unwrap().success());

    let incident = site.scene.until(id.unwrap(), |_| true).await;
    assert_eq!(incident.proposals[0].state, ProposalState::Done);
    assert_eq!(incident.feedback.unwrap().note, "it was DNS");
}

/// Sixty spans, of which the fault is in the last: twelve levels deep, and with a long message.
fn with_long_trace(mut report: Value) -> Value {
    let span = |name: &str, depth: usize| {
        json!({
            "service": "checkout", "name": format!("oteldemo.CheckoutService/{name}"), "depth": depth,
            "offset_ms": depth, "duration_ms": 9, "error": false, "message": "",
        })
    };
    let mut culprit = span("ChargeCard", 12);
    (culprit["shows_fault"], culprit["error"]) = (true.into(), true.into());
    culprit["message"] = format!("{}the real reason", "wrapped: ".repeat(30)).into();
    let spans = report["example"]["spans"].as_array_mut().unwrap();
    spans.extend((0..45).map(|_| span("Lookup", 1)).chain((1..12).map(|depth| span("Step", depth))));
    spans.push(culprit);
    report
}
