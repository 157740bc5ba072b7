//! Probes that fail. A failing probe is the mechanism only if it asks the wrong thing, or asks too soon.

mod mistakes;

use inquest_core::CauseKind;

use super::{
    crashes, errors,
    pods::{Case, STARTING_SECONDS},
};
use crate::{
    fault::{Certainty, Fault},
    logs::{Class, Complaint, LogLine},
    objects::{Container, ContainerStatus, Event, Kind, Probe},
    statement::{Statement, say},
};

/// SIGKILL and SIGTERM, as a shell reports them.
const KILLED: [i64; 2] = [137, 143];
/// Few programs start as fast as this every time. The API's defaults allow 30 s.
const HASTY_SECONDS: u32 = 10;
/// A program with no startup probe may take this long to become ready for the first time.
const SLOW_START_SECONDS: i64 = 300;

#[derive(Clone, Copy)]
enum Role {
    Startup,
    Liveness,
    Readiness,
}

/// One probe of one container, and its latest failure.
struct Failing<'v, 'a> {
    case: Case<'v, 'a>,
    container: &'a Container,
    role: Role,
    probe: &'a Probe,
    event: Option<&'a Event>,
}

/// For a container that has been restarted.
pub fn killed<'a>(
    case: Case<'_, 'a>,
    container: &'a Container,
    status: &'a ContainerStatus,
) -> Option<Fault<'a>> {
    let code = status.last_end().and_then(|end| end.exit_code);
    let (failing, kills) = [Role::Startup, Role::Liveness].into_iter().find_map(|role| {
        let failing = Failing::of(case, container, role)?;
        let kill = case.event("Killing", &format!("{} failed {} probe", container.name, role.word()));
        let was_signalled = code.is_some_and(|code| KILLED.contains(&code));
        // Events expire, and a program may answer the signal with any code.
        let is_killed =
            kill.is_some() || was_signalled && (failing.event.is_some() || failing.wrong_port().is_some());
        is_killed.then(|| (failing, kill.map_or(status.restart_count, Event::times)))
    })?;
    let effect = say!("{} keeps being restarted", case.who());
    if let Some(why) = failing.mistake() {
        return Some(failing.fault(CauseKind::Restarts, Certainty::Proven, &effect, why));
    }
    if let Some(why) = failing.listens_elsewhere().filter(|_| kills > 1 && !failing.is_hasty()) {
        return Some(failing.fault(CauseKind::Restarts, Certainty::Likely, &effect, why));
    }
    if let Some(fault) = failing.blocked(status, &effect).filter(|fault| fault.certainty > Certainty::Lead) {
        return Some(fault);
    }
    let (probe, allowed, is_hasty) = (failing.probe, failing.probe.allowed_seconds(), failing.is_hasty());
    let lived =
        status.last_end().and_then(|end| Some(end.finished_at?.duration_since(end.started_at?).as_secs()));
    let never_started = lived.is_none_or(|lived| lived <= i64::from(allowed) + STARTING_SECONDS);
    let is_first = kills < 2 && status.restart_count < 2;
    let certainty = match status.ready {
        false if is_first && is_hasty => Certainty::Likely,
        false if is_first => Certainty::Lead,
        true if is_first => return None,
        false if is_hasty => Certainty::Proven,
        true if !is_hasty && never_started => return None,
        true if !is_hasty => Certainty::Lead,
        _ => Certainty::Likely,
    };
    let why = if never_started || is_hasty {
        say!(
            "fires too early and kills it before it has started: its timing is initialDelaySeconds {}, periodSeconds {} and failureThreshold {}",
            failing.setting("initialDelaySeconds", probe.initial_delay_seconds),
            failing.setting("periodSeconds", probe.period_seconds.unwrap_or(10)),
            failing.setting("failureThreshold", probe.failure_threshold.unwrap_or(3))
        )
    } else {
        say!(
            "stops getting an answer within timeoutSeconds {}",
            failing.setting("timeoutSeconds", probe.timeout_seconds.unwrap_or(1))
        )
    };
    Some(case.waiting_for_dependencies(failing.fault(CauseKind::Restarts, certainty, &effect, why)))
}

/// For a container that runs and is not ready.
pub fn not_ready<'a>(
    case: Case<'_, 'a>,
    container: &'a Container,
    status: &'a ContainerStatus,
) -> Option<Fault<'a>> {
    let running = status.state.running.as_ref().filter(|_| !status.ready)?;
    let roles =
        [Role::Readiness, Role::Startup].into_iter().filter_map(|role| Failing::of(case, container, role));
    let Some(failing) = roles.min_by_key(|failing| failing.event.is_none()) else {
        return stuck_init(case, container, status);
    };
    let grace = container.startup_probe.as_ref().map_or(0, |probe| probe.allowed_seconds());
    let failing_for =
        case.view.seconds_since(running.started_at) - i64::from(failing.probe.initial_delay_seconds);
    let effect = say!("{} is not ready", case.who());
    if let Some(why) = failing.mistake() {
        // A program may answer wrongly while it starts. One that was given time to start has less excuse.
        let has_had_time =
            case.view.seconds_since(running.started_at) >= STARTING_SECONDS && failing.event.is_some();
        let certainty = match failing_for >= STARTING_SECONDS / 2 {
            true => Certainty::Proven,
            false if has_had_time => Certainty::Likely,
            false => return None,
        };
        return Some(failing.fault(CauseKind::Down, certainty, &effect, why));
    }
    if failing_for < STARTING_SECONDS {
        return None;
    }
    if let Some(fault) = failing.blocked(status, &effect) {
        return Some(fault);
    }
    if let Some(why) = failing.listens_elsewhere().filter(|_| failing_for >= 2 * STARTING_SECONDS) {
        return Some(failing.fault(CauseKind::Down, Certainty::Likely, &effect, why));
    }
    if failing_for < SLOW_START_SECONDS.max(grace.into()) {
        return None;
    }
    let why = failing.event.map_or(say!("fails"), |event| say!("fails with {}", case.id().event(event)));
    Some(
        case.waiting_for_dependencies(
            failing.fault(CauseKind::Down, Certainty::Lead, &effect, why).lasting(),
        ),
    )
}

