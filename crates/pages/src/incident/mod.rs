//! An incident's page: the answer and the fix on the first screen, and below them everything that they rest on.

mod answer;
mod forms;
mod record;

use inquest_core::{Asked, Evidence, Query, Report, Role, format::date_and_time, wording};
use inquest_oncall::{Health, Incident, Line};
use jiff::Timestamp;
use maud::{Html, html};

use crate::{
    parts::{activity, card, health_banners, lapse, path, place, state, title},
    report::{
        claims,
        evidence::{self, Rows},
        map::map,
        suspects,
        waterfall::waterfall,
    },
    timeline::timeline,
    viewer::Viewer,
};

/// Each `data-live` region is replaced by itself when it changes, so news in one does not disturb the others.
/// `may_decide` is whether the viewer may approve or reject the open proposal.
pub fn page(incident: &Incident, viewer: &Viewer, may_decide: bool, health: &Health, now: Timestamp) -> Html {
    let events = timeline(incident);
    let report = incident.report.as_deref();
    html! {
        div #health .stack data-live { (health_banners(health)) }
        div #heading .heading data-live { (heading(incident, viewer, now)) }
        div #answer .stack data-live { (answer::answer(incident, &events)) }
        div #fixes .stack data-live { (forms::fixes(incident, viewer, may_decide)) }
        div.columns {
            div #proof .stack data-live { @if let Some(report) = report { (proof(report, &path(&incident.line))) } }
            div.stack {
                div #limits .stack data-live { @if let Some(report) = report { (record::limits(report)) } }
                div #feedback .stack data-live { @if report.is_some() { (forms::feedback(incident, viewer)) } }
                div #record .stack data-live { (record::record(incident, &events)) }
            }
        }
    }
}

fn heading(incident: &Incident, viewer: &Viewer, now: Timestamp) -> Html {
    let line = &incident.line;
    let lasted = lapse(line.resolved_at.unwrap_or(now).duration_since(line.started_at));
    html! {
        div {
            div.row-of { h1 { (title(line)) } (state(line)) (activity(line)) }
            p.facts {
                span { "Incident " (line.id) }
                @let place = place(line);
                @if !place.is_empty() { span { (place) } }
                time { (date_and_time(line.started_at)) }
                span { @match (&line.asked_by, line.resolved_at) {
                    (Some(by), _) => { "asked by " (by) }
                    (None, Some(_)) => { "lasted " (lasted) }
                    (None, None) => { "firing for " (lasted) }
                } }
                @if line.reopenings > 0 { span { "reopened " (line.reopenings) "×" } }
            }
        }
        div.row-of.exports {
            (forms::investigate_again(incident, viewer))
            a #postmortem .button href={ (path(line)) "/postmortem.md" } { "Postmortem" }
            @if incident.report.is_some() { a #json .button href={ (path(line)) "/report.json" } { "Report JSON" } }
        }
    }
}

fn proof(report: &Report, path: &str) -> Html {
    let suspect =
        report.suspects.first().map(|suspect| suspect.service.as_deref().unwrap_or(&suspect.entity.name));
    let claims_card = |title, aside: &str, roles: &[Role]| {
        html! {
            @if report.claims.iter().any(|claim| roles.contains(&claim.role)) {
                (card(title, aside, html! { div.claims { (claims::claims(report, roles, path)) } }))
            }
        }
    };
    html! {
        (suspects::next_steps(report))
        (suspects::ranking(report))
        (suspects::also_happening(report))
        @if let Some(map) = map(report) {
            (card("Service map", "calls in a sample of traces since the onset", map))
        }
        (claims_card("Claims", &wording::badge(report), &[Role::Symptom, Role::Cause, Role::Impact]))
        @if let Some(trace) = &report.example {
            div #example { (card("A request that shows it", &format!("trace {}", trace.id), waterfall(trace, suspect))) }
        }
        (claims_card("Ruled out", "", &[Role::RuledOut]))
        @if !report.evidence.is_empty() {
            details #evidence .card {
                summary { b { "All evidence" } " " span.note { (report.evidence.len()) " results" } }
                ul.items { @for one in &report.evidence { li { (evidence::line(one, path)) } } }
            }
        }
    }
}

pub fn evidence_page(line: &Line, report: &Report, found: &Evidence) -> Html {
    let (path, cited) = (path(line), claims::cited(&report.claims));
    let is_derived =
        |one: &&Evidence| matches!(&one.query, Asked::Derived { from, .. } if from.contains(&found.id));
    let mut derived = report.evidence.iter().filter(is_derived).peekable();
    html! {
        div.heading {
            div {
                h1 { "Evidence " (found.id) }
                p.facts { a href=(path) { "Incident " (line.id) ": " (title(line)) } }
            }
        }
        section.card {
            (evidence::evidence(found, &cited, &path, Rows::All))
            @if report.example.is_some() && matches!(found.query, Asked::Query(Query::Traces(_))) {
                p { a href={ (path) "#example" } { "See one of the sampled requests" } }
            }
            @if derived.peek().is_some() { h2 { "Worked out from " (found.id) } }
            @for one in derived { (evidence::evidence(one, &cited, &path, Rows::Cited)) }
            p.note { "Marked cells are those that a claim rests on. Evidence is numbered anew with each report." }
        }
    }
}
