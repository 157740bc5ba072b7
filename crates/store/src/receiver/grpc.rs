//! OTLP/gRPC. Tonic does the framing, and the message goes to the store's own decoder as it came.

use axum::{
    extract::{Request, State},
    response::IntoResponse,
};
use bytes::{Buf, BufMut, Bytes};
use inquest_core::Signal;
use tonic::{
    Code, Status,
    codec::{Codec, CompressionEncoding, DecodeBuf, Decoder, EncodeBuf, Encoder},
    server::Grpc,
};

use super::{MAX_BODY_BYTES, protobuf_response};
use crate::{Store, otlp::Encoding};

pub async fn export(State((store, signal)): State<(Store, Signal)>, request: Request) -> impl IntoResponse {
    let service = tower::service_fn(move |request: tonic::Request<Bytes>| {
        let store = store.clone();
        let receive = move || store.receive(request.get_ref(), Encoding::Protobuf(signal));
        async move {
            match tokio::task::spawn_blocking(receive).await {
                Ok(Ok(rejected)) => Ok(tonic::Response::new(protobuf_response(rejected))),
                Ok(Err(malformed)) => Err(Status::invalid_argument(malformed.to_string())),
                Err(error) => Err(Status::internal(error.to_string())),
            }
        }
    });
    let grpc = Grpc::new(Undecoded).accept_compressed(CompressionEncoding::Gzip);
    let response = grpc.max_decoding_message_size(MAX_BODY_BYTES).unary(service, request).await;
    // Tonic has a code of its own for a message that is too large.
    match Status::from_header_map(response.headers()) {
        Some(status) if status.code() == Code::OutOfRange => {
            Status::resource_exhausted(status.message()).into_http()
        }
        _ => response,
    }
}

struct Undecoded;

impl Codec for Undecoded {
    type Encode = Vec<u8>;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Undecoded {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Undecoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(message.copy_to_bytes(message.remaining())))
    }
}
