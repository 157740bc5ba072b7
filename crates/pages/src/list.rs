//! The list of incidents.

use inquest_core::{Outcome, Unit, format::quantity, wording};
use inquest_oncall::{Condition, FeedbackCount, Filter, Finding, Health, IncidentId, Line, Page, State};
use jiff::Timestamp;
use maud::{Html, html};
use serde::Deserialize;

use crate::frame::{activity, date_and_time, lapse, path, place, sentence, state, title, tone};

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
    health: &Health,
    store_reach: &str,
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
            @for (dependency, condition) in &health.dependencies {
                @if let Condition::Unable(why) = condition {
                    p.banner.warn { b { (dependency) " is not working: " } (why) }
                }
            }
            div.heading {
                nav.tabs aria-label="State" {
                    @for (label, state) in [("All", None), ("Firing", Some(State::Firing)), ("Resolved", Some(State::Resolved))] {
                        a id={ "tab-" (label) } href=(asked.address(state, None))
                            aria-current=[(state == asked.state).then_some("page")] { (label) }
                    }
                }
                @if judged.right + judged.wrong > 0 {
                    p.note { "Reports judged by people: " b { (judged.right) " right" } ", " b { (judged.wrong) " wrong" } }
                }
            }
            @if !page.lines.is_empty() {
                ul.card.incidents { @for line in &page.lines { li { (row(line, now)) } } }
            } @else if asked.filter() == Filter::default() {
                p.card.empty { "No incidents yet. Send alerts to " code { "/webhook" } " and they will appear here." }
            } @else {
                p.card.empty { "No incident matches." }
            }
            @if page.next.is_some() {
                p { a #older .button href=(asked.address(asked.state, page.next)) { "Older incidents" } }
            }
            p.note { "Embedded store: " (store_reach) "." }
        }
    }
}

fn row(line: &Line, now: Timestamp) -> Html {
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
            span { @match &line.finding {
                Some(found) => (finding(found)),
                None => span.note { "No report yet" },
            } }
            span.badges {
                (activity(line))
                @match line.finding.as_ref().filter(|found| found.outcome != Outcome::CannotMeasure) {
                    Some(found) if found.groundedness >= 1.0 => span.chip.good { "Audit passed" },
                    Some(found) => span.chip.warn { (quantity(found.groundedness, Unit::Share)) " of claims hold" },
                    None => {}
                }
            }
        }
    }
}

fn finding(finding: &Finding) -> Html {
    html! {
        @match &finding.cause {
            _ if finding.disputed => b.toned.warn { "Disputed" },
            Some(cause) => { b { (wording::entity(&cause.entity)) } ": " (wording::kind(cause.kind)) span.soft { ", " (wording::confidence(finding.confidence)) } }
            None => b class={ "toned " (tone(finding.outcome)) } { (wording::outcome(finding.outcome)) },
        }
        span.note { (sentence(&finding.summary)) @if finding.late { " " (wording::LATE) } }
    }
}
