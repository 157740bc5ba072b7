//! Altered copies of a case, to show that a result does not hang on names, clocks, units or order.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{BufRead, BufReader, Write},
    path::Path,
};

use anyhow::{Context, Result};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use jiff::{SignedDuration, Timestamp};
use rand::prelude::*;
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use crate::case::{ALERT, Case, SIGNALS, signal_file};

/// Into the past, and by no round number of seconds, minutes or hours.
const SHIFT: SignedDuration = SignedDuration::from_secs(-(3 * 86_400 + 7 * 3600 + 13 * 60 + 17));
const SCALE: f64 = 1000.0;
const RECORDS: [&str; 3] = ["spans", "logRecords", "dataPoints"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Variant {
    /// Only what had happened when the alert fired
    Cut,
    NoTraces,
    NoLogs,
    NoMetrics,
    /// One trace in ten
    Sampled,
    /// Services get meaningless names
    Renamed,
    /// Every clock is three days and some hours earlier
    Shifted,
    /// Every metric is a thousand times larger
    Rescaled,
    /// Records come in random order
    Shuffled,
}

impl Variant {
    /// Whether the requests in the shop's books can still all be counted.
    pub fn keeps_every_request(self) -> bool {
        !matches!(self, Self::Cut | Self::NoTraces | Self::Sampled)
    }

    fn removes(self) -> Option<&'static str> {
        [(Self::NoTraces, "traces"), (Self::NoLogs, "logs"), (Self::NoMetrics, "metrics")]
            .into_iter()
            .find_map(|(variant, signal)| (variant == self).then_some(signal))
    }
}

/// Writes the case into `folder` with all the variants applied, and alters its truth to match.
pub fn apply(variants: &[Variant], case: &mut Case, folder: &Path) -> Result<()> {
    let mut alert: Value = serde_json::from_slice(&fs::read(case.folder.join(ALERT))?)?;
    let fired: Timestamp =
        alert["alerts"][0]["startsAt"].as_str().context("the alert has no startsAt")?.parse()?;
    let mut files = Vec::new();
    for signal in
        SIGNALS.into_iter().filter(|signal| variants.iter().all(|each| each.removes() != Some(signal)))
    {
        let path = signal_file(&case.folder, signal);
        if path.exists() {
            let lines = BufReader::new(MultiGzDecoder::new(File::open(path)?)).lines();
            files.push((signal, lines.collect::<Result<Vec<_>, _>>()?));
        }
    }
    let lines = files.iter().flat_map(|(_, lines)| lines);
    let names = variants.contains(&Variant::Renamed).then(|| names(lines, case)).transpose()?;
    let mut editor =
        Editor { variants, fired: fired.as_nanosecond(), names, random: StdRng::seed_from_u64(1) };

    for (signal, mut lines) in files {
        if variants.contains(&Variant::Shuffled) {
            lines.shuffle(&mut editor.random);
        }
        let mut file = GzEncoder::new(File::create(signal_file(folder, signal))?, Compression::fast());
        for line in lines.iter().filter(|line| !line.trim().is_empty()) {
            let mut batch = serde_json::from_str(line)?;
            editor.edit("", &mut batch);
            file.write_all(&[serde_json::to_vec(&batch)?, vec![b'\n']].concat())?;
        }
        file.finish()?;
    }
    editor.edit("", &mut alert);
    fs::write(folder.join(ALERT), alert.to_string())?;

    case.truth.root_cause_services.iter_mut().for_each(|name| editor.rename(name));
    for cause in case.truth.shop.iter_mut().flat_map(|shop| &mut shop.causes) {
        cause.targets.iter_mut().chain([&mut cause.service]).for_each(|name| editor.rename(name));
    }
    Ok(())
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

struct Editor<'a> {
    variants: &'a [Variant],
    /// Unix nanoseconds.
    fired: i128,
    names: Option<Regex>,
    random: StdRng,
}

