//! Findings that follow from others lose weight, so that a cause outranks those who only felt it.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use crate::{
    finding::{Finding, Sign, Site},
    metrics::Role,
    requests::{NodeId, Requests},
    rise::Share,
    stats::mode,
    weigh::{PASSED_ON, Scale},
};

/// What is left to a finding that another wholly explains, and to one that something better outranks.
const EXPLAINED: f64 = 0.15;
const OUTRANKED: f64 = 0.4;

pub fn explain(scale: &Scale, findings: &mut [Finding]) {
    by_distance(scale, findings);
    within_requests(scale.requests, findings);
    by_impatience(scale.requests, findings);
    by_spans(&scale.traced, findings);
    along_edges(findings);
    by_saturation(findings);
}

/// One backend holds many systems. Trouble in another is a lead only if it began with the symptom.
fn by_distance(scale: &Scale, findings: &mut [Finding]) {
    let traced = scale.alerting.filter(|service| scale.traced.contains(service));
    let Some(alerting) = traced.and_then(|service| scale.requests.find(service)) else { return };
    let strangers = scale.requests.strangers_to(alerting);
    for finding in findings.iter_mut().filter(|finding| strangers.contains(finding.service.as_str())) {
        finding.weight *=
            if scale.symptom.is_some_and(|felt| finding.coincides(felt)) { OUTRANKED } else { 0.0 };
    }
}

/// In one request, what went wrong first explains the errors and skipped steps that follow from it.
fn within_requests(requests: &Requests, findings: &mut [Finding]) {
    let mut hits: HashMap<usize, Vec<(NodeId, usize)>> = HashMap::default();
    for (index, finding) in findings.iter().enumerate() {
        for id in finding.hits() {
            hits.entry(requests.nodes[id].trace).or_default().push((id, index));
        }
    }
    let first_cause = |effect: &Finding, id: NodeId| {
        let in_request = hits[&requests.nodes[id].trace].iter();
        let causes =
            in_request.filter(|(at, cause)| explains(requests, (&findings[*cause], *at), (effect, id)));
        causes.min_by_key(|(at, _)| (requests.nodes[*at].end, Reverse(*at))).map(|(_, cause)| *cause)
    };
    let mut moves = Vec::new();
    for (index, effect) in findings.iter().enumerate() {
        let causes: Vec<_> = effect.hits().map(|id| first_cause(effect, id)).collect();
        let explained = Share::of(causes.iter().map(Option::is_some)).rate();
        let cause = mode(causes.into_iter().flatten()).filter(|_| explained >= 0.5);
        moves.extend(cause.map(|cause| (index, cause, explained, effect.weight)));
    }
    for (effect, cause, explained, weight) in moves {
        findings[effect].weight *= 1.0 - (1.0 - EXPLAINED) * explained;
        // The effect is further proof of its cause, though it cannot make a doubtful one certain.
        let own = findings[cause].weight;
        findings[cause].weight = (weight * explained).clamp(own, 2.0 * own);
    }
}

/// A finding, and the span of one request that shows it.
type Hit<'f> = (&'f Finding<'f>, NodeId);

fn explains(requests: &Requests, (cause, cause_at): Hit, (effect, effect_at): Hit) -> bool {
    if cause.service == effect.service || cause.strength < 0.5 * effect.strength.min(2.0) {
        return false;
    }
    let is_below = (effect_at..requests.nodes[effect_at].end).contains(&cause_at);
    let is_earlier = requests.nodes[cause_at].end <= effect_at;
    match &effect.sign {
        Sign::Missing { .. } => {
            matches!(cause.sign, Sign::Errors { .. } | Sign::Missing { .. }) && (is_below || is_earlier)
        }
        // A caller that gives up on a slow or failing callee.
        Sign::Errors { site: Site::Call { .. } | Site::Own { .. }, .. } => {
            cause.site().is_some() && is_below && cause.doublings >= 2.0
        }
        _ => false,
    }
}

