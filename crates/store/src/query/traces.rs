//! The `traces` query: a sample of whole traces with their logs.
//!
//! A consumer's trace counts as part of its producer's, so the two are chosen together, and no more often
//! than any other trace.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use inquest_core::{Data, Signal, TracesQuery, links};

use super::{
    Answer, Filter, Scan, check_limit,
    links::Links,
    sample::{Found, Writer},
};
use crate::value::{TraceId, stable_hash};

/// Further candidates, to stand in for traces that are too large.
const SPARES: usize = 64;

/// Spans, and logs.
type Records<'a> = [Vec<Found<'a>>; 2];

pub fn answer(scan: Scan<'_>, query: &TracesQuery) -> Answer {
    check_limit("max_spans", query.max_spans)?;
    let wanted = query.max_traces.min(query.max_spans);
    check_limit("max_traces", wanted)?;
    let links = Links::around(scan);
    let candidates = candidates(scan, &Filter::new(scan, &query.filter)?, &links, wanted + SPARES);

    // Every segment is read, since a host with a wrong clock can put part of a trace at any time.
    let (mut sizes, mut holders) = (vec![[0_usize; 2]; candidates.len()], vec![false; scan.segments.len()]);
    visit(scan, 0..scan.segments.len(), &links, &candidates, |trace, signal, (segment, _)| {
        sizes[trace][signal as usize] += 1;
        holders[segment] = true;
    });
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
        cut = Some(format!("a trace of {spans} spans and {logs} logs was cut to {}", query.max_spans));
    }

    let mut records = vec![Records::default(); chosen.len()];
    let holders = (0..holders.len()).filter(|segment| holders[*segment]);
    visit(scan, holders, &links, &chosen, |trace, signal, found| records[trace][signal as usize].push(found));
    let (mut writer, mut traces, mut followed) = (Writer::new(scan), Vec::new(), Vec::new());
    for (id, records) in records.into_iter().flat_map(|records| by_trace(scan, records, query.max_spans)) {
        followed.extend(links.of(id));
        traces.push(writer.trace(id, records));
    }
    Ok((Data::Sample(writer.finish(links::join(traces, &followed))), cut))
}

/// The matching traces whose ids hash lowest, in that order.
fn candidates(scan: Scan<'_>, filter: &Filter<'_>, links: &Links, most: usize) -> Vec<TraceId> {
    let (mut lowest, mut ceiling) = (BTreeSet::new(), u64::MAX);
    for span in scan.segments().flat_map(|segment| scan.matching(segment, filter)) {
        let trace = links.origin(span.trace);
        let rank = rank(&trace);
        if rank <= ceiling && lowest.insert((rank, trace)) && lowest.len() > most {
            ceiling = lowest.pop_last().map_or(ceiling, |(rank, _)| rank);
        }
    }
    lowest.into_iter().map(|(_, id)| id).collect()
}

fn rank(id: &TraceId) -> u64 {
    stable_hash(u128::from_le_bytes(*id))
}

/// Calls `each` with the index in `traces` of every span and log that belongs to one of them.
fn visit<'a>(
    scan: Scan<'a>,
    segments: impl Iterator<Item = usize>,
    links: &Links,
    traces: &[TraceId],
    mut each: impl FnMut(usize, Signal, Found<'a>),
) {
    let Some(ceiling) = traces.last().map(rank) else { return };
    let positions: HashMap<_, _> = traces.iter().copied().zip(0..).collect();
    for index in segments {
        for signal in [Signal::Spans, Signal::Logs] {
            for record in scan.segments[index].records(signal) {
                let trace = links.origin(record.trace);
                if rank(&trace) <= ceiling
                    && let Some(position) = positions.get(&trace)
                {
                    each(*position, signal, (index, record));
                }
            }
        }
    }
}

/// Sorts records by the trace that they were sent in. Past `most`, keeps the first from the range's start on.
fn by_trace<'a>(scan: Scan<'_>, records: Records<'a>, most: usize) -> BTreeMap<TraceId, Records<'a>> {
    let mut traces = BTreeMap::<_, Records<'a>>::new();
    for (signal, mut records) in records.into_iter().enumerate() {
        if records.len() > most {
            records.sort_unstable_by_key(|(_, its)| (its.time < scan.extent.start, its.time, its.span));
            records.truncate(most);
        }
        for found in records {
            traces.entry(found.1.trace).or_default()[signal].push(found);
        }
    }
    traces
}
