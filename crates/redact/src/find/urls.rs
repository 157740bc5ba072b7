//! The parts of a URL that can carry a credential: user info, tokens in the path, and query values.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Finding, last_key, range_of};
use crate::{
    Kind, PASSWORD, RANDOM, keys, pattern,
    words::{self, WordList},
};

const USER: Kind = Kind::Hidden("user");
const QUERY: Kind = Kind::Hidden("query");

pub const ADDRESS_HINT: &str = r":\\?/\\?/|(?:^|GET |POST |PUT |PATCH |DELETE |HEAD )/";
pub const QUERY_HINT: &str = r"(?:[?&#]|\\u0026|&amp;)[\w.%\[\]$-]+=";

/// Shorter than a token on its own must be, since most of what is in a path is words and numbers.
const MIN_PATH_TOKEN: usize = 12;
/// After a host or a part of the path with one of these, even an id is likely to grant access.
static GRANTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)hook|token|keys?\b|secret|reset|invit|verif|confirm|activat|magic|\bping\b|session|share\b")
});
/// Parameters that set how something is fetched, and often explain why it was not.
static SETTINGS: WordList = WordList::new(
    "sslmode ssl tls timeout charset encoding format version region database db schema \
    service environment env lang locale currency sort method action type mode source set",
);

pub fn addresses(text: &str, found: &mut Vec<Finding>) {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r#"(?:{ADDRESS_HINT})[^\s"<>`]*"#)));
    for address in ADDRESS.find_iter(text.as_bytes()) {
        let whole = &text[address.range()];
        let Some(address) = whole.strip_prefix(':') else {
            path(text, "", whole, found);
            continue;
        };
        let is_web = last_key(&text[..range_of(text, whole).start]).starts_with("http");
        // Several may be listed with only a comma between them.
        for address in address.trim_start_matches(['\\', '/']).split("://") {
            let rest = user_info(text, address, is_web, found);
            let (host, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            path(text, host, rest, found);
        }
    }
}

/// Gives the rest of the address. A password may hold `/`, `?` and `@` that no one has escaped.
fn user_info<'a>(text: &str, address: &'a str, is_web: bool, found: &mut Vec<Finding>) -> &'a str {
    static HOST_AND_PORT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[\w.-]+:\d+[/?;,']|\[)"));
    let authority = address.split(['/', '?', '#']).next().unwrap_or(address);
    let query = address.split_once('?').filter(|(before, after)| before.contains('@') && after.contains('='));
    let reach = if authority.contains(':') { query.map_or(address, |(before, _)| before) } else { authority };
    // Not the `@` of `/@scope/package`.
    let mut candidates = reach.rmatch_indices('@').map(|(at, _)| &address[..at]);
    let Some(info) = candidates.find(|info| !(info.ends_with('/') && info.contains('@'))) else {
        return address;
    };
    if HOST_AND_PORT.is_match(info.as_bytes()) && (is_web || info.contains('=')) {
        return address;
    }
    let (user, password) = info.split_once(':').unwrap_or((info, ""));
    if !words::is_blank(password) {
        found.push((range_of(text, password), PASSWORD));
    }
    // Which account was refused explains an outage. With no password, the user is often the token.
    let is_account = !password.is_empty() && !words::could_be_secret(user) && user.len() < words::MIN_TOKEN;
    if !is_account && user != "git" {
        found.push((range_of(text, user), USER));
    }
    &address[info.len() + 1..]
}

fn path(text: &str, host: &str, path: &str, found: &mut Vec<Finding>) {
    let grants = |part: &str| GRANTING.is_match(part.as_bytes());
    let (mut is_granting, mut previous) = (grants(host), "");
    let path = path.split(['\'', ',', ';', ')']).next().unwrap_or(path);
    // A query or a fragment with no key is judged as one more part.
    let path =
        path.split_once(['?', '#']).filter(|(_, tail)| tail.contains('=')).map_or(path, |(path, _)| path);
    for part in path.split(['/', '?', '#']) {
        let part = part.trim_end_matches(['\\', '.', ':', ']']);
        let is_token = if is_granting {
            words::could_be_secret(part)
                || part.len() >= words::MIN_TOKEN && part.chars().all(char::is_alphanumeric)
        } else {
            part.len() >= MIN_PATH_TOKEN && words::is_generated(part) && !is_id(previous, part)
        };
        if is_token {
            found.push((range_of(text, part), RANDOM));
        }
        is_granting = is_granting || grants(part);
        previous = part;
    }
}

/// A UUID, a digest, or a hexadecimal member of a collection, as in `/commits/…`.
fn is_id(previous: &str, part: &str) -> bool {
    let name = part.split('.').next().unwrap_or(part);
    let is_member =
        previous.ends_with('s') || matches!(previous, "blob" | "tree") || keys::names_an_id(previous);
    words::is_uuid(name) || part.contains("sha256:") || is_member && words::is_hex(name)
}

pub fn queries(text: &str, found: &mut Vec<Finding>) {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r#"{QUERY_HINT}[^\s&"<>\\`]*"#)));
    for parameter in PARAMETER.find_iter(text.as_bytes()) {
        let Some((key, value)) = text[parameter.range()].split_once('=') else { continue };
        let value = value.trim_end_matches([',', ';', ':', '.', ')', ']', '}', '\'']);
        if !is_harmless(key, value) {
            found.push((range_of(text, value), QUERY));
        }
    }
}

/// Sensitive keys are found on their own, so `session_id` need not be told from `order_id` here.
fn is_harmless(key: &str, value: &str) -> bool {
    let last_word = words::split(key).last().unwrap_or_default();
    let is_plain = || !words::could_be_secret(value) && !value.contains(['%', '=']);
    words::is_blank(value)
        || words::is_small_number(value)
        || ["id", "ids", "uid"].iter().any(|id| id.eq_ignore_ascii_case(last_word))
        || (SETTINGS.has(last_word) || keys::names_an_id(key) && last_word != "name") && is_plain()
}
