//! Feeds health with the dependencies that the on-call loop does not see for itself, and tells it when a
//! source returns.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use inquest_investigator::Investigator;
use inquest_oncall::{Condition, Oncall};
use inquest_sources::Sources;
use inquest_store::Store;
use tokio::sync::SetOnce;

const EVERY: Duration = Duration::from_secs(30);
const TELEMETRY_DISK: &str = "telemetry disk";

pub async fn dependencies(
    oncall: Oncall,
    sources: Sources,
    store: Arc<SetOnce<Store>>,
    investigator: Investigator,
) {
    let observe = |name: &str, fault: Option<String>| {
        oncall.observe(name, fault.map_or(Condition::Working, Condition::Unable));
    };
    oncall.observe(TELEMETRY_DISK, Condition::Unknown);
    let store = store.wait().await;
    // What each source last answered, which says of each signal whether it has recent data.
    let mut answers = BTreeMap::new();
    loop {
        let store = store.clone();
        if let Ok(usage) = tokio::task::spawn_blocking(move || store.usage()).await {
            observe(TELEMETRY_DISK, usage.disk_error);
        }
        // A call costs money, so the model is judged by its last real one.
        if let Some(result) = investigator.model_health() {
            observe("model", result.err());
        }
        for probe in sources.probe().await {
            observe(&format!("source {}", probe.name), probe.result.clone().err());
            let is_back = probe.result.is_ok() && answers.get(&probe.name) != Some(&probe.result);
            // If the journal cannot take the news, it is still news the next time.
            if !is_back || oncall.source_returned().await.is_ok() {
                answers.insert(probe.name, probe.result);
            }
        }
        tokio::time::sleep(EVERY).await;
    }
}
