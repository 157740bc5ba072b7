//! Decodes an OTLP export request straight into a segment. Fields may come in any order.

mod attributes;
mod json;
mod metrics;
mod protobuf;
mod records;
mod wire;

use inquest_core::{Signal, service_name};

pub use self::wire::Malformed;
use self::{
    attributes::attributes,
    json::Json,
    protobuf::Protobuf,
    wire::{MESSAGE_BYTES, Result, Wire, field},
};
use crate::{
    dictionary::{Key, Part, TermId},
    segment::Segment,
    value::Value,
};

/// The keys that hold a JSON request's resources. `batches` is what Tempo and Grafana export.
pub const JSON_KEYS: [(&str, Signal); 4] = [
    ("resourceSpans", Signal::Spans),
    ("batches", Signal::Spans),
    ("resourceLogs", Signal::Logs),
    ("resourceMetrics", Signal::Metrics),
];
pub const NOT_OTLP: &str = "this is not OTLP: expected resourceSpans, resourceLogs or resourceMetrics";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// Names its own signal.
    Json,
    Protobuf(Signal),
}

/// Records that were well formed but unusable.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Rejected {
    pub count: u64,
    /// Why the first was.
    pub reason: Option<&'static str>,
}

impl Rejected {
    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.reason = self.reason.or(other.reason);
    }
}

/// Adds all of a request or none of it. A log with no time of its own gets `arrival`.
/// A request that would take more than `room` bytes of memory is refused.
pub fn decode(
    body: &[u8],
    encoding: Encoding,
    arrival: Option<i64>,
    room: usize,
    segment: &mut Segment,
) -> Result<Rejected> {
    let (mark, limit) = (segment.mark(), segment.bytes().saturating_add(room));
    let mut decoder = Decoder {
        segment,
        arrival,
        rejected: Rejected::default(),
        limit,
        resource_bytes: 0,
        pending_bytes: 0,
    };
    let outcome = match encoding {
        Encoding::Json => decoder.json(body, room),
        Encoding::Protobuf(signal) => Protobuf::new(body, room).message(|wire, field| match field {
            (1, _) => decoder.batch(wire, signal),
            _ => wire.skip(),
        }),
    };
    match outcome {
        Ok(()) => decoder.segment.commit(&mark),
        Err(_) => decoder.segment.roll_back(&mark),
    }
    outcome.map(|()| decoder.rejected)
}

struct Decoder<'s> {
    segment: &'s mut Segment,
    arrival: Option<i64>,
    rejected: Rejected,
    /// The most bytes that the segment may reach, with the two below.
    limit: usize,
    /// What the batch's resource and its metric points take until the batch ends.
    resource_bytes: usize,
    pending_bytes: usize,
}

impl Decoder<'_> {
    /// Replaces what the wire has charged with what was really taken.
    #[inline]
    fn settle<'a>(&self, wire: &mut impl Wire<'a>) -> Result {
        *wire.room() = self.limit;
        wire.charge(self.segment.bytes() + self.resource_bytes + self.pending_bytes)
    }

    fn json(&mut self, body: &[u8], room: usize) -> Result {
        let mut wire = Json::new(body, room)?;
        while let Some(first) = wire.peek() {
            if first == b'[' {
                wire.list(|wire| self.json_request(wire))?
            } else {
                self.json_request(&mut wire)?
            }
        }
        Ok(())
    }

    fn json_request(&mut self, wire: &mut Json<'_>) -> Result {
        let (mut known, mut unknown) = (false, None);
        wire.message(|wire, (_, name)| {
            let signal = JSON_KEYS.iter().find(|(key, _)| *key == name).map(|(_, signal)| *signal);
            known |= signal.is_some();
            match signal {
                Some(signal) => wire.list(|wire| self.batch(wire, signal)),
                None => {
                    unknown.get_or_insert_with(|| wire.fail(NOT_OTLP));
                    wire.skip()
                }
            }
        })?;
        unknown.filter(|_| !known).unwrap_or(Ok(()))
    }

    /// One resource and its records.
    fn batch<'a>(&mut self, wire: &mut impl Wire<'a>, signal: Signal) -> Result {
        let [spans, logs, _] = self.segment.rows();
        let (mut resource, mut points) = (Vec::new(), metrics::Pending::default());
        wire.message(|wire, field| match (signal, field) {
            (_, field!(1, "resource")) => wire.message(|wire, field| match field {
                field!(1, "attributes") => {
                    attributes(wire, (signal, Part::Resource), &mut self.segment.dictionary, &mut resource)?;
                    self.resource_bytes = resource.len() * MESSAGE_BYTES;
                    Ok(())
                }
                _ => wire.skip(),
            }),
            (Signal::Spans, field!(2, "scopeSpans" | "instrumentationLibrarySpans")) => {
                wire.list(|wire| self.scope_spans(wire))
            }
            (Signal::Logs, field!(2, "scopeLogs" | "instrumentationLibraryLogs")) => {
                wire.list(|wire| self.scope_logs(wire))
            }
            (Signal::Metrics, field!(2, "scopeMetrics" | "instrumentationLibraryMetrics")) => {
                wire.list(|wire| self.scope_metrics(wire, &mut points))
            }
            _ => wire.skip(),
        })?;
        resource.extend(self.service(wire, signal, &resource)?);
        let resource = self.segment.add_resource(&resource);
        for record in self.segment.spans[spans..].iter_mut().chain(&mut self.segment.logs[logs..]) {
            record.resource = resource;
        }
        self.add_points(wire, &points, resource)?;
        (self.resource_bytes, self.pending_bytes) = (0, 0);
        self.settle(wire)
    }

    fn service<'a>(
        &mut self,
        wire: &mut impl Wire<'a>,
        signal: Signal,
        resource: &[TermId],
    ) -> Result<Option<TermId>> {
        let dictionary = &self.segment.dictionary;
        let pairs: Vec<_> = resource
            .iter()
            .map(|term| (&dictionary.key(*term).name, dictionary.value(*term).text()))
            .collect();
        let Some(name) = service_name(|key| Some(&*pairs.iter().find(|(its, _)| *its == key)?.1)) else {
            return Ok(None);
        };
        wire.charge(2 * name.len())?;
        let name = name.to_owned();
        Ok(Some(self.term(signal, Part::Service, &name)))
    }

    /// The term for a name, a message or a unit.
    fn term(&mut self, signal: Signal, part: Part, text: &str) -> TermId {
        self.segment.dictionary.intern(Key::new(signal, part, ""), Value::Text(text))
    }

    fn reject(&mut self, reason: &'static str) {
        self.rejected.add(Rejected { count: 1, reason: Some(reason) });
    }
}
