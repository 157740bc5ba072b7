//! What the alert's subject showed, since when and until when.

use foldhash::HashSet;
use inquest_catalog::{Concern, Role};

use crate::{
    Target, Telemetry,
    detect::{self, Finding, Movement, Sign, Site, TIME_FLOOR_MS, Tally},
    graph::Reach,
    requests::{Name, NodeId, Requests, SampleKind, Work},
    stats::{among_ticks, mode, rise},
};

/// Fewer requests than these show neither health nor harm.
pub const ENOUGH_REQUESTS: usize = 10;
/// A symptom has ended where it had doubled this often, read backwards, with these decades of surprise.
const ENDED_DOUBLINGS: f64 = 2.0;
const ENDED_SURPRISE: f64 = 3.0;
/// The seconds that rules commonly wait. Of two symptoms, one that is much older is less likely what fired.
const USUAL_WAIT: f64 = 300.0;

impl Telemetry<'_> {
    /// The sampled spans by which requests entered the alert's service or, with none named, the system.
    pub fn entries(&self, until: Option<f64>) -> Vec<NodeId> {
        let mut nodes = self.nodes(until, |kind| kind != SampleKind::Harmed);
        nodes.retain(|id| match (self.target, &self.requests.nodes[*id]) {
            (Target::System, node) => node.parent.is_none() && node.work == Work::Entry,
            (Target::Entity(service), node) => node.service == service && node.work == Work::Entry,
            (Target::Unseen, _) => false,
        });
        nodes
    }

    /// What the rule's own measure did, if it is abnormal around the alert.
    pub fn breach(&self) -> Option<Finding> {
        let (id, measure) = self.measure?;
        detect::alert_measure(id, &self.tracks[id], measure, self.alert.as_second())
    }

    /// The clearest harm to the subject's requests, in its spans or its metrics. It may be far from clear.
    pub fn request_symptom(&self, until: Option<f64>) -> Option<Finding> {
        let entries = self.entries(until);
        let mut symptoms = in_spans(&self.requests, &entries);
        symptoms.extend(self.lost_traffic(&entries).filter(|_| self.concern == Concern::Traffic));
        symptoms.extend(detect::metrics(self, until, |track| {
            let may_tell = track.is_of_requests()
                || track.role() == Role::Unknown
                || track.role() == Role::Load && self.concern == Concern::Traffic;
            self.concerns(track.owner) && may_tell && !track.meaning.outgoing
        }));
        self.clearest(symptoms.iter()).cloned()
    }

    /// The clearest finding about the subject itself that is of the alert's kind.
    pub fn own_symptom<'f>(&self, findings: &'f [Finding]) -> Option<&'f Finding> {
        let reach = self.graph.reach(self.target.id().as_slice());
        let is_own = |finding: &&Finding| match &finding.sign {
            Sign::Latency { site: Site::Queue { queue }, .. } | Sign::Unconsumed { queue, .. }
                if self.concerns(*queue) =>
            {
                true
            }
            // What a service is sent often ends up in the logs of those that it calls.
            Sign::Log { secret: Some(_), .. } => reach(finding.entity()) == Reach::Dependency,
            _ => self.concerns(finding.entity()),
        };
        self.clearest(
            findings.iter().filter(is_own).filter(|finding| finding.is_clear() && self.fits(finding)),
        )
    }

    fn clearest<'f>(&self, symptoms: impl Iterator<Item = &'f Finding>) -> Option<&'f Finding> {
        let rank = |finding: &Finding| {
            let is_known = self.track(finding).is_none_or(|track| track.role() != Role::Unknown);
            let rose = finding.shift().is_none_or(|shift| shift.movement != Movement::Fell);
            let age = finding.onset.map_or(0.0, |onset| {
                (self.troubled_by - onset.first).max(0.0) / (USUAL_WAIT + onset.resolution())
            });
            let class = (
                finding.is_clear(),
                is_known,
                is_known || rose,
                self.fits(finding),
                finding.sampled.is_some() && finding.is_clear(),
                finding.onset.is_some(),
            );
            (class, finding.strength / (1.0 + age * age))
        };
        symptoms.max_by(|a, b| rank(a).0.cmp(&rank(b).0).then(rank(a).1.total_cmp(&rank(b).1)))
    }

    /// Requests became rarer: the moments between them became more frequent.
    fn lost_traffic(&self, entries: &[NodeId]) -> Option<Finding> {
        let times = entries.iter().map(|id| self.requests.request(*id).start);
        let seen = among_ticks(times.clone(), (times.clone().next()?, times.fold(0.0, f64::max)));
        let rise = rise(&seen.into_iter().map(|(time, is_request)| (time, !is_request)).collect::<Vec<_>>())?;
        Some(Finding::of_rise(self.requests.nodes[entries[0]].service, Sign::LostTraffic, &rise, 1))
    }

    /// When a symptom that was live at the alert went away, if it did: a rise, read backwards.
    pub fn end_of(&self, symptom: &Finding) -> Option<f64> {
        let requests = &self.requests;
        let marked: Vec<(f64, bool)> = match (&symptom.sign, &symptom.sampled) {
            (Sign::Metric(shift), _) => {
                let [before, after] = shift.levels();
                let points = self.tracks[shift.track].points.iter();
                points.map(|(time, value)| (*time, (value - after).abs() < (value - before).abs())).collect()
            }
            (sign, Some(sampled)) => {
                let operations: HashSet<Name> =
                    sampled.votes.iter().map(|vote| requests.nodes[vote.node].operation).collect();
                let alike = self
                    .entries(None)
                    .into_iter()
                    .filter(|id| operations.contains(&requests.nodes[*id].operation));
                let shows = |id: NodeId| match sign {
                    Sign::Latency { .. } => requests.nodes[id].ms > sampled.threshold,
                    _ => requests.nodes[id].failed,
                };
                alike.map(|id| (requests.request(id).start, shows(id))).collect()
            }
            (_, None) => return None,
        };
        let onset = symptom.onset?.first;
        let since = marked.into_iter().filter(|(time, _)| *time >= onset);
        let backwards: Vec<_> = since.rev().map(|(time, hit)| (self.live_at - time, hit)).collect();
        let ended = rise(&backwards)
            .filter(|rise| rise.surprise >= ENDED_SURPRISE && rise.doublings() >= ENDED_DOUBLINGS)?;
        Some(self.live_at - ended.onset)
    }
}

