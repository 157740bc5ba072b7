//! The questions that come before any conclusion. What they bring back is bounded whatever the system's size.

use std::{collections::BTreeSet, sync::Arc};

use futures::future::{OptionFuture, join_all};
use inquest_analysis::{Concern, Draw, Line, Metrics, Requests, Telemetry, WARNING, mentions, owner, words};
use inquest_core::{
    Condition, Evidence, FieldsQuery, Measure, Order, Period, Query, SearchQuery, SeriesQuery, Signal,
    Subject, Table, Test, TimeRange, field,
};
use inquest_sources::Session;
use jiff::Timestamp;

use super::{
    Business,
    metric_plan::{earlier_metrics, metric_queries, stepped},
    sampling::{self, RECENT, by_service, samples},
};
use crate::vitals::totals;

const MAX_LOGS: usize = 4000;
/// The finest step that every backend offers for spans and logs.
pub const PULSE_SECONDS: u32 = 5;
/// Exporters batch, so data younger than this may still be on its way.
pub const USUAL_LAG_SECONDS: f64 = 30.0;

pub struct Gathered {
    /// The alert's time, or now if that is earlier.
    pub alert: Timestamp,
    pub window: TimeRange,
    pub services: BTreeSet<String>,
    /// The subject's service, as telemetry names it.
    pub alerting: Option<String>,
    pub span_pulse: Arc<Evidence>,
    pub log_pulse: Arc<Evidence>,
    pub samples: Vec<(Draw, Arc<Evidence>)>,
    pub logs: Vec<Arc<Evidence>>,
    pub metrics: Vec<Arc<Evidence>>,
    pub earlier_metrics: Vec<Arc<Evidence>>,
}

pub async fn gather(session: &Session, subject: &Subject, concern: Concern) -> Gathered {
    let window = session.window().range(Period::Window);
    let alert = subject.at.min(window.end);
    let ask = |query| session.ask(Period::Window, query);
    session.split_at(alert.checked_sub(RECENT).unwrap_or(alert));
    let pulse = |signal| {
        Query::Series(SeriesQuery {
            of: totals(signal, Vec::new(), vec![Measure::Count]),
            step_seconds: PULSE_SECONDS,
        })
    };
    let (before, recent, span_pulse, log_pulse, metric_names) = futures::join!(
        session.ask(Period::Before, by_service()),
        session.ask(Period::After, by_service()),
        ask(pulse(Signal::Spans)),
        ask(pulse(Signal::Logs)),
        ask(Query::Fields(FieldsQuery { signal: Signal::Metrics })),
    );

    let (before, recent) = (sampling::totals(&before), sampling::totals(&recent));
    let mut services: BTreeSet<String> =
        before.iter().chain(&recent).map(|totals| totals.service.to_owned()).collect();
    let metric_queries = metric_names.table().map(metric_queries).unwrap_or_default();
    let (samples, logs, metrics) = futures::join!(
        samples(session, &before, &recent, recognise(subject, &services)),
        OptionFuture::from(log_pulse.table().map(|_| join_all(log_queries(concern).into_iter().map(ask)))),
        join_all(metric_queries.iter().map(|query| ask(stepped(query, window, 1.0)))),
    );
    let earlier_metrics = earlier_metrics(session, &metric_queries, &metrics).await;

    let logs = logs.unwrap_or_default();
    services.extend(
        logs.iter()
            .filter_map(|logs| logs.table())
            .flat_map(|table| texts(table, field::SERVICE))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(str::to_owned),
    );
    services
        .extend(metrics.iter().flat_map(|metrics| metrics.metrics()).filter_map(owner).map(str::to_owned));
    services.remove("");
    let alerting = recognise(subject, &services).map(str::to_owned);

    Gathered {
        alert,
        window,
        services,
        alerting,
        span_pulse,
        log_pulse,
        samples,
        logs,
        metrics,
        earlier_metrics,
    }
}

fn texts<'t>(table: &'t Table, column: &str) -> impl Iterator<Item = &'t str> {
    (0..table.rows.len()).filter_map(move |row| table.text(row, column))
}

