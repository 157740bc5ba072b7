use axum::response::IntoResponse;
use serde_json::json;

use crate::server::{KEY, Provider, allowance, answer, reply};

#[tokio::test]
async fn throttling_is_tried_again() {
    let throttled = reply(429, json!([{"error": {"code": 429, "message": "slow down"}}]));
    let provider = Provider::start(vec![throttled, answer(9)]).await;
    assert_eq!(provider.ask(&allowance()).await.unwrap().text, "hi");
}

#[tokio::test]
async fn an_outage_is_tried_three_times_in_all() {
    let provider = Provider::start((0..9).map(|_| reply(503, json!({"error": "loading"}))).collect()).await;
    let error = provider.ask(&allowance()).await.unwrap_err();
    assert_eq!(error.to_string(), "the provider is unavailable: HTTP 503: loading");
    assert_eq!(provider.bodies().len(), 3);
}

#[tokio::test]
async fn what_waiting_cannot_cure_is_told_at_once_in_the_providers_words() {
    let error = |status, kind: &str, message: &str| {
        reply(status, json!({"error": {"type": kind, "message": message}}))
    };
    let much_later = ([("retry-after", "86400")], error(429, "rate", "tomorrow")).into_response();
    let refusal = reply(200, json!({"choices": [{"message": {"content": null, "refusal": "I will not"}}]}));
    for (response, expected) in [
        (error(429, "insufficient_quota", "pay up"), "quota is spent: HTTP 429: pay up"),
        (error(401, "auth", &format!("bad key {KEY}")), "refused the request: HTTP 401: bad key [key]"),
        (error(400, "exceed_context_size_error", "n_ctx 4096"), "does not fit the model's context"),
        (error(200, "upstream", "ok but not"), "HTTP 200: ok but not"),
        (much_later, "throttled by the provider: HTTP 429: tomorrow"),
        (refusal, "I will not"),
        ("<html>".into_response(), "could not be read: HTTP 200: <html>"),
        (reply(200, json!({})), "could not be read"),
        ("x".repeat(5 << 20).into_response(), "longer than"),
    ] {
        let provider = Provider::start(vec![response]).await;
        let error = provider.ask(&allowance()).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        assert_eq!(provider.bodies().len(), 1, "{error}");
    }
}
