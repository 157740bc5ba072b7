//! Amounts such as `250m` and `1.5Gi`.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Deserializer, Serialize, de::Error};

pub type Quantities = BTreeMap<String, Quantity>;

const KI: f64 = 1024.0;
const MI: f64 = KI * KI;
const GI: f64 = KI * MI;
const SUFFIXES: [(&str, f64); 15] = [
    ("Ki", KI),
    ("Mi", MI),
    ("Gi", GI),
    ("Ti", KI * GI),
    ("Pi", MI * GI),
    ("Ei", GI * GI),
    ("n", 1e-9),
    ("u", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("E", 1e18),
];

/// As it was written.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Quantity(String);

impl Quantity {
    /// An amount that was worked out, in the unit that is usual for the resource.
    pub fn of(resource: &str, amount: f64) -> Self {
        let is_bytes = ["memory", "storage", "hugepages"].iter().any(|word| resource.contains(word));
        Self(match amount {
            _ if is_bytes && amount % GI == 0.0 => format!("{}Gi", amount / GI),
            _ if is_bytes => format!("{}Mi", (amount / MI).round()),
            _ if amount.fract() == 0.0 => amount.to_string(),
            _ => format!("{}m", (amount * 1e3).round()),
        })
    }

    /// In cores, bytes or units. Zero if it cannot be read.
    pub fn amount(&self) -> f64 {
        let scaled = SUFFIXES.iter().find_map(|(suffix, scale)| Some((self.0.strip_suffix(suffix)?, *scale)));
        let (number, scale) = scaled.unwrap_or((&self.0, 1.0));
        number.parse().unwrap_or(0.0) * scale
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(input)? {
            serde_json::Value::String(text) => Ok(Self(text)),
            serde_json::Value::Number(number) => Ok(Self(number.to_string())),
            _ => Err(D::Error::custom("a quantity is text or a number")),
        }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_is_read() {
        for (text, amount) in
            [("250m", 0.25), ("1.5Gi", 1.5 * GI), ("2", 2.0), ("1e3", 1e3), ("5M", 5e6), ("x", 0.0)]
        {
            assert_eq!(Quantity(text.into()).amount(), amount, "{text}");
        }
    }
}
