//! The questions that come before any conclusion. What they bring back is bounded whatever the system's size.

use std::{collections::BTreeSet, sync::Arc};

use futures::future::{OptionFuture, join_all};
use inquest_analysis::{
    Observed, SampleKind,
    history::onset_in_measure,
    mentions,
    rule::{Measure as RuleMeasure, RequestMeasure, Rule},
};
use inquest_catalog::{Catalog, Concern, words};
use inquest_core::{
    Change, Evidence, EvidenceId, FieldsQuery, Measure, MetricSeries, Period, Query, SeriesQuery, Signal,
    Statistic, Subject, Table, TimeRange,
};
use inquest_sources::Session;
use jiff::{SignedDuration, Timestamp};

use super::{
    logs::{self, line},
    metric_plan::{self, earlier_metrics, stepped},
    onset,
    sampling::{self, RECENT, by_service, samples},
};
use crate::{measure, vitals::totals};

/// The finest step that every backend offers for spans and logs.
pub const PULSE_SECONDS: u32 = 5;
/// The window is widened where it holds less than this before the onset.
const ENOUGH_HISTORY: SignedDuration = SignedDuration::from_mins(5);

pub struct Gathered {
    /// The alert's time, or now if that is earlier.
    pub alert: Timestamp,
    pub window: TimeRange,
    pub concern: Concern,
    /// The onset, where that made the window wider. Otherwise the alert's time.
    troubled_by: Timestamp,
    /// The services that sent spans.
    pub services: BTreeSet<String>,
    pub rule: Option<Measured>,
    /// Whether the alert has a rule that is not about requests, and whose measure could not be read.
    pub is_rule_unseen: bool,
    pub span_pulse: Arc<Evidence>,
    pub log_pulse: Arc<Evidence>,
    pub samples: Vec<(SampleKind, Arc<Evidence>)>,
    /// The names of the health checks that the samples leave out.
    pub probes: Vec<String>,
    /// The fields that `logs` have.
    pub log_fields: Vec<String>,
    pub logs: Vec<Arc<Evidence>>,
    pub metrics: Vec<Arc<Evidence>>,
    earlier_metrics: Vec<Arc<Evidence>>,
    pub recorded_changes: Vec<Change>,
    /// What was left unread, and why.
    pub gaps: Vec<String>,
}

/// What the alert's rule watches.
pub struct Measured {
    pub measure: RuleMeasure,
    /// Its points within the window.
    series: MetricSeries,
    from: Vec<EvidenceId>,
}

/// How much there is of each signal.
struct Survey {
    /// Spans by service, before the recent time and in it.
    totals: [Arc<Evidence>; 2],
    pulses: [Arc<Evidence>; 2],
    metric_names: Arc<Evidence>,
}

pub async fn gather(session: &Session, subject: &Subject, catalog: &Catalog) -> Gathered {
    let alert = subject.at.min(session.window().range(Period::Window).end);
    let rule = subject.expression.as_deref().map(Rule::parse);
    let on_requests = rule.iter().flatten().find_map(Rule::on_requests);
    let concern = concern(subject, on_requests, catalog);
    let named = subject.service.as_deref();
    // The search for the onset is asked for at once, since the service's name is nearly always right.
    let (mut surveyed, in_named) =
        futures::join!(survey(session, alert), onset::in_spans(session, named, alert, concern));
    let services = surveyed.services();
    let service = recognise(subject, &services);

    let mut gaps = Vec::new();
    let no_metrics = Table::default();
    let listed = surveyed.metric_names.table().unwrap_or(&no_metrics);
    let measured = match &rule {
        Some(Ok(rule)) => Some(
            measure::read(
                session,
                &[Period::Baseline, Period::Window],
                rule,
                &subject.labels,
                listed,
                PULSE_SECONDS,
            )
            .await,
        ),
        Some(Err(error)) => Some(Err(error.to_string())),
        None => None,
    };
    let measured = measured.and_then(|read| read.map_err(|reason| gaps.push(format!("rule: {reason}"))).ok());
    let began = match &measured {
        Some((measure, _)) => onset_in_measure(measure, alert),
        None if service == named && !services.is_empty() => in_named,
        None if service.is_some() => onset::in_spans(session, service, alert, concern).await,
        None => onset::in_metrics(session, named, listed, alert, catalog).await,
    };
    let at = |seconds: f64| alert + SignedDuration::from_secs(seconds as i64);
    let early = began.filter(|onset| {
        at(onset.last_normal) < session.window().range(Period::Window).start + ENOUGH_HISTORY
    });
    let troubled_by = early.map_or(alert, |onset| at(onset.first));
    if let Some(onset) = early {
        session.reach_back_to(at(onset.last_normal));
        surveyed = survey(session, troubled_by).await;
    }

    let window = session.window().range(Period::Window);
    let ask = |query| session.ask(Period::Window, query);
    let plan =
        surveyed.metric_names.table().map(|listed| metric_plan::plan(listed, catalog)).unwrap_or_default();
    gaps.extend(plan.gap);
    let [before, recent] = surveyed.totals.each_ref().map(|totals| sampling::totals(totals));
    let ((samples, probes), logs, metrics, recorded_changes) = futures::join!(
        samples(session, &before, &recent, service, catalog),
        OptionFuture::from(surveyed.pulses[1].table().map(|_| logs::read(session, concern))),
        join_all(plan.queries.iter().map(|query| ask(stepped(query, window, 1.0)))),
        session.changes(),
    );
    let (log_fields, logs) = logs.unwrap_or_default();
    let [span_pulse, log_pulse] = surveyed.pulses.clone();
    Gathered {
        earlier_metrics: earlier_metrics(session, &plan.queries, &metrics).await,
        is_rule_unseen: rule.is_some() && measured.is_none() && on_requests.is_none(),
        rule: measured.map(|(measure, from)| Measured::new(measure, from, window)),
        log_fields,
        logs,
        services: surveyed.services(),
        alert,
        window,
        concern,
        troubled_by,
        span_pulse,
        log_pulse,
        samples,
        probes,
        metrics,
        recorded_changes,
        gaps,
    }
}

