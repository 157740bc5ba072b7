//! Writes sentences as templates. The text comes from the analysis's own values, and each slot tells the auditor
//! where in the evidence to work the same value out again.

use std::ops::Range;

use inquest_core::{
    CellRef, Cells, Claim, Evidence, EvidenceId, Figure, Formula, Period, Role, Slot, Template, Unit, format,
};
use jiff::Timestamp;

/// Enough of a name or an operation to recognise it.
const MAX_LABEL: usize = 100;
/// Enough of an error message to hold its cause, which often comes last.
const MAX_MESSAGE: usize = 320;

/// A sentence, or a part of one.
#[derive(Debug, Clone, Default)]
pub struct Sentence {
    pub text: String,
    pub template: Template,
    figures: Vec<Figure>,
    evidence: Vec<EvidenceId>,
}

/// Like `format!`, with a [`Sentence`] for each `{}`.
macro_rules! say {
    ($pattern:literal $(, $part:expr)* $(,)?) => {
        $crate::sentence::Sentence::new($pattern, &[$(&$part),*])
    };
}
pub(crate) use say;

impl Sentence {
    pub fn new(pattern: &'static str, parts: &[&Self]) -> Self {
        let fill = |of: fn(&Self) -> &String| {
            let texts: Vec<_> = parts.iter().map(|part| of(part)).collect();
            Template::fill(pattern, &texts).expect("a pattern has one gap for each part")
        };
        let slots = parts.iter().flat_map(|part| part.template.slots.clone()).collect();
        Self {
            text: fill(|part| &part.text),
            template: Template { pattern: fill(|part| &part.template.pattern), slots },
            figures: parts.iter().flat_map(|part| part.figures.clone()).collect(),
            evidence: parts.iter().flat_map(|part| part.evidence.clone()).collect(),
        }
    }

    /// `pattern` puts two parts together, such as `{} and {}`.
    pub fn join(pattern: &'static str, parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().reduce(|all, next| Self::new(pattern, &[&all, &next])).unwrap_or_default()
    }

    /// With a capital, unless it begins with a slot.
    pub fn capitalised(mut self) -> Self {
        if self.template.pattern.starts_with(|first: char| first.is_ascii_lowercase()) {
            self.template.pattern[..1].make_ascii_uppercase();
            self.text[..1].make_ascii_uppercase();
        }
        self
    }

    pub fn citing(mut self, evidence: &Evidence) -> Self {
        self.evidence.push(evidence.id);
        self
    }

    pub fn cited(&self) -> impl Iterator<Item = EvidenceId> {
        self.evidence.iter().copied()
    }

    /// The first median that it gives for this period.
    pub fn median(&self, wanted: Period) -> Option<f64> {
        let formula = self.template.slots.iter().find_map(|slot| match slot {
            Slot::Figure { formula: formula @ Formula::Median(_), period } if *period == Some(wanted) => {
                Some(formula)
            }
            _ => None,
        })?;
        self.figures.iter().find(|figure| figure.formula == *formula).map(|figure| figure.value)
    }

    pub fn claim(self, role: Role) -> Claim {
        let Self { text, template, figures, mut evidence } = self.capitalised();
        evidence.sort();
        evidence.dedup();
        Claim { text, template: Some(template), role, figures, evidence, ..Claim::default() }
    }

    fn slot(slot: Slot, text: String) -> Self {
        Self {
            text,
            template: Template { pattern: Template::SLOT.to_owned(), slots: vec![slot] },
            ..Self::default()
        }
    }
}

/// Fixed words from the catalog, and never text from telemetry.
pub fn words(text: &str) -> Sentence {
    let template = Template { pattern: text.to_owned(), slots: Vec::new() };
    Sentence { text: text.to_owned(), template, ..Sentence::default() }
}

pub fn name(name: &str) -> Sentence {
    Sentence::slot(Slot::Name(name.to_owned()), name.to_owned())
}

/// `text` must be a [`label`] or a [`message`].
pub fn quote(text: &str) -> Sentence {
    Sentence::slot(Slot::Quote(text.to_owned()), format!("`{text}`"))
}

pub fn clock(time: Timestamp) -> Sentence {
    Sentence::slot(Slot::Clock(time), format::clock(time))
}

pub fn date(time: Timestamp) -> Sentence {
    Sentence::slot(Slot::Date(time), format::date(time))
}

pub fn figure(value: f64, unit: Unit, formula: Formula, period: Option<Period>) -> Sentence {
    Sentence {
        evidence: formula.cells().iter().map(|cell| cell.evidence).collect(),
        figures: vec![Figure { value, formula: formula.clone() }],
        ..Sentence::slot(Slot::Figure { formula, period }, format::quantity(value, unit))
    }
}

/// A number as a backend gave it, in the first row of its answer.
pub fn total(evidence: &Evidence, column: &str) -> Option<Sentence> {
    let table = evidence.table().filter(|_| evidence.observation.is_whole())?;
    let unit = table.columns[table.position(column)?].unit;
    Some(figure(table.number(0, column)?, unit, cell(evidence, 0, column), Some(evidence.period)))
}

pub fn cell(evidence: &Evidence, row: usize, column: &str) -> Formula {
    Formula::Cell(CellRef { evidence: evidence.id, row, column: column.to_owned() })
}

pub fn cells(evidence: &Evidence, rows: Range<usize>, column: &str) -> Cells {
    Cells { evidence: evidence.id, rows: rows.collect(), column: column.to_owned() }
}

/// Telemetry's own text on one short line.
pub fn label(text: &str) -> String {
    format::clip(&one_line(text), MAX_LABEL)
}

/// An error's text on one line. A long one keeps both its start and its end.
pub fn message(text: &str) -> String {
    let text = one_line(text);
    match text.char_indices().rev().nth(MAX_MESSAGE - MAX_LABEL) {
        Some((tail, _)) if text.chars().nth(MAX_MESSAGE).is_some() => {
            format::clip(&text, MAX_LABEL) + &text[tail..]
        }
        _ => text,
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('`', "'")
}
