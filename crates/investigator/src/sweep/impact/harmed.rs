//! The users, tenants and money behind the harmed requests.
//!
//! The span that names a user may be neither slow nor failed, and a backend cannot join it to the one that is. So the
//! sample shows which filter picks the harmed requests, and the backend counts. Where none does, the sample is counted.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use inquest_analysis::{
    NodeId, Share, Work,
    conventions::Meaning,
    detect::{Finding, Sign},
};
use inquest_core::{
    AggregateQuery, Cell, Condition, Evidence, HarmQuery, Measure, Period, Query, Signal, Table, field,
};

use crate::{
    request_gauge::slower_than,
    sweep::{Case, symptom::filter_for},
    vitals::totals,
};

/// A filter stands for the harmed requests where it agrees with the sample this often.
const AGREEMENT: f64 = 0.9;
const MAX_CURRENCIES: usize = 30;

#[derive(Clone, Copy)]
pub enum Harm {
    Failed,
    /// From this many milliseconds on.
    Slow(f64),
}

impl Harm {
    pub fn of(symptom: &Finding) -> Self {
        if let Sign::Latency { growth, .. } = &symptom.sign {
            Self::Slow(growth.threshold.round())
        } else {
            Self::Failed
        }
    }

    fn shows_in(self, case: &Case, id: NodeId) -> bool {
        let node = &case.telemetry.requests.nodes[id];
        match self {
            Self::Failed => node.failed,
            Self::Slow(ms) => node.ms >= ms,
        }
    }

    fn condition(self) -> Condition {
        match self {
            Self::Failed => Condition::is(field::ERROR, true),
            Self::Slow(ms) => slower_than(ms),
        }
    }
}

pub struct Harmed<'c> {
    case: &'c Case<'c>,
    harm: Harm,
    /// For each sampled trace since the onset, whether its request was harmed.
    verdicts: BTreeMap<usize, bool>,
    /// How many were harmed by the backend's count.
    total: f64,
}

/// The sampled spans of one service that have one field.
struct Carriers<'c> {
    key: &'c str,
    spans: Vec<NodeId>,
    /// The first of them in each harmed request.
    in_harmed: Vec<NodeId>,
}

impl<'c> Harmed<'c> {
    /// `entries` are the spans by which a request is judged.
    pub fn among(case: &'c Case<'c>, entries: &[NodeId], harm: Harm, total: f64) -> Self {
        let (requests, after) = (&case.telemetry.requests, case.session.window().range(Period::After));
        let mut verdicts = BTreeMap::new();
        for &id in entries.iter().filter(|id| after.contains(case.time(requests.nodes[**id].start))) {
            *verdicts.entry(requests.nodes[id].trace).or_default() |= harm.shows_in(case, id);
        }
        Self { case, harm, verdicts, total }
    }

    pub async fn count(&self, meaning: Meaning) -> Option<(HarmQuery, Arc<Evidence>)> {
        let carriers = self.carriers(meaning)?;
        let measure = if meaning == Meaning::Money { Measure::Sum } else { Measure::Distinct };
        let mut query = totals(Signal::Spans, Vec::new(), vec![measure(carriers.key.to_owned())]);
        if let Some(currency) =
            currency_field(self.case, &carriers.spans).filter(|_| meaning == Meaning::Money)
        {
            (query.group_by, query.limit) = (vec![currency], MAX_CURRENCIES);
        }
        let covers = |harmed: f64| carriers.in_harmed.len() as f64 >= AGREEMENT * harmed;
        // Spans that show no harm themselves will do where nearly all of their requests were harmed.
        let tests_harm =
            [true, false].into_iter().find(|tests_harm| self.agrees(&carriers, *tests_harm, meaning));
        let Some(tests_harm) = tests_harm else {
            let evidence = self.in_sample(&carriers, &query);
            let query = evidence.query.clone();
            return Some((
                HarmQuery { query, is_repeatable: false, is_complete: covers(self.total) },
                evidence,
            ));
        };
        query.filter =
            filter_for(self.case, &carriers.spans, matches!(self.harm, Harm::Slow(_)) || !tests_harm);
        query.filter.extend(tests_harm.then(|| self.harm.condition()));
        let evidence = self.case.session.ask(Period::After, Query::Aggregate(query)).await;
        let is_complete = covers(self.verdicts.values().filter(|is_harmed| **is_harmed).count() as f64);
        Some((HarmQuery { query: evidence.query.clone(), is_repeatable: tests_harm, is_complete }, evidence))
    }

