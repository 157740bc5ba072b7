//! What people read.

use inquest_oncall::{Check, Incident, ProposalId};
use serde_json::{Value, json};

use crate::{
    card, incident,
    limits::texts,
    only_channel, outlets,
    scene::{MARKUP, Scene, UNSUPPORTED, disputed, report},
    signed_app,
    stand_in::{BOT_TOKEN, Fault, Slack},
};

/// The card as Slack holds it, after it has turned down this many forms.
pub async fn posted(incident: Incident, refusals: usize) -> Value {
    let slack = Slack::start().await;
    for _ in 0..refusals {
        slack.fail("chat.postMessage", Fault::Error("invalid_blocks"));
    }
    let sent = only_channel(&signed_app(&slack)).send(&card(incident)).await.unwrap();
    assert_eq!(sent.check, Check::Confirmed);
    slack.messages().remove(0)
}

fn words(message: &Value) -> String {
    texts(message).join("\n")
}

/// Far past every limit, in characters that grow when escaped and that take several bytes.
pub async fn oversized() -> Incident {
    let long = "é<&>🔥 ".repeat(900);
    let mut report = report(&long);
    report["gaps"] = json!(vec![&long; 40]);
    report["symptom"]["title"] = json!(long);
    let mut incident = incident(&long, report).await;
    incident.proposals[0].command = "x`y".repeat(1700);
    incident
}

#[tokio::test]
async fn a_card_gives_cause_impact_chart_proof_badge_and_buttons() {
    let mut incident = incident("CheckoutErrors", report("timed out after 20 s")).await;
    incident.proposals[0].id = ProposalId("1-abc".into());
    incident.proposals[0].expires_at = "2026-01-02T03:40:00Z".parse().unwrap();
    incident.line.revision = 3;
    let head = incident.report.as_ref().unwrap().ledger_head.clone().unwrap();
    let mut card = posted(incident, 0).await;
    card["ts"].take();
    card.sort_all_objects();
    assert!(!words(&card).contains(UNSUPPORTED));
    insta::assert_snapshot!(format!("{card:#}").replace(&head, "HEAD"));
}

#[tokio::test]
async fn a_refused_form_gives_way_to_a_sparkline_and_then_to_plain_text() {
    let incident = incident("CheckoutErrors", report("timed out")).await;
    let simpler = posted(incident.clone(), 1).await;
    assert!(words(&simpler).contains("▁▁▃██") && words(&simpler).contains("Approve"), "{simpler:#}");
    assert!(!simpler.to_string().contains("data_visualization"));

    let plain = posted(incident, 2).await;
    assert_eq!(plain["blocks"], json!([]));
    for part in ["checkout: bad deploy", "77 failed", "echo undo checkout", "inquest approve 1"] {
        assert!(words(&plain).contains(part), "{part} in {plain:#}");
    }
}

#[tokio::test]
async fn outside_text_makes_no_link_or_mention_in_any_form() {
    let incident = incident(MARKUP, report(MARKUP)).await;
    for refusals in 0..3 {
        let words = words(&posted(incident.clone(), refusals).await);
        assert!(words.contains("&lt;!channel&gt;") && !words.contains("<!channel>"), "{words}");
    }
}

#[tokio::test]
async fn oversized_text_fits_in_every_form_and_a_command_is_whole_or_not_approvable() {
    let mut incident = oversized().await;
    let command = incident.proposals[0].command.clone();
    let card = posted(incident.clone(), 0).await;
    assert!(texts(&card).concat().contains(&command));
    let buttons = card["blocks"].as_array().unwrap().iter().find(|block| block["type"] == "actions").unwrap();
    assert_eq!(buttons["elements"][0]["value"], json!(incident.proposals[0].id));
    assert!(words(&posted(incident.clone(), 2).await).contains("checkout: bad deploy"));

    incident.proposals[0].command = command.repeat(2);
    assert!(!posted(incident, 0).await.to_string().contains("\"button\""));
}

#[tokio::test]
async fn a_disputed_report_gives_both_conclusions_and_nothing_to_approve() {
    let card = posted(incident("CheckoutErrors", disputed()).await, 0).await;
    assert!(words(&card).contains("The sweep says checkout: bad deploy"), "{card:#}");
    assert!(words(&card).contains("The model says payment: slower work"));
    assert!(!words(&card).contains("Cause found") && !card.to_string().contains("\"approve\""));
}

#[tokio::test]
async fn a_cause_on_an_unsupported_claim_is_only_a_suspect() {
    let mut report = report("timed out");
    report["claims"][0]["text"] = "In checkout, 12% of requests on `1.4.2` failed.".into();
    let words = words(&posted(incident("CheckoutErrors", report).await, 0).await);
    assert!(words.contains("Suspect, not proven: checkout") && !words.contains("12%"), "{words}");
}

#[tokio::test]
async fn a_late_answer_says_so() {
    let scene = Scene::start(Vec::new());
    let id = scene.alert("CheckoutErrors", "firing").await;
    scene.alert("CheckoutErrors", "resolved").await;
    scene.conclude(report("timed out"));
    let card = posted(scene.until(id, |incident| incident.report.is_some()).await, 0).await;
    assert!(words(&card).contains("after the alert had resolved"), "{card:#}");
}

#[tokio::test]
async fn with_no_approvers_there_are_no_buttons_and_no_socket() {
    let slack = Slack::start().await;
    let api = slack.url("/api");
    let variables = [
        ("SLACK_BOT_TOKEN", BOT_TOKEN),
        ("SLACK_APP_TOKEN", "xapp-of-another-app"),
        ("INQUEST_SLACK_API_URL", &api),
        ("INQUEST_SLACK_CHANNEL", "#incidents"),
    ];
    let outlets = outlets(Default::default(), &variables).unwrap();
    outlets.clicks(Scene::start(Vec::new()).oncall).1.await;
    assert_eq!(slack.workspace().calls, [""; 0]);

    only_channel(&outlets).send(&card(incident("CheckoutErrors", report("timed out")).await)).await.unwrap();
    let card = slack.messages().remove(0);
    assert!(words(&card).contains("inquest approve 1") && !card.to_string().contains("\"button\""));
}
