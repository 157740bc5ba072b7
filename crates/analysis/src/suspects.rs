//! Findings gathered by service: who is suspected, and of what.

use std::collections::BTreeMap;

use inquest_core::CauseKind;

use crate::{
    changes::{Novelty, Surge},
    cohorts::{Cohort, cohort},
    conventions::Meaning,
    finding::{Finding, Sign, Site},
    metrics::Role,
    requests::Requests,
};

const MAX_SUSPECTS: usize = 5;
/// Lighter suspects are noise.
const MIN_WEIGHT: f64 = 0.1;

#[derive(Debug, Clone)]
pub struct Suspicion<'a> {
    pub service: String,
    pub kind: CauseKind,
    pub weight: f64,
    /// Never empty. The one that gives the kind is first, and the rest follow by weight.
    pub findings: Vec<Finding<'a>>,
    /// What marks the requests that show the finding with this index.
    pub cohort: Option<(usize, Cohort)>,
    pub surge: Option<Surge>,
    /// A deploy at the onset, where there are no spans to form a cohort.
    pub deploy: Option<Novelty>,
}

/// Heaviest first.
pub fn suspects<'a>(findings: Vec<Finding<'a>>) -> Vec<Suspicion<'a>> {
    let mut by_service: BTreeMap<String, Vec<Finding<'a>>> = BTreeMap::new();
    findings
        .into_iter()
        .for_each(|finding| by_service.entry(finding.service.clone()).or_default().push(finding));
    let mut suspects: Vec<_> =
        by_service.into_iter().map(|(service, findings)| Suspicion::new(service, findings)).collect();
    suspects.retain(|suspect| suspect.weight >= MIN_WEIGHT);
    suspects.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    suspects.truncate(MAX_SUSPECTS);
    suspects
}

impl<'a> Suspicion<'a> {
    fn new(service: String, mut findings: Vec<Finding<'a>>) -> Self {
        findings.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        // Findings of one family repeat each other, so each adds less than one of another family.
        let mut counted: BTreeMap<_, i32> = BTreeMap::new();
        let mut weight = 0.0;
        for (index, finding) in findings.iter().enumerate() {
            let repeats = counted.entry((plain_kind(finding), finding.role())).or_default();
            let together =
                if finding.distance(&findings[0]) <= findings[0].last_normal.abs() { 1.0 } else { 0.3 };
            weight += finding.weight * together * if index == 0 { 1.0 } else { 0.3 * 0.5_f64.powi(*repeats) };
            *repeats += 1;
        }
        let telling = most_telling(&findings);
        findings[..=telling].rotate_right(1);
        Self {
            service,
            kind: plain_kind(&findings[0]),
            weight,
            findings,
            cohort: None,
            surge: None,
            deploy: None,
        }
    }

    /// Looks behind the findings for the change that brought them about.
    pub fn attribute(&mut self, requests: &Requests, novelties: &[Novelty], surge: Option<&Surge>) {
        if matches!(self.kind, CauseKind::Secret | CauseKind::Silent) {
            return;
        }
        let lead = &self.findings[0];
        // A cause may take as long to build up as the harm took to raise the alert.
        let is_at_onset = |last_normal: f64, onset: f64| {
            onset >= 2.0 * lead.last_normal.min(-1.0) && last_normal <= 0.5 * lead.onset.min(0.0)
        };
        let in_spans = self
            .findings
            .iter()
            .position(|finding| !finding.votes.is_empty() && finding.weight >= 0.3 * lead.weight);
        self.cohort = in_spans.and_then(|index| Some((index, cohort(requests, &self.findings[index])?)));

        self.surge = surge.filter(|surge| is_at_onset(surge.rise.last_normal, surge.rise.onset)).cloned();
        let is_deploy = |novelty: &&Novelty| {
            novelty.what.meaning == Meaning::Version && novelty.what.service == self.service
        };
        self.deploy = novelties
            .iter()
            .filter(is_deploy)
            .find(|deploy| in_spans.is_none() && deploy.at <= lead.onset && is_at_onset(deploy.at, deploy.at))
            .cloned();
        let marked = self.cohort.as_ref().map(|(_, cohort)| &cohort.traits);
        self.kind = match marked.map(|traits| traits[0].meaning) {
            Some(Meaning::Version) => CauseKind::Deploy,
            Some(Meaning::FlagKey) => CauseKind::Flag,
            Some(Meaning::Place) => CauseKind::Instance,
            Some(Meaning::Tenant) => CauseKind::Tenant,
            _ if self.surge.is_some() => CauseKind::Tenant,
            _ if self.deploy.is_some() => CauseKind::Deploy,
            _ => self.kind,
        };
        // The fix belongs where the change was made, which may be upstream of the harm.
        if let Some(traits) =
            marked.filter(|_| matches!(self.kind, CauseKind::Deploy | CauseKind::Flag | CauseKind::Instance))
            && traits.iter().all(|found| found.service != self.service)
        {
            self.service = traits[0].service.clone();
        }
    }
}

/// Slowness and errors say where. Repeated calls, or a resource used up, say why, so they lead if they are there at all.
fn most_telling(findings: &[Finding]) -> usize {
    let heaviest = &findings[0];
    let says_why = |finding: &Finding| match plain_kind(finding) {
        CauseKind::Fanout | CauseKind::Retries => true,
        CauseKind::Saturation => {
            !matches!(plain_kind(heaviest), CauseKind::Dependency | CauseKind::Down | CauseKind::Secret)
        }

        _ => false,
    };
    let is_firm = |finding: &Finding| finding.is_clear() && finding.weight >= 0.4 * heaviest.weight;
    let repeated =
        findings.iter().position(|finding| is_firm(finding) && matches!(finding.sign, Sign::Repeated { .. }));
    let why = repeated.or_else(|| findings.iter().position(|finding| is_firm(finding) && says_why(finding)));
    let error = || {
        findings.iter().position(|finding| is_firm(finding) && matches!(finding.sign, Sign::Errors { .. }))
    };
    why.or_else(|| {
        matches!(heaviest.sign, Sign::Missing { .. } | Sign::Log { secret: None, .. }).then(error).flatten()
    })
    .unwrap_or(0)
}

fn plain_kind(finding: &Finding) -> CauseKind {
    match &finding.sign {
        Sign::Errors { site: Site::Outside { .. }, .. }
        | Sign::Latency { site: Site::Outside { .. }, .. } => CauseKind::Dependency,
        Sign::Errors { site: Site::Call { answered: false, .. }, .. } => CauseKind::Down,
        Sign::Errors { .. } | Sign::Log { secret: None, .. } => CauseKind::Errors,
        Sign::Latency { site: Site::Call { .. }, .. } => CauseKind::Network,
        Sign::Latency { .. } => CauseKind::Slow,
        Sign::Missing { .. } => CauseKind::Path,
        Sign::Repeated { after_failure: true, .. } => CauseKind::Retries,
        Sign::Repeated { .. } => CauseKind::Fanout,
        Sign::Silent { .. } => CauseKind::Silent,
        Sign::Log { .. } => CauseKind::Secret,
        Sign::Metric(shift) => match shift.track.role {
            Role::Resource | Role::Backlog => CauseKind::Saturation,
            Role::LostLoad => CauseKind::Down,
            Role::Errors | Role::Success => CauseKind::Errors,
            Role::Latency | Role::Load | Role::Unknown | Role::Other => CauseKind::Slow,
        },
    }
}
