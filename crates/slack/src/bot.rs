//! The Slack app as a channel: one message an incident, updated in place, with news in its thread.

use inquest_oncall::{Body, BoxFuture, Channel, Check, Message, NoteKind, Posted, SendError, Sent};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::{
    api::{Api, Failure},
    blocks::{Draft, Form},
    card::Writer,
    readback::{self, Among},
};

pub struct Bot {
    pub api: Api,
    default_channel: Option<String>,
    writer: Writer,
    identity: OnceCell<Identity>,
}

#[derive(Deserialize)]
pub struct Identity {
    pub team_id: String,
    pub bot_id: String,
}

#[derive(Clone, Copy)]
enum Target<'a> {
    Update(&'a Posted),
    Reply(&'a Posted),
    Post(&'a str),
}

impl Channel for Bot {
    fn send<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<Sent, SendError>> {
        Box::pin(async move {
            let draft = self.writer.draft(&message.body);
            let existing = match &message.body {
                Body::Card { replaces: Some(card), .. } => Some(Target::Update(card)),
                Body::Note { thread: Some(card), .. } => Some(Target::Reply(card)),
                Body::Card { .. } | Body::Note { .. } | Body::Notice(_) => None,
            };
            if let Some(target) = existing {
                match self.write(message, &draft, target).await {
                    Err(Failure::Gone(said)) => tracing::warn!("{said}; posting anew"),
                    sent => return Ok(sent?),
                }
            }
            Ok(self.write(message, &draft, Target::Post(self.address(message)?)).await?)
        })
    }

    fn find<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<Option<Sent>, SendError>> {
        Box::pin(async move {
            match self.search(message).await {
                // We may not look, and a repeat is better than a loss.
                Err(SendError::Rejected(said)) => {
                    tracing::warn!("cannot look for an earlier attempt: {said}");
                    Ok(None)
                }
                found => found,
            }
        })
    }
}

impl Bot {
    pub fn new(api: Api, default_channel: Option<String>, writer: Writer) -> Self {
        Self { api, default_channel, writer, identity: OnceCell::new() }
    }

    pub async fn identity(&self) -> Result<&Identity, SendError> {
        let ask = || async {
            serde_json::from_value(self.api.form("auth.test", &[]).await?)
                .map_err(|_| SendError::Rejected("SLACK_BOT_TOKEN is not a bot's token (xoxb-…)".into()))
        };
        self.identity.get_or_try_init(ask).await
    }

    pub fn default_channel(&self) -> Option<&str> {
        self.default_channel.as_deref()
    }

    /// Reads one message, which needs the token, the scopes and the membership that a delivery needs.
    pub async fn probe(&self, address: &str) -> Result<String, SendError> {
        self.identity().await?;
        let channel = readback::channel_id(&self.api, address).await?;
        self.api.form("conversations.history", &[("channel", &channel), ("limit", "1")]).await?;
        Ok(format!("the app is in {address} and can read its messages back"))
    }

    fn address<'a>(&'a self, message: &'a Message) -> Result<&'a str, SendError> {
        let address = message.address.as_deref().or(self.default_channel()).filter(|name| !name.is_empty());
        address.ok_or_else(no_channel)
    }

    async fn write(&self, message: &Message, draft: &Draft<'_>, target: Target<'_>) -> Result<Sent, Failure> {
        let (method, channel, thread) = match target {
            Target::Update(card) => ("chat.update", card.place.as_str(), None),
            Target::Reply(card) => ("chat.postMessage", card.place.as_str(), Some(card.id.as_str())),
            Target::Post(address) => ("chat.postMessage", address, None),
        };
        let call = |mut body: Value| async move {
            body["channel"] = channel.into();
            body["metadata"] = readback::metadata(&message.id);
            if let Target::Update(card) = target {
                body["ts"] = json!(card.id);
            } else {
                // Slack would otherwise fetch an address that a log line wrote.
                (body["unfurl_links"], body["unfurl_media"]) = (false.into(), false.into());
            }
            if let Some(thread) = thread {
                (body["thread_ts"], body["reply_broadcast"]) =
                    (thread.into(), is_urgent(&message.body).into());
            }
            self.api.json(method, &body).await
        };
        let (answer, content) = draft.send(revision(&message.body), call).await?;
        let (Some(place), Some(ts)) = (answer["channel"].as_str(), answer["ts"].as_str()) else {
            return Err(SendError::Uncertain("Slack said ok, but named no message".into()).into());
        };

        let check = if readback::is_channel_id(channel) && place != channel {
            Check::Mismatch(format!("it went to {place}, not to {channel}"))
        } else {
            match readback::find(&self.api, place, thread, Among::At(ts), |found| found["ts"] == ts).await {
                Ok(Some(found)) => readback::check(&found, &[content]),
                Ok(None) => Check::Mismatch("Slack said ok, but the message is not where it was sent".into()),
                Err(error) => Check::Unverified(format!("it could not be read back: {error}")),
            }
        };
        Ok(Sent { posted: Some(Posted { place: place.into(), id: ts.into() }), check })
    }

    async fn search(&self, message: &Message) -> Result<Option<Sent>, SendError> {
        let (place, thread) = match &message.body {
            Body::Card { replaces: Some(card), .. } => (card.place.clone(), None),
            Body::Note { thread: Some(card), .. } => (card.place.clone(), Some(card.id.as_str())),
            Body::Card { .. } | Body::Note { .. } | Body::Notice(_) => {
                (readback::channel_id(&self.api, self.address(message)?).await?, None)
            }
        };
        // Anyone can read metadata and copy it, so the author must match too.
        let bot_id = &self.identity().await?.bot_id;
        let is_ours = |found: &Value| found["bot_id"] == *bot_id && readback::id(found) == Some(&message.id);
        let Some(found) =
            readback::find(&self.api, &place, thread, Among::Since(message.since), is_ours).await?
        else {
            return Ok(None);
        };
        let draft = self.writer.draft(&message.body);
        let check =
            readback::check(&found, &Form::ALL.map(|form| draft.content(form, revision(&message.body))));
        Ok(found["ts"].as_str().map(|ts| Sent { posted: Some(Posted { place, id: ts.into() }), check }))
    }
}

pub fn no_channel() -> SendError {
    SendError::Refused("no Slack channel is named: set INQUEST_SLACK_CHANNEL".into())
}

/// A reply notifies only those who follow the thread, so these are shown in the channel too.
fn is_urgent(body: &Body) -> bool {
    matches!(body, Body::Note { note, .. } if matches!(note.kind, NoteKind::Conclusion | NoteKind::Reminder))
}

fn revision(body: &Body) -> u64 {
    match body {
        Body::Card { incident, .. } => incident.line.revision,
        Body::Note { .. } | Body::Notice(_) => 0,
    }
}
