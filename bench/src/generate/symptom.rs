//! Whether a fault shows in what the system records, judged from the simulation.

use super::{
    Scenario,
    failure::Failure,
    fault::{Fault, Mechanism},
    setup::{RequestMetrics, Spans},
    simulation::{Call, History, Note, Timing, Usage},
    system::Role,
};

/// Fewer calls than this could be chance.
const MIN_CALLS: usize = 4;
/// Failures count when their share grows by this factor, and by this much besides.
const FAILURE_GROWTH: (f64, f64) = (3.0, 0.02);
/// Latency counts when this share of calls passes this multiple of this earlier quantile, for either row.
const SLOWNESS: [(f64, f64, f64); 2] = [(0.35, 1.2, 0.9), (0.06, 2.0, 0.99)];
/// Nobody is paged for less than this many seconds.
const MIN_SLOWDOWN: f64 = 0.005;
/// A resource counts when its share of the limit passes all that came before by this much.
const RESOURCE_GROWTH: f64 = 0.12;
const MIN_BACKLOG: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct Worse {
    pub errors: bool,
    pub latency: bool,
}

impl Worse {
    /// Compares the calls that ended between `onset` and `until` with those before.
    pub fn of(timings: impl Iterator<Item = Timing>, onset: f64, until: f64) -> Self {
        let (mut before, after): (Vec<_>, Vec<_>) =
            timings.filter(|each| each.end <= until).partition(|each| each.end < onset);
        if before.len() < MIN_CALLS {
            return Self::default();
        }
        let passes =
            |count: usize, share: f64| count >= MIN_CALLS && count as f64 >= share * after.len() as f64;
        let failed = |timings: &[Timing]| timings.iter().filter(|each| each.failed()).count();
        let usual_failures = failed(&before) as f64 / before.len() as f64;
        let latency = SLOWNESS.iter().any(|(share, multiple, quantile)| {
            let rank = (before.len() as f64 * quantile) as usize;
            let usual = before.select_nth_unstable_by(rank, |a, b| a.seconds.total_cmp(&b.seconds)).1.seconds;
            let limit = (multiple * usual).max(usual + MIN_SLOWDOWN);
            passes(after.iter().filter(|each| each.seconds > limit).count(), *share)
        });
        Self { errors: passes(failed(&after), FAILURE_GROWTH.0 * usual_failures + FAILURE_GROWTH.1), latency }
    }

    pub fn any(self) -> bool {
        self.errors || self.latency
    }
}

pub fn shows(fault: &Fault, scenario: &Scenario, history: &History) -> bool {
    fault.components.iter().any(|component| {
        let view = View { scenario, history, component: *component };
        match fault.mechanism {
            Mechanism::DiskFilling => true,
            Mechanism::EarlyReturn | Mechanism::SwallowedException => view.loses_steps(),
            Mechanism::WrongBody | Mechanism::ProducerDeploy => view.misleads_others(),
            Mechanism::CpuHog | Mechanism::CpuLimit | Mechanism::MemoryLeak => view.in_resources(),
            Mechanism::DiskIoHog => view.grows(|usage| usage.disk_io),
            Mechanism::ProducerSurge => (0..scenario.system.components.len()).any(|queue| {
                scenario.system.components[queue].consumer.is_some()
                    && is_backlogged(queue, scenario.timeline.fired, scenario, history)
            }),
            Mechanism::CacheEmptied | Mechanism::CacheEvicting => view.burdens_a_database(),
            _ => view.in_traces() || view.in_request_metrics() || view.in_availability(),
        }
    })
}

/// Whether the queue is far longer at `until` than it ever was before the onset.
pub fn is_backlogged(queue: usize, until: f64, scenario: &Scenario, history: &History) -> bool {
    let (timeline, backlog) = (&scenario.timeline, &history.backlogs[queue]);
    let usual = backlog.iter().take(timeline.step_at(timeline.onset)).max().unwrap_or(&0);
    backlog
        .iter()
        .take(timeline.step_at(until))
        .next_back()
        .is_some_and(|now| *now >= MIN_BACKLOG + 2 * usual)
}

struct View<'a> {
    scenario: &'a Scenario,
    history: &'a History,
    component: usize,
}

