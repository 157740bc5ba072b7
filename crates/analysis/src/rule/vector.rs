//! The values that an expression takes.

use std::collections::BTreeSet;

use inquest_core::Unit;
use promql_parser::parser::LabelModifier;

use super::{Labels, RuleError};

/// Stands for "no sample at this time". Arithmetic carries it along, and every comparison rejects it.
pub const ABSENT: f64 = f64::NAN;

/// An instant vector at each of the times that were asked for.
#[derive(Debug, Clone)]
pub struct Vector {
    pub series: Vec<Series>,
    pub quantity: Quantity,
}

#[derive(Debug, Clone, Default)]
pub struct Series {
    pub labels: Labels,
    pub values: Vec<f64>,
    /// Positions of the stored series that it was worked out from, the main one first.
    pub sources: Vec<usize>,
}

/// A series at its own times, as a range function sees it.
#[derive(Debug, Clone)]
pub struct Samples {
    pub labels: Labels,
    pub points: Vec<(i64, f64)>,
    pub sources: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Quantity {
    pub unit: Unit,
    pub per_second: bool,
    /// Multiplied by a constant, which most often changes the unit, as from a share to per cent.
    pub is_scaled: bool,
    /// The name of a counter whose values are summed from its rates, so that only their differences are right.
    pub counter: Option<String>,
}

impl Series {
    pub fn drop_repeated_sources(&mut self) {
        let mut seen = BTreeSet::new();
        self.sources.retain(|source| seen.insert(*source));
    }
}

impl Quantity {
    pub fn of(unit: Unit) -> Self {
        Self { unit, per_second: false, is_scaled: false, counter: None }
    }

    /// Fails where the values themselves are not known.
    pub fn check_known(&self) -> Result<(), RuleError> {
        self.counter.clone().map_or(Ok(()), |name| Err(RuleError::CounterTotal(name)))
    }

    /// Whether it counts events or series, so that no sample means none.
    pub fn is_tally(&self) -> bool {
        self.per_second || self.unit == Unit::Count
    }

    pub fn shown_unit(&self) -> Unit {
        match self.unit {
            _ if self.is_scaled => Unit::Plain,
            unit if !self.per_second => unit,
            Unit::Seconds => Unit::Share,
            _ => Unit::PerSecond,
        }
    }
}

impl Vector {
    /// A scalar is one series without labels.
    pub fn scalar(values: Vec<f64>, unit: Unit) -> Self {
        Self { series: vec![Series { values, ..Series::default() }], quantity: Quantity::of(unit) }
    }

    /// Changes every value that is present. `change` gets the position of its time.
    pub fn map(mut self, change: impl Fn(usize, f64) -> f64) -> Self {
        for (index, value) in self.series.iter_mut().flat_map(|series| series.values.iter_mut().enumerate()) {
            if !value.is_nan() {
                *value = change(index, *value);
            }
        }
        self
    }
}

/// The first value that any of these series has at a time.
pub fn first_present<'a>(series: impl IntoIterator<Item = &'a Series>, index: usize) -> Option<f64> {
    series.into_iter().map(|series| series.values[index]).find(|value| !value.is_nan())
}

/// The labels that `by` or `on` keeps, or that `without` or `ignoring` leaves. With neither, none.
pub fn grouping(labels: &Labels, modifier: Option<&LabelModifier>) -> Labels {
    let is_kept = |label| modifier.is_some_and(|its| its.labels().labels.contains(label) == its.is_include());
    labels
        .iter()
        .filter(|(label, _)| is_kept(*label))
        .map(|(label, value)| (label.clone(), value.clone()))
        .collect()
}
