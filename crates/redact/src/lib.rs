//! Turns secrets and personal data into stable, keyed placeholders such as `[personal:email:kqzvbmwxra]`.
//!
//! Invariant: equal values get equal placeholders under one key, so counts and joins survive; nothing can
//! be read back from a placeholder without having seen its value; redacting twice changes nothing.

mod assignments;
mod keys;
mod records;
mod shapes;

use std::{
    borrow::Cow,
    fmt,
    ops::Range,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use foldhash::HashMap;
use hmac::{Hmac, KeyInit, Mac};
use inquest_core::Cell;
use regex::{Captures, Regex};
use sha2::Sha256;

/// 47 bits: a million distinct values are unlikely to share one. Letters, so that no digit looks like a figure.
const TAG_LETTERS: usize = 10;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"\[(?:secret|personal):[a-z_]{{1,16}}:[a-z]{{{TAG_LETTERS}}}\]"))
        .expect("the pattern is fixed")
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Secret(&'static str),
    Personal(&'static str),
}

const PASSWORD: Kind = Kind::Secret("password");
const TOKEN: Kind = Kind::Secret("token");
const KEY: Kind = Kind::Secret("key");
const CARD: Kind = Kind::Personal("card");
const CARD_CODE: Kind = Kind::Personal("card_code");
const EMAIL: Kind = Kind::Personal("email");
const ACCOUNT: Kind = Kind::Personal("account");
const NATIONAL_ID: Kind = Kind::Personal("national_id");
const PHONE: Kind = Kind::Personal("phone");

/// A stretch of text to hide.
type Finding = (Range<usize>, Kind);

#[derive(Clone)]
pub struct Redactor {
    mac: Hmac<Sha256>,
    /// What each placeholder stands for, where someone asked to remember.
    originals: Option<Arc<Mutex<HashMap<String, Cell>>>>,
}

impl fmt::Debug for Redactor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Redactor").finish_non_exhaustive()
    }
}

impl Redactor {
    /// The key must be random and private: with it, a card's code can be guessed from its placeholder.
    pub fn new(key: impl AsRef<[u8]>) -> Self {
        let mac = Hmac::new_from_slice(key.as_ref()).expect("HMAC takes a key of any length");
        Self { mac, originals: None }
    }

    /// The same placeholders, from a redactor that can [`restore`](Self::restore) those it hands out.
    pub fn remembering(&self) -> Self {
        Self { mac: self.mac.clone(), originals: Some(Arc::default()) }
    }

    pub fn text(&self, text: &str) -> String {
        self.changed(text).unwrap_or_else(|| text.to_owned())
    }

    /// Puts back the values that this redactor hid. Any other placeholder is returned as the error.
    pub fn restore(&self, text: &str) -> Result<Cell, String> {
        if let Some(whole) = self.original(text) {
            return Ok(whole);
        }
        let mut unknown = None;
        let restored = PLACEHOLDER.replace_all(text, |found: &Captures| {
            let original = self.original(&found[0]);
            if original.is_none() {
                unknown = Some(found[0].to_owned());
            }
            original.unwrap_or_default().to_string()
        });
        unknown.map_or_else(|| Ok(Cell::Text(restored.into_owned())), Err)
    }

    fn original(&self, placeholder: &str) -> Option<Cell> {
        self.originals.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner).get(placeholder).cloned()
    }

    /// The redacted text, or nothing if it is clean.
    fn changed(&self, text: &str) -> Option<String> {
        let mut text = Cow::Borrowed(text);
        // Hiding one value can lay bare the edge of the next.
        while let Some(hidden) = self.hide(&text, findings(&text)) {
            text = Cow::Owned(hidden);
        }
        if let Cow::Owned(text) = text { Some(text) } else { None }
    }

    fn hide(&self, text: &str, mut findings: Vec<Finding>) -> Option<String> {
        if findings.is_empty() {
            return None;
        }
        findings.sort_by_key(|(range, _)| range.start);
        findings.dedup_by(|(next, _), (kept, _)| {
            let overlaps = next.start < kept.end;
            // In `user:password@host.example`, the host is not part of an email address.
            if overlaps && !text[kept.end..].starts_with('@') {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        let mut hidden = String::with_capacity(text.len());
        let mut done = 0;
        for (range, kind) in findings {
            hidden.push_str(&text[done..range.start]);
            done = range.end;
            hidden.push_str(&self.placeholder(kind, text[range].into()));
        }
        hidden.push_str(&text[done..]);
        Some(hidden)
    }

    fn placeholder(&self, kind: Kind, value: Cell) -> String {
        let digest = self.mac.clone().chain_update(value.to_string()).finalize().into_bytes();
        let tag: String = digest.iter().take(TAG_LETTERS).map(|byte| char::from(b'a' + byte % 26)).collect();
        let placeholder = match kind {
            Kind::Secret(name) => format!("[secret:{name}:{tag}]"),
            Kind::Personal(name) => format!("[personal:{name}:{tag}]"),
        };
        if let Some(originals) = &self.originals {
            originals.lock().unwrap_or_else(PoisonError::into_inner).insert(placeholder.clone(), value);
        }
        placeholder
    }
}

/// Looks only between the placeholders that are already there.
fn findings(text: &str) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut start = 0;
    let end = text.len()..text.len();
    for placeholder in PLACEHOLDER.find_iter(text).map(|found| found.range()).chain([end]) {
        let part = &text[start..placeholder.start];
        let within = shapes::find(part).into_iter().chain(assignments::find(part));
        found.extend(within.map(|(range, kind)| (start + range.start..start + range.end, kind)));
        start = placeholder.end;
    }
    found
}

fn is_placeholder(text: &str) -> bool {
    PLACEHOLDER.find(text).is_some_and(|found| found.len() == text.len())
}
