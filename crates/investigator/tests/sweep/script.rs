//! Short ways to write the OTLP of one situation: trees of spans, scraped series and log lines.
//! Times are seconds from the alert.

use std::ops::Range;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use crate::world::{attribute, nanos};

/// Five minutes that end just after the alert.
pub const RECENT: Range<f64> = -300.0..20.0;
const SCRAPE_SECONDS: usize = 15;

/// OTLP's span kinds.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Server = 2,
    Client = 3,
    Producer = 4,
    Consumer = 5,
}

pub struct Span {
    kind: Kind,
    name: String,
    /// Empty for a span in its parent's process.
    resource: Vec<Value>,
    attributes: Vec<Value>,
    /// Seconds before it starts.
    wait: f64,
    own_ms: f64,
    error: Option<String>,
    children: Vec<Span>,
}

pub fn server(service: &str, name: &str) -> Span {
    Span::new(Kind::Server, name).on("service.name", service)
}

/// A call to something that sends no spans.
pub fn client(address: &str, name: &str) -> Span {
    Span::new(Kind::Client, name).with("server.address", address)
}

pub fn query(database: &str) -> Span {
    client(database, "SELECT").with("db.system.name", "postgresql")
}

/// It begins a trace of its own, with a link to the span that published its message.
pub fn consumer(service: &str, queue: &str) -> Span {
    Span::messaging(Kind::Consumer, "process", queue).on("service.name", service)
}

pub fn publish(queue: &str, taken_by: Option<Span>) -> Span {
    Span { children: taken_by.into_iter().collect(), ..Span::messaging(Kind::Producer, "publish", queue) }
}

impl Span {
    fn new(kind: Kind, name: &str) -> Self {
        let (resource, attributes, children) = Default::default();
        Self {
            kind,
            name: name.to_owned(),
            resource,
            attributes,
            wait: 0.0,
            own_ms: 4.0,
            error: None,
            children,
        }
    }

    fn messaging(kind: Kind, verb: &str, queue: &str) -> Self {
        Self::new(kind, &format!("{verb} {queue}"))
            .with("messaging.system", "kafka")
            .with("messaging.destination.name", queue)
    }

    /// Adds to its resource.
    pub fn on(mut self, key: &str, value: &str) -> Self {
        self.resource.push(attribute(key, value));
        self
    }

    pub fn with(self, key: &str, value: &str) -> Self {
        self.with_value(key, json!({"stringValue": value}))
    }

    pub fn with_value(mut self, key: &str, value: Value) -> Self {
        self.attributes.push(json!({"key": key, "value": value}));
        self
    }

    /// Sets the HTTP status, and leaves the span's own status unset.
    pub fn answers(self, status: u16) -> Self {
        self.with_value("http.response.status_code", json!({"intValue": status}))
    }

    pub fn waits(self, wait: f64) -> Self {
        Self { wait, ..self }
    }

    pub fn slow_if(self, is_slow: bool) -> Self {
        Self { own_ms: if is_slow { 400.0 } else { self.own_ms }, ..self }
    }

    /// The error reaches every span that waits for this one.
    pub fn fails_if(self, fails: bool, message: &str) -> Self {
        Self { error: fails.then(|| message.to_owned()), ..self }
    }

    pub fn calls(mut self, mut callee: Span) -> Self {
        if callee.kind == Kind::Server {
            callee = Self { own_ms: 1.0, ..Self::new(Kind::Client, &callee.name.clone()) }.holding(callee);
        }
        self.children.push(callee);
        self
    }

    pub fn holding(self, child: Span) -> Self {
        Self { children: vec![child], ..self }
    }
}

/// Requests that arrive at random, `rate` a second. `request` gives the one that begins at a time.
pub fn requests(during: Range<f64>, rate: f64, request: impl Fn(f64, &mut StdRng) -> Span) -> String {
    // Two streams in one test must not share their ids.
    let seed = rate.to_bits() ^ during.start.to_bits().rotate_left(17) ^ during.end.to_bits().rotate_left(34);
    let mut writer = Writer { random: StdRng::seed_from_u64(seed), otlp: String::new() };
    let mut time = during.start;
    while time < during.end {
        let root = request(time, &mut writer.random);
        writer.write(&root, None, time);
        time += writer.random.random_range(0.0..2.0) / rate;
    }
    writer.otlp
}

struct Writer {
    random: StdRng,
    otlp: String,
}

