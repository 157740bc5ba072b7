//! Feeds health with the dependencies that the on-call loop does not see for itself.

use std::time::Duration;

use inquest_investigator::Investigator;
use inquest_oncall::{Condition, Oncall};
use inquest_sources::Sources;
use inquest_store::Store;

const EVERY: Duration = Duration::from_secs(30);

pub async fn dependencies(oncall: Oncall, sources: Sources, store: Store, investigator: Investigator) {
    let observe = |name: &str, fault: Option<String>| {
        oncall.observe(name, fault.map_or(Condition::Working, Condition::Unable));
    };
    loop {
        let store = store.clone();
        if let Ok(usage) = tokio::task::spawn_blocking(move || store.usage()).await {
            observe("telemetry disk", usage.disk_error);
        }
        // A call costs money, so the model is judged by its last real one.
        if let Some(result) = investigator.model_health() {
            observe("model", result.err());
        }
        for probe in sources.probe().await {
            observe(&format!("source {}", probe.name), probe.result.err());
        }
        tokio::time::sleep(EVERY).await;
    }
}
