//! The symptom in the backend's totals of the subject's requests. The chart and its sentence share their cells.

use inquest_analysis::{
    Share, TIME_FLOOR_MS,
    detect::{Finding, Sign, Site},
    stats::{median, mode},
};
use inquest_catalog::Concern;
use inquest_core::{Evidence, Formula, Period, Symptom, Table, Test, Unit, field};

use super::{CHART_POINTS, Shown, chart, filter_for};
use crate::{
    request_gauge::{Kind, RequestGauge, Totals},
    sentence::{Sentence, cell, clock, figure, label, name, quote, say, total},
    sweep::{Case, proof},
    vitals::P95,
};

/// With no history to compare, a service this slow is not called normal.
const SLOW_MS: f64 = 2000.0;
/// The backend's totals show a symptom where they grew by this factor.
const SHOWN_FACTOR: f64 = 1.5;

/// A gauge, read on both sides of the onset.
struct Reading {
    gauge: RequestGauge,
    before: Totals,
    after: Totals,
}

/// There is at least one entry.
pub async fn shown(case: &Case<'_>, symptom: Option<&Finding>) -> Shown {
    match symptom {
        Some(symptom) => changed(case, symptom).await,
        None => unchanged(case).await,
    }
}

async fn changed(case: &Case<'_>, symptom: &Finding) -> Shown {
    let mut first = None;
    for gauge in gauges(case, symptom) {
        let reading = Reading::of(case, gauge).await;
        if let Some(claim) = reading.claim().filter(|_| reading.grew_by(SHOWN_FACTOR)) {
            return Shown {
                symptom: reading.chart(case).await,
                claims: vec![claim],
                is_bad_throughout: false,
            };
        }
        first.get_or_insert(reading);
    }
    // Totals that do not show the symptom would chart a healthy service, and later pass for its recovery.
    let is_counted = symptom.site().is_some() && case.telemetry.concern != Concern::ClientErrors;
    let mut shown = Shown::default();
    if let Some(reading) = first.filter(|it| is_counted && (it.before.level.is_none() || it.grew_by(1.0))) {
        shown.claims.extend(reading.claim());
        shown.symptom = reading.chart(case).await;
    }
    shown.claims.extend(proof::sampled_symptom(case, symptom));
    shown
}

/// The gauges that may show the symptom, the most familiar first.
fn gauges(case: &Case, symptom: &Finding) -> Vec<RequestGauge> {
    let all = filter_for(case, &case.diagnosis.entries, false);
    let compared = symptom.sampled.as_ref().map(|sampled| {
        filter_for(case, &sampled.votes.iter().map(|vote| vote.node).collect::<Vec<_>>(), true)
    });
    let is_one_operation = matches!(symptom.site(), Some(Site::Own { operation }) if !operation.is_empty());
    let of_operation = compared.clone().filter(|_| is_one_operation);
    let gauges = match &symptom.sign {
        // A p95 hides a slowdown of few requests, and one below a tail that was already slow.
        Sign::Latency { growth, .. } => {
            [(of_operation.or(Some(all)), Kind::P95), (compared, Kind::Slow(growth.threshold.round()))]
        }
        _ => [(Some(all), Kind::Failed), (of_operation, Kind::Failed)],
    };
    gauges.into_iter().filter_map(|(filter, kind)| Some(RequestGauge { filter: filter?, kind })).collect()
}

async fn unchanged(case: &Case<'_>) -> Shown {
    let (requests, entries) = (&case.telemetry.requests, &case.diagnosis.entries);
    let kind = if case.telemetry.concern == Concern::Errors { Kind::Failed } else { Kind::P95 };
    let mut reading =
        Reading::of(case, RequestGauge { filter: filter_for(case, entries, false), kind }).await;
    let earlier = |period| reading.gauge.totals(case.session, period);
    let (baseline, day_earlier) = futures::join!(earlier(Period::Baseline), earlier(Period::DayEarlier));
    let history =
        [baseline, day_earlier].into_iter().find(|earlier| is_worse(&reading.after.all, &earlier.all));
    let is_slow = median(entries.iter().map(|id| requests.nodes[*id].ms)) >= SLOW_MS;
    let is_bad_throughout = history.is_some() || is_slow || case.diagnosis.failing_throughout;
    if let Some(history) = history {
        reading.before = history;
    }
    let claims = Vec::from_iter(reading.compared(&[Kind::Failed, Kind::P95]));
    Shown { symptom: reading.chart(case).await, claims, is_bad_throughout }
}