/// A caller that gives up and tries again, on a callee that answers as well and as fast as ever, is itself at fault.
fn by_impatience(requests: &Requests, findings: &mut [Finding]) {
    let services = |wanted: fn(&Sign) -> bool| -> HashSet<String> {
        let found = findings.iter().filter(|finding| finding.is_clear() && wanted(&finding.sign));
        found.map(|finding| finding.service.clone()).collect()
    };
    let retrying = services(|sign| matches!(sign, Sign::Repeated { after_failure: true, .. }));
    let slowed = services(|sign| matches!(sign, Sign::Latency { .. }));
    for finding in findings {
        let Sign::Errors { site: Site::Call { caller, callee, .. }, .. } = &finding.sign else { continue };
        let served = Share::of(finding.hits().map(|call| requests.children(call).next().is_some()));
        if retrying.contains(caller) && !slowed.contains(callee) && served.rate() > 0.5 {
            finding.weight *= EXPLAINED;
        }
    }
}

/// Spans tell own work from waiting, which metrics and logs cannot. Those count in full only where
/// the spans agree, or found nothing anywhere.
fn by_spans(traced: &HashSet<&str>, findings: &mut [Finding]) {
    let in_spans = || findings.iter().filter(|finding| !finding.votes.is_empty());
    let is_harm = |finding: &&Finding| finding.weight >= 0.5 && !matches!(finding.sign, Sign::Missing { .. });
    let agreed: HashSet<String> = in_spans().filter(is_harm).map(|finding| finding.service.clone()).collect();
    let is_explained = in_spans().any(|finding| finding.is_clear() && finding.weight >= 2.5);
    for finding in findings {
        let (is_traced, is_agreed) =
            (traced.contains(finding.service.as_str()), agreed.contains(&finding.service));
        let is_complaint = matches!(finding.sign, Sign::Log { secret: None, .. });
        finding.weight *= match finding.role() {
            None if is_complaint && is_traced && is_explained && !is_agreed => PASSED_ON,
            None => 1.0,
            Some(role) if role.is_saturation() && is_agreed => 1.0,
            // Spans always record time, but not always failure.
            Some(Role::Latency | Role::Unknown) if is_traced => 0.05,
            Some(Role::Errors | Role::Success) if is_traced => 0.25,
            Some(_) if is_explained => OUTRANKED,
            Some(_) => 1.0,
        };
    }
}

/// A service whose own calls show the same trouble is passing it on.
fn along_edges(findings: &mut [Finding]) {
    let mut by_caller: HashMap<&str, Vec<Finding>> = HashMap::default();
    for call in findings.iter().filter(|call| call.is_clear()) {
        if let Some(caller) = call.caller() {
            by_caller.entry(caller).or_default().push(call.clone());
        }
    }
    for finding in
        findings.iter_mut().filter(|finding| finding.role().is_some_and(|role| !role.is_saturation()))
    {
        let calls = by_caller.get(finding.service.as_str()).into_iter().flatten();
        let alike = calls.filter(|call| call.doublings >= 0.5 * finding.doublings && finding.coincides(call));
        let callees: Vec<&String> = alike.map(|call| &call.service).collect();
        finding.is_passed_on = !callees.is_empty();
        // Where the callee is not named, the trouble may yet be the caller's own network.
        if callees.iter().any(|callee| **callee != finding.service) {
            finding.weight *= PASSED_ON;
        }
    }
}

/// A service that both ran short of a resource and suffered for it outranks those that only suffered.
fn by_saturation(findings: &mut [Finding]) {
    let is_symptom = |finding: &Finding| finding.role().is_some_and(Role::is_symptom);
    let clear = || findings.iter().filter(|finding| finding.is_clear());
    let suffered = |short: &&Finding| {
        clear().any(|felt| felt.service == short.service && is_symptom(felt) && felt.coincides(short))
    };
    let short = clear().filter(|finding| finding.role() == Some(Role::Resource) && finding.weight >= 1.0);
    let saturated: HashSet<String> = short.filter(suffered).map(|short| short.service.clone()).collect();
    if saturated.is_empty() {
        return;
    }
    for finding in
        findings.iter_mut().filter(|finding| is_symptom(finding) && !saturated.contains(&finding.service))
    {
        finding.weight *= OUTRANKED;
    }
}
