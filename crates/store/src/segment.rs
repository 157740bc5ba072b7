//! What arrived in one stretch of time, as fixed-size rows over a dictionary of its own.
//! Segments share nothing, so they are filled in parallel and dropped whole.

use foldhash::HashMap;
use inquest_core::{Signal, SpanKind, TimeRange};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    dictionary::{Dictionary, Part, TermId},
    value::{SpanRef, TraceId},
};

/// Large enough to repay its dictionary, small enough to copy while a query still reads it.
pub const SEGMENT_BYTES: usize = 16 << 20;
pub const SECOND: i64 = 1_000_000_000;

#[derive(Clone, Default)]
pub struct Segment {
    pub dictionary: Dictionary,
    /// The terms of every record, resource and series, end to end.
    pub terms: Vec<TermId>,
    pub resources: Vec<Resource>,
    pub spans: Vec<Record>,
    pub logs: Vec<Record>,
    pub series: Vec<Series>,
    pub points: Vec<Point>,
    pub distributions: Vec<Distribution>,
    pub buckets: Vec<Bucket>,
    /// The times of each signal's rows, by [`Signal`].
    extents: [Extent; 3],
    resource_ids: HashMap<u64, u32>,
    series_ids: HashMap<u64, u32>,
}

/// A span or a log record. An id that is absent is zero.
#[derive(Clone, Copy, Default)]
pub struct Record {
    pub trace: TraceId,
    pub span: u64,
    pub parent: u64,
    /// Unix nanoseconds.
    pub time: i64,
    pub nanos: i64,
    pub terms: Run,
    pub resource: u32,
    pub kind: SpanKind,
    pub severity: u8,
    pub error: bool,
    /// A span's status code or a log's severity as it was sent, where the two above may be worked out.
    pub declared: u8,
}

#[derive(Clone, Copy)]
pub struct Resource {
    pub fingerprint: u64,
    pub terms: Run,
}

#[derive(Clone, Copy)]
pub struct Series {
    /// The same for this series in every segment.
    pub fingerprint: u64,
    /// Its name, unit, scope and attributes.
    pub terms: Run,
    pub resource: u32,
    pub instrument: Instrument,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Instrument {
    /// Or a sum that can fall.
    #[default]
    Gauge,
    Counter(Temporality),
    Histogram(Temporality),
    Summary,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Temporality {
    Delta,
    Cumulative,
}

#[derive(Clone, Copy, Default)]
pub struct Point {
    pub time: i64,
    /// When counting began, or zero.
    pub start: i64,
    /// Of a histogram or a summary, the count.
    pub value: f64,
    pub series: u32,
    /// An index into [`Segment::distributions`], on a histogram or a summary.
    pub distribution: u32,
}

#[derive(Clone, Copy)]
pub struct Distribution {
    pub sum: Option<f64>,
    /// Those that are not empty, in rising order. A summary has one of no width, at its 95th percentile.
    pub buckets: Run,
}

#[derive(Clone, Copy)]
pub struct Bucket {
    pub lower: f64,
    pub upper: f64,
    pub count: f64,
}

/// Neighbouring items of one of the segment's lists.
#[derive(Clone, Copy, Default)]
pub struct Run(u32, u32);

impl Run {
    /// The items added to `list` since its length was `start`.
    pub fn since<T>(start: usize, list: &[T]) -> Self {
        Self(start as u32, list.len() as u32)
    }

    pub fn of<T>(self, list: &[T]) -> &[T] {
        &list[self.0 as usize..self.1 as usize]
    }
}

/// Unix nanoseconds from `start`, up to but not including `end`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub start: i64,
    pub end: i64,
}

impl Default for Extent {
    fn default() -> Self {
        Self { start: i64::MAX, end: i64::MIN }
    }
}

impl From<TimeRange> for Extent {
    fn from(range: TimeRange) -> Self {
        Self { start: nanos(range.start), end: nanos(range.end) }
    }
}

pub fn nanos(time: Timestamp) -> i64 {
    time.as_nanosecond().clamp(0, i64::MAX.into()) as i64
}

impl Extent {
    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    pub fn contains(self, time: i64) -> bool {
        self.start <= time && time < self.end
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start.max(other.start) < self.end.min(other.end)
    }