/// Whether failures or the p95 at least doubled. An estimate, such as a rollup's, could back no claim, and so
/// decides nothing.
fn is_worse(now: &Evidence, earlier: &Evidence) -> bool {
    /// Decades of surprise, and the share of failures that any system has.
    const SIGNIFICANT: f64 = 4.0;
    const USUAL_FAILURES: f64 = 0.01;
    let [Some(now), Some(earlier)] =
        [now, earlier].map(|it| it.table().filter(|_| it.observation.is_whole()))
    else {
        return false;
    };
    let failed = |table: &Table| Share {
        hits: table.number(0, "errors").unwrap_or(0.0) as usize,
        total: table.number(0, "count").unwrap_or(0.0) as usize,
    };
    let (failing, failed) = (failed(now), failed(earlier));
    let fails_more = failing.surprise_over(failed) >= SIGNIFICANT
        && failing.rate() >= 2.0 * failed.rate() + USUAL_FAILURES;
    fails_more
        || now
            .number(0, P95)
            .zip(earlier.number(0, P95))
            .is_some_and(|(now, earlier)| now >= 2.0 * (earlier + TIME_FLOOR_MS))
}

impl Reading {
    async fn of(case: &Case<'_>, gauge: RequestGauge) -> Self {
        let (before, after) = futures::join!(
            gauge.totals(case.session, Period::Before),
            gauge.totals(case.session, Period::After)
        );
        Self { gauge, before, after }
    }

    fn grew_by(&self, factor: f64) -> bool {
        self.after.level.zip(self.before.level).is_some_and(|(during, normal)| during > factor * normal)
    }

    async fn chart(&self, case: &Case<'_>) -> Option<Symptom> {
        let (requests, entries) = (&case.telemetry.requests, &case.diagnosis.entries);
        let seen = requests.request(*entries.last()?).start - requests.request(entries[0]).start;
        let step_seconds = (seen / CHART_POINTS as f64).ceil().max(1.0) as u32;
        let service = mode(entries.iter().map(|id| requests.nodes[*id].service))?;
        let (gauge, title, unit) = self.gauge.described();
        Some(Symptom {
            during: self.after.level?,
            normal: self.before.level,
            points: self.gauge.points(case.session, step_seconds).await,
            ..chart(case, service, gauge, title, unit)
        })
    }

    fn claim(&self) -> Option<Sentence> {
        self.compared(&[self.gauge.kind])
    }

    fn compared(&self, kinds: &[Kind]) -> Option<Sentence> {
        let whom = self.whom();
        let (mut now, mut then) = (Vec::new(), Vec::new());
        for kind in kinds {
            now.push(clause(*kind, &whom, &self.after)?);
            then.push(level(*kind, &self.before)?);
        }
        let when = match self.before.all.period {
            Period::DayEarlier => say!("a day earlier"),
            Period::Baseline => say!("in the baseline"),
            Period::Window | Period::Before | Period::After => say!("before"),
        };
        let range = self.after.all.range;
        // The impact is counted on, so this must say where it ends.
        let span = say!("from {} until {}", clock(range.start), clock(range.end));
        let [now, then] = [now, then].map(|parts| Sentence::join("{} and {}", parts));
        Some(say!("{}, {}, against {} {}.", span, now, then, when))
    }

    /// It names the operation, or its total would seem to contradict the impact's.
    fn whom(&self) -> Sentence {
        let value = |field: &str| {
            self.gauge.filter.iter().find_map(|condition| match &condition.test {
                Test::Is(value) if condition.field == field => value.text(),
                _ => None,
            })
        };
        let service = value(field::SERVICE).map_or(say!("the system"), name);
        match value(field::NAME).filter(|operation| label(operation) == *operation) {
            Some(operation) => say!("{} in {}", quote(operation), service),
            None => service,
        }
    }
}

fn clause(kind: Kind, whom: &Sentence, totals: &Totals) -> Option<Sentence> {
    let (level, all) = (level(kind, totals)?, total(&totals.all, "count")?);
    Some(match kind {
        Kind::P95 => say!("the p95 latency of {} was {}", whom, level),
        Kind::Failed => {
            say!("{} of requests to {} failed ({} of {})", level, whom, total(&totals.all, "errors")?, all)
        }
        Kind::Slow(_) => {
            let slow = total(totals.slow.as_deref()?, "count")?;
            say!("{} of requests to {} were slow ({} of {})", level, whom, slow, all)
        }
    })
}

fn level(kind: Kind, totals: &Totals) -> Option<Sentence> {
    let all = &*totals.all;
    let (part, column) = match (kind, totals.slow.as_deref()) {
        (Kind::P95, _) => return total(all, P95),
        (Kind::Failed, _) => (all, "errors"),
        (Kind::Slow(_), Some(slow)) if totals.level == Some(0.0) => return Some(say!("none").citing(slow)),
        (Kind::Slow(_), slow) => (slow?, "count"),
    };
    let whole = |evidence: &Evidence, column| {
        evidence.table().filter(|_| evidence.observation.is_whole())?.number(0, column)
    };
    let ratio = Formula::Ratio(cell(part, 0, column).into(), cell(all, 0, "count").into());
    Some(figure(whole(part, column)? / whole(all, "count")?, Unit::Share, ratio, Some(all.period)))
}
