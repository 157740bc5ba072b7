//! Channels that can only be written to: no buttons, no updates, no reading back.

use inquest_oncall::{Body, BoxFuture, Channel, Check, Message, SendError, Sent};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use url::Url;

use crate::{
    api::Failure,
    card::{Writer, headline, title},
    http::{self, Http},
};

/// The version of the JSON webhook's body.
const FORMAT: u32 = 1;

/// Slack's incoming webhook.
pub struct SlackWebhook {
    pub url: Url,
    pub writer: Writer,
    pub http: Http,
}

/// Any URL that takes JSON.
pub struct JsonWebhook {
    pub url: Url,
    pub token: Option<SecretString>,
    pub writer: Writer,
    pub http: Http,
}

impl Channel for SlackWebhook {
    fn send<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<Sent, SendError>> {
        Box::pin(async move {
            let post = |mut body: Value| {
                (body["unfurl_links"], body["unfurl_media"]) = (false.into(), false.into());
                self.post(body)
            };
            self.writer.draft(&message.body).send(0, post).await?;
            Ok(accepted())
        })
    }

    fn find<'a>(&'a self, _: &'a Message) -> BoxFuture<'a, Result<Option<Sent>, SendError>> {
        Box::pin(async { Ok(None) })
    }
}

impl SlackWebhook {
    /// Slack refuses a message with no text, and tells a good URL from a bad one as it does.
    pub async fn probe(&self) -> Result<String, SendError> {
        let response = self.http.send(|client| client.post(self.url.clone()).json(&json!({}))).await?;
        match response.status().as_u16() {
            400 => Ok("it refused an empty message, as a working one does".into()),
            status => Err(SendError::Rejected(format!(
                "it answered an empty message with HTTP {status}: check its URL"
            ))),
        }
    }

    async fn post(&self, body: Value) -> Result<(), Failure> {
        let response = self.http.send(|client| client.post(self.url.clone()).json(&body)).await?;
        let status = response.status();
        match response.text().await.map_err(http::failed)?.trim() {
            "ok" if status.is_success() => Ok(()),
            code if !code.is_empty()
                && code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') =>
            {
                Err(Failure::of(code))
            }
            _ => {
                Err(SendError::Rejected(format!("the answer, HTTP {status}, was not Slack's: check the URL"))
                    .into())
            }
        }
    }
}

impl Channel for JsonWebhook {
    fn send<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<Sent, SendError>> {
        Box::pin(async move {
            let body = self.body(message);
            let post = |client: &reqwest::Client| {
                let request =
                    client.post(self.url.clone()).header("Idempotency-Key", &message.id).json(&body);
                self.token.iter().fold(request, |request, token| request.bearer_auth(token.expose_secret()))
            };
            match self.http.send(post).await?.status() {
                status if status.is_success() => Ok(accepted()),
                status => Err(SendError::Rejected(format!("the webhook answered HTTP {status}"))),
            }
        })
    }

    fn find<'a>(&'a self, _: &'a Message) -> BoxFuture<'a, Result<Option<Sent>, SendError>> {
        Box::pin(async { Ok(None) })
    }
}

impl JsonWebhook {
    /// Any request to the URL itself might page someone, so this asks only for the root of its host.
    pub async fn probe(&self) -> Result<String, SendError> {
        let root = self.url.origin().ascii_serialization();
        self.http.send(|client| client.get(root)).await?;
        Ok("its host answers; the path and the token are first tried by a real message".into())
    }

    fn body(&self, message: &Message) -> Value {
        let (kind, text, incident) = match &message.body {
            Body::Card { incident, .. } => (json!("incident"), headline(incident), Some(incident)),
            Body::Note { incident, note, .. } => (json!(note.kind), note.text.clone(), Some(incident)),
            Body::Notice(text) => (json!("notice"), text.clone(), None),
        };
        let mut body = json!({
            "format": FORMAT,
            "id": message.id,
            "kind": kind,
            "address": message.address,
            "title": incident.map_or_else(|| "Inquest needs attention".into(), |incident| title(incident)),
            // Not `text`: a chat service that was given this URL by mistake would read that as markup.
            "message": text,
            "url": incident.and_then(|incident| self.writer.page(incident, "")),
            "incident": incident,
        });
        // Evidence can run to megabytes, and the API has it.
        if let Some(Value::Object(report)) = body.pointer_mut("/incident/report") {
            report.remove("evidence");
        }
        body
    }
}

fn accepted() -> Sent {
    Sent { posted: None, check: Check::Unverified("accepted; a webhook cannot be read back".into()) }
}
