//! Makes a rollup from a segment, or from other rollups.

use std::sync::Arc;

use foldhash::HashMap;
use inquest_core::{Signal, SpanKind};

use super::{
    Counts, DurationRange, Rollup, SIGNALS, Step,
    counts::Entry,
    points::{self, Sample},
};
use crate::{
    dictionary::{Key, Part, TermId},
    memory,
    segment::{Record, Run, Segment},
    time::Extents,
};

/// Span names that hold ids would make a group for every span. Past these limits a span is counted without its name.
const MAX_GROUPS_A_RESOURCE: usize = 500;
const MAX_NAME_BYTES: usize = 500;
/// One segment's rollup may take this part of the budget. Its counts and points shrink at coarser steps.
const SLICES: usize = 2;
/// Its names and labels never shrink, so they may take only this part.
const LABEL_SLICES: usize = 16;

impl Rollup {
    /// Leaves out the metrics, and then the rest, if it would take too much of `budget`, which is for all rollups.
    pub fn of(segment: &Segment, budget: usize) -> Self {
        let attempt = |signals: &[Signal]| {
            let mut builder = Builder::new(Step::Minute, budget / LABEL_SLICES);
            builder.add_segment(segment, signals)?;
            Some(builder.finish()).filter(|rollup| signals.is_empty() || rollup.bytes() <= budget / SLICES)
        };
        [&SIGNALS[..], &[Signal::Spans, Signal::Logs], &[]]
            .into_iter()
            .find_map(attempt)
            .expect("nothing always fits")
    }

    /// `step` must be no finer than theirs. Signals that are not in `signals` are dropped.
    pub fn merged(rollups: &[&Self], step: Step, signals: &[Signal]) -> Self {
        let mut builder = Builder::new(step, usize::MAX);
        for rollup in rollups {
            builder.add_rollup(rollup, signals).expect("there is no limit");
        }
        builder.finish()
    }
}

/// What the records of one group share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Group {
    resource: u32,
    name: Option<TermId>,
    kind: SpanKind,
    is_root: bool,
    error: bool,
    severity: u8,
}

/// A segment that is being read, and the new ids of its terms and resources.
struct Source<'a> {
    segment: &'a Segment,
    terms: HashMap<TermId, TermId>,
    resources: Vec<Option<u32>>,
}

impl<'a> Source<'a> {
    fn new(segment: &'a Segment) -> Self {
        Self { segment, terms: HashMap::default(), resources: vec![None; segment.resources.len()] }
    }

    /// Gives the group of each record of one signal, in this segment's ids.
    fn grouping(&self, signal: Signal) -> impl Fn(&Record) -> Group + use<'a> {
        let Segment { dictionary, terms, .. } = self.segment;
        let name =
            dictionary.key_id(&Key::new(Signal::Spans, Part::Name, "")).filter(|_| signal == Signal::Spans);
        move |record| Group {
            resource: record.resource,
            name: name.and_then(|name| {
                record
                    .terms
                    .of(terms)
                    .iter()
                    .copied()
                    .find(|term| dictionary.term_keys()[*term as usize] == name)
            }),
            kind: record.kind,
            is_root: record.parent == 0,
            error: record.error,
            severity: record.severity,
        }
    }
}

/// Its methods give `None` once the segment is over `max_bytes`.
struct Builder<'a> {
    rollup: Rollup,
    segment: Segment,
    max_bytes: usize,
    groups: [HashMap<Group, u32>; 2],
    groups_a_resource: HashMap<u32, usize>,
    entries: [Vec<Entry>; 2],
    sources: Vec<&'a Segment>,
    samples: Vec<Sample>,
}

impl<'a> Builder<'a> {
    fn new(step: Step, max_bytes: usize) -> Self {
        let (mut entries, mut samples) = (<[Vec<_>; 2]>::default(), Vec::new());
        entries.iter_mut().for_each(memory::map);
        memory::map(&mut samples);
        Self {
            rollup: Rollup { step, ..Rollup::default() },
            segment: Segment::default(),
            max_bytes,
            groups: Default::default(),
            groups_a_resource: HashMap::default(),
            entries,
            sources: Vec::new(),
            samples,
        }
    }

    fn add_segment(&mut self, segment: &'a Segment, signals: &[Signal]) -> Option<()> {
        let mut source = Source::new(segment);
        for signal in SIGNALS {
            if !signals.contains(&signal) {
                self.rollup.dropped[signal as usize] = Extents::covering(segment.each_time(signal));
                continue;
            }
            self.rollup.times[signal as usize] = segment.extent(signal);
            if signal == Signal::Metrics {
                self.add_points(&mut source)?;
            }
            let (grouping, mut groups) = (source.grouping(signal), HashMap::default());
            for record in segment.records(signal) {
                let key = grouping(record);
                let group = match groups.get(&key) {
                    Some(group) => *group,
                    None => *groups.entry(key).or_insert(self.group(&mut source, signal, key)?),
                };
                let duration =
                    DurationRange::of_nanos(if signal == Signal::Spans { record.nanos } else { 0 });
                let step = (record.time / self.rollup.step.nanos()) as u32;
                self.entries[signal as usize].push(Entry { step, group, duration, count: 1 });
            }
        }
        Some(())
    }

