//! Hours of telemetry, as copies of one quarter of an hour. Making each span anew would take longer than storing it.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use prost::encoding::{WireType, decode_key, decode_varint};

use crate::{
    BASE,
    workload::{Encoding, Request, Workload},
};

const QUARTER: SignedDuration = SignedDuration::from_mins(15);
/// Enough that each operation has many durations in each minute. A higher rate takes several copies.
const MAX_SPANS: u64 = 225_000;

pub struct History {
    end: Timestamp,
    healthy: Vec<Original>,
    /// The last quarter.
    faulty: Vec<Original>,
    pub spans_a_quarter: u64,
}

struct Original {
    request: Request,
    /// Where its times and trace ids start.
    offsets: Vec<usize>,
    copies: u64,
}

impl History {
    pub fn new(spans_a_quarter: u64) -> Result<Self> {
        let (end, copies) = (Timestamp::now(), spans_a_quarter.div_ceil(MAX_SPANS));
        let quarter = |has_fault| {
            let workload = Workload { spans: spans_a_quarter / copies, has_fault, ..BASE };
            let requests = workload.traces(end, Encoding::Protobuf);
            let requests = requests.chain(workload.logs_and_metrics(end, Encoding::Protobuf));
            let (metrics, records): (Vec<_>, Vec<_>) =
                requests.collect::<Result<Vec<_>>>()?.into_iter().partition(|its| its.signal == "metrics");
            // Protobuf messages end to end are one message.
            let metrics =
                Request { signal: "metrics", body: metrics.into_iter().flat_map(|its| its.body).collect() };
            let records = records.into_iter().map(|request| Original::new(request, copies));
            anyhow::Ok(records.chain([Original::new(metrics, 1)]).collect())
        };
        Ok(Self { end, healthy: quarter(false)?, faulty: quarter(true)?, spans_a_quarter })
    }

    /// Oldest first.
    pub fn requests(&self, end: Timestamp, quarters: u64) -> impl Iterator<Item = Result<Request>> {
        (0..quarters as i32).rev().flat_map(move |ago| {
            let shift = (end - QUARTER * ago).duration_since(self.end).as_nanos() as i64;
            let originals = if ago == 0 { &self.faulty } else { &self.healthy };
            originals
                .iter()
                .flat_map(move |its| (0..its.copies).map(move |copy| Ok(its.shifted(shift - copy as i64))))
        })
    }
}

impl Original {
    fn new(request: Request, copies: u64) -> Self {
        // OTLP's field numbers, from a span, a log or a metric down.
        let fields: &[&[u32]] = match request.signal {
            "traces" => &[&[1], &[7], &[8]],
            "logs" => &[&[1], &[9]],
            _ => &[&[5, 1, 2], &[5, 1, 3], &[7, 1, 2], &[7, 1, 3]],
        };
        let body = &request.body[..];
        let within = |messages: Vec<_>, number: &u32| {
            messages.into_iter().flat_map(|its| values(its, *number)).collect()
        };
        let records: Vec<_> = [1, 2, 2].iter().fold(vec![body], within);
        let found = fields.iter().flat_map(|path| path.iter().fold(records.clone(), within));
        let offsets = found.map(|value| value.as_ptr().addr() - body.as_ptr().addr()).collect();
        Self { request, offsets, copies }
    }

    /// Adding to the trace ids too makes them other traces.
    fn shifted(&self, nanos: i64) -> Request {
        let mut body = self.request.body.clone();
        for offset in &self.offsets {
            let number = body[*offset..].first_chunk_mut().expect("times and ids have eight bytes");
            *number = i64::from_le_bytes(*number).wrapping_add(nanos).to_le_bytes();
        }
        Request { body, ..self.request }
    }
}

/// The values of one field of a protobuf message that we encoded.
fn values(mut message: &[u8], number: u32) -> Vec<&[u8]> {
    let mut values = Vec::new();
    while let Ok((field, wire_type)) = decode_key(&mut message) {
        let length = match wire_type {
            WireType::SixtyFourBit => 8,
            WireType::ThirtyTwoBit => 4,
            WireType::LengthDelimited => decode_varint(&mut message).expect("it is whole") as usize,
            _ => decode_varint(&mut message).map_or(0, |_| 0),
        };
        values.extend(message.split_off(..length).filter(|_| field == number));
    }
    values
}
