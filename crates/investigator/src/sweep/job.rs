//! What a job has done since its last success: failed, started and not finished, or not started at all.
//! A sample may miss a job's few records, so they are asked for.

use futures::future::join_all;
use inquest_catalog::Role;
use inquest_core::{
    Cell, Column, Condition, Observation, Order, Period, Query, SearchQuery, Signal, Table, Unit, field,
};

use super::{
    Case,
    logs::line,
    proof::{Labels, Proof, example},
};
use crate::sentence::{clock, date, say};

/// The newest records of each signal, which hold a run's error if it had one.
const MAX_RECORDS: usize = 20;
/// A run goes on logging for about this many seconds after it has reported its success.
const AFTERMATH: f64 = 5.0;

pub struct LastRun {
    /// One of the signs that the catalog's mechanisms know.
    pub sign: &'static str,
    pub proof: Proof,
}

struct Record {
    time: f64,
    signal: Signal,
    /// Its message, which may be empty, if it failed.
    error: Option<String>,
}

/// Of the first suspect, if the alert is about its being overdue.
pub async fn last_run(case: &Case<'_>) -> Option<LastRun> {
    let job = case.diagnosis.suspects.first().filter(|first| case.telemetry.concerns(first.id))?.id;
    let own =
        case.telemetry.series().filter(|(_, track)| track.owner == job && track.role() == Role::LastSuccess);
    let succeeded =
        own.filter_map(|(_, track)| track.points.last()).map(|(_, unix)| *unix).max_by(f64::total_cmp)?;
    let succeeded = succeeded.floor() - case.gathered.alert.as_second() as f64;
    let records = records(case, case.name(job)).await?;
    let latest = records.iter().max_by(|a, b| a.time.total_cmp(&b.time))?;

    let mut labels = Labels::default();
    let whose = labels.name(field::SERVICE, case.name(job));
    let [success, seen] = [succeeded, latest.time.floor()].map(|time| case.time(time));
    let columns = ["last_success", "last_seen"].map(|name| Column::new(name, Unit::Time)).to_vec();
    let table = Table { columns, rows: vec![vec![success.into(), seen.into()]] };
    let evidence = labels.store(case, "a job's last success, and its last record", Signal::Metrics, table);
    let since = records.iter().filter(|record| record.time > succeeded + AFTERMATH);
    let failure = since
        .filter_map(|record| Some((record, record.error.as_ref()?)))
        .min_by_key(|(_, error)| error.is_empty());
    let (sign, gist) = match failure {
        Some((_, error)) if error.is_empty() => ("failed run", say!("a later run failed")),
        Some((Record { time, signal, .. }, error)) => (
            "failed run",
            say!("a later run failed with {}", example(case, case.name(job), *time, error, *signal)),
        ),
        _ if latest.time > succeeded + AFTERMATH => {
            ("unfinished run", say!("it was at work at {}, with no error", clock(seen)))
        }
        _ => ("never started", say!("it has left no span or log line since {}", clock(seen))),
    };
    let claim = say!("{} last succeeded at {}, and {}.", whose, date(success), gist).citing(&evidence);
    Some(LastRun { sign, proof: Proof { claim, gist: Some(gist) } })
}

/// Newest first within each signal. Nothing if a query failed, since then its silence proves nothing.
async fn records(case: &Case<'_>, job: &str) -> Option<Vec<Record>> {
    let of_spans = [field::TIME, field::ERROR, field::MESSAGE].map(String::from).to_vec();
    let pulses = [
        (Signal::Logs, &case.gathered.log_pulse, &case.gathered.log_fields),
        (Signal::Spans, &case.gathered.span_pulse, &of_spans),
    ];
    let asked =
        pulses.into_iter().filter(|(_, pulse, _)| pulse.table().is_some()).flat_map(|(signal, _, fields)| {
            let filter = vec![Condition::is(field::SERVICE, job)];
            let query = Query::Search(SearchQuery {
                signal,
                filter,
                fields: fields.clone(),
                order: Order::Newest,
                limit: MAX_RECORDS,
            });
            [Period::Window, Period::Baseline].map(|period| {
                let query = query.clone();
                async move { (signal, case.session.ask(period, query).await) }
            })
        });
    let mut records = Vec::new();
    for (signal, answer) in join_all(asked).await {
        if matches!(answer.observation, Observation::Failed { .. }) {
            return None;
        }
        let Some(table) = answer.table() else { continue };
        for row in 0..table.rows.len() {
            let error = match line(table, row).filter(|_| signal == Signal::Logs) {
                Some(line) => line.is_error().then(|| line.text().into_owned()),
                None if table.cell(row, field::ERROR) == Some(&Cell::Bool(true)) => {
                    Some(table.text(row, field::MESSAGE).unwrap_or_default().to_owned())
                }
                None => None,
            };
            records.push(Record {
                time: case.gathered.seconds(table.cell(row, field::TIME)?.time()?),
                signal,
                error,
            });
        }
    }
    Some(records)
}
