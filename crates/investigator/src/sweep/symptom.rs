//! What people felt, from the backend's own totals: the chart, and the claim that opens the report.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use inquest_analysis::{
    FAILING_SHARE, Finding, NodeId, Role as MetricRole, Share, Sign, Site, TIME_FLOOR_MS, Track,
    stats::{median, mode},
};
use inquest_core::{
    Claim, Condition, Entity, Evidence, Gauge, Period, Query, Role, SeriesQuery, SpanKind, Symptom, Table,
    Test, Unit, field, format::clock,
};

use super::{Case, draft::Draft, proof};
use crate::vitals::{P95, level, points, vitals};

const CHART_POINTS: f64 = 60.0;
/// With more span names than these, a filter on them is no longer worth its length.
const MAX_NAMES: usize = 20;
/// With no history to compare, a service this slow is not called normal.
const SLOW_MS: f64 = 2000.0;

#[derive(Default)]
pub struct Felt {
    pub symptom: Option<Symptom>,
    pub claim: Option<Claim>,
    /// The service did not change within the window, but was in a bad way all through it.
    pub bad_throughout: bool,
}

pub async fn felt(case: &Case<'_>) -> Felt {
    let diagnosis = case.diagnosis;

    if let Some(finding @ Finding { sign: Sign::Log { secret: Some(_), .. }, .. }) = diagnosis.lead() {
        return Felt { symptom: Some(secret(case, finding)), ..Felt::default() };
    }
    match &diagnosis.symptom {
        Some(Finding { sign: Sign::Metric(shift), .. }) => {
            in_metric(case, &shift.track, shift.level.split..shift.level.end)
        }
        symptom if !diagnosis.entries.is_empty() => in_spans(case, symptom.as_ref()).await,
        _ => {
            let is_ours = |track: &&Track| {
                Some(track.owner) == case.telemetry.alerting && !track.outgoing && track.points.len() > 3
            };
            let tracks = || case.telemetry.metrics.tracks.iter().filter(is_ours);
            let wanted = [MetricRole::Latency, MetricRole::Success, MetricRole::Errors];
            let Some(track) = wanted.into_iter().find_map(|role| tracks().find(|track| track.role == role))
            else {
                return Felt::default();
            };
            let track = track.coarsened(f64::MAX);
            let since = case.gathered.seconds(case.session.window().range(Period::After).start);
            let split =
                track.points.partition_point(|(time, _)| *time < since).clamp(1, track.points.len() - 1);
            in_metric(case, &track, split..track.points.len())
        }
    }
}

/// The filter that picks, in the backend, spans like these entries: one for each request.
pub fn filter_for(case: &Case, entries: &[NodeId], by_name: bool) -> Vec<Condition> {
    let requests = &case.telemetry.requests;
    let nodes = || entries.iter().map(|id| &requests.nodes[*id]);
    let services: BTreeSet<&str> = nodes().map(|node| requests.name(node.service)).collect();
    let mut filter: Vec<_> = services
        .first()
        .filter(|_| services.len() == 1)
        .map(|service| Condition::is(field::SERVICE, *service))
        .into_iter()
        .collect();
    let are_roots = Share::of(nodes().map(|node| node.span.parent == 0)).rate() > 0.9;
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
    }
    filter
}

async fn in_spans(case: &Case<'_>, symptom: Option<&Finding<'_>>) -> Felt {
    let (requests, entries) = (&case.telemetry.requests, &case.diagnosis.entries);
    let filter = match symptom {
        Some(found @ Finding { sign: Sign::Latency { site: Site::Own { operation }, .. }, .. })
            if !operation.is_empty() =>
        {
            filter_for(case, &found.votes.iter().map(|(id, _)| *id).collect::<Vec<_>>(), true)
        }
        _ => filter_for(case, entries, false),
    };
    let is_latency = symptom.map_or(case.telemetry.concern != inquest_analysis::Concern::Errors, |found| {
        matches!(found.sign, Sign::Latency { .. })
    });
    let seen = requests.request(entries[entries.len() - 1]).start - requests.request(entries[0]).start;
    let series =
        SeriesQuery { of: vitals(&filter), step_seconds: (seen / CHART_POINTS).ceil().max(1.0) as u32 };
    let ask = |period| case.session.ask(period, Query::Aggregate(vitals(&filter)));
    let (before, after, series) = futures::join!(
        ask(Period::Before),
        ask(Period::After),
        case.session.ask(Period::Window, Query::Series(series))
    );

    let service =
        mode(entries.iter().map(|id| requests.name(requests.nodes[*id].service))).unwrap_or_default();
    let whom =
        if filter.iter().any(|condition| condition.field == field::SERVICE) { service } else { "the system" };
    let [normal, during] = [&before, &after].map(|evidence| level(evidence.table()?, 0, is_latency));
    let (title, unit) =
        if is_latency { ("p95 latency", Unit::Milliseconds) } else { ("failed requests", Unit::Share) };
    let gauge = if is_latency {
        Gauge::Latency { filter: filter.clone() }
    } else {
        Gauge::ErrorShare { filter: filter.clone() }
    };
    let chart = during.map(|during| Symptom {
        entity: Entity::service(service.to_owned()),
        service: Some(service.to_owned()),
        limit: None,
        gauge,
        title: title.to_owned(),
        unit,
        points: points(&series, is_latency),
        normal,
        during,
    });
    let since = clock(after.range.start);
    if let Some(symptom) = symptom {
        let shows = during.zip(normal).is_some_and(|(during, normal)| during > 1.5 * normal);
        let claim = shows.then(|| compared(whom, &since, &before, &after, &[is_latency])).flatten();
        return Felt {
            symptom: chart,
            claim: claim.or_else(|| proof::sampled_symptom(case, symptom)),
            bad_throughout: false,
        };
    }
    let (baseline, day_earlier) = futures::join!(ask(Period::Baseline), ask(Period::DayEarlier));
    let history = [baseline, day_earlier].into_iter().find(|earlier| is_worse(&after, earlier));
    let slow = median(entries.iter().map(|id| requests.nodes[*id].ms)) >= SLOW_MS;
    let failing = case.diagnosis.failing_throughout;
    let claim = compared(whom, &since, history.as_ref().unwrap_or(&before), &after, &[false, true]);
    Felt { symptom: chart, claim, bad_throughout: history.is_some() || slow || failing }
}

