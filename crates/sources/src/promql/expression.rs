//! Writing PromQL.
//!
//! Functions such as `rate` drop a series' name and then refuse two metrics with the same labels. So each
//! selector first copies the name into a label, and rates are taken over a subquery of that.

use inquest_core::{Cell, Statistic, Test};
use serde_json::json;

use super::{Catalog, Grid, Instrument, NAME, RATE_GRID, SERVICE, STATISTIC, round_up, word};
use crate::Fault;

/// How far back a counter's previous sample is looked for: twice the longest usual interval.
const LOOKBACK: i64 = 11 * 60;
/// Instances report at different moments, so in a sum each holds its rate for this long.
const HOLD: i64 = 60;

/// Which series of a metric to read.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub matchers: Vec<String>,
    /// A series must also fit all the matchers of one of these.
    pub alternatives: Option<Vec<Vec<String>>>,
    pub service_tests: Vec<Test>,
    /// The first of these that a series has names its service.
    pub service_labels: Vec<String>,
    /// The labels to keep when merging, or all of them.
    pub group_by: Option<Vec<String>>,
}

impl Selection {
    fn gauges(&self, names: &[&str], step: i64) -> String {
        let fine = if step % 15 == 0 { 15 } else { step };
        let means = format!("avg_over_time(({})[{}:{fine}s])", self.latest(names, "", fine), window(step));
        self.merged("avg", "", means)
    }

    /// The increase a second of each of `names` with this suffix.
    fn rates(&self, names: &[&str], suffix: &str, step: i64) -> String {
        let hold = if self.group_by.is_some() { step.max(HOLD) } else { step };
        self.merged(
            "sum",
            if suffix.ends_with("bucket") { "le" } else { "" },
            self.irate(names, suffix, step, hold),
        )
    }

    /// Each series' own rate, ready to be added to others.
    pub fn held_rates(&self, names: &[&str], suffix: &str, step: i64) -> String {
        format!("({})", self.irate(names, suffix, step, step.max(HOLD)))
    }

    fn irate(&self, names: &[&str], suffix: &str, step: i64, hold: i64) -> String {
        let (history, fresh) = (self.latest(names, suffix, step), self.latest(names, suffix, hold));
        format!("irate(({history})[{}s:{step}s]) and ({fresh})", LOOKBACK + 2 * step)
    }

    fn merged(&self, operator: &str, also: &str, series: String) -> String {
        let Some(labels) = &self.group_by else { return format!("({series})") };
        let kept = labels.iter().map(String::as_str).chain([NAME, also]).filter(|label| !label.is_empty());
        format!("{operator} by ({}) ({series})", kept.map(label).collect::<Vec<_>>().join(", "))
    }

    /// The newest sample within `seconds`. A bare selector would repeat a dead series for five minutes.
    fn latest(&self, names: &[&str], suffix: &str, seconds: i64) -> String {
        let escaped: Vec<String> = names.iter().map(|name| regex::escape(name)).collect();
        let suffix = regex::escape(suffix);
        let name = format!("__name__=~{}", json!(format!("({}){suffix}", escaped.join("|"))));
        let alternatives = match self.alternatives.as_deref() {
            None => &[Vec::new()],
            // Every series has a name, so none fits.
            Some([]) => &[vec!["__name__=\"\"".to_owned()]],
            Some(alternatives) => alternatives,
        };
        let services = self.service_labels.iter().enumerate();
        let variants = services.flat_map(|service| alternatives.iter().map(move |also| (service, also)));
        let variants = variants.map(|((index, service), also)| {
            let earlier =
                self.service_labels[..index].iter().map(|earlier| format!("{}=\"\"", label(earlier)));
            let present =
                (index + 1 < self.service_labels.len()).then(|| format!("{}!=\"\"", label(service)));
            // OTLP's `job` is `namespace/service`.
            let prefix = if service == "job" { "(?:.*/)?" } else { "" };
            let tests = self.service_tests.iter().filter_map(|test| prefixed_matcher(service, prefix, test));
            let matchers = [name.clone()].into_iter().chain(earlier).chain(present).chain(tests);
            let matchers: Vec<String> = matchers.chain(self.matchers.iter().chain(also).cloned()).collect();
            let samples = format!("last_over_time({{{}}}[{}])", matchers.join(", "), window(seconds));
            let named = relabel(&samples, NAME, "$1", "__name__", &format!("(.+){suffix}"));
            relabel(&named, SERVICE, "$1", service, &format!("{prefix}(.+)"))
        });
        variants.collect::<Vec<_>>().join(" or ")
    }

