//! Why messages wait: the consumer is absent, stuck or slow, or the producer surged.

use inquest_catalog::Role;
use inquest_core::{CauseKind, SpanKind};

use crate::{
    Suspicion, Telemetry,
    conventions::Meaning,
    detect::{Part, Sign},
    flow::Flow,
    graph::{EntityId, Relation},
    stats::{Share, mode},
};

/// A message that is taken this often, and for half of all that is taken, holds the rest up.
const MIN_DELIVERIES: usize = 3;

/// One message that a consumer takes again and again.
pub struct Redelivery {
    pub message_id: String,
    /// Of the messages taken since the onset, those that were this one.
    pub deliveries: Share,
}

pub fn redelivery(telemetry: &Telemetry, suspicion: &Suspicion) -> Option<Redelivery> {
    let (requests, since) = (&telemetry.requests, suspicion.findings[0].0.onset?.last_normal);
    let taken = requests.nodes.iter().enumerate().filter(|(_, node)| {
        node.service == suspicion.id && node.span.kind == SpanKind::Consumer && node.start > since
    });
    let ids: Vec<String> =
        taken.filter_map(|(id, _)| Some(requests.attribute(id, Meaning::MessageId)?.to_string())).collect();
    let message_id = mode(&ids)?.clone();
    let deliveries = Share::of(ids.iter().map(|id| *id == message_id));
    (deliveries.hits >= MIN_DELIVERIES && deliveries.rate() >= 0.5)
        .then_some(Redelivery { message_id, deliveries })
}

/// Whether an entity is the queue, or sends to it, or takes from it.
pub fn handles(telemetry: &Telemetry, entity: EntityId, queue: EntityId) -> bool {
    let mut ends = [Relation::PublishesTo, Relation::ConsumesFrom].into_iter();
    entity == queue || ends.any(|end| telemetry.graph.sources(queue, end).any(|it| it == entity))
}

/// The sign of what a suspect does with a queue's messages, if they are the trouble.
pub fn state(telemetry: &Telemetry, suspicion: &Suspicion, flow: Option<Flow>) -> Option<&'static str> {
    let (lead, part) = &suspicion.findings[0];
    let queue = telemetry.queue_of(lead).filter(|_| *part != Part::Place)?;
    let has_stopped = matches!(lead.sign, Sign::Unconsumed { stopped: true, .. })
        || flow.is_some_and(|it| it.has_stopped());
    let is_surge = flow.is_some_and(|flow| flow.is_surge());
    match part {
        _ if queue == suspicion.id && has_stopped => Some("nothing taken"),
        _ if queue == suspicion.id => is_surge.then_some("surge"),
        Part::Caller => is_surge.then_some("surge"),
        _ if has_stopped && is_running(telemetry, suspicion) => Some("stalled consumer"),
        _ if has_stopped => Some("stopped consumer"),
        _ if is_surge => Some("flooded consumer"),
        _ => Some("slow consumer"),
    }
}

/// Whether its own metrics go on to the alert, and none says that it is down.
fn is_running(telemetry: &Telemetry, suspicion: &Suspicion) -> bool {
    let own = || telemetry.series().map(|(_, track)| track).filter(|track| track.owner == suspicion.id);
    let has_ended = suspicion.findings.iter().any(|(finding, _)| {
        finding.shift().is_some()
            && matches!(telemetry.kind(finding), CauseKind::Down | CauseKind::Restarts)
            && telemetry.track(finding).is_some_and(|track| track.role() != Role::Load)
    });
    let is_down =
        own().any(|track| track.role() == Role::Up && track.points.last().is_some_and(|it| it.1 == 0.0));
    let lately = telemetry.settled.min(0.0) - crate::USUAL_LAG_SECONDS;
    !has_ended && !is_down && own().any(|track| track.points.last().is_some_and(|it| it.0 >= lately))
}
