//! The HMAC-SHA256 signatures that Grafana and PagerDuty put on a webhook's body.

use axum::http::HeaderMap;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::Sha256;

const GRAFANA_SECRET: &str = "INQUEST_GRAFANA_SECRET";
const PAGERDUTY_SECRET: &str = "INQUEST_PAGERDUTY_SECRET";

const GRAFANA_SIGNATURE: &str = "x-grafana-alerting-signature";
/// Grafana has no default name for this header.
const GRAFANA_TIMESTAMP: &str = "x-grafana-alerting-timestamp";
const PAGERDUTY_SIGNATURE: &str = "x-pagerduty-signature";

/// How far a signed time may be from our clock before the request counts as a replay.
pub const MAX_SKEW_SECONDS: u64 = 300;

type Key = Hmac<Sha256>;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadSignature {
    #[error("the signature does not match {0}")]
    Mismatch(&'static str),
    #[error("the signed time is more than {MAX_SKEW_SECONDS} s from this server's clock")]
    Stale,
}

pub struct Signatures {
    grafana: Option<Key>,
    pagerduty: Option<Key>,
}

/// A request's claim to be signed with a secret that we hold.
pub struct Signed<'a> {
    key: Key,
    variable: &'static str,
    time: Option<&'a str>,
    /// PagerDuty sends several while a secret is rotated.
    candidates: Vec<&'a str>,
}

impl Signatures {
    pub fn new(variable: impl Fn(&str) -> Option<String>) -> Self {
        let key = |name| {
            variable(name).map(|secret| Key::new_from_slice(secret.as_bytes()).expect("HMAC takes any key"))
        };
        Self { grafana: key(GRAFANA_SECRET), pagerduty: key(PAGERDUTY_SECRET) }
    }

    pub fn is_empty(&self) -> bool {
        self.grafana.is_none() && self.pagerduty.is_none()
    }

    pub fn claimed<'a>(&self, headers: &'a HeaderMap) -> Option<Signed<'a>> {
        let header = |name| headers.get(name)?.to_str().ok();
        if let (Some(key), Some(signature)) = (&self.grafana, header(GRAFANA_SIGNATURE)) {
            let (time, candidates) = (header(GRAFANA_TIMESTAMP), vec![signature]);
            return Some(Signed { key: key.clone(), variable: GRAFANA_SECRET, time, candidates });
        }
        let entries = header(PAGERDUTY_SIGNATURE)?.split(',');
        let candidates = entries.filter_map(|entry| entry.trim().strip_prefix("v1=")).collect();
        Some(Signed { key: self.pagerduty.clone()?, variable: PAGERDUTY_SECRET, time: None, candidates })
    }
}

impl Signed<'_> {
    pub fn verify(mut self, body: &[u8], now: Timestamp) -> Result<(), BadSignature> {
        if let Some(time) = self.time {
            if !time.parse().is_ok_and(|second| now.as_second().abs_diff(second) <= MAX_SKEW_SECONDS) {
                return Err(BadSignature::Stale);
            }
            self.key.update(format!("{time}:").as_bytes());
        }
        self.key.update(body);
        let mut signatures = self.candidates.iter().filter_map(|candidate| hex::decode(candidate).ok());
        let matched = signatures.any(|signature| self.key.clone().verify_slice(&signature).is_ok());
        matched.then_some(()).ok_or(BadSignature::Mismatch(self.variable))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of the body `{}` under the key `test-secret`, alone and after `1700000000:`.
    const PLAIN: &str = "2f59040b63b7200598444239da2c9a4f3abc5c434259b23126d72514dab8cd09";
    const TIMED: &str = "383954dc09e5220977c555ce6bbcb72e2e8dc163137cd032089022b5432d027b";

    fn verify(headers: &[(&'static str, &str)], body: &str, now: i64) -> Result<(), BadSignature> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let headers = headers.collect();
        let signed = Signatures::new(|_| Some("test-secret".to_owned())).claimed(&headers).unwrap();
        signed.verify(body.as_bytes(), Timestamp::from_second(now).unwrap())
    }

    #[test]
    fn grafana_signs_the_body() {
        let headers = [(GRAFANA_SIGNATURE, PLAIN)];
        assert_eq!(verify(&headers, "{}", 0), Ok(()));
        assert_eq!(verify(&headers, "{ }", 0), Err(BadSignature::Mismatch(GRAFANA_SECRET)));
    }

    #[test]
    fn a_signed_time_cannot_be_replayed_changed_or_dropped() {
        let at = |time| [(GRAFANA_SIGNATURE, TIMED), (GRAFANA_TIMESTAMP, time)];
        assert_eq!(verify(&at("1700000000"), "{}", 1_700_000_100), Ok(()));
        assert_eq!(verify(&at("1700000000"), "{}", 1_700_000_400), Err(BadSignature::Stale));
        assert!(verify(&at("1700000400"), "{}", 1_700_000_400).is_err());
        assert!(verify(&[(GRAFANA_SIGNATURE, TIMED)], "{}", 1_700_000_400).is_err());
    }

    #[test]
    fn any_of_pagerdutys_signatures_will_do() {
        assert_eq!(verify(&[(PAGERDUTY_SIGNATURE, &format!("v1={TIMED}, v1={PLAIN}"))], "{}", 0), Ok(()));
        for wrong in [format!("v1={TIMED}"), format!("v1={}", &PLAIN[..8]), "v1=".to_owned()] {
            assert!(verify(&[(PAGERDUTY_SIGNATURE, &wrong)], "{}", 0).is_err(), "{wrong}");
        }
    }
}
