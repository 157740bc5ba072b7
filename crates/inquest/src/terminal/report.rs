//! The report as terminal text: the answer first, then its proof, then its limits.

use console::{Style, Term};
use inquest_core::{
    Claim, Outcome, Report, Role, Unit, Verdict,
    format::{clock, quantity, spark},
    wording,
};
use jiff::{SignedDuration, Timestamp};

use super::page::Page;

/// More than this cannot be taken in at a glance. The JSON has them all.
const MAX_PROOFS: usize = 6;
const MAX_SUSPECTS: usize = 3;
/// Longer lines are hard to read, however wide the terminal.
const MAX_WIDTH: usize = 110;
const SPARK_WIDTH: usize = 30;

pub fn report(report: &Report) -> String {
    // A pipe gets whole lines, for the sake of grep.
    let width = Term::stdout().size_checked().map_or(usize::MAX, |(_, wide)| MAX_WIDTH.min(wide.into()));
    render(report, width)
}

fn render(report: &Report, width: usize) -> String {
    let mut page = Page { text: String::new(), width };
    headline(&mut page, report);
    facts(&mut page, report);

    let (proofs, more) = proofs(report);
    let title = if report.cause().is_some() { "Proof" } else { "Measured" };
    let title = if more == 0 { title.to_owned() } else { format!("{title} ({more} more in the JSON)") };
    page.list(&title, "✓", Style::new().green(), proofs.into_iter().map(cited));

    let (title, shown) =
        if report.cause().is_some() { ("Other suspects", 1) } else { ("Suspects, not proven", 0) };
    let suspects = report.suspects.iter().take(MAX_SUSPECTS).skip(shown).map(wording::explained);
    page.list(title, "?", Style::new().yellow(), suspects);
    next_steps(&mut page, report);
    page.list(wording::ALSO_HAPPENING, "-", Style::new(), report.also_happening.iter().map(wording::suspect));

    let ruled_out = report.claims.iter().filter(|claim| is_supported(claim) && claim.role == Role::RuledOut);
    page.list("Ruled out", "-", Style::new(), ruled_out.map(cited));

    for (verdict, title, mark, style) in [
        (Verdict::Unsupported, "Unsupported: do not rely on these", "✗", Style::new().red()),
        (Verdict::Unverifiable, "Unverifiable: could not be checked", "?", Style::new().yellow()),
    ] {
        let claims = report.claims.iter().filter(|claim| claim.verdict == verdict);
        page.list(title, mark, style, claims.map(|claim| format!("{} ({})", cited(claim), claim.reason)));
    }
    page.list("Could not see", "!", Style::new().yellow(), report.gaps.iter().cloned());

    page.blank();
    page.line("", &Style::new(), &footer(report), &Style::new().dim());
    page.text
}

fn headline(page: &mut Page, report: &Report) {
    let colour = match report.outcome {
        Outcome::CauseFound => Style::new().red(),
        Outcome::Inconclusive | Outcome::CannotMeasure => Style::new().yellow(),
        Outcome::NoAnomaly => Style::new().green(),
    };
    let outcome = wording::outcome(report.outcome).to_uppercase();
    match report.cause() {
        Some(cause) => {
            page.line(
                &format!("{outcome}  "),
                &colour.bold(),
                &wording::suspect(cause),
                &Style::new().bold(),
            );
        }
        None => page.line("", &Style::new(), &outcome, &colour.bold()),
    }
    page.line("", &Style::new(), &report.summary, &Style::new());
    page.blank();
}

