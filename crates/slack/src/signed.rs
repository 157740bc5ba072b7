//! Clicks over HTTP, signed by Slack.

use std::sync::Arc;

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

use crate::clicks::Inbox;

/// An older request counts as a replay.
const MAX_SKEW_SECONDS: u64 = 300;

pub fn router(secret: SecretString, inbox: Inbox) -> Router {
    Router::new().route("/slack/actions", post(click)).with_state(Arc::new((secret, inbox)))
}

async fn click(
    State(state): State<Arc<(SecretString, Inbox)>>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, &'static str) {
    let (secret, inbox) = &*state;
    let field =
        |name| url::form_urlencoded::parse(&body).find(|(key, _)| key == name).map(|(_, value)| value);
    if field("ssl_check").is_some() {
        return (StatusCode::OK, "");
    }
    if verify(secret, &headers, &body, Timestamp::now()).is_none() {
        return (
            StatusCode::UNAUTHORIZED,
            "the signature is missing, old, or not made with SLACK_SIGNING_SECRET",
        );
    }
    match field("payload").and_then(|payload| serde_json::from_str(&payload).ok()) {
        Some(payload) if inbox.offer(&payload) => (StatusCode::OK, ""),
        Some(_) => (StatusCode::SERVICE_UNAVAILABLE, "too many clicks are waiting"),
        None => (StatusCode::BAD_REQUEST, "the form has no `payload` of JSON"),
    }
}

fn verify(secret: &SecretString, headers: &HeaderMap, body: &[u8], now: Timestamp) -> Option<()> {
    let header = |name| headers.get(name)?.to_str().ok();
    let time = header("x-slack-request-timestamp")?;
    if now.as_second().abs_diff(time.parse().ok()?) > MAX_SKEW_SECONDS {
        return None;
    }
    let signature = hex::decode(header("x-slack-signature")?.strip_prefix("v0=")?).ok()?;
    let mac = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes()).ok()?;
    mac.chain_update(format!("v0:{time}:")).chain_update(body).verify_slice(&signature).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIGNED_AT: i64 = 1_700_000_000;
    const SIGNATURE: &str = "v0=afce71d67fa783c5de9016095ace7275b04577cf9e6c394b6b076c6ac06bd2c9";

    fn passes(secret: &str, signature: &str, body: &str, later: i64) -> bool {
        let mut headers = HeaderMap::new();
        headers.insert("x-slack-request-timestamp", SIGNED_AT.into());
        headers.insert("x-slack-signature", signature.parse().unwrap());
        let now = Timestamp::from_second(SIGNED_AT + later).unwrap();
        verify(&secret.into(), &headers, body.as_bytes(), now).is_some()
    }

    #[test]
    fn only_a_fresh_signature_of_this_body_passes() {
        let body = "payload=%7B%7D";
        assert!(passes("test-secret", SIGNATURE, body, 300));
        assert!(!passes("test-secret", SIGNATURE, body, 301));
        assert!(!passes("test-secret", SIGNATURE, body, -301));
        assert!(!passes("test-secret", SIGNATURE, "payload={}", 0));
        assert!(!passes("test-secret", &SIGNATURE[..11], body, 0));
        assert!(!passes("another", SIGNATURE, body, 0));
    }
}
