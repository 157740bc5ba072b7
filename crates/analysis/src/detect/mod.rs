//! The detectors. Each reads one kind of evidence and gives findings, which nothing changes afterwards.

mod changes;
mod cohorts;
mod errors;
mod finding;
mod latency;
mod logs;
mod mentions;
mod metrics;
mod queues;
mod shifts;
mod silence;
mod steps;
mod tally;

pub use changes::{Change, Surge, changes, tenant_surge};
pub use cohorts::{Cohort, Trait, cohorts};
pub use errors::{FAILING_SHARE, standing_errors, starts_error};
pub use finding::{Finding, NamedStep, Part, Pointer, Sampled, Sign, Site};
use inquest_catalog::Concern;
pub use latency::TIME_FLOOR_MS;
pub use logs::{Line, WARNING};
pub use mentions::mentioned_in;
pub use metrics::{alert_measure, metrics, standing};
pub use shifts::{Movement, Shift};
pub use tally::{Tally, Vote};

use crate::{
    Telemetry, USUAL_LAG_SECONDS,
    requests::{NodeId, Requests, SampleKind},
};

type SpanDetector = fn(&Requests, &[NodeId]) -> Vec<Finding>;

/// Everything that changed, reading no further than `until`.
pub fn findings(telemetry: &Telemetry, until: Option<f64>) -> Vec<Finding> {
    let requests = &telemetry.requests;
    let fair = telemetry.nodes(until, |kind| kind != SampleKind::Harmed);
    let detectors: [SpanDetector; 6] = [
        errors::errors,
        latency::latency,
        steps::missing_steps,
        steps::repeated_steps,
        silence::silences,
        queues::queues,
    ];
    let mut findings: Vec<Finding> = detectors.iter().flat_map(|detect| detect(requests, &fair)).collect();
    // Late is not absent, unless the alert itself says that something is missing.
    let newest = requests.traces.last().map_or(0.0, |trace| trace.start);
    let settled = telemetry.settled.min(newest - USUAL_LAG_SECONDS);
    let is_only_late = |finding: &Finding| {
        matches!(finding.sign, Sign::Silent | Sign::Unconsumed { .. })
            && finding.onset.is_some_and(|onset| onset.first > settled)
    };
    findings.retain(|finding| {
        matches!(telemetry.concern, Concern::MissingData | Concern::Backlog) || !is_only_late(finding)
    });

    // A rare fault may show only among the harmed. They were drawn evenly over time, so a rise is still a rise.
    if requests.traces.iter().any(|trace| trace.sampled == SampleKind::Harmed) {
        let enriched = telemetry.nodes(until, |kind| kind != SampleKind::Dense);
        for mut finding in detectors[..2].iter().flat_map(|detect| detect(requests, &enriched)) {
            let is_known = |known: &Finding| {
                known.entity() == finding.entity() && known.is_clear() && known.is_like(&finding)
            };
            if !findings.iter().any(is_known) {
                finding.sampled.iter_mut().for_each(|sampled| sampled.enriched = true);
                findings.push(finding);
            }
        }
    }
    let (start, end) = telemetry.logged;
    let logged = (start, until.map_or(end, |until| until.min(end)));
    findings.extend(logs::logs(&telemetry.lines, logged, telemetry.concern == Concern::Secret));
    findings.iter_mut().for_each(|finding| mentions::point_at_mentioned(telemetry, finding));
    findings.extend(metrics(telemetry, until, |_| true));
    // A service that still answers has not stopped, though its metrics went with its spans.
    let silent: Vec<_> = findings
        .iter()
        .filter(|finding| matches!(finding.sign, Sign::Silent) && finding.is_clear())
        .map(Finding::entity)
        .collect();
    if until.is_none() {
        findings.extend(metrics::ended(telemetry).filter(|ended| !silent.contains(&ended.entity())));
    }
    findings
}
