//! A short name for what an expression measures.

use inquest_core::format::clip;
use promql_parser::{
    parser::{BinaryExpr, Call, Expr, token},
    util::display_duration,
};

use super::{binary::adds_labels, quantile, syntax};

/// Fits one line above a chart.
const MAX_CHARS: usize = 90;

pub fn of(expr: &Expr) -> String {
    clip(&outline(syntax::without_parens(expr)), MAX_CHARS)
}

/// The expression without its matchers and groupings.
fn outline(expr: &Expr) -> String {
    match expr {
        Expr::VectorSelector(selector) => {
            let name = syntax::metric_name(selector).unwrap_or("series");
            let is_summary = syntax::label_matchers(selector)
                .any(|matcher| matcher.name == "quantile" && matcher.value.parse() != Ok(quantile::STORED));
            match &selector.offset {
                _ if is_summary => format!("a quantile of {name}"),
                Some(offset) => format!("{name} offset {offset}"),
                None => name.to_owned(),
            }
        }
        Expr::MatrixSelector(matrix) => syntax::metric_name(&matrix.vs).unwrap_or("series").to_owned(),
        Expr::Subquery(subquery) => match syntax::without_parens(&subquery.expr) {
            Expr::Binary(filter) if filter.op.is_comparison_operator() => outline(&filter.lhs),
            inner => outline(inner),
        },
        Expr::Aggregate(aggregate) if aggregate.op.id() == token::T_COUNT => {
            format!("count({})", outline(&aggregate.expr))
        }
        Expr::Aggregate(aggregate) => outline(&aggregate.expr),
        Expr::Paren(paren) if matches!(*paren.expr, Expr::Binary(_)) => format!("({})", outline(&paren.expr)),
        Expr::Paren(paren) => outline(&paren.expr),
        Expr::Unary(unary) => format!("-{}", outline(&unary.expr)),
        Expr::Binary(binary) if binary.op.is_set_operator() || adds_labels(binary) => outline(&binary.lhs),
        Expr::Binary(binary) => share(binary)
            .unwrap_or_else(|| format!("{} {} {}", outline(&binary.lhs), binary.op, outline(&binary.rhs))),
        Expr::Call(call) => function(call),
        other => other.to_string(),
    }
}

/// For a part of a metric divided by the whole.
fn share(binary: &BinaryExpr) -> Option<String> {
    let (&[part], &[whole]) = (&syntax::selectors(&binary.lhs)[..], &syntax::selectors(&binary.rhs)[..])
    else {
        return None;
    };
    let name = syntax::metric_name(part).filter(|name| Some(*name) == syntax::metric_name(whole))?;
    let matcher = syntax::label_matchers(part).find(|matcher| !whole.matchers.matchers.contains(matcher))?;
    let is_plain_ratio =
        binary.op.id() == token::T_DIV && !matches!(syntax::without_parens(&binary.lhs), Expr::Binary(_));
    is_plain_ratio.then(|| format!("share of {name} with {}{}{}", matcher.name, matcher.op, matcher.value))
}

fn function(call: &Call) -> String {
    let name = call.func.name;
    let Some(argument) = call.args.args.iter().find(|argument| !syntax::selectors(argument).is_empty())
    else {
        return format!("{name}()");
    };
    let range = match syntax::without_parens(argument) {
        Expr::MatrixSelector(matrix) => display_duration(&matrix.range),
        Expr::Subquery(subquery) => display_duration(&subquery.range),
        _ => String::new(),
    };
    match name {
        "histogram_quantile" => {
            let metric =
                syntax::selectors(argument).into_iter().find_map(syntax::metric_name).unwrap_or("series");
            let is_as_asked =
                matches!(&*call.args.args[0], Expr::NumberLiteral(asked) if asked.val == quantile::STORED);
            let remark = if is_as_asked { "" } else { " (not the rule's quantile)" };
            format!("p95{remark} of {}", metric.trim_end_matches("_bucket"))
        }
        "increase" | "delta" | "changes" | "resets" => format!("{name}({}) in {range}", outline(argument)),
        "label_replace" | "label_join" | "last_over_time" | "round" | "scalar" => outline(argument),
        _ => format!("{name}({})", outline(argument)),
    }
}