impl View<'_> {
    fn calls(&self) -> impl Iterator<Item = &Call> {
        self.history.calls.iter().filter(|call| call.callee.component == self.component)
    }

    fn traced<'a>(&self, calls: impl Iterator<Item = &'a Call>) -> impl Iterator<Item = &'a Call> {
        calls.filter(|call| {
            self.history.requests[call.request].traced && call.answered < self.scenario.timeline.end
        })
    }

    fn worse(&self, timings: impl Iterator<Item = Timing>) -> Worse {
        Worse::of(timings, self.scenario.timeline.onset, self.scenario.timeline.end)
    }

    fn in_traces(&self) -> bool {
        let Scenario { setup, system, .. } = self.scenario;
        let shows_errors = setup.spans == Some(Spans::Full) || setup.logs;
        let calls: Vec<_> = self.traced(self.calls()).collect();
        (0..system.components[self.component].operations.len()).any(|operation| {
            let calls = calls.iter().filter(|call| call.callee.operation == operation);
            // Users leave no span.
            let worse = self
                .worse(calls.filter_map(|call| call.caller.map(|_| call.by_caller()).or(call.by_callee())));
            setup.spans.is_some() && (worse.latency || (worse.errors && shows_errors))
        })
    }

    fn in_request_metrics(&self) -> bool {
        let Scenario { setup, system, timeline, .. } = self.scenario;
        let Some(style) = setup.requests else { return false };
        let until = timeline.steps() as f64 * timeline.step;
        let worse = |view: fn(&Call) -> Option<Timing>| {
            let worse = Worse::of(self.calls().filter_map(view), timeline.onset, until);
            worse.latency || (worse.errors && setup.counts_failures)
        };
        if !system.components[self.component].role.is_instrumented() {
            let by_clients = style == RequestMetrics::Cloud || (style == RequestMetrics::Sdk && setup.edges);
            return by_clients && worse(|call| Some(call.by_caller()));
        }
        worse(Call::by_callee)
            || (setup.measures_from_callers() && worse(|call| call.caller.map(|_| call.by_caller())))
    }

    /// It stops reporting, or an exporter shows its state.
    fn in_availability(&self) -> bool {
        let Scenario { setup, system, timeline, .. } = self.scenario;
        let is_watched = match system.components[self.component].role {
            Role::Service | Role::Proxy | Role::Worker => setup.has_metrics(),
            Role::Database | Role::Cache | Role::Queue => setup.exporters,
            Role::Provider => false,
        };
        let queue = system.components.iter().position(|each| each.consumer == Some(self.component));
        let is_backlogged =
            queue.is_some_and(|queue| is_backlogged(queue, timeline.end, self.scenario, self.history));
        let is_stuck = self.grows(|usage| usage.locked_for) || self.grows(|usage| usage.pool);
        (is_watched && self.grows(|usage| f64::from(!usage.up)))
            || (is_backlogged && (setup.exporters || setup.spans.is_some()))
            || (is_stuck && setup.exporters && system.components[self.component].role == Role::Database)
    }

    fn in_resources(&self) -> bool {
        self.grows(|usage| usage.cpu / usage.cpu_limit) || self.grows(|usage| usage.memory)
    }

    fn grows(&self, measure: fn(&Usage) -> f64) -> bool {
        let Scenario { system, timeline, .. } = self.scenario;
        system.components[self.component].instances.clone().any(|instance| {
            let series = &self.history.usage[instance];
            let (before, after) = series.split_at(timeline.step_at(timeline.onset).min(series.len()));
            let peak = |usage: &[Usage]| usage.iter().map(measure).fold(0.0, f64::max);
            peak(after) > peak(before) + RESOURCE_GROWTH
        })
    }

    fn loses_steps(&self) -> bool {
        let Scenario { setup, system, .. } = self.scenario;
        let logs_its_work = system.components[self.component].traits.info_lines > 0;
        let loses = |call: &&Call| match call.served.and_then(|served| served.note) {
            Some(Note::ReturnedEarly { logged }) => {
                let lost = &system.operation(call.callee).steps[system.steps_before_bug(call.callee)..];
                lost.iter().any(|step| step.chance == 1.0 && !step.after_miss)
                    || (setup.logs && (logged || logs_its_work))
            }
            _ => false,
        };
        self.traced(self.calls()).filter(loses).count() >= MIN_CALLS
    }

    fn misleads_others(&self) -> bool {
        let Scenario { setup, .. } = self.scenario;
        let shows_errors = setup.spans == Some(Spans::Full) || setup.logs;
        let served = self.traced(self.history.calls.iter()).filter_map(|call| call.served);
        let misled = served.filter(|each| {
            each.note == Some(Note::SkippedSteps) || (shows_errors && each.failure == Some(Failure::BadData))
        });
        misled.count() >= MIN_CALLS
    }

    /// The cache's own counters show the misses. This asks whether anybody suffered.
    fn burdens_a_database(&self) -> bool {
        let clients = self.calls().filter_map(|call| self.history.calls[call.parent?].by_callee());
        self.worse(clients).any()
    }
}
