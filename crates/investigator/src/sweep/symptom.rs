//! What the alert's subject showed: the chart, and the claims that open the report.

use std::{collections::BTreeSet, sync::Arc};

use inquest_analysis::{
    NodeId, Share, TIME_FLOOR_MS, Track,
    detect::{Finding, Line, Movement, Shift, Sign, Site},
    graph::EntityId,
    secret_kind,
    stats::{coarsen, median, mode},
};
use inquest_catalog::Concern;
use inquest_core::{
    Condition, Evidence, Formula, Gauge, Period, Query, SeriesQuery, SpanKind, Symptom, Table, Test, Unit,
    field,
};

use super::{Case, proof};
use crate::{
    sentence::{Sentence, cell, clock, figure, name, say, total},
    vitals::{P95, level, points, vitals},
};

const CHART_POINTS: usize = 60;
/// With more span names than these, a filter on them is no longer worth its length.
const MAX_NAMES: usize = 20;
/// With no history to compare, a service this slow is not called normal.
const SLOW_MS: f64 = 2000.0;
/// The backend's totals show a symptom where they grew by this factor.
const SHOWN_FACTOR: f64 = 1.5;
/// Spans are a service's roots where this share of them are.
const ROOT_SHARE: f64 = 0.9;

#[derive(Default)]
pub struct Shown {
    pub symptom: Option<Symptom>,
    pub claims: Vec<Sentence>,
    /// The subject did not change within the window, but was in a bad way all through it.
    pub is_bad_throughout: bool,
}

pub async fn shown(case: &Case<'_>) -> Shown {
    let (telemetry, diagnosis) = (case.telemetry, case.diagnosis);
    let has_requests = !diagnosis.entries.is_empty() && telemetry.is_about_requests();
    let shown = match &diagnosis.symptom {
        Some(symptom @ Finding { sign: Sign::Log { secret: Some(_), .. }, .. }) => secret(case, symptom),
        Some(Finding { sign: Sign::Metric(shift), .. }) => in_metric(case, shift),
        symptom if has_requests => in_spans(case, symptom.as_ref()).await,
        Some(symptom) => {
            Shown { claims: proof::sampled_symptom(case, symptom).into_iter().collect(), ..Shown::default() }
        }
        None => {
            let own = telemetry
                .own_measures()
                .min_by_key(|(_, track)| (track.role(), std::cmp::Reverse(track.points.len())));
            own.and_then(|(id, _)| unchanged(case, id)).unwrap_or_default()
        }
    };
    // The chart, and so the test of recovery, is of the measure that fired.
    let of_rule = match (diagnosis.breach.as_ref().and_then(Finding::shift), telemetry.measure) {
        (Some(breach), _) => Some(in_metric(case, breach)),
        (None, Some((id, _))) if diagnosis.symptom.is_none() => unchanged(case, id),
        (None, _) => None,
    };
    let Some(mut of_rule) = of_rule else { return shown };
    if diagnosis.symptom.as_ref().is_some_and(|symptom| symptom.sampled.is_some()) {
        of_rule.claims.splice(..0, shown.claims);
    }
    of_rule
}

/// The filter that picks, in the backend, spans like these entries: one for each request.
pub fn filter_for(case: &Case, entries: &[NodeId], by_name: bool) -> Vec<Condition> {
    let requests = &case.telemetry.requests;
    let nodes = || entries.iter().map(|id| &requests.nodes[*id]);
    let services: BTreeSet<EntityId> = nodes().map(|node| node.service).collect();
    let only = services.first().filter(|_| services.len() == 1);
    let mut filter: Vec<_> =
        only.map(|service| Condition::is(field::SERVICE, case.name(*service))).into_iter().collect();
    let are_roots = Share::of(nodes().map(|node| node.span.parent == 0)).rate() > ROOT_SHARE;
    if are_roots {
        filter.push(Condition::is(field::ROOT, true));
    }
    if (!are_roots || services.len() > 1) && nodes().all(|node| node.span.kind == SpanKind::Server) {
        filter.push(Condition::is(field::KIND, "server"));
    }
    let names: BTreeSet<&str> =
        entries.iter().map(|id| requests.sample(*id).text(requests.nodes[*id].span.name)).collect();
    if (by_name || !are_roots) && names.len() <= MAX_NAMES {
        filter.push(Condition::new(field::NAME, Test::In(names.into_iter().map(Into::into).collect())));
    } else {
        let probes: BTreeSet<&str> =
            requests.probes.iter().copied().chain(case.gathered.probes.iter().map(String::as_str)).collect();
        filter.extend(
            probes
                .into_iter()
                .take(MAX_NAMES)
                .map(|probe| Condition::new(field::NAME, Test::IsNot(probe.into()))),
        );
    }
    filter
}

