//! Protobuf, read in place.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::wire::{Layout, MAX_DEPTH, MESSAGE_BYTES, Malformed, NUMBER_BYTES, Result, Wire};

pub struct Protobuf<'a> {
    /// The input up to the end of the innermost message.
    bytes: &'a [u8],
    at: usize,
    /// Of the value ahead. The outermost message has none.
    layout: Option<Layout>,
    depth: u32,
    room: usize,
}

impl<'a> Protobuf<'a> {
    pub fn new(bytes: &'a [u8], room: usize) -> Self {
        Self { bytes, at: 0, layout: None, depth: 0, room }
    }

    fn fail<T>(&self, what: &'static str) -> Result<T> {
        Err(Malformed { at: self.at, what })
    }

    #[inline]
    fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..70).step_by(7) {
            let Some(&byte) = self.bytes.get(self.at) else { return self.fail("the message is cut off") };
            self.at += 1;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        self.fail("a number is too long")
    }

    #[inline]
    fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        let Some(bytes) = self.bytes[self.at..].first_chunk() else {
            return self.fail("the message is cut off");
        };
        self.at += N;
        Ok(*bytes)
    }

    /// Reads a length, and gives the position at which its value ends.
    #[inline]
    fn end(&mut self) -> Result<usize> {
        match self.layout {
            None => Ok(self.bytes.len()),
            Some(Layout::Delimited) => match self.varint()? {
                length if length <= (self.bytes.len() - self.at) as u64 => Ok(self.at + length as usize),
                _ => self.fail("the message is cut off"),
            },
            Some(_) => self.fail("expected a message or text"),
        }
    }

    #[inline]
    fn delimited(&mut self) -> Result<&'a [u8]> {
        let end = self.end()?;
        Ok(&self.bytes[std::mem::replace(&mut self.at, end)..end])
    }

    /// Calls `each` until the delimited value ahead is used up.
    #[inline]
    fn within(&mut self, mut each: impl FnMut(&mut Self) -> Result) -> Result {
        if self.depth == MAX_DEPTH {
            return self.fail("values are nested too deeply");
        }
        let (outer, end) = (self.bytes, self.end()?);
        (self.bytes, self.depth) = (&outer[..end], self.depth + 1);
        while self.at < end {
            each(self)?;
        }
        (self.bytes, self.depth) = (outer, self.depth - 1);
        Ok(())
    }
}

impl<'a> Wire<'a> for Protobuf<'a> {
    fn position(&self) -> usize {
        self.at
    }

    fn room(&mut self) -> &mut usize {
        &mut self.room
    }

    #[inline]
    fn message(&mut self, mut each: impl FnMut(&mut Self, (u32, &str)) -> Result) -> Result {
        self.charge(MESSAGE_BYTES)?;
        self.within(|wire| {
            let tag = wire.varint()?;
            wire.layout = Some(match tag & 7 {
                0 if tag > 7 => Layout::Varint,
                1 => Layout::Fixed64,
                2 => Layout::Delimited,
                5 => Layout::Fixed32,
                _ => return wire.fail("expected a protobuf field"),
            });
            each(wire, ((tag >> 3) as u32, ""))
        })
    }

    fn list(&mut self, mut each: impl FnMut(&mut Self) -> Result) -> Result {
        each(self)
    }

    fn packed(&mut self, layout: Layout, mut each: impl FnMut(&mut Self) -> Result) -> Result {
        if self.layout != Some(Layout::Delimited) {
            self.charge(NUMBER_BYTES)?;
            return each(self);
        }
        self.within(|wire| {
            wire.layout = Some(layout);
            wire.charge(NUMBER_BYTES)?;
            each(wire)
        })
    }

    #[inline]
    fn text(&mut self) -> Result<Cow<'a, str>> {
        let bytes = self.delimited()?;
        if let Ok(text) = str::from_utf8(bytes) {
            return self.charge(text.len()).map(|()| text.into());
        }
        // SDKs cut long text in the middle of a character, which must not cost the whole batch.
        let length = bytes.utf8_chunks().map(|chunk| chunk.valid().len() + '\u{fffd}'.len_utf8());
        self.charge(2 * length.sum::<usize>())?;
        Ok(String::from_utf8_lossy(bytes))
    }

    fn base64(&mut self) -> Result<Cow<'a, str>> {
        let bytes = self.delimited()?;
        self.charge(2 * bytes.len().div_ceil(3) * 4)?;
        Ok(BASE64_STANDARD.encode(bytes).into())
    }

    fn id<const N: usize>(&mut self) -> Result<Option<[u8; N]>> {
        let bytes = self.delimited()?;
        Ok(if bytes.is_empty() { Some([0; N]) } else { bytes.try_into().ok() })
    }

    #[inline]
    fn integer(&mut self) -> Result<i64> {
        match self.layout {
            Some(Layout::Varint) => Ok(self.varint()? as i64),
            Some(Layout::Fixed64) => self.fixed().map(i64::from_le_bytes),
            Some(Layout::Fixed32) => Ok(u32::from_le_bytes(self.fixed()?).into()),
            Some(Layout::Delimited) | None => self.fail("expected a number"),
        }
    }

    fn zigzag(&mut self) -> Result<i64> {
        let folded = self.integer()?;
        Ok((folded as u64 >> 1) as i64 ^ -(folded & 1))
    }

    fn float(&mut self) -> Result<f64> {
        if self.layout != Some(Layout::Fixed64) {
            return self.fail("expected a double");
        }
        self.fixed().map(f64::from_le_bytes)
    }

    fn boolean(&mut self) -> Result<bool> {
        Ok(self.integer()? != 0)
    }

    fn enumeration(&mut self, _: fn(&str) -> Option<i32>) -> Result<i64> {
        self.integer()
    }

    fn skip(&mut self) -> Result {
        if self.layout == Some(Layout::Delimited) {
            self.delimited().map(drop)
        } else {
            self.integer().map(drop)
        }
    }
}
