//! The arithmetic: a formula's value, from the cells that it points at.

use std::{borrow::Borrow, collections::BTreeSet};

use inquest_core::{Asked, Cells, Evidence, EvidenceId, Formula, Unit};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Value {
    pub value: f64,
    /// The unit of the cells. A ratio of like quantities is a share.
    pub unit: Unit,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum FormulaError {
    #[error("there is no evidence {0}")]
    NoEvidence(EvidenceId),
    #[error("{0} holds no table")]
    NoTable(EvidenceId),
    #[error("{evidence} has no number in row {row} of `{column}`")]
    NoNumber { evidence: EvidenceId, row: usize, column: String },
    #[error("a sum or a median of {0} needs rows, each once")]
    BadRows(EvidenceId),
    #[error("{0} is partial, so it gives no total")]
    PartialTotal(EvidenceId),
    #[error("a ratio divides by zero")]
    DividesByZero,
    #[error("a difference mixes units")]
    MixedUnits,
}

pub fn evaluate(formula: &Formula, evidence: &[impl Borrow<Evidence>]) -> Result<Value, FormulaError> {
    match formula {
        Formula::Cell(cell) => {
            let (numbers, unit) = read(find(cell.evidence, evidence)?, &[cell.row], &cell.column)?;
            Ok(Value { value: numbers[0], unit })
        }
        Formula::Sum(Cells { evidence: id, rows, column }) => {
            let source = find(*id, evidence)?;
            let (numbers, unit) = read(source, rows, column)?;
            // A table that was worked out from a sample counts the sample, whatever that left out.
            if !source.observation.is_whole() && !matches!(source.query, Asked::Derived { .. }) {
                return Err(FormulaError::PartialTotal(*id));
            }
            Ok(Value { value: numbers.iter().sum(), unit })
        }
        Formula::Median(Cells { evidence: id, rows, column }) => {
            let (mut numbers, unit) = read(find(*id, evidence)?, rows, column)?;
            numbers.sort_by(f64::total_cmp);
            Ok(Value { value: numbers[(numbers.len() - 1) / 2].midpoint(numbers[numbers.len() / 2]), unit })
        }
        Formula::Ratio(over, under) => {
            let (over, under) = (evaluate(over, evidence)?, evaluate(under, evidence)?);
            if under.value == 0.0 {
                return Err(FormulaError::DividesByZero);
            }
            let unit = match (over.unit, under.unit) {
                (over, under) if over == under => Unit::Share,
                (over, Unit::Count) => over,
                (Unit::Count, Unit::Seconds) => Unit::PerSecond,
                _ => Unit::Plain,
            };
            Ok(Value { value: over.value / under.value, unit })
        }
        Formula::Difference(first, second) => {
            let (first, second) = (evaluate(first, evidence)?, evaluate(second, evidence)?);
            if first.unit != second.unit {
                return Err(FormulaError::MixedUnits);
            }
            Ok(Value { value: first.value - second.value, unit: first.unit })
        }
    }
}

pub(crate) fn find(id: EvidenceId, evidence: &[impl Borrow<Evidence>]) -> Result<&Evidence, FormulaError> {
    evidence.iter().map(Borrow::borrow).find(|found| found.id == id).ok_or(FormulaError::NoEvidence(id))
}

/// At least one number.
fn read(source: &Evidence, rows: &[usize], column: &str) -> Result<(Vec<f64>, Unit), FormulaError> {
    let table = source.table().ok_or(FormulaError::NoTable(source.id))?;
    if rows.is_empty() || rows.iter().collect::<BTreeSet<_>>().len() != rows.len() {
        return Err(FormulaError::BadRows(source.id));
    }
    let missing = |row| FormulaError::NoNumber { evidence: source.id, row, column: column.to_owned() };
    let numbers = rows.iter().map(|&row| table.number(row, column).ok_or_else(|| missing(row)));
    let unit = match table.position(column).map(|position| table.columns[position].unit) {
        Some(Unit::Label) | None => Unit::Plain,
        Some(unit) => unit,
    };
    Ok((numbers.collect::<Result<_, _>>()?, unit))
}
