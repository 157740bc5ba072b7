//! What is measured after a report: whether a fix worked, and how far the impact has grown.
//!
//! A fix has worked when the symptom is gone while traffic still flows.

mod recount;
mod rule;

use inquest_analysis::{Share, TIME_FLOOR_MS, secret_kind, stats::mean};
use inquest_core::{
    Condition, Evidence, Gauge, Measure, MetricsQuery, Observation, Order, Period, Query, Recovery,
    RecoveryState, Report, SearchQuery, Signal, Statistic, Symptom, TimeRange, Unit, Window, field,
};
use inquest_sources::{Session, Sources};
use jiff::Timestamp;

pub use self::recount::recount;
use crate::{
    measure::timestamped,
    request_gauge::{Kind, RequestGauge},
    vitals::totals,
};

/// Fewer requests than these prove nothing, however bad the symptom was.
const MIN_REQUESTS: f64 = 10.0;
/// The symptom is gone when no more than this share of it is left.
const TOLERATED: f64 = 0.15;
const CHART_POINTS: f64 = 30.0;

/// Judges the later half of the time from `since` to `now`.
pub async fn measure_recovery(
    sources: &Sources,
    report: &Report,
    since: Timestamp,
    now: Timestamp,
) -> Recovery {
    let unknown = |title: &str, unit, before, reason: String| Recovery {
        state: RecoveryState::Unknown,
        title: title.to_owned(),
        unit,
        before,
        after: None,
        reason,
        points: Vec::new(),
    };
    let Some(symptom) = &report.symptom else {
        return unknown(
            "symptom",
            Unit::Plain,
            None,
            "the report has no symptom to measure again".to_owned(),
        );
    };
    let range = TimeRange {
        start: symptom.points.last().map_or(since, |(last, _)| since.min(*last)).min(now),
        end: now,
    };
    let step_seconds = (range.seconds() / CHART_POINTS).ceil().max(1.0) as u32;
    let reading = Box::pin(Check { sources, report, symptom, since, range, step_seconds }.read()).await;
    let recovery = |reason| unknown(&symptom.title, symptom.unit, Some(symptom.during), reason);
    match reading {
        Err(reason) => recovery(reason),
        Ok(Reading { level, points, verdict }) => {
            let (state, reason) = verdict.unwrap_or_else(|| judge(symptom, level));
            Recovery { state, after: Some(level), points, ..recovery(reason.to_owned()) }
        }
    }
}

/// One measurement of a report's symptom, after the report.
struct Check<'a> {
    sources: &'a Sources,
    report: &'a Report,
    symptom: &'a Symptom,
    /// When the fix ran.
    since: Timestamp,
    /// From the end of the report's chart until now.
    range: TimeRange,
    step_seconds: u32,
}

impl Check<'_> {
    async fn read(&self) -> Result<Reading, String> {
        let Self { symptom, since, range, step_seconds, .. } = *self;
        let window = Window::of(range, since + range.end.duration_since(since) / 2);
        let session = pin(self.sources, self.report, window).await;
        // These futures are large, and a debug build would keep them all on the stack.
        match &symptom.gauge {
            Gauge::ErrorShare { .. } | Gauge::Latency { .. } | Gauge::SlowShare { .. } => {
                let gauge = RequestGauge::of(&symptom.gauge).expect("these are read from spans");
                Box::pin(in_spans(&session, symptom, &gauge, step_seconds)).await
            }
            Gauge::SecretShare { filter } => Box::pin(in_logs(&session, symptom, filter)).await,
            Gauge::Metric { name, filter, statistic } => {
                Box::pin(in_metric(&session, name, filter, *statistic, step_seconds)).await
            }
            Gauge::Pods { kind, namespace, name } => {
                let (level, verdict) =
                    crate::cluster::recovery::measure(&session, (kind, namespace, name), since).await?;
                Ok(Reading { level, points: vec![(range.end, level)], verdict: Some(verdict) })
            }
            Gauge::Rule { expression, labels } => Box::pin(self.read_rule(expression, labels)).await,
        }
    }
}

/// A session in the report's scope.
async fn pin(sources: &Sources, report: &Report, window: Window) -> Session {
    let session = sources.pin(window, report.subject.scope.clone(), report.subject.service.as_deref());
    session.resolve_scope(&report.subject).await;
    session
}

struct Reading {
    level: f64,
    points: Vec<(Timestamp, f64)>,
    /// Where there is none, the level is compared with the symptom's.
    verdict: Option<Verdict>,
}

