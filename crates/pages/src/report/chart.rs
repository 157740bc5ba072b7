//! The symptom over time, with its normal level, its rule's threshold and the moments that matter.
//!
//! Horizontal positions are percentages, so the chart fits any width with no script and its text keeps its size.

use inquest_core::{
    Symptom,
    format::{clock, level},
};
use jiff::Timestamp;
use maud::{Html, html};

use super::axis::Axis;
use crate::{
    parts::sentence,
    timeline::{Event, Kind},
};

/// Vertical measures, in pixels.
const PLOT: f64 = 170.0;
const AXIS: f64 = 24.0;
const FLAG_ROW: f64 = 14.0;
/// The share of a phone's chart that one flag covers, in percent.
const FLAG_WIDTH: f64 = 16.0;
const MAX_TIME_TICKS: i64 = 7;
/// The line breaks where points lie this many usual steps apart: nothing was measured there.
const BREAK_STEPS: i64 = 3;

type Point = (Timestamp, f64);

/// `points` and `markers` are in time order.
pub fn chart(symptom: &Symptom, points: &[Point], markers: &[&Event]) -> Html {
    let Some(mut frame) = Frame::around(symptom, points, markers) else {
        return html! { p.empty { "There are no points to draw." } };
    };
    let flags = flags(&frame, markers);
    frame.top = FLAG_ROW * flags.iter().map(|(_, row)| row + 1).max().unwrap_or(0) as f64 + 8.0;
    let floor = frame.top + PLOT;
    let value = |value| level(value, symptom.unit);
    html! {
        div.chart {
            svg width="100%" height=(floor + AXIS) role="img"
                aria-label={ (symptom.title) " of " (symptom.entity.name) " over time" } {
                @if let Some(onset) = markers.iter().find(|marker| marker.kind == Kind::Onset) {
                    @let last = |kind| markers.iter().rfind(|marker| marker.kind == kind);
                    @let end = last(Kind::Fix).or(last(Kind::Resolved));
                    @let (from, to) = (frame.x(onset.at), end.map_or(100.0, |end| frame.x(end.at)));
                    rect.during x=(percent(from)) width=(percent((to - from).max(0.0))) y=(frame.top) height=(PLOT) {}
                }
                @for (height, label) in frame.axis.lines() {
                    @let y = frame.y_at(height);
                    line.grid x1="0" x2="100%" y1=(y) y2=(y) {}
                    text.tick x="-8" y=(y) dy="4" text-anchor="end" { (label) }
                }
                @for (index, (at, label)) in frame.times().enumerate() {
                    text.tick.optional[index % 2 == 1] x=(percent(frame.x(at))) y=(floor + 18.0) text-anchor="middle" {
                        (label)
                    }
                }
                (lines(&frame, points, widest_usual_step(points)))
                @if let Some(normal) = symptom.normal {
                    line.normal x1="0" x2="100%" y1=(frame.y(normal)) y2=(frame.y(normal)) {}
                }
                @if let Some(limit) = symptom.limit {
                    line.threshold x1="0" x2="100%" y1=(frame.y(limit)) y2=(frame.y(limit)) {}
                }
                @for marker in markers {
                    @let x = percent(frame.x(marker.at));
                    line class={ "marker " (marker.kind.name()) } x1=(x) x2=(x) y1=(frame.top) y2=(floor) {}
                }
                @for &(marker, row) in &flags {
                    @let (x, y) = (frame.x(marker.at), frame.top - 6.0 - FLAG_ROW * row as f64);
                    g class=(marker.kind.name()) {
                        line.marker x1=(percent(x)) x2=(percent(x)) y1=(y - 9.0) y2=(frame.top) {}
                        text.flag x=(percent(x)) y=(y) dx="-5" text-anchor="end" { (marker.kind.name()) }
                    }
                }
                @for (index, &(at, level)) in points.iter().enumerate() {
                    @let x = frame.x(at);
                    @let from = index.checked_sub(1).map_or(0.0, |last| x.midpoint(frame.x(points[last].0)));
                    @let to = points.get(index + 1).map_or(100.0, |next| x.midpoint(frame.x(next.0)));
                    g.probe {
                        rect x=(percent(from)) width=(percent(to - from)) y=(frame.top) height=(PLOT) {}
                        circle cx=(percent(x)) cy=(frame.y(level)) r="4" {}
                        text x=(percent(x)) y=(frame.y(level).max(frame.top + 26.0) - 10.0)
                            dx=(if x > 50.0 { -8 } else { 8 }) text-anchor=(if x > 50.0 { "end" } else { "start" }) {
                            (value(level)) " at " (clock(at))
                        }
                    }
                }
            }
        }
        ul.legend {
            @if let Some(normal) = symptom.normal {
                li.baseline { b { "normal" } " " (value(normal)) }
            }
            @if let Some(limit) = symptom.limit {
                li.threshold { b { "threshold" } " " (value(limit)) }
            }
            @for marker in flags.iter().map(|(marker, _)| marker) {
                li class=(marker.kind.name()) {
                    b { (marker.kind.name()) } " " (marker.at.strftime("%H:%M:%S"))
                    @if matches!(marker.kind, Kind::Change | Kind::Fix) { " " (sentence(&marker.text)) }
                }
            }
        }
    }
}

/// Points measured after the report may lie closer than its own, or further apart.
fn widest_usual_step(points: &[Point]) -> i64 {
    /// Few enough to be of one step, and enough that one hole among them does not count.
    const RUN: usize = 4;
    let ends = [&points[..points.len().min(RUN)], &points[points.len().saturating_sub(RUN)..], points];
    ends.into_iter().map(usual_step).max().unwrap_or(0)
}

