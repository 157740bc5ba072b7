//! One request that shows the fault, span by span.

use std::collections::BTreeSet;

use inquest_core::{ExampleTrace, Unit, format::quantity};
use maud::{Html, html};

use super::chart::percent;

/// In pixels.
const INDENT: usize = 10;
const MAX_INDENT: usize = 14;
/// As many as the style sheet has.
const HUES: usize = 5;

pub fn waterfall(trace: &ExampleTrace, suspect: Option<&str>) -> Html {
    let start = trace.spans.iter().map(|span| span.offset_ms).fold(0.0, f64::min);
    let end = trace.spans.iter().map(|span| span.offset_ms + span.duration_ms).fold(0.0, f64::max);
    let share = |ms: f64| ms / (end - start).max(f64::EPSILON) * 100.0;
    let time = |ms: f64| quantity((ms * 1000.0).round() / 1000.0, Unit::Milliseconds);
    let services: BTreeSet<_> = trace.spans.iter().map(|span| &span.service).collect();
    let hue = |service: &String| services.iter().take_while(|other| **other != service).count() % HUES;
    html! {
        div.waterfall {
            div.span.ruler aria-hidden="true" {
                span { "Span" }
                span.scale { @for part in [0.0, 0.5, 1.0] { span { (time((end - start) * part)) } } }
            }
            ol tabindex="0" aria-label="Spans" {
                @for (index, span) in trace.spans.iter().enumerate() {
                    li.span.failed[span.error].lit[Some(span.service.as_str()) == suspect] {
                        span.label title={ (span.service) " " (span.name) } {
                            svg width=(span.depth.min(MAX_INDENT) * INDENT) height="1" aria-hidden="true" {}
                            b { (span.service) }
                            span { (span.name) }
                            @if span.error { span.unseen { ", failed" } }
                        }
                        svg class={ "bar hue-" (hue(&span.service)) } width="100%" height="12" aria-hidden="true" {
                            rect x=(percent(share(span.offset_ms - start).min(99.6)))
                                width=(percent(share(span.duration_ms).max(0.4))) height="12" rx="2" {}
                        }
                        span.took { (time(span.duration_ms)) }
                        // An error is passed up unchanged through many spans: show it where it is deepest.
                        @let repeated = trace.spans.get(index + 1).is_some_and(|next| next.message == span.message);
                        @if !span.message.is_empty() && !repeated { code.message { (span.message) } }
                    }
                }
            }
        }
        @if trace.omitted > 0 {
            p.note { (trace.omitted) " more spans are left out." }
        }
    }
}
