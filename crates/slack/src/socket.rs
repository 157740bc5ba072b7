//! Clicks by Socket Mode: we call Slack, so no public URL is needed.

use std::time::Duration;

use futures::{SinkExt, StreamExt};
use inquest_oncall::{Condition, Oncall, SendError};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::{connect_async, tungstenite::Message};

use crate::{api::Api, clicks::Inbox, http::TIMEOUT};

/// Its name in health.
pub const DEPENDENCY: &str = "slack clicks";
/// After this much silence we ping, and after as much again the link counts as dead.
const SILENCE: Duration = Duration::from_secs(15);
/// Between the starts of two connections.
const MIN_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// Never gives up: even a refusal may be a proxy's, or pass once the app is enabled again.
pub async fn listen(api: &Api, inbox: Inbox, oncall: Oncall) {
    oncall.observe(DEPENDENCY, Condition::Unknown);
    let mut pause = MIN_PAUSE;
    loop {
        let began = Instant::now();
        let ended = match open(api).await {
            Ok(url) => session(&url, &inbox, &oncall).await,
            Err(error) => {
                if let SendError::Unavailable { retry_after: Some(wait), .. } = error {
                    pause = pause.max(wait);
                }
                Err(format!("cannot open a socket with SLACK_APP_TOKEN: {error}"))
            }
        };
        pause = match ended {
            Ok(()) => MIN_PAUSE,
            Err(reason) => {
                tracing::warn!("Socket Mode is down: {reason}");
                oncall.observe(DEPENDENCY, Condition::Unable(reason));
                (pause * 2).min(MAX_PAUSE)
            }
        };
        sleep_until(began + pause).await;
    }
}

/// A URL serves for one connection. Asking for one and not using it takes nobody's clicks.
pub async fn open(api: &Api) -> Result<String, SendError> {
    let answer = api.form("apps.connections.open", &[]).await?;
    answer["url"]
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| SendError::Uncertain("Slack gave no socket URL".into()))
}

/// `Ok` where Slack asked for a new connection, which is routine.
async fn session(url: &str, inbox: &Inbox, oncall: &Oncall) -> Result<(), String> {
    // The URL holds a ticket, and the library's errors may quote it.
    let Ok(Ok((mut socket, _))) = timeout(TIMEOUT, connect_async(url)).await else {
        return Err("cannot connect to the socket".into());
    };
    let mut pinged = false;
    loop {
        let reply = match timeout(SILENCE, socket.next()).await {
            Err(_) if pinged => return Err("the socket went silent".into()),
            Err(_) => Some(Message::Ping(Default::default())),
            Ok(None | Some(Err(_))) => return Err("the socket was closed".into()),
            Ok(Some(Ok(frame))) => {
                let frame: Value = serde_json::from_slice(&frame.into_data()).unwrap_or_default();
                match (frame["type"].as_str(), frame["reason"].as_str()) {
                    (Some("hello"), _) => oncall.observe(DEPENDENCY, Condition::Working),
                    (Some("disconnect"), Some("warning" | "refresh_requested")) => return Ok(()),
                    (Some("disconnect"), _) => {
                        return Err(format!("Slack disconnected: {}", frame["reason"]));
                    }
                    _ => {}
                }
                let taken = frame["envelope_id"].as_str().filter(|_| inbox.offer(&frame["payload"]));
                taken.map(|id| Message::text(json!({ "envelope_id": id }).to_string()))
            }
        };
        pinged = matches!(reply, Some(Message::Ping(_)));
        if let Some(reply) = reply
            && !matches!(timeout(TIMEOUT, socket.send(reply)).await, Ok(Ok(())))
        {
            return Err("cannot write to the socket".into());
        }
    }
}
