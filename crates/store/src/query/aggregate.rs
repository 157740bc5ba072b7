//! The `aggregate` and `series` queries.

use std::{cmp::Ordering, hash::BuildHasher};

use foldhash::{HashMap, fast::RandomState};
use hashbrown::HashTable;
use inquest_core::{AggregateQuery, Cell, Column, Data, Measure, Table, field};

use super::{
    Answer, BadQuery, Filter, Scan, check_limit,
    field::{Field, Fixed, Getter},
    keep_first,
    rollups::{Counted, Reader},
    step_nanos,
    tally::{Tallies, Tally},
};
use crate::{
    segment::{Record, Segment},
    value::Value,
};

/// Groups times buckets.
const MAX_ROWS: usize = 500_000;

pub fn answer<'a>(scan: Scan<'a>, query: &AggregateQuery, step_seconds: Option<u32>) -> Answer {
    let scan = scan.of_records()?;
    check_limit("limit", query.limit)?;
    let step = step_seconds.map(step_nanos).transpose()?;
    let measures = &query.measures;
    if measures.is_empty() {
        return Err(BadQuery("`measures` needs at least one measure, such as \"count\"".into()));
    }
    let filter = Filter::new(scan, &query.filter)?;
    let by: Vec<_> = query.group_by.iter().map(|name| Field::single(scan, name)).collect::<Result<_, _>>()?;
    let input = |measure| {
        Measure::field(measure).map_or(Ok(Field::Fixed(Fixed::Error)), |of| Field::single(scan, of))
    };
    let inputs: Vec<_> = measures.iter().map(input).collect::<Result<_, _>>()?;

    let mut groups = Groups::new(by.len());
    // Over the whole range a series needs only the first measure, which ranks its groups.
    let mut totals = Tallies::new(if step.is_some() { &measures[..1] } else { measures });
    let (mut buckets, mut bucket_rows) = (Tallies::new(measures), HashMap::default());
    let (mut key, mut values) = (vec![Value::Null; by.len()], vec![Value::Null; inputs.len()]);
    let mut add = |getters: &[Getter<'a>], record: &Record, time: i64, counted: Option<&Counted<'_>>| {
        for (value, getter) in key.iter_mut().chain(&mut values).zip(getters) {
            *value = getter.get(record);
        }
        let group = groups.id(&key);
        totals.add(group, &values, counted);
        if let Some(step) = step {
            let next = bucket_rows.len();
            buckets.add(*bucket_rows.entry((time / step * step, group)).or_insert(next), &values, counted);
        }
        bucket_rows.len()
    };
    let getters =
        |segment: &'a Segment| by.iter().chain(&inputs).map(|field| field.bind(segment)).collect::<Vec<_>>();
    for segment in scan.segments() {
        let getters = getters(segment);
        for record in scan.matching(segment, &filter) {
            add(&getters, record, record.time, None);
        }
    }
    let mut reader = Reader::new(&filter, &by, measures, &inputs, step);
    for rollup in scan.rollups() {
        let (getters, mut rows) = (getters(&rollup.segment), 0);
        reader.read(scan, rollup, &filter, |counted| {
            // A few bytes of a rollup can fill many rows, so this cannot wait for the end.
            if rows <= MAX_ROWS {
                rows = add(&getters, counted.group, counted.time, Some(&counted));
            }
        });
        if rows > MAX_ROWS {
            return Err(too_many_rows());
        }
    }

    let mut ranked: Vec<_> = (0..groups.len).map(|group| (totals.row(group)[0].result(), group)).collect();
    keep_first(&mut ranked, query.limit, |a, b| {
        let by_key = || groups.key(a.1).partial_cmp(groups.key(b.1));
        b.0.partial_cmp(&a.0).filter(|order| order.is_ne()).or_else(by_key).unwrap_or(Ordering::Equal)
    });
    let cut =
        (groups.len > query.limit).then(|| format!("the largest {} of {} groups", query.limit, groups.len));
    let cut = reader.cut().or(cut);
    let cells = |group: usize, tallies: &mut [Tally<'_>]| -> Vec<Cell> {
        let measured = tallies.iter_mut().map(|tally| tally.result().map_or(Cell::Null, Cell::from));
        groups.key(group).iter().map(|value| value.cell()).chain(measured).collect()
    };
    let mut table = Table { columns: query.columns(), rows: Vec::new() };
    if step.is_none() {
        table.rows = ranked.iter().map(|&(_, group)| cells(group, totals.row(group))).collect();
        return Ok((Data::Table(table), cut));
    }

    let ranks: HashMap<usize, usize> =
        ranked.iter().enumerate().map(|(rank, &(_, group))| (group, rank)).collect();
    let mut kept: Vec<_> = bucket_rows
        .into_iter()
        .filter_map(|((time, group), row)| Some((time, *ranks.get(&group)?, row)))
        .collect();
    if kept.len() > MAX_ROWS {
        return Err(too_many_rows());
    }
    kept.sort_unstable();
    table.columns.insert(0, Column::of_field(field::TIME));
    for (time, rank, row) in kept {
        let mut row = cells(ranked[rank].1, buckets.row(row));
        row.insert(0, Value::Time(time).cell());
        table.rows.push(row);
    }
    Ok((Data::Table(table), cut))
}

fn too_many_rows() -> BadQuery {
    BadQuery(format!(
        "this makes over {MAX_ROWS} rows; raise `step_seconds`, or narrow the filter or `limit`"
    ))
}

/// Numbers the distinct keys. They lie end to end, since there may be millions.
struct Groups<'a> {
    width: usize,
    len: usize,
    keys: Vec<Value<'a>>,
    index: HashTable<(u64, usize)>,
    hasher: RandomState,
    /// Neighbouring records mostly come from the same service.
    last: usize,
}

impl<'a> Groups<'a> {
    fn new(width: usize) -> Self {
        Self {
            width,
            len: 0,
            keys: Vec::new(),
            index: HashTable::new(),
            hasher: RandomState::default(),
            last: 0,
        }
    }

    fn key(&self, group: usize) -> &[Value<'a>] {
        &self.keys[group * self.width..][..self.width]
    }

    fn id(&mut self, key: &[Value<'a>]) -> usize {
        if self.len > 0 && self.key(self.last) == key {
            return self.last;
        }
        let hash = self.hasher.hash_one(key);
        let found = self.index.find(hash, |&(its, group)| its == hash && self.key(group) == key);
        self.last = found.map_or(self.len, |&(_, group)| group);
        if self.last == self.len {
            self.keys.extend(key);
            self.index.insert_unique(hash, (hash, self.len), |&(hash, _)| hash);
            self.len += 1;
        }
        self.last
    }
}
