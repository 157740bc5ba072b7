//! Conditions as one SigNoz filter expression, with every value escaped.

use inquest_core::{
    Cell, Condition, Signal, Test, field,
    severity::{self, LEVELS},
    status,
};

use super::schema::{Schema, Type};
use crate::{Fault, groups::holds};

/// The punctuation that a key may hold in a filter.
pub const IN_FILTERS: &str = "._-:/@#$";
pub const NANOS_PER_MS: f64 = 1e6;

/// Matches spans that [failed](inquest_core::status). SigNoz copies an HTTP or gRPC code into one column.
/// It also serves within `countIf`, which rules out much of the filter language.
pub fn failed() -> String {
    let grpc =
        status::GRPC_FAULTS.iter().map(|(number, _)| format!("span.response_status_code = '{number}'"));
    format!(
        "span.has_error = true OR (span.status_code = {} AND (span.response_status_code ILIKE '5__' OR {}))",
        status::UNSET,
        grpc.collect::<Vec<_>>().join(" OR ")
    )
}

impl Schema {
    pub fn filter(&self, conditions: &[Condition]) -> Result<String, Fault> {
        let parts = conditions
            .iter()
            .filter(|condition| !self.always_holds(condition))
            .map(|each| self.condition(each));
        Ok(all(parts.collect::<Result<Vec<_>, _>>()?))
    }

    /// Such a condition must be left out: SigNoz matches nothing against an unknown key, even with `!=`.
    pub fn always_holds(&self, condition: &Condition) -> bool {
        self.lacks(&condition.field) && condition.test.allows_absent()
    }

    fn condition(&self, Condition { field: name, test }: &Condition) -> Result<String, Fault> {
        let key = self.key(name)?;
        let written = key.written(IN_FILTERS)?;
        let value = |cell: &Cell| match (name.as_str(), key.kind, key.kind.read(&cell.to_string())) {
            (field::DURATION_MS, _, Cell::Number(millis)) => (millis * NANOS_PER_MS).to_string(),
            (field::KIND, _, Cell::Text(mut kind)) => {
                kind.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
                quoted(&kind)
            }
            (_, _, Cell::Text(text)) => quoted(&text),
            (_, _, other) => other.to_string(),
        };
        Ok(match (name.as_str(), self.signal) {
            (field::ERROR, Signal::Logs) => {
                either(name, test, severity(&Test::AtLeast(severity::ERROR.into()))?)?
            }
            (field::ERROR, _) => either(name, test, format!("({})", failed()))?,
            (field::ROOT, _) => either(name, test, format!("{written} = ''"))?,
            (field::SEVERITY, _) => severity(test)?,
            _ if key.kind == Type::Bool && matches!(test, Test::AtLeast(_) | Test::Below(_)) => {
                return Err(Fault::bad_query(format!("`{name}` is true or false")));
            }
            _ => compare(&written, test, &value),
        })
    }
}

fn compare(key: &str, test: &Test, value: &dyn Fn(&Cell) -> String) -> String {
    match test {
        Test::Is(Cell::Null) | Test::IsOrAbsent(Cell::Null) => format!("{key} NOT EXISTS"),
        Test::IsNot(Cell::Null) | Test::Exists => format!("{key} EXISTS"),
        Test::Is(cell) => format!("{key} = {}", value(cell)),
        Test::IsNot(cell) => format!("{key} != {}", value(cell)),
        Test::IsOrAbsent(cell) => format!("({key} = {} OR {key} NOT EXISTS)", value(cell)),
        Test::In(cells) => {
            let values: Vec<String> = cells.iter().filter(|cell| **cell != Cell::Null).map(value).collect();
            match (values.is_empty(), cells.contains(&Cell::Null)) {
                (true, false) => format!("{key} EXISTS AND {key} NOT EXISTS"),
                (true, true) => format!("{key} NOT EXISTS"),
                (false, false) => format!("{key} IN ({})", values.join(", ")),
                (false, true) => format!("({key} IN ({}) OR {key} NOT EXISTS)", values.join(", ")),
            }
        }
        Test::AtLeast(bound) => format!("{key} >= {}", value(&Cell::Number(*bound))),
        Test::Below(bound) => format!("{key} < {}", value(&Cell::Number(*bound))),
        Test::Matches(pattern) => format!("{key} REGEXP {}", quoted(&format!("^(?:{pattern})$"))),
        // It becomes a LIKE pattern, whose wildcards are left to us.
        Test::Contains(text) => {
            format!(
                "{key} CONTAINS {}",
                quoted(&text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
            )
        }
    }
}

/// A test of a boolean field that is true where `truth` holds.
fn either(name: &str, test: &Test, truth: String) -> Result<String, Fault> {
    match (holds(test, &true.into()), holds(test, &false.into())) {
        (true, false) => Ok(truth),
        (false, true) => Ok(format!("NOT ({truth})")),
        (true, true) => Ok(String::new()),
        (false, false) => Err(Fault::bad_query(format!("`{name}` is true or false"))),
    }
}

fn severity(test: &Test) -> Result<String, Fault> {
    let passes = |number: u8| holds(test, &Cell::Number(number.into()));
    let numbers: Vec<String> =
        (1..=24).filter(|number| passes(*number)).map(|number| number.to_string()).collect();
    let mut choices = Vec::new();
    choices.extend((!numbers.is_empty()).then(|| format!("log.severity_number IN ({})", numbers.join(", "))));
    choices.extend(
        LEVELS.iter().map(|(number, _)| *number).chain([0]).filter(|level| passes(*level)).map(text_level),
    );
    if choices.is_empty() {
        return Err(Fault::bad_query("`severity` is a whole number from 0 to 24"));
    }
    Ok(format!("({})", choices.join(" OR ")))
}

/// SigNoz stores a missing severity number as zero, and leaves the level's text unread.
/// Matches records that have no severity number, and whose text means this one; zero is any other text.
pub fn text_level(number: u8) -> String {
    let names: Vec<&str> = LEVELS
        .iter()
        .filter(|(its, _)| number == 0 || *its == number)
        .flat_map(|(_, names)| names.iter().copied())
        .collect();
    let operator = if number == 0 { "NOT REGEXP" } else { "REGEXP" };
    format!(
        "(log.severity_number = 0 AND log.severity_text {operator} '(?i)^ *({})[0-9]* *$')",
        names.join("|")
    )
}

pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

pub fn all(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" AND ")
}
