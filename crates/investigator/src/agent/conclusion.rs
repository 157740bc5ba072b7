//! What the model concludes, and how much of it the report takes up.

use inquest_auditor::{locate, shows_harm};
use inquest_core::{
    Author, CauseKind, Claim, ClaimKind, Confidence, EntityKind, EvidenceId, Outcome, Report, Role, Suspect,
    Verdict, format::clip, wording,
};
use inquest_llm::ToolCall;
use inquest_sources::Session;
use serde::Deserialize;

use super::{
    blame::{agrees, is_unrelated, known, named},
    request::{arguments, list},
};
use crate::sweep;

const MAX_CLAIMS: usize = 8;
const MAX_CLAIM_CHARS: usize = 400;
/// Any more are left out, and the claim must stand on these.
const MAX_CITATIONS: usize = 6;

#[derive(Debug, Clone, Deserialize)]
pub struct Conclusion {
    #[serde(alias = "service")]
    entity: Option<String>,
    entity_kind: Option<EntityKind>,
    kind: Option<CauseKind>,
    target: Option<String>,
    claims: Vec<Statement>,
}

#[derive(Debug, Clone, Deserialize)]
struct Statement {
    text: String,
    #[serde(default, deserialize_with = "list")]
    evidence: Vec<String>,
    role: Option<Role>,
}

impl Conclusion {
    pub fn parse(call: &ToolCall) -> Result<Self, String> {
        let mut conclusion: Self = arguments(call)?;
        for field in [&mut conclusion.entity, &mut conclusion.target] {
            *field = field
                .as_deref()
                .map(|text| text.trim_matches([' ', '`']).to_owned())
                .filter(|text| !text.is_empty());
        }
        let is_long = |statement: &Statement| statement.text.chars().count() > MAX_CLAIM_CHARS;
        if conclusion.claims.len() > MAX_CLAIMS || conclusion.claims.iter().any(is_long) {
            return Err(format!(
                "make {MAX_CLAIMS} claims at most, each of {MAX_CLAIM_CHARS} characters at most"
            ));
        }
        Ok(conclusion)
    }

    /// The sweep's report with the model's claims, ready for the audit. Claims that were `rejected` in an
    /// earlier round stay in it, so that groundedness counts all that were made.
    pub fn draft(&self, swept: &Report, rejected: &[Claim], session: &Session) -> Report {
        let mut claims: Vec<_> = self.claims.iter().map(|statement| statement.claim(session)).collect();
        claims.extend(self.thesis(swept, &claims, session));
        claims.extend(rejected.iter().cloned());
        let mut report = swept.clone();
        for claim in claims {
            if !report.claims.iter().any(|made| made.text == claim.text && made.evidence == claim.evidence) {
                report.claims.push(claim);
            }
        }
        sweep::attach_evidence(&mut report, session);
        for index in swept.claims.len()..report.claims.len() {
            report.claims[index].figures = locate(&report.claims[index], &report);
        }
        report
    }

    /// A new cause is itself an inference, for the auditor to judge against all the evidence given for it.
    fn thesis(&self, swept: &Report, claims: &[Claim], session: &Session) -> Option<Claim> {
        let suspect = self.suspect(swept, session)?;
        let mut evidence: Vec<_> = claims
            .iter()
            .filter(|claim| claim.role == Role::Cause)
            .flat_map(|claim| claim.evidence.clone())
            .collect();
        evidence.sort_unstable();
        evidence.dedup();
        Some(Claim {
            text: thesis(&suspect),
            kind: ClaimKind::Inference,
            author: Author::Model,
            evidence,
            ..Claim::default()
        })
    }

    /// The model's cause, unless it agrees with the sweep or does not say both where and what it is.
    fn suspect(&self, swept: &Report, session: &Session) -> Option<Suspect> {
        let clean = |text: &String| clean(text, session);
        let (name, target) = (clean(self.entity.as_ref()?), self.target.as_ref().map(clean));
        let suspect = Suspect {
            detail: target.clone().unwrap_or_default(),
            targets: target.into_iter().collect(),
            author: Author::Model,
            ..named(swept, &name, self.entity_kind, self.kind?)
        };
        (!agrees(&suspect, swept)).then_some(suspect)
    }

