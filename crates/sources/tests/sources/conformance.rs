//! The questions that every dialect is asked, and how close to the embedded store's its answers must be.

use std::collections::BTreeMap;

use inquest_core::{Cell, Data, MetricSeries, Observation, Period, Query, Sample, Table, Unit};
use inquest_sources::Session;
use serde_json::{Value, json};

use crate::{query, telemetry::AWKWARD};

/// How far, as a share of the store's figure, each kind of figure may be off.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub count: f64,
    pub measure: f64,
}

/// Applies to the average of each series' points, since backends place their steps differently.
const METRIC_TOLERANCE: f64 = 0.05;

pub fn is(field: &str, op: &str, value: impl Into<Value>) -> Value {
    json!({"field": field, "op": op, "value": value.into()})
}

pub fn aggregate(signal: &str, filter: &[Value], by: &[&str], measures: Value, limit: usize) -> Value {
    json!({"ask": "aggregate", "signal": signal, "filter": filter, "group_by": by, "measures": measures, "limit": limit})
}

pub fn series(mut aggregate: Value, step: u32) -> Value {
    aggregate["ask"] = json!("series");
    aggregate["step_seconds"] = json!(step);
    aggregate
}

/// What span metrics can answer as well as spans.
pub fn span_totals() -> Vec<Value> {
    let red = json!(["count", "errors", {"avg": "duration_ms"}, {"p95": "duration_ms"}]);
    let entries = [is("kind", "in", json!(["server", "consumer"]))];
    vec![
        aggregate("spans", &[], &[], json!(["count"]), 9),
        aggregate("spans", &[], &["service", "name", "kind"], red.clone(), 9),
        aggregate(
            "spans",
            &[is("error", "is", true), is("service", "is", "till")],
            &["name"],
            json!(["count"]),
            9,
        ),
        aggregate("spans", &[is("service", "is", "nobody")], &[], json!(["count"]), 9),
        aggregate("spans", &[], &["service"], json!(["count"]), 1),
        series(aggregate("spans", &entries, &["service"], json!(["count", "errors"]), 9), 300),
    ]
}

pub fn records() -> Vec<Value> {
    let count = || json!(["count"]);
    let spans = |condition: Value| aggregate("spans", &[condition], &[], count(), 9);
    let logs = |condition: Value| aggregate("logs", &[condition], &[], count(), 9);
    let total = "attribute.order.total";
    let search = |signal, filter: Value, fields: &[&str], order, limit| json!({"ask": "search", "signal": signal, "filter": filter, "fields": fields, "order": order, "limit": limit});
    let span_fields =
        ["time", "service", "trace_id", "span_id", "name", "kind", "duration_ms", "error", "root", "message"];
    vec![
        aggregate(
            "spans",
            &[],
            &["attribute.tenant"],
            json!(["count", {"sum": total}, {"max": total}, {"p50": "duration_ms"}]),
            9,
        ),
        aggregate(
            "spans",
            &[],
            &["error", "root"],
            json!(["count", {"distinct": "trace_id"}, {"distinct": "attribute.tenant"}]),
            9,
        ),
        aggregate("spans", &[], &["attribute.cached", "attribute.http.status_code", "message"], count(), 20),
        aggregate(
            "spans",
            &[],
            &["attribute.user.email", "resource.deployment.environment.name"],
            json!(["errors", "count"]),
            9,
        ),
        spans(is("attribute.tenant", "is", AWKWARD)),
        spans(is("attribute.tenant", "is_not", "acme")),
        spans(is("attribute.tenant", "is_or_absent", "acme")),
        spans(is("attribute.tenant", "in", json!([AWKWARD, "acme"]))),
        spans(is("attribute.tenant", "in", json!([]))),
        spans(is("attribute.tenant", "contains", "0%_OFF")),
        spans(is("attribute.tenant", "contains", "50_off")),
        spans(is("attribute.tenant", "contains", r"n\ ")),
        spans(json!({"field": "attribute.tenant", "op": "exists"})),
        spans(is("attribute.http.status_code", "is", "500")),
        spans(is("attribute.cached", "is", false)),
        spans(is(total, "below", 10.5)),
        spans(is("duration_ms", "at_least", 76)),
        spans(is("root", "is", false)),
        spans(is("attribute.never", "is_not", "x")),
        spans(is("attribute.never", "is", "x")),
        aggregate("spans", &[], &["attribute.never"], count(), 9),
        aggregate("spans", &[], &[], json!([{"sum": "attribute.never"}]), 9),
        series(
            aggregate("spans", &[], &["attribute.tenant", "error"], json!(["count", {"sum": total}]), 20),
            300,
        ),
        series(
            aggregate("spans", &[is("root", "is", true)], &[], json!(["errors", {"p99": "duration_ms"}]), 1),
            45,
        ),
        aggregate("logs", &[], &["service", "body", "severity"], json!(["count", "errors"]), 9),
        aggregate("logs", &[], &["error", "attribute.attempt"], count(), 9),
        logs(is("severity", "at_least", 13)),
        logs(is("error", "is", false)),
        logs(is("body", "contains", "card DECLINED")),
        series(aggregate("logs", &[], &["service"], json!(["count", "errors"]), 9), 120),
        search("spans", json!([]), &span_fields, "newest", 4),
        search(
            "spans",
            json!([is("error", "is", true), is("root", "is", true)]),
            &["time", total, "resource.os.type", "event.exception.type"],
            "sample",
            99,
        ),
        search("logs", json!([]), &["time", "service", "body", "severity", "error", "trace_id"], "oldest", 4),
        search("logs", json!([is("error", "is", true)]), &["time", "attribute.attempt"], "sample", 99),
        json!({"ask": "traces", "filter": [is("error", "is", true), is("service", "is", "till")], "max_traces": 99, "max_spans": 999}),
        json!({"ask": "traces", "filter": [is("service", "is", "nobody")], "max_traces": 9, "max_spans": 99}),
    ]
}

