//! Selectors: which stored series they match, and those series' samples.

use std::collections::BTreeMap;

use inquest_core::{MetricSeries, Statistic, Unit, format::clip};
use promql_parser::{
    label::{MatchOp, Matcher},
    parser::VectorSelector,
};

use super::{
    Labels, RuleError,
    evaluate::Evaluator,
    labels,
    names::{self, Metric, Part},
    range, syntax,
    vector::{Quantity, Samples},
};

/// A label with one of these in its name tells good outcomes from bad ones.
const OUTCOME_WORDS: &[&str] = &["status", "code", "error", "result", "outcome", "success", "reason"];
const MAX_SELECTOR_CHARS: usize = 160;

/// A stored series that a selector matches. For a histogram, the one with its rate.
pub struct Selected<'a> {
    pub position: usize,
    pub labels: Labels,
    pub metric: Metric<'a>,
}

impl<'a> Evaluator<'a> {
    pub fn select(&self, selector: &VectorSelector) -> Result<Vec<Selected<'a>>, RuleError> {
        if selector.at.is_some() || !selector.matchers.or_matchers.is_empty() {
            return Err(RuleError::Unsupported("`@` or `or` in a selector".to_owned()));
        }
        let metrics = names::resolve(selector, self.stored.listed);
        if metrics.is_empty() {
            let name = syntax::metric_name(selector).map_or_else(|| selector.to_string(), str::to_owned);
            return Err(RuleError::NotHeld(clip(&name, MAX_SELECTOR_CHARS)));
        }
        let mut selected = Vec::new();
        for (position, series) in self.stored.series.iter().enumerate() {
            if matches!(series.statistic, Statistic::Value | Statistic::Rate)
                && let Some(metric) = metrics.iter().find(|metric| metric.stored_name == series.name)
            {
                let labels = labels::translate(&series.labels, &self.mentioned);
                selected.push(Selected { position, labels, metric: metric.clone() });
            }
        }
        let matchers: Vec<_> = syntax::label_matchers(selector)
            .filter(|matcher| self.applies(matcher, selector, &selected))
            .collect();
        selected.retain(|series| matchers.iter().all(|matcher| holds(matcher, &series.labels)));
        if selected.is_empty() {
            self.note_unmatched(clip(&selector.to_string(), MAX_SELECTOR_CHARS));
        }
        Ok(selected)
    }

    /// Prometheus's scrape adds labels that a collector's may lack, or spell otherwise.
    fn applies(&self, matcher: &Matcher, selector: &VectorSelector, all: &[Selected<'_>]) -> bool {
        if ["le", "quantile"].contains(&matcher.name.as_str()) && all.iter().any(Selected::is_histogram) {
            return false;
        }
        if all.iter().any(|series| series.labels.contains_key(&matcher.name)) {
            let is_the_alerts = |series: &Selected<'_>| {
                let (same, different) = labels::compare(&series.labels, self.alert);
                !same.iter().copied().all(labels::names_the_scrape)
                    && different.into_iter().all(labels::names_the_scrape)
            };
            let is_renamed = labels::names_the_scrape(&matcher.name)
                && !all.iter().any(|series| holds(matcher, &series.labels))
                && all.iter().any(is_the_alerts);
            return !is_renamed;
        }
        // Without a matcher that picks a part, such as the errors, the part would read as the whole.
        let picks_a_part = syntax::selectors(self.rule).into_iter().any(|other| {
            syntax::metric_name(other) == syntax::metric_name(selector)
                && !other.matchers.matchers.contains(matcher)
        });
        let is_outcome = OUTCOME_WORDS.iter().any(|word| matcher.name.contains(word));
        is_outcome || picks_a_part && labels::resource_field(&matcher.name).is_none()
    }

    pub fn samples(&self, selector: &VectorSelector) -> Result<(Vec<Samples>, Quantity), RuleError> {
        let matcher = |label: &str| syntax::label_matchers(selector).find(|matcher| matcher.name == label);
        let mut quantity = Quantity::of(Unit::Plain);
        let mut all = Vec::new();
        for Selected { position, labels, metric } in self.select(selector)? {
            let stored = &self.stored.series[position];
            self.spend(stored.points.len())?;
            quantity = Quantity { counter: Some(stored.name.clone()), ..Quantity::of(metric.unit) };
            let mut scale = metric.scale;
            let mut points = match metric.part {
                Part::Gauge => {
                    quantity.counter = None;
                    stored.points.clone()
                }
                Part::Counter | Part::Count => range::totals(&stored.points),
                Part::Sum => {
                    let means = self.statistic(stored, Statistic::Mean);
                    let sum = |&(time, rate): &(i64, f64)| (time, rate * means.get(&time).unwrap_or(&0.0));
                    range::totals(&stored.points.iter().map(sum).collect::<Vec<_>>())
                }
                Part::Distribution if matcher("le").is_some_and(|bound| bound.value == "+Inf") => {
                    (quantity.unit, scale) = (Unit::Plain, 1.0);
                    range::totals(&stored.points)
                }
                Part::Distribution => {
                    let asked = matcher("quantile").ok_or_else(|| RuleError::Buckets(stored.name.clone()))?;
                    self.note_quantile(asked.value.parse().unwrap_or(f64::NAN));
                    quantity.counter = None;
                    self.statistic(stored, Statistic::P95).into_iter().collect()
                }
            };
            points.iter_mut().for_each(|(_, value)| *value *= scale);
            all.push(Samples { labels, points, sources: vec![position] });
        }
        Ok((all, quantity))
    }

    /// Another statistic of the same histogram, by time.
    pub fn statistic(&self, of: &MetricSeries, statistic: Statistic) -> BTreeMap<i64, f64> {
        let mut all = self.stored.series.iter();
        let found =
            all.find(|its| its.statistic == statistic && its.name == of.name && its.labels == of.labels);
        found.into_iter().flat_map(|series| series.points.iter().copied()).collect()
    }
}

impl Selected<'_> {
    fn is_histogram(&self) -> bool {
        self.metric.part == Part::Distribution
    }
}

fn holds(matcher: &Matcher, series: &Labels) -> bool {
    let value = series.get(&matcher.name).map_or("", String::as_str);
    match matcher.op {
        MatchOp::Equal => labels::is_same(&matcher.name, &matcher.value, value),
        _ => matcher.is_match(value),
    }
}
