//! Our own telemetry's names, from OpenTelemetry's GenAI conventions 1.41, and the record of one request.
//! No prompt, reply or provider's message is ever put in it.

use inquest_core::OWN_SERVICE;
use opentelemetry::{
    KeyValue,
    global::{self, BoxedSpan},
    trace::{Span, SpanKind, Status, Tracer},
};
use url::Url;

use crate::{ModelError, Reply, budget::Bill};

pub const OPERATION: &str = "gen_ai.operation.name";
pub const PROVIDER: &str = "gen_ai.provider.name";
pub const AGENT: &str = "gen_ai.agent.name";
pub const TOOL: &str = "gen_ai.tool.name";
pub const ERROR_TYPE: &str = "error.type";
const MODEL: &str = "gen_ai.request.model";
const INPUT_TOKENS: &str = "gen_ai.usage.input_tokens";
const OUTPUT_TOKENS: &str = "gen_ai.usage.output_tokens";
const CACHED_TOKENS: &str = "gen_ai.usage.cache_read.input_tokens";

/// The conventions name each API's inventor, whoever serves it.
pub const OPENAI: &str = "openai";

pub fn count_timeout(dependency: &str) {
    let timeouts = global::meter(OWN_SERVICE).u64_counter("inquest.timeouts").build();
    timeouts.add(1, &[KeyValue::new("inquest.dependency", dependency.to_owned())]);
}

pub(crate) struct Chat {
    span: BoxedSpan,
    attributes: Vec<KeyValue>,
}

impl Chat {
    pub fn start(model: &str, url: &Url, purpose: &'static str) -> Self {
        let attributes = vec![
            KeyValue::new(OPERATION, "chat"),
            KeyValue::new(PROVIDER, OPENAI),
            KeyValue::new(MODEL, model.to_owned()),
            KeyValue::new("server.address", url.host_str().unwrap_or_default().to_owned()),
            KeyValue::new("inquest.purpose", purpose),
        ];
        let tracer = global::tracer(OWN_SERVICE);
        let span = tracer.span_builder(format!("chat {model}")).with_kind(SpanKind::Client);
        Self { span: span.with_attributes(attributes.clone()).start(&tracer), attributes }
    }

    pub fn end(mut self, outcome: &Result<Reply, ModelError>, bill: &Bill) {
        let meter = global::meter(OWN_SERVICE);
        let tokens = meter.u64_histogram("gen_ai.client.token.usage").with_unit("{token}");
        let tokens = tokens.with_boundaries((0..14).map(|power| 4f64.powi(power)).collect()).build();
        let used = [
            (INPUT_TOKENS, "input", bill.step.input_tokens),
            (OUTPUT_TOKENS, "output", bill.step.output_tokens),
        ];
        for (key, kind, count) in used {
            self.span.set_attribute(KeyValue::new(key, count as i64));
            tokens
                .record(count, &[&self.attributes[..], &[KeyValue::new("gen_ai.token.type", kind)]].concat());
        }
        if let Some(cost) = bill.cost {
            self.span.set_attribute(KeyValue::new("inquest.cost", cost));
            meter.f64_counter("inquest.cost").build().add(cost, &self.attributes);
        }
        if bill.timed_out {
            count_timeout("model");
        }
        match outcome {
            Ok(reply) => self
                .span
                .set_attributes(reply.cached_tokens.map(|count| KeyValue::new(CACHED_TOKENS, count as i64))),
            Err(error) => {
                self.span.set_status(Status::error(error.kind()));
                self.span.set_attribute(KeyValue::new(ERROR_TYPE, error.kind()));
                self.attributes.push(KeyValue::new(ERROR_TYPE, error.kind()));
            }
        }
        let duration = meter.f64_histogram("gen_ai.client.operation.duration").with_unit("s");
        let duration = duration.with_boundaries(seconds_buckets()).build();
        duration.record(bill.step.took_ms as f64 / 1000.0, &self.attributes);
    }
}

pub fn seconds_buckets() -> Vec<f64> {
    (0..16).map(|power| 0.01 * 2f64.powi(power)).collect()
}
