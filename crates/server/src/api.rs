//! The JSON API: incidents, feedback, and decisions on proposed fixes.

use std::{future::ready, sync::Arc};

use axum::{
    BoxError, Json,
    body::Body,
    extract::{
        Path, Query, State,
        rejection::{JsonRejection, QueryRejection},
    },
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use futures::{StreamExt, stream};
use inquest_oncall::{FeedbackCount, Filter, Incident, IncidentId, Proposal, ProposalId};
use inquest_pages::UNNAMED_READER;
use inquest_store::{Store, Usage};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    App, Saved,
    credentials::{APPROVERS, presented},
    problem::Problem,
};

/// Incidents are whole, with their evidence, so they are read and sent one at a time.
pub async fn incidents(
    State(app): State<Arc<App>>,
    filter: Result<Query<Filter>, QueryRejection>,
) -> Result<impl IntoResponse, Problem> {
    let Query(filter) = filter.map_err(|error| Problem::new(error.status(), error.body_text()))?;
    let page = app.oncall.list(filter).await?;
    let tail = format!("],\"next\":{}}}", json!(page.next));
    let ids: Vec<_> = page.lines.into_iter().map(|line| line.id).collect();

    let incidents = stream::iter(ids).filter_map(move |id| {
        let oncall = app.oncall.clone();
        // One that has gone or joined another since the list was made is left out.
        async move { oncall.get(id).await.map(|found| found.filter(|found| found.line.id == id)).transpose() }
    });
    let elements = incidents.enumerate().map(|(index, incident)| -> Result<_, BoxError> {
        let mut element = if index == 0 { Vec::new() } else { vec![b','] };
        serde_json::to_writer(&mut element, &incident?)?;
        Ok(element)
    });
    let text = |text: &str| stream::once(ready(Ok(text.into())));
    let body = text("{\"incidents\":[").chain(elements).chain(text(&tail));
    Ok(([(CONTENT_TYPE, "application/json")], Body::from_stream(body)))
}

pub async fn incident(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
) -> Result<Json<Incident>, Problem> {
    let number = incident_id(&id)?;
    app.oncall.get(number).await?.map(Json).ok_or_else(|| match app.oncall.damage(number) {
        Some(damage) => Problem::new(StatusCode::GONE, damage),
        None => no_incident(&id),
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Feedback {
    right: bool,
    #[serde(default)]
    note: String,
}

pub async fn give_feedback(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
    headers: HeaderMap,
    feedback: Result<Json<Feedback>, JsonRejection>,
) -> Result<Json<Value>, Problem> {
    let Json(feedback) =
        feedback.map_err(|error| Problem::new(StatusCode::BAD_REQUEST, error.body_text()))?;
    let by = reader(&app, &headers);
    app.oncall.feedback(incident_id(&id)?, feedback.right, &feedback.note, by).await?;
    let Json(incident) = incident(State(app.clone()), Path(id)).await?;
    Ok(Json(match (app.keep)(incident).await {
        Ok(Saved { folder, warning: None }) => json!({"saved_in": folder}),
        Ok(Saved { folder, warning: Some(warning) }) => json!({"saved_in": folder, "warning": warning}),
        Err(why) => json!({"not_saved": why}),
    }))
}

pub async fn investigate_again(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<(StatusCode, Json<Incident>), Problem> {
    app.oncall.investigate_again(incident_id(&id)?, reader(&app, &headers)).await?;
    Ok((StatusCode::ACCEPTED, incident(State(app), Path(id)).await?))
}

pub async fn feedback_count(State(app): State<Arc<App>>) -> Result<Json<FeedbackCount>, Problem> {
    Ok(Json(app.oncall.feedback_count().await?))
}

pub async fn store(State(store): State<Store>) -> Json<Usage> {
    Json(tokio::task::block_in_place(|| store.usage()))
}

pub async fn approve(
    State(app): State<Arc<App>>,
    Path(id): Path<ProposalId>,
    headers: HeaderMap,
) -> Result<Json<Proposal>, Problem> {
    Ok(Json(app.oncall.approve(&id, approver(&app, &headers)?).await?))
}

pub async fn reject(
    State(app): State<Arc<App>>,
    Path(id): Path<ProposalId>,
    headers: HeaderMap,
) -> Result<Json<Proposal>, Problem> {
    Ok(Json(app.oncall.reject(&id, approver(&app, &headers)?).await?))
}

fn approver<'a>(app: &'a App, headers: &HeaderMap) -> Result<&'a str, Problem> {
    app.credentials.approver(presented(headers).as_deref()).ok_or_else(|| Problem::needs_token(APPROVERS))
}

/// The name that the ledger gives whoever may read.
fn reader<'a>(app: &'a App, headers: &HeaderMap) -> &'a str {
    approver(app, headers).unwrap_or(UNNAMED_READER)
}

fn incident_id(text: &str) -> Result<IncidentId, Problem> {
    text.parse().map_err(|_| no_incident(text))
}

fn no_incident(id: &str) -> Problem {
    Problem::new(StatusCode::NOT_FOUND, format!("there is no incident `{id}`"))
}
