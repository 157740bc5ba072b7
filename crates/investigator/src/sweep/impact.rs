//! Who was hurt since the onset: requests, and users, tenants and money where spans carry them.
//!
//! A backend cannot join spans, so the sample shows which filter picks the harmed requests, and the backend counts.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::OptionFuture;
use inquest_analysis::{
    NodeId, Share, Work,
    conventions::Meaning,
    detect::{Finding, Sign},
};
use inquest_catalog::Concern;
use inquest_core::{
    AggregateQuery, Claim, Condition, HarmQuery, Impact, ImpactQueries, Measure, Period, Query, Signal, field,
};

use super::{Case, symptom::filter_for};
use crate::{
    impact::Answers,
    request_gauge::slower_than,
    vitals::{span_count, totals, vitals},
};

/// A filter stands for the harmed requests where it agrees with the sample this often.
const AGREEMENT: f64 = 0.9;
const MAX_CURRENCIES: usize = 30;

pub async fn impact(case: &Case<'_>) -> Option<(Impact, Claim)> {
    let queries = queries(case)?;
    let ask = |query| case.session.ask(Period::After, Query::Aggregate(query));
    let ask_about = |harm: &Option<HarmQuery>| OptionFuture::from(harm.clone().map(|harm| ask(harm.query)));
    // The symptom asks the same questions, and so gives the same totals.
    let (requests, slow_requests, users, tenants, money) = futures::join!(
        ask(vitals(&queries.requests)),
        OptionFuture::from(queries.slow_requests.clone().map(|filter| ask(span_count(filter)))),
        ask_about(&queries.users),
        ask_about(&queries.tenants),
        ask_about(&queries.money),
    );
    Answers { requests, slow_requests, users, tenants, money }.state(queries)
}

fn queries(case: &Case) -> Option<ImpactQueries> {
    // The backend's totals count no refused request as failed.
    let is_countable = case.telemetry.is_about_requests() && case.telemetry.concern != Concern::ClientErrors;
    let symptom =
        case.diagnosis.symptom.as_ref().filter(|symptom| is_countable && symptom.site().is_some())?;
    let compared: Vec<NodeId> = symptom.sampled.as_ref()?.votes.iter().map(|vote| vote.node).collect();
    let harm = Harm::of(symptom);
    let slow_requests = match harm {
        // The threshold suits only the operation whose requests it was found in.
        Harm::Slow(ms) => Some([filter_for(case, &compared, true), vec![slower_than(ms)]].concat()),
        Harm::Failed => None,
    };
    let verdicts = verdicts(case, harm, &compared);
    let [users, tenants, money] = [Meaning::User, Meaning::Tenant, Meaning::Money]
        .map(|meaning| harm_query(case, &verdicts, harm, meaning));
    Some(ImpactQueries {
        requests: filter_for(case, &roots(case), false),
        slow_requests,
        users,
        tenants,
        money,
    })
}

/// The spans by which requests enter the system.
fn roots(case: &Case) -> Vec<NodeId> {
    let (requests, entries) = (&case.telemetry.requests, &case.diagnosis.entries);
    // A background call with no parent is a root too, but no one's request.
    let is_request =
        |id: &NodeId| requests.nodes[*id].span.parent == 0 && requests.nodes[*id].work == Work::Entry;
    let mut roots: Vec<NodeId> = entries.iter().copied().filter(is_request).collect();
    if roots.len() < entries.len() / 2 {
        roots = requests.traces.iter().map(|trace| trace.nodes.start).filter(is_request).collect();
    }
    if roots.is_empty() { entries.clone() } else { roots }
}

#[derive(Clone, Copy)]
enum Harm {
    Failed,
    /// From this many milliseconds on.
    Slow(f64),
}

