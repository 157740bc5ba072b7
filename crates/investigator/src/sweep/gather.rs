//! The questions that come before any conclusion. What they bring back is bounded whatever the system's size.

use std::{collections::BTreeSet, sync::Arc};

use futures::future::{OptionFuture, join_all};
use inquest_analysis::{
    Concern, Draw, Line, Metrics, Requests, Telemetry, WARNING, is_telling, mentions, owner, stats::median,
    words,
};
use inquest_core::{
    AggregateQuery, Condition, Evidence, FieldsQuery, Measure, MetricsQuery, Order, Period, Query,
    SearchQuery, SeriesQuery, Signal, Subject, Table, Test, TimeRange, TracesQuery, field,
};
use inquest_sources::Session;
use jiff::{SignedDuration, Timestamp};

use super::Business;

const MAX_SERVICES: usize = 2000;
/// The spans of all samples together. A window that holds no more is read whole.
const MAX_SPANS: usize = 40_000;
const MAX_TRACES: usize = 4000;
const MAX_LOGS: usize = 4000;
const MAX_METRIC_NAMES: usize = 300;
/// For the series read one by one, and again for those merged by owner.
const MAX_SERIES: usize = 3000;
const MAX_POINTS: f64 = 400_000.0;
/// A series needs about this many points before the alert to show its noise.
const ENOUGH_POINTS: f64 = 12.0;
/// The time before the alert that is sampled most densely.
const RECENT: SignedDuration = SignedDuration::from_mins(4);
/// The finest step that every backend offers for spans and logs.
pub const PULSE_SECONDS: u32 = 5;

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
    let measures = vec![Measure::Count, Measure::Errors, Measure::P99(field::DURATION_MS.into())];
    let by_service = AggregateQuery {
        group_by: vec![field::SERVICE.into()],
        limit: MAX_SERVICES,
        ..totals(Signal::Spans, Vec::new(), measures)
    };
    let pulse = |signal| {
        Query::Series(SeriesQuery {
            of: totals(signal, Vec::new(), vec![Measure::Count]),
            step_seconds: PULSE_SECONDS,
        })
    };
    let (spans_by_service, span_pulse, log_pulse, metric_names) = futures::join!(
        ask(Query::Aggregate(by_service)),
        ask(pulse(Signal::Spans)),
        ask(pulse(Signal::Logs)),
        ask(Query::Fields(FieldsQuery { signal: Signal::Metrics })),
    );

    let traced = spans_by_service.table();
    let mut services: BTreeSet<String> =
        traced.into_iter().flat_map(|table| texts(table, field::SERVICE)).map(str::to_owned).collect();
    let metric_queries = metric_names.table().map(metric_queries).unwrap_or_default();
    let (samples, logs, metrics) = futures::join!(
        OptionFuture::from(traced.map(|table| samples(session, table, recognise(subject, &services), alert))),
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
    let samples = samples.unwrap_or_default();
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

/// An aggregate with no groups.
pub fn totals(signal: Signal, filter: Vec<Condition>, measures: Vec<Measure>) -> AggregateQuery {
    AggregateQuery { signal, filter, group_by: Vec::new(), measures, limit: 1 }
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

async fn samples(
    session: &Session,
    by_service: &Table,
    alerting: Option<&str>,
    alert: Timestamp,
) -> Vec<(Draw, Arc<Evidence>)> {
    let column = |name: &'static str| {
        (0..by_service.rows.len()).map(move |row| by_service.number(row, name).unwrap_or(0.0))
    };
    let draw = async |draw, period, filter, share: f64| {
        let (max_traces, max_spans) =
            ((MAX_TRACES as f64 * share) as usize, (MAX_SPANS as f64 * share) as usize);
        (draw, session.ask(period, Query::Traces(TracesQuery { filter, max_traces, max_spans })).await)
    };
    if column("count").sum::<f64>() <= MAX_SPANS as f64 {
        return vec![draw(Draw::Ordinary, Period::Window, Vec::new(), 1.0).await];
    }
    let row = texts(by_service, field::SERVICE)
        .position(|service| Some(service) == alerting)
        .filter(|_| alerting.is_some());
    let through: Vec<_> =
        alerting.map(|service| Condition::is(field::SERVICE, service)).into_iter().collect();
    let p99s: Vec<f64> = column("p99(duration_ms)").collect();
    let slow = row.map_or_else(|| p99s.iter().copied().fold(0.0, f64::max), |row| p99s[row]);
    let slow = [through.clone(), vec![Condition::new(field::DURATION_MS, Test::AtLeast(slow))]].concat();
    session.split_at(alert.checked_sub(RECENT).unwrap_or(alert));
    let mut draws = vec![
        draw(Draw::Ordinary, Period::Window, through.clone(), 0.4),
        draw(Draw::Recent, Period::After, through, 0.4),
        draw(Draw::Harmed, Period::Window, slow, 0.1),
    ];
    if column("errors").any(|errors| errors > 0.0) {
        draws.push(draw(Draw::Harmed, Period::Window, vec![Condition::is(field::ERROR, true)], 0.1));
    }
    join_all(draws).await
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

/// Metrics with few series are read whole, and the rest merged by owner. `limit` is the series expected.
fn metric_queries(listed: &Table) -> Vec<MetricsQuery> {
    let series = |row| {
        listed
            .number(row, "series")
            .map(|series| series as usize * if listed.text(row, "type") == Some("histogram") { 3 } else { 1 })
    };
    let named = (0..listed.rows.len()).filter_map(|row| Some((row, listed.text(row, "metric")?)));
    let mut names: Vec<_> =
        named.filter_map(|(row, name)| Some((!is_telling(name)?, series(row), name))).collect();
    names.sort_unstable();
    names.truncate(MAX_METRIC_NAMES);
    let owners = [field::SERVICE, "resource.k8s.deployment.name", "resource.container.name"]
        .map(String::from)
        .to_vec();
    let query = |group_by, limit| MetricsQuery {
        names: Vec::new(),
        filter: Vec::new(),
        group_by,
        step_seconds: 0,
        limit,
    };
    let (mut whole, mut merged) = (query(None, 0), query(Some(owners), MAX_SERIES));
    for (_, series, name) in names {
        match series {
            Some(series) if whole.limit + series > MAX_SERIES => merged.names.push(name.to_owned()),
            _ => {
                whole.limit = series.map_or(MAX_SERIES, |series| whole.limit + series).min(MAX_SERIES);
                whole.names.push(name.to_owned());
            }
        }
    }
    [whole, merged].into_iter().filter(|query| !query.names.is_empty()).collect()
}

/// The query at the finest step that keeps its points within bounds.
fn stepped(query: &MetricsQuery, range: TimeRange, finest: f64) -> Query {
    let step = (range.seconds() * query.limit as f64 / MAX_POINTS).max(finest).ceil();
    Query::Metrics(MetricsQuery { step_seconds: step as u32, limit: MAX_SERIES, ..query.clone() })
}

/// Only coarse series need the baseline: the window alone holds too few of their points.
async fn earlier_metrics(
    session: &Session,
    queries: &[MetricsQuery],
    window: &[Arc<Evidence>],
) -> Vec<Arc<Evidence>> {
    let series = window.iter().flat_map(|evidence| evidence.metrics());
    let step = median(
        series
            .filter(|series| series.points.len() > 1)
            .map(|series| median(series.points.windows(2).map(|pair| (pair[1].0 - pair[0].0) as f64))),
    );
    let is_coarse = step * ENOUGH_POINTS >= 600.0 || step == 0.0 && !window.is_empty();
    let baseline = session.window().range(Period::Baseline);
    let queries = queries.iter().filter(|_| is_coarse);
    join_all(queries.map(|query| session.ask(Period::Baseline, stepped(query, baseline, step.max(60.0)))))
        .await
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
        Telemetry { requests, metrics, lines, logged, alerting: self.alerting.as_deref(), concern, live_at }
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
