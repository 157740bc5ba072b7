//! The `metrics` query: chooses the series, and merges those that the answer cannot tell apart.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use foldhash::{HashMap, HashSet};
use inquest_core::{Data, IDENTITY_KEYS, MetricSeries, MetricsQuery, Statistic, field};

use super::{
    Answer, BadQuery, Filter, Scan, check_limit,
    field::Field,
    step_nanos,
    steps::{self, Reading, Stepper},
    unknown, writers,
};
use crate::{
    dictionary::{Key, Part, TermId},
    segment::{Segment, Series},
    time::{Extent, SECOND},
    value::stable_hash,
};

/// How far before the range a counter's previous sample is looked for.
const LOOKBACK: i64 = 11 * 60 * SECOND;
const MAX_POINTS: usize = 10_000_000;

/// The stored series behind one set of labels.
struct Group<'a> {
    segment: &'a Segment,
    /// Any of them. It gives the labels.
    example: &'a Series,
    members: Vec<&'a Series>,
}

/// Each name's groups, by the fingerprint of their labels: an order that favours no service.
type Groups<'a> = BTreeMap<Cow<'a, str>, BTreeMap<u64, Group<'a>>>;

pub fn answer(scan: Scan<'_>, query: &MetricsQuery) -> Answer {
    check_limit("limit", query.limit)?;
    let step = step_nanos(query.step_seconds)?;
    let labels = Labels::new(scan, query)?;
    let mut groups = groups(scan, query, &labels)?;
    check_names(scan, query, &groups)?;
    let cut = share(&mut groups, query.limit);

    let history = Scan { extent: scan.extent.widened(LOOKBACK, 0), ..scan };
    let mut readings = readings(history, &groups);
    let first_seen = scan.all_segments().map(|segment| segment.extent(scan.signal).start).min().unwrap_or(0);
    let stepper = Stepper { extent: scan.extent, step, watched_since: history.extent.start.max(first_seen) };
    let (mut answer, mut points) = (Vec::new(), 0);
    for (name, group) in
        groups.iter().flat_map(|(name, groups)| groups.values().map(move |group| (name, group)))
    {
        let mut members = Vec::new();
        for &&Series { instrument, fingerprint, .. } in &group.members {
            let writers = writers::split(instrument, readings.remove(&fingerprint).unwrap_or_default());
            members.extend(writers.into_iter().map(|readings| stepper.steps(instrument, readings)));
        }
        let unit =
            group.segment.dictionary.part(group.example.terms.of(&group.segment.terms), Part::Unit).text();
        let labels = labels.of(group);
        for &statistic in group.statistics() {
            let series = MetricSeries {
                name: name.to_string(),
                unit: unit.to_string(),
                statistic,
                labels: labels.clone(),
                points: steps::merge(&members, statistic, step),
            };
            points += series.points.len();
            answer.extend((!series.points.is_empty()).then_some(series));
        }
        if points > MAX_POINTS {
            return Err(BadQuery(format!(
                "this makes over {MAX_POINTS} points; raise `step_seconds` or lower `limit`"
            )));
        }
    }
    answer.sort_by(|a, b| {
        (&a.name, &a.labels, &a.unit, a.statistic).cmp(&(&b.name, &b.labels, &b.unit, b.statistic))
    });
    Ok((Data::Metrics(answer), cut))
}

/// A segment's series that have a point in range.
pub fn live_series(segment: &Segment, extent: Extent) -> impl Iterator<Item = &Series> {
    let mut live = vec![false; segment.series.len()];
    for point in &segment.points {
        live[point.series as usize] |= extent.contains(point.time);
    }
    segment.series.iter().zip(live).filter_map(|(series, live)| live.then_some(series))
}

fn groups<'a>(scan: Scan<'a>, query: &MetricsQuery, labels: &Labels<'_>) -> Result<Groups<'a>, BadQuery> {
    let filter = Filter::new(scan, &query.filter)?;
    let names: HashSet<_> = query.names.iter().map(String::as_str).collect();
    let (mut groups, mut seen) = (Groups::new(), HashSet::default());
    for segment in scan.segments() {
        let filter = filter.bind(segment);
        for series in live_series(segment, scan.extent).filter(|series| seen.insert(series.fingerprint)) {
            let (dictionary, terms) = (&segment.dictionary, series.terms.of(&segment.terms));
            let name = dictionary.part(terms, Part::Name).text();
            if (names.is_empty() || names.contains(&*name)) && filter.passes_terms(series.resource, terms) {
                let group = Group { segment, example: series, members: Vec::new() };
                let shown = dictionary.fingerprint(labels.terms(segment, series));
                let id = stable_hash((shown, dictionary.part(terms, Part::Unit), group.statistics()));
                groups.entry(name).or_default().entry(id).or_insert(group).members.push(series);
            }
        }
    }
    // Sums of doubles depend on their order.
    for group in groups.values_mut().flat_map(BTreeMap::values_mut) {
        group.members.sort_unstable_by_key(|series| series.fingerprint);
    }
    Ok(groups)
}

