//! What a message says: the answer first, then its proof, its limits and the fix.

use inquest_core::{
    Claim, EvidenceId, Outcome, Report, Role, Verdict,
    format::clock,
    wording::{self, DISPUTED, LATE},
};
use inquest_oncall::{Activity, Body, Incident, NoteKind, Proposal, ProposalState, State};
use url::Url;

use crate::{
    blocks::{Draft, MAX_COMMAND, Part},
    mrkdwn::{Line, line},
};

/// Of claims, suspects, steps and gaps. The page has them all.
const MAX_ITEMS: usize = 3;
const MAX_LINKS: usize = 2;
/// A longer one would crowd out the fix. The page has it.
const MAX_STEP_COMMAND: usize = 300;

#[derive(Clone)]
pub struct Writer {
    /// Where people reach the pages.
    pub public_url: Option<Url>,
    /// Whether a click would reach us.
    pub buttons: bool,
}

impl Writer {
    pub fn draft<'a>(&self, body: &'a Body) -> Draft<'a> {
        match body {
            Body::Card { incident, .. } => {
                let notification = line("").text(&title(incident)).ours(". ").text(&headline(incident));
                Draft { notification, parts: self.card(incident) }
            }
            Body::Note { note, thread: Some(_), .. } => alone(line("").text(&note.text)),
            // With no card above it, a note must say what it is about, and bring what has changed.
            Body::Note { incident, note, thread: None } => {
                let mut draft = alone(line("").text(&title(incident)).ours(". ").text(&note.text));
                if matches!(note.kind, NoteKind::Conclusion | NoteKind::Proposal | NoteKind::Reminder) {
                    draft.parts.extend(self.card(incident).into_iter().skip(1));
                }
                draft
            }
            Body::Notice(text) => alone(line(":warning: *Inquest needs attention.* ").text(text)),
        }
    }

    pub fn page(&self, incident: &Incident, below: &str) -> Option<Url> {
        let base = self.public_url.as_ref()?.as_str().trim_end_matches('/');
        format!("{base}/incidents/{}{below}", incident.line.id).parse().ok()
    }

    fn card<'a>(&self, incident: &'a Incident) -> Vec<Part<'a>> {
        let mut parts = vec![Part::Title(title(incident))];
        match &incident.report {
            Some(report) => {
                parts.extend(answer(incident, report).into_iter().map(Part::Text));
                parts.extend(report.symptom.as_ref().map(Part::Chart));
                parts.extend(proof(report).map(|claim| Part::Small(self.cited(incident, report, claim))));
                parts.extend(next_steps(report));
                parts.extend(also_happening(report).map(Part::Small));
                parts.extend(gaps(report).map(Part::Small));
                parts.push(Part::Small(badge(report)));
            }
            None => parts.push(Part::Text(line(":mag: ").text(&headline(incident)))),
        }
        if let Some(proposal) = incident.proposals.last() {
            parts.extend(self.fix(incident, proposal));
        } else if let Some(reason) = &incident.no_action {
            parts.push(Part::Small(line("No fix is proposed. ").text(reason)));
        }
        if self.buttons
            && incident.can_investigate_again
            && incident.line.activity != Activity::AwaitingApproval
        {
            parts.push(Part::InvestigateAgain(incident.line.id));
        }
        parts.push(Part::Small(self.footer(incident)));
        parts
    }

    fn cited(&self, incident: &Incident, report: &Report, claim: &Claim) -> Line {
        let address = |id: EvidenceId| {
            self.page(incident, &format!("/evidence/{id}"))
                .or_else(|| report.evidence(id)?.link.as_ref()?.parse().ok())
        };
        let sentence = line(":heavy_check_mark: ").text(&claim.text);
        claim
            .evidence
            .iter()
            .take(MAX_LINKS)
            .fold(sentence, |line, id| line.ours(" ").link(address(*id), &id.to_string()))
    }

    fn fix<'a>(&self, incident: &Incident, proposal: &'a Proposal) -> Vec<Part<'a>> {
        let name = line(":wrench: *Fix:* ").text(&proposal.action).ours(" on ").text(&proposal.place());
        let mut parts = vec![Part::Divider, Part::Text(name.ours("\n").text(&proposal.status()))];
        let is_shown = proposal.command.chars().count() <= MAX_COMMAND;
        parts.push(match is_shown {
            true => Part::Command(&proposal.command),
            false => Part::Small(line("The command is too long to show here.")),
        });
        if proposal.state == ProposalState::Pending {
            let elsewhere = line("Approve it on ").link(self.page(incident, ""), "the incident's page");
            let elsewhere =
                elsewhere.ours(", or with ").text(&format!("`inquest approve {}`.", incident.line.id));
            parts.push(match self.buttons && is_shown {
                true => Part::Buttons(proposal, elsewhere),
                false => Part::Small(elsewhere),
            });
        }
        parts
    }

    fn footer(&self, incident: &Incident) -> Line {
        let about = &incident.line;
        let mut facts = vec![format!("began {}", clock(about.started_at))];
        facts.extend(about.resolved_at.map(|at| format!("resolved {}", clock(at))));
        facts.extend((about.alert_count > 1).then(|| format!("{} alerts", about.alert_count)));
        facts.extend((about.reopenings > 0).then(|| format!("reopened {}×", about.reopenings)));
        let head = incident.report.as_ref().and_then(|report| report.ledger_head.as_ref());
        facts.extend(head.map(|head| format!("ledger `{head}`")));
        line("")
            .link(self.page(incident, ""), &format!("Incident {}", about.id))
            .ours(" · ")
            .text(&facts.join(" · "))
    }
}

