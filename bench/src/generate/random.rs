//! Seeded draws, from an algorithm whose output is fixed across versions and platforms.

use rand::{prelude::*, rngs::Xoshiro256PlusPlus};

pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn bits(&mut self) -> u64 {
        self.0.random()
    }

    /// Strictly between 0 and 1.
    pub fn unit(&mut self) -> f64 {
        self.0.sample(rand::distr::Open01)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        probability >= 1.0 || (probability > 0.0 && self.unit() < probability)
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.unit()
    }

    /// Each order of magnitude is equally likely.
    pub fn magnitude(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.unit())
    }

    /// A magnitude with the given probability, and otherwise zero.
    pub fn sometimes(&mut self, probability: f64, low: f64, high: f64) -> f64 {
        if self.chance(probability) { self.magnitude(low, high) } else { 0.0 }
    }

    /// Both ends are possible.
    pub fn count(&mut self, low: usize, high: usize) -> usize {
        self.0.random_range(low..=high)
    }

    /// A factor with a median of 1 and a heavy tail (log-logistic). Nine in ten are within `19^shape` of 1.
    pub fn factor(&mut self, shape: f64) -> f64 {
        let unit = self.unit();
        (unit / (1.0 - unit)).powf(shape)
    }

    pub fn exponential(&mut self, mean: f64) -> f64 {
        -mean * self.unit().ln()
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.count(0, items.len() - 1)]
    }

    pub fn choose<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        items.into_iter().choose(&mut self.0)
    }

    pub fn weighted<T: Copy>(&mut self, items: &[(f64, T)]) -> T {
        items.choose_weighted(&mut self.0, |(weight, _)| *weight).expect("some weight is positive").1
    }
}
