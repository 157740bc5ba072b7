//! Spans: a client's, a server's and sometimes an internal one for each call that was sampled.

use super::{
    Observer, Side,
    otlp::{Attributes, TRACES, append},
};
use crate::generate::{
    Scenario,
    failure::Failure,
    injection::{Change, Target},
    setup::Spans,
    simulation::{Call, Served},
    system::{Component, Role},
};

/// OTLP's numbers for the kinds of span.
const INTERNAL: u8 = 1;
const SERVER: u8 = 2;
const CLIENT: u8 = 3;
const PRODUCER: u8 = 4;
const CONSUMER: u8 = 5;
/// Share of a server span that passes before and after its handler runs.
const FRAMEWORK_SHARE: f64 = 0.002;

#[derive(Default)]
struct Span {
    process: usize,
    id: u64,
    parent: Option<u64>,
    /// A call whose client span this one is linked to.
    link: Option<usize>,
    name: String,
    kind: u8,
    start: f64,
    end: f64,
    attributes: Attributes,
    events: Vec<(&'static str, f64, Attributes)>,
    error: Option<String>,
}

pub fn write(observer: &Observer, detail: Spans) -> String {
    let Observer { scenario, history, .. } = observer;
    let mut records = vec![Vec::new(); history.processes.len()];
    for (index, call) in
        history.calls.iter().enumerate().filter(|(_, call)| history.requests[call.request].traced)
    {
        let client = client_span(observer, index, call, detail);
        let parent = client
            .as_ref()
            .map(|span| span.id)
            .or_else(|| call.parent.map(|parent| innermost_span(observer, parent)));
        let callee = &scenario.system.components[call.callee.component];
        let served = call.served.filter(|_| callee.role.is_instrumented());
        let server = served.map(|served| server_span(observer, index, served, parent));
        let internal = server
            .as_ref()
            .filter(|_| callee.traits.internal_spans)
            .map(|server| internal_span(observer, index, server));
        // A span is exported when it ends.
        for span in
            [client, server, internal].into_iter().flatten().filter(|span| span.end <= scenario.timeline.end)
        {
            records[span.process].push(span.record(observer, index, detail));
        }
    }
    let mut out = String::new();
    for (process, records) in records.iter().enumerate() {
        TRACES.write(&mut out, &observer.resource(process), records);
    }
    out
}

/// The span under which the call's own calls hang. A queue has none but the producer's.
fn innermost_span(observer: &Observer, call: usize) -> u64 {
    let callee = &observer.scenario.system.components[observer.history.calls[call].callee.component];
    let side = match callee.role {
        Role::Queue => Side::Client,
        _ if callee.traits.internal_spans => Side::Internal,
        _ => Side::Server,
    };
    observer.span_id(call, side)
}

fn client_span(observer: &Observer, index: usize, call: &Call, detail: Spans) -> Option<Span> {
    let (Scenario { system, setup, .. }, processes) = (observer.scenario, &observer.history.processes);
    let caller = &system.component_of(processes[call.caller?].instance).traits;
    let (callee, operation) = (&system.components[call.callee.component], system.operation(call.callee));
    if !caller.client_spans && callee.role.is_instrumented() {
        return None;
    }
    let key = |old, new| if setup.old_conventions { old } else { new };
    let mut attributes = Attributes::default();
    let address = observer.peer_name(call);
    if callee.role != Role::Queue {
        attributes
            .text(key("net.peer.name", "server.address"), &address)
            .whole(key("net.peer.port", "server.port"), callee.port());
    }
    let (verb, noun) = (operation.name.split(' ').next().unwrap_or_default(), operation.noun);
    let name = match callee.role {
        Role::Database => {
            let statement = match verb {
                "SELECT" => format!("SELECT * FROM {noun}s WHERE id = ?"),
                "INSERT" => format!("INSERT INTO {noun}s VALUES (?, ?)"),
                _ => format!("UPDATE {noun}s SET state = ? WHERE id = ?"),
            };
            attributes
                .text(key("db.system", "db.system.name"), "postgresql")
                .text(key("db.statement", "db.query.text"), &statement);
            format!("{verb} {noun}s")
        }
        Role::Cache => {
            attributes
                .text(key("db.system", "db.system.name"), "redis")
                .text(key("db.statement", "db.query.text"), "GET ?");
            verb.to_owned()
        }
        Role::Queue => {
            attributes.text("messaging.system", "kafka").text("messaging.destination.name", &callee.name);
            format!("{} publish", callee.name)
        }
        _ => {
            protocol(&mut attributes, callee, &operation.name, call.failure, setup.old_conventions);
            if callee.traits.grpc { operation.name.clone() } else { verb.to_owned() }
        }
    };
    Some(Span {
        process: call.caller?,
        id: observer.span_id(index, Side::Client),
        parent: Some(innermost_span(observer, call.parent?)),
        name: if detail == Spans::Bare && name == verb { format!("HTTP {verb}") } else { name },
        kind: if callee.role == Role::Queue { PRODUCER } else { CLIENT },
        start: call.sent,
        end: call.answered,
        attributes,
        error: call.failure.map(|failure| failure.message_from(callee, &address)),
        ..Span::default()
    })
}

fn server_span(observer: &Observer, index: usize, served: Served, parent: Option<u64>) -> Span {
    let (Scenario { system, setup, injections, .. }, history) = (observer.scenario, observer.history);
    let call = &history.calls[index];
    let (callee, operation) = (&system.components[call.callee.component], system.operation(call.callee));
    let mut span = Span {
        process: call.process,
        id: observer.span_id(index, Side::Server),
        parent,
        name: operation.name.clone(),
        kind: SERVER,
        start: served.start,
        end: served.end,
        ..Span::default()
    };
    if let Some(publish) = call.parent.filter(|_| callee.role == Role::Worker) {
        let queue = &system.components[history.calls[publish].callee.component].name;
        span.attributes.text("messaging.system", "kafka").text("messaging.destination.name", queue);
        (span.name, span.kind) = (format!("{queue} process"), CONSUMER);
        if system.span_links {
            (span.parent, span.link) = (None, Some(publish));
        }
    } else {
        protocol(&mut span.attributes, callee, &operation.name, served.failure, setup.old_conventions);
        if let Some((_, route)) = operation.name.split_once(' ') {
            span.attributes.text("http.route", route);
        }
    }
    let request = &history.requests[call.request];
    if call.parent.is_none() {
        span.attributes.text("tenant.id", &format!("org-{}", 100 + request.tenant));
    }
    for injection in injections {
        let Some(Change::Flag(flag)) = &injection.change else { continue };
        let is_here = injection.target == Target::Instance(history.processes[call.process].instance);
        if is_here && injection.operation.is_none_or(|only| only == call.callee.operation) {
            let variant = if injection.is_active(served.start) && request.luck < injection.share {
                "on"
            } else {
                "off"
            };
            let attributes =
                Attributes::of(&[("feature_flag.key", flag), ("feature_flag.result.variant", variant)]);
            span.events.push(("feature_flag.evaluation", served.start, attributes));
        }
    }
    if let Some(failure) = served.failure.filter(|failure| !failure.is_callers_mistake()) {
        let (kind, message) = failure.exception();
        span.error = Some(message.to_owned());
        if failure != Failure::Downstream || callee.traits.internal_spans {
            span.events.push((
                "exception",
                served.end,
                Attributes::of(&[("exception.type", kind), ("exception.message", message)]),
            ));
        }
    }
    span
}

fn internal_span(observer: &Observer, index: usize, server: &Span) -> Span {
    let margin = ((server.end - server.start) * FRAMEWORK_SHARE).min(1e-5);
    let (system, callee) = (&observer.scenario.system, observer.history.calls[index].callee);
    let noun = system.operation(callee).noun;
    Span {
        process: server.process,
        id: observer.span_id(index, Side::Internal),
        parent: Some(server.id),
        name: format!("{noun}.handle"),
        kind: if system.components[callee.component].traits.nests_server_spans { SERVER } else { INTERNAL },
        start: server.start + margin,
        end: server.end - margin,
        error: server.error.clone(),
        ..Span::default()
    }
}

fn protocol(
    attributes: &mut Attributes,
    callee: &Component,
    operation: &str,
    failure: Option<Failure>,
    old: bool,
) {
    if callee.traits.grpc {
        let (service, method) = operation.split_once('/').unwrap_or_default();
        attributes.text("rpc.system", "grpc").text("rpc.service", service).text("rpc.method", method);
        attributes.whole("rpc.grpc.status_code", failure.map_or(0, Failure::grpc_status));
        return;
    }
    attributes.text(
        if old { "http.method" } else { "http.request.method" },
        operation.split(' ').next().unwrap_or_default(),
    );
    if let Some(status) = failure.map_or(Some(200), Failure::http_status) {
        attributes.whole(if old { "http.status_code" } else { "http.response.status_code" }, status);
    }
}

impl Span {
    fn record(&self, observer: &Observer, call: usize, detail: Spans) -> String {
        let Self { id, name, kind, attributes, .. } = self;
        let timeline = &observer.scenario.timeline;
        let (trace, start, end) =
            (observer.trace_id(call), timeline.nanos(self.start), timeline.nanos(self.end));
        let mut out = String::with_capacity(640);
        append!(out, r#"{{"traceId":"{trace:032x}","spanId":"{id:016x}","name":"{name}","#);
        append!(out, r#""startTimeUnixNano":"{start}","endTimeUnixNano":"{end}""#);
        if let Some(parent) = self.parent {
            append!(out, r#","parentSpanId":"{parent:016x}""#);
        }
        if detail == Spans::Bare {
            return out + "}";
        }
        append!(out, r#","kind":{kind},{attributes}"#);
        if let Some(link) = self.link {
            let (trace, span) = (observer.trace_id(link), observer.span_id(link, Side::Client));
            append!(out, r#","links":[{{"traceId":"{trace:032x}","spanId":"{span:016x}"}}]"#);
        }
        if !self.events.is_empty() {
            let event = |(name, time, attributes): &(_, f64, Attributes)| {
                format!(r#"{{"name":"{name}","timeUnixNano":"{}",{attributes}}}"#, timeline.nanos(*time))
            };
            append!(out, r#","events":[{}]"#, self.events.iter().map(event).collect::<Vec<_>>().join(","));
        }
        if let Some(message) = &self.error {
            append!(out, r#","status":{{"code":2,"message":"{message}"}}"#);
        }
        out + "}"
    }
}