fn facts(page: &mut Page, report: &Report) {
    let subject = &report.subject;
    let entity =
        subject.entities.first().map(|entity| format!(" ({})", wording::entity(entity))).unwrap_or_default();
    page.fact(
        "About",
        &format!("{}{entity}, {} {}", subject.title, subject.at.strftime("%F"), clock(subject.at)),
    );
    if let Some(onset) = report.onset {
        page.fact("Since", &since(onset, subject.at));
    }
    if let Some(chain) = wording::chain(report) {
        page.fact("Chain", &chain);
    }
    if let Some(symptom) = &report.symptom {
        page.fact(
            "Symptom",
            &format!("{}  {}", wording::symptom(symptom), spark(&symptom.points, SPARK_WIDTH)),
        );
    }
    if let Some(impact) = wording::impact(&report.impact) {
        page.fact("Impact", &impact);
    }
    if report.cause().is_some() {
        page.fact("Trust", &wording::trust(report));
    }
    if let Some(reasons) = report.cause().and_then(wording::reasons) {
        page.fact("Why", &reasons);
    }
    if report.disputed {
        let sides = wording::sides(report)
            .map(|(who, suspect)| format!(" {who} says {}.", wording::suspect(suspect)));
        page.fact("Dispute", &format!("{}{}", wording::DISPUTED, sides.collect::<String>()));
    }
    for action in &report.actions {
        page.fact("Fix", &format!("{}, which runs:", action.name));
        for line in action.command.lines().filter(|line| !line.is_empty()) {
            page.fact("", line);
        }
    }
}

fn next_steps(page: &mut Page, report: &Report) {
    if !report.next_steps.is_empty() {
        page.title("Next steps");
    }
    for step in &report.next_steps {
        page.line("  → ", &Style::new(), &step.text, &Style::new());
        if let Some(command) = &step.command {
            page.command(command);
        }
    }
}

fn since(onset: Timestamp, alert: Timestamp) -> String {
    let lead = SignedDuration::from_secs(alert.as_second() - onset.as_second());
    if lead.is_positive() { format!("{}, {lead:#} earlier", clock(onset)) } else { clock(onset) }
}

/// The supported claims to show, in the report's order, and how many more there are.
fn proofs(report: &Report) -> (Vec<&Claim>, usize) {
    let mut proofs: Vec<_> = report
        .claims
        .iter()
        .enumerate()
        .filter(|(_, claim)| is_supported(claim) && claim.role != Role::RuledOut)
        .collect();
    let more = proofs.len().saturating_sub(MAX_PROOFS);
    // Claims about a lesser suspect are the first to go.
    proofs.sort_by_key(|(index, _)| {
        report.suspects.iter().position(|suspect| suspect.claims.contains(index)).map_or(1, |rank| rank * 2)
    });
    proofs.truncate(MAX_PROOFS);
    proofs.sort_by_key(|(index, _)| *index);
    (proofs.into_iter().map(|(_, claim)| claim).collect(), more)
}

fn is_supported(claim: &Claim) -> bool {
    claim.verdict == Verdict::Supported
}

fn cited(claim: &Claim) -> String {
    let ids: Vec<_> = claim.evidence.iter().map(ToString::to_string).collect();
    if ids.is_empty() { claim.text.clone() } else { format!("{} [{}]", claim.text, ids.join(", ")) }
}

fn footer(report: &Report) -> String {
    let usage = &report.usage;
    let took = quantity(usage.elapsed_ms as f64, Unit::Milliseconds);
    let mut parts = vec![wording::badge(report), format!("{} queries in {took}", usage.queries)];
    if let Some(model) = &usage.model {
        let tokens = quantity(usage.input_tokens as f64 + usage.output_tokens as f64, Unit::Count);
        parts.push(format!("{model}, {tokens} tokens"));
    }
    parts.extend(usage.cost.map(|cost| format!("cost {}", quantity(cost, Unit::Plain))));
    parts.join(" · ")
}

#[cfg(test)]
mod tests {
    use inquest_core::{
        CauseKind, Checked, Confidence, Entity, EntityKind, EvidenceId, Gauge, Impact, NextStep,
        ProposedAction, Subject, Suspect, Symptom, Usage,
    };

    use super::*;

    fn claim(text: &str, role: Role, verdict: Verdict) -> Claim {
        let (text, reason) = (text.to_owned(), "the cell holds 12".to_owned());
        Claim { text, role, verdict, reason, evidence: vec![EvidenceId(3)], ..Claim::default() }
    }