impl Editor<'_> {
    fn edit(&mut self, key: &str, value: &mut Value) {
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
        let time = ["endTimeUnixNano", "timeUnixNano", "observedTimeUnixNano"]
            .iter()
            .find_map(|key| nanos(&record[key]));
        let late = self.has(Variant::Cut) && time.is_some_and(|time| time > self.fired);
        let unsampled = self.has(Variant::Sampled)
            && key == "spans"
            && !hash(record["traceId"].as_str()).is_multiple_of(10);
        !late && !unsampled
    }

    fn rename(&self, text: &mut String) {
        let alias = |name: &Captures| -> String {
            hash(Some(&name[0])).to_le_bytes().iter().map(|byte| char::from(b'a' + byte % 26)).collect()
        };
        if let Some(names) = &self.names {
            *text = names.replace_all(text, alias).into_owned();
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
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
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

/// Zero means that the time was not set.
fn nanos(time: &Value) -> Option<i128> {
    time.as_u64().map(i128::from).or_else(|| time.as_str()?.parse().ok()).filter(|nanos| *nanos > 0)
}

fn hash(text: Option<&str>) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRED: i64 = 1_800_000_000;

    /// A hundred spans of `cart`, a second apart, of which the last fifty end after the alert; and one gauge.
    fn altered(variants: &[Variant]) -> (Case, Value, [Value; 3]) {
        let (source, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let span = |n| json!({ "traceId": format!("{n:032x}"), "endTimeUnixNano": format!("{}000000000", FIRED - 49 + n) });
        let resource = r#"{"attributes":[{"key":"service.name","value":{"stringValue":"cart"}},
            {"key":"k8s.pod.name","value":{"stringValue":"cart-7f"}}]}"#;
        let spans = json!([{ "spans": Vec::from_iter((0..100).map(span)) }]);
        let traces = format!(r#"{{"resourceSpans":[{{"resource":{resource},"scopeSpans":{spans}}}]}}"#);
        for (signal, line) in [("traces", traces.as_str()), ("metrics", r#"{"dataPoints":[{"asInt":"7"}]}"#)]
        {
            let mut file = GzEncoder::new(
                File::create(signal_file(source.path(), signal)).unwrap(),
                Compression::fast(),
            );
            file.write_all(line.replace('\n', "").as_bytes()).unwrap();
        }
        let alert =
            json!({ "labels": { "service": "cart" }, "startsAt": Timestamp::from_second(FIRED).unwrap() });
        fs::write(source.path().join(ALERT), json!({ "alerts": [alert] }).to_string()).unwrap();

        let truth = serde_json::from_value(json!({ "root_cause_services": ["cart"] })).unwrap();
        let mut case = Case::new(source.path(), ".", truth);
        apply(variants, &mut case, copy.path()).unwrap();
        let alert: Value = serde_json::from_slice(&fs::read(copy.path().join(ALERT)).unwrap()).unwrap();
        let read = |file| serde_json::from_reader(MultiGzDecoder::new(file)).unwrap();
        let signals =
            SIGNALS.map(|signal| File::open(signal_file(copy.path(), signal)).map_or(Value::Null, read));
        (case, alert["alerts"][0].clone(), signals)
    }

    fn ends(variants: &[Variant]) -> Vec<i128> {
        let (_, _, [traces, ..]) = altered(variants);
        let spans = traces["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap();
        spans.iter().map(|span| nanos(&span["endTimeUnixNano"]).unwrap()).collect()
    }

    #[test]
    fn records_are_cut_sampled_shuffled_and_shifted() {
        let plain = ends(&[]);
        assert_eq!(ends(&[Variant::Cut]), plain[..50]);
        assert!((3..=20).contains(&ends(&[Variant::Sampled]).len()));
        let shuffled = ends(&[Variant::Shuffled]);
        assert!(shuffled != plain && BTreeSet::from_iter(&shuffled) == BTreeSet::from_iter(&plain));

        let (_, alert, _) = altered(&[Variant::Shifted]);
        let fired: Timestamp = alert["startsAt"].as_str().unwrap().parse().unwrap();
        assert_ne!(fired.as_second(), FIRED);
        assert_eq!(ends(&[Variant::Shifted, Variant::Cut]).last(), Some(&fired.as_nanosecond()));
    }

    #[test]
    fn a_service_gets_one_new_name_in_the_telemetry_the_alert_and_the_truth() {
        let (case, alert, [traces, ..]) = altered(&[Variant::Renamed]);
        let name = &case.truth.root_cause_services[0];
        assert_eq!(alert["labels"]["service"], json!(name));
        let text = traces.to_string();
        assert!(
            !text.contains("cart") && text.contains(&format!("{name}-7f")) && text.contains("service.name")
        );
    }

    #[test]
    fn metrics_are_rescaled_and_a_signal_is_removed() {
        let (_, _, [traces, _, metrics]) = altered(&[Variant::Rescaled, Variant::NoTraces]);
        assert_eq!((traces, metrics), (Value::Null, json!({ "dataPoints": [{ "asDouble": 7000.0 }] })));
    }
}
