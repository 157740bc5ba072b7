//! OTLP/HTTP. The reply has the request's encoding, errors included.

use axum::{
    Json,
    body::Body,
    extract::State,
    http::{HeaderMap, HeaderName, StatusCode, header},
    response::{IntoResponse, Response},
};
use inquest_core::Signal;
use prost::Message;
use serde_json::json;

use super::{
    Refusal, protobuf_response,
    upload::{Compression, Upload},
};
use crate::{
    Store,
    otlp::{Encoding, NOT_OTLP, Rejected},
};

const PROTOBUF: &str = "application/x-protobuf";

/// `google.rpc.Status`, whose code OTLP leaves unused.
#[derive(Message)]
struct Status {
    #[prost(string, tag = "2")]
    message: String,
}

pub async fn export(
    State((store, signal)): State<(Store, Signal)>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let unsupported = |message| refusal(&headers, StatusCode::UNSUPPORTED_MEDIA_TYPE, message);
    let encoding = match token(&headers, header::CONTENT_TYPE).as_str() {
        "application/json" => Encoding::Json,
        media if is_protobuf(media) => Encoding::Protobuf(signal),
        _ => return unsupported(format!("Content-Type must be {PROTOBUF} or application/json")),
    };
    let compression = match token(&headers, header::CONTENT_ENCODING).as_str() {
        "" | "identity" => None,
        "gzip" => Some(Compression::Gzip),
        "deflate" => Some(Compression::Deflate),
        "zstd" => Some(Compression::Zstd),
        _ => return unsupported("Content-Encoding must be gzip, zstd or deflate".into()),
    };
    let stored = async { Upload::read(store, body, 0).await?.store(compression, encoding).await };
    let refused = match stored.await {
        Ok(rejected) => return accept(encoding, signal, rejected),
        // Unknown fields must be ignored, even if there are no others. A success may carry a warning.
        Err(Refusal::Malformed(malformed)) if malformed.what == NOT_OTLP => {
            return accept(encoding, signal, Rejected { count: 0, reason: Some(NOT_OTLP) });
        }
        Err(refused) => refused,
    };
    let with = |status| refusal(&headers, status, refused.to_string());
    match refused {
        Refusal::Malformed(_) | Refusal::Broken(_) => with(StatusCode::BAD_REQUEST),
        Refusal::TooLarge | Refusal::TooLargeToKeep { .. } => with(StatusCode::PAYLOAD_TOO_LARGE),
        Refusal::Busy(_) => {
            ([(header::RETRY_AFTER, "5")], with(StatusCode::SERVICE_UNAVAILABLE)).into_response()
        }
        Refusal::Internal(_) => with(StatusCode::INTERNAL_SERVER_ERROR),
    }
}

/// A header's value without its parameters.
fn token(headers: &HeaderMap, name: HeaderName) -> String {
    let value = headers.get(name).and_then(|value| value.to_str().ok()?.split(';').next());
    value.unwrap_or_default().trim().to_ascii_lowercase()
}

fn accept(encoding: Encoding, signal: Signal, rejected: Rejected) -> Response {
    let count = match signal {
        Signal::Spans => "rejectedSpans",
        Signal::Logs => "rejectedLogRecords",
        Signal::Metrics => "rejectedDataPoints",
    };
    match (encoding, rejected.reason) {
        (Encoding::Protobuf(_), _) => protobuf(protobuf_response(rejected)),
        (Encoding::Json, None) => Json(json!({})).into_response(),
        (Encoding::Json, Some(reason)) => {
            Json(json!({"partialSuccess": {count: rejected.count.to_string(), "errorMessage": reason}}))
                .into_response()
        }
    }
}

/// OTLP's answer to a request with these headers that is not taken. A gRPC client goes by the HTTP status.
pub fn refusal(request: &HeaderMap, status: StatusCode, message: String) -> Response {
    if is_protobuf(&token(request, header::CONTENT_TYPE)) {
        return (status, protobuf(Status { message }.encode_to_vec())).into_response();
    }
    (status, Json(json!({"message": message}))).into_response()
}

fn is_protobuf(media: &str) -> bool {
    matches!(media, PROTOBUF | "application/protobuf")
}

fn protobuf(body: Vec<u8>) -> Response {
    ([(header::CONTENT_TYPE, PROTOBUF)], body).into_response()
}
