//! Limits on one investigation and on one day. A request is charged its worst case first, and settled after.

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use inquest_core::{EvidenceId, ModelStep, Usage};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::{ConfigError, ModelError, daily::Daily};

/// Beyond this nobody is waiting for the answer.
const MAX_TIME: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The investigator's turns. The audit and the one repair come on top.
    pub turns: u32,
    pub tokens: u64,
    pub cost: f64,
    pub time: SignedDuration,
    pub daily_tokens: u64,
    pub daily_cost: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            turns: 10,
            tokens: 150_000,
            cost: 2.0,
            time: SignedDuration::from_mins(3),
            daily_tokens: 3_000_000,
            daily_cost: 25.0,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Spend {
    pub tokens: u64,
    pub cost: f64,
}

impl Spend {
    fn replace(self, old: Self, new: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_sub(old.tokens).saturating_add(new.tokens),
            cost: (self.cost - old.cost).max(0.0) + new.cost,
        }
    }

    fn add_within(self, more: Self, tokens: u64, cost: f64, whose: &str) -> Result<Self, String> {
        match self.replace(Self::default(), more) {
            total if total.tokens > tokens => Err(format!(
                "a request of up to {} tokens would pass the {whose} limit of {tokens}",
                more.tokens
            )),
            total if total.cost > cost => Err(format!(
                "a request costing up to {:.2} would pass the {whose} cost limit of {cost}",
                more.cost
            )),
            total => Ok(total),
        }
    }
}

/// Shared by every investigation.
#[derive(Clone)]
pub struct Budget {
    limits: Limits,
    daily: Arc<Daily>,
}

/// One investigation's share.
pub struct Allowance {
    budget: Budget,
    deadline: Instant,
    account: Mutex<Account>,
}

#[derive(Default)]
struct Account {
    spent: Spend,
    usage: Usage,
}

impl Budget {
    /// Without a `folder`, the day's spending lasts as long as the process.
    pub fn new(limits: Limits, folder: Option<&Path>) -> Result<Self, ConfigError> {
        if limits.turns == 0 || !limits.time.is_positive() || limits.time > MAX_TIME {
            return Err(ConfigError(
                "`turns` must be at least 1, and `time` above zero and at most 24h".into(),
            ));
        }
        if !(limits.cost >= 0.0 && limits.daily_cost >= 0.0) {
            return Err(ConfigError("`cost` and `daily_cost` must be zero or more".into()));
        }
        Ok(Self { limits, daily: Arc::new(Daily::new(folder)) })
    }

    /// Starts the clock.
    pub fn open(&self) -> Allowance {
        let deadline = Instant::now() + self.limits.time.unsigned_abs();
        Allowance { budget: self.clone(), deadline, account: Mutex::default() }
    }
}

impl Allowance {
    pub fn turns(&self) -> u32 {
        self.budget.limits.turns
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// The largest share spent of its tokens, its cost and its time.
    pub fn share_spent(&self) -> f64 {
        let (limits, spent) = (&self.budget.limits, self.account().spent);
        let time = 1.0 - self.time_left().as_secs_f64() / limits.time.as_secs_f64();
        time.max(spent.tokens as f64 / limits.tokens as f64).max(spent.cost / limits.cost)
    }

    /// The tokens, cost, timeouts and steps so far.
    pub fn usage(&self) -> Usage {
        self.account().usage.clone()
    }

    /// Notes the evidence that the last step asked for.
    pub fn asked_for(&self, evidence: Vec<EvidenceId>) {
        if let Some(step) = self.account().usage.steps.last_mut() {
            step.evidence = evidence;
        }
    }

    /// How many such requests are within what is left.
    pub(crate) fn affords(&self, worst: Spend) -> usize {
        let (limits, spent) = (&self.budget.limits, self.account().spent);
        let by_tokens = limits.tokens.saturating_sub(spent.tokens) as f64 / worst.tokens as f64;
        by_tokens.min((limits.cost - spent.cost) / worst.cost) as usize
    }

    pub(crate) async fn reserve(&self, worst: Spend) -> Result<(), ModelError> {
        let Limits { tokens, cost, daily_tokens, daily_cost, time, .. } = self.budget.limits;
        if self.time_left().is_zero() {
            return Err(ModelError::OverBudget(format!(
                "the investigation's time limit of {time:#} is reached"
            )));
        }
        {
            let mut account = self.account();
            account.spent = account
                .spent
                .add_within(worst, tokens, cost, "investigation's")
                .map_err(ModelError::OverBudget)?;
        }
        let charged =
            self.update_day(move |day| day.add_within(worst, daily_tokens, daily_cost, "daily")).await;
        charged.map_err(|reason| {
            let mut account = self.account();
            account.spent = account.spent.replace(worst, Spend::default());
            ModelError::OverBudget(reason)
        })
    }

    pub(crate) async fn settle(&self, worst: Spend, actual: Spend, bill: Bill) {
        {
            let account = &mut *self.account();
            account.spent = account.spent.replace(worst, actual);
            let usage = &mut account.usage;
            usage.input_tokens += bill.step.input_tokens;
            usage.output_tokens += bill.step.output_tokens;
            usage.timeouts += u32::from(bill.timed_out);
            usage.cost = usage.cost.into_iter().chain(bill.cost).reduce(|total, cost| total + cost);
            usage.steps.push(bill.step);
        }
        // If this fails the worst case stays charged, and the next request reports why.
        let _ = self.update_day(move |day| Ok(day.replace(worst, actual))).await;
    }

    async fn update_day(
        &self,
        change: impl FnOnce(Spend) -> Result<Spend, String> + Send + 'static,
    ) -> Result<(), String> {
        let daily = Arc::clone(&self.budget.daily);
        tokio::task::spawn_blocking(move || daily.update(change)).await.map_err(|error| error.to_string())?
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One request, as the report shows it.
pub(crate) struct Bill {
    pub step: ModelStep,
    /// Absent without configured prices.
    pub cost: Option<f64>,
    pub timed_out: bool,
}
