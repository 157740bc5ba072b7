use inquest_core::{Column, MetricSeries, Statistic, Table, Test, Unit};

use super::*;

const START: i64 = 1_800_000_000;
const STEP: i64 = 10;
/// Each series has this many healthy points, and as many after the fault.
const HALF: usize = 30;

/// `fields` are such as `service=api,attribute.mode=idle`. NaN leaves a half without points.
fn series(name: &str, statistic: Statistic, fields: &str, before: f64, after: f64) -> MetricSeries {
    let values = [before, after].into_iter().flat_map(|value| [value; HALF]);
    let points = (START..).step_by(STEP as usize).zip(values).filter(|(_, value)| !value.is_nan()).collect();
    let (name, unit) = name.split_once(' ').unwrap_or((name, ""));
    MetricSeries { name: name.into(), unit: unit.into(), statistic, labels: labels(fields), points }
}

fn gauge(name: &str, fields: &str, before: f64, after: f64) -> MetricSeries {
    series(name, Statistic::Value, fields, before, after)
}

fn counter(name: &str, fields: &str, before: f64, after: f64) -> MetricSeries {
    series(name, Statistic::Rate, fields, before, after)
}

/// Every observation of a half takes the same time.
fn histogram(name: &str, fields: &str, rate: f64, before: f64, after: f64) -> [MetricSeries; 3] {
    let times = |statistic| series(name, statistic, fields, before, after);
    [counter(name, fields, rate, rate), times(Statistic::Mean), times(Statistic::P95)]
}

