//! What arrived in one stretch of time, as fixed-size rows over a dictionary of its own.
//! Segments share nothing, so they are filled in parallel and dropped whole.

use foldhash::HashMap;
use inquest_core::{Signal, SpanKind};
use serde::{Deserialize, Serialize};

use crate::{
    dictionary::{self, Dictionary, Part, TermId},
    memory,
    time::Extent,
    value::{SpanRef, TraceId, stable_hash},
};

/// Large enough to repay its dictionary, small enough to copy while a query still reads it.
pub const SEGMENT_BYTES: usize = 16 << 20;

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
    /// A span's duration, or the time at which a log was observed.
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

/// What the series of one metric and one resource share.
pub struct Family {
    fingerprint: u64,
    /// The name, unit and scope.
    terms: [TermId; 3],
    resource: u32,
    instrument: Instrument,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Instrument {
    /// Or a sum that can fall.
    #[default]
    Gauge,
    Counter(Temporality),
    Histogram(Temporality),
    Summary,
}

impl Instrument {
    pub fn is_cumulative(self) -> bool {
        !matches!(self, Self::Gauge | Self::Counter(Temporality::Delta) | Self::Histogram(Temporality::Delta))
    }

    pub fn has_distribution(self) -> bool {
        matches!(self, Self::Histogram(_) | Self::Summary)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    /// On a gauge in a rollup, the number of samples that it is the mean of.
    pub distribution: u32,
}

impl Point {
    /// Of a gauge.
    pub fn samples(&self) -> u32 {
        self.distribution.max(1)
    }

    pub fn valid_start(&self) -> Option<i64> {
        Some(self.start).filter(|start| (1..self.time).contains(start))
    }
}

#[derive(Clone, Copy)]
pub struct Distribution {
    pub sum: Option<f64>,
    /// Those that are not empty, in rising order. A summary has one of no width, at its 95th percentile.
    pub buckets: Run,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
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

/// The lengths of a segment's lists at one moment.
pub struct Mark {
    dictionary: dictionary::Mark,
    rows: [usize; 3],
    terms: usize,
    resources: usize,
    series: usize,
    distributions: usize,
    buckets: usize,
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

    pub fn each_time(&self, signal: Signal) -> impl Iterator<Item = i64> {
        let points = if signal == Signal::Metrics { &self.points[..] } else { &[] };
        self.records(signal).iter().map(|record| record.time).chain(points.iter().map(|point| point.time))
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

    pub fn family(&self, resource: u32, instrument: Instrument, terms: [TermId; 3]) -> Family {
        let owner = self.resources[resource as usize].fingerprint;
        let fingerprint = stable_hash((owner, instrument, self.dictionary.fingerprint(terms)));
        Family { fingerprint, terms, resource, instrument }
    }

    /// Copies `attributes` only if the series is new.
    pub fn add_series(&mut self, family: &Family, attributes: &[TermId]) -> u32 {
        let Family { resource, instrument, .. } = *family;
        let fingerprint =
            stable_hash((family.fingerprint, self.dictionary.fingerprint(attributes.iter().copied())));
        *self.series_ids.entry(fingerprint).or_insert_with(|| {
            let start = self.terms.len();
            self.terms.extend(family.terms.iter().chain(attributes));
            self.series.push(Series {
                fingerprint,
                terms: Run::since(start, &self.terms),
                resource,
                instrument,
            });
            self.series.len() as u32 - 1
        })
    }

    /// The rows of each signal, by [`Signal`].
    pub fn rows(&self) -> [usize; 3] {
        [self.spans.len(), self.logs.len(), self.points.len()]
    }

    pub fn mark(&self) -> Mark {
        Mark {
            dictionary: self.dictionary.mark(),
            rows: self.rows(),
            terms: self.terms.len(),
            resources: self.resources.len(),
            series: self.series.len(),
            distributions: self.distributions.len(),
            buckets: self.buckets.len(),
        }
    }

    /// Makes the rows added since `mark` visible to queries.
    pub fn commit(&mut self, mark: &Mark) {
        let mark = mark.rows;
        let [spans, logs, points] = &mut self.extents;
        *spans = self.spans[mark[0]..].iter().map(|span| span.time).fold(*spans, Extent::covering);
        *logs = self.logs[mark[1]..].iter().map(|log| log.time).fold(*logs, Extent::covering);
        *points = self.points[mark[2]..].iter().map(|point| point.time).fold(*points, Extent::covering);
    }

    /// Forgets all that was added since `mark`, and gives its memory back.
    pub fn roll_back(&mut self, mark: &Mark) {
        self.dictionary.roll_back(&mark.dictionary);
        self.spans.truncate(mark.rows[0]);
        self.logs.truncate(mark.rows[1]);
        self.points.truncate(mark.rows[2]);
        self.terms.truncate(mark.terms);
        self.resources.truncate(mark.resources);
        self.series.truncate(mark.series);
        self.distributions.truncate(mark.distributions);
        self.buckets.truncate(mark.buckets);
        self.resource_ids.retain(|_, id| (*id as usize) < mark.resources);
        self.series_ids.retain(|_, id| (*id as usize) < mark.series);
        self.shrink_to_fit();
    }

    /// Prepares for `more` bytes, so that the memory goes back to the system when the segment is dropped.
    pub fn expect(&mut self, more: usize) {
        if self.bytes() + more < memory::WORTH_MAPPING {
            return;
        }
        self.dictionary.map_lists();
        memory::map(&mut self.terms);
        memory::map(&mut self.resources);
        memory::map(&mut self.spans);
        memory::map(&mut self.logs);
        memory::map(&mut self.series);
        memory::map(&mut self.points);
        memory::map(&mut self.distributions);
        memory::map(&mut self.buckets);
    }

    #[inline]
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
        self.shrink_to_fit();
    }

    fn shrink_to_fit(&mut self) {
        self.dictionary.shrink_to_fit();
        self.resource_ids.shrink_to_fit();
        self.series_ids.shrink_to_fit();
        self.terms.shrink_to_fit();
        self.resources.shrink_to_fit();
        self.spans.shrink_to_fit();
        self.logs.shrink_to_fit();
        self.series.shrink_to_fit();
        self.points.shrink_to_fit();
        self.distributions.shrink_to_fit();
        self.buckets.shrink_to_fit();
    }
}
