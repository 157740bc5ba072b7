//! `traces`: chooses ids, then reads their spans and logs a page at a time.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use inquest_core::{
    Data, Log, Observation, SampleBuilder, Signal, TimeRange, Trace, TracesQuery, field,
    links::{self, Link},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{
    MAX_ROWS, Signoz, check_limit,
    filter::quoted,
    ordered, raw,
    reply::{Raw, Row, Scalar},
    schema::Schema,
};
use crate::{Fault, off_runtime};

/// SigNoz fails on a list of about twice as many ids.
const MAX_TRACES: usize = 4000;
/// Four pages, of about 15 MB each.
const MAX_SPANS: usize = 40_000;
/// How far outside the period the rest of a trace is looked for.
const REACH: SignedDuration = SignedDuration::from_mins(5);

#[derive(Default)]
struct Collected {
    builder: SampleBuilder,
    /// The traces that matched, as against their producers.
    chosen: BTreeSet<String>,
    traces: BTreeMap<String, Trace>,
    links: Vec<Link>,
    /// The spans so far or the logs, whichever are more.
    size: usize,
    cut: Option<String>,
}

impl Signoz<'_> {
    pub(super) async fn traces(self, query: &TracesQuery) -> Result<Observation, Fault> {
        check_limit(query.max_traces.min(query.max_spans))?;
        let (started, most) = (Instant::now(), query.max_spans.min(MAX_SPANS));
        let schema = self.schema(Signal::Spans, &query.filter, &[]).await?;
        let max_traces = query.max_traces.min(most).min(MAX_TRACES);
        let (mut ids, cut) = self.trace_ids(&schema, query, max_traces).await?;
        // Whole rows are SigNoz's slowest answer. Further pages are worth it only to see every trace there is.
        let most = if ids.len() < max_traces { most } else { most.min(MAX_ROWS - 1) };
        let mut collected = Collected { cut, chosen: ids.clone(), ..Collected::default() };
        // A smaller sample is still a sample, but a deadline missed on a later page would lose it all.
        let has_time = || started.elapsed() < self.caller.timeout() / 2;
        while !ids.is_empty() {
            let room = most - collected.size;
            let limit = room.min(MAX_ROWS - 1);
            let next;
            (next, collected) = self.page(&ids, limit, collected).await?;
            let goes_on = limit < room && has_time();
            ids.retain(|id| goes_on && next.as_ref().is_some_and(|next| id >= next));
        }
        let producers = collected.unread_producers();
        if !producers.is_empty() && has_time() {
            (_, collected) = self.page(&producers, most.min(MAX_ROWS - 1), collected).await?;
        }
        Ok(collected.finish(max_traces, most))
    }

    /// Also gives the first of `ids` that did not fit.
    async fn page(
        self,
        ids: &BTreeSet<String>,
        limit: usize,
        mut collected: Collected,
    ) -> Result<(Option<String>, Collected), Fault> {
        let list = ids.iter().map(|id| quoted(id)).collect::<Vec<_>>().join(", ");
        let by_trace =
            |signal| raw(signal, format!("trace_id IN ({list})"), ordered("trace_id", "asc"), limit + 1);
        let mut logs = by_trace(Signal::Logs);
        let schema = self.schema(Signal::Logs, &[], &[]).await?;
        if !schema.attributes.keys().filter_map(|name| name.strip_prefix(field::ATTRIBUTE)).any(Log::keeps) {
            logs["selectFields"] = schema.lean_columns().into();
        }
        let reply = self.widened().run::<Raw>("raw", vec![by_trace(Signal::Spans), logs]).await?;
        collected.cut = collected.cut.or(reply.warning);
        off_runtime(move || (collected.add(&reply.results[0].rows, &reply.results[1].rows, limit), collected))
            .await
    }

    fn widened(self) -> Self {
        let TimeRange { start, end } = self.range;
        let later = end.checked_add(REACH).unwrap_or(end).min(Timestamp::now());
        Self {
            range: TimeRange { start: start.checked_sub(REACH).unwrap_or(start), end: end.max(later) },
            ..self
        }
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

impl Collected {
    /// Rows come in order of trace, so a full page cuts only its last. That one is left, and named, for the next.
    fn add(&mut self, spans: &[Row], logs: &[Row], limit: usize) -> Option<String> {
        let last = [spans, logs].iter().filter_map(|rows| Some(&rows.get(limit)?.data.trace_id)).min();
        let first = spans.first().map(|row| &row.data.trace_id);
        let fills_the_page = last.is_some() && last <= first;
        if fills_the_page && !self.traces.is_empty() {
            return None;
        }
        let is_kept = |row: &&Row| {
            Some(&row.data.trace_id) == first || last.is_none_or(|last| row.data.trace_id < *last)
        };
        let [spans, logs] =
            [spans, logs].map(|rows| rows.iter().take(limit).filter(is_kept).collect::<Vec<_>>());
        self.size += spans.len().max(logs.len());
        for row in spans {
            self.links.extend(row.links());
            self.traces.entry(row.data.trace_id.clone()).or_default().spans.push(row.span(&mut self.builder));
        }
        for row in logs {
            if let Some(trace) = self.traces.get_mut(&row.data.trace_id) {
                trace.logs.push(row.log(&mut self.builder));
            }
        }
        if fills_the_page {
            self.cut = Some(format!("a trace was cut to {limit} of its records"));
            return None;
        }
        last.cloned()
    }

    fn unread_producers(&self) -> BTreeSet<String> {
        let linked = self.links.iter().map(|link| &link.to.0);
        linked.filter(|id| !self.traces.contains_key(*id)).take(MAX_TRACES).cloned().collect()
    }

    /// Producers were read on top of the sample, so it is brought back within its bounds.
    fn finish(self, max_traces: usize, most: usize) -> Observation {
        let traces = self.traces.into_iter().map(|(id, mut trace)| {
            trace.spans.sort_by_key(|span| (span.start, -span.nanos, span.id));
            trace.logs.sort_by_key(|log| (log.time, log.span));
            Trace { id, ..trace }
        });
        let mut traces = links::join(traces.collect(), &self.links);
        traces.retain(|trace| self.chosen.contains(&trace.id) || trace.spans.iter().any(|span| span.linked));
        let (mut spans, mut logs) = (0, 0);
        let fitting = traces.iter().take(max_traces).take_while(|trace| {
            (spans, logs) = (spans + trace.spans.len(), logs + trace.logs.len());
            spans.max(logs) <= most
        });
        traces.truncate(fitting.count().max(1));
        Observation::of(Data::Sample(self.builder.finish(traces)), self.cut)
    }
}
