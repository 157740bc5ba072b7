//! Receipts: checkout puts one on the queue for each order, and the mailer sends it.

use std::{sync::Arc, time::Duration};

use opentelemetry::{
    KeyValue,
    logs::Severity,
    trace::{SpanKind, TraceContextExt},
};
use tokio::task::block_in_place;

use super::{Failure, Instance, Request, telemetry};
use crate::{
    broker::{PUBLISH, QUEUE, RECEIVE},
    disk::MOUNT,
    protocol::{Message, work},
};

const PUBLISH_TIMEOUT: Duration = Duration::from_secs(1);
const RECONNECT_AFTER: Duration = Duration::from_millis(200);
/// Several times faster than orders come, so that a backlog drains.
const SEND_MS: f64 = 8.0;

impl Request<'_> {
    /// The order stands even if its receipt is lost.
    pub(super) async fn publish_receipt(&self) {
        let Instance { telemetry: ours, client, launch, .. } = self.instance;
        let context =
            ours.span(&self.context, SpanKind::Producer, format!("send {QUEUE}"), messaging("send"));
        let message = Message { order: self.visit.id, headers: telemetry::fields(&context) };
        let request = client.post(format!("http://{}{PUBLISH}", launch.outside)).json(&message);
        let sent =
            request.timeout(PUBLISH_TIMEOUT).send().await.and_then(reqwest::Response::error_for_status);
        if let Err(error) = sent {
            let failure = Failure::internal("PublishError", error.without_url()).ending(&context);
            self.log(
                Severity::Warn,
                format!("no receipt for order o-{}: {}", message.order, failure.message),
            );
        }
        context.span().end();
    }
}

pub(super) async fn consume(instance: Arc<Instance>) {
    let url = format!("http://{}{RECEIVE}", instance.launch.outside);
    loop {
        let received = async { instance.client.post(&url).send().await?.json().await };
        match received.await {
            Ok(message) => mail(&instance, message).await,
            Err(_) => tokio::time::sleep(RECONNECT_AFTER).await,
        }
    }
}

/// Each message starts a trace of its own, linked to the order's, as the conventions advise.
async fn mail(Instance { telemetry, launch, .. }: &Instance, message: Message) {
    let context = telemetry.consumer_span(&message.headers, format!("process {QUEUE}"), messaging("process"));
    work(SEND_MS).await;
    if let Err(error) = block_in_place(|| launch.disk.keep_copy(message.order)) {
        let failure =
            Failure::internal("IOError", format!("cannot write to {MOUNT}: {error}")).ending(&context);
        telemetry.log(&context, Severity::Error, failure.message);
    }
    context.span().end();
}

fn messaging(operation: &'static str) -> Vec<KeyValue> {
    vec![
        KeyValue::new("messaging.system", "broker"),
        KeyValue::new("messaging.destination.name", QUEUE),
        KeyValue::new("messaging.operation.type", operation),
    ]
}
