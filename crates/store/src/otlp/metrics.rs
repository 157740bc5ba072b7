//! Metric points. Both kinds of histogram become the same buckets.

use inquest_core::Signal;
use opentelemetry_proto::tonic::metrics::v1::{AggregationTemporality, DataPointFlags};

use super::{
    Decoder,
    attributes::attributes,
    wire::{Layout, Result, Wire, field},
};
use crate::{
    dictionary::{Part, TermId},
    segment::{Bucket, Distribution, Instrument, Point, Run, Temporality},
};

/// Points wait here until their metric, scope and resource have been read, which together name their series.
#[derive(Default)]
pub struct Pending {
    terms: Vec<TermId>,
    points: Vec<(Point, Run)>,
    metrics: Vec<Metric>,
}

struct Metric {
    /// Its name, unit and scope.
    terms: [TermId; 3],
    instrument: Instrument,
    points: Run,
}

impl Pending {
    fn bytes(&self) -> usize {
        size_of_val(&self.terms[..]) + size_of_val(&self.points[..]) + size_of_val(&self.metrics[..])
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Gauge,
    Sum,
    Histogram,
    Exponential,
    Summary,
}

impl Decoder<'_> {
    pub(super) fn add_points<'a>(
        &mut self,
        wire: &mut impl Wire<'a>,
        pending: &Pending,
        resource: u32,
    ) -> Result {
        for metric in &pending.metrics {
            let family = self.segment.family(resource, metric.instrument, metric.terms);
            for (point, terms) in metric.points.of(&pending.points) {
                let series = self.segment.add_series(&family, terms.of(&pending.terms));
                self.segment.points.push(Point { series, ..*point });
                self.settle(wire)?;
            }
        }
        Ok(())
    }

    pub(super) fn scope_metrics<'a>(&mut self, wire: &mut impl Wire<'a>, pending: &mut Pending) -> Result {
        let (first, mut scope) = (pending.metrics.len(), "".into());
        wire.message(|wire, field| match field {
            field!(1, "scope" | "instrumentationLibrary") => wire.message(|wire, field| match field {
                field!(1, "name") => wire.text().map(|name| scope = name),
                _ => wire.skip(),
            }),
            field!(2, "metrics") => wire.list(|wire| self.metric(wire, pending)),
            _ => wire.skip(),
        })?;
        let scope = self.term(Signal::Metrics, Part::Scope, &scope);
        for metric in &mut pending.metrics[first..] {
            metric.terms[2] = scope;
        }
        Ok(())
    }

    fn metric<'a>(&mut self, wire: &mut impl Wire<'a>, pending: &mut Pending) -> Result {
        self.pending_bytes = pending.bytes();
        self.settle(wire)?;
        let (mut name, mut unit, mut data) = ("".into(), "".into(), None);
        wire.message(|wire, field| {
            let shape = match field {
                field!(1, "name") => return wire.text().map(|text| name = text),
                field!(3, "unit") => return wire.text().map(|text| unit = text),
                field!(5, "gauge") => Shape::Gauge,
                field!(7, "sum") => Shape::Sum,
                field!(9, "histogram") => Shape::Histogram,
                field!(10, "exponentialHistogram") => Shape::Exponential,
                field!(11, "summary") => Shape::Summary,
                _ => return wire.skip(),
            };
            let first = pending.points.len();
            data = Some((self.data(wire, shape, pending)?, Run::since(first, &pending.points)));
            Ok(())
        })?;
        let Some((instrument, points)) = data else { return Ok(()) };
        if name.is_empty() {
            points.of(&pending.points).iter().for_each(|_| self.reject("a metric has no name"));
            return Ok(());
        }
        let terms =
            [self.term(Signal::Metrics, Part::Name, &name), self.term(Signal::Metrics, Part::Unit, &unit), 0];
        pending.metrics.push(Metric { terms, instrument, points });
        Ok(())
    }

    fn data<'a>(
        &mut self,
        wire: &mut impl Wire<'a>,
        shape: Shape,
        pending: &mut Pending,
    ) -> Result<Instrument> {
        let (mut temporality, mut monotonic) = (Temporality::Cumulative, false);
        wire.message(|wire, field| {
            match field {
                field!(1, "dataPoints") => wire.list(|wire| self.point(wire, shape, pending))?,
                field!(2, "aggregationTemporality") => {
                    let number =
                        wire.enumeration(|name| AggregationTemporality::from_str_name(name).map(i32::from))?;
                    if number == AggregationTemporality::Delta as i64 {
                        temporality = Temporality::Delta;
                    }
                }
                field!(3, "isMonotonic") => monotonic = wire.boolean()?,
                _ => wire.skip()?,
            }
            Ok(())
        })?;
        Ok(match shape {
            Shape::Sum if monotonic => Instrument::Counter(temporality),
            Shape::Gauge | Shape::Sum => Instrument::Gauge,
            Shape::Histogram | Shape::Exponential => Instrument::Histogram(temporality),
            Shape::Summary => Instrument::Summary,
        })
    }

    fn point<'a>(&mut self, wire: &mut impl Wire<'a>, shape: Shape, pending: &mut Pending) -> Result {
        use Shape::{Exponential, Gauge, Histogram, Sum, Summary};

        self.pending_bytes = pending.bytes();
        self.settle(wire)?;
        let first_term = pending.terms.len();
        let (mut point, mut flags, mut spread) = (Point::default(), 0, Spread::default());
        // A count of zero is left out on the wire, but a number's value is not.
        let mut value = (!matches!(shape, Gauge | Sum)).then_some(0.0);
        wire.message(|wire, field| {
            match (shape, field) {
                (Gauge | Sum | Summary, (7, _))
                | (Histogram, (9, _))
                | (Exponential, (1, _))
                | (_, (_, "attributes")) => {
                    let part = (Signal::Metrics, Part::Attribute);
                    attributes(wire, part, &mut self.segment.dictionary, &mut pending.terms)?;
                }
                (Gauge | Sum | Summary, (8, _)) | (Histogram | Exponential, (10, _)) | (_, (_, "flags")) => {
                    flags = wire.integer()?;
                }
                (_, field!(2, "startTimeUnixNano")) => point.start = wire.integer()?.max(0),
                (_, field!(3, "timeUnixNano")) => point.time = wire.integer()?,
                (Gauge | Sum, field!(4, "asDouble")) => value = Some(wire.float()?),
                (Gauge | Sum, field!(6, "asInt")) => value = Some(wire.integer()? as f64),
                (Gauge | Sum, _) => wire.skip()?,
                (_, field!(4, "count")) => value = Some(count(wire)?),
                _ => spread.read(wire, shape, field)?,
            }
            Ok(())
        })?;

        match value {
            // Both are how a sender says that there is nothing to record.
            _ if flags & DataPointFlags::NoRecordedValueMask as i64 != 0 => {}
            Some(value) if !value.is_finite() => {}
            Some(value) if point.time > 0 => {
                if !matches!(shape, Gauge | Sum) {
                    let Some(distribution) = spread.add_to(&mut self.segment.buckets) else {
                        self.reject("a histogram's bounds do not fit its buckets");
                        return Ok(());
                    };
                    point.distribution = self.segment.distributions.len() as u32;
                    self.segment.distributions.push(distribution);
                }
                pending.points.push((Point { value, ..point }, Run::since(first_term, &pending.terms)));
            }
            _ => self.reject("a metric point has no time or no value"),
        }
        Ok(())
    }
}

