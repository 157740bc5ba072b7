//! What every page has around it, and the small pieces that several share.

use axum::{
    http::StatusCode,
    response::{self, IntoResponse, Response},
};
use inquest_core::{Outcome, format::clip, wording};
use inquest_oncall::{Activity, Line, Refusal, State, Unavailable};
use jiff::{SignedDuration, Timestamp};
use maud::{DOCTYPE, Html, html};

use crate::{Who, access::Viewer};

pub struct Frame<'a> {
    pub title: String,
    pub viewer: Option<&'a Viewer>,
    /// Set on a page that keeps itself current.
    pub version: Option<String>,
    pub content: Html,
}

impl IntoResponse for Frame<'_> {
    fn into_response(self) -> Response {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · Inquest" }
                    link rel="icon" href="/assets/icon.svg";
                    link rel="stylesheet" href="/assets/style.css";
                    script src="/assets/live.js" defer {}
                }
                body data-version=[self.version] {
                    header.top { div {
                        a.skip href="#main" { "Skip to content" }
                        a.brand href="/" { img src="/assets/icon.svg" width="26" height="26" alt=""; "Inquest" }
                        @if let Some(viewer) = self.viewer { (account(viewer)) }
                    } }
                    p #stale .banner.warn role="alert" hidden { b { "This page is not updating. " } span {} }
                    main #main { (self.content) }
                }
            }
        };
        response::Html(page.into_string()).into_response()
    }
}

fn account(viewer: &Viewer) -> Html {
    html! {
        @if let Who::Approver(name) = &viewer.who { span.note { (name) } }
        @if viewer.signed_in {
            form method="post" action="/logout" { (viewer.form_field()) button { "Sign out" } }
        } @else {
            a.button href="/login" { "Sign in" }
        }
    }
}

/// Why a request came to nothing, as a page.
pub struct Problem {
    status: StatusCode,
    text: String,
    back: String,
}

impl Problem {
    pub fn new(status: StatusCode, text: impl Into<String>) -> Self {
        Self { status, text: text.into(), back: "/".into() }
    }

    pub fn back_to(self, back: String) -> Self {
        Self { back, ..self }
    }
}

impl From<Unavailable> for Problem {
    fn from(error: Unavailable) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("Incidents cannot be read: {error}."))
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::NotFound => StatusCode::NOT_FOUND,
            Refusal::NotAllowed => StatusCode::FORBIDDEN,
            Refusal::TooLong => StatusCode::BAD_REQUEST,
            Refusal::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Refusal::AlreadyDecided
            | Refusal::Expired
            | Refusal::Resolved
            | Refusal::Withdrawn
            | Refusal::Pinned => StatusCode::CONFLICT,
        };
        Self::new(status, format!("Nothing was done: {refusal}."))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, notice("That did not work", &self.text, &self.back)).into_response()
    }
}

/// A page that says one thing, and leads back.
pub fn notice(title: &str, text: &str, back: &str) -> Frame<'static> {
    let content =
        html! { section.card.narrow { h1 { (title) } p { (text) } a.button href=(back) { "Go back" } } };
    Frame { title: title.into(), viewer: None, version: None, content }
}

pub fn card(title: &str, aside: &str, body: Html) -> Html {
    html! { section.card { header { h2 { (title) } @if !aside.is_empty() { span.note { (aside) } } } (body) } }
}

/// What stands between backticks came from telemetry, and is shown as code.
pub fn sentence(text: &str) -> Html {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 0 { (part) } @else { code { (part) } }
        }
    }
}

/// An alert's name can be a paragraph. The list of its alerts has all of it.
pub fn title(line: &Line) -> String {
    clip(&line.title, 120)
}

pub fn path(line: &Line) -> String {
    format!("/incidents/{}", line.id)
}

pub fn state(line: &Line) -> Html {
    match line.state {
        State::Firing => html! { span.chip.dot.bad { "Firing" } },
        State::Resolved => html! { span.chip.dot.good { "Resolved" } },
    }
}

pub fn activity(line: &Line) -> Html {
    let (tone, words) = match line.activity {
        Activity::Idle => return html! {},
        Activity::Queued => ("busy", "Queued"),
        Activity::Investigating => ("busy", "Investigating"),
        Activity::LookingAgain => ("busy", "Looking again"),
        Activity::AwaitingApproval => ("warn", "Awaiting approval"),
        Activity::Acting => ("busy", "Running the fix"),
        Activity::Verifying => ("busy", "Measuring recovery"),
    };
    html! { span class={ "chip dot " (tone) } { (words) } }
}

pub fn tone(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::CauseFound => "bad",
        Outcome::Inconclusive | Outcome::CannotMeasure => "warn",
        Outcome::NoAnomaly => "good",
    }
}

/// The incident's entity, environment, cluster and namespace, as far as it has them.
pub fn place(line: &Line) -> String {
    let entity = line.entity.as_ref().map(wording::entity);
    let parts = [&entity, &line.scope.environment, &line.scope.cluster, &line.scope.namespace];
    parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" · ")
}

pub fn date_and_time(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// Roughly: `45 s`, `12 min`, `3 h`.
pub fn lapse(span: SignedDuration) -> String {
    match span.as_secs().max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
