//! One piece of evidence: what was asked, and the table that came back with the cited cells marked.

use std::collections::BTreeSet;

use inquest_core::{
    AggregateQuery, Asked, Cell, CellRef, Condition, Data, Evidence, EvidenceId, Observation, Period, Query,
    Signal, Table, Test, Unit,
    format::{clock, quantity},
};
use maud::{Html, html};

/// Enough rows to compare a cited one with.
const CONTEXT_ROWS: usize = 6;
const MAX_CITED_ROWS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Rows {
    All,
    /// And a few others, with a link to the page that has them all.
    Cited,
}

pub fn evidence(evidence: &Evidence, cited: &[CellRef], incident_path: &str, rows: Rows) -> Html {
    let (tone, status, reason) = status(&evidence.observation);
    html! {
        figure.evidence {
            figcaption {
                (link(evidence.id, incident_path))
                @match &evidence.query {
                    Asked::Derived { derived, from } => span {
                        code.query { (derived) }
                        @if !from.is_empty() { ", worked out from" }
                        @for id in from { " " (link(*id, incident_path)) }
                    },
                    other => code.query { (asked(other)) },
                }
                span.facts {
                    span class={ "chip " (tone) } { (status) }
                    span { (period(evidence.period)) ", " (evidence.range.start.strftime("%Y-%m-%d %H:%M:%S")) " to " (clock(evidence.range.end)) }
                    span { (evidence.source) ", " (quantity(evidence.took_ms as f64, Unit::Milliseconds)) }
                    @if let Some(url) = evidence.link.as_deref().filter(|url| is_web_address(url)) {
                        a href=(url) rel="noreferrer" { "Open in " (evidence.source) " ↗" }
                    }
                }
            }
            @if let Some(reason) = reason { p.note { (reason) } }
            @match evidence.observation.data() {
                Some(Data::Table(result)) => (table(evidence, result, cited, incident_path, rows)),
                Some(other) => p.note { (left_out(evidence, other.rows())) },
                None if evidence.observation.is_whole() => p.note { "Nothing matched." },
                None => {}
            }
        }
    }
}

fn left_out(evidence: &Evidence, rows: usize) -> Html {
    let what = match evidence.query {
        Asked::Query(Query::Traces(_)) => "traces",
        Asked::Query(Query::Metrics(_)) => "series",
        _ => "rows",
    };
    html! {
        "Inquest read " (quantity(rows as f64, Unit::Count)) " " (what) " here. To stay small, the report keeps only "
        "the tables that were worked out from them, and their SHA-256: " code { (evidence.sha256()) }
    }
}

/// For a list of evidence.
pub fn line(evidence: &Evidence, incident_path: &str) -> Html {
    let (tone, status, reason) = status(&evidence.observation);
    html! {
        (link(evidence.id, incident_path)) " " code.query { (asked(&evidence.query)) }
        span.note {
            span class={ "toned " (tone) } { (status) } ", " (period(evidence.period))
            @if let Some(reason) = reason { ": " (reason) }
        }
    }
}

pub fn link(id: EvidenceId, incident_path: &str) -> Html {
    html! { a.id href={ (incident_path) "/evidence/" (id) } { (id) } }
}

