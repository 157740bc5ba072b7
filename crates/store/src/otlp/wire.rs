//! What OTLP's two encodings have in common, so that each message is decoded by one function.

use std::borrow::Cow;

/// Messages, lists and objects within each other. OTLP itself needs about twelve.
pub const MAX_DEPTH: u32 = 100;

#[derive(Debug, thiserror::Error)]
#[error("{what} at byte {at}")]
pub struct Malformed {
    pub at: usize,
    pub what: &'static str,
}

pub const CUT_JSON: &str = "the JSON is cut off";

const TOO_LARGE: &str = "the request would take too much memory";

/// The most memory that one message becomes, besides its text: a row, a new key, or a node of a nested value.
pub const MESSAGE_BYTES: usize = 160;
/// And one number of a histogram, with its bucket.
pub const NUMBER_BYTES: usize = 40;

impl Malformed {
    pub fn is_too_large(&self) -> bool {
        self.what == TOO_LARGE
    }

    pub fn is_cut_json(&self) -> bool {
        self.what == CUT_JSON
    }
}

pub type Result<T = ()> = std::result::Result<T, Malformed>;

/// Matches a field by its number in protobuf or its names in JSON, the current one first.
macro_rules! field {
    ($number:pat, $names:pat) => {
        ($number, _) | (_, $names)
    };
}
pub(super) use field;

/// How protobuf lays a value out.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Varint,
    Fixed64,
    Delimited,
    Fixed32,
}

/// A cursor that stands before a value. Each method consumes that value.
///
/// Two bytes on the wire can become a hundred in memory. So the cursor charges for each value the most that it
/// can take, before it is allocated, and the decoder corrects the balance between records.
pub trait Wire<'a>: Sized {
    fn position(&self) -> usize;
    /// The bytes of memory that the request may still take.
    fn room(&mut self) -> &mut usize;

    #[inline]
    fn charge(&mut self, bytes: usize) -> Result {
        let left = self.room().checked_sub(bytes);
        *self.room() = left.ok_or(Malformed { at: self.position(), what: TOO_LARGE })?;
        Ok(())
    }

    /// Calls `each` before the value of every field, with the field's number (or 0) and name (or "").
    fn message(&mut self, each: impl FnMut(&mut Self, (u32, &str)) -> Result) -> Result;
    /// Calls `each` before every item of a repeated message.
    fn list(&mut self, each: impl FnMut(&mut Self) -> Result) -> Result;
    /// Calls `each` before every item of a repeated number.
    fn packed(&mut self, layout: Layout, each: impl FnMut(&mut Self) -> Result) -> Result;
    fn text(&mut self) -> Result<Cow<'a, str>>;
    fn base64(&mut self) -> Result<Cow<'a, str>>;
    /// Zeroes if it is empty, and `None` if it is not an id of this length.
    fn id<const N: usize>(&mut self) -> Result<Option<[u8; N]>>;
    /// An unsigned number past `i64::MAX` comes back negative.
    fn integer(&mut self) -> Result<i64>;
    fn zigzag(&mut self) -> Result<i64>;
    fn float(&mut self) -> Result<f64>;
    fn boolean(&mut self) -> Result<bool>;
    /// `by_name` gives the number of a value that was written as its name.
    fn enumeration(&mut self, by_name: fn(&str) -> Option<i32>) -> Result<i64>;
    fn skip(&mut self) -> Result;
}