/// Leaves the session split shortly before `troubled_by`.
async fn survey(session: &Session, troubled_by: Timestamp) -> Survey {
    session.split_at(troubled_by.checked_sub(RECENT).unwrap_or(troubled_by));
    let pulse = |signal| {
        let of = totals(signal, Vec::new(), vec![Measure::Count]);
        session.ask(Period::Window, Query::Series(SeriesQuery { of, step_seconds: PULSE_SECONDS }))
    };
    let (before, recent, spans, logs, metric_names) = futures::join!(
        session.ask(Period::Before, by_service()),
        session.ask(Period::After, by_service()),
        pulse(Signal::Spans),
        pulse(Signal::Logs),
        session.ask(Period::Window, Query::Fields(FieldsQuery { signal: Signal::Metrics })),
    );
    Survey { totals: [before, recent], pulses: [spans, logs], metric_names }
}

impl Survey {
    fn services(&self) -> BTreeSet<String> {
        self.totals
            .iter()
            .flat_map(|totals| sampling::totals(totals))
            .map(|totals| totals.service.to_owned())
            .collect()
    }
}

/// From what the rule reads, or else from the alert's words.
fn concern(subject: &Subject, on_requests: Option<RequestMeasure>, catalog: &Catalog) -> Concern {
    let names_something =
        |value: &&String| subject.entities.iter().any(|entity| value.contains(&entity.name));
    let labels = subject.labels.iter().filter(|(key, _)| !key.contains("service") && *key != "job");
    let labels = labels.map(|(_, value)| value).filter(|value| !names_something(value));
    let texts = [&subject.title].into_iter().chain(labels).chain(subject.annotations.get("summary"));
    match on_requests {
        Some(RequestMeasure::Errors) => Concern::Errors,
        Some(RequestMeasure::ClientErrors) => Concern::ClientErrors,
        Some(RequestMeasure::Latency) => Concern::Latency,
        Some(RequestMeasure::Traffic) => Concern::Traffic,
        None => catalog.concern(texts.map(String::as_str)),
    }
}

/// Alerts and telemetry often spell a service differently: `shop/cart`, `Cart API`, or only in a question.
fn recognise<'s>(subject: &Subject, services: &'s BTreeSet<String>) -> Option<&'s str> {
    if let Some(exact) = subject.service.as_ref().and_then(|named| services.get(named)) {
        return Some(exact);
    }
    let said = words(subject.service.as_ref().or(subject.entities.is_empty().then_some(&subject.title))?);
    services
        .iter()
        .filter(|service| mentions(&said, service))
        .max_by_key(|service| service.len())
        .map(String::as_str)
}

impl Measured {
    fn new(measure: RuleMeasure, from: Vec<EvidenceId>, window: TimeRange) -> Self {
        let own = measure.series.first().into_iter().flat_map(|(_, fields)| fields);
        let is_kept = |value: &String| measure.labels.values().any(|kept| kept == value);
        let series = MetricSeries {
            name: measure.title.clone(),
            unit: String::new(),
            statistic: Statistic::Value,
            labels: own
                .filter(|(_, value)| is_kept(value))
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect(),
            points: measure
                .points
                .iter()
                .copied()
                .filter(|(time, _)| *time >= window.start.as_second())
                .collect(),
        };
        Self { measure, series, from }
    }
}

impl Gathered {
    pub fn seconds(&self, time: Timestamp) -> f64 {
        time.duration_since(self.alert).as_secs_f64()
    }

    /// The evidence of one signal that the analysis read.
    pub fn sources(&self, signal: Signal) -> Vec<EvidenceId> {
        let read: Vec<&Arc<Evidence>> = match signal {
            Signal::Spans => self.samples.iter().map(|(_, sample)| sample).collect(),
            Signal::Logs => self.logs.iter().collect(),
            Signal::Metrics => self.metrics.iter().chain(&self.earlier_metrics).collect(),
        };
        let of_rule =
            self.rule.iter().flat_map(|rule| rule.from.clone()).filter(|_| signal == Signal::Metrics);
        read.into_iter()
            .filter(|evidence| evidence.observation.data().is_some())
            .map(|evidence| evidence.id)
            .chain(of_rule)
            .collect()
    }

    pub fn observed<'a>(&'a self, subject: &'a Subject) -> Observed<'a> {
        let series = |all: &'a [Arc<Evidence>]| all.iter().flat_map(|evidence| evidence.metrics()).collect();
        let tables = self.logs.iter().filter_map(|logs| logs.table());
        Observed {
            subject,
            concern: self.concern,
            alert: self.alert,
            window: self.window,
            troubled_by: self.troubled_by,
            samples: self
                .samples
                .iter()
                .filter_map(|(kind, evidence)| Some((*kind, evidence.sample()?)))
                .collect(),
            series: series(&self.metrics),
            earlier_series: series(&self.earlier_metrics),
            lines: tables
                .flat_map(|table| (0..table.rows.len()).filter_map(move |row| line(table, row)))
                .collect(),
            measure: self.rule.as_ref().map(|rule| (&rule.measure, &rule.series)),
            recorded_changes: &self.recorded_changes,
        }
    }
}
