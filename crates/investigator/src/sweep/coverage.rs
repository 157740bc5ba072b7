//! What was seen and what was not: signals that are missing, cut, late or stopped.

use inquest_analysis::{Concern, Role, stats::median};
use inquest_core::{Asked, Evidence, Observation, Query, Signal, field, format::clock};

use super::{
    Case,
    gather::{PULSE_SECONDS, USUAL_LAG_SECONDS},
};

/// Fewer requests than these show neither health nor harm.
const ENOUGH_REQUESTS: usize = 10;

pub struct Coverage {
    /// Seconds from the alert to the first span, or else the start of the window.
    pub first_seen: f64,
    pub saw_anything: bool,
    /// Whether the alerting service's requests, or with none the system's, were measured up to the alert.
    pub measured: bool,
    gaps: Vec<String>,
}

impl Coverage {
    pub fn of(case: &Case) -> Self {
        let Case { gathered, telemetry, subject, .. } = case;
        let mut gaps = Vec::new();
        if subject.at > gathered.alert {
            gaps.push(format!(
                "clock: the alert's time, {}, is ahead of ours, so the window ends now",
                clock(subject.at)
            ));
        }
        let (spans, logs) = (pulse(case, &gathered.span_pulse), pulse(case, &gathered.log_pulse));
        let mut points: Vec<f64> =
            telemetry.metrics.tracks.iter().flat_map(|track| &track.points).map(|(time, _)| *time).collect();
        points.sort_by(f64::total_cmp);
        points.dedup();
        for (signal, times) in [(Signal::Spans, &spans), (Signal::Logs, &logs), (Signal::Metrics, &points)] {
            if times.is_empty() && !failed(case, signal) {
                gaps.push(format!("{}: none in the window", topic(signal)));
            }
            gaps.extend(
                stop(case, times).map(|at| format!("{}: none after {}", topic(signal), clock(case.time(at)))),
            );
        }

        let is_traced =
            gathered.alerting.as_deref().is_none_or(|service| telemetry.requests.find(service).is_some());
        let entries = case.diagnosis.entries.iter().filter(|_| is_traced);
        let requests: Vec<f64> = entries.map(|id| telemetry.requests.request(*id).start).collect();
        let by_spans = requests.len() >= ENOUGH_REQUESTS && stop(case, &requests).is_none();
        let by_metrics = telemetry.metrics.tracks.iter().any(|track| {
            let times: Vec<f64> = track.points.iter().map(|(time, _)| *time).collect();
            let is_ours = gathered.alerting.as_deref().is_none_or(|service| service == track.owner);
            is_ours
                && matches!(track.role, Role::Latency | Role::Errors | Role::Success)
                && times.len() > 3
                && stop(case, &times).is_none()
        });
        let saw_anything = !(spans.is_empty()
            && logs.is_empty()
            && gathered.metrics.iter().all(|evidence| evidence.metrics().is_empty()));
        let is_unknown = subject.service.is_some() && gathered.alerting.is_none();
        let measured = (by_spans || by_metrics) && !is_unknown;
        if saw_anything && !measured {
            let whose =
                gathered.alerting.as_ref().or(subject.service.as_ref()).map_or("any service", String::as_str);
            gaps.push(if is_unknown {
                format!("service: no telemetry names {whose}")
            } else {
                format!("service: too few requests of {whose} were measured up to the alert")
            });
        }
        let first_seen =
            spans.first().copied().unwrap_or_else(|| gathered.seconds(gathered.window.start)).min(0.0);
        Self { first_seen, saw_anything, measured, gaps }
    }

    /// With every query that failed, whenever it was asked, and every result that was cut.
    pub fn gaps(&self, case: &Case) -> Vec<String> {
        let mut gaps: Vec<String> = Vec::new();
        for evidence in case.session.evidence() {
            let about = match &evidence.query {
                Asked::Query(query) => topic(query.signal()),
                Asked::Tool { tool, .. } => tool,
                Asked::Derived { .. } => continue,
            };
            let gap = match &evidence.observation {
                Observation::Failed { reason, .. } => format!("{about}: {reason}"),
                // A search is meant to be a sample.
                Observation::Partial { reason, .. }
                    if !matches!(evidence.query, Asked::Query(Query::Search(_))) =>
                {
                    format!("{about}: cut short: {reason}")
                }
                _ => continue,
            };
            if !gaps.contains(&gap) {
                gaps.push(gap);
            }
        }
        gaps.extend(self.gaps.iter().cloned());
        gaps
    }
}

/// Whether a backend that should have answered did not.
pub fn is_blinded(case: &Case) -> bool {
    use inquest_core::Failure::{BadQuery, Denied, TimedOut, Unavailable};
    let is_blind = |evidence: &Evidence| {
        matches!(
            evidence.observation,
            Observation::Failed { failure: BadQuery | Denied | TimedOut | Unavailable, .. }
        )
    };
    case.session.evidence().iter().any(|evidence| is_blind(evidence))
}

fn failed(case: &Case, signal: Signal) -> bool {
    let asks_it =
        |evidence: &Evidence| matches!(&evidence.query, Asked::Query(query) if query.signal() == signal);
    case.session
        .evidence()
        .iter()
        .any(|evidence| asks_it(evidence) && matches!(evidence.observation, Observation::Failed { .. }))
}

fn topic(signal: Signal) -> &'static str {
    match signal {
        Signal::Spans => "traces",
        Signal::Logs => "logs",
        Signal::Metrics => "metrics",
    }
}

/// The end of each bucket that held records.
fn pulse(case: &Case, evidence: &Evidence) -> Vec<f64> {
    let Some(table) = evidence.table() else { return Vec::new() };
    let starts = (0..table.rows.len()).filter_map(|row| table.cell(row, field::TIME)?.time());
    starts.map(|start| case.gathered.seconds(start) + f64::from(PULSE_SECONDS)).collect()
}

/// The last of `times`, if they stop before the alert by more than their own spacing and the usual lag allow.
fn stop(case: &Case, times: &[f64]) -> Option<f64> {
    let last = *times.last()?;
    let pauses = || times.windows(2).map(|pair| pair[1] - pair[0]);
    let usual_pause =
        (2.0 * median(pauses())).max(pauses().fold(0.0, f64::max).min(USUAL_LAG_SECONDS)).max(2.0);
    let is_only_late = last > case.telemetry.settled && case.telemetry.concern != Concern::MissingData;
    (last < -usual_pause && !is_only_late).then_some(last)
}
