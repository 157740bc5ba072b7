//! Text with places for what the evidence names: `{entity} is locked[ on table {table}]`.

use serde::Deserialize;

/// A part between `[` and `]` is left out unless all its details are known. The other details are needed.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Wording(Vec<(bool, Blanks)>);

/// Text in which each `{name}` is a detail. Any other brace is itself.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "String")]
pub struct Blanks {
    /// One more than the details.
    texts: Vec<String>,
    details: Vec<String>,
}

/// Fixed text, or what is known of a detail.
pub enum Piece<'w, T> {
    Text(&'w str),
    Detail(T),
}

impl Wording {
    pub fn fill<T>(&self, detail: impl Fn(&str) -> Option<T>) -> Option<Vec<Piece<'_, T>>> {
        let mut pieces = Vec::new();
        for (is_optional, part) in &self.0 {
            pieces.extend(part.fill(&detail).or_else(|| is_optional.then(Vec::new))?);
        }
        Some(pieces)
    }
}

impl Blanks {
    pub fn fill<T>(&self, detail: impl Fn(&str) -> Option<T>) -> Option<Vec<Piece<'_, T>>> {
        let mut pieces = vec![Piece::Text(&self.texts[0])];
        for (name, text) in self.details.iter().zip(&self.texts[1..]) {
            pieces.extend([Piece::Detail(detail(name)?), Piece::Text(text)]);
        }
        pieces.retain(|piece| !matches!(piece, Piece::Text("")));
        Some(pieces)
    }
}

impl From<String> for Blanks {
    fn from(text: String) -> Self {
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|it| it.is_ascii_lowercase() || it == '_');
        let mut parts = text.split('{');
        let mut blanks =
            Self { texts: parts.next().map(str::to_owned).into_iter().collect(), details: Vec::new() };
        for part in parts {
            match part.split_once('}').filter(|(name, _)| is_name(name)) {
                Some((name, after)) => {
                    blanks.details.push(name.to_owned());
                    blanks.texts.push(after.to_owned());
                }
                None => blanks.texts[blanks.details.len()] += &format!("{{{part}"),
            }
        }
        blanks
    }
}

impl TryFrom<String> for Wording {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let marks: String = text.matches(['[', ']']).collect();
        if marks != "[]".repeat(marks.len() / 2) {
            return Err(format!("in `{text}`, each `[` needs its `]` before the next `[`"));
        }
        let parts: Vec<Blanks> = text.split(['[', ']']).map(|part| part.to_owned().into()).collect();
        let fixed = || parts.iter().flat_map(|part| &part.texts);
        if fixed().any(|fixed| fixed.contains(['{', '}'])) {
            return Err(format!("in `{text}`, braces must hold the name of a detail, in small letters"));
        }
        // The auditor takes a number in a report for a figure, and would look for it in the evidence.
        let mut words = fixed().flat_map(|fixed| fixed.split(|next: char| !next.is_alphanumeric()));
        if words.any(|word| word.starts_with(|first: char| first.is_ascii_digit())) {
            return Err(format!("`{text}` holds a number, and only evidence may give one"));
        }
        Ok(Self([false, true].into_iter().cycle().zip(parts).collect()))
    }
}
