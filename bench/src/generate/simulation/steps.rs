//! The calls that a component makes while it serves one, and what it does when they fail.

use super::{
    Message, Note, Simulation,
    condition::Condition,
    request::{Caller, Reply},
};
use crate::generate::{
    failure::Failure,
    injection::{Effect, Reaction},
    system::{Role, Step},
};

const RETRY_PAUSE: f64 = 0.02;
/// The longest wait for a connection from a pool.
const POOL_TIMEOUT: f64 = 5.0;

impl Simulation<'_> {
    pub(super) fn run_steps(
        &mut self,
        caller: Caller,
        steps: &[Step],
        parallel: bool,
        condition: &Condition,
        start: f64,
    ) -> Reply {
        let forwards = caller
            .serving
            .is_some_and(|(_, instance)| self.system.component_of(instance).role == Role::Proxy);
        let (mut result, mut missed) = (Reply::at(start, None), false);
        for step in steps {
            if (step.after_miss && !missed) || !self.random.chance(step.chance) {
                continue;
            }
            let reply = self.run_step(caller, step, condition, if parallel { start } else { result.at });
            if step.detached {
                continue;
            }
            result.at = result.at.max(reply.at);
            missed = reply.failure.is_some() || reply.note == Some(Note::CacheMiss);
            match (reply.failure, reply.wrong) {
                (Some(Failure::Invalid), _) if forwards => result.failure = Some(Failure::Invalid),
                (None, wrong) if forwards => result.wrong = wrong,
                (Some(Failure::Invalid), _) | (None, None) => continue,
                _ if step.optional => continue,
                (Some(Failure::PoolTimeout), _)
                    if self.system.components[step.callee.component].role == Role::Database =>
                {
                    result.failure = Some(Failure::PoolTimeout);
                }
                (Some(_), _) => result.failure = Some(Failure::Downstream),
                (None, Some(Reaction::Fail)) => result.failure = Some(Failure::BadData),
                (None, Some(Reaction::SkipSteps)) => result.note = Some(Note::SkippedSteps),
            }
            if !parallel {
                break;
            }
        }
        result
    }

    /// With its repeats and retries.
    fn run_step(&mut self, mut caller: Caller, step: &Step, condition: &Condition, start: f64) -> Reply {
        let (_, instance) = caller.serving.expect("only a component has steps");
        let role = self.system.components[step.callee.component].role;
        if role == Role::Database && self.states[instance].client_pool >= 1.0 {
            return Reply::at(start + caller.timeout.min(POOL_TIMEOUT), Some(Failure::PoolTimeout));
        }
        let mut repeats = self.random.count(1, step.repeats);
        let mut retries = self.system.component_of(instance).traits.retries;
        match condition.as_caller {
            Some(Effect::WrongCredentials { callee }) if callee == step.callee.component => {
                caller.has_credentials = false
            }
            Some(Effect::Repeat { callee, times }) if callee == step.callee.component => {
                repeats = self.random.count(times / 2, times)
            }
            Some(Effect::Impatience { callee, timeout, retries: more })
                if callee == step.callee.component =>
            {
                (caller.timeout, retries) = (timeout, more);
            }
            _ => {}
        }
        let mut reply = Reply::at(start, None);
        for _ in 0..repeats {
            reply = self.call(caller, step.callee, reply.at);
            for _ in 0..retries {
                if !reply.failure.is_some_and(Failure::is_retried) {
                    break;
                }
                let pause = RETRY_PAUSE * self.random.unit();
                reply = self.call(caller, step.callee, reply.at + pause);
            }
            if reply.failure.is_some() {
                break;
            }
            if role == Role::Queue {
                let message = Message {
                    publish: self.history.calls.len() - 1,
                    at: reply.at,
                    unreadable: condition.wrong_message,
                };
                self.queues[step.callee.component].push_back(message);
            }
        }
        reply
    }
}
