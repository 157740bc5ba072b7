//! `search`. SigNoz gives the newest first, so samples go by random ids.

use inquest_core::{Column, Data, Observation, Order, SearchQuery, Signal, Table, field};
use serde_json::json;

use super::{
    MAX_ROWS, Signoz, check_limit,
    filter::all,
    ordered, raw,
    reply::{Raw, Scalar},
};
use crate::Fault;

/// The digits of a log's id, which begins with its time and ends at random.
const ID_DIGITS: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

impl Signoz<'_> {
    pub(super) async fn search(self, query: &SearchQuery) -> Result<Observation, Fault> {
        check_limit(query.limit)?;
        if query.signal == Signal::Metrics || query.fields.is_empty() {
            return Err(Fault::bad_query("this needs spans or logs, and at least one field"));
        }
        let fields: Vec<&str> = query.fields.iter().map(String::as_str).collect();
        let schema = self.schema(query.signal, &query.filter, &fields).await?;
        for name in fields.iter().filter(|name| **name != field::TIME && !name.starts_with(field::EVENT)) {
            schema.key(name)?;
        }
        let limit = query.limit.min(MAX_ROWS - 1);
        let filter = schema.filter(&query.filter)?;
        let thinning = match (query.order, query.signal) {
            (Order::Sample, Signal::Logs) => self.thinning(&filter, limit).await?,
            _ => None,
        };
        let order = match (query.order, query.signal) {
            (Order::Sample, Signal::Spans) => ordered("span_id", "asc"),
            (Order::Sample | Order::Newest, _) => ordered("timestamp", "desc"),
            (Order::Oldest, _) => ordered("timestamp", "asc"),
        };
        let mut spec = raw(query.signal, all([filter].into_iter().chain(thinning.clone())), order, limit + 1);
        if fields.iter().all(|name| !name.contains('.')) {
            spec["selectFields"] = schema.lean_columns().into();
        }
        let mut reply = self.run::<Raw>("raw", vec![spec]).await?;
        let mut rows = reply.results.remove(0).rows;
        let is_cut = rows.len() > limit || thinning.is_some();
        rows.truncate(limit);
        if query.order == Order::Sample {
            rows.sort_by_key(|row| row.timestamp);
        }
        let cut = is_cut.then(|| format!("{} of the matching records; there are more", rows.len()));
        let table = Table {
            columns: fields.iter().map(|name| Column::of_field(name)).collect(),
            rows: rows
                .iter()
                .map(|row| fields.iter().map(|name| row.field(query.signal, name)).collect())
                .collect(),
        };
        Ok(Observation::of(Data::Table(table), reply.warning.or(cut)))
    }

    /// A filter that keeps a little under `limit` of the matching logs, at random, if there are more.
    async fn thinning(self, filter: &str, limit: usize) -> Result<Option<String>, Fault> {
        let spec = json!({"signal": "logs", "filter": {"expression": filter}, "aggregations": [{"expression": "count()"}]});
        let reply = self.run::<Scalar>("scalar", vec![spec]).await?;
        let count = reply.results[0].data.first().and_then(|row| row.first()?.number()).unwrap_or_default();
        let limit = limit as f64;
        // Aims two standard deviations low, since an excess would be cut from the oldest end.
        let share = (limit - 2.0 * limit.sqrt()).max(limit / 2.0) / count;
        Ok((count > limit).then(|| format!("log.id REGEXP '{}$'", endings(share))))
    }
}

/// A pattern for the last digits of about this share of all ids, and no more.
fn endings(share: f64) -> String {
    let digits = share * ID_DIGITS.len() as f64;
    let whole = digits as usize;
    let (all, next) = (&ID_DIGITS[..whole], &ID_DIGITS[whole..=whole]);
    match whole {
        0 => format!("{}{next}", endings(digits)),
        1..10 if digits.fract() > 0.2 => format!("([{all}]|{}{next})", endings(digits.fract())),
        _ => format!("[{all}]"),
    }
}