/// Failures and slowness among `entries`: in all of them, and in each operation.
fn in_spans(requests: &Requests, entries: &[NodeId]) -> Vec<Finding> {
    let (mut failures, mut durations) = (Tally::default(), Tally::default());
    for &id in entries {
        let node = &requests.nodes[id];
        for operation in [None, Some(node.operation)] {
            failures.add(operation, requests, id, node.failed);
            durations.add(operation, requests, id, node.ms);
        }
    }
    let Some(service) = mode(entries.iter().map(|id| requests.nodes[*id].service)) else { return Vec::new() };
    let site = |operation: &Option<Name>| Site::Own {
        operation: operation.map_or("", |name| requests.name(name)).to_owned(),
    };
    let failing = failures.groups.iter().filter_map(|(operation, votes)| {
        let sign = Sign::Errors { site: site(operation), message: String::new() };
        Some(Finding::of_votes(service, sign, votes.rise()?, votes, failures.groups.len()))
    });
    let slow = durations.groups.iter().filter_map(|(operation, votes)| {
        let growth = votes.growth(TIME_FLOOR_MS)?;
        let sign = Sign::Latency { site: site(operation), growth };
        Some(Finding::of_growth(service, sign, &growth, votes, durations.groups.len()))
    });
    let mut symptoms: Vec<Finding> = failing.chain(slow).collect();
    // Where the alert names no service, the symptom is that of the one whose requests show it.
    for symptom in &mut symptoms {
        symptom.pointers[0].entity =
            mode(symptom.hits().map(|id| requests.nodes[id].service)).unwrap_or(service);
    }
    symptoms
}
