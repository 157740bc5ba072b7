//! Ranking asks who is likeliest. Naming asks more: firm evidence that no rival shares.

use inquest_core::Confidence;

use crate::{
    finding::{Finding, Sign, Site},
    metrics::Role,
    suspects::Suspicion,
    weigh::Scale,
};

/// The weight a suspect needs to be named, and to be named with no symptom beside it.
pub const NAMED: f64 = 1.25;
const NAMED_ALONE: f64 = 2.0;
/// The most that the next suspect may weigh, as a share of the first: for a sign that spreads, and for high confidence.
const WIDE_LEAD: f64 = 0.8;
const COMMANDING_LEAD: f64 = 0.6;

/// Nothing where the first suspect cannot be named.
pub fn confidence(suspects: &[Suspicion], scale: &Scale) -> Option<Confidence> {
    let first = suspects.first()?;
    let lead = &first.findings[0];
    let rival = suspects.get(1).map_or(0.0, |second| second.weight) / first.weight;
    // One odd request moves a percentile or a rate of errors. Spans of the same service would show real harm too.
    let is_jitter = |felt: &&Finding| {
        matches!(felt.role(), Some(Role::Latency | Role::Errors))
            && scale.requests.find(&felt.service).is_some()
    };
    let is_felt = scale
        .symptom
        .filter(|felt| !is_jitter(felt))
        .is_some_and(|felt| first.findings.iter().take(3).any(|finding| finding.coincides(felt)));
    let needed = if is_felt { NAMED } else { NAMED_ALONE };
    if first.weight < needed
        || !is_firm(first)
        || ends_out_of_sight(lead)
        || !is_felt && may_be_harmless(first, scale)
    {
        return None;
    }
    if spreads(lead) {
        let only_echoes =
            lead.role().is_some() && (lead.is_passed_on || scale.alerting == Some(&first.service));
        let is_distinct = rival <= WIDE_LEAD && !only_echoes && lead.role() != Some(Role::Unknown);
        return is_distinct.then_some(Confidence::Medium);
    }
    let is_commanding = rival <= COMMANDING_LEAD && first.weight >= 2.0 * needed;
    Some(if is_commanding { Confidence::High } else { Confidence::Medium })
}

/// Signs at different places are separate evidence, so half of a second adds to the first.
fn is_firm(suspect: &Suspicion) -> bool {
    let mut signs: Vec<&Finding> =
        suspect.findings.iter().filter(|finding| finding.weight >= 0.2 * suspect.weight).collect();
    signs.dedup_by_key(|finding| (finding.role(), finding.hits().next()));
    signs.iter().zip([1.0, 0.5]).map(|(finding, share)| finding.strength * share).sum::<f64>() >= 1.0
}

fn ends_out_of_sight(lead: &Finding) -> bool {
    matches!(lead.sign, Sign::Silent { .. })
        || matches!(lead.site(), Some(Site::Outside { datastore: false, .. }))
}

/// Whether callers and callees show such a sign alike.
fn spreads(lead: &Finding) -> bool {
    matches!(lead.sign, Sign::Missing { .. } | Sign::Log { secret: None, .. })
        || lead.role().is_some_and(|role| !role.is_saturation())
}

/// A busy process may be only busy, and a brief change of path only a change of traffic.
fn may_be_harmless(suspect: &Suspicion, scale: &Scale) -> bool {
    let (lead, traces) = (&suspect.findings[0], &scale.requests.traces);
    match lead.sign {
        Sign::Missing { .. } => {
            let (first, last) = (traces[0].start, traces[traces.len() - 1].start);
            last - lead.onset < 0.25 * (last - first)
        }
        Sign::Metric(_) => {
            let suffers =
                suspect.findings.iter().any(|finding| finding.site().is_some() && finding.weight >= 0.3);
            spreads(lead) || scale.traced.contains(suspect.service.as_str()) && !suffers
        }
        _ => false,
    }
}
