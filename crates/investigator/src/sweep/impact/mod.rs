//! Who was hurt since the onset: requests, and users, tenants and money where spans carry them.

mod harmed;

use futures::future::OptionFuture;
use inquest_analysis::{NodeId, Work, conventions::Meaning};
use inquest_catalog::Concern;
use inquest_core::{Claim, Impact, ImpactQueries, Period, Query};

use self::harmed::{Harm, Harmed};
use super::{Case, symptom::filter_for};
use crate::{
    impact::Answers,
    request_gauge::slower_than,
    vitals::{span_count, vitals},
};

pub async fn impact(case: &Case<'_>) -> Option<(Impact, Claim)> {
    // The backend's totals count no refused request as failed.
    let is_countable = case.telemetry.is_about_requests() && case.telemetry.concern != Concern::ClientErrors;
    let symptom =
        case.diagnosis.symptom.as_ref().filter(|symptom| is_countable && symptom.site().is_some())?;
    let compared: Vec<NodeId> = symptom.sampled.as_ref()?.votes.iter().map(|vote| vote.node).collect();
    let harm = Harm::of(symptom);
    let (judged, slow) = match harm {
        // The threshold suits only the operation whose requests it was found in.
        Harm::Slow(ms) => {
            (&compared, Some([filter_for(case, &compared, true), vec![slower_than(ms)]].concat()))
        }
        Harm::Failed => (&case.diagnosis.entries, None),
    };
    let entered = filter_for(case, &roots(case), false);
    // The symptom asks the same questions, and so gives the same totals.
    let ask = |query| case.session.ask(Period::After, Query::Aggregate(query));
    let (requests, slow_requests) = futures::join!(
        ask(vitals(&entered)),
        OptionFuture::from(slow.clone().map(|slow| ask(span_count(slow))))
    );
    let (counted, column) = slow_requests.as_ref().map_or((&requests, "errors"), |slow| (slow, "count"));
    let total = counted.table().and_then(|table| table.number(0, column)).unwrap_or(0.0);

    let harmed = Harmed::among(case, judged, harm, total);
    let (users, tenants, money) = futures::join!(
        harmed.count(Meaning::User),
        harmed.count(Meaning::Tenant),
        harmed.count(Meaning::Money)
    );
    let [users, tenants, money] = [users, tenants, money].map(Option::unzip);
    let queries = ImpactQueries {
        requests: entered,
        slow_requests: slow,
        users: users.0,
        tenants: tenants.0,
        money: money.0,
    };
    Answers { requests, slow_requests, users: users.1, tenants: tenants.1, money: money.1 }.state(queries)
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
