//! The `traces` query: a sample of whole traces with their logs.

use std::collections::BTreeSet;

use foldhash::HashMap;
use inquest_core::{Data, Event, Log, SampleBuilder, Signal, Span, Trace, TracesQuery};

use super::{Answer, Filter, Scan, check_limit};
use crate::{
    dictionary::{Part, TermId},
    segment::{Record, SECOND, Segment},
    value::{TraceId, stable_hash},
};

/// How far outside the range the rest of a trace is looked for.
const REACH: i64 = 15 * 60 * SECOND;
/// Further candidates, to stand in for traces that are too large.
const SPARES: usize = 64;

/// A record, after the index of its segment.
type Found<'a> = (usize, &'a Record);

pub fn answer(scan: Scan<'_>, query: &TracesQuery) -> Answer {
    check_limit("max_spans", query.max_spans)?;
    let wanted = query.max_traces.min(query.max_spans);
    check_limit("max_traces", wanted)?;
    let candidates = candidates(scan, &Filter::new(scan, &query.filter)?, wanted + SPARES);
    let reach = Scan { extent: scan.extent.widened(REACH, REACH), ..scan };

    let mut sizes = vec![[0_usize; 2]; candidates.len()];
    visit(reach, &candidates, |trace, signal, _| sizes[trace][signal as usize] += 1);
    let (mut chosen, mut room) = (Vec::new(), [query.max_spans; 2]);
    for (id, [spans, logs]) in candidates.iter().zip(&sizes) {
        if chosen.len() < wanted && *spans <= room[0] && *logs <= room[1] {
            room = [room[0] - spans, room[1] - logs];
            chosen.push(*id);
        }
    }
    let mut cut = None;
    if let (true, Some([spans, logs])) = (chosen.is_empty(), sizes.first()) {
        chosen.push(candidates[0]);
        cut = Some(format!(
            "a trace of {spans} spans and {logs} logs was cut to its first {}",
            query.max_spans
        ));
    }

    let mut records = vec![[Vec::new(), Vec::new()]; chosen.len()];
    visit(reach, &chosen, |trace, signal, found| records[trace][signal as usize].push(found));
    let mut writer = Writer::new(scan);
    let traces =
        chosen.iter().zip(records).map(|(id, records)| writer.trace(id, records, query.max_spans)).collect();
    Ok((Data::Sample(writer.builder.finish(traces)), cut))
}

/// The matching traces whose ids hash lowest, in that order.
fn candidates(scan: Scan<'_>, filter: &Filter<'_>, most: usize) -> Vec<TraceId> {
    let (mut lowest, mut ceiling) = (BTreeSet::new(), u64::MAX);
    for span in scan.segments().flat_map(|segment| scan.matching(segment, filter)) {
        let rank = rank(&span.trace);
        if rank <= ceiling && lowest.insert((rank, span.trace)) && lowest.len() > most {
            ceiling = lowest.pop_last().map_or(ceiling, |(rank, _)| rank);
        }
    }
    lowest.into_iter().map(|(_, id)| id).collect()
}

fn rank(id: &TraceId) -> u64 {
    stable_hash(u128::from_le_bytes(*id))
}

/// Calls `each` with the index in `traces` of every span and log that belongs to one of them.
fn visit<'a>(scan: Scan<'a>, traces: &[TraceId], mut each: impl FnMut(usize, Signal, Found<'a>)) {
    let Some(ceiling) = traces.last().map(rank) else { return };
    let positions: HashMap<_, _> = traces.iter().copied().zip(0..).collect();
    for (index, segment) in scan.segments.iter().enumerate() {
        for signal in [Signal::Spans, Signal::Logs] {
            if !segment.extent(signal).overlaps(scan.extent) {
                continue;
            }
            for record in segment.records(signal) {
                if rank(&record.trace) <= ceiling
                    && scan.extent.contains(record.time)
                    && let Some(position) = positions.get(&record.trace)
                {
                    each(*position, signal, (index, record));
                }
            }
        }
    }
}

