//! `POST /webhook`: authenticate, parse, redact, commit, and only then answer.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use futures::TryStreamExt;
use inquest_oncall::Accepted;
use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{
    App,
    alerts::{self, BadNotification, MAX_BODY_BYTES},
    credentials::{SEND_TOKEN, presented},
    problem::Problem,
};

pub const PATH: &str = "/webhook";
/// The longest that any sender waits for an answer.
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// A sender that is cut off in mid-body sees a broken connection, not our answer, so we hear it out this far.
const MAX_DISCARDED_BYTES: usize = 8 * MAX_BODY_BYTES;
/// Bodies over the usual size share this much memory. Usual ones need none of it, so cannot be crowded out.
pub const ROOM_BYTES: usize = 4 * MAX_BODY_BYTES;
const USUAL_BYTES: usize = 64 << 10;

#[derive(Serialize)]
pub struct Answer {
    accepted: Vec<Accepted>,
    ignored: Vec<String>,
}

pub async fn receive(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Answer>, Problem> {
    // Few people read a sender's log, so a refusal goes in ours too.
    accept(&app, &headers, body).await.map(Json).map_err(|mut problem| {
        problem.message = app.redactor.text(&problem.message);
        tracing::warn!(reason = ?problem.message, "refused a webhook");
        problem
    })
}

async fn accept(app: &App, headers: &HeaderMap, body: Body) -> Result<Answer, Problem> {
    let signed = if app.credentials.may_send_unsigned_alerts(presented(headers).as_deref()) {
        None
    } else {
        Some(app.credentials.signatures.claimed(headers).ok_or_else(|| Problem::needs_token(SEND_TOKEN))?)
    };
    let (body, _room) = tokio::time::timeout(BODY_TIMEOUT, read(body, &app.room))
        .await
        .map_err(|_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the body arrived too slowly"))??;
    if let Some(signed) = signed {
        signed
            .verify(&body, Timestamp::now())
            .map_err(|error| Problem::new(StatusCode::UNAUTHORIZED, error))?;
    }

    let mut notification =
        alerts::parse(&body).map_err(|error| Problem::new(StatusCode::BAD_REQUEST, error))?;
    if notification.truncated > 0 {
        tracing::warn!(
            alerts = notification.truncated,
            "the sender cut alerts from a webhook: raise its limit"
        );
    }
    for reason in &notification.unreadable {
        let reason = app.redactor.text(reason);
        tracing::warn!(?reason, "took only part of a webhook");
        notification.ignored.push(reason);
    }
    for alert in &mut notification.alerts {
        app.prepare(alert);
    }
    Ok(Answer {
        accepted: app.oncall.accept(notification.alerts, notification.group).await?,
        ignored: notification.ignored,
    })
}

/// Gives the body, and the room that it takes until it is answered.
async fn read(body: Body, room: &Semaphore) -> Result<(Vec<u8>, Vec<SemaphorePermit<'_>>), Problem> {
    let (mut chunks, mut kept, mut taken, mut length) = (body.into_data_stream(), Vec::new(), Vec::new(), 0);
    let broken = |error| Problem::new(StatusCode::BAD_REQUEST, format!("the body was cut off: {error}"));
    let crowded =
        |_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "too many large bodies are arriving at once");
    while length <= MAX_DISCARDED_BYTES
        && let Some(chunk) = chunks.try_next().await.map_err(broken)?
    {
        length += chunk.len();
        if length > MAX_BODY_BYTES {
            continue;
        }
        if length > USUAL_BYTES {
            taken.push(room.try_acquire_many(chunk.len() as u32).map_err(crowded)?);
        }
        kept.extend_from_slice(&chunk);
    }
    if length > MAX_BODY_BYTES {
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, BadNotification::TooLarge));
    }
    Ok((kept, taken))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn large_bodies_share_the_room_and_usual_ones_need_none() {
        let room = Semaphore::new(3 * USUAL_BYTES);
        let arrive = |bytes| read(vec![b' '; bytes].into(), &room);
        let first = arrive(3 * USUAL_BYTES).await;
        assert!(first.is_ok());
        assert!(arrive(2 * USUAL_BYTES).await.is_err_and(|problem| problem.message.contains("too many")));
        assert!(arrive(USUAL_BYTES).await.is_ok());
        drop(first);
        assert!(arrive(2 * USUAL_BYTES).await.is_ok());
    }
}
