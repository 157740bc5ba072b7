//! `aggregate` and `series`.
//!
//! SigNoz cannot group by a field that it does not store, and leaves out of a series any group that lacks a
//! key. So such a field splits the query into branches, each with a filter of its own, sent in one request.

use std::collections::BTreeMap;

use inquest_core::{
    AggregateQuery, Cell, Condition, Measure, Observation, Signal, Unit, field,
    severity::{self, LEVELS},
};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    MAX_ROWS, Signoz, check_limit,
    filter::{IN_FILTERS, NANOS_PER_MS, all, failed, text_level},
    reply::{Scalar, TimeSeries},
    schema::{Key, Schema},
    signal_name,
};
use crate::{
    Fault,
    groups::{self, Group},
};

const MAX_BRANCHES: usize = 32;
/// Tells a group with no records from one whose measures are zero.
const COUNT: &str = "count()";

/// Where the value of one `group_by` field comes from, within a branch.
#[derive(Clone)]
enum Part<'a> {
    Grouped(&'a str, Key<'a>),
    Fixed(Cell),
}

#[derive(Clone, Default)]
struct Branch<'a> {
    filters: Vec<String>,
    parts: Vec<Part<'a>>,
}

impl Signoz<'_> {
    pub(super) async fn aggregate(
        self,
        query: &AggregateQuery,
        step: Option<u32>,
    ) -> Result<Observation, Fault> {
        check_limit(query.limit)?;
        if query.signal == Signal::Metrics || query.measures.is_empty() {
            return Err(Fault::bad_query("this needs spans or logs, and a measure"));
        }
        let measured = query.measures.iter().filter_map(Measure::field);
        let fields: Vec<&str> = query.group_by.iter().map(String::as_str).chain(measured).collect();
        let schema = self.schema(query.signal, &query.filter, &fields).await?;
        let filter = schema.filter(&query.filter)?;
        let branches = branches(&schema, &query.group_by, step.is_some())?;
        let mut expressions: Vec<String> =
            query.measures.iter().map(|each| expression(&schema, each)).collect::<Result<_, _>>()?;
        expressions.push(COUNT.to_owned());

        let specs = branches.iter().map(|branch| {
            let keys: Vec<Value> = branch.keys().map(Key::spec).collect();
            json!({
                "signal": signal_name(query.signal),
                "filter": {"expression": all([filter.clone()].into_iter().chain(branch.filters.clone()))},
                "aggregations": expressions.iter().map(|each| json!({"expression": each})).collect::<Vec<_>>(),
                "groupBy": keys,
                "order": [{"key": {"name": expressions[0]}, "direction": "desc"}],
                // A list cut at its limit looks whole, so ask for one more.
                "limit": query.limit.min(MAX_ROWS - 1) + 1,
                "stepInterval": step,
            })
        });
        let (groups, warning): (Vec<Vec<Group>>, _) = if let Some(step) = step {
            let reply = self.run::<TimeSeries>("time_series", specs.collect()).await?;
            if let Some(used) = reply.step.filter(|used| *used != u64::from(step)) {
                return Err(Fault::bad_query(format!(
                    "over this period SigNoz needs a step of at least {used} s"
                )));
            }
            (
                branches.iter().zip(reply.results).map(|(branch, each)| branch.series(query, each)).collect(),
                reply.warning,
            )
        } else {
            let reply = self.run::<Scalar>("scalar", specs.collect()).await?;
            (
                branches.iter().zip(reply.results).map(|(branch, each)| branch.totals(query, each)).collect(),
                reply.warning,
            )
        };
        let at_most = groups
            .iter()
            .any(|each| each.len() >= MAX_ROWS)
            .then(|| format!("SigNoz gives {MAX_ROWS} groups at most"));
        Ok(groups::observe(
            query,
            step.is_some(),
            groups.into_iter().flatten().collect(),
            warning.or(at_most),
        ))
    }
}

fn expression(schema: &Schema, measure: &Measure) -> Result<String, Fault> {
    let (function, of) = match measure {
        Measure::Count => return Ok(COUNT.to_owned()),
        Measure::Errors if schema.signal == Signal::Spans => {
            return Ok(format!("countIf({})", failed()));
        }
        // The argument is read as SQL first, which rules out much of the filter language.
        Measure::Errors => {
            let names = LEVELS.iter().filter(|(number, _)| *number >= severity::ERROR);
            let texts =
                names.flat_map(|(_, names)| *names).map(|name| format!("log.severity_text ILIKE '{name}'"));
            let texts = texts.collect::<Vec<_>>().join(" OR ");
            return Ok(format!(
                "countIf(log.severity_number >= 17 OR (log.severity_number = 0 AND ({texts})))"
            ));
        }
        Measure::Distinct(of) => ("count_distinct", of),
        Measure::Sum(of) => ("sum", of),
        Measure::Avg(of) => ("avg", of),
        Measure::Max(of) => ("max", of),
        Measure::P50(of) => ("p50", of),
        Measure::P95(of) => ("p95", of),
        Measure::P99(of) => ("p99", of),
    };
    if [field::ERROR, field::ROOT].contains(&of.as_str()) {
        return Err(Fault::unsupported(format!("SigNoz cannot measure `{of}`; group by it instead")));
    }
    Ok(format!("{function}({})", schema.key(of)?.written("._")?))
}

