//! The summary and the suspects are published too, so they may say only what supported claims carry.

use inquest_core::{
    Author, Claim, Confidence, Formula, Impact, Outcome, Report, Role, Suspect, Template, Verdict,
};

use crate::{
    claim::Case,
    fact::Setting,
    sentence::{Token, quotes},
    template,
};

/// Runs after the claims have their verdicts. A statement that fails is kept, as an unsupported claim.
pub fn check(report: &mut Report) {
    let case = Case::new(report);
    let faults: Vec<_> = report.suspects.iter().map(|suspect| check_suspect(&case, suspect).err()).collect();
    let failed = |claim: &Claim| claim.verdict != Verdict::Supported;
    let mut withdrawn = None;
    let stands = match (report.outcome, report.suspects.first()) {
        (Outcome::CauseFound, Some(cause)) => {
            let is_proven = cause
                .claims
                .iter()
                .all(|&index| report.claims.get(index).is_some_and(|claim| !failed(claim)));
            if is_proven && let Some(reason) = &faults[0] {
                withdrawn = Some((
                    format!("The cause is in {}: {}", cause.entity.name, cause.detail),
                    reason.clone(),
                ));
            }
            is_proven && withdrawn.is_none()
        }
        (Outcome::CauseFound, None) => false,
        (Outcome::NoAnomaly, _) => {
            !report.claims.iter().any(|claim| claim.author == Author::Sweep && failed(claim))
        }
        (Outcome::Inconclusive | Outcome::CannotMeasure, _) => true,
    };
    let summary_fault = check_summary(&case, &faults).err();
    // Where a claim failed, that already explains why the summary lost its footing.
    if stands && let Some(reason) = summary_fault.clone().filter(|_| !report.claims.iter().any(failed)) {
        withdrawn = Some((report.summary.clone(), reason));
    }

    for (suspect, _) in report.suspects.iter_mut().zip(&faults).filter(|(_, fault)| fault.is_some()) {
        suspect.detail.clear();
        suspect.targets.clear();
    }
    if report.claims.iter().any(|claim| {
        claim.role == Role::Impact && claim.verdict == Verdict::Unsupported && claim.author == Author::Sweep
    }) {
        report.impact = Impact::default();
    }
    if let Some((text, reason)) = withdrawn {
        report.claims.push(Claim { text, verdict: Verdict::Unsupported, reason, ..Claim::default() });
    }
    if !stands {
        (report.outcome, report.confidence) = (Outcome::Inconclusive, Confidence::Low);
    }
    if !stands || summary_fault.is_some() {
        // They are filled with the same names as the summary.
        report.next_steps.clear();
        (report.summary, report.summary_template) = (plain_summary(report), None);
    }
    if report.cause().is_none() || report.disputed {
        report.actions.clear();
        report.chain.clear();
    }
    if report.disputed {
        report.next_steps.clear();
    }
}

fn check_suspect(case: &Case, suspect: &Suspect) -> Result<(), String> {
    let claims = || suspect.claims.iter().filter_map(|&index| case.report.claims.get(index));
    if suspect.author == Author::Sweep && claims().any(|claim| claim.template.is_some()) {
        return check_slots(suspect, claims());
    }
    let ground = Ground::of(case, claims());
    if !ground.carries(&Token::Service(suspect.entity.name.clone())) {
        return Err(format!("no supported claim that it rests on is about {}", suspect.entity.name));
    }
    match suspect.targets.iter().find(|target| !ground.carries(&Token::Name(target.to_string()))) {
        Some(target) => Err(format!("no supported claim that it rests on is about `{target}`")),
        None => ground.check(case, &suspect.detail),
    }
}

/// The name, the targets and each part of a detail such as `a = b and c = d` must fill a slot of a supported claim.
fn check_slots<'c>(suspect: &Suspect, claims: impl Iterator<Item = &'c Claim>) -> Result<(), String> {
    let templates =
        claims.filter(|claim| claim.verdict == Verdict::Supported).flat_map(|claim| &claim.template);
    let labels: Vec<&str> = templates.flat_map(Template::labels).collect();
    let is_whole = suspect.detail.is_empty() || labels.contains(&suspect.detail.as_str());
    let parts = suspect.detail.split(" and ").flat_map(|pair| pair.split(" = ")).filter(|_| !is_whole);
    let mut named = [suspect.entity.name.as_str()]
        .into_iter()
        .chain(suspect.targets.iter().map(String::as_str))
        .chain(parts);
    match named.find(|name| !labels.iter().any(|label| quotes(name, label))) {
        Some(name) => Err(format!("no supported claim that it rests on is about `{name}`")),
        None => Ok(()),
    }
}

