//! Floors and ceilings on a set's figures, so that CI fails when accuracy falls.

use std::str::FromStr;

use anyhow::{Context, Error, Result};

use crate::Results;

#[derive(Debug, Default, clap::Args)]
pub struct Bounds {
    /// Fail if a figure is lower, such as `shop:top-1=19` or `all:top-3=90%`
    #[arg(long, global = true, value_name = "SET:FIGURE=N")]
    pub at_least: Vec<Bound>,
    /// Fail if a figure is higher, such as `all:controls-blamed=1%`
    #[arg(long, global = true, value_name = "SET:FIGURE=N")]
    pub at_most: Vec<Bound>,
}

#[derive(Debug, Clone)]
pub struct Bound {
    set: String,
    figure: String,
    limit: f64,
    is_percent: bool,
}

impl Bounds {
    /// Each bound that is broken, in words. One on a figure that was not measured is broken too.
    pub fn broken(&self, results: &Results) -> Vec<String> {
        let floors = self.at_least.iter().filter_map(|bound| bound.check(results, "below", f64::lt));
        floors.chain(self.at_most.iter().filter_map(|bound| bound.check(results, "above", f64::gt))).collect()
    }
}

impl Bound {
    fn check(&self, results: &Results, side: &str, is_past: fn(&f64, &f64) -> bool) -> Option<String> {
        let Self { set, figure, limit, is_percent } = self;
        let Some(value) = results.set(set).and_then(|totals| totals.value(figure, *is_percent)) else {
            return Some(format!("{figure} was not measured in {set}"));
        };
        let (shown, unit) = ((value * 1000.0).round() / 1000.0, if *is_percent { "%" } else { "" });
        is_past(&value, limit).then(|| format!("{figure} in {set} is {shown}{unit}, {side} {limit}{unit}"))
    }
}

impl FromStr for Bound {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (name, limit) = text.rsplit_once('=')?;
            let (set, figure) = name.rsplit_once(':')?;
            let number = limit
                .strip_suffix('%')
                .unwrap_or(limit)
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())?;
            Some(Self {
                set: set.into(),
                figure: figure.into(),
                limit: number,
                is_percent: limit.ends_with('%'),
            })
        };
        parse().context("write a bound as SET:FIGURE=N or SET:FIGURE=N%")
    }
}
