//! Slack's Web API, where a failure is HTTP 200 with `"ok": false`.

use inquest_core::format::clip;
use inquest_oncall::SendError;
use reqwest::RequestBuilder;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use crate::http::{self, Http};

pub struct Api {
    base: Url,
    token: SecretString,
    http: Http,
}

pub enum Failure {
    /// Something simpler may pass.
    TooRich(String),
    /// The message to update, or to reply to, can no longer be reached: post anew.
    Gone(String),
    Other(SendError),
}

impl Api {
    pub fn new(base: Url, token: SecretString) -> Self {
        Self { base, token, http: Http::default() }
    }

    /// Only the chat methods take JSON.
    pub async fn json(&self, method: &str, body: &Value) -> Result<Value, Failure> {
        self.call(method, |request| request.json(body)).await
    }

    pub async fn form(&self, method: &str, fields: &[(&str, &str)]) -> Result<Value, SendError> {
        Ok(self.call(method, |request| request.form(fields)).await?)
    }

    async fn call(
        &self,
        method: &str,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Value, Failure> {
        let url = format!("{}/{method}", self.base.as_str().trim_end_matches('/'));
        let response =
            self.http.send(|client| fill(client.post(url).bearer_auth(self.token.expose_secret()))).await?;
        if !response.status().is_success() {
            let status = response.status();
            return Err(
                SendError::Rejected(format!("Slack's API answered HTTP {status}: check its URL")).into()
            );
        }
        let answer: Value = response.json().await.map_err(http::failed)?;
        match (answer["ok"].as_bool(), answer["error"].as_str()) {
            (Some(true), _) => Ok(answer),
            (_, Some(code)) => Err(Failure::of(code)),
            (_, None) => Err(SendError::Uncertain("the answer was not Slack's".into()).into()),
        }
    }
}

impl Failure {
    pub fn of(code: &str) -> Self {
        let said = format!("Slack answered {}", clip(code, 60));
        let mend = |advice| Self::Other(SendError::Rejected(format!("{said}: {advice}")));
        match code {
            "invalid_blocks"
            | "invalid_blocks_format"
            | "invalid_payload"
            | "msg_blocks_too_long"
            | "msg_too_long" => Self::TooRich(said),
            "message_not_found"
            | "cant_update_message"
            | "edit_window_closed"
            | "thread_not_found"
            | "cannot_reply_to_message" => Self::Gone(said),
            "ratelimited" | "rate_limited" => Self::Other(http::throttled(None)),
            "internal_error" | "fatal_error" | "request_timeout" | "service_unavailable" => {
                Self::Other(SendError::Uncertain(said))
            }
            "invalid_auth" | "not_authed" | "token_revoked" | "token_expired" | "account_inactive" => {
                mend("check the token")
            }
            "missing_scope" => mend("reinstall the app with the scopes in its manifest"),
            "channel_not_found" | "not_in_channel" => {
                mend("check the channel's name, and invite the app to it")
            }
            "is_archived" => mend("choose a channel that is not archived"),
            _ => Self::Other(SendError::Rejected(said)),
        }
    }
}

impl From<SendError> for Failure {
    fn from(error: SendError) -> Self {
        Self::Other(error)
    }
}

impl From<Failure> for SendError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::TooRich(said) | Failure::Gone(said) => Self::Rejected(said),
            Failure::Other(error) => error,
        }
    }
}
