//! The forms: everything that changes something.

use std::sync::Arc;

use axum::{
    Form,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect, Response},
};
use inquest_oncall::ProposalId;
use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    by_hand::{self, Question},
    frame::{Frame, notice},
    hooks::Who,
    parts::path,
    problem::Problem,
    sign_in,
    site::Site,
    viewer::Viewer,
};

const STALE_FORM: &str = "The form is out of date, or came from another site. Go back and try again.";

type Shared = State<Arc<Site>>;
type Answer = Result<Response, Problem>;

/// A form with nothing in it but its token.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Bare {
    form_token: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approve,
    Reject,
}

pub async fn decide(
    site: Shared,
    viewer: Viewer,
    Path((id, proposal, decision)): Path<(String, ProposalId, Decision)>,
    Form(form): Form<Bare>,
) -> Answer {
    let back = path(&site.incident(&id).await?.line);
    let decided = async {
        check_form(&viewer, &form.form_token)?;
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
pub struct Judgement {
    #[serde(default)]
    form_token: String,
    right: bool,
    #[serde(default)]
    note: String,
}

pub async fn feedback(
    site: Shared,
    viewer: Viewer,
    Path(id): Path<String>,
    Form(form): Form<Judgement>,
) -> Answer {
    let line = site.incident(&id).await?.line;
    let recorded = async {
        check_form(&viewer, &form.form_token)?;
        site.oncall.feedback(line.id, form.right, form.note.trim(), viewer.who.name()).await?;
        (site.hooks.keep)(site.incident(&id).await?).await.map_err(|why| {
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

pub async fn investigate_again(
    site: Shared,
    viewer: Viewer,
    Path(id): Path<String>,
    Form(form): Form<Bare>,
) -> Answer {
    let line = site.incident(&id).await?.line;
    let asked = async {
        check_form(&viewer, &form.form_token)?;
        Ok(site.oncall.investigate_again(line.id, viewer.who.name()).await?)
    };
    asked.await.map_err(|problem: Problem| problem.back_to(path(&line)))?;
    Ok(Redirect::to(&path(&line)).into_response())
}

pub async fn by_hand(site: Shared, viewer: Viewer, Form(question): Form<Question>) -> Answer {
    // The form comes back as it was typed.
    let refuse = |status: StatusCode, complaint: &str| {
        let content = by_hand::page(&question, Some(complaint), &viewer);
        (status, Frame { title: "Investigate".into(), viewer: Some(&viewer), version: None, content })
            .into_response()
    };
    if !viewer.has_form_token(&question.form_token) {
        return Ok(refuse(StatusCode::FORBIDDEN, "The form was out of date. Check it, and send it again."));
    }
    let mut alert = match question.alert(Timestamp::now()) {
        Ok(alert) => alert,
        Err(complaint) => return Ok(refuse(StatusCode::BAD_REQUEST, &complaint)),
    };
    (site.hooks.prepare)(&mut alert);
    Ok(match site.oncall.ask(alert, viewer.who.name()).await {
        Ok(id) => Redirect::to(&format!("/incidents/{id}")).into_response(),
        Err(error) => refuse(StatusCode::SERVICE_UNAVAILABLE, &format!("Nothing was started: {error}.")),
    })
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SignIn {
    token: String,
    next: String,
}

pub async fn sign_in(site: Shared, headers: HeaderMap, Form(given): Form<SignIn>) -> Response {
    match site.access.sign_in(given.token.trim(), &headers) {
        Some(cookie) => (cookie, Redirect::to(sign_in::own_page(&given.next))).into_response(),
        None => {
            let form = sign_in::form(&given.next, Some("That is not a reader's or an approver's token."));
            (StatusCode::UNAUTHORIZED, form).into_response()
        }
    }
}

pub async fn sign_out(site: Shared, viewer: Viewer, headers: HeaderMap, Form(form): Form<Bare>) -> Answer {
    check_form(&viewer, &form.form_token)?;
    Ok((site.access.sign_out(&headers), Redirect::to("/")).into_response())
}

fn check_form(viewer: &Viewer, token: &str) -> Result<(), Problem> {
    viewer.has_form_token(token).then_some(()).ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, STALE_FORM))
}
