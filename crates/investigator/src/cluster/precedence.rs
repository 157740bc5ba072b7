//! Whether the objects' likeliest fault or the sweep's answer comes first.

use inquest_analysis::rank::{Basis, Link, Sight, decide, is_listed};
use inquest_cluster::{Candidate, Certainty, Relation};
use inquest_core::{CauseKind, Outcome, Report};

pub fn basis(candidate: &Candidate) -> Basis {
    Basis::Ranked { probability: candidate.probability, link: Link::Path }
}

pub fn outranks_sweep(first: &Candidate, report: &Report) -> bool {
    let is_named = decide(Some(basis(first)), Sight::Abnormal).0 == Outcome::CauseFound;
    let is_proven = is_named && first.fault.certainty == Certainty::Proven;
    let Some(cause) = report.cause() else {
        let swept = report.suspects.first().and_then(|suspect| suspect.probability);
        return match report.outcome {
            Outcome::NoAnomaly => is_proven && first.relation == Relation::Subject,
            _ => {
                is_named
                    || is_listed(first.probability) && swept.is_none_or(|swept| swept < first.probability)
            }
        };
    };
    // A cause with no symptom rests on logs alone, which are loudest at the victims.
    if report.symptom.is_none() {
        return is_named || first.fault.certainty >= Certainty::Likely && is_listed(first.probability);
    }
    // A replica that cannot start does not explain a flag's errors, or a slow query.
    let may_be_of_pods = matches!(
        cause.kind,
        CauseKind::Down | CauseKind::Restarts | CauseKind::Saturation | CauseKind::Instance
    ) || cause.kind == first.fault.kind;
    is_named
        && match first.relation {
            Relation::Located => first.is_outage || may_be_of_pods,
            Relation::Dependency => {
                first.is_outage
                    && !matches!(cause.kind, CauseKind::Flag | CauseKind::Deploy | CauseKind::Tenant)
            }
            Relation::Subject => is_proven && first.is_named,
        }
}
