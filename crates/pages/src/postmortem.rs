//! The incident as a Markdown postmortem: what is known, for a person to finish.

use inquest_core::{Claim, NextStep, Report, Role, Verdict, format::date_and_time, wording};
use inquest_oncall::Incident;

use crate::{
    parts::{lapse, place},
    report::evidence::{asked, period, status},
    timeline::timeline,
};

pub fn write(incident: &Incident) -> String {
    let mut page = format!("# Incident {}: {}\n", incident.line.id, text(&incident.line.title));
    let mut section = |title: &str, items: Vec<String>| {
        if !items.is_empty() {
            page += &format!("\n## {title}\n\n");
            page.extend(items.iter().map(|item| format!("- {item}\n")));
        }
    };
    section("Summary", summary(incident));
    let events = timeline(incident);
    section(
        "Timeline",
        events.iter().map(|event| format!("{}: {}", date_and_time(event.at), text(&event.text))).collect(),
    );
    let fixes = incident.proposals.iter().map(|proposal| {
        let about = format!("{} on {}. {}", proposal.action, proposal.place(), proposal.status());
        format!("{} Command: {}", text(&about), code(&proposal.command))
    });
    section("Fixes", fixes.collect());

    if let Some(report) = &incident.report {
        let claims = |wanted: &dyn Fn(&Claim) -> bool| {
            report.claims.iter().filter(|claim| wanted(claim)).map(cited).collect()
        };
        section(
            "From the cause to the alert",
            wording::chain(report).iter().map(|chain| text(chain)).collect(),
        );
        section(
            "Findings",
            claims(&|claim| claim.verdict == Verdict::Supported && claim.role != Role::RuledOut),
        );
        section(
            "Ruled out",
            claims(&|claim| claim.verdict == Verdict::Supported && claim.role == Role::RuledOut),
        );
        section("Claimed, but not established", claims(&|claim| claim.verdict != Verdict::Supported));
        section(
            wording::ALSO_HAPPENING,
            report.also_happening.iter().map(|one| text(&wording::suspect(one))).collect(),
        );
        section("Suggested next steps", report.next_steps.iter().map(next_step).collect());
        section("What could not be seen", report.gaps.iter().map(|gap| text(gap)).collect());
        section("Evidence", evidence(report));
    }
    section("Follow-up", vec!["[ ] What will keep this from happening again?".into()]);
    page
}

fn summary(incident: &Incident) -> Vec<String> {
    let line = &incident.line;
    let mut facts = Vec::new();
    if let Some(feedback) = &incident.feedback {
        let judged = if feedback.right { "right" } else { "wrong" };
        facts.push(("Feedback", format!("{} marked this report {judged}. {}", feedback.by, feedback.note)));
    }
    match &incident.report {
        Some(report) => facts.extend(conclusion(report)),
        None => facts.push(("Outcome", "there is no report yet".into())),
    }
    if line.finding.as_ref().is_some_and(|finding| finding.late) {
        facts.push(("Late", wording::LATE.into()));
    }
    facts.extend(line.still_to_do().map(|rest| ("Still to do", rest.into())));
    facts.push(("Where", place(line)));
    let end = match (&line.asked_by, line.resolved_at) {
        (Some(by), _) => format!("asked by {by}"),
        (None, Some(at)) => format!("resolved after {}", lapse(at.duration_since(line.started_at))),
        (None, None) => "still firing".into(),
    };
    facts.push(("When", format!("{}, {end}", date_and_time(line.started_at))));
    let known = facts.into_iter().filter(|(_, fact)| !fact.is_empty());
    known.map(|(name, fact)| format!("**{name}:** {}", text(&fact))).collect()
}

