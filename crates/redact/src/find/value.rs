//! How far a value reaches, in the notations of logs, shells and programming languages. In doubt, further.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{MAX_KEY_BYTES, head, is_key_byte};
use crate::{
    pattern,
    words::{self, WordList},
};

const QUOTES: [&str; 7] = ["\"", "'", "`", "%22", "%27", "&quot;", "u0022"];
/// How far to look for a closing bracket or tag. Servers refuse longer headers.
const MAX_REACH_BYTES: usize = 8 << 10;

/// `Some(`, `Optional[`, `[]string{`, `Secret { `, and then what may precede a quote, as in `b'…'`.
static WRAPPERS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^(?:(?:[A-Z][a-zA-Z]* \{|(?:\[\])?[A-Za-z_.:&<>]*[(\[{])\s*)*(?:[bBuUrRfNEL@~]|rb|br)?"#)
});

/// A type before a string: `new String(`, `str = `, PHP's `string(8) ` and `s:8:`, and Erlang's `<<`.
static TYPE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:new |[A-Za-z&<>]+ = |string\(\d+\) |s:\d+:|<<)"));

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Bare,
    Quoted,
    /// Several values in brackets, which need not all be secret.
    Group,
}

/// The value at the start of `text`, without its quotes.
pub fn read(text: &str) -> (&str, Form) {
    let typed = TYPE.find(text.as_bytes()).map(|prefix| wrapped(&text[prefix.end()..]));
    typed.filter(|(_, form)| *form != Form::Bare).unwrap_or_else(|| wrapped(text))
}

fn wrapped(text: &str) -> (&str, Form) {
    let wrappers = &text[..WRAPPERS.find(text.as_bytes()).map_or(0, |found| found.end())];
    let opening = wrappers.find(['(', '[', '{']).filter(|_| !text.starts_with("{{"));
    if let Some((value, rest)) = quoted(&text[wrappers.len()..])
        && (opening.is_none() || rest.trim_start().starts_with([')', ']', '}']))
    {
        return (value, Form::Quoted);
    }
    let Some(end) = opening.and_then(|_| group_end(head(text, MAX_REACH_BYTES))) else {
        return (bare(text), Form::Bare);
    };
    let (group, more) = (&text[..end], bare(&text[end..]));
    match group.strip_prefix('[').and_then(|inside| inside.strip_suffix(']')) {
        _ if more.starts_with(char::is_alphanumeric) => (&text[..end + more.len()], Form::Bare),
        Some(inside) if !inside.contains(['"', '\'']) => (inside, Form::Bare),
        _ => (group, if group.contains([',', ':', '=']) { Form::Group } else { Form::Bare }),
    }
}

/// What is between the quotes with which `text` begins, and what follows them.
pub fn quoted(text: &str) -> Option<(&str, &str)> {
    let unescaped = text.trim_start_matches('\\');
    let escapes = text.len() - unescaped.len();
    let quote = QUOTES.into_iter().find(|quote| unescaped.starts_with(quote))?;
    let inside = &unescaped[quote.len()..];
    for (at, _) in inside.match_indices(quote) {
        // Each level of escaping doubles the backslashes, so a quote within the value has more than its end.
        let backslashes = at - inside[..at].trim_end_matches('\\').len();
        let rest = &inside[at + quote.len()..];
        // SQL and CSV double a quote within a value.
        let is_doubled = rest.starts_with(quote) && rest[quote.len()..].starts_with(char::is_alphanumeric);
        if backslashes % (2 * escapes + 2) == escapes
            && !is_doubled
            && !rest.starts_with(char::is_alphanumeric)
        {
            return Some((&inside[..at - escapes], rest));
        }
    }
    Some((inside, ""))
}

fn group_end(text: &str) -> Option<usize> {
    let mut depth = 0;
    let closes = |(at, byte): &(usize, u8)| {
        depth += i32::from(b"([{".contains(byte)) - i32::from(b")]}".contains(byte));
        // The `[]` of `[]string{…}` closes nothing.
        depth == 0 && b")]}".contains(byte) && !(*at == 1 && text[2..].starts_with(char::is_alphabetic))
    };
    text.bytes().enumerate().find(closes).map(|(at, _)| at + 1)
}

