//! Claims, each with its verdict and opening onto the arithmetic and the cells that it rests on.

use std::collections::BTreeSet;

use inquest_auditor::evaluate;
use inquest_core::{
    Author, CellRef, Cells, Claim, Formula, Report, Role, Verdict, format::quantity, wording,
};
use maud::{Html, html};

use super::evidence::{Rows, evidence};
use crate::parts::sentence;

/// The claims in these roles, in the order of the roles.
pub fn claims(report: &Report, roles: &[Role], incident_path: &str) -> Html {
    html! {
        @for role in roles {
            @for (index, one) in report.claims.iter().enumerate().filter(|(_, claim)| claim.role == *role) {
                (claim(report, index, one, incident_path))
            }
        }
    }
}

pub fn cited(claims: &[Claim]) -> Vec<CellRef> {
    claims.iter().flat_map(|claim| &claim.figures).flat_map(|figure| figure.formula.cells()).collect()
}

fn claim(report: &Report, index: usize, claim: &Claim, incident_path: &str) -> Html {
    let (tone, sign) = match claim.verdict {
        Verdict::Supported => ("good", "✓"),
        Verdict::Unsupported => ("bad", "✕"),
        Verdict::Unverifiable => ("warn", "?"),
    };
    let verdict = wording::verdict(claim.verdict);
    let cited = cited(std::slice::from_ref(claim));
    let sources: BTreeSet<_> =
        cited.iter().map(|cell| cell.evidence).chain(claim.evidence.iter().copied()).collect();
    html! {
        details class={ "claim " (tone) } id={ "claim-" (index + 1) } {
            summary {
                span.sign role="img" aria-label=(verdict) title=(verdict) { (sign) }
                span.text {
                    @match claim.verdict {
                        Verdict::Supported => (sentence(&claim.text)),
                        Verdict::Unverifiable => { b { (verdict) ": " } (sentence(&claim.text)) },
                        Verdict::Unsupported => { b { (verdict) ": " } s { (sentence(&claim.text)) } },
                    }
                }
                span.tags {
                    @if claim.author == Author::Model { span.chip { "model" } }
                    @for id in &sources { span.id { (id) } }
                }
            }
            div.proof {
                @if !claim.reason.is_empty() { p.reason { b { (verdict) ": " } (sentence(&claim.reason)) } }
                @if !claim.figures.is_empty() {
                    ul.figures {
                        @for figure in &claim.figures {
                            // What the cells give, which in an unsupported claim is not what it says.
                            li { @match evaluate(&figure.formula, &report.evidence) {
                                Ok(found) => { b { (quantity(found.value, found.unit)) } " = " (formula(&figure.formula)) }
                                Err(error) => { (formula(&figure.formula)) ": " (error) }
                            } }
                        }
                    }
                }
                @for id in sources {
                    @match report.evidence(id) {
                        Some(found) => (evidence(found, &cited, incident_path, Rows::Cited)),
                        None => p.note { "It cites " (id) ", which this report does not hold." },
                    }
                }
            }
        }
    }
}

/// Such as `(E3 errors, row 0) ÷ (E3 count, row 0)`.
fn formula(of: &Formula) -> String {
    let over = |how: &str, cells: &Cells| {
        format!("{how} of {} {}, {} rows", cells.evidence, cells.column, cells.rows.len())
    };
    match of {
        Formula::Cell(cell) => format!("{} {}, row {}", cell.evidence, cell.column, cell.row),
        Formula::Sum(cells) => over("sum", cells),
        Formula::Median(cells) => over("median", cells),
        Formula::Ratio(first, second) => format!("({}) ÷ ({})", formula(first), formula(second)),
        Formula::Difference(first, second) => format!("({}) − ({})", formula(first), formula(second)),
    }
}
