//! The first screen: the cause, how far to trust it, its impact, and the chart.

use inquest_core::{
    Claim, Confidence, Hop, Impact, Outcome, Report, Role, Symptom, Unit, Verdict,
    format::{date_and_time, level, quantity},
    wording,
};
use inquest_oncall::Incident;
use maud::{Html, html};

use crate::{
    parts::{sentence, tone},
    report::chart::chart,
    timeline::{Event, Kind},
};

pub fn answer(incident: &Incident, events: &[Event]) -> Html {
    let Some(report) = &incident.report else {
        return html! {
            section.card.hero { div {
                p.outcome.busy { "No report yet" }
                h2.headline { "Reading the telemetry" }
                p.note { "The answer will appear here." }
            } }
        };
    };
    let chart = report.symptom.as_ref().and_then(|symptom| symptom_chart(incident, symptom, events));
    html! {
        @if incident.line.finding.as_ref().is_some_and(|finding| finding.late) {
            p.banner.warn { b { "Late. " } (wording::LATE) }
        }
        @if let Some(feedback) = incident.feedback.as_ref().filter(|feedback| !feedback.right) {
            p.banner.bad { b { "Marked wrong by " (feedback.by) ". " } (feedback.note) }
        }
        @if let Some(rest) = incident.line.still_to_do() { p.banner.warn { b { "Still to do. " } (rest) } }
        section.card.hero {
            div {
                (conclusion(report))
                (symptom_claim(report))
                @if let (Some(symptom), None) = (&report.symptom, &chart) { p.soft { (wording::symptom(symptom)) } }
                (impact(&report.impact))
            }
            @if let Some(chart) = chart { div { (chart) } }
        }
    }
}

fn conclusion(report: &Report) -> Html {
    html! {
        @if report.disputed {
            p.outcome.warn { "Disputed" }
            h2.headline { "Two conclusions" }
            p.summary { (sentence(&report.summary)) " " (wording::DISPUTED) }
            ul.sides { @for (author, suspect) in wording::sides(report) {
                li { span.note { (author) } (sentence(&wording::suspect(suspect))) }
            } }
        } @else {
            p class={ "outcome " (tone(report.outcome)) } { (wording::outcome(report.outcome)) }
            h2.headline { @match (report.cause(), report.outcome) {
                (Some(cause), _) => { (wording::entity(&cause.entity)) span { ": " (wording::kind(cause.kind)) } }
                (None, Outcome::NoAnomaly) => "Nothing unusual was measured",
                (None, Outcome::CannotMeasure) => "Inquest could not see",
                (None, Outcome::Inconclusive | Outcome::CauseFound) => "No cause is proven",
            } }
            p.summary { (sentence(&report.summary)) }
            (chain(&report.chain))
            @if report.outcome == Outcome::CannotMeasure { p.soft { (sentence(&report.gaps.join("; "))) } }
            @if let Some(cause) = report.cause().filter(|cause| !report.summary.replace('`', "").contains(&cause.detail)) {
                p.detail { (sentence(&cause.detail)) }
            }
        }
        div.row-of {
            @if report.cause().is_some() && !report.disputed {
                span.chip.good[report.confidence == Confidence::High].warn[report.confidence == Confidence::Low] {
                    (wording::trust(report))
                }
            }
            @let is_sound = report.groundedness >= 1.0 && !report.claims.is_empty();
            span.chip.good[is_sound].warn[!is_sound] { (wording::badge(report)) }
            @if !report.gaps.is_empty() {
                a.chip.warn href="#limits" { (report.gaps.len()) " blind spot" @if report.gaps.len() > 1 { "s" } }
            }
        }
    }
}

fn chain(hops: &[Hop]) -> Html {
    html! {
        @if !hops.is_empty() {
            ol.chain aria-label="From the cause to the alert" { @for hop in hops {
                li { span { b { (wording::entity(&hop.entity)) } " " (hop.trouble) } }
            } }
        }
    }
}

/// The first is the one that gives the chart's figures.
fn symptom_claim(report: &Report) -> Html {
    let is_symptom = |claim: &&Claim| claim.role == Role::Symptom && claim.verdict == Verdict::Supported;
    html! { @if let Some(claim) = report.claims.iter().find(is_symptom) { p.soft { (sentence(&claim.text)) } } }
}

fn impact(impact: &Impact) -> Html {
    let count =
        |number: Option<u64>| number.filter(|number| *number > 0).map(|n| quantity(n as f64, Unit::Count));
    let bounded =
        |figure: Option<String>| figure.map(|it| if impact.is_lower_bound { format!("≥ {it}") } else { it });
    // Sums in several currencies take a line of their own.
    let (money, sums) = match impact.money {
        Some(_) => (bounded(wording::money(impact)), None),
        None => (None, bounded(wording::money(impact))),
    };
    let figures = [
        ("failed", count(impact.failed_requests)),
        ("slow", count(impact.slow_requests)),
        ("users", bounded(count(impact.users))),
        ("tenants", bounded(count(impact.tenants))),
        ("in value", money),
    ];
    html! {
        @if wording::impact(impact).is_some() {
            div.impact {
                p.note {
                    "Impact"
                    @if let Some(at) = impact.as_of { " as of " (date_and_time(at)) }
                    @if let Some(all) = count(impact.requests) { ", among " (all) " observed requests" }
                }
                dl { @for (name, figure) in figures { @if let Some(figure) = figure { div { dt { (name) } dd { (figure) } } } } }
                @if let Some(sums) = sums { p.note { "In value: " (sums) } }
            }
        }
    }
}

/// Nothing where there is no line to draw, as for a cluster that has been read once.
fn symptom_chart(incident: &Incident, symptom: &Symptom, events: &[Event]) -> Option<Html> {
    let mut points = symptom.points.clone();
    let recoveries = incident.proposals.iter().filter_map(|proposal| proposal.recovery.as_ref());
    // A later report may chart another symptom than the one that an earlier fix was measured by.
    for recovery in recoveries.filter(|recovery| recovery.title == symptom.title) {
        let last = points.last().map(|point| point.0);
        points.extend(recovery.points.iter().filter(|point| Some(point.0) > last));
    }
    let [(first, _), .., (last, _)] = points[..] else { return None };
    let first_alert = events.iter().position(|event| event.kind == Kind::Alert);
    let is_marked = |(index, event): &(usize, &Event)| match event.kind {
        Kind::Change | Kind::Onset | Kind::Fix => true,
        // Long after the last point, it would squeeze the line into a corner.
        Kind::Resolved => event.at.duration_since(last) < last.duration_since(first),
        Kind::Alert => Some(*index) == first_alert,
        Kind::Step | Kind::Recovered => false,
    };
    let mut markers: Vec<_> = events.iter().enumerate().filter(is_marked).map(|(_, event)| event).collect();
    markers.sort_by_key(|marker| marker.at);
    let level = |value| level(value, symptom.unit);
    Some(html! {
        header {
            h2 { (wording::entity(&symptom.entity)) ": " (symptom.title) }
            span.note { @if let Some(normal) = symptom.normal { (level(normal)) " → " } b { (level(symptom.during)) } }
        }
        (chart(symptom, &points, &markers))
    })
}
