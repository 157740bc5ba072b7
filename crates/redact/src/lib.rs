//! Turns secrets and personal data into stable, keyed placeholders such as `[personal:email:kqzvbmwxra]`.
//! What merely could be a secret goes too, as `[hidden:…]`.
//!
//! Invariant: equal values get equal placeholders under one key, so counts and joins survive; nothing can
//! be read back from a placeholder without having seen its value; redacting twice changes nothing.

mod find;
mod keys;
mod promql;
mod records;
mod words;

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use foldhash::HashMap;
use hmac::{Hmac, KeyInit, Mac};
use inquest_core::Cell;
use regex::{Captures, Regex};
use sha2::Sha256;

use crate::find::{Content, Finding};

/// 47 bits: a million distinct values are unlikely to share one. Letters, so that no digit looks like a figure.
const TAG_LETTERS: usize = 10;
/// The patterns of a placeholder's two halves.
const LABEL: &str = r"\[(?:secret|personal|hidden):[a-z_]{1,16}";
const TAG: &str = ":[a-z]{10}";
/// Hiding one value can lay bare the edge of the next. Text that keeps doing so is hidden whole.
const MAX_PASSES: usize = 8;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"{LABEL}{TAG}\]")).expect("the pattern is fixed"));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Secret(&'static str),
    Personal(&'static str),
    /// Hidden as a precaution. It is no sign that a service logs a secret.
    Hidden(&'static str),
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
const ADDRESS: Kind = Kind::Personal("address");
const VALUE: Kind = Kind::Hidden("value");
const RANDOM: Kind = Kind::Hidden("random");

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
        self.changed(text, Content::Unknown).unwrap_or_else(|| text.to_owned())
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
    fn changed(&self, original: &str, content: Content) -> Option<String> {
        let mut text = Cow::Borrowed(original);
        for _ in 0..MAX_PASSES {
            let findings = find::findings(&text, content);
            if findings.is_empty() {
                return if let Cow::Owned(text) = text { Some(text) } else { None };
            }
            text = Cow::Owned(self.hide(&text, findings));
        }
        Some(self.placeholder(VALUE, original.into()))
    }

    fn hide(&self, text: &str, findings: Vec<Finding>) -> String {
        let mut hidden = String::with_capacity(text.len());
        let mut done = 0;
        for (range, kind) in findings {
            hidden.push_str(&text[done..range.start]);
            done = range.end;
            hidden.push_str(&self.placeholder(kind, text[range].into()));
        }
        hidden.push_str(&text[done..]);
        hidden
    }

    fn placeholder(&self, kind: Kind, value: Cell) -> String {
        let digest = self.mac.clone().chain_update(value.to_string()).finalize().into_bytes();
        let tag: String = digest.iter().take(TAG_LETTERS).map(|byte| char::from(b'a' + byte % 26)).collect();
        let placeholder = match kind {
            Kind::Secret(name) => format!("[secret:{name}:{tag}]"),
            Kind::Personal(name) => format!("[personal:{name}:{tag}]"),
            Kind::Hidden(name) => format!("[hidden:{name}:{tag}]"),
        };
        if let Some(originals) = &self.originals {
            originals.lock().unwrap_or_else(PoisonError::into_inner).insert(placeholder.clone(), value);
        }
        placeholder
    }
}

/// Every match of our patterns begins and ends beside ASCII, so always between characters.
fn pattern(text: &str) -> regex::bytes::Regex {
    regex::bytes::RegexBuilder::new(text).unicode(false).build().expect("the pattern is fixed")
}

fn is_placeholder(text: &str) -> bool {
    PLACEHOLDER.find(text).is_some_and(|found| found.len() == text.len())
}
