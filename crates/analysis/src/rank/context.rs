//! What the features of a lead are measured against, and which leads have anything to do with the alert.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use inquest_catalog::{Concern, Role};
use inquest_core::{CauseKind, EntityKind};

use super::{
    Candidate, Contest, Feature, Lead, Link, Scored,
    explain::{Explanation, explanations},
    harm::{self, Harmed, Kind, Peak, Work},
    leads::{find_cohorts, leads},
    places::{self, Shared},
};
use crate::{
    Target, Telemetry,
    detect::{Change, Cohort, Finding, Part, Sign},
    graph::{EntityId, Reach},
    symptom::ENOUGH_REQUESTS,
};

/// Of one kind of evidence against one entity, only the strongest leads are scored.
const MAX_LEADS: usize = 4;
/// The correlation at which two series move together.
const ALIKE: f64 = 0.7;
/// An entity with this share of the most harm that any adds may be the source of all of it.
const MAIN_FLOW: f64 = 0.4;
/// With no onset to go by, a service counts as traced if it sent spans in these last seconds before the alert.
const LATELY: f64 = 60.0;

pub struct Context<'c> {
    pub telemetry: &'c Telemetry<'c>,
    pub findings: &'c [Finding],
    /// It may be a doubtful one: the alert fired, so even that is the best guess at when and how.
    pub symptom: Option<&'c Finding>,
    pub changes: &'c [Change],
    pub cohorts: Vec<Vec<Cohort>>,
    pub leads: Vec<Lead>,
    pub(super) explanations: Vec<Explanation>,
    /// The findings seen in each entity.
    pub(super) seen_in: HashMap<EntityId, Vec<&'c Finding>>,
    /// How many sampled requests reached each service since the onset.
    pub(super) traced: HashMap<EntityId, usize>,
    /// Whether the symptom shows only in metrics of requests whose spans look fine.
    pub is_unconfirmed: bool,
    pub(super) harmed: Option<Harmed>,
    pub(super) peaks: BTreeMap<Kind<'c>, Peak>,
    pub(super) work: Work<'c>,
    /// How many series each entity has of each role.
    pub(super) siblings: HashMap<(EntityId, Role), usize>,
    /// For each finding in a series, how closely that moves with the symptom.
    pub(super) likeness: Vec<Option<f64>>,
    /// The entities whose requests, or whose series of unknown meaning, clearly moved with the symptom.
    pub(super) sufferers: BTreeSet<EntityId>,
    /// The calls that a series measures, by caller and callee.
    pub(super) measured_calls: HashSet<(EntityId, EntityId)>,
    pub(super) missing_caches: Vec<&'c Finding>,
    /// The findings in a queue that fills because more arrives.
    pub(super) surges: HashSet<usize>,
    pub(super) shared: BTreeMap<EntityId, Shared>,
    /// The findings that a host or a zone may account for.
    pub(super) placed: HashSet<usize>,
    reach: Box<dyn Fn(EntityId) -> Reach + 'c>,
}

impl<'c> Context<'c> {
    pub fn new(
        telemetry: &'c Telemetry<'c>,
        findings: &'c [Finding],
        symptom: Option<&'c Finding>,
        changes: &'c [Change],
    ) -> Self {
        let cohorts = find_cohorts(telemetry, findings);
        let mut seen_in: HashMap<_, Vec<_>> = HashMap::default();
        findings.iter().for_each(|finding| seen_in.entry(finding.entity()).or_default().push(finding));
        let since = symptom
            .filter(|symptom| symptom.is_clear())
            .and_then(|symptom| symptom.onset)
            .map_or(-LATELY, |onset| onset.last_normal);
        let mut traced: HashMap<EntityId, usize> = HashMap::default();
        let recent = telemetry
            .requests
            .nodes
            .iter()
            .filter(|node| node.start >= since && node.work == crate::Work::Entry);
        recent.for_each(|node| *traced.entry(node.service).or_default() += 1);
        let mut siblings: HashMap<_, usize> = HashMap::default();
        telemetry
            .series()
            .for_each(|(_, track)| *siblings.entry((track.owner, track.role())).or_default() += 1);
        let is_surge = |index: &usize| telemetry.flow(&findings[*index]).is_some_and(|flow| flow.is_surge());
        let surges = (0..findings.len()).filter(is_surge).collect();
        let shared = places::in_spans(telemetry, findings);
        let leads = leads(telemetry, findings, &cohorts, &shared);
        let placed = shared.values().filter(|shared| shared.breadth > 1 && shared.stands_out);
        let placed = placed.flat_map(|shared| shared.findings.iter().copied()).collect();
        let misses =
            |finding: &&Finding| telemetry.track(finding).is_some_and(|track| track.role() == Role::Misses);
        let mut context = Self {
            siblings,
            surges,
            is_unconfirmed: false,
            measured_calls: telemetry
                .series()
                .filter_map(|(_, track)| Some((track.caller?, track.owner)))
                .collect(),
            likeness: findings.iter().map(|finding| harm::likeness(finding.shift()?, symptom?)).collect(),
            sufferers: BTreeSet::new(),
            missing_caches: findings.iter().filter(|finding| finding.is_clear()).filter(misses).collect(),
            placed,
            shared,
            leads,
            explanations: explanations(&telemetry.requests, findings),
            traced,
            harmed: symptom.filter(|symptom| symptom.is_clear()).and_then(Harmed::of),
            peaks: BTreeMap::new(),
            work: Work::of(telemetry),
            reach: Box::new(telemetry.graph.reach(telemetry.target.id().as_slice())),
            telemetry,
            findings,
            symptom,
            changes,
            cohorts,
            seen_in,
        };
        let in_metrics = symptom.filter(|symptom| {
            !matches!(context.evidence(symptom), Feature::AlertMeasure | Feature::QueueMeasure)
                && symptom.shift().is_some()
        });
        context.is_unconfirmed = in_metrics.is_some() && telemetry.entries(None).len() >= ENOUGH_REQUESTS;
        context.peaks = context.peaks();
        let suffers = |index: &usize| {
            let finding = &findings[*index];
            let is_harm = finding.site().is_some()
                || matches!(context.evidence(finding), Feature::RequestMetric | Feature::UnknownRose);
            is_harm && context.moves_with_symptom(*index)
        };
        context.sufferers =
            (0..findings.len()).filter(suffers).map(|index| findings[index].entity()).collect();
        context
    }

