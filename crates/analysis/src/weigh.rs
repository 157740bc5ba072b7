//! How much each finding counts as a cause.
//!
//! A weight is a certainty, from 0 to 1, times the doublings of the level, times how directly that kind
//! of finding points at a cause, times how well its timing fits the symptom.

use foldhash::HashSet;

use crate::{
    finding::{Finding, Sign},
    metrics::{Metrics, Role, Shift},
    requests::Requests,
    symptom::Concern,
};

/// What is left to trouble that a service only passes on.
pub const PASSED_ON: f64 = 0.3;
/// A resource that ran short is a cause, where the rest are effects.
const SATURATED: f64 = 1.5;

pub struct Scale<'s> {
    pub requests: &'s Requests<'s>,
    pub metrics: &'s Metrics<'s>,
    /// Only where it is clear.
    pub symptom: Option<&'s Finding<'s>>,
    pub concern: Concern,
    pub alerting: Option<&'s str>,
    /// The services whose spans were seen around the alert.
    pub traced: HashSet<&'s str>,
}

impl Scale<'_> {
    pub fn weigh(&self, findings: &mut [Finding]) {
        for finding in findings.iter_mut() {
            // Spans show how one kind of harm turns into another, as slowness into timeouts. Metrics do not.
            let beside = match (self.concern.is_beside(finding), finding.role()) {
                (false, _) => 1.0,
                (true, None) => 0.5,
                (true, Some(_)) => 0.3,
            };
            finding.weight = certainty(finding.strength)
                * finding.doublings
                * self.directness(finding)
                * self.timing(finding)
                * beside;
        }
    }

    fn directness(&self, finding: &Finding) -> f64 {
        match &finding.sign {
            Sign::Errors { .. }
            | Sign::Latency { .. }
            | Sign::Repeated { .. }
            | Sign::Log { secret: Some(_), .. } => 1.0,
            Sign::Missing { .. } => 0.7,
            Sign::Silent { .. } | Sign::Log { .. } => 0.35,
            Sign::Metric(shift) => self.directness_of_metric(finding, shift),
        }
    }

    fn directness_of_metric(&self, finding: &Finding, Shift { track, flow, .. }: &Shift) -> f64 {
        match track.role {
            Role::Resource => SATURATED * self.beyond_load(finding),
            Role::Backlog => self.beyond_load(finding),
            // Load also vanishes when callers lose interest, so it needs failures beside it.
            Role::LostLoad
                if self.symptom.is_some_and(Finding::is_errors) && !self.traced.contains(track.owner) =>
            {
                SATURATED
            }
            Role::Unknown if self.symptom.is_some() => {
                if track.caller.is_some() {
                    0.7
                } else {
                    0.2
                }
            }
            Role::LostLoad | Role::Unknown | Role::Load | Role::Other => 0.0,
            Role::Latency | Role::Errors | Role::Success => {
                // The symptom does not explain itself, and slow calls out say more of their callees.
                let is_passed_on = self.alerting == Some(track.owner) || track.outgoing;
                flow.map_or(1.0, |flow| 0.1 + 0.9 * flow.sqrt()) * if is_passed_on { PASSED_ON } else { 1.0 }
            }
        }
    }

    /// The share of a resource's growth that more traffic does not account for.
    fn beyond_load(&self, finding: &Finding) -> f64 {
        let Some((before, after)) =
            self.metrics.load(&finding.service, finding.onset).filter(|(before, _)| *before > 0.0)
        else {
            return 1.0;
        };
        (1.0 - (after / before).log2().max(0.0) / finding.doublings).max(0.1)
    }

    /// A cause begins with its symptom. A resource may have been draining for longer.
    fn timing(&self, finding: &Finding) -> f64 {
        let Some(symptom) = self.symptom else { return finding.recency() };
        if let (Sign::Metric(own), Sign::Metric(felt)) = (&finding.sign, &symptom.sign)
            && !own.track.role.is_saturation()
        {
            return 0.1 + 0.9 * own.track.likeness(felt).powi(4);
        }
        let is_draining = finding.role().is_some_and(Role::is_saturation) && finding.onset < symptom.onset;
        let tolerance = symptom.last_normal.abs().max(1.0) * if is_draining { 2.0 } else { 0.5 };
        0.3 + 0.7 * (-finding.distance(symptom) / tolerance).exp()
    }
}

/// From 0 to 1. A series that was flat at zero has no noise, and so a strength too large to square.
fn certainty(strength: f64) -> f64 {
    1.0 / (1.0 + strength.powi(-2))
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_strength_gives_a_certainty() {
        assert_eq!([0.0, 1.0, 1e307, f64::INFINITY].map(super::certainty), [0.0, 0.5, 1.0, 1.0]);
    }
}
