//! A rollup's file: [`MAGIC`], a version byte, and [`Stored`] as postcard, in zstd with its checksum.
//! Postcard goes by position, so a change to these types, or to the order of an enum in them, is a new version.

use std::{borrow::Cow, collections::BTreeSet, io, sync::Arc};

use inquest_core::{Signal, SpanKind};
use serde::{Deserialize, Serialize};

use super::{Bin, Cell, Counts, Rollup, Step};
use crate::{
    dictionary::{Key, Part, TermId},
    frames::NewerFormat,
    segment::{Bucket, Distribution, Instrument, Point, Record, Run, Segment},
    slot::Origin,
    time::{Extent, Extents},
    value::Value,
};

const MAGIC: &[u8] = b"inquest rollup";
const VERSION: u8 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    /// Repeated under the checksum, which tells a damaged version byte from a newer format.
    version: u8,
    arrivals: Extent,
    damaged: u64,
    lost: Extents,
    step: Step,
    times: [Extent; 3],
    dropped: [Extents; 3],
    lacks_names: bool,
    thinned: BTreeSet<String>,
    #[serde(borrow)]
    terms: Vec<(Signal, Part, &'a str, StoredValue<'a>)>,
    resources: Vec<Cow<'a, [TermId]>>,
    groups: [Vec<StoredGroup>; 2],
    cells: [Vec<StoredCell<'a>>; 2],
    series: Vec<StoredSeries<'a>>,
    points: Vec<StoredPoint>,
    distributions: Vec<StoredDistribution<'a>>,
}

#[derive(Serialize, Deserialize)]
enum StoredValue<'a> {
    Null,
    Bool(bool),
    Number(f64),
    Text(Cow<'a, str>),
}

#[derive(Serialize, Deserialize)]
struct StoredGroup {
    resource: u32,
    name: Option<TermId>,
    kind: SpanKind,
    is_root: bool,
    error: bool,
    severity: u8,
}

/// The step, the group and the bins.
type StoredCell<'a> = (u32, u32, Cow<'a, [Bin]>);
/// The resource, the instrument and the terms.
type StoredSeries<'a> = (u32, Instrument, Cow<'a, [TermId]>);
/// The series, time, start, value and distribution.
type StoredPoint = (u32, i64, i64, f64, u32);
/// The sum and the buckets.
type StoredDistribution<'a> = (Option<f64>, Cow<'a, [Bucket]>);

pub fn encode(origin: &Origin, rollup: &Rollup) -> io::Result<Vec<u8>> {
    let Segment { dictionary, terms, resources, spans, logs, series, points, distributions, buckets, .. } =
        &*rollup.segment;
    let term = |term| {
        let (key, value) = (dictionary.key(term), dictionary.value(term));
        let value = match value {
            Value::Null => StoredValue::Null,
            Value::Bool(value) => StoredValue::Bool(value),
            Value::Number(number) => StoredValue::Number(number),
            Value::Text(_) | Value::Time(_) | Value::TraceId(_) | Value::SpanId(_) => {
                StoredValue::Text(value.text())
            }
        };
        (key.signal, key.part, &*key.name, value)
    };
    let group = |record: &Record| {
        let Record { resource, kind, error, severity, .. } = *record;
        let name = record.terms.of(terms).first().copied();
        StoredGroup { resource, name, kind, is_root: record.parent == 0, error, severity }
    };
    let stored = Stored {
        version: VERSION,
        arrivals: origin.arrivals,
        damaged: origin.damaged,
        lost: origin.lost.clone(),
        step: rollup.step,
        times: rollup.times,
        dropped: rollup.dropped.clone(),
        lacks_names: rollup.lacks_names,
        thinned: rollup.thinned.clone(),
        terms: (0..dictionary.term_keys().len() as TermId).map(term).collect(),
        resources: resources.iter().map(|resource| resource.terms.of(terms).into()).collect(),
        groups: [spans, logs].map(|records| records.iter().map(group).collect()),
        cells: rollup.counts.each_ref().map(|Counts { cells, bins }| {
            cells.iter().map(|cell| (cell.step, cell.group, cell.bins.of(bins).into())).collect()
        }),
        series: series.iter().map(|its| (its.resource, its.instrument, its.terms.of(terms).into())).collect(),
        points: points
            .iter()
            .map(|its| (its.series, its.time, its.start, its.value, its.distribution))
            .collect(),
        distributions: distributions.iter().map(|its| (its.sum, its.buckets.of(buckets).into())).collect(),
    };
    let mut compressor = zstd::bulk::Compressor::new(1)?;
    compressor.include_checksum(true)?;
    let packed = compressor.compress(&postcard::to_stdvec(&stored).map_err(io::Error::other)?)?;
    Ok([MAGIC, &[VERSION], &packed].concat())
}

