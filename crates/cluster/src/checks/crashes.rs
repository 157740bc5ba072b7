//! Why a container keeps ending: the kernel, a probe, or its own first error.

use inquest_core::CauseKind;
use jiff::SignedDuration;

use super::{
    errors::follow,
    pods::{Case, restarted_lately},
    ports, probes,
};
use crate::{
    fault::{Certainty, Fault},
    logs::{Class, Complaint, LogLine, class, first_error},
    objects::{Container, ContainerStatus},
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
    let is_lasting = is_backing_off || case.pod.has_ended() || status.restart_count > START_UP_RESTARTS;
    let effect = if case.workload.is_job() {
        say!("{} fails", case.who())
    } else {
        say!("{} keeps crashing", case.who())
    };
    let error = error(case, container, status);
    // Beside another container, being ready proves nothing: whichever holds the port answers the probe.
    let may_lack_port = !status.ready || case.pod.spec.lasting_containers().count() > 1;
    let fault = if end.is_some_and(|end| end.reason == "OOMKilled") {
        let certainty =
            if status.ready && status.restart_count < 2 { Certainty::Likely } else { Certainty::Proven };
        out_of_memory(case, container, certainty)
    } else if let Some(fault) =
        ports::clash(case, container, &effect, error.as_ref()).filter(|_| may_lack_port)
    {
        fault
    } else if let Some(fault) = probes::killed(case, container, status) {
        fault
    } else {
        let fault = match &error {
            Some(error) => follow(case, container, &effect, error),
            None => silent(case, container, status, &effect),
        };
        let has_settled = status.ready && case.view.seconds_since(status.started_at()) >= SETTLED_SECONDS;
        // Only a plain mistake, such as a refused password, is sure to recur.
        let may_pass = !is_lasting && fault.certainty < Certainty::Proven && fault.object == case.workload.id;
        let most = match status.ready {
            _ if has_settled && (!is_lasting || case.age_seconds() < 15 * SETTLED_SECONDS) => return None,
            true if may_pass => return None,
            _ if may_pass || has_settled => Certainty::Lead,
            true => Certainty::Likely,
            false => Certainty::Proven,
        };
        // The kubelet backs off from the second crash on, so that alone does not show that it will go on.
        Fault { has_lasted: status.restart_count > START_UP_RESTARTS && !status.ready, ..fault.at_most(most) }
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

/// For a container whose logs show no error.
fn silent<'a>(
    case: Case<'_, 'a>,
    container: &Container,
    status: &ContainerStatus,
    effect: &Statement,
) -> Fault<'a> {
    let hook = case.event("FailedPostStartHook", "");
    let (certainty, why) = match (hook, status.last_end().and_then(|end| end.exit_code)) {
        (Some(event), _) => {
            (Certainty::Likely, say!("is killed, as its postStart hook fails: {}", case.id().event(event)))
        }
        // A program that a probe has stopped may end so too.
        (None, Some(0)) if container.liveness_probe.is_none() => (
            Certainty::Likely,
            say!("has a command that ends without an error, though it should keep running"),
        ),
        (None, Some(code)) => {
            let code = case.setting(container, "exitCode", code);
            (Certainty::Lead, say!("exits with code {}, and no error was found in its logs", code))
        }
        (None, None) => (Certainty::Lead, say!("ends, and no error was found in its logs")),
    };
    let headline = say!("{}: its container {} {}", effect, case.container(container), why);
    case.waiting_for_dependencies(case.fault(CauseKind::Restarts, certainty, headline))
}

/// The first real error of the run that ended, or else of all the container's lines.
pub fn error(case: Case, container: &Container, status: &ContainerStatus) -> Option<Complaint> {
    let (catalog, end, mut lines) = (case.view.catalog, status.last_end(), case.lines(container));
    if case.workload.database.is_some() {
        // The logins that a database refuses are its clients' mistakes.
        lines.retain(|line| class(&line.text, catalog) != Class::Credentials);
    }
    let since_start = lines.partition_point(|line| line.time < end.and_then(|end| end.started_at));
    let is_of_run = |line: &&LogLine| {
        line.time
            .zip(end.and_then(|end| end.finished_at))
            .is_some_and(|(time, end)| time.duration_since(end) <= CLOCK_SLACK)
    };
    let (since_start, farewell) = (&lines[since_start..], end.map(|end| end.message.lines()));
    let of_run = &since_start[..since_start.partition_point(is_of_run)];
    let farewell = Vec::from_iter(
        farewell.into_iter().flatten().map(|text| LogLine { text: text.to_owned(), ..LogLine::default() }),
    );
    // A line with no time of its own, as in a stack trace, is stamped when it is collected, which may be later.
    let first = first_error(of_run, catalog);
    let later = || first_error(since_start, catalog).filter(|error| error.class != Class::Other);
    (first.clone().filter(|error| error.class != Class::Other).or_else(later).or(first))
        .or_else(|| first_error(&lines, catalog))
        .or_else(|| first_error(&Vec::from_iter(&farewell), catalog))
}
