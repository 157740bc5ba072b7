//! The operator's settings, and the checks that refuse a mistake at start-up instead of at 3 a.m.

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::{Alert, ProposedAction, Report};
use jiff::SignedDuration;
use serde::Deserialize;

use crate::{Action, Destination, action::Offer};

/// Far above any sensible wait, and far below where adding to a time could overflow.
const MAX_DURATION: SignedDuration = SignedDuration::from_hours(24 * 30);

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Investigations at one time.
    pub concurrency: usize,
    /// How far apart two alerts may begin and still share an incident.
    pub group_window: SignedDuration,
    /// An alert that fires again this soon after its end reopens its incident. Zero turns that off.
    pub reopen_within: SignedDuration,
    /// The wait before each further look at a fresh incident whose report names no cause.
    pub second_looks: Vec<SignedDuration>,
    /// The least time between looks at an incident that keeps changing.
    pub look_again_after: SignedDuration,
    /// The outermost deadline of one look. The investigator's own limits must be shorter.
    pub look_timeout: SignedDuration,
    /// The least time between looks at alerts about Inquest itself, so that they cannot feed themselves.
    pub own_cooldown: SignedDuration,
    /// The least time between counts of a firing incident's impact.
    pub recount_every: SignedDuration,
    pub retention_days: u16,
    /// A dead-man URL, fetched on each beat while Inquest can store alerts and reach people.
    pub heartbeat_url: Option<String>,
    pub heartbeat_every: SignedDuration,
    /// The first that matches an alert wins. With no match, every channel but the fallback is told.
    pub routes: Vec<Route>,
    pub fallback: Option<Destination>,
    pub approval: Approval,
    pub recovery: RecoveryChecks,
    pub actions: Vec<Action>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub labels: BTreeMap<String, String>,
    pub to: Vec<Destination>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Approval {
    pub expires_after: SignedDuration,
    pub remind_after: SignedDuration,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecoveryChecks {
    /// How long a fix gets to take hold. Telemetry from this time is not judged.
    pub settle: SignedDuration,
    pub check_every: SignedDuration,
    /// Counted from the end of the action.
    pub give_up_after: SignedDuration,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

impl Default for Config {
    fn default() -> Self {
        Self {
            concurrency: 4,
            group_window: SignedDuration::from_mins(10),
            reopen_within: SignedDuration::from_mins(30),
            second_looks: [15, 60, 180].map(SignedDuration::from_secs).into(),
            look_again_after: SignedDuration::from_mins(1),
            look_timeout: SignedDuration::from_mins(30),
            own_cooldown: SignedDuration::from_mins(15),
            recount_every: SignedDuration::from_mins(1),
            retention_days: 30,
            heartbeat_url: None,
            heartbeat_every: SignedDuration::from_secs(30),
            routes: Vec::new(),
            fallback: None,
            approval: Approval::default(),
            recovery: RecoveryChecks::default(),
            actions: Vec::new(),
        }
    }
}

impl Default for Approval {
    fn default() -> Self {
        Self { expires_after: SignedDuration::from_mins(30), remind_after: SignedDuration::from_mins(10) }
    }
}

impl Default for RecoveryChecks {
    fn default() -> Self {
        Self {
            settle: SignedDuration::from_secs(30),
            check_every: SignedDuration::from_mins(1),
            give_up_after: SignedDuration::from_mins(10),
        }
    }
}

impl Config {
    /// `channels` are the names of those that are set up.
    pub fn check(&self, channels: &[String]) -> Result<(), ConfigError> {
        self.check_limits()
            .and_then(|()| self.check_routes(channels))
            .and_then(|()| self.check_actions())
            .map_err(ConfigError)
    }

    fn check_limits(&self) -> Result<(), String> {
        if self.concurrency == 0 || self.retention_days == 0 {
            return Err("concurrency and retention_days must be at least 1".into());
        }
        let durations = [
            ("group_window", self.group_window),
            ("look_again_after", self.look_again_after),
            ("look_timeout", self.look_timeout),
            ("own_cooldown", self.own_cooldown),
            ("recount_every", self.recount_every),
            ("heartbeat_every", self.heartbeat_every),
            ("approval.expires_after", self.approval.expires_after),
            ("approval.remind_after", self.approval.remind_after),
            ("recovery.settle", self.recovery.settle),
            ("recovery.check_every", self.recovery.check_every),
            ("recovery.give_up_after", self.recovery.give_up_after),
        ];
        let second_looks = self.second_looks.iter().map(|wait| ("second_looks", *wait));
        let timeouts = self.actions.iter().map(|action| ("an action's timeout", action.timeout));
        for (name, duration) in durations.into_iter().chain(second_looks).chain(timeouts) {
            if !duration.is_positive() || duration > MAX_DURATION {
                return Err(format!("{name} must be more than zero and at most {MAX_DURATION:#}"));
            }
        }
        if self.reopen_within.is_negative() || self.reopen_within > MAX_DURATION {
            return Err(format!("reopen_within must be from zero to {MAX_DURATION:#}"));
        }
        if self.approval.remind_after >= self.approval.expires_after {
            return Err("approval.remind_after must be shorter than approval.expires_after".into());
        }
        match &self.heartbeat_url {
            Some(url) if !crate::action::is_http_url(url) => {
                Err("heartbeat_url must be an http:// or https:// URL".into())
            }
            _ => Ok(()),
        }
    }

    fn check_routes(&self, channels: &[String]) -> Result<(), String> {
        let mut destinations = self.routes.iter().flat_map(|route| &route.to).chain(&self.fallback);
        if let Some(unknown) = destinations.find(|to| !channels.contains(&to.channel)) {
            return Err(format!("no channel `{}` is set up; there are: {channels:?}", unknown.channel));
        }
        if self.fallback.is_some() && self.everywhere(channels).is_empty() {
            return Err("the fallback is the only channel: set up another, or remove `fallback`".into());
        }
        for (index, route) in self.routes.iter().enumerate() {
            if route.to.is_empty() {
                return Err(format!("route {} has no destination in `to`", index + 1));
            }
            if let Some(earlier) = self.routes[..index].iter().position(|other| other.matches(&route.labels))
            {
                return Err(format!(
                    "route {} can never match: route {} comes first",
                    index + 1,
                    earlier + 1
                ));
            }
        }
        Ok(())
    }

    fn check_actions(&self) -> Result<(), String> {
        let mut names = BTreeSet::new();
        for action in &self.actions {
            if !names.insert(&action.name) {
                return Err(format!("two actions are named `{}`", action.name));
            }
            action.check().map_err(|problem| format!("action `{}`: {problem}", action.name))?;
        }
        Ok(())
    }

    /// What an incident with this report would be offered first. Nothing is run.
    pub fn proposals(&self, report: &Report) -> Vec<ProposedAction> {
        let first = self.offers(report).take(1).map(|offer| ProposedAction {
            name: offer.action.name.clone(),
            entity: offer.entity,
            service: offer.service,
            command: offer.command.to_string(),
        });
        first.collect()
    }

    /// The actions that answer the report's cause, in the order declared. A disputed cause gets none.
    pub(crate) fn offers<'a>(&'a self, report: &Report) -> impl Iterator<Item = Offer<'a>> {
        let cause = report.cause().filter(|_| !report.disputed);
        self.actions.iter().filter_map(move |action| action.offer(cause?, &report.subject.scope))
    }

    /// The name of the rule that handles the alert, and where it sends it.
    pub(crate) fn route(&self, alert: &Alert, channels: &[String]) -> (String, Vec<Destination>) {
        match self.routes.iter().position(|route| route.matches(&alert.labels)) {
            Some(index) => (format!("route {}", index + 1), self.routes[index].to.clone()),
            None => ("default".into(), self.everywhere(channels)),
        }
    }

    pub(crate) fn everywhere(&self, channels: &[String]) -> Vec<Destination> {
        let all = channels.iter().map(|channel| Destination { channel: channel.clone(), address: None });
        all.filter(|to| Some(to) != self.fallback.as_ref()).collect()
    }

    pub(crate) fn retention(&self) -> SignedDuration {
        SignedDuration::from_hours(24 * i64::from(self.retention_days))
    }
}

impl Route {
    fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.labels.iter().all(|(key, value)| labels.get(key) == Some(value))
    }
}
