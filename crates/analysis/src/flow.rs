//! Messages that arrive in a queue, against those that are taken from it.

use inquest_catalog::Role;
use inquest_core::{CauseKind, EntityKind, Signal, SpanKind, Statistic};

use crate::{
    Telemetry,
    conventions::Meaning,
    detect::{Finding, Sign, Site},
    graph::EntityId,
    requests::{NodeId, SampleKind, Work},
    stats::mean,
    tracks::Track,
};

/// Arrivals have surged at this multiple of their earlier rate.
const SURGE: f64 = 1.5;
/// Consumers keep their pace at this share of their earlier rate, and take nothing at this share of the arrivals.
const SAME_PACE: f64 = 0.9;
const NOTHING: f64 = 0.05;

/// Messages a second, before the onset and since.
pub type Rates = [f64; 2];

#[derive(Debug, Clone, Copy)]
pub struct Flow {
    pub queue: EntityId,
    /// Rates from spans are those of the sample.
    pub from: Signal,
    pub sent: Rates,
    pub taken: Rates,
}

impl Flow {
    /// Whether more arrives, while the consumers do as much as ever.
    pub fn is_surge(&self) -> bool {
        has_surged(self.sent) && self.taken[1] >= SAME_PACE * self.taken[0] || self.has_unseen_sender()
    }

    /// A queue that fills while far more is taken from it is fed by something, even if no span shows that.
    pub fn has_unseen_sender(&self) -> bool {
        has_surged(self.taken) && has_surged([self.sent[1], self.taken[1]])
    }

    pub fn has_stopped(&self) -> bool {
        self.taken[1] < NOTHING * self.sent[1]
    }
}

pub fn has_surged([before, after]: Rates) -> bool {
    after > SURGE * before
}

impl Telemetry<'_> {
    /// The queue in which a finding shows messages waiting.
    pub fn queue_of(&self, finding: &Finding) -> Option<EntityId> {
        match finding.sign {
            Sign::Unconsumed { queue, .. } | Sign::Latency { site: Site::Queue { queue }, .. } => Some(queue),
            _ => Some(finding.entity()).filter(|entity| {
                self.graph.kind(*entity) == EntityKind::Queue && self.kind(finding) == CauseKind::Backlog
            }),
        }
    }

    /// By the broker's own counts, or else by spans.
    pub fn flow(&self, finding: &Finding) -> Option<Flow> {
        let (queue, onset) = (self.queue_of(finding)?, finding.onset?.last_normal);
        let counted = |role| {
            let tracks = self.series().filter(|(_, track)| track.owner == queue && track.role() == role);
            tracks.map(|(_, track)| rates(track, onset)).reduce(|all, one| [all[0] + one[0], all[1] + one[1]])
        };
        if let Some((sent, taken)) = counted(Role::Sent).zip(counted(Role::Taken)) {
            return Some(Flow { queue, from: Signal::Metrics, sent, taken });
        }
        let sent = self.span_rates(onset, |id| self.sends_to(id, queue))?;
        let taken = self.span_rates(onset, |id| self.takes_from(id, queue))?;
        Some(Flow { queue, from: Signal::Spans, sent, taken })
    }

    /// What one producer sends to the queue of a finding.
    pub fn sending(&self, producer: EntityId, finding: &Finding) -> Option<Rates> {
        let (queue, nodes) = (self.queue_of(finding)?, &self.requests.nodes);
        self.span_rates(finding.onset?.last_normal, |id| {
            nodes[id].service == producer && self.sends_to(id, queue)
        })
    }

    pub fn takes_from(&self, id: NodeId, queue: EntityId) -> bool {
        let (requests, node) = (&self.requests, &self.requests.nodes[id]);
        let named = || requests.attribute(id, Meaning::Destination)?.text();
        node.work == Work::Entry
            && node.span.kind == SpanKind::Consumer
            && (node.parent.is_some_and(|parent| self.sends_to(parent, queue))
                || named() == Some(self.graph.name(queue)))
    }

    fn sends_to(&self, id: NodeId, wanted: EntityId) -> bool {
        let node = &self.requests.nodes[id];
        node.span.kind == SpanKind::Producer
            && matches!(node.work, Work::Publish { queue, .. } | Work::Outside { peer: queue } if queue == wanted)
    }

    /// Nothing where no such span was seen. Only the ordinary sample is even over time.
    fn span_rates(&self, onset: f64, counts: impl Fn(NodeId) -> bool) -> Option<Rates> {
        let requests = &self.requests;
        let (first, last) = (requests.traces.first()?.start, requests.traces.last()?.start);
        let ids = self.nodes(None, |kind| kind == SampleKind::Ordinary).into_iter().filter(|id| counts(*id));
        let times: Vec<f64> = ids.map(|id| requests.nodes[id].start).collect();
        let before = times.iter().filter(|time| **time <= onset).count() as f64;
        let rates = [before / (onset - first), (times.len() as f64 - before) / (last - onset)];
        (!times.is_empty() && first < onset && onset < last).then_some(rates)
    }
}

fn rates(track: &Track, onset: f64) -> Rates {
    let steps = track.points.windows(2).map(|pair| {
        let [(from, earlier), (to, reading)] = [pair[0], pair[1]];
        let is_total = track.series.statistic != Statistic::Rate;
        (to, if is_total { (reading - earlier).max(0.0) / (to - from) } else { reading })
    });
    [false, true].map(|is_after| {
        mean(steps.clone().filter(|(time, _)| (*time > onset) == is_after).map(|(_, rate)| rate))
    })
}