impl Harm {
    fn of(symptom: &Finding) -> Self {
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

/// For each sampled trace since the onset, whether its request was harmed.
fn verdicts(case: &Case, harm: Harm, compared: &[NodeId]) -> BTreeMap<usize, bool> {
    let (requests, after) = (&case.telemetry.requests, case.session.window().range(Period::After));
    let entries = match harm {
        Harm::Failed => &case.diagnosis.entries,
        Harm::Slow(_) => compared,
    };
    let mut verdicts = BTreeMap::new();
    for &id in entries.iter().filter(|id| after.contains(case.time(requests.nodes[**id].start))) {
        *verdicts.entry(requests.nodes[id].trace).or_default() |= harm.shows_in(case, id);
    }
    verdicts
}

/// Of the filters that count hardly any request that was not harmed, the one that counts most of those that were.
fn harm_query(
    case: &Case,
    verdicts: &BTreeMap<usize, bool>,
    harm: Harm,
    meaning: Meaning,
) -> Option<HarmQuery> {
    let requests = &case.telemetry.requests;
    let mut best: Option<(usize, &str, Vec<NodeId>, bool)> = None;
    for (key, spans) in carriers(case, verdicts, meaning) {
        for tests_harm in [true, false] {
            let picked = spans.iter().filter(|id| !tests_harm || harm.shows_in(case, **id));
            let traces: Vec<usize> = picked.map(|id| requests.nodes[*id].trace).collect();
            let distinct = BTreeSet::from_iter(&traces);
            let harmed = Share::of(distinct.iter().map(|trace| verdicts[trace]));
            // A sum over two spans of one request would count its amount twice.
            let repeats =
                meaning == Meaning::Money && (distinct.len() as f64) < AGREEMENT * traces.len() as f64;
            // An earlier filter is nearer the entry or can be asked again, so a later one must be clearly better.
            let is_better = AGREEMENT * harmed.hits as f64 > best.as_ref().map_or(0, |best| best.0) as f64;
            if is_better && harmed.rate() >= AGREEMENT && !repeats {
                best = Some((harmed.hits, key, spans.clone(), tests_harm));
            }
        }
    }
    let (counted, key, spans, tests_harm) = best?;
    let mut filter = filter_for(case, &spans, matches!(harm, Harm::Slow(_)) || !tests_harm);
    filter.extend(tests_harm.then(|| harm.condition()));
    let query = match meaning {
        Meaning::Money => {
            let sum = totals(Signal::Spans, filter, vec![Measure::Sum(key.to_owned())]);
            match currency_field(case, &spans) {
                Some(currency) => AggregateQuery { group_by: vec![currency], limit: MAX_CURRENCIES, ..sum },
                None => sum,
            }
        }
        _ => totals(Signal::Spans, filter, vec![Measure::Distinct(key.to_owned())]),
    };
    let all_harmed = verdicts.values().filter(|is_harmed| **is_harmed).count();
    Some(HarmQuery { query, tests_harm, is_complete: counted as f64 >= AGREEMENT * all_harmed as f64 })
}

/// The spans that have a field with this meaning, for each field and service. Those nearest the entry come first.
fn carriers<'c>(
    case: &Case<'c>,
    verdicts: &BTreeMap<usize, bool>,
    wanted: Meaning,
) -> Vec<(&'c str, Vec<NodeId>)> {
    let requests = &case.telemetry.requests;
    let mut groups: BTreeMap<_, Vec<NodeId>> = BTreeMap::new();
    for id in verdicts.keys().flat_map(|trace| requests.traces[*trace].nodes.clone()) {
        let node = &requests.nodes[id];
        if let Some((_, key, _)) =
            requests.attributes(id, &node.span.attributes).find(|field| field.0 == wanted)
        {
            groups.entry((key, node.service, node.work == Work::Entry)).or_default().push(id);
        }
    }
    let mut groups: Vec<_> = groups.into_iter().map(|((key, ..), spans)| (key, spans)).collect();
    groups.sort_by_key(|(_, spans)| requests.ancestors(spans[0]).count());
    groups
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
