//! A proportion, and whether one is larger than another.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Share {
    pub hits: usize,
    pub total: usize,
}

impl Share {
    pub fn of(hits: impl IntoIterator<Item = bool>) -> Self {
        let mut share = Self::default();
        hits.into_iter().for_each(|hit| share.add(hit));
        share
    }

    pub fn add(&mut self, hit: bool) {
        self.hits += usize::from(hit);
        self.total += 1;
    }

    pub fn rate(self) -> f64 {
        if self.total == 0 { 0.0 } else { self.hits as f64 / self.total as f64 }
    }

    pub fn without(self, part: Self) -> Self {
        Self { hits: self.hits - part.hits, total: self.total - part.total }
    }

    /// How unlikely it is that chance made this share larger than `other`, in decades: 3 is about one in a
    /// thousand. It is the G-test's likelihood ratio.
    pub fn surprise_over(self, other: Self) -> f64 {
        if self.rate() <= other.rate() || other.total == 0 {
            return 0.0;
        }
        let both = Self { hits: self.hits + other.hits, total: self.total + other.total };
        (self.log_likelihood() + other.log_likelihood() - both.log_likelihood()) / std::f64::consts::LN_10
    }

    fn log_likelihood(self) -> f64 {
        let term = |count: usize| {
            if count == 0 { 0.0 } else { count as f64 * (count as f64 / self.total as f64).ln() }
        };
        term(self.hits) + term(self.total - self.hits)
    }
}
