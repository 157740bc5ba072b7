//! The real on-call loop and auditor, around an investigator that says what the test tells it to.
//! The Slack crate's tests use this file too.

use std::{sync::Arc, time::Duration};

use inquest_auditor::{Audited, audit};
use inquest_core::{Alert, Impact, REPORT_FORMAT, Recovery, Report, Subject};
use inquest_oncall::{BoxFuture, Channel, Incident, IncidentId, Investigate, Oncall, Parts};
use jiff::Timestamp;
use serde_json::{Value, from_value, json};
use tempfile::TempDir;
use tokio::sync::{Mutex, mpsc};

/// Html, a mention and a link, in the syntax of each place where text is shown.
pub const MARKUP: &str =
    r#"<img src=x onerror="document.title='run'"> <!channel> <https://x.test|y> [z](https://x.test)"#;
pub const UNSUPPORTED: &str = "In payment, 99% of requests failed.";
/// When alerts end, in the seconds of [`at`].
const ENDED: i64 = 900;

pub struct Scene {
    pub oncall: Oncall,
    reports: mpsc::UnboundedSender<Report>,
    _data: TempDir,
}

struct Script(Mutex<mpsc::UnboundedReceiver<Report>>);

impl Investigate for Script {
    /// Publishes each report that it is told, and ends with the first that names a model.
    fn investigate(
        &self,
        _: Subject,
        _: Timestamp,
        mut publish: Box<dyn FnMut(Audited) + Send>,
    ) -> BoxFuture<'_, Audited> {
        Box::pin(async move {
            loop {
                let Some(report) = self.0.lock().await.recv().await else { return audit(Report::default()) };
                if report.usage.model.is_some() {
                    return audit(report);
                }
                publish(audit(report));
            }
        })
    }

    fn recovery<'a>(&'a self, _: &'a Report, _: Timestamp, _: Timestamp) -> BoxFuture<'a, Recovery> {
        let recovery = json!({
            "state": "recovered", "title": "failed requests", "unit": "share", "before": 0.38, "after": 0.0, "reason": "",
        });
        Box::pin(async { from_value(recovery).unwrap() })
    }

    /// By the end of the alert, many more requests have failed.
    fn recount<'a>(&'a self, report: &'a Report, until: Timestamp) -> BoxFuture<'a, Option<Audited>> {
        let impact = Impact {
            requests: Some(5400),
            failed_requests: Some(2083),
            as_of: Some(until),
            ..report.impact.clone()
        };
        let is_over = until == at(ENDED);
        Box::pin(async move { is_over.then(|| Audited::restore(Report { impact, ..report.clone() })) })
    }
}

impl Scene {
    pub fn start(channels: Vec<(String, Arc<dyn Channel>)>) -> Self {
        let config = json!({
            "second_looks": [],
            "recovery": { "settle": "10ms", "check_every": "10ms" },
            "actions": [{ "name": "rollback", "kinds": ["deploy", "secret"], "services": ["checkout"], "approvers": ["ana"], "run": ["echo", "undo", "{service}"] }],
        });
        let (reports, script) = mpsc::unbounded_channel();
        let parts = Parts {
            investigator: Arc::new(Script(script.into())),
            channels,
            redact: Arc::new(str::to_owned),
        };
        let data = TempDir::new().unwrap();
        let oncall = Oncall::start(data.path(), from_value(config).unwrap(), parts).unwrap();
        Self { oncall, reports, _data: data }
    }

    pub async fn alert(&self, name: &str, status: &str) -> IncidentId {
        self.alert_on("checkout", name, status).await
    }

    pub async fn alert_on(&self, service: &str, name: &str, status: &str) -> IncidentId {
        let alert: Alert = from_value(json!({
            "entities": [{ "kind": "service", "name": service }],
            "sender": "alertmanager", "fingerprint": name, "status": status, "name": name,
            "labels": { "service": service }, "annotations": { "summary": MARKUP },
            "starts_at": at(600), "ends_at": (status == "resolved").then(|| at(ENDED)),
        }))
        .unwrap();
        self.oncall.accept(vec![alert], None).await.unwrap()[0].incident.unwrap()
    }

    pub fn conclude(&self, report: Value) {
        self.reports.send(from_value(report).unwrap()).unwrap();
    }

    /// An incident that has been given this report.
    pub async fn incident(&self, name: &str, report: Value) -> Incident {
        let id = self.alert(name, "firing").await;
        self.conclude(report);
        self.until(id, |incident| incident.report.is_some()).await
    }

    pub async fn until(&self, id: IncidentId, holds: impl Fn(&Incident) -> bool) -> Incident {
        eventually(async || self.oncall.get(id).await.unwrap().filter(&holds)).await
    }
}

pub async fn eventually<T>(look: impl AsyncFn() -> Option<T>) -> T {
    for _ in 0..3000 {
        if let Some(found) = look().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it did not happen within a minute");
}

fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_767_322_800 + seconds).unwrap()
}

