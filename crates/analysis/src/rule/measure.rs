//! From a rule to the one series that it watches for an alert.

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::{MetricSeries, Table, Unit};
use promql_parser::parser::{BinaryExpr, Expr, token};

use super::{
    Labels, Rule, RuleError,
    aggregate::{largest, mean, smallest},
    binary::{self, Pair},
    condition::{comparison, conditions, unfiltered},
    evaluate::Evaluator,
    labels, names, range, syntax, title,
    vector::{ABSENT, Quantity, Series, first_present},
};

/// What a rule is evaluated on.
pub struct Stored<'a> {
    /// The answer to `Fields` on metrics.
    pub listed: &'a Table,
    /// The series that [`Rule::reads`] asks for.
    pub series: &'a [MetricSeries],
    /// When to evaluate, in Unix seconds and in order.
    pub times: &'a [i64],
}

#[derive(Debug, Clone, PartialEq)]
pub struct Measure {
    /// Short, for a chart.
    pub title: String,
    pub unit: Unit,
    /// Unix seconds and the side that the rule watches, also while it is healthy.
    pub points: Vec<(i64, f64)>,
    /// The threshold: its latest value, where it is itself a series.
    pub limit: Option<f64>,
    pub worse: Direction,
    /// For each point, whether the rule's whole condition holds.
    pub firing: Vec<bool>,
    pub labels: BTreeMap<String, String>,
    /// The stored name and fields of each series that it was worked out from, the main one first.
    pub series: Vec<(String, BTreeMap<String, String>)>,
    /// It is not quite what the alert watched: the p95 for another quantile, or a series with other labels.
    /// That it does not fire then proves nothing.
    pub is_proxy: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Higher,
    Lower,
}

