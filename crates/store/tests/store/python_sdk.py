"""Sends a span and two metrics to HOST:PORT with the official SDK, by gRPC and by HTTP."""

import sys

from grpc import Compression
from opentelemetry.exporter.otlp.proto.grpc import metric_exporter as grpc_metrics
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc_traces
from opentelemetry.exporter.otlp.proto.http import metric_exporter as http_metrics
from opentelemetry.exporter.otlp.proto.http import trace_exporter as http_traces
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricExporter, PeriodicExportingMetricReader
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation, View
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter
from opentelemetry.trace import StatusCode


def send(service: str, spans: SpanExporter, metrics: MetricExporter) -> None:
    resource = Resource.create({"service.name": service})
    tracers = TracerProvider(resource=resource)
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    with tracers.get_tracer("test").start_as_current_span("pay") as span:
        span.set_status(StatusCode.ERROR, "declined")
    tracers.shutdown()

    view = View(instrument_name="latency", aggregation=ExponentialBucketHistogramAggregation())
    meters = MeterProvider([PeriodicExportingMetricReader(metrics)], resource, views=[view])
    meters.get_meter("test").create_counter("orders").add(3)
    meters.get_meter("test").create_histogram("latency", "ms").record(12.5)
    meters.shutdown()


url = f"http://{sys.argv[1]}"
send(
    "grpc",
    grpc_traces.OTLPSpanExporter(url, compression=Compression.Gzip),
    grpc_metrics.OTLPMetricExporter(url),
)
send(
    "http",
    http_traces.OTLPSpanExporter(f"{url}/v1/traces"),
    http_metrics.OTLPMetricExporter(f"{url}/v1/metrics"),
)
