//! The `aggregate` and `series` queries.

use std::{cmp::Ordering, hash::BuildHasher};

use foldhash::{HashMap, HashSet, fast::RandomState};
use hashbrown::HashTable;
use inquest_core::{AggregateQuery, Cell, Column, Data, Measure, Table, field};

use super::{
    Answer, BadQuery, Filter, Scan, check_limit,
    field::{Field, Fixed},
    keep_first, step_nanos,
};
use crate::value::Value;

/// Groups times buckets.
const MAX_ROWS: usize = 500_000;

pub fn answer(scan: Scan<'_>, query: &AggregateQuery, step_seconds: Option<u32>) -> Answer {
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
    for segment in scan.segments() {
        let getters: Vec<_> = by.iter().chain(&inputs).map(|field| field.bind(segment)).collect();
        for record in scan.matching(segment, &filter) {
            for (value, getter) in key.iter_mut().chain(&mut values).zip(&getters) {
                *value = getter.get(record);
            }
            let group = groups.id(&key);
            totals.add(group, &values);
            if let Some(step) = step {
                let next = bucket_rows.len();
                buckets.add(*bucket_rows.entry((record.time / step * step, group)).or_insert(next), &values);
            }
        }
    }

    let mut ranked: Vec<_> = (0..groups.len).map(|group| (totals.row(group)[0].result(), group)).collect();
    keep_first(&mut ranked, query.limit, |a, b| {
        let by_key = || groups.key(a.1).partial_cmp(groups.key(b.1));
        b.0.partial_cmp(&a.0).filter(|order| order.is_ne()).or_else(by_key).unwrap_or(Ordering::Equal)
    });
    let cut =
        (groups.len > query.limit).then(|| format!("the largest {} of {} groups", query.limit, groups.len));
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
        return Err(BadQuery(format!(
            "this makes over {MAX_ROWS} rows; raise `step_seconds` or lower `limit`"
        )));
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

/// One tally for each row and measure.
struct Tallies<'a> {
    blank: Vec<Tally<'a>>,
    cells: Vec<Tally<'a>>,
}

impl<'a> Tallies<'a> {
    fn new(measures: &[Measure]) -> Self {
        Self { blank: measures.iter().map(Tally::new).collect(), cells: Vec::new() }
    }

    fn row(&mut self, row: usize) -> &mut [Tally<'a>] {
        &mut self.cells[row * self.blank.len()..][..self.blank.len()]
    }

    /// A new row must be the next one.
    fn add(&mut self, row: usize, values: &[Value<'a>]) {
        if row * self.blank.len() == self.cells.len() {
            self.cells.extend_from_slice(&self.blank);
        }
        for (tally, value) in self.row(row).iter_mut().zip(values) {
            tally.add(*value);
        }
    }
}

#[derive(Clone)]
enum Tally<'a> {
    Count(u64),
    Errors(u64),
    Distinct(HashSet<Value<'a>>),
    Sum(Option<f64>),
    Avg(f64, u64),
    Max(Option<f64>),
    Quantile(f64, Vec<f64>),
}

impl<'a> Tally<'a> {
    fn new(measure: &Measure) -> Self {
        match measure {
            Measure::Count => Self::Count(0),
            Measure::Errors => Self::Errors(0),
            Measure::Distinct(_) => Self::Distinct(HashSet::default()),
            Measure::Sum(_) => Self::Sum(None),
            Measure::Avg(_) => Self::Avg(0.0, 0),
            Measure::Max(_) => Self::Max(None),
            Measure::P50(_) => Self::Quantile(0.5, Vec::new()),
            Measure::P95(_) => Self::Quantile(0.95, Vec::new()),
            Measure::P99(_) => Self::Quantile(0.99, Vec::new()),
        }
    }

    #[inline]
    fn add(&mut self, value: Value<'a>) {
        match self {
            Self::Count(count) => *count += 1,
            Self::Errors(count) => *count += u64::from(value == Value::Bool(true)),
            Self::Distinct(seen) => seen.extend((value != Value::Null).then_some(value)),
            Self::Sum(sum) => *sum = sum.iter().copied().chain(value.number()).reduce(|a, b| a + b),
            Self::Avg(sum, count) => {
                if let Some(number) = value.number() {
                    (*sum, *count) = (*sum + number, *count + 1);
                }
            }
            Self::Max(max) => *max = max.iter().copied().chain(value.number()).reduce(f64::max),
            Self::Quantile(_, numbers) => numbers.extend(value.number()),
        }
    }

    /// `None` where no record had a number.
    fn result(&mut self) -> Option<f64> {
        let result = match self {
            Self::Count(count) | Self::Errors(count) => Some(*count as f64),
            Self::Distinct(seen) => Some(seen.len() as f64),
            Self::Sum(result) | Self::Max(result) => *result,
            Self::Avg(sum, count) => Some(*sum / *count as f64),
            Self::Quantile(share, numbers) => quantile(numbers, *share),
        };
        result.filter(|number| number.is_finite())
    }
}

/// Interpolates between the two nearest ranks (Hyndman and Fan's seventh definition).
fn quantile(numbers: &mut [f64], share: f64) -> Option<f64> {
    let rank = numbers.len().checked_sub(1)? as f64 * share;
    let (_, &mut low, above) = numbers.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let high = above.iter().copied().reduce(f64::min).unwrap_or(low);
    Some(low + (high - low) * rank.fract())
}
