//! Reads whatever a tool returns as a table, the one shape that a claim can point into.

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::{Cell, Column, Data, Observation, Table, Unit};
use inquest_redact::Redactor;
use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::Fault;

const MAX_ROWS: usize = 2000;
const MAX_COLUMNS: usize = 60;
const TIME_COLUMNS: &[&str] = &["time", "timestamp"];
/// Keys by which servers say that there is more, or that something went wrong on the way.
const CUT_MARKS: &[&str] = &[
    "warning",
    "warnings",
    "truncated",
    "resultsTruncated",
    "hasMore",
    "has_more",
    "nextCursor",
    "incomplete_results",
];

type Row = BTreeMap<String, Cell>;

/// With `is_timed`, a column of times is marked as such, so that rows outside the period are rejected.
/// It redacts first, because a secret may be known only by what stands around it.
pub fn read(texts: &[String], is_timed: bool, redactor: &Redactor) -> Result<Observation, Fault> {
    let mut reply = texts.first().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    redactor.json(&mut reply);
    let (mut rows, mut cut) = match reply {
        Value::Object(reply) => (records(&reply)?, cut_mark(&reply)),
        Value::Array(items) => (items.iter().map(row).collect(), None),
        _ => (lines(&redactor.text(&texts.join("\n"))), None),
    };
    if rows.len() > MAX_ROWS {
        cut = Some(format!("only the first {MAX_ROWS} of {} rows were kept", rows.len()));
        rows.truncate(MAX_ROWS);
    }
    let names: BTreeSet<&String> = rows.iter().flat_map(Row::keys).collect();
    if names.len() > MAX_COLUMNS {
        cut = Some(format!("only {MAX_COLUMNS} of {} columns were kept", names.len()));
    }
    let names: Vec<&String> = names.into_iter().take(MAX_COLUMNS).collect();
    let cells = |row: &Row| names.iter().map(|name| row.get(*name).cloned().unwrap_or_default()).collect();
    let mut table = Table { columns: Vec::new(), rows: rows.iter().map(cells).collect() };
    for (index, name) in names.iter().enumerate() {
        let column = || table.rows.iter().map(|row| &row[index]);
        let times: Option<Vec<Timestamp>> = (is_timed && TIME_COLUMNS.contains(&name.as_str()))
            .then(|| column().map(time).collect())
            .flatten();
        let is_measure = column().all(|cell| matches!(cell, Cell::Number(_) | Cell::Null));
        let unit = match times {
            Some(times) => {
                table.rows.iter_mut().zip(times).for_each(|(row, time)| row[index] = time.into());
                Unit::Time
            }
            None if is_measure => Unit::Plain,
            None => Unit::Label,
        };
        table.columns.push(Column::new(*name, unit));
    }
    Ok(Observation::of(Data::Table(table), cut))
}

/// The longest list of records in the reply, or else the reply as one record.
fn records(reply: &Map<String, Value>) -> Result<Vec<Row>, Fault> {
    if let Some(error) =
        ["error", "errors"].iter().filter_map(|key| reply.get(*key)).find(|error| is_set(error))
    {
        return Err(Fault::unavailable(format!("the tool answered with an error: {error}")));
    }
    let lists = reply.values().filter_map(Value::as_array).filter(|items| items.iter().all(Value::is_object));
    // A record such as a pod has a name and lists of its own; an envelope has only counts and flags beside its list.
    let is_record =
        ["id", "name", "kind"].iter().any(|key| reply.contains_key(*key)) && !reply.contains_key("items");
    Ok(match lists.max_by_key(|items| items.len()) {
        Some(items) if !is_record => items.iter().map(row).collect(),
        _ if reply.values().all(Value::is_null) => Vec::new(),
        _ => vec![row(&Value::Object(reply.clone()))],
    })
}

fn cut_mark(reply: &Map<String, Value>) -> Option<String> {
    let nested = reply.values().filter_map(Value::as_object).flatten();
    let mut marks =
        reply.iter().chain(nested).filter(|(key, value)| CUT_MARKS.contains(&key.as_str()) && is_set(value));
    marks.next().map(|(key, value)| format!("the tool says {key}: {value}"))
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Number(_) => false,
        Value::Bool(set) => *set,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
    }
}

fn lines(text: &str) -> Vec<Row> {
    let filled = text.lines().filter(|line| !line.trim().is_empty());
    filled.map(|line| Row::from([("text".to_owned(), line.into())])).collect()
}

fn row(value: &Value) -> Row {
    let mut row = Row::new();
    flatten(None, value, &mut row);
    row
}

fn flatten(path: Option<&str>, value: &Value, row: &mut Row) {
    let cell = match value {
        Value::Object(entries) => {
            for (key, entry) in entries {
                flatten(Some(&path.map_or_else(|| key.clone(), |path| format!("{path}.{key}"))), entry, row);
            }
            return;
        }
        other => crate::cell(other),
    };
    row.insert(path.unwrap_or("value").to_owned(), cell);
}

/// RFC 3339, or Unix time in whichever unit puts it in this era.
fn time(cell: &Cell) -> Option<Timestamp> {
    cell.time().or_else(|| {
        let number: f64 = cell.to_string().parse().ok()?;
        let seconds =
            [1.0, 1e3, 1e6, 1e9].into_iter().map(|unit| number / unit).find(|seconds| *seconds < 1e11)?;
        Timestamp::from_microsecond((seconds * 1e6) as i64).ok()
    })
}