fn is_worse(now: &Evidence, earlier: &Evidence) -> bool {
    let Some((now, earlier)) = now.table().zip(earlier.table()) else { return false };
    let failed = |table: &Table| Share {
        hits: table.number(0, "errors").unwrap_or(0.0) as usize,
        total: table.number(0, "count").unwrap_or(0.0) as usize,
    };
    let fails_more = failed(now).surprise_over(failed(earlier)) >= 4.0
        && failed(now).rate() >= 2.0 * failed(earlier).rate() + 0.01;
    fails_more
        || now
            .number(0, P95)
            .zip(earlier.number(0, P95))
            .is_some_and(|(now, earlier)| now >= 2.0 * (earlier + TIME_FLOOR_MS))
}

/// One clause for each of `gauges`: latency where true, and failures where false.
fn compared(
    whom: &str,
    since: &str,
    earlier: &Arc<Evidence>,
    after: &Arc<Evidence>,
    gauges: &[bool],
) -> Option<Claim> {
    let mut draft = Draft::default();
    let (mut now, mut then) = (Vec::new(), Vec::new());
    for is_latency in gauges {
        if *is_latency {
            now.push(format!("the p95 latency of {whom} was {}", draft.cell(after, 0, P95)?));
            then.push(draft.cell(earlier, 0, P95)?);
        } else {
            let (share, failed, all) = (
                draft.ratio(after, 0, "errors", "count")?,
                draft.cell(after, 0, "errors")?,
                draft.cell(after, 0, "count")?,
            );
            now.push(format!("{share} of requests to {whom} failed ({failed} of {all})"));
            then.push(draft.ratio(earlier, 0, "errors", "count")?);
        }
    }
    let when = match earlier.period {
        Period::DayEarlier => "a day earlier",
        Period::Baseline => "in the baseline",
        Period::Window | Period::Before | Period::After => "before",
    };
    Some(draft.finish(
        Role::Symptom,
        format!("Since {since}, {}, against {} {when}.", now.join(" and "), then.join(" and ")),
    ))
}

fn in_metric(case: &Case, track: &Track, after: Range<usize>) -> Felt {
    let (series, split) = (track.series, after.start);
    let readings = |points: &[(f64, f64)]| {
        points.iter().map(|(time, value)| (case.time(*time), track.reading(*value))).collect::<Vec<_>>()
    };
    let level = |points| median(readings(points).into_iter().map(|(_, value)| value));
    // An instance may be replaced by the fix, so only the owner and the attributes pick the series again.
    let lasting = series
        .labels
        .iter()
        .filter(|(name, value)| !name.starts_with(field::RESOURCE) || *value == track.owner);
    let filter = lasting.map(|(name, value)| Condition::is(name, value.as_str())).collect();
    let symptom = Symptom {
        entity: Entity::service(track.owner.to_owned()),
        service: Some(track.owner.to_owned()),
        limit: None,
        gauge: Gauge::Metric { name: series.name.clone(), filter, statistic: series.statistic },
        title: proof::metric_name(series),
        unit: proof::metric_unit(track),
        points: readings(&track.points[split.saturating_sub(CHART_POINTS as usize)..]),
        normal: Some(level(&track.points[..split])),
        during: level(&track.points[after.clone()]),
    };
    let bad_throughout = track.role == MetricRole::Success
        && median(track.points.iter().map(|(_, failing)| *failing)) >= FAILING_SHARE;
    Felt { symptom: Some(symptom), claim: proof::metric(case, track, after, Role::Symptom), bad_throughout }
}

fn secret(case: &Case, finding: &Finding) -> Symptom {
    let lines: Vec<_> = case.telemetry.lines.iter().filter(|line| line.service == finding.service).collect();
    let share = |lines: &[&inquest_analysis::Line]| {
        Share::of(lines.iter().map(|line| inquest_analysis::secret_kind(line.body).is_some())).rate()
    };
    let (before, after) = lines.split_at(lines.partition_point(|line| line.time < finding.onset));
    let size = (lines.len() as f64 / CHART_POINTS).ceil().max(10.0) as usize;
    Symptom {
        entity: Entity::service(finding.service.clone()),
        service: Some(finding.service.clone()),
        limit: None,
        gauge: Gauge::SecretShare { filter: vec![Condition::is(field::SERVICE, finding.service.as_str())] },
        title: "log lines with a secret".to_owned(),
        unit: Unit::Share,
        points: lines.chunks(size).map(|lines| (case.time(lines[0].time), share(lines))).collect(),
        normal: (!before.is_empty()).then(|| share(before)),
        during: share(after),
    }
}
