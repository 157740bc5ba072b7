//! Splits a sentence into what can be checked (numbers, times, names) and the words between.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use crate::number::{Hedge, Number};

#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    /// In lowercase.
    Word(String),
    Service(String),
    /// Text between backticks, or a bare word that no dictionary holds: `1.4.2`, `p95`, `db.system`.
    Name(String),
    /// As `2026-01-02T03:04:05`, or its date or its clock alone; seconds may be left out.
    Time(String),
    Number(Number),
    Mark(char),
}

#[derive(Debug)]
pub struct Sentence {
    pub tokens: Vec<Token>,
}

/// Words that set what follows against what came before.
pub const CONTRASTS: &[&str] =
    &["against", "but", "compared", "instead", "not", "than", "versus", "vs", "where", "whereas", "while"];
/// Spelt-out numbers are held to the same check as digits. `one` is too often no number at all.
const SPELT: &[(&str, &str)] = &[
    ("zero", "0"),
    ("two", "2"),
    ("three", "3"),
    ("four", "4"),
    ("five", "5"),
    ("six", "6"),
    ("seven", "7"),
    ("eight", "8"),
    ("nine", "9"),
    ("ten", "10"),
    ("eleven", "11"),
    ("twelve", "12"),
    ("twice", "2×"),
    ("half", "50%"),
];
/// Quantities that are not parsed, and so must not pass as prose.
#[rustfmt::skip]
const VAGUE: &[&str] = &[
    "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty", "thirty",
    "forty", "fifty", "sixty", "seventy", "eighty", "ninety", "dozen", "hundred", "thousand", "million",
    "billion",
];
/// A word that ends so is meant as a service, though the telemetry may have none of that name.
const SERVICE_ENDINGS: &[&str] = &["service", "-svc", "-api", "-db"];
const NOT_NAMES: &[&str] = &["e.g", "i.e", "k8s", "microservice", "n+1", "per-service"];

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let clock = r"([0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?)(?:\.[0-9]+)?(?:Z| ?UTC)?";
    Regex::new(&format!(r"^(?:([0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}})(?:[T ]{clock})?|{clock})"))
        .expect("the pattern is fixed")
});

impl Sentence {
    pub fn read(text: &str, services: &[String]) -> Self {
        let mut tokens = Vec::new();
        let mut rest = text.trim_start();
        while let Some((mut token, after)) = next_token(rest, services) {
            if let Token::Number(number) = &mut token {
                number.hedge = hedge(&tokens);
            }
            tokens.push(token);
            rest = after.trim_start();
        }
        Self { tokens }
    }

    pub fn word(&self, at: usize) -> &str {
        if let Some(Token::Word(word)) = self.tokens.get(at) { word } else { "" }
    }

    /// The word `back` places before `at`.
    pub fn word_before(&self, at: usize, back: usize) -> &str {
        at.checked_sub(back).map_or("", |at| self.word(at))
    }

    pub fn has_word(&self, words: &[&str]) -> bool {
        (0..self.tokens.len()).any(|at| words.contains(&self.word(at)))
    }

    pub fn numbers(&self) -> impl Iterator<Item = (usize, &Number)> {
        self.tokens.iter().enumerate().filter_map(|(at, token)| match token {
            Token::Number(number) => Some((at, number)),
            _ => None,
        })
    }

    pub fn names(&self, within: Range<usize>) -> impl Iterator<Item = &Token> {
        self.tokens[within].iter().filter(|token| matches!(token, Token::Service(_) | Token::Name(_)))
    }

    pub fn all_names(&self) -> impl Iterator<Item = &Token> {
        self.names(0..self.tokens.len())
    }

    /// Each starts with the mark or the conjunction that parts it from the one before.
    pub fn clauses(&self) -> Vec<Range<usize>> {
        let parts = |at: usize| match &self.tokens[at] {
            Token::Mark(mark) => ",;:()—.".contains(*mark),
            // `more than 40` and `between a and b` go on.
            Token::Word(word) if word == "than" => !matches!(self.tokens.get(at + 1), Some(Token::Number(_))),
            Token::Word(word) if word == "and" => self.word_before(at, 2) != "between",
            Token::Word(word) => CONTRASTS.contains(&word.as_str()),
            _ => false,
        };
        let mut starts: Vec<_> = (0..self.tokens.len()).filter(|&at| at == 0 || parts(at)).collect();
        starts.push(self.tokens.len());
        starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }
}

impl Token {
    pub fn text(&self) -> &str {
        match self {
            Self::Word(text) | Self::Service(text) | Self::Name(text) | Self::Time(text) => text,
            Self::Number(number) => &number.text,
            Self::Mark(_) => "",
        }
    }
}

