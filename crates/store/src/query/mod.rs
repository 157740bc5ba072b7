//! Answers the query vocabulary from a snapshot of the segments.

mod aggregate;
mod field;
mod fields;
mod filter;
mod links;
mod metrics;
mod rollups;
mod sample;
mod search;
mod steps;
mod tally;
mod traces;
mod writers;

use std::sync::Arc;

use inquest_core::{Data, Failure, Observation, Query, Signal, TimeRange};

use self::filter::Filter;
pub use self::steps::Reading;
use crate::{
    rollup::Rollup,
    segment::{Record, Segment},
    time::{Extent, Extents, SECOND},
    value::timestamp,
};

/// The most groups, records, series or spans that a query may ask for.
const MAX_LIMIT: usize = 200_000;

/// What the store held at one moment. Data that arrives later does not change it.
pub struct Snapshot {
    pub segments: Vec<Arc<Segment>>,
    pub rollups: Vec<Arc<Rollup>>,
    /// The times of the data that the caps have removed.
    pub dropped: Extents,
    /// The times of what damaged or missing files held.
    pub lost: Extents,
}

/// What the asker must correct.
struct BadQuery(String);

/// The data, and what was cut from it.
type Answer = Result<(Data, Option<String>), BadQuery>;

impl Snapshot {
    pub fn ask(&self, range: TimeRange, query: &Query) -> Observation {
        if range.end < range.start {
            return Observation::failed(Failure::BadQuery, "`end` is before `start`");
        }
        let signal = query.signal();
        // A rollup's metric points are read as any others are.
        let thinned = self.rollups.iter().filter(|_| signal == Signal::Metrics).map(|rollup| &rollup.segment);
        let segments: Vec<_> = thinned.chain(&self.segments).cloned().collect();
        let scan = Scan { segments: &segments, rollups: &self.rollups, signal, extent: range.into() };
        let answer = match query {
            Query::Fields(_) => fields::answer(scan),
            Query::Aggregate(query) => aggregate::answer(scan, query, None),
            Query::Series(query) => aggregate::answer(scan, &query.of, Some(query.step_seconds)),
            Query::Search(query) => search::answer(scan, query),
            Query::Traces(query) => traces::answer(scan, query),
            Query::Metrics(query) => metrics::answer(scan, query),
        };
        let dropped = self.dropped.overlapping(scan.extent).map(|dropped| rollups::removed(dropped.end));
        let lost = self.lost.overlapping(scan.extent).map(|lost| {
            format!(
                "a file of the store is damaged or missing, with data from before {:.0}",
                timestamp(lost.end)
            )
        });
        match answer {
            Ok((data, cut)) => {
                Observation::of(data, lost.or(cut).or(dropped).or_else(|| rollups::cut(scan, query)))
            }
            Err(BadQuery(reason)) => Observation::failed(Failure::BadQuery, reason),
        }
    }
}

/// One signal over one stretch of time.
#[derive(Clone, Copy)]
struct Scan<'a> {
    segments: &'a [Arc<Segment>],
    rollups: &'a [Arc<Rollup>],
    signal: Signal,
    extent: Extent,
}

impl<'a> Scan<'a> {
    /// The segments that may have rows in range.
    fn segments(self) -> impl Iterator<Item = &'a Segment> {
        self.all_segments().filter(move |segment| segment.extent(self.signal).overlaps(self.extent))
    }

    /// The segments that have this signal at any time. Between them they say which names exist.
    fn all_segments(self) -> impl Iterator<Item = &'a Segment> {
        self.segments.iter().map(Arc::as_ref).filter(move |segment| !segment.extent(self.signal).is_empty())
    }

    fn rollups(self) -> impl Iterator<Item = &'a Rollup> {
        self.rollups.iter().map(Arc::as_ref)
    }

    /// A segment's records that are in range and pass the filter.
    fn matching(self, segment: &'a Segment, filter: &Filter<'_>) -> impl Iterator<Item = &'a Record> {
        let filter = filter.bind(segment);
        let records = segment.records(self.signal).iter();
        records.filter(move |record| self.extent.contains(record.time) && filter.passes(record))
    }

    fn of_records(self) -> Result<Self, BadQuery> {
        match self.signal {
            Signal::Spans | Signal::Logs => Ok(self),
            Signal::Metrics => {
                Err(BadQuery("this tool reads spans or logs; use `metrics` for metrics".into()))
            }
        }
    }
}

fn check_limit(name: &str, limit: usize) -> Result<(), BadQuery> {
    if (1..=MAX_LIMIT).contains(&limit) {
        return Ok(());
    }
    Err(BadQuery(format!("`{name}` must be from 1 to {MAX_LIMIT}")))
}

fn step_nanos(step_seconds: u32) -> Result<i64, BadQuery> {
    if step_seconds == 0 {
        return Err(BadQuery("`step_seconds` must be at least 1".into()));
    }
    Ok(i64::from(step_seconds) * SECOND)
}

/// Keeps the `limit` smallest items, in order.
fn keep_first<T>(items: &mut Vec<T>, limit: usize, mut order: impl FnMut(&T, &T) -> std::cmp::Ordering) {
    if items.len() > limit {
        items.select_nth_unstable_by(limit, &mut order);
        items.truncate(limit);
    }
    items.sort_unstable_by(order);
}

/// Names what exists that is most like what was asked for.
fn unknown(what: &str, name: &str, known: impl IntoIterator<Item = String>) -> BadQuery {
    /// Comparing is quadratic in the length.
    const COMPARED_CHARS: usize = 100;
    let short = |text: &str| text.chars().take(COMPARED_CHARS).collect::<String>().to_lowercase();
    let wanted = short(name);
    let likeness = |candidate: String| {
        strsim::normalized_levenshtein(&wanted, &candidate) + f64::from(u8::from(candidate.contains(&wanted)))
    };
    let mut near: Vec<_> =
        known.into_iter().map(|candidate| (likeness(short(&candidate)), candidate)).collect();
    keep_first(&mut near, 5, |a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    let near: Vec<_> = near.into_iter().map(|(_, candidate)| candidate).collect();
    BadQuery(format!("no {what} named `{name}`; the nearest are {}", near.join(", ")))
}
