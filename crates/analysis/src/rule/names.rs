//! Which stored metric a Prometheus name stands for.
//!
//! Follows OpenTelemetry's "Prometheus and OpenMetrics Compatibility": dots become underscores, and the
//! unit and `_total` are appended.

use inquest_core::{Table, Unit};
use promql_parser::{label::METRIC_NAME, parser::VectorSelector};

use super::syntax;

/// UCUM's symbol, Prometheus's suffix and, for a time, its length in seconds.
const UNITS: &[(&str, &str, Option<f64>)] = &[
    ("s", "seconds", Some(1.0)),
    ("ms", "milliseconds", Some(1e-3)),
    ("us", "microseconds", Some(1e-6)),
    ("ns", "nanoseconds", Some(1e-9)),
    ("By", "bytes", None),
    ("By/s", "bytes_per_second", None),
    ("1/s", "per_second", None),
    ("1", "ratio", None),
    ("%", "percent", None),
    ("Cel", "celsius", None),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Gauge,
    Counter,
    /// How many observations a histogram has.
    Count,
    /// The sum of a histogram's observations.
    Sum,
    /// A histogram's buckets, or a summary's quantiles.
    Distribution,
}

#[derive(Debug, Clone)]
pub struct Metric<'a> {
    pub stored_name: &'a str,
    pub part: Part,
    /// Turns a stored value into the unit that the rule's name implies.
    pub scale: f64,
    pub unit: Unit,
}

/// The listed metrics that a selector reads: one, unless it chooses names by a pattern.
pub fn resolve<'a>(selector: &VectorSelector, listed: &'a Table) -> Vec<Metric<'a>> {
    let rows = (0..listed.rows.len()).filter_map(|row| {
        let text = |column| listed.text(row, column);
        Some(Listed { name: text("metric")?, kind: text("type")?, unit: text("unit").unwrap_or_default() })
    });
    let Some(name) = syntax::metric_name(selector).map(underscored) else {
        let patterns = selector.matchers.find_matchers(METRIC_NAME);
        let metrics = rows.filter(|_| !patterns.is_empty()).filter_map(|row| {
            let name = underscored(row.name);
            patterns.iter().all(|pattern| pattern.is_match(&name)).then(|| row.read_as(&name))?
        });
        return metrics.collect();
    };
    // The longest stored name leaves the least to be guessed.
    let metrics = rows.filter_map(|row| row.read_as(&name));
    metrics.max_by_key(|metric| (metric.stored_name.len(), metric.scale == 1.0)).into_iter().collect()
}

pub fn underscored(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric() && character != ':', "_")
}

struct Listed<'a> {
    name: &'a str,
    kind: &'a str,
    unit: &'a str,
}

impl<'a> Listed<'a> {
    fn read_as(&self, name: &str) -> Option<Metric<'a>> {
        let (stem, part) = match self.kind {
            "histogram" => [("_count", Part::Count), ("_sum", Part::Sum), ("_bucket", Part::Distribution)]
                .into_iter()
                .find_map(|(suffix, part)| Some((name.strip_suffix(suffix)?, part)))
                .unwrap_or((name, Part::Distribution)),
            "counter" => (name.strip_suffix("_total").unwrap_or(name), Part::Counter),
            _ => (name, Part::Gauge),
        };
        let stored = underscored(self.name);
        let stored = stored.strip_suffix("_total").filter(|_| part == Part::Counter).unwrap_or(&stored);
        let scale = match stem.strip_prefix(stored)? {
            "" => 1.0,
            suffix => self.scale_to(suffix.strip_prefix('_')?)?,
        };
        let unit = [stem.rsplit('_').next().unwrap_or_default(), self.unit].into_iter().find_map(unit_of);
        Some(match part {
            Part::Count => Metric { stored_name: self.name, part, scale: 1.0, unit: Unit::Plain },
            _ => Metric { stored_name: self.name, part, scale, unit: unit.unwrap_or(Unit::Plain) },
        })
    }

    /// Nothing where `suffix` is not a unit that this metric can be given in.
    fn scale_to(&self, suffix: &str) -> Option<f64> {
        if suffix == self.unit {
            return Some(1.0);
        }
        let wanted = UNITS.iter().find(|(_, word, _)| *word == suffix)?;
        let Some(own) = UNITS.iter().find(|(symbol, word, _)| [*symbol, *word].contains(&self.unit)) else {
            return self.unit.is_empty().then_some(1.0);
        };
        if own == wanted { Some(1.0) } else { Some(own.2? / wanted.2?) }
    }
}

fn unit_of(word: &str) -> Option<Unit> {
    match word {
        "s" | "seconds" => Some(Unit::Seconds),
        "ms" | "milliseconds" => Some(Unit::Milliseconds),
        "By" | "bytes" => Some(Unit::Bytes),
        "ratio" | "utilization" => Some(Unit::Share),
        "microseconds" | "nanoseconds" => Some(Unit::Plain),
        _ => None,
    }
}
