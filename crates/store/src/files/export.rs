//! Writes a stretch of the store as OTLP/JSON. Loading the files gives the same answers again.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::Path,
    sync::Arc,
};

use flate2::{Compression, write::GzEncoder};
use foldhash::HashSet;
use inquest_core::Signal;
use serde_json::{Value as Json, json};

use crate::{
    Error,
    dictionary::{Part, TermId},
    disk::{create_private_folder, private_file},
    segment::{Bucket, Instrument, Point, Record, Segment, Temporality},
    time::Extent,
    value::{TraceId, Value},
};

/// Keeps a line well within what an OTLP receiver takes as one request.
const ROWS_A_LINE: usize = 1000;
const FILES: [(Signal, &str); 3] =
    [(Signal::Spans, "traces"), (Signal::Logs, "logs"), (Signal::Metrics, "metrics")];

pub fn export(segments: Vec<Arc<Segment>>, extent: Extent, folder: &Path) -> Result<(), Error> {
    create_private_folder(folder)?;
    let traces = traces_in(&segments, extent);
    // Hidden until they are whole.
    let draft = |name| folder.join(format!(".{name}.draft"));
    let write = || {
        let mut files = Vec::new();
        for (signal, name) in FILES {
            let file = private_file().truncate(true).open(draft(name))?;
            files.push((signal, name, GzEncoder::new(file, Compression::fast())));
        }
        // Each segment is let go once it is written, so that those the caps remove meanwhile are freed.
        for segment in segments {
            for (signal, _, out) in &mut files {
                Writer { segment: &segment, signal: *signal }.lines(extent, &traces, out)?;
            }
        }
        for (_, name, out) in files {
            out.finish()?;
            fs::rename(draft(name), folder.join(format!("{name}.otlp.jsonl.gz")))?;
        }
        Ok(())
    };
    let remove_drafts =
        |_: &io::Error| FILES.into_iter().for_each(|(_, name)| drop(fs::remove_file(draft(name))));
    write().inspect_err(remove_drafts).map_err(Error::at(folder))
}

/// Those with a span in range, and those that they link to. A sample reads them whole, so they are kept whole.
fn traces_in(segments: &[Arc<Segment>], extent: Extent) -> HashSet<TraceId> {
    let mut traces = HashSet::default();
    for segment in segments.iter().filter(|segment| segment.extent(Signal::Spans).overlaps(extent)) {
        for span in segment.spans.iter().filter(|span| extent.contains(span.time)) {
            traces.extend(segment.links(span).map(|link| link.trace).chain([span.trace]));
        }
    }
    traces
}

struct Writer<'a> {
    segment: &'a Segment,
    signal: Signal,
}