#[derive(Clone, Copy)]
struct Parent<'a> {
    trace: &'a str,
    id: &'a str,
    resource: &'a [Value],
}

impl Writer {
    /// When the span ended, and whether it failed.
    fn write(&mut self, span: &Span, above: Option<Parent>, start: f64) -> (f64, bool) {
        let (link, parent) = if span.kind == Kind::Consumer { (above, None) } else { (None, above) };
        let new_trace = format!("{:032x}", self.random.random::<u128>());
        let own = Parent {
            trace: parent.map_or(&new_trace, |parent| parent.trace),
            id: &format!("{:016x}", self.random.random::<u64>()),
            resource: parent.filter(|_| span.resource.is_empty()).map_or(&span.resource, |it| it.resource),
        };
        let mut end = start + span.own_ms * self.random.random_range(0.5..1.5) / 1e3;
        let mut failed = span.error.is_some();
        for child in &span.children {
            let (ended, child_failed) = self.write(child, Some(own), end + child.wait);
            if span.kind != Kind::Producer {
                (end, failed) = (ended, failed || child_failed);
            }
        }
        let links = Vec::from_iter(link.map(|link| json!({"traceId": link.trace, "spanId": link.id})));
        let message = span.error.as_deref().unwrap_or_default();
        let record = json!({
            "traceId": own.trace, "spanId": own.id, "parentSpanId": parent.map_or("", |parent| parent.id),
            "name": span.name, "kind": span.kind as u8, "attributes": span.attributes, "links": links,
            "startTimeUnixNano": nanos(start), "endTimeUnixNano": nanos(end),
            "status": {"code": if failed { 2 } else { 0 }, "message": message},
        });
        self.otlp += &line(["resourceSpans", "scopeSpans", "spans"], own.resource, record);
        (end, failed)
    }
}

/// A scraped gauge, as the Collector's Prometheus receiver sends it. `labels` is `key=value,…`.
pub fn gauge(name: &str, labels: &str, during: Range<f64>, value: impl Fn(f64) -> f64) -> String {
    scraped(name, labels, during, value, |points| ("gauge", json!({"dataPoints": points})))
}

/// `total` is the count so far.
pub fn counter(name: &str, labels: &str, during: Range<f64>, total: impl Fn(f64) -> f64) -> String {
    let sum =
        |points| ("sum", json!({"dataPoints": points, "aggregationTemporality": 2, "isMonotonic": true}));
    scraped(name, labels, during, total, sum)
}

fn scraped(
    name: &str,
    labels: &str,
    during: Range<f64>,
    value: impl Fn(f64) -> f64,
    shape: impl Fn(Vec<Value>) -> (&'static str, Value),
) -> String {
    let (mut resource, mut attributes) = (Vec::new(), Vec::new());
    for (label, value) in pairs(labels) {
        match label {
            "job" => resource.push(attribute("service.name", value)),
            "instance" => resource.push(attribute("service.instance.id", value)),
            _ => attributes.push(attribute(label, value)),
        }
    }
    let times = (during.start as i64..during.end as i64).step_by(SCRAPE_SECONDS).map(|time| time as f64);
    let point =
        |time| json!({"timeUnixNano": nanos(time), "attributes": attributes, "asDouble": value(time)});
    let (kind, data) = shape(times.map(point).collect());
    line(["resourceMetrics", "scopeMetrics", "metrics"], &resource, json!({"name": name, kind: data}))
}

/// One error line a second.
pub fn error_logs(service: &str, during: Range<f64>, body: &str) -> String {
    let record = |time: i64| {
        let log =
            json!({"timeUnixNano": nanos(time as f64), "severityNumber": 17, "body": {"stringValue": body}});
        line(["resourceLogs", "scopeLogs", "logRecords"], &[attribute("service.name", service)], log)
    };
    (during.start as i64..during.end as i64).map(record).collect()
}

/// A level that wavers by a twentieth.
pub fn about(level: f64, time: f64) -> f64 {
    level * StdRng::seed_from_u64(time.to_bits() ^ level.to_bits()).random_range(0.95..1.05)
}

pub fn pairs(labels: &str) -> impl Iterator<Item = (&str, &str)> {
    labels.split(',').filter_map(|pair| pair.split_once('='))
}

/// One line of the Collector's file exporter.
pub fn line([outer, scope, inner]: [&str; 3], resource: &[Value], record: Value) -> String {
    json!({outer: [{"resource": {"attributes": resource}, scope: [{inner: [record]}]}]}).to_string() + "\n"
}
