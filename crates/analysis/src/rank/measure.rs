//! Measures the features of a lead. Each has a bounded range, so that no one of them can outvote all the rest.

use std::collections::BTreeSet;

use inquest_catalog::Role;
use inquest_core::CauseKind;

use super::{
    Context, Feature, Features, Lead,
    explain::gave_up,
    harm::{self, likeness},
    leads::place_of,
};
use crate::{
    Target,
    detect::{Finding, Movement, Part, Sign, Site},
    graph::{EntityId, Reach},
    stats::Share,
};

/// Beyond these, more strength tells no more: in spans, and in a series.
const MAX_CERTAINTY: f64 = 8.0;
const MAX_BEYOND_NOISE: f64 = 30.0;
/// The most that a ratio, a lag or a count may add, as its natural logarithm.
const MAX_LOG: f64 = 3.0;
/// The seconds after which a change that no symptom dates counts as old.
const OLD_SECONDS: f64 = 300.0;
/// A finding of this strength is enough to bear another out.
const HINT: f64 = 0.6;

impl Context<'_> {
    /// Without `related`, the features that compare it with the symptom are left out.
    pub(super) fn features(&self, lead: &Lead, related: bool) -> Features {
        let finding = &self.findings[lead.finding];
        let mut features = vec![(self.evidence(finding), 1.0)];
        features.extend(self.size(finding));
        if related {
            features.extend(self.timing(finding));
            features.extend(self.fit_to_alert(lead, finding));
        }
        features.extend(self.other_findings(lead, finding));
        features.extend(self.part(lead, finding));
        features.extend(self.change(lead, finding));
        features.retain(|(_, value)| *value != 0.0 && value.is_finite());
        features
    }

    pub(super) fn features_of_none(&self) -> Features {
        match self.symptom {
            None => vec![(Feature::NoSymptom, 1.0)],
            Some(_) if self.is_symptom_unconfirmed() => vec![(Feature::SymptomUnconfirmed, 1.0)],
            Some(symptom) => vec![(Feature::ClearSymptom, symptom.strength.min(MAX_CERTAINTY).ln())],
        }
    }

    pub(super) fn evidence(&self, finding: &Finding) -> Feature {
        let track = self.telemetry.track(finding);
        let is_of_requests = finding.sampled.is_some() || track.is_some_and(|track| track.is_of_requests());
        let is_guessed = self.telemetry.measure.is_none() && self.telemetry.is_about_requests();
        if self.is_symptom(finding) && !is_of_requests && !is_guessed {
            return Feature::AlertMeasure;
        }
        match &finding.sign {
            Sign::Errors { site: Site::Own { .. }, .. } => Feature::ErrorsStart,
            Sign::Errors { .. } => Feature::CallsFail,
            Sign::Latency { site: Site::Own { .. }, .. } => Feature::OwnTime,
            Sign::Latency { site: Site::Queue { .. }, .. } | Sign::Unconsumed { .. } => Feature::MessagesWait,
            Sign::Latency { .. } => Feature::CallsSlow,
            Sign::Missing { .. } => Feature::SkippedStep,
            Sign::Repeated { .. } => Feature::RepeatedCalls,
            Sign::Silent => Feature::Silence,
            Sign::Log { .. } => Feature::Logs,
            Sign::LostTraffic => Feature::Stopped,
            Sign::Metric(shift) => {
                match (self.telemetry.kind(finding), self.telemetry.tracks[shift.track].role()) {
                    (CauseKind::Down | CauseKind::Restarts, _) => Feature::Stopped,
                    _ if is_of_requests => Feature::RequestMetric,
                    (_, Role::Backlog) => Feature::Backlog,
                    (CauseKind::Abnormal, _) if shift.movement == Movement::Fell => Feature::UnknownFell,
                    (CauseKind::Abnormal, _) => Feature::UnknownRose,
                    _ => Feature::Resource,
                }
            }
        }
    }

    fn size(&self, finding: &Finding) -> Features {
        let mut features = match finding.shift() {
            Some(_) => vec![
                (Feature::BeyondNoise, finding.strength.min(MAX_BEYOND_NOISE).ln()),
                (Feature::Steep, finding.doublings.ln_1p()),
            ],
            None => vec![
                (Feature::Certain, finding.strength.min(MAX_CERTAINTY).ln()),
                (Feature::Large, finding.doublings.ln_1p()),
            ],
        };
        if let Some(peak) = harm::kind(self.telemetry, finding).and_then(|kind| self.peaks.get(&kind)) {
            features.push((Feature::Smaller, shortfall(peak.step, harm::step(finding))));
            if finding.shift().is_some() {
                features.push((Feature::Diluted, (peak.doublings - finding.doublings).max(0.0).ln_1p()));
                let lag = finding
                    .onset
                    .zip(peak.first)
                    .map_or(0.0, |(own, first)| f64::from(own.last_normal >= first.first));
                features.push((Feature::MovedAfter, lag));
            }
            let most = peak.flows.values().copied().fold(0.0, f64::max);
            features.extend(
                peak.flows.get(&finding.entity()).map(|own| (Feature::LessTraffic, shortfall(most, *own))),
            );
        }
        features.extend(self.unmoved_share(finding).map(|share| (Feature::OneSeries, share)));
        features
    }

    /// Quantiles and routes of one metric move together under a real fault, and alone by chance.
    fn unmoved_share(&self, finding: &Finding) -> Option<f64> {
        let track = self.telemetry.track(finding).filter(|track| track.role() == Role::Latency)?;
        let is_sibling =
            |other: &crate::tracks::Track| other.owner == track.owner && other.role() == Role::Latency;
        let moved = self.seen_in[&track.owner].iter().filter(|other| other.coincides(finding));
        let moved = moved.filter(|other| self.telemetry.track(other).is_some_and(is_sibling)).count();
        Some(
            1.0 - moved as f64
                / self.latency_series.get(&track.owner).copied().unwrap_or(0).max(moved) as f64,
        )
    }

    fn timing(&self, finding: &Finding) -> Features {
        if self.is_symptom(finding) {
            return Vec::new();
        }
        let Some(onset) = finding.onset else { return vec![(Feature::Undated, 1.0)] };
        let Some((symptom, felt)) = self.symptom.and_then(|symptom| Some((symptom, symptom.onset?))) else {
            let age =
                (self.telemetry.troubled_by - onset.built_up).max(0.0) / (OLD_SECONDS + onset.resolution());
            return vec![(Feature::BeganEarlier, age.ln_1p())];
        };
        let lag = onset.lag(felt);
        let mut features = vec![(
            if lag > 0.0 { Feature::BeganLater } else { Feature::BeganEarlier },
            lag.abs().ln_1p().min(MAX_LOG),
        )];
        let moved = finding.shift().filter(|shift| matches!(shift.movement, Movement::Rose | Movement::Fell));
        features.extend(
            moved
                .and_then(|shift| likeness(shift, symptom))
                .map(|r| (Feature::Unlike, 1.0 - r.max(0.0).powi(4))),
        );
        features
    }

    fn fit_to_alert(&self, lead: &Lead, finding: &Finding) -> Features {
        let (telemetry, entity) = (self.telemetry, lead.pointer.entity);
        let evidence = self.evidence(finding);
        let spreads = matches!(
            evidence,
            Feature::RequestMetric | Feature::UnknownRose | Feature::UnknownFell | Feature::Logs
        );
        let is_harm = finding.site().is_some() || evidence == Feature::RequestMetric;
        let share =
            self.harmed.as_ref().filter(|_| finding.sampled.is_some()).map(|harmed| harmed.share(finding));
        vec![
            (Feature::MissesHarm, share.map_or(0.0, |share| 1.0 - share.sqrt())),
            (
                Feature::OtherKind,
                f64::from(is_harm && telemetry.is_about_requests() && !telemetry.fits(finding)),
            ),
            (Feature::Subject, f64::from(spreads && telemetry.target == Target::Entity(entity))),
            (Feature::OffPath, f64::from(self.reach(entity) == Reach::Neighbour)),
        ]
    }

    fn other_findings(&self, lead: &Lead, finding: &Finding) -> Features {
        let (entity, evidence) = (lead.pointer.entity, self.evidence(finding));
        let explanation = &self.explanations[lead.finding];
        let beside: Vec<&Finding> =
            self.alongside(entity, finding).filter(|other| other.strength >= HINT).collect();
        let mut kinds: BTreeSet<Feature> = beside.iter().map(|other| self.evidence(other)).collect();
        let is_short = kinds.contains(&Feature::Resource);
        let suffers = [Feature::OwnTime, Feature::CallsSlow, Feature::RequestMetric, Feature::ErrorsStart];
        let suffers = suffers.iter().any(|kind| kinds.contains(kind));
        kinds.retain(|kind| *kind != evidence && *kind != Feature::UnknownFell);

        let is_indirect = finding.sampled.is_none();
        let could_be_in_spans = matches!(
            evidence,
            Feature::RequestMetric | Feature::UnknownRose | Feature::Logs | Feature::Stopped
        );
        let in_spans = beside.iter().any(|other| other.sampled.is_some());
        let work = finding
            .onset
            .and_then(|onset| self.work.around(entity, onset.first))
            .filter(|[before, _]| *before > 0.0);
        let more_work = work.map_or(0.0, |[before, after]| (after / before).log2().clamp(-MAX_LOG, MAX_LOG));
        let may_follow = matches!(evidence, Feature::Resource | Feature::Backlog);
        let fell = kinds_fell(self, &beside) || more_work < -0.5;
        vec![
            (
                Feature::Explained,
                if lead.pointer.part == Part::Elsewhere { 0.0 } else { explanation.explained },
            ),
            (Feature::Explains, (explanation.explains.len() as f64).ln_1p()),
            (Feature::PassedOn, self.passed_on(lead, finding)),
            (
                Feature::Unconfirmed,
                f64::from(is_indirect && could_be_in_spans && self.traced.contains(&entity) && !in_spans),
            ),
            (Feature::Corroborated, (kinds.len() as f64).ln_1p()),
            (Feature::ShortAndSuffering, f64::from(is_short && suffers)),
            (
                Feature::FollowsLoad,
                if may_follow { (more_work / finding.doublings).clamp(0.0, 1.0) } else { 0.0 },
            ),
            (
                Feature::WorkFell,
                f64::from(fell && matches!(evidence, Feature::RequestMetric | Feature::UnknownRose)),
            ),
        ]
    }

    /// The findings in an entity that began with this one.
    pub fn alongside(&self, entity: EntityId, finding: &Finding) -> impl Iterator<Item = &Finding> {
        let seen = self.seen_in.get(&entity).into_iter().flatten().copied();
        seen.filter(move |other| other.coincides(finding) || std::ptr::eq(*other, finding))
    }

    /// From 0 to 1. Spans tell an entity's own work from its waiting. Metrics, logs and queues do not, so there
    /// the trouble of whatever it depends on may be all that they show.
    fn passed_on(&self, lead: &Lead, finding: &Finding) -> f64 {
        let entity = lead.pointer.entity;
        let is_own_work = finding.sampled.is_some() && self.evidence(finding) != Feature::MessagesWait;
        if is_own_work || self.evidence(finding) == Feature::Resource {
            return 0.0;
        }
        let is_outgoing =
            |other: &Finding| self.telemetry.track(other).is_some_and(|track| track.meaning.outgoing);
        let has_begun = |other: &&Finding| finding.onset.is_none() || other.coincides(finding);
        let behind = self
            .telemetry
            .graph
            .dependencies(entity)
            .flat_map(|needed| self.seen_in.get(&needed).into_iter().flatten().copied());
        let causes = behind
            .filter(has_begun)
            .chain(self.alongside(entity, finding).filter(|other| is_outgoing(other)));
        let causes = causes.filter(|other| self.evidence(other) != Feature::UnknownFell);
        let weight = |cause: &Finding| {
            cause.strength.min(1.0) * (cause.doublings / finding.doublings.min(MAX_LOG)).min(1.0)
        };
        causes.map(weight).fold(0.0, f64::max)
    }

    fn part(&self, lead: &Lead, finding: &Finding) -> Features {
        let Share { hits, total } = lead.pointer.others;
        let mut features = vec![
            (Feature::OthersSuffer, (hits as f64).ln_1p().min(MAX_LOG)),
            (Feature::OthersFine, ((total - hits) as f64).ln_1p().min(MAX_LOG)),
        ];
        let is_callers_fault =
            || self.telemetry.error_class(finding).is_some_and(|class| class.callers_fault);
        match lead.pointer.part {
            Part::Site if matches!(finding.sign, Sign::Errors { site: Site::Call { .. }, .. }) => {
                let is_slower = self
                    .alongside(finding.entity(), finding)
                    .any(|other| matches!(other.sign, Sign::Latency { .. }));
                let answered = Share::of(finding.hits().map(|call| gave_up(&self.telemetry.requests, call)));
                features.push((Feature::AnsweredWell, if is_slower { 0.0 } else { answered.rate() }));
            }
            Part::Site => {}
            Part::Caller => features
                .extend([(Feature::Caller, 1.0), (Feature::CallersFault, f64::from(is_callers_fault()))]),
            Part::LastCallee => features.push((Feature::LastCallee, 1.0)),
            Part::Place => features.push((Feature::Place, 1.0)),
            Part::Elsewhere => features.push((Feature::Elsewhere, 1.0)),
        }
        features
    }

    fn change(&self, lead: &Lead, finding: &Finding) -> Features {
        let entity = lead.pointer.entity;
        let cohorts = self.cohorts[lead.finding].iter();
        let own: Vec<_> = cohorts
            .filter(|cohort| match lead.pointer.part {
                Part::Place => place_of(self.telemetry, cohort) == Some(entity),
                _ => cohort.service() == Some(entity),
            })
            .collect();
        let marks = own
            .iter()
            .filter(|cohort| cohort.is_change())
            .map(|cohort| cohort.fit.min(1.0))
            .fold(0.0, f64::max);
        let stands_out = own
            .iter()
            .any(|cohort| cohort.stands_out && cohort.meaning() != crate::conventions::Meaning::Other);
        vec![
            (Feature::Changed, f64::from(self.change_behind(entity, finding).is_some())),
            (Feature::ChangeMarks, marks.powi(2)),
            (Feature::StandsOut, f64::from(stands_out)),
        ]
    }

    /// A change to the entity that came with the finding, and not after it.
    pub fn change_behind(&self, entity: EntityId, finding: &Finding) -> Option<&crate::detect::Change> {
        let onset = finding.onset?;
        let mut own = self.changes.iter().filter(|change| change.entity == entity);
        own.rfind(|change| change.onset.coincides(onset) && change.onset.last_normal <= onset.first)
    }
}

fn kinds_fell(context: &Context, findings: &[&Finding]) -> bool {
    findings.iter().any(|finding| context.evidence(finding) == Feature::UnknownFell)
}

/// How many times, as a natural logarithm, `own` falls short of `most`.
fn shortfall(most: f64, own: f64) -> f64 {
    if most > own { (most / own.max(f64::MIN_POSITIVE)).ln().min(MAX_LOG) } else { 0.0 }
}
