//! Inquest's own span around each question. It holds no filter, result or reason.

use inquest_core::{Asked, EvidenceId, OWN_SERVICE, Observation};
use opentelemetry::{
    KeyValue,
    global::{self, BoxedSpan},
    trace::{Span, SpanKind, Status, Tracer},
};
use serde_json::json;

const OPERATION: &str = "execute_tool";

pub fn start(asked: &Asked, source: &str, id: EvidenceId) -> BoxedSpan {
    let tool = match asked {
        Asked::Query(query) => json!(query)["ask"].as_str().unwrap_or_default().to_owned(),
        Asked::Tool { tool: name, .. } | Asked::Derived { derived: name, .. } => name.clone(),
    };
    let tracer = global::tracer(OWN_SERVICE);
    let span = tracer.span_builder(format!("{OPERATION} {tool}")).with_kind(SpanKind::Client);
    let attributes = [
        KeyValue::new("gen_ai.operation.name", OPERATION),
        KeyValue::new("gen_ai.tool.name", tool),
        KeyValue::new("inquest.source", source.to_owned()),
        KeyValue::new("inquest.evidence", id.to_string()),
    ];
    span.with_attributes(attributes).start(&tracer)
}

pub fn finish(mut span: BoxedSpan, observation: &Observation) {
    if let Observation::Failed { failure, .. } = observation {
        let kind = json!(failure).as_str().unwrap_or_default().to_owned();
        span.set_attribute(KeyValue::new("error.type", kind.clone()));
        span.set_status(Status::error(kind));
    }
}