    fn add_rollup(&mut self, rollup: &'a Rollup, signals: &[Signal]) -> Option<()> {
        let mut source = Source::new(&rollup.segment);
        self.rollup.lacks_names |= rollup.lacks_names;
        for signal in SIGNALS {
            let index = signal as usize;
            self.rollup.dropped[index].add(rollup.dropped[index].iter());
            if !signals.contains(&signal) {
                self.rollup.dropped[index].add(rollup.extents(signal).iter());
                continue;
            }
            self.rollup.times[index] = self.rollup.times[index].union(rollup.times[index]);
            if signal == Signal::Metrics {
                self.rollup.thinned.extend(rollup.thinned.iter().cloned());
                self.add_points(&mut source)?;
                continue;
            }
            let counts = &rollup.counts[index];
            let keys = rollup.segment.records(signal).iter().map(source.grouping(signal));
            let groups = keys.map(|key| self.group(&mut source, signal, key)).collect::<Option<Vec<_>>>()?;
            let steps_a_step = (self.rollup.step.nanos() / rollup.step.nanos()) as u32;
            for cell in &counts.cells {
                let (step, group) = (cell.step / steps_a_step, groups[cell.group as usize]);
                let bins = cell.bins.of(&counts.bins).iter();
                self.entries[index].extend(bins.map(|bin| Entry {
                    step,
                    group,
                    duration: bin.duration(),
                    count: bin.count(),
                }));
            }
        }
        Some(())
    }

    fn add_points(&mut self, source: &mut Source<'a>) -> Option<()> {
        let (segment, mut ids) = (source.segment, Vec::new());
        for series in &segment.series {
            let resource = self.resource(source, series.resource)?;
            let terms = self.terms(source, series.terms.of(&segment.terms))?;
            let (family, attributes) =
                terms.split_first_chunk().expect("a series has a name, a unit and a scope");
            let family = self.segment.family(resource, series.instrument, *family);
            ids.push(self.segment.add_series(&family, attributes));
        }
        let source = self.sources.len() as u32;
        self.sources.push(segment);
        let points = segment.points.iter().zip(0..);
        self.samples.extend(points.map(|(point, row)| Sample {
            series: ids[point.series as usize],
            source,
            row,
        }));
        Some(())
    }

    /// The row of a source's group.
    fn group(&mut self, source: &mut Source<'a>, signal: Signal, its: Group) -> Option<u32> {
        let (resource, dictionary) = (self.resource(source, its.resource)?, &source.segment.dictionary);
        let name = its.name.filter(|name| dictionary.value(*name).text().len() <= MAX_NAME_BYTES);
        let has_room =
            self.groups_a_resource.get(&resource).is_none_or(|count| *count < MAX_GROUPS_A_RESOURCE);
        let name = match name {
            Some(name) if has_room => self.terms(source, &[name])?.pop(),
            Some(name) => self.segment.dictionary.term(dictionary.key(name), dictionary.value(name)),
            None => None,
        };
        let mut group = Group { resource, name, ..its };
        let groups = &mut self.groups[signal as usize];
        if !has_room && !groups.contains_key(&group) {
            group.name = None;
        }
        self.rollup.lacks_names |= its.name.is_some() && group.name.is_none();
        Some(*groups.entry(group).or_insert_with(|| {
            *self.groups_a_resource.entry(resource).or_default() += 1;
            let Segment { terms, spans, logs, .. } = &mut self.segment;
            let (first, rows) = (terms.len(), if signal == Signal::Spans { spans } else { logs });
            terms.extend(group.name);
            let Group { kind, error, severity, is_root, .. } = group;
            let (parent, terms) = (u64::from(!is_root), Run::since(first, terms));
            rows.push(Record { resource, terms, kind, error, severity, parent, ..Record::default() });
            rows.len() as u32 - 1
        }))
    }

    fn resource(&mut self, source: &mut Source<'a>, resource: u32) -> Option<u32> {
        if source.resources[resource as usize].is_none() {
            let terms = self.terms(source, source.segment.resource_terms(resource))?;
            source.resources[resource as usize] = Some(self.segment.add_resource(&terms));
        }
        source.resources[resource as usize]
    }

    fn terms(&mut self, source: &mut Source<'a>, terms: &[TermId]) -> Option<Vec<TermId>> {
        let dictionary = &source.segment.dictionary;
        let copy = |term: &TermId| {
            let intern =
                || self.segment.dictionary.intern(dictionary.key(*term).borrowed(), dictionary.value(*term));
            let copy = *source.terms.entry(*term).or_insert_with(intern);
            (self.segment.bytes() <= self.max_bytes).then_some(copy)
        };
        terms.iter().map(copy).collect()
    }

    fn finish(mut self) -> Rollup {
        let step = self.rollup.step.metric_nanos();
        self.rollup.thinned.extend(points::thin(self.samples, &self.sources, step, &mut self.segment));
        self.segment.commit(&Segment::default().mark());
        self.segment.seal();
        Rollup { segment: Arc::new(self.segment), counts: self.entries.map(Counts::of), ..self.rollup }
    }
}
