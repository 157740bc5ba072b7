//! The values in SQL statements, and those that databases and drivers repeat in their errors.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Finding, last_key, range_of, value};
use crate::{
    Kind, keys, pattern,
    words::{self, WordList},
};

const LITERAL: Kind = Kind::Hidden("sql");

/// In lower case it takes more words to tell a statement from a sentence.
pub const STATEMENT: &str = concat!(
    r"\b(?:SELECT|INSERT|UPDATE|UPSERT|MERGE|WHERE|VALUES|CALL|EXEC|EXECUTE|GRANT|CREATE|ALTER|SET)\s",
    r"|\b(?i:(?:insert|replace) into |update \S+ set |(?:create|alter) (?:user|role|login) |identified (?:by|with) ",
    r"|where \S+ ?(?:=|<|>|i?like |in ?\()|select (?:'|\w+\()|values ?\()"
);
pub const ECHO_HINT: &str =
    r"\)=\(|row contains|Duplicate entry|key value is|near '|(?i:param(?:eter)?s?(?::| \[| \())";

const ECHOES: [&str; 6] = [
    // PostgreSQL and SQL Server.
    r"(?m)(?:\)=|row contains |key value is )\((.*?)\)(?:[ .]|$)",
    // MySQL. A syntax error quotes the rest of the statement.
    r"Duplicate entry '(.*?)' for key",
    r"near '(.*'.*)' at line",
    // SQLAlchemy, MyBatis, PostgreSQL's log and Hibernate.
    r"\[parameters: (.*)\]",
    r"(?:==> Parameters|DETAIL: +[Pp]arameters): (.+)",
    r"binding parameter .*?- \[(.*)\]",
];

/// A literal follows one of these. After other words, quotes hold a name: `Table 'orders' doesn't exist`.
static KEYWORDS: WordList =
    WordList::new("select like ilike by as password then else when and between values regexp");
/// Shorter numbers are limits, states and amounts.
const MIN_SECRET_DIGITS: usize = 6;

pub fn literals(text: &str, found: &mut Vec<Finding>) {
    static START: LazyLock<Regex> = LazyLock::new(|| pattern(STATEMENT));
    let mut done = 0;
    while let Some(start) = START.find_at(text.as_bytes(), done) {
        // A statement in quotes ends with them, as in a log's field or a stack trace's line of code.
        let is_quoted = text[done..start.start()].ends_with('"') && !text[..start.start()].ends_with("\\\"");
        let quoted = is_quoted.then(|| value::quoted(&text[start.start() - 1..])).flatten();
        done = quoted.map_or(text.len(), |(statement, _)| range_of(text, statement).end.max(start.end()));
        statement(&text[..done], start.start(), found);
    }
}

fn statement(text: &str, start: usize, found: &mut Vec<Finding>) {
    static NEXT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[()]|\$\$|\\*["']|\b\d+\b|\b(?i:values)\b"#));
    let (mut done, mut depth, mut has_rows) = (start, 0u32, false);
    while let Some(next) = NEXT.find_at(text.as_bytes(), done) {
        let (before, rest) = text.split_at(next.start());
        done = next.end();
        match &text[next.range()] {
            "(" => depth += 1,
            ")" => depth = depth.saturating_sub(1),
            word if word.eq_ignore_ascii_case("values") => has_rows = true,
            opening if expects_value(before, depth) => {
                let Some(literal) = literal(before, opening, rest, has_rows && depth > 0) else { continue };
                let range = range_of(text, literal);
                // Past the closing quote, which is as long as the opening one.
                done = text.ceil_char_boundary(range.end + (range.start - next.start()));
                if !words::is_blank(literal) && !words::is_uuid(literal) {
                    found.push((range, LITERAL));
                }
            }
            _ => {}
        }
    }
}

/// `rest` begins with `opening`, which is a quote or a number.
fn literal<'a>(before: &str, opening: &'a str, rest: &'a str, is_in_row: bool) -> Option<&'a str> {
    if opening == "$$" {
        return rest[opening.len()..].split("$$").next();
    }
    // Only MySQL has strings in double quotes. Elsewhere they are names, or the fields of a log line.
    let is_double = opening.ends_with('"');
    if is_double && !is_in_row && !before.ends_with(" = ") {
        return None;
    }
    match value::quoted(rest) {
        Some((_, after)) if is_double && after.starts_with('.') => None,
        Some((string, _)) => Some(string),
        None => (opening.len() >= MIN_SECRET_DIGITS
            && before.ends_with([' ', ',', '('])
            && !keys::names_an_id(last_key(before)))
        .then_some(opening),
    }
}

fn expects_value(before: &str, depth: u32) -> bool {
    // The `N` of `N'…'`, and the like.
    let unprefixed =
        before.strip_suffix(['N', 'E', 'x', 'X', 'b']).filter(|rest| !rest.ends_with(char::is_alphanumeric));
    let before = unprefixed.unwrap_or(before).trim_end();
    match before.chars().next_back() {
        // The key of a JSON column.
        Some('>') if before.ends_with("->") || before.ends_with("->>") => false,
        Some('=' | '(' | '<' | '>' | '|' | '[') => true,
        Some(',') => depth > 0,
        Some(last) => last.is_alphabetic() && KEYWORDS.has(last_key(before)),
        None => false,
    }
}

pub fn echoed_values(text: &str, found: &mut Vec<Finding>) {
    static PATTERNS: LazyLock<[Regex; ECHOES.len()]> = LazyLock::new(|| ECHOES.map(pattern));
    for groups in PATTERNS.iter().flat_map(|pattern| pattern.captures_iter(text.as_bytes())) {
        let values = groups.get(1).map(|values| values.range());
        found.extend(
            values.filter(|range| !words::is_uuid(&text[range.clone()])).map(|range| (range, LITERAL)),
        );
    }
}
