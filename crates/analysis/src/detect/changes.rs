//! Deploys, restarts, flag changes and tenants' surges, whether or not they did harm.

use std::collections::{BTreeMap, BTreeSet};

use inquest_catalog::Role;
use inquest_core::{ChangeKind, EntityKind};

use super::{
    cohorts::{flags, tenant},
    shifts::events,
};
use crate::{
    Telemetry,
    conventions::{Meaning, VERSIONS, key},
    graph::EntityId,
    onset::Onset,
    requests::{NodeId, Requests, Work},
    stats::{Rise, rise},
};

/// A value is new where its absence until then had less than this chance.
const BY_CHANCE: f64 = 1e-3;
/// Decades of surprise that a tenant's surge needs.
const SURGE_SURPRISE: f64 = 4.0;

/// A version, an instance or a flag's variant that was first seen within the window, or a change on record.
#[derive(Debug, Clone)]
pub struct Change {
    pub entity: EntityId,
    pub kind: ChangeKind,
    /// The attribute or the flag that has a new value. Nothing for a change that is known otherwise.
    pub key: Option<String>,
    /// The new value or, with no key, what is known.
    pub value: String,
    pub onset: Onset,
}

/// For each kind of change, entity and key, the times at which each value was seen.
type Sightings<'a> = BTreeMap<(ChangeKind, EntityId, &'a str), BTreeMap<String, Vec<f64>>>;

/// In time order. A deploy stands for the new instances that came with it.
pub fn changes(telemetry: &Telemetry) -> Vec<Change> {
    let mut changes = telemetry.recorded_changes.clone();
    for (&(kind, entity, key), values) in &sightings(telemetry) {
        let mut all: Vec<f64> = values.values().flatten().copied().collect();
        all.sort_by(f64::total_cmp);
        for (value, times) in values.iter().filter(|(_, times)| times.len() > 1) {
            let first = times.iter().copied().fold(f64::MAX, f64::min);
            let earlier = all.partition_point(|time| *time < first);
            let share = times.len() as f64 / (all.len() - earlier) as f64;
            if earlier > 2 && (1.0 - share).powi(earlier as i32) < BY_CHANCE / values.len() as f64 {
                let onset = Onset::between(all[earlier - 1], first);
                changes.push(Change { entity, kind, key: Some(key.to_owned()), value: value.clone(), onset });
            }
        }
    }
    for (id, track) in telemetry.series().filter(|(_, track)| track.role() == Role::Started) {
        let restart = events(id, track, &track.points).and_then(|finding| finding.onset);
        let (entity, value) = (track.owner, "the process started anew".to_owned());
        changes.extend(restart.map(|onset| Change {
            entity,
            kind: ChangeKind::Restart,
            key: None,
            value,
            onset,
        }));
    }
    let mut told: Vec<Change> = Vec::new();
    changes.sort_by_key(|change| change.kind);
    for change in changes {
        let stands_for_it = |known: &Change| {
            known.entity == change.entity
                && known.kind != ChangeKind::Flag
                && known.onset.coincides(change.onset)
        };
        if change.kind != ChangeKind::Restart || !told.iter().any(stands_for_it) {
            told.push(change);
        }
    }
    told.sort_by(|a, b| a.onset.first.total_cmp(&b.onset.first));
    told
}

fn sightings<'a>(telemetry: &Telemetry<'a>) -> Sightings<'a> {
    let requests = &telemetry.requests;
    let mut seen = Sightings::new();
    for (id, node) in requests.nodes.iter().enumerate() {
        let mut see = |kind, key, value| {
            seen.entry((kind, node.service, key)).or_default().entry(value).or_default().push(node.start);
        };
        flags(requests, id).for_each(|(flag, variant)| see(ChangeKind::Flag, flag, variant));
        let resource = if node.work == Work::Entry { requests.resource(id) } else { &[] };
        for (meaning, field, value) in requests.attributes(id, resource) {
            match meaning {
                Meaning::Version => see(ChangeKind::Deploy, key(field), value.to_string()),
                Meaning::Place(EntityKind::Instance) => {
                    see(ChangeKind::Restart, key(field), value.to_string())
                }
                _ => {}
            }
        }
    }
    let traced: BTreeSet<EntityId> = seen.keys().map(|(_, entity, _)| *entity).collect();
    for (_, track) in
        telemetry.series().filter(|(_, track)| !traced.contains(&track.owner) && track.caller.is_none())
    {
        let series = track.series;
        for (name, value) in series.labels.iter().filter(|(name, _)| VERSIONS.contains(&key(name))) {
            let values = seen.entry((ChangeKind::Deploy, track.owner, key(name))).or_default();
            // Its own points only, without the past that it took from another instance.
            let own = &track.points[track.points.len().saturating_sub(series.points.len())..];
            values.entry(value.clone()).or_default().extend(own.iter().map(|(time, _)| *time));
        }
    }
    seen
}

/// One tenant's share of the requests rose.
#[derive(Debug, Clone)]
pub struct Surge {
    pub key: String,
    pub tenant: String,
    pub rise: Rise,
    /// For each request, when it began and whether it was this tenant's.
    pub seen: Vec<(f64, bool)>,
}

pub fn tenant_surge(requests: &Requests, nodes: &[NodeId]) -> Option<Surge> {
    let firsts = nodes.iter().filter(|id| requests.request(**id).nodes.start == **id);
    let tenants: Vec<_> = firsts
        .filter_map(|id| Some((requests.request(*id).start, tenant(requests, requests.nodes[*id].trace)?)))
        .collect();
    let latest = &tenants[tenants.len() - tenants.len().div_ceil(4)..];
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    latest.iter().for_each(|(_, tenant)| *counts.entry(tenant).or_default() += 1);
    // Only a tenant with a tenth of the latest requests can matter, so at most ten are tried.
    let busy = counts.into_iter().filter(|(_, count)| *count * 10 >= latest.len());
    let surges = busy.filter_map(|(busy, _)| {
        let seen: Vec<_> = tenants.iter().map(|(time, tenant)| (*time, tenant == busy)).collect();
        let rise = rise(&seen).filter(|rise| rise.surprise >= SURGE_SURPRISE)?;
        Some(Surge { key: busy.0.to_owned(), tenant: busy.1.clone(), rise, seen })
    });
    surges.max_by(|a, b| a.rise.surprise.total_cmp(&b.rise.surprise))
}
