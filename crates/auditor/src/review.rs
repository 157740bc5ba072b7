//! The second half of an audit: a model judges what code cannot, one claim at a time and with a fresh context.

use futures::{StreamExt, stream};
use inquest_core::{Author, Claim, Observation, Report, Verdict, format};
use inquest_llm::{Allowance, Conversation, Model, json_object};

use crate::{
    Audited, Opinion, audit_with,
    claim::{Case, Finding},
    excerpt::{cited_rows, excerpt},
};

const INSTRUCTIONS: &str = include_str!("review.md");
/// Shared evenly by the results that one claim cites.
const EVIDENCE_BYTES: usize = 2400;
const MAX_REASON_CHARS: usize = 240;
/// More than the instructions, the evidence and a claim usually take.
const QUESTION_TOKENS: u64 = 2000;
const MAX_AT_ONCE: usize = 4;

pub struct Reviewer<'a> {
    model: &'a Model,
    allowance: &'a Allowance,
    redact: &'a (dyn Fn(&str) -> String + Sync),
    /// Asking twice would let a claim be put again until it passed.
    judged: Vec<(Claim, Opinion)>,
    /// Why the model could not be heard, if it could not.
    pub failure: Option<String>,
}

impl<'a> Reviewer<'a> {
    pub fn new(
        model: &'a Model,
        allowance: &'a Allowance,
        redact: &'a (dyn Fn(&str) -> String + Sync),
    ) -> Self {
        Self { model, allowance, redact, judged: Vec::new(), failure: None }
    }

    /// Code checks every claim. The model then judges those that a model wrote and code did not fail;
    /// the sweep's are measurements in fixed words, and stand on code alone.
    pub async fn audit(&mut self, report: Report) -> Audited {
        let case = Case::new(&report);
        let is_open = |claim: &&Claim| {
            claim.author == Author::Model
                && self.opinion(claim).is_none()
                && !matches!(case.check(claim), Finding::Fails(_))
        };
        let asked: Vec<_> =
            report.claims.iter().filter(is_open).map(|claim| self.judge(claim, &case)).collect();
        let at_once = self.model.affordable(QUESTION_TOKENS, self.allowance).clamp(1, MAX_AT_ONCE);
        let answers: Vec<_> = stream::iter(asked).buffered(at_once).collect().await;
        for (claim, answer) in answers {
            let opinion = answer.unwrap_or_else(|failure| {
                let reason = format!("the model audit failed: {failure}");
                self.failure = Some(failure);
                Opinion { verdict: Verdict::Unverifiable, reason }
            });
            self.judged.push((claim, opinion));
        }
        let opinions: Vec<_> = report.claims.iter().map(|claim| self.opinion(claim)).collect();
        audit_with(report, |index| opinions[index].clone())
    }

    fn opinion(&self, claim: &Claim) -> Option<Opinion> {
        let is_same = |judged: &Claim| judged.text == claim.text && judged.evidence == claim.evidence;
        let found = self.judged.iter().find(|(judged, _)| claim.author == Author::Model && is_same(judged));
        found.map(|(_, opinion)| opinion.clone())
    }

    async fn judge(&self, claim: &Claim, case: &Case<'_>) -> (Claim, Result<Opinion, String>) {
        let answer = match question(claim, case) {
            Ok(question) => self.ask(question).await.map_err(|failure| (self.redact)(&failure)),
            Err(reason) => Ok(Opinion { verdict: Verdict::Unverifiable, reason }),
        };
        (claim.clone(), answer)
    }

    async fn ask(&self, question: String) -> Result<Opinion, String> {
        let mut conversation = Conversation::new(INSTRUCTIONS, Vec::new(), question);
        let reply = self
            .model
            .ask(&mut conversation, "audit", self.allowance)
            .await
            .map_err(|error| error.to_string())?;
        let answer = json_object(&reply.text).unwrap_or_default();
        let verdict = answer["verdict"].as_str().unwrap_or_default().trim().to_lowercase();
        let verdict = serde_json::from_value(verdict.into()).map_err(|_| "its answer held no verdict")?;
        let reason = match verdict {
            // Nobody checks the auditor's own words, so they never stand beside a fact.
            Verdict::Supported => "code checked its figures, and a model its reasoning".into(),
            Verdict::Unsupported | Verdict::Unverifiable => {
                let said = (self.redact)(answer["reason"].as_str().unwrap_or("it gave no reason"));
                format!("the model auditor: {}", format::clip(&said, MAX_REASON_CHARS))
            }
        };
        Ok(Opinion { verdict, reason })
    }
}

fn question(claim: &Claim, case: &Case) -> Result<String, String> {
    let cited = case.cited(claim)?;
    let mut text =
        case.report.onset.map_or_else(String::new, |onset| format!("Onset: {}\n", format::clock(onset)));
    for source in &cited {
        if source.table().is_none() && source.observation != Observation::Empty {
            return Err(format!("{} is not a table, so the auditor could not see it", source.id));
        }
        text += &excerpt(source, &cited_rows(claim, source), EVIDENCE_BYTES / cited.len());
    }
    Ok(format!("{text}\nClaim: {}", serde_json::Value::from(claim.text.as_str())))
}
