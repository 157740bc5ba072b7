//! JSON has no infinity or NaN, so a report that held one could be written but never read again.
//! Arithmetic on values near `f64::MAX` makes them.

use jiff::Timestamp;

use crate::{Recovery, Report};

impl Report {
    /// Leaves out the points and optional figures that are not finite, and clamps those that must be there.
    pub fn make_finite(&mut self) {
        self.claims
            .iter_mut()
            .flat_map(|claim| &mut claim.figures)
            .for_each(|figure| clamp(&mut figure.value));
        for span in self.example.iter_mut().flat_map(|trace| &mut trace.spans) {
            [&mut span.offset_ms, &mut span.duration_ms].into_iter().for_each(clamp);
        }
        let suspects = self.suspects.iter_mut().chain(&mut self.also_happening);
        suspects
            .map(|suspect| &mut suspect.probability)
            .chain([&mut self.impact.money])
            .for_each(keep_if_finite);
        self.impact.money_by_currency.retain(|_, sum| sum.is_finite());
        if let Some(symptom) = &mut self.symptom {
            keep_finite_points(&mut symptom.points);
            clamp(&mut symptom.during);
            [&mut symptom.normal, &mut symptom.limit].into_iter().for_each(keep_if_finite);
        }
    }
}

impl Recovery {
    /// As [`Report::make_finite`].
    pub fn make_finite(&mut self) {
        keep_finite_points(&mut self.points);
        [&mut self.before, &mut self.after].into_iter().for_each(keep_if_finite);
    }
}

fn keep_finite_points(points: &mut Vec<(Timestamp, f64)>) {
    points.retain(|(_, value)| value.is_finite());
}

fn keep_if_finite(value: &mut Option<f64>) {
    value.take_if(|value| !value.is_finite());
}

/// NaN comes of one overflow less or over another, so it too counts as too large.
fn clamp(value: &mut f64) {
    *value = if value.is_nan() { f64::MAX } else { value.clamp(f64::MIN, f64::MAX) };
}
