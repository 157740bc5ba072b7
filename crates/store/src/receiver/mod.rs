//! OTLP over HTTP and gRPC, on the caller's listener.

mod grpc;
mod http;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::post,
};
use inquest_core::Signal;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceResponse,
};
use prost::Message;
use tokio::sync::Semaphore;

pub use self::http::refusal;
use crate::{Store, otlp::Rejected};

/// Before and after decompression. The Collector's own receivers take 4 MB by gRPC and 20 MB by HTTP.
const MAX_BODY_BYTES: usize = 32 << 20;
/// Bounds the memory that bodies take while they wait to be decoded.
const MAX_REQUESTS: usize = 32;
/// For a turn and the upload together. Exporters give up after ten seconds.
const DEADLINE: Duration = Duration::from_secs(30);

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
            .route_layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .route_layer(middleware::from_fn_with_state(Arc::new(Semaphore::new(MAX_REQUESTS)), take_turn))
    }
}

/// Both protocols retry after a 503.
async fn take_turn(State(turns): State<Arc<Semaphore>>, request: Request, next: Next) -> Response {
    let headers = request.headers().clone();
    let served = tokio::time::timeout(DEADLINE, async {
        let _turn = turns.acquire().await;
        next.run(request).await
    });
    served.await.unwrap_or_else(|_| {
        let busy = refusal(&headers, StatusCode::SERVICE_UNAVAILABLE, "the store is busy".into());
        ([(header::RETRY_AFTER, "5")], busy).into_response()
    })
}

/// The three signals' responses are the same in protobuf.
fn protobuf_response(rejected: Rejected) -> Vec<u8> {
    let partial_success = (rejected.reason).map(|reason| ExportTracePartialSuccess {
        rejected_spans: rejected.count as i64,
        error_message: reason.into(),
    });
    ExportTraceServiceResponse { partial_success }.encode_to_vec()
}
