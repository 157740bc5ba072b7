//! What the services run on, the broker and a disk, with the exporters that report on them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use jiff::Timestamp;
use opentelemetry_proto::tonic::{
    common::v1::{AnyValue, KeyValue, any_value},
    metrics::v1::{
        Gauge, Metric, MetricsData, NumberDataPoint, ResourceMetrics, ScopeMetrics, metric, number_data_point,
    },
    resource::v1::Resource,
};
use prost::Message;
use tokio::time::{MissedTickBehavior, interval};

use crate::{
    broker::{Broker, QUEUE},
    disk::{self, Disk},
    protocol::ENVIRONMENT,
    relay::Relay,
};

pub const NODE_EXPORTER: &str = "node-exporter";
const TICK: Duration = Duration::from_secs(1);

pub struct Platform {
    pub broker: Arc<Broker>,
    pub disk: Disk,
    /// Whether the disk is cleaned up on schedule.
    pub cleans_up: AtomicBool,
}

impl Platform {
    pub async fn run(self: Arc<Self>, relay: Arc<Relay>) {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            if self.cleans_up.load(Relaxed) {
                self.disk.clean_up();
            }
            relay.send("metrics", self.metrics().encode_to_vec().into()).await;
        }
    }

    /// Built by hand: an SDK in this process would obey the user's `OTEL_*` settings.
    fn metrics(&self) -> MetricsData {
        let queue = [("messaging.destination.name", QUEUE)];
        let broker = resource(
            &[("service.name", "broker")],
            vec![gauge("messaging.queue.depth", "{message}", &queue, self.broker.depth() as u64)],
        );
        let mount = [("device", disk::DEVICE), ("mountpoint", disk::MOUNT)];
        let host = resource(
            &[
                ("service.name", NODE_EXPORTER),
                ("service.instance.id", &exporter_address()),
                ("host.name", disk::HOST),
            ],
            vec![
                gauge("node_filesystem_avail_bytes", "", &mount, self.disk.free_bytes()),
                gauge("node_filesystem_size_bytes", "", &mount, disk::SIZE_BYTES),
            ],
        );
        MetricsData { resource_metrics: vec![broker, host] }
    }
}

/// The `instance` label that Prometheus would give the disk's series. Nothing listens there.
pub fn exporter_address() -> String {
    format!("{}:9100", disk::HOST)
}

fn resource(identity: &[(&str, &str)], metrics: Vec<Metric>) -> ResourceMetrics {
    let attributes = attributes(&[identity, &[("deployment.environment.name", ENVIRONMENT)]].concat());
    ResourceMetrics {
        resource: Some(Resource { attributes, ..Resource::default() }),
        scope_metrics: vec![ScopeMetrics { metrics, ..ScopeMetrics::default() }],
        ..ResourceMetrics::default()
    }
}

fn gauge(name: &str, unit: &str, labels: &[(&str, &str)], value: u64) -> Metric {
    let point = NumberDataPoint {
        attributes: attributes(labels),
        time_unix_nano: Timestamp::now().as_nanosecond() as u64,
        value: Some(number_data_point::Value::AsDouble(value as f64)),
        ..NumberDataPoint::default()
    };
    let data = Some(metric::Data::Gauge(Gauge { data_points: vec![point] }));
    Metric { name: name.to_owned(), unit: unit.to_owned(), data, ..Metric::default() }
}

fn attributes(pairs: &[(&str, &str)]) -> Vec<KeyValue> {
    let attribute = |&(key, text): &(&str, &str)| KeyValue {
        key: key.to_owned(),
        value: Some(AnyValue { value: Some(any_value::Value::StringValue(text.to_owned())) }),
        ..KeyValue::default()
    };
    pairs.iter().map(attribute).collect()
}
