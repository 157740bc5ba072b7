//! The words for a report's fields, the same in the terminal, Slack and the pages.

use crate::{
    Author, CauseKind, Checked, Confidence, Entity, EntityKind, Impact, Outcome, RecoveryState, Report,
    Suspect, Symptom, Unit, Verdict,
    format::{date_and_time, level, quantity},
};

pub const ALSO_HAPPENING: &str = "Also happening";
pub const LATE: &str = "This answer came after the alert had resolved.";
pub const ROTATE: &str = "The secret is still in the logs that were written: rotate it.";
pub const DISPUTED: &str = "The model and the sweep name different causes, so no fix is proposed.";

/// The best suspect of each author, where they disagree.
pub fn sides(report: &Report) -> impl Iterator<Item = (&'static str, &Suspect)> {
    let authors = [("The sweep", Author::Sweep), ("The model", Author::Model)];
    authors.into_iter().filter(|_| report.disputed).filter_map(|(name, author)| {
        Some((name, report.suspects.iter().find(|suspect| suspect.author == author)?))
    })
}

/// Such as `checkout` or `database pg-main`.
pub fn entity(entity: &Entity) -> String {
    match entity.kind {
        EntityKind::Service => entity.name.clone(),
        kind => format!("{} {entity}", entity_kind(kind)),
    }
}

pub fn entity_kind(kind: EntityKind) -> &'static str {
    match kind {
        EntityKind::Service => "service",
        EntityKind::Instance => "instance",
        EntityKind::Host => "host",
        EntityKind::Zone => "zone",
        EntityKind::Database => "database",
        EntityKind::Queue => "queue",
        EntityKind::Job => "job",
        EntityKind::Namespace => "namespace",
        EntityKind::External => "endpoint",
    }
}

/// Such as `checkout: bad deploy (service.version = 1.4.2)`.
pub fn suspect(suspect: &Suspect) -> String {
    let owner = suspect.service.as_ref().filter(|service| **service != suspect.entity.name);
    let owner = owner.map(|service| format!(" of {service}")).unwrap_or_default();
    let detail = if suspect.detail.is_empty() { String::new() } else { format!(" ({})", suspect.detail) };
    format!("{}{owner}: {}{detail}", entity(&suspect.entity), kind(suspect.kind))
}

/// Such as `94% likely`. Rounding never makes it certain, or impossible.
pub fn likelihood(suspect: &Suspect) -> Option<String> {
    Some(match (suspect.probability? * 100.0).round() {
        100.0.. => "over 99% likely".to_owned(),
        ..1.0 => "under 1% likely".to_owned(),
        percent => format!("{percent}% likely"),
    })
}

/// Such as `web: errors start here, 12% likely`.
pub fn ranked(one: &Suspect) -> String {
    likelihood(one).map_or_else(|| suspect(one), |likelihood| format!("{}, {likelihood}", suspect(one)))
}

/// The same, with its reasons.
pub fn explained(suspect: &Suspect) -> String {
    ranked(suspect) + &reasons(suspect).map(|reasons| format!(". Why: {reasons}")).unwrap_or_default()
}

/// How far to trust the report's cause, such as `high confidence, 94% likely`.
pub fn trust(report: &Report) -> String {
    let likelihood = report.cause().and_then(likelihood).map(|likelihood| format!(", {likelihood}"));
    format!("{}{}", confidence(report.confidence), likelihood.unwrap_or_default())
}

/// The suspect's reasons on one line, if it has any.
pub fn reasons(suspect: &Suspect) -> Option<String> {
    let reasons: Vec<_> = suspect.reasons.iter().map(|reason| reason.trim_end_matches('.')).collect();
    (!reasons.is_empty()).then(|| reasons.join("; "))
}

/// Such as `mail.example slow → notifier behind → emails grows`.
pub fn chain(report: &Report) -> Option<String> {
    let hops = report.chain.iter().map(|hop| format!("{} {}", hop.entity, hop.trouble).trim_end().to_owned());
    hops.reduce(|chain, hop| format!("{chain} → {hop}"))
}

/// Such as `failed requests at checkout: 0.4% → 38% (threshold 5%)`.
pub fn symptom(symptom: &Symptom) -> String {
    let level = |value| level(value, symptom.unit);
    let normal = symptom.normal.map(|normal| format!("{} → ", level(normal))).unwrap_or_default();
    let limit = symptom.limit.map(|limit| format!(" (threshold {})", level(limit))).unwrap_or_default();
    format!("{} at {}: {normal}{}{limit}", symptom.title, entity(&symptom.entity), level(symptom.during))
}

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Supported => "Supported",
        Verdict::Unsupported => "Unsupported",
        Verdict::Unverifiable => "Unverifiable",
    }
}

