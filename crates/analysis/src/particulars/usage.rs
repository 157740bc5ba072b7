//! Who uses a resource that ran short: which clients hold the connections, and which program takes the host.

use std::collections::{BTreeMap, BTreeSet};

use inquest_catalog::{Limit, Role};
use inquest_core::{CauseKind, EntityKind, Unit, field};

use super::is_on;
use crate::{Diagnosis, Suspicion, Telemetry, Track, conventions::key, detect::Finding, graph::EntityId};

/// What slows the programs on a host when another takes it.
const CPU: &str = "CPU";

/// A resource that is counted, such as connections.
pub struct Usage<'a> {
    pub resource: &'a str,
    pub used: f64,
    pub limit: f64,
    /// The labels of the series that holds most of it, where several share it, and how many it holds.
    pub most: Option<(Vec<(&'a str, &'a str)>, f64)>,
}

/// Of the resources among `signs`, the fullest.
pub fn usage<'a>(telemetry: &'a Telemetry, entity: EntityId, signs: &BTreeSet<String>) -> Option<Usage<'a>> {
    let is_counted = |track: &Track| {
        track.role() == Role::Used
            && matches!(track.meaning.limit, Some(Limit::Metric(_)))
            && track.series.shown_unit() != Unit::Bytes
            && track.meaning.of.as_ref().is_some_and(|of| signs.contains(of))
    };
    // The series of one metric from one process add up.
    let mut sums: BTreeMap<_, Vec<&Track>> = BTreeMap::new();
    for (_, track) in telemetry.series().filter(|(_, track)| track.owner == entity && is_counted(track)) {
        let process: Vec<_> =
            track.series.labels.iter().filter(|(name, _)| !name.starts_with(field::ATTRIBUTE)).collect();
        sums.entry((&track.series.name, process)).or_default().push(track);
    }
    let usages = sums.values().filter_map(|parts| {
        let now = parts.iter().map(|track| latest(track).0).fold(f64::MIN, f64::max);
        let reading =
            |track: &Track| Some(latest(track)).filter(|(time, _)| *time == now).map_or(0.0, |it| it.1);
        let (used, largest) = (
            parts.iter().map(|it| reading(it)).sum(),
            *parts.iter().max_by(|a, b| reading(a).total_cmp(&reading(b)))?,
        );
        let differs = |(name, value): &(&String, &String)| {
            parts.iter().any(|it| it.series.labels.get(*name) != Some(value))
        };
        let labels: Vec<_> = largest
            .series
            .labels
            .iter()
            .filter(differs)
            .map(|(name, value)| (key(name), value.as_str()))
            .collect();
        let most =
            Some((labels, reading(largest))).filter(|(labels, held)| !labels.is_empty() && 2.0 * held > used);
        Some(Usage { resource: largest.meaning.of.as_deref()?, used, limit: largest.limit?, most })
    });
    let mut usages: Vec<Usage> = usages.collect();
    usages.sort_by(|a, b| (a.used / a.limit).total_cmp(&(b.used / b.limit)));
    let fullest = usages.pop()?;
    // One metric may count them all, and another tell them apart.
    let others = usages.into_iter().filter(|it| it.resource == fullest.resource).filter_map(|it| it.most);
    let most = fullest.most.into_iter().chain(others).max_by_key(|(labels, _)| labels.len());
    Some(Usage { most, ..fullest })
}

fn latest(track: &Track) -> (f64, f64) {
    track.points[track.points.len() - 1]
}

/// The largest rise in one program's use of what the suspect's host is short of.
pub fn hog<'a>(
    telemetry: &Telemetry,
    diagnosis: &'a Diagnosis,
    suspicion: &Suspicion,
) -> Option<&'a Finding> {
    let lead = &suspicion.findings[0].0;
    let resource = match suspicion.kind {
        CauseKind::Saturation => telemetry.track(lead)?.meaning.of.as_deref()?,
        CauseKind::Slow | CauseKind::Network => CPU,
        _ => return None,
    };
    let is_host = suspicion.entity.kind == EntityKind::Host;
    let takes_it = |finding: &&Finding| {
        let Some(track) = telemetry.track(finding) else { return false };
        (track.role(), track.meaning.of.as_deref()) == (Role::Used, Some(resource))
            && track.host.is_some_and(|host| is_on(telemetry, suspicion.id, host))
            && (is_host || telemetry.host_taken(finding).is_some())
            && (suspicion.kind != CauseKind::Saturation || is_host || track.owner == suspicion.id)
            && finding.is_clear()
            && (lead.onset.is_none() || finding.coincides(lead))
    };
    let step = |finding: &Finding| finding.shift().map_or(0.0, |shift| shift.levels()[1] - shift.levels()[0]);
    diagnosis.findings.iter().filter(takes_it).max_by(|a, b| step(a).total_cmp(&step(b)))
}