fn next_token<'a>(text: &'a str, services: &[String]) -> Option<(Token, &'a str)> {
    let first = text.chars().next()?;
    if let Some((quoted, rest)) = text.strip_prefix('`').and_then(|inner| inner.split_once('`')) {
        let is_service = services.iter().any(|service| service == quoted);
        let quoted = quoted.to_owned();
        return Some((if is_service { Token::Service(quoted) } else { Token::Name(quoted) }, rest));
    }
    let starts = |service: &&String| {
        let split = text.split_at_checked(service.len());
        split.is_some_and(|(head, rest)| head.eq_ignore_ascii_case(service) && ends_word(rest))
    };
    let exact = |service: &&String| (service.len(), text.starts_with(service.as_str()));
    if let Some(service) = services.iter().filter(starts).max_by_key(exact) {
        return Some((Token::Service(service.clone()), &text[service.len()..]));
    }
    if first.is_ascii_digit()
        && let Some(found) = TIME.captures(text)
    {
        let date = found.get(1).map(|date| date.as_str().to_owned());
        let clock = found.get(2).or(found.get(3)).map(|clock| clock.as_str());
        let clock =
            clock.map(|clock| if clock.find(':') == Some(1) { format!("0{clock}") } else { clock.into() });
        let parts: Vec<_> = date.into_iter().chain(clock).collect();
        return Some((Token::Time(parts.join("T")), &text[found[0].len()..]));
    }
    if let Some(number) = Number::read(text) {
        let rest = &text[number.text.len()..];
        return Some((Token::Number(number), rest));
    }
    if !is_inner(first) {
        return Some((Token::Mark(first), &text[first.len_utf8()..]));
    }
    let end = text.char_indices().map(|(at, _)| at).find(|&at| ends_word(&text[at..]));
    let (word, rest) = text.split_at(end.unwrap_or(text.len()));
    let lower = word.to_lowercase();
    if let Some((_, digits)) = SPELT.iter().find(|(spelt, _)| *spelt == lower)
        && let Some(mut number) = Number::read(&format!("{digits}{rest}"))
    {
        let (unit, rest) = rest.split_at(number.text.len().saturating_sub(digits.len()));
        number.text = format!("{word}{unit}");
        return Some((Token::Number(number), rest));
    }
    let is_vague = VAGUE.contains(&lower.split('-').next().unwrap_or_default().trim_end_matches('s'));
    let is_name = word.contains(|letter: char| letter.is_numeric() || letter == '_' || letter == '.');
    let is_made_up =
        SERVICE_ENDINGS.iter().any(|ending| lower.len() > ending.len() && lower.ends_with(ending));
    let is_name = (is_name || is_vague || is_made_up) && !NOT_NAMES.contains(&lower.as_str());
    Some((if is_name { Token::Name(word.to_owned()) } else { Token::Word(lower) }, rest))
}

fn hedge(before: &[Token]) -> Hedge {
    let word = |back: usize| before.len().checked_sub(back).map_or("", |at| before[at].text());
    match (word(2), word(1), before.last()) {
        (_, "about" | "almost" | "approximately" | "around" | "nearly" | "roughly" | "some", _)
        | (_, _, Some(Token::Mark('~' | '≈'))) => Hedge::About,
        (_, "above" | "over", _)
        | ("more", "than", _)
        | ("at", "least", _)
        | (_, _, Some(Token::Mark('>' | '≥'))) => Hedge::Above,
        (_, "below" | "under", _)
        | ("less" | "fewer", "than", _)
        | ("at", "most", _)
        | (_, _, Some(Token::Mark('<' | '≤'))) => Hedge::Below,
        _ => Hedge::None,
    }
}

fn is_inner(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Whether a word ends where `rest` begins, so that `cart` is not found in `cart-db`, nor `1.4` in `1.4.2`.
pub fn ends_word(rest: &str) -> bool {
    is_edge(rest.chars())
}

fn is_edge(mut outward: impl Iterator<Item = char>) -> bool {
    match outward.next() {
        Some('-' | '.' | ':' | '+') => !outward.next().is_some_and(is_inner),
        next => !next.is_some_and(is_inner),
    }
}

/// Whether `name` is `label`, or whole words of it. A trailing `…` marks a name that was cut short.
pub fn quotes(name: &str, label: &str) -> bool {
    let plain = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ").replace('`', "'");
    let (whole, label) = (plain(name), plain(label));
    let name = whole.trim_end_matches('…');
    let is_cut = name.len() < whole.len();
    whole == label
        || !name.is_empty()
            && label.match_indices(name).any(|(at, _)| {
                is_edge(label[..at].chars().rev()) && (is_cut || ends_word(&label[at + name.len()..]))
            })
}
