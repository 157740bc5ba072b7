//! OTLP/JSON, read in place, in every spelling that protobuf's JSON mapping allows: numbers quoted or bare,
//! enums by name or number, `null` for an absent field, and ids in hex or base64.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::wire::{CUT_JSON, Layout, MAX_DEPTH, MESSAGE_BYTES, Malformed, NUMBER_BYTES, Result, Wire};

pub struct Json<'a> {
    text: &'a str,
    at: usize,
    depth: u32,
    room: usize,
}

impl<'a> Json<'a> {
    pub fn new(bytes: &'a [u8], room: usize) -> Result<Self> {
        let text = str::from_utf8(bytes).map_err(|error| Malformed {
            at: error.valid_up_to(),
            what: if error.error_len().is_some() { "the text is not UTF-8" } else { CUT_JSON },
        })?;
        Ok(Self { text, at: text.len() - text.trim_start_matches('\u{feff}').len(), depth: 0, room })
    }

    #[cold]
    pub fn fail<T>(&self, what: &'static str) -> Result<T> {
        let end = self.text.trim_ascii_end().len();
        Err(if self.at < end {
            Malformed { at: self.at, what }
        } else {
            Malformed { at: end, what: CUT_JSON }
        })
    }

    /// The next byte that is not white space.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.as_bytes().get(self.at)?;
            if byte > b' ' || !byte.is_ascii_whitespace() {
                return Some(byte);
            }
            self.at += 1;
        }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// Calls `each` before every item between two brackets.
    #[inline]
    fn items(&mut self, [open, close]: [u8; 2], mut each: impl FnMut(&mut Self) -> Result) -> Result {
        if !self.eat(open) {
            return self.fail(if open == b'{' { "expected a JSON object" } else { "expected a JSON array" });
        }
        if self.depth == MAX_DEPTH {
            return self.fail("values are nested too deeply");
        }
        if self.eat(close) {
            return Ok(());
        }
        self.depth += 1;
        loop {
            each(self)?;
            if !self.eat(b',') {
                self.depth -= 1;
                return if self.eat(close) {
                    Ok(())
                } else {
                    self.fail("expected a comma or a closing bracket")
                };
            }
        }
    }

    /// A string as written, and whether it has escapes.
    #[inline(always)]
    fn raw_string(&mut self) -> Result<(&'a str, bool)> {
        if !self.eat(b'"') {
            return self.fail("expected a string");
        }
        let (bytes, start, mut escaped) = (self.text.as_bytes(), self.at, false);
        loop {
            self.at = next_special(bytes, self.at);
            match bytes.get(self.at) {
                Some(b'"') => break,
                Some(b'\\') => (self.at, escaped) = (bytes.len().min(self.at + 2), true),
                _ => return self.fail("a string is cut off"),
            }
        }
        self.at += 1;
        Ok((&self.text[start..self.at - 1], escaped))
    }

    /// A number or a literal, quoted or not.
    #[inline]
    fn word(&mut self) -> Result<&'a str> {
        if self.peek() == Some(b'"') {
            return Ok(self.raw_string()?.0);
        }
        let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        let length = self.text.as_bytes()[self.at..].iter().take_while(in_word).count();
        if length == 0 {
            return self.fail("expected a value");
        }
        self.at += length;
        Ok(&self.text[self.at - length..self.at])
    }
}