/// In milliseconds.
fn usual_step(points: &[Point]) -> i64 {
    let mut steps: Vec<_> = points.windows(2).map(|pair| millis(pair[1].0) - millis(pair[0].0)).collect();
    steps.sort_unstable();
    steps.get(steps.len() / 2).copied().unwrap_or(0)
}

fn lines(frame: &Frame, points: &[Point], usual: i64) -> Html {
    let height = frame.top + PLOT + AXIS;
    html! {
        svg viewBox={ "0 0 100 " (height) } preserveAspectRatio="none" overflow="visible" {
            @for run in points.chunk_by(|a, b| millis(b.0) - millis(a.0) <= usual * BREAK_STEPS) {
                @let through: String =
                    run.iter().map(|&(at, level)| format!("L{:.2} {}", frame.x(at), frame.y(level))).collect();
                @let (first, level) = (frame.x(run[0].0), run[0].1);
                path.area d=(format!("M{first:.2} {}{through}V{0}Z", frame.y(0.0))) {}
                path.line d=(format!("M{first:.2} {}{through}", frame.y(level))) {}
            }
        }
    }
}

/// The markers that get a label, each with its row. A label flies to the left, above the close ones before it, so
/// that no line crosses it. Close ones of a kind share a label.
fn flags<'a>(frame: &Frame, markers: &[&'a Event]) -> Vec<(&'a Event, usize)> {
    let mut placed: Vec<(&Event, usize)> = Vec::new();
    for &marker in markers {
        let near: Vec<_> =
            placed.iter().filter(|(other, _)| frame.x(marker.at) - frame.x(other.at) < FLAG_WIDTH).collect();
        if near.iter().all(|(other, _)| other.kind != marker.kind) {
            let above = near.iter().map(|(_, row)| row + 1).max().unwrap_or(0);
            placed.push((marker, above));
        }
    }
    placed
}

struct Frame {
    /// Unix milliseconds.
    start: i64,
    end: i64,
    axis: Axis,
    top: f64,
}

impl Frame {
    fn around(symptom: &Symptom, points: &[Point], markers: &[&Event]) -> Option<Self> {
        let (first, last) = (points.first()?.0, points.last()?.0);
        let start = millis(markers.first().map_or(first, |marker| marker.at.min(first)));
        let end = millis(markers.last().map_or(last, |marker| marker.at.max(last))).max(start + 1000);
        let levels: Vec<_> =
            points.iter().map(|point| point.1).chain(symptom.normal).chain(symptom.limit).collect();
        Some(Self { start, end, axis: Axis::around(&levels, symptom.unit), top: 0.0 })
    }

    fn x(&self, at: Timestamp) -> f64 {
        (millis(at) - self.start) as f64 / (self.end - self.start) as f64 * 100.0
    }

    fn y(&self, level: f64) -> f64 {
        self.y_at(self.axis.height(level))
    }

    fn y_at(&self, height: f64) -> f64 {
        (self.top + PLOT * (1.0 - height)).round() + 0.5
    }

    fn times(&self) -> impl Iterator<Item = (Timestamp, String)> {
        let (start, end) = (self.start / 1000, self.end / 1000);
        let least = (end - start) / MAX_TIME_TICKS + 1;
        let steps = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600];
        let step = steps.into_iter().find(|step| *step >= least).unwrap_or(least);
        let pattern = if step < 60 { "%H:%M:%S" } else { "%H:%M" };
        (start / step + 1..=end / step)
            .filter_map(move |tick| Timestamp::from_second(tick * step).ok())
            .map(move |at| (at, at.strftime(pattern).to_string()))
    }
}

fn millis(at: Timestamp) -> i64 {
    at.as_millisecond()
}

pub fn percent(share: f64) -> String {
    format!("{share:.2}%")
}

#[cfg(test)]
mod tests {
    use inquest_core::{Gauge, Unit};

    use super::*;

    fn drawn(points: &[(i64, f64)]) -> String {
        let points: Vec<_> =
            points.iter().map(|&(second, level)| (Timestamp::from_second(second).unwrap(), level)).collect();
        let symptom = Symptom {
            entity: inquest_core::Entity::service("cart"),
            service: None,
            limit: Some(2.0),
            gauge: Gauge::Latency { filter: Vec::new() },
            title: "p95 latency".into(),
            unit: Unit::Milliseconds,
            points: Vec::new(),
            normal: None,
            during: 0.0,
        };
        chart(&symptom, &points, &[]).into_string()
    }

    #[test]
    fn the_line_breaks_where_nothing_was_measured() {
        let page = drawn(&[(0, 1.0), (10, 2.0), (20, 1.0), (300, 9.0), (310, 8.0)]);
        assert_eq!(page.matches(r#"class="line""#).count(), 2);
    }

    #[test]
    fn closer_points_after_a_fix_do_not_break_the_line_before_it() {
        let page = drawn(&[0, 10, 20, 21, 22, 23, 24, 25].map(|second| (second, 1.0)));
        assert_eq!(page.matches(r#"class="line""#).count(), 1);
    }

    #[test]
    fn wider_points_long_after_the_report_are_joined_too() {
        let page = drawn(&[0, 10, 20, 30, 40, 50, 60, 360, 660, 960].map(|second| (second, 1.0)));
        assert_eq!(page.matches(r#"class="line""#).count(), 1);
    }

    #[test]
    fn flat_single_and_negative_series_have_finite_coordinates() {
        for points in [&[(0, 0.0), (10, 0.0)][..], &[(5, 3.0)], &[(0, -4.0), (10, -1.0)]] {
            let page = drawn(points);
            assert!(page.contains("<path") && !page.contains("NaN") && !page.contains("inf"), "{page}");
        }
    }
}
