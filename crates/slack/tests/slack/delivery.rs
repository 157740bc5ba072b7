//! Receipts, reading back by id, and failures by class.

use std::time::Duration;

use axum::http::StatusCode;
use inquest_oncall::{Body, Check, Delivery, Incident, Message, Posted, SendError};
use inquest_slack::{Config, ConfigError};
use serde_json::{Value, json};

use crate::{
    APPROVER, incident, message, only_channel, outlets,
    scene::{Scene, disputed, report},
    signed_app,
    stand_in::{BOT_TOKEN, CHANNEL, Fault, Slack},
};

fn notice() -> Message {
    message(Body::Notice("The disk is full.".into()))
}

fn is_delivered(incident: &Incident, messages: usize) -> bool {
    incident.receipts.len() == messages
        && incident.receipts.iter().all(|receipt| receipt.state == Delivery::Confirmed)
}

#[tokio::test]
async fn an_incident_is_one_message_and_a_changed_conclusion_also_goes_to_its_thread() {
    let slack = Slack::start().await;
    let scene = Scene::start(signed_app(&slack).channels());
    let mut early = report("timed out");
    early["usage"] = json!({});
    let id = scene.incident("CheckoutErrors", early).await.line.id;
    scene.until(id, |incident| is_delivered(incident, 1)).await;

    scene.conclude(disputed());
    scene.until(id, |incident| is_delivered(incident, 2)).await;
    let [card, reply] = &slack.messages()[..] else { panic!("{:#?}", slack.messages()) };
    assert!(card.to_string().contains("The model says payment"), "{card:#}");
    assert_eq!((&reply["thread_ts"], &reply["reply_broadcast"]), (&card["ts"], &json!(true)));
}

#[tokio::test]
async fn a_lost_reply_does_not_post_twice() {
    let slack = Slack::start().await;
    slack.fail("chat.postMessage", Fault::LostReply);
    let scene = Scene::start(signed_app(&slack).channels());
    let id = scene.incident("CheckoutErrors", report("timed out")).await.line.id;
    scene.until(id, |incident| is_delivered(incident, 1)).await;
    assert_eq!(slack.messages().len(), 1);
}

#[tokio::test]
async fn our_message_is_found_by_id_and_author_however_many_follow() {
    let slack = Slack::start().await;
    let channel = only_channel(&signed_app(&slack));
    assert_eq!(channel.find(&notice()).await, Ok(None));

    let sent = channel.send(&notice()).await.unwrap();
    let mut copy = slack.messages().remove(0);
    copy["bot_id"] = "B0OTHER".into();
    slack.workspace().post(copy);
    for id in ["m-2", "m-3", "m-4"] {
        channel.send(&Message { id: id.into(), ..notice() }).await.unwrap();
    }
    assert_eq!(channel.find(&notice()).await, Ok(Some(sent)));

    slack.fail("conversations.history", Fault::Status(StatusCode::BAD_GATEWAY));
    assert!(channel.find(&notice()).await.is_err(), "not knowing is not the same as not there");
    slack.fail("conversations.history", Fault::Error("missing_scope"));
    assert_eq!(channel.find(&notice()).await, Ok(None), "a repeat is better than a loss");
}

#[tokio::test]
async fn ok_is_not_delivery() {
    let slack = Slack::start().await;
    let channel = only_channel(&signed_app(&slack));
    let spoilers: [fn(&mut Vec<Value>); 3] = [
        |messages| messages.clear(),
        |messages| messages[0] = json!({ "ts": messages[0]["ts"], "blocks": [{ "text": "The disk" }] }),
        |messages| messages[1]["thread_ts"] = messages[0]["ts"].clone(),
    ];
    for spoil in spoilers {
        slack.fail("chat.postMessage", Fault::Spoil(spoil));
        assert!(matches!(channel.send(&notice()).await.unwrap().check, Check::Mismatch(_)));
    }
    slack.fail("conversations.history", Fault::Error("missing_scope"));
    assert!(matches!(channel.send(&notice()).await.unwrap().check, Check::Unverified(_)));
}

