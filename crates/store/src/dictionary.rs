//! Each distinct pair of a key and a value, stored once a segment and named by a number.

use std::{borrow::Cow, hash::BuildHasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use indexmap::IndexSet;
use inquest_core::{Signal, field};
use serde::{Deserialize, Serialize};

use crate::{
    memory,
    value::{Value, stable_hash},
};

pub type TermId = u32;
pub type KeyId = u32;

/// The part of a record that a term comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Part {
    Resource,
    /// Worked out from the resource.
    Service,
    Attribute,
    /// Starts an event. The event's attributes follow it.
    EventName,
    Event,
    /// The span that one of a span's links points to, as a [`SpanRef`](crate::value::SpanRef).
    Link,
    /// A span's or a metric's name, or a log's body.
    Name,
    Message,
    Unit,
    /// The library that recorded a metric. Two may each count under the same name.
    Scope,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Key<'a> {
    pub signal: Signal,
    pub part: Part,
    /// Empty unless the part holds attributes.
    pub name: Cow<'a, str>,
}

impl<'a> Key<'a> {
    pub fn new(signal: Signal, part: Part, name: &'a str) -> Self {
        Self { signal, part, name: name.into() }
    }

    pub fn borrowed(&self) -> Key<'_> {
        Key::new(self.signal, self.part, &self.name)
    }

    fn bytes(&self) -> usize {
        self.name.len() + 2 * size_of::<Self>()
    }

    pub fn is_of_resource(&self) -> bool {
        matches!(self.part, Part::Resource | Part::Service)
    }

    /// What a query calls it, if it is an attribute. `service.name` is shown as the service.
    pub fn field(&self) -> Option<String> {
        let prefix = match self.part {
            Part::Service => return Some(field::SERVICE.to_owned()),
            Part::Resource if self.name == "service.name" => return None,
            Part::Resource => field::RESOURCE,
            Part::Attribute => field::ATTRIBUTE,
            Part::Event => field::EVENT,
            Part::EventName | Part::Link | Part::Name | Part::Message | Part::Unit | Part::Scope => {
                return None;
            }
        };
        Some([prefix, &self.name].concat())
    }
}

#[derive(Clone, Copy)]
enum Stored {
    Null,
    Bool(bool),
    /// As bytes, which need no padding.
    Number([u8; 8]),
    Text(u32, u32),
}

#[derive(Clone, Default)]
pub struct Dictionary {
    keys: IndexSet<Key<'static>, RandomState>,
    term_keys: Vec<KeyId>,
    term_values: Vec<Stored>,
    text: String,
    /// Terms with their hashes. Only an open segment needs it.
    index: HashTable<(TermId, u32)>,
    key_bytes: usize,
}

/// The lengths of a dictionary's lists at one moment.
pub struct Mark {
    keys: usize,
    terms: usize,
    text: usize,
}

fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Dictionary {
    /// Only an open segment can be searched.
    pub fn term(&self, key: &Key<'_>, value: Value<'_>) -> Option<TermId> {
        self.search(key, value).ok()
    }

    /// Gives the term, or else its hash.
    #[inline(always)]
    fn search(&self, key: &Key<'_>, value: Value<'_>) -> Result<TermId, u32> {
        let hash = self.keys.hasher().hash_one((Value::Text(&key.name), key.part as u8, value)) as u32;
        let same = |&(term, its_hash): &(TermId, u32)| {
            let its = self.key(term);
            // Comparing two empty strings is slow, since memcmp is handed addresses that are not mapped.
            let same_name = its.name.len() == key.name.len() && (key.name.is_empty() || its.name == key.name);
            its_hash == hash
                && (its.signal, its.part) == (key.signal, key.part)
                && same_name
                && self.value(term) == value
        };
        self.index.find(spread(hash), same).map(|(term, _)| *term).ok_or(hash)
    }

    pub fn intern(&mut self, key: Key<'_>, value: Value<'_>) -> TermId {
        let hash = match self.search(&key, value) {
            Ok(term) => return term,
            Err(hash) => hash,
        };
        let term = self.term_keys.len() as TermId;
        let key = self.key_id(&key).unwrap_or_else(|| {
            self.key_bytes += key.bytes();
            self.keys.insert_full(Key { name: key.name.into_owned().into(), ..key }).0 as KeyId
        });
        self.term_keys.push(key);
        self.term_values.push(match value {
            Value::Null => Stored::Null,
            Value::Bool(value) => Stored::Bool(value),
            Value::Number(number) => Stored::Number(number.to_le_bytes()),
            Value::Text(_) | Value::Time(_) | Value::TraceId(_) | Value::SpanId(_) => {
                let start = self.text.len() as u32;
                self.text.push_str(&value.text());
                Stored::Text(start, self.text.len() as u32)
            }
        });
        self.index.insert_unique(spread(hash), (term, hash), |&(_, hash)| spread(hash));
        term
    }

    pub fn key_id(&self, key: &Key<'_>) -> Option<KeyId> {
        let keys: &IndexSet<Key<'_>, RandomState> = &self.keys;
        keys.get_index_of(key).map(|id| id as KeyId)
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key<'static>> {
        self.keys.iter()
    }

    /// Every term's key, by [`TermId`].
    pub fn term_keys(&self) -> &[KeyId] {
        &self.term_keys
    }

    pub fn key(&self, term: TermId) -> &Key<'static> {
        &self.keys[self.term_keys[term as usize] as usize]
    }

    pub fn value(&self, term: TermId) -> Value<'_> {
        match self.term_values[term as usize] {
            Stored::Null => Value::Null,
            Stored::Bool(value) => Value::Bool(value),
            Stored::Number(bytes) => Value::Number(f64::from_le_bytes(bytes)),
            Stored::Text(start, end) => Value::Text(&self.text[start as usize..end as usize]),
        }
    }

    /// The value that these terms give a key.
    pub fn find(&self, terms: &[TermId], key: Option<KeyId>) -> Value<'_> {
        let term = key.and_then(|key| terms.iter().find(|term| self.term_keys[**term as usize] == key));
        term.map_or(Value::Null, |term| self.value(*term))
    }

    /// The value that these terms give a part with no keys of its own, such as the name.
    pub fn part(&self, terms: &[TermId], part: Part) -> Value<'_> {
        terms.iter().find(|term| self.key(**term).part == part).map_or(Value::Null, |term| self.value(*term))
    }

    /// Names a set of terms alike in every segment, whatever their order.
    pub fn fingerprint(&self, terms: impl IntoIterator<Item = TermId>) -> u64 {
        terms
            .into_iter()
            .map(|term| stable_hash((self.key(term), self.value(term))))
            .fold(0, u64::wrapping_add)
    }

    pub fn bytes(&self) -> usize {
        let terms = size_of_val(&self.term_keys[..]) + size_of_val(&self.term_values[..]);
        self.key_bytes + terms + self.text.len() + self.index.allocation_size()
    }

    pub fn mark(&self) -> Mark {
        Mark { keys: self.keys.len(), terms: self.term_keys.len(), text: self.text.len() }
    }

    pub fn roll_back(&mut self, mark: &Mark) {
        if self.term_keys.len() == mark.terms {
            return;
        }
        self.key_bytes -= self.keys.drain(mark.keys..).map(|key| key.bytes()).sum::<usize>();
        self.term_keys.truncate(mark.terms);
        self.term_values.truncate(mark.terms);
        self.text.truncate(mark.text);
        self.index.retain(|(term, _)| (*term as usize) < mark.terms);
        self.index.shrink_to_fit(|&(_, hash)| spread(hash));
    }

    pub fn map_lists(&mut self) {
        memory::map(&mut self.term_keys);
        memory::map(&mut self.term_values);
        memory::map_text(&mut self.text);
    }

    pub fn seal(&mut self) {
        self.index = HashTable::new();
        self.shrink_to_fit();
    }

    pub fn shrink_to_fit(&mut self) {
        self.keys.shrink_to_fit();
        self.term_keys.shrink_to_fit();
        self.term_values.shrink_to_fit();
        self.text.shrink_to_fit();
    }
}
