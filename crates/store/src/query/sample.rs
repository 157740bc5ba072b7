//! Writes stored records as a sample.

use foldhash::HashMap;
use inquest_core::{Event, Log, Sample, SampleBuilder, Span, Trace};

use super::Scan;
use crate::{
    dictionary::{Part, TermId},
    segment::{Record, Segment},
    value::TraceId,
};

/// A record, after the index of its segment.
pub type Found<'a> = (usize, &'a Record);

/// Translates the segments' codes into the sample's.
pub struct Writer<'a> {
    segments: Vec<&'a Segment>,
    builder: SampleBuilder,
    terms: HashMap<(usize, TermId), u32>,
    resources: HashMap<(usize, u32), u32>,
}

impl<'a> Writer<'a> {
    pub fn new(scan: Scan<'a>) -> Self {
        let segments = scan.segments.iter().map(AsRef::as_ref).collect();
        Self {
            segments,
            builder: SampleBuilder::default(),
            terms: HashMap::default(),
            resources: HashMap::default(),
        }
    }

    pub fn finish(self, traces: Vec<Trace>) -> Sample {
        self.builder.finish(traces)
    }

    pub fn trace(&mut self, id: TraceId, [mut spans, mut logs]: [Vec<Found<'a>>; 2]) -> Trace {
        spans.sort_unstable_by_key(|(_, span)| {
            (span.time, -span.nanos, span.span, span.parent, span.kind as u8)
        });
        logs.sort_by(|a, b| {
            (a.1.time, a.1.span).cmp(&(b.1.time, b.1.span)).then_with(|| self.body(*a).cmp(&self.body(*b)))
        });
        Trace {
            id: const_hex::encode(id),
            spans: spans.into_iter().map(|span| self.span(span)).collect(),
            logs: logs.into_iter().map(|log| self.log(log)).collect(),
            incomplete: false,
        }
    }

    fn span(&mut self, (index, record): Found<'a>) -> Span {
        let Record { span: id, parent, kind, time: start, nanos, error, .. } = *record;
        let resource = self.resource(index, record.resource);
        let mut span = Span { id, parent, resource, kind, start, nanos, error, ..Span::default() };
        let segment = self.segments[index];
        for &term in record.terms.of(&segment.terms) {
            let part = segment.dictionary.key(term).part;
            if part == Part::Link {
                continue;
            }
            let id = self.term(index, term);
            match (part, span.events.last_mut()) {
                (Part::Name, _) => span.name = id,
                (Part::Message, _) => span.message = id,
                (Part::EventName, _) => span.events.push(Event { name: id, attributes: Vec::new() }),
                (Part::Event, Some(event)) => event.attributes.push(id),
                _ => span.attributes.push(id),
            }
        }
        span
    }

    fn log(&mut self, found @ (index, record): Found<'a>) -> Log {
        let (resource, body) = (self.resource(index, record.resource), self.body(found));
        let segment = self.segments[index];
        let kept = record.terms.of(&segment.terms).iter();
        let kept = kept.filter(|term| Log::keeps(&segment.dictionary.key(**term).name));
        Log {
            attributes: kept.map(|term| self.term(index, *term)).collect(),
            span: record.span,
            resource,
            time: record.time,
            severity: record.severity,
            body: self.builder.text(&body),
        }
    }

    fn body(&self, (index, record): Found<'a>) -> std::borrow::Cow<'a, str> {
        let segment = self.segments[index];
        segment.dictionary.part(record.terms.of(&segment.terms), Part::Name).text()
    }

    /// The sample's id for an attribute, or for the text of anything else.
    fn term(&mut self, index: usize, term: TermId) -> u32 {
        let dictionary = &self.segments[index].dictionary;
        *self.terms.entry((index, term)).or_insert_with(|| match dictionary.key(term).field() {
            Some(field) => self.builder.attribute(field, dictionary.value(term).cell()),
            None => self.builder.text(&dictionary.value(term).text()),
        })
    }

    fn resource(&mut self, index: usize, resource: u32) -> u32 {
        if let Some(id) = self.resources.get(&(index, resource)) {
            return *id;
        }
        let segment = self.segments[index];
        let dictionary = &segment.dictionary;
        let mut terms = segment.resource_terms(resource).to_vec();
        let service = dictionary.part(&terms, Part::Service).text();
        terms.retain(|term| {
            dictionary.key(*term).part == Part::Resource && dictionary.key(*term).field().is_some()
        });
        terms.sort_by_key(|term| &dictionary.key(*term).name);
        let attributes = terms.into_iter().map(|term| self.term(index, term)).collect();
        let id = self.builder.resource(&service, attributes);
        self.resources.insert((index, resource), id);
        id
    }
}
