//! A ranked candidate as a report tells it: where, what went wrong, and why if that is known.

use std::cmp::Reverse;

use inquest_core::{CauseKind, ChangeKind, Entity, EntityKind};

use crate::{
    Telemetry,
    conventions::Meaning,
    detect::{Change, Cohort, Finding, Part, Sign, Surge},
    graph::EntityId,
    onset::Onset,
    rank::{Candidate, Context, Lead, Link, Model, Ranked, place_of},
};

/// A finding that scores within this of the best, in log-odds, may give the kind in its place.
const NEARLY_AS_GOOD: f64 = 2.5;
/// The strength of a change that is plain to see.
const PLAINLY: f64 = 1.5;
/// A cohort must divide the requests at least this well, compared with the onset, to be called the reason.
const MIN_FIT: f64 = 0.6;

#[derive(Debug, Clone)]
pub struct Suspicion {
    pub id: EntityId,
    /// The instance, where one of a service's is at fault.
    pub entity: Entity,
    pub kind: CauseKind,
    pub probability: f64,
    pub reasons: Vec<String>,
    pub link: Link,
    /// Never empty. The one that gives the kind is first, and those that began with it follow by score.
    pub findings: Vec<(Finding, Part)>,
    /// What marks the requests that show the finding with this index.
    pub cohort: Option<(usize, Cohort)>,
    pub surge: Option<Surge>,
    /// The change that came with it.
    pub change: Option<Change>,
}

impl Suspicion {
    pub fn new(
        context: &Context,
        candidate: &Candidate,
        ranked: Ranked,
        model: &Model,
        surge: Option<&Surge>,
    ) -> Self {
        let telemetry = context.telemetry;
        let best = &candidate.leads[ranked.lead];
        let lead = context.leads[best.lead];
        let (id, main) = (lead.pointer.entity, &context.findings[lead.finding]);

        let mut leads: Vec<_> = candidate
            .leads
            .iter()
            .map(|lead| (model.score(&lead.features), context.leads[lead.lead]))
            .collect();
        leads.sort_by(|a, b| b.0.total_cmp(&a.0));
        leads.retain(|(_, other)| {
            let finding = &context.findings[other.finding];
            let is_of_it = matches!(other.pointer.part, Part::Site | Part::Mentioned)
                || other.pointer.part == lead.pointer.part;
            let is_timely =
                finding.coincides(main) || context.is_symptom(finding) || context.is_symptom(main);
            other.finding == lead.finding || is_of_it && is_timely && finding.is_clear()
        });
        // A resource that plainly ran short, or calls that plainly repeat, are the reason however the two score.
        let may_tell = |(score, other): &&(f64, Lead)| {
            let finding = &context.findings[other.finding];
            let is_short = telemetry.kind(finding) == CauseKind::Saturation && finding.strength >= PLAINLY;
            *score >= leads[0].0 - NEARLY_AS_GOOD
                || is_short && lead.pointer.part == Part::Site
                || matches!(finding.sign, Sign::Repeated { .. }) && finding.strength >= PLAINLY
        };
        let why = |lead: &Lead| says_why(telemetry, &context.findings[lead.finding]);
        let telling = leads
            .iter()
            .enumerate()
            .filter(|(_, lead)| may_tell(lead))
            .max_by_key(|(index, (_, lead))| (why(lead), Reverse(*index)));
        let telling = telling.map_or(0, |(index, _)| index);
        leads[..=telling].rotate_right(1);

        let is_own = |cohort: &&Cohort| {
            let is_about_it = match lead.pointer.part {
                Part::Place => place_of(telemetry, cohort) == Some(id),
                _ => cohort.service().is_none_or(|service| service == id),
            };
            is_about_it && (cohort.stands_out || cohort.fit >= MIN_FIT)
        };
        let cohort = leads.iter().enumerate().find_map(|(index, (_, lead))| {
            let best = context.cohorts[lead.finding]
                .iter()
                .filter(is_own)
                .min_by_key(|cohort| precedence(cohort))?;
            Some((index, best.clone()))
        });
        let first = &context.findings[leads[0].1.finding];
        let is_at_onset = |surge: &&Surge| {
            main.onset.is_some_and(|onset| {
                onset.coincides(Onset::between(surge.rise.last_normal, surge.rise.onset))
            })
        };
        let mut suspicion = Self {
            id,
            entity: candidate.entity.clone(),
            kind: telemetry.kind(first),
            probability: ranked.probability,
            reasons: model.reasons(&best.features),
            link: best.link,
            findings: leads
                .iter()
                .map(|(_, lead)| (context.findings[lead.finding].clone(), lead.pointer.part))
                .collect(),
            surge: surge.filter(is_at_onset).cloned(),
            change: context.change_behind(id, main).or_else(|| context.change_behind(id, first)).cloned(),
            cohort,
        };
        suspicion.find_reason();
        suspicion
    }

    /// Looks behind the findings for the change that brought them about.
    fn find_reason(&mut self) {
        if matches!(self.kind, CauseKind::Secret | CauseKind::Silent) || self.entity.as_service().is_none() {
            (self.cohort, self.surge) =
                (self.cohort.take().filter(|_| self.findings[0].1 == Part::Place), None);
            return;
        }
        // Spans would have shown that a new version marks the bad requests. Without them, its timing must do.
        let is_untraced = self.findings.iter().all(|(finding, _)| finding.sampled.is_none());
        let change = self
            .change
            .as_ref()
            .filter(|change| is_untraced || change.key.is_none())
            .map(|change| change.kind);
        let marked = self.cohort.as_ref().map(|(_, cohort)| &cohort.traits[0]);
        self.kind = match (marked.map(|marked| marked.meaning), change) {
            (Some(Meaning::Version), _) => CauseKind::Deploy,
            (Some(Meaning::FlagKey | Meaning::FlagList), _) => CauseKind::Flag,
            (Some(Meaning::Place(_)), _) => CauseKind::Instance,
            (Some(Meaning::Tenant), _) => CauseKind::Tenant,
            _ if self.surge.is_some() => CauseKind::Tenant,
            (_, Some(ChangeKind::Deploy)) => CauseKind::Deploy,
            (_, Some(ChangeKind::Flag)) => CauseKind::Flag,
            _ if self.findings[0].1 == Part::Caller && self.kind == CauseKind::Down => CauseKind::Errors,
            _ => self.kind,
        };
        if let Some(marked) = marked.filter(|marked| marked.meaning == Meaning::Place(EntityKind::Instance)) {
            self.entity = Entity::new(EntityKind::Instance, inquest_catalog::host_of(&marked.value));
        }
    }
}

/// Slowness and errors say where. Repeated calls, restarts or a resource used up say why.
fn says_why(telemetry: &Telemetry, finding: &Finding) -> u8 {
    match telemetry.kind(finding) {
        CauseKind::Fanout | CauseKind::Retries | CauseKind::Restarts => 4,
        CauseKind::Down => 3,
        CauseKind::Saturation => 2,
        CauseKind::Path | CauseKind::Abnormal => 0,
        _ => u8::from(!matches!(finding.sign, Sign::Log { .. })),
    }
}

/// A change comes before a place, a tenant or any other value, and the smallest place first.
fn precedence(cohort: &Cohort) -> u8 {
    match cohort.meaning() {
        _ if cohort.is_change() => 0,
        Meaning::Place(EntityKind::Instance) => 1,
        Meaning::Place(_) => 2,
        Meaning::Tenant => 3,
        _ => 4,
    }
}
