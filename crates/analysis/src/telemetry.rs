//! Everything that was observed, in the form that the detectors read. Times are seconds from the alert.

use std::borrow::Cow;

use inquest_catalog::{Catalog, Concern, Labels, Meaning, Role};
use inquest_core::{Entity, EntityKind, MetricSeries, Sample, Statistic, Subject, TimeRange};
use jiff::Timestamp;

use crate::{
    conventions::Business,
    detect::{Change, Line, WARNING},
    exception::Exception,
    graph::{EntityId, Graph},
    onset::Onset,
    requests::{NodeId, Reading, Requests, SampleKind},
    rule::Measure,
    tracks::{self, Track, TrackId, mentioned},
};

/// OTLP's severity number for ERROR.
const ERROR: u8 = 17;
/// Exporters batch, so data younger than this may still be on its way.
pub const USUAL_LAG_SECONDS: f64 = 30.0;

/// One sampled log record.
#[derive(Debug, Clone, Copy)]
pub struct Logged<'a> {
    pub time: Timestamp,
    pub service: &'a str,
    pub severity: u8,
    pub body: &'a str,
    pub exception: Exception<'a>,
}

impl<'a> Logged<'a> {
    /// The body, and the exception that it was logged with.
    pub fn text(&self) -> Cow<'a, str> {
        let is_said = self.exception.is_empty()
            || !self.exception.message.is_empty() && self.body.contains(self.exception.message);
        if is_said { self.body.into() } else { format!("{}: {}", self.body, self.exception).into() }
    }

    pub fn is_error(&self) -> bool {
        self.severity >= ERROR
    }
}

/// What the backends gave.
pub struct Observed<'a> {
    pub subject: &'a Subject,
    pub concern: Concern,
    /// The alert's time, or the window's end if that is earlier.
    pub alert: Timestamp,
    pub window: TimeRange,
    /// When the trouble had begun by, as far as cheap series tell.
    pub troubled_by: Timestamp,
    pub samples: Vec<(SampleKind, &'a Sample)>,
    pub series: Vec<&'a MetricSeries>,
    /// The same series before the window.
    pub earlier_series: Vec<&'a MetricSeries>,
    pub lines: Vec<Logged<'a>>,
    /// What the alert's rule watches, and the same as a series.
    pub measure: Option<(&'a Measure, &'a MetricSeries)>,
    pub recorded_changes: &'a [inquest_core::Change],
}

/// What the alert is about, as the telemetry knows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// The alert names nothing.
    System,
    Entity(EntityId),
    /// The alert names something that no telemetry does.
    Unseen,
}

pub struct Telemetry<'a> {
    pub catalog: &'a Catalog,
    pub graph: Graph,
    pub target: Target,
    pub concern: Concern,
    pub alert: Timestamp,
    pub requests: Requests<'a>,
    pub tracks: Vec<Track<'a>>,
    /// The rule's own measure, which is the last of the tracks.
    pub measure: Option<(TrackId, &'a Measure)>,
    pub lines: Vec<Line<'a>>,
    /// The time that `lines` were sampled from.
    pub logged: (f64, f64),
    pub recorded_changes: Vec<Change>,
    /// The start of the window.
    pub earliest: f64,
    pub troubled_by: f64,
    /// The incident was live at some moment from this one to the alert.
    pub live_at: f64,
    /// Data from after this moment may still be on its way.
    pub settled: f64,
}

impl<'a> Telemetry<'a> {
    pub fn new(observed: Observed<'a>, catalog: &'a Catalog, business: &Business) -> Self {
        let Observed { subject, concern, alert, window, .. } = observed;
        let seconds = |time: Timestamp| time.duration_since(alert).as_secs_f64();
        let mut graph = Graph::default();
        let requests =
            Requests::new(&observed.samples, Reading { alert, business, catalog, concern }, &mut graph);
        let mut tracks =
            tracks::tracks(&observed.series, &observed.earlier_series, alert, catalog, &mut graph);
        let mut lines: Vec<Line> = (observed.lines.iter().filter(|record| !record.service.is_empty()))
            .map(|&record| Line {
                time: seconds(record.time),
                source: graph.add(&Entity::service(record.service)),
                record,
            })
            .collect();
        lines.sort_by(|a, b| a.time.total_cmp(&b.time).then(a.record.body.cmp(b.record.body)));
        lines.dedup_by(|a, b| (a.time, a.record.body) == (b.time, b.record.body));

        let target = target(subject, observed.measure.is_some(), &mut graph);
        let measure = observed.measure.and_then(|(measure, series)| {
            let owner =
                target.id().unwrap_or_else(|| graph.add(&Entity::new(EntityKind::Namespace, "the system")));
            let meaning = measure_meaning(measure, concern, graph.kind(owner), catalog);
            let points =
                Some(tracks::relative(series.points.iter(), alert)).filter(|points| !points.is_empty())?;
            tracks.push(Track { series, owner, meaning, caller: None, host: None, points, limit: None });
            Some((tracks.len() - 1, measure))
        });
        let recorded_changes = observed.recorded_changes.iter().filter_map(|change| {
            let entity = graph
                .find(&Entity::service(&change.service))
                .or_else(|| mentioned(&change.detail, &graph))?;
            let onset = Onset::between(seconds(change.at), seconds(change.at));
            Some(Change { entity, kind: change.kind, key: None, value: change.detail.clone(), onset })
        });
        Self {
            recorded_changes: recorded_changes.collect(),
            logged: logged(&lines, &requests),
            earliest: seconds(window.start),
            troubled_by: seconds(observed.troubled_by),
            // A rule that looks back judges data that ended some time before it fired.
            live_at: subject.lookback.map_or(0.0, |lookback| -lookback.as_secs_f64() / 3.0),
            settled: seconds(window.end) - USUAL_LAG_SECONDS,
            catalog,
            graph,
            target,
            concern,
            alert,
            requests,
            tracks,
            measure,
            lines,
        }
    }

