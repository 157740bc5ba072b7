//! The `search` query.

use foldhash::HashMap;
use inquest_core::{Column, Data, Order, SearchQuery, Signal, Table};

use super::{Answer, BadQuery, Filter, Scan, check_limit, field::Field, keep_first};
use crate::{
    segment::{Record, Segment},
    value::stable_hash,
};

pub fn answer(scan: Scan<'_>, query: &SearchQuery) -> Answer {
    let scan = scan.of_records()?;
    check_limit("limit", query.limit)?;
    if query.fields.is_empty() {
        return Err(BadQuery("`fields` needs at least one field".into()));
    }
    let filter = Filter::new(scan, &query.filter)?;
    let fields: Vec<_> =
        query.fields.iter().map(|name| Field::known(scan, name)).collect::<Result<_, _>>()?;

    let segments: Vec<_> = scan.segments().collect();
    let (mut found, mut matched) = (Vec::new(), 0_usize);
    let mut lottery = Lottery::default();
    for (index, segment) in segments.iter().enumerate() {
        for record in scan.matching(segment, &filter) {
            let time = match query.order {
                Order::Sample => 0,
                Order::Newest => -record.time,
                Order::Oldest => record.time,
            };
            found.push(((time, lottery.ticket(scan.signal, segment, record)), index, record));
            matched += 1;
        }
        keep_first(&mut found, query.limit, |a, b| a.0.cmp(&b.0));
    }
    if query.order == Order::Sample {
        found.sort_by_key(|(_, _, record)| record.time);
    }

    let getters: Vec<Vec<_>> =
        segments.iter().map(|segment| fields.iter().map(|field| field.bind(segment)).collect()).collect();
    let rows = found
        .iter()
        .map(|(_, index, record)| getters[*index].iter().map(|field| field.get(record).cell()).collect());
    let table = Table {
        columns: query.fields.iter().map(|name| Column::of_field(name)).collect(),
        rows: rows.collect(),
    };
    let cut = (matched > query.limit).then(|| format!("{} of {matched} matching records", query.limit));
    Ok((Data::Table(table), cut))
}

/// Gives each record a random-looking number that depends only on what the record says.
#[derive(Default)]
struct Lottery {
    copies: HashMap<u64, u32>,
}

impl Lottery {
    fn ticket(&mut self, signal: Signal, segment: &Segment, record: &Record) -> u64 {
        let ids = stable_hash((record.trace, record.span, record.time));
        if signal == Signal::Spans {
            return ids;
        }
        // Logs may have no ids and a coarse clock. Equal lines must not win or lose together.
        let content = segment.dictionary.fingerprint(record.terms.of(&segment.terms).iter().copied());
        let line = stable_hash((
            ids,
            record.severity,
            content,
            segment.resources[record.resource as usize].fingerprint,
        ));
        let copies = self.copies.entry(line).or_default();
        *copies += 1;
        stable_hash((line, *copies))
    }
}
