//! One request's walk through the call graph.

use super::{Call, Message, Note, Served, Simulation, condition::Condition};
use crate::generate::{
    failure::{EXCEPTIONS, Failure},
    injection::Reaction,
    system::{Endpoint, Role},
};

const USER_TIMEOUT: f64 = 60.0;
/// Share of calls that meet a pause for garbage collection, on a quiet machine.
const GC_SHARE: f64 = 0.008;
/// Linux throttles a container for the rest of a period of this length.
const SCHEDULER_PERIOD: f64 = 0.1;
/// Share of calls that a load balancer still sends to a dead instance while another lives.
const STALE_ROUTES: f64 = 0.15;

#[derive(Clone, Copy)]
pub struct Caller {
    pub request: usize,
    /// The call that it is serving, and the instance that it is. A user has neither.
    pub serving: Option<(usize, usize)>,
    pub timeout: f64,
    pub has_credentials: bool,
}

#[derive(Clone, Copy)]
pub struct Reply {
    pub at: f64,
    pub failure: Option<Failure>,
    pub wrong: Option<Reaction>,
    pub note: Option<Note>,
}

impl Reply {
    pub fn at(at: f64, failure: Option<Failure>) -> Self {
        Self { at, failure, wrong: None, note: None }
    }
}

impl Simulation<'_> {
    /// Returns when the user got an answer.
    pub(super) fn call_from_user(&mut self, request: usize, entry: Endpoint, time: f64) -> f64 {
        self.call(
            Caller { request, serving: None, timeout: USER_TIMEOUT, has_credentials: true },
            entry,
            time,
        )
        .at
    }

    /// Returns when the worker was done.
    pub(super) fn consume(&mut self, instance: usize, message: &Message, time: f64) -> f64 {
        let callee = Endpoint { component: self.system.instances[instance].component, operation: 0 };
        let request = self.history.calls[message.publish].request;
        let index = self.open_call(request, Some(message.publish), None, callee, instance, time);
        let reply = self.serve(index, instance, time, message.unreadable.then_some(Failure::BadData));
        self.close_call(index, reply).at
    }

    pub(super) fn call(&mut self, caller: Caller, callee: Endpoint, sent: f64) -> Reply {
        let instance = self.route(callee.component, sent);
        let (parent, from) = caller.serving.unzip();
        let index = self.open_call(caller.request, parent, from, callee, instance, sent);
        let arrived = sent + self.transit(from, sent);
        let deadline = sent + caller.timeout * self.random.between(1.0, 1.003);
        let reply = match self.outage(instance, arrived) {
            Some(Failure::Timeout) => Reply::at(deadline, Some(Failure::Timeout)),
            Some(failure) => Reply::at(arrived + self.transit(None, arrived), Some(failure)),
            None => {
                let reply = self.serve(
                    index,
                    instance,
                    arrived,
                    (!caller.has_credentials).then_some(Failure::Credentials),
                );
                Reply { at: reply.at + self.transit(Some(instance), reply.at), ..reply }
            }
        };
        let reply = if reply.at > deadline { Reply::at(deadline, Some(Failure::Timeout)) } else { reply };
        let at = from.map_or(reply.at, |from| self.resumed(from, reply.at));
        self.close_call(index, Reply { at, ..reply })
    }

    fn route(&mut self, component: usize, time: f64) -> usize {
        let instances = self.system.components[component].instances.clone();
        let first = self.random.count(instances.start, instances.end - 1);
        if self.outage(first, time).is_none() || self.random.chance(STALE_ROUTES) {
            return first;
        }
        instances.into_iter().find(|other| self.outage(*other, time).is_none()).unwrap_or(first)
    }

    /// `refusal` is why the callee will not accept the call, if it will not.
    fn serve(&mut self, index: usize, instance: usize, arrived: f64, refusal: Option<Failure>) -> Reply {
        let Call { request, callee, .. } = self.history.calls[index];
        let (component, operation) =
            (&self.system.components[callee.component], self.system.operation(callee));
        let condition = self.condition(instance, callee.operation, request, arrived);
        let awake = self.resumed(instance, arrived);
        let admitted = awake + self.states[instance].pool_wait * self.random.between(0.3, 1.7);
        let start = if component.traits.queues_in_span { awake } else { admitted };
        let own_time = self.own_time(instance, operation.own_time, &condition);

        let refusal = refusal
            .or_else(|| self.random.chance(self.states[instance].shedding).then_some(Failure::Overloaded))
            .or_else(|| self.random.chance(operation.invalid).then_some(Failure::Invalid));
        let failure = condition
            .failure
            .or_else(|| {
                self.random
                    .chance(operation.failing)
                    .then(|| Failure::Exception(callee.component % EXCEPTIONS.len()))
            })
            .or_else(|| self.cannot_write(instance, callee).then_some(Failure::DiskFull));
        let mut reply = if refusal.is_some() {
            Reply::at(admitted + own_time * 0.3, refusal)
        } else {
            let stops = failure.is_some() || condition.early_return.is_some();
            let count = if stops { self.system.steps_before_bug(callee) } else { operation.steps.len() };
            let caller = Caller {
                request,
                serving: Some((index, instance)),
                timeout: component.traits.timeout,
                has_credentials: true,
            };
            let reply = self.run_steps(
                caller,
                &operation.steps[..count],
                operation.parallel,
                &condition,
                admitted + own_time * 0.6 + condition.delay,
            );
            Reply {
                at: self.resumed(instance, reply.at + own_time * 0.4),
                failure: reply.failure.or(failure),
                ..reply
            }
        };
        if reply.failure.is_none() {
            let missed =
                component.role == Role::Cache && (condition.emptied || self.random.chance(operation.misses));
            reply.wrong = reply.wrong.or(condition.wrong_body);
            reply.note = (condition.early_return.map(|logged| Note::ReturnedEarly { logged }))
                .or(condition.wrong_body.map(|_| Note::WrongBody))
                .or(missed.then_some(Note::CacheMiss))
                .or(reply.note);
        }
        self.states[instance].count(1.0 + condition.extra_work, (reply.at - admitted) / operation.usual_time);
        self.history.calls[index].served =
            Some(Served { start, end: reply.at, failure: reply.failure, note: reply.note });
        reply
    }

    fn own_time(&mut self, instance: usize, usual: f64, condition: &Condition) -> f64 {
        let (state, traits) = (&self.states[instance], &self.system.component_of(instance).traits);
        let mut time =
            usual * (1.0 + condition.extra_work) * state.stretch * self.random.factor(traits.spread);
        if traits.gc_pause > 0.0 && self.random.chance(GC_SHARE * self.system.noise + state.memory_pressure) {
            time += traits.gc_pause * self.random.factor(0.35);
        }
        if self.random.chance(state.throttled * traits.cpu_bound.sqrt()) {
            time += SCHEDULER_PERIOD * self.random.unit();
        }
        time
    }

    fn cannot_write(&self, instance: usize, callee: Endpoint) -> bool {
        let name = &self.system.operation(callee).name;
        self.hosts[self.system.instances[instance].host].disk_filled >= 1.0
            && self.system.components[callee.component].role != Role::Provider
            && ["INSERT", "UPDATE", "POST", "process"].iter().any(|write| name.starts_with(write))
    }

    fn open_call(
        &mut self,
        request: usize,
        parent: Option<usize>,
        from: Option<usize>,
        callee: Endpoint,
        instance: usize,
        sent: f64,
    ) -> usize {
        if let Some(from) = from {
            self.states[from].usage.made += 1.0;
        }
        let caller = parent.filter(|_| from.is_some()).map(|parent| self.history.calls[parent].process);
        let process = self.states[instance].process_at(sent, &self.history);
        self.history.calls.push(Call {
            request,
            parent,
            caller,
            callee,
            process,
            sent,
            answered: sent,
            failure: None,
            served: None,
        });
        self.history.calls.len() - 1
    }

    fn close_call(&mut self, index: usize, reply: Reply) -> Reply {
        let call = &mut self.history.calls[index];
        (call.answered, call.failure) = (reply.at, reply.failure);
        reply
    }
}