fn is_web_address(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

/// A tone, a word, and why the result is not whole.
pub fn status(observation: &Observation) -> (&'static str, &'static str, Option<&str>) {
    match observation {
        Observation::Complete { .. } => ("calm", "complete", None),
        Observation::Empty => ("calm", "empty", None),
        Observation::Partial { reason, .. } => ("warn", "partial", Some(reason)),
        Observation::Failed { reason, .. } => ("bad", "failed", Some(reason)),
    }
}

fn table(evidence: &Evidence, table: &Table, cited: &[CellRef], incident_path: &str, rows: Rows) -> Html {
    let own = cited.iter().filter(|cell| cell.evidence == evidence.id && cell.row < table.rows.len());
    let cited: BTreeSet<_> = own.map(|cell| (cell.row, cell.column.as_str())).collect();
    let cited_rows: BTreeSet<_> = cited.iter().map(|(row, _)| *row).collect();
    let room = match rows {
        Rows::All => usize::MAX,
        Rows::Cited => cited_rows.len().clamp(CONTEXT_ROWS, MAX_CITED_ROWS),
    };
    let others = (0..table.rows.len()).filter(|row| !cited_rows.contains(row));
    let shown: BTreeSet<_> = cited_rows.iter().copied().chain(others).take(room).collect();
    let is_figure = |unit| !matches!(unit, Unit::Label | Unit::Time);
    html! {
        div.scroll tabindex="0" role="group" aria-label={ "Result of " (evidence.id) } {
            table {
                thead { tr {
                    th.row { "row" }
                    @for column in &table.columns { th.figure[is_figure(column.unit)] { @for part in column.name.split_inclusive(['_', '.']) { (part) wbr; } } }
                } }
                tbody { @for &row in &shown { tr.cited[cited_rows.contains(&row)] {
                    td.row { (row) }
                    @for (cell, column) in table.rows[row].iter().zip(&table.columns) {
                        td.figure[is_figure(column.unit)] title=[cell.number()] {
                            @if cited.contains(&(row, column.name.as_str())) {
                                mark { (written(cell, column.unit)) }
                            } @else {
                                (written(cell, column.unit))
                            }
                        }
                    }
                } } }
            }
        }
        @if shown.len() < table.rows.len() {
            p.note { (shown.len()) " of " (table.rows.len()) " rows. All of them: " (link(evidence.id, incident_path)) }
        }
    }
}

fn written(cell: &Cell, unit: Unit) -> String {
    match (cell, unit) {
        (Cell::Null, _) => "–".to_owned(),
        (_, Unit::Label) => cell.to_string(),
        (Cell::Number(number), _) => quantity(*number, unit),
        _ => cell.time().map_or_else(|| cell.to_string(), clock),
    }
}

pub fn period(period: Period) -> &'static str {
    match period {
        Period::Window => "whole window",
        Period::Before => "before the onset",
        Period::After => "since the onset",
        Period::Baseline => "baseline",
        Period::DayEarlier => "a day earlier",
    }
}

/// Such as `count, errors of spans by service where kind = server`.
pub fn asked(asked: &Asked) -> String {
    let query = match asked {
        Asked::Query(query) => query,
        Asked::Tool { tool, arguments } => return format!("{tool} {arguments}"),
        Asked::Derived { derived, from } => {
            return format!(
                "{derived}{}",
                clause(", worked out from ", from.iter().map(ToString::to_string), ", ")
            );
        }
    };
    let signal = match query.signal() {
        Signal::Spans => "spans",
        Signal::Logs => "logs",
        Signal::Metrics => "metrics",
    };
    let by = |fields: &[String]| clause(" by ", fields.iter().cloned(), ", ");
    let aggregate = |query: &AggregateQuery| {
        let measures = clause("", query.measures.iter().map(|measure| measure.column().name), ", ");
        format!("{measures} of {signal}{}", by(&query.group_by))
    };
    let what = match query {
        Query::Fields(_) => format!("fields of {signal}"),
        Query::Aggregate(query) => aggregate(query),
        Query::Series(query) => format!("{} every {} s", aggregate(&query.of), query.step_seconds),
        Query::Search(query) => format!("{} of up to {} {signal}", query.fields.join(", "), query.limit),
        Query::Traces(query) => format!("up to {} whole traces", query.max_traces),
        Query::Metrics(query) => {
            format!("metrics {}{}", query.names.join(", "), by(query.group_by.as_deref().unwrap_or_default()))
        }
    };
    what + &clause(" where ", query.filter().iter().map(condition), " and ")
}

fn clause(lead: &str, parts: impl Iterator<Item = String>, between: &str) -> String {
    let parts: Vec<_> = parts.collect();
    if parts.is_empty() { String::new() } else { format!("{lead}{}", parts.join(between)) }
}

fn condition(Condition { field, test }: &Condition) -> String {
    match test {
        Test::Is(value) => format!("{field} = {value}"),
        Test::IsNot(value) => format!("{field} ≠ {value}"),
        Test::IsOrAbsent(value) => format!("{field} = {value} or is absent"),
        Test::In(values) => format!("{field} in ({})", clause("", values.iter().map(Cell::to_string), ", ")),
        Test::AtLeast(value) => format!("{field} ≥ {value}"),
        Test::Below(value) => format!("{field} < {value}"),
        Test::Contains(text) => format!("{field} contains {text:?}"),
        Test::Matches(pattern) => format!("{field} matches {pattern:?}"),
        Test::Exists => format!("{field} exists"),
    }
}