    pub fn union(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn covering(self, time: i64) -> Self {
        self.union(Self { start: time, end: time.saturating_add(1) })
    }

    pub fn widened(self, before: i64, after: i64) -> Self {
        Self { start: self.start.saturating_sub(before), end: self.end.saturating_add(after) }
    }
}

/// How many spans, logs and metric points there are.
pub fn total_rows<'a>(segments: impl IntoIterator<Item = &'a Segment>) -> [u64; 3] {
    let add =
        |total: [u64; 3], rows: [usize; 3]| std::array::from_fn(|signal| total[signal] + rows[signal] as u64);
    segments.into_iter().map(Segment::rows).fold([0; 3], add)
}

impl Segment {
    pub fn records(&self, signal: Signal) -> &[Record] {
        match signal {
            Signal::Spans => &self.spans,
            Signal::Logs => &self.logs,
            Signal::Metrics => &[],
        }
    }

    pub fn extent(&self, signal: Signal) -> Extent {
        self.extents[signal as usize]
    }

    /// The times of all its rows.
    pub fn times(&self) -> Extent {
        self.extents.into_iter().fold(Extent::default(), Extent::union)
    }

    pub fn resource_terms(&self, resource: u32) -> &[TermId] {
        self.resources[resource as usize].terms.of(&self.terms)
    }

    pub fn links(&self, span: &Record) -> impl Iterator<Item = SpanRef> {
        let terms = span.terms.of(&self.terms).iter();
        let links = terms.filter(|term| self.dictionary.key(**term).part == Part::Link);
        links.filter_map(|term| SpanRef::parse(&self.dictionary.value(*term).text()))
    }

    pub fn add_resource(&mut self, terms: &[TermId]) -> u32 {
        let fingerprint = self.dictionary.fingerprint(terms.iter().copied());
        *self.resource_ids.entry(fingerprint).or_insert_with(|| {
            let start = self.terms.len();
            self.terms.extend(terms);
            self.resources.push(Resource { fingerprint, terms: Run::since(start, &self.terms) });
            self.resources.len() as u32 - 1
        })
    }

    /// Copies `terms` only if the series is new.
    pub fn add_series(&mut self, series: Series, terms: [&[TermId]; 2]) -> u32 {
        *self.series_ids.entry(series.fingerprint).or_insert_with(|| {
            let start = self.terms.len();
            self.terms.extend(terms.into_iter().flatten());
            self.series.push(Series { terms: Run::since(start, &self.terms), ..series });
            self.series.len() as u32 - 1
        })
    }

    /// The rows of each signal, by [`Signal`].
    pub fn rows(&self) -> [usize; 3] {
        [self.spans.len(), self.logs.len(), self.points.len()]
    }

    /// Makes the rows added since `mark` visible to queries.
    pub fn commit(&mut self, mark: [usize; 3]) {
        let [spans, logs, points] = &mut self.extents;
        *spans = self.spans[mark[0]..].iter().map(|span| span.time).fold(*spans, Extent::covering);
        *logs = self.logs[mark[1]..].iter().map(|log| log.time).fold(*logs, Extent::covering);
        *points = self.points[mark[2]..].iter().map(|point| point.time).fold(*points, Extent::covering);
    }

    /// Forgets the rows added since `mark`. What they added to the dictionary stays, unused.
    pub fn roll_back(&mut self, mark: [usize; 3]) {
        self.spans.truncate(mark[0]);
        self.logs.truncate(mark[1]);
        self.points.truncate(mark[2]);
    }

    pub fn bytes(&self) -> usize {
        self.dictionary.bytes()
            + size_of_val(&self.terms[..])
            + size_of_val(&self.resources[..])
            + size_of_val(&self.spans[..])
            + size_of_val(&self.logs[..])
            + size_of_val(&self.series[..])
            + size_of_val(&self.points[..])
            + size_of_val(&self.distributions[..])
            + size_of_val(&self.buckets[..])
            + (self.resource_ids.capacity() + self.series_ids.capacity()) * size_of::<(u64, u32)>()
    }

    /// Frees what only adding needs.
    pub fn seal(&mut self) {
        self.dictionary.seal();
        self.resource_ids = HashMap::default();
        self.series_ids = HashMap::default();
        self.terms.shrink_to_fit();
        self.spans.shrink_to_fit();
        self.logs.shrink_to_fit();
        self.series.shrink_to_fit();
        self.points.shrink_to_fit();
        self.distributions.shrink_to_fit();
        self.buckets.shrink_to_fit();
    }
}
