//! The readers of text: the redactor, errors, PromQL, playbooks and the auditor.

#[path = "../../crates/auditor/tests/auditor/fixture.rs"]
#[expect(dead_code, reason = "only its report is needed")]
mod fixture;

use std::{fs, sync::LazyLock};

use inquest_analysis::{
    Exception,
    rule::{Rule, Stored},
    sql, template,
};
use inquest_auditor::{audit, locate};
use inquest_catalog::Catalog;
use inquest_core::{Claim, Column, EvidenceId, MetricSeries, Report, Statistic, Table};
use inquest_investigator::{Config, Investigator};
use inquest_redact::Redactor;
use inquest_sources::Sources;
use inquest_store::Store;
use regex::Regex;
use tokio::runtime::{Builder, Runtime};

use crate::read;

pub static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| Redactor::new("fuzz"));

/// The string literals in a file of Rust.
fn literals(path: &str) -> Vec<Vec<u8>> {
    let (source, literal) = (read(path), Regex::new(r##"r#"(.*?)"#|"((?:[^"\\]|\\.)*)""##).unwrap());
    let source = String::from_utf8_lossy(&source);
    literal
        .captures_iter(&source)
        .map(|found| found.extract::<1>().1[0].replace("\\n", "\n").into())
        .collect()
}

/// Redacting twice changes nothing.
pub fn redactor(input: &[u8]) {
    let once = REDACTOR.text(&String::from_utf8_lossy(input));
    assert_eq!(REDACTOR.text(&once), once);
}

pub fn redactor_seeds() -> Vec<Vec<u8>> {
    let forms = String::from_utf8(read("crates/redact/tests/redact/corpus/secrets.txt")).unwrap();
    let forms = Regex::new("‹.*?›").unwrap().replace_all(&forms, "Zk3v9QxT7mWp2LrB8nYc");
    let filled = forms.lines().map(|line| line.replace('⏎', "\n").into());
    filled.chain(literals("crates/redact/tests/redact/text.rs")).collect()
}

/// All that reads an error's text: as a statement, a stack trace, a log line and a class.
pub fn error(input: &[u8]) {
    let (text, catalog) = (String::from_utf8_lossy(input), Catalog::built_in());
    for shape in [sql::shape(&text), sql::quoted_in(&text)].iter().flatten() {
        _ = sql::table(shape);
    }
    _ = (template(&text), Exception { kind: "a.B", message: "failed", stack: &text }.to_string());
    _ = catalog.error_class(&text).map(|class| class.details(&text).count());
}

pub fn error_seeds() -> Vec<Vec<u8>> {
    let files = ["analysis/src/sql.rs", "analysis/src/exception.rs", "catalog/tests/catalog/data.rs"];
    files.iter().flat_map(|file| literals(&format!("crates/{file}"))).collect()
}

/// Evaluates the rule on two series of each metric that it names.
pub fn promql(input: &[u8]) {
    // The fuzzer's hook would abort on a panic of the PromQL library that `parse` catches. Others still fail the run.
    drop(std::panic::take_hook());
    let Ok(rule) = Rule::parse(&String::from_utf8_lossy(input)) else { return };
    let times: Vec<i64> = (0..12).map(|step| 1_800_000_000 + 30 * step).collect();
    let mut listed =
        Table { columns: ["metric", "type", "unit"].map(Column::label).into(), rows: Vec::new() };
    let mut series = Vec::new();
    for name in rule.metric_names() {
        let (name, kind, statistics) = match name.rsplit_once('_') {
            Some((name, "bucket")) => {
                (name, "histogram", &[Statistic::Rate, Statistic::Mean, Statistic::P95][..])
            }
            Some((_, "total")) => (&*name, "counter", &[Statistic::Rate][..]),
            _ => (&*name, "gauge", &[Statistic::Value][..]),
        };
        listed.rows.push([name, kind, ""].map(Into::into).into());
        for (service, &statistic) in statistics.iter().flat_map(|its| [("api", its), ("db", its)]) {
            let labels = [("service".into(), service.into())].into();
            let points = times.iter().zip(0..).map(|(time, step)| (*time, f64::from(step % 5))).collect();
            series.push(MetricSeries { name: name.into(), unit: String::new(), statistic, labels, points });
        }
    }
    let alert = rule.matchers();
    _ = (rule.reach(), rule.accumulates(), rule.on_requests(), rule.reads(&listed, &alert));
    _ = rule.evaluate(&Stored { listed: &listed, series: &series, times: &times }, &alert);
}

pub fn promql_seeds() -> Vec<Vec<u8>> {
    literals("crates/analysis/src/rule/tests.rs")
}

pub fn playbook(input: &[u8]) {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().build().unwrap());
    static SOURCES: LazyLock<Sources> = LazyLock::new(|| {
        let _runtime = RUNTIME.enter();
        Sources::embedded(Store::in_memory().connect(), REDACTOR.clone())
    });
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mine.md"), input).unwrap();
    let config = Config { playbooks: Some(folder.path().into()), ..Config::default() };
    if let Err(error) = Investigator::new(SOURCES.clone(), config, None, &|_| None) {
        assert!(error.to_string().contains("mine.md"), "{error}");
    }
}

pub fn playbook_seeds() -> Vec<Vec<u8>> {
    let built_in = ["errors", "inquest-cost", "latency", "missing-data", "saturation", "secret-in-logs"];
    let built_in = built_in.map(|name| read(&format!("playbooks/{name}.md")));
    built_in.into_iter().chain(literals("crates/investigator/src/playbook/mod.rs")).collect()
}

/// As a model's claim is checked: its figures are found from its words, and then audited.
pub fn sentence(input: &[u8]) {
    static REPORT: LazyLock<Report> = LazyLock::new(fixture::report);
    let (text, evidence) = (String::from_utf8_lossy(input).into(), (1..=4).map(EvidenceId).collect());
    let mut claim = Claim { text, evidence, ..Claim::default() };
    claim.figures = locate(&claim, &REPORT);
    audit(Report { summary: claim.text.clone(), claims: vec![claim], ..REPORT.clone() });
}

pub fn sentence_seeds() -> Vec<Vec<u8>> {
    ["claims", "locating"].map(|name| literals(&format!("crates/auditor/tests/auditor/{name}.rs"))).concat()
}
