//! Searches back over hours, on cheap series, for when the trouble began. A rule may have waited long before it fired.

use std::sync::Arc;

use inquest_analysis::{
    Onset,
    history::{Bucket, onset_in_requests, onset_in_series},
};
use inquest_catalog::{Catalog, Concern, Role};
use inquest_core::{Condition, Evidence, MetricsQuery, Period, Query, SeriesQuery, Table, Test, field};
use inquest_sources::Session;
use jiff::Timestamp;

use crate::{
    measure,
    vitals::{P95, vitals},
};

const STEP_SECONDS: u32 = 60;
/// The subject's own metrics that are searched, where it has no spans.
const MAX_NAMES: usize = 30;
const MAX_SERIES: usize = 100;

/// The spans by which work reaches a service, whether or not its tracer sets their kind.
pub fn incoming() -> Condition {
    Condition::new(field::KIND, Test::In(["server", "consumer", "unspecified"].map(Into::into).to_vec()))
}

pub fn of_service(service: Option<&str>) -> Vec<Condition> {
    service.map(|service| Condition::is(field::SERVICE, service)).into_iter().collect()
}

pub async fn in_spans(
    session: &Session,
    service: Option<&str>,
    alert: Timestamp,
    concern: Concern,
) -> Option<Onset> {
    let filter = [of_service(service), vec![incoming()]].concat();
    let history =
        over_hours(session, Query::Series(SeriesQuery { of: vitals(&filter), step_seconds: STEP_SECONDS }))
            .await;
    let bucket = |table: &Table, row| {
        let start = table.cell(row, field::TIME)?.time()?;
        let [count, errors, p95_ms] = ["count", "errors", P95].map(|column| table.number(row, column));
        let time = start.duration_since(alert).as_secs_f64() + f64::from(STEP_SECONDS);
        Some(Bucket { time, count: count?, errors: errors?, p95_ms: p95_ms? })
    };
    let tables = history.iter().filter_map(|evidence| evidence.table());
    let mut buckets: Vec<Bucket> =
        tables.flat_map(|table| (0..table.rows.len()).filter_map(move |row| bucket(table, row))).collect();
    buckets.dedup_by_key(|bucket| bucket.time);
    onset_in_requests(&buckets, concern)
}

/// `listed` is the answer to `Fields` on metrics.
pub async fn in_metrics(
    session: &Session,
    service: Option<&str>,
    listed: &Table,
    alert: Timestamp,
    catalog: &Catalog,
) -> Option<Onset> {
    let mut names: Vec<_> = (0..listed.rows.len())
        .filter_map(|row| {
            let name = listed.text(row, "metric")?;
            let roles = catalog.metric(name).roles();
            let wanted = [Role::Latency, Role::Success, Role::Errors, Role::Backlog, Role::Unknown];
            Some((wanted.iter().position(|role| roles.contains(role))?, name.to_owned()))
        })
        .collect();
    names.sort();
    let names: Vec<String> = names.into_iter().take(MAX_NAMES).map(|(_, name)| name).collect();
    let group_by = service.is_none().then(Vec::new);
    let query = MetricsQuery {
        filter: of_service(service),
        group_by,
        step_seconds: STEP_SECONDS,
        limit: MAX_SERIES,
        names,
    };
    if query.names.is_empty() {
        return None;
    }
    onset_in_series(&measure::join(&over_hours(session, Query::Metrics(query)).await), alert, catalog)
}

async fn over_hours(session: &Session, query: Query) -> [Arc<Evidence>; 2] {
    futures::join!(session.ask(Period::Baseline, query.clone()), session.ask(Period::Window, query)).into()
}
