//! Which stored series a rule needs, so that the cost of reading them does not grow with the estate.

use std::collections::BTreeMap;

use inquest_core::{Condition, Table, Test, field};
use promql_parser::{
    label::MatchOp,
    parser::{Expr, LabelModifier, VectorMatchCardinality, VectorSelector, token},
};

use super::{Labels, Rule, labels, names, syntax, vector::grouping};

/// Labels that come from the rule or from a histogram's layout, and so select no stored series.
const NOT_STORED: &[&str] = &["alertname", "severity", "prometheus", "le", "quantile"];

/// One stored metric to read.
#[derive(Debug, Clone, PartialEq)]
pub struct Read {
    pub name: String,
    /// Narrowest first. A collector may label a series differently from Prometheus, so where one filter
    /// finds nothing, try the next.
    pub filters: Vec<Vec<Condition>>,
}

/// The labels that every series a selector contributes to the alert must have.
#[derive(Clone)]
struct Narrowing {
    by_rule: Labels,
    by_alert: Labels,
}

impl Rule {
    /// `listed` is the answer to `Fields` on metrics.
    pub fn reads(&self, listed: &Table, alert: &Labels) -> Vec<Read> {
        let alert = &labels::respelled(&self.expr, alert);
        let mut selectors = Vec::new();
        carry(&self.expr, alert.clone(), &mut selectors);
        let mut metrics: BTreeMap<&str, Narrowing> = BTreeMap::new();
        for (selector, by_alert) in selectors {
            let equal = syntax::label_matchers(selector).filter(|matcher| matcher.op == MatchOp::Equal);
            let by_rule = equal.map(|matcher| (matcher.name.clone(), matcher.value.clone())).collect();
            let own = Narrowing { by_rule, by_alert };
            // One query serves all the selectors of a metric, so it keeps only what they share.
            for metric in names::resolve(selector, listed) {
                let shared = metrics.entry(metric.stored_name).or_insert_with(|| own.clone());
                shared.by_rule.retain(|label, value| own.by_rule.get(label) == Some(value));
                shared.by_alert.retain(|label, _| own.by_alert.contains_key(label));
            }
        }

        let mentioned = labels::mentioned(&self.expr, alert);
        let conditions = |labels: &Labels, fields: fn(&str) -> Vec<String>| {
            let stored = labels
                .iter()
                .filter(|(label, value)| !value.is_empty() && !NOT_STORED.contains(&label.as_str()));
            let own = stored.filter_map(|(label, value)| Some((labels::own_name(label, &mentioned)?, value)));
            own.flat_map(|(label, value)| {
                fields(label)
                    .into_iter()
                    .map(|name| Condition::new(name, Test::IsOrAbsent(value.as_str().into())))
            })
            .collect::<Vec<_>>()
        };
        let read = |(name, Narrowing { by_rule, mut by_alert }): (&str, Narrowing)| {
            by_alert.extend(by_rule.clone());
            let mut filters = vec![
                [conditions(&by_alert, attribute_fields), conditions(&by_alert, resource_fields)].concat(),
                [conditions(&by_alert, attribute_fields), conditions(&by_alert, place_fields)].concat(),
                conditions(&by_alert, attribute_fields),
                conditions(&by_rule, attribute_fields),
            ];
            filters.dedup();
            Read { name: name.to_owned(), filters }
        };
        metrics.into_iter().map(read).collect()
    }
}

fn attribute_fields(label: &str) -> Vec<String> {
    let mut keys = vec![label.to_owned(), label.replace('_', ".")];
    keys.dedup();
    keys.into_iter().map(|key| format!("{}{key}", field::ATTRIBUTE)).collect()
}

fn resource_fields(label: &str) -> Vec<String> {
    labels::resource_field(label).map(str::to_owned).into_iter().collect()
}

/// The resource, but for the name of the scrape.
fn place_fields(label: &str) -> Vec<String> {
    if labels::names_the_scrape(label) { Vec::new() } else { resource_fields(label) }
}

/// Gives each selector those of the alert's labels that pass unchanged from its series to the result.
fn carry<'a>(expr: &'a Expr, mut alert: Labels, selectors: &mut Vec<(&'a VectorSelector, Labels)>) {
    match expr {
        Expr::Aggregate(aggregate) => match &aggregate.modifier {
            Some(modifier) => alert = grouping(&alert, Some(modifier)),
            None => alert.clear(),
        },
        Expr::Call(call) if call.func.name == "scalar" => alert.clear(),
        Expr::Call(call) if call.func.name.starts_with("label_") => {
            if let Some(Expr::StringLiteral(target)) = call.args.args.get(1).map(|argument| &**argument) {
                alert.remove(&target.val);
            }
        }
        Expr::Binary(binary) if binary.op.id() != token::T_LOR => {
            let modifier = binary.modifier.clone().unwrap_or_default();
            let all = LabelModifier::exclude(Vec::new());
            let matched = grouping(&alert, Some(modifier.matching.as_ref().unwrap_or(&all)));
            let (left, right) = match modifier.card {
                VectorMatchCardinality::OneToOne if !binary.op.is_set_operator() => {
                    (matched.clone(), matched)
                }
                VectorMatchCardinality::OneToMany(_) => (matched, alert),
                _ => (alert, matched),
            };
            carry(&binary.lhs, left, selectors);
            return carry(&binary.rhs, right, selectors);
        }
        _ => {}
    }
    selectors.extend(syntax::selector(expr).map(|selector| (selector, alert.clone())));
    for child in syntax::children(expr) {
        carry(child, alert.clone(), selectors);
    }
}
