//! The built-in data, on labels and messages such as the common exporters and libraries give.

use std::collections::BTreeMap;

use inquest_catalog::{Catalog, Concern, Labels, Limit, Role};
use inquest_core::Statistic::{self, P95, Rate, Value};

/// What a scrape in Kubernetes adds to each series that has no such label of its own.
fn scraped_from(exporter: &str, own: &str) -> BTreeMap<String, String> {
    let target = format!(
        "job={exporter},service=mon-{exporter},container={exporter},pod=mon-{exporter}-5d8-x,namespace=mon,instance=10.1.2.3:80"
    );
    labels(&format!("{target},{own}"))
}

fn labels(text: &str) -> BTreeMap<String, String> {
    text.split(',')
        .filter_map(|pair| pair.split_once('='))
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

fn first(entities: &[inquest_core::Entity]) -> String {
    entities.first().map(|entity| format!("{:?} {entity}", entity.kind)).unwrap_or_default()
}

#[test]
fn an_alert_names_what_the_exporter_reports_on() {
    const STATE: &str = "kube-state-metrics";
    for (exporter, own, expression, expected) in [
        (
            STATE,
            "pod=till-1,container=till",
            "max_over_time(kube_pod_container_status_waiting_reason[5m]) >= 1",
            "Service till",
        ),
        (STATE, "exported_pod=till-1", "sum by (pod) (kube_pod_status_phase) > 0", "Instance till-1"),
        (STATE, "node=n4", "kube_node_status_condition == 0", "Host n4"),
        (STATE, "job_name=sweep-29123456", "kube_job_failed > 0", "Job sweep"),
        (STATE, "namespace=shop", "kube_resourcequota > 1", "Namespace shop"),
        (STATE, "persistentvolume=pv1", "kube_persistentvolume_status_phase > 0", ""),
        (STATE, "", "rate(kube_state_metrics_list_total[5m]) > 0", "Service kube-state-metrics"),
        (STATE, "", "kube_pod_container_status_restarts_total > 3", "Service kube-state-metrics"),
        (
            "kubelet",
            "pod=till-1,container=till",
            "node_pod:container_cpu_usage_seconds_total:rate5m > 1",
            "Service till",
        ),
        ("kubelet", "node=n4", "kubelet_volume_stats_available_bytes < 1", "Host n4"),
        (
            "node-exporter",
            "nodename=n4",
            "100 * avg without (cpu) (rate(node_cpu_seconds_total[2m])) > 90",
            "Host n4",
        ),
        ("process-exporter", "groupname=till", "namedprocess_namegroup_num_procs == 0", "Service till"),
        ("blackbox", "instance=https://pay.test/ping", "probe_success == 0", "External pay.test"),
        (
            "pushgateway",
            "exported_job=sweep",
            "time() - sweep_last_success_timestamp_seconds > 1e4",
            "Job sweep",
        ),
        (
            "pg",
            "server=localhost:5432,service=books-prometheus-postgres-exporter",
            "pg_up == 0",
            "Database books",
        ),
        ("redis", "instance=redis://carts:6379", "redis_up == 0", "Database carts"),
        ("kafka-exporter", "topic=sales,consumergroup=till", "kafka_consumergroup_lag > 9", "Queue sales"),
        ("rabbitmq", "queue=mail", "rabbitmq_queue_messages_ready > 9", "Queue mail"),
        (
            "ingress-nginx",
            "exported_service=till",
            "rate(nginx_ingress_controller_requests[1m]) > 1",
            "Service till",
        ),
        (
            "envoy",
            "destination_service=till.shop.svc.cluster.local",
            "rate(istio_requests_total[1m]) > 1",
            "Service till",
        ),
        ("collector", "service_name=till", "rate(traces_span_metrics_calls_total[1m]) > 1", "Service till"),
        ("rules", "sloth_service=till", "slo:sli_error:ratio_rate5m > 0.01", "Service till"),
        (
            "till",
            "service=till",
            "sum by (node_pool) (rate(sales_total[1m])) * on (pod) kube_pod_info < 1",
            "Service till",
        ),
    ] {
        let entities = Catalog::built_in().alerted(&scraped_from(exporter, own), Some(expression));
        assert_eq!(first(&entities), expected, "{expression}");
    }
}

#[test]
fn a_target_that_is_down_is_the_subject_even_if_it_is_an_exporter() {
    let alert = labels("job=kube-state-metrics,namespace=mon");
    assert_eq!(
        first(&Catalog::built_in().alerted(&alert, Some("count(up == 0) > 0"))),
        "Service kube-state-metrics"
    );
}

#[test]
fn a_series_has_an_owner_and_a_meaning() {
    let cases: &[(&str, &str, Statistic, &str, Role)] = &[
        (
            "node_network_up",
            "service=node,resource.service.instance.id=n4:9100",
            Value,
            "Host n4",
            Role::Ignored,
        ),
        ("haproxy_up", "service=edge", Value, "Service edge", Role::Up),
        ("up", "service=postgres-exporter", Value, "Database postgres", Role::Unknown),
        (
            "kube_node_status_condition",
            "attribute.node=n4,attribute.condition=Ready,attribute.status=true",
            Value,
            "Host n4",
            Role::Up,
        ),
        (
            "kube_node_status_condition",
            "attribute.node=n4,attribute.condition=Ready,attribute.status=false",
            Value,
            "Host n4",
            Role::Ignored,
        ),
        ("system.cpu.time", "resource.host.name=n4,attribute.state=idle", Rate, "Host n4", Role::Free),
        (
            "system.cpu.time",
            "service=till,resource.host.name=n4,attribute.state=idle",
            Rate,
            "Service till",
            Role::Ignored,
        ),
        (
            "process.cpu.time",
            "resource.host.name=n4,resource.process.executable.name=tar",
            Rate,
            "Service tar",
            Role::Used,
        ),
        ("k8s.job.failed_pods", "resource.k8s.job.name=sweep-29123456", Value, "Job sweep", Role::Errors),
        (
            "k8s.pod.memory_limit_utilization",
            "resource.k8s.pod.name=till-1",
            Value,
            "Instance till-1",
            Role::Used,
        ),
        (
            "postgresql.backends",
            "resource.service.instance.id=books:5432",
            Value,
            "Database books",
            Role::Used,
        ),
        (
            "mysql.threads",
            "resource.mysql.instance.endpoint=books:3306,attribute.kind=running",
            Value,
            "Database books",
            Role::Backlog,
        ),
        ("mysql_global_status_slow_queries", "service=mysql", Value, "Database mysql", Role::Ignored),
        ("redis.keyspace.misses", "", Rate, "Database redis", Role::Misses),
        (
            "kafka.consumer_group.lag",
            "attribute.topic=sales,attribute.group=till",
            Value,
            "Queue sales",
            Role::Backlog,
        ),
        (
            "kafka.consumer.fetch.manager.records.lag",
            "service=till,attribute.topic=sales",
            Value,
            "Service till",
            Role::Backlog,
        ),
        (
            "rabbitmq.node.mem_used",
            "resource.rabbitmq.node.name=rabbit@post",
            Value,
            "Database post",
            Role::Used,
        ),
        (
            "jvm.memory.used",
            "service=till,attribute.jvm.memory.pool.name=G1 Eden Space",
            Value,
            "Service till",
            Role::Ignored,
        ),
        (
            "jvm.memory.used",
            "service=till,attribute.jvm.memory.pool.name=G1 Old Gen",
            Value,
            "Service till",
            Role::Used,
        ),
        ("hikaricp_connections_pending", "service=till", Value, "Service till", Role::Backlog),
        ("http_server_requests_seconds", "service=till", P95, "Service till", Role::Latency),
        (
            "http_server_requests_seconds",
            "service=till,attribute.status=503",
            Rate,
            "Service till",
            Role::Errors,
        ),
    ];
    let catalog = Catalog::built_in();
    for &(name, fields, statistic, owner, role) in cases {
        let fields = labels(fields);
        let labels = Labels::of_fields(fields.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        let metric = catalog.metric(name);
        let entities = metric.entities(&labels);
        assert_eq!(first(&entities), owner, "{name}");
        assert_eq!(metric.meaning(&labels, statistic, entities[0].kind).role, role, "{name} {fields:?}");
    }
}

/// An entry behind a broader one would never be reached, and a limit that is no capacity never found.
#[test]
fn every_name_in_the_data_can_have_its_role_and_its_limit() {
    #[derive(serde::Deserialize)]
    struct Entry {
        names: Vec<String>,
        role: Role,
        limit: Option<Limit>,
    }
    let catalog = Catalog::built_in();
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/data/metrics")).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let file: BTreeMap<String, Vec<Entry>> = toml::from_str(&text).unwrap();
        for Entry { names, role, limit } in &file["metric"] {
            for name in names.iter().map(|name| name.replace('*', "x").replace('?', "5")) {
                assert!(catalog.metric(&name).roles().contains(role), "{name}");
            }
            if let Some(Limit::Metric(limit)) = limit {
                assert!(catalog.metric(limit).roles().contains(&Role::Capacity), "{limit}");
            }
        }
    }
}

#[test]
fn errors_of_the_common_clients_have_their_class() {
    let catalog = Catalog::built_in();
    for (message, class) in [
        ("FATAL: no pg_hba.conf entry for host \"10.0.0.1\", user \"till\", SSL off", "credentials"),
        ("Table 'shop.sales' doesn't exist", "schema"),
        ("HikariPool-1 - Connection is not available, request timed out after 30000ms", "pool"),
        ("Lock wait timeout exceeded; try restarting transaction", "lock"),
        ("java.lang.OutOfMemoryError: Java heap space", "memory"),
        ("SSL connection has been closed unexpectedly", "reset"),
        ("SSLHandshakeException: PKIX path building failed", "TLS"),
        ("OSError: [Errno 122] Disk quota exceeded", "disk"),
        ("getaddrinfo EAI_AGAIN books", "DNS"),
        ("Can't connect to MySQL server on 'books'", "refused"),
        ("canceling statement due to statement timeout", "timeout"),
    ] {
        assert_eq!(catalog.error_class(message).map(|found| found.class.as_str()), Some(class), "{message}");
    }
}

#[test]
fn an_acronym_does_not_hide_the_word_after_it() {
    for (name, concern) in [("ShopAPIErrorBudget", Concern::Errors), ("P99LatencyHigh", Concern::Latency)] {
        assert_eq!(Catalog::built_in().concern([name]), concern);
    }
}

#[test]
fn the_manuals_example_works() {
    let manual = include_str!("../../../../docs/catalog.md");
    let example = manual.split("```toml").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let catalog = Catalog::extended(example).unwrap();
    assert_eq!(first(&catalog.alerted(&labels("job=mailq-exporter,spool=out"), None)), "Queue out");
    assert_eq!(catalog.metric("mailq_spool_files").roles(), [Role::Used]);
}