fn alone(text: Line) -> Draft<'static> {
    Draft { notification: text.clone(), parts: vec![Part::Text(text)] }
}

pub fn title(incident: &Incident) -> String {
    let about = &incident.line;
    let state = if about.state == State::Resolved { "Resolved: " } else { "" };
    let entity =
        about.entity.as_ref().map(|entity| format!(" on {}", wording::entity(entity))).unwrap_or_default();
    let place = about.scope.environment.as_ref().map(|place| format!(" ({place})")).unwrap_or_default();
    format!("{state}{}{entity}{place}", about.title)
}

/// The answer in one line, for a notification.
pub fn headline(incident: &Incident) -> String {
    let Some(report) = &incident.report else { return "Investigating.".into() };
    match report.cause() {
        _ if report.disputed => format!("Disputed: {}", report.summary),
        Some(cause) => format!("{}: {}", wording::outcome(report.outcome), wording::suspect(cause)),
        None => format!("{}: {}", wording::outcome(report.outcome), report.summary),
    }
}

fn answer(incident: &Incident, report: &Report) -> Vec<Line> {
    let mut lines = Vec::new();
    if incident.line.finding.as_ref().is_some_and(|finding| finding.late) {
        lines.push(line(":hourglass: ").ours(LATE));
    }
    let opening = line(match report.outcome {
        Outcome::CauseFound => ":dart: *",
        Outcome::Inconclusive => ":grey_question: *",
        Outcome::NoAnomaly => ":white_check_mark: *",
        Outcome::CannotMeasure => ":warning: *",
    })
    .ours(wording::outcome(report.outcome));
    if report.disputed {
        let sides = wording::sides(report);
        lines.push(sides.fold(
            line(":scales: *Disputed.* ").text(&report.summary).ours(" ").ours(DISPUTED),
            |line, (author, suspect)| {
                line.ours("\n• ").ours(author).ours(" says ").text(&wording::suspect(suspect))
            },
        ));
    } else if let Some(cause) = report.cause() {
        let opening = opening.ours(", ").text(&wording::trust(report)).ours(":* ");
        let answer = opening.text(&wording::suspect(cause)).ours("\n").text(&report.summary);
        let answer =
            wording::chain(report).iter().fold(answer, |line, chain| line.ours("\n*Chain:* ").text(chain));
        let answer =
            wording::reasons(cause).iter().fold(answer, |line, why| line.ours("\n*Why:* ").text(why));
        lines.push(
            report.suspects.iter().take(MAX_ITEMS).skip(1).fold(answer, |line, suspect| {
                line.ours("\n• Other suspect: ").text(&wording::ranked(suspect))
            }),
        );
    } else {
        let suspects = report.suspects.iter().take(MAX_ITEMS);
        lines.push(suspects.fold(opening.ours(".* ").text(&report.summary), |line, suspect| {
            line.ours("\n• Suspect, not proven: ").text(&wording::explained(suspect))
        }));
    }
    lines.extend(wording::impact(&report.impact).map(|impact| line("*Impact:* ").text(&impact)));
    lines
}

/// Supported claims only: those of the first suspect, then the symptom's.
fn proof(report: &Report) -> impl Iterator<Item = &Claim> {
    let own = report.suspects.first().map_or(&[][..], |suspect| &suspect.claims);
    let symptoms = (0..report.claims.len())
        .filter(|index| report.claims[*index].role == Role::Symptom && !own.contains(index));
    let claims = own.iter().copied().chain(symptoms).filter_map(|index| report.claims.get(index));
    claims.filter(|claim| claim.verdict == Verdict::Supported).take(MAX_ITEMS)
}

fn next_steps(report: &Report) -> impl Iterator<Item = Part<'_>> {
    report.next_steps.iter().take(MAX_ITEMS).flat_map(|step| {
        let command = step.command.as_deref().filter(|command| command.chars().count() <= MAX_STEP_COMMAND);
        [Part::Text(line("*Next:* ").text(&step.text))].into_iter().chain(command.map(Part::Command))
    })
}

fn also_happening(report: &Report) -> Option<Line> {
    let items: Vec<_> = report.also_happening.iter().map(wording::suspect).collect();
    listed(line(":eyes: *").ours(wording::ALSO_HAPPENING).ours(":* "), &items)
}

fn gaps(report: &Report) -> Option<Line> {
    listed(line(":warning: *Could not see:* "), &report.gaps)
}

/// The first few items after `opening`, if there are any.
fn listed(opening: Line, items: &[String]) -> Option<Line> {
    let (first, rest) = items.split_first()?;
    let listed =
        rest.iter().take(MAX_ITEMS - 1).fold(opening.text(first), |line, item| line.ours("; ").text(item));
    Some(match items.len().saturating_sub(MAX_ITEMS) {
        0 => listed,
        more => listed.text(&format!("; and {more} more")),
    })
}

fn badge(report: &Report) -> Line {
    let badge = line(":shield: ").text(&wording::badge(report));
    match report.claims.iter().all(|claim| claim.verdict == Verdict::Supported) {
        true => badge,
        false => badge.ours(". The others are not shown."),
    }
}
