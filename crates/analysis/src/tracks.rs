//! Metric series as the analysis reads them: each with its owner, its meaning and its limit.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use inquest_catalog::{Catalog, Labels, Limit, Meaning, Metric, Role, host_of, words};
use inquest_core::{Entity, EntityKind, MetricSeries, Statistic, field};
use jiff::Timestamp;

use crate::graph::{EntityId, Graph, Relation};

/// An index into the telemetry's tracks.
pub type TrackId = usize;

/// Larger readings overflow when they are added or squared, and measure nothing real.
const MAX_READING: f64 = 1e100;

#[derive(Debug, Clone)]
pub struct Track<'a> {
    pub series: &'a MetricSeries,
    pub owner: EntityId,
    pub meaning: Meaning,
    /// The caller, where it measures calls to `owner`.
    pub caller: Option<EntityId>,
    pub host: Option<EntityId>,
    /// Seconds from the alert, and the reading.
    pub points: Vec<(f64, f64)>,
    /// The most that can be used, or be free.
    pub limit: Option<f64>,
}

impl<'a> Track<'a> {
    pub fn role(&self) -> Role {
        self.meaning.role
    }

    pub fn labels(&self) -> Labels<'a> {
        labels(self.series)
    }

    /// Tracks of one kind measure the same thing in the same unit.
    pub fn kind(&self) -> (&'a str, Statistic, Role) {
        (&self.series.name, self.series.statistic, self.role())
    }

    /// Whether it measures what callers feel, and so spreads from a callee to its callers.
    pub fn is_of_requests(&self) -> bool {
        matches!(self.role(), Role::Latency | Role::Errors | Role::Success)
            || self.role() == Role::Unknown && self.caller.is_some()
    }

    /// From 0 to 1, where the limit is known.
    pub fn fullness(&self, reading: f64) -> Option<f64> {
        let share = reading / self.limit?;
        Some(if self.role() == Role::Free { 1.0 - share } else { share })
    }
}

/// Each series of the window that has an owner, with its `earlier` points in front. Adds what the labels show to the graph.
pub fn tracks<'a>(
    window: &[&'a MetricSeries],
    earlier: &[&MetricSeries],
    alert: Timestamp,
    catalog: &Catalog,
    graph: &mut Graph,
) -> Vec<Track<'a>> {
    let history: BTreeMap<_, _> = earlier
        .iter()
        .map(|series| ((&series.name, series.statistic, &series.labels), &series.points[..]))
        .collect();
    let mut metrics: HashMap<&str, Metric> = HashMap::default();
    let mut named = Vec::new();
    for &series in window {
        let metric = metrics.entry(&series.name).or_insert_with(|| catalog.metric(&series.name));
        let labels = labels(series);
        named.push((series, metric.entities(&labels), labels));
    }
    // A pod is known by its workload, and a database by its exporter, so those are met first.
    named.sort_by_key(|(_, entities, _)| {
        entities.first().map(|owner| (owner.kind != EntityKind::Database, owner.kind))
    });
    let mut owned = Vec::new();
    for (series, entities, labels) in named {
        let owner = known_by_address(series, &entities, graph).or_else(|| graph.add_all(&entities));
        let host = entities
            .iter()
            .skip(1)
            .find(|entity| entity.kind == EntityKind::Host)
            .and_then(|host| graph.find(host));
        owned.extend(owner.map(|owner| (series, owner, host, labels)));
    }

    let mut ends = Ends::default();
    let mut tracks = Vec::new();
    for (series, reporter, host, labels) in owned {
        let mut meaning =
            metrics[series.name.as_str()].meaning(&labels, series.statistic, graph.kind(reporter));
        if meaning.role == Role::Unknown {
            meaning.role = role_by_shape(series);
        }
        if meaning.role == Role::Ignored {
            continue;
        }
        let (caller, owner) = ends.of(series, reporter, &meaning, catalog, graph);
        meaning.outgoing &= caller.is_none();
        caller.into_iter().for_each(|caller| graph.join(caller, Relation::Calls, owner));
        let older =
            history.get(&(&series.name, series.statistic, &series.labels)).copied().unwrap_or_default();
        let points = relative(older.iter().chain(&series.points), alert);
        if !points.is_empty() {
            tracks.push(Track { series, owner, meaning, caller, host, points, limit: None });
        }
    }
    set_limits(&mut tracks);
    fill_history(&mut tracks);
    tracks
}

/// Where a name says nothing, a unit of time does, and so does a gauge that rests on a ceiling of 100.
fn role_by_shape(series: &MetricSeries) -> Role {
    let values = || series.points.iter().map(|(_, value)| *value);
    match series.statistic {
        Statistic::Rate => Role::Unknown,
        _ if matches!(series.unit.as_str(), "s" | "ms") => Role::Latency,
        _ if values().next() == Some(100.0) && values().all(|value| value <= 100.0) => Role::Success,
        _ => Role::Unknown,
    }
}

pub fn labels(series: &MetricSeries) -> Labels<'_> {
    Labels::of_fields(series.labels.iter().map(|(name, value)| (name.as_str(), value.as_str())))
}

pub fn relative<'p>(points: impl Iterator<Item = &'p (i64, f64)>, alert: Timestamp) -> Vec<(f64, f64)> {
    let real = points.filter(|(_, value)| value.abs() < MAX_READING);
    real.map(|(time, value)| ((time - alert.as_second()) as f64, *value)).collect()
}

/// A database that spans know only by its address, and its exporter by that address too.
fn known_by_address(series: &MetricSeries, entities: &[Entity], graph: &mut Graph) -> Option<EntityId> {
    let owner =
        entities.first().filter(|owner| owner.kind == EntityKind::Database && graph.find(owner).is_none())?;
    let mut known = series.labels.values().filter_map(|value| graph.find(&Entity::service(host_of(value))));
    let database = known.find(|id| graph.kind(*id) == EntityKind::Database)?;
    graph.alias(database, &owner.name);
    Some(database)
}