/// Fills in what the file says of `origin`. Gives `None` if it is damaged.
pub fn decode(file: &[u8], origin: &mut Origin) -> Result<Option<Rollup>, NewerFormat> {
    let Some((header, packed)) = file.split_at_checked(MAGIC.len() + 1) else { return Ok(None) };
    let plain = zstd::decode_all(packed).unwrap_or_default();
    let stored = postcard::from_bytes::<Stored<'_>>(&plain).ok().filter(|stored| stored.version == VERSION);
    match (stored, header.strip_prefix(MAGIC)) {
        (Some(stored), _) => {
            (origin.arrivals, origin.damaged) = (stored.arrivals, stored.damaged);
            origin.lost.add(stored.lost.iter());
            Ok(stored.into_rollup())
        }
        (None, Some(&[version])) if version > VERSION => Err(NewerFormat(version)),
        (None, _) => Ok(None),
    }
}

impl Stored<'_> {
    /// Checks every index, so that no file can make a query panic.
    fn into_rollup(self) -> Option<Rollup> {
        let mut segment = Segment::default();
        let intern = |(signal, part, name, value): &(Signal, Part, &str, StoredValue<'_>)| {
            let value = match value {
                StoredValue::Null => Value::Null,
                StoredValue::Bool(value) => Value::Bool(*value),
                StoredValue::Number(number) => Value::Number(Some(*number).filter(|its| its.is_finite())?),
                StoredValue::Text(text) => Value::Text(text),
            };
            Some(segment.dictionary.intern(Key::new(*signal, *part, name), value))
        };
        let term_ids = self.terms.iter().map(intern).collect::<Option<Vec<_>>>()?;
        let terms = |stored: &[TermId]| {
            stored.iter().map(|term| lookup(&term_ids, *term)).collect::<Option<Vec<_>>>()
        };
        let resources = self.resources.iter().map(|stored| Some(segment.add_resource(&terms(stored)?)));
        let resources = resources.collect::<Option<Vec<_>>>()?;

        for (groups, rows) in self.groups.iter().zip([&mut segment.spans, &mut segment.logs]) {
            for &StoredGroup { resource, name, kind, is_root, error, severity } in groups {
                let (first, resource) = (segment.terms.len(), lookup(&resources, resource)?);
                segment.terms.extend(terms(name.as_slice())?);
                let (parent, terms) = (u64::from(!is_root), Run::since(first, &segment.terms));
                rows.push(Record { resource, terms, kind, error, severity, parent, ..Record::default() });
            }
        }
        let [spans, logs] = [0, 1].map(|signal| counts(&self.cells[signal], self.groups[signal].len()));

        let mut series_ids = Vec::new();
        for (resource, instrument, stored) in &self.series {
            let terms = terms(stored)?;
            let (family, attributes) = terms.split_first_chunk()?;
            let family = segment.family(lookup(&resources, *resource)?, *instrument, *family);
            series_ids.push(segment.add_series(&family, attributes));
        }
        for (sum, buckets) in &self.distributions {
            let first = segment.buckets.len();
            segment.buckets.extend_from_slice(buckets);
            segment
                .distributions
                .push(Distribution { sum: *sum, buckets: Run::since(first, &segment.buckets) });
        }
        segment.points.reserve_exact(self.points.len());
        for &(series, time, start, value, distribution) in &self.points {
            let series = lookup(&series_ids, series)?;
            if segment.series[series as usize].instrument.has_distribution() {
                segment.distributions.get(distribution as usize)?;
            }
            segment.points.push((time > 0 && start >= 0).then_some(Point {
                time,
                start,
                value,
                series,
                distribution,
            })?);
        }
        segment.commit(&Segment::default().mark());
        segment.seal();
        let Self { step, times, dropped, lacks_names, thinned, .. } = self;
        Some(Rollup {
            step,
            segment: Arc::new(segment),
            counts: [spans?, logs?],
            times,
            dropped,
            lacks_names,
            thinned,
        })
    }
}

fn lookup(ids: &[u32], stored: u32) -> Option<u32> {
    ids.get(stored as usize).copied()
}

fn counts(stored: &[StoredCell<'_>], groups: usize) -> Option<Counts> {
    let mut bins = Vec::with_capacity(stored.iter().map(|(.., bins)| bins.len()).sum());
    let mut cells = Vec::with_capacity(stored.len());
    for (step, group, its) in stored {
        let first = bins.len();
        bins.extend_from_slice(its);
        cells.push(Cell { step: *step, group: *group, bins: Run::since(first, &bins) });
    }
    let is_valid =
        cells.is_sorted_by_key(|cell| cell.step) && cells.iter().all(|cell| (cell.group as usize) < groups);
    is_valid.then_some(Counts { cells, bins })
}
