//! What the model is told first: the alert and the sweep's findings, each part within its own bound.

use inquest_auditor::quoted;
use inquest_core::{Entity, EntityKind, Report, Suspect, Verdict, format, wording};
use jiff::Timestamp;
use serde_json::Value;

use crate::{phrase::name, playbook::Playbook};

const MAX_TITLE_CHARS: usize = 400;
const MAX_RULE_CHARS: usize = 300;

/// `split` is where the periods before and after meet.
pub fn briefing(report: &Report, split: Timestamp, playbooks: &[&Playbook]) -> String {
    let subject = &report.subject;
    let about = subject.entities.first().map_or_else(String::new, |first| format!(" on {}", entity(first)));
    let onset = format::clock(split) + if report.onset == Some(split) { "" } else { " (a guess)" };
    let title = Value::from(format::clip(&subject.title, MAX_TITLE_CHARS));
    let notes = subject.annotations.iter().map(|(key, value)| format!("{}: {}", quoted(key), quoted(value)));
    let rule =
        subject.expression.iter().map(|rule| Value::from(format::clip(rule, MAX_RULE_CHARS)).to_string());
    let reasons =
        report.suspects.iter().take(1).flat_map(|first| &first.reasons).map(|reason| quoted(reason));
    let claims = report.claims.iter().filter(|claim| claim.verdict == Verdict::Supported).map(|claim| {
        let ids: Vec<_> = claim.evidence.iter().map(ToString::to_string).collect();
        format!("\n- {} [{}]", claim.text.replace(char::is_control, " "), ids.join(" "))
    });
    let changes = report.changes.iter().map(|change| {
        format!("{} {} {}", format::clock(change.at), quoted(&change.service), quoted(&change.detail))
    });
    let mut calls: Vec<_> = report.calls.iter().collect();
    calls.sort_by_key(|call| std::cmp::Reverse((call.errors, call.count)));
    let calls = calls.iter().map(|call| format!("{}>{}", entity(&call.caller()), entity(&call.callee())));
    let advice = playbooks.iter().flat_map(|playbook| playbook.advice.split_whitespace()).map(str::to_owned);
    [
        format!("Alert or question: {title}{about} at {}. Onset: {onset}.\n", format::clock(subject.at)),
        part("Rule", rule, "", 400),
        part("Annotations", notes, "; ", 350),
        format!("Sweep: {}, {}.\n", wording::outcome(report.outcome), wording::confidence(report.confidence)),
        part("Suspects", report.suspects.iter().map(suspect), "; ", 450),
        part("Why the first", reasons, "; ", 300),
        part(wording::ALSO_HAPPENING, report.also_happening.iter().map(suspect), "; ", 200),
        part("Audited", claims, "", 1300),
        part("Changes", changes, "; ", 250),
        part("Not seen", report.gaps.iter().map(|gap| quoted(gap)), "; ", 350),
        part("Services", report.services.iter().map(|service| quoted(service)), " ", 450),
        part("Calls", calls, " ", 400),
        part("Playbook", advice, " ", 1200),
    ]
    .concat()
}

fn entity(entity: &Entity) -> String {
    match entity.kind {
        EntityKind::Service => quoted(&entity.name),
        kind => format!("{}[{}]", quoted(&entity.name), name(kind)),
    }
}

fn suspect(suspect: &Suspect) -> String {
    let likelihood =
        wording::likelihood(suspect).map(|likelihood| format!(", {likelihood}")).unwrap_or_default();
    format!("{} ({}{likelihood}) {}", entity(&suspect.entity), name(suspect.kind), quoted(&suspect.detail))
}

fn part(title: &str, items: impl Iterator<Item = String>, separator: &str, bytes: usize) -> String {
    let items: Vec<_> = items.collect();
    let mut used = 0;
    let shown = items.iter().take_while(|item| {
        used += item.len() + separator.len();
        used <= bytes
    });
    let shown = shown.count();
    let cut =
        if shown < items.len() { format!(" [{} more cut]", items.len() - shown) } else { String::new() };
    if items.is_empty() {
        String::new()
    } else {
        format!("{title}: {}{cut}\n", items[..shown].join(separator))
    }
}
