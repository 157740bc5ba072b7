//! A small simulated system, written out as OTLP: edge → orders → stock and billing, and edge → search → stock.
//! Stock has a database, and billing calls a bank that is not traced.

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use crate::script::line;

/// Unix seconds.
pub const ALERT: f64 = 1_780_000_000.0;
/// Seconds from the alert.
pub const ONSET: f64 = -60.0;
pub const SERVICES: [&str; 5] = ["edge", "orders", "search", "stock", "billing"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    Errors(&'static str),
    Slow(&'static str),
    Dead(&'static str),
    /// Every call to or from the service is delayed.
    Network(&'static str),
    /// A new version that fails.
    BadDeploy(&'static str),
    /// A new version, half a minute before the onset, that does no harm.
    HarmlessDeploy(&'static str),
    /// Two flags, each on for half of the requests, that fail together.
    FlagPair(&'static str),
    /// A flag that slows the service, and whose evaluations are logs.
    LoggedFlag(&'static str),
    BadInstance(&'static str),
    /// A busy processor, which also slows the service.
    Cpu(&'static str),
    Silent(&'static str),
    Secret(&'static str),
    SlowDatabase,
    FailingBank,
    /// Orders asks stock once for each item.
    Unbatched,
    /// Orders gives up on billing before it can answer, and tries again.
    Impatient,
    /// Orders returns before it bills, and says nothing.
    EarlyReturn,
}

#[derive(Clone)]
pub struct World {
    pub seed: u64,
    /// Each fault, with when it starts and ends.
    pub faults: Vec<(Fault, f64, f64)>,
    pub start: f64,
    pub end: f64,
    pub requests_a_second: f64,
}

pub struct Record {
    pub signal: &'static str,
    pub service: &'static str,
    pub version: &'static str,
    pub instance: u32,
    /// The number of its request; zero for a metric.
    pub request: u64,
    pub body: Value,
}

impl World {
    pub fn with(faults: &[Fault]) -> Self {
        let faults = faults.iter().map(|fault| (*fault, ONSET, f64::MAX)).collect();
        Self { seed: 1, faults, start: -240.0, end: 20.0, requests_a_second: 2.0 }
    }

    pub fn records(&self) -> Vec<Record> {
        let mut run = Run {
            world: self,
            random: StdRng::seed_from_u64(self.seed),
            records: Vec::new(),
            served: Vec::new(),
            request: 0,
            trace: 0,
            began: self.start,
        };
        while run.began < self.end {
            (run.request, run.trace) = (run.request + 1, run.random.random());
            let operation = if run.random.random_bool(0.5) { "POST /buy" } else { "GET /find" };
            run.serve("edge", operation, None, run.began);
            run.began += run.random.random_range(0.0..2.0) / self.requests_a_second;
        }
        run.measure();
        run.records
    }

    fn has(&self, fault: Fault, time: f64) -> bool {
        self.faults.iter().any(|(known, from, to)| *known == fault && (*from..*to).contains(&time))
    }
}

struct Run<'w> {
    world: &'w World,
    random: StdRng,
    records: Vec<Record>,
    /// The service, start and length of each request served.
    served: Vec<(&'static str, f64, f64)>,
    request: u64,
    trace: u128,
    began: f64,
}

/// When a piece of work ended, and whether it failed.
type Outcome = (f64, bool);

impl Run<'_> {
    fn has(&self, fault: Fault) -> bool {
        self.world.has(fault, self.began)
    }

    fn work(&mut self, ms: f64) -> f64 {
        ms * self.random.random_range(0.5..1.5) / 1e3
    }

    fn serve(&mut self, service: &'static str, operation: &str, parent: Option<u64>, start: f64) -> Outcome {
        let id: u64 = self.random.random();
        let instance = self.random.random_range(0..3);
        let flags = [
            ("new-rules", self.random.random_bool(0.5)),
            ("fast-lane", self.random.random_bool(0.5) && self.has(Fault::FlagPair(service))),
        ];
        let is_flagged = self.has(Fault::LoggedFlag(service));
        let is_slow = is_flagged || self.has(Fault::Slow(service)) || self.has(Fault::Cpu(service));
        let mut now = start + self.work(if is_slow { 300.0 } else { 3.0 });
        let fails = (self.has(Fault::Errors(service)) || self.has(Fault::BadDeploy(service)))
            && self.random.random_bool(0.6)
            || self.has(Fault::BadInstance(service)) && instance == 1
            || flags.iter().all(|(_, on)| *on)
            || service == "billing" && self.random.random_bool(0.01);
        let stock = ("stock", "GET /stock");
        let calls = match (service, operation) {
            _ if fails => Vec::new(),
            ("edge", "POST /buy") => vec![("orders", "POST /orders")],
            ("edge", _) => vec![("search", "GET /search")],
            ("orders", _) if self.has(Fault::EarlyReturn) => vec![stock],
            ("orders", _) => [
                vec![stock; if self.has(Fault::Unbatched) { 12 } else { 1 }],
                vec![("billing", "POST /charge")],
            ]
            .concat(),
            ("search", _) => vec![stock],
            ("stock", _) => vec![("stock-db", "SELECT")],
            _ => vec![("bank.example", "POST")],
        };
        let mut failed = fails;
        for (callee, operation) in calls {
            let attempts = if callee == "billing" && self.has(Fault::Impatient) { 3 } else { 1 };
            for _ in 0..if failed { 0 } else { attempts } {
                (now, failed) = self.call((service, instance, id), callee, operation, now);
            }
        }
        let variant = |(key, on): &(&str, bool)| {
            let attributes = [
                attribute("feature_flag.key", key),
                attribute("feature_flag.result.variant", if *on { "on" } else { "off" }),
            ];
            json!({"name": "feature_flag.evaluation", "attributes": attributes})
        };
        let mut span = self.span(id, parent, operation, 2, (start, now), failed);
        span["events"] = flags.iter().map(variant).collect();
        span["attributes"] = json!([attribute("user.id", &format!("u{}", self.request % 40)), {"key": "order.total", "value": {"doubleValue": 10.0}}]);
        self.emit("traces", service, instance, span);
        let line = if self.has(Fault::Secret(service)) {
            "connecting with password=hunter2-Zx81".to_owned()
        } else {
            format!("served buyer{}@example.com", self.request)
        };
        let flag = [
            attribute("feature_flag_key", "re-rank"),
            attribute("feature_flag_variant", if is_flagged { "on" } else { "off" }),
        ];
        let log = json!({"timeUnixNano": nanos(start), "severityNumber": 9, "attributes": flag, "body": {"stringValue": line}, "traceId": format!("{:032x}", self.trace), "spanId": format!("{id:016x}")});
        self.emit("logs", service, instance, log);
        self.served.push((service, start, now - start));
        (now, failed)
    }

    fn call(
        &mut self,
        (caller, instance, parent): (&'static str, u32, u64),
        callee: &'static str,
        operation: &str,
        start: f64,
    ) -> Outcome {
        let id: u64 = self.random.random();
        let is_delayed = self.has(Fault::Network(caller)) || self.has(Fault::Network(callee));
        let arrived = start + self.work(if is_delayed { 200.0 } else { 1.0 });
        let mut attributes = vec![attribute("server.address", callee)];
        let (end, failed) = match callee {
            "stock-db" => {
                attributes.push(attribute("db.system.name", "postgresql"));
                (arrived + self.work(if self.has(Fault::SlowDatabase) { 400.0 } else { 2.0 }), false)
            }
            "bank.example" => (arrived + self.work(20.0), self.has(Fault::FailingBank)),
            _ if self.has(Fault::Dead(callee)) => {
                // A refused connection often records no address.
                attributes.clear();
                (arrived, true)
            }
            "billing" if self.has(Fault::Impatient) => {
                self.serve(callee, operation, Some(id), arrived);
                (start + 0.005, true)
            }
            _ => self.serve(callee, operation, Some(id), arrived),
        };
        let mut span = self.span(id, Some(parent), operation, 3, (start, end), failed);
        span["attributes"] = attributes.into();
        self.emit("traces", caller, instance, span);
        (end, failed)
    }

    fn span(
        &self,
        id: u64,
        parent: Option<u64>,
        name: &str,
        kind: u8,
        (start, end): (f64, f64),
        failed: bool,
    ) -> Value {
        json!({
            "traceId": format!("{:032x}", self.trace), "spanId": format!("{id:016x}"),
            "parentSpanId": parent.map(|parent| format!("{parent:016x}")).unwrap_or_default(),
            "name": name, "kind": kind, "startTimeUnixNano": nanos(start), "endTimeUnixNano": nanos(end),
            "status": if failed { json!({"code": 2, "message": "it broke"}) } else { json!({}) },
        })
    }

    fn emit(&mut self, signal: &'static str, service: &'static str, instance: u32, body: Value) {
        let is_new = self.has(Fault::BadDeploy(service))
            || self.world.has(Fault::HarmlessDeploy(service), self.began + 30.0);
        if !self.has(Fault::Silent(service)) {
            self.records.push(Record {
                signal,
                service,
                version: if is_new { "2.0.1" } else { "1.9.0" },
                instance,
                request: self.request,
                body,
            });
        }
    }

    fn measure(&mut self) {
        self.request = 0;
        for step in 1..=((self.world.end - self.world.start) / 10.0) as usize {
            self.began = self.world.start + 10.0 * step as f64;
            for service in SERVICES {
                let is_recent = |(name, start, _): &&(&str, f64, f64)| {
                    *name == service && (self.began - 10.0..self.began).contains(start)
                };
                let times: Vec<f64> =
                    self.served.iter().filter(is_recent).map(|(.., seconds)| *seconds).collect();
                let cpu = self.work(if self.has(Fault::Cpu(service)) { 900.0 } else { 100.0 });
                let latency = (!times.is_empty())
                    .then(|| ("request_latency_seconds", times.iter().sum::<f64>() / times.len() as f64));
                for (name, value) in [("process.cpu.utilization", cpu), ("throughput", times.len() as f64)]
                    .into_iter()
                    .chain(latency)
                {
                    let metric = json!({"name": name, "gauge": {"dataPoints": [{"timeUnixNano": nanos(self.began), "asDouble": value}]}});
                    self.emit("metrics", service, 0, metric);
                }
            }
        }
    }
}

impl Record {
    /// One line of the Collector's file exporter.
    pub fn line(&self) -> String {
        let envelope = match self.signal {
            "traces" => ["resourceSpans", "scopeSpans", "spans"],
            "logs" => ["resourceLogs", "scopeLogs", "logRecords"],
            _ => ["resourceMetrics", "scopeMetrics", "metrics"],
        };
        let mut identity = vec![attribute("service.name", self.service)];
        if self.signal != "metrics" {
            identity.extend([
                attribute("service.version", self.version),
                attribute("service.instance.id", &format!("{}-{}", self.service, self.instance)),
            ]);
        }
        line(envelope, &identity, self.body.clone())
    }
}

pub fn attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

pub fn nanos(seconds: f64) -> String {
    (ALERT as i64 * 1_000_000_000 + (seconds * 1e9) as i64).to_string()
}
