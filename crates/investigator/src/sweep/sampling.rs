//! Which traces to read, when there are too many to read them all.

use std::sync::Arc;

use futures::future::join_all;
use inquest_analysis::{SampleKind, Share, TIME_FLOOR_MS};
use inquest_catalog::Catalog;
use inquest_core::{
    AggregateQuery, Condition, Evidence, Measure, Period, Query, Signal, Table, Test, TracesQuery, field,
};
use inquest_sources::Session;
use jiff::SignedDuration;

use super::onset::{incoming, of_service};

/// The time before the alert, or an early onset, from which `Period::After` runs here.
pub const RECENT: SignedDuration = SignedDuration::from_mins(4);
const MAX_SERVICES: usize = 2000;
/// The spans of all samples together. A window that holds no more is read whole.
const MAX_SPANS: usize = 40_000;
const MAX_TRACES: usize = 4000;
/// How many of the services that got worse have a sample of their own.
const MAX_FOCUSED: usize = 2;
/// The busiest operations among which health checks are looked for, and the most that are left out.
const MAX_OPERATIONS: usize = 2000;
const MAX_PROBES: usize = 10;
const P99: &str = "p99(duration_ms)";

pub fn by_service() -> Query {
    let measures = vec![Measure::Count, Measure::Errors, Measure::P99(field::DURATION_MS.into())];
    let group_by = vec![field::SERVICE.into()];
    Query::Aggregate(AggregateQuery {
        signal: Signal::Spans,
        filter: Vec::new(),
        group_by,
        measures,
        limit: MAX_SERVICES,
    })
}

/// One row of [`by_service`].
pub struct Totals<'t> {
    pub service: &'t str,
    failed: Share,
    p99_ms: f64,
}

pub fn totals(evidence: &Evidence) -> Vec<Totals<'_>> {
    let row = |table: &'_ Table, row, column| table.number(row, column).unwrap_or(0.0);
    let rows =
        evidence.table().into_iter().flat_map(|table| (0..table.rows.len()).map(move |index| (table, index)));
    rows.map(|(table, index)| Totals {
        service: table.text(index, field::SERVICE).unwrap_or_default(),
        failed: Share {
            hits: row(table, index, "errors") as usize,
            total: row(table, index, "count") as usize,
        },
        p99_ms: row(table, index, P99),
    })
    .collect()
}

/// The samples, and the names of the health checks that they leave out.
pub async fn samples(
    session: &Session,
    before: &[Totals<'_>],
    recent: &[Totals<'_>],
    alerting: Option<&str>,
    catalog: &Catalog,
) -> (Vec<(SampleKind, Arc<Evidence>)>, Vec<String>) {
    let draw = async |draw, period, filter, share: f64| {
        let (max_traces, max_spans) =
            ((MAX_TRACES as f64 * share) as usize, (MAX_SPANS as f64 * share) as usize);
        (draw, session.ask(period, Query::Traces(TracesQuery { filter, max_traces, max_spans })).await)
    };
    let all = || before.iter().chain(recent);
    match all().map(|totals| totals.failed.total).sum() {
        0 => return Default::default(),
        1..=MAX_SPANS => {
            return (vec![draw(SampleKind::Ordinary, Period::Window, Vec::new(), 1.0).await], Vec::new());
        }
        _ => {}
    }
    let probes = probes(session, alerting, catalog).await;
    let others = probes.iter().map(|probe| Condition::new(field::NAME, Test::IsNot(probe.as_str().into())));
    let real: Vec<Condition> = others.chain((!probes.is_empty()).then(incoming)).collect();
    let through = |service: Option<&str>| [of_service(service), real.clone()].concat();
    let [earlier, later] =
        [Period::Before, Period::After].map(|period| session.window().range(period).seconds());
    let shorter = if later > 2.0 * earlier { Period::Before } else { Period::After };
    let ours = all().filter(|totals| alerting.is_none_or(|service| service == totals.service));
    let slow = Condition::new(
        field::DURATION_MS,
        Test::AtLeast(ours.map(|totals| totals.p99_ms).fold(0.0, f64::max)),
    );
    let mut draws = vec![
        draw(SampleKind::Ordinary, Period::Window, through(alerting), 0.35),
        draw(SampleKind::Dense, shorter, through(alerting), 0.35),
        draw(SampleKind::Harmed, Period::Window, [through(alerting), vec![slow]].concat(), 0.1),
    ];
    if all().any(|totals| totals.failed.hits > 0) {
        draws.push(draw(SampleKind::Harmed, Period::Window, vec![Condition::is(field::ERROR, true)], 0.1));
    }
    // A service that few requests reach is missing from the other samples, healthy requests above all.
    for service in
        worsened(before, recent).into_iter().filter(|service| Some(*service) != alerting).take(MAX_FOCUSED)
    {
        draws.push(draw(SampleKind::Harmed, Period::Window, through(Some(service)), 0.05));
    }
    (join_all(draws).await, probes)
}

/// Health checks can outnumber real requests a hundred times, and would fill a sample.
async fn probes(session: &Session, service: Option<&str>, catalog: &Catalog) -> Vec<String> {
    let filter = [of_service(service), vec![incoming()]].concat();
    let query = AggregateQuery {
        group_by: vec![field::NAME.into()],
        limit: MAX_OPERATIONS,
        ..crate::vitals::totals(Signal::Spans, filter, vec![Measure::Count])
    };
    let busiest = session.ask(Period::Window, Query::Aggregate(query)).await;
    let names =
        busiest.table().into_iter().flat_map(|table| &table.rows).filter_map(|row| row.first()?.text());
    names.filter(|name| catalog.is_probe(name)).take(MAX_PROBES).map(str::to_owned).collect()
}

/// The services whose failures or slowest requests at least doubled, worst first.
fn worsened<'t>(before: &[Totals], recent: &[Totals<'t>]) -> Vec<&'t str> {
    let mut worse = Vec::new();
    for now in recent {
        let Some(then) = before.iter().find(|then| then.service == now.service) else { continue };
        let is_failing = now.failed.surprise_over(then.failed) >= 3.0;
        let failing = if is_failing { now.failed.rate() / (then.failed.rate() + 0.001) } else { 0.0 };
        worse.push((failing.max(now.p99_ms / (then.p99_ms + TIME_FLOOR_MS)), now.service));
    }
    worse.sort_by(|a, b| b.0.total_cmp(&a.0));
    worse.into_iter().take_while(|(growth, _)| *growth >= 2.0).map(|(_, service)| service).collect()
}
