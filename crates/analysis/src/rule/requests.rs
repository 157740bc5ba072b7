//! Rules that watch requests. Where their metrics are not stored, spans can measure the same thing.

use promql_parser::{
    label::{MatchOp, Matcher},
    parser::{Expr, VectorSelector, token},
};

use super::{
    Rule,
    condition::{comparison, conditions},
    syntax,
};

/// A metric with one of these words in its name is about requests.
const REQUEST_WORDS: &[&str] =
    &["http", "rpc", "grpc", "request", "requests", "calls", "span", "spanmetrics", "slo", "sli"];
/// Unless it also has one of these: Kubernetes' resource requests and own API, probes, sizes, queues and calls made.
const OTHER_WORDS: &[&str] = &[
    "kube",
    "kubelet",
    "apiserver",
    "etcd",
    "prometheus",
    "probe",
    "resource",
    "size",
    "bytes",
    "active",
    "flight",
    "inflight",
    "pending",
    "connections",
    "client",
];
const TIME_WORDS: &[&str] = &["duration", "latency", "seconds", "milliseconds"];
const ERROR_WORDS: &[&str] = &["error", "errors", "failed", "failures", "5xx", "burnrate", "burn"];
/// A label with one of these in its name holds a request's outcome.
const OUTCOME_LABELS: &[&str] = &["status", "code", "error", "outcome", "result"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestMeasure {
    Errors,
    /// HTTP's 4xx.
    ClientErrors,
    Latency,
    Traffic,
}

impl Rule {
    pub fn on_requests(&self) -> Option<RequestMeasure> {
        let condition = conditions(&self.expr)[0];
        let selectors = syntax::selectors(condition);
        let names: Vec<&str> = selectors.iter().copied().filter_map(syntax::metric_name).collect();
        let is_about_requests = |name: &&str| has_word(name, REQUEST_WORDS) && !has_word(name, OTHER_WORDS);
        if self.watches_absence() || !names.first().is_some_and(is_about_requests) {
            return None;
        }

        let matchers: Vec<&Matcher> = selectors.iter().copied().flat_map(syntax::label_matchers).collect();
        // Sloth records every objective as an error ratio. Only the objective's name says that it is about time.
        let is_latency_objective = matchers
            .iter()
            .any(|matcher| matcher.name.contains("slo") && has_word(&matcher.value, TIME_WORDS));
        let counts_only = |name: &&str| has_word(name, &["count", "total"]);
        if is_latency_objective || names.iter().any(|name| has_word(name, TIME_WORDS) && !counts_only(name)) {
            return Some(RequestMeasure::Latency);
        }
        if names.iter().any(|name| has_word(name, ERROR_WORDS)) {
            return Some(RequestMeasure::Errors);
        }
        Some(outcome(selectors[0], is_ratio(condition)).unwrap_or(RequestMeasure::Traffic))
    }
}

/// What the selector's matchers on outcomes pick out. Successes alone are traffic, and their share is about errors.
fn outcome(selector: &VectorSelector, is_ratio: bool) -> Option<RequestMeasure> {
    let matcher = syntax::label_matchers(selector)
        .find(|matcher| OUTCOME_LABELS.iter().any(|word| matcher.name.contains(word)))?;
    let takes =
        |codes: std::ops::Range<u16>| codes.into_iter().any(|code| matcher.is_match(&code.to_string()));
    let takes_successes = match matcher.op {
        MatchOp::NotEqual | MatchOp::NotRe(_) => !takes(500..600) && takes(200..300),
        _ => {
            takes(200..300) || ["OK", "2xx", "success", "SUCCESS"].iter().any(|value| matcher.is_match(value))
        }
    };
    if takes_successes {
        return is_ratio.then_some(RequestMeasure::Errors);
    }
    let only_client =
        (takes(400..500) || matcher.is_match("4xx")) && !takes(500..600) && !matcher.is_match("5xx");
    Some(if only_client { RequestMeasure::ClientErrors } else { RequestMeasure::Errors })
}

fn is_ratio(condition: &Expr) -> bool {
    let watched = comparison(condition).map_or(condition, |binary| &binary.lhs);
    syntax::nodes(watched)
        .iter()
        .any(|node| matches!(node, Expr::Binary(binary) if binary.op.id() == token::T_DIV))
}

/// A word counts with digits after it too, as in Pyrra's `burnrate5m`.
fn has_word(name: &str, words: &[&str]) -> bool {
    let is_listed = |part: &str| {
        words.iter().any(|word| {
            part.strip_prefix(word)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(|first: char| first.is_ascii_digit()))
        })
    };
    name.split(|character: char| !character.is_ascii_alphanumeric()).any(is_listed)
}
