//! Conditions. Text is tested once a segment, in its dictionary, and records only look the verdict up.

use foldhash::HashSet;
use inquest_core::{Cell, Condition, Test};
use regex::Regex;

use super::{
    BadQuery, Scan,
    field::{Field, Fixed, by_resource},
};
use crate::{
    dictionary::{KeyId, TermId},
    segment::{Record, Segment},
    time::nanos,
    value::Value,
};

pub struct Filter<'q> {
    conditions: Vec<(Field<'q>, Matcher)>,
}

impl<'q> Filter<'q> {
    pub fn new(scan: Scan<'_>, conditions: &'q [Condition]) -> Result<Self, BadQuery> {
        let compile = |condition: &'q Condition| {
            let find = if condition.test.allows_absent() { Field::parse } else { Field::known };
            Ok((find(scan, &condition.field)?, Matcher::new(&condition.test)?))
        };
        Ok(Self { conditions: conditions.iter().map(compile).collect::<Result<_, _>>()? })
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field<'q>> {
        self.conditions.iter().map(|(field, _)| field)
    }

    pub fn bind<'a>(&self, segment: &'a Segment) -> Bound<'a, '_> {
        let resources = vec![true; segment.resources.len()];
        let mut bound = Bound { segment, resources, fixed: Vec::new(), terms: Vec::new() };
        for (field, matcher) in &self.conditions {
            match field {
                Field::Fixed(fixed) => bound.fixed.push((*fixed, matcher)),
                Field::Term(key) if key.is_of_resource() => {
                    for (passes, value) in bound.resources.iter_mut().zip(by_resource(segment, key)) {
                        *passes &= matcher.holds(value);
                    }
                }
                Field::Term(key) => {
                    let dictionary = &segment.dictionary;
                    let key = dictionary.key_id(key);
                    let verdict = |(term, its): (TermId, &KeyId)| {
                        (Some(*its) == key).then(|| matcher.holds(dictionary.value(term)))
                    };
                    bound.terms.push(TermTest {
                        verdicts: (0..).zip(dictionary.term_keys()).map(verdict).collect(),
                        when_absent: matcher.holds(Value::Null),
                        needs_all: matches!(matcher, Matcher::NoneOf(_)),
                    });
                }
            }
        }
        bound
    }
}

/// A filter over one segment.
pub struct Bound<'a, 'f> {
    segment: &'a Segment,
    resources: Vec<bool>,
    fixed: Vec<(Fixed, &'f Matcher)>,
    terms: Vec<TermTest>,
}

impl Bound<'_, '_> {
    #[inline]
    pub fn passes(&self, record: &Record) -> bool {
        self.fixed.iter().all(|(field, matcher)| matcher.holds(field.get(record)))
            && self.passes_terms(record.resource, record.terms.of(&self.segment.terms))
    }

    #[inline]
    pub fn passes_terms(&self, resource: u32, terms: &[TermId]) -> bool {
        self.resources[resource as usize] && self.terms.iter().all(|test| test.passes(terms))
    }
}

struct TermTest {
    /// By term. Those of other keys have none.
    verdicts: Vec<Option<bool>>,
    when_absent: bool,
    /// A span's events may give a key several values: one must match, or none may.
    needs_all: bool,
}

impl TermTest {
    fn passes(&self, terms: &[TermId]) -> bool {
        let verdicts = terms.iter().filter_map(|term| self.verdicts[*term as usize]);
        verdicts.reduce(|a, b| if self.needs_all { a && b } else { a || b }).unwrap_or(self.when_absent)
    }
}

enum Matcher {
    OneOf(Spellings),
    NoneOf(Spellings),
    AtLeast(f64),
    Below(f64),
    /// In lowercase.
    Contains(String),
    Matches(Regex),
}

impl Matcher {
    fn new(test: &Test) -> Result<Self, BadQuery> {
        Ok(match test {
            Test::Is(cell) => Self::OneOf(Spellings::of([cell])),
            Test::IsNot(cell) => Self::NoneOf(Spellings::of([cell])),
            Test::IsOrAbsent(cell) => Self::OneOf(Spellings::of([cell, &Cell::Null])),
            Test::In(cells) => Self::OneOf(Spellings::of(cells)),
            Test::AtLeast(bound) => Self::AtLeast(*bound),
            Test::Below(bound) => Self::Below(*bound),
            Test::Contains(text) => Self::Contains(text.to_lowercase()),
            Test::Matches(pattern) => Self::Matches(
                Regex::new(&format!("^(?:{pattern})$")).map_err(|error| BadQuery(error.to_string()))?,
            ),
            Test::Exists => Self::NoneOf(Spellings::of([&Cell::Null])),
        })
    }

    #[inline]
    fn holds(&self, value: Value<'_>) -> bool {
        match self {
            Self::OneOf(spellings) => spellings.contains(value),
            Self::NoneOf(spellings) => !spellings.contains(value),
            Self::AtLeast(bound) => value.number().is_some_and(|number| number >= *bound),
            Self::Below(bound) => value.number().is_some_and(|number| number < *bound),
            Self::Contains(text) => value != Value::Null && value.text().to_lowercase().contains(text),
            Self::Matches(pattern) => value != Value::Null && pattern.is_match(&value.text()),
        }
    }
}

/// Every value that the wanted cells could stand for: 500 finds "500", and hex finds an id.
#[derive(Default)]
struct Spellings {
    texts: HashSet<String>,
    others: HashSet<Value<'static>>,
}

impl Spellings {
    fn of<'c>(cells: impl IntoIterator<Item = &'c Cell>) -> Self {
        let mut spellings = Self::default();
        for cell in cells {
            if *cell == Cell::Null {
                spellings.others.insert(Value::Null);
                continue;
            }
            let text = cell.to_string();
            let others = [
                text.parse().ok().map(Value::Bool),
                // An id too long for a double must not find its neighbours.
                Value::Text(&text).number().filter(|number| number.to_string() == text).map(Value::Number),
                text.parse().ok().map(|time| Value::Time(nanos(time))),
                const_hex::FromHex::from_hex(&text).ok().map(Value::TraceId),
                const_hex::FromHex::from_hex(&text).ok().map(|id| Value::SpanId(u64::from_be_bytes(id))),
            ];
            spellings.others.extend(others.into_iter().flatten());
            spellings.texts.insert(text);
        }
        spellings
    }

    fn contains(&self, value: Value<'_>) -> bool {
        let others: &HashSet<Value<'_>> = &self.others;
        if let Value::Text(text) = value { self.texts.contains(text) } else { others.contains(&value) }
    }
}