type Verdict = (RecoveryState, &'static str);

fn judge(symptom: &Symptom, level: f64) -> Verdict {
    let is_secret = matches!(symptom.gauge, Gauge::SecretShare { .. });
    let normal = symptom.normal.filter(|_| !is_secret).unwrap_or(0.0);
    let slack = if matches!(symptom.gauge, Gauge::Latency { .. }) { TIME_FLOOR_MS } else { 0.0 };
    let harm = symptom.during - normal;
    if harm.abs() <= slack + TOLERATED * normal.abs() && !matches!(symptom.gauge, Gauge::Metric { .. })
        || harm == 0.0
    {
        return (RecoveryState::Unknown, "this measure never showed the fault, so it cannot show a recovery");
    }
    // A success share falls where the others rise, so what is left counts in the direction of the harm.
    let left = (level - normal - slack) / harm;
    if left <= if is_secret { 0.0 } else { TOLERATED } {
        (RecoveryState::Recovered, "the symptom is gone and traffic still flows")
    } else {
        (RecoveryState::NotRecovered, "the symptom is still there")
    }
}

async fn in_spans(
    session: &Session,
    symptom: &Symptom,
    gauge: &RequestGauge,
    step_seconds: u32,
) -> Result<Reading, String> {
    /// A p95 needs as many requests as would show a symptom at this share.
    const P95_SHARE: f64 = 0.25;
    let (latest, points) =
        futures::join!(gauge.totals(session, Period::After), gauge.points(session, step_seconds));
    let all = &latest.all;
    let table = all.table().filter(|_| all.observation.is_whole()).ok_or_else(|| why_not(all))?;
    let share = if gauge.kind == Kind::P95 { P95_SHARE } else { symptom.during };
    enough(table.number(0, "count").unwrap_or(0.0), share)?;
    let level = latest.level.ok_or_else(|| why_not(latest.slow.as_ref().unwrap_or(all)))?;
    Ok(Reading { level, points, verdict: None })
}

async fn in_logs(session: &Session, symptom: &Symptom, filter: &[Condition]) -> Result<Reading, String> {
    let search = SearchQuery {
        signal: Signal::Logs,
        filter: filter.to_vec(),
        fields: vec![field::BODY.into()],
        order: Order::Sample,
        limit: 4000,
    };
    let count = |signal, filter| {
        session.ask(Period::After, Query::Aggregate(totals(signal, filter, vec![Measure::Count])))
    };
    let (lines, spans, all_lines) = futures::join!(
        session.ask(Period::After, Query::Search(search)),
        count(Signal::Spans, filter.to_vec()),
        count(Signal::Logs, Vec::new())
    );
    // A cured service may log next to nothing. Its spans then show the traffic, and others' lines that logs still arrive.
    if lines.table().is_none() && !(lines.observation.is_whole() && all_lines.table().is_some()) {
        return Err(why_not(&lines));
    }
    let bodies =
        lines.table().into_iter().flat_map(|table| &table.rows).filter_map(|row| row.first()?.text());
    let share = Share::of(bodies.map(|body| secret_kind(body).is_some()));
    let served = spans.table().and_then(|table| table.number(0, "count")).unwrap_or(0.0);
    enough(served.max(share.total as f64), symptom.during)?;
    Ok(Reading { level: share.rate(), points: vec![(lines.range.start, share.rate())], verdict: None })
}

async fn in_metric(
    session: &Session,
    name: &str,
    filter: &[Condition],
    statistic: Statistic,
    step_seconds: u32,
) -> Result<Reading, String> {
    let query = MetricsQuery {
        names: vec![name.to_owned()],
        filter: filter.to_vec(),
        group_by: Some(Vec::new()),
        step_seconds,
        limit: 10,
    };
    let ask = |period| session.ask(period, Query::Metrics(query.clone()));
    let (evidence, whole) = futures::join!(ask(Period::After), ask(Period::Window));
    let with = |statistic| evidence.metrics().iter().find(|series| series.statistic == statistic);
    let series = with(statistic).ok_or_else(|| why_not(&evidence))?;
    let is_idle = statistic != Statistic::Rate
        && with(Statistic::Rate).is_some_and(|rate| rate.points.iter().all(|(_, rate)| *rate == 0.0));
    if is_idle {
        return Err("no traffic was measured".to_owned());
    }
    let charted = whole.metrics().iter().find(|series| series.statistic == statistic);
    let points = timestamped(&charted.unwrap_or(series).points);
    Ok(Reading { level: mean(series.points.iter().map(|(_, value)| *value)), points, verdict: None })
}

/// Enough that a symptom still at `share` would almost surely have shown.
fn enough(count: f64, share: f64) -> Result<(), String> {
    let needed = (5.0 / share.max(1e-3)).max(MIN_REQUESTS);
    if count < needed {
        Err(format!("too little traffic to judge: {count} records, of {needed:.0} needed"))
    } else {
        Ok(())
    }
}

fn why_not(evidence: &Evidence) -> String {
    match &evidence.observation {
        Observation::Failed { reason, .. } | Observation::Partial { reason, .. } => {
            format!("could not measure: {reason}")
        }
        Observation::Empty | Observation::Complete { .. } => "no traffic was measured".to_owned(),
    }
}
