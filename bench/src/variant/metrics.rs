//! Variants of metrics.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::{
    Variant,
    json::{METRICS, alias, items, nanos, number, records, remove},
};

/// OTLP's number for a cumulative sum or histogram.
const CUMULATIVE: u64 = 2;
/// The second worker started this much earlier, and exports this much earlier.
const WORKER_LEAD_NANOS: [(&str, i128); 2] =
    [("startTimeUnixNano", 7_000_000_000), ("timeUnixNano", 200_000_000)];

static IDENTIFIER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[A-Za-z_][\w:]*").expect("the pattern is valid"));

/// The names that have been replaced.
#[derive(Default)]
pub struct Renamed(BTreeSet<String>);

pub fn alter(variant: Variant, batch: &mut Value, renamed: &mut Renamed) {
    match variant {
        Variant::MeaninglessMetrics => records(batch, METRICS).for_each(|metric| renamed.replace(metric)),
        Variant::SharedCounters => records(batch, METRICS).for_each(share_between_workers),
        _ => {}
    }
}

impl Renamed {
    pub fn in_expression(&self, expression: &str) -> String {
        let replace = |word: &Captures| {
            if self.0.contains(&word[0]) { meaningless(&word[0]) } else { word[0].to_owned() }
        };
        IDENTIFIER.replace_all(expression, replace).into_owned()
    }

    fn replace(&mut self, metric: &mut Value) {
        let Some(name) = metric["name"].as_str().map(str::to_owned) else { return };
        metric["name"] = json!(meaningless(&name));
        remove(metric, "description");
        self.0.insert(name);
    }
}

fn meaningless(name: &str) -> String {
    format!("m_{}", alias(name))
}

fn share_between_workers(metric: &mut Value) {
    for kind in ["sum", "histogram"] {
        let Some(data) = metric.get_mut(kind).filter(|data| data["aggregationTemporality"] == CUMULATIVE)
        else {
            continue;
        };
        if kind == "sum" && data["isMonotonic"] != true {
            continue;
        }
        let both: Vec<_> =
            items(data, "dataPoints").flat_map(|point| [take_a_third(point), point.take()]).collect();
        data["dataPoints"] = both.into();
    }
}

/// Returns a point for another worker. The two add up to what the point was.
fn take_a_third(point: &mut Value) -> Value {
    let mut other = point.clone();
    for (key, lead) in WORKER_LEAD_NANOS {
        if let Some(time) = nanos(&other[key]) {
            other[key] = json!((time - lead).to_string());
        }
    }
    for key in ["asDouble", "sum"] {
        if let Some(total) = point.get(key).and_then(number) {
            (point[key], other[key]) = (json!(total - total / 3.0), json!(total / 3.0));
        }
    }
    let split = |own: &mut Value, others: &mut Value| {
        let total = number(own).unwrap_or(0.0) as u64;
        (*own, *others) = (json!((total - total / 3).to_string()), json!((total / 3).to_string()));
        total / 3
    };
    if let (Some(own), Some(others)) = (point.get_mut("asInt"), other.get_mut("asInt")) {
        split(own, others);
    }
    let buckets = items(point, "bucketCounts").zip(items(&mut other, "bucketCounts"));
    let taken: u64 = buckets.map(|(own, others)| split(own, others)).sum();
    if let Some(count) = point.get("count").and_then(number) {
        (point["count"], other["count"]) =
            (json!((count as u64).saturating_sub(taken).to_string()), json!(taken.to_string()));
    }
    other
}