/// An init container that never ends is usually waiting for something else.
fn stuck_init<'a>(
    case: Case<'_, 'a>,
    container: &'a Container,
    status: &'a ContainerStatus,
) -> Option<Fault<'a>> {
    let is_init = case.pod.spec.lasting_containers().all(|its| its.name != container.name);
    if !is_init || case.view.seconds_since(status.started_at()) < SLOW_START_SECONDS {
        return None;
    }
    let effect = say!("{} is stuck in its init container {}", case.who(), case.container(container));
    Some(match crashes::error(case, container, status) {
        Some(error) => errors::follow(case, container, &effect, &error),
        None => case.waiting_for_dependencies(case.fault(CauseKind::Down, Certainty::Lead, effect).lasting()),
    })
}

impl Role {
    fn word(self) -> &'static str {
        match self {
            Self::Startup => "startup",
            Self::Liveness => "liveness",
            Self::Readiness => "readiness",
        }
    }

    fn of(self, container: &Container) -> Option<&Probe> {
        match self {
            Self::Startup => container.startup_probe.as_deref(),
            Self::Liveness => container.liveness_probe.as_deref(),
            Self::Readiness => container.readiness_probe.as_deref(),
        }
    }
}

impl<'v, 'a> Failing<'v, 'a> {
    fn of(case: Case<'v, 'a>, container: &'a Container, role: Role) -> Option<Self> {
        // A service mesh points a pod's probes at its proxy. The template has them as they were written.
        let mut makers = case.workload.children.iter().chain(&case.workload.controller);
        let maker = makers
            .find(|maker| Some(maker.id()) == case.pod.metadata.owner() && maker.kind == Kind::ReplicaSet);
        let written = maker.and_then(|maker| {
            maker.spec.template.spec.all_containers().find(|its| its.name == container.name)
        });
        let probe = role.of(written.unwrap_or(container))?;
        let event = case.event("Unhealthy", &format!("{} probe ", &role.word()[1..]));
        Some(Self { case, container, role, probe, event })
    }

    fn setting(&self, field: &str, value: impl ToString) -> Statement {
        self.case.setting(self.container, &format!("{}Probe.{field}", self.role.word()), value)
    }

    fn fault(&self, kind: CauseKind, certainty: Certainty, effect: &Statement, why: Statement) -> Fault<'a> {
        let headline = say!("{}: its {} probe {}", effect, Statement::new(self.role.word(), &[]), why);
        let is_quoted = |event: &&Event| !headline.facts.iter().any(|fact| fact.value == event.text());
        let reported = self.event.filter(is_quoted).map(|event| self.case.reported(event));
        self.case.edit(self.case.fault(kind, certainty, headline).proof(reported), "Correct the probe.")
    }

    /// Whether it kills sooner than programs start, or than the readiness probe expects this one to.
    fn is_hasty(&self) -> bool {
        let waits =
            self.container.readiness_probe.as_ref().filter(|_| self.container.startup_probe.is_none());
        let needed = waits.map_or(0, |probe| probe.initial_delay_seconds).max(HASTY_SECONDS);
        !matches!(self.role, Role::Readiness) && self.probe.allowed_seconds() <= needed
    }

    /// Where the program logs why it cannot come up, or a probe's command prints it, the probe only reports that.
    fn blocked(&self, status: &'a ContainerStatus, effect: &Statement) -> Option<Fault<'a>> {
        let printed = self.event.map(|event| LogLine { text: event.text().to_owned(), ..LogLine::default() });
        let printed = printed.map(|line| Complaint::of(&line, self.case.view.catalog));
        let logged =
            || crashes::error(self.case, self.container, status).filter(|error| error.class != Class::Other);
        let error = printed.filter(|error| error.class.is_databases_fault()).or_else(logged);
        let error = error.filter(|_| !status.ready && !self.is_hasty())?;
        let fault = errors::follow(self.case, self.container, effect, &error);
        let is_starting = self.case.age_seconds() < SLOW_START_SECONDS && error.is_about_reaching();
        Some(if is_starting && fault.certainty < Certainty::Proven {
            fault.at_most(Certainty::Lead)
        } else {
            fault
        })
    }
}
