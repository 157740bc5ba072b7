//! From a click to a decision, by both roads.

use futures::{SinkExt, StreamExt};
use hmac::{Hmac, KeyInit, Mac};
use inquest_oncall::{Activity, Condition, Incident, ProposalState};
use inquest_slack::Outlets;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use crate::{
    APPROVER, SIGNING_SECRET, app,
    scene::{Scene, eventually, report},
    signed_app,
    stand_in::{APP_TOKEN, CHANNEL, Slack, TEAM, serve},
};

/// An incident whose card is in Slack with its buttons, and the URL that takes signed clicks.
pub struct Stage {
    pub scene: Scene,
    pub incident: Incident,
    pub url: String,
    buttons: Value,
}

impl Stage {
    pub async fn set(slack: &Slack, outlets: Outlets) -> Self {
        let scene = Scene::start(outlets.channels());
        let (router, work) = outlets.clicks(scene.oncall.clone());
        tokio::spawn(work);
        let incident = scene.incident("CheckoutErrors", report("timed out")).await;
        let buttons = eventually(async || buttons(slack)).await;
        Self { scene, incident, url: format!("http://{}/slack/actions", serve(router).await), buttons }
    }

    /// On the card's first button or its second.
    pub fn click(&self, button: usize, user: &str, team: &str) -> Value {
        json!({
            "type": "block_actions", "team": { "id": TEAM }, "user": { "id": user, "team_id": team },
            "channel": { "id": CHANNEL }, "actions": [self.buttons["elements"][button]],
        })
    }

    pub async fn decided(&self, state: ProposalState) -> String {
        let incident =
            self.scene.until(self.incident.line.id, |incident| incident.proposals[0].state == state).await;
        incident.proposals[0].decision.clone().unwrap().by
    }

    async fn post(&self, payload: &Value, secret: &str) -> u16 {
        let body = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("payload", &payload.to_string())
            .finish();
        let time = Timestamp::now().as_second();
        let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes())
            .unwrap()
            .chain_update(format!("v0:{time}:{body}"));
        let request =
            reqwest::Client::new().post(&self.url).header("x-slack-request-timestamp", time).body(body);
        let signature = format!("v0={}", hex::encode(mac.finalize().into_bytes()));
        request.header("x-slack-signature", signature).send().await.unwrap().status().as_u16()
    }
}

fn buttons(slack: &Slack) -> Option<Value> {
    slack.messages().first()?["blocks"].as_array()?.iter().find(|block| block["type"] == "actions").cloned()
}

async fn refusal(slack: &Slack, number: usize) -> String {
    eventually(async || slack.workspace().ephemeral.get(number).map(|message| message["text"].to_string()))
        .await
}

#[tokio::test]
async fn only_a_signed_click_by_an_approver_of_our_workspace_approves_and_only_once() {
    let slack = Slack::start().await;
    let stage = Stage::set(&slack, signed_app(&slack)).await;
    let approve = stage.click(0, APPROVER, TEAM);
    assert_eq!(stage.post(&approve, "another secret").await, 401);
    for (number, stranger) in
        [stage.click(0, "U0BEN", TEAM), stage.click(0, APPROVER, "T0OTHER")].iter().enumerate()
    {
        assert_eq!(stage.post(stranger, SIGNING_SECRET).await, 200);
        assert!(refusal(&slack, number).await.contains("not one of Inquest's approvers"));
    }
    let unchanged = stage.scene.until(stage.incident.line.id, |_| true).await;
    assert_eq!(unchanged.proposals[0].state, ProposalState::Pending);

    assert_eq!(
        tokio::join!(stage.post(&approve, SIGNING_SECRET), stage.post(&approve, SIGNING_SECRET)),
        (200, 200)
    );
    assert!(refusal(&slack, 2).await.contains("already been decided"));
    assert_eq!(stage.decided(ProposalState::Done).await, "ana");
    let is_recovery = |message: &Value| {
        message["thread_ts"].is_string() && message["text"].to_string().contains("Recovered")
    };
    eventually(async || {
        (buttons(&slack).is_none() && slack.messages().iter().any(is_recovery)).then_some(())
    })
    .await;
}

#[tokio::test]
async fn any_member_of_our_workspace_can_have_an_incident_investigated_again() {
    let slack = Slack::start().await;
    let mut stage = Stage::set(&slack, signed_app(&slack)).await;
    stage.post(&stage.click(1, APPROVER, TEAM), SIGNING_SECRET).await;
    let is_offered = |block: &Value| block["elements"][0]["text"]["text"] == "Investigate again";
    stage.buttons = eventually(async || buttons(&slack).filter(is_offered)).await;

    stage.post(&stage.click(0, "U0BEN", "T0OTHER"), SIGNING_SECRET).await;
    assert!(refusal(&slack, 0).await.contains("not a member"));
    stage.post(&stage.click(0, "U0BEN", TEAM), SIGNING_SECRET).await;
    stage
        .scene
        .until(stage.incident.line.id, |incident| incident.line.activity == Activity::Investigating)
        .await;
}

#[tokio::test]
async fn socket_mode_reconnects_acknowledges_and_decides() {
    let slack = Slack::start().await;
    let stage = Stage::set(&slack, app(&slack, ("SLACK_APP_TOKEN", APP_TOKEN))).await;
    let frame = |value: Value| Message::text(value.to_string());
    let mut first = slack.link().await;
    first.send(frame(json!({ "type": "disconnect", "reason": "refresh_requested" }))).await.unwrap();
    drop(slack.link().await);

    let mut link = slack.link().await;
    link.send(frame(json!({ "type": "hello" }))).await.unwrap();
    let envelope =
        json!({ "type": "interactive", "envelope_id": "e1", "payload": stage.click(1, APPROVER, TEAM) });
    link.send(frame(envelope)).await.unwrap();
    assert_eq!(link.next().await.unwrap().unwrap(), frame(json!({ "envelope_id": "e1" })));
    assert_eq!(stage.decided(ProposalState::Rejected).await, "ana");
    assert_eq!(stage.scene.oncall.health().dependencies["slack clicks"], Condition::Working);
}

#[tokio::test]
async fn a_bad_app_token_shows_in_health() {
    let slack = Slack::start().await;
    let scene = Scene::start(Vec::new());
    tokio::spawn(app(&slack, ("SLACK_APP_TOKEN", "xapp-wrong")).clicks(scene.oncall.clone()).1);
    let why = eventually(async || match scene.oncall.health().dependencies.remove("slack clicks")? {
        Condition::Unable(why) => Some(why),
        Condition::Working | Condition::Unknown => None,
    });
    assert!(why.await.contains("invalid_auth"));
}