/// A summary that code wrote is filled again from the evidence of supported claims and of its own figures.
fn check_summary_template(case: &Case, template: &Template) -> Result<(), String> {
    let report = case.report;
    let supported = report.claims.iter().filter(|claim| claim.verdict == Verdict::Supported);
    let mut cited: Vec<_> = supported.flat_map(|claim| case.cited(claim).unwrap_or_default()).collect();
    // Two tables may give the same sentence, which is then claimed only once.
    let cells = template::formulas(template).flat_map(Formula::cells);
    cited.extend(cells.filter_map(|cell| report.evidence(cell.evidence)));
    let entities =
        report.subject.entities.iter().chain(report.suspects.iter().map(|suspect| &suspect.entity));
    let known: Vec<&str> =
        entities.map(|entity| &entity.name).chain(&report.subject.service).map(String::as_str).collect();
    template::check(template, &report.summary, &cited, &known, report)?;
    template::check_owners(template, report)?;
    check_cause_is_named(report, |name| template.labels().any(|label| quotes(name, label)))
}

fn check_cause_is_named(report: &Report, is_named: impl Fn(&str) -> bool) -> Result<(), String> {
    match report.cause().filter(|cause| !is_named(&cause.entity.name)) {
        Some(cause) => Err(format!("the cause is in {}, which the summary does not name", cause.entity.name)),
        None => Ok(()),
    }
}

fn check_summary(case: &Case, faults: &[Option<String>]) -> Result<(), String> {
    let report = case.report;
    if let Some(template) = &report.summary_template {
        return check_summary_template(case, template);
    }
    let mut ground = Ground::of(case, report.claims.iter());
    ground
        .texts
        .extend([&report.subject.title].into_iter().chain(&report.subject.service).map(String::as_str));
    for (suspect, fault) in report.suspects.iter().zip(faults) {
        ground.texts.push(&suspect.entity.name);
        ground.texts.extend(fault.is_none().then_some(suspect.detail.as_str()));
    }
    ground.check(case, &report.summary)?;
    check_cause_is_named(report, |name| case.read(&report.summary).services().any(|named| named == name))
}

fn plain_summary(report: &Report) -> String {
    match (report.outcome, report.suspects.first()) {
        (Outcome::CauseFound, Some(cause)) => format!("The cause is in {}.", cause.entity.name),
        (Outcome::NoAnomaly, _) => "Nothing unusual was measured.".into(),
        (Outcome::CannotMeasure, _) => "The telemetry could not be read.".into(),
        (_, Some(first)) => {
            format!("The audit left no proven cause; {} is only a hypothesis.", first.entity.name)
        }
        (_, None) => "The audit left no proven conclusion.".into(),
    }
}

/// What some supported claims say, and the rows behind them.
#[derive(Default)]
struct Ground<'a> {
    texts: Vec<&'a str>,
    settings: Vec<Setting>,
}

impl<'a> Ground<'a> {
    fn of(case: &Case, claims: impl Iterator<Item = &'a Claim>) -> Self {
        let mut ground = Self::default();
        for claim in claims.filter(|claim| claim.verdict == Verdict::Supported) {
            ground.texts.push(&claim.text);
            ground.settings.extend(case.facts(claim).into_iter().flatten().map(|fact| fact.setting));
        }
        ground
    }

    fn carries(&self, token: &Token) -> bool {
        let is_service = matches!(token, Token::Service(_));
        let is_in = |text: &str| {
            quotes(token.text(), text)
                || is_service && quotes(&token.text().to_lowercase(), &text.to_lowercase())
        };
        self.texts.iter().any(|text| is_in(text))
            || self
                .settings
                .iter()
                .any(|setting| setting.carries(token) || setting.carries(&Token::Name(token.text().into())))
    }

    fn check(&self, case: &Case, text: &str) -> Result<(), String> {
        // A bare label, such as an operation's name, is not prose.
        if self.carries(&Token::Name(text.to_owned())) {
            return Ok(());
        }
        let reading = case.read(text);
        if reading.text.len() < text.len() || reading.sentence.tells_of_action() {
            return Err("it is not a finding".into());
        }
        for (at, token) in reading.sentence.tokens.iter().enumerate() {
            let is_carried = match token {
                Token::Word(_) | Token::Mark(_) => true,
                Token::Time(time) => reading.knows_time(time, &[]) || self.carries(token),
                Token::Service(_) | Token::Name(_) | Token::Number(_) => {
                    reading.is_prose(at) || self.carries(token)
                }
            };
            if !is_carried {
                return Err(format!("no supported claim carries `{}`", token.text()));
            }
        }
        Ok(())
    }
}