pub fn outcome(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::CauseFound => "Cause found",
        Outcome::Inconclusive => "Inconclusive",
        Outcome::NoAnomaly => "No anomaly",
        Outcome::CannotMeasure => "Cannot measure",
    }
}

pub fn confidence(confidence: Confidence) -> &'static str {
    match confidence {
        Confidence::Low => "low confidence",
        Confidence::Medium => "medium confidence",
        Confidence::High => "high confidence",
    }
}

pub fn kind(kind: CauseKind) -> &'static str {
    match kind {
        CauseKind::Deploy => "bad deploy",
        CauseKind::Flag => "feature flag",
        CauseKind::Instance => "bad instance",
        CauseKind::Tenant => "one tenant's traffic",
        CauseKind::Down => "not answering",
        CauseKind::Dependency => "failing dependency",
        CauseKind::Saturation => "saturation",
        CauseKind::Network => "time lost in transit",
        CauseKind::Slow => "slower work",
        CauseKind::Errors => "errors start here",
        CauseKind::Fanout => "multiplied calls",
        CauseKind::Retries => "retry storm",
        CauseKind::Path => "changed path",
        CauseKind::Secret => "secret in logs",
        CauseKind::Silent => "telemetry stopped",
        CauseKind::Backlog => "work is waiting",
        CauseKind::Restarts => "keeps restarting",
        CauseKind::Expiry => "certificate runs out",
        CauseKind::Overdue => "job is overdue",
        CauseKind::Abnormal => "unusual measure",
    }
}

/// A word for the chain from cause to alert.
pub fn trouble(kind: CauseKind, of: EntityKind) -> &'static str {
    match kind {
        CauseKind::Backlog if of == EntityKind::Queue => "grows",
        CauseKind::Backlog => "behind",
        CauseKind::Slow | CauseKind::Network => "slow",
        CauseKind::Errors | CauseKind::Dependency => "failing",
        CauseKind::Down => "down",
        CauseKind::Saturation => "saturated",
        CauseKind::Restarts => "restarts",
        CauseKind::Overdue => "overdue",
        _ => "",
    }
}

pub fn recovery(state: RecoveryState) -> &'static str {
    match state {
        RecoveryState::Recovered => "recovered",
        RecoveryState::NotRecovered => "not recovered",
        RecoveryState::Unknown => "recovery unknown",
    }
}

/// Such as `6 of 6 claims supported: figures checked by code`.
pub fn badge(report: &Report) -> String {
    let how = match report.checked {
        Checked::Nothing => return "not audited".to_owned(),
        _ if report.claims.is_empty() => return "no claims made".to_owned(),
        Checked::FiguresByCode => "figures checked by code",
        Checked::FiguresByCodeAndReasoningByModel => "figures checked by code, reasoning by a model",
    };
    let supported = report.claims.iter().filter(|claim| claim.verdict == Verdict::Supported).count();
    format!("{supported} of {} claims supported: {how}", report.claims.len())
}

/// Such as `45 failed of 120 observed requests, 12 users, as of 2026-01-02 03:04:05 UTC`. Nothing where no request
/// was seen to suffer.
pub fn impact(impact: &Impact) -> Option<String> {
    let count = |number: u64| quantity(number as f64, Unit::Count);
    let some = |number: Option<u64>| number.filter(|number| *number > 0);
    let harmed: Vec<_> = [(impact.failed_requests, "failed"), (impact.slow_requests, "slow")]
        .into_iter()
        .filter_map(|(number, how)| Some(format!("{} {how}", count(some(number)?))))
        .collect();
    if harmed.is_empty() {
        return None;
    }
    let of = impact.requests.map(|all| format!(" of {}", count(all))).unwrap_or_default();
    let mut parts = vec![format!("{}{of} observed requests", harmed.join(" and "))];
    let least = if impact.is_lower_bound { "at least " } else { "" };
    for (number, noun) in [(impact.users, "user"), (impact.tenants, "tenant")] {
        parts.extend(
            some(number).map(|n| format!("{least}{} {noun}{}", count(n), if n == 1 { "" } else { "s" })),
        );
    }
    parts.extend(money(impact).map(|money| format!("{least}{money} in value")));
    parts.extend(impact.as_of.map(|at| format!("as of {}", date_and_time(at))));
    Some(parts.join(", "))
}

/// Such as `1,204` or `310 EUR + 894 USD`.
pub fn money(impact: &Impact) -> Option<String> {
    let amount = |sum: f64| quantity(sum, Unit::Plain);
    let sums = impact.money_by_currency.iter();
    let sums = sums.map(|(currency, sum)| format!("{} {currency}", amount(*sum)).trim_end().to_owned());
    sums.reduce(|all, next| format!("{all} + {next}")).or(impact.money.map(amount))
}
