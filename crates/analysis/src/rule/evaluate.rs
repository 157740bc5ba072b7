//! Walks an expression, at many times at once.

use std::{
    cell::{Cell, OnceCell},
    collections::BTreeSet,
};

use inquest_core::Unit;
use promql_parser::parser::{Expr, SubqueryExpr};

use super::{
    Labels, RuleError, Stored, labels, range, syntax,
    vector::{ABSENT, Quantity, Samples, Series, Vector},
};

/// Values read or written in one evaluation.
const MAX_WORK: usize = 100_000_000;
/// Values that one evaluation may keep in memory are dearer than those it only reads.
const COST_OF_KEEPING: usize = 4;
/// Prometheus's default interval between evaluations, which a subquery without a step uses.
const SUBQUERY_STEP: i64 = 60;
const MAX_SUBQUERY_STEPS: i64 = 5000;

pub struct Evaluator<'a> {
    pub rule: &'a Expr,
    pub stored: &'a Stored<'a>,
    pub alert: &'a Labels,
    pub mentioned: BTreeSet<String>,
    /// The time of the oldest sample. What came before it is unknown, not absent.
    pub since: i64,
    work: Cell<usize>,
    unmatched: OnceCell<String>,
    other_quantile: Cell<bool>,
}

/// What a range function is applied to.
pub struct Matrix {
    pub series: Vec<Samples>,
    pub quantity: Quantity,
    pub seconds: i64,
    pub offset: i64,
}

impl<'a> Evaluator<'a> {
    pub fn new(rule: &'a Expr, stored: &'a Stored<'a>, alert: &'a Labels) -> Self {
        let firsts = stored.series.iter().filter_map(|series| series.points.first());
        Self {
            rule,
            stored,
            alert,
            mentioned: labels::mentioned(rule, alert),
            since: firsts.map(|(time, _)| *time).min().unwrap_or(0),
            work: Cell::new(0),
            unmatched: OnceCell::new(),
            other_quantile: Cell::new(false),
        }
    }

    pub fn vector(&self, expr: &Expr, times: &[i64]) -> Result<Vector, RuleError> {
        let mut vector = match expr {
            Expr::NumberLiteral(number) => Vector::scalar(vec![number.val; times.len()], Unit::Plain),
            Expr::Paren(paren) => return self.vector(&paren.expr, times),
            Expr::Unary(unary) => self.vector(&unary.expr, times)?.map(|_, value| -value),
            Expr::VectorSelector(selector) => {
                let (all, quantity) = self.samples(selector)?;
                let offset = syntax::offset(&selector.offset);
                let latest = |Samples { labels, points, sources }| {
                    let value =
                        |time: &i64| range::latest(&points, time - offset).map_or(ABSENT, |point| point.1);
                    Series { labels, values: times.iter().map(value).collect(), sources }
                };
                Vector { series: all.into_iter().map(latest).collect(), quantity }
            }
            Expr::Aggregate(aggregate) => self.aggregate(aggregate, times)?,
            Expr::Binary(binary) => self.binary(binary, times)?,
            Expr::Call(call) => self.call(call, times)?,
            _ => return Err(RuleError::Unsupported("a range or a string as a value".to_owned())),
        };
        for series in &mut vector.series {
            self.spend((times.len() + series.sources.len()) * COST_OF_KEEPING)?;
            series.drop_repeated_sources();
        }
        Ok(vector)
    }

    /// A scalar's value at each time.
    pub fn scalar(&self, expr: &Expr, times: &[i64]) -> Result<Vec<f64>, RuleError> {
        let series = self.vector(expr, times)?.series.pop();
        Ok(series.map_or_else(|| vec![ABSENT; times.len()], |series| series.values))
    }

    pub fn matrix(&self, expr: &Expr, times: &[i64]) -> Result<Matrix, RuleError> {
        match syntax::without_parens(expr) {
            Expr::MatrixSelector(matrix) => {
                let (series, quantity) = self.samples(&matrix.vs)?;
                let (seconds, offset) = (syntax::seconds(matrix.range), syntax::offset(&matrix.vs.offset));
                Ok(Matrix { series, quantity, seconds, offset })
            }
            Expr::Subquery(subquery) if subquery.at.is_none() => self.subquery(subquery, times),
            _ => Err(RuleError::Unsupported("`@` on a subquery".to_owned())),
        }
    }

    fn subquery(&self, subquery: &SubqueryExpr, times: &[i64]) -> Result<Matrix, RuleError> {
        let (seconds, offset) = (syntax::seconds(subquery.range), syntax::offset(&subquery.offset));
        let start = times.first().map_or(0, |first| first - offset - seconds).max(self.since);
        let end = times.last().map_or(0, |last| last - offset);
        let step =
            subquery.step.map_or(SUBQUERY_STEP, syntax::seconds).max((end - start) / MAX_SUBQUERY_STEPS + 1);
        let steps: Vec<i64> = (start / step..=end / step).map(|index| index * step).collect();
        let Vector { series, quantity } = self.vector(&subquery.expr, &steps)?;
        let samples = |Series { labels, values, sources }| {
            let points = steps.iter().copied().zip(values).filter(|(_, value): &(i64, f64)| !value.is_nan());
            Samples { labels, points: points.collect(), sources }
        };
        Ok(Matrix { series: series.into_iter().map(samples).collect(), quantity, seconds, offset })
    }

    pub fn spend(&self, work: usize) -> Result<(), RuleError> {
        self.work.set(self.work.get().saturating_add(work));
        if self.work.get() > MAX_WORK { Err(RuleError::TooCostly) } else { Ok(()) }
    }

    pub fn note_unmatched(&self, selector: String) {
        self.unmatched.get_or_init(|| selector);
    }

    /// Why an expression that could be evaluated gave nothing.
    pub fn why_empty(&self) -> RuleError {
        self.unmatched.get().cloned().map_or(RuleError::NoValue, RuleError::NoMatch)
    }

    pub fn note_quantile(&self, asked: f64) {
        self.other_quantile.set(self.other_quantile.get() || asked != super::quantile::STORED);
    }

    /// Whether the p95 has stood in for another quantile.
    pub fn used_other_quantile(&self) -> bool {
        self.other_quantile.get()
    }
}
