//! Carries a report's impact and chart on past the time at which it was made. Its conclusion stays as it is.

use std::sync::Arc;

use futures::future::OptionFuture;
use inquest_analysis::stats::{mean, median};
use inquest_auditor::Audited;
use inquest_core::{
    Asked, Claim, Evidence, EvidenceId, HarmQuery, Measure, Period, Query, Report, Role, Signal, TimeRange,
    Verdict, Window,
};
use inquest_sources::Sources;
use jiff::Timestamp;

use super::{Check, pin};
use crate::{
    impact::Answers,
    request_gauge::RequestGauge,
    vitals::{span_count, totals},
};

/// Past this many points after the report's window, their step doubles.
const MAX_POINTS: i64 = 180;
/// For a chart that has too few points to show its own.
const USUAL_STEP_SECONDS: i64 = 15;

type Points = Vec<(Timestamp, f64)>;

/// Nothing where neither the impact nor the chart could be measured.
pub async fn recount(sources: &Sources, report: &Report, until: Timestamp) -> Option<Audited> {
    // These futures are large.
    let (counted, points) = futures::join!(
        Box::pin(with_impact(sources, report, until)),
        Box::pin(chart(sources, report, until))
    );
    if counted.is_none() && points.is_none() {
        return None;
    }
    let mut next = counted.unwrap_or_else(|| report.clone());
    if let Some((symptom, points)) = next.symptom.as_mut().zip(points) {
        symptom.points = points;
    }
    let next = Audited::restore(next);
    let supported =
        |report: &Report| report.claims.iter().filter(|it| it.verdict == Verdict::Supported).count();
    (supported(&next) == supported(report) && next.outcome == report.outcome).then_some(next)
}

/// The report with a new impact claim in the place of the old one, and with new evidence for it.
async fn with_impact(sources: &Sources, report: &Report, until: Timestamp) -> Option<Report> {
    let queries = report.impact.queries.clone()?;
    let index =
        report.claims.iter().position(|claim| claim.role == Role::Impact && claim.template.is_some())?;
    let old: Vec<&Evidence> =
        report.claims[index].evidence.iter().filter_map(|id| report.evidence(*id)).collect();
    let start = old.first()?.range.start;
    let session = pin(sources, report, Window::of(TimeRange { start, end: until }, start)).await;
    let last_id = report.evidence.iter().map(|evidence| evidence.id.0).max()?;
    let ask = async |query| {
        let answer = session.ask(Period::After, Query::Aggregate(query)).await;
        let renumbered = Evidence { id: EvidenceId(last_id + answer.id.0), ..Evidence::clone(&answer) };
        answer.observation.is_whole().then(|| Arc::new(renumbered))
    };
    // What cannot be counted again stands as a lower bound.
    let ask_about = async |harm: &Option<HarmQuery>| {
        let HarmQuery { query, is_repeatable, .. } = harm.as_ref()?;
        let fresh = match query {
            Asked::Query(Query::Aggregate(query)) if *is_repeatable => ask(query.clone()).await,
            _ => None,
        };
        fresh.or_else(|| old.iter().find(|old| old.query == *query).map(|old| Arc::new(Evidence::clone(old))))
    };
    // With no percentile, since a rollup knows those only roughly.
    let (requests, slow_requests, users, tenants, money) = futures::join!(
        ask(totals(Signal::Spans, queries.requests.clone(), vec![Measure::Count, Measure::Errors])),
        OptionFuture::from(queries.slow_requests.clone().map(|filter| ask(span_count(filter)))),
        ask_about(&queries.users),
        ask_about(&queries.tenants),
        ask_about(&queries.money),
    );
    let slow_requests = match slow_requests {
        Some(answer) => Some(answer?),
        None => None,
    };
    let answers = Answers { requests: requests?, slow_requests, users, tenants, money };
    let (impact, claim) = answers.state(queries)?;
    // Telemetry has been lost, or is no longer kept.
    if impact.requests < report.impact.requests {
        return None;
    }

    let mut next = Report { impact, ..report.clone() };
    // Code checks it again, and any other verdict here would pass for a model's.
    next.claims[index] = Claim { verdict: Verdict::Supported, ..claim };
    next.claims[index].reason.clone_from(&report.claims[index].reason);
    let is_cited = |id| next.claims.iter().any(|claim| claim.evidence.contains(&id));
    next.evidence.retain(|kept| is_cited(kept.id) || old.iter().all(|old| old.id != kept.id));
    let Answers { requests, slow_requests, users, tenants, money } = answers;
    let fresh = [Some(requests), slow_requests, users, tenants, money].into_iter().flatten();
    next.evidence.extend(fresh.filter(|it| it.id.0 > last_id && is_cited(it.id)).map(Arc::unwrap_or_clone));
    Some(next)
}

/// The points of the report's own window keep their step, so that a long calm cannot average the incident away.
async fn chart(sources: &Sources, report: &Report, until: Timestamp) -> Option<Points> {
    let symptom = report.symptom.as_ref()?;
    let last = symptom.points.last().map(|(last, _)| *last).filter(|last| *last < until)?;
    let in_window = |points: &[(Timestamp, f64)]| points.partition_point(|(at, _)| *at < report.window.end);
    let mut step = usual_step(&symptom.points[..in_window(&symptom.points)]);
    while until.duration_since(report.window.end).as_secs() > step * MAX_POINTS {
        step *= 2;
    }
    let (range, step_seconds) = (TimeRange { start: last, end: until }, u32::try_from(step).ok()?);
    let fresh = match RequestGauge::of(&symptom.gauge) {
        Some(gauge) => gauge.points(&pin(sources, report, Window::of(range, last)).await, step_seconds).await,
        None => {
            Check { sources, report, symptom, since: last, range, step_seconds }.read().await.ok()?.points
        }
    };
    // A wide bucket may be dated before the time that was asked for.
    let fresh: Points = fresh.into_iter().map(|(at, level)| (at.max(last), level)).collect();
    let &(resumed, _) = fresh.first()?;
    let mut points: Points =
        symptom.points.iter().copied().filter(|(at, _)| *at < resumed).chain(fresh).collect();
    let later = points.split_off(in_window(&points));
    points.extend(in_steps(&later, step));
    Some(points)
}

/// In seconds.
fn usual_step(points: &[(Timestamp, f64)]) -> i64 {
    if points.len() < 2 {
        return USUAL_STEP_SECONDS;
    }
    let steps = points.windows(2).map(|pair| pair[1].0.duration_since(pair[0].0).as_secs_f64());
    (median(steps).round() as i64).max(1)
}

fn in_steps(points: &[(Timestamp, f64)], step: i64) -> Points {
    let runs = points.chunk_by(|a, b| a.0.as_second() / step == b.0.as_second() / step);
    runs.map(|run| (run[0].0, mean(run.iter().map(|(_, level)| *level)))).collect()
}
