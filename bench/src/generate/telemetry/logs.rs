//! Log lines: those of requests, of processes that start, and the errors that are always there.

use super::{
    Observer, Side,
    otlp::{LOGS, append},
};
use crate::generate::{
    Scenario,
    failure::Failure,
    random::Random,
    simulation::{Call, Note},
    system::Role,
};

/// OTLP's severity numbers.
const INFO: u8 = 9;
const WARN: u8 = 13;
const ERROR: u8 = 17;
/// Lines of one kind of noise, at most.
const MAX_NOISE: f64 = 300.0;
const NOISE: [&str; 6] = [
    "failed to export metrics: context deadline exceeded",
    "could not refresh configuration, using the cached copy",
    "client closed the connection before the response was sent",
    "token validation failed: token is expired",
    "heartbeat to the registry was not acknowledged",
    "unknown locale, falling back to the default",
];

struct Logs<'a> {
    observer: &'a Observer<'a>,
    /// By process.
    records: Vec<Vec<String>>,
}

pub fn write(observer: &Observer, random: &mut Random) -> String {
    let history = observer.history;
    let mut logs = Logs { observer, records: vec![Vec::new(); history.processes.len()] };
    for (index, call) in history.calls.iter().enumerate() {
        logs.by_caller(call);
        logs.by_callee(index, call);
    }
    logs.of_processes();
    logs.noise(random);
    let mut out = String::new();
    for (process, records) in logs.records.iter().enumerate() {
        LOGS.write(&mut out, &observer.resource(process), records);
    }
    out
}

impl Logs<'_> {
    fn by_caller(&mut self, call: &Call) {
        let (system, history) = (&self.observer.scenario.system, self.observer.history);
        let (Some(caller), Some(failure)) =
            (call.caller, call.failure.filter(|each| *each != Failure::Invalid))
        else {
            return;
        };
        let callee = &system.components[call.callee.component];
        let severity = system.component_of(history.processes[caller].instance).traits.failure_severity;
        let peer = self.observer.peer_name(call);
        let body = format!("call to {peer} failed: {}", failure.message_from(callee, &peer));
        self.add(caller, call.answered, severity, call.parent, &body);
    }

    fn by_callee(&mut self, index: usize, call: &Call) {
        let Observer { scenario: Scenario { system, setup, .. }, history, .. } = self.observer;
        let Some(served) = call.served else { return };
        let (callee, operation) = (&system.components[call.callee.component], system.operation(call.callee));
        if !callee.role.is_instrumented() {
            if let Some(failure) = served.failure.filter(|_| callee.role == Role::Database && setup.exporters)
            {
                self.add(call.process, served.end, ERROR, None, &failure.message_from(callee, &callee.name));
            }
            return;
        }
        // Routine lines are thinned as traces are, to keep a case small.
        let is_kept = history.requests[call.request].traced
            && (setup.spans.is_some() || call.request.is_multiple_of(10));
        let lines = if is_kept { callee.traits.info_lines } else { 0 };
        let (name, noun, id) = (&operation.name, operation.noun, 10_000 + call.request);
        if lines > 1 {
            self.add(
                call.process,
                served.start,
                INFO,
                Some(index),
                &format!("received {name} for {noun} {id}"),
            );
        }
        let (severity, body) = match (served.failure, served.note) {
            (Some(Failure::Invalid), _) => (WARN, format!("{noun} {id} was not found")),
            (Some(failure), _) => {
                let (kind, message) = failure.exception();
                (callee.traits.failure_severity, format!("{name} failed: {kind}: {message}"))
            }
            (_, Some(Note::ReturnedEarly { logged: true })) => {
                (ERROR, format!("unexpected exception for {noun} {id}, ignoring"))
            }
            _ if lines == 0 => return,
            (_, Some(Note::ReturnedEarly { logged: false })) => return,
            (_, Some(Note::SkippedSteps)) => (INFO, format!("nothing to do for {noun} {id}")),
            _ => (INFO, format!("{noun} {id} done in {:.0} ms", (served.end - served.start) * 1000.0)),
        };
        self.add(call.process, served.end, severity, Some(index), &body);
    }

    fn of_processes(&mut self) {
        let Observer { scenario, history, .. } = self.observer;
        for (index, process) in history.processes.iter().enumerate() {
            let port = scenario.system.component_of(process.instance).port();
            self.add(index, process.started, INFO, None, &format!("started, listening on port {port}"));
        }
    }

    fn noise(&mut self, random: &mut Random) {
        let Observer { scenario: Scenario { system, timeline, .. }, history, .. } = self.observer;
        for (instance, placed) in system.instances.iter().enumerate() {
            let component = &system.components[placed.component];
            let rate = component.traits.log_noise.min(MAX_NOISE / (timeline.end - timeline.traced_from));
            let mut time = timeline.traced_from + random.exponential(1.0 / rate);
            while component.role.is_instrumented() && time < timeline.end {
                // Errors of this sort come in bursts, and now and then a rare one appears.
                let body = if random.chance(0.95) {
                    NOISE[placed.component % NOISE.len()]
                } else {
                    random.pick(&NOISE)
                };
                if let Some(usage) =
                    history.usage[instance].get(timeline.step_at(time)).filter(|usage| usage.up)
                {
                    self.add(
                        usage.process,
                        time,
                        if placed.component % 3 == 0 { WARN } else { ERROR },
                        None,
                        body,
                    );
                }
                time += random.exponential(1.0 / rate) * random.weighted(&[(1.0, 0.05), (1.0, 2.0)]);
            }
        }
    }

    /// A severity of zero is a program that does not log this.
    fn add(&mut self, process: usize, time: f64, severity: u8, call: Option<usize>, body: &str) {
        let Scenario { timeline, setup, .. } = self.observer.scenario;
        let level = match severity {
            INFO => "INFO",
            WARN => "WARN",
            ERROR => "ERROR",
            _ => return,
        };
        if time < timeline.traced_from || time > timeline.end {
            return;
        }
        let nanos = timeline.nanos(time);
        let mut record = format!(
            r#"{{"timeUnixNano":"{nanos}","severityNumber":{severity},"severityText":"{level}","body":{{"stringValue":"{body}"}}"#
        );
        if let Some(call) = call.filter(|_| setup.spans.is_some()) {
            let (trace, span) = (self.observer.trace_id(call), self.observer.span_id(call, Side::Server));
            append!(record, r#","traceId":"{trace:032x}","spanId":"{span:016x}""#);
        }
        self.records[process].push(record + "}");
    }
}
