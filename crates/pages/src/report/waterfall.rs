//! One request that shows the fault, span by span. In a long trace, the spans far from the fault are folded.

use std::collections::BTreeSet;

use inquest_core::{
    ExampleSpan, ExampleTrace, Unit,
    format::{clip, quantity},
};
use maud::{Html, html};

use super::chart::percent;

/// In pixels: of one level, and of the deepest span.
const INDENT: f64 = 10.0;
const MAX_INDENT: f64 = 120.0;
/// As many as the style sheet has.
const HUES: usize = 5;
/// A trace of this many spans fits a screen, and is not folded.
const MAX_UNFOLDED: usize = 14;
/// The spans above and after the fault's own that stay in view, and the failed ones elsewhere.
const NEARBY: usize = 2;
const MAX_FAILED: usize = 4;
/// Fewer spans take no more room than a fold.
const MIN_FOLDED: usize = 2;
/// A longer message opens on a click.
const SHORT_MESSAGE: usize = 140;

struct Layout<'t> {
    spans: &'t [ExampleSpan],
    services: BTreeSet<&'t String>,
    /// The index of the span that shows the fault.
    culprit: Option<usize>,
    /// In milliseconds.
    start: f64,
    length: f64,
    indent: f64,
}

/// `suspect` is a service, whose first span stands in where the report marks none.
pub fn waterfall(trace: &ExampleTrace, suspect: Option<&str>) -> Html {
    let layout = Layout::of(&trace.spans, suspect);
    let shown = layout.shown();
    let indexes = Vec::from_iter(0..trace.spans.len());
    html! {
        div.waterfall {
            div.span.ruler aria-hidden="true" {
                span.label { "Span" }
                span.scale { @for part in [0.0, 0.5, 1.0] { span { (time(layout.length * part)) } } }
            }
            ol aria-label="Spans" { @for run in indexes.chunk_by(|a, b| shown.contains(a) == shown.contains(b)) {
                @let rows = html! { @for index in run { (layout.row(*index)) } };
                @if shown.contains(&run[0]) || run.len() < MIN_FOLDED {
                    (rows)
                } @else {
                    li { details id={ "spans-" (run[0]) } { summary.note { (run.len()) " more spans" } ol { (rows) } } }
                }
            } }
        }
        @if trace.omitted > 0 {
            p.note { (trace.omitted) " more spans are left out." }
        }
    }
}

impl<'t> Layout<'t> {
    fn of(spans: &'t [ExampleSpan], suspect: Option<&str>) -> Self {
        let start = spans.iter().map(|span| span.offset_ms).fold(0.0, f64::min);
        let end = spans.iter().map(|span| span.offset_ms + span.duration_ms).fold(0.0, f64::max);
        let deepest = spans.iter().map(|span| span.depth).max().unwrap_or(0);
        let marked = spans.iter().position(|span| span.shows_fault);
        Self {
            spans,
            services: spans.iter().map(|span| &span.service).collect(),
            culprit: marked.or_else(|| spans.iter().position(|span| Some(span.service.as_str()) == suspect)),
            start,
            length: end - start,
            indent: INDENT.min(MAX_INDENT / deepest as f64),
        }
    }

    /// The indexes of the spans that are not folded.
    fn shown(&self) -> BTreeSet<usize> {
        let all = 0..self.spans.len();
        let Some(culprit) = self.culprit.filter(|_| all.len() > MAX_UNFOLDED) else { return all.collect() };
        let parent =
            |child: &usize| (0..*child).rfind(|index| self.spans[*index].depth < self.spans[*child].depth);
        let failed = all.filter(|index| self.spans[*index].error).take(MAX_FAILED);
        let enters_service = |index: &usize| {
            parent(index).is_none_or(|above| self.spans[above].service != self.spans[*index].service)
        };
        let way = std::iter::successors(Some(culprit), &parent);
        let near = way.clone().take(NEARBY + 1).chain(culprit..=culprit + NEARBY);
        way.filter(enters_service).chain(near).chain(failed).collect()
    }

    fn row(&self, index: usize) -> Html {
        let (span, is_culprit) = (&self.spans[index], self.culprit == Some(index));
        let share = |ms: f64| ms / self.length.max(f64::EPSILON) * 100.0;
        let hue = self.services.iter().take_while(|other| ***other != span.service).count() % HUES;
        // An error is passed up unchanged through many spans: show it where it is deepest.
        let is_repeated = self.spans.get(index + 1).is_some_and(|next| next.message == span.message);
        html! {
            li.span.failed[span.error].lit[is_culprit] {
                span.label {
                    svg width=((span.depth as f64 * self.indent).round()) height="1" aria-hidden="true" {}
                    span {
                        b { (span.service) } " " span.operation { (span.name) }
                        @if span.error { span.unseen { ", failed" } }
                        @if is_culprit && span.shows_fault { " " span.chip.bad { "shows the fault" } }
                    }
                }
                svg class={ "bar hue-" (hue) } width="100%" height="12" aria-hidden="true" {
                    rect x=(percent(share(span.offset_ms - self.start).min(99.6)))
                        width=(percent(share(span.duration_ms).max(0.4))) height="12" rx="2" {}
                }
                span.took { (time(span.duration_ms)) }
                @if !span.message.is_empty() && !is_repeated { (message(index, &span.message)) }
            }
        }
    }
}

fn message(index: usize, text: &str) -> Html {
    let short = clip(text, SHORT_MESSAGE);
    html! {
        @if short == text {
            code.message { (text) }
        } @else {
            details.message id={ "message-" (index) } { summary { code { (short) } } pre { (text) } }
        }
    }
}

fn time(ms: f64) -> String {
    quantity((ms * 1000.0).round() / 1000.0, Unit::Milliseconds)
}
