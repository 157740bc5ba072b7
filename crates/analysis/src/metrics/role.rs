//! What a metric series measures and whom it is about, from the words in its name and labels.

use std::collections::BTreeSet;

use inquest_core::{MetricSeries, Statistic, field};

use crate::conventions::key;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// Something that can be used up: a cause.
    Resource,
    /// A pool or a queue. It fills when it is the cause, but also when something behind it is slow.
    Backlog,
    Latency,
    Errors,
    /// The share that succeeds, or 1 for up: it is bad when it falls.
    Success,
    /// Requests handled.
    Load,
    /// The share of its usual load that a service no longer handles.
    LostLoad,
    /// A gauge whose name tells nothing. It may rank a suspect, but never name one.
    Unknown,
    /// Moves with any of the above, or describes a machine that many services share.
    Other,
}

impl Role {
    /// Whether it measures something being used up.
    pub fn is_saturation(self) -> bool {
        matches!(self, Self::Resource | Self::Backlog)
    }

    /// Whether it measures what callers feel, and so spreads from a callee to its callers.
    pub fn is_symptom(self) -> bool {
        matches!(self, Self::Latency | Self::Errors | Self::Success)
    }
}

#[rustfmt::skip]
const IGNORED: &[&str] = &[
    "node", "host", "otel", "otlp", "otelcol", "exporter", "scrape", "limit", "limits", "quota", "spec",
    "goal", "free", "available", "idle", "uptime", "start", "created", "timestamp", "allocated",
    "allocations", "alloc", "v8js", "spans", "logs", "loaded",
];
#[rustfmt::skip]
const RESOURCES: &[&str] = &[
    "cpu", "mem", "memory", "rss", "heap", "throttled", "throttling", "oom", "disk", "diskio", "blkio",
    "fs", "filesystem", "io", "restart", "restarts", "saturation", "utilization",
];
#[rustfmt::skip]
const BACKLOGS: &[&str] = &[
    "socket", "sockets", "fd", "fds", "descriptor", "pool", "connection", "connections", "pending", "queue",
    "backlog", "lag",
];
/// Counts that a pool or an allocator keeps, which say nothing of how full it is.
const BOOKKEEPING: &[&str] = &["failures", "faults", "hits", "misses", "closed", "max", "cache"];
const LATENCIES: &[&str] = &["latency", "latencies", "lat", "duration", "delay", "rt", "rtt", "responsetime"];
#[rustfmt::skip]
const ERRORS: &[&str] = &[
    "error", "errors", "err", "fail", "failed", "failure", "failures", "fault", "faults", "5xx", "timeout",
    "timeouts", "exception", "exceptions",
];
const SUCCESSES: &[&str] = &["availability", "success", "up", "healthy"];
const LOADS: &[&str] =
    &["request", "requests", "throughput", "workload", "load", "ops", "qps", "rps", "calls"];
/// Volumes of work, which follow the traffic.
const FOLLOWERS: &[&str] =
    &["bytes", "size", "count", "total", "read", "write", "receive", "transmit", "max", "min", "config"];
const FAILING_CODES: &[&str] = &["error", "unknown", "internal", "unavailable", "deadline"];
/// The labels that name a series' owner, best first.
#[rustfmt::skip]
const OWNERS: &[&str] = &[
    "k8s.deployment.name", "k8s.statefulset.name", "k8s.daemonset.name", "k8s.container.name",
    "container.name", "service", "service_name", "service.name", "container", "container_name", "app",
    "deployment",
];

pub fn role(series: &MetricSeries) -> Role {
    let words = words(&series.name);
    let has = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
    let label_says = |known: &[&str]| {
        series
            .labels
            .iter()
            .any(|(name, value)| name.starts_with(field::ATTRIBUTE) && known.contains(&value.as_str()))
    };
    let is_timing = has(LATENCIES) || words.windows(2).any(|pair| pair == ["response", "time"]);
    let counts_requests = series.statistic == Statistic::Rate
        && (is_timing || has(LOADS))
        && !has(&["bytes", "size", "sum", "bucket"]);
    let is_unused = label_says(&["idle", "free"]);
    let is_in_flight = has(&["active"]) && has(LOADS);
    let is_bookkeeping = has(BOOKKEEPING) || is_timing && series.statistic == Statistic::Rate;
    match () {
        _ if has(IGNORED) || is_unused || is_in_flight || is_about_telemetry(series) => Role::Other,
        _ if (has(BACKLOGS) || has(RESOURCES)) && is_bookkeeping => Role::Other,
        // Connections in use follow the work. It is those who wait for one that show a shortage.
        _ if has(BACKLOGS) && label_says(&["used"]) => Role::Unknown,
        _ if has(BACKLOGS) => Role::Backlog,
        _ if has(RESOURCES) => Role::Resource,
        _ if has(&["gc", "eventloop", "bucket"]) || has(&["network", "packets"]) && !is_timing => Role::Other,
        _ if has(ERRORS) || counts_requests && has_failing_label(series) => Role::Errors,
        _ if has(SUCCESSES) => Role::Success,
        _ if counts_requests => Role::Load,
        _ if is_timing && series.statistic != Statistic::Rate => Role::Latency,
        _ if has(LOADS) && !has(&["bytes", "size"]) => Role::Load,
        _ if series.statistic == Statistic::Value && !has(FOLLOWERS) => Role::Unknown,
        _ => Role::Other,
    }
}