fn labels(text: &str) -> Labels {
    text.split(',')
        .filter_map(|pair| pair.split_once('='))
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

fn listing(all: &[MetricSeries]) -> Table {
    let row = |series: &MetricSeries| {
        let is_histogram = all.iter().any(|its| its.name == series.name && its.statistic == Statistic::P95);
        let kind = if series.statistic == Statistic::Value {
            "gauge"
        } else if is_histogram {
            "histogram"
        } else {
            "counter"
        };
        [series.name.as_str(), kind, &series.unit].map(Into::into).to_vec()
    };
    Table {
        columns: ["metric", "type", "unit"].map(Column::label).to_vec(),
        rows: all.iter().map(row).collect(),
    }
}

fn measure(expression: &str, alert: &str, series: &[MetricSeries]) -> Result<Measure, RuleError> {
    let times: Vec<i64> = (-6..2 * HALF as i64).map(|index| START + index * STEP).collect();
    Rule::parse(expression)?
        .evaluate(&Stored { listed: &listing(series), series, times: &times }, &labels(alert))
}

/// Checks that the measure is healthy at `before`, and then fires at `after`.
#[track_caller]
fn fires(expression: &str, alert: &str, series: &[MetricSeries], before: f64, after: f64) -> Measure {
    let measure = measure(expression, alert, series).unwrap();
    let healthy =
        measure.points.iter().position(|(time, _)| *time == START + (HALF as i64 - 1) * STEP).unwrap();
    let last = measure.points.len() - 1;
    for (index, value, firing) in [(healthy, before, false), (last, after, true)] {
        let got = measure.points[index].1;
        assert!((got - value).abs() <= 1e-3 * value.abs(), "{expression}: {got} is not {value}");
        assert_eq!(measure.firing[index], firing, "{expression}: firing at {value}");
    }
    measure
}

#[test]
fn the_alerts_own_series_is_measured_through_its_healthy_time() {
    let disks = [
        gauge("fs_avail_bytes", "service=node,attribute.mountpoint=/", 1.0, 1.0),
        gauge("fs_avail_bytes", "service=node,attribute.mountpoint=/data", 50.0, 5.0),
        gauge("fs_size_bytes", "service=node,attribute.mountpoint=/", 100.0, 100.0),
        gauge("fs_size_bytes", "service=node,attribute.mountpoint=/data", 100.0, 100.0),
    ];
    let rule = r#"fs_avail_bytes{job="node-exporter",cluster="a"} / fs_size_bytes < 0.1"#;
    let measure = fires(rule, "mountpoint=/data,job=node-exporter", &disks, 0.5, 0.05);
    assert_eq!(measure.title, "fs_avail_bytes / fs_size_bytes");
    assert_eq!((measure.unit, measure.limit, measure.worse), (Unit::Share, Some(0.1), Direction::Lower));
    assert_eq!(measure.series[0], (disks[1].name.clone(), disks[1].labels.clone()));
    assert!(!measure.is_proxy);
}

#[test]
fn without_labels_the_worst_series_is_measured() {
    let queues =
        [gauge("depth", "attribute.queue=a", 3.0, 4.0), gauge("depth", "attribute.queue=b", 1.0, 90.0)];
    assert_eq!(fires("10 < depth", "", &queues, 1.0, 90.0).worse, Direction::Higher);
}

#[test]
fn a_healthy_series_of_something_else_is_not_the_measure() {
    let queues = [gauge("depth", "attribute.queue=a", 3.0, 4.0)];
    let error = measure("depth > 10", "queue=b", &queues).unwrap_err();
    assert_eq!(error.to_string(), "the metrics hold `depth`, but not for the alert's `queue=b`");
}

#[test]
fn a_share_of_errors_is_zero_before_the_first_error() {
    let calls = [
        counter("rpc.calls", "service=api,attribute.status.code=ok", 10.0, 6.0),
        counter("rpc.calls", "service=api,attribute.status.code=bad", f64::NAN, 4.0),
    ];
    let rule = r#"sum by (service_name) (rate(rpc_calls_total{status_code="bad"}[1m]))
        / sum by (service_name) (rate(rpc_calls_total[1m])) > 0.05"#;
    let measure = fires(rule, "service_name=api", &calls, 0.0, 0.4);
    assert_eq!(measure.title, "share of rpc_calls_total with status_code=bad");
}

#[test]
fn a_matcher_on_an_outcome_is_never_dropped() {
    let calls = [counter("calls", "service=api", 10.0, 10.0)];
    for rule in [
        r#"rate(calls_total{code="500"}[1m]) > 1"#,
        r#"rate(calls_total{kind="a"}[1m]) / rate(calls_total[1m]) > 0.5"#,
    ] {
        assert!(matches!(measure(rule, "", &calls), Err(RuleError::NoMatch(_))), "{rule}");
    }
}

#[test]
fn a_counter_gives_differences_and_presence_but_no_total() {
    let restarts = [counter("restarts_total", "attribute.pod=a", 0.0, 0.1)];
    fires("increase(restarts_total[1m]) > 3", "", &restarts, 0.0, 6.0);
    fires("restarts_total - restarts_total offset 1m >= 1", "", &restarts, 0.0, 6.0);
    fires("irate(restarts_total[1m]) / count by (pod) (restarts_total) > 0", "", &restarts, 0.0, 0.1);
    for rule in ["restarts_total > 3", "resets(restarts_total[5m]) > 0", "sum(restarts_total) > 3"] {
        assert_eq!(measure(rule, "", &restarts), Err(RuleError::CounterTotal("restarts_total".into())));
    }
}

#[test]
fn a_range_longer_than_the_data_invents_neither_a_ramp_nor_events() {
    let work = [counter("work_total", "", 2.0, 2.0)];
    assert!(
        measure("rate(work_total[1h]) < 1", "", &work).unwrap().points.iter().all(|point| point.1 == 2.0)
    );
    assert_eq!(measure("increase(work_total[1h]) > 0", "", &work).unwrap().points.last().unwrap().1, 1200.0);
}

#[test]
fn one_slow_route_in_ten_sets_the_p95() {
    let route = |name, rate, after| {
        histogram("http.server.duration ms", &format!("attribute.http.route={name}"), rate, 100.0, after)
    };
    let routes = [route("a", 9.0, 100.0), route("b", 1.0, 2000.0)].concat();
    let rule = |quantile| {
        format!(
            "histogram_quantile({quantile}, sum by (le) (rate(http_server_duration_seconds_bucket[1m]))) > 1"
        )
    };
    let p95 = fires(&rule(0.95), "", &routes, 0.1, 2.0);
    assert_eq!(
        (p95.title.as_str(), p95.unit, p95.is_proxy),
        ("p95 of http_server_duration_seconds", Unit::Seconds, false)
    );
    let p99 = fires(&rule(0.99), "", &routes, 0.1, 2.0);
    assert!(p99.is_proxy && p99.title.contains("not the rule's quantile"));

    let mean = "sum(rate(http_server_duration_milliseconds_sum[1m])) / sum(rate(http_server_duration_milliseconds_count[1m])) > 200";
    assert_eq!(fires(mean, "", &routes, 100.0, 290.0).unit, Unit::Milliseconds);
    let bucket = r#"rate(http_server_duration_seconds_bucket{le="0.5"}[1m]) < 1"#;
    assert!(matches!(measure(bucket, "", &routes), Err(RuleError::Buckets(_))));
}

#[test]
fn the_side_that_moves_is_watched() {
    let replicas = [gauge("wanted", "", 3.0, 3.0), gauge("ready", "", 3.0, 1.0)];
    for rule in ["wanted > ready", "wanted != ready", "wanted != ready > 0"] {
        let measure = fires(rule, "", &replicas, 3.0, 1.0);
        assert_eq!(
            (measure.title.as_str(), measure.limit, measure.worse),
            ("ready", Some(3.0), Direction::Lower)
        );
    }
}

#[test]
fn the_first_comparison_is_the_measure_and_the_whole_rule_decides_firing() {
    let all = [gauge("load", "service=a", 1.0, 9.0), gauge("muted", "service=a", 0.0, 1.0)];
    for rule in [
        "load > 5 and muted == 1",
        "20 >= load > 5",
        "(load > 5) > 0",
        "load > 5 and not_collected == 0",
        "not_collected > 1 or load > 5",
        "(load > 5) * on (instance) group_left (nodename) node_uname_info",
        r#"max by (name) (label_replace(load, "name", "x$1", "job", "(.*)") > 5)"#,
    ] {
        assert_eq!(fires(rule, "name=xa", &all, 1.0, 9.0).limit, Some(5.0));
    }
    assert!(!measure("load > 5 unless muted == 1", "", &all).unwrap().firing.contains(&true));
}

#[test]
fn counts_of_nothing_are_zero_while_the_series_are_reported() {
    let targets = [gauge("up", "service=a", 1.0, 0.0), gauge("up", "service=b", 1.0, f64::NAN)];
    fires("count(up == 0) > 0", "", &targets, 0.0, 1.0);
    fires("100 * count(up == 0) / count(up) > 10", "", &targets, 0.0, 100.0);
    fires(r#"absent(up{job="b"})"#, "job=b", &targets, 0.0, 1.0);
    assert!(matches!(measure(r#"absent(up{job="c"})"#, "job=c", &targets), Err(RuleError::NoMatch(_))));
}

#[test]
fn time_and_trends() {
    let last_run = [gauge("last_run_seconds", "", START as f64, START as f64)];
    assert_eq!(fires("time() - last_run_seconds > 400", "", &last_run, 290.0, 590.0).unit, Unit::Seconds);

    let mut free = gauge("free_bytes", "", 1000.0, 1000.0);
    free.points[HALF..].iter_mut().zip(1..).for_each(|(point, steps)| point.1 -= f64::from(steps * 10));
    fires("predict_linear(free_bytes[2m], 1000) < 0", "", &[free.clone()], 1000.0, -300.0);
    fires("changes((free_bytes > 0)[1m:10s]) >= 2", "", &[free], 0.0, 5.0);
}

#[test]
fn exported_labels_are_the_series_own() {
    let all = [
        gauge("lag", "service=proxy,attribute.service=a", 0.0, 9.0),
        gauge("lag", "service=proxy,attribute.service=b", 0.0, 99.0),
    ];
    assert!(!fires("lag > 5", "service=proxy-metrics,exported_service=a", &all, 0.0, 9.0).is_proxy);
}

#[test]
fn an_alert_may_spell_its_labels_with_dots() {
    let all = [
        gauge("mail.queue", "resource.host.name=a", 0.0, 9.0),
        gauge("mail.queue", "resource.host.name=b", 0.0, 99.0),
    ];
    for rule in ["(sum by (host_name) (mail_queue{})) > 5", r#"sum by ("host.name") ({"mail.queue"}) > 5"#] {
        fires(rule, "host.name=a", &all, 0.0, 9.0);
    }
}

#[test]
fn queries_are_narrowed_only_by_labels_that_reach_the_result() {
    let listed = listing(&[gauge("used", "", 0.0, 0.0), gauge("quota", "", 0.0, 0.0)]);
    let rule =
        Rule::parse(r#"sum by (team, pod) (used{kind="a"}) / on (team) group_left quota > 1"#).unwrap();
    let reads = rule.reads(&listed, &labels("alertname=Full,team=x,pod=p,tier=gold"));
    let fields = |read: &Read, level: usize| {
        read.filters[level].iter().map(|its| its.field.clone()).collect::<Vec<_>>()
    };
    assert_eq!(fields(&reads[0], 0), ["attribute.team"]);
    assert_eq!(
        fields(&reads[1], 0),
        ["attribute.kind", "attribute.pod", "attribute.team", "resource.k8s.pod.name"]
    );
    assert_eq!(fields(&reads[1], 2), ["attribute.kind"]);
    assert_eq!(reads[0].filters[0][0].test, Test::IsOrAbsent("x".into()));
}

#[test]
fn a_rule_tells_what_it_reads() {
    let rule = Rule::parse(r#"max_over_time(rate(a{job="x",b!="y"}[5m])[1h:] offset 1m) > c + a"#).unwrap();
    assert_eq!(rule.metric_names(), ["a", "c"]);
    assert_eq!(rule.reach(), SignedDuration::from_mins(66));
    assert_eq!(rule.matchers(), labels("job=x"));
    assert_eq!(
        measure("x_total > 1", "", &[]).unwrap_err().to_string(),
        "the rule reads `x_total`, which the metrics do not hold"
    );
}

#[test]
fn rules_on_requests_are_recognised() {
    use RequestMeasure::*;
    for (rule, expected) in [
        (r#"rate(traces_span_metrics_calls_total{status_code="STATUS_CODE_ERROR"}[1m]) > 1"#, Some(Errors)),
        (
            r#"rate(istio_requests_total{response_code!~"5.."}[1m]) / rate(istio_requests_total[1m]) < 0.9"#,
            Some(Errors),
        ),
        (r#"rate(grpc_server_handled_total{grpc_code!="OK"}[1m]) > 1"#, Some(Errors)),
        (r#"rate(http_server_duration_seconds_count{status=~"4..|5.."}[1m]) > 1"#, Some(Errors)),
        (r#"rate(nginx_ingress_controller_requests{status=~"^4.."}[1m]) > 1"#, Some(ClientErrors)),
        ("histogram_quantile(0.9, rate(rpc_server_duration_bucket[5m])) > 1", Some(Latency)),
        (r#"slo:sli_error:ratio_rate5m{sloth_slo="availability"} > 0.01"#, Some(Errors)),
        (r#"slo:sli_error:ratio_rate5m{sloth_slo="requests-latency"} > 0.01"#, Some(Latency)),
        ("http_requests:burnrate5m > 0.1 and http_requests:burnrate1h > 0.1", Some(Errors)),
        ("http_request_duration_seconds:burnrate5m > 0.1", Some(Latency)),
        (r#"sum(rate(http_requests_total{code=~"2.."}[5m])) < 1"#, Some(Traffic)),
        ("sum(kube_pod_container_resource_requests) > 1", None),
        ("probe_http_status_code >= 400", None),
        ("depth > 10 and rate(http_requests_total[1m]) > 0", None),
    ] {
        assert_eq!(Rule::parse(rule).unwrap().on_requests(), expected, "{rule}");
    }
}

#[test]
fn hostile_expressions_are_errors() {
    let load = [gauge("x", "", 1.0, 9.0)];
    let nested = format!("{}x{}", "(".repeat(4000), ")".repeat(4000));
    for rule in [nested, "x+".repeat(4000) + "x", "-".repeat(8000) + "x", "x".repeat(9000)] {
        assert_eq!(measure(&rule, "", &load), Err(RuleError::TooLarge));
    }
    for rule in
        ["", "x >", "rate(x[1e99])", "x[5m]", "'text'", "1", "x @ 5", r#"x{a=~"("}"#, "x offset -4000000000y"]
    {
        assert!(measure(rule, "", &load).is_err(), "{rule}");
    }
    assert!(measure("max_over_time(x[4000000000y:1ms]) > quantile(NaN, x)", "", &load).is_err());
}

#[test]
fn any_nesting_gives_an_error_or_a_sound_measure() {
    let mut all = vec![
        gauge("g", "attribute.a=1", 0.0, -1e308),
        counter("c", "", f64::NAN, 1e308),
        gauge("once", "", 1.0, 1.0),
    ];
    all[2].points.truncate(1);
    all.extend(histogram("h", "", 0.0, 0.0, 1.0));
    let atoms = ["g", "c", "once", "h_sum", "h_bucket", r#"g{a="2"}"#, "vector(0)"];
    let wrappers = [
        "# > 0",
        "1 / #",
        "# == g",
        "# or c",
        "g unless #",
        "# / on () group_right g",
        "absent(#)",
        "sum(#)",
        "topk(-1, #)",
        "rate(#[1s:])",
        "predict_linear(#[1y:1s] offset -1m, 1e308)",
        "quantile_over_time(2, #[1m:])",
        "histogram_quantile(scalar(g), #)",
        "round(#, 0)",
        "hour(#)",
        "clamp(#, NaN, -1)",
    ];
    for (index, (outer, inner)) in
        wrappers.iter().flat_map(|outer| wrappers.map(|inner| (outer, inner))).enumerate()
    {
        let rule = outer.replace('#', &format!("({})", inner.replace('#', atoms[index % atoms.len()])));
        match measure(&rule, "", &all) {
            Ok(Measure { points, firing, series, .. }) => {
                assert!(!points.is_empty() && !series.is_empty() && points.len() == firing.len(), "{rule}");
                assert!(points.iter().all(|(_, value)| value.is_finite()), "{rule}");
            }
            Err(error) => assert!(!matches!(error, RuleError::Syntax(_)), "{rule}: {error}"),
        }
    }
}
