//! What was seen and what was not: signals that are missing, cut, late or stopped.

use inquest_analysis::{ENOUGH_REQUESTS, Target, Track, USUAL_LAG_SECONDS, rank::Sight, stats::median};
use inquest_catalog::Concern;
use inquest_core::{Asked, Evidence, Observation, Query, Signal, field, format::clock};

use super::{Case, gather::PULSE_SECONDS};

/// A series with fewer points than these shows neither health nor harm.
const ENOUGH_POINTS: usize = 4;
/// Data this soon after the alert still speaks for its moment.
const SHORTEST_PAUSE_SECONDS: f64 = 2.0;

pub struct Coverage {
    /// Seconds from the alert to the first span, or else the start of the window.
    pub first_seen: f64,
    /// Whether what the alert watches was measured up to the alert.
    is_measured: bool,
    gaps: Vec<String>,
}

impl Coverage {
    pub fn of(case: &Case) -> Self {
        let Case { gathered, telemetry, subject, .. } = case;
        let mut gaps = gathered.gaps.clone();
        if subject.at > gathered.alert {
            gaps.push(format!(
                "clock: the alert's time, {}, is ahead of ours, so the window ends now",
                clock(subject.at)
            ));
        }
        let (spans, logs) = (pulse(case, &gathered.span_pulse), pulse(case, &gathered.log_pulse));
        let mut points: Vec<f64> =
            telemetry.series().flat_map(|(_, track)| &track.points).map(|(time, _)| *time).collect();
        points.sort_by(f64::total_cmp);
        points.dedup();
        for (signal, times) in [(Signal::Spans, &spans), (Signal::Logs, &logs), (Signal::Metrics, &points)] {
            if times.is_empty() && gathered.sources(signal).is_empty() && !failed(case, signal) {
                gaps.push(format!("{}: none in the window", topic(signal)));
            }
            let until = |last: f64| if times.last() > Some(&last) { ", until after the alert" } else { "" };
            gaps.extend(
                stop(case, times)
                    .map(|at| format!("{}: none after {}{}", topic(signal), clock(case.time(at)), until(at))),
            );
        }

        let is_measured = is_measured(case);
        let named = subject.entities.first().map(|entity| &entity.name).or(subject.service.as_ref());
        let saw_anything = !(spans.is_empty() && logs.is_empty() && points.is_empty());
        let whose = telemetry
            .target
            .id()
            .map(|id| case.name(id))
            .or(named.map(String::as_str))
            .unwrap_or("any service");
        gaps.extend(match telemetry.target {
            _ if is_measured || !saw_anything => None,
            Target::Unseen => Some(format!("subject: no telemetry names {whose}")),
            _ if telemetry.is_about_requests() => {
                Some(format!("subject: too few requests of {whose} were measured up to the alert"))
            }
            _ if case.diagnosis.symptom.is_some() => None,
            _ => Some(format!(
                "subject: nothing measures {} of {whose} up to the alert",
                watched(telemetry.concern)
            )),
        });
        let first_seen =
            spans.first().copied().unwrap_or_else(|| gathered.seconds(gathered.window.start)).min(0.0);
        Self { first_seen, is_measured, gaps }
    }

    /// `is_claimed` where the report says what the subject's measure was.
    pub fn sight(&self, case: &Case, is_claimed: bool) -> Sight {
        let diagnosis = case.diagnosis;
        if diagnosis.symptom.is_some() || diagnosis.breach.is_some() {
            Sight::Abnormal
        } else if !self.is_measured {
            Sight::Unseen
        } else if is_blinded(case)
            || case.gathered.is_rule_unseen
            || !is_claimed && case.telemetry.concern != Concern::Secret
        {
            Sight::Incomplete
        } else {
            Sight::Normal
        }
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

fn is_measured(case: &Case) -> bool {
    let telemetry = case.telemetry;
    let lasts = |times: Vec<f64>, enough: usize| times.len() >= enough && stop(case, &times).is_none();
    let is_fresh = |track: &Track| lasts(track.points.iter().map(|(time, _)| *time).collect(), ENOUGH_POINTS);
    let requests = case.diagnosis.entries.iter().map(|id| telemetry.requests.request(*id).start);
    let lines = telemetry.lines.iter().filter(|line| telemetry.concerns(line.source)).map(|line| line.time);
    let of_rule =
        telemetry.measure.is_some_and(|(id, measure)| !measure.is_proxy && is_fresh(&telemetry.tracks[id]));
    of_rule
        || match telemetry.concern {
            Concern::Secret => lines.count() > 0,
            Concern::ErrorLogs => lasts(lines.collect(), ENOUGH_REQUESTS),
            _ if telemetry.is_about_requests() && lasts(requests.collect(), ENOUGH_REQUESTS) => true,
            _ => telemetry.own_measures().any(|(_, track)| is_fresh(track)),
        }
}

fn watched(concern: Concern) -> &'static str {
    match concern {
        Concern::Backlog => "the backlog",
        Concern::Resource => "the resources",
        Concern::Restarts => "the restarts",
        Concern::Expiry => "the certificate",
        Concern::Overdue => "the last success",
        Concern::Secret => "the logs",
        _ => "the requests",
    }
}

/// Whether a backend that should have answered did not.
fn is_blinded(case: &Case) -> bool {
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

/// The last of `times` before the alert, if they stop for longer than their own spacing and the usual lag allow.
/// Data that comes back after the alert does not fill the hole.
fn stop(case: &Case, times: &[f64]) -> Option<f64> {
    let (before, after) = times.split_at(times.partition_point(|time| *time <= SHORTEST_PAUSE_SECONDS));
    let last = *before.last()?;
    let pauses = || before.windows(2).map(|pair| pair[1] - pair[0]);
    let longest = pauses().fold(0.0, f64::max).min(USUAL_LAG_SECONDS);
    let usual_pause = (2.0 * median(pauses())).max(longest).max(SHORTEST_PAUSE_SECONDS);
    let is_hole =
        after.first().is_none_or(|next| next - last > 2.0 * usual_pause.max(USUAL_LAG_SECONDS / 2.0));
    let is_only_late = last > case.telemetry.settled && case.telemetry.concern != Concern::MissingData;
    (last < -usual_pause && is_hole && !is_only_late).then_some(last)
}
