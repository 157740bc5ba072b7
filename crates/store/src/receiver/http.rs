//! OTLP/HTTP. The reply has the request's encoding, errors included.

use std::{borrow::Cow, io::Read};

use axum::{
    Json,
    extract::{State, rejection::BytesRejection},
    http::{HeaderMap, HeaderName, StatusCode, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use inquest_core::Signal;
use prost::Message;
use serde_json::json;

use super::{MAX_BODY_BYTES, protobuf_response};
use crate::{
    Store,
    otlp::{Encoding, NOT_OTLP, Rejected},
};

const PROTOBUF: &str = "application/x-protobuf";

type Refusal = (StatusCode, String);

/// `google.rpc.Status`, whose code OTLP leaves unused.
#[derive(Message)]
struct Status {
    #[prost(string, tag = "2")]
    message: String,
}

pub async fn export(
    State((store, signal)): State<(Store, Signal)>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Response {
    let encoding = match token(&headers, header::CONTENT_TYPE).as_str() {
        "application/json" => Encoding::Json,
        media if is_protobuf(media) => Encoding::Protobuf(signal),
        _ => {
            let message = format!("Content-Type must be {PROTOBUF} or application/json");
            return refusal(&headers, StatusCode::UNSUPPORTED_MEDIA_TYPE, message);
        }
    };
    let compression = token(&headers, header::CONTENT_ENCODING);
    let outcome = tokio::task::spawn_blocking(move || {
        let body = body.map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(),
            status => (status, rejection.body_text()),
        })?;
        match store.receive(&decompress(&body, &compression)?, encoding) {
            // Unknown fields must be ignored, even if there are no others. A success may carry a warning.
            Err(malformed) if malformed.what == NOT_OTLP => Ok(Rejected { count: 0, reason: Some(NOT_OTLP) }),
            outcome => outcome.map_err(|malformed| (StatusCode::BAD_REQUEST, malformed.to_string())),
        }
    });
    match outcome.await.unwrap_or_else(|error| Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))) {
        Ok(rejected) => accept(encoding, signal, rejected),
        Err((status, message)) => refusal(&headers, status, message),
    }
}

/// A header's value without its parameters.
fn token(headers: &HeaderMap, name: HeaderName) -> String {
    let value = headers.get(name).and_then(|value| value.to_str().ok()?.split(';').next());
    value.unwrap_or_default().trim().to_ascii_lowercase()
}

fn decompress<'a>(body: &'a [u8], compression: &str) -> Result<Cow<'a, [u8]>, Refusal> {
    let broken = |error| (StatusCode::BAD_REQUEST, format!("the body is not whole {compression}: {error}"));
    let reader: Box<dyn Read> = match compression {
        "" | "identity" => return Ok(body.into()),
        "gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(body)),
        "deflate" => Box::new(flate2::bufread::ZlibDecoder::new(body)),
        "zstd" => Box::new(zstd::Decoder::with_buffer(body).map_err(broken)?),
        _ => {
            return Err((
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "Content-Encoding must be gzip, zstd or deflate".into(),
            ));
        }
    };
    let mut plain = Vec::new();
    if reader.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut plain).map_err(broken)? > MAX_BODY_BYTES {
        return Err(too_large());
    }
    Ok(plain.into())
}

fn too_large() -> Refusal {
    (
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the request is over {} MB; send smaller batches", MAX_BODY_BYTES >> 20),
    )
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
