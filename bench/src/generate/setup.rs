//! How a system is observed: which signals exist, and the conventions that they follow.

use super::{names, random::Random};

#[derive(Clone)]
pub struct Setup {
    pub spans: Option<Spans>,
    pub logs: bool,
    pub requests: Option<RequestMetrics>,
    pub containers: Option<ContainerMetrics>,
    /// Exporters for hosts, databases, caches, queues and Kubernetes.
    pub exporters: bool,
    /// With those, process-exporter shows the programs that are no part of the system.
    pub processes: bool,
    /// Request metrics also say who called whom.
    pub edges: bool,
    /// A sidecar measures each service, so its latency includes its network.
    pub sidecars: bool,
    /// Some recording rules keep only latency and traffic.
    pub counts_failures: bool,
    /// Recording rules average over this many seconds, so that one point is much like the last.
    pub window: f64,
    /// Seeds the meaningless names that metrics get, if they do.
    pub anonymous: Option<u64>,
    pub units: bool,
    pub old_conventions: bool,
    pub kubernetes: bool,
    /// Resources name their host and zone.
    pub placement: bool,
    pub versions: bool,
    pub environment: Option<&'static str>,
    pub namespace: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Spans {
    Full,
    /// With no kind, status, attributes or events.
    Bare,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RequestMetrics {
    /// OpenTelemetry's histograms, with a status label.
    Sdk,
    /// A Prometheus client library's counter and histogram.
    Prometheus,
    /// Istio's, from sidecars.
    Mesh,
    /// The Collector's span metrics.
    FromSpans,
    /// A cloud's gauges of quantiles, count and availability, for every kind of component.
    Cloud,
    /// Recording rules' gauges of quantiles, rate and failures, for each instance.
    Recorded,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ContainerMetrics {
    Collector,
    Cadvisor,
    Process,
    /// Recording rules' gauges.
    Recorded,
}

impl Setup {
    pub fn draw(random: &mut Random) -> Self {
        use RequestMetrics::*;
        let (spans, metrics) = random.weighted(&[
            (36.0, (Some(Spans::Full), true)),
            (10.0, (Some(Spans::Full), false)),
            (13.0, (Some(Spans::Bare), true)),
            (3.0, (Some(Spans::Bare), false)),
            (38.0, (None, true)),
        ]);
        let styles: &[_] = match spans {
            Some(Spans::Full) => {
                &[(5.0, Sdk), (1.0, Prometheus), (1.0, Mesh), (1.0, FromSpans), (0.5, Recorded)]
            }
            Some(Spans::Bare) => &[(4.0, Recorded), (1.0, Mesh), (1.0, Prometheus)],
            None => {
                &[(4.0, Cloud), (5.0, Recorded), (1.0, Sdk), (1.5, Prometheus), (1.5, Mesh), (0.5, FromSpans)]
            }
        };
        let requests = (metrics && (spans.is_none() || random.chance(0.85))).then(|| random.weighted(styles));
        let containers = match requests {
            Some(Cloud) => random.chance(0.15).then_some(ContainerMetrics::Recorded),
            Some(Recorded) => random.chance(0.9).then_some(ContainerMetrics::Recorded),
            _ => (metrics && (requests.is_none() || random.chance(0.8))).then(|| {
                random.pick(&[
                    ContainerMetrics::Collector,
                    ContainerMetrics::Cadvisor,
                    ContainerMetrics::Process,
                ])
            }),
        };
        let anonymous = (metrics && random.chance(0.25)).then(|| random.bits());
        let gauges = matches!(requests, Some(Cloud | Recorded));
        let plain = spans == Some(Spans::Bare) || gauges;
        let exporters = metrics && requests != Some(Cloud) && random.chance(if plain { 0.15 } else { 0.65 });
        Self {
            spans,
            logs: random.chance(if spans.is_none() {
                0.12
            } else if metrics {
                0.8
            } else {
                0.4
            }),
            requests,
            containers,
            exporters,
            processes: exporters && random.chance(0.6),
            edges: requests == Some(Mesh) || random.chance(if requests == Some(Cloud) { 0.15 } else { 0.5 }),
            sidecars: requests == Some(Recorded) && random.chance(0.6),
            counts_failures: requests != Some(Recorded) || random.chance(0.8),
            window: if requests == Some(Recorded) { random.pick(&[0.0, 15.0, 30.0, 60.0]) } else { 0.0 },
            anonymous,
            units: random.chance(if gauges { 0.3 } else { 0.9 }),
            old_conventions: random.chance(0.4),
            kubernetes: containers == Some(ContainerMetrics::Cadvisor) || random.chance(0.6),
            placement: requests != Some(Cloud) && random.chance(if plain { 0.2 } else { 0.75 }),
            versions: random.chance(if plain { 0.15 } else { 0.85 }),
            environment: (!plain && random.chance(0.6)).then(|| random.pick(&["production", "prod", "live"])),
            namespace: names::noun(random),
        }
    }

    pub fn has_metrics(&self) -> bool {
        self.requests.is_some() || self.containers.is_some()
    }

    pub fn is_cloud(&self) -> bool {
        self.requests == Some(RequestMetrics::Cloud)
    }

    /// Whether calls to databases, caches and providers are measured under the callee's name.
    pub fn names_dependencies(&self) -> bool {
        let by_clients = self.edges && self.requests == Some(RequestMetrics::Sdk);
        self.spans == Some(Spans::Full) || self.is_cloud() || by_clients
    }

    /// Whether request metrics include the network, and calls that never arrived.
    pub fn measures_from_callers(&self) -> bool {
        use RequestMetrics::*;
        self.sidecars || (self.edges && matches!(self.requests, Some(Sdk | Mesh | Recorded | Cloud)))
    }

    /// The name that a metric goes by in this system.
    pub fn metric_name(&self, name: &str) -> String {
        let Some(seed) = self.anonymous else { return name.to_owned() };
        let seed = name.bytes().fold(seed, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
        format!("m_{}", names::suffix(8, &mut Random::new(seed)))
    }

    /// In words, for the breakdown of scores.
    pub fn signals(&self) -> String {
        let traces = self.spans.map(|spans| if spans == Spans::Full { "traces" } else { "bare traces" });
        let metrics = self.has_metrics().then_some(match (self.anonymous, self.is_cloud()) {
            (None, false) => "metrics",
            (None, true) => "cloud metrics",
            (Some(_), false) => "anonymous metrics",
            (Some(_), true) => "anonymous cloud metrics",
        });
        [traces, self.logs.then_some("logs"), metrics].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
