//! Rules on request metrics, in PromQL, with a threshold that agrees with the data.

use super::Measure;
use crate::generate::{
    Scenario,
    setup::RequestMetrics,
    simulation::{History, Timing},
    system::Role,
    telemetry::metrics::{bucket_quantile, sdk_server_histogram},
};

const QUANTILE: f64 = 0.95;
/// A threshold is at least this many times the usual value.
const MARGIN: f64 = 1.3;
const MIN_ERROR_THRESHOLD: f64 = 0.01;
/// A rate needs several points.
const MIN_POINTS: f64 = 4.0;
const MIN_RANGE: f64 = 60.0;

/// The label that names the service, and the rule in PromQL.
pub fn expression(
    measure: Measure,
    subject: usize,
    scenario: &Scenario,
    history: &History,
) -> Option<(&'static str, String)> {
    let (setup, component) = (&scenario.setup, &scenario.system.components[subject]);
    let (key, requests, buckets, failed, per_second) =
        match setup.requests.filter(|_| component.role != Role::Worker)? {
            RequestMetrics::Sdk => {
                let (name, unit, status) = sdk_server_histogram(component, setup);
                let (unit, per_second) =
                    if unit == "s" { ("seconds", 1.0) } else { ("milliseconds", 1000.0) };
                let name = format!("{}_{unit}", setup.metric_name(name).replace('.', "_"));
                let codes = if component.traits.grpc { "4|13|14" } else { "5.." };
                (
                    "job",
                    format!("{name}_count"),
                    name,
                    format!("{}=~\"{codes}\"", status.replace('.', "_")),
                    per_second,
                )
            }
            RequestMetrics::Prometheus => {
                let [requests, buckets] = ["http_requests_total", "http_request_duration_seconds"]
                    .map(|name| setup.metric_name(name));
                ("job", requests, buckets, "code=~\"5..\"".to_owned(), 1.0)
            }
            RequestMetrics::Mesh => {
                let [requests, buckets] = ["istio_requests_total", "istio_request_duration_milliseconds"]
                    .map(|name| setup.metric_name(name));
                ("destination_workload", requests, buckets, "response_code=~\"5..\"".to_owned(), 1000.0)
            }
            RequestMetrics::FromSpans | RequestMetrics::Cloud | RequestMetrics::Recorded => return None,
        };
    let of = format!("{key}=\"{}\"", component.name);
    let range = MIN_RANGE.max(MIN_POINTS * scenario.timeline.step);
    let limit = threshold(measure, subject, range, scenario, history)?;
    let expression = match measure {
        Measure::Errors => {
            format!(
                "sum by ({key}) (rate({requests}{{{of},{failed}}}[{range}s])) / sum by ({key}) (rate({requests}{{{of}}}[{range}s])) > {limit:.4}"
            )
        }
        Measure::Latency => {
            let limit = limit * per_second;
            format!(
                "histogram_quantile({QUANTILE}, sum by ({key}, le) (rate({buckets}_bucket{{{of}}}[{range}s]))) > {limit:.4}"
            )
        }
        Measure::Unstated => return None,
    };
    Some((key, expression))
}

/// `None` if the rule would not have fired on this fault. A healthy system stays under it.
fn threshold(
    measure: Measure,
    subject: usize,
    range: f64,
    scenario: &Scenario,
    history: &History,
) -> Option<f64> {
    let Scenario { setup, timeline, faults, .. } = scenario;
    let value = |from: f64, to: f64| {
        let calls = history.calls.iter().filter(|call| call.callee.component == subject);
        let timings = calls.filter_map(|call| {
            if setup.requests == Some(RequestMetrics::Mesh) {
                Some(call.by_caller())
            } else {
                call.by_callee()
            }
        });
        let mut timings: Vec<Timing> = timings.filter(|each| (from..to).contains(&each.end)).collect();
        timings.sort_unstable_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let failed =
            timings.iter().filter(|each| each.failure.is_some_and(|failure| !failure.is_callers_mistake()));
        (!timings.is_empty()).then(|| match measure {
            Measure::Latency => bucket_quantile(&timings, QUANTILE),
            Measure::Errors | Measure::Unstated => {
                (failed.count() as f64 / timings.len() as f64).max(MIN_ERROR_THRESHOLD / MARGIN)
            }
        })
    };
    let last_point = timeline.step_at(timeline.fired) as f64 * timeline.step;
    let (usual, now) = (value(0.0, timeline.onset)?, value(last_point - range, last_point)?);
    if faults.is_empty() {
        return Some(MARGIN * MARGIN * usual.max(now));
    }
    (now > MARGIN * MARGIN * usual).then(|| (usual * now).sqrt())
}