impl Writer<'_> {
    fn lines(&self, extent: Extent, traces: &HashSet<TraceId>, out: &mut impl Write) -> io::Result<()> {
        let segment = self.segment;
        let mut by_resource = BTreeMap::<_, Vec<_>>::new();
        if self.signal == Signal::Metrics {
            for (row, point) in
                segment.points.iter().enumerate().filter(|(_, point)| extent.contains(point.time))
            {
                by_resource.entry(segment.series[point.series as usize].resource).or_default().push(row);
            }
        }
        for (row, record) in segment.records(self.signal).iter().enumerate() {
            if extent.contains(record.time) || traces.contains(&record.trace) {
                by_resource.entry(record.resource).or_default().push(row);
            }
        }
        for (resource, rows) in by_resource {
            for rows in rows.chunks(ROWS_A_LINE) {
                out.write_all(format!("{}\n", self.request(resource, rows)).as_bytes())?;
            }
        }
        Ok(())
    }

    fn request(&self, resource: u32, rows: &[usize]) -> Json {
        let segment = self.segment;
        let each = |write: &dyn Fn(usize) -> Json| rows.iter().map(|row| write(*row)).collect::<Json>();
        let (request, scopes, content) = match self.signal {
            Signal::Spans => {
                ("resourceSpans", "scopeSpans", one("spans", each(&|row| self.span(&segment.spans[row]))))
            }
            Signal::Logs => {
                ("resourceLogs", "scopeLogs", one("logRecords", each(&|row| self.log(&segment.logs[row]))))
            }
            Signal::Metrics => {
                ("resourceMetrics", "scopeMetrics", each(&|row| self.metric(&segment.points[row])))
            }
        };
        let mut batch = one(scopes, content);
        batch[0]["resource"]["attributes"] =
            self.attributes(segment.resource_terms(resource), Part::Resource);
        Json::from_iter([(request, batch)])
    }

    fn span(&self, span: &Record) -> Json {
        let terms = span.terms.of(&self.segment.terms);
        let starts_event = |term: &TermId| self.segment.dictionary.key(*term).part == Part::EventName;
        let events = terms.chunk_by(|_, next| !starts_event(next)).filter(|terms| starts_event(&terms[0]));
        let events = events.map(|terms| {
            json!({
                "name": self.text(terms, Part::EventName),
                "attributes": self.attributes(terms, Part::Event),
            })
        });
        let mut json = self.record(span);
        json["parentSpanId"] = span_id(span.parent).into();
        json["name"] = self.text(terms, Part::Name).into();
        json["kind"] = (span.kind as u8).into();
        json["startTimeUnixNano"] = span.time.to_string().into();
        json["endTimeUnixNano"] = (span.time + span.nanos).to_string().into();
        json["events"] = events.collect();
        json["links"] = (self.segment.links(span))
            .map(|link| json!({"traceId": const_hex::encode(link.trace), "spanId": span_id(link.span)}))
            .collect();
        json["status"] = json!({"code": span.declared, "message": self.text(terms, Part::Message)});
        json
    }

    fn log(&self, log: &Record) -> Json {
        let mut json = self.record(log);
        json["timeUnixNano"] = log.time.to_string().into();
        json["severityNumber"] = log.declared.into();
        json["body"] = any_value(self.segment.dictionary.part(log.terms.of(&self.segment.terms), Part::Name));
        json
    }

    fn record(&self, record: &Record) -> Json {
        let trace = if record.trace == [0; 16] { String::new() } else { const_hex::encode(record.trace) };
        let mut json = json!({"traceId": trace, "spanId": span_id(record.span)});
        json["attributes"] = self.attributes(record.terms.of(&self.segment.terms), Part::Attribute);
        json
    }

    /// One point, in a scope of its own.
    fn metric(&self, point: &Point) -> Json {
        let series = &self.segment.series[point.series as usize];
        let terms = series.terms.of(&self.segment.terms);
        let mut json =
            json!({"startTimeUnixNano": point.start.to_string(), "timeUnixNano": point.time.to_string()});
        json["attributes"] = self.attributes(terms, Part::Attribute);
        if series.instrument.has_distribution() {
            let distribution = self.segment.distributions[point.distribution as usize];
            let buckets = distribution.buckets.of(&self.segment.buckets);
            json["count"] = (point.value as u64).to_string().into();
            json["sum"] = distribution.sum.into();
            if series.instrument == Instrument::Summary {
                json["quantileValues"] =
                    buckets.iter().map(|p95| json!({"quantile": 0.95, "value": p95.upper})).collect();
            } else {
                (json["explicitBounds"], json["bucketCounts"]) = explicit(buckets);
            }
        } else {
            json["asDouble"] = point.value.into();
        }

        let number = |temporality| if temporality == Temporality::Delta { 1 } else { 2 };
        let (shape, mut data) = match series.instrument {
            Instrument::Gauge => ("gauge", json!({})),
            Instrument::Counter(its) => {
                ("sum", json!({"aggregationTemporality": number(its), "isMonotonic": true}))
            }
            Instrument::Histogram(its) => ("histogram", json!({"aggregationTemporality": number(its)})),
            Instrument::Summary => ("summary", json!({})),
        };
        data["dataPoints"] = Json::Array(vec![json]);
        json!({
            "scope": {"name": self.text(terms, Part::Scope)},
            "metrics": [{"name": self.text(terms, Part::Name), "unit": self.text(terms, Part::Unit), shape: data}],
        })
    }

    fn attributes(&self, terms: &[TermId], part: Part) -> Json {
        let dictionary = &self.segment.dictionary;
        (terms.iter().filter(|term| dictionary.key(**term).part == part))
            .map(|term| json!({"key": dictionary.key(*term).name, "value": any_value(dictionary.value(*term))}))
            .collect()
    }

    fn text(&self, terms: &[TermId], part: Part) -> String {
        self.segment.dictionary.part(terms, part).text().into_owned()
    }
}

/// A list of one object with one key. Unlike `json!`, it does not copy the value.
fn one(key: &str, value: Json) -> Json {
    Json::Array(vec![Json::from_iter([(key, value)])])
}

fn span_id(id: u64) -> String {
    if id == 0 { String::new() } else { Value::SpanId(id).text().into_owned() }
}

fn any_value(value: Value<'_>) -> Json {
    match value {
        Value::Null => json!({}),
        Value::Bool(value) => json!({"boolValue": value}),
        Value::Number(whole) if f64::from(whole as i32) == whole => {
            json!({"intValue": (whole as i32).to_string()})
        }
        Value::Number(number) => json!({"doubleValue": number}),
        _ => json!({"stringValue": value.text()}),
    }
}

/// Bounds and counts, with an empty bucket in each gap.
fn explicit(buckets: &[Bucket]) -> (Json, Json) {
    let (mut bounds, mut counts) = (Vec::new(), Vec::new());
    for bucket in buckets {
        if bucket.lower < bucket.upper && bounds.last() < Some(&bucket.lower) {
            bounds.push(bucket.lower);
            counts.push(0);
        }
        bounds.extend(bucket.upper.is_finite().then_some(bucket.upper));
        counts.push(bucket.count as u64);
    }
    if !buckets.is_empty() {
        counts.resize(bounds.len() + 1, 0);
    }
    (bounds.into(), counts.iter().map(u64::to_string).collect())
}
