//! Measures the features of a lead. Each has a bounded range, so that no one of them can outvote all the rest.

use inquest_catalog::Role;
use inquest_core::CauseKind;

use super::{Context, Feature, Features, Lead, explain::gave_up, harm, places::Shared};
use crate::{
    Target,
    conventions::Meaning,
    detect::{Change, Finding, Movement, Part, Sampled, Sign, Site},
    graph::{EntityId, Reach},
    stats::Share,
    tracks::Track,
};

/// Beyond these, more strength tells no more: in spans, and in a series.
const MAX_CERTAINTY: f64 = 8.0;
const MAX_BEYOND_NOISE: f64 = 100.0;
/// A step of this strength is hardly ever noise.
const REAL: f64 = 3.0;
/// The most that a ratio, a lag or a count may add, as its natural logarithm.
pub const MAX_LOG: f64 = 3.0;
/// The seconds after which a change that no symptom dates counts as old.
const OLD_SECONDS: f64 = 300.0;
/// Fewer requests than these give no share.
const MIN_STRETCH: usize = 5;
/// A resource with this share in use has run out.
const EXHAUSTED: f64 = 0.95;
/// The doubts about a finding. Each grows with the finding's strength, or a strong one would outvote it.
const DOUBTS: [Feature; 8] = [
    Feature::OneOfMany,
    Feature::SeenBefore,
    Feature::Unlike,
    Feature::OtherKind,
    Feature::Explained,
    Feature::PassedOn,
    Feature::Unconfirmed,
    Feature::BeganEarlier,
];