fn conclusion(report: &Report) -> Vec<(&'static str, String)> {
    let mut facts = Vec::new();
    if report.disputed {
        facts.push(("Disputed", format!("{} {}", wording::DISPUTED, report.summary)));
        facts.extend(wording::sides(report).map(|(author, suspect)| (author, wording::suspect(suspect))));
    } else {
        facts.push((wording::outcome(report.outcome), report.summary.clone()));
        if let Some(cause) = report.cause() {
            facts.push(("Cause", format!("{}, {}", wording::suspect(cause), wording::trust(report))));
            facts.extend(wording::reasons(cause).map(|reasons| ("Why", reasons)));
        }
        let others = report.suspects.iter().skip(usize::from(report.cause().is_some()));
        facts.extend(others.map(|suspect| ("Suspect, not proven", wording::explained(suspect))));
    }
    facts.extend(report.symptom.as_ref().map(|symptom| ("Symptom", wording::symptom(symptom))));
    facts.extend(wording::impact(&report.impact).map(|impact| ("Impact", impact)));
    facts.push(("Audit", wording::badge(report)));
    facts.extend(report.ledger_head.as_ref().map(|head| ("Ledger head", format!("`{head}`"))));
    facts
}

fn next_step(step: &NextStep) -> String {
    let command = step.command.as_ref().map(|command| format!(" Command: {}", code(command)));
    text(&step.text) + &command.unwrap_or_default()
}

fn cited(claim: &Claim) -> String {
    let ids: Vec<_> = claim.evidence.iter().map(ToString::to_string).collect();
    let ids = if ids.is_empty() { String::new() } else { format!(" ({})", ids.join(", ")) };
    match claim.verdict {
        Verdict::Supported => format!("{}{ids}", text(&claim.text)),
        verdict => {
            format!("**{}** ({}): {}{ids}", wording::verdict(verdict), text(&claim.reason), text(&claim.text))
        }
    }
}

fn evidence(report: &Report) -> Vec<String> {
    let cited = report
        .evidence
        .iter()
        .filter(|one| report.claims.iter().any(|claim| claim.evidence.contains(&one.id)));
    cited
        .map(|one| {
            let about = format!("{}, {}, {}", one.source, period(one.period), status(&one.observation).1);
            format!("**{}** ({}): {}", one.id, text(&about), code(&asked(&one.query)))
        })
        .collect()
}

/// Backslashes do not stop a host from making links and mentions, but a code span does. So every word that could
/// be markup becomes one.
fn text(text: &str) -> String {
    let mut written = String::new();
    let mut push = |piece: &str| {
        // Two spans that touched would read as one, with a longer fence.
        if written.ends_with('`') && piece.starts_with('`') {
            written.push(' ');
        }
        written += piece;
    };
    for (index, part) in text.trim().replace(char::is_control, " ").split('`').enumerate() {
        if index % 2 == 1 {
            push(&code(part));
            continue;
        }
        for spaced in part.split_inclusive(' ') {
            push(&word(spaced));
        }
    }
    written
}

fn word(spaced: &str) -> String {
    let rest = spaced.trim_start_matches('(');
    let word = rest.trim_end_matches([' ', ')', ',', '.', ';', ':']);
    let is_address =
        word.contains("//") || word.split('.').skip(1).any(|part| part.starts_with(char::is_alphabetic));
    if !is_address && !word.contains(['\\', '*', '_', '[', ']', '<', '>', '&', '~', '@', '#', '$']) {
        return spaced.to_owned();
    }
    format!("{}{}{}", &spaced[..spaced.len() - rest.len()], code(word), &rest[word.len()..])
}

fn code(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{pad}{}{pad}{fence}", text.replace(char::is_control, " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_is_never_markup() {
        for (outside, expected) in [
            ("cart failed (38%) at `GET /a_b`.", "cart failed (38%) at `GET /a_b`."),
            (
                "![x](http://a.test) <img> @all WWW.a.test",
                "`![x](http://a.test`) `<img>` `@all` `WWW.a.test`",
            ),
            ("a deploy (service.version = 1.4.2).", "a deploy (`service.version` = 1.4.2)."),
            ("one\n\n# two", "one  `#` two"),
            ("<b>`x`<i> `open", "`<b>` `x` `<i>` `open`"),
        ] {
            assert_eq!(text(outside), expected);
        }
        assert_eq!(code("echo `id`"), "`` echo `id` ``");
    }
}
