//! Request metrics that are counted where they happen: cumulative counters and histograms.

use super::{Exporter, writer::Writer};
use crate::generate::{
    Scenario,
    failure::Failure,
    setup::Setup,
    simulation::{Call, Timing},
    system::{Component, Endpoint, Role},
    telemetry::{Observer, otlp::Attributes},
};

/// The name, the unit and the status label.
pub fn sdk_server_histogram(
    component: &Component,
    setup: &Setup,
) -> (&'static str, &'static str, &'static str) {
    match (component.role, component.traits.grpc, setup.old_conventions) {
        (Role::Worker, ..) => ("messaging.process.duration", "s", "error.type"),
        (_, true, _) => ("rpc.server.duration", "ms", "rpc.grpc.status_code"),
        (_, false, true) => ("http.server.duration", "ms", "http.status_code"),
        (_, false, false) => ("http.server.request.duration", "s", "http.response.status_code"),
    }
}

pub fn sdk(observer: &Observer, writer: &mut Writer) {
    let Scenario { system, setup, .. } = observer.scenario;
    for ((process, endpoint, status), timings) in observer.group(|call| served(observer, call)) {
        let component = &system.components[endpoint.component];
        let (name, unit, key) = sdk_server_histogram(component, setup);
        let operation = &system.operation(endpoint).name;
        let mut labels = match operation.split_once(' ') {
            Some((_, route)) => Attributes::of(&[("http.route", route)]),
            None if component.traits.grpc => Attributes::of(&[("rpc.method", operation)]),
            None => Attributes::default(),
        };
        label_outcome(&mut labels, component, key, status);
        let steps = open(observer, writer, process, observer.resource(process));
        writer.histogram((name, unit), &labels, &steps, &timings);
    }
    let made = |call: &Call| {
        Some((
            (call.caller.filter(|_| setup.edges)?, call.callee.component, outcome(call.failure)),
            call.by_caller(),
        ))
    };
    for ((process, callee, status), timings) in observer.group(made) {
        let callee = &system.components[callee];
        let mut labels = Attributes::of(&[("server.address", &callee.name)]);
        let (metric, key) = match callee.role {
            Role::Queue => continue,
            Role::Database | Role::Cache => {
                labels
                    .text("db.system.name", if callee.role == Role::Cache { "redis" } else { "postgresql" });
                (("db.client.operation.duration", "s"), "error.type")
            }
            _ if callee.traits.grpc => (("rpc.client.duration", "ms"), "rpc.grpc.status_code"),
            _ if setup.old_conventions => (("http.client.duration", "ms"), "http.status_code"),
            _ => (("http.client.request.duration", "s"), "http.response.status_code"),
        };
        label_outcome(&mut labels, callee, key, status);
        let steps = open(observer, writer, process, observer.resource(process));
        writer.histogram(metric, &labels, &steps, &timings);
    }
}

pub fn prometheus(observer: &Observer, writer: &mut Writer) {
    let Observer { scenario: Scenario { system, .. }, history, .. } = observer;
    let target = |process: usize| {
        let instance = history.processes[process].instance;
        Exporter::instance(system.component_of(instance), instance).resource()
    };
    let by_code = |call: &Call| {
        served(observer, call)
            .map(|((process, endpoint, status), timing)| ((process, endpoint, http_code(status)), timing))
    };
    for ((process, endpoint, code), timings) in observer.group(by_code) {
        let labels =
            Attributes::of(&[("handler", &system.operation(endpoint).name), ("code", &code.to_string())]);
        let steps = open(observer, writer, process, target(process));
        writer.count(("http_requests_total", ""), &labels, &steps, &timings);
    }
    for (process, timings) in
        observer.group(|call| served(observer, call).map(|((process, ..), timing)| (process, timing)))
    {
        let steps = open(observer, writer, process, target(process));
        writer.histogram(("http_request_duration_seconds", ""), &Attributes::default(), &steps, &timings);
    }
}

