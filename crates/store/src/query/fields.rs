//! The `fields` query: what exists in the range.

use std::collections::BTreeMap;

use foldhash::HashSet;
use inquest_core::{Cell, Column, Data, Signal, Table, Unit};

use super::{Answer, Scan, field::built_in, metrics::live_series};
use crate::{
    dictionary::{KeyId, Part, TermId},
    segment::Instrument,
    value::Value,
};

/// Only keys that have ids in them get this far.
const MAX_ROWS: usize = 20_000;

pub fn answer(scan: Scan<'_>) -> Answer {
    let mut table = if scan.signal == Signal::Metrics { metrics(scan) } else { fields(scan) };
    let cut =
        (table.rows.len() > MAX_ROWS).then(|| format!("the first {MAX_ROWS} of {} names", table.rows.len()));
    table.rows.truncate(MAX_ROWS);
    Ok((Data::Table(table), cut))
}

fn fields(scan: Scan<'_>) -> Table {
    let (mut attributes, mut any) = (BTreeMap::new(), false);
    for segment in scan.segments() {
        let dictionary = &segment.dictionary;
        let mut used = vec![false; dictionary.term_keys().len()];
        let mut resources = vec![false; segment.resources.len()];
        let mut mark = |terms: &[TermId]| terms.iter().for_each(|term| used[*term as usize] = true);
        for record in segment.records(scan.signal).iter().filter(|record| scan.extent.contains(record.time)) {
            any = true;
            mark(record.terms.of(&segment.terms));
            if !std::mem::replace(&mut resources[record.resource as usize], true) {
                mark(segment.resource_terms(record.resource));
            }
        }

        let mut seen = HashSet::<(KeyId, &str)>::default();
        for (term, key) in (0..).zip(dictionary.term_keys()).filter(|(term, _)| used[*term as usize]) {
            let kind = match dictionary.value(term) {
                Value::Number(_) => "number",
                Value::Bool(_) => "bool",
                _ => "text",
            };
            if seen.insert((*key, kind))
                && dictionary.key(term).part != Part::Service
                && let Some(field) = dictionary.key(term).field()
            {
                let known = attributes.entry(field).or_insert(kind);
                *known = if *known == kind { kind } else { "text" };
            }
        }
    }

    let built_in =
        built_in(scan.signal).iter().filter(|_| any).map(|&(field, kind)| (field.to_owned(), kind));
    Table {
        columns: vec![Column::label("field"), Column::label("type")],
        rows: built_in.chain(attributes).map(|(field, kind)| vec![field.into(), kind.into()]).collect(),
    }
}

fn metrics(scan: Scan<'_>) -> Table {
    let (mut counts, mut seen) = (BTreeMap::<_, usize>::new(), HashSet::default());
    for segment in scan.segments() {
        for series in live_series(segment, scan.extent).filter(|series| seen.insert(series.fingerprint)) {
            let part = |part| segment.dictionary.part(series.terms.of(&segment.terms), part).text();
            let kind = match series.instrument {
                Instrument::Gauge => "gauge",
                Instrument::Counter(_) => "counter",
                Instrument::Histogram(_) | Instrument::Summary => "histogram",
            };
            *counts.entry((part(Part::Name), kind, part(Part::Unit))).or_default() += 1;
        }
    }
    let labels = ["metric", "type", "unit"].map(Column::label);
    Table {
        columns: labels.into_iter().chain([Column::new("series", Unit::Count)]).collect(),
        rows: (counts.into_iter())
            .map(|((name, kind, unit), count)| {
                vec![Cell::from(&*name), kind.into(), Cell::from(&*unit), count.into()]
            })
            .collect(),
    }
}