impl Rule {
    /// The series that agrees with the alert's labels, or else the worst.
    pub fn evaluate(&self, stored: &Stored<'_>, alert: &Labels) -> Result<Measure, RuleError> {
        let alert = &labels::respelled(&self.expr, alert);
        let evaluator = Evaluator::new(&self.expr, stored, alert);
        let times = self.times_with_data(stored, evaluator.since);
        let result = evaluator.vector(&self.expr, &times)?;

        let mut failure = None;
        for condition in conditions(&self.expr) {
            let measures = measures(&evaluator, condition, &result.series, &times);
            match measures
                .and_then(|measures| choose(measures, alert).unwrap_or_else(|| Err(evaluator.why_empty())))
            {
                Ok(measure) => return Ok(measure),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        Err(failure.unwrap_or(RuleError::NoValue))
    }

    /// Whether the rule fires on a series that is missing, rather than on a value.
    pub fn watches_absence(&self) -> bool {
        syntax::calls(&self.expr, "absent")
    }

    /// Up to the step of the newest sample, so that no value is carried past the end of the data.
    fn times_with_data(&self, stored: &Stored<'_>, since: i64) -> Vec<i64> {
        let newest = stored.series.iter().filter_map(|series| Some(series.points.last()?.0)).max();
        let steps = stored.times.partition_point(|time| Some(*time) < newest) + 1;
        let steps = if self.watches_absence() { usize::MAX } else { steps };
        stored.times.iter().copied().take(steps).filter(|time| *time >= since).collect()
    }
}

/// One for each series that the condition watches. `result` is that of the whole rule.
fn measures(
    evaluator: &Evaluator<'_>,
    condition: &Expr,
    result: &[Series],
    times: &[i64],
) -> Result<Vec<Measure>, RuleError> {
    let comparison = comparison(condition);
    let left_side = comparison.map_or(condition, |binary| unfiltered(&binary.lhs));
    let watched = evaluator.vector(left_side, times)?;
    watched.quantity.check_known()?;
    let (pairs, limit_quantity) = match comparison {
        Some(binary) => {
            let limit = evaluator.vector(&binary.rhs, times)?;
            (binary::pairs(binary, &watched, &limit), limit.quantity)
        }
        None => {
            let pair = |Series { labels, values, sources }| Pair {
                labels,
                left: values,
                right: Vec::new(),
                sources,
            };
            (watched.series.into_iter().map(pair).collect(), Quantity::of(Unit::Plain))
        }
    };
    evaluator.spend(pairs.len() * result.len())?;

    let measure = |Pair { labels, left, right, sources }| {
        // In `wanted > available`, it is the right side that tells the story.
        let moves = |values: &[f64]| largest(values) > smallest(values);
        let flipped = comparison.filter(|binary| {
            syntax::selectors(&binary.lhs).is_empty()
                || !syntax::selectors(&binary.rhs).is_empty() && moves(&right) && !moves(&left)
        });
        let (expr, mut values, limits, quantity) = match flipped {
            Some(binary) => (&*binary.rhs, right, left, &limit_quantity),
            None => (left_side, left, right, &watched.quantity),
        };
        if quantity.unit == Unit::Count {
            count_nothing_as_zero(evaluator, &mut values, &sources, times);
        }
        let own: Vec<_> =
            result.iter().filter(|series| labels::compare(&series.labels, &labels).1.is_empty()).collect();
        // Where the limit is missing, the rule cannot fire, and that must not read as healthy.
        let has_limit = |index: usize| limits.get(index).is_none_or(|limit| !limit.is_nan());
        let seen = || (0..times.len()).filter(|index| values[*index].is_finite() && has_limit(*index));
        let mut measure = Measure {
            title: title::of(expr),
            unit: quantity.shown_unit(),
            points: seen().map(|index| (times[index], values[index])).collect(),
            limit: limits.iter().copied().rfind(|limit| limit.is_finite()),
            worse: Direction::Higher,
            firing: seen().map(|index| first_present(own.iter().copied(), index).is_some()).collect(),
            series: stored_series(evaluator, sources, expr),
            is_proxy: evaluator.used_other_quantile(),
            labels,
        };
        measure.worse =
            comparison.map_or(Direction::Higher, |binary| direction(binary, flipped.is_some(), &measure));
        measure
    };
    Ok(pairs
        .into_iter()
        .map(measure)
        .filter(|measure| !measure.points.is_empty() && !measure.series.is_empty())
        .collect())
}

/// `count(up == 0)` and `absent(up)` have no value while all is well, though their series are reported.
fn count_nothing_as_zero(evaluator: &Evaluator<'_>, values: &mut [f64], sources: &[usize], times: &[i64]) {
    for (value, time) in values.iter_mut().zip(times).filter(|(value, _)| value.is_nan()) {
        let is_reported =
            |source: &usize| range::latest(&evaluator.stored.series[*source].points, *time).is_some();
        *value = if sources.iter().any(is_reported) { 0.0 } else { ABSENT };
    }
}

fn stored_series(
    evaluator: &Evaluator<'_>,
    mut sources: Vec<usize>,
    watched: &Expr,
) -> Vec<(String, Labels)> {
    let mut seen = BTreeSet::new();
    sources.retain(|source| seen.insert(*source));
    let stored = sources.into_iter().map(|source| &evaluator.stored.series[source]);
    let mut series: Vec<_> = stored.map(|series| (series.name.clone(), series.labels.clone())).collect();
    let first =
        syntax::selectors(watched).first().map(|selector| names::resolve(selector, evaluator.stored.listed));
    series.sort_by_key(|(name, _)| !first.iter().flatten().any(|metric| metric.stored_name == name));
    series
}

fn direction(comparison: &BinaryExpr, is_flipped: bool, measure: &Measure) -> Direction {
    let level = |wanted: bool| {
        let points = measure.points.iter().zip(&measure.firing).filter(|(_, firing)| **firing == wanted);
        mean(&points.map(|((_, value), _)| *value).collect::<Vec<_>>())
    };
    let is_higher = match (comparison.op.id(), level(true).partial_cmp(&level(false))) {
        (token::T_GTR | token::T_GTE, _) => !is_flipped,
        (token::T_LSS | token::T_LTE, _) => is_flipped,
        (_, Some(order)) if order.is_ne() => order.is_gt(),
        // `up == 0` and `up != 1` fire on a fall, `failed == 1` and `failed != 0` on a rise.
        (operator, _) => (operator == token::T_EQLC) != (measure.limit == Some(0.0)),
    };
    if is_higher { Direction::Higher } else { Direction::Lower }
}

fn choose(measures: Vec<Measure>, alert: &Labels) -> Option<Result<Measure, RuleError>> {
    let ranked = measures.into_iter().map(|measure| {
        let (same, mut different) = labels::compare(&measure.labels, alert);
        different.retain(|label| same.is_empty() || !labels::names_the_scrape(label));
        let firing = measure.firing.iter().filter(|firing| **firing).count();
        let values: Vec<f64> = measure.points.iter().map(|(_, value)| *value).collect();
        let worst = if measure.worse == Direction::Higher { largest(&values) } else { -smallest(&values) };
        ((different.is_empty(), same.len(), firing), worst, different, measure)
    });
    let (_, _, different, mut measure) = ranked.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))?;
    // Some other disk that is healthy says nothing of the one in the alert.
    if !different.is_empty() && !measure.firing.contains(&true) {
        let labels: Vec<_> = different.iter().map(|label| format!("`{label}={}`", alert[*label])).collect();
        return Some(Err(RuleError::OtherSeries {
            metric: measure.series.swap_remove(0).0,
            labels: labels.join(" and "),
        }));
    }
    measure.is_proxy |= !different.is_empty();
    Some(Ok(measure))
}