pub fn mesh(observer: &Observer, writer: &mut Writer) {
    let Observer { scenario: Scenario { system, timeline, .. }, history, .. } = observer;
    let edge = |call: &Call| {
        let caller =
            call.caller.map(|process| system.instances[history.processes[process].instance].component);
        let is_meshed = matches!(system.components[call.callee.component].role, Role::Service | Role::Proxy);
        is_meshed.then(|| ((caller, call.callee.component, http_code(call.failure)), call.by_caller()))
    };
    let steps: Vec<_> = (0..timeline.steps()).collect();
    for ((caller, callee, code), timings) in observer.group(edge) {
        let labels = Attributes::of(&[
            ("reporter", "source"),
            (
                "source_workload",
                caller.map_or("istio-ingressgateway", |caller| &system.components[caller].name),
            ),
            ("destination_workload", &system.components[callee].name),
            ("destination_workload_namespace", observer.namespace(callee)),
            ("response_code", &code.to_string()),
        ]);
        writer.resource(
            Exporter::sidecar(
                caller.map_or(system.instances.len(), |caller| system.components[caller].instances.start),
            )
            .resource(),
            0.0,
        );
        writer.count(("istio_requests_total", ""), &labels, &steps, &timings);
        writer.histogram(("istio_request_duration_milliseconds", ""), &labels, &steps, &timings);
    }
}

pub fn from_spans(observer: &Observer, writer: &mut Writer) {
    let Scenario { system, timeline, .. } = observer.scenario;
    let steps: Vec<_> = (0..timeline.steps()).collect();
    let by_status = |call: &Call| {
        served(observer, call).map(|((_, endpoint, _), timing)| ((endpoint, timing.failed()), timing))
    };
    for ((endpoint, failed), timings) in observer.group(by_status) {
        let labels = Attributes::of(&[
            ("span.name", &system.operation(endpoint).name),
            ("span.kind", "SPAN_KIND_SERVER"),
            ("status.code", if failed { "STATUS_CODE_ERROR" } else { "STATUS_CODE_UNSET" }),
        ]);
        writer
            .resource(Attributes::of(&[("service.name", &system.components[endpoint.component].name)]), 0.0);
        writer.count(("traces.span.metrics.calls", ""), &labels, &steps, &timings);
        writer.histogram(("traces.span.metrics.duration", "ms"), &labels, &steps, &timings);
    }
}

/// A process, an endpoint and an outcome.
type Series = (usize, Endpoint, Option<Failure>);

fn served(observer: &Observer, call: &Call) -> Option<(Series, Timing)> {
    let timing = call
        .by_callee()
        .filter(|_| observer.scenario.system.components[call.callee.component].role.is_instrumented())?;
    Some(((call.process, call.callee, outcome(timing.failure)), timing))
}

/// One failure stands for all that have its status, so that they make one series.
fn outcome(failure: Option<Failure>) -> Option<Failure> {
    failure.map(|failure| match (failure.http_status(), failure) {
        (Some(500), _) => Failure::Downstream,
        (_, Failure::Timeout) => Failure::Timeout,
        (Some(503) | None, _) => Failure::Unavailable,
        (Some(_), _) => failure,
    })
}

/// As a proxy reports it.
fn http_code(failure: Option<Failure>) -> u16 {
    outcome(failure).map_or(200, |failure| failure.http_status().unwrap_or(504))
}

fn label_outcome(labels: &mut Attributes, callee: &Component, key: &str, failure: Option<Failure>) {
    let status = if callee.traits.grpc {
        Some(failure.map_or(0, Failure::grpc_status))
    } else {
        failure.map_or(Some(200), Failure::http_status)
    };
    match (status.filter(|_| key != "error.type"), failure) {
        (Some(status), _) => labels.whole(key, status),
        (None, Some(failure)) => labels.text("error.type", failure.exception().0),
        (None, None) => labels,
    };
}

/// Begins a process's series, and returns the steps at which it reports.
fn open(observer: &Observer, writer: &mut Writer, process: usize, resource: Attributes) -> Vec<usize> {
    writer.resource(resource, observer.history.processes[process].started.max(0.0));
    observer.life(process).map(|(step, _)| step).collect()
}
