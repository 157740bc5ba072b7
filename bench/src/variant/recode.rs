//! Variants that apply alike to every signal: what is kept, and its names, clocks, scale and order.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use rand::prelude::*;
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::{
    Variant, alert,
    json::{alias, hash, nanos, number, time_of},
};
use crate::case::Case;

/// Into the past, and by no round number of seconds, minutes or hours.
const SHIFT: SignedDuration = SignedDuration::from_secs(-(3 * 86_400 + 7 * 3600 + 13 * 60 + 17));
const SCALE: f64 = 1000.0;
const RECORDS: [&str; 3] = ["spans", "logRecords", "dataPoints"];

pub struct Recoder<'a> {
    variants: &'a [Variant],
    /// Unix nanoseconds.
    fired: Option<i128>,
    names: Option<Regex>,
    random: StdRng,
}

impl<'a> Recoder<'a> {
    pub fn new<'b>(
        variants: &'a [Variant],
        webhook: &Value,
        lines: impl Iterator<Item = &'b String>,
        case: &Case,
    ) -> Result<Self> {
        let fired = alert::fired(webhook).map(Timestamp::as_nanosecond);
        ensure!(fired.is_some() || !variants.contains(&Variant::Cut), "the alert has no startsAt");
        let names = variants.contains(&Variant::Renamed).then(|| names(lines, case)).transpose()?;
        Ok(Self { variants, fired, names, random: StdRng::seed_from_u64(1) })
    }

    pub fn shuffle(&mut self, lines: &mut [String]) {
        if self.has(Variant::Shuffled) {
            lines.shuffle(&mut self.random);
        }
    }

    pub fn edit_truth(&self, case: &mut Case) {
        let expected = case.expectation.iter_mut().flat_map(|expectation| expectation.names_mut());
        case.truth.root_cause_services.iter_mut().chain(expected).for_each(|name| self.rename(name));
        for cause in case.truth.shop.iter_mut().flat_map(|shop| &mut shop.causes) {
            cause.targets.iter_mut().chain([&mut cause.service]).for_each(|name| self.rename(name));
        }
        if self.has(Variant::Shifted) {
            case.truth.injected_at = case.truth.injected_at.map(|time| time + SHIFT);
        }
    }

    pub fn edit(&mut self, key: &str, value: &mut Value) {
        match value {
            Value::Array(items) => {
                if RECORDS.contains(&key) {
                    items.retain(|record| self.keeps(key, record));
                }
                let unordered =
                    RECORDS.contains(&key) || key.starts_with("resource") || key.starts_with("scope");
                if unordered && self.has(Variant::Shuffled) {
                    items.shuffle(&mut self.random);
                }
                items.iter_mut().for_each(|item| self.edit(key, item));
            }
            Value::Object(fields) => {
                // An exponential histogram's buckets cannot be multiplied by any factor, so it stays.
                if key == "dataPoints" && self.has(Variant::Rescaled) && !fields.contains_key("scale") {
                    rescale(fields);
                }
                fields.iter_mut().for_each(|(key, value)| self.edit(key, value));
            }
            _ if self.has(Variant::Shifted) && (key.ends_with("UnixNano") || key == "startsAt") => {
                shift(value)
            }
            Value::String(text) if key != "key" => self.rename(text),
            _ => {}
        }
    }

    fn keeps(&self, key: &str, record: &Value) -> bool {
        let late = self.has(Variant::Cut) && time_of(record) > self.fired;
        let unsampled = self.has(Variant::Sampled)
            && key == "spans"
            && !hash(record["traceId"].as_str()).is_multiple_of(10);
        !late && !unsampled
    }

    fn rename(&self, text: &mut String) {
        if let Some(names) = &self.names {
            *text = names.replace_all(text, |name: &Captures| alias(Some(&name[0]))).into_owned();
        }
    }

    fn has(&self, variant: Variant) -> bool {
        self.variants.contains(&variant)
    }
}

fn shift(time: &mut Value) {
    if let Some(nanos) = nanos(time) {
        *time = json!((nanos + SHIFT.as_nanos()).to_string());
    } else if let Some(clock) = time.as_str().and_then(|text| text.parse::<Timestamp>().ok()) {
        *time = json!(clock + SHIFT);
    }
}

fn rescale(point: &mut Map<String, Value>) {
    if let Some(whole) = point.remove("asInt") {
        point.insert("asDouble".to_owned(), whole);
    }
    for (key, value) in point {
        let values = match (key.as_str(), value) {
            ("explicitBounds", Value::Array(bounds)) => bounds.as_mut_slice(),
            ("asDouble" | "sum" | "min" | "max", value) => std::slice::from_mut(value),
            _ => continue,
        };
        for value in values {
            if let Some(number) = number(value).filter(|number| number.is_finite()) {
                *value = json!(number * SCALE);
            }
        }
    }
}

/// Matches the name of any service, also inside the name of a pod or a line of a log.
fn names<'a>(lines: impl Iterator<Item = &'a String>, case: &Case) -> Result<Regex> {
    let attribute = Regex::new(r#""service\.name",\s*"value":\s*\{\s*"stringValue":\s*"([^"]+)""#)?;
    let found = lines.flat_map(|line| attribute.captures_iter(line)).map(|found| found[1].to_owned());
    let names: BTreeSet<_> = found.chain(case.truth.root_cause_services.clone()).collect();
    // Backwards, so that a name is tried before any that it begins with.
    let names: Vec<_> = names.iter().rev().map(|name| regex::escape(name)).collect();
    Ok(Regex::new(&format!(r"(?-u:\b)(?:{})(?-u:\b)", names.join("|")))?)
}
