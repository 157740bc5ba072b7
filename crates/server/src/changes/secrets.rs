//! How GitHub and GitLab show that a webhook is theirs. Each route is closed until its secret is set.

use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::Sha256;

use crate::{problem::Problem, signature::MAX_SKEW_SECONDS};

const GITHUB_SECRET: &str = "INQUEST_GITHUB_SECRET";
const GITLAB_SECRET: &str = "INQUEST_GITLAB_SECRET";

pub struct Secrets {
    github: Option<String>,
    gitlab: Option<String>,
}

impl Secrets {
    pub fn new(variable: impl Fn(&str) -> Option<String>) -> Self {
        Self { github: variable(GITHUB_SECRET), gitlab: variable(GITLAB_SECRET) }
    }

    pub(super) fn check_github(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), Problem> {
        let verified = || {
            let signature =
                hex::decode(header(headers, "x-hub-signature-256")?.strip_prefix("sha256=")?).ok()?;
            mac(self.github.as_ref()?.as_bytes()).chain_update(body).verify_slice(&signature).ok()
        };
        verified().ok_or_else(|| refusal(GITHUB_SECRET))
    }

    /// A signing token, which begins `whsec_`, signs as Standard Webhooks does. The older secret token is sent as it is.
    pub(super) fn check_gitlab(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        now: Timestamp,
    ) -> Result<(), Problem> {
        let verified = || {
            let secret = self.gitlab.as_ref()?;
            let Some(key) = secret.strip_prefix("whsec_") else {
                // Comparing digests takes the same time whatever was sent.
                let sent = mac(header(headers, "x-gitlab-token")?.as_bytes()).finalize().into_bytes();
                return mac(secret.as_bytes()).verify_slice(&sent).ok();
            };
            let (id, time) = (header(headers, "webhook-id")?, header(headers, "webhook-timestamp")?);
            time.parse().ok().filter(|second| now.as_second().abs_diff(*second) <= MAX_SKEW_SECONDS)?;
            let signed = mac(&BASE64_STANDARD.decode(key).ok()?)
                .chain_update(format!("{id}.{time}."))
                .chain_update(body);
            let signatures = header(headers, "webhook-signature")?
                .split(' ')
                .filter_map(|entry| entry.strip_prefix("v1,"));
            signatures
                .filter_map(|text| BASE64_STANDARD.decode(text).ok())
                .find_map(|its| signed.clone().verify_slice(&its).ok())
        };
        verified().ok_or_else(|| refusal(GITLAB_SECRET))
    }
}

fn mac(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes any key")
}

fn header<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok()
}

fn refusal(variable: &str) -> Problem {
    Problem::new(
        StatusCode::UNAUTHORIZED,
        format!("this needs a fresh signature made with the secret in {variable}"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    /// The signatures here were made with Python's `hmac`.
    #[test]
    fn gitlabs_signature_covers_the_body_and_the_time() {
        let secrets = Secrets::new(|_| Some("whsec_dGVzdA==".to_owned()));
        let signed = headers(&[
            ("webhook-id", "a"),
            ("webhook-timestamp", "1700000000"),
            ("webhook-signature", "v1,AAAA v1,owwXtItcQh0J0mNI7NuH1AfWyFxifjDtxKlTqMGAFYM="),
        ]);
        let passes = |headers: &HeaderMap, body: &str, second| {
            secrets.check_gitlab(headers, body.as_bytes(), Timestamp::from_second(second).unwrap()).is_ok()
        };
        assert!(passes(&signed, "{}", 1_700_000_100));
        assert!(!passes(&signed, "{ }", 1_700_000_100) && !passes(&signed, "{}", 1_700_000_400));
        assert!(!passes(&headers(&[("x-gitlab-token", "whsec_dGVzdA==")]), "{}", 0));
    }

    #[test]
    fn githubs_signature_covers_the_body_and_needs_a_secret() {
        let signed = headers(&[(
            "x-hub-signature-256",
            "sha256=5f5863b9805ad4e66e954a260f9cab3f2e95718798dec0bb48a655195893d10e",
        )]);
        let secrets = Secrets::new(|_| Some("test".to_owned()));
        assert!(
            secrets.check_github(&signed, b"{}").is_ok() && secrets.check_github(&signed, b"{ }").is_err()
        );
        assert!(Secrets::new(|_| None).check_github(&signed, b"{}").is_err());
    }
}
