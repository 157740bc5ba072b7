//! A check on a metric, read into the table that a check on spans or logs gets.

use std::sync::Arc;

use inquest_core::{
    Cell, Column, Evidence, Measure, MetricsQuery, Period, Query, SeriesQuery, Statistic, Table, Unit, field,
};
use inquest_sources::Session;
use jiff::Timestamp;

/// The metric's name, and the statistics that may stand for the measure, best first.
pub fn named(measure: &Measure) -> Result<(&str, &'static [Statistic]), String> {
    match measure {
        Measure::Avg(name) => Ok((name, &[Statistic::Value, Statistic::Mean, Statistic::Rate])),
        Measure::P95(name) => Ok((name, &[Statistic::P95])),
        _ => Err("a check on metrics needs a measure such as avg(METRIC) or p95(METRIC)".into()),
    }
}

/// The answer as it came, unless it holds series.
pub async fn read(session: &Session, SeriesQuery { of, step_seconds }: &SeriesQuery) -> Arc<Evidence> {
    let (name, statistics) = named(&of.measures[0]).expect("checks are validated when they are loaded");
    let query = MetricsQuery {
        names: vec![name.to_owned()],
        filter: of.filter.clone(),
        group_by: Some(of.group_by.clone()),
        step_seconds: *step_seconds,
        limit: of.limit * statistics.len(),
    };
    let answer = session.ask(Period::Window, Query::Metrics(query)).await;
    let has = |statistic: &&Statistic| answer.metrics().iter().any(|series| series.statistic == **statistic);
    let Some(statistic) = statistics.iter().find(has) else { return answer };
    let mut table = Table { columns: vec![Column::new(field::TIME, Unit::Time)], rows: Vec::new() };
    table.columns.extend(of.columns());
    for series in answer.metrics().iter().filter(|series| series.statistic == *statistic) {
        let group = of
            .group_by
            .iter()
            .map(|field| series.labels.get(field).map_or(Cell::Null, |it| it.as_str().into()));
        let row = |(time, value): &(i64, f64)| {
            let time = Cell::from(Timestamp::from_second(*time).ok()?);
            Some([time].into_iter().chain(group.clone()).chain([Cell::from(*value)]).collect())
        };
        table.rows.extend(series.points.iter().filter_map(row));
    }
    session.derive("a metric through time", &[answer.id], Period::Window, table)
}
