//! "OK" is not delivery: finding our own message in Slack, and judging whether it is whole.

use inquest_oncall::{Check, SendError};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::Api;

/// With a dot in it, Slack would drop the metadata with only a warning.
const EVENT_TYPE: &str = "inquest_message";
/// Slack's clock stamps the messages, and ours may be ahead of it.
const CLOCK_SKEW_SECONDS: i64 = 300;
const PAGE_SIZE: &str = "200";
const MAX_PAGES: usize = 10;

#[derive(Clone, Copy)]
pub enum Among<'a> {
    /// The one message with this `ts`.
    At(&'a str),
    Since(Timestamp),
}

pub fn metadata(id: &str) -> Value {
    json!({ "event_type": EVENT_TYPE, "event_payload": { "id": id } })
}

pub fn id(message: &Value) -> Option<&str> {
    message["metadata"]["event_payload"]["id"].as_str()
}

pub async fn find(
    api: &Api,
    channel: &str,
    thread: Option<&str>,
    among: Among<'_>,
    is_wanted: impl Fn(&Value) -> bool,
) -> Result<Option<Value>, SendError> {
    let (oldest, latest) = match among {
        Among::At(ts) => (ts.to_owned(), Some(ts)),
        Among::Since(time) => ((time.as_second() - CLOCK_SKEW_SECONDS).to_string(), None),
    };
    let mut fields = vec![
        ("channel", channel),
        ("oldest", &oldest),
        ("inclusive", "true"),
        ("include_all_metadata", "true"),
    ];
    fields.extend(latest.map(|ts| ("latest", ts)));
    fields.extend(thread.map(|ts| ("ts", ts)));
    let method = if thread.is_some() { "conversations.replies" } else { "conversations.history" };
    first(api, method, &fields, "messages", is_wanted).await
}

/// Posting takes a channel's name, but reading takes only its id.
pub async fn channel_id(api: &Api, address: &str) -> Result<String, SendError> {
    if is_channel_id(address) {
        return Ok(address.to_owned());
    }
    let fields = [("types", "public_channel,private_channel"), ("exclude_archived", "true")];
    let is_named = |channel: &Value| channel["name"] == address.trim_start_matches('#');
    let channel = first(api, "users.conversations", &fields, "channels", is_named).await?;
    channel.and_then(|channel| Some(channel["id"].as_str()?.to_owned())).ok_or_else(|| {
        SendError::Rejected(format!("the app is in no channel named {address}: invite it there"))
    })
}

/// Slack's names are in lower case.
pub fn is_channel_id(address: &str) -> bool {
    address.starts_with(['C', 'G', 'D'])
        && address.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}

async fn first(
    api: &Api,
    method: &str,
    fields: &[(&str, &str)],
    list: &str,
    is_wanted: impl Fn(&Value) -> bool,
) -> Result<Option<Value>, SendError> {
    let mut cursor: Option<String> = None;
    for _ in 0..MAX_PAGES {
        let mut fields = [fields, &[("limit", PAGE_SIZE)]].concat();
        fields.extend(cursor.as_deref().map(|cursor| ("cursor", cursor)));
        let page = api.form(method, &fields).await?;
        let items =
            page[list].as_array().ok_or_else(|| SendError::Rejected(format!("{method} listed no {list}")))?;
        if let Some(found) = items.iter().find(|item| is_wanted(item)) {
            return Ok(Some(found.clone()));
        }
        match page["response_metadata"]["next_cursor"].as_str() {
            None | Some("") => break,
            Some(next) => cursor = Some(next.to_owned()),
        }
    }
    Ok(None)
}

/// Confirmed where the message holds the whole of one of the `contents`.
pub fn check(found: &Value, contents: &[Value]) -> Check {
    let holds = |content: &Value| {
        let part = if content["blocks"] == json!([]) { "text" } else { "blocks" };
        // Slack adds to what it stores (emoji names, defaults), so ask only that nothing is lost, in order.
        let stored = letters(&found[part]);
        let mut stored = stored.chars();
        letters(&content[part]).chars().all(|letter| stored.any(|other| other == letter))
    };
    match contents.iter().any(holds) {
        true => Check::Confirmed,
        false => Check::Mismatch("the message in Slack lacks some of what was sent".into()),
    }
}

/// The letters and digits of the text in a message or its blocks, with each block's id and button's value.
fn letters(value: &Value) -> String {
    match value {
        Value::String(text) => text.chars().filter(|letter| letter.is_alphanumeric()).collect(),
        Value::Array(items) => items.iter().map(letters).collect(),
        Value::Object(_) => {
            ["block_id", "text", "elements", "value"].map(|key| letters(&value[key])).concat()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => String::new(),
    }
}