fn branches<'a>(schema: &Schema, fields: &'a [String], is_series: bool) -> Result<Vec<Branch<'a>>, Fault> {
    let mut branches = vec![Branch::default()];
    for name in fields {
        let choices = choices(schema, name, is_series)?;
        let extended = branches.iter().flat_map(|branch| {
            choices.iter().map(|(filter, part)| {
                let mut branch = branch.clone();
                branch.filters.push(filter.clone());
                branch.parts.push(part.clone());
                branch
            })
        });
        branches = extended.collect();
        if branches.len() > MAX_BRANCHES {
            return Err(Fault::bad_query("SigNoz cannot group by so many fields at once; use fewer"));
        }
    }
    Ok(branches)
}

/// Filters that between them cover every record once, each with the field's value under it.
fn choices<'a>(schema: &Schema, name: &'a str, is_series: bool) -> Result<Vec<(String, Part<'a>)>, Fault> {
    let key = schema.key(name)?;
    let grouped = Part::Grouped(name, key);
    let fixed = |value: Cell| {
        Ok::<_, Fault>((schema.filter(&[Condition::is(name, value.clone())])?, Part::Fixed(value)))
    };
    Ok(match (name, schema.signal) {
        (field::ERROR | field::ROOT, _) => vec![fixed(true.into())?, fixed(false.into())?],
        (field::SEVERITY, _) => {
            let levels = LEVELS.iter().map(|(number, _)| *number).chain([0]);
            let by_text = levels.map(|number| (text_level(number), Part::Fixed(Cell::Number(number.into()))));
            by_text.chain([("log.severity_number > 0".to_owned(), grouped)]).collect()
        }
        _ if schema.lacks(name) => vec![(String::new(), Part::Fixed(Cell::Null))],
        (field::SERVICE | field::NAME | field::KIND, Signal::Spans) => vec![(String::new(), grouped)],
        _ if is_series => vec![(format!("{} EXISTS", key.written(IN_FILTERS)?), grouped), fixed(Cell::Null)?],
        _ => vec![(String::new(), grouped)],
    })
}

impl<'a> Branch<'a> {
    fn keys(&self) -> impl Iterator<Item = Key<'a>> {
        self.parts.iter().filter_map(|part| if let Part::Grouped(_, key) = part { Some(*key) } else { None })
    }

    fn key(&self, mut grouped: impl FnMut(Key) -> Option<String>) -> Vec<Cell> {
        let cells = self.parts.iter().map(|part| match part {
            Part::Fixed(cell) => cell.clone(),
            Part::Grouped(name, key) => match (*name, grouped(*key).map(|text| key.kind.read(&text))) {
                (field::KIND, Some(Cell::Text(kind))) => kind.to_lowercase().into(),
                (field::DURATION_MS, Some(Cell::Number(nanos))) => (nanos / NANOS_PER_MS).into(),
                (_, cell) => cell.unwrap_or_default(),
            },
        });
        cells.collect()
    }

    fn totals(&self, query: &AggregateQuery, result: Scalar) -> Vec<Group> {
        let groups = result.data.into_iter().filter_map(|row| {
            let mut cells = row.into_iter();
            let key =
                self.key(|_| cells.next().filter(|cell| *cell != Cell::Null).map(|cell| cell.to_string()));
            Some(Group { key, buckets: BTreeMap::from([(None, measures(query, cells.collect())?)]) })
        });
        groups.collect()
    }

    fn series(&self, query: &AggregateQuery, result: TimeSeries) -> Vec<Group> {
        let width = query.measures.len() + 1;
        let mut lines: BTreeMap<_, BTreeMap<i64, Vec<Cell>>> = BTreeMap::new();
        for aggregation in result.aggregations.into_iter().filter(|aggregation| aggregation.index < width) {
            for line in aggregation.series {
                let buckets = lines.entry(line.labels()).or_default();
                for point in line.values {
                    buckets.entry(point.timestamp).or_insert_with(|| vec![Cell::Null; width])
                        [aggregation.index] = point.value;
                }
            }
        }
        let groups = lines.into_iter().map(|(labels, buckets)| {
            let buckets = buckets.into_iter().filter_map(|(millis, cells)| {
                Some((Some(Timestamp::from_millisecond(millis).ok()?), measures(query, cells)?))
            });
            Group { key: self.key(|key| labels.get(key.name).cloned()), buckets: buckets.collect() }
        });
        groups.collect()
    }
}

/// The measures in our units, unless the count that follows them says that there were no records.
fn measures(query: &AggregateQuery, mut cells: Vec<Cell>) -> Option<Vec<Cell>> {
    cells.pop()?.number().filter(|count| *count > 0.0)?;
    let scaled = query.measures.iter().zip(cells).map(|(measure, cell)| {
        let is_duration = measure.column().unit == Unit::Milliseconds;
        cell.number()
            .map_or(Cell::Null, |number| Cell::from(if is_duration { number / NANOS_PER_MS } else { number }))
    });
    Some(scaled.collect())
}