#[tokio::test]
async fn a_deleted_card_is_posted_anew() {
    let slack = Slack::start().await;
    let replaces = Some(Posted { place: CHANNEL.into(), id: "1700000000.000100".into() });
    let incident = Box::new(incident("CheckoutErrors", report("timed out")).await);
    let sent =
        only_channel(&signed_app(&slack)).send(&message(Body::Card { incident, replaces })).await.unwrap();
    assert_eq!(slack.messages()[0]["ts"], sent.posted.unwrap().id);
}

#[tokio::test]
async fn failures_are_sorted_by_what_happens_next() {
    let slack = Slack::start().await;
    let channel = only_channel(&signed_app(&slack));
    let failure = async |fault| {
        slack.fail("chat.postMessage", fault);
        channel.send(&notice()).await.unwrap_err()
    };
    let throttled = |retry_after| SendError::Unavailable { reason: "throttled".into(), retry_after };
    assert_eq!(
        failure(Fault::Status(StatusCode::TOO_MANY_REQUESTS)).await,
        throttled(Some(Duration::from_secs(7)))
    );
    assert_eq!(failure(Fault::Error("ratelimited")).await, throttled(None));
    for fault in
        [Fault::Error("fatal_error"), Fault::Status(StatusCode::BAD_GATEWAY), Fault::Status(StatusCode::OK)]
    {
        assert!(matches!(failure(fault).await, SendError::Uncertain(_)));
    }
    for code in
        ["invalid_auth", "token_revoked", "missing_scope", "not_in_channel", "is_archived", "never_heard_of"]
    {
        assert!(
            matches!(failure(Fault::Error(code)).await, SendError::Rejected(said) if said.contains(code))
        );
    }
}

#[tokio::test]
async fn nothing_is_sent_unless_a_place_is_configured() {
    let nowhere = outlets(Config::default(), &[("SLACK_BOT_TOKEN", " ")]).unwrap();
    assert!(nowhere.channels().is_empty() && nowhere.probe(&[]).await.is_empty());

    let slack = Slack::start().await;
    let api = slack.url("/api");
    let token_only =
        outlets(Config::default(), &[("SLACK_BOT_TOKEN", BOT_TOKEN), ("INQUEST_SLACK_API_URL", &api)]);
    let refused = only_channel(&token_only.unwrap()).send(&notice()).await;
    assert!(matches!(refused, Err(SendError::Refused(_))));
    assert_eq!(slack.workspace().calls, [""; 0]);
}

#[test]
fn half_a_configuration_is_refused_at_the_start() {
    let approver = |id: &str| Config { channel: None, approvers: [(id.into(), "ana".into())].into() };
    let (token, secret) = (("SLACK_BOT_TOKEN", BOT_TOKEN), ("SLACK_SIGNING_SECRET", "s"));
    assert!(matches!(
        outlets(Config::default(), &[("INQUEST_SLACK_CHANNEL", "#a")]),
        Err(ConfigError::NoToken)
    ));
    assert!(matches!(
        outlets(approver(APPROVER), &[token, ("SLACK_SIGNING_SECRET", "")]),
        Err(ConfigError::NoClicks)
    ));
    assert!(matches!(outlets(approver("@ana"), &[token, secret]), Err(ConfigError::Approver(_))));
    assert!(matches!(
        outlets(Config::default(), &[("INQUEST_WEBHOOK_URL", "hooks.test/a")]),
        Err(ConfigError::Url(_))
    ));
}

#[tokio::test]
async fn the_probe_tries_each_channel_and_posts_nothing() {
    let slack = Slack::start().await;
    let probes = signed_app(&slack).probe(&["slack:#payments".to_owned().into()]).await;
    let results: Vec<_> = probes.iter().map(|probe| (probe.name.as_str(), probe.result.is_ok())).collect();
    assert_eq!(results, [("slack:#incidents", true), ("slack:#payments", false)]);
    assert!(slack.workspace().calls.iter().all(|method| !method.starts_with("chat.")));
}
