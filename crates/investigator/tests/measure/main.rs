//! An alert's rule, measured through the embedded store.

mod prometheus;
mod recovery;
mod scrape;

use std::collections::BTreeMap;

use inquest_analysis::rule::{Measure, Rule};
use inquest_core::{FieldsQuery, Period, Query, Scope, Signal, TimeRange, Window};
use inquest_investigator::measure;
use inquest_sources::{Session, Sources};
use scrape::{Metric, at, sources};

fn labels(text: &str) -> BTreeMap<String, String> {
    text.split(',')
        .filter_map(|pair| pair.split_once('='))
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

fn session(sources: &Sources, from: i64, to: i64) -> Session {
    sources.pin(Window::of(TimeRange { start: at(from), end: at(to) }, at(from)), Scope::default(), None)
}

async fn read(
    session: &Session,
    periods: &[Period],
    expression: &str,
    alert: &str,
) -> Result<Measure, String> {
    let fields = session.ask(Period::Window, Query::Fields(FieldsQuery { signal: Signal::Metrics })).await;
    let rule = Rule::parse(expression).unwrap();
    let read = measure::read(session, periods, &rule, &labels(alert), fields.table().unwrap(), 10).await;
    read.map(|(measure, _)| measure)
}

#[tokio::test]
async fn the_baseline_and_the_window_make_one_series() {
    let depth = Metric::gauge("depth", "job=broker", |time| if time < 1800 { 1.0 } else { 50.0 });
    let session = session(&sources(&[depth], 3600, ""), 3000, 3600);
    let measure = read(&session, &[Period::Baseline, Period::Window], "depth > 10", "").await.unwrap();
    assert!(measure.points.is_sorted_by(|a, b| a.0 < b.0));
    let began = measure.points[measure.firing.iter().position(|firing| *firing).unwrap()].0;
    assert!((0..60).contains(&(began - at(1800).as_second())), "{began}");
    assert_eq!(measure.firing.last(), Some(&true));
}

#[tokio::test]
async fn only_the_alerts_series_are_read() {
    let disk = |host| {
        Metric::gauge("free", &format!("job=node,instance=h{host}:9100,mount=/"), move |_| f64::from(host))
    };
    let sources = sources(&(0..2000).map(disk).collect::<Vec<_>>(), 30, "");
    let session = session(&sources, 0, 30);
    for alert in ["job=node,instance=h7:9100,mount=/", "job=renamed,instance=h7:9100"] {
        let measure = read(&session, &[Period::Window], "free < 9", alert).await.unwrap();
        assert_eq!((measure.points[0].1, measure.is_proxy), (7.0, false));
    }
    assert!(session.evidence().iter().all(|evidence| evidence.metrics().len() <= 1));

    let error = read(&session, &[Period::Window], "sum(free) < 9", "").await.unwrap_err();
    assert_eq!(error, "the rule reads `free`, which could not be read whole: 1500 of 2000 series");
}
