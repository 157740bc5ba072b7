//! The model: a weight for each feature. A lead's score is the weighted sum, in natural log-odds.

use std::{collections::BTreeMap, fmt, sync::LazyLock};

use super::{Effect, Feature, Features};

/// The reasons that a report gives for one suspect.
const MAX_REASONS: usize = 5;
/// A feature that moves the odds by less than about a third is no reason.
const MIN_CONTRIBUTION: f64 = 0.3;

#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    /// In the order of [`Feature::ALL`].
    pub weights: Vec<f64>,
}

impl Model {
    /// The weights that `fit`, in bench, wrote.
    pub fn fitted() -> &'static Self {
        static MODEL: LazyLock<Model> = LazyLock::new(|| {
            let named: BTreeMap<String, f64> =
                toml::from_str(include_str!("weights.toml")).expect("the weights are tested");
            Model {
                weights: Feature::ALL
                    .iter()
                    .map(|feature| named.get(feature.name()).copied().unwrap_or(0.0))
                    .collect(),
            }
        });
        &MODEL
    }

    pub fn score(&self, features: &Features) -> f64 {
        features.iter().map(|(feature, value)| self.weights[*feature as usize] * value).sum()
    }

    /// The kind of evidence, and then what counted most for it or against it.
    pub fn reasons(&self, features: &Features) -> Vec<String> {
        let contribution = |(feature, value): &(Feature, f64)| match feature.effect() {
            Effect::Kind => f64::INFINITY,
            Effect::For => self.weights[*feature as usize] * value,
            Effect::Against => -self.weights[*feature as usize] * value,
        };
        let mut counted: Vec<_> =
            features.iter().filter(|feature| contribution(feature) >= MIN_CONTRIBUTION).collect();
        counted.sort_by(|a, b| contribution(b).total_cmp(&contribution(a)));
        counted.truncate(MAX_REASONS);
        counted.sort_by_key(|(feature, _)| feature.effect() == Effect::Against);
        let tell = |(feature, _): &(Feature, f64)| match feature.effect() {
            Effect::Against => format!("but {}", feature.reason()),
            Effect::For | Effect::Kind => feature.reason().to_owned(),
        };
        counted.into_iter().map(tell).collect()
    }
}

/// As the weights file holds it.
impl fmt::Display for Model {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "# Written by `fit`, in bench. docs/sweep.md explains the features, and how to fit them again."
        )?;
        let mut named = Feature::ALL.iter().zip(&self.weights);
        named.try_for_each(|(feature, weight)| writeln!(out, "\"{}\" = {weight:.2}", feature.name()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weights_file_is_of_these_features() {
        assert_eq!(Model::fitted().to_string(), include_str!("weights.toml"));
    }
}
