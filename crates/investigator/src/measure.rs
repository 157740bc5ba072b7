//! Reads the series that an alert's rule selects, and measures the rule on them.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::join_all;
use inquest_analysis::rule::{Measure, Read, Rule, RuleError, Stored};
use inquest_core::{
    Evidence, EvidenceId, MetricSeries, MetricsQuery, Observation, Period, Query, Table, TimeRange,
};
use inquest_sources::Session;
use jiff::Timestamp;

/// More than any rule in the common rule sets reads.
const MAX_METRICS: usize = 12;
/// Of one metric, after it is narrowed to the alert.
const MAX_SERIES: usize = 1500;
/// In one period. A longer period is read at a coarser step.
const MAX_STEPS: f64 = 720.0;
/// The embedded store thins older metrics to this step, and gives them whole only at its multiples.
const THINNED_SECONDS: u32 = 30;

/// Joins `periods`, which follow one another, into one series. `listed` is the answer to `Fields` on metrics.
/// The error is a sentence for the report's gaps.
pub async fn read(
    session: &Session,
    periods: &[Period],
    rule: &Rule,
    labels: &BTreeMap<String, String>,
    listed: &Table,
    step_seconds: u32,
) -> Result<(Measure, Vec<EvidenceId>), String> {
    let reads = rule.reads(listed, labels);
    if reads.len() > MAX_METRICS {
        return Err(RuleError::TooCostly.to_string());
    }
    let window = session.window();
    let step = |period| step_seconds.max((window.range(period).seconds() / MAX_STEPS).ceil() as u32).max(1);
    let mut steps: Vec<_> = periods.iter().map(|period| (*period, step(*period))).collect();
    let mut answers = join_all(reads.iter().map(|read| ask(session, &steps, read))).await;
    if answers.iter().any(Result::is_err) && steps.iter().any(|(_, step)| step % THINNED_SECONDS != 0) {
        steps.iter_mut().for_each(|(_, step)| *step = step.next_multiple_of(THINNED_SECONDS));
        answers = join_all(reads.iter().map(|read| ask(session, &steps, read))).await;
    }
    let evidence = answers.into_iter().collect::<Result<Vec<_>, _>>()?.concat();

    let times: Vec<_> =
        steps.iter().flat_map(|(period, step)| step_ends(window.range(*period), *step)).collect();
    let series = join(&evidence);
    let ids = evidence.iter().map(|evidence| evidence.id).collect();
    let (rule, labels, listed) = (rule.clone(), labels.clone(), listed.clone());
    let evaluate =
        move || rule.evaluate(&Stored { listed: &listed, series: &series, times: &times }, &labels);
    let measure =
        tokio::task::spawn_blocking(evaluate).await.map_err(|_| "the rule's evaluation was cut short")?;
    Ok((measure.map_err(|error| error.to_string())?, ids))
}

pub fn timestamped(points: &[(i64, f64)]) -> Vec<(Timestamp, f64)> {
    points.iter().filter_map(|(time, value)| Some((Timestamp::from_second(*time).ok()?, *value))).collect()
}

/// The whole answers that hold series, under the narrowest filter that finds any.
async fn ask(session: &Session, steps: &[(Period, u32)], read: &Read) -> Result<Vec<Arc<Evidence>>, String> {
    for filter in &read.filters {
        let ask = |&(period, step_seconds)| {
            let (names, filter) = (vec![read.name.clone()], filter.clone());
            session.ask(
                period,
                Query::Metrics(MetricsQuery {
                    names,
                    filter,
                    group_by: None,
                    step_seconds,
                    limit: MAX_SERIES,
                }),
            )
        };
        let mut answers = join_all(steps.iter().map(ask)).await;
        // A sum over only some series would be wrong. The measure can do without earlier periods, but not the last.
        if let Some(Observation::Failed { reason, .. } | Observation::Partial { reason, .. }) =
            answers.last().map(|evidence| &evidence.observation)
        {
            return Err(format!("the rule reads `{}`, which could not be read whole: {reason}", read.name));
        }
        answers.retain(|evidence| matches!(evidence.observation, Observation::Complete { .. }));
        if !answers.is_empty() {
            return Ok(answers);
        }
    }
    Ok(Vec::new())
}

pub fn join(evidence: &[Arc<Evidence>]) -> Vec<MetricSeries> {
    let mut joined: BTreeMap<_, MetricSeries> = BTreeMap::new();
    for series in evidence.iter().flat_map(|evidence| evidence.metrics()) {
        joined
            .entry((&series.name, &series.labels, series.statistic))
            .and_modify(|known| known.points.extend(&series.points))
            .or_insert_with(|| series.clone());
    }
    for series in joined.values_mut() {
        series.points.sort_by_key(|(time, _)| *time);
        series.points.dedup_by_key(|(time, _)| *time);
    }
    joined.into_values().collect()
}

/// The last second of each step. Steps start at multiples of their length.
fn step_ends(range: TimeRange, step_seconds: u32) -> impl Iterator<Item = i64> {
    let (start, last, step) = (range.start.as_second(), range.end.as_second() - 1, i64::from(step_seconds));
    (start / step..=last / step)
        .map(move |index| (index * step + step - 1).min(last))
        .filter(move |time| *time >= start)
}
