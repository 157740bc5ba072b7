//! The answer to `aggregate` or `series`, from groups that a backend gave in pieces and in any order.

use std::collections::BTreeMap;

use inquest_core::{AggregateQuery, Cell, Column, Data, Observation, Table, Test, field};
use jiff::Timestamp;
use regex::Regex;

/// The measures by the start of their bucket. An aggregate has one bucket, with no time.
pub type Buckets = BTreeMap<Option<Timestamp>, Vec<Cell>>;

pub struct Group {
    /// One cell for each `group_by` field.
    pub key: Vec<Cell>,
    pub buckets: Buckets,
}

impl Group {
    fn size(&self) -> f64 {
        self.buckets.values().filter_map(|measures| measures.first()?.number()).sum()
    }
}

pub fn observe(
    query: &AggregateQuery,
    is_series: bool,
    mut groups: Vec<Group>,
    cut: Option<String>,
) -> Observation {
    groups.retain(|group| !group.buckets.is_empty());
    groups.sort_by_cached_key(|group| group.key.iter().map(Cell::to_string).collect::<Vec<_>>());
    groups.sort_by(|a, b| b.size().total_cmp(&a.size()));
    let too_many =
        (groups.len() > query.limit).then(|| format!("the largest {} groups; there are more", query.limit));
    groups.truncate(query.limit);

    let mut rows = Vec::new();
    for Group { key, buckets } in groups {
        for (time, measures) in buckets {
            rows.push((
                time,
                time.map(Cell::from).into_iter().chain(key.iter().cloned()).chain(measures).collect(),
            ));
        }
    }
    rows.sort_by_key(|(time, _)| *time);
    let columns =
        is_series.then(|| Column::of_field(field::TIME)).into_iter().chain(query.columns()).collect();
    let table = Table { columns, rows: rows.into_iter().map(|(_, row)| row).collect() };
    Observation::of(Data::Table(table), too_many.or(cut))
}

/// Whether a value that is present passes a test.
pub fn holds(test: &Test, value: &Cell) -> bool {
    let same = |cell: &Cell| cell.to_string() == value.to_string();
    match test {
        Test::Is(cell) | Test::IsOrAbsent(cell) => same(cell),
        Test::IsNot(cell) => !same(cell),
        Test::In(cells) => cells.iter().any(same),
        Test::AtLeast(bound) => value.number().is_some_and(|number| number >= *bound),
        Test::Below(bound) => value.number().is_some_and(|number| number < *bound),
        Test::Contains(text) => value.to_string().to_lowercase().contains(&text.to_lowercase()),
        Test::Matches(pattern) => {
            Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|pattern| pattern.is_match(&value.to_string()))
        }
        Test::Exists => true,
    }
}