    pub fn reach(&self, entity: EntityId) -> Reach {
        (self.reach)(entity)
    }

    pub fn begins_with_symptom(&self, finding: &Finding) -> bool {
        self.symptom.is_some_and(|symptom| symptom.is_clear() && symptom.coincides(finding))
    }

    /// Whether a clear finding goes with the symptom, in time and in shape, as far as those can be compared.
    fn moves_with_symptom(&self, index: usize) -> bool {
        let finding = &self.findings[index];
        let is_dated = self.symptom.is_some_and(|symptom| symptom.is_clear() && symptom.onset.is_some());
        finding.is_clear()
            && (!is_dated || self.begins_with_symptom(finding))
            && self.likeness[index].is_none_or(|likeness| likeness >= ALIKE)
    }

    /// Whether the finding is what the alert's subject showed.
    pub fn is_symptom(&self, finding: &Finding) -> bool {
        self.symptom.is_some_and(|symptom| std::ptr::eq(symptom, finding))
    }

    /// The leads that may be about the alert or, if not `related`, those that cannot be.
    pub fn contest(&self, related: bool) -> Contest {
        let mut kept: BTreeMap<(&_, EntityId), BTreeMap<_, Vec<usize>>> = BTreeMap::new();
        for (index, lead) in
            self.leads.iter().enumerate().filter(|(_, lead)| self.link(lead).is_some() == related)
        {
            let Lead { finding, pointer } = lead;
            let kinds =
                kept.entry((self.telemetry.graph.entity(pointer.entity), pointer.entity)).or_default();
            kinds
                .entry((self.evidence(&self.findings[*finding]), pointer.part as u8))
                .or_default()
                .push(index);
        }
        kept.retain(|(entity, _), _| entity.kind != EntityKind::Namespace);
        let positions: HashMap<EntityId, usize> = kept.keys().map(|(_, id)| *id).zip(0..).collect();
        let mut owners: HashMap<usize, BTreeSet<usize>> = HashMap::default();
        for lead in &self.leads {
            owners.entry(lead.finding).or_default().extend(positions.get(&lead.pointer.entity));
        }
        let merit = |index: &usize| {
            let finding = &self.findings[self.leads[*index].finding];
            finding.strength.min(10.0)
                * finding.doublings
                * if self.begins_with_symptom(finding) { 2.0 } else { 1.0 }
        };
        let scored = |index: usize| {
            let lead = &self.leads[index];
            Scored {
                lead: index,
                features: self.features(lead, related),
                link: self.link(lead).unwrap_or(Link::Weak),
                standalone: self
                    .is_standalone(lead.finding)
                    .then(|| owners[&lead.finding].iter().copied().collect()),
            }
        };
        let candidates = kept.into_iter().map(|((entity, _), kinds)| {
            let strongest = kinds.into_values().flat_map(|mut leads| {
                leads.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
                leads.into_iter().take(MAX_LEADS)
            });
            Candidate { entity: entity.clone(), leads: strongest.map(scored).collect() }
        });
        Contest {
            candidates: candidates.collect(),
            none: if related { self.features_of_none() } else { Vec::new() },
        }
    }

