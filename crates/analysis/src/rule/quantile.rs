//! `histogram_quantile`, from each stored series' rate, mean and p95.
//!
//! A mean of p95s is not a p95: one slow route in ten would vanish in it. So each series in each step is taken
//! as an even spread with its mean and p95, and the result is the p95 of all those spreads together.

use std::collections::BTreeMap;

use inquest_core::{Statistic, Unit};
use promql_parser::parser::{Expr, LabelModifier, MatrixSelector};

use super::{
    Labels, RuleError,
    evaluate::Evaluator,
    names::Part,
    range,
    select::Selected,
    syntax,
    vector::{ABSENT, Quantity, Series, Vector, grouping},
};

/// The one quantile that a backend gives.
pub const STORED: f64 = 0.95;
/// Halvings of the range of values, to one part in 65,000.
const BISECTIONS: usize = 16;

/// The observations of one series in one step.
struct Spread {
    time: i64,
    count: f64,
    p95: f64,
    width: f64,
}

impl Evaluator<'_> {
    pub fn histogram_quantile(
        &self,
        asked: &[f64],
        buckets: &Expr,
        times: &[i64],
    ) -> Result<Vector, RuleError> {
        let mut modifiers = Vec::new();
        let Some(matrix) = summed_rate(buckets, &mut modifiers) else {
            // A metric that is missing is the better thing to report.
            syntax::selectors(buckets)
                .into_iter()
                .try_for_each(|selector| self.select(selector).map(drop))?;
            return Err(RuleError::Unsupported(
                "`histogram_quantile` of more than a sum of rates".to_owned(),
            ));
        };
        self.note_quantile(asked.first().copied().unwrap_or(STORED));
        let mut unit = Unit::Plain;
        let mut groups: BTreeMap<Labels, (Vec<Spread>, Vec<usize>)> = BTreeMap::new();
        for selected in self.select(&matrix.vs)? {
            if selected.metric.part != Part::Distribution {
                return Err(RuleError::Buckets(selected.metric.stored_name.to_owned()));
            }
            unit = selected.metric.unit;
            let labels =
                modifiers.iter().rfold(selected.labels.clone(), |labels, its| grouping(&labels, *its));
            let (spreads, sources) = groups.entry(labels).or_default();
            spreads.extend(self.spreads(&selected));
            sources.push(selected.position);
        }

        let (seconds, offset) = (syntax::seconds(matrix.range), syntax::offset(&matrix.vs.offset));
        let mut all = Vec::new();
        for (labels, (mut spreads, sources)) in groups {
            spreads.sort_by_key(|spread| spread.time);
            let up_to = |time: i64| spreads.partition_point(|spread| spread.time <= time - offset);
            let mut values = Vec::with_capacity(times.len());
            for time in times {
                let within = &spreads[up_to(time - seconds)..up_to(*time)];
                self.spend(within.len() * BISECTIONS)?;
                values.push(p95(within));
            }
            all.push(Series { labels, values, sources });
        }
        Ok(Vector { series: all, quantity: Quantity::of(unit) })
    }

    fn spreads(&self, selected: &Selected<'_>) -> Vec<Spread> {
        let rates = &self.stored.series[selected.position];
        let [means, p95s] =
            [Statistic::Mean, Statistic::P95].map(|statistic| self.statistic(rates, statistic));
        let scale = selected.metric.scale;
        let spread = |pair: &[(i64, f64)]| {
            let (time, count) = (pair[1].0, pair[1].1 - pair[0].1);
            let p95 = p95s.get(&time).filter(|_| count > 0.0)? * scale;
            let mean = means.get(&time).map_or(p95, |mean| mean * scale);
            Some(Spread { time, count, p95, width: (p95 - mean).max(0.0) / (STORED - 0.5) })
        };
        range::totals(&rates.points).windows(2).filter_map(spread).collect()
    }
}

/// The range selector in `sum by (…) (rate(x[…]))`, and the groupings around it from the outside in.
fn summed_rate<'a>(
    expr: &'a Expr,
    modifiers: &mut Vec<Option<&'a LabelModifier>>,
) -> Option<&'a MatrixSelector> {
    match syntax::without_parens(expr) {
        Expr::Aggregate(aggregate) if ["sum", "avg", "max"].contains(&aggregate.op.to_string().as_str()) => {
            modifiers.push(aggregate.modifier.as_ref());
            summed_rate(&aggregate.expr, modifiers)
        }
        Expr::Call(call) if ["rate", "irate", "increase"].contains(&call.func.name) => {
            summed_rate(call.args.args.first()?, modifiers)
        }
        Expr::MatrixSelector(matrix) => Some(matrix),
        _ => None,
    }
}

/// It lies between the least and the greatest of the spreads' own p95s.
fn p95(spreads: &[Spread]) -> f64 {
    let own = || spreads.iter().map(|spread| spread.p95);
    let (mut low, mut high) = (own().fold(ABSENT, f64::min), own().fold(ABSENT, f64::max));
    let rank = STORED * spreads.iter().map(|spread| spread.count).sum::<f64>();
    for _ in 0..BISECTIONS {
        let middle = low.midpoint(high);
        let share_below = |spread: &Spread| {
            (STORED + (middle - spread.p95) / spread.width.max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
        };
        let below: f64 = spreads.iter().map(|spread| spread.count * share_below(spread)).sum();
        if below < rank { low = middle } else { high = middle }
    }
    high
}
