//! Deploys, restarts, flag changes and tenants' surges, whether or not they did harm.

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::field;

use crate::{
    cohorts::{Trait, flags, tenant},
    conventions::{Business, Meaning, key, meaning},
    metrics::Metrics,
    requests::{NodeId, Requests, Work},
    rise::{Rise, rise},
};

/// A value is new where its absence until then had less than this chance.
const BY_CHANCE: f64 = 1e-3;

/// A version, an instance or a flag's variant that was first seen within the window.
#[derive(Debug, Clone)]
pub struct Novelty {
    pub what: Trait,
    /// Seconds from the alert.
    pub at: f64,
    /// How often it has been seen.
    pub sightings: usize,
}

/// For each meaning, service and key, the times at which each value was seen.
type Sightings<'a> = BTreeMap<(Meaning, &'a str, &'a str), BTreeMap<String, Vec<f64>>>;

/// In time order. A deploy stands for the new instances that came with it.
pub fn novelties(requests: &Requests, nodes: &[NodeId], metrics: &Metrics) -> Vec<Novelty> {
    let mut seen = Sightings::new();
    for &id in nodes {
        let node = &requests.nodes[id];
        let mut see = |meaning, key, value| {
            seen.entry((meaning, requests.name(node.service), key))
                .or_default()
                .entry(value)
                .or_default()
                .push(node.start)
        };
        flags(requests, id).for_each(|(flag, variant)| see(Meaning::FlagKey, flag, variant));
        if node.work == Work::Entry {
            let identities = requests
                .attributes(id, requests.resource(id))
                .filter(|(meaning, ..)| matches!(meaning, Meaning::Version | Meaning::Place));
            identities.for_each(|(meaning, field, value)| see(meaning, key(field), value.to_string()));
        }
    }
    let traced: BTreeSet<&str> = seen.keys().map(|(_, service, _)| *service).collect();
    for track in metrics.tracks.iter().filter(|track| !traced.contains(track.owner) && track.caller.is_none())
    {
        let labels = track.series.labels.iter().filter(|(name, _)| name.starts_with(field::RESOURCE));
        for (name, value) in
            labels.filter(|(name, _)| meaning(name, &Business::default()) == Meaning::Version)
        {
            let times = seen
                .entry((Meaning::Version, track.owner, key(name)))
                .or_default()
                .entry(value.clone())
                .or_default();
            times.extend(track.points.iter().map(|(time, _)| *time));
        }
    }
    let mut novelties: Vec<Novelty> = Vec::new();
    for ((meaning, service, key), values) in &seen {
        let mut all: Vec<f64> = values.values().flatten().copied().collect();
        all.sort_by(f64::total_cmp);
        for (value, times) in values {
            let at = times.iter().copied().fold(f64::MAX, f64::min);
            let earlier = all.partition_point(|time| *time < at);
            let share = times.len() as f64 / (all.len() - earlier) as f64;
            let is_told = *meaning == Meaning::Place
                && novelties
                    .iter()
                    .any(|told| told.what.service == *service && told.what.meaning != Meaning::FlagKey);
            if earlier > 2
                && times.len() > 1
                && (1.0 - share).powi(earlier as i32) < BY_CHANCE / values.len() as f64
                && !is_told
            {
                let what = Trait {
                    meaning: *meaning,
                    service: (*service).to_owned(),
                    key: (*key).to_owned(),
                    value: value.clone(),
                };
                novelties.push(Novelty { what, at, sightings: times.len() });
            }
        }
    }
    novelties.sort_by(|a, b| a.at.total_cmp(&b.at));
    novelties
}

/// One tenant's share of the requests rose.
#[derive(Debug, Clone)]
pub struct Surge {
    pub tenant: Trait,
    pub rise: Rise,
}

pub fn tenant_surge(requests: &Requests, nodes: &[NodeId]) -> Option<Surge> {
    let firsts = nodes.iter().filter(|id| requests.request(**id).nodes.start == **id);
    let seen: Vec<_> = firsts
        .filter_map(|id| Some((requests.request(*id).start, tenant(requests, requests.nodes[*id].trace)?)))
        .collect();
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    seen[seen.len() - seen.len().div_ceil(4)..]
        .iter()
        .for_each(|(_, tenant)| *counts.entry(tenant).or_default() += 1);
    // Only a tenant with a tenth of the latest requests can matter, so at most ten are tried.
    let busy = counts.into_iter().filter(|(_, count)| *count * 40 >= seen.len());
    let surges = busy.filter_map(|(busy, _)| {
        let rise = rise(&seen.iter().map(|(time, tenant)| (*time, tenant == busy)).collect::<Vec<_>>())?;
        let tenant = Trait {
            meaning: Meaning::Tenant,
            service: String::new(),
            key: busy.0.to_owned(),
            value: busy.1.clone(),
        };
        Some(Surge { tenant, rise })
    });
    surges
        .filter(|surge| surge.rise.surprise >= 4.0)
        .max_by(|a, b| a.rise.surprise.total_cmp(&b.rise.surprise))
}
