//! A chat service whose every call takes two steps: the request arrives, and later the reply does.

use std::{
    future::poll_fn,
    sync::{Arc, Mutex},
    task::Poll,
    time::Duration,
};

use super::events::Network;
use crate::*;

#[derive(Default)]
pub struct Room {
    /// How the call that is made next will go.
    pub network: Network,
    pub posts: Vec<Post>,
    pub found: bool,
    /// Messages that were sent after a search for them had failed, and so may rightly come twice.
    pub sent_blind: Vec<String>,
    search_failed: Vec<String>,
}

pub struct Post {
    pub channel: &'static str,
    pub id: String,
    pub note: Option<Note>,
    pub incident: Box<Incident>,
}

/// `slack` edits and reads back. `pager` does neither.
pub struct Chat {
    pub name: &'static str,
    pub room: Arc<Mutex<Room>>,
}

impl Chat {
    async fn call<T>(&self, apply: impl FnOnce(&mut Room) -> T) -> Result<T, SendError> {
        let unavailable = |retry_after| SendError::Unavailable { reason: "unavailable".into(), retry_after };
        let outcome = {
            let room = &mut *self.room.lock().unwrap();
            match room.network {
                Network::Works => Ok(apply(room)),
                Network::ReplyLost => Err(apply(room)).map_err(|_| SendError::Uncertain("timed out".into())),
                Network::RequestLost => Err(SendError::Uncertain("timed out".into())),
                Network::Down => Err(unavailable(None)),
                Network::Throttled => Err(unavailable(Some(Duration::from_secs(30)))),
                Network::TokenRevoked => Err(SendError::Rejected("token_revoked".into())),
            }
        };
        let mut replied = false;
        poll_fn(|_| if std::mem::replace(&mut replied, true) { Poll::Ready(()) } else { Poll::Pending })
            .await;
        outcome
    }

    fn sent(&self, message: &Message) -> Sent {
        let posted = Posted { place: self.name.into(), id: message.id.clone() };
        match self.name {
            "slack" => Sent { posted: Some(posted), check: Check::Confirmed },
            _ => Sent { posted: None, check: Check::Unverified("cannot read back".into()) },
        }
    }
}

impl Channel for Chat {
    fn send<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<Sent, SendError>> {
        Box::pin(self.call(|room| {
            let (incident, note, replaces) = match message.body.clone() {
                Body::Card { incident, replaces } => (incident, None, replaces),
                Body::Note { incident, note, .. } => (incident, Some(note), None),
                Body::Notice(_) => unreachable!("the engine sends no notices"),
            };
            if room.search_failed.contains(&message.id) {
                room.sent_blind.push(message.id.clone());
            }
            room.posts.retain(|post| replaces.as_ref().is_none_or(|old| old.id != post.id));
            room.posts.push(Post { channel: self.name, id: message.id.clone(), note, incident });
            self.sent(message)
        }))
    }

    fn find<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<Option<Sent>, SendError>> {
        let room = &mut *self.room.lock().unwrap();
        room.search_failed.retain(|id| *id != message.id);
        room.search_failed.extend((room.network != Network::Works).then(|| message.id.clone()));
        Box::pin(self.call(|room| {
            let found = self.name == "slack" && room.posts.iter().any(|post| post.id == message.id);
            room.found |= found;
            found.then(|| self.sent(message))
        }))
    }
}
