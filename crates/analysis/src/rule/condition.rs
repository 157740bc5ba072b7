//! Which comparison in a rule is the one that it is about.

use promql_parser::parser::{BinaryExpr, Expr, token};

use super::{
    binary::{self, has_scalar, is_scalar},
    syntax,
};

/// The part of the rule that says what it watches, for each way in which it can fire.
pub fn conditions(expr: &Expr) -> Vec<&Expr> {
    let expr = syntax::without_parens(expr);
    let inner = match expr {
        Expr::Binary(binary) if binary.op.id() == token::T_LOR => {
            return [conditions(&binary.lhs), conditions(&binary.rhs)].concat();
        }
        Expr::Binary(binary) if binary.op.is_set_operator() || binary::adds_labels(binary) => {
            let left = conditions(&binary.lhs);
            let is_guarded = binary.op.id() == token::T_LAND && comparison(left[0]).is_none();
            if is_guarded {
                conditions(&binary.rhs)
                    .into_iter()
                    .filter(|its| comparison(its).is_some())
                    .chain(left)
                    .collect()
            } else {
                left
            }
        }
        Expr::Binary(binary) if comparison(expr).is_some() && is_guard(binary) => conditions(&binary.lhs),
        Expr::Aggregate(aggregate) => {
            conditions(&aggregate.expr).into_iter().filter(|its| comparison(its).is_some()).collect()
        }
        _ => Vec::new(),
    };
    if inner.is_empty() { vec![expr] } else { inner }
}

pub fn comparison(expr: &Expr) -> Option<&BinaryExpr> {
    match expr {
        Expr::Binary(binary) if binary.op.is_comparison_operator() && !binary.return_bool() => Some(binary),
        _ => None,
    }
}

/// Whether it only filters what another comparison found, as in `wanted != ready > 0` and `(x > 5) > 0`.
fn is_guard(outer: &BinaryExpr) -> bool {
    let is_bracketed = matches!(*outer.lhs, Expr::Paren(_)) && is_scalar(&outer.rhs);
    comparison(syntax::without_parens(&outer.lhs)).is_some_and(|inner| is_bracketed || !has_scalar(inner))
}

/// The `x` in `3 <= x`, which would otherwise hide some of its values from `3 <= x < 20`.
pub fn unfiltered(expr: &Expr) -> &Expr {
    match comparison(syntax::without_parens(expr)) {
        Some(filter) if is_scalar(&filter.lhs) => unfiltered(&filter.rhs),
        Some(filter) if is_scalar(&filter.rhs) => unfiltered(&filter.lhs),
        _ => expr,
    }
}
