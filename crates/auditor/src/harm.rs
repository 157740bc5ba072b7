//! The least that code asks of a cause that a model names, however agreeable the model auditor is.

use inquest_core::{Claim, Formula, Report};

use crate::{fact::Fact, wording::FAILURES};

/// A smaller change between two periods is too often noise.
const MIN_FACTOR: f64 = 1.5;

/// Whether the claims' figures, in rows of `name` alone, show failures since the onset or a change across it.
pub fn shows_harm(claims: &[&Claim], name: &str, report: &Report) -> bool {
    let mut facts = Vec::new();
    for formula in claims.iter().flat_map(|claim| &claim.figures).flat_map(|figure| parts(&figure.formula)) {
        let is_its_own =
            |fact: &Fact| fact.setting.labels.iter().any(|label| label.is_shared && label.text == name);

        facts.extend(
            Fact::of(formula, report)
                .ok()
                .filter(is_its_own)
                .map(|fact| (fact.cells[0].column.clone(), fact)),
        );
    }
    let (earlier, later): (Vec<_>, Vec<_>) = facts.iter().partition(|(_, fact)| fact.setting.is_earlier());
    later.iter().any(|(column, fact)| {
        let now = fact.value.value;
        let same = earlier.iter().filter(|(other, was)| other == column && was.value.unit == fact.value.unit);
        match same.map(|(_, was)| was.value.value).next() {
            Some(was) => now.max(was) > now.min(was) * MIN_FACTOR,
            None => FAILURES.contains(&column.as_str()) && now > 0.0,
        }
    })
}

/// A comparison of one measure with itself is taken apart into its two sides.
fn parts(formula: &Formula) -> Vec<&Formula> {
    let column = |formula: &Formula| formula.cells().first().map(|cell| cell.column.clone());
    match formula {
        Formula::Ratio(first, second) | Formula::Difference(first, second)
            if column(first) == column(second) =>
        {
            [parts(first), parts(second)].concat()
        }
        whole => vec![whole],
    }
}
