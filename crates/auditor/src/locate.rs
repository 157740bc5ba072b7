//! Finds the cells behind a sentence, so that a model need only say which evidence it read.
//!
//! This only proposes figures. The check is the same as for any claim, and does not know how they were found.

use std::collections::BTreeMap;

use inquest_core::{
    Asked, CellRef, Cells, Claim, Evidence, Figure, Formula, Query, Report, Role, Table, Unit, field,
};

use crate::{
    claim::Case,
    fact::{Fact, Setting},
    formula::evaluate,
    number::{Dimension, Number},
    reading::{Reading, states},
    wording::FAILURES,
};

/// Comparing every quantity with every other would find any number by chance, and slowly.
const MAX_COMPARED: usize = 64;
/// Filters on these choose what a request is, and go without saying.
const UNSPOKEN: &[&str] = &[field::SERVICE, field::KIND, field::ERROR, field::ROOT];

/// The column that marks a table as counted from a sample.
pub const SAMPLED: &str = "sampled";

/// A figure for each number in the claim that the rows it names in its evidence can account for.
pub fn locate(claim: &Claim, report: &Report) -> Vec<Figure> {
    let case = Case::new(report);
    let (reading, Ok(cited)) = (case.read(&claim.text), case.cited(claim)) else { return Vec::new() };
    let search = Search {
        quantities: cited.iter().flat_map(|source| quantities(source, &reading)).collect(),
        tables: cited.iter().map(|source| case.whole(source)).collect(),
        role: claim.role,
        reading,
    };
    let sentence = &search.reading.sentence;
    let mut found: BTreeMap<_, _> =
        sentence.numbers().map(|(at, number)| (at, search.explain(at, number))).collect();
    for pair in sentence.pairs() {
        let (firsts, seconds) = (&found[&pair.first], &found[&pair.second]);
        let mut choices =
            (0..firsts.len()).flat_map(|first| (0..seconds.len()).map(move |second| (first, second)));
        if let Some((first, second)) =
            choices.find(|&(first, second)| pair.check(&firsts[first].1, &seconds[second].1).is_ok())
        {
            found.entry(pair.first).and_modify(|options| options.swap(0, first));
            found.entry(pair.second).and_modify(|options| options.swap(0, second));
        }
    }
    let best = found.into_values().filter_map(|options| options.into_iter().next());
    best.chain(search.zeros()).map(|(formula, fact)| Figure { value: fact.value.value, formula }).collect()
}

struct Search<'a> {
    reading: Reading<'a>,
    quantities: Vec<Formula>,
    tables: Vec<Setting>,
    role: Role,
}

impl Search<'_> {
    /// Best first. Where the value is there but belongs elsewhere, that is given, so the check can say where.
    fn explain(&self, at: usize, number: &Number) -> Vec<(Formula, Fact)> {
        let (sentence, report) = (&self.reading.sentence, self.reading.report);
        let is_change = sentence.word_before(at, 1) == "by"
            || matches!(
                sentence.word(at + 1),
                "more" | "fewer" | "less" | "longer" | "slower" | "higher" | "lower"
            );
        let is_factor = number.dimension == Dimension::Times || sentence.word(at + 1) == "times";
        let mut options = if is_change || is_factor { self.comparisons(is_factor) } else { Vec::new() };
        if !is_change && number.dimension != Dimension::Times {
            options.extend(self.quantities.iter().cloned());
        }
        let may_state = |formula: &Formula| {
            evaluate(formula, &report.evidence).is_ok_and(|value| number.states(value) || is_change)
        };
        let facts = options.into_iter().filter(may_state).filter_map(|formula| self.fact(formula));
        let (mut placed, misplaced): (Vec<_>, Vec<_>) = facts
            .filter(|(_, fact)| states(number, fact) && self.is_of_its_clause(at, fact))
            .partition(|(_, fact)| self.reading.check_place(at, fact, &self.tables, self.role).is_ok());
        if placed.is_empty() {
            let is_caught =
                |(_, fact): &(_, Fact)| self.reading.check_place(at, fact, &[], self.role).is_err();
            return misplaced.into_iter().filter(is_caught).take(1).collect();
        }
        let unnamed = |fact: &Fact| sentence.all_names().filter(|name| !fact.setting.carries(name)).count();
        placed.sort_by_cached_key(|(_, fact)| (unnamed(fact), fact.setting.is_earlier()));
        placed.truncate(MAX_COMPARED);
        placed
    }

    /// A total over several services is no one service's, though it may be the whole in `45 of 50`.
    fn is_of_its_clause(&self, at: usize, fact: &Fact) -> bool {
        let sentence = &self.reading.sentence;
        let is_one_of_many =
            |name| fact.setting.label(name).is_some_and(|label| label.is_in_row && !label.is_shared);
        matches!(sentence.word_before(at, 1), "of" | "the" | "all")
            || !sentence.all_names().any(is_one_of_many)
    }

    /// The same measure of the same thing, later against earlier.
    fn comparisons(&self, is_factor: bool) -> Vec<Formula> {
        let facts = self.quantities.iter().filter_map(|formula| self.fact(formula.clone()));
        let is_named = |fact: &Fact| self.reading.sentence.all_names().all(|name| fact.setting.carries(name));
        let named: Vec<_> = facts.filter(|(_, fact)| is_named(fact)).take(MAX_COMPARED).collect();
        let columns = |formula: &Formula| {
            let mut columns: Vec<_> = formula.cells().into_iter().map(|cell| cell.column).collect();
            columns.dedup();
            columns
        };
        let mut comparisons = Vec::new();
        for (earlier, _) in named.iter().filter(|(_, fact)| fact.setting.is_earlier()) {
            for (later, _) in named
                .iter()
                .filter(|(later, fact)| !fact.setting.is_earlier() && columns(later) == columns(earlier))
            {
                let (later, earlier) = (Box::new(later.clone()), Box::new(earlier.clone()));
                let difference = Formula::Difference(later.clone(), earlier.clone());
                match is_factor {
                    true => comparisons.push(Formula::Ratio(later, earlier)),
                    false => {
                        comparisons.extend([difference.clone(), Formula::Ratio(difference.into(), earlier)])
                    }
                }
            }
        }
        comparisons
    }

    /// `no errors` is a figure too.
    fn zeros(&self) -> Vec<(Formula, Fact)> {
        let sentence = &self.reading.sentence;
        if !sentence.tells_of_absence() || !sentence.has_word(FAILURES) {
            return Vec::new();
        }
        let facts = self
            .quantities
            .iter()
            .filter(|formula| counts_errors(formula))
            .filter_map(|formula| self.fact(formula.clone()));
        let is_zero_throughout = |(formula, fact): &(Formula, Fact)| {
            fact.value.value == 0.0
                && (fact.setting.time.is_none() || matches!(formula, Formula::Sum(_)))
                && sentence
                    .all_names()
                    .any(|name| fact.setting.label(name).is_some_and(|label| label.is_shared))
        };
        facts.filter(is_zero_throughout).collect()
    }

    fn fact(&self, formula: Formula) -> Option<(Formula, Fact)> {
        Fact::of(&formula, self.reading.report).ok().map(|fact| (formula, fact))
    }
}

