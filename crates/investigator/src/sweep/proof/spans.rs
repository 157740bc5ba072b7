//! Findings in sampled requests, in words.

use inquest_analysis::detect::{Finding, NamedStep, Part, Pointer, Sampled, Sign, Site};
use inquest_core::{Signal, Unit, field};

use super::{Case, Counts, Labels, Observation, Proof, example};
use crate::sentence::{Sentence, say};

pub fn finding(case: &Case, finding: &Finding, pointer: &Pointer) -> Option<Proof> {
    let mut labels = Labels::default();
    let owner = labels.name(field::SERVICE, case.name(finding.entity()));
    let after_call = match pointer.part {
        Part::LastCallee => say!(" after calling {}", labels.name("last_callee", case.name(pointer.entity))),
        Part::Mentioned => say!(" and name {}", labels.name("about", case.name(pointer.entity))),
        _ => say!(""),
    };
    let is_queued =
        matches!(finding.sign, Sign::Unconsumed { .. }) || matches!(finding.site(), Some(Site::Queue { .. }));
    let owner = match pointer.part {
        Part::Caller if is_queued => {
            say!("{} (sent by {})", owner, labels.name("producer", case.name(pointer.entity)))
        }
        _ => owner,
    };
    let mut step = |step: &NamedStep| match step.callee.filter(|callee| *callee != finding.entity()) {
        Some(callee) => {
            say!("{} to {}", labels.quote("step", &step.name), labels.name("callee", case.name(callee)))
        }
        None => labels.quote("step", &step.name),
    };
    let (title, what) = match &finding.sign {
        Sign::Errors { site, message } => {
            return errors(case, finding, labels, (site, message), &owner, &after_call);
        }
        Sign::Latency { site, .. } => return latency(case, finding, labels, site, &owner),
        Sign::Repeated { operation, step: repeated, .. } => {
            let (step, operation) = (step(repeated), labels.quote("operation", operation));
            let what = |times| say!("{} in {} called {} about {} times", operation, owner, step, times);
            return measured(case, finding, &labels, ("calls a request", Unit::Plain), what);
        }
        Sign::Missing { operation, step: skipped } => {
            let (step, operation) = (step(skipped), labels.quote("operation", operation));
            (
                "skipped steps",
                say!("{} in {} skipped its usual step {}{}", operation, owner, step, after_call),
            )
        }
        Sign::Silent => {
            ("calls that left no span", say!("{} answered its caller but its span is missing", owner))
        }
        Sign::Unconsumed { queue, .. } => (
            "messages not taken",
            say!("{} has not taken the message sent to {}", owner, labels.quote("queue", case.name(*queue))),
        ),
        Sign::Log { .. } | Sign::LostTraffic | Sign::Metric(_) => return None,
    };
    Some(Proof {
        claim: say!("{}.", counted(case, finding.sampled.as_ref()?, &labels, title, &what)),
        gist: None,
    })
}

/// The symptom in the sample, for when the backend's own totals do not show it.
pub fn sampled_symptom(case: &Case, symptom: &Finding) -> Option<Sentence> {
    let mut labels = Labels::default();
    let owner = labels.name(field::SERVICE, case.name(symptom.entity()));
    match &symptom.sign {
        Sign::Errors { site: Site::Own { .. }, .. } => Some(say!(
            "{}.",
            counted(case, symptom.sampled.as_ref()?, &labels, "failed requests", &say!("{} failed", owner))
        )),
        Sign::Latency { site: Site::Own { .. }, .. } => {
            let what = |time| say!("{} took about {}", owner, time);
            Some(measured(case, symptom, &labels, ("slow requests", Unit::Milliseconds), what)?.claim)
        }
        _ => Some(super::finding(case, symptom, &symptom.pointers[0])?.claim),
    }
}