/// A value with no quotes. Punctuation ends it only where something else plainly begins.
pub fn bare(text: &str) -> &str {
    let ends = |(at, byte): &(usize, u8)| {
        let rest = || &text[at + 1..];
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' => true,
            b'"' | b'\'' | b'`' => !rest().starts_with(char::is_alphanumeric),
            b'\\' => rest().starts_with(['"', '\'', 'n', 'r', 't']) || rest().starts_with("u0026"),
            b'&' | b';' | b',' => begins_field(rest().trim_start_matches("amp;")),
            b'<' => rest().starts_with('/'),
            _ => false,
        }
    };
    let end = text.bytes().enumerate().find(ends).map_or(text.len(), |(at, _)| at);
    text[..end].trim_end_matches([',', ';', ':', '.', ')', ']', '}', '>', '\\'])
}

/// Whether the text begins with `key=value`, `key:value` or a quote.
pub fn begins_field(text: &str) -> bool {
    let (key, rest) = text.split_at(text.bytes().take(MAX_KEY_BYTES).take_while(is_key_byte).count());
    if key.is_empty() {
        return rest.starts_with(['"', '\'', '\\', '{']);
    }
    // Base64 ends with `=` too.
    let has_value = rest
        .trim_start_matches('!')
        .strip_prefix(['=', ':', '~'])
        .is_some_and(|value| !value.is_empty() && !value.starts_with('='));
    has_value && !words::could_be_secret(key)
}

/// A value that may have spaces in it, up to the first of `ends` or the end of its line or string.
pub fn phrase(text: &str, ends: impl Fn(char) -> bool) -> &str {
    let end = text.find(|next| matches!(next, '"' | '\\' | '\r' | '\n') || ends(next));
    text[..end.unwrap_or(text.len())].trim_end()
}

/// The content of an XML element.
pub fn element(text: &str) -> &str {
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:<|&lt;|\\u003[Cc])\\?/|\]\]>"));
    let inside = match END.find(head(text, MAX_REACH_BYTES).as_bytes()) {
        Some(end) => text[..end.start()].trim_end(),
        // With no end tag it is rather a name for a value: `usage: login <password> now`.
        None => Some(bare(text)).filter(|word| words::could_be_secret(word)).unwrap_or(&text[..0]),
    };
    // Elements within it have keys of their own.
    if inside.starts_with('<') { &text[..0] } else { inside }
}

/// A header's value: a credential, perhaps after its scheme, or a list such as `a=1; b=2`.
pub fn header(text: &str) -> &str {
    static SCHEMES: WordList = WordList::new(
        "bearer basic token digest negotiate ntlm oauth apikey api-key key bot aws4-hmac-sha256",
    );
    static PARAMETERS: LazyLock<Regex> = LazyLock::new(|| {
        let parameter = r#"[\w.%-]+=(?:\\*"[^"\n]*"|[^\s"'\\,;]*)"#;
        pattern(&format!(r"^{parameter}(?:[;,] ?(?:{parameter}|Secure|HttpOnly))+"))
    });
    let first = wrapped(text).0;
    let second =
        text.get(first.len()..).and_then(|rest| rest.strip_prefix(' ')).map(bare).unwrap_or_default();
    let is_known = SCHEMES.has(first);
    if is_known && (words::is_failure(second) || SCHEMES.has(second)) {
        return &text[..0];
    }
    let could_be_scheme = first.starts_with(char::is_uppercase) && !words::could_be_secret(first);
    let has_scheme = !second.is_empty() && (is_known || could_be_scheme && words::could_be_secret(second));
    let (start, credential) = if has_scheme { (first.len() + 1, second) } else { (0, first) };
    let list =
        PARAMETERS.find(head(&text[start..], MAX_REACH_BYTES).as_bytes()).map_or(0, |found| found.end());
    &text[..start + credential.len().max(list)]
}