    /// Those nearest the entry, unless others are in clearly more of the harmed requests.
    fn carriers(&self, wanted: Meaning) -> Option<Carriers<'c>> {
        let requests = &self.case.telemetry.requests;
        let mut groups: BTreeMap<_, Vec<NodeId>> = BTreeMap::new();
        for id in self.verdicts.keys().flat_map(|trace| requests.traces[*trace].nodes.clone()) {
            let node = &requests.nodes[id];
            if let Some((_, key, _)) =
                requests.attributes(id, &node.span.attributes).find(|field| field.0 == wanted)
            {
                groups.entry((key, node.service, node.work == Work::Entry)).or_default().push(id);
            }
        }
        let carriers = groups.into_iter().map(|((key, ..), spans)| {
            let mut in_harmed = spans.clone();
            in_harmed.retain(|id| self.verdicts[&requests.nodes[*id].trace]);
            in_harmed.dedup_by_key(|id| requests.nodes[*id].trace);
            Carriers { key, spans, in_harmed }
        });
        let mut carriers: Vec<_> = carriers.filter(|carriers| !carriers.in_harmed.is_empty()).collect();
        carriers.sort_by_key(|carriers| requests.ancestors(carriers.spans[0]).count());
        let most = carriers.iter().map(|carriers| carriers.in_harmed.len()).max()?;
        carriers.into_iter().find(|carriers| carriers.in_harmed.len() as f64 >= AGREEMENT * most as f64)
    }

    /// Whether a filter for these spans picks nearly all of the harmed requests that have one, and few others.
    fn agrees(&self, carriers: &Carriers, tests_harm: bool, meaning: Meaning) -> bool {
        let picked = carriers.spans.iter().filter(|id| !tests_harm || self.harm.shows_in(self.case, **id));
        let traces: Vec<usize> = picked.map(|id| self.case.telemetry.requests.nodes[*id].trace).collect();
        let distinct = BTreeSet::from_iter(&traces);
        let harmed = Share::of(distinct.iter().map(|trace| self.verdicts[trace]));
        // A sum over two spans of one request would count its amount twice.
        let repeats = meaning == Meaning::Money && (distinct.len() as f64) < AGREEMENT * traces.len() as f64;
        harmed.rate() >= AGREEMENT
            && harmed.hits as f64 >= AGREEMENT * carriers.in_harmed.len() as f64
            && !repeats
    }

    /// What the query would answer about the sample's harmed requests alone.
    fn in_sample(&self, carriers: &Carriers, query: &AggregateQuery) -> Arc<Evidence> {
        let requests = &self.case.telemetry.requests;
        let value = |id: NodeId, key: &str| {
            requests
                .attributes(id, &requests.nodes[id].span.attributes)
                .find(|field| field.1 == key)
                .map(|field| field.2)
        };
        let mut groups: BTreeMap<Option<String>, Vec<&Cell>> = BTreeMap::new();
        for &id in &carriers.in_harmed {
            let group = query.group_by.first().and_then(|key| value(id, key)).map(Cell::to_string);
            groups.entry(group).or_default().extend(value(id, carriers.key));
        }
        let row = |(group, values): (Option<String>, Vec<&Cell>)| {
            let figure = match query.measures[0] {
                Measure::Sum(_) => values.iter().filter_map(|value| value.number()).sum(),
                _ => BTreeSet::from_iter(values.iter().map(ToString::to_string)).len() as f64,
            };
            let group = query.group_by.first().map(|_| group.map_or(Cell::Null, Cell::from));
            group.into_iter().chain([figure.into()]).collect()
        };
        let table = Table { columns: query.columns(), rows: groups.into_iter().map(row).collect() };
        let what = format!("{} of the harmed requests in the sample", query.measures[0].column().name);
        self.case.session.derive(&what, &self.case.gathered.sources(Signal::Spans), Period::After, table)
    }
}

/// No convention names it, so any field of these spans whose name ends like one is taken.
fn currency_field(case: &Case, spans: &[NodeId]) -> Option<String> {
    let requests = &case.telemetry.requests;
    let fields = spans.iter().flat_map(|id| requests.attributes(*id, &requests.nodes[*id].span.attributes));
    let is_currency = |field: &&str| {
        let letters = field.to_lowercase().replace(['_', '.'], "");
        letters.ends_with("currency") || letters.ends_with("currencycode")
    };
    fields.map(|(_, field, _)| field).find(is_currency).map(str::to_owned)
}
