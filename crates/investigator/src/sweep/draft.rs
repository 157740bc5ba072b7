//! Writes a claim so that every figure in its sentence comes from a cell of evidence.

use std::sync::Arc;

use inquest_analysis::Share;
use inquest_auditor::evaluate;
use inquest_core::{
    Cell, CellRef, Cells, Claim, Column, Evidence, EvidenceId, Figure, Formula, Period, Role, Table, Unit,
    field,
    format::{clip, quantity},
};

use super::Case;

/// Enough of an error message or a log line to recognise it.
const MAX_QUOTED: usize = 100;
/// The rows of a [`Comparison`].
pub const BEFORE: usize = 0;
pub const AFTER: usize = 1;

#[derive(Default)]
pub struct Draft {
    evidence: Vec<Arc<Evidence>>,
    figures: Vec<Figure>,
}

impl Draft {
    pub fn cell(&mut self, evidence: &Arc<Evidence>, row: usize, column: &str) -> Option<String> {
        self.figure(evidence, cell(evidence, row, column))
    }

    pub fn ratio(&mut self, evidence: &Arc<Evidence>, row: usize, part: &str, whole: &str) -> Option<String> {
        self.figure(
            evidence,
            Formula::Ratio(cell(evidence, row, part).into(), cell(evidence, row, whole).into()),
        )
    }

    pub fn median(
        &mut self,
        evidence: &Arc<Evidence>,
        rows: impl IntoIterator<Item = usize>,
        column: &str,
    ) -> Option<String> {
        let cells =
            Cells { evidence: evidence.id, rows: rows.into_iter().collect(), column: column.to_owned() };
        self.figure(evidence, Formula::Median(cells))
    }

    /// Such as `45 of 120`, from a row of a [`Comparison`].
    pub fn share(&mut self, evidence: &Arc<Evidence>, row: usize) -> Option<String> {
        Some(format!("{} of {}", self.cell(evidence, row, "showing")?, self.cell(evidence, row, "sampled")?))
    }

    pub fn finish(self, role: Role, text: String) -> Claim {
        let evidence = self.evidence.iter().map(|evidence| evidence.id).collect();
        Claim { text, role, figures: self.figures, evidence, ..Claim::default() }
    }

    fn figure(&mut self, evidence: &Arc<Evidence>, formula: Formula) -> Option<String> {
        let value = evaluate(&formula, std::slice::from_ref(evidence)).ok()?;
        if self.evidence.iter().all(|cited| cited.id != evidence.id) {
            self.evidence.push(evidence.clone());
        }
        self.figures.push(Figure { value: value.value, formula });
        Some(quantity(value.value, value.unit))
    }
}

fn cell(evidence: &Evidence, row: usize, column: &str) -> Formula {
    Formula::Cell(CellRef { evidence: evidence.id, row, column: column.to_owned() })
}

/// Telemetry's own text, as a sentence may hold it.
pub fn quoted(text: &str) -> String {
    format!("`{}`", label(text))
}

/// Telemetry's own text on one short line.
pub fn label(text: &str) -> String {
    clip(&text.split_whitespace().collect::<Vec<_>>().join(" ").replace('`', "'"), MAX_QUOTED)
}

/// A table of two rows, worked out from samples: by default before the onset, and since.
pub struct Comparison {
    table: Table,
}

impl Comparison {
    pub fn of(service: &str) -> Self {
        Self::unowned().label(field::SERVICE, service)
    }

    pub fn unowned() -> Self {
        Self { table: Table { columns: Vec::new(), rows: vec![Vec::new(), Vec::new()] } }
    }

    pub fn label(self, name: &str, text: &str) -> Self {
        let text = if name == field::SERVICE { text.to_owned() } else { label(text) };
        self.column(Column::label(name), [text.as_str(), text.as_str()])
    }

    pub fn periods(self) -> Self {
        self.column(Column::label(Table::PERIOD), ["before", "after"])
    }

    pub fn shares(self, shares: [Share; 2]) -> Self {
        self.column(Column::new("showing", Unit::Count), shares.map(|share| share.hits))
            .column(Column::new("sampled", Unit::Count), shares.map(|share| share.total))
    }

    pub fn column(mut self, column: Column, cells: [impl Into<Cell>; 2]) -> Self {
        self.table.columns.push(column);
        self.table.rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell.into()));
        self
    }

    pub fn store(self, case: &Case, what: &str, from: &[EvidenceId]) -> Arc<Evidence> {
        case.session.derive(what, from, Period::Window, self.table)
    }

    pub fn store_from_traces(self, case: &Case, what: &str) -> Arc<Evidence> {
        let samples = case.gathered.samples.iter().filter(|(_, evidence)| evidence.sample().is_some());
        self.store(case, what, &samples.map(|(_, evidence)| evidence.id).collect::<Vec<_>>())
    }
}
