//! What the alert's subject showed: the chart, and the claims that open the report.

mod requests;

use std::collections::BTreeSet;

use inquest_analysis::{
    NodeId, Share, Track,
    detect::{Finding, Line, Movement, Shift, Sign},
    graph::EntityId,
    secret_kind,
    stats::coarsen,
};
use inquest_core::{Condition, Gauge, Period, SpanKind, Symptom, Test, Unit, field};

use super::{Case, proof};
use crate::sentence::Sentence;

const CHART_POINTS: usize = 60;
/// With more span names than these, a filter on them is no longer worth its length.
const MAX_NAMES: usize = 20;
/// Spans are a service's roots where this share of them are.
const ROOT_SHARE: f64 = 0.9;

#[derive(Default)]
pub struct Shown {
    pub symptom: Option<Symptom>,
    /// Where there is a chart, the first gives its figures.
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
        symptom if has_requests => requests::shown(case, symptom.as_ref()).await,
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
        of_rule.claims.extend(shown.claims);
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
        filter.push(match Vec::from_iter(names)[..] {
            [only] => Condition::is(field::NAME, only),
            ref names => {
                Condition::new(field::NAME, Test::In(names.iter().map(|name| (*name).into()).collect()))
            }
        });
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
    let claim = proof::metric(case, shift).map(|proof| proof.claim);
    // The analysis takes the upper of two middle values, and a claim their mean.
    let stated = |period| claim.as_ref()?.median(period);
    let [normal, during] = shift.levels();
    let (normal, during) =
        (stated(Period::Before).unwrap_or(normal), stated(Period::After).unwrap_or(during));
    let shown = &shift.points[shift.before.end.saturating_sub(CHART_POINTS)..];
    let symptom = Symptom {
        points: shown.iter().map(|(time, value)| (case.time(*time), *value)).collect(),
        normal: (!shift.before.is_empty()).then_some(normal),
        during,
        limit: rule.and_then(|((_, measure), _)| measure.limit),
        ..chart(case, track.owner, gauge, &proof::metric_name(case, track), proof::metric_unit(case, track))
    };
    let is_bad_throughout = shift.movement == Movement::Standing && case.telemetry.is_about_requests();
    Shown { symptom: Some(symptom), claims: Vec::from_iter(claim), is_bad_throughout }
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
