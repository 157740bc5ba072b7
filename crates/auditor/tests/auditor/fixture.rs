//! A small report's worth of evidence, and short ways to write claims about it.

use inquest_auditor::{audit, evaluate};
use inquest_core::*;
use serde_json::{Value, json};

pub const ONSET: &str = "2026-01-02T03:04:05Z";

fn evidence(id: u32, period: Period, query: Value, observation: Value) -> Evidence {
    let window = TimeRange {
        start: "2026-01-02T02:50:00Z".parse().unwrap(),
        end: "2026-01-02T03:20:00Z".parse().unwrap(),
    };
    Evidence {
        id: EvidenceId(id),
        source: "store".into(),
        query: serde_json::from_value(query).unwrap(),
        period,
        range: Window::of(window, ONSET.parse().unwrap()).range(period),
        observation: serde_json::from_value(observation).unwrap(),
        link: None,
        took_ms: 0,
        result_sha256: None,
    }
}

fn table(columns: &[(&str, &str)], rows: Value) -> Value {
    let columns: Vec<_> = columns.iter().map(|(name, unit)| json!({"name": name, "unit": unit})).collect();
    json!({"status": "complete", "result": {"table": {"columns": columns, "rows": rows}}})
}

fn aggregate(signal: &str, filter: Value) -> Value {
    json!({"ask": "aggregate", "signal": signal, "filter": filter, "measures": ["count"], "limit": 50})
}

pub fn report() -> Report {
    let by_service =
        [("service", "label"), ("count", "count"), ("errors", "count"), ("p95(duration_ms)", "milliseconds")];
    let derived = json!({"derived": "own time", "from": ["E1"]});
    let is = |field: &str, value: &str| json!({"field": field, "op": "is", "value": value});
    let mut partial = table(&by_service, json!([["checkout", 120, 45, 1250], ["cart", 1204, 0, 20]]));
    (partial["status"], partial["reason"]) = ("partial".into(), "cut at 2 rows".into());
    let evidence = vec![
        evidence(
            1,
            Period::After,
            aggregate("spans", json!([])),
            table(
                &by_service,
                json!([
                    ["checkout", 120, 45, 1250],
                    ["cart", 1204, 0, 20],
                    ["cart-db", 77, 7, 3.2],
                    ["10.0.0.1:5432", 9, 8, 5]
                ]),
            ),
        ),
        evidence(
            2,
            Period::Before,
            aggregate("spans", json!([])),
            table(&by_service, json!([["checkout", 118, 0, 12], ["cart", 1100, 3, 21]])),
        ),
        evidence(
            3,
            Period::Window,
            derived,
            table(
                &[("service", "label"), ("name", "label"), ("period", "label"), ("own", "milliseconds")],
                json!([
                    ["payment", "Charge `card` 5 times", "before", 12],
                    ["payment", "Charge `card` 5 times", "after", 1250]
                ]),
            ),
        ),
        evidence(
            4,
            Period::After,
            aggregate("spans", json!([is("service", "checkout")])),
            table(
                &[
                    ("resource.service.version", "label"),
                    ("count", "count"),
                    ("errors", "count"),
                    ("first", "time"),
                ],
                json!([["1.4.2", 50, 45, "2026-01-02T03:03:59Z"], ["1.4.1", 70, 0, null]]),
            ),
        ),
        evidence(
            5,
            Period::After,
            aggregate("spans", json!([is("service", "ad")])),
            json!({"status": "empty"}),
        ),
        evidence(
            6,
            Period::After,
            aggregate("logs", json!([is("service", "ad")])),
            json!({"status": "empty"}),
        ),
        evidence(7, Period::After, aggregate("spans", json!([])), partial),
        evidence(
            8,
            Period::After,
            aggregate("spans", json!([])),
            json!({"status": "failed", "failure": "timed_out", "reason": "20 s"}),
        ),
    ];
    Report {
        format: REPORT_FORMAT,
        outcome: Outcome::Inconclusive,
        window: evidence[2].range,
        onset: Some(ONSET.parse().unwrap()),
        services: ["ad", "cart", "cart-db", "checkout", "email", "payment"].map(String::from).into(),
        evidence,
        ..Report::default()
    }
}

pub fn table_of(report: &mut Report, evidence: u32) -> &mut Table {
    match &mut report.evidence[evidence as usize - 1].observation {
        Observation::Complete { result: Data::Table(table) } => table,
        other => panic!("E{evidence} is {other:?}"),
    }
}

pub fn cell(evidence: u32, row: usize, column: &str) -> Formula {
    Formula::Cell(CellRef { evidence: EvidenceId(evidence), row, column: column.into() })
}

pub fn share(evidence: u32, row: usize) -> Formula {
    Formula::Ratio(cell(evidence, row, "errors").into(), cell(evidence, row, "count").into())
}

pub fn claim(text: &str, formulas: &[Formula]) -> Claim {
    let evidence = report().evidence;
    let figure = |formula: &Formula| Figure {
        value: evaluate(formula, &evidence).map_or(0.0, |found| found.value),
        formula: formula.clone(),
    };
    Claim {
        text: text.into(),
        figures: formulas.iter().map(figure).collect(),
        evidence: formulas.iter().flat_map(Formula::cells).map(|cell| cell.evidence).collect(),
        ..Claim::default()
    }
}

pub fn citing(text: &str, kind: ClaimKind, evidence: u32) -> Claim {
    Claim { text: text.into(), kind, evidence: vec![EvidenceId(evidence)], ..Claim::default() }
}

pub fn checked(claim: Claim) -> Claim {
    audit(Report { claims: vec![claim], ..report() }).claims[0].clone()
}
