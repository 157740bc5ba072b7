//! `search` and `traces`: single records. SigNoz gives the newest first, so samples go by random ids.

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::{
    Column, Data, Observation, Order, SampleBuilder, SearchQuery, Signal, Table, TimeRange, Trace,
    TracesQuery, field,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    MAX_ROWS, Signoz, check_limit,
    filter::{all, quoted},
    reply::{Raw, Row, Scalar},
    schema::Schema,
    signal_name,
};
use crate::{Fault, off_runtime};

/// SigNoz fails on a list of about twice as many ids.
const MAX_TRACES: usize = 4000;
/// How far outside the period the rest of a trace is looked for.
const REACH: SignedDuration = SignedDuration::from_mins(5);
/// The digits of a log's id, which begins with its time and ends at random.
const ID_DIGITS: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

impl Signoz<'_> {
    pub(super) async fn search(self, query: &SearchQuery) -> Result<Observation, Fault> {
        check_limit(query.limit)?;
        if query.signal == Signal::Metrics || query.fields.is_empty() {
            return Err(Fault::bad_query("this needs spans or logs, and at least one field"));
        }
        let fields: Vec<&str> = query.fields.iter().map(String::as_str).collect();
        let schema = self.schema(query.signal, &query.filter, &fields).await?;
        for name in fields.iter().filter(|name| **name != field::TIME && !name.starts_with(field::EVENT)) {
            schema.key(name)?;
        }
        let limit = query.limit.min(MAX_ROWS - 1);
        let filter = schema.filter(&query.filter)?;
        let thinning = match (query.order, query.signal) {
            (Order::Sample, Signal::Logs) => self.thinning(&filter, limit).await?,
            _ => None,
        };
        let order = match (query.order, query.signal) {
            (Order::Sample, Signal::Spans) => ordered("span_id", "asc"),
            (Order::Sample | Order::Newest, _) => ordered("timestamp", "desc"),
            (Order::Oldest, _) => ordered("timestamp", "asc"),
        };
        let mut spec = raw(query.signal, all([filter].into_iter().chain(thinning.clone())), order, limit + 1);
        if fields.iter().all(|name| !name.contains('.')) {
            spec["selectFields"] = schema.lean_columns().into();
        }
        let mut reply = self.run::<Raw>("raw", vec![spec]).await?;
        let mut rows = reply.results.remove(0).rows;
        let is_cut = rows.len() > limit || thinning.is_some();
        rows.truncate(limit);
        if query.order == Order::Sample {
            rows.sort_by_key(|row| row.timestamp);
        }
        let cut = is_cut.then(|| format!("{} of the matching records; there are more", rows.len()));
        let table = Table {
            columns: fields.iter().map(|name| Column::of_field(name)).collect(),
            rows: rows
                .iter()
                .map(|row| fields.iter().map(|name| row.field(query.signal, name)).collect())
                .collect(),
        };
        Ok(Observation::of(Data::Table(table), reply.warning.or(cut)))
    }

    /// A filter that keeps a little under `limit` of the matching logs, at random, if there are more.
    async fn thinning(self, filter: &str, limit: usize) -> Result<Option<String>, Fault> {
        let spec = json!({"signal": "logs", "filter": {"expression": filter}, "aggregations": [{"expression": "count()"}]});
        let reply = self.run::<Scalar>("scalar", vec![spec]).await?;
        let count = reply.results[0].data.first().and_then(|row| row.first()?.number()).unwrap_or_default();
        let limit = limit as f64;
        // Aims two standard deviations low, since an excess would be cut from the oldest end.
        let share = (limit - 2.0 * limit.sqrt()).max(limit / 2.0) / count;
        Ok((count > limit).then(|| format!("log.id REGEXP '{}$'", endings(share))))
    }

    pub(super) async fn traces(self, query: &TracesQuery) -> Result<Observation, Fault> {
        check_limit(query.max_traces.min(query.max_spans))?;
        let most = query.max_spans.min(MAX_ROWS - 1);
        let schema = self.schema(Signal::Spans, &query.filter, &[]).await?;
        let (ids, warning) =
            self.trace_ids(&schema, query, query.max_traces.min(most).min(MAX_TRACES)).await?;
        if ids.is_empty() {
            return Ok(Observation::of(Data::Sample(Default::default()), warning));
        }
        let list = ids.iter().map(|id| quoted(id)).collect::<Vec<_>>().join(", ");
        let by_trace =
            |signal| raw(signal, format!("trace_id IN ({list})"), ordered("trace_id", "asc"), most + 1);
        let mut logs = by_trace(Signal::Logs);
        logs["selectFields"] = Schema::empty(Signal::Logs).lean_columns().into();
        let end = self
            .range
            .end
            .checked_add(REACH)
            .unwrap_or(self.range.end)
            .min(Timestamp::now())
            .max(self.range.end);
        let range = TimeRange { start: self.range.start.checked_sub(REACH).unwrap_or(self.range.start), end };
        let reply = Self { range, ..self }.run::<Raw>("raw", vec![by_trace(Signal::Spans), logs]).await?;
        off_runtime(move || {
            sample(&reply.results[0].rows, &reply.results[1].rows, most, warning.or(reply.warning))
        })
        .await
    }

    async fn trace_ids(
        self,
        schema: &Schema,
        query: &TracesQuery,
        most: usize,
    ) -> Result<(BTreeSet<String>, Option<String>), Fault> {
        let spec = json!({
            "signal": "traces",
            "filter": {"expression": schema.filter(&query.filter)?},
            "aggregations": [{"expression": "count()"}],
            "groupBy": [schema.key(field::TRACE_ID)?.spec()],
            "order": ordered("trace_id", "asc"),
            "limit": most,
        });
        let reply = self.run::<Scalar>("scalar", vec![spec]).await?;
        let rows = reply.results[0].data.iter();
        let ids: BTreeSet<String> = rows.filter_map(|row| Some(row.first()?.text()?.to_owned())).collect();
        // AWS X-Ray's ids begin with their time, so the lowest are the oldest. Spans' ids are always random.
        let begins_with_time = |id: &String| {
            let second = id.get(..8).and_then(|head| i64::from_str_radix(head, 16).ok());
            second.is_some_and(|second| (second - self.range.start.as_second()).abs() < 86_400)
        };
        if ids.len() < most || !ids.iter().all(begins_with_time) {
            return Ok((ids, reply.warning));
        }
        let mut spec = raw(Signal::Spans, schema.filter(&query.filter)?, ordered("span_id", "asc"), most);
        spec["selectFields"] = json!([schema.key(field::TRACE_ID)?.spec()]);
        let mut reply = self.run::<Raw>("raw", vec![spec]).await?;
        Ok((reply.results.remove(0).rows.into_iter().map(|row| row.data.trace_id).collect(), reply.warning))
    }
}

