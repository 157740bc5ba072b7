//! The analysis on data made in memory: its statistics, its false alarms and what only a backend can tell it.

mod changes;
mod false_alarms;
mod noise;
mod stats;

use inquest_analysis::Observed;
use inquest_catalog::Concern;
use inquest_core::{MetricSeries, Statistic, Subject, TimeRange, field};
use jiff::Timestamp;

/// Unix seconds. Other times are seconds from it.
const ALERT: i64 = 1_790_000_000;
const START: i64 = -900;
const END: i64 = 30;

fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(ALERT + seconds).unwrap()
}

fn nothing_observed(subject: &Subject) -> Observed<'_> {
    Observed {
        subject,
        concern: Concern::Unknown,
        alert: at(0),
        window: TimeRange { start: at(START), end: at(END) },
        troubled_by: at(0),
        samples: Vec::new(),
        series: Vec::new(),
        earlier_series: Vec::new(),
        lines: Vec::new(),
        measure: None,
        recorded_changes: &[],
    }
}

/// With a point every 15 seconds.
fn gauge(name: &str, service: &str, mut value: impl FnMut(f64) -> f64) -> MetricSeries {
    MetricSeries {
        name: name.to_owned(),
        unit: String::new(),
        statistic: Statistic::Value,
        labels: [(field::SERVICE.to_owned(), service.to_owned())].into(),
        points: (START..END).step_by(15).map(|time| (ALERT + time, value(time as f64))).collect(),
    }
}
