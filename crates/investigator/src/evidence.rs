//! How much of an investigation's evidence its report carries.

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::{Cell, Data, Evidence, EvidenceId, Observation, Report, Table, format::clip};
use inquest_sources::Session;

/// A table with more rows or bytes stays out of the report unless a claim cites it.
const MAX_UNCITED_ROWS: usize = 200;
const MAX_UNCITED_BYTES: usize = 32 << 10;
/// Of all the tables that no claim cites.
const MAX_ALL_UNCITED_BYTES: usize = 256 << 10;
/// A cited table keeps every row, since claims count them. Past this size, its long texts are cut.
const MAX_CITED_BYTES: usize = 128 << 10;
/// More than a claim quotes of one text.
const MIN_CUT_CHARS: usize = 256;
/// About what a number takes in JSON, or the quotes around a text.
const CELL_BYTES: usize = 8;

/// Puts all of the session's evidence in the report: its tables where a claim cites them or they are small.
/// Whatever is cut or left out carries the hash of the whole.
pub fn attach_evidence(report: &mut Report, session: &Session) {
    let cited: BTreeSet<EvidenceId> =
        report.claims.iter().flat_map(|claim| claim.evidence.iter().copied()).collect();
    // A sample of traces is slow to hash, and evidence is attached again as claims are added.
    let mut hashes: BTreeMap<_, _> = report
        .evidence
        .drain(..)
        .filter_map(|evidence| Some((evidence.id, evidence.result_sha256?)))
        .collect();
    let mut room = MAX_ALL_UNCITED_BYTES;
    for evidence in session.evidence() {
        let smaller = match evidence.observation.data() {
            None => None,
            Some(Data::Table(table)) if cited.contains(&evidence.id) => {
                with_texts_cut(table).map(Data::Table)
            }
            Some(Data::Table(table))
                if table.rows.len() <= MAX_UNCITED_ROWS && bytes(table) <= MAX_UNCITED_BYTES.min(room) =>
            {
                room -= bytes(table);
                None
            }
            Some(data) => Some(Data::Omitted { rows: data.rows() }),
        };
        report.evidence.push(match smaller {
            None => Evidence::clone(&evidence),
            Some(result) => {
                let hash = hashes.remove(&evidence.id).unwrap_or_else(|| evidence.sha256());
                standing_in(&evidence, result, hash)
            }
        });
    }
}

fn bytes(table: &Table) -> usize {
    table.rows.iter().flatten().map(|cell| CELL_BYTES + cell.text().map_or(0, str::len)).sum()
}

/// Nothing where it can stay as it is.
fn with_texts_cut(table: &Table) -> Option<Table> {
    if bytes(table) <= MAX_CITED_BYTES {
        return None;
    }
    let max_chars = (MAX_CITED_BYTES / table.rows.len()).max(MIN_CUT_CHARS);
    let cut = |cell: &Cell| cell.text().map_or_else(|| cell.clone(), |text| clip(text, max_chars).into());
    let rows = table.rows.iter().map(|row| row.iter().map(cut).collect()).collect();
    Some(Table { columns: table.columns.clone(), rows }).filter(|smaller| smaller != table)
}

fn standing_in(whole: &Evidence, result: Data, hash: String) -> Evidence {
    let observation = match &whole.observation {
        Observation::Partial { reason, .. } => Observation::Partial { result, reason: reason.clone() },
        _ => Observation::Complete { result },
    };
    Evidence {
        observation,
        result_sha256: Some(hash),
        source: whole.source.clone(),
        query: whole.query.clone(),
        link: whole.link.clone(),
        ..*whole
    }
}

#[cfg(test)]
mod tests {
    use inquest_core::Column;

    use super::*;

    #[test]
    fn a_large_cited_table_keeps_every_row_and_figure_and_the_start_of_each_text() {
        let table = |text: &str| Table {
            columns: vec![Column::label("body"), Column::label("count")],
            rows: vec![vec![text.into(), 7.0.into()]; 200],
        };
        assert_eq!(with_texts_cut(&table("short")), None);
        let cut = with_texts_cut(&table(&"at frame\n".repeat(2000))).unwrap();
        assert_eq!((cut.rows.len(), cut.number(199, "count")), (200, Some(7.0)));
        assert!(cut.text(0, "body").unwrap().starts_with("at frame") && bytes(&cut) < 2 * MAX_CITED_BYTES);
    }
}
