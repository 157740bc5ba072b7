//! Small tables made from bulky results: patterns from records, operations from traces, levels from metrics.

use std::{collections::BTreeMap, sync::Arc};

use inquest_analysis::{
    Reading, Requests, SampleKind, conventions::Business, graph::Graph, stats::median, template,
};
use inquest_auditor::{SAMPLED, records};
use inquest_catalog::{Catalog, Concern};
use inquest_core::{Asked, Cell, Column, Evidence, MetricSeries, Period, Query, Sample, Table, Unit, field};
use inquest_sources::Session;
use jiff::Timestamp;

use crate::phrase::name;

pub fn digest(answer: Arc<Evidence>, contains: Option<&str>, session: &Session) -> Vec<Arc<Evidence>> {
    let Asked::Query(query) = &answer.query else { return vec![answer] };
    let derive = |what: &str, table| {
        session.derive(&format!("{what} {}", records(query)), &[answer.id], answer.period, table)
    };
    match (query, answer.table(), answer.sample(), contains) {
        (Query::Search(_), Some(table), ..) => {
            vec![derive("patterns in", patterns(table, answer.observation.is_whole()))]
        }
        (Query::Traces(_), _, Some(sample), _) => {
            vec![derive("sampled traces of", operations(sample, &answer))]
        }
        (Query::Fields(_), Some(table), _, Some(part)) => {
            vec![derive("matching fields of", matching(table, part))]
        }
        (Query::Metrics(_), ..) if !answer.metrics().is_empty() => {
            let onset = session.window().range(Period::After).start.as_second();
            let mut by_unit = BTreeMap::<_, Vec<_>>::new();
            answer
                .metrics()
                .iter()
                .for_each(|series| by_unit.entry(name(series.shown_unit())).or_default().push(series));
            by_unit.values().map(|series| derive("levels of", levels(series, onset))).collect()
        }
        _ => vec![answer],
    }
}

/// The columns of `records` are the time, the service and then text.
fn patterns(records: &Table, is_whole: bool) -> Table {
    let mut groups = BTreeMap::<Vec<String>, Vec<_>>::new();
    for row in &records.rows {
        let [time, service, texts @ ..] = row.as_slice() else { continue };
        let texts = texts.iter().map(|text| template(text.text().unwrap_or_default()));
        groups.entry([service.to_string()].into_iter().chain(texts).collect()).or_default().push(time.time());
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, times)| std::cmp::Reverse(times.len()));
    let row = |(labels, times): (Vec<String>, Vec<_>)| {
        let first = times.iter().flatten().min().map_or(Cell::Null, |first: &Timestamp| (*first).into());
        labels.into_iter().map(Cell::from).chain([times.len().into(), first]).collect()
    };
    let counted = [
        Column::new(if is_whole { "records" } else { SAMPLED }, Unit::Count),
        Column::new("first", Unit::Time),
    ];
    Table {
        columns: records.columns.iter().skip(1).cloned().chain(counted).collect(),
        rows: groups.into_iter().map(row).collect(),
    }
}

/// The failing operations first, then those with most time of their own.
fn operations(sample: &Sample, answer: &Evidence) -> Table {
    let (mut graph, catalog, business) = (Graph::default(), &Catalog::built_in(), &Business::default());
    let reading = Reading { alert: answer.range.start, business, catalog, concern: Concern::Unknown };
    let requests = Requests::new(&[(SampleKind::Ordinary, sample)], reading, &mut graph);
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (id, node) in requests.nodes.iter().enumerate() {
        groups.entry((graph.name(node.service), requests.name(node.operation))).or_default().push((id, node));
    }
    let mut rows = Vec::new();
    for ((service, operation), nodes) in groups {
        let failed: Vec<_> = nodes.iter().filter(|(_, node)| node.failed).map(|(id, _)| *id).collect();
        let message = failed.iter().map(|id| requests.message(*id)).find(|message| !message.is_empty());
        let own = median(nodes.iter().map(|(_, node)| node.own_ms));
        let whole = median(nodes.iter().map(|(_, node)| node.ms));
        let row: Vec<Cell> = vec![
            service.into(),
            operation.into(),
            nodes.len().into(),
            failed.len().into(),
            whole.into(),
            own.into(),
            message.as_deref().map(template).unwrap_or_default().into(),
        ];
        rows.push((!failed.is_empty(), own * nodes.len() as f64, row));
    }
    rows.sort_by(|first, second| second.0.cmp(&first.0).then(second.1.total_cmp(&first.1)));
    let columns = vec![
        Column::label(field::SERVICE),
        Column::label(field::NAME),
        Column::new(SAMPLED, Unit::Count),
        Column::new("errors", Unit::Count),
        Column::new("median", Unit::Milliseconds),
        Column::new("median own time", Unit::Milliseconds),
        Column::label(field::MESSAGE),
    ];
    Table { columns, rows: rows.into_iter().map(|(.., row)| row).collect() }
}

/// The series that moved most come first. All have one unit.
fn levels(all: &[&MetricSeries], onset: i64) -> Table {
    let mut measured = Vec::new();
    for series in all {
        let (before, after) =
            series.points.split_at(series.points.partition_point(|(time, _)| *time < onset));
        let level = |points: &[(i64, f64)]| median(points.iter().map(|(_, value)| *value));
        let moved = (level(after) - level(before)).abs()
            / (level(after).abs() + level(before).abs() + f64::MIN_POSITIVE);
        let others =
            series.labels.iter().filter(|(key, _)| *key != field::SERVICE).map(|(_, value)| value.as_str());
        let labels = [
            series.labels.get(field::SERVICE).map_or(Cell::Null, |service| service.as_str().into()),
            format!("{} {}", series.name, name(series.statistic)).into(),
            others.collect::<Vec<_>>().join(" ").into(),
        ];
        let sides =
            [("before", before), ("after", after)].into_iter().filter(|(_, points)| !points.is_empty());
        let rows =
            sides.map(|(period, points)| [&labels[..], &[period.into(), level(points).into()]].concat());
        measured.push((moved, rows.collect::<Vec<_>>()));
    }
    measured.sort_by(|first, second| second.0.total_cmp(&first.0));
    let labels = [field::SERVICE, "metric", "series", Table::PERIOD].map(Column::label);
    let columns = labels
        .into_iter()
        .chain(all.first().map(|series| Column::new("median", series.shown_unit())))
        .collect();
    Table { columns, rows: measured.into_iter().flat_map(|(_, rows)| rows).collect() }
}

fn matching(fields: &Table, part: &str) -> Table {
    let fits = |name: &Cell| name.to_string().to_lowercase().contains(&part.to_lowercase());
    let rows = fields.rows.iter().filter(|row| row.first().is_some_and(fits)).cloned().collect();
    Table { columns: fields.columns.clone(), rows }
}
