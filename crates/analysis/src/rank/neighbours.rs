//! The features that compare a lead with the other findings: in the same entity, and in its neighbours in the graph.

use std::collections::BTreeSet;

use inquest_core::EntityKind;

use super::{Context, Feature, Features, Lead, harm, measure::MAX_LOG};
use crate::{
    detect::{Finding, Part, Sign},
    flow::has_surged,
    graph::{EntityId, Relation},
    stats::Share,
};

/// A finding of this strength is enough to bear another out.
pub const HINT: f64 = 0.6;
/// With this many requests sampled, what a service's spans do not show is half believed not to be there.
const TELLING_REQUESTS: f64 = 20.0;
/// Work has fallen where it is down by this many doublings.
const FELL: f64 = 0.5;
/// The kinds of evidence that say that requests suffer.
const HARM: [Feature; 5] =
    [Feature::OwnTime, Feature::CallsSlow, Feature::RequestMetric, Feature::ErrorsStart, Feature::CallsFail];

impl Context<'_> {
    /// The findings in an entity that began with this one.
    pub fn alongside(&self, entity: EntityId, finding: &Finding) -> impl Iterator<Item = &Finding> {
        let seen = self.seen_in.get(&entity).into_iter().flatten().copied();
        seen.filter(move |other| other.coincides(finding) || std::ptr::eq(*other, finding))
    }

    pub(super) fn other_findings(&self, lead: &Lead, finding: &Finding) -> Features {
        let (entity, evidence) = (lead.pointer.entity, self.evidence(finding));
        let explanation = &self.explanations[lead.finding];
        let beside: Vec<&Finding> =
            self.alongside(entity, finding).filter(|other| other.strength >= HINT).collect();
        let kinds: BTreeSet<Feature> = beside.iter().map(|other| self.evidence(other)).collect();
        let is_short =
            beside.iter().any(|other| other.is_clear() && self.evidence(other) == Feature::Resource);
        let others = kinds
            .iter()
            .filter(|kind| **kind != evidence && !matches!(kind, Feature::UnknownFell | Feature::LostLoad));

        let could_be_in_spans = matches!(
            evidence,
            Feature::RequestMetric | Feature::UnknownRose | Feature::Logs | Feature::LostLoad
        );
        let requests =
            self.traced.get(&entity).filter(|_| could_be_in_spans).map_or(0.0, |requests| *requests as f64);

        let in_spans = beside.iter().any(|other| other.sampled.is_some());
        let work = finding
            .onset
            .and_then(|onset| self.work.around(entity, onset.first))
            .filter(|[before, _]| *before > 0.0);
        let more_work = work.map_or(0.0, |[before, after]| (after / before).log2().clamp(-MAX_LOG, MAX_LOG));
        let may_follow = matches!(evidence, Feature::Resource | Feature::Backlog | Feature::Misses);
        // Harm to requests shows in spans, logs and metrics alike, so one of those adds nothing to another.
        let is_echo = finding.sampled.is_some() || self.spreads(finding);
        let is_flooded = lead.pointer.part == Part::Site && self.surges.contains(&lead.finding);
        let has_fallen = kinds.contains(&Feature::UnknownFell) || more_work < -FELL;
        let explained = match lead.pointer.part {
            Part::Elsewhere | Part::Place => 0.0,
            _ if self.placed.contains(&lead.finding) || self.is_behind_missing_cache(entity, finding) => 1.0,
            _ => explanation.explained,
        };
        let passed_on =
            if matches!(evidence, Feature::AlertMeasure | Feature::QueueMeasure | Feature::MessagesWait) {
                Feature::MeasurePassedOn
            } else {
                Feature::PassedOn
            };
        vec![
            (Feature::Explained, explained),
            (Feature::Explains, (explanation.explains.len() as f64).ln_1p()),
            (passed_on, self.passed_on(lead, finding)),
            (
                Feature::Unconfirmed,
                requests / (requests + TELLING_REQUESTS) * if in_spans { 0.5 } else { 1.0 },
            ),
            (Feature::Corroborated, if is_echo { 0.0 } else { (others.count() as f64).ln_1p() }),
            (Feature::ShortAndSuffering, f64::from(is_short && HARM.iter().any(|kind| kinds.contains(kind)))),
            (
                Feature::FollowsLoad,
                if may_follow {
                    (more_work / finding.doublings).clamp(0.0, 1.0)
                } else {
                    f64::from(is_flooded)
                },
            ),
            (Feature::SendsMore, f64::from(self.floods(lead))),
            (
                Feature::LoadsDatabase,
                f64::from(evidence == Feature::Misses && self.loads_a_database(finding)),
            ),
            (
                Feature::WorkFell,
                f64::from(has_fallen && matches!(evidence, Feature::RequestMetric | Feature::UnknownRose)),
            ),
        ]
    }

    /// From 0 to 1. Spans tell an entity's own work from its waiting. Metrics, logs and queues do not, so there
    /// the trouble of whatever it depends on may be all that they show.
    fn passed_on(&self, lead: &Lead, finding: &Finding) -> f64 {
        let (graph, entity, evidence) = (&self.telemetry.graph, lead.pointer.entity, self.evidence(finding));
        let names_another = finding.pointers.iter().any(|pointer| pointer.part == Part::Mentioned);
        if names_another && lead.pointer.part == Part::Site {
            return 1.0;
        }
        let is_own = finding.sampled.is_some() && evidence != Feature::MessagesWait;
        if is_own || matches!(evidence, Feature::Resource | Feature::Stopped) {
            return 0.0;
        }
        let is_cause = |other: &&Finding| {
            let is_its_call = lead.pointer.part == Part::Caller
                && other.pointers.iter().any(|pointer| pointer.entity == entity);
            let could_harm = match self.evidence(other) {
                Feature::UnknownFell | Feature::LostLoad | Feature::SkippedStep | Feature::Silence => false,
                Feature::QueueMeasure => false,
                Feature::Backlog | Feature::AlertMeasure => graph.kind(other.entity()) != EntityKind::Queue,
                // A busy service that still answers well harms no one. A host or a database may say no more than that.
                Feature::Resource => graph.kind(other.entity()) != EntityKind::Service,
                _ => true,
            };
            could_harm && !is_its_call && (finding.onset.is_none() || other.coincides(finding))
        };
        let needed = graph
            .dependencies(entity, true)
            .flat_map(|needed| self.seen_in.get(&needed).into_iter().flatten().copied());
        let is_outgoing =
            |other: &&Finding| self.telemetry.track(other).is_some_and(|track| track.meaning.outgoing);
        let causes = needed.filter(is_cause).chain(self.alongside(entity, finding).filter(is_outgoing));
        causes.map(|cause| cause.strength.min(1.0) * self.could_account(cause, finding)).fold(0.0, f64::max)
    }

    /// From 0 to 1: whether a change is large enough to be the cause of another.
    fn could_account(&self, cause: &Finding, effect: &Finding) -> f64 {
        let [own, other] = [cause, effect].map(|finding| harm::kind(self.telemetry, finding).flatten());
        let by_factor = cause.doublings / effect.doublings.min(2.0 * MAX_LOG);
        match self.evidence(effect) {
            Feature::AlertMeasure | Feature::QueueMeasure | Feature::Backlog | Feature::MessagesWait => {
                cause.doublings / 2.0
            }
            // A callee may be called several times, so a part of the step is enough.
            _ if own.is_some() && own == other => (2.0 * harm::step(cause) / harm::step(effect)).sqrt(),
            _ => by_factor,
        }
        .min(1.0)
    }

    /// A cache that stops answering sends its load to the database behind it.
    fn is_behind_missing_cache(&self, entity: EntityId, finding: &Finding) -> bool {
        let is_in_front = |misses: &&Finding| {
            misses.coincides(finding)
                && self.telemetry.graph.databases_beside(misses.entity()).any(|it| it == entity)
        };
        self.missing_caches.iter().any(is_in_front)
    }

    fn loads_a_database(&self, misses: &Finding) -> bool {
        let mut databases = self.telemetry.graph.databases_beside(misses.entity());
        databases.any(|database| self.alongside(database, misses).any(Finding::is_clear))
    }

    /// Whether the lead is on a producer whose messages surged, into a queue that they now fill.
    pub(super) fn floods(&self, lead: &Lead) -> bool {
        lead.pointer.part == Part::Caller
            && self.surges.contains(&lead.finding)
            && self
                .telemetry
                .sending(lead.pointer.entity, &self.findings[lead.finding])
                .is_some_and(has_surged)
    }

    /// Of the entity's other calls or callers, how many suffer alike. Where the detector could not tell how many are
    /// fine, the graph does.
    pub(super) fn others(&self, lead: &Lead, finding: &Finding) -> Share {
        let (graph, entity) = (&self.telemetry.graph, lead.pointer.entity);
        let callers: Vec<EntityId> = graph.sources(entity, Relation::Calls).collect();
        if lead.pointer.part == Part::LastCallee {
            let hits = lead.pointer.others.hits;
            return Share { hits, total: callers.len().saturating_sub(1).max(hits) };
        }
        let call = |finding: &Finding| Some((self.telemetry.track(finding)?.caller?, finding.entity()));
        let Some(own) = call(finding)
            .filter(|_| matches!(finding.sign, Sign::Metric(_)) && lead.pointer.part != Part::Place)
        else {
            return lead.pointer.others;
        };
        let calls = callers
            .into_iter()
            .map(|caller| (caller, entity))
            .chain(graph.targets(entity, Relation::Calls).map(|callee| (entity, callee)));
        let suffers = |ends: (EntityId, EntityId)| {
            self.alongside(ends.1, finding).any(|other| other.strength >= HINT && call(other) == Some(ends))
        };
        Share::of(calls.filter(|ends| *ends != own && self.measured_calls.contains(ends)).map(suffers))
    }
}
