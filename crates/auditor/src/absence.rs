//! "It was not there" needs a whole result that shows the lack, from a source that had data then.

use inquest_core::{Asked, Cell, Evidence, Observation, Query, Report, Test, field};

use crate::{
    fact::{Fact, Label, Setting},
    period::{describe, is_earlier},
    reading::Reading,
    sentence::Token,
};

/// Returns the settings of the results that show the lack by having no row for it.
pub fn check(reading: &Reading, cited: &[&Evidence], facts: &[Fact]) -> Result<Vec<Setting>, String> {
    if let Some(source) = cited.iter().find(|source| !source.observation.is_whole()) {
        return Err(format!("{} is not a whole result, so it shows no absence", source.id));
    }
    let mut settings = Vec::new();
    for source in cited.iter().filter(|source| lacks_it(source, reading)) {
        if !had_data(source, reading.report) {
            return Err(format!(
                "nothing shows that the source of {} had any data in that period",
                source.id
            ));
        }
        let mut setting = Setting::of_rows(source, &[], None, reading.report);
        check_reach(source, &setting, reading)?;
        setting.add_absent(reading.sentence.all_names());
        settings.push(setting);
    }
    let zeros = facts.iter().filter(|fact| fact.value.value == 0.0).map(|fact| &fact.setting);
    let periods: Vec<_> = settings.iter().chain(zeros).map(|setting| &setting.periods).collect();
    if periods.is_empty() {
        return Err("it says that something is absent, but nothing that it cites is empty or zero".into());
    }
    let cues: Vec<_> = (0..reading.sentence.tokens.len()).filter_map(|at| reading.sentence.cue(at)).collect();
    let is_said = |period| match cues.as_slice() {
        [] => !is_earlier(period),
        cues => cues.iter().any(|when| when.covered_by(period)),
    };
    if !periods.iter().any(|periods| periods.is_empty() || periods.iter().copied().any(is_said)) {
        return Err(format!("the absence is shown only for {}", describe(periods[0][0])));
    }
    Ok(settings)
}

/// Whether it is empty, or is grouped by service and has no row for those in the sentence.
fn lacks_it(source: &Evidence, reading: &Reading) -> bool {
    let Some(table) = source.table() else { return source.observation == Observation::Empty };
    let named: Vec<_> = reading.services().collect();
    matches!(source.query, Asked::Query(Query::Aggregate(_)))
        && table.position(field::SERVICE).is_some()
        && !named.is_empty()
        && (0..table.rows.len())
            .all(|row| table.text(row, field::SERVICE).is_some_and(|row| !named.contains(&row)))
}

/// A narrow search that found nothing says nothing of what it left out.
fn check_reach(source: &Evidence, setting: &Setting, reading: &Reading) -> Result<(), String> {
    let Asked::Query(query) = &source.query else { return Ok(()) };
    if let Some(service) = setting.service()
        && !reading.services().any(|named| named == service)
    {
        return Err(format!("{} looked only at {service}", source.id));
    }
    for condition in query.filter().iter().filter(|condition| condition.field != field::KIND) {
        if let Test::Is(Cell::Text(text)) | Test::Contains(text) = &condition.test
            && !reading.text.to_lowercase().contains(&text.to_lowercase())
        {
            return Err(format!("{} looked only for `{text}`, which the sentence does not say", source.id));
        }
    }
    Ok(())
}

fn had_data(source: &Evidence, report: &Report) -> bool {
    let has_rows = |other: &Evidence| other.observation.data().is_some_and(|data| data.rows() > 0);
    let signal = match &source.query {
        _ if has_rows(source) => return true,
        Asked::Query(query) => query.signal(),
        Asked::Derived { from, .. } => {
            return from.iter().filter_map(|id| report.evidence(*id)).any(has_rows);
        }
        Asked::Tool { .. } => return false,
    };
    report.evidence.iter().filter(|other| other.source == source.source && has_rows(other)).any(|other| {
        let is_inside = source.range.start <= other.range.start && other.range.end <= source.range.end;
        let has_row_inside = other.table().is_some_and(|table| {
            let mut times = (0..table.rows.len()).filter_map(|row| table.cell(row, field::TIME)?.time());
            times.any(|time| source.range.contains(time))
        });
        // A list of fields may be older than any period.
        matches!(&other.query, Asked::Query(query) if query.signal() == signal && !matches!(query, Query::Fields(_)))
            && (is_inside || has_row_inside)
    })
}

impl Setting {
    /// A result that covers every service speaks for each one that has no row in it.
    fn add_absent<'a>(&mut self, names: impl Iterator<Item = &'a Token>) {
        if self.labels.iter().any(|label| label.field == field::SERVICE) {
            return;
        }
        self.labels.extend(names.filter(|name| matches!(name, Token::Service(_))).map(|name| Label {
            field: field::SERVICE.into(),
            text: name.text().into(),
            is_shared: false,
            is_in_row: false,
        }));
    }
}
