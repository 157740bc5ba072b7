//! The OpenTelemetry SDK, set up as a service's authors would.

use std::{
    collections::HashMap,
    fs,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use axum::http::HeaderMap;
use opentelemetry::{
    Context, KeyValue,
    logs::{LogRecord, Logger, LoggerProvider, Severity},
    metrics::{Histogram, Meter, MeterProvider, UpDownCounter},
    propagation::TextMapPropagator,
    trace::{Link, SpanKind, Status, TraceContextExt, Tracer, TracerProvider},
};
use opentelemetry_otlp::{LogExporter, MetricExporter, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    logs::{self, BatchLogProcessor, SdkLogger, SdkLoggerProvider},
    metrics::{PeriodicReader, SdkMeterProvider},
    propagation::TraceContextPropagator,
    trace::{self, BatchSpanProcessor, SdkTracer, SdkTracerProvider},
};

use super::Failure;
use crate::protocol::{ENVIRONMENT, Launch};

const BATCH_DELAY: Duration = Duration::from_millis(400);
const METRIC_INTERVAL: Duration = Duration::from_secs(1);
const EXPORT_TIMEOUT: Duration = Duration::from_secs(5);
/// The boundaries that the conventions advise for HTTP durations.
const BUCKETS: [f64; 14] = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0];
const SCOPE: &str = "demo-shop";
const TRACEPARENT: &str = "traceparent";

pub struct Telemetry {
    pub meter: Meter,
    pub server_duration: Histogram<f64>,
    pub client_duration: Histogram<f64>,
    pub active_requests: UpDownCounter<i64>,
    tracer: SdkTracer,
    logger: SdkLogger,
    providers: (SdkTracerProvider, SdkLoggerProvider, SdkMeterProvider),
}

impl Telemetry {
    /// Blocks.
    pub fn start(launch: &Launch) -> Result<Self> {
        let resource = resource(launch);
        let url = |signal| format!("http://{}/relay/{}/{signal}", launch.outside, launch.service);
        let client = reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(EXPORT_TIMEOUT)
            .build()?;

        let exporter = SpanExporter::builder().with_http().with_http_client(client.clone());
        let batch = trace::BatchConfigBuilder::default().with_scheduled_delay(BATCH_DELAY).build();
        let processor = BatchSpanProcessor::builder(exporter.with_endpoint(url("traces")).build()?);
        let traces = SdkTracerProvider::builder()
            .with_span_processor(processor.with_batch_config(batch).build())
            .with_resource(resource.clone())
            .build();

        let exporter = LogExporter::builder().with_http().with_http_client(client.clone());
        let batch = logs::BatchConfigBuilder::default().with_scheduled_delay(BATCH_DELAY).build();
        let processor = BatchLogProcessor::builder(exporter.with_endpoint(url("logs")).build()?);
        let logs = SdkLoggerProvider::builder()
            .with_log_processor(processor.with_batch_config(batch).build())
            .with_resource(resource.clone())
            .build();

        let exporter = MetricExporter::builder().with_http().with_http_client(client);
        let reader = PeriodicReader::builder(exporter.with_endpoint(url("metrics")).build()?);
        let metrics = SdkMeterProvider::builder()
            .with_reader(reader.with_interval(METRIC_INTERVAL).build())
            .with_resource(resource)
            .build();

        let meter = metrics.meter(SCOPE);
        observe_process(&meter);
        Ok(Self {
            server_duration: seconds(&meter, "http.server.request.duration"),
            client_duration: seconds(&meter, "http.client.request.duration"),
            active_requests: meter
                .i64_up_down_counter("http.server.active_requests")
                .with_unit("{request}")
                .build(),
            meter,
            tracer: traces.tracer(SCOPE),
            logger: logs.logger(SCOPE),
            providers: (traces, logs, metrics),
        })
    }

    /// The span ends when the context is dropped, if not before.
    pub fn span(&self, parent: &Context, kind: SpanKind, name: String, attributes: Vec<KeyValue>) -> Context {
        let builder = self.tracer.span_builder(name).with_kind(kind).with_attributes(attributes);
        parent.with_span(builder.start_with_context(&self.tracer, parent))
    }

