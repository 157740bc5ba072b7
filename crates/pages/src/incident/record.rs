//! The side column: the report's limits, and the record of what arrived, what was spent and who was told.

use inquest_core::{
    Report, Unit,
    format::{clock, quantity},
    wording,
};
use inquest_oncall::{Delivery, GroupedAlert, Incident, NoteKind, Receipt};
use maud::{Html, html};

use crate::{
    parts::{card, path, sentence},
    report::evidence::link,
    timeline::Event,
};

/// The API lists them all.
const MAX_ALERTS: usize = 20;

pub fn limits(report: &Report) -> Html {
    html! {
        @if !report.gaps.is_empty() {
            (card("What could not be seen", "", html! {
                ul.items { @for gap in &report.gaps { li { (sentence(gap)) } } }
            }))
        }
    }
}

pub fn record(incident: &Incident, events: &[Event]) -> Html {
    let is_alerted = incident.line.asked_by.is_none();
    let date = |event: &Event| event.at.strftime("%A, %Y-%m-%d").to_string();
    html! {
        (card("Timeline", "UTC", html! {
            @for day in events.chunk_by(|a, b| date(a) == date(b)) {
                h3.day { (date(&day[0])) }
                ol.timeline { @for event in day {
                    li class=(event.kind.name()) { time { (event.at.strftime("%H:%M:%S")) } span { (sentence(&event.text)) } }
                } }
            }
        }))
        @if is_alerted { (alerts(incident)) }
        @if let Some(report) = &incident.report { (card("Investigation", "", investigation(report, &path(&incident.line)))) }
        @if is_alerted {
            (card("Delivery", "", html! {
                @if incident.receipts.is_empty() { p.note { "No message has been sent." } }
                @else { ul.items { @for one in &incident.receipts { li { (receipt(one)) } } } }
                p.note { "Route: " (incident.route) }
            }))
        }
    }
}

fn alerts(incident: &Incident) -> Html {
    let unlisted = (incident.line.alert_count as usize).saturating_sub(incident.alerts.len().min(MAX_ALERTS));
    let body = html! {
        ul.items { @for (index, one) in incident.alerts.iter().take(MAX_ALERTS).enumerate() { li { (alert(index, one)) } } }
        @if unlisted > 0 { p.note { "And " (unlisted) " more." } }
    };
    card("Alerts", &format!("{} of {} firing", incident.line.firing_count, incident.line.alert_count), body)
}

fn alert(index: usize, grouped: &GroupedAlert) -> Html {
    let alert = &grouped.alert;
    html! {
        details id={ "alert-" (index + 1) } {
            summary { b { (alert.name) } " " (alert.entities.first().map(wording::entity).unwrap_or_default()) span.note { (grouped.grouping) } }
            dl.pairs { @for (name, value) in alert.labels.iter().chain(&alert.annotations) { dt { (name) } dd { (value) } } }
            @if let Some(expression) = &alert.expression { pre { (expression) } }
        }
    }
}

fn investigation(report: &Report, path: &str) -> Html {
    let usage = &report.usage;
    let time = |ms: u64| quantity(ms as f64, Unit::Milliseconds);
    let tokens = |input: u64, output: u64| {
        format!("{} in, {} out", quantity(input as f64, Unit::Count), quantity(output as f64, Unit::Count))
    };
    html! {
        dl.pairs {
            dt { "Window" } dd { (report.window.start.strftime("%H:%M:%S")) " to " (clock(report.window.end)) }
            dt { "Took" } dd { (time(usage.elapsed_ms)) }
            dt { "Queries" } dd { (usage.queries) @if usage.timeouts > 0 { ", " (usage.timeouts) " timed out" } }
            dt { "Model" } dd { (usage.model.as_deref().unwrap_or("none: code alone")) }
            @if usage.model.is_some() { dt { "Tokens" } dd { (tokens(usage.input_tokens, usage.output_tokens)) } }
            @if let Some(cost) = usage.cost { dt { "Cost" } dd { (quantity(cost, Unit::Plain)) } }
        }
        @if !usage.steps.is_empty() {
            ol.items aria-label="The model's steps" { @for (index, step) in usage.steps.iter().enumerate() {
                li {
                    (index + 1) ". " b { (step.purpose) }
                    @for evidence in step.evidence.iter().filter_map(|id| report.evidence(*id)) { " " (link(evidence.id, path)) }
                    span.note { (time(step.took_ms)) ", tokens " (tokens(step.input_tokens, step.output_tokens)) }
                }
            } }
        }
        @if let Some(head) = &report.ledger_head { p.note { "Ledger head " code { (head) } } }
    }
}

fn receipt(receipt: &Receipt) -> Html {
    let (tone, state) = match receipt.state {
        Delivery::Waiting => ("busy", "waiting"),
        Delivery::Confirmed => ("good", "confirmed"),
        Delivery::Unverified => ("calm", "unverified"),
        Delivery::Mismatch => ("warn", "mismatch"),
        Delivery::Refused => ("bad", "refused"),
        Delivery::Failed => ("bad", "failed"),
    };
    let what = match receipt.note {
        None => "Report",
        Some(NoteKind::Conclusion) => "Conclusion",
        Some(NoteKind::Proposal) => "Proposal",
        Some(NoteKind::Reminder) => "Reminder",
        Some(NoteKind::Action) => "Action",
        Some(NoteKind::Recovery) => "Recovery",
        Some(NoteKind::Resolved) => "Resolution",
        Some(NoteKind::Reopened) => "Reopening",
    };
    html! {
        span class={ "chip " (tone) } { (state) } " " (what) " to " (receipt.to)
        span.note {
            (clock(receipt.at))
            @if receipt.attempts > 1 { ", " (receipt.attempts) " attempts" }
            @if !receipt.detail.is_empty() { ": " (receipt.detail) }
        }
    }
}