/// The position of the next quote, backslash or line break, or the end. Most strings are too short
/// to repay a call to `memchr`, so this looks at eight bytes a step (Mycroft's test for a zero byte).
#[inline]
fn next_special(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    while let Some(chunk) = bytes[at..].first_chunk() {
        let equal = |byte: u8| {
            let word = u64::from_le_bytes(*chunk) ^ (ONES * u64::from(byte));
            word.wrapping_sub(ONES) & !word
        };
        let found = (equal(b'"') | equal(b'\\') | equal(b'\n')) & (ONES << 7);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    memchr::memchr3(b'"', b'\\', b'\n', &bytes[at..]).map_or(bytes.len(), |found| at + found)
}

#[inline]
fn whole(word: &str) -> Option<i64> {
    let unsigned = || word.parse::<u64>().ok().map(|number| number as i64);
    let float =
        || word.parse::<f64>().ok().filter(|number| number.fract() == 0.0).map(|number| number as i64);
    word.parse().ok().or_else(unsigned).or_else(float)
}

/// Half a surrogate pair, which JavaScript leaves when it cuts a string, becomes U+FFFD.
fn unescape(mut raw: &str) -> Option<String> {
    let mut text = String::with_capacity(raw.len());
    while let Some(backslash) = raw.find('\\') {
        text.push_str(&raw[..backslash]);
        raw = &raw[backslash..];
        let mut units = Vec::new();
        while let Some(digits) = raw.strip_prefix("\\u") {
            units.push(u16::from_str_radix(digits.get(..4)?, 16).ok()?);
            raw = &digits[4..];
        }
        if !units.is_empty() {
            text.push_str(&String::from_utf16_lossy(&units));
            continue;
        }
        text.push(match *raw.as_bytes().get(1)? {
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            same @ (b'"' | b'\\' | b'/') => same.into(),
            _ => return None,
        });
        raw = &raw[2..];
    }
    Some(text + raw)
}

impl<'a> Wire<'a> for Json<'a> {
    fn position(&self) -> usize {
        self.at
    }

    fn room(&mut self) -> &mut usize {
        &mut self.room
    }

    #[inline]
    fn message(&mut self, mut each: impl FnMut(&mut Self, (u32, &str)) -> Result) -> Result {
        self.charge(MESSAGE_BYTES)?;
        self.items(*b"{}", |wire| {
            let (name, _) = wire.raw_string()?;
            if !wire.eat(b':') {
                return wire.fail("expected a colon");
            }
            // No other value starts so.
            if wire.peek() == Some(b'n') {
                return wire.skip();
            }
            each(wire, (0, name))
        })
    }

    #[inline]
    fn list(&mut self, each: impl FnMut(&mut Self) -> Result) -> Result {
        self.items(*b"[]", each)
    }

    fn packed(&mut self, _: Layout, mut each: impl FnMut(&mut Self) -> Result) -> Result {
        self.list(|wire| wire.charge(NUMBER_BYTES).and_then(|()| each(wire)))
    }

    #[inline]
    fn text(&mut self) -> Result<Cow<'a, str>> {
        match self.raw_string()? {
            (raw, false) => self.charge(raw.len()).map(|()| raw.into()),
            (raw, true) => {
                self.charge(2 * raw.len())?;
                unescape(raw).map_or_else(|| self.fail("a string has a bad escape"), |text| Ok(text.into()))
            }
        }
    }

    fn base64(&mut self) -> Result<Cow<'a, str>> {
        self.text()
    }

    fn id<const N: usize>(&mut self) -> Result<Option<[u8; N]>> {
        let (text, mut id) = (self.text()?, [0; N]);
        if text.is_empty() || const_hex::decode_to_slice(&*text, &mut id).is_ok() {
            return Ok(Some(id));
        }
        Ok(BASE64_STANDARD.decode(&*text).ok().and_then(|bytes| bytes.try_into().ok()))
    }

    #[inline]
    fn integer(&mut self) -> Result<i64> {
        whole(self.word()?).map_or_else(|| self.fail("expected a whole number"), Ok)
    }

    fn zigzag(&mut self) -> Result<i64> {
        self.integer()
    }

    fn float(&mut self) -> Result<f64> {
        self.word()?.parse().or_else(|_| self.fail("expected a number"))
    }

    fn boolean(&mut self) -> Result<bool> {
        self.word()?.parse().or_else(|_| self.fail("expected true or false"))
    }

    fn enumeration(&mut self, by_name: fn(&str) -> Option<i32>) -> Result<i64> {
        let word = self.word()?;
        let number = whole(word).or_else(|| by_name(word).map(i64::from));
        number.map_or_else(|| self.fail("expected an enum's number or name"), Ok)
    }

    fn skip(&mut self) -> Result {
        match self.peek() {
            Some(b'{') => self.message(|wire, _| wire.skip()),
            Some(b'[') => self.list(Self::skip),
            _ => self.word().map(drop),
        }
    }
}
