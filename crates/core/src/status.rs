//! What it means for a span to have failed, in every backend.
//!
//! A span failed if its status is ERROR, or if its status is unset and a response code puts the fault on the
//! server. A status of OK is the application's own word, and stands.

use std::ops::RangeInclusive;

/// OTLP's status codes.
pub const UNSET: u8 = 0;
pub const ERROR: u8 = 2;

/// The attributes that hold a response code, in the current conventions and in older ones.
pub const HTTP_KEYS: &[&str] = &["http.response.status_code", "http.status_code"];
pub const GRPC_KEYS: &[&str] = &["rpc.response.status_code", "rpc.grpc.status_code", "grpc.status_code"];

pub const HTTP_FAULTS: RangeInclusive<u16> = 500..=599;
/// Those that the semantic conventions count as errors of a gRPC server.
pub const GRPC_FAULTS: &[(u16, &str)] = &[
    (2, "UNKNOWN"),
    (4, "DEADLINE_EXCEEDED"),
    (12, "UNIMPLEMENTED"),
    (13, "INTERNAL"),
    (14, "UNAVAILABLE"),
    (15, "DATA_LOSS"),
];

/// SDKs send a response code as either.
#[derive(Clone, Copy)]
pub enum Code<'a> {
    Number(f64),
    Text(&'a str),
}

/// `attributes` are the span's, by key.
pub fn failed<'a>(status: u8, attributes: impl IntoIterator<Item = (&'a str, Code<'a>)>) -> bool {
    status == ERROR || status == UNSET && attributes.into_iter().any(|(key, code)| is_fault(key, code))
}

#[inline]
fn is_fault(key: &str, code: Code<'_>) -> bool {
    let number = || match code {
        Code::Number(number) => Some(number as u16),
        Code::Text(text) => text.parse().ok(),
    };
    if HTTP_KEYS.contains(&key) {
        return number().is_some_and(|number| HTTP_FAULTS.contains(&number));
    }
    let is_named = |name: &str| matches!(code, Code::Text(text) if text.eq_ignore_ascii_case(name));
    GRPC_KEYS.contains(&key) && GRPC_FAULTS.iter().any(|(its, name)| number() == Some(*its) || is_named(name))
}

#[cfg(test)]
mod tests {
    use super::{Code::*, *};

    #[test]
    fn only_a_servers_fault_under_an_unset_status_counts() {
        for (status, key, code, expected) in [
            (UNSET, "http.status_code", Text("503"), true),
            (UNSET, "http.response.status_code", Number(500.0), true),
            (UNSET, "http.response.status_code", Number(404.0), false),
            (UNSET, "rpc.grpc.status_code", Number(14.0), true),
            (UNSET, "rpc.grpc.status_code", Number(5.0), false),
            (UNSET, "rpc.response.status_code", Text("DEADLINE_EXCEEDED"), true),
            (UNSET, "order.total", Number(500.0), false),
            (1, "http.status_code", Number(500.0), false),
            (ERROR, "http.status_code", Number(200.0), true),
        ] {
            assert_eq!(failed(status, [(key, code)]), expected, "{status} {key}");
        }
    }
}
