//! Parsing within bounds, and reading the tree.

use std::{panic::catch_unwind, time::Duration};

use inquest_core::format::clip;
use promql_parser::{
    label::{METRIC_NAME, MatchOp, Matcher},
    parser::{self, Expr, Offset, VectorSelector},
};

use super::RuleError;

/// Several times the longest rules of the common rule sets.
const MAX_BYTES: usize = 8192;
/// The parser compiles each pattern, to as much as 10 MB.
const MAX_PATTERNS: usize = 48;
/// The evaluator recurses.
const MAX_DEPTH: usize = 40;
/// Keeps sums of times far from overflow. It is longer than any store keeps data.
const MAX_SECONDS: u64 = 10 * 365 * 86_400;
const MAX_REASON_CHARS: usize = 160;

pub fn parse(text: &str) -> Result<Expr, RuleError> {
    if text.len() > MAX_BYTES || text.matches('~').count() > MAX_PATTERNS {
        return Err(RuleError::TooLarge);
    }
    // The parser panics on a duration that overflows, such as `[1e99]`.
    let parsed =
        catch_unwind(|| parser::parse(text)).unwrap_or_else(|_| Err("a number is out of range".into()));
    let expr = parsed.map_err(|reason| RuleError::Syntax(clip(&reason, MAX_REASON_CHARS)))?;
    if is_deeper(&expr, MAX_DEPTH) { Err(RuleError::TooLarge) } else { Ok(expr) }
}

fn is_deeper(expr: &Expr, depth: usize) -> bool {
    depth == 0 || children(expr).into_iter().any(|child| is_deeper(child, depth - 1))
}

pub fn children(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Aggregate(aggregate) => {
            [&*aggregate.expr].into_iter().chain(aggregate.param.as_deref()).collect()
        }
        Expr::Unary(unary) => vec![&unary.expr],
        Expr::Binary(binary) => vec![&binary.lhs, &binary.rhs],
        Expr::Paren(paren) => vec![&paren.expr],
        Expr::Subquery(subquery) => vec![&subquery.expr],
        Expr::Call(call) => call.args.args.iter().map(|argument| &**argument).collect(),
        _ => Vec::new(),
    }
}

/// The expression and all within it, from left to right.
pub fn nodes(expr: &Expr) -> Vec<&Expr> {
    [expr].into_iter().chain(children(expr).into_iter().flat_map(nodes)).collect()
}

pub fn without_parens(expr: &Expr) -> &Expr {
    if let Expr::Paren(paren) = expr { without_parens(&paren.expr) } else { expr }
}

pub fn selector(expr: &Expr) -> Option<&VectorSelector> {
    match expr {
        Expr::VectorSelector(selector) => Some(selector),
        Expr::MatrixSelector(matrix) => Some(&matrix.vs),
        _ => None,
    }
}

pub fn selectors(expr: &Expr) -> Vec<&VectorSelector> {
    nodes(expr).into_iter().filter_map(selector).collect()
}

pub fn metric_name(selector: &VectorSelector) -> Option<&str> {
    let matchers = &selector.matchers.matchers;
    let quoted = matchers.iter().find(|matcher| matcher.name == METRIC_NAME && matcher.op == MatchOp::Equal);
    selector.name.as_deref().or(quoted.map(|matcher| matcher.value.as_str()))
}

pub fn label_matchers(selector: &VectorSelector) -> impl Iterator<Item = &Matcher> {
    selector.matchers.matchers.iter().filter(|matcher| matcher.name != METRIC_NAME)
}

pub fn calls(expr: &Expr, prefix: &str) -> bool {
    nodes(expr).iter().any(|node| matches!(node, Expr::Call(call) if call.func.name.starts_with(prefix)))
}

/// In seconds.
pub fn reach(expr: &Expr) -> i64 {
    let own = match expr {
        Expr::VectorSelector(selector) => offset(&selector.offset),
        Expr::MatrixSelector(matrix) => seconds(matrix.range) + offset(&matrix.vs.offset),
        Expr::Subquery(subquery) => seconds(subquery.range) + offset(&subquery.offset),
        _ => 0,
    };
    own.max(0) + children(expr).into_iter().map(reach).max().unwrap_or(0)
}

pub fn seconds(duration: Duration) -> i64 {
    duration.as_secs().clamp(1, MAX_SECONDS) as i64
}

/// Seconds into the past.
pub fn offset(offset: &Option<Offset>) -> i64 {
    match offset {
        None => 0,
        Some(Offset::Pos(duration)) => seconds(*duration),
        Some(Offset::Neg(duration)) => -seconds(*duration),
    }
}
