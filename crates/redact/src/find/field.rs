//! A sensitive key in text, and where its value is, however the two are joined.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{
    head, last_key,
    value::{self, Form},
};
use crate::{
    ADDRESS, EMAIL, Kind, PASSWORD, PHONE, TOKEN,
    keys::{self, Meaning},
    pattern, words,
};

/// A field is judged by its start, so that text full of keys takes linear time.
pub const JUDGED_BYTES: usize = 256;

/// What stands between a key and its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Assignment,
    Element,
    /// A colon, or the space after an option. A sentence may go on instead: `refreshing token: timeout`.
    Colon,
    /// A space, a few words or a comma. Mostly, no value follows.
    Mention,
}

/// The first that matches counts. `QUOTE` stands for the end of a key that may be quoted.
const LINKS: &[(Link, &str)] = &[
    // `{"name": "DB_PASSWORD", "value": …}`, `<add key="Password" value=…`
    (
        Link::Assignment,
        r#"QUOTE(?: \w+="[\w -]*")*?(?:[,;\s]|\\n)+\\*["']?(?i:value)QUOTE ?[:=] *(?:\{\s*"stringValue": ?)?"#,
    ),
    // A part of a multipart form, and PHP's serialized arrays.
    (Link::Assignment, r#"\\*"(?:\r\n\r\n|\\r\\n\\r\\n|;s:\d+:)"#),
    (Link::Element, r"</\w+>\s*<(?:value|string)>"),
    (Link::Mention, r"QUOTE *[=!]==? +"),
    (Link::Assignment, r"QUOTE(?: *(?:=>|:=|!=|==|->| =) *|=|%3[Dd]|\\u003[Dd])"),
    // YAML may put the value on the next line.
    (Link::Colon, r"QUOTE ?(?::|%3[Aa])(?:(?: *[|>]-?)?(?:\r?\n|\\n) )?[ \t]*"),
    (Link::Colon, r" for (?:user )?[!-~]+: +"),
    (Link::Element, r"QUOTE(?: [\w:]+=[^<>]*)?(?:>|&gt;|\\u003[Ee])\s*(?:<!\[CDATA\[)?"),
    (
        Link::Mention,
        r"QUOTE(?: for (?:user )?[!-~]+ is)?(?: (?:is|was|to|of|set|now|provided|value|used):?)*,?[ \t]+",
    ),
    (Link::Mention, r#"\(|\\*["'],"#),
];

static PATTERNS: LazyLock<Vec<(Link, Regex)>> = LazyLock::new(|| {
    let quote = r#"(?:\\*["'`]{1,2}|">>|%22|&quot;|\\u0022)?(?::protected|:"[\w\\]+":private)?(?:\]|%5D)?"#;
    LINKS
        .iter()
        .map(|(link, text)| (*link, pattern(&format!("^(?:{})", text.replace("QUOTE", quote)))))
        .collect()
});

pub struct Field<'a> {
    pub before: &'a str,
    pub key: &'a str,
    pub meaning: Meaning,
    pub link: Link,
    /// The text of the link.
    pub joint: &'a str,
    /// From the start of the value.
    pub rest: &'a str,
}

impl<'a> Field<'a> {
    pub fn new(before: &'a str, key: &'a str, after: &'a str) -> Option<Self> {
        let meaning = match keys::meaning(key)? {
            // An address is known by its shape, and `email:8080` is a service and its port.
            Meaning::Holds(EMAIL) => return None,
            // `API key: …`, `cache key: …`
            Meaning::MayHold if key.eq_ignore_ascii_case("key") && before.ends_with(' ') => {
                keys::meaning(&format!("{} key", last_key(before)))?
            }
            meaning => meaning,
        };
        let near = head(after, JUDGED_BYTES).as_bytes();
        let (link, end) =
            PATTERNS.iter().find_map(|(link, pattern)| Some((*link, pattern.find(near)?.end())))?;
        let (joint, rest) = after.split_at(end);
        let is_option =
            key.starts_with('-') && !joint.contains(char::is_alphabetic) && !rest.starts_with('-');
        let is_variable = || !words::is_word(key) && ["ENV", "setenv", "set"].contains(&last_key(before));
        let is_call = joint == "(" && rest.starts_with(['"', '\'']);
        let (link, rest) = match link {
            Link::Mention if is_option || is_variable() => (Link::Colon, rest),
            // In `BasicAuth("ann", "…")`, any of the arguments may be the secret.
            Link::Mention if is_call && meaning == Meaning::MayHold => (Link::Assignment, after),
            // In `password= user=ann` there is none.
            Link::Assignment if !value::begins_field(rest.trim_start()) => {
                (link, rest.trim_start_matches(' '))
            }
            _ => (link, rest),
        };
        Some(Self { before, key, meaning, link, joint, rest })
    }

    /// The value, as far as the first `bytes` after the link show it.
    pub fn value(&self, bytes: usize) -> (&'a str, Form) {
        let text = head(self.rest, bytes);
        if self.link == Link::Element {
            return (value::element(text), Form::Quoted);
        }
        let (word, form) = value::read(text);
        if form != Form::Bare || self.link == Link::Mention || text.starts_with('[') {
            return (word, form);
        }
        let is_yaml = self.joint.contains('\n')
            || self.before.ends_with(' ') && self.before.trim_end_matches(' ').ends_with('\n');
        let is_connection_string = self.before.ends_with(';') && head(text, JUDGED_BYTES).contains(';');
        let phrase = match self.meaning {
            Meaning::Holds(TOKEN) => return (value::header(text), form),
            Meaning::Holds(PHONE) => {
                value::phrase(text, |next| next.is_alphabetic() || ",;&']}".contains(next))
            }
            Meaning::Holds(ADDRESS) => value::phrase(text, |next| ",;&')]}".contains(next)),
            Meaning::Holds(PASSWORD) if is_connection_string => value::phrase(text, |next| next == ';'),
            Meaning::Holds(Kind::Secret(_)) if is_yaml => value::phrase(text, |_| false),
            Meaning::Holds(_) | Meaning::MayHold => word,
        };
        (if phrase.len() > word.len() { phrase } else { word }, form)
    }

    /// Whether the key could be a word of a sentence or a path, rather than a name in code or configuration.
    pub fn has_plain_key(&self) -> bool {
        let is_header = ["authorization", "cookie"].iter().any(|name| name.eq_ignore_ascii_case(self.key));
        let is_quoted = self.before.ends_with(['"', '\'']);
        self.before.ends_with('/') || words::is_word(self.key) && !is_header && !is_quoted
    }
}
