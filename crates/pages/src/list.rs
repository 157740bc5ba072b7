//! The list of incidents.

use inquest_core::{
    Outcome, Unit,
    format::{clip, date_and_time, quantity},
    wording,
};
use inquest_oncall::{Feedback, FeedbackCount, Filter, Finding, IncidentId, Line, Page, State};
use jiff::Timestamp;
use maud::{Html, html};
use serde::Deserialize;

use crate::{
    checklist::Checklist,
    parts::{activity, health_banners, lapse, path, place, sentence, state, title, tone},
};

/// In characters. The incident's page has all of it.
const MAX_NOTE: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    q: String,
    state: Option<State>,
    before: Option<IncidentId>,
}

impl Asked {
    pub fn filter(&self) -> Filter {
        Filter { search: self.q.clone(), state: self.state, before: self.before, ..Filter::default() }
    }

    fn address(&self, state: Option<State>, before: Option<IncidentId>) -> String {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs((!self.q.is_empty()).then_some(("q", &self.q)));
        query.extend_pairs(state.map(|state| ("state", name(state))));
        query.extend_pairs(before.map(|id| ("before", id.to_string())));
        format!("/?{}", query.finish())
    }
}

fn name(state: State) -> &'static str {
    match state {
        State::Firing => "firing",
        State::Resolved => "resolved",
    }
}

pub fn page(
    asked: &Asked,
    page: &Page,
    judged: FeedbackCount,
    checklist: &Checklist,
    now: Timestamp,
) -> Html {
    html! {
        div.heading {
            h1 { "Incidents" }
            form.search role="search" action="/" {
                @if let Some(state) = asked.state { input type="hidden" name="state" value=(name(state)); }
                input #search type="search" name="q" value=(asked.q) aria-label="Search incidents"
                    placeholder="Search by alert, service or cause";
            }
        }
        div #incidents .stack data-live {
            (health_banners(checklist.health))
            @if page.lines.is_empty() && asked.filter() == Filter::default() {
                p { "No incidents yet. Inquest needs telemetry and alerts; the rest is optional." }
                (checklist.items())
            } @else {
                (listing(asked, page, judged, now))
            }
            p.note { "Embedded store: " (checklist.setup.store_reach) "." }
        }
    }
}

fn listing(asked: &Asked, page: &Page, judged: FeedbackCount, now: Timestamp) -> Html {
    html! {
        div.heading {
            nav.tabs aria-label="State" {
                @for (label, state) in [("All", None), ("Firing", Some(State::Firing)), ("Resolved", Some(State::Resolved))] {
                    a id={ "tab-" (label) } href=(asked.address(state, None))
                        aria-current=[(state == asked.state).then_some("page")] { (label) }
                }
            }
            @if judged.right + judged.wrong > 0 {
                p.note { "Reports judged by people: " a #judged href="/accuracy" { (judged.right) " right, " (judged.wrong) " wrong" } }
            }
        }
        @if page.lines.is_empty() {
            p.card.empty { "No incident matches." }
        } @else {
            ul.card.incidents { @for line in &page.lines { li { (row(line, page.feedback.get(&line.id), now)) } } }
        }
        @if page.next.is_some() {
            p { a #older .button href=(asked.address(asked.state, page.next)) { "Older incidents" } }
        }
    }
}

fn row(line: &Line, feedback: Option<&Feedback>, now: Timestamp) -> Html {
    html! {
        a id={ "incident-" (line.id) } href=(path(line)) {
            span { (state(line)) }
            span {
                b { (title(line)) }
                span.note {
                    time title=(date_and_time(line.started_at)) { (lapse(now.duration_since(line.started_at))) " ago" }
                    @let place = place(line);
                    @if !place.is_empty() { " · " (place) }
                    @if line.alert_count > 1 { " · " (line.alert_count) " alerts" }
                }
            }
            span { @match (&line.finding, feedback.filter(|feedback| !feedback.right)) {
                (Some(found), Some(wrong)) => {
                    s.soft { (headline(found)) }
                    @if !wrong.note.is_empty() { span.note { "It really was: " b { (clip(&wrong.note, MAX_NOTE)) } } }
                }
                (Some(found), None) => {
                    (headline(found))
                    span.note { (sentence(&found.summary)) @if found.late { " " (wording::LATE) } }
                }
                (None, _) => span.note { "No report yet" },
            } }
            span.badges { (activity(line)) (standing(line, feedback)) }
        }
    }
}

/// How far the report can be trusted: by what a person said or, until then, by its audit.
fn standing(line: &Line, feedback: Option<&Feedback>) -> Html {
    let audited = line.finding.as_ref().filter(|found| found.outcome != Outcome::CannotMeasure);
    html! {
        @if line.still_to_do().is_some() { span.chip.warn { "Rotate the secret" } }
        @match (feedback, audited) {
            (Some(feedback), _) if feedback.right => span.chip.good { "Marked right" },
            (Some(_), _) => span.chip.bad { "Marked wrong" },
            (None, Some(found)) if found.groundedness >= 1.0 => span.chip.good { "Audit passed" },
            (None, Some(found)) => span.chip.warn { (quantity(found.groundedness, Unit::Share)) " of claims hold" },
            (None, None) => {}
        }
    }
}

fn headline(finding: &Finding) -> Html {
    html! {
        @match &finding.cause {
            _ if finding.disputed => b.toned.warn { "Disputed" },
            Some(cause) => { b { (wording::entity(&cause.entity)) } ": " (wording::kind(cause.kind)) span.soft { ", " (wording::confidence(finding.confidence)) } }
            None => b class={ "toned " (tone(finding.outcome)) } { (wording::outcome(finding.outcome)) },
        }
    }
}
