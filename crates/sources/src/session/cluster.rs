//! One investigation's reading of the cluster: its objects once, and pods' logs.

use std::sync::Arc;

use inquest_cluster::{Cluster, Id, LogLine, LogSource};
use inquest_core::{Asked, Data, Evidence, Observation, Period, Table};
use serde_json::json;

use super::Session;

const SOURCE: &str = "kubernetes";

impl Session {
    /// Nothing where no cluster is configured. What could not be read is among the session's gaps.
    pub async fn cluster(&self) -> Option<Arc<Cluster>> {
        let read = async || {
            let cluster = self.sources.0.cluster.get()?.clone();
            self.add_gaps(cluster.gaps.iter().map(|gap| format!("{SOURCE}: {gap}")));
            Some(cluster)
        };
        self.cluster.get_or_init(read).await.clone()
    }

    pub async fn pod_logs(&self, _sources: &[LogSource<'_>]) -> Vec<LogLine> {
        Vec::new()
    }

    /// Stores fields of objects as evidence. The `tool` and the object must tell this table from any other.
    pub async fn objects(
        &self,
        tool: &str,
        about: Id<'_>,
        table: Table,
        cut: Option<String>,
    ) -> Arc<Evidence> {
        let mut arguments =
            json!({"kind": about.kind.name(), "namespace": about.namespace, "name": about.name});
        self.redactor.json(&mut arguments);
        let entry = self.entry(Asked::Tool { tool: format!("{SOURCE} {tool}"), arguments }, Period::Window);
        self.record(&entry, SOURCE, async { Ok(Observation::of(Data::Table(table), cut).into()) }).await
    }
}