    /// A root span, linked to the one whose `fields` came with a message.
    pub fn consumer_span(
        &self,
        fields: &HashMap<String, String>,
        name: String,
        attributes: Vec<KeyValue>,
    ) -> Context {
        let producer = TraceContextPropagator::new().extract(fields).span().span_context().clone();
        let builder =
            self.tracer.span_builder(name).with_kind(SpanKind::Consumer).with_attributes(attributes);
        let root = Context::new();
        root.with_span(
            builder.with_links(vec![Link::with_context(producer)]).start_with_context(&self.tracer, &root),
        )
    }

    pub fn log(&self, context: &Context, severity: Severity, body: String) {
        let mut record = self.logger.create_log_record();
        record.set_timestamp(SystemTime::now());
        record.set_severity_number(severity);
        record.set_severity_text(severity.name());
        record.set_body(body.into());
        let _current = context.clone().attach();
        self.logger.emit(record);
    }

    /// Blocks. A flush fails only when the supervisor has gone, and then nobody is left to tell.
    pub fn shut_down(&self) {
        let (traces, logs, metrics) = &self.providers;
        let _ = (traces.shutdown(), logs.shutdown(), metrics.shutdown());
    }
}

impl Failure {
    /// Sets the span's status, and returns the attribute that its metrics share.
    pub fn mark(&self, context: &Context) -> KeyValue {
        context.span().set_status(Status::error(self.message.clone()));
        KeyValue::new("error.type", self.kind)
    }

    pub fn ending(self, context: &Context) -> Self {
        context.span().set_attribute(self.mark(context));
        self
    }
}

pub fn seconds(meter: &Meter, name: &'static str) -> Histogram<f64> {
    meter.f64_histogram(name).with_unit("s").with_boundaries(BUCKETS.to_vec()).build()
}

pub fn fields(context: &Context) -> HashMap<String, String> {
    let mut fields = HashMap::new();
    TraceContextPropagator::new().inject_context(context, &mut fields);
    fields
}

pub fn inject(context: &Context) -> HeaderMap {
    HeaderMap::try_from(&fields(context)).expect("trace context fields are valid headers")
}

pub fn extract(headers: &HeaderMap) -> Context {
    let parent = headers.get(TRACEPARENT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    TraceContextPropagator::new().extract(&HashMap::from([(TRACEPARENT.to_owned(), parent.to_owned())]))
}

fn resource(launch: &Launch) -> Resource {
    let attributes = [
        KeyValue::new("service.namespace", "shop"),
        KeyValue::new("service.version", launch.version.clone()),
        KeyValue::new("service.instance.id", launch.instance.clone()),
        KeyValue::new("deployment.environment.name", ENVIRONMENT),
        KeyValue::new("host.name", launch.host.clone()),
    ];
    Resource::builder().with_service_name(launch.service.name()).with_attributes(attributes).build()
}

/// Linux only: elsewhere these two have no points.
fn observe_process(meter: &Meter) {
    meter
        .f64_observable_counter("process.cpu.time")
        .with_unit("s")
        .with_callback(|observer| {
            if let Some(seconds) = cpu_seconds() {
                observer.observe(seconds, &[]);
            }
        })
        .build();
    meter
        .i64_observable_up_down_counter("process.memory.usage")
        .with_unit("By")
        .with_callback(|observer| {
            if let Some(bytes) = resident_bytes() {
                observer.observe(bytes, &[]);
            }
        })
        .build();
}

fn cpu_seconds() -> Option<f64> {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // utime and stime, counted from the end of the program's name (proc_pid_stat(5)).
    let ticks = stat.rsplit(')').next()?.split_whitespace().skip(11).take(2);
    Some(ticks.map(|ticks| ticks.parse::<f64>().ok()).sum::<Option<f64>>()? / TICKS_A_SECOND)
}

fn resident_bytes() -> Option<i64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split("VmRSS:").nth(1)?.split_whitespace().next()?;
    Some(kibibytes.parse::<i64>().ok()? * 1024)
}
