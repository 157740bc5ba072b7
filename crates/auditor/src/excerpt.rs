//! Evidence as a model reads it: a small table, with whatever was cut marked.

use std::{collections::BTreeSet, fmt::Write};

use inquest_core::{Asked, Cell, Claim, Condition, Evidence, Observation, Query, Table, Test, Unit, format};

use crate::{period::describe, sentence::quotes};

const MAX_TEXT_CHARS: usize = 160;
const MAX_NAMED_ROWS: usize = 8;

/// The rows in `keep`, and as many from the head and the tail as fit in `bytes`.
pub fn excerpt(evidence: &Evidence, keep: &BTreeSet<usize>, bytes: usize) -> String {
    let mut text = format!("{}: {}; {}", evidence.id, question(&evidence.query), describe(evidence.period));
    let status = match &evidence.observation {
        Observation::Complete { .. } => "complete".into(),
        Observation::Empty => "empty: no matching records".into(),
        Observation::Partial { reason, .. } => format!("PARTIAL, so no total or absence: {}", quoted(reason)),
        Observation::Failed { reason, .. } => format!("FAILED, so nothing is known: {}", quoted(reason)),
    };
    let _ = writeln!(text, "; {status}");
    let Some(table) = evidence.table() else { return text };
    let names: Vec<_> = table.columns.iter().map(|column| quoted(&column.name)).collect();
    let _ = writeln!(text, "{}", names.join("|"));

    let mut next = 0;
    for row in choose(table, keep, bytes.saturating_sub(text.len())).into_iter().chain([table.rows.len()]) {
        if row > next {
            let _ = writeln!(text, "[{} rows cut]", row - next);
        }
        text.extend(table.rows.get(row).map(|_| line(table, row)));
        next = row + 1;
    }
    text
}

fn choose(table: &Table, keep: &BTreeSet<usize>, bytes: usize) -> BTreeSet<usize> {
    let mut chosen: BTreeSet<_> = keep.range(..table.rows.len()).copied().collect();
    let mut used: usize = chosen.iter().map(|&row| line(table, row).len()).sum();
    let mut rest = (0..table.rows.len()).filter(|row| !keep.contains(row));
    // The largest rows come first, so the head gets two for each of the tail's.
    for turn in 0.. {
        let Some(row) = (if turn % 3 == 2 { rest.next_back() } else { rest.next() }) else { break };
        used += line(table, row).len();
        if used > bytes && !chosen.is_empty() {
            break;
        }
        chosen.insert(row);
    }
    chosen
}

fn line(table: &Table, row: usize) -> String {
    let cells = table.rows[row].iter().zip(&table.columns).map(|(cell, column)| match (cell, column.unit) {
        (Cell::Number(value), unit) if unit != Unit::Label => format::quantity(*value, unit),
        (_, Unit::Time) if let Some(time) = cell.time() => time.strftime("%H:%M:%S").to_string(),
        _ => quoted(&cell.to_string()),
    });
    cells.collect::<Vec<_>>().join("|") + "\n"
}

/// Telemetry's own text stays on its line and inside its quotes, so it cannot pose as a row or as us.
pub fn quoted(text: &str) -> String {
    let short = format::clip(text, MAX_TEXT_CHARS);
    let is_plain = !short.is_empty()
        && short.chars().all(|letter| letter.is_alphanumeric() || "._-/:()".contains(letter));
    if is_plain { short } else { serde_json::Value::from(short).to_string() }
}

fn question(asked: &Asked) -> String {
    match asked {
        Asked::Derived { derived, .. } => quoted(derived),
        Asked::Tool { tool, arguments } => format!("{tool} {}", quoted(&arguments.to_string())),
        Asked::Query(Query::Series(series)) => {
            format!("{} in steps of {} s", records(&Query::Aggregate(series.of.clone())), series.step_seconds)
        }
        Asked::Query(query) => records(query),
    }
}

/// Such as `spans where service = cart`.
pub fn records(query: &Query) -> String {
    let signal = format!("{:?}", query.signal()).to_lowercase();
    let conditions: Vec<_> = query.filter().iter().map(condition).collect();
    if conditions.is_empty() { signal } else { format!("{signal} where {}", conditions.join(" and ")) }
}

fn condition(Condition { field, test }: &Condition) -> String {
    let value = |cell: &Cell| quoted(&cell.to_string());
    let test = match test {
        Test::Is(cell) | Test::IsOrAbsent(cell) => format!("= {}", value(cell)),
        Test::IsNot(cell) => format!("!= {}", value(cell)),
        Test::In(cells) => {
            format!("in {}", quoted(&cells.iter().map(Cell::to_string).collect::<Vec<_>>().join(",")))
        }
        Test::AtLeast(bound) => format!(">= {bound}"),
        Test::Below(bound) => format!("< {bound}"),
        Test::Contains(text) => format!("contains {}", quoted(text)),
        Test::Matches(pattern) => format!("matches {}", quoted(pattern)),
        Test::Exists => "exists".into(),
    };
    format!("{} {test}", quoted(field))
}

/// Every row of `source` that the claim's figures read, and the few that carry most of its names.
pub fn cited_rows(claim: &Claim, source: &Evidence) -> BTreeSet<usize> {
    let cells = claim.figures.iter().flat_map(|figure| figure.formula.cells());
    let read = cells.filter(|cell| cell.evidence == source.id).map(|cell| cell.row);
    let mentions =
        |row: &Vec<Cell>| row.iter().filter_map(Cell::text).filter(|text| quotes(text, &claim.text)).count();
    let rows = source.table().into_iter().flat_map(|table| table.rows.iter().map(mentions).enumerate());
    let mut named: Vec<_> = rows.filter(|(_, mentions)| *mentions > 0).collect();
    named.sort_by_key(|(_, mentions)| std::cmp::Reverse(*mentions));
    read.chain(named.into_iter().take(MAX_NAMED_ROWS).map(|(row, _)| row)).collect()
}
