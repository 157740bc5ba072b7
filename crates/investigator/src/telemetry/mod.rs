//! Inquest's own telemetry: one trace an investigation, and its metrics. It holds no prompt and no evidence.

mod export;

use inquest_core::{OWN_SERVICE, Report, Subject};
use inquest_llm::gen_ai;
use opentelemetry::{
    Context, KeyValue, global,
    trace::{TraceContextExt, Tracer},
};

pub use self::export::{ExportError, Target, Telemetry, probe};
use crate::phrase::name;

/// The context of the `invoke_agent` span, under which every query and model call falls.
pub(crate) fn start(subject: &Subject) -> Context {
    let mut attributes = vec![
        KeyValue::new(gen_ai::OPERATION, "invoke_agent"),
        KeyValue::new(gen_ai::PROVIDER, gen_ai::OPENAI),
        KeyValue::new(gen_ai::AGENT, OWN_SERVICE),
    ];
    // A subject with no labels is a person's question, which is theirs to keep.
    attributes
        .extend((!subject.labels.is_empty()).then(|| KeyValue::new("inquest.alert", subject.title.clone())));
    let tracer = global::tracer(OWN_SERVICE);
    let span = tracer.span_builder(format!("invoke_agent {OWN_SERVICE}")).with_attributes(attributes);
    Context::new().with_span(span.start_with_context(&tracer, &Context::new()))
}

pub(crate) fn finish(trace: &Context, report: &Report) {
    const GROUNDEDNESS: &str = "inquest.audit.groundedness";
    let outcome = [KeyValue::new("inquest.outcome", name(report.outcome))];
    trace
        .span()
        .set_attributes(outcome.iter().cloned().chain([KeyValue::new(GROUNDEDNESS, report.groundedness)]));
    trace.span().end();

    let meter = global::meter(OWN_SERVICE);
    meter.u64_counter("inquest.investigations").build().add(1, &outcome);
    let duration = meter.f64_histogram("inquest.investigation.duration").with_unit("s");
    duration
        .with_boundaries(gen_ai::seconds_buckets())
        .build()
        .record(report.usage.elapsed_ms as f64 / 1000.0, &outcome);
    let groundedness = meter.f64_histogram(GROUNDEDNESS).with_unit("1");
    groundedness.with_boundaries(vec![0.25, 0.5, 0.75, 0.9, 0.99]).build().record(report.groundedness, &[]);
    let claims = meter.u64_counter("inquest.audit.claims").build();
    for claim in &report.claims {
        claims.add(
            1,
            &[
                KeyValue::new("inquest.verdict", name(claim.verdict)),
                KeyValue::new("inquest.author", name(claim.author)),
            ],
        );
    }
    for evidence in report.evidence.iter().filter(|evidence| crate::timed_out(&evidence.observation)) {
        gen_ai::count_timeout(&evidence.source);
    }
}