fn chart(case: &Case, entity: EntityId, gauge: Gauge, title: &str, unit: Unit) -> Symptom {
    let entity = case.telemetry.graph.entity(entity).clone();
    let service = entity.as_service().map(str::to_owned);
    Symptom {
        entity,
        service,
        gauge,
        title: title.to_owned(),
        unit,
        points: Vec::new(),
        normal: None,
        during: 0.0,
        limit: None,
    }
}

async fn in_spans(case: &Case<'_>, symptom: Option<&Finding>) -> Shown {
    let (requests, entries) = (&case.telemetry.requests, &case.diagnosis.entries);
    let filter = match symptom {
        Some(Finding {
            sign: Sign::Latency { site: Site::Own { operation }, .. },
            sampled: Some(sampled),
            ..
        }) if !operation.is_empty() => {
            filter_for(case, &sampled.votes.iter().map(|vote| vote.node).collect::<Vec<_>>(), true)
        }
        _ => filter_for(case, entries, false),
    };
    let is_latency = symptom.map_or(case.telemetry.concern != Concern::Errors, |found| {
        matches!(found.sign, Sign::Latency { .. })
    });
    let seen = requests.request(entries[entries.len() - 1]).start - requests.request(entries[0]).start;
    let series = SeriesQuery {
        of: vitals(&filter),
        step_seconds: (seen / CHART_POINTS as f64).ceil().max(1.0) as u32,
    };
    let ask = |period| case.session.ask(period, Query::Aggregate(vitals(&filter)));
    let (before, after, series) = futures::join!(
        ask(Period::Before),
        ask(Period::After),
        case.session.ask(Period::Window, Query::Series(series))
    );

    let Some(service) = mode(entries.iter().map(|id| requests.nodes[*id].service)) else {
        return Shown::default();
    };
    let is_one = filter.iter().any(|condition| condition.field == field::SERVICE);
    let whom = if is_one { name(case.name(service)) } else { say!("the system") };
    let [normal, during] = [&before, &after].map(|evidence| level(evidence.table()?, 0, is_latency));
    let empty = match is_latency {
        true => {
            chart(case, service, Gauge::Latency { filter: filter.clone() }, "p95 latency", Unit::Milliseconds)
        }
        false => {
            chart(case, service, Gauge::ErrorShare { filter: filter.clone() }, "failed requests", Unit::Share)
        }
    };
    let chart = during.map(|during| Symptom { points: points(&series, is_latency), normal, during, ..empty });
    if let Some(symptom) = symptom {
        let shows = during.zip(normal).is_some_and(|(during, normal)| during > SHOWN_FACTOR * normal);
        let measure = if is_latency { latency } else { failures };
        let claim = shows.then(|| compared(&whom, &before, &after, &[measure])).flatten();
        let claims = claim.or_else(|| proof::sampled_symptom(case, symptom)).into_iter().collect();
        // Totals that do not show the symptom would chart a healthy service, and later pass for its recovery.
        let is_counted = shows || symptom.site().is_some() && case.telemetry.concern != Concern::ClientErrors;
        return Shown { symptom: chart.filter(|_| is_counted), claims, is_bad_throughout: false };
    }
    let (baseline, day_earlier) = futures::join!(ask(Period::Baseline), ask(Period::DayEarlier));
    let history = [baseline, day_earlier].into_iter().find(|earlier| is_worse(&after, earlier));
    let is_slow = median(entries.iter().map(|id| requests.nodes[*id].ms)) >= SLOW_MS;
    let claims = compared(&whom, history.as_ref().unwrap_or(&before), &after, &[failures, latency])
        .into_iter()
        .collect();
    Shown {
        symptom: chart,
        claims,
        is_bad_throughout: history.is_some() || is_slow || case.diagnosis.failing_throughout,
    }
}

