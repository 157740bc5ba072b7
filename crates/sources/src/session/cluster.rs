//! One investigation's reading of the cluster: its objects once, and pods' logs.

use std::sync::Arc;

use futures::{StreamExt, stream};
use inquest_cluster::{Cluster, Id, LogLine, LogSource};
use inquest_core::{Asked, Cell, Column, Data, Evidence, Failure, Observation, Period, Table, field};
use inquest_kubernetes::ApiError;
use serde_json::{Value, json};

use super::Session;
use crate::{
    ClusterSource, Fault,
    kubernetes::{Live, MAX_AT_ONCE, why},
};

const SOURCE: &str = "kubernetes";
const MAX_LOGS: usize = 30;

impl Session {
    /// Nothing where no cluster is configured. What could not be read is among the session's gaps.
    pub async fn cluster(&self) -> Option<Arc<Cluster>> {
        let read = async || {
            let cluster = match self.sources.0.cluster.get()? {
                ClusterSource::Saved(cluster) => cluster.clone(),
                ClusterSource::Live(live) => Arc::new(Box::pin(live.read(&self.scope)).await),
            };
            self.add_gaps(cluster.gaps.iter().map(|gap| format!("{SOURCE}: {gap}")));
            Some(cluster)
        };
        self.cluster.get_or_init(read).await.clone()
    }

    /// From the API, where the cluster is live. The first sources are read first, and the rest may be left out.
    pub async fn pod_logs(&self, sources: &[LogSource<'_>]) -> Vec<LogLine> {
        let Some(live) = self.sources.live_cluster() else { return Vec::new() };
        let mut reads = Vec::new();
        for source in sources.iter().filter(|_| live.gives_logs()) {
            let runs = [(true, source.has_previous), (false, source.has_current)];
            for (previous, _) in runs.into_iter().filter(|(_, exists)| *exists) {
                reads.push(Box::pin(self.run_logs(live, source, previous)));
            }
        }
        if reads.len() > MAX_LOGS {
            self.add_gaps([format!(
                "{SOURCE}: the logs of {MAX_LOGS} containers were read, of {}",
                reads.len()
            )]);
            reads.truncate(MAX_LOGS);
        }
        let (mut lines, mut reads) = (Vec::new(), stream::iter(reads).buffered(MAX_AT_ONCE));
        let all = async {
            while let Some(more) = reads.next().await {
                lines.extend(more);
            }
        };
        if tokio::time::timeout(live.timeout(), all).await.is_err() {
            self.add_gaps([format!("{SOURCE}: some pods' logs did not come in time")]);
        }
        lines
    }

    async fn run_logs(&self, live: &Live, source: &LogSource<'_>, previous: bool) -> Vec<LogLine> {
        let LogSource { workload, pod, container, .. } = *source;
        let read = async {
            let text = live.reader.logs(pod, container, previous).await.map_err(|error| {
                self.add_gaps([format!("{SOURCE}: some pods' logs were not read: {}", why(&error))]);
                Fault::new(failure(&error), error.to_string())
            })?;
            let rows = text.lines().filter_map(|line| line.split_once(' ')).map(|(time, body)| {
                vec![time.parse::<jiff::Timestamp>().map_or(Cell::Null, Cell::from), body.into()]
            });
            // The time has no unit: a last run may have ended outside the window, and is still wanted.
            let table = Table {
                columns: vec![Column::label("logged"), Column::label(field::BODY)],
                rows: rows.collect(),
            };
            Ok(Observation::of(Data::Table(table), Some("only the last lines are read".to_owned())))
        };
        let arguments = json!({"namespace": pod.namespace, "pod": pod.name, "container": container, "previous": previous});
        let evidence = self.record_of_cluster("logs", arguments, read).await;
        let line = |row: &Vec<Cell>| LogLine {
            time: row[0].time(),
            service: workload.name.to_owned(),
            namespace: pod.namespace.to_owned(),
            pod: pod.name.to_owned(),
            container: container.to_owned(),
            text: row[1].to_string(),
        };
        evidence.table().into_iter().flat_map(|table| &table.rows).map(line).collect()
    }

    /// Stores fields of objects as evidence. The `tool` and the object must tell this table from any other.
    pub async fn objects(
        &self,
        tool: &str,
        about: Id<'_>,
        table: Table,
        cut: Option<String>,
    ) -> Arc<Evidence> {
        let arguments = json!({"kind": about.kind.name(), "namespace": about.namespace, "name": about.name});
        self.record_of_cluster(tool, arguments, async { Ok(Observation::of(Data::Table(table), cut)) }).await
    }

    async fn record_of_cluster(
        &self,
        tool: &str,
        mut arguments: Value,
        read: impl Future<Output = Result<Observation, Fault>>,
    ) -> Arc<Evidence> {
        self.redactor.json(&mut arguments);
        let tool = self.redactor.text(&format!("{SOURCE} {tool}"));
        let entry = self.entry(Asked::Tool { tool, arguments }, Period::Window);
        self.record(&entry, SOURCE, async { Ok(read.await?.into()) }).await
    }
}

fn failure(error: &ApiError) -> Failure {
    match error {
        ApiError::Status { code: 401 | 403, .. } => Failure::Denied,
        ApiError::TimedOut => Failure::TimedOut,
        ApiError::Status { .. } | ApiError::Setup(_) | ApiError::Unreachable(_) => Failure::Unavailable,
    }
}
