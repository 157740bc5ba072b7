//! One measure of one group, as its records come.

use std::collections::BTreeMap;

use foldhash::HashSet;
use inquest_core::Measure;

use super::rollups::Counted;
use crate::{rollup::DurationRange, value::Value};

/// One tally for each row and measure.
pub struct Tallies<'a> {
    blank: Vec<Tally<'a>>,
    cells: Vec<Tally<'a>>,
}

impl<'a> Tallies<'a> {
    pub fn new(measures: &[Measure]) -> Self {
        Self { blank: measures.iter().map(Tally::new).collect(), cells: Vec::new() }
    }

    pub fn row(&mut self, row: usize) -> &mut [Tally<'a>] {
        &mut self.cells[row * self.blank.len()..][..self.blank.len()]
    }

    /// A new row must be the next one.
    #[inline]
    pub fn add(&mut self, row: usize, values: &[Value<'a>], counted: Option<&Counted<'_>>) {
        if row * self.blank.len() == self.cells.len() {
            self.cells.extend_from_slice(&self.blank);
        }
        for (tally, value) in self.row(row).iter_mut().zip(values) {
            match counted {
                None => tally.add(*value),
                Some(counted) => tally.add_counted(*value, counted),
            }
        }
    }
}

#[derive(Clone)]
pub enum Tally<'a> {
    Count(f64),
    Errors(f64),
    Distinct(HashSet<Value<'a>>),
    Sum(Option<f64>),
    Avg(f64, f64),
    Max(Option<f64>),
    /// With the counts of durations that are known only from rollups.
    Quantile(f64, Vec<f64>, BTreeMap<DurationRange, f64>),
}

impl<'a> Tally<'a> {
    fn new(measure: &Measure) -> Self {
        match measure {
            Measure::Count => Self::Count(0.0),
            Measure::Errors => Self::Errors(0.0),
            Measure::Distinct(_) => Self::Distinct(HashSet::default()),
            Measure::Sum(_) => Self::Sum(None),
            Measure::Avg(_) => Self::Avg(0.0, 0.0),
            Measure::Max(_) => Self::Max(None),
            Measure::P50(_) => Self::Quantile(0.5, Vec::new(), BTreeMap::new()),
            Measure::P95(_) => Self::Quantile(0.95, Vec::new(), BTreeMap::new()),
            Measure::P99(_) => Self::Quantile(0.99, Vec::new(), BTreeMap::new()),
        }
    }

    #[inline]
    fn add(&mut self, value: Value<'a>) {
        match self {
            Self::Count(count) => *count += 1.0,
            Self::Errors(count) => *count += f64::from(value == Value::Bool(true)),
            Self::Distinct(seen) => seen.extend((value != Value::Null).then_some(value)),
            Self::Sum(sum) => *sum = sum.iter().copied().chain(value.number()).reduce(|a, b| a + b),
            Self::Avg(sum, count) => {
                if let Some(number) = value.number() {
                    (*sum, *count) = (*sum + number, *count + 1.0);
                }
            }
            Self::Max(max) => *max = max.iter().copied().chain(value.number()).reduce(f64::max),
            Self::Quantile(_, numbers, _) => numbers.extend(value.number()),
        }
    }

    /// The numbers are the records' durations, whatever `value` is.
    fn add_counted(&mut self, value: Value<'a>, counted: &Counted<'_>) {
        let bins = || counted.bins.iter().map(|bin| (bin.duration(), f64::from(bin.count()) * counted.share));
        let records = || bins().map(|(_, count)| count).sum::<f64>();
        let millis = || bins().map(|(duration, count)| duration.millis(0.5) * count).sum::<f64>();
        match self {
            Self::Count(count) => *count += records(),
            Self::Errors(count) => *count += if value == Value::Bool(true) { records() } else { 0.0 },
            Self::Distinct(_) => self.add(value),
            Self::Sum(_) => self.add(Value::Number(millis())),
            Self::Avg(sum, count) => (*sum, *count) = (*sum + millis(), *count + records()),
            Self::Max(_) => bins().for_each(|(duration, _)| self.add(Value::Number(duration.millis(0.5)))),
            Self::Quantile(.., counts) => {
                bins().for_each(|(duration, count)| *counts.entry(duration).or_default() += count)
            }
        }
    }

    /// `None` where no record had a number.
    pub fn result(&mut self) -> Option<f64> {
        let result = match self {
            Self::Count(count) | Self::Errors(count) => Some(count.round()),
            Self::Distinct(seen) => Some(seen.len() as f64),
            Self::Sum(result) | Self::Max(result) => *result,
            Self::Avg(sum, count) => Some(*sum / *count),
            Self::Quantile(share, numbers, counts) if counts.is_empty() => quantile(numbers, *share),
            Self::Quantile(share, millis, counts) => {
                millis
                    .drain(..)
                    .for_each(|millis| *counts.entry(DurationRange::of_millis(millis)).or_default() += 1.0);
                binned_quantile(counts, *share)
            }
        };
        result.filter(|number| number.is_finite())
    }
}

/// Interpolates between the two nearest ranks (Hyndman and Fan's seventh definition).
fn quantile(numbers: &mut [f64], share: f64) -> Option<f64> {
    let rank = numbers.len().checked_sub(1)? as f64 * share;
    let (_, &mut low, above) = numbers.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let high = above.iter().copied().reduce(f64::min).unwrap_or(low);
    Some(low + (high - low) * rank.fract())
}

/// Linear within the range of durations that holds it.
fn binned_quantile(counts: &BTreeMap<DurationRange, f64>, share: f64) -> Option<f64> {
    let mut rank = share * counts.values().sum::<f64>();
    for (duration, count) in counts {
        if rank <= *count {
            return Some(duration.millis(rank / count));
        }
        rank -= count;
    }
    None
}
