//! One answer, judged against the truth.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use demo_shop::Summary;
use inquest_core::{CauseKind, Confidence, Impact, Outcome};
use serde::{Deserialize, Serialize};

use crate::{
    answer::{Answer, Report, Suspect},
    case::Case,
    leaks, mechanism,
    truth::{Cause, ShopTruth},
};

/// An impact figure is right within this share of the books' figure, or within `SLACK` requests' worth of it.
const TOLERANCE: f64 = 0.15;
const SLACK: f64 = 2.0;
/// Below this share of failed requests a fault is one of latency, and "slow" has no one right count.
pub(crate) const FAILING_SHARE: f64 = 0.05;

#[derive(Debug, Clone, Serialize)]
pub struct Score {
    pub set: String,
    pub case: PathBuf,
    pub fault: String,
    pub signals: Option<String>,
    /// Empty for a control.
    pub expected: Vec<String>,
    /// Why there is no report.
    pub failure: Option<String>,
    /// Why it was not run. It then counts in no figure.
    pub left_out: Option<&'static str>,
    pub said: Option<Said>,
    pub marks: Marks,
}

#[derive(Debug, Clone, Serialize)]
pub struct Said {
    pub outcome: Outcome,
    pub confidence: Confidence,
    /// The first three.
    pub suspects: Vec<(String, CauseKind)>,
    /// The first suspect's probability, and whether that suspect is right.
    pub probability: Option<(f64, bool)>,
    /// How it falls short of the case's expectation.
    pub unmet: Vec<String>,
    pub groundedness: f64,
    pub leaks: BTreeSet<&'static str>,
    pub seconds: f64,
    pub peak_bytes: Option<u64>,
    pub model: Option<String>,
    pub tokens: u64,
    pub cost: Option<f64>,
}

/// `None` where a measure does not apply to the case.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Marks {
    /// It saw that something was wrong.
    pub detected: Option<bool>,
    pub top_1: Option<bool>,
    pub top_3: Option<bool>,
    /// In a cluster, it named the right object as the cause, and its headline gives the right mechanism.
    pub mechanism: Option<bool>,
    /// It named no cause on a control.
    pub calm: Option<bool>,
    /// It meets the case's `expect.json`.
    pub expected: Option<bool>,
    pub outcome: Option<bool>,
    /// The first suspect has the right service and the right kind.
    pub kind: Option<bool>,
    pub target: Option<bool>,
    /// Both of two faults are among the first three suspects.
    pub both: Option<bool>,
    pub action: Option<bool>,
    pub impact: Option<bool>,
    /// Live runs: the approved action ended in a measured recovery, and the books agree.
    pub recovered: Option<bool>,
    /// Live runs: once the alert has ended, the postmortem's impact agrees with the books.
    pub postmortem: Option<bool>,
}

impl Score {
    pub fn of(case: &Case, answer: Result<Answer>) -> Self {
        let truth = &case.truth;
        let read = answer.and_then(|answer| {
            Ok((Report::deserialize(&answer.report).context("the answer is not a report")?, answer))
        });
        let said = read.as_ref().ok().map(|(report, answer)| Said::of(case, report, answer));
        let expected =
            case.expectation.as_ref().map(|_| said.as_ref().is_some_and(|said| said.unmet.is_empty()));
        Self {
            set: case.set.clone(),
            case: case.folder.clone(),
            fault: truth.shop.as_ref().map_or(truth.fault.clone(), |shop| shop.scenario.to_string()),
            signals: truth.signals.clone(),
            expected: truth.root_cause_services.clone(),
            failure: read.as_ref().err().map(|error| format!("{error:#}")),
            left_out: None,
            marks: Marks { expected, ..Marks::of(case, read.as_ref().ok().map(|(report, _)| report)) },
            said,
        }
    }

    pub fn left_out(case: &Case, reason: &'static str) -> Self {
        Self {
            left_out: Some(reason),
            failure: None,
            marks: Marks::default(),
            ..Self::of(case, Err(anyhow!(reason)))
        }
    }

    /// Whether the truth says who is to blame, or that nobody is.
    pub fn is_labelled(&self) -> bool {
        self.marks.top_1.is_some() || self.marks.calm.is_some()
    }
}