/// A name that never existed is a mistake, not an absence.
fn check_names(scan: Scan<'_>, query: &MetricsQuery, found: &Groups<'_>) -> Result<(), BadQuery> {
    if query.names.iter().all(|name| found.contains_key(name.as_str())) {
        return Ok(());
    }
    let mut known = BTreeSet::new();
    for dictionary in scan.all_segments().map(|segment| &segment.dictionary) {
        let key = dictionary.key_id(&Key::new(scan.signal, Part::Name, ""));
        let names = (0..).zip(dictionary.term_keys()).filter(|(_, its)| Some(**its) == key);
        known.extend(names.map(|(term, _)| dictionary.value(term).text()));
    }
    match query.names.iter().find(|name| !known.is_empty() && !known.contains(name.as_str())) {
        Some(name) => Err(unknown("metric", name, known.into_iter().map(Cow::into_owned))),
        None => Ok(()),
    }
}

/// Gives each name an equal share of `limit`, and what one does not need to the others. Says what was cut.
fn share(groups: &mut Groups<'_>, limit: usize) -> Option<String> {
    let need =
        |groups: &BTreeMap<u64, Group<'_>>| groups.values().map(|group| group.statistics().len()).sum();
    let mut names: Vec<(usize, _)> = groups.values_mut().map(|groups| (need(groups), groups)).collect();
    let total: usize = names.iter().map(|(need, _)| need).sum();
    names.sort_by_key(|(need, _)| *need);
    let mut left = limit;
    for (waiting, (_, groups)) in (1..=names.len()).rev().zip(names) {
        let floor = left - left.div_ceil(waiting);
        groups.retain(|_, group| {
            let rest = left.checked_sub(group.statistics().len()).filter(|rest| *rest >= floor);
            left = rest.unwrap_or(left);
            rest.is_some()
        });
    }
    (total > limit).then(|| format!("{} of {total} series", limit - left))
}

/// The points of every chosen series, by its fingerprint.
fn readings<'a>(scan: Scan<'a>, groups: &Groups<'_>) -> HashMap<u64, Vec<Reading<'a>>> {
    let chosen: Vec<_> =
        groups.values().flat_map(BTreeMap::values).flat_map(|group| &group.members).collect();
    let slots: HashMap<_, _> = chosen.iter().map(|series| series.fingerprint).zip(0_usize..).collect();
    let mut readings = vec![Vec::new(); chosen.len()];
    for segment in scan.segments() {
        let slots: Vec<_> =
            segment.series.iter().map(|series| slots.get(&series.fingerprint).copied()).collect();
        for point in segment.points.iter().filter(|point| scan.extent.contains(point.time)) {
            if let Some(slot) = slots[point.series as usize] {
                readings[slot].push(Reading { segment, point });
            }
        }
    }
    chosen.iter().map(|series| series.fingerprint).zip(readings).collect()
}

impl Group<'_> {
    fn statistics(&self) -> &'static [Statistic] {
        steps::statistics(self.example.instrument)
    }
}

/// Which attributes label a series in the answer.
struct Labels<'q> {
    group_by: Option<Vec<Key<'q>>>,
}

impl<'q> Labels<'q> {
    fn new(scan: Scan<'_>, query: &'q MetricsQuery) -> Result<Self, BadQuery> {
        let Some(names) = &query.group_by else { return Ok(Self { group_by: None }) };
        let mut keys = Vec::new();
        for name in names {
            // Which of these a system has cannot be known beforehand, and they are no typing mistakes.
            let is_identity =
                name.strip_prefix(field::RESOURCE).is_some_and(|key| IDENTITY_KEYS.contains(&key));
            if let Field::Term(key) =
                if is_identity { Field::parse(scan, name) } else { Field::single(scan, name) }?
            {
                keys.push(key);
            }
        }
        Ok(Self { group_by: Some(keys) })
    }

    fn terms(&self, segment: &Segment, series: &Series) -> impl Iterator<Item = TermId> {
        let all = segment.resource_terms(series.resource).iter().chain(series.terms.of(&segment.terms));
        all.copied().filter(|term| {
            let key = segment.dictionary.key(*term);
            match &self.group_by {
                Some(keys) => keys.iter().any(|wanted| wanted == key),
                None if key.part == Part::Resource => IDENTITY_KEYS.contains(&&*key.name),
                None => matches!(key.part, Part::Service | Part::Attribute),
            }
        })
    }

    fn of(&self, group: &Group<'_>) -> BTreeMap<String, String> {
        let dictionary = &group.segment.dictionary;
        let label = |term| Some((dictionary.key(term).field()?, dictionary.value(term).text().into_owned()));
        self.terms(group.segment, group.example).filter_map(label).collect()
    }
}
