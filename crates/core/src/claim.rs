//! A claim is a sentence with typed figures, each pointing at cells of stored evidence.

use serde::{Deserialize, Serialize};

use crate::{EvidenceId, Template};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// Text copied from telemetry stands between backticks, and must label a cited row.
    pub text: String,
    /// Set where code wrote the sentence. Without one, the auditor reads the text as English.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<Template>,
    #[serde(default)]
    pub kind: ClaimKind,
    #[serde(default)]
    pub role: Role,
    #[serde(default)]
    pub author: Author,
    #[serde(default)]
    pub figures: Vec<Figure>,
    #[serde(default)]
    pub evidence: Vec<EvidenceId>,
    /// Only the auditor sets this.
    #[serde(default)]
    pub verdict: Verdict,
    #[serde(default)]
    pub reason: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimKind {
    /// Must be in the evidence.
    #[default]
    Measurement,
    /// Says that something was not there, so it needs a whole result from a source that had data.
    Absence,
    /// Must follow from the evidence, which only a model can judge.
    Inference,
    /// Says that something was done, so the ledger must show it.
    Action,
}

/// Where in the report a claim belongs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Symptom,
    #[default]
    Cause,
    Impact,
    RuledOut,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    #[default]
    Sweep,
    Model,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Supported,
    Unsupported,
    #[default]
    Unverifiable,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    /// In the unit of its cells. A ratio is a plain quotient: 0.25, written 25%.
    pub value: f64,
    pub formula: Formula,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Formula {
    Cell(CellRef),
    Sum(Cells),
    /// The mean of the middle two where the count is even.
    Median(Cells),
    /// The first over the second.
    Ratio(Box<Formula>, Box<Formula>),
    /// The first less the second.
    Difference(Box<Formula>, Box<Formula>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CellRef {
    pub evidence: EvidenceId,
    /// From zero.
    pub row: usize,
    pub column: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cells {
    pub evidence: EvidenceId,
    pub rows: Vec<usize>,
    pub column: String,
}

impl Formula {
    /// Every cell that it reads.
    pub fn cells(&self) -> Vec<CellRef> {
        match self {
            Self::Cell(cell) => vec![cell.clone()],
            Self::Sum(Cells { evidence, rows, column }) | Self::Median(Cells { evidence, rows, column }) => {
                rows.iter().map(|&row| CellRef { evidence: *evidence, row, column: column.clone() }).collect()
            }
            Self::Ratio(first, second) | Self::Difference(first, second) => {
                [first.cells(), second.cells()].concat()
            }
        }
    }
}