    fn suspect(service: &str, kind: CauseKind, detail: &str, claims: Vec<usize>) -> Suspect {
        Suspect { detail: detail.into(), claims, ..Suspect::new(Entity::service(service), kind) }
    }

    fn found() -> Report {
        let at: Timestamp = "2026-03-04T03:05:00Z".parse().unwrap();
        Report {
            outcome: Outcome::CauseFound,
            summary: "A new version of basket fails requests.".into(),
            confidence: Confidence::High,
            subject: Subject {
                title: "HighErrors".into(),
                entities: vec![Entity::service("web")],
                at,
                ..Subject::default()
            },
            onset: Some(at - SignedDuration::from_secs(75)),
            suspects: vec![
                Suspect {
                    probability: Some(0.94),
                    reasons: vec!["only the new version fails".into(), "it began at the deploy".into()],
                    ..suspect("basket", CauseKind::Deploy, "service.version = 2.1", vec![1])
                },
                Suspect {
                    probability: Some(0.004),
                    reasons: vec!["its requests fail".into()],
                    ..suspect("web", CauseKind::Errors, "", vec![])
                },
            ],
            also_happening: vec![Suspect::new(Entity::new(EntityKind::Host, "n1"), CauseKind::Saturation)],
            next_steps: vec![NextStep {
                text: "See what the new version changed.".into(),
                command: Some("deploy history basket".into()),
            }],
            claims: vec![
                claim("Failed requests at web rose from 1% to 40%.", Role::Symptom, Verdict::Supported),
                claim(
                    "In basket, 80% of spans with version `2.1` failed, against 0% of those with any other version.",
                    Role::Cause,
                    Verdict::Supported,
                ),
                claim("Traffic stayed at 20/s.", Role::RuledOut, Verdict::Supported),
                claim("The cache lost 90 keys.", Role::Cause, Verdict::Unsupported),
            ],
            gaps: vec!["logs: timed out after 20 s".into()],
            impact: Impact { requests: Some(1500), failed_requests: Some(600), ..Impact::default() },
            actions: vec![ProposedAction {
                name: "roll back".into(),
                entity: Entity::service("basket"),
                service: Some("basket".into()),
                command: "POST http://deploy.example/undo\n\nbasket".into(),
            }],
            checked: Checked::FiguresByCode,
            usage: Usage { elapsed_ms: 180, queries: 31, ..Usage::default() },
            symptom: Some(Symptom {
                entity: Entity::service("web"),
                service: Some("web".into()),
                limit: None,
                gauge: Gauge::ErrorShare { filter: vec![] },
                title: "failed requests".into(),
                unit: Unit::Share,
                points: [0.01, 0.0, 0.01, 0.2, 0.4, 0.4].map(|value| (at, value)).into(),
                normal: Some(0.01),
                during: 0.4,
            }),
            ..Report::default()
        }
    }

    fn plain(report: &Report) -> String {
        console::set_colors_enabled(false);
        render(report, 80)
    }

    #[test]
    fn the_answer_comes_first_and_an_unsupported_claim_is_no_proof() {
        insta::assert_snapshot!(plain(&found()));
    }

    #[test]
    fn the_causes_own_claims_are_the_last_to_be_cut() {
        let mut report = found();
        report.claims =
            (0..9).map(|n| claim(&format!("Claim {n}."), Role::Cause, Verdict::Supported)).collect();
        report.suspects[0].claims = vec![8];
        report.suspects[1].claims = vec![0];
        let text = plain(&report);
        assert!(
            text.contains("Claim 8.") && !text.contains("Claim 0.") && text.contains("(3 more in"),
            "{text}"
        );
    }

    #[test]
    fn escapes_in_telemetry_stay_text() {
        let mut report = found();
        report.suspects[0].service = None;
        report.suspects[0].entity.name = "a\u{1b}[2J\r\nNO ANOMALY\u{9b}\u{202e}".into();
        assert!(
            plain(&report).starts_with(r"CAUSE FOUND  a\u{1b}[2J\r\nNO ANOMALY\u{9b}\u{202e}: bad deploy")
        );
    }
}