/// What the sentence could mean in one result. Rows that its names do not tell apart are read only
/// together, so that one version's failures cannot pass for the whole service's.
fn quantities(source: &Evidence, reading: &Reading) -> Vec<Formula> {
    let Some(table) = source.table() else { return Vec::new() };
    let names: Vec<_> = reading.sentence.tokens.iter().collect();
    let filter = Setting::of_rows(source, &[], None, reading.report);
    let is_said = |label| names.iter().any(|name| filter.label(name) == Some(label));
    if !filter
        .labels
        .iter()
        .all(|label| !label.is_shared || UNSPOKEN.contains(&label.field.as_str()) || is_said(label))
    {
        return Vec::new();
    }
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for row in 0..table.rows.len() {
        let setting = Setting::of_rows(source, &[row], None, reading.report);
        let said: Vec<_> = (0..names.len()).filter(|&at| setting.label(names[at]).is_some()).collect();
        groups.entry((setting.periods.last().copied(), said)).or_default().push(row);
    }
    let mut sets: Vec<_> = groups.values().cloned().collect();
    for (period, said) in groups.keys() {
        let wider = groups
            .iter()
            .filter(|((other, more), _)| other == period && said.iter().all(|name| more.contains(name)));
        sets.push(wider.flat_map(|(_, rows)| rows.iter().copied()).collect());
    }
    let holds_moments =
        table.position(field::TIME).is_some() || matches!(source.query, Asked::Query(Query::Search(_)));
    if holds_moments {
        sets.extend((0..table.rows.len()).map(|row| vec![row]));
    }
    sets.sort_by(|first, second| first.len().cmp(&second.len()).then(first.cmp(second)));
    sets.dedup();
    // A count in a sample is no total, so the sentence must say what it is.
    let may_count = table.position(SAMPLED).is_none() || reading.sentence.has_word(&[SAMPLED, "sample"]);
    sets.iter().flat_map(|rows| measures(source, table, rows, may_count)).collect()
}

fn measures(source: &Evidence, table: &Table, rows: &[usize], may_count: bool) -> Vec<Formula> {
    let (mut formulas, mut counts) = (Vec::new(), Vec::new());
    for column in table.columns.iter().filter(|column| !matches!(column.unit, Unit::Label | Unit::Time)) {
        let (evidence, name) = (source.id, column.name.clone());
        let is_count = column.unit == Unit::Count && !name.starts_with("distinct(");
        let formula = match rows {
            _ if is_count && !may_count => continue,
            [row] => Formula::Cell(CellRef { evidence, row: *row, column: name }),
            _ if is_count || name.starts_with("sum(") => {
                Formula::Sum(Cells { evidence, rows: rows.to_vec(), column: name })
            }
            _ => continue,
        };
        counts.extend(is_count.then(|| formula.clone()));
        formulas.push(formula);
    }
    let size = |formula: &Formula| evaluate(formula, &[source]).map_or(f64::NAN, |found| found.value);
    for (part, whole) in counts.iter().flat_map(|part| counts.iter().map(move |whole| (part, whole))) {
        if part != whole && size(part) <= size(whole) && !counts_errors(whole) {
            formulas.push(Formula::Ratio(part.clone().into(), whole.clone().into()));
        }
    }
    formulas
}

fn counts_errors(formula: &Formula) -> bool {
    formula.cells().iter().all(|cell| FAILURES.contains(&cell.column.as_str()))
}