/// A bad deploy of checkout, with one claim that its evidence contradicts. `text` stands where telemetry would.
pub fn report(text: &str) -> Value {
    let cell =
        |row: usize, column: &str| json!({ "cell": { "evidence": "E1", "row": row, "column": column } });
    let share = |value: f64, row| json!([{ "value": value, "formula": { "ratio": [cell(row, "errors"), cell(row, "count")] } }]);
    let claim = |text: &str, role: &str, figures| json!({ "text": text, "role": role, "figures": figures, "evidence": ["E1"] });
    let call = |caller, (callee_kind, callee), errors| {
        json!({
            "caller": caller, "caller_kind": "service", "callee": callee, "callee_kind": callee_kind,
            "count": 200, "errors": errors,
        })
    };
    let checkout = json!({ "kind": "service", "name": "checkout" });
    let span = |service, name, depth: u8, error, message| {
        json!({
            "service": service, "name": name, "depth": depth, "offset_ms": depth * 4, "duration_ms": 40 - depth * 10,
            "error": error, "message": message,
        })
    };
    let column = |name, unit| json!({ "name": name, "unit": unit });
    let points: Vec<_> =
        (0..48).map(|step| json!([at(step * 15), if step < 32 { 0.004 } else { 0.38 }])).collect();
    json!({
        "format": REPORT_FORMAT, "outcome": "cause_found", "confidence": "high",
        "summary": "Requests to checkout fail on its new version.",
        "subject": { "title": "CheckoutErrors", "service": "checkout", "at": at(600) },
        "window": { "start": at(0), "end": at(720) }, "onset": at(480),
        "suspects": [{
            "entity": checkout, "service": "checkout", "kind": "deploy", "detail": "1.4.2", "claims": [0],
            "probability": 0.94, "reasons": ["only the new version fails", text],
        }],
        "also_happening": [{ "entity": { "kind": "host", "name": text }, "kind": "saturation", "detail": "", "claims": [] }],
        "next_steps": [{ "text": "See what the new version changed.", "command": format!("deploy history {text}") }],
        "claims": [
            claim("In checkout, 76% of requests on `1.4.2` failed.", "cause", share(0.76, 0)),
            claim(UNSUPPORTED, "symptom", share(0.99, 2)),
            claim("In checkout, 1% of requests on `1.4.1` failed.", "ruled_out", share(0.01, 1)),
        ],
        "gaps": [format!("logs: {text}")],
        "impact": { "requests": 200, "failed_requests": 77, "users": 31, "as_of": at(720) },
        "actions": [], "groundedness": 0.0, "checked": "nothing",
        "usage": {
            "elapsed_ms": 1800, "queries": 12, "model": "scripted", "input_tokens": 4200, "output_tokens": 310, "cost": 0.012,
            "steps": [{ "purpose": "investigate", "evidence": ["E1"], "input_tokens": 4200, "output_tokens": 310, "took_ms": 900 }],
        },
        "services": ["checkout", "payment", "web"],
        "symptom": {
            "entity": checkout, "service": "checkout",
            "gauge": { "gauge": "error_share", "filter": [] }, "title": "failed requests",
            "unit": "share", "points": points, "normal": 0.004, "during": 0.38, "limit": 0.05,
        },
        "changes": [{ "at": at(465), "service": "checkout", "kind": "deploy", "detail": text }],
        "calls": [
            call("web", ("service", "checkout"), 77), call("checkout", ("service", "payment"), 0),
            call("web", ("database", text), 0),
        ],
        "example": {
            "id": "5b8aa5a2d2c872e8321cf37308d69df2", "omitted": 0,
            "spans": [
                span("web", "POST /orders", 0, true, ""),
                span("checkout", "PlaceOrder", 1, true, text),
                span("payment", text, 2, false, ""),
            ],
        },
        "evidence": [{
            "id": "E1", "source": "store", "period": "after", "range": { "start": at(480), "end": at(720) },
            "query": {
                "ask": "aggregate", "signal": "spans", "group_by": ["service", "resource.service.version"],
                "measures": ["count", "errors"], "limit": 50,
            },
            "status": "complete",
            "result": { "table": {
                "columns": [
                    column("service", "label"), column("resource.service.version", "label"),
                    column("count", "count"), column("errors", "count"),
                ],
                "rows": [["checkout", "1.4.2", 100, 76], ["checkout", "1.4.1", 100, 1], ["payment", text, 120, 0]],
            } },
        }],
    })
}

/// The same, where the model blames payment.
pub fn disputed() -> Value {
    let mut report = report("timed out");
    let other = json!({
        "entity": { "kind": "service", "name": "payment" }, "service": "payment",
        "kind": "slow", "detail": "", "claims": [], "author": "model",
    });
    report["suspects"].as_array_mut().unwrap().push(other);
    report["disputed"] = true.into();
    report
}
