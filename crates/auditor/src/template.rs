//! The check of a sentence that code wrote. Each slot is filled again from the evidence alone, and the result must
//! be the published text. Its English is never read.

use inquest_core::{
    Asked, Cell, CellRef, Evidence, Formula, Period, Report, Slot, Table, Template, Test, format,
};
use jiff::Timestamp;

use crate::{
    fact::Fact,
    formula::{evaluate, find},
};

/// `known` are names that need no evidence, such as the alert's own.
pub fn check(
    template: &Template,
    text: &str,
    cited: &[&Evidence],
    known: &[&str],
    report: &Report,
) -> Result<(), String> {
    let is_number = |word: &str| word.starts_with(|first: char| first.is_ascii_digit());
    if template.pattern.split(|next: char| !next.is_alphanumeric()).any(is_number) {
        return Err("it holds a number that is no figure".into());
    }
    let label = |label: &str| {
        let is_known = known.contains(&label) || cited.iter().any(|source| holds(source, &Cell::from(label)));
        if is_known { Ok(label.to_owned()) } else { Err(format!("`{label}` is not in what it cites")) }
    };
    let time = |time: Timestamp| {
        let is_in = |source: &&Evidence| {
            [source.range.start, source.range.end].contains(&time) || holds(source, &Cell::from(time))
        };
        let is_known = report.onset == Some(time) || cited.iter().any(is_in);
        if is_known { Ok(time) } else { Err(format!("the time {time} is not in what it cites")) }
    };
    let mut texts = Vec::new();
    for slot in &template.slots {
        texts.push(match slot {
            Slot::Figure { formula, period } => figure(formula, *period, cited)?,
            Slot::Name(name) => label(name)?,
            Slot::Quote(quote) => format!("`{}`", label(quote)?),
            Slot::Clock(at) => format::clock(time(*at)?),
            Slot::Date(at) => format::date(time(*at)?),
        });
    }
    match Template::fill(&template.pattern, &texts) {
        Some(filled) if filled == text => Ok(()),
        Some(filled) => Err(format!("the evidence gives: {filled}")),
        None => Err("its template has not one slot for each gap".into()),
    }
}

/// It must name each service whose figure it gives.
pub fn check_owners(template: &Template, report: &Report) -> Result<(), String> {
    for formula in formulas(template) {
        let fact = Fact::of(formula, report).map_err(|error| error.to_string())?;
        if let Some(owner) =
            fact.setting.service().filter(|owner| template.labels().all(|named| named != *owner))
        {
            return Err(format!("a figure is of {owner}, which it does not name"));
        }
    }
    Ok(())
}

pub fn formulas(template: &Template) -> impl Iterator<Item = &Formula> {
    template
        .slots
        .iter()
        .filter_map(|slot| if let Slot::Figure { formula, .. } = slot { Some(formula) } else { None })
}

fn figure(formula: &Formula, period: Option<Period>, cited: &[&Evidence]) -> Result<String, String> {
    let value = evaluate(formula, cited).map_err(|error| error.to_string())?;
    for CellRef { evidence, row, .. } in formula.cells() {
        let source = find(evidence, cited).map_err(|error| error.to_string())?;
        if !source.observation.is_whole() && !matches!(source.query, Asked::Derived { .. }) {
            return Err(format!("{evidence} is partial, so it gives no total"));
        }
        let own = (source.table().and_then(|table| table.text(row, Table::PERIOD)))
            .and_then(|name| serde_json::from_value(name.into()).ok())
            .unwrap_or(source.period);
        if period.is_some_and(|period| period != own) {
            return Err(format!("a figure from {evidence} is of another period"));
        }
    }
    Ok(format::quantity(value.value, value.unit))
}

/// Whether a value is a cell of the evidence, a column's name, or a value that its query asked for.
fn holds(source: &Evidence, value: &Cell) -> bool {
    let in_table = |table: &Table| {
        table.rows.iter().flatten().any(|cell| cell == value)
            || table.columns.iter().any(|column| value.text() == Some(&column.name))
    };
    let filter = if let Asked::Query(query) = &source.query { query.filter() } else { &[] };
    source.table().is_some_and(in_table)
        || filter.iter().any(|condition| condition.test == Test::Is(value.clone()))
}
