//! OTLP over HTTP and gRPC, on the caller's listener.

mod grpc;
mod http;
mod upload;

use axum::{Router, routing::post};
use inquest_core::Signal;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceResponse,
};
use prost::Message;

pub use self::http::refusal;
use crate::{
    Store,
    config::MAX_BODY_BYTES,
    otlp::{Malformed, Rejected},
};

/// Why none of a request was stored.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Malformed(Malformed),
    #[error("{0}")]
    Broken(String),
    #[error("the request is over {} MB; send smaller batches", MAX_BODY_BYTES >> 20)]
    TooLarge,
    #[error("the request would take over {:.1} MB of the store's {of}; send smaller batches", *bytes as f64 / f64::from(1 << 20))]
    TooLargeToKeep { of: &'static str, bytes: usize },
    /// The sender should try again.
    #[error("the store is busy: {0}")]
    Busy(String),
    #[error("{0}")]
    Internal(#[from] tokio::task::JoinError),
}

impl Store {
    /// `POST /v1/traces`, `/v1/logs` and `/v1/metrics`, and their three gRPC services.
    /// The caller checks credentials.
    pub fn router(&self) -> Router {
        let routes = [
            (Signal::Spans, "traces", "trace.v1.TraceService"),
            (Signal::Logs, "logs", "logs.v1.LogsService"),
            (Signal::Metrics, "metrics", "metrics.v1.MetricsService"),
        ];
        let mut router = Router::new();
        for (signal, path, service) in routes {
            let state = (self.clone(), signal);
            router =
                router.route(&format!("/v1/{path}"), post(http::export).with_state(state.clone())).route(
                    &format!("/opentelemetry.proto.collector.{service}/Export"),
                    post(grpc::export).with_state(state),
                );
        }
        router
    }
}

/// The three signals' responses are the same in protobuf.
fn protobuf_response(rejected: Rejected) -> Vec<u8> {
    let partial_success = (rejected.reason).map(|reason| ExportTracePartialSuccess {
        rejected_spans: rejected.count as i64,
        error_message: reason.into(),
    });
    ExportTraceServiceResponse { partial_success }.encode_to_vec()
}
