//! The addresses, and what each does. The markup is elsewhere.

use std::sync::Arc;

use axum::{
    Form, Router,
    extract::{Path, Query, State},
    http::{
        HeaderMap, HeaderValue, StatusCode,
        header::{self, CONTENT_DISPOSITION, CONTENT_TYPE, IF_NONE_MATCH},
    },
    middleware::map_response,
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use inquest_core::Report;
use inquest_oncall::{Incident, Oncall, ProposalId};
use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    Hooks, Keep, StoreReach, Who,
    access::{self, Access, Bare, Viewer},
    frame::{Frame, Problem, notice, path, title},
    incident, list, postmortem,
};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; frame-ancestors 'none'; base-uri 'none'";
/// Ages and health change with no incident changing, so a page is this old at most.
const REFRESH_SECONDS: i64 = 15;

pub struct Site {
    pub access: Access,
    oncall: Oncall,
    keep: Keep,
    store_reach: StoreReach,
}

pub fn router(oncall: Oncall, Hooks { identify, keep, store_reach }: Hooks) -> Router {
    let asset =
        |kind: &'static str, body: &'static str| get(move || async move { ([(CONTENT_TYPE, kind)], body) });
    Router::new()
        .route("/", get(incidents))
        .route("/incidents/{id}", get(one_incident))
        .route("/incidents/{id}/evidence/{evidence}", get(one_evidence))
        .route("/incidents/{id}/postmortem.md", get(markdown))
        .route("/incidents/{id}/report.json", get(json))
        .route("/incidents/{id}/proposals/{proposal}/{decision}", post(decide))
        .route("/incidents/{id}/feedback", post(feedback))
        .route("/incidents/{id}/investigate", post(investigate_again))
        .route("/login", get(access::ask).post(access::sign_in))
        .route("/logout", post(access::sign_out))
        .route("/assets/style.css", asset("text/css; charset=utf-8", include_str!("assets/style.css")))
        .route("/assets/live.js", asset("text/javascript; charset=utf-8", include_str!("assets/live.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .route_layer(map_response(guard))
        .with_state(Arc::new(Site { access: Access::new(identify), oncall, keep, store_reach }))
}

async fn guard(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // With `no-referrer` our own forms would be sent with `Origin: null`.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

impl Site {
    /// Nothing where the asker has this version already.
    fn newer_version(&self, headers: &HeaderMap) -> Option<String> {
        let (changes, tick) =
            (*self.oncall.changes().borrow(), Timestamp::now().as_second() / REFRESH_SECONDS);
        Some(format!("\"{changes}-{tick}\""))
            .filter(|version| headers.get(IF_NONE_MATCH).is_none_or(|has| has != version))
    }

    async fn incident(&self, id: &str) -> Result<Incident, Problem> {
        let missing = || not_found("There is no such incident. It may have passed its retention.");
        let id = id.parse().map_err(|_| missing())?;
        self.oncall.get(id).await?.ok_or_else(|| match self.oncall.damage(id) {
            Some(damage) => Problem::new(StatusCode::GONE, format!("It was set aside, since {damage}.")),
            None => missing(),
        })
    }
}

fn report(incident: &Incident) -> Result<&Report, Problem> {
    incident
        .report
        .as_deref()
        .ok_or_else(|| not_found("There is no report yet.").back_to(path(&incident.line)))
}

fn not_found(text: &str) -> Problem {
    Problem::new(StatusCode::NOT_FOUND, text)
}

type Shared = State<Arc<Site>>;
type Answer = Result<Response, Problem>;

async fn incidents(
    site: Shared,
    viewer: Viewer,
    headers: HeaderMap,
    Query(asked): Query<list::Asked>,
) -> Answer {
    let version @ Some(_) = site.newer_version(&headers) else {
        return Ok(StatusCode::NOT_MODIFIED.into_response());
    };
    let (page, judged) = (site.oncall.list(asked.filter()).await?, site.oncall.feedback_count().await?);
    let content =
        list::page(&asked, &page, judged, &site.oncall.health(), &(site.store_reach)(), Timestamp::now());
    Ok(Frame { title: "Incidents".into(), viewer: Some(&viewer), version, content }.into_response())
}

async fn one_incident(site: Shared, viewer: Viewer, headers: HeaderMap, Path(id): Path<String>) -> Answer {
    let version @ Some(_) = site.newer_version(&headers) else {
        return Ok(StatusCode::NOT_MODIFIED.into_response());
    };
    let incident = site.incident(&id).await?;
    let content = incident::page(&incident, &viewer, Timestamp::now());
    Ok(Frame { title: title(&incident.line), viewer: Some(&viewer), version, content }.into_response())
}

async fn one_evidence(site: Shared, viewer: Viewer, Path((id, evidence)): Path<(String, String)>) -> Answer {
    let incident = site.incident(&id).await?;
    let report = report(&incident)?;
    let found = evidence.parse().ok().and_then(|id| report.evidence(id));
    let found = found
        .ok_or_else(|| not_found("The latest report has no such evidence.").back_to(path(&incident.line)))?;
    let content = incident::evidence_page(&incident.line, report, found);
    Ok(Frame { title: format!("Evidence {}", found.id), viewer: Some(&viewer), version: None, content }
        .into_response())
}

async fn markdown(site: Shared, _: Viewer, Path(id): Path<String>) -> Answer {
    let incident = site.incident(&id).await?;
    Ok(download(
        &incident,
        "postmortem.md",
        ([(CONTENT_TYPE, "text/markdown; charset=utf-8")], postmortem::write(&incident)),
    ))
}

async fn json(site: Shared, _: Viewer, Path(id): Path<String>) -> Answer {
    let incident = site.incident(&id).await?;
    Ok(download(&incident, "report.json", axum::Json(report(&incident)?)))
}

fn download(incident: &Incident, name: &str, file: impl IntoResponse) -> Response {
    let disposition = format!("attachment; filename=\"incident-{}-{name}\"", incident.line.id);
    ([(CONTENT_DISPOSITION, disposition)], file).into_response()
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Approve,
    Reject,
}

async fn decide(
    site: Shared,
    viewer: Viewer,
    Path((id, proposal, decision)): Path<(String, ProposalId, Decision)>,
    Form(form): Form<Bare>,
) -> Answer {
    let back = path(&site.incident(&id).await?.line);
    let decided = async {
        viewer.check_form(&form.form_token)?;
        let Who::Approver(name) = &viewer.who else {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "Only an approver can decide. Sign in with your own token.",
            ));
        };
        Ok(match decision {
            Decision::Approve => site.oncall.approve(&proposal, name).await?,
            Decision::Reject => site.oncall.reject(&proposal, name).await?,
        })
    };
    decided.await.map_err(|problem| problem.back_to(back.clone()))?;
    Ok(Redirect::to(&back).into_response())
}

#[derive(Deserialize)]
struct Judgement {
    #[serde(default)]
    form_token: String,
    right: bool,
    #[serde(default)]
    note: String,
}

async fn feedback(
    site: Shared,
    viewer: Viewer,
    Path(id): Path<String>,
    Form(form): Form<Judgement>,
) -> Answer {
    let line = site.incident(&id).await?.line;
    let recorded = async {
        viewer.check_form(&form.form_token)?;
        site.oncall.feedback(line.id, form.right, form.note.trim(), viewer.who.name()).await?;
        (site.keep)(site.incident(&id).await?).await.map_err(|why| {
            let text = format!("Your feedback is counted, but the incident was not saved for replay: {why}.");
            Problem::new(StatusCode::INTERNAL_SERVER_ERROR, text)
        })
    };
    let saved = recorded.await.map_err(|problem| problem.back_to(path(&line)))?;
    tracing::info!("incident {} is saved for replay in {}", line.id, saved.folder);
    Ok(match saved.warning {
        None => Redirect::to(&format!("{}#feedback", path(&line))).into_response(),
        Some(warning) => {
            notice("Your feedback is counted", &format!("But {warning}."), &path(&line)).into_response()
        }
    })
}

async fn investigate_again(
    site: Shared,
    viewer: Viewer,
    Path(id): Path<String>,
    Form(form): Form<Bare>,
) -> Answer {
    let line = site.incident(&id).await?.line;
    let asked = async {
        viewer.check_form(&form.form_token)?;
        Ok(site.oncall.investigate_again(line.id, viewer.who.name()).await?)
    };
    asked.await.map_err(|problem: Problem| problem.back_to(path(&line)))?;
    Ok(Redirect::to(&path(&line)).into_response())
}
