//! Checks a report's claims against its own evidence.
//!
//! Invariant: it sees claims and evidence and nothing else. It cannot ask a backend or the investigator,
//! it trusts no verdict that it is handed, and a model's opinion can never overrule a failed check by code.

mod absence;
mod claim;
mod conclusion;
mod excerpt;
mod fact;
mod formula;
mod harm;
mod locate;
mod number;
mod pair;
mod period;
mod reading;
mod review;
mod sentence;
mod template;
mod wording;

use std::ops::Deref;

use inquest_core::{Checked, ProposedAction, Report, Verdict};
use serde::Serialize;

pub use excerpt::{cited_rows, excerpt, quoted, records};
pub use formula::{FormulaError, Value, evaluate};
pub use harm::shows_harm;
pub use locate::{SAMPLED, locate};
pub use review::Reviewer;

use crate::claim::{Case, Finding};

/// A report whose claims have been checked. Only this crate can make one.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Audited(Report);

/// What a model made of one claim's reasoning.
#[derive(Debug, Clone, PartialEq)]
struct Opinion {
    verdict: Verdict,
    reason: String,
}

/// Checks every claim by code alone, and withdraws whatever rests on one that did not pass.
pub fn audit(report: Report) -> Audited {
    audit_with(report, |_| None)
}

fn audit_with(mut report: Report, opinion: impl Fn(usize) -> Option<Opinion>) -> Audited {
    report.make_finite();
    let case = Case::new(&report);
    let findings: Vec<_> = report.claims.iter().map(|claim| case.check(claim)).collect();
    report.checked = Checked::FiguresByCode;
    for (index, (claim, finding)) in report.claims.iter_mut().zip(findings).enumerate() {
        (claim.verdict, claim.reason) = match (finding, opinion(index)) {
            (Finding::Fails(reason), _) => (Verdict::Unsupported, reason),
            (_, Some(Opinion { verdict, reason })) => {
                if verdict != Verdict::Unverifiable {
                    report.checked = Checked::FiguresByCodeAndReasoningByModel;
                }
                (verdict, reason)
            }
            (Finding::Holds, None) => (Verdict::Supported, "agrees with the cited evidence".into()),
            (Finding::NeedsJudgement, None) => {
                (Verdict::Unverifiable, "only a model can judge whether this follows".into())
            }
        };
    }
    conclusion::check(&mut report);
    let supported = report.claims.iter().filter(|claim| claim.verdict == Verdict::Supported).count();
    report.groundedness =
        if report.claims.is_empty() { 1.0 } else { supported as f64 / report.claims.len() as f64 };
    Audited(report)
}

impl Audited {
    /// Brings back a report from Inquest's own journal. Code checks it again, and the verdicts that a model
    /// gave then still stand where code finds no fault. A file from anywhere else goes through [`audit`].
    pub fn restore(stored: Report) -> Self {
        let checked = stored.checked;
        let opinions: Vec<_> = stored
            .claims
            .iter()
            .map(|claim| Opinion { verdict: claim.verdict, reason: claim.reason.clone() })
            .collect();
        if checked == Checked::Nothing {
            return audit(stored);
        }
        let Self(report) = audit_with(stored, |index| opinions.get(index).cloned());
        Self(Report { checked, ..report })
    }

    /// Offers fixes, unless there is no cause or the cause is disputed.
    pub fn with_actions(mut self, actions: Vec<ProposedAction>) -> Self {
        if self.cause().is_some() && !self.disputed {
            self.0.actions = actions;
        }
        self
    }

    pub fn with_ledger_head(mut self, head: String) -> Self {
        self.0.ledger_head = Some(head);
        self
    }

    pub fn into_report(self) -> Report {
        self.0
    }
}

impl Deref for Audited {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.0
    }
}
