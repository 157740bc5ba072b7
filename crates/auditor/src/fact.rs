//! What stands around a figure in the evidence: whose rows it reads, and from when.

use inquest_core::{
    Asked, Cell, CellRef, Cells, Evidence, Formula, Period, Query, Report, Table, Test, Unit, field,
};
use jiff::{SignedDuration, Timestamp};

use crate::{
    formula::{FormulaError, Value, evaluate, find},
    period::is_earlier,
    sentence::{Token, quotes},
};

/// A figure, worked out again.
#[derive(Debug)]
pub struct Fact {
    pub value: Value,
    pub cells: Vec<CellRef>,
    /// A fall may be written without its sign.
    pub is_difference: bool,
    /// It counts every record, in a table that counts the failed ones beside it.
    pub counts_successes_too: bool,
    pub setting: Setting,
}

#[derive(Debug, Default, Clone)]
pub struct Setting {
    pub labels: Vec<Label>,
    /// The names of columns, fields and metrics.
    terms: Vec<String>,
    /// The bounds in its filter.
    pub thresholds: Vec<Value>,
    /// Empty where the evidence does not say.
    pub periods: Vec<Period>,
    /// In a series, the first bucket that it reads.
    pub time: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Label {
    pub field: String,
    pub text: String,
    /// Every row that is read together has it.
    pub is_shared: bool,
    /// As opposed to in the query's filter.
    pub is_in_row: bool,
}

impl Fact {
    pub fn of(formula: &Formula, report: &Report) -> Result<Self, FormulaError> {
        let value = evaluate(formula, &report.evidence)?;
        let cells = formula.cells();
        let counts_successes_too = cells.iter().all(|cell| {
            let source = report.evidence(cell.evidence);
            let is_failed = |query: &Query| query.filter().iter().any(|test| test.field == field::ERROR);
            cell.column == "count"
                && source
                    .is_some_and(|source| matches!(&source.query, Asked::Query(query) if !is_failed(query)))
                && source.and_then(Evidence::table).is_some_and(|table| table.position("errors").is_some())
        });
        Ok(Self {
            value,
            cells,
            is_difference: matches!(formula, Formula::Difference(..)),
            counts_successes_too,
            setting: Setting::of_formula(formula, report)?,
        })
    }
}

impl Setting {
    fn of_formula(formula: &Formula, report: &Report) -> Result<Self, FormulaError> {
        let read =
            |id, rows: &[usize], column| Ok(Self::of_rows(find(id, &report.evidence)?, rows, column, report));
        match formula {
            Formula::Cell(cell) => read(cell.evidence, &[cell.row], Some(cell.column.as_str())),
            Formula::Sum(Cells { evidence, rows, column })
            | Formula::Median(Cells { evidence, rows, column }) => read(*evidence, rows, Some(column)),
            Formula::Ratio(first, second) | Formula::Difference(first, second) => {
                let (mut first, second) =
                    (Self::of_formula(first, report)?, Self::of_formula(second, report)?);
                first.labels.extend(second.labels);
                first.terms.extend(second.terms);
                first.thresholds.extend(second.thresholds);
                first.periods.extend(second.periods);
                Ok(first)
            }
        }
    }

    /// Of some rows of a result. `measure` is the column that is read; without it, all are.
    pub fn of_rows(source: &Evidence, rows: &[usize], measure: Option<&str>, report: &Report) -> Self {
        let mut setting = Self::default();
        if let Asked::Query(query) = &source.query {
            setting.add_query(query);
        }
        if let Some(table) = source.table() {
            setting.add_rows(table, rows, measure);
        }
        setting.add_periods(source, rows, report);
        setting
    }

    fn add_query(&mut self, query: &Query) {
        if let Query::Metrics(metrics) = query {
            self.terms.extend(metrics.names.iter().cloned());
        }
        for condition in query.filter() {
            self.terms.push(condition.field.clone());
            let mut label = |text: String, is_shared| {
                self.labels.push(Label { field: condition.field.clone(), text, is_shared, is_in_row: false });
            };
            match &condition.test {
                Test::Is(value) | Test::IsOrAbsent(value) => label(value.to_string(), true),
                Test::IsNot(value) => label(value.to_string(), false),
                Test::Contains(text) | Test::Matches(text) => label(text.clone(), false),
                Test::In(values) => {
                    values.iter().for_each(|value| label(value.to_string(), values.len() == 1))
                }
                Test::AtLeast(value) | Test::Below(value) => {
                    let unit =
                        if condition.field == field::DURATION_MS { Unit::Milliseconds } else { Unit::Plain };
                    self.thresholds.push(Value { value: *value, unit });
                }
                Test::Exists => {}
            }
        }
    }