/// `separator` stands between the words of a metric's name.
pub fn metrics(separator: &str) -> Vec<Value> {
    let names = ["queue.size.bytes", "jobs.total", "wait.seconds"].map(|name| name.replace('.', separator));
    let ask = |names: &[String], filter: Value, by: Value| json!({"ask": "metrics", "names": names, "filter": filter, "group_by": by, "step_seconds": 60, "limit": 99});
    vec![
        ask(&names, json!([]), Value::Null),
        ask(&names, json!([]), json!(["service"])),
        ask(&names, json!([is("service", "is", "till")]), json!(["attribute.lane"])),
        ask(&names, json!([is("attribute.lane", "in", json!(["b", AWKWARD]))]), json!([])),
        ask(&names, json!([is("service", "is", "nobody")]), Value::Null),
        ask(&["retries.total".replace('.', separator)], json!([]), json!(["service", "attribute.lane"])),
    ]
}

/// Asks both the same questions about the window, and lists each difference.
pub async fn differences(
    store: &Session,
    other: &Session,
    questions: Vec<Value>,
    tolerance: Tolerance,
) -> Vec<String> {
    let mut found = Vec::new();
    for question in questions {
        let mut in_otlp = query(question.clone());
        if let Query::Metrics(metrics) = &mut in_otlp {
            metrics.names.iter_mut().for_each(|name| *name = name.replace('_', "."));
        }
        let expected = &store.ask(Period::Window, in_otlp).await.observation;
        let actual = &other.ask(Period::Window, query(question.clone())).await.observation;
        if !agree(expected, actual, tolerance) {
            found.push(format!("{question}\n  store: {}\n  other: {}", json!(expected), json!(actual)));
        }
    }
    found
}

fn agree(expected: &Observation, actual: &Observation, tolerance: Tolerance) -> bool {
    let (left, right) = (json!(expected), json!(actual));
    let same_data = match (expected.data(), actual.data()) {
        (Some(Data::Table(expected)), Some(Data::Table(actual))) => tables_agree(expected, actual, tolerance),
        (Some(Data::Sample(expected)), Some(Data::Sample(actual))) => {
            spelt_out(expected) == spelt_out(actual)
        }
        (Some(Data::Metrics(expected)), Some(Data::Metrics(actual))) => metrics_agree(expected, actual),
        (expected, actual) => expected == actual,
    };
    same_data && left["status"] == right["status"] && left["failure"] == right["failure"]
}

fn near(expected: f64, actual: f64, tolerance: f64) -> bool {
    (expected - actual).abs() <= expected.abs() * tolerance
}

/// Rows that tie may come in either order.
fn tables_agree(expected: &Table, actual: &Table, tolerance: Tolerance) -> bool {
    let rows_agree = |left: &Vec<Cell>, right: &Vec<Cell>| {
        expected.columns.iter().zip(left.iter().zip(right)).all(|(column, cells)| {
            match (column.unit, cells) {
                (Unit::Count, (Cell::Number(left), Cell::Number(right))) => {
                    near(*left, *right, tolerance.count)
                }
                (Unit::Milliseconds | Unit::Plain, (Cell::Number(left), Cell::Number(right))) => {
                    near(*left, *right, tolerance.measure)
                }
                (_, (left, right)) => left == right,
            }
        })
    };
    let first_column = |table: &Table| table.rows.iter().map(|row| row[0].time()).collect::<Vec<_>>();
    expected.columns == actual.columns
        && first_column(expected) == first_column(actual)
        && expected.rows.iter().all(|left| actual.rows.iter().any(|right| rows_agree(left, right)))
}

fn metrics_agree(expected: &[MetricSeries], actual: &[MetricSeries]) -> bool {
    let average = |series: &MetricSeries| {
        series.points.iter().map(|(_, value)| value).sum::<f64>() / series.points.len() as f64
    };
    let series_agree = |left: &MetricSeries, right: &MetricSeries| {
        (&left.name, &left.unit, left.statistic, &left.labels)
            == (&right.name.replace('_', "."), &right.unit, right.statistic, &right.labels)
            && left.points.len() == right.points.len()
            && near(average(left), average(right), METRIC_TOLERANCE)
    };
    expected.len() == actual.len()
        && expected.iter().all(|left| actual.iter().any(|right| series_agree(left, right)))
}

/// Each trace with its indexes replaced by what they stand for.
pub fn spelt_out(sample: &Sample) -> BTreeMap<&str, Value> {
    let pairs = |ids| json!(sample.pairs(ids).cloned().collect::<BTreeMap<_, _>>());
    let traces = sample.traces.iter().map(|trace| {
        let spans = trace.spans.iter().map(|span| {
            let events: Vec<_> =
                span.events.iter().map(|event| (sample.text(event.name), pairs(&event.attributes))).collect();
            let resource =
                (sample.service(span.resource), pairs(&sample.resources[span.resource as usize].attributes));
            let texts = (sample.text(span.name), sample.text(span.message));
            json!([
                span.id,
                span.parent,
                span.kind,
                span.start,
                span.nanos,
                span.error,
                texts,
                resource,
                pairs(&span.attributes),
                events
            ])
        });
        let logs = trace.logs.iter().map(|log| {
            json!([
                log.span,
                log.time,
                log.severity,
                sample.service(log.resource),
                sample.text(log.body),
                pairs(&log.attributes)
            ])
        });
        (trace.id.as_str(), spans.chain(logs).collect())
    });
    traces.collect()
}
