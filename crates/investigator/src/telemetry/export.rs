//! Where our own telemetry goes: to the endpoint in `OTEL_*`, or else to the embedded store.

use std::{env, time::Duration};

use inquest_core::OWN_SERVICE;
use opentelemetry::{
    KeyValue, global,
    trace::{Tracer, TracerProvider},
};
use opentelemetry_otlp::{
    ExporterBuildError, MetricExporter, SpanExporter, WithExportConfig, WithHttpConfig,
};
use opentelemetry_sdk::{Resource, metrics::SdkMeterProvider, trace::SdkTracerProvider};

const TIMEOUT: Duration = Duration::from_secs(5);

/// The embedded store's listener.
pub struct Target {
    /// Such as `http://127.0.0.1:7117`.
    pub url: String,
    pub token: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("Inquest's own telemetry cannot be exported: {0}")]
pub struct ExportError(String);

#[derive(Default)]
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
}

impl Telemetry {
    /// Sets the global providers. With nowhere to send to, it sets none and costs nothing.
    pub fn start(embedded: Option<Target>) -> Result<Self, ExportError> {
        let mut telemetry = Self::default();
        if let Some(exporter) = aim(SpanExporter::builder().with_http(), "traces", embedded.as_ref())? {
            let provider =
                SdkTracerProvider::builder().with_resource(resource()).with_batch_exporter(exporter.build()?);
            global::set_tracer_provider(telemetry.traces.insert(provider.build()).clone());
        }
        if let Some(exporter) = aim(MetricExporter::builder().with_http(), "metrics", embedded.as_ref())? {
            let provider = SdkMeterProvider::builder()
                .with_resource(resource())
                .with_periodic_exporter(exporter.build()?);
            global::set_meter_provider(telemetry.metrics.insert(provider.build()).clone());
        }
        Ok(telemetry)
    }

    /// Sends what is left, and stops. The embedded store must still be listening.
    pub async fn flush(self) {
        let traces = self.traces.map(|provider| tokio::task::spawn_blocking(move || provider.shutdown()));
        let metrics = self.metrics.map(|provider| tokio::task::spawn_blocking(move || provider.shutdown()));
        for stopping in traces.into_iter().chain(metrics) {
            if let Ok(Err(error)) = stopping.await {
                tracing::warn!("some of Inquest's own telemetry was not sent: {error}");
            }
        }
    }
}

/// Sends one span to the endpoint in `OTEL_*`. Nothing, where there is none.
pub async fn probe() -> Option<Result<String, String>> {
    let exporter = aim(SpanExporter::builder().with_http(), "traces", None).ok()??;
    let sent = tokio::task::spawn_blocking(|| {
        let exporter = exporter.build().map_err(|error| error.to_string())?;
        let provider =
            SdkTracerProvider::builder().with_resource(resource()).with_batch_exporter(exporter).build();
        drop(provider.tracer(OWN_SERVICE).start("doctor"));
        provider
            .force_flush()
            .map_err(|error| format!("check OTEL_EXPORTER_OTLP_ENDPOINT (OTLP over HTTP): {error}"))
    });
    Some(sent.await.ok()?.map(|()| "a span was accepted".into()))
}

fn aim<B: WithExportConfig + WithHttpConfig>(
    exporter: B,
    signal: &str,
    embedded: Option<&Target>,
) -> Result<Option<B>, ExportError> {
    let read = |name: &str| env::var(name.to_uppercase()).unwrap_or_default().trim().to_lowercase();
    if read("OTEL_SDK_DISABLED") == "true" || read(&format!("OTEL_{signal}_EXPORTER")) == "none" {
        return Ok(None);
    }
    if !(read("OTEL_EXPORTER_OTLP_ENDPOINT") + &read(&format!("OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")))
        .is_empty()
    {
        return Ok(Some(exporter));
    }
    let Some(Target { url, token }) = embedded else { return Ok(None) };
    // Our own listener needs no proxy and no certificates. A blocking client cannot be built on a runtime's thread.
    let client = std::thread::spawn(|| {
        reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).timeout(TIMEOUT).build()
    });
    let client = client
        .join()
        .expect("building a client does not panic")
        .map_err(|error| ExportError(error.to_string()))?;
    let headers = token.iter().map(|token| ("authorization".to_owned(), format!("Bearer {token}"))).collect();
    Ok(Some(
        exporter.with_endpoint(format!("{url}/v1/{signal}")).with_headers(headers).with_http_client(client),
    ))
}

/// The service's name is fixed, since it is how other investigations leave us out.
fn resource() -> Resource {
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    Resource::builder().with_service_name(OWN_SERVICE).with_attribute(version).build()
}

impl From<ExporterBuildError> for ExportError {
    fn from(error: ExporterBuildError) -> Self {
        Self(error.to_string())
    }
}
