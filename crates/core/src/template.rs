//! A sentence that code wrote: fixed words, and typed slots that the auditor fills again from the evidence.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Formula, Period};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Template {
    /// The fixed words, with [`Template::SLOT`] for each slot. No text from telemetry is ever part of it.
    pub pattern: String,
    pub slots: Vec<Slot>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Slot {
    /// A number, and the period that the sentence gives it to.
    Figure { formula: Formula, period: Option<Period> },
    /// An entity's name, or a word from the catalog.
    Name(String),
    /// Text from telemetry, between backticks.
    Quote(String),
    /// A time of day.
    Clock(Timestamp),
    /// A day and a time.
    Date(Timestamp),
}

impl Template {
    pub const SLOT: &str = "{}";

    /// The pattern with these texts in its slots. Nothing if their numbers differ.
    pub fn fill(pattern: &str, texts: &[impl AsRef<str>]) -> Option<String> {
        let mut words = pattern.split(Self::SLOT);
        let mut filled = words.next()?.to_owned();
        for text in texts {
            filled += text.as_ref();
            filled += words.next()?;
        }
        words.next().is_none().then_some(filled)
    }

    /// The text of each name and quote.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.slots.iter().filter_map(|slot| match slot {
            Slot::Name(text) | Slot::Quote(text) => Some(text.as_str()),
            Slot::Figure { .. } | Slot::Clock(_) | Slot::Date(_) => None,
        })
    }
}