    fn add_rows(&mut self, table: &Table, rows: &[usize], measure: Option<&str>) {
        for column in &table.columns {
            if column.unit == Unit::Label || measure.is_none_or(|measure| measure == column.name) {
                self.terms.push(column.name.clone());
            }
            if column.unit != Unit::Label || column.name == Table::PERIOD {
                continue;
            }
            let cells = rows.iter().filter_map(|&row| table.cell(row, &column.name));
            let mut texts: Vec<_> = cells.map(Cell::to_string).collect();
            texts.sort_unstable();
            texts.dedup();
            let is_shared = texts.len() == 1;
            if !rows.is_empty() {
                // The rows say which of a filter's several values this is.
                self.labels.retain(|label| label.field != column.name || label.is_shared);
            }
            let texts = texts.into_iter().filter(|text| !text.is_empty() && text != "null");
            self.labels.extend(texts.map(|text| Label {
                field: column.name.clone(),
                text,
                is_shared,
                is_in_row: true,
            }));
        }
    }

    fn add_periods(&mut self, source: &Evidence, rows: &[usize], report: &Report) {
        let cells = |column| rows.iter().filter_map(move |&row| source.table()?.cell(row, column));
        let times: Vec<_> = cells(field::TIME).filter_map(Cell::time).collect();
        self.time = times.iter().min().copied();
        let mut named: Vec<Period> = cells(Table::PERIOD)
            .filter_map(|cell| serde_json::from_value(cell.text()?.into()).ok())
            .collect();
        named.sort_unstable();
        named.dedup();
        self.periods = match (named.as_slice(), &source.query, source.period) {
            ([_, _, ..], ..) if named.contains(&Period::After) => vec![Period::Window],
            ([_, ..], ..) => named,
            ([], Asked::Derived { .. }, Period::Window) => Vec::new(),
            ([], Asked::Query(query), Period::Window) if !times.is_empty() => {
                let step = if let Query::Series(series) = query { series.step_seconds } else { 0 };
                sides(
                    &times,
                    SignedDuration::from_secs(step.into()),
                    report.onset.unwrap_or(report.subject.at),
                )
            }
            ([], _, period) => vec![period],
        };
    }

    /// The label that `name` stands for.
    pub fn label(&self, name: &Token) -> Option<&Label> {
        self.labels.iter().find(|label| match name {
            Token::Service(service) => label.text == *service,
            Token::Name(name) => quotes(name, &label.text) || name.strip_prefix('v') == Some(&label.text),
            other => label.text.eq_ignore_ascii_case(other.text()),
        })
    }

    /// Whether `name` is one of its labels, or names a column, a field or a metric.
    pub fn carries(&self, name: &Token) -> bool {
        let is_term = |name: &str| {
            let prefixes = [field::RESOURCE, field::ATTRIBUTE, field::EVENT];
            self.terms.iter().chain(self.labels.iter().map(|label| &label.text)).any(|term| {
                let bare = prefixes.iter().fold(term.clone(), |term, prefix| term.replacen(prefix, "", 1));
                quotes(name, term)
                    || quotes(name, &bare)
                    || is_percentile(name) && term.contains(&name.to_lowercase())
            })
        };
        let Token::Name(text) = name else { return self.label(name).is_some() };
        self.label(name).is_some()
            || is_term(text)
            || text.split_once('=').is_some_and(|(key, value)| {
                is_term(key.trim()) && self.label(&Token::Name(value.trim().to_owned())).is_some()
            })
    }

    pub fn is_earlier(&self) -> bool {
        !self.periods.is_empty() && self.periods.iter().copied().all(is_earlier)
    }

    /// The one service whose rows it reads.
    pub fn service(&self) -> Option<&str> {
        let mut services = self.labels.iter().filter(|label| label.field == field::SERVICE);
        services.find(|label| label.is_shared).map(|label| label.text.as_str())
    }
}

fn is_percentile(name: &str) -> bool {
    name.strip_prefix(['p', 'P']).is_some_and(|rank| rank.parse::<u8>().is_ok())
}

/// Which side of the onset some buckets lie on. A bucket that holds the onset counts for either.
fn sides(times: &[Timestamp], step: SignedDuration, onset: Timestamp) -> Vec<Period> {
    let is_before = times.iter().all(|time| *time < onset);
    let is_after = times.iter().all(|time| *time >= onset || onset.duration_since(*time) < step);
    match (is_before, is_after) {
        (true, true) => vec![Period::Before, Period::After],
        (true, false) => vec![Period::Before],
        (false, true) => vec![Period::After],
        (false, false) => vec![Period::Window],
    }
}