impl Context<'_> {
    /// Without `related`, the features that compare it with the symptom are left out.
    pub(super) fn features(&self, lead: &Lead, related: bool) -> Features {
        let finding = &self.findings[lead.finding];
        let mut features = vec![(self.evidence(finding), 1.0)];
        features.extend(self.size(finding));
        if related {
            features.extend(self.timing(lead.finding));
            features.extend(self.fit_to_alert(lead, finding));
        }
        features.extend(self.other_findings(lead, finding));
        features.extend(self.part(lead, finding));
        features.extend(self.change(lead, finding));
        for (_, value) in features.iter_mut().filter(|(feature, _)| DOUBTS.contains(feature)) {
            *value *= 1.0 + self.counted_strength(finding).ln().max(0.0) / 2.0;
        }
        features.retain(|(_, value)| *value != 0.0 && value.is_finite());
        features
    }

    pub(super) fn features_of_none(&self) -> Features {
        let symptom = match self.symptom.filter(|symptom| symptom.is_clear()) {
            None => (Feature::NoSymptom, 1.0),
            Some(_) if self.is_unconfirmed => (Feature::SymptomUnconfirmed, 1.0),
            Some(symptom) => (Feature::ClearSymptom, symptom.strength.min(MAX_CERTAINTY).ln()),
        };
        let doubtful = self.findings.iter().filter(|finding| !finding.is_clear()).count();
        vec![symptom, (Feature::Noisy, (doubtful as f64).ln_1p().min(MAX_LOG))]
    }

    pub(super) fn evidence(&self, finding: &Finding) -> Feature {
        let track = self.telemetry.track(finding);
        let is_of_requests = finding.sampled.is_some() || track.is_some_and(Track::is_of_requests);
        let is_guessed = self.telemetry.measure.is_none() && self.telemetry.is_about_requests();
        if self.is_symptom(finding) && !is_of_requests && !is_guessed {
            // A disk or a job can be the cause of its own alert. A queue only holds what others leave in it.
            return if self.telemetry.queue_of(finding).is_some() {
                Feature::QueueMeasure
            } else {
                Feature::AlertMeasure
            };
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
            Sign::LostTraffic => Feature::LostLoad,
            Sign::Metric(shift) => {
                match (self.telemetry.kind(finding), self.telemetry.tracks[shift.track].role()) {
                    (_, Role::Load) if shift.movement != Movement::Ended => Feature::LostLoad,
                    (CauseKind::Down | CauseKind::Restarts, _) => Feature::Stopped,
                    _ if is_of_requests => Feature::RequestMetric,
                    (_, Role::Backlog) => Feature::Backlog,
                    (_, Role::Misses) => Feature::Misses,
                    (CauseKind::Abnormal, _) if shift.movement == Movement::Fell => Feature::UnknownFell,
                    (CauseKind::Abnormal, _) => Feature::UnknownRose,
                    _ => Feature::Resource,
                }
            }
        }
    }

    /// A change in a metric of requests need only be real, where its traffic is known: the harm that it adds then says
    /// more than its strength, which is greatest where requests are few.
    fn counted_strength(&self, finding: &Finding) -> f64 {
        finding.strength.min(match finding.shift() {
            None => MAX_CERTAINTY,
            Some(_) if self.flow(finding).is_some() => REAL,
            Some(_) => MAX_BEYOND_NOISE,
        })
    }

    /// Whether a callee's trouble shows in its callers in the same way.
    pub(super) fn spreads(&self, finding: &Finding) -> bool {
        matches!(
            self.evidence(finding),
            Feature::RequestMetric | Feature::UnknownRose | Feature::UnknownFell | Feature::Logs
        )
    }

    fn size(&self, finding: &Finding) -> Features {
        let track = self.telemetry.track(finding);
        let mut features = match track {
            Some(_) => vec![
                (Feature::BeyondNoise, finding.strength.min(REAL).ln()),
                (Feature::FarBeyondNoise, (self.counted_strength(finding) / REAL).ln().max(0.0)),
                (Feature::Steep, finding.doublings / MAX_LOG),
            ],
            None => vec![
                (Feature::Certain, finding.strength.min(MAX_CERTAINTY).ln()),
                match finding.sign {
                    Sign::Latency { .. } => {
                        (Feature::Slower, finding.doublings.min(MAX_LOG * MAX_LOG).sqrt())
                    }
                    _ => (Feature::Large, finding.doublings.ln_1p()),
                },
            ],
        };
        if let Some(peak) = harm::kind(self.telemetry, finding).and_then(|kind| self.peaks.get(&kind)) {
            if track.is_some() {
                features.push((Feature::Diluted, (peak.doublings - finding.doublings).max(0.0).ln_1p()));
            }
            // Half of the harm is as good as all of it, and a tenth is next to none.
            let missed = peak.share_of_flow(finding.entity()).map(|share| shortfall(1.0, share));
            features.extend(missed.map(|missed| (Feature::LessHarm, missed.min(missed * missed))));
        }
        features.extend(
            finding
                .sampled
                .as_ref()
                .filter(|_| finding.site().is_some())
                .map(|sampled| (Feature::SeenBefore, seen_before(sampled))),
        );
        let Some((track, shift)) = track.zip(finding.shift()) else { return features };
        let is_exhausted =
            track.fullness(shift.points[shift.points.len() - 1].1).is_some_and(|full| full >= EXHAUSTED);
        features.push((Feature::Exhausted, f64::from(is_exhausted)));
        if track.is_of_requests() || track.role() == Role::Load {
            features.extend(
                self.work
                    .share(track.owner)
                    .map(|share| (Feature::LittleTraffic, shortfall(1.0, share.sqrt()))),
            );
        }
        // Quantiles and routes of one metric move together under a real fault, and alone by chance.
        if let Some(all) =
            self.siblings.get(&(track.owner, track.role())).filter(|_| track.role() == Role::Latency)
        {
            let is_sibling = |other: &&Finding| {
                self.telemetry.track(other).is_some_and(|other| other.role() == track.role())
            };
            let moved = self.alongside(track.owner, finding).filter(is_sibling).count();
            features.push((Feature::OneSeries, (1.0 - moved as f64 / *all as f64).max(0.0)));
        }
        features
    }

    fn timing(&self, index: usize) -> Features {
        let finding = &self.findings[index];
        if self.is_symptom(finding) {
            return Vec::new();
        }
        let Some(onset) = finding.onset else { return vec![(Feature::Undated, 1.0)] };
        let unlike = self.likeness[index].map_or(0.0, |likeness| 1.0 - likeness.max(0.0).powi(4));
        let is_effect = matches!(
            self.evidence(finding),
            Feature::RequestMetric | Feature::UnknownRose | Feature::UnknownFell | Feature::LostLoad
        );
        let shape = (if is_effect { Feature::Unlike } else { Feature::CauseUnlike }, unlike);
        // A doubtful symptom dates nothing, so there only the finding's age counts.
        let Some(felt) = self.symptom.filter(|symptom| symptom.is_clear()).and_then(|symptom| symptom.onset)
        else {
            let age =
                (self.telemetry.troubled_by - onset.built_up).max(0.0) / (OLD_SECONDS + onset.resolution());
            return vec![(Feature::Old, age.ln_1p()), shape];
        };
        let lag = onset.lag(felt);
        vec![
            (
                if lag > 0.0 { Feature::BeganLater } else { Feature::BeganEarlier },
                lag.abs().ln_1p().min(MAX_LOG),
            ),
            shape,
        ]
    }

    fn fit_to_alert(&self, lead: &Lead, finding: &Finding) -> Features {
        let (telemetry, entity) = (self.telemetry, lead.pointer.entity);
        let evidence = self.evidence(finding);
        // Where spans show the symptom, the share of its harm says better whether a finding is about it.
        let is_harm = finding.site().is_some() && self.harmed.is_none() || evidence == Feature::RequestMetric;
        let share = self.harmed.as_ref().filter(|_| finding.sampled.is_some()).map(|harmed| {
            // A place accounts for the harm of all its services that suffer.
            let of_place = |shared: &Shared| {
                shared.findings.iter().map(|it| harmed.share(&self.findings[*it])).sum::<f64>().min(1.0)
            };
            self.shared_by(lead).map_or_else(|| harmed.share(finding), of_place)
        });
        let is_subject = self.spreads(finding) && telemetry.target == Target::Entity(entity);
        // Whatever harms a service's requests also harms its callers', so with many sufferers the subject is one more.
        let is_alone = self.sufferers.iter().all(|sufferer| *sufferer == entity);
        vec![
            (Feature::MissesHarm, share.map_or(0.0, |share| 1.0 - share.sqrt())),
            (
                Feature::OtherKind,
                f64::from(is_harm && telemetry.is_about_requests() && !telemetry.fits(finding)),
            ),
            (Feature::OneOfMany, f64::from(is_subject && !is_alone)),
            (Feature::OffPath, f64::from(self.reach(entity) == Reach::Neighbour && !self.floods(lead))),
        ]
    }

    fn part(&self, lead: &Lead, finding: &Finding) -> Features {
        let Share { hits, total } = self.others(lead, finding);
        // A metric of a call shows the callee's own trouble too, so it says less of which end is at fault.
        let in_spans = finding.sampled.is_some();
        let alike = (hits as f64).ln_1p().min(MAX_LOG);
        let mut features = vec![
            // Little is asked of those others, so they count only as far as the finding itself is clear.
            if in_spans {
                (Feature::OthersSuffer, alike * finding.strength.min(1.0))
            } else {
                (Feature::OthersShow, alike)
            },
            (Feature::OthersFine, ((total - hits) as f64).ln_1p().min(MAX_LOG)),
        ];
        match lead.pointer.part {
            Part::Site => features.push((Feature::AnsweredWell, self.callers_fault(lead, finding))),
            Part::Caller => {
                let own_fault = self.callers_fault(lead, finding);
                features.extend([
                    (Feature::Caller, f64::from(in_spans) * (1.0 - own_fault)),
                    (Feature::ErrorClass, own_fault),
                ]);
            }
            Part::LastCallee => features.push((Feature::LastCallee, 1.0)),
            Part::Mentioned => features.push((Feature::Mentioned, 1.0)),
            Part::Place => {
                let is_hosts_fault =
                    self.telemetry.error_class(finding).is_some_and(|class| class.hosts_fault);
                features.extend([
                    (if in_spans { Feature::PlaceInSpans } else { Feature::Place }, 1.0),
                    (
                        Feature::PlaceStandsOut,
                        f64::from(self.shared_by(lead).is_some_and(|shared| shared.stands_out)),
                    ),
                    (Feature::ErrorClass, f64::from(is_hosts_fault)),
                ]);
            }
            Part::Elsewhere => features.push((Feature::Elsewhere, 1.0)),
        }
        features
    }

    /// What the place of a lead in spans has a part in.
    fn shared_by(&self, lead: &Lead) -> Option<&Shared> {
        let is_in_spans = lead.pointer.part == Part::Place && self.findings[lead.finding].sampled.is_some();
        self.shared.get(&lead.pointer.entity).filter(|_| is_in_spans)
    }

    /// From 0 to 1: how far the harm in calls is down to what their caller asks, and how.
    fn callers_fault(&self, lead: &Lead, finding: &Finding) -> f64 {
        if !matches!(finding.site(), Some(Site::Call { .. } | Site::Outside { .. })) {
            return 0.0;
        }
        let is_of_its_class = self.telemetry.error_class(finding).is_some_and(|class| class.callers_fault);
        // A database knows no tenants, only the statements that it is sent for them.
        let is_one_tenants = matches!(finding.site(), Some(Site::Outside { .. }))
            && self.cohorts[lead.finding].iter().any(|cohort| cohort.meaning() == Meaning::Tenant);
        if is_of_its_class || is_one_tenants || finding.is_new() { 1.0 } else { self.answered_well(finding) }
    }

    /// The share of the calls that failed though the callee answered well, and as fast as ever.
    fn answered_well(&self, finding: &Finding) -> f64 {
        let is_slower =
            self.alongside(finding.entity(), finding).any(|other| matches!(other.sign, Sign::Latency { .. }));
        if is_slower || !matches!(finding.sign, Sign::Errors { site: Site::Call { .. }, .. }) {
            return 0.0;
        }
        Share::of(finding.hits().map(|call| gave_up(&self.telemetry.requests, call))).rate()
    }

    fn change(&self, lead: &Lead, finding: &Finding) -> Features {
        let entity = lead.pointer.entity;
        let own = self.cohorts[lead.finding].iter().filter(|cohort| match lead.pointer.part {
            Part::Place => false,
            // The instances of several services on one bad host all stand out, and none of them is to blame.
            _ if matches!(cohort.meaning(), Meaning::Place(_)) && self.placed.contains(&lead.finding) => {
                false
            }
            _ => cohort.service() == Some(entity) && cohort.meaning() != Meaning::Other,
        });
        let marks = own
            .clone()
            .filter(|cohort| cohort.is_change())
            .map(|cohort| cohort.fit.min(1.0))
            .fold(0.0, f64::max);
        vec![
            (Feature::Changed, f64::from(self.change_behind(entity, finding).is_some())),
            (Feature::ChangeMarks, marks.powi(2)),
            (Feature::StandsOut, f64::from(own.clone().any(|cohort| cohort.stands_out))),
        ]
    }

    /// A change to the entity that came with the finding, and not after it.
    pub fn change_behind(&self, entity: EntityId, finding: &Finding) -> Option<&Change> {
        let onset = finding.onset?;
        let mut own = self.changes.iter().filter(|change| change.entity == entity);
        own.rfind(|change| change.onset.coincides(onset) && change.onset.last_normal <= onset.first)
    }
}

/// From 0 to 1: how near the worst earlier stretch of requests came to the share that shows the finding now.
fn seen_before(Sampled { votes, rise, threshold, .. }: &Sampled) -> f64 {
    let length = rise.after.total.min(rise.split / 3).max(MIN_STRETCH);
    let stretches = votes[..rise.split].chunks_exact(length);
    let worst = stretches
        .map(|stretch| Share::of(stretch.iter().map(|vote| vote.value > *threshold)).rate())
        .fold(0.0, f64::max);
    (worst / rise.after.rate()).min(1.0)
}

/// How many times, as a natural logarithm, `own` falls short of `most`.
fn shortfall(most: f64, own: f64) -> f64 {
    if most > own { (most / own.max(f64::MIN_POSITIVE)).ln().min(MAX_LOG) } else { 0.0 }
}
