//! OTLP/gRPC: one message in, one out. It is read as an HTTP body is, so that the same limits hold.

use axum::{
    body::Body,
    extract::State,
    http::{HeaderMap, HeaderName, HeaderValue, header},
    response::{IntoResponse, Response},
};
use http_body_util::BodyExt;
use inquest_core::Signal;
use tonic::Status;

use super::{
    Refusal, protobuf_response,
    upload::{Compression, Upload},
};
use crate::{
    Store,
    config::MAX_BODY_BYTES,
    otlp::{Encoding, Rejected},
};

/// Before a message: whether it is compressed (1 byte), and its length (4, big-endian).
const PREFIX_BYTES: usize = 5;
const ACCEPTED: [(&str, &str); 1] = [("grpc-accept-encoding", "gzip,identity")];

pub async fn export(
    State((store, signal)): State<(Store, Signal)>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let compression = match headers.get("grpc-encoding").map(HeaderValue::as_bytes) {
        None | Some(b"identity") => None,
        Some(b"gzip") => Some(Compression::Gzip),
        Some(_) => {
            let status = Status::unimplemented("grpc-encoding must be gzip or identity");
            return (ACCEPTED, status.into_http::<Body>()).into_response();
        }
    };
    let refused = match receive(store, signal, compression, body).await {
        Ok(rejected) => return accept(&protobuf_response(rejected)),
        Err(refused) => refused,
    };
    let status = match refused {
        Refusal::Malformed(_) | Refusal::Broken(_) => Status::invalid_argument,
        Refusal::TooLarge | Refusal::TooLargeToKeep { .. } => Status::resource_exhausted,
        Refusal::Busy(_) => Status::unavailable,
        Refusal::Internal(_) => Status::internal,
    };
    status(refused.to_string()).into_http()
}

async fn receive(
    store: Store,
    signal: Signal,
    compression: Option<Compression>,
    body: Body,
) -> Result<Rejected, Refusal> {
    let broken = |what: &str| Err(Refusal::Broken(what.into()));
    let upload = Upload::read(store, body, PREFIX_BYTES).await?;
    let &[is_compressed, a, b, c, d] = upload.prefix() else { return broken("the request has no message") };
    match u32::from_be_bytes([a, b, c, d]) as usize {
        length if length > MAX_BODY_BYTES => return Err(Refusal::TooLarge),
        length if length != upload.len() => return broken("the request is not one whole message"),
        _ => {}
    }
    let compression = match (is_compressed, compression) {
        (0, _) => None,
        (1, Some(compression)) => Some(compression),
        _ => return broken("the message is compressed, and grpc-encoding does not say how"),
    };
    upload.store(compression, Encoding::Protobuf(signal)).await
}

fn accept(message: &[u8]) -> Response {
    let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat();
    let ok = HeaderMap::from_iter([(HeaderName::from_static("grpc-status"), HeaderValue::from(0))]);
    // As a stream it has no Content-Length, which gRPC does not use.
    let message = Body::from_stream(futures::stream::iter([Ok::<_, axum::Error>(framed)]));
    let body = Body::new(message.with_trailers(async { Some(Ok(ok)) }));
    ([(header::CONTENT_TYPE, "application/grpc")], body).into_response()
}