    /// Nothing where the lead cannot be about the alert. A cause needs a path in the graph to the subject, or else
    /// an onset in common with its symptom.
    fn link(&self, lead: &Lead) -> Option<Link> {
        let Telemetry { target, concern, .. } = *self.telemetry;
        let finding = &self.findings[lead.finding];
        let kind = self.telemetry.kind(finding);
        if target == Target::Unseen || (kind == CauseKind::Secret) != (concern == Concern::Secret) {
            return None;
        }
        let is_own = target == Target::Entity(lead.pointer.entity);
        let together = self.begins_with_symptom(finding);
        // Nothing that a service calls can make its certificate run out, or fill its disk long before.
        let needs_onset = matches!(concern, Concern::Resource | Concern::Expiry);
        let symptom = self.symptom.filter(|symptom| symptom.is_clear());
        let has_onset = symptom.is_some_and(|symptom| symptom.onset.is_some());
        let uses_more = matches!(kind, CauseKind::Saturation | CauseKind::Fanout | CauseKind::Retries);
        let link = match self.reach(lead.pointer.entity) {
            _ if self.is_symptom(finding) => Link::Path,
            _ if concern == Concern::Expiry => return None,
            Reach::Dependency if is_own || together || !needs_onset => Link::Path,
            // Those who share a resource suffer when it runs out. Only using more of it makes them its cause.
            Reach::Neighbour | Reach::Unknown if concern == Concern::Resource && !uses_more => return None,
            Reach::Neighbour if together => Link::Path,
            Reach::Unknown if together => Link::Onset,
            Reach::Neighbour if symptom.is_none() => return None,
            Reach::Neighbour | Reach::Unknown if concern == Concern::Secret => Link::Weak,
            Reach::Neighbour | Reach::Unknown if self.telemetry.is_about_requests() => Link::Weak,
            Reach::Neighbour | Reach::Unknown if has_onset && !needs_onset => Link::Weak,
            _ => return None,
        };
        let is_unmeasured = symptom.is_none()
            && (self.telemetry.measure.is_some()
                || !self.telemetry.is_about_requests()
                || self.spreads(finding)
                || !finding.is_clear());
        let is_only_quiet = kind == CauseKind::Silent && concern != Concern::MissingData;
        let is_contradicted = self.is_unconfirmed
            && self.traced.contains_key(&lead.pointer.entity)
            && self.alongside(finding.entity(), finding).all(|other| other.sampled.is_none());
        let is_unproven = finding.onset.is_none() && finding.sampled.is_some() || is_contradicted;
        Some(if is_unmeasured || is_only_quiet || is_unproven { Link::Weak } else { link })
    }

    /// Whether it is clear harm in spans that nothing else accounts for.
    fn is_standalone(&self, index: usize) -> bool {
        let finding = &self.findings[index];
        matches!(finding.sign, Sign::Errors { .. } | Sign::Latency { .. })
            && finding.is_clear()
            && self.explanations[index].explained < 0.5
    }

    fn peaks(&self) -> BTreeMap<Kind<'c>, Peak> {
        let mut peaks: BTreeMap<Kind, Peak> = BTreeMap::new();
        let related =
            self.leads.iter().filter(|lead| lead.pointer.part == Part::Site && self.link(lead).is_some());
        let of_kind = |lead: &Lead| {
            let finding = &self.findings[lead.finding];
            finding.onset.and(harm::kind(self.telemetry, finding)).map(|kind| (lead.finding, finding, kind))
        };
        let found: Vec<_> = related.filter_map(of_kind).collect();
        for &(index, finding, kind) in &found {
            let flows = &mut peaks.entry(kind).or_default().flows;
            // The subject feels every cause, so its own harm is no yardstick.
            if let Some(flow) =
                self.flow(finding).filter(|_| self.telemetry.target != Target::Entity(finding.entity()))
            {
                *flows.entry(finding.entity()).or_default() +=
                    flow * self.likeness[index].unwrap_or(1.0).max(0.0);
            }
        }
        for (index, finding, kind) in found {
            let peak = peaks.entry(kind).or_default();
            // A sharp rise in a trickle of requests is not what the others are diluted copies of.
            if self.moves_with_symptom(index)
                && peak.share_of_flow(finding.entity()).is_none_or(|share| share >= MAIN_FLOW)
            {
                peak.doublings = peak.doublings.max(finding.doublings);
            }
        }
        peaks
    }

    /// The harm that a metric of requests adds: its step, times the traffic behind it.
    pub(super) fn flow(&self, finding: &Finding) -> Option<f64> {
        let track = self.telemetry.track(finding).filter(|track| track.is_of_requests())?;
        let is_count = track.series.statistic == inquest_core::Statistic::Rate;
        let traffic = if is_count { 1.0 } else { self.work.around(track.owner, finding.onset?.first)?[1] };
        Some(harm::step(finding) * traffic)
    }
}