/// Whether failures or the p95 at least doubled.
fn is_worse(now: &Evidence, earlier: &Evidence) -> bool {
    /// Decades of surprise, and the share of failures that any system has.
    const SIGNIFICANT: f64 = 4.0;
    const USUAL_FAILURES: f64 = 0.01;
    let Some((now, earlier)) = now.table().zip(earlier.table()) else { return false };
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

/// One measure of a service's requests: as a clause, and as its level alone.
type Clause = fn(&Sentence, &Evidence) -> Option<[Sentence; 2]>;

fn latency(whom: &Sentence, vitals: &Evidence) -> Option<[Sentence; 2]> {
    let p95 = total(vitals, P95)?;
    Some([say!("the p95 latency of {} was {}", whom, p95), p95])
}

fn failures(whom: &Sentence, vitals: &Evidence) -> Option<[Sentence; 2]> {
    let ratio = Formula::Ratio(cell(vitals, 0, "errors").into(), cell(vitals, 0, "count").into());
    let share = figure(level(vitals.table()?, 0, false)?, Unit::Share, ratio, Some(vitals.period));
    Some([
        say!(
            "{} of requests to {} failed ({} of {})",
            share,
            whom,
            total(vitals, "errors")?,
            total(vitals, "count")?
        ),
        share,
    ])
}

fn compared(
    whom: &Sentence,
    earlier: &Arc<Evidence>,
    after: &Arc<Evidence>,
    clauses: &[Clause],
) -> Option<Sentence> {
    let (mut now, mut then) = (Vec::new(), Vec::new());
    for clause in clauses {
        let ([since, _], [_, before]) = (clause(whom, after)?, clause(whom, earlier)?);
        now.push(since);
        then.push(before);
    }
    let when = match earlier.period {
        Period::DayEarlier => say!("a day earlier"),
        Period::Baseline => say!("in the baseline"),
        Period::Window | Period::Before | Period::After => say!("before"),
    };
    let [now, then] = [now, then].map(|parts| Sentence::join("{} and {}", parts));
    Some(say!("since {}, {}, against {} {}.", clock(after.range.start), now, then, when))
}

/// A series that did not move, compared across the session's own split.
fn unchanged(case: &Case, track: usize) -> Option<Shown> {
    let points =
        Some(coarsen(case.telemetry.tracks[track].points.clone())).filter(|points| points.len() > 1)?;
    let since = case.gathered.seconds(case.session.window().range(Period::After).start);
    let split = points.partition_point(|(time, _)| *time < since).clamp(1, points.len() - 1);
    Some(in_metric(
        case,
        &Shift { track, movement: Movement::Rose, before: 0..split, after: split..points.len(), points },
    ))
}

fn in_metric(case: &Case, shift: &Shift) -> Shown {
    let track = &case.telemetry.tracks[shift.track];
    let rule =
        case.telemetry.measure.filter(|(id, _)| *id == shift.track).zip(case.subject.expression.as_ref());
    let gauge = match rule {
        Some((_, expression)) => {
            Gauge::Rule { expression: expression.clone(), labels: case.subject.labels.clone() }
        }
        None => gauge(case, track),
    };
    let [normal, during] = shift.levels();
    let shown = &shift.points[shift.before.end.saturating_sub(CHART_POINTS)..];
    let symptom = Symptom {
        points: shown.iter().map(|(time, value)| (case.time(*time), *value)).collect(),
        normal: (!shift.before.is_empty()).then_some(normal),
        during,
        limit: rule.and_then(|((_, measure), _)| measure.limit),
        ..chart(case, track.owner, gauge, &proof::metric_name(case, track), proof::metric_unit(case, track))
    };
    let claims = proof::metric(case, shift).map(|proof| proof.claim).into_iter().collect();
    let is_bad_throughout = shift.movement == Movement::Standing && case.telemetry.is_about_requests();
    Shown { symptom: Some(symptom), claims, is_bad_throughout }
}

/// An instance may be replaced by the fix, so only the owner and the attributes pick the series again.
fn gauge(case: &Case, track: &Track) -> Gauge {
    let is_owner = |value: &str| inquest_catalog::host_of(value) == case.name(track.owner);
    let lasting = track
        .series
        .labels
        .iter()
        .filter(|(name, value)| !name.starts_with(field::RESOURCE) || is_owner(value));
    let filter = lasting.map(|(name, value)| Condition::is(name, value.as_str())).collect();
    Gauge::Metric { name: track.series.name.clone(), filter, statistic: track.series.statistic }
}

fn secret(case: &Case, finding: &Finding) -> Shown {
    /// Fewer lines than these give no share worth drawing.
    const MIN_LINES: usize = 10;
    let lines: Vec<&Line> =
        case.telemetry.lines.iter().filter(|line| line.source == finding.entity()).collect();
    let share =
        |lines: &[&Line]| Share::of(lines.iter().map(|line| secret_kind(line.record.body).is_some())).rate();
    let (before, after) = lines
        .split_at(lines.partition_point(|line| finding.onset.is_some_and(|onset| line.time < onset.first)));
    let runs = lines.chunks(lines.len().div_ceil(CHART_POINTS).max(MIN_LINES));
    let gauge =
        Gauge::SecretShare { filter: vec![Condition::is(field::SERVICE, case.name(finding.entity()))] };
    let symptom = Symptom {
        points: runs.map(|lines| (case.time(lines[0].time), share(lines))).collect(),
        normal: (!before.is_empty()).then(|| share(before)),
        during: share(after),
        ..chart(case, finding.entity(), gauge, "log lines with a secret", Unit::Share)
    };
    Shown { symptom: Some(symptom), ..Shown::default() }
}
