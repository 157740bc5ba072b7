//! `POST /api/changes`, and the deployment webhooks of GitHub and GitLab: authenticate, check, redact, commit, answer.

mod forges;
mod secrets;

use std::{io, sync::Arc, time::Duration};

use axum::{
    Json,
    body::{Body, Bytes, to_bytes},
    extract::State,
    http::{HeaderMap, StatusCode},
};
use inquest_core::{ChangeKind, ReportedChange};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use self::forges::Deployment;
pub use self::secrets::Secrets;
use crate::{
    App,
    credentials::{SEND_TOKEN, presented},
    problem::Problem,
};

/// GitHub's deployment events are about 20 kB.
const MAX_BODY_BYTES: usize = 256 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TEXT_BYTES: usize = 256;
const MAX_URL_BYTES: usize = 2000;
const MAX_AHEAD: SignedDuration = SignedDuration::from_mins(5);

/// Where changes go.
pub struct Changes {
    /// Returns once they are on disk. It may block.
    pub record: Record,
    /// The services whose code is in the repository with this web page.
    pub services: Services,
}

pub type Services = Box<dyn Fn(&str) -> Vec<String> + Send + Sync>;
pub type Record = Arc<dyn Fn(&[ReportedChange]) -> io::Result<()> + Send + Sync>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sent {
    service: String,
    kind: Option<ChangeKind>,
    to: Option<String>,
    at: Option<Timestamp>,
    url: Option<String>,
    environment: Option<String>,
}

type Answer = Result<Json<Value>, Problem>;

pub async fn receive(State(app): State<Arc<App>>, headers: HeaderMap, body: Body) -> Answer {
    if !app.credentials.may_send(presented(&headers).as_deref()) {
        return Err(Problem::needs_token(SEND_TOKEN));
    }
    let body = read(body).await?;
    let sent = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&body));
    let Sent { service, kind, to, at, url, environment } =
        sent.map_err(|error| bad(app.redactor.text(&error.to_string())))?;
    let (kind, at) = (kind.unwrap_or(ChangeKind::Deploy), at.unwrap_or_else(Timestamp::now));
    record(&app, vec![ReportedChange { service, kind, to, at, url, environment }]).await
}

pub async fn from_github(State(app): State<Arc<App>>, headers: HeaderMap, body: Body) -> Answer {
    let body = read(body).await?;
    app.credentials.forges.check_github(&headers, &body)?;
    deployed(&app, forges::github(&parse(&body)?)).await
}

pub async fn from_gitlab(State(app): State<Arc<App>>, headers: HeaderMap, body: Body) -> Answer {
    let body = read(body).await?;
    app.credentials.forges.check_gitlab(&headers, &body, Timestamp::now())?;
    deployed(&app, forges::gitlab(&parse(&body)?)).await
}

/// Any other event is answered 200, since a forge turns off a webhook that keeps failing.
async fn deployed(app: &App, deployment: Option<Deployment>) -> Answer {
    let Some(Deployment { repository, change }) = deployment else {
        return Ok(Json(json!({"recorded": []})));
    };
    let mapped = (app.changes.services)(&repository);
    let of_service = |service| ReportedChange { service, ..change.clone() };
    record(
        app,
        if mapped.is_empty() { vec![change.clone()] } else { mapped.into_iter().map(of_service).collect() },
    )
    .await
}

async fn record(app: &App, mut changes: Vec<ReportedChange>) -> Answer {
    for change in &mut changes {
        check(change)?;
        for text in [&mut change.to, &mut change.url].into_iter().flatten() {
            *text = app.redactor.text(text);
        }
    }
    let (record, answer) = (app.changes.record.clone(), json!({"recorded": changes}));
    let written =
        tokio::task::spawn_blocking(move || record(&changes)).await.unwrap_or_else(|error| Err(error.into()));
    written.map_err(|error| {
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("cannot store the change: {error}"))
    })?;
    Ok(Json(answer))
}

fn check(change: &ReportedChange) -> Result<(), Problem> {
    for (field, text) in [
        ("service", Some(&change.service)),
        ("to", change.to.as_ref()),
        ("environment", change.environment.as_ref()),
    ] {
        if text.is_some_and(|text| {
            text.trim().is_empty() || text.len() > MAX_TEXT_BYTES || text.contains(char::is_control)
        }) {
            return Err(bad(format!("`{field}` must be one line of 1 to {MAX_TEXT_BYTES} bytes")));
        }
    }
    let is_page = |text: &String| {
        let url = url::Url::parse(text)
            .ok()
            .filter(|_| text.len() <= MAX_URL_BYTES && !text.contains(char::is_whitespace));
        url.is_some_and(|url| matches!(url.scheme(), "http" | "https"))
    };
    if !change.url.iter().all(is_page) {
        return Err(bad(format!("`url` must be an http or https URL of at most {MAX_URL_BYTES} bytes")));
    }
    if change.at.duration_since(Timestamp::now()) > MAX_AHEAD {
        return Err(bad("`at` is in the future; check the sender's clock and time zone"));
    }
    Ok(())
}

async fn read(body: Body) -> Result<Bytes, Problem> {
    match tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, MAX_BODY_BYTES)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(_)) => Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the body was cut off, or is larger than 256 KiB",
        )),
        Err(_) => Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the body arrived too slowly")),
    }
}

fn parse(body: &[u8]) -> Result<Value, Problem> {
    serde_json::from_slice(body)
        .map_err(|_| bad("the body is not JSON; set the webhook's content type to application/json"))
}

fn bad(message: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, message)
}
