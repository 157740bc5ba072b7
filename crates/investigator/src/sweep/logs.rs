//! Which log records the sweep reads, and which of their fields.

use std::sync::Arc;

use futures::future::join_all;
use inquest_analysis::{Exception, Logged, detect::WARNING};
use inquest_catalog::Concern;
use inquest_core::{
    Condition, Evidence, FieldsQuery, Order, Period, Query, SearchQuery, Signal, Table, Test, field,
};
use inquest_sources::Session;

const MAX_LOGS: usize = 4000;
/// A line such as `request failed` says why only in these.
const EXCEPTION_TYPE: &str = "attribute.exception.type";
const EXCEPTION_MESSAGE: &str = "attribute.exception.message";

/// The fields that were read, and the samples.
pub async fn read(session: &Session, concern: Concern) -> (Vec<String>, Vec<Arc<Evidence>>) {
    // A backend refuses a field that it has never seen.
    let known = session.ask(Period::Window, Query::Fields(FieldsQuery { signal: Signal::Logs })).await;
    let is_known = |wanted: &&str| {
        known
            .table()
            .is_some_and(|table| (0..table.rows.len()).any(|row| table.text(row, "field") == Some(wanted)))
    };
    let fields = [field::TIME, field::SERVICE, field::SEVERITY, field::BODY].into_iter();
    let fields: Vec<String> = fields
        .chain([EXCEPTION_TYPE, EXCEPTION_MESSAGE].into_iter().filter(is_known))
        .map(String::from)
        .collect();

    let level = |test| Condition::new(field::SEVERITY, test);
    let mut filters = vec![level(Test::AtLeast(WARNING.into())), level(Test::Below(WARNING.into()))];
    if concern == Concern::Secret {
        // A secret in one line of thousands would escape an even sample.
        let words = ["key", "token", "secret", "passw", "bearer"];
        filters.extend(words.map(|word| Condition::new(field::BODY, Test::Contains(word.into()))));
    }
    let search = |condition| SearchQuery {
        signal: Signal::Logs,
        filter: vec![condition],
        fields: fields.clone(),
        order: Order::Sample,
        limit: MAX_LOGS,
    };
    let samples = join_all(
        filters.into_iter().map(|condition| session.ask(Period::Window, Query::Search(search(condition)))),
    )
    .await;
    (fields, samples)
}

pub fn line(table: &Table, row: usize) -> Option<Logged<'_>> {
    let text = |column| table.text(row, column).unwrap_or_default();
    Some(Logged {
        time: table.cell(row, field::TIME)?.time()?,
        service: table.text(row, field::SERVICE)?,
        severity: table.number(row, field::SEVERITY).unwrap_or(0.0) as u8,
        body: table.text(row, field::BODY)?,
        exception: Exception { kind: text(EXCEPTION_TYPE), message: text(EXCEPTION_MESSAGE), stack: "" },
    })
}
