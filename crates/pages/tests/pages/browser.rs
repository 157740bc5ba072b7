//! A person's way through the pages, in Chromium. `browser.py` does the looking and the clicking.

use std::process::Stdio;

use inquest_oncall::ProposalState;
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
            "report" => site.scene.conclude(report(MARKUP)),
            "resolve" => drop(site.scene.alert(MARKUP, "resolved").await),
            other => panic!("unknown cue: {other}"),
        }
    }
    assert!(browser.wait().await.unwrap().success());

    let incident = site.scene.until(id.unwrap(), |_| true).await;
    assert_eq!(incident.proposals[0].state, ProposalState::Done);
    assert_eq!(incident.feedback.unwrap().note, "it was DNS");
}