fn errors(
    case: &Case,
    finding: &Finding,
    mut labels: Labels,
    (site, message): (&Site, &str),
    owner: &Sentence,
    after_call: &Sentence,
) -> Option<Proof> {
    let what = match site {
        Site::Own { operation } => {
            say!("errors began in {} of {}{}", labels.quote("operation", operation), owner, after_call)
        }
        Site::Call { caller, answered: false } => {
            say!("calls by {} to {} failed unanswered", labels.name("caller", case.name(*caller)), owner)
        }
        Site::Call { caller, .. } | Site::Outside { caller } => {
            say!("calls by {} to {} failed", labels.name("caller", case.name(*caller)), owner)
        }
        Site::Queue { .. } => return None,
    };
    let counted = counted(case, finding.sampled.as_ref()?, &labels, "where errors start", &what);
    let says_it =
        |vote: &&inquest_analysis::detect::Vote| case.telemetry.requests.message(vote.node) == message;
    let Some(seen) = finding.showing().find(says_it).filter(|_| !message.trim().is_empty()) else {
        return Some(Proof { claim: say!("{}.", counted), gist: None });
    };
    let message = example(case, case.name(finding.entity()), seen.time, message, Signal::Spans);
    Some(Proof { claim: say!("{}, most often with {}.", counted, message), gist: Some(message) })
}

fn latency(
    case: &Case,
    finding: &Finding,
    mut labels: Labels,
    site: &Site,
    owner: &Sentence,
) -> Option<Proof> {
    let place = match site {
        Site::Own { operation } => labels.quote("operation", operation),
        Site::Call { caller, .. } | Site::Outside { caller } => labels.name("caller", case.name(*caller)),
        Site::Queue { queue } => labels.quote("queue", case.name(*queue)),
    };
    let what = |time| match site {
        Site::Own { .. } => say!("{} spent about {} of its own in {}", owner, time, place),
        Site::Call { .. } => say!("calls by {} to {} lost about {} in transit", place, owner, time),
        Site::Outside { .. } => say!("calls by {} to {} took about {}", place, owner, time),
        Site::Queue { .. } => say!("the message waited about {} in {} for {}", time, place, owner),
    };
    measured(case, finding, &labels, ("where time is spent", Unit::Milliseconds), what)
}

fn counts(case: &Case, sampled: &Sampled, labels: &Labels, title: &str, unit: Option<Unit>) -> Counts {
    let groups = <[_; 2]>::from(sampled.votes.split_at(sampled.rise.split)).map(|votes| {
        votes
            .iter()
            .map(|vote| Observation {
                time: vote.time,
                shows: vote.value > sampled.threshold,
                value: vote.value,
            })
            .collect()
    });
    Counts::by_period(case, labels, title, Signal::Spans, groups, unit)
}

fn requests(sampled: &Sampled) -> Sentence {
    if sampled.enriched { say!("requests in a sample rich in harmed ones") } else { say!("sampled requests") }
}

/// Without its full stop.
fn counted(case: &Case, sampled: &Sampled, labels: &Labels, title: &str, what: &Sentence) -> Sentence {
    let counts = counts(case, sampled, labels, title, None);
    let since = say!("{} in {} {}", what, counts.share(1, sampled.rise.after), requests(sampled));
    if sampled.rise.split == 0 {
        return say!("throughout the window, {}", since);
    }
    say!("since the onset, {}, against {} before", since, counts.share(0, sampled.rise.before))
}

fn measured(
    case: &Case,
    finding: &Finding,
    labels: &Labels,
    (title, unit): (&str, Unit),
    what: impl Fn(Sentence) -> Sentence,
) -> Option<Proof> {
    let sampled = finding.sampled.as_ref()?;
    let counts = counts(case, sampled, labels, title, Some(unit));
    let (what, usual) = (what(counts.mean(1, true)?), counts.mean(0, false)?);
    let share = counts.share(1, sampled.rise.after);
    let claim = say!(
        "since the onset, {} in {} {}, against a usual {} before.",
        what,
        share,
        requests(sampled),
        usual
    );
    Some(Proof { claim, gist: Some(say!("{}, against {} before", what, usual)) })
}
