//! The channels against a strict stand-in for Slack, and against Slack's own SDK.

mod clicks;
mod delivery;
mod limits;
mod messages;
#[path = "../../../pages/tests/pages/scene.rs"]
mod scene;
mod sdk;
mod stand_in;
mod webhooks;

use std::sync::Arc;

use inquest_oncall::{Body, Channel, Incident, Message};
use inquest_slack::{Config, ConfigError, Outlets};
use jiff::Timestamp;
use serde_json::Value;

use crate::{scene::Scene, stand_in::Slack};

const SIGNING_SECRET: &str = "test-secret";
const APPROVER: &str = "U0ANA";

fn outlets(config: Config, variables: &[(&str, &str)]) -> Result<Outlets, ConfigError> {
    let variable =
        |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    Outlets::new(config, Some("https://inquest.test/".parse().unwrap()), variable)
}

/// The app with one approver, and the given way for clicks to arrive.
fn app(slack: &Slack, clicks: (&str, &str)) -> Outlets {
    let config =
        Config { channel: Some("#incidents".into()), approvers: [(APPROVER.into(), "ana".into())].into() };
    let api = slack.url("/api");
    outlets(config, &[("SLACK_BOT_TOKEN", stand_in::BOT_TOKEN), ("INQUEST_SLACK_API_URL", &api), clicks])
        .unwrap()
}

fn signed_app(slack: &Slack) -> Outlets {
    app(slack, ("SLACK_SIGNING_SECRET", SIGNING_SECRET))
}

fn only_channel(outlets: &Outlets) -> Arc<dyn Channel> {
    let [(_, channel)] = &outlets.channels()[..] else { panic!("one channel is configured") };
    channel.clone()
}

/// As the on-call loop holds it after this report, and has told nobody.
async fn incident(name: &str, report: Value) -> Incident {
    let scene = Scene::start(Vec::new());
    let id = scene.incident(name, report).await.line.id;
    scene.until(id, |incident| incident.line.activity != inquest_oncall::Activity::Investigating).await
}

fn message(body: Body) -> Message {
    Message { id: "m-1".into(), address: None, since: Timestamp::now(), body }
}

fn card(incident: Incident) -> Message {
    message(Body::Card { incident: Box::new(incident), replaces: None })
}