    /// Every statistic of these metrics. `separator` joins a histogram's name to `count`, `sum` and `bucket`.
    pub fn statistics(&self, metrics: &Catalog, separator: char, grid: Grid) -> Vec<String> {
        let step = round_up(grid.step, RATE_GRID);
        let first = round_up(grid.first - grid.step, step) + step;
        let of = |instrument| -> Vec<&str> {
            let chosen = metrics.iter().filter(|(_, metric)| metric.instrument == instrument);
            chosen.map(|(name, _)| name.as_str()).collect()
        };
        let (gauges, counters, histograms) =
            (of(Instrument::Gauge), of(Instrument::Counter), of(Instrument::Histogram));
        let part = |part| self.rates(&histograms, &format!("{separator}{part}"), step);
        let all = [
            (&gauges, Statistic::Value, self.gauges(&gauges, grid.step)),
            (&counters, Statistic::Rate, self.rates(&counters, "", step)),
            (&histograms, Statistic::Rate, part("count")),
            (&histograms, Statistic::Mean, format!("{} / ({} > 0)", part("sum"), part("count"))),
            (&histograms, Statistic::P95, format!("histogram_quantile(0.95, {})", part("bucket"))),
        ];
        let wanted = all.into_iter().filter(|(names, ..)| !names.is_empty());
        let all = wanted.map(|(_, statistic, series)| {
            let series = tagged(&series, STATISTIC, word(statistic));
            if statistic == Statistic::Value {
                return series;
            }
            // Between its own steps a rate would only repeat itself.
            format!("({series} and on () ((vector(time()) >= {first}) % {step} == 0))")
        });
        all.collect()
    }
}

/// Prometheus 2 closes a window at both ends, which would count a sample on the line twice.
fn window(seconds: i64) -> String {
    format!("{}ms", seconds * 1000 - 1)
}

fn relabel(series: &str, target: &str, value: &str, source: &str, pattern: &str) -> String {
    format!(
        "label_replace({series}, {}, {}, {}, {})",
        json!(target),
        json!(value),
        json!(source),
        json!(pattern)
    )
}

pub fn tagged(series: &str, label: &str, value: &str) -> String {
    relabel(series, label, value, "", "")
}

fn label(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain { name.to_owned() } else { json!(name).to_string() }
}

/// Labels are text, so they cannot be compared as numbers.
pub fn matcher(name: &str, test: &Test) -> Result<String, Fault> {
    prefixed_matcher(name, "", test)
        .ok_or_else(|| Fault::unsupported("a metric's labels cannot be compared as numbers"))
}

fn prefixed_matcher(name: &str, prefix: &str, test: &Test) -> Option<String> {
    let exactly = |cell: &Cell| match cell {
        Cell::Null => String::new(),
        value => format!("{prefix}{}", regex::escape(&value.to_string())),
    };
    let (operator, pattern) = match test {
        Test::Is(value) => ("=~", exactly(value)),
        Test::IsNot(value) => ("!~", exactly(value)),
        Test::IsOrAbsent(value) => ("=~", format!("{}|", exactly(value))),
        Test::In(values) if values.is_empty() => ("!~", ".*".to_owned()),
        Test::In(values) => ("=~", values.iter().map(exactly).collect::<Vec<_>>().join("|")),
        Test::Contains(text) => ("=~", format!("(?i).*{}.*", regex::escape(text))),
        Test::Matches(pattern) => ("=~", format!("{prefix}(?:{pattern})")),
        Test::Exists => ("=~", ".+".to_owned()),
        Test::AtLeast(_) | Test::Below(_) => return None,
    };
    Some(format!("{}{operator}{}", label(name), json!(pattern)))
}
