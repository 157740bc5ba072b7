//! From an alert to an audited report: the sweep, the playbooks' checks and, where one is named, a model.
//!
//! Invariant: nothing leaves unaudited, and a model can add to what the sweep found but never take it away.
//! Telemetry is read only through a pinned session, so nothing here can widen the window or write.

mod agent;
mod changes;
mod cluster;
mod evidence;
mod impact;
pub mod measure;
mod phrase;
mod playbook;
pub mod recovery;
mod request_gauge;
mod sentence;
mod setup;
pub mod sweep;
pub mod telemetry;
mod turns;
mod vitals;

use std::{
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};

use inquest_analysis::rank::Contest;
use inquest_auditor::{Audited, audit};
use inquest_catalog::Catalog;
use inquest_core::{
    Asked, Failure, OWN_SERVICE, Observation, Outcome, Period, Recovery, Report, Subject, Window,
};
pub use inquest_llm::{Config as ModelConfig, Limits};
use inquest_sources::{Session, Sources};
use jiff::Timestamp;
use opentelemetry::context::FutureExt;
pub use setup::{Config, SetupError};

use crate::{agent::Agent, playbook::Playbook, turns::Turns};

#[derive(Clone)]
pub struct Investigator(Arc<Parts>);

struct Parts {
    sources: Sources,
    catalog: Arc<Catalog>,
    playbooks: Vec<Playbook>,
    agent: Option<Agent>,
    sweeps: Turns,
    model_health: Mutex<Option<Result<(), String>>>,
}

impl Investigator {
    /// `data` is the folder that keeps the daily budget. `env` reads an environment variable.
    pub fn new(
        sources: Sources,
        config: Config,
        data: Option<&Path>,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, SetupError> {
        let playbooks = playbook::load(config.playbooks.as_deref())?;
        let catalog = config.catalog.clone().unwrap_or_else(Catalog::built_in);
        let agent = setup::agent(config, data, env)?;
        let sweeps = Turns::new(sources.has_remote());
        Ok(Self(Arc::new(Parts {
            sources,
            catalog,
            playbooks,
            agent,
            sweeps,
            model_health: Mutex::default(),
        })))
    }

    /// Where a model follows, `publish` gets the sweep's report first.
    pub async fn run(
        &self,
        subject: Subject,
        now: Timestamp,
        publish: impl FnMut(Audited) + Send,
    ) -> Audited {
        let (session, subject) = self.pin(subject, now).await;
        let trace = telemetry::start(&subject);
        let report = self.investigate(&session, &subject, publish).with_context(trace.clone()).await;
        telemetry::finish(&trace, &report);
        report
    }

    /// The candidates that the sweep would rank, with their features: what its model is fitted on.
    pub async fn contest(&self, subject: Subject, now: Timestamp) -> Contest {
        let (session, subject) = self.pin(subject, now).await;
        Box::pin(sweep::contest(&session, &subject, &self.0.catalog)).await
    }

    /// The session, and the subject as it may be published.
    async fn pin(&self, subject: Subject, now: Timestamp) -> (Session, Subject) {
        let sources = &self.0.sources;
        let rule = sources.rule(&subject).await;
        let lookback = subject.lookback.or(rule.lookback);
        let window = Window::around(subject.at, lookback, now);
        let session = sources.pin(window, subject.scope.clone(), subject.service.as_deref());
        session.resolve_scope(&subject).await;
        let mut subject = Subject { lookback, expression: subject.expression.or(rule.expression), ..subject };
        session.redactor().subject(&mut subject);
        (session, subject)
    }

    async fn investigate(
        &self,
        session: &Session,
        subject: &Subject,
        mut publish: impl FnMut(Audited),
    ) -> Audited {
        let started = Instant::now();
        let playbooks: Vec<_> =
            self.0.playbooks.iter().filter(|playbook| playbook.matches(subject)).collect();
        let business = playbook::business(&playbooks);
        // These futures are large, and would otherwise sit on every caller's stack.
        let mut draft =
            self.0.sweeps.take(Box::pin(sweep::sweep(session, subject, &self.0.catalog, &business))).await;
        Box::pin(cluster::check(session, &self.0.catalog, &mut draft)).await;
        playbook::check(&playbooks, session, &mut draft).await;
        changes::link(&mut draft);
        draft.gaps.extend(session.gaps());
        count_usage(&mut draft, session, started);
        let swept = audit(draft);

        // A model that investigated its own cost would add to it; and with no telemetry it could only guess.
        let is_worthwhile =
            subject.service.as_deref() != Some(OWN_SERVICE) && swept.outcome != Outcome::CannotMeasure;
        let Some(agent) = self.0.agent.as_ref().filter(|_| is_worthwhile) else { return swept };
        publish(swept.clone());
        let (report, health) =
            Box::pin(agent.follow_up(session, swept.into_report(), &playbooks, started)).await;
        *self.0.model_health.lock().unwrap_or_else(PoisonError::into_inner) = Some(health);
        report
    }

    /// Measures the report's symptom again, between `since` and `now`.
    pub async fn recovery(&self, report: &Report, since: Timestamp, now: Timestamp) -> Recovery {
        Box::pin(recovery::measure_recovery(&self.0.sources, report, since, now)).await
    }

    /// The report with its impact and chart carried on to `until`. Nothing where neither could be measured.
    pub async fn recount(&self, report: &Report, until: Timestamp) -> Option<Audited> {
        Box::pin(recovery::recount(&self.0.sources, report, until)).await
    }

    /// Makes one harmless request of the model and of its auditor. Each gives what was found, or what to fix.
    pub async fn probe(&self) -> Vec<(&'static str, Result<String, String>)> {
        let Some(agent) = &self.0.agent else { return Vec::new() };
        let redact = |text: String| self.0.sources.redactor().text(&text);
        agent.probe().await.into_iter().map(|(name, outcome)| (name, outcome.map_err(redact))).collect()
    }

    pub fn has_model(&self) -> bool {
        self.0.agent.is_some()
    }

    /// Whether the model could be reached in the last investigation that called it.
    pub fn model_health(&self) -> Option<Result<(), String>> {
        self.0.model_health.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// Sets what the session has used so far. A model's own usage is added on top.
fn count_usage(report: &mut Report, session: &Session, started: Instant) {
    let mut asked = session.evidence();
    asked.retain(|evidence| !matches!(evidence.query, Asked::Derived { .. }));
    report.usage.queries = asked.len() as u32;
    report.usage.timeouts = asked.iter().filter(|evidence| timed_out(&evidence.observation)).count() as u32;
    report.usage.elapsed_ms = started.elapsed().as_millis() as u64;
}

/// Cuts the window into about so many steps. Some backends round a step to five seconds.
fn step_seconds(session: &Session, steps: f64) -> u32 {
    (session.window().range(Period::Window).seconds() / steps / 5.0).ceil().max(1.0) as u32 * 5
}

fn timed_out(observation: &Observation) -> bool {
    matches!(observation, Observation::Failed { failure: Failure::TimedOut, .. })
}