/// Nothing for a metric that is never worth reading; else whether its name tells what it measures.
pub fn is_telling(name: &str) -> Option<bool> {
    let words = words(name);
    let has = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
    let is_telling =
        [RESOURCES, BACKLOGS, LATENCIES, ERRORS, SUCCESSES, LOADS, &["response"]].into_iter().any(has);
    (!has(IGNORED) && (is_telling || !has(FOLLOWERS))).then_some(is_telling)
}

/// Whether it measures the calls a service makes, which says more of its callees than of itself.
pub fn is_outgoing(series: &MetricSeries) -> bool {
    words(&series.name).iter().any(|word| matches!(word.as_str(), "client" | "upstream" | "egress"))
}

pub fn owner(series: &MetricSeries) -> Option<&str> {
    let labelled = |wanted: &str| {
        series
            .labels
            .iter()
            .find(|(name, value)| *name != field::SERVICE && key(name) == wanted && !value.is_empty())
    };
    // An exporter reports on others, whom it names in the series' own labels.
    let reported = ["container", "service", "service_name", "service.name"]
        .into_iter()
        .find_map(labelled)
        .map(|(_, value)| value);
    let own = || series.labels.get(field::SERVICE).filter(|service| !service.is_empty());
    let workload = || OWNERS.iter().find_map(|wanted| labelled(wanted)).map(|(_, value)| value);
    reported.or_else(own).or_else(workload).map(String::as_str)
}

/// The caller and the callee, where the labels say that the series measures calls between two services.
pub fn edge<'a>(series: &'a MetricSeries, services: &BTreeSet<&'a str>) -> Option<(&'a str, &'a str)> {
    let end = |sides: &[&str]| {
        let names_side = |name: &str| {
            name.starts_with(field::ATTRIBUTE)
                && words(key(name)).first().is_some_and(|word| sides.contains(&word.as_str()))
        };
        series
            .labels
            .iter()
            .find(|(name, value)| services.contains(value.as_str()) && names_side(name))
            .map(|(_, value)| value.as_str())
    };
    let caller = end(&["source", "src", "client", "caller", "from"]);
    let callee = end(&["destination", "dest", "dst", "server", "peer", "callee", "target", "upstream", "to"]);
    let callee = callee.or_else(|| called_by_name(series, services));
    let (caller, callee) = (caller.or(owner(series))?, callee.or(owner(series))?);
    (caller != callee).then_some((caller, callee))
}

/// A client's series often names its callee only within an address or a method: `shop.CartService/Get`.
fn called_by_name<'a>(series: &MetricSeries, services: &BTreeSet<&'a str>) -> Option<&'a str> {
    let hints = series.labels.iter().filter(|(name, _)| {
        matches!(key(name), "rpc.service" | "rpc.method" | "server.address" | "net.peer.name")
    });
    let hints: Vec<_> = hints
        .filter(|_| is_outgoing(series))
        .map(|(_, value)| words(value.split('/').next().unwrap_or(value)))
        .collect();
    services
        .iter()
        .copied()
        .filter(|service| hints.iter().any(|hint| mentions(hint, service)))
        .max_by_key(|service| service.len())
}

/// Whether the words of `name` occur in order among `said`.
pub fn mentions(said: &[String], name: &str) -> bool {
    let name = words(name);
    !name.is_empty() && said.windows(name.len()).any(|run| run == name)
}

/// The SDK's own queues name their span or log processor.
fn is_about_telemetry(series: &MetricSeries) -> bool {
    series.labels.keys().any(|name| key(name).starts_with("processor"))
}

fn has_failing_label(series: &MetricSeries) -> bool {
    match series.labels.iter().find(|(name, _)| name.contains("status") || name.ends_with("code")) {
        Some((_, status)) if status.len() == 3 && status.parse::<u16>().is_ok() => status.starts_with('5'),
        status => {
            status.is_some_and(|(_, status)| {
                FAILING_CODES.iter().any(|code| status.to_lowercase().contains(code))
            }) || series.labels.keys().any(|name| key(name) == "error.type")
        }
    }
}

/// The lowercase words of `snake_case`, `dotted.names` and `camelCase` alike.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in name.chars() {
        if character.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(character.to_lowercase());
        previous = character;
    }
    spaced
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}
