//! Maximum likelihood, with a small ridge, by Adam (Kingma and Ba, 2015). Each weight keeps its feature's sign.

use std::{borrow::Cow, collections::BTreeMap};

use inquest_analysis::rank::{Contest, Effect, Feature, Model};

use crate::examples::Example;

const STEPS: usize = 500;
const STEP_SIZE: f64 = 0.08;
const RIDGE: f64 = 0.0002;
/// The share of the loss that recorded cases have. They are few, but only they have the noise of real systems.
const RECORDED_SHARE: f64 = 0.6;
/// A candidate scores as its best lead. The fit begins with a soft maximum, so that every lead has a gradient,
/// and hardens it to this temperature.
const LAST_TEMPERATURE: f64 = 0.05;

/// One choice that the model should make.
struct Choice<'e> {
    contest: Cow<'e, Contest>,
    /// The candidates that are right. With none, "none of these" is.
    right: Vec<usize>,
    weight: f64,
}

pub fn fit(examples: &[&Example]) -> Model {
    let choices = choices(examples);
    let mut model = Model { weights: vec![0.0; Feature::ALL.len()] };
    let (mut momentum, mut scale) = (model.weights.clone(), model.weights.clone());
    for step in 0..STEPS {
        let progress = step as f64 / STEPS as f64;
        let mut gradient: Vec<f64> = model.weights.iter().map(|weight| RIDGE * weight).collect();
        for choice in &choices {
            choice.add_gradient(&model, LAST_TEMPERATURE.powf(progress), &mut gradient);
        }
        for (index, feature) in Feature::ALL.iter().enumerate() {
            momentum[index] += 0.1 * (gradient[index] - momentum[index]);
            scale[index] += 0.01 * (gradient[index].powi(2) - scale[index]);
            let spread = (scale[index] / (1.0 - 0.99_f64.powi(step as i32 + 1))).sqrt() + 1e-9;
            let weight = model.weights[index] - STEP_SIZE * (1.0 - progress) * momentum[index] / spread;
            model.weights[index] = match feature.effect() {
                Effect::For => weight.max(0.0),
                Effect::Against => weight.min(0.0),
                Effect::Kind => weight,
            };
        }
    }
    // As the weights file holds them, and without a negative zero.
    Model { weights: model.weights.iter().map(|weight| (weight * 100.0).round() / 100.0 + 0.0).collect() }
}

/// Each example's own contest and, once its cause is known, the contest for a second one.
fn choices<'e>(examples: &[&'e Example]) -> Vec<Choice<'e>> {
    let recorded = examples.iter().filter(|example| example.is_recorded).count();
    // A rare mechanism has features of its own, which a few cases must teach. So each of its cases counts for more.
    let mut counts: BTreeMap<&str, f64> = BTreeMap::new();
    let generated = || examples.iter().filter(|example| !example.is_recorded && !example.truth.is_control());
    generated().for_each(|example| *counts.entry(&example.truth.fault).or_default() += 1.0);
    let scale = generated().count() as f64 / counts.values().map(|count| count.sqrt()).sum::<f64>();
    let rarity =
        |example: &Example| counts.get(&*example.truth.fault).map_or(1.0, |count| scale / count.sqrt());
    let mut choices = Vec::new();
    for example in examples {
        let weight = match example.is_recorded {
            true => RECORDED_SHARE / recorded as f64,
            false => rarity(example) * (1.0 - RECORDED_SHARE) / (examples.len() - recorded) as f64,
        };
        let causes: Vec<usize> =
            (0..example.contest.candidates.len()).filter(|index| example.is_cause(*index)).collect();
        // Where either of two names is right, it is not known whether the other is a second cause.
        for &cause in causes.iter().filter(|_| example.truth.independent || causes.len() == 1) {
            let contest = example.contest.beside(cause);
            let right =
                causes.iter().copied().filter(|other| !contest.candidates[*other].leads.is_empty()).collect();
            choices.push(Choice { contest: Cow::Owned(contest), right, weight });
        }
        choices.push(Choice { contest: Cow::Borrowed(&example.contest), right: causes, weight });
    }
    choices
}

impl Choice<'_> {
    /// Of minus the logarithm of the probability that the right candidates have together.
    fn add_gradient(&self, model: &Model, temperature: f64, gradient: &mut [f64]) {
        // Whether each is right, its score, and the part that each of its leads has in that.
        let mut options = Vec::new();
        for (index, candidate) in
            self.contest.candidates.iter().enumerate().filter(|(_, candidate)| !candidate.leads.is_empty())
        {
            let scores: Vec<f64> =
                candidate.leads.iter().map(|lead| model.score(&lead.features) / temperature).collect();
            let total = log_sum_exp(scores.iter().copied());
            let parts = candidate
                .leads
                .iter()
                .zip(scores)
                .map(|(lead, score)| (&lead.features, (score - total).exp()));
            options.push((self.right.contains(&index), total * temperature, parts.collect::<Vec<_>>()));
        }
        options.push((
            self.right.is_empty(),
            model.score(&self.contest.none),
            vec![(&self.contest.none, 1.0)],
        ));
        let all = log_sum_exp(options.iter().map(|(_, score, _)| *score));
        let right =
            log_sum_exp(options.iter().filter(|(is_right, ..)| *is_right).map(|(_, score, _)| *score));
        for (is_right, score, parts) in options {
            let surplus = (score - all).exp() - if is_right { (score - right).exp() } else { 0.0 };
            for (features, part) in parts {
                features.iter().for_each(|(feature, value)| {
                    gradient[*feature as usize] += self.weight * surplus * part * value
                });
            }
        }
    }
}

fn log_sum_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = values.clone().fold(f64::MIN, f64::max);
    top + values.map(|value| (value - top).exp()).sum::<f64>().ln()
}
