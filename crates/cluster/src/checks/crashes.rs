//! Why a container keeps ending: the kernel, a probe, or its own first error.

use inquest_core::CauseKind;
use jiff::SignedDuration;

use super::{
    errors::follow,
    pods::{Case, restarted_lately},
    probes,
};
use crate::{
    fault::{Certainty, Fault},
    logs::{Class, Complaint, LogLine, first_error},
    objects::{Container, ContainerPort, ContainerStatus},
    statement::{Statement, say},
};

/// A run's last lines may be stamped a moment after the time that the kubelet gives.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(2);
/// Many programs end once or twice while what they need is starting too.
const START_UP_RESTARTS: u32 = 2;
/// A container that has been ready for this long since its last crash has probably got over it.
const SETTLED_SECONDS: i64 = 60;

pub fn check<'a>(
    case: Case<'_, 'a>,
    container: &'a Container,
    status: &'a ContainerStatus,
) -> Option<Fault<'a>> {
    let is_main =
        case.pod.spec.lasting_containers().any(|its| its.name == container.name) && !case.workload.is_job();
    let is_done = !is_main && status.last_end().is_some_and(|end| end.exit_code == Some(0));
    let is_backing_off = status.waiting_reason() == "CrashLoopBackOff";
    let is_down = is_backing_off || status.state.terminated.is_some();
    if is_done || !is_down && !restarted_lately(case.view, status) {
        return None;
    }
    let end = status.last_end();
    let fault = if end.is_some_and(|end| end.reason == "OOMKilled") {
        let certainty =
            if status.ready && status.restart_count < 2 { Certainty::Likely } else { Certainty::Proven };
        out_of_memory(case, container, certainty)
    } else if let Some(fault) = probes::killed(case, container, status) {
        fault
    } else {
        let has_settled = status.ready && case.view.seconds_since(status.started_at()) >= SETTLED_SECONDS;
        let is_lasting = is_backing_off || case.pod.has_ended() || status.restart_count > START_UP_RESTARTS;
        let fault = crashed(case, container, status);
        // Only a plain mistake, such as a refused password, is sure to recur.
        let may_pass = !is_lasting && fault.certainty < Certainty::Proven && fault.object == case.workload.id;
        let most = match status.ready {
            _ if has_settled && (!is_lasting || case.age_seconds() < 15 * SETTLED_SECONDS) => return None,
            true if may_pass => return None,
            _ if may_pass || has_settled => Certainty::Lead,
            true => Certainty::Likely,
            false => Certainty::Proven,
        };
        Fault { certainty: fault.certainty.min(most), ..fault }
    };
    let restarts = say!(
        "the restart count of the container {} in {} is {}",
        case.container(container),
        case.id().titled(),
        case.id().plain("restartCount", status.restart_count)
    );
    let name = format!("--container={}", container.name);
    let options =
        if status.restart_count > 0 { vec![name.as_str(), "--previous"] } else { vec![name.as_str()] };
    let fault = fault.proof((status.restart_count > 0).then_some(restarts));
    Some(fault.step("Read the logs of the run that ended.", case.id().kubectl("logs", &options)))
}

pub fn out_of_memory<'a>(case: Case<'_, 'a>, container: &Container, certainty: Certainty) -> Fault<'a> {
    let why = match container.resources.limits.get("memory") {
        Some(limit) => say!(
            "needs more than its memory limit of {}",
            case.setting(container, "resources.limits.memory", limit)
        ),
        None => say!("has no memory limit, so its node ran out of memory"),
    };
    let headline = say!("{} is OOMKilled: its container {} {}", case.who(), case.container(container), why);
    case.edit(
        case.fault(CauseKind::Saturation, certainty, headline),
        "Raise the memory limit, or find what uses the memory.",
    )
}

