//! The whole analysis in order: symptom, findings, weights, suspects, and whether the first can be named.

use std::collections::BTreeSet;

use inquest_core::Confidence;

use crate::{
    changes::{Novelty, novelties, tenant_surge},
    errors::{FAILING_SHARE, errors, silences, standing_errors},
    explain::explain,
    finding::{Finding, Sign},
    latency::latency,
    logs::{Line, logs},
    metrics::Metrics,
    naming::{NAMED, confidence},
    paths::{missing_steps, repeated_steps},
    requests::{Draw, NodeId, Requests},
    rise::Share,
    suspects::{Suspicion, suspects},
    symptom::{self, Concern},
    weigh::Scale,
};

/// The weight a suspect needs to be worth telling of when there is no symptom.
const NOTABLE: f64 = 0.5;
/// With no onset to go by, a service counts as traced if it sent spans in these last seconds before the alert.
const LATELY: f64 = 60.0;
/// Beside a named cause, a suspect with less than this share of its weight is only a distraction.
const RIVAL_SHARE: f64 = 0.25;

/// Everything observed. Times are seconds from the alert.
pub struct Telemetry<'a> {
    pub requests: Requests<'a>,
    pub metrics: Metrics<'a>,
    pub lines: Vec<Line<'a>>,
    /// The time that `lines` were sampled from.
    pub logged: (f64, f64),
    pub alerting: Option<&'a str>,
    pub concern: Concern,
    /// The incident was live at some moment from this one to the alert.
    pub live_at: f64,
    /// Data from after this moment may still be on its way.
    pub settled: f64,
}

pub struct Diagnosis<'a> {
    /// Only where it is clear.
    pub symptom: Option<Finding<'a>>,
    /// Heaviest first.
    pub suspects: Vec<Suspicion<'a>>,
    /// Set where the evidence is strong enough to name the first suspect.
    pub confidence: Option<Confidence>,
    pub novelties: Vec<Novelty>,
    /// Nothing changed within the window, because much was failing from its start.
    pub failing_throughout: bool,
    /// When the symptom went away, if it did.
    pub ended: Option<f64>,
    /// The sampled spans by which requests entered the alerting service.
    pub entries: Vec<NodeId>,
}

impl<'a> Diagnosis<'a> {
    /// The main finding against the first suspect, if there is an anomaly to explain.
    pub fn lead(&self) -> Option<&Finding<'a>> {
        self.suspects.first().filter(|_| self.is_anomalous()).map(|suspect| &suspect.findings[0])
    }

    /// Whether anything changed that a person should hear of.
    pub fn is_anomalous(&self) -> bool {
        self.symptom.is_some() || self.suspects.first().is_some_and(|first| first.weight >= NOTABLE)
    }
}

pub fn diagnose<'a>(telemetry: &Telemetry<'a>) -> Diagnosis<'a> {
    let Telemetry { requests, metrics, .. } = telemetry;
    let entries = telemetry.entries(f64::MAX);
    let ended = [0.0, telemetry.live_at].into_iter().find_map(|until| {
        symptom::end(&telemetry.symptom(until)?, requests, &entries, metrics, telemetry.live_at)
    });
    let until = ended.unwrap_or(f64::MAX);
    let symptom = telemetry.symptom(until);

    let ordinary = telemetry.nodes(until, |draw| draw != Draw::Harmed);
    let mut findings = telemetry.findings(&ordinary, until);
    let since = symptom.as_ref().map_or(-LATELY, |symptom| symptom.onset);
    let recent = ordinary.iter().map(|id| &requests.nodes[*id]).filter(|node| node.start >= since);
    let traced = recent.map(|node| requests.name(node.service)).collect();
    let scale = Scale {
        requests,
        metrics,
        symptom: symptom.as_ref(),
        concern: telemetry.concern,
        alerting: telemetry.alerting,
        traced,
    };

    let failing = Share::of(entries.iter().map(|id| requests.nodes[*id].failed)).rate() >= FAILING_SHARE;
    let failing_throughout = failing && symptom.is_none();
    if failing_throughout {
        findings.extend(standing_errors(requests, &ordinary));
    }
    scale.weigh(&mut findings);
    explain(&scale, &mut findings);

    let mut suspects = suspects(findings);
    let confidence = confidence(&suspects, &scale).filter(|_| !failing_throughout);
    let novelties = novelties(requests, &telemetry.nodes(f64::MAX, |_| true), metrics);
    let surge = tenant_surge(requests, &ordinary);
    for suspect in
        suspects.iter_mut().take(2).filter(|suspect| suspect.weight >= NAMED && !failing_throughout)
    {
        suspect.attribute(requests, &novelties, surge.as_ref());
    }
    let mut named = BTreeSet::new();
    let least = confidence.map_or(0.0, |_| RIVAL_SHARE * suspects[0].weight);
    suspects.retain(|suspect| suspect.weight >= least && named.insert(suspect.service.clone()));
    Diagnosis { symptom, suspects, confidence, novelties, ended, entries, failing_throughout }
}

impl<'a> Telemetry<'a> {
    fn nodes(&self, until: f64, drawn: impl Fn(Draw) -> bool) -> Vec<NodeId> {
        let traces = self.requests.traces.iter().filter(|trace| trace.start <= until && drawn(trace.draw));
        traces.flat_map(|trace| trace.nodes.clone()).collect()
    }

    fn entries(&self, until: f64) -> Vec<NodeId> {
        let service = self.alerting.and_then(|service| self.requests.find(service));
        symptom::entries(&self.requests, &self.nodes(until, |draw| draw != Draw::Harmed), service)
    }

    fn symptom(&self, until: f64) -> Option<Finding<'a>> {
        let entries = self.entries(until);
        let mut symptoms = symptom::in_spans(&self.requests, &entries);

        symptoms.extend(symptom::in_metrics(&self.metrics, self.alerting, until));
        symptom::clearest(symptoms, self.concern).filter(Finding::is_clear)
    }

    fn findings(&self, ordinary: &[NodeId], until: f64) -> Vec<Finding<'a>> {
        let requests = &self.requests;
        let mut findings = Vec::new();
        for analysis in [errors, latency, missing_steps, repeated_steps, silences] {
            findings.extend(analysis(requests, ordinary));
        }
        // Late is not absent, unless the alert itself says that data is missing.
        let is_only_late =
            |finding: &Finding| matches!(finding.sign, Sign::Silent { .. }) && finding.onset > self.settled;
        findings.retain(|finding| self.concern == Concern::MissingData || !is_only_late(finding));
        // A rare fault may show only among the harmed. They were drawn evenly over time, so a rise is still a rise.
        if requests.traces.iter().any(|trace| trace.draw == Draw::Harmed) {
            let enriched = self.nodes(until, |draw| draw != Draw::Recent);
            for finding in [errors, latency].into_iter().flat_map(|analysis| analysis(requests, &enriched)) {
                let is_known = |known: &Finding| {
                    known.service == finding.service && known.is_clear() && known.is_like(&finding)
                };
                if !findings.iter().any(is_known) {
                    findings.push(Finding { enriched: true, ..finding });
                }
            }
        }
        findings.extend(logs(
            &self.lines,
            (self.logged.0, self.logged.1.min(until)),
            self.concern == Concern::Secret,
        ));
        findings.extend(self.metrics.shifts(until, |_| true));
        self.metrics.share_flows(&mut findings, self.alerting);
        findings
    }
}
