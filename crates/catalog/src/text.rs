//! Names as the catalog compares them, whatever their letter case and separators.

use serde::Deserialize;
use wildmatch::WildMatch;

/// Patterns in which `*` is any text and `?` any one character.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Patterns(Vec<WildMatch>);

impl From<Vec<String>> for Patterns {
    fn from(patterns: Vec<String>) -> Self {
        Self(patterns.iter().map(|pattern| WildMatch::new(&normal(pattern))).collect())
    }
}

impl Patterns {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `name` must be [`normal`].
    pub fn fit(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(name))
    }

    /// Whether one of them fits one of the words, or two neighbours joined by `_`.
    pub fn fit_any(&self, words: &[String]) -> bool {
        words.iter().any(|word| self.fit(word)) || words.windows(2).any(|pair| self.fit(&pair.join("_")))
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }
}

/// Lowercase, with `_` for each separator, so that `k8s.pod.name` and `k8s_pod_name` are one name.
pub fn normal(name: &str) -> String {
    name.to_lowercase().replace(['.', '-', '/', ' ', ':'], "_")
}

/// The lowercase words of `snake_case`, `dotted.names` and `camelCase` alike.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for (character, next) in name.chars().zip(name.chars().skip(1).chain([' '])) {
        // The second test ends an acronym, as in `APIError`.
        let starts_word = character.is_uppercase() && (previous.is_lowercase() || next.is_lowercase());
        if starts_word {
            spaced.push(' ');
        }
        spaced.extend(character.to_lowercase());
        previous = character;
    }
    let words = spaced.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}
