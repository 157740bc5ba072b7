//! The channels that can only be written to.

use axum::{Json, Router, http::HeaderMap, response::Redirect, routing::post};
use inquest_oncall::{Body, Check, Note, NoteKind, SendError};
use serde_json::Value;

use crate::{
    card, incident, message, only_channel, outlets,
    scene::{MARKUP, report},
    stand_in::{Slack, serve},
};

#[tokio::test]
async fn an_incoming_webhook_gets_the_card_without_buttons_and_notes_that_stand_alone() {
    let slack = Slack::start().await;
    let outlets = outlets(Default::default(), &[("INQUEST_SLACK_WEBHOOK_URL", &slack.url("/hook"))]).unwrap();
    assert!(outlets.probe(&[]).await[0].result.is_ok());
    let incident = incident("CheckoutErrors", report(MARKUP)).await;
    let sent = only_channel(&outlets).send(&card(incident.clone())).await.unwrap();
    assert!(sent.posted.is_none() && matches!(sent.check, Check::Unverified(_)));

    let note = Note { kind: NoteKind::Conclusion, text: "The conclusion changed.".into() };
    only_channel(&outlets)
        .send(&message(Body::Note { incident: incident.into(), note, thread: None }))
        .await
        .unwrap();
    assert_eq!(slack.messages().len(), 2);
    for message in slack.messages().iter().map(Value::to_string) {
        assert!(
            message.contains("CheckoutErrors")
                && message.contains("bad deploy")
                && !message.contains("\"button\"")
        );
    }
}

#[tokio::test]
async fn a_json_webhook_gets_the_incident_with_its_id_and_token() {
    let (got, mut requests) = tokio::sync::mpsc::unbounded_channel();
    let take = async move |headers: HeaderMap, Json(body): Json<Value>| got.send((headers, body)).unwrap();
    let url = format!("http://{}/in", serve(Router::new().route("/in", post(take))).await);
    let outlets =
        outlets(Default::default(), &[("INQUEST_WEBHOOK_URL", &url), ("INQUEST_WEBHOOK_TOKEN", "t")])
            .unwrap();
    assert!(outlets.probe(&[]).await[0].result.is_ok() && requests.is_empty());

    only_channel(&outlets).send(&card(incident("CheckoutErrors", report(MARKUP)).await)).await.unwrap();
    let (headers, body) = requests.recv().await.unwrap();
    assert!(headers["authorization"] == "Bearer t" && headers["idempotency-key"] == "m-1");
    assert_eq!(body["message"], "Cause found: checkout: bad deploy (1.4.2)");
    assert_eq!(body["url"], "https://inquest.test/incidents/1");
    let report = &body["incident"]["report"];
    assert!(report["claims"][1]["verdict"] == "unsupported" && report.get("evidence").is_none());
}

#[tokio::test]
async fn a_redirect_or_a_web_page_is_no_delivery_and_errors_keep_the_url_secret() {
    let router = Router::new()
        .route("/secret-moved", post(async || Redirect::to("/secret-page")))
        .route("/secret-page", axum::routing::any(async || "<p>Please sign in</p>"));
    let address = serve(router).await;
    for (variable, url) in [
        ("INQUEST_WEBHOOK_URL", format!("http://{address}/secret-moved")),
        ("INQUEST_WEBHOOK_URL", format!("https://{address}/secret-page")),
        ("INQUEST_SLACK_WEBHOOK_URL", format!("http://{address}/secret-page")),
    ] {
        let channel = only_channel(&outlets(Default::default(), &[(variable, &url)]).unwrap());
        let error: SendError = channel.send(&message(Body::Notice("Full.".into()))).await.unwrap_err();
        assert!(!error.to_string().contains("secret"), "{error}");
    }
}
