//! A webhook's body, on its way to the journal.

use inquest_catalog::Catalog;
use inquest_core::{Alert, Subject};
use inquest_server::alerts::{body_for, parse};

pub use self::tests::seeds;
use crate::text::REDACTOR;

/// The journal can read back each alert that is taken, and its saved case can be replayed.
pub fn webhook(input: &[u8]) {
    for mut alert in parse(input).map(|notification| notification.alerts).unwrap_or_default() {
        REDACTOR.alert(&mut alert);
        Catalog::built_in().identify(&mut alert);
        assert_eq!(serde_json::from_str::<Alert>(&serde_json::to_string(&alert).unwrap()).unwrap(), alert);
        parse(body_for(&Subject::from(&alert)).as_bytes()).unwrap();
    }
}

#[expect(unused, reason = "only its bodies are needed")]
mod tests {
    include!("../../crates/server/tests/server/alerts.rs");

    pub fn seeds() -> Vec<Vec<u8>> {
        let bodies = [
            alertmanager(r#"sum(rate(errors_total{service="basket",token="abc"}[5m])) > 0.05"#),
            signoz("related_traces", "service.name = 'basket' AND deployment.environment = 'prod'", "000"),
            signoz("related_logs", "service.name IN ['basket']", "000000000"),
            grafana(json!({"alertname": "DiskFull", "instance": "db-1:9100", "namespace": "shop"})),
            pagerduty("incident.triggered"),
            pagerduty("incident.resolved"),
        ];
        bodies.map(|body| body.to_string().into()).into()
    }
}
