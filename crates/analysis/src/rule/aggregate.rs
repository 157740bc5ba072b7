//! `sum by (…)` and its kin.

use std::collections::BTreeMap;

use inquest_core::Unit;
use promql_parser::parser::AggregateExpr;

use super::{
    Labels, RuleError,
    evaluate::Evaluator,
    vector::{ABSENT, Quantity, Series, Vector, grouping},
};

impl Evaluator<'_> {
    pub fn aggregate(&self, aggregate: &AggregateExpr, times: &[i64]) -> Result<Vector, RuleError> {
        let name = aggregate.op.to_string();
        let unsupported = || RuleError::Unsupported(format!("`{name}`"));
        let parameter = match (name.as_str(), &aggregate.param) {
            ("topk" | "bottomk" | "quantile", Some(parameter)) => self.scalar(parameter, times)?,
            (_, Some(_)) => return Err(unsupported()),
            (_, None) => Vec::new(),
        };
        let Vector { series, quantity } = self.vector(&aggregate.expr, times)?;
        let quantity = match name.as_str() {
            "count" => Quantity::of(Unit::Count),
            "group" => Quantity::of(Unit::Plain),
            _ => quantity.check_known().map(|()| quantity)?,
        };
        let mut groups: BTreeMap<Labels, Vec<Series>> = BTreeMap::new();
        for series in series {
            groups.entry(grouping(&series.labels, aggregate.modifier.as_ref())).or_default().push(series);
        }

        let mut all = Vec::new();
        for (labels, mut members) in groups {
            match name.as_str() {
                "topk" | "bottomk" => {
                    keep_extremes(&mut members, &parameter, if name == "topk" { -1.0 } else { 1.0 });
                    all.append(&mut members);
                }
                "quantile" => {
                    all.push(merge(labels, &members, |index, values| quantile(values, parameter[index])))
                }
                _ => {
                    let summary = summary(&name).ok_or_else(unsupported)?;
                    all.push(merge(labels, &members, |_, values| summary(&values)));
                }
            }
        }
        Ok(Vector { series: all, quantity })
    }
}

fn merge(labels: Labels, members: &[Series], summary: impl Fn(usize, Vec<f64>) -> f64) -> Series {
    let value = |index| {
        let present: Vec<f64> =
            members.iter().map(|series| series.values[index]).filter(|value: &f64| !value.is_nan()).collect();
        if present.is_empty() { ABSENT } else { summary(index, present) }
    };
    // The main source is the member that moved most.
    let spread = |series: &Series| largest(&series.values) - smallest(&series.values);
    let mut by_spread: Vec<_> =
        members.iter().map(|series| (spread(series).max(-1.0), &series.sources)).collect();
    by_spread.sort_by(|a, b| b.0.total_cmp(&a.0));
    let sources = by_spread.into_iter().flat_map(|(_, sources)| sources.iter().copied()).collect();
    Series { labels, values: (0..members[0].values.len()).map(value).collect(), sources }
}

/// At each time, keeps so many series: those whose values come first when multiplied by `sign`.
fn keep_extremes(members: &mut [Series], counts: &[f64], sign: f64) {
    for (index, count) in counts.iter().enumerate() {
        let mut values: Vec<&mut f64> = members
            .iter_mut()
            .map(|series| &mut series.values[index])
            .filter(|value| !value.is_nan())
            .collect();
        values.sort_by(|a, b| (**a * sign).total_cmp(&(**b * sign)));
        values.into_iter().skip(*count as usize).for_each(|value| *value = ABSENT);
    }
}

/// What an aggregation, or the `_over_time` function of the same name, makes of one or more values.
pub fn summary(name: &str) -> Option<fn(&[f64]) -> f64> {
    Some(match name {
        "sum" => |values| values.iter().sum(),
        "avg" => mean,
        "min" => smallest,
        "max" => largest,
        "count" => |values| values.len() as f64,
        "group" => |_| 1.0,
        "stdvar" => variance,
        "stddev" => |values| variance(values).sqrt(),
        _ => return None,
    })
}

/// Linear between the two nearest ranks, as in Prometheus.
pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    let rank = share.clamp(0.0, 1.0) * (values.len() - 1) as f64;
    let (below, above) = (values[rank.floor() as usize], values[rank.ceil() as usize]);
    below + (above - below) * rank.fract()
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn smallest(values: &[f64]) -> f64 {
    values.iter().copied().fold(ABSENT, f64::min)
}

pub fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(ABSENT, f64::max)
}

fn variance(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64
}