/// Finds the two ends of the calls that a series measures, remembering what each label's value named.
#[derive(Default)]
struct Ends<'a>(HashMap<(&'a str, bool), Option<EntityId>>);

impl<'a> Ends<'a> {
    /// The caller, if there is one, and the entity that the series is about.
    fn of(
        &mut self,
        series: &'a MetricSeries,
        reporter: EntityId,
        meaning: &Meaning,
        catalog: &Catalog,
        graph: &Graph,
    ) -> (Option<EntityId>, EntityId) {
        if !matches!(meaning.role, Role::Latency | Role::Errors | Role::Success | Role::Load | Role::Unknown)
        {
            return (None, reporter);
        }
        // A resource's own address names no one that it calls.
        let attributes = series.labels.iter().filter(|(name, _)| name.starts_with(field::ATTRIBUTE));
        let labels = Labels::of_fields(attributes.map(|(name, value)| (name.as_str(), value.as_str())));
        let [caller, callee] = catalog.ends(&labels).map(|values| {
            let mut named = values.into_iter().filter_map(|value| {
                *self
                    .0
                    .entry((value, meaning.outgoing))
                    .or_insert_with(|| named_in(value, meaning.outgoing, graph))
            });
            named.find(|id| *id != reporter).unwrap_or(reporter)
        });
        ((caller != callee).then_some(caller), callee)
    }
}

/// A client's series often names its callee only within a method: `shop.CartService/Get`.
fn named_in(value: &str, is_outgoing: bool, graph: &Graph) -> Option<EntityId> {
    let exact = graph.find(&Entity::service(host_of(value)));
    exact.or_else(|| mentioned(value.split('/').next().filter(|_| is_outgoing)?, graph))
}

/// The service with the longest name whose words occur in order in the text.
pub fn mentioned(text: &str, graph: &Graph) -> Option<EntityId> {
    let said = words(text);
    let services = graph.ids().filter(|id| graph.kind(*id) == EntityKind::Service);
    services.filter(|id| mentions(&said, graph.name(*id))).max_by_key(|id| graph.name(*id).len())
}

/// Whether the words of `name` occur in order among `said`.
pub fn mentions(said: &[String], name: &str) -> bool {
    let name = words(name);
    !name.is_empty() && said.windows(name.len()).any(|run| run == name)
}

/// Of its owner's series of the limit's metric, a track takes the one with most labels in common.
fn set_limits(tracks: &mut [Track]) {
    let mut capacities: HashMap<(EntityId, String), Vec<(&MetricSeries, f64)>> = HashMap::default();
    for track in tracks.iter().filter(|track| track.role() == Role::Capacity) {
        let latest = track.points[track.points.len() - 1].1;
        capacities
            .entry((track.owner, words(&track.series.name).concat()))
            .or_default()
            .push((track.series, latest));
    }
    for track in tracks {
        let limit = match &track.meaning.limit {
            None => None,
            Some(Limit::Fixed(limit)) => Some(*limit),
            Some(Limit::Metric(name)) => {
                let common = |other: &MetricSeries| {
                    other
                        .labels
                        .iter()
                        .filter(|(key, value)| track.series.labels.get(*key) == Some(value))
                        .count()
                };
                let alike = capacities.get(&(track.owner, words(name).concat())).into_iter().flatten();
                alike.max_by_key(|(other, _)| common(other)).map(|(_, limit)| *limit)
            }
        };
        track.limit = limit.filter(|limit| *limit > 0.0);
    }
}

/// A series that begins late has no past to be compared with. A new instance takes that of the one it joined or
/// replaced. Counts, and the use made by a new program, were zero before they began.
fn fill_history(tracks: &mut [Track]) {
    let start = |track: &Track| track.points[0].0;
    let mut eldest: HashMap<_, TrackId> = HashMap::default();
    let mut clocks: HashMap<Option<EntityId>, TrackId> = HashMap::default();
    let keys: Vec<_> = (tracks.iter())
        .map(|track| {
            let attributes =
                track.series.labels.iter().filter(|(name, _)| name.starts_with(field::ATTRIBUTE));
            (track.owner, track.kind(), attributes.collect::<BTreeSet<_>>())
        })
        .collect();
    for (id, track) in tracks.iter().enumerate() {
        let elder = eldest.entry(&keys[id]).or_insert(id);
        *elder = if start(track) < start(&tracks[*elder]) { id } else { *elder };
        for owner in [Some(track.owner), None] {
            let clock = clocks.entry(owner).or_insert(id);
            *clock = if track.points.len() > tracks[*clock].points.len() { id } else { *clock };
        }
    }
    for id in 0..tracks.len() {
        let track = &tracks[id];
        let before = |other: TrackId| {
            tracks[other].points.iter().copied().take_while(|(time, _)| *time < start(track))
        };
        let zeros = |owner| before(clocks[&owner]).map(|(time, _)| (time, 0.0)).collect::<Vec<_>>();
        let is_new_program = before(clocks[&Some(track.owner)]).nth(1).is_none();
        let past = match track.role() {
            _ if eldest[&keys[id]] != id => before(eldest[&keys[id]]).collect(),
            Role::Errors | Role::Restarts => zeros(Some(track.owner)),
            Role::Used if is_new_program && track.series.statistic == Statistic::Rate => zeros(None),
            _ => continue,
        };
        // A series that starts one step late only missed a sample.
        if past.len() > 1 {
            tracks[id].points.splice(..0, past);
        }
    }
}
