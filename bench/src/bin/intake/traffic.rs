//! Telemetry as it is made, a second at a time: `front` calls `back`, which fails in every other stretch.

use jiff::Timestamp;
use serde_json::{Value, json};

pub const FRONT: &str = "front";
pub const SPANS_A_TRACE: u64 = 2;
const STRETCH_SECONDS: i64 = 150;

/// OTLP/JSON for the second that begins at `start`. The same arguments give the same spans.
pub fn traces(start: Timestamp, rate: u32) -> Value {
    let second = start.as_second();
    let resource = |service: &str, depth: u64| {
        let span = |number: u32| {
            let began = (i128::from(second) * 1000 + i128::from(number * 1000 / rate) + i128::from(depth))
                * 1_000_000;
            let fails = second / STRETCH_SECONDS % 2 == 1 && number.is_multiple_of(3);
            // Spread out, since samples are chosen by the id.
            let id = (second as u128 * u128::from(rate) + u128::from(number))
                .wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
            json!({
                "traceId": format!("{id:032x}"), "spanId": format!("{:016x}", depth + 1),
                "parentSpanId": if depth == 0 { String::new() } else { format!("{depth:016x}") },
                "name": "GET /", "kind": 2, "status": {"code": if fails { 2 } else { 0 }},
                "startTimeUnixNano": began.to_string(),
                "endTimeUnixNano": (began + i128::from(20 - 5 * depth) * 1_000_000).to_string(),
            })
        };
        json!({
            "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]},
            "scopeSpans": [{"spans": (0..rate).map(span).collect::<Value>()}],
        })
    };
    json!({"resourceSpans": [resource(FRONT, 0), resource("back", 1)]})
}
