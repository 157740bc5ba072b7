//! Two groups of observations, stored as counts through time. The auditor adds the counts up, and must arrive at the
//! figures that the detector had.

use std::{ops::Range, sync::Arc};

use inquest_analysis::{Share, stats::mean};
use inquest_core::{Cell, Column, Evidence, Formula, Period, Signal, Table, Unit};

use super::{Case, Labels};
use crate::sentence::{Sentence, cells, figure, say};

/// The rows of each group.
const MAX_ROWS: usize = 5;

#[derive(Debug, Clone, Copy)]
pub struct Observation {
    pub time: f64,
    /// Whether it shows the finding.
    pub shows: bool,
    pub value: f64,
}

pub struct Counts {
    evidence: Arc<Evidence>,
    groups: [Vec<Observation>; 2],
    rows: [Range<usize>; 2],
    periods: [Option<Period>; 2],
    unit: Unit,
}

impl Counts {
    /// Before the onset and since. With a `unit`, the values are added up too.
    pub fn by_period(
        case: &Case,
        labels: &Labels,
        what: &str,
        from: Signal,
        groups: [Vec<Observation>; 2],
        unit: Option<Unit>,
    ) -> Self {
        let (table, rows) = table(case, (Table::PERIOD, ["before", "after"]), &groups, unit);
        let (periods, unit) = ([Some(Period::Before), Some(Period::After)], unit.unwrap_or(Unit::Plain));
        Self { evidence: labels.store(case, what, from, table), groups, rows, periods, unit }
    }

    /// The requests without some traits, and those with them.
    pub fn by_cohort(case: &Case, labels: &Labels, groups: [Vec<Observation>; 2]) -> Self {
        let (table, rows) = table(case, ("requests", ["without", "with"]), &groups, None);
        let evidence = labels.store(case, "requests that show the fault, by cohort", Signal::Spans, table);
        Self { evidence, groups, rows, periods: [None; 2], unit: Unit::Plain }
    }

    pub fn showing(&self, group: usize, count: usize) -> Sentence {
        figure(count as f64, Unit::Count, self.sum(group, "showing"), self.periods[group])
    }

    /// Such as `45 of 120`.
    pub fn share(&self, group: usize, share: Share) -> Sentence {
        let all = figure(share.total as f64, Unit::Count, self.sum(group, "sampled"), self.periods[group]);
        say!("{} of {}", self.showing(group, share.hits), all)
    }

    /// The mean value of those that show the finding, or of the others.
    pub fn mean(&self, group: usize, shows: bool) -> Option<Sentence> {
        let mut values =
            self.groups[group].iter().filter(|seen| seen.shows == shows).map(|seen| seen.value).peekable();
        values.peek()?;
        let (total, count) =
            if shows { ("total_of_showing", "showing") } else { ("total_of_others", "others") };
        let formula = Formula::Ratio(self.sum(group, total).into(), self.sum(group, count).into());
        Some(figure(mean(values), self.unit, formula, self.periods[group]))
    }

    fn sum(&self, group: usize, column: &str) -> Formula {
        Formula::Sum(cells(&self.evidence, self.rows[group].clone(), column))
    }
}

fn table(
    case: &Case,
    (column, names): (&str, [&str; 2]),
    groups: &[Vec<Observation>; 2],
    unit: Option<Unit>,
) -> (Table, [Range<usize>; 2]) {
    let mut columns = vec![Column::label(column), Column::new("from", Unit::Time)];
    columns.extend(["sampled", "showing"].map(|name| Column::new(name, Unit::Count)));
    if let Some(unit) = unit {
        columns.extend([
            Column::new("others", Unit::Count),
            Column::new("total_of_showing", unit),
            Column::new("total_of_others", unit),
        ]);
    }
    let mut rows: Vec<Vec<Cell>> = Vec::new();
    let ranges = [0, 1].map(|group| {
        let first = rows.len();
        for run in groups[group].chunks(groups[group].len().div_ceil(MAX_ROWS).max(1)) {
            let part =
                |shows: bool| run.iter().filter(move |seen| seen.shows == shows).map(|seen| seen.value);
            let from = case.time(run[0].time.floor());
            let counts = [run.len(), part(true).count(), part(false).count()].map(Cell::from);
            let totals = [true, false].map(|shows| Cell::from(part(shows).sum::<f64>() + 0.0));
            rows.push(
                [names[group].into(), from.into()]
                    .into_iter()
                    .chain(counts)
                    .chain(totals)
                    .take(columns.len())
                    .collect(),
            );
        }
        first..rows.len()
    });
    (Table { columns, rows }, ranges)
}
