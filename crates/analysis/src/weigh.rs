//! How much each finding counts as a cause, once the others have explained what they can.
//!
//! A weight is a certainty, from 0 to 1, times the doublings of the level, times how directly that kind
//! of finding points at a cause.

use foldhash::{HashMap, HashSet};

use crate::{
    finding::{Finding, Sign, Site},
    metrics::{Metrics, Role, Shift},
    requests::{NodeId, Requests},
    rise::Share,
    symptom::Concern,
};

/// What is left to a finding that another wholly explains.
const EXPLAINED: f64 = 0.15;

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
        let harmed: HashSet<usize> = self
            .symptom
            .into_iter()
            .flat_map(Finding::hits)
            .map(|id| self.requests.nodes[id].trace)
            .collect();
        for finding in findings.iter_mut() {
            let certainty = finding.strength.powi(2) / (1.0 + finding.strength.powi(2));
            // Spans show how one kind of harm turns into another, as slowness into timeouts. Metrics do not.
            let beside = match (self.concern.is_beside(finding), finding.role()) {
                (false, _) => 1.0,
                (true, None) => 0.5,
                (true, Some(_)) => 0.3,
            };
            finding.weight = certainty
                * finding.doublings
                * self.directness(finding)
                * self.timing(finding)
                * self.reach(finding, &harmed)
                * beside;
        }
        self.explain_within_requests(findings);
        self.defer_to_spans(findings);
        explain_along_edges(findings);
        self.explain_by_depth(findings);
        explain_by_saturation(findings);
    }

    fn directness(&self, finding: &Finding) -> f64 {
        match &finding.sign {
            Sign::Errors { .. }
            | Sign::Latency { .. }
            | Sign::Repeated { .. }
            | Sign::Log { secret: Some(_), .. } => 1.0,
            Sign::Missing { .. } => 0.7,
            Sign::Silent { .. } | Sign::Log { .. } => 0.35,
            Sign::Metric(shift) if shift.track.role == Role::Resource => self.beyond_load(finding) * 1.5,
            Sign::Metric(shift) if shift.track.role == Role::Backlog => self.beyond_load(finding),
            Sign::Metric(shift) if shift.track.role == Role::LostLoad => {
                f64::from(
                    self.symptom.is_some_and(|symptom| symptom.is_errors())
                        && !self.traced.contains(shift.track.owner),
                ) * 1.5
            }
            Sign::Metric(Shift { track, .. }) if track.role == Role::Unknown => {
                match (self.symptom, track.caller) {
                    (None, _) => 0.0,
                    (Some(_), Some(_)) => 0.7,
                    (Some(_), None) => 0.2,
                }
            }
            Sign::Metric(Shift { track, flow, .. }) => {
                // The symptom does not explain itself, and slow calls out say more of their callees.
                let is_passed_on = self.alerting == Some(track.owner) || track.outgoing;
                flow.map_or(1.0, |flow| 0.1 + 0.9 * flow.sqrt()) * if is_passed_on { 0.3 } else { 1.0 }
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

    /// Spans tell own time from waiting, which a metric cannot. Where they saw a service, a metric of it
    /// counts in full only if they agree, or if they found nothing anywhere.
    fn defer_to_spans(&self, findings: &mut [Finding]) {
        let in_spans = || findings.iter().filter(|finding| !finding.votes.is_empty());
        let agreed: HashSet<String> = in_spans()
            .filter(|finding| finding.weight >= 0.5)
            .map(|finding| finding.service.clone())
            .collect();
        let is_explained = in_spans().any(|finding| finding.strength >= 1.0 && finding.weight >= 2.5);
        for finding in findings {
            let is_traced = self.traced.contains(finding.service.as_str());
            finding.weight *= match finding.role() {
                // Callers log the errors that only pass through them.
                None if is_traced
                    && is_explained
                    && matches!(finding.sign, Sign::Log { secret: None, .. })
                    && !agreed.contains(&finding.service) =>
                {
                    0.3
                }
                None => 1.0,
                Some(Role::Resource | Role::Backlog) if agreed.contains(&finding.service) => 1.0,
                Some(Role::Latency | Role::Unknown) if is_traced => 0.05,
                Some(Role::Errors | Role::Success) if is_traced => 0.25,
                Some(_) if is_explained => 0.4,
                Some(_) => 1.0,
            };
        }
    }

    /// A cause shows in the requests that were harmed.
    fn reach(&self, finding: &Finding, harmed: &HashSet<usize>) -> f64 {
        if harmed.is_empty() || finding.votes.is_empty() || finding.enriched {
            return 1.0;
        }
        let touched = Share::of(finding.hits().map(|id| harmed.contains(&self.requests.nodes[id].trace)));
        0.5 + 0.5 * (touched.hits as f64 / harmed.len() as f64).sqrt()
    }

    /// Errors climb from callee to caller in equal numbers, and a caller is slower than its callee.
    fn explain_by_depth(&self, findings: &mut [Finding]) {
        let harm = |finding: &Finding| match &finding.sign {
            Sign::Metric(Shift { track, level, flow }) if finding.is_errors() && finding.strength >= 1.0 => {
                Some((
                    track.series.name.clone(),
                    flow.unwrap_or(level.after - level.before),
                    self.metrics.usual_latency(track.owner)?,
                ))
            }
            _ => None,
        };
        let harms: Vec<_> = findings.iter().map(harm).collect();
        for (finding, own) in findings.iter_mut().zip(&harms) {
            let Some((name, size, latency)) = own else { continue };
            let is_deeper = |(other_name, other_size, other_latency): &(String, f64, f64)| {
                other_name == name && *other_size >= 0.7 * size && *other_latency < 0.7 * latency
            };
            if harms.iter().flatten().any(is_deeper) {
                finding.weight *= 0.6;
            }
        }
    }

    /// In one request, what went wrong first explains the errors and skipped steps that follow from it.
    fn explain_within_requests(&self, findings: &mut [Finding]) {
        let mut hits: HashMap<usize, Vec<(NodeId, usize)>> = HashMap::default();
        for (index, finding) in findings.iter().enumerate() {
            finding
                .hits()
                .for_each(|id| hits.entry(self.requests.nodes[id].trace).or_default().push((id, index)));
        }
        let mut moves = Vec::new();
        for (index, effect) in findings.iter().enumerate() {
            let explainers: Vec<Option<usize>> = effect
                .hits()
                .map(|id| {
                    let causes = hits[&self.requests.nodes[id].trace]
                        .iter()
                        .filter(|(at, cause)| self.explains((&findings[*cause], *at), (effect, id)));
                    causes
                        .min_by_key(|(at, _)| (self.requests.nodes[*at].end, std::cmp::Reverse(*at)))
                        .map(|(_, cause)| *cause)
                })
                .collect();
            let explained = Share::of(explainers.iter().map(Option::is_some)).rate();
            if let Some(cause) =
                crate::stats::mode(explainers.into_iter().flatten()).filter(|_| explained >= 0.5)
            {
                moves.push((index, cause, explained, effect.weight));
            }
        }
        for (effect, cause, explained, weight) in moves {
            findings[effect].weight *= 1.0 - (1.0 - EXPLAINED) * explained;
            // The effect is further proof of its cause, though it cannot make a doubtful one certain.
            findings[cause].weight =
                findings[cause].weight.max((weight * explained).min(2.0 * findings[cause].weight));
        }
    }

    fn explains(
        &self,
        (cause, cause_at): (&Finding, NodeId),
        (effect, effect_at): (&Finding, NodeId),
    ) -> bool {
        let is_below = (effect_at..self.requests.nodes[effect_at].end).contains(&cause_at);
        let is_earlier = self.requests.nodes[cause_at].end <= effect_at;
        if cause.service == effect.service || cause.strength < 0.5 * effect.strength.min(2.0) {
            return false;
        }
        match (&cause.sign, &effect.sign) {
            (Sign::Errors { .. } | Sign::Missing { .. }, Sign::Missing { .. }) => is_below || is_earlier,
            (
                Sign::Errors { .. } | Sign::Latency { .. },
                Sign::Errors { site: Site::Call { .. } | Site::Own { .. }, .. },
            ) => is_below && cause.doublings >= 2.0,
            _ => false,
        }
    }
}

/// A service whose own calls show the same trouble is passing it on.
fn explain_along_edges(findings: &mut [Finding]) {
    let passed: Vec<(String, Finding)> =
        findings.iter().filter_map(|call| Some((call.caller()?.to_owned(), call.clone()))).collect();
    let mut by_caller: HashMap<&str, Vec<&Finding>> = HashMap::default();
    passed.iter().for_each(|(caller, call)| by_caller.entry(caller).or_default().push(call));
    for finding in
        findings.iter_mut().filter(|finding| finding.role().is_some_and(|role| !role.is_saturation()))
    {
        let calls = by_caller.get(finding.service.as_str()).into_iter().flatten();
        let calls = calls.filter(|call| {
            call.strength >= 1.0
                && call.doublings >= 0.5 * finding.doublings
                && call.distance(finding) <= 0.5 * finding.onset.abs()
        });
        let callees: Vec<&String> = calls.map(|call| &call.service).collect();
        finding.is_passed_on = !callees.is_empty();
        // Where the callee is not named, the trouble may yet be the caller's own network.
        if callees.iter().any(|callee| **callee != finding.service) {
            finding.weight *= 0.3;
        }
    }
}

/// A service that both ran short of a resource and suffered for it outranks those that only suffered.
fn explain_by_saturation(findings: &mut [Finding]) {
    let is_symptom = |finding: &Finding| finding.role().is_some_and(Role::is_symptom);
    let suffered = |short: &Finding| {
        findings.iter().any(|felt| {
            felt.service == short.service
                && is_symptom(felt)
                && felt.strength >= 1.0
                && felt.distance(short) <= 0.5 * felt.onset.abs()
        })
    };
    let short = findings.iter().filter(|finding| {
        finding.role() == Some(Role::Resource) && finding.strength >= 1.0 && finding.weight >= 1.0
    });
    let saturated: HashSet<String> =
        short.filter(|short| suffered(short)).map(|short| short.service.clone()).collect();
    for finding in findings.iter_mut().filter(|finding| {
        !saturated.is_empty() && is_symptom(finding) && !saturated.contains(&finding.service)
    }) {
        finding.weight *= 0.4;
    }
}
