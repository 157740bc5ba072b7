//! A small incident: `web` calls `basket`, whose version 2.0 has been failing for the last two minutes.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub const CARD: &str = "4111 1111 1111 1111";
pub const HEALTHY_VERSION: &str = "1.0";
pub const BAD_VERSION: &str = "2.0";

pub struct Scene {
    pub alert_at: Timestamp,
}

/// One request to `web`.
pub struct Request {
    pub at: Timestamp,
    pub basket_version: &'static str,
    pub failure: Option<String>,
}

impl Scene {
    pub fn new() -> Self {
        Self { alert_at: Timestamp::now() - SignedDuration::from_mins(1) }
    }

    pub fn requests(&self) -> impl Iterator<Item = Request> {
        (-480..60_i64).map(|second| {
            let is_new = second >= -60 && second % 3 != 0;
            Request {
                at: self.alert_at + SignedDuration::from_secs(second),
                basket_version: if is_new { BAD_VERSION } else { HEALTHY_VERSION },
                failure: is_new.then(|| format!("cannot price the basket of card {CARD}")),
            }
        })
    }

    /// As OTLP/JSON.
    pub fn traces(&self) -> Value {
        let (server, client) = (2, 3);
        let resources = self.requests().flat_map(|request| {
            let trace = format!("{:032x}", rand::random::<u128>());
            let calls = [("web", HEALTHY_VERSION, server), ("web", HEALTHY_VERSION, client), ("basket", request.basket_version, server)];
            calls.into_iter().zip(0_i128..).map(move |((service, version, kind), depth)| {
                let millis = |offset: i128| (request.at.as_nanosecond() + offset * 1_000_000).to_string();
                let attribute = |key, value| json!({"key": key, "value": {"stringValue": value}});
                json!({
                    "resource": {"attributes": [attribute("service.name", service), attribute("service.version", version)]},
                    "scopeSpans": [{"spans": [{
                        "traceId": trace, "spanId": format!("{:016x}", depth + 1),
                        "parentSpanId": if depth == 0 { String::new() } else { format!("{depth:016x}") },
                        "name": "GET /basket", "kind": kind,
                        "startTimeUnixNano": millis(depth), "endTimeUnixNano": millis(20 - depth),
                        "status": request.failure.as_ref().map_or(json!({}), |why| json!({"code": 2, "message": why})),
                    }]}],
                })
            })
        });
        json!({"resourceSpans": resources.collect::<Vec<_>>()})
    }

    pub fn alert(&self) -> Value {
        self.alert_about("web")
    }

    pub fn alert_about(&self, service: &str) -> Value {
        json!({"version": "4", "alerts": [{
            "status": "firing", "labels": {"alertname": "HighErrors", "service": service},
            "annotations": {"summary": format!("Paying with {CARD} fails")},
            "startsAt": self.alert_at, "endsAt": "0001-01-01T00:00:00Z", "fingerprint": format!("of-{service}"),
        }]})
    }

    pub fn resolved(&self) -> Value {
        let mut body = self.alert();
        body["alerts"][0]["status"] = "resolved".into();
        body["alerts"][0]["endsAt"] = json!(Timestamp::now());
        body
    }
}

#[track_caller]
pub fn assert_blames_the_deploy(report: &Value) {
    let cause = &report["suspects"][0];
    let found =
        json!([report["outcome"], cause["service"], cause["kind"], cause["targets"], report["groundedness"]]);
    assert_eq!(found, json!(["cause_found", "basket", "deploy", [BAD_VERSION], 1.0]), "{}", report["claims"]);
    assert!(!report.to_string().contains(CARD));
}