fn crashed<'a>(case: Case<'_, 'a>, container: &'a Container, status: &'a ContainerStatus) -> Fault<'a> {
    let effect = if case.workload.is_job() {
        say!("{} fails", case.who())
    } else {
        say!("{} keeps crashing", case.who())
    };
    let error = error(case, container, status);
    if let Some(fault) = port_clash(case, &effect, error.as_ref()) {
        return fault;
    }
    if let Some(error) = error {
        return follow(case, container, &effect, &error);
    }
    let why = match status.last_end().and_then(|end| end.exit_code) {
        Some(0) => say!("ends without an error, though it should keep running"),
        Some(code) => say!(
            "exits with code {}, and no error was found in its logs",
            case.setting(container, "exitCode", code)
        ),
        None => say!("ends, and no error was found in its logs"),
    };
    let fault = case.fault(
        CauseKind::Restarts,
        Certainty::Lead,
        say!("{}: its container {} {}", effect, case.container(container), why),
    );
    case.waiting_for_dependencies(fault)
}

/// The first real error of the run that ended, or else of all the container's lines.
pub fn error<'a>(case: Case<'_, 'a>, container: &Container, status: &ContainerStatus) -> Option<Complaint> {
    let is = |given: &str, wanted: &str| given.is_empty() || given == wanted;
    let is_its = |line: &&LogLine| is(&line.pod, case.id().name) && is(&line.container, &container.name);
    let lines: Vec<_> = case.view.lines(case.workload.id).iter().copied().filter(is_its).collect();
    let is_of_run = |line: &&LogLine| {
        let times = status.last_end().and_then(|end| Some((end.started_at?, line.time?, end.finished_at?)));
        times.is_some_and(|(start, time, end)| start <= time && time.duration_since(end) <= CLOCK_SLACK)
    };
    let of_run: Vec<_> = lines.iter().copied().filter(is_of_run).collect();
    let farewell = status.last_end().map(|end| LogLine { text: end.message.clone(), ..LogLine::default() });
    [of_run, lines, farewell.iter().collect()].iter().find_map(|lines| first_error(lines, case.view.catalog))
}

/// The containers of a pod share one network, so only one of them can listen on a port.
fn port_clash<'a>(case: Case<'_, 'a>, effect: &Statement, error: Option<&Complaint>) -> Option<Fault<'a>> {
    let ports: Vec<_> = case
        .pod
        .spec
        .lasting_containers()
        .flat_map(|its| its.ports.iter().map(move |port| (its, port)))
        .collect();
    let shared = ports.iter().enumerate().find_map(|(index, (first, port))| {
        let is_same =
            |its: &ContainerPort| (its.container_port, its.protocol) == (port.container_port, port.protocol);
        let (second, _) =
            ports[index..].iter().find(|(other, its)| other.name != first.name && is_same(its))?;
        Some((*first, *second, port.container_port))
    });
    let line = error
        .filter(|error| error.class == Class::PortInUse)
        .map(|error| case.id().message("log", &error.text));
    let why = match (shared, &line) {
        (Some((first, second, port)), _) => {
            let port = case.setting(first, "ports.containerPort", port);
            say!(
                "its containers {} and {} both listen on port {}",
                case.container(first),
                case.container(second),
                port
            )
        }
        (None, Some(line)) if case.pod.spec.lasting_containers().count() > 1 => {
            let names =
                Statement::join("{}, {}", case.pod.spec.lasting_containers().map(|its| case.container(its)));
            say!("another of its containers ({}) already uses the port: {}", names, line)
        }
        (None, Some(line)) => say!("the port is already in use: {}", line),
        (None, None) => return None,
    };
    let fault =
        case.fault(CauseKind::Restarts, Certainty::Proven, say!("{} on a port conflict: {}", effect, why));
    let logged = line.filter(|_| shared.is_some()).map(|line| say!("{} logs {}", case.id().titled(), line));
    Some(case.edit(fault.proof(logged), "Give each container, sidecars included, a port of its own."))
}
