//! An incident's messages: one card a destination, updated in place, and the notes that follow it.
//!
//! Send first, record second: an attempt is marked before it leaves and settled only by its answer, so a
//! crash can repeat a message but never lose one.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Check, Destination, Note, NoteKind, Posted, SendError, Sent};

/// Keeps a storm's updates within a chat service's rate limit.
const UPDATE_GAP: SignedDuration = SignedDuration::from_secs(2);
const MAX_BACKOFF: SignedDuration = SignedDuration::from_mins(5);
/// A delivery counts as failed after this many attempts or, if it is only throttled, this long.
pub(crate) const FAILED_AFTER: (u32, SignedDuration) = (3, SignedDuration::from_mins(1));
/// Failed deliveries are still tried, until the news is too old to matter. A day holds more attempts than this,
/// so the count matters only where the clock jumped or Inquest was off.
const GIVE_UP_AFTER: (u32, SignedDuration) = (200, SignedDuration::from_hours(24));

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub to: Destination,
    /// Absent for the card.
    pub note: Option<NoteKind>,
    pub state: Delivery,
    pub detail: String,
    /// For a card, those of its latest version.
    pub attempts: u32,
    pub at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    Waiting,
    Confirmed,
    Mismatch,
    Unverified,
    Refused,
    /// It has gone to the fallback, if there is one, and is still tried for a day.
    Failed,
}