/// What a histogram's or a summary's point says about its observations.
#[derive(Default)]
struct Spread {
    sum: Option<f64>,
    counts: Vec<f64>,
    bounds: Vec<f64>,
    scale: i64,
    zeroes: f64,
    positive: Side,
    negative: Side,
    p95: Option<f64>,
}

/// One sign's buckets of an exponential histogram.
#[derive(Default)]
struct Side {
    offset: i64,
    counts: Vec<f64>,
}

impl Spread {
    fn read<'a>(&mut self, wire: &mut impl Wire<'a>, shape: Shape, field: (u32, &str)) -> Result {
        match (shape, field) {
            (_, field!(5, "sum")) => self.sum = Some(wire.float()?).filter(|sum| sum.is_finite()),
            (Shape::Histogram, field!(6, "bucketCounts")) => {
                wire.packed(Layout::Fixed64, |wire| count(wire).map(|count| self.counts.push(count)))?;
            }
            (Shape::Histogram, field!(7, "explicitBounds")) => {
                wire.packed(Layout::Fixed64, |wire| wire.float().map(|bound| self.bounds.push(bound)))?;
            }
            (Shape::Exponential, field!(6, "scale")) => self.scale = wire.zigzag()?,
            (Shape::Exponential, field!(7, "zeroCount")) => self.zeroes = count(wire)?,
            (Shape::Exponential, field!(8, "positive")) => self.positive.read(wire)?,
            (Shape::Exponential, field!(9, "negative")) => self.negative.read(wire)?,
            (Shape::Summary, field!(6, "quantileValues")) => wire.list(|wire| self.quantile(wire))?,
            _ => wire.skip()?,
        }
        Ok(())
    }

    fn quantile<'a>(&mut self, wire: &mut impl Wire<'a>) -> Result {
        let (mut quantile, mut value) = (0.0, 0.0);
        wire.message(|wire, field| match field {
            field!(1, "quantile") => wire.float().map(|number| quantile = number),
            field!(2, "value") => wire.float().map(|number| value = number),
            _ => wire.skip(),
        })?;
        if quantile == 0.95 && value.is_finite() {
            self.p95 = Some(value);
        }
        Ok(())
    }

    fn add_to(&self, buckets: &mut Vec<Bucket>) -> Option<Distribution> {
        let fits = self.counts.is_empty() || self.counts.len() == self.bounds.len() + 1;
        if !fits || !self.bounds.is_sorted() {
            return None;
        }
        let bound = |index: usize| self.bounds.get(index).copied().unwrap_or(f64::INFINITY);
        let explicit = self.counts.iter().enumerate().map(|(index, &count)| Bucket {
            // As in Prometheus, the first bucket is taken to start at zero.
            lower: index.checked_sub(1).map_or(bound(0).min(0.0), bound),
            upper: bound(index),
            count,
        });
        let mirror = |bucket: Bucket| Bucket { lower: -bucket.upper, upper: -bucket.lower, ..bucket };
        let exponential = (self.negative.buckets(self.scale).rev().map(mirror))
            .chain([Bucket { lower: 0.0, upper: 0.0, count: self.zeroes }])
            .chain(self.positive.buckets(self.scale));
        let summary = self.p95.map(|p95| Bucket { lower: p95, upper: p95, count: 1.0 });

        let first = buckets.len();
        // A lone bucket without bounds says nothing about percentiles.
        let all = explicit.filter(|_| !self.bounds.is_empty()).chain(exponential).chain(summary);
        buckets.extend(all.filter(|bucket| bucket.count > 0.0));
        Some(Distribution { sum: self.sum, buckets: Run::since(first, buckets) })
    }
}

impl Side {
    fn read<'a>(&mut self, wire: &mut impl Wire<'a>) -> Result {
        wire.message(|wire, field| match field {
            field!(1, "offset") => wire.zigzag().map(|offset| self.offset = offset),
            field!(2, "bucketCounts") => {
                wire.packed(Layout::Varint, |wire| count(wire).map(|count| self.counts.push(count)))
            }
            _ => wire.skip(),
        })
    }

    fn buckets(&self, scale: i64) -> impl DoubleEndedIterator<Item = Bucket> {
        let width = (-(scale.clamp(-64, 64) as f64)).exp2();
        let bound = move |index: usize| ((self.offset as f64 + index as f64) * width).exp2();
        (self.counts.iter().enumerate()).map(move |(index, &count)| Bucket {
            lower: bound(index),
            upper: bound(index + 1),
            count,
        })
    }
}

fn count<'a>(wire: &mut impl Wire<'a>) -> Result<f64> {
    Ok(wire.integer()? as u64 as f64)
}
