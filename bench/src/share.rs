//! A count out of a total, with its uncertainty.

use std::fmt;

use serde::{Serialize, Serializer};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Share {
    pub hits: usize,
    pub of: usize,
}

impl Share {
    /// Wilson's 95% score interval (JASA 22, 1927), which stays honest at 0% and 100%.
    pub fn interval(self) -> [f64; 2] {
        const Z: f64 = 1.96;
        let (hits, of) = (self.hits as f64, self.of as f64);
        if self.of == 0 {
            return [0.0, 1.0];
        }
        let reach = Z * (hits * (of - hits) / of + Z * Z / 4.0).sqrt();
        [-reach, reach].map(|side| ((hits + Z * Z / 2.0 + side) / (of + Z * Z)).clamp(0.0, 1.0))
    }
}

impl FromIterator<bool> for Share {
    fn from_iter<I: IntoIterator<Item = bool>>(trials: I) -> Self {
        let count = |share: Self, hit| Self { hits: share.hits + usize::from(hit), of: share.of + 1 };
        trials.into_iter().fold(Self::default(), count)
    }
}

/// Such as `18/20, 90% (70-97)`.
impl fmt::Display for Share {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { hits, of } = *self;
        if of == 0 {
            return out.write_str("-");
        }
        let [low, high] = self.interval().map(|bound| bound * 100.0);
        write!(out, "{hits}/{of}, {:.0}% ({low:.0}-{high:.0})", 100.0 * hits as f64 / of as f64)
    }
}

impl Serialize for Share {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({ "hits": self.hits, "of": self.of, "interval": self.interval() })
            .serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_agree_with_the_tables() {
        assert_eq!(Share { hits: 18, of: 20 }.to_string(), "18/20, 90% (70-97)");
        assert_eq!(Share { hits: 0, of: 20 }.to_string(), "0/20, 0% (0-16)");
        assert_eq!(Share { hits: 100, of: 100 }.to_string(), "100/100, 100% (96-100)");
    }
}