/// What one attempt came to.
#[derive(Debug, Clone)]
pub(crate) enum Attempt {
    Sent(Sent),
    /// An earlier attempt had landed.
    Found(Sent),
    Failed(SendError),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outbox {
    /// Empty until the incident is announced. Up to then it may still turn out to be part of another.
    pub items: Vec<Item>,
    pub announced: bool,
    /// When to announce it even without a report.
    pub announce_at: Option<Timestamp>,
    pub destinations: Vec<Destination>,
    pub routes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Item {
    pub receipt: Receipt,
    pub note: Option<Note>,
    pub posted: Option<Posted>,
    /// When it began to wait.
    pub since: Timestamp,
    pub sending: bool,
    /// An attempt may have landed unrecorded.
    pub uncertain: bool,
    /// When to try next. Absent once it is settled.
    due: Option<Timestamp>,
    /// A card only: the incident has changed since the attempt under way began.
    stale: bool,
}

impl Outbox {
    pub fn route(&mut self, rule: String, destinations: Vec<Destination>, now: Timestamp) {
        if !self.routes.contains(&rule) {
            self.routes.push(rule);
        }
        for to in destinations {
            self.add_destination(to, now);
        }
    }

    fn add_destination(&mut self, to: Destination, now: Timestamp) -> bool {
        if self.destinations.contains(&to) {
            return false;
        }
        if self.announced {
            self.items.push(Item::new(to.clone(), None, now));
        }
        self.destinations.push(to);
        true
    }

    pub fn announce_by(&mut self, time: Timestamp) {
        if !self.announced {
            self.announce_at = Some(self.announce_at.map_or(time, |at| at.min(time)));
        }
    }

    pub fn announce(&mut self, now: Timestamp) {
        self.announce_at = None;
        if !std::mem::replace(&mut self.announced, true) {
            self.items.extend(self.destinations.iter().map(|to| Item::new(to.clone(), None, now)));
        }
    }

    /// The incident has changed, so each card that can be edited is out of date.
    pub fn refresh(&mut self, now: Timestamp) {
        for card in self.items.iter_mut().filter(|item| item.note.is_none()) {
            if card.sending {
                card.stale = true;
            } else if card.due.is_none() && card.posted.is_some() {
                card.wait_again(now);
            }
        }
    }

    pub fn tell(&mut self, note: &Note, now: Timestamp) {
        // A card that has yet to leave will say this itself, and will notify.
        let on_card = matches!(
            note.kind,
            NoteKind::Conclusion | NoteKind::Proposal | NoteKind::Resolved | NoteKind::Reopened
        );
        let cards = self.items.iter().filter(|item| item.note.is_none());
        let told = cards.filter(|card| !on_card || card.posted.is_some() || card.receipt.attempts > 0);
        let notes: Vec<_> =
            told.map(|card| Item::new(card.receipt.to.clone(), Some(note.clone()), now)).collect();
        self.items.extend(notes);
    }

    /// The channel, time and index of each destination's next attempt. It gets its messages one at a time, in order.
    pub fn next(&self) -> impl Iterator<Item = (&str, Timestamp, usize)> {
        self.destinations.iter().filter_map(|to| {
            let mut items = self.items.iter().enumerate().filter(|(_, item)| item.receipt.to == *to);
            if items.clone().any(|(_, item)| item.sending) {
                return None;
            }
            items.find_map(|(index, item)| Some((to.channel.as_str(), item.due?, index)))
        })
    }

    pub fn begin(&mut self, index: usize) {
        let item = &mut self.items[index];
        item.sending = true;
        item.stale = false;
        item.receipt.attempts += 1;
    }

    /// Where the card is that this item replaces or follows.
    pub fn card_of(&self, index: usize) -> Option<Posted> {
        let to = &self.items[index].receipt.to;
        self.items.iter().find(|item| item.receipt.to == *to)?.posted.clone()
    }

    /// Returns the receipt as the attempt left it.
    pub fn settle(
        &mut self,
        index: usize,
        attempt: Attempt,
        fallback: Option<&Destination>,
        now: Timestamp,
    ) -> Option<Receipt> {
        let item = self.items.get_mut(index).filter(|item| item.sending)?;
        item.sending = false;
        item.receipt.at = now;
        item.stale |= matches!(attempt, Attempt::Found(_));
        match attempt {
            Attempt::Sent(sent) | Attempt::Found(sent) => item.land(sent),
            Attempt::Failed(error) => item.fail(&error, now),
        }
        let receipt = item.receipt.clone();
        if item.stale && item.note.is_none() && item.due.is_none() && item.posted.is_some() {
            item.wait_again(now);
        }
        if let Some(fallback) = fallback.filter(|_| item.has_failed())
            && self.add_destination(fallback.clone(), now)
        {
            let items = self.items.iter().filter(|item| item.receipt.to == receipt.to);
            let missed =
                items.filter(|item| item.note.is_some() && (item.due.is_some() || item.has_failed()));
            let copies: Vec<_> =
                missed.map(|item| Item::new(fallback.clone(), item.note.clone(), now)).collect();
            self.items.extend(copies);
        }
        Some(receipt)
    }

    /// The process stopped, so nobody will hear how the attempts under way ended.
    pub fn interrupt(&mut self) {
        for item in &mut self.items {
            item.uncertain |= std::mem::take(&mut item.sending);
        }
    }

    /// The channel of each attempt under way.
    pub fn sending(&self) -> impl Iterator<Item = &str> {
        self.items.iter().filter(|item| item.sending).map(|item| item.receipt.to.channel.as_str())
    }

    pub fn set_back(&mut self, by: SignedDuration) {
        self.announce_at.iter_mut().for_each(|at| *at -= by);
        for item in &mut self.items {
            if let Some(due) = &mut item.due {
                *due -= by;
                item.since -= by;
            }
        }
    }

    /// When each unsettled message began to wait.
    pub fn waiting(&self) -> impl Iterator<Item = Timestamp> {
        self.items.iter().filter(|item| item.due.is_some()).map(|item| item.since)
    }

    pub fn failed(&self) -> usize {
        self.items.iter().filter(|item| item.has_failed()).count()
    }
}

impl Item {
    fn new(to: Destination, note: Option<Note>, now: Timestamp) -> Self {
        let kind = note.as_ref().map(|note| note.kind);
        Self {
            receipt: Receipt {
                to,
                note: kind,
                state: Delivery::Waiting,
                detail: String::new(),
                attempts: 0,
                at: now,
            },
            note,
            posted: None,
            since: now,
            sending: false,
            uncertain: false,
            due: Some(now),
            stale: false,
        }
    }

    fn wait_again(&mut self, now: Timestamp) {
        self.due = Some(now.max(self.receipt.at.min(now) + UPDATE_GAP));
        self.since = now;
        self.receipt.state = Delivery::Waiting;
        self.receipt.detail.clear();
        self.receipt.attempts = 0;
    }

    fn land(&mut self, sent: Sent) {
        (self.receipt.state, self.receipt.detail) = match sent.check {
            Check::Confirmed => (Delivery::Confirmed, String::new()),
            Check::Mismatch(detail) => (Delivery::Mismatch, detail),
            Check::Unverified(detail) => (Delivery::Unverified, detail),
        };
        self.posted = sent.posted;
        self.uncertain = false;
        self.due = None;
    }

    fn fail(&mut self, error: &SendError, now: Timestamp) {
        let waited = now.duration_since(self.since);
        let backoff = SignedDuration::from_secs(1 << self.receipt.attempts.min(10)) / 2;
        let overdue = |failed| if failed { Delivery::Failed } else { Delivery::Waiting };
        let (state, wait) = match error {
            SendError::Refused(_) => (Delivery::Refused, None),
            SendError::Rejected(_) => (Delivery::Failed, Some(backoff * 30)),
            SendError::Unavailable { retry_after: Some(wait), .. } => (
                overdue(waited >= FAILED_AFTER.1),
                Some((*wait).try_into().unwrap_or(MAX_BACKOFF).max(backoff)),
            ),
            SendError::Unavailable { .. } | SendError::Uncertain(_) => {
                (overdue(self.receipt.attempts >= FAILED_AFTER.0 || waited >= FAILED_AFTER.1), Some(backoff))
            }
        };
        self.receipt.state = state;
        self.receipt.detail = error.to_string();
        self.uncertain |= matches!(error, SendError::Uncertain(_));
        let is_too_old = self.receipt.attempts >= GIVE_UP_AFTER.0 && waited >= GIVE_UP_AFTER.1;
        self.due = wait.filter(|_| !is_too_old).map(|wait| now + wait.min(MAX_BACKOFF));
    }

    fn has_failed(&self) -> bool {
        matches!(self.receipt.state, Delivery::Failed | Delivery::Refused | Delivery::Mismatch)
    }
}
