//! Who was hurt since the onset: requests, and users, tenants and money where spans carry them.

use std::sync::Arc;

use futures::future::{OptionFuture, join_all};
use inquest_analysis::{NodeId, Work, conventions::Meaning, detect::Sign, stats::mode};
use inquest_catalog::Concern;
use inquest_core::{Claim, Condition, Evidence, Impact, Measure, Period, Query, Role, Signal, Test, field};

use super::{Case, symptom::filter_for};
use crate::{
    sentence::{Sentence, say, total},
    vitals::{totals, vitals},
};

pub async fn impact(case: &Case<'_>) -> Option<(Impact, Claim)> {
    let requests = &case.telemetry.requests;
    // A background call with no parent is a root too, but no one's request.
    let is_request =
        |id: &NodeId| requests.nodes[*id].span.parent == 0 && requests.nodes[*id].work == Work::Entry;
    let entries = &case.diagnosis.entries;
    let mut roots: Vec<NodeId> = entries.iter().copied().filter(is_request).collect();
    if roots.len() < entries.len() / 2 {
        roots = requests.traces.iter().map(|trace| trace.nodes.start).filter(is_request).collect();
    }
    // The backend's totals count no refused request as failed.
    let is_countable = case.telemetry.is_about_requests() && case.telemetry.concern != Concern::ClientErrors;
    let symptom =
        case.diagnosis.symptom.as_ref().filter(|symptom| is_countable && symptom.site().is_some())?;
    let compared: Vec<NodeId> = symptom.sampled.as_ref()?.votes.iter().map(|vote| vote.node).collect();
    let entered = filter_for(case, if roots.is_empty() { entries } else { &roots }, false);
    let slow_ms =
        if let Sign::Latency { growth, .. } = &symptom.sign { Some(growth.threshold.round()) } else { None };
    let harm = slow_ms.map_or(Condition::is(field::ERROR, true), |ms| {
        Condition::new(field::DURATION_MS, Test::AtLeast(ms))
    });
    let ask = |filter: &[Condition], measure| {
        let filter = [filter, std::slice::from_ref(&harm)].concat();
        case.session.ask(Period::After, Query::Aggregate(totals(Signal::Spans, filter, vec![measure])))
    };
    // The threshold suits only the operation whose requests it was found in.
    let slowed = filter_for(case, &compared, true);
    let harmed_nodes = || symptom.hits().flat_map(|id| requests.request(id).nodes.clone());
    let is_harmed =
        |id: &NodeId| slow_ms.map_or(requests.nodes[*id].failed, |ms| requests.nodes[*id].ms >= ms);
    let behind = [Meaning::User, Meaning::Tenant, Meaning::Money].map(|meaning| {
        let carriers = carriers(case, harmed_nodes().filter(is_harmed), meaning);
        OptionFuture::from(carriers.map(|(key, filter)| {
            ask(&filter, if meaning == Meaning::Money { Measure::Sum(key) } else { Measure::Distinct(key) })
        }))
    });
    let (all, slow, behind) = futures::join!(
        case.session.ask(Period::After, Query::Aggregate(vitals(&entered))),
        OptionFuture::from(slow_ms.map(|_| ask(&slowed, Measure::Count))),
        join_all(behind),
    );

    let mut parts = Vec::new();
    let mut take = |evidence: Option<&Arc<Evidence>>, column: Option<&str>, pattern: &'static str| {
        let table = evidence?.table()?;
        let column = column.unwrap_or(&table.columns.first()?.name);
        parts.push(Sentence::new(pattern, &[&total(evidence?, column)?]));
        table.number(0, column)
    };
    let count = |value: Option<f64>| value.map(|value| value as u64);
    let impact = Impact {
        requests: count(take(Some(&all), Some("count"), "{} requests were observed")),
        failed_requests: count(take(Some(&all), Some("errors"), "{} failed")),
        slow_requests: count(take(slow.as_ref(), None, "{} were slow")),
        users: count(take(behind[0].as_ref(), None, "{} users were hit")),
        tenants: count(take(behind[1].as_ref(), None, "{} tenants were hit")),
        money: take(behind[2].as_ref(), None, "the value at stake was {}"),
    };
    (!parts.is_empty())
        .then(|| (impact, say!("since the onset, {}.", Sentence::join("{}, {}", parts)).claim(Role::Impact)))
}

/// The field with this meaning, and a filter for the one span of each request that carries it.
fn carriers(
    case: &Case,
    nodes: impl Iterator<Item = NodeId>,
    wanted: Meaning,
) -> Option<(String, Vec<Condition>)> {
    let requests = &case.telemetry.requests;
    let mut outermost: Vec<(NodeId, &str)> = nodes
        .filter_map(|id| {
            requests
                .attributes(id, &requests.nodes[id].span.attributes)
                .find(|(meaning, ..)| *meaning == wanted)
                .map(|(_, key, _)| (id, key))
        })
        .collect();
    outermost.dedup_by_key(|(id, _)| requests.nodes[*id].trace);
    let place = |(id, key): &(NodeId, &'_ str)| (requests.nodes[*id].service, key.to_string());
    let places: Vec<_> = outermost.iter().map(place).collect();
    let commonest = mode(&places)?;
    let alike: Vec<NodeId> =
        outermost.iter().filter(|carrier| place(carrier) == *commonest).map(|(id, _)| *id).collect();
    Some((commonest.1.clone(), filter_for(case, &alike, false)))
}
