//! A healthy system in which nothing changes, and everything wavers.

use inquest_core::{Sample, SampleBuilder, Span, SpanKind, Trace};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{ALERT, END, START};

/// How long a correlated source takes to forget all but 1/e of where it was.
const MEMORY_SECONDS: f64 = 30.0;
/// The standard deviation of a factor's logarithm.
const SPREAD: f64 = 0.5;
/// Pareto's shape. Below two, the variance is infinite.
const TAIL: f64 = 1.5;
/// How often an odd thing happens to a request, at a factor of one.
const ODD: f64 = 0.02;

#[derive(Debug, Clone, Copy)]
pub enum Noise {
    /// Log-normal, and independent.
    Plain,
    HeavyTailed,
    /// Log-normal, from a first-order autoregression: slow spells and bursts.
    Correlated,
    /// Plain, but far higher in the last two minutes before the alert. It shows that the detectors can fire here.
    Faulty,
}

/// A stationary series of factors around one.
pub struct Source {
    noise: Noise,
    random: StdRng,
    /// The time and the value of the last normal deviate.
    last: (f64, f64),
}

impl Source {
    pub fn new(noise: Noise, seeds: &mut StdRng) -> Self {
        Self { noise, random: StdRng::seed_from_u64(seeds.random()), last: (f64::MIN, 0.0) }
    }

    pub fn factor(&mut self, time: f64) -> f64 {
        let [first, second] = [(); 2].map(|()| 1.0 - self.random.random::<f64>());
        // Box and Muller's transform.
        let normal = (-2.0 * first.ln()).sqrt() * (std::f64::consts::TAU * second).cos();
        let kept = match self.noise {
            Noise::HeavyTailed => return (2.0 * first).powf(-1.0 / TAIL),
            Noise::Faulty if time >= -120.0 => return 35.0 * (SPREAD * normal).exp(),
            Noise::Plain | Noise::Faulty => 0.0,
            Noise::Correlated => (-(time - self.last.0).abs() / MEMORY_SECONDS).exp(),
        };
        self.last = (time, kept * self.last.1 + (1.0 - kept * kept).sqrt() * normal);
        (SPREAD * self.last.1).exp()
    }

    /// Whether something happens whose chance wavers around `chance`.
    pub fn happens(&mut self, chance: f64, time: f64) -> bool {
        let chance = chance * self.factor(time);
        self.random.random_bool(chance.min(1.0))
    }
}

/// A request every two seconds. Gate calls seats, which reads a cache, queries a database a few times and publishes
/// for printer. Now and then seats fails, skips the cache or loses its spans, or a message is not taken.
pub fn sample(noise: Noise, seeds: &mut StdRng) -> Sample {
    let mut writer = Writer { builder: SampleBuilder::default(), spans: Vec::new(), now: 0.0 };
    let mut durations = [(); 8].map(|()| Source::new(noise, seeds));
    let mut oddities = [(); 4].map(|()| Source::new(noise, seeds));
    let [mut queries, mut instances] = [(); 2].map(|()| Source::new(noise, seeds));
    let mut traces = Vec::new();
    for time in (START..END).step_by(2).map(|time| time as f64) {
        let [gate_ms, call_ms, seats_ms, cache_ms, query_ms, publish_ms, wait_ms, printer_ms] =
            durations.each_mut().map(|source| 20.0 * source.factor(time));
        let [fails, skips, is_lost, is_left] = oddities.each_mut().map(|source| source.happens(ODD, time));
        // One instance has always had a small share of the requests.
        let seats = ("seats", if instances.happens(0.1, time) { "small" } else { "large" });

        writer.now = time;
        let gate = writer.add(None, ("gate", "a"), SpanKind::Server, "GET /trip", gate_ms);
        let call = writer.add(Some(gate), ("gate", "a"), SpanKind::Client, "Seats/Hold", call_ms);
        if !is_lost {
            let entry = writer.add(Some(call), seats, SpanKind::Server, "Seats/Hold", seats_ms);
            writer.spans.iter_mut().for_each(|span| span.error = fails);
            if !skips {
                writer.add(Some(entry), seats, SpanKind::Internal, "read cache", cache_ms);
            }
            for _ in 0..(2.0 * queries.factor(time)).ceil().min(50.0) as usize {
                let query = writer.add(Some(entry), seats, SpanKind::Client, "SELECT", query_ms);
                writer.set(query, "attribute.db.system.name", "postgresql");
            }
            let publish = writer.add(Some(entry), seats, SpanKind::Producer, "publish", publish_ms);
            writer.set(publish, "attribute.messaging.destination.name", "tickets");
            if !is_left {
                writer.now += wait_ms / 1e3;
                let process = writer.add(None, ("printer", "a"), SpanKind::Consumer, "process", printer_ms);
                (writer.spans[process].parent, writer.spans[process].linked) =
                    (writer.spans[publish].id, true);
            }
        }
        let (id, spans) = (format!("{:032x}", seeds.random::<u128>()), std::mem::take(&mut writer.spans));
        traces.push(Trace { id, spans, ..Trace::default() });
    }
    writer.builder.finish(traces)
}

struct Writer {
    builder: SampleBuilder,
    /// Of the present trace. A span's id is one more than its index.
    spans: Vec<Span>,
    now: f64,
}

impl Writer {
    /// Appends a span, and makes those above it wait for it.
    fn add(
        &mut self,
        parent: Option<usize>,
        (service, instance): (&str, &str),
        kind: SpanKind,
        name: &str,
        ms: f64,
    ) -> usize {
        let instance = self
            .builder
            .attribute("resource.service.instance.id".into(), format!("{service}-{instance}").into());
        let span = Span {
            id: self.spans.len() as u64 + 1,
            parent: parent.map_or(0, |parent| self.spans[parent].id),
            resource: self.builder.resource(service, vec![instance]),
            name: self.builder.text(name),
            kind,
            start: ALERT * 1_000_000_000 + (self.now * 1e9) as i64,
            nanos: (ms * 1e6) as i64,
            ..Span::default()
        };
        let mut above = span.parent;
        while above != 0 {
            let waiting = &mut self.spans[above as usize - 1];
            (waiting.nanos, above) = (span.start + span.nanos - waiting.start, waiting.parent);
        }
        self.now += ms / 1e3;
        self.spans.push(span);
        self.spans.len() - 1
    }

    fn set(&mut self, span: usize, field: &str, value: &str) {
        self.spans[span].attributes.push(self.builder.attribute(field.into(), value.into()));
    }
}
