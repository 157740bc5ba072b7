//! What the alerting service's callers felt, and until when.

use foldhash::HashSet;

use crate::{
    finding::{Finding, Sign, Site},
    metrics::{Metrics, Role, words},
    requests::{Name, NodeId, Requests, Work},
    rise::{TIME_FLOOR_MS, rise},
    tally::Tally,
};

/// What the alert's own words are about.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Concern {
    Errors,
    Latency,
    Secret,
    MissingData,
    #[default]
    Unknown,
}

impl Concern {
    /// From the first of `texts` that says anything.
    pub fn of<'t>(texts: impl IntoIterator<Item = &'t str>) -> Self {
        texts.into_iter().map(Self::of_text).find(|concern| *concern != Self::Unknown).unwrap_or_default()
    }

    fn of_text(text: &str) -> Self {
        let text = format!(" {}", words(text).join(" "));
        let says = |stems: &[&str]| stems.iter().any(|stem| text.contains(&format!(" {stem}")));
        match () {
            _ if says(&["secret", "credential", "password", "sensitive"]) => Self::Secret,
            _ if says(&["no data", "nodata", "absent", "missing", "no traffic"]) => Self::MissingData,
            _ if says(&["latenc", "slow", "duration", "response time", "p95", "p99"]) => Self::Latency,
            _ if says(&["error", "fail", "5xx", "availab", "exception"]) => Self::Errors,
            _ if says(&["telemetry", "heartbeat"]) => Self::MissingData,
            _ => Self::Unknown,
        }
    }

    /// Whether a finding is about something else than the alert.
    pub fn is_beside(self, finding: &Finding) -> bool {
        let is_latency =
            matches!(finding.sign, Sign::Latency { .. }) || finding.role() == Some(Role::Latency);
        let is_errors = finding.is_errors();
        match self {
            Self::Errors => is_latency,
            Self::Latency => is_errors,
            Self::Secret => !matches!(finding.sign, Sign::Log { secret: Some(_), .. }),
            Self::MissingData => !matches!(finding.sign, Sign::Silent { .. }) && !is_errors,
            Self::Unknown => false,
        }
    }
}

/// Where requests enter the alerting service or, with none known, the system.
pub fn entries(requests: &Requests, nodes: &[NodeId], service: Option<Name>) -> Vec<NodeId> {
    let enters = |id: &NodeId| {
        let node = &requests.nodes[*id];
        service.map_or(node.span.parent == 0, |service| node.service == service && node.work == Work::Entry)
    };
    nodes.iter().copied().filter(enters).collect()
}

/// Failures and slowness among `entries`: in all of them, and in each operation.
pub fn in_spans<'a>(requests: &Requests, entries: &[NodeId]) -> Vec<Finding<'a>> {
    let (mut failures, mut durations) = (Tally::default(), Tally::default());
    for &id in entries {
        let node = &requests.nodes[id];
        for operation in [None, Some(node.operation)] {
            failures.add(operation, requests, id, node.failed);
            durations.add(operation, requests, id, node.ms);
        }
    }
    let site = |operation: &Option<Name>| Site::Own {
        operation: operation.map_or("", |name| requests.name(name)).to_owned(),
    };
    let service = |finding: Finding<'a>| {
        let service = crate::stats::mode(finding.hits().map(|id| requests.name(requests.nodes[id].service)));
        Finding { service: service.unwrap_or_default().to_owned(), ..finding }
    };
    let failing = failures.groups.iter().filter_map(|(operation, votes)| {
        let rise = votes.rise()?;
        let sign = Sign::Errors { site: site(operation), rise, message: String::new() };
        Some(
            Finding::of_rise("", sign, &rise, rise.doublings(), failures.groups.len())
                .with_votes(votes.above(0.0)),
        )
    });
    let slow = durations.groups.iter().filter_map(|(operation, votes)| {
        let growth = votes.growth(TIME_FLOOR_MS)?;
        let sign = Sign::Latency { site: site(operation), growth };
        Some(
            Finding::of_rise("", sign, &growth.rise, growth.doublings, durations.groups.len())
                .with_votes(votes.above(growth.threshold)),
        )
    });
    failing.chain(slow).map(service).collect()
}

pub fn in_metrics<'a>(metrics: &Metrics<'a>, service: Option<&str>, until: f64) -> Vec<Finding<'a>> {
    metrics.shifts(until, |track| {
        track.role.is_symptom() && !track.outgoing && service.is_none_or(|service| track.owner == service)
    })
}

/// The clearest of several symptoms, preferring the kind that the alert is about.
pub fn clearest<'a>(symptoms: Vec<Finding<'a>>, concern: Concern) -> Option<Finding<'a>> {
    let rank = |finding: &Finding| {
        let is_clear = finding.is_clear();
        (
            (is_clear, is_clear && !concern.is_beside(finding), finding.role().is_none()),
            finding.strength * finding.recency(),
        )
    };
    symptoms.into_iter().max_by(|a, b| rank(a).0.cmp(&rank(b).0).then(rank(a).1.total_cmp(&rank(b).1)))
}

/// When a symptom that was live at `live_at` went away, if it did: a rise, read backwards.
pub fn end(
    symptom: &Finding,
    requests: &Requests,
    entries: &[NodeId],
    metrics: &Metrics,
    live_at: f64,
) -> Option<f64> {
    let marked: Vec<(f64, bool)> = match &symptom.sign {
        Sign::Metric(shift) => {
            let track = metrics.tracks.iter().find(|track| std::ptr::eq(track.series, shift.track.series))?;
            track
                .points
                .iter()
                .map(|(time, value)| (*time, *value > f64::midpoint(shift.level.before, shift.level.after)))
                .collect()
        }
        _ => {
            let operations: HashSet<Name> =
                symptom.votes.iter().map(|(id, _)| requests.nodes[*id].operation).collect();
            let alike = entries.iter().filter(|id| operations.contains(&requests.nodes[**id].operation));
            alike.map(|id| (requests.request(*id).start, shows(symptom, requests, *id))).collect()
        }
    };
    let since = marked.into_iter().filter(|(time, _)| *time >= symptom.onset);
    let backwards: Vec<_> = since.rev().map(|(time, hit)| (live_at - time, hit)).collect();
    let ended = rise(&backwards).filter(|rise| rise.surprise >= 3.0 && rise.doublings() >= 2.0)?;
    Some(live_at - ended.onset)
}

/// Whether a span has the symptom.
fn shows(symptom: &Finding, requests: &Requests, id: NodeId) -> bool {
    match &symptom.sign {
        Sign::Latency { growth, .. } => requests.nodes[id].ms > growth.threshold,
        _ => requests.nodes[id].failed,
    }
}