/// A pattern for the last digits of about this share of all ids, and no more.
fn endings(share: f64) -> String {
    let digits = share * ID_DIGITS.len() as f64;
    let whole = digits as usize;
    let (all, next) = (&ID_DIGITS[..whole], &ID_DIGITS[whole..=whole]);
    match whole {
        0 => format!("{}{next}", endings(digits)),
        1..10 if digits.fract() > 0.2 => format!("([{all}]|{}{next})", endings(digits.fract())),
        _ => format!("[{all}]"),
    }
}

fn raw(signal: Signal, filter: String, order: Value, limit: usize) -> Value {
    json!({"signal": signal_name(signal), "filter": {"expression": filter}, "order": order, "limit": limit})
}

fn ordered(key: &str, direction: &str) -> Value {
    json!([{"key": {"name": key}, "direction": direction}])
}

/// Rows come in order of trace, so where there are more than `most`, only the last trace is cut. It is left out.
fn sample(spans: &[Row], logs: &[Row], most: usize, warning: Option<String>) -> Observation {
    let cut_from = [spans, logs].iter().filter_map(|rows| Some(rows.get(most)?.data.trace_id.as_str())).min();
    let first = spans.first().map(|row| row.data.trace_id.as_str());
    let is_kept = |row: &&Row| {
        let id = row.data.trace_id.as_str();
        Some(id) == first || cut_from.is_none_or(|cut| id < cut)
    };
    let mut builder = SampleBuilder::default();
    let mut traces: BTreeMap<&str, Trace> = BTreeMap::new();
    for row in spans.iter().take(most).filter(is_kept) {
        let id = &row.data.trace_id;
        traces
            .entry(id)
            .or_insert_with(|| Trace { id: id.clone(), ..Trace::default() })
            .spans
            .push(row.span(&mut builder));
    }
    for row in logs.iter().take(most) {
        if let Some(trace) = traces.get_mut(row.data.trace_id.as_str()) {
            trace.logs.push(row.log(&mut builder));
        }
    }
    for trace in traces.values_mut() {
        // A collector that retries may have sent a span twice.
        trace.spans.sort_by_key(|span| (span.start, -span.nanos, span.id));
        trace.spans.dedup_by_key(|span| (span.start, span.id));
        trace.logs.sort_by_key(|log| (log.time, log.span));
    }
    let cut = (cut_from.is_some() && cut_from <= first)
        .then(|| format!("a trace was cut to {most} of its records"));
    Observation::of(Data::Sample(builder.finish(traces.into_values().collect())), cut.or(warning))
}