    /// Sets the model's cause beside the sweep's, in a draft that has been audited.
    pub fn weigh(&self, mut report: Report, session: &Session) -> Report {
        let Some(mut suspect) = self.suspect(&report, session) else { return report };
        let made: Vec<_> = self
            .claims
            .iter()
            .map(|statement| statement.claim(session).text)
            .chain([thesis(&suspect)])
            .collect();
        let grounds = |claim: &Claim| {
            claim.role == Role::Cause && claim.verdict == Verdict::Supported && made.contains(&claim.text)
        };
        suspect.claims = (0..report.claims.len()).filter(|&index| grounds(&report.claims[index])).collect();
        let (name, kind) = (suspect.entity.name.clone(), wording::kind(suspect.kind));

        if let Err(missing) = prove(&suspect, &report) {
            // The auditor alone cannot make a cause a fact.
            report
                .claims
                .retain(|claim| claim.verdict != Verdict::Supported || claim.text != thesis(&suspect));
            if !known(&report).any(|entity| entity == suspect.entity) {
                report
                    .gaps
                    .push("model: it blamed something that the sweep did not see, with no proof".into());
                return report;
            }
            report.gaps.push(format!("model: its blame of {name} is only a hypothesis: {missing}"));
            let mut listed = report.suspects.iter().chain(&report.also_happening);
            if !listed.any(|listed| listed.entity == suspect.entity) {
                report.suspects.push(Suspect {
                    detail: String::new(),
                    targets: Vec::new(),
                    claims: Vec::new(),
                    ..suspect
                });
            }
            return report;
        }
        (report.confidence, report.summary_template) = (Confidence::Low, None);
        let place = match (report.cause(), report.outcome) {
            (Some(cause), _) => {
                report.summary = format!(
                    "The sweep points at {} ({}), and the model at {name} ({kind}).",
                    cause.entity.name,
                    wording::kind(cause.kind)
                );
                report.disputed = true;
                1
            }
            (None, Outcome::NoAnomaly) => {
                report.summary =
                    format!("The sweep measured nothing unusual, but the model points at {name} ({kind}).");
                (report.outcome, report.disputed) = (Outcome::Inconclusive, true);
                0
            }
            (None, _) => {
                report.summary =
                    format!("The model traced it to {name} ({kind}), which the sweep alone could not prove.");
                report.outcome = Outcome::CauseFound;
                report.next_steps.clear();
                0
            }
        };
        report.suspects.insert(place, suspect);
        report
    }
}

fn prove(suspect: &Suspect, report: &Report) -> Result<(), String> {
    let claims: Vec<_> = suspect.claims.iter().map(|&index| &report.claims[index]).collect();
    let is_harmed = |name: &String| shows_harm(&claims, name, report);
    let needs_target =
        matches!(suspect.kind, CauseKind::Deploy | CauseKind::Flag | CauseKind::Instance | CauseKind::Tenant);
    if is_unrelated(suspect, report) {
        Err("the sweep found no path from it to what the alert is about".into())
    } else if !is_harmed(&suspect.entity.name) {
        Err(format!("no supported claim measures failures or a change in {} itself", suspect.entity.name))
    } else if needs_target && suspect.targets.is_empty() || !suspect.targets.iter().all(is_harmed) {
        Err("no supported claim measures the version, flag, instance or tenant that it blames".into())
    } else if !claims.iter().any(|claim| claim.text == thesis(suspect)) {
        Err("the auditor did not find that it follows from the evidence".into())
    } else {
        Ok(())
    }
}

fn thesis(suspect: &Suspect) -> String {
    let target = suspect.targets.first().map_or_else(String::new, |target| format!(", `{target}`"));
    // The auditor knows the services' names. Any other it takes for a word, unless it is quoted.
    let name = suspect.entity.as_service().map_or_else(|| format!("`{}`", suspect.entity), str::to_owned);
    format!("The cause is in {name} ({}{target}).", wording::kind(suspect.kind))
}

impl Statement {
    fn claim(&self, session: &Session) -> Claim {
        let ids =
            self.evidence.iter().flat_map(|ids| ids.split(|letter: char| !letter.is_ascii_alphanumeric()));
        Claim {
            text: clean(&self.text, session),
            role: self.role.unwrap_or_default(),
            author: Author::Model,
            evidence: ids
                .filter_map(|id| id.to_uppercase().parse::<EvidenceId>().ok())
                .take(MAX_CITATIONS)
                .collect(),
            ..Claim::default()
        }
    }
}

/// A model's words are as untrusted as the telemetry that it read.
fn clean(text: &str, session: &Session) -> String {
    clip(session.redactor().text(text).replace(char::is_control, " ").trim(), MAX_CLAIM_CHARS)
}
