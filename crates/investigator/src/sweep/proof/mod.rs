//! Findings put into sentences, each with the table that its figures come from.

mod counts;
mod metric;
pub mod particulars;
mod reasons;
mod spans;

use std::sync::Arc;

pub use counts::{Counts, Observation};
use inquest_analysis::{
    detect::{Finding, Part, Pointer, Sign},
    sql,
};
use inquest_core::{Cell, Column, Evidence, Period, Signal, Table, Unit, field};
pub use metric::{is_rule, metric, metric_name, metric_unit};
pub use reasons::{change, cohort, placement, surge, traits};
pub use spans::sampled_symptom;

use super::Case;
use crate::sentence::{Sentence, cell, figure, label, message, name, quote, say};

/// A finding in words.
pub struct Proof {
    pub claim: Sentence,
    /// The part of it that is worth a place in the headline.
    pub gist: Option<Sentence>,
}

/// `pointer` says whose fault it is put down to.
pub fn finding(case: &Case, finding: &Finding, pointer: &Pointer) -> Option<Proof> {
    match &finding.sign {
        Sign::Metric(shift) if pointer.entity == finding.entity() => metric(case, shift),
        // The headline is about a caller or a host, so it must say whose series this is.
        Sign::Metric(shift) => metric(case, shift).map(|Proof { claim, gist }| Proof {
            claim,
            gist: gist.map(|gist| say!("at {}, {}", name(case.name(finding.entity())), gist)),
        }),
        Sign::Log { .. } => log(case, finding, pointer),
        Sign::LostTraffic => None,
        _ => spans::finding(case, finding, pointer),
    }
}

/// The labels that every row of a derived table carries. Each is handed back as a slot, so that a sentence can hold
/// no label that its table lacks.
#[derive(Default)]
pub struct Labels(Vec<(String, String)>);

impl Labels {
    pub fn name(&mut self, column: &str, text: &str) -> Sentence {
        self.0.push((column.to_owned(), text.to_owned()));
        name(text)
    }

    pub fn quote(&mut self, column: &str, text: &str) -> Sentence {
        self.quote_whole(column, &label(text))
    }

    /// `text` must be a [`label`] or a [`message`].
    pub fn quote_whole(&mut self, column: &str, text: &str) -> Sentence {
        self.0.push((label(column), text.to_owned()));
        quote(text)
    }

    /// Adds details that no claim spells out, for the headline and the next steps.
    pub fn note<'t>(&mut self, details: impl IntoIterator<Item = (&'t str, &'t str)>) {
        for (column, text) in details {
            if self.0.iter().all(|(known, _)| known != column) {
                self.0.push((column.to_owned(), label(text)));
            }
        }
    }

    /// Stores the labels by themselves.
    pub fn alone(&self, case: &Case, what: &str, from: Signal) -> Arc<Evidence> {
        self.store(case, what, from, Table { columns: Vec::new(), rows: vec![Vec::new()] })
    }

    /// Stores one row of numbers, and gives each as a figure.
    pub fn figures<const N: usize>(
        &self,
        case: &Case,
        what: &str,
        from: Signal,
        unit: Unit,
        numbers: [(&str, f64); N],
    ) -> [Sentence; N] {
        let (columns, row) =
            numbers.iter().map(|(column, value)| (Column::new(*column, unit), Cell::from(*value))).unzip();
        let evidence = self.store(case, what, from, Table { columns, rows: vec![row] });
        numbers.map(|(column, value)| figure(value, unit, cell(&evidence, 0, column), None))
    }

    /// Stores a table that was worked out from all that was read of one signal.
    pub fn store(&self, case: &Case, what: &str, from: Signal, mut table: Table) -> Arc<Evidence> {
        table.columns.splice(..0, self.0.iter().map(|(column, _)| Column::label(column)));
        for row in &mut table.rows {
            row.splice(..0, self.0.iter().map(|(_, text)| Cell::from(text.as_str())));
        }
        case.session.derive(what, &case.gathered.sources(from), Period::Window, table)
    }
}

/// One message as it was seen, in a table of its own: the counts are of errors with any message.
pub fn example(case: &Case, owner: &str, at: f64, text: &str, from: Signal) -> Sentence {
    let mut labels = Labels::default();
    labels.name(field::SERVICE, owner);
    labels.note(case.telemetry.catalog.error_class(text).into_iter().flat_map(|class| class.details(text)));
    labels.note(sql::quoted_in(text).as_deref().and_then(sql::table).map(|table| ("table", table)));
    labels.note(
        case.telemetry
            .named_in(text)
            .map(|named| case.name(named))
            .find(|named| *named != owner)
            .map(|named| ("about", named)),
    );
    let columns = vec![Column::new(field::TIME, Unit::Time), Column::label(field::MESSAGE)];
    let table = Table { columns, rows: vec![vec![case.time(at).into(), message(text).into()]] };
    quote(&message(text)).citing(&labels.store(case, "one message as it was seen", from, table))
}

fn log(case: &Case, finding: &Finding, pointer: &Pointer) -> Option<Proof> {
    let Sign::Log { template, example: line, secret, times, rise } = &finding.sign else { return None };
    let mut labels = Labels::default();
    let (source, like) =
        (labels.name(field::SERVICE, case.name(finding.entity())), labels.quote("template", template));
    let about = (pointer.part == Part::Mentioned)
        .then(|| say!(" about {}", labels.name("about", case.name(pointer.entity))));
    let seen = times.iter().map(|time| Observation { time: *time, shows: true, value: 0.0 });
    let (before, after) = seen.partition(|line| line.time < rise.onset);
    let counts =
        Counts::by_period(case, &labels, "log lines by template", Signal::Logs, [before, after], None);
    let holding = if secret.is_some() { say!(" holding a secret") } else { about.unwrap_or_default() };
    let lines = say!(
        "{} logged {} sampled lines{} like {}",
        source,
        counts.showing(1, rise.after.hits),
        holding,
        like
    );
    let claim = match rise.before.hits {
        _ if finding.onset.is_none() => say!("in the window, {}.", lines),
        0 => say!("since the onset, {}, which it had not logged before.", lines),
        before => say!("since the onset, {}, against {} before.", lines, counts.showing(0, before)),
    };
    if secret.is_some() {
        return Some(Proof { claim, gist: None });
    }
    let latest = example(case, case.name(finding.entity()), *times.last()?, line, Signal::Logs);
    Some(Proof {
        claim: say!("{} The latest is {}.", claim, latest),
        gist: Some(say!("{} logs {}", source, latest)),
    })
}
