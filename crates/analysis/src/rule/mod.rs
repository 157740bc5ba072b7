//! Measures an alert: evaluates its PromQL on the series that `Query::Metrics` returns.
//!
//! Those hold one value a step, a counter's rate and not its total, and a histogram's mean and p95 and not
//! its buckets. So the result is close to Prometheus's but not the same, and what needs more is an error.

mod aggregate;
mod binary;
mod condition;
mod evaluate;
mod functions;
mod labels;
mod measure;
mod names;
mod plan;
mod quantile;
mod range;
mod requests;
mod select;
mod syntax;
#[cfg(test)]
mod tests;
mod title;
mod vector;

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use promql_parser::{label::MatchOp, parser::Expr};

pub use self::{
    measure::{Direction, Measure, Stored},
    plan::Read,
    requests::RequestMeasure,
};

type Labels = BTreeMap<String, String>;

/// An alerting rule's expression.
#[derive(Debug, Clone)]
pub struct Rule {
    expr: Expr,
}

/// Each reads as a sentence in a report's gaps.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("the rule's expression is not PromQL: {0}")]
    Syntax(String),
    #[error("the rule's expression is too long or too deeply nested to evaluate")]
    TooLarge,
    #[error("the rule reads too many series to evaluate")]
    TooCostly,
    #[error("the rule uses {0}, which Inquest cannot evaluate")]
    Unsupported(String),
    #[error("the rule reads `{0}`, which the metrics do not hold")]
    NotHeld(String),
    #[error("the rule reads `{0}`, and no series in the metrics matches it")]
    NoMatch(String),
    #[error("the rule needs the total of the counter `{0}`, and only its rate can be read")]
    CounterTotal(String),
    #[error("the rule needs the buckets of `{0}`, and only its rate, mean and p95 can be read")]
    Buckets(String),
    #[error("the metrics hold `{metric}`, but not for the alert's {labels}")]
    OtherSeries { metric: String, labels: String },
    #[error("the rule's expression gives no value on the series that the metrics hold")]
    NoValue,
}

impl Rule {
    pub fn parse(expression: &str) -> Result<Self, RuleError> {
        syntax::parse(expression).map(|expr| Self { expr })
    }

    /// As the rule spells them, in the order that it reads them.
    pub fn metric_names(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let names = syntax::selectors(&self.expr).into_iter().filter_map(syntax::metric_name);
        names.filter(|name| seen.insert(*name)).map(str::to_owned).collect()
    }

    /// How far back one evaluation looks.
    pub fn reach(&self) -> SignedDuration {
        SignedDuration::from_secs(syntax::reach(&self.expr))
    }

    /// Whether it adds events up over its range, so that less than the whole range gives too small a value.
    pub fn accumulates(&self) -> bool {
        let functions = ["increase", "delta", "changes", "resets", "sum_over_time", "count_over_time"];
        functions.iter().any(|name| syntax::calls(&self.expr, name))
    }

    /// The labels that the rule fixes to one value. Where selectors differ, the first counts.
    pub fn matchers(&self) -> BTreeMap<String, String> {
        let selectors = syntax::selectors(&self.expr).into_iter().rev();
        let equal = selectors.flat_map(syntax::label_matchers).filter(|matcher| matcher.op == MatchOp::Equal);
        let named = equal.filter(|matcher| !matcher.value.is_empty());
        named.map(|matcher| (matcher.name.clone(), matcher.value.clone())).collect()
    }
}