impl Said {
    fn of(case: &Case, report: &Report, answer: &Answer) -> Self {
        let truth = &case.truth;
        let judge =
            |first: &Suspect| Some((first.probability?, first.subject.is_among(&truth.root_cause_services)));
        Self {
            outcome: report.outcome,
            confidence: report.confidence,
            suspects: report
                .suspects
                .iter()
                .take(3)
                .map(|each| (each.subject.name().to_owned(), each.kind))
                .collect(),
            probability: report.suspects.first().and_then(judge),
            unmet: case
                .expectation
                .iter()
                .flat_map(|expectation| expectation.unmet(report, &answer.report))
                .collect(),
            groundedness: report.groundedness,
            leaks: leaks::find(&answer.report, truth.shop.as_ref().and_then(|shop| shop.secret.as_deref())),
            seconds: answer.seconds,
            peak_bytes: answer.peak_bytes,
            model: report.usage.model.clone(),
            tokens: report.usage.input_tokens + report.usage.output_tokens,
            cost: report.usage.cost,
        }
    }
}

impl Marks {
    /// With no report, every measure that applies is missed.
    fn of(case: &Case, report: Option<&Report>) -> Self {
        let truth = &case.truth;
        let mark =
            |applies: bool, right: &dyn Fn(&Report) -> bool| applies.then(|| report.is_some_and(right));
        let guilty = |suspect: &Suspect| suspect.subject.is_among(&truth.root_cause_services);
        let faulty = !truth.is_control();
        let marks = Self {
            detected: mark(faulty, &|report| {
                report.outcome != Outcome::NoAnomaly
                    && (report.onset.is_some() || !report.suspects.is_empty())
            }),
            top_1: mark(faulty, &|report| report.leading(1).any(guilty)),
            top_3: mark(faulty, &|report| report.leading(3).any(guilty)),
            mechanism: mark(faulty && truth.object_kind.is_some(), &|report| {
                report.outcome == Outcome::CauseFound
                    && report.leading(1).any(guilty)
                    && mechanism::is_told(&truth.fault, &report.summary)
            }),
            calm: mark(case.is_healthy, &|report| report.outcome != Outcome::CauseFound),
            both: mark(truth.has_several_causes(), &|report| {
                truth
                    .root_cause_services
                    .iter()
                    .all(|name| report.leading(3).any(|each| each.subject.is(name)))
            }),
            ..Self::default()
        };
        let Some(shop) = &truth.shop else { return marks };
        let failing = shop.books.failed_requests as f64 > FAILING_SHARE * shop.books.requests as f64;
        Self {
            outcome: mark(true, &|report| shop.outcomes.contains(&report.outcome)),
            kind: mark(faulty, &|report| {
                named(shop, report).is_some_and(|(cause, first)| cause.kind == first.kind)
            }),
            target: mark(faulty && shop.causes.iter().all(|cause| !cause.targets.is_empty()), &|report| {
                named(shop, report).is_some_and(|(cause, first)| {
                    BTreeSet::from_iter(&cause.targets) == BTreeSet::from_iter(&first.targets)
                })
            }),

            action: mark(true, &|report| proposes_rightly(shop, report)),
            impact: mark(faulty && failing, &|report| agrees(&report.impact, &shop.books)),
            ..marks
        }
    }
}

/// The true cause that the first suspect names.
fn named<'a>(shop: &'a ShopTruth, report: &'a Report) -> Option<(&'a Cause, &'a Suspect)> {
    let first = report.leading(1).next()?;
    Some((shop.causes.iter().find(|cause| first.subject.is(&cause.service))?, first))
}

fn proposes_rightly(shop: &ShopTruth, report: &Report) -> bool {
    let cause = named(shop, report).map(|(cause, _)| cause).or(shop.causes.first());
    let Some(Cause { service, kind, targets, action: Some(name) }) = cause else {
        return report.actions.is_empty();
    };
    !report.actions.is_empty()
        && report.actions.iter().all(|action| {
            let aimed = *kind != CauseKind::Flag || targets.iter().any(|flag| action.command.contains(flag));
            action.name == *name && action.subject.is(service) && aimed
        })
}

fn agrees(impact: &Impact, books: &Summary) -> bool {
    let close = |said: Option<f64>, booked: f64, slack: f64| {
        (said.unwrap_or(0.0) - booked).abs() <= (TOLERANCE * booked).max(slack)
    };
    let counted =
        |said: Option<u64>, booked: u64, slack| close(said.map(|count| count as f64), booked as f64, slack);
    counted(impact.failed_requests, books.failed_requests, SLACK)
        && counted(impact.users, books.users, SLACK)
        && counted(impact.tenants, books.tenants, 1.0)
        && close(
            Some(money_in_all_currencies(impact)),
            books.money,
            SLACK * books.money / books.failed_requests as f64,
        )
}

/// The shop's books add its currencies up as they are.
fn money_in_all_currencies(impact: &Impact) -> f64 {
    impact.money.unwrap_or_else(|| impact.money_by_currency.values().sum())
}
