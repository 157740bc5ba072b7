//! The suspects with their chances and reasons, other trouble, and what a person can do next.

use inquest_core::{Report, Suspect, wording};
use maud::{Html, html};

use crate::parts::{card, sentence};

pub fn ranking(report: &Report) -> Html {
    let aside = if report.cause().is_some() { "likeliest first" } else { "likeliest first; none is proven" };
    html! { @if !report.suspects.is_empty() { (card("Suspects", aside, list(&report.suspects, wording::likelihood))) } }
}

pub fn also_happening(report: &Report) -> Html {
    html! {
        @if !report.also_happening.is_empty() {
            (card(wording::ALSO_HAPPENING, "not tied to this alert", list(&report.also_happening, |_| None)))
        }
    }
}

pub fn next_steps(report: &Report) -> Html {
    html! {
        @if !report.next_steps.is_empty() {
            (card("Next steps", "for you: Inquest runs none of them", html! {
                ol.items { @for step in &report.next_steps {
                    li { (sentence(&step.text)) @if let Some(command) = &step.command { pre { (command) } } }
                } }
            }))
        }
    }
}

fn list(suspects: &[Suspect], chip: fn(&Suspect) -> Option<String>) -> Html {
    html! {
        ol.items.suspects { @for suspect in suspects {
            li {
                p { b { (sentence(&wording::suspect(suspect))) } @if let Some(chip) = chip(suspect) { span.chip { (chip) } } }
                @if !suspect.reasons.is_empty() {
                    ul.reasons { @for reason in &suspect.reasons { li { (sentence(reason)) } } }
                }
            }
        } }
    }
}
