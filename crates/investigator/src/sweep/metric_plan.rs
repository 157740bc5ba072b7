//! Which metrics to read, and how finely, so that the points stay within a bound.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::join_all;
use inquest_analysis::stats::median;
use inquest_catalog::{Catalog, Role, words};
use inquest_core::{Evidence, MetricsQuery, Period, Query, Table, TimeRange, field};
use inquest_sources::Session;

const MAX_METRIC_NAMES: usize = 600;
/// For the series read one by one, and again for those merged by owner and for those of exporters.
const MAX_SERIES: usize = 3000;
const MAX_POINTS: f64 = 400_000.0;
/// A series with steps this long has too few points in the window to show its noise.
const COARSE_SECONDS: f64 = 50.0;
/// The names that a gap gives as examples.
const MAX_EXAMPLES: usize = 3;

#[derive(Default)]
pub struct Plan {
    /// `limit` is the series expected.
    pub queries: Vec<MetricsQuery>,
    pub gap: Option<String>,
}

/// Metrics with few series are read whole, and the rest merged by owner. `listed` is the answer to `Fields`.
pub fn plan(listed: &Table, catalog: &Catalog) -> Plan {
    let series = |row| {
        let statistics = if listed.text(row, "type") == Some("histogram") { 3 } else { 1 };
        listed.number(row, "series").map(|series| series as usize * statistics)
    };
    // Families of names take turns, so that one exporter with thousands of them cannot crowd out the rest.
    let mut turns: BTreeMap<_, usize> = BTreeMap::new();
    let mut names = Vec::new();
    for (row, name) in (0..listed.rows.len()).filter_map(|row| Some((row, listed.text(row, "metric")?))) {
        let metric = catalog.metric(name);
        let roles = metric.roles();
        if roles.iter().any(|role| *role != Role::Ignored) {
            let is_unknown = roles.iter().all(|role| matches!(role, Role::Unknown | Role::Ignored));
            let turn = turns.entry((is_unknown, words(name).into_iter().next())).or_default();
            *turn += 1;
            names.push((
                *turn * if is_unknown { 2 } else { 1 },
                (is_unknown, series(row), name, metric.is_exported()),
            ));
        }
    }
    names.sort_unstable();
    let unread = names.split_off(names.len().min(MAX_METRIC_NAMES));
    let examples: Vec<&str> = unread.iter().take(MAX_EXAMPLES).map(|(_, (.., name, _))| *name).collect();
    let gap = format!("metrics: {} names were not read, such as {}", unread.len(), examples.join(", "));
    names.sort_unstable_by_key(|(_, name)| *name);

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
    let (mut whole, mut merged, mut exported) =
        (query(None, 0), query(Some(owners), MAX_SERIES), query(None, MAX_SERIES));
    for (_, (_, series, name, is_exported)) in names {
        let query = match series {
            // Merged by the service that sent them, an exporter's series would all be the exporter's own.
            Some(series) if whole.limit + series > MAX_SERIES => {
                if is_exported {
                    &mut exported
                } else {
                    &mut merged
                }
            }
            _ => {
                whole.limit = series.map_or(MAX_SERIES, |series| whole.limit + series);
                &mut whole
            }
        };
        query.names.push(name.to_owned());
    }
    let queries = [whole, merged, exported].into_iter().filter(|query| !query.names.is_empty());
    Plan { queries: queries.collect(), gap: (!unread.is_empty()).then_some(gap) }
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
    let is_coarse = step >= COARSE_SECONDS || step == 0.0 && !window.is_empty();
    let baseline = session.window().range(Period::Baseline);
    let queries = queries.iter().filter(|_| is_coarse);
    join_all(queries.map(|query| session.ask(Period::Baseline, stepped(query, baseline, step.max(60.0)))))
        .await
}
