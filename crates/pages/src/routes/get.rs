//! The pages and the downloads. The markup is elsewhere.

use std::sync::Arc;

use axum::{
    extract::{Path, Query, State},
    http::{
        HeaderMap, StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_TYPE, HOST},
    },
    response::{IntoResponse, Response},
};
use inquest_core::Report;
use inquest_oncall::{Filter, Incident, Proposal};
use jiff::Timestamp;
use maud::Html;
use serde::Deserialize;

use crate::{
    accuracy, by_hand,
    checklist::{self, Checklist},
    frame::Frame,
    hooks::Who,
    incident, list,
    parts::{path, title},
    postmortem,
    problem::Problem,
    sign_in,
    site::Site,
    viewer::Viewer,
};

type Shared = State<Arc<Site>>;
type Answer = Result<Response, Problem>;

pub async fn incidents(
    site: Shared,
    viewer: Viewer,
    headers: HeaderMap,
    Query(asked): Query<list::Asked>,
) -> Answer {
    live(&site, &viewer, &headers, async {
        let (page, judged) = (site.oncall.list(asked.filter()).await?, site.oncall.feedback_count().await?);
        let (setup, health) = ((site.hooks.setup)(), site.oncall.health());
        let checklist =
            Checklist { setup: &setup, health: &health, lines: &page.lines, host: host(&headers) };
        Ok(("Incidents".into(), list::page(&asked, &page, judged, &checklist, Timestamp::now())))
    })
    .await
}

pub async fn setup(site: Shared, viewer: Viewer, headers: HeaderMap) -> Answer {
    live(&site, &viewer, &headers, async {
        let (page, setup, health) =
            (site.oncall.list(Filter::default()).await?, (site.hooks.setup)(), site.oncall.health());
        let checklist =
            Checklist { setup: &setup, health: &health, lines: &page.lines, host: host(&headers) };
        Ok(("Setup".into(), checklist::page(&checklist)))
    })
    .await
}

pub async fn accuracy(site: Shared, viewer: Viewer) -> Answer {
    Ok(still("Accuracy", &viewer, accuracy::page(&site.oncall.feedback_by_certainty().await?)))
}

pub async fn by_hand(viewer: Viewer) -> Response {
    still("Investigate", &viewer, by_hand::page(&by_hand::Question::default(), None, &viewer))
}

pub async fn incident(site: Shared, viewer: Viewer, headers: HeaderMap, Path(id): Path<String>) -> Answer {
    live(&site, &viewer, &headers, async {
        let incident = site.incident(&id).await?;
        let may_decide = |proposal: &Proposal| match &viewer.who {
            Who::Approver(name) => site.oncall.may_decide(proposal, name),
            Who::Reader => false,
        };
        let may_decide = incident.proposals.last().is_some_and(may_decide);
        let content = incident::page(&incident, &viewer, may_decide, &site.oncall.health(), Timestamp::now());
        Ok((title(&incident.line), content))
    })
    .await
}

pub async fn evidence(site: Shared, viewer: Viewer, Path((id, evidence)): Path<(String, String)>) -> Answer {
    let incident = site.incident(&id).await?;
    let report = report(&incident)?;
    let found = evidence.parse().ok().and_then(|id| report.evidence(id)).ok_or_else(|| {
        Problem::not_found("The latest report has no such evidence.").back_to(path(&incident.line))
    })?;
    Ok(still(
        &format!("Evidence {}", found.id),
        &viewer,
        incident::evidence_page(&incident.line, report, found),
    ))
}

pub async fn markdown(site: Shared, _: Viewer, Path(id): Path<String>) -> Answer {
    let incident = site.incident(&id).await?;
    Ok(download(
        &incident,
        "postmortem.md",
        ([(CONTENT_TYPE, "text/markdown; charset=utf-8")], postmortem::write(&incident)),
    ))
}

pub async fn json(site: Shared, _: Viewer, Path(id): Path<String>) -> Answer {
    let incident = site.incident(&id).await?;
    Ok(download(&incident, "report.json", axum::Json(report(&incident)?)))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Next {
    next: String,
}

pub async fn sign_in(Query(Next { next }): Query<Next>) -> Response {
    sign_in::form(&next, None).into_response()
}

/// A page that keeps itself current. `page` gives its title and content, and runs only if the asker's are old.
async fn live(
    site: &Site,
    viewer: &Viewer,
    headers: &HeaderMap,
    page: impl Future<Output = Result<(String, Html), Problem>>,
) -> Answer {
    let version @ Some(_) = site.newer_version(headers) else {
        return Ok(StatusCode::NOT_MODIFIED.into_response());
    };
    let (title, content) = page.await?;
    Ok(Frame { title, viewer: Some(viewer), version, content }.into_response())
}

fn still(title: &str, viewer: &Viewer, content: Html) -> Response {
    Frame { title: title.into(), viewer: Some(viewer), version: None, content }.into_response()
}

fn download(incident: &Incident, name: &str, file: impl IntoResponse) -> Response {
    let disposition = format!("attachment; filename=\"incident-{}-{name}\"", incident.line.id);
    ([(CONTENT_DISPOSITION, disposition)], file).into_response()
}

fn report(incident: &Incident) -> Result<&Report, Problem> {
    incident
        .report
        .as_deref()
        .ok_or_else(|| Problem::not_found("There is no report yet.").back_to(path(&incident.line)))
}

fn host(headers: &HeaderMap) -> Option<&str> {
    headers.get(HOST)?.to_str().ok()
}