    /// The spans of the requests that began by `until`, in the samples that `wanted` picks.
    pub fn nodes(&self, until: Option<f64>, wanted: impl Fn(SampleKind) -> bool) -> Vec<NodeId> {
        let traces = self.requests.traces.iter().filter(|trace| wanted(trace.sampled));
        let traces = traces.filter(|trace| until.is_none_or(|until| trace.start <= until));
        traces.flat_map(|trace| trace.nodes.clone()).collect()
    }

    /// Every track but the rule's own measure.
    pub fn series(&self) -> impl Iterator<Item = (TrackId, &Track<'a>)> {
        self.tracks.iter().enumerate().take(self.measure.map_or(usize::MAX, |(id, _)| id))
    }

    /// Whether the alert is about this entity, or about everything.
    pub fn concerns(&self, entity: EntityId) -> bool {
        self.target == Target::System || self.target == Target::Entity(entity)
    }
}

impl Target {
    pub fn id(self) -> Option<EntityId> {
        if let Self::Entity(id) = self { Some(id) } else { None }
    }
}

fn target(subject: &Subject, is_measured: bool, graph: &mut Graph) -> Target {
    let mut named = subject.entities.clone();
    named.retain(|entity| entity.kind != EntityKind::Namespace);
    if named.is_empty() {
        named.extend(subject.service.as_ref().map(Entity::service));
    }
    let Some(first) = named.first() else {
        return mentioned(&subject.title, graph).map_or(Target::System, Target::Entity);
    };
    // The host that something runs on is no stand-in for it.
    let own_names = named
        .iter()
        .filter(|entity| *entity == first || !matches!(entity.kind, EntityKind::Host | EntityKind::Zone));
    // Alerts and telemetry often spell a service differently: `shop/cart`, or `Cart API`.
    let spelled = || mentioned(first.as_service()?, graph);
    match own_names.filter_map(|entity| graph.find(entity)).next().or_else(spelled) {
        Some(known) if graph.find(first).is_none() && !(is_measured && first.as_service().is_none()) => {
            Target::Entity(known)
        }
        None if !is_measured => Target::Unseen,
        _ => graph.add_all(&named).map_or(Target::Unseen, Target::Entity),
    }
}

/// A rule on requests measures what its concern says. Any other measures what its main series does.
fn measure_meaning(measure: &Measure, concern: Concern, owner: EntityKind, catalog: &Catalog) -> Meaning {
    let main = measure.series.first().map(|(name, labels)| {
        let labels = Labels::of_fields(labels.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        catalog.metric(name).meaning(&labels, Statistic::Value, owner)
    });
    let main = main.unwrap_or_default();
    let role = match (concern, main.role) {
        (Concern::Errors | Concern::ClientErrors | Concern::ErrorLogs, role) if role != Role::Up => {
            Role::Errors
        }
        (Concern::Latency, _) => Role::Latency,
        (Concern::Traffic, _) => Role::Load,
        (Concern::Backlog, _) => Role::Backlog,
        (Concern::Restarts, _) => Role::Restarts,
        (Concern::Expiry, _) => Role::Expires,
        (Concern::Overdue, _) => Role::LastSuccess,
        (Concern::Resource, Role::Unknown | Role::Ignored | Role::Capacity) => Role::Used,
        (_, Role::Ignored | Role::Capacity) => Role::Unknown,
        (_, role) => role,
    };
    Meaning { role, of: main.of, ..Meaning::default() }
}

/// Where only trouble is logged, the logs begin with the incident, and the spans tell how long it was quiet.
fn logged(lines: &[Line], requests: &Requests) -> (f64, f64) {
    let (first, last) =
        (lines.first().map_or(0.0, |line| line.time), lines.last().map_or(0.0, |line| line.time));
    let quiet_since =
        requests.traces.first().filter(|_| lines.iter().all(|line| line.record.severity >= WARNING));
    let first = quiet_since.map_or(first, |trace| trace.start.min(first));
    (first, requests.traces.last().map_or(last, |trace| trace.start.max(last)))
}