/// Translates the segments' codes into the sample's.
struct Writer<'a> {
    segments: Vec<&'a Segment>,
    builder: SampleBuilder,
    terms: HashMap<(usize, TermId), u32>,
    resources: HashMap<(usize, u32), u32>,
}

impl<'a> Writer<'a> {
    fn new(scan: Scan<'a>) -> Self {
        let segments = scan.segments.iter().map(AsRef::as_ref).collect();
        Self {
            segments,
            builder: SampleBuilder::default(),
            terms: HashMap::default(),
            resources: HashMap::default(),
        }
    }

    fn trace(&mut self, id: &TraceId, [mut spans, mut logs]: [Vec<Found<'a>>; 2], most: usize) -> Trace {
        // A collector that retries may send a span again in another batch.
        let identity = |(_, span): &Found<'_>| (span.time, -span.nanos, span.span, span.parent);
        spans.sort_unstable_by_key(identity);
        spans.dedup_by_key(|span| identity(span));
        logs.sort_by(|a, b| {
            (a.1.time, a.1.span).cmp(&(b.1.time, b.1.span)).then_with(|| self.body(*a).cmp(&self.body(*b)))
        });
        Trace {
            id: const_hex::encode(id),
            spans: spans.into_iter().take(most).map(|span| self.span(span)).collect(),
            logs: logs.into_iter().take(most).map(|log| self.log(log)).collect(),
        }
    }

    fn span(&mut self, (index, record): Found<'a>) -> Span {
        let Record { span: id, parent, kind, time: start, nanos, error, .. } = *record;
        let resource = self.resource(index, record.resource);
        let mut span = Span { id, parent, resource, kind, start, nanos, error, ..Span::default() };
        let segment = self.segments[index];
        for &term in record.terms.of(&segment.terms) {
            let id = self.term(index, term);
            match (segment.dictionary.key(term).part, span.events.last_mut()) {
                (Part::Name, _) => span.name = id,
                (Part::Message, _) => span.message = id,
                (Part::EventName, _) => span.events.push(Event { name: id, attributes: Vec::new() }),
                (Part::Event, Some(event)) => event.attributes.push(id),
                _ => span.attributes.push(id),
            }
        }
        span
    }

    fn log(&mut self, found @ (index, record): Found<'a>) -> Log {
        let (resource, body) = (self.resource(index, record.resource), self.body(found));
        let segment = self.segments[index];
        let kept = record.terms.of(&segment.terms).iter();
        let kept = kept.filter(|term| Log::keeps(&segment.dictionary.key(**term).name));
        Log {
            attributes: kept.map(|term| self.term(index, *term)).collect(),
            span: record.span,
            resource,
            time: record.time,
            severity: record.severity,
            body: self.builder.text(&body),
        }
    }

    fn body(&self, (index, record): Found<'a>) -> std::borrow::Cow<'a, str> {
        let segment = self.segments[index];
        segment.dictionary.part(record.terms.of(&segment.terms), Part::Name).text()
    }

    /// The sample's id for an attribute, or for the text of anything else.
    fn term(&mut self, index: usize, term: TermId) -> u32 {
        let dictionary = &self.segments[index].dictionary;
        *self.terms.entry((index, term)).or_insert_with(|| match dictionary.key(term).field() {
            Some(field) => self.builder.attribute(field, dictionary.value(term).cell()),
            None => self.builder.text(&dictionary.value(term).text()),
        })
    }

    fn resource(&mut self, index: usize, resource: u32) -> u32 {
        if let Some(id) = self.resources.get(&(index, resource)) {
            return *id;
        }
        let segment = self.segments[index];
        let dictionary = &segment.dictionary;
        let (service, mut rest): (Vec<TermId>, Vec<_>) =
            segment.resource_terms(resource).iter().partition(|term| dictionary.key(**term).is_service());
        rest.sort_by_key(|term| &dictionary.key(*term).name);
        let attributes = rest.into_iter().map(|term| self.term(index, term)).collect();
        let service = service.first().map(|term| dictionary.value(*term).text()).unwrap_or_default();
        let id = self.builder.resource(&service, attributes);
        self.resources.insert((index, resource), id);
        id
    }
}
