mod client;
mod conformance;
mod grafana;
mod repair;
mod scope;
mod server;
mod session;
mod signoz;
mod telemetry;
mod tools;

use inquest_core::{Evidence, Failure, Observation, Period, Query, Scope};
use inquest_redact::Redactor;
use inquest_sources::{ConfigError, Session, Sources};
use inquest_store::Store;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::telemetry::Telemetry;

/// Sources from this TOML and these variables, over an empty store.
fn configured(toml: &str, env: &[(&str, &str)]) -> Result<Sources, ConfigError> {
    let env = |name: &str| env.iter().find(|(its, _)| *its == name).map(|(_, value)| (*value).to_owned());
    Sources::new(&toml::from_str(toml).unwrap(), env, Store::in_memory().connect(), Redactor::new("key"))
}

fn at_url(url: &str) -> Sources {
    configured("", &[("INQUEST_MCP_URL", url)]).unwrap()
}

fn fixed_telemetry() -> Telemetry {
    Telemetry { start: "2026-01-02T10:00:00Z".parse::<Timestamp>().unwrap().as_second() }
}

fn pin(sources: &Sources) -> Session {
    sources.pin(fixed_telemetry().window(), Scope::default(), None)
}

fn query(query: Value) -> Query {
    serde_json::from_value(query).unwrap()
}

fn count(signal: &str, filter: Value) -> Query {
    query(json!({"ask": "aggregate", "signal": signal, "filter": filter, "measures": ["count"], "limit": 9}))
}

async fn count_spans(session: &Session) -> std::sync::Arc<Evidence> {
    session.ask(Period::Window, count("spans", json!([]))).await
}

fn failure(evidence: &Evidence) -> Option<Failure> {
    if let Observation::Failed { failure, .. } = evidence.observation { Some(failure) } else { None }
}

/// Waits for something that another process or task will do.
async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..1200 {
        if holds().await {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    panic!("gave up waiting until {what}");
}