/// Alerts and telemetry often spell a service differently: `shop/cart`, `Cart API`, or only in a question.
fn recognise<'s>(subject: &Subject, services: &'s BTreeSet<String>) -> Option<&'s str> {
    if let Some(exact) = subject.service.as_ref().and_then(|named| services.get(named)) {
        return Some(exact);
    }
    let said = words(subject.service.as_ref().unwrap_or(&subject.title));
    services
        .iter()
        .filter(|service| mentions(&said, service))
        .max_by_key(|service| service.len())
        .map(String::as_str)
}

fn log_queries(concern: Concern) -> Vec<Query> {
    let level = |test| Condition::new(field::SEVERITY, test);
    let mut filters = vec![level(Test::AtLeast(WARNING.into())), level(Test::Below(WARNING.into()))];
    if concern == Concern::Secret {
        // A secret in one line of thousands would escape an even sample.
        filters.extend(
            ["key", "token", "secret", "passw", "bearer"]
                .map(|word| Condition::new(field::BODY, Test::Contains(word.into()))),
        );
    }
    let fields = [field::TIME, field::SERVICE, field::SEVERITY, field::BODY].map(String::from).to_vec();
    let search = |condition| SearchQuery {
        signal: Signal::Logs,
        filter: vec![condition],
        fields: fields.clone(),
        order: Order::Sample,
        limit: MAX_LOGS,
    };
    filters.into_iter().map(|condition| Query::Search(search(condition))).collect()
}

impl Gathered {
    pub fn seconds(&self, time: Timestamp) -> f64 {
        time.duration_since(self.alert).as_secs_f64()
    }

    pub fn telemetry<'a>(
        &'a self,
        subject: &Subject,
        business: &Business,
        concern: Concern,
    ) -> Telemetry<'a> {
        let samples: Vec<_> =
            self.samples.iter().filter_map(|(draw, evidence)| Some((*draw, evidence.sample()?))).collect();
        let requests = Requests::new(&samples, self.alert, business);
        let series =
            |all: &'a [Arc<Evidence>]| all.iter().flat_map(|evidence| evidence.metrics()).collect::<Vec<_>>();
        let metrics = Metrics::new(
            &series(&self.metrics),
            &series(&self.earlier_metrics),
            self.alert,
            self.seconds(self.window.start),
        );
        let mut lines: Vec<Line> =
            self.logs.iter().filter_map(|logs| logs.table()).flat_map(|table| self.lines(table)).collect();
        lines.sort_by(|a, b| a.time.total_cmp(&b.time).then(a.body.cmp(b.body)));
        lines.dedup_by(|a, b| (a.time, a.body) == (b.time, b.body));
        // Where only trouble is logged, the logs begin with the incident, and the spans tell how long it was quiet.
        let quiet_since = requests
            .traces
            .first()
            .filter(|_| lines.iter().all(|line| line.severity >= WARNING))
            .map(|trace| trace.start);
        let (first, last) =
            (lines.first().map_or(0.0, |line| line.time), lines.last().map_or(0.0, |line| line.time));
        let last = requests.traces.last().map_or(last, |trace| trace.start.max(last));
        let logged = (quiet_since.map_or(first, |start| start.min(first)), last);
        // A rule that looks back judges data that ended some time before it fired.
        let live_at = subject.lookback.map_or(0.0, |lookback| -lookback.as_secs_f64() / 3.0);
        let settled = self.seconds(self.window.end) - USUAL_LAG_SECONDS;
        Telemetry {
            requests,
            metrics,
            lines,
            logged,
            settled,
            alerting: self.alerting.as_deref(),
            concern,
            live_at,
        }
    }

    fn lines<'t>(&self, table: &'t Table) -> impl Iterator<Item = Line<'t>> {
        (0..table.rows.len()).filter_map(|row| {
            Some(Line {
                time: self.seconds(table.cell(row, field::TIME)?.time()?),
                service: table.text(row, field::SERVICE)?,
                severity: table.number(row, field::SEVERITY).unwrap_or(0.0) as u8,
                body: table.text(row, field::BODY)?,
            })
        })
    }
}
