//! Which metrics to read, and how finely, so that the points stay within a bound.

use std::sync::Arc;

use futures::future::join_all;
use inquest_analysis::{is_telling, stats::median};
use inquest_core::{Evidence, MetricsQuery, Period, Query, Table, TimeRange, field};
use inquest_sources::Session;

const MAX_METRIC_NAMES: usize = 300;
/// For the series read one by one, and again for those merged by owner.
const MAX_SERIES: usize = 3000;
const MAX_POINTS: f64 = 400_000.0;
/// A series needs about this many points before the alert to show its noise.
const ENOUGH_POINTS: f64 = 12.0;

/// Metrics with few series are read whole, and the rest merged by owner. `limit` is the series expected.
pub fn metric_queries(listed: &Table) -> Vec<MetricsQuery> {
    let series = |row| {
        listed
            .number(row, "series")
            .map(|series| series as usize * if listed.text(row, "type") == Some("histogram") { 3 } else { 1 })
    };
    let named = (0..listed.rows.len()).filter_map(|row| Some((row, listed.text(row, "metric")?)));
    let mut names: Vec<_> =
        named.filter_map(|(row, name)| Some((!is_telling(name)?, series(row), name))).collect();
    names.sort_unstable();
    names.truncate(MAX_METRIC_NAMES);
    let owners = [field::SERVICE, "resource.k8s.deployment.name", "resource.container.name"]
        .map(String::from)
        .to_vec();
    let query = |group_by, limit| MetricsQuery {
        names: Vec::new(),
        filter: Vec::new(),
        group_by,
        step_seconds: 0,
        limit,
    };
    let (mut whole, mut merged) = (query(None, 0), query(Some(owners), MAX_SERIES));
    for (_, series, name) in names {
        match series {
            Some(series) if whole.limit + series > MAX_SERIES => merged.names.push(name.to_owned()),
            _ => {
                whole.limit = series.map_or(MAX_SERIES, |series| whole.limit + series).min(MAX_SERIES);
                whole.names.push(name.to_owned());
            }
        }
    }
    [whole, merged].into_iter().filter(|query| !query.names.is_empty()).collect()
}

/// The query at the finest step that keeps its points within bounds.
pub fn stepped(query: &MetricsQuery, range: TimeRange, finest: f64) -> Query {
    let step = (range.seconds() * query.limit as f64 / MAX_POINTS).max(finest).ceil();
    Query::Metrics(MetricsQuery { step_seconds: step as u32, limit: MAX_SERIES, ..query.clone() })
}

/// Only coarse series need the baseline: the window alone holds too few of their points.
pub async fn earlier_metrics(
    session: &Session,
    queries: &[MetricsQuery],
    window: &[Arc<Evidence>],
) -> Vec<Arc<Evidence>> {
    let series = window.iter().flat_map(|evidence| evidence.metrics());
    let step = median(
        series
            .filter(|series| series.points.len() > 1)
            .map(|series| median(series.points.windows(2).map(|pair| (pair[1].0 - pair[0].0) as f64))),
    );
    let is_coarse = step * ENOUGH_POINTS >= 600.0 || step == 0.0 && !window.is_empty();
    let baseline = session.window().range(Period::Baseline);
    let queries = queries.iter().filter(|_| is_coarse);
    join_all(queries.map(|query| session.ask(Period::Baseline, stepped(query, baseline, step.max(60.0)))))
        .await
}
