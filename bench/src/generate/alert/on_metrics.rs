//! Rules on exporters' metrics: queues, disks, hosts, restarts, and targets that are down.

use super::Rule;
use crate::generate::{
    Scenario,
    fault::Mechanism,
    injection::Target,
    setup::ContainerMetrics,
    simulation::{History, Usage},
    symptom,
    system::{Component, Role},
    telemetry::metrics::{DATA_MOUNT, Exporter},
};

/// Shares of a limit at which the rules fire.
const DISK_FULL: f64 = 0.85;
const HOST_BUSY: f64 = 0.9;
const CONNECTIONS_USED: f64 = 0.8;
const THROTTLED: f64 = 0.25;

/// Those that fire because of the fault; in a healthy case, those whose measure is well.
pub fn rules(scenario: &Scenario, history: &History) -> Vec<Rule> {
    let Scenario { setup, system, timeline, faults, injections } = scenario;
    let Some(step) = timeline.step_at(timeline.fired).checked_sub(1).filter(|_| setup.exporters) else {
        return Vec::new();
    };
    let name = |name| setup.metric_name(name);
    let mut rules = Vec::new();
    let mut add = |fires: bool, is_affected: bool, rule: Rule| {
        if (faults.is_empty() && !fires) || (faults.len() == 1 && fires && is_affected) {
            rules.push(rule);
        }
    };
    let is_faulty =
        |component: usize| faults.first().is_some_and(|fault| fault.components.contains(&component));

    for (index, host) in system.hosts.iter().enumerate() {
        let (usage, exporter) = (history.hosts[index][step], Exporter::node(host));
        let is_affected = faults.first().is_some_and(|fault| fault.entity == host.name)
            && injections.iter().any(|each| each.target == Target::Host(index));
        let (free, size) = (name("node_filesystem_avail_bytes"), name("node_filesystem_size_bytes"));
        let expression = format!("{free}{{fstype!=\"tmpfs\"}} / {size}{{fstype!=\"tmpfs\"}} * 100 < 15");
        let disk =
            rule("NodeFilesystemAlmostOutOfSpace", &exporter, &[("mountpoint", DATA_MOUNT)], expression);
        add(host.disk_used + (1.0 - host.disk_used) * usage.disk_filled > DISK_FULL, is_affected, disk);
        let expression = format!(
            "1 - avg by (job, instance) (rate({}{{mode=\"idle\"}}[2m])) > {HOST_BUSY}",
            name("node_cpu_seconds_total")
        );
        add(usage.cpu > HOST_BUSY, is_affected, rule("NodeCPUHighUsage", &exporter, &[], expression));
    }
    for (index, component) in system.components.iter().enumerate().filter(|(_, each)| !each.unrelated) {
        if let Some(worker) = component.consumer {
            let labels =
                [("consumergroup", system.components[worker].name.as_str()), ("topic", &component.name)];
            let expression =
                format!("sum by (consumergroup, topic) ({}) > 7", name("kafka_consumergroup_lag"));
            let is_flooded = faults.iter().any(|fault| fault.mechanism == Mechanism::ProducerSurge);
            let is_affected = (0..system.components.len())
                .any(|each| is_faulty(each) && (system.depends_on(worker, each) || is_flooded));
            let fires = symptom::is_backlogged(index, timeline.fired, scenario, history);
            add(
                fires,
                is_affected,
                rule("KafkaConsumerLag", &Exporter::of(component, setup), &labels, expression),
            );
        }
        for instance in component.instances.clone() {
            for (fires, rule) in instance_rules(component, history.usage[instance][step], scenario, history) {
                add(fires, is_faulty(index), rule);
            }
        }
    }
    rules
}

/// Each with whether it fires.
fn instance_rules(
    component: &Component,
    usage: Usage,
    scenario: &Scenario,
    history: &History,
) -> Vec<(bool, Rule)> {
    let (setup, process) = (&scenario.setup, &history.processes[usage.process]);
    let (name, exporter) = (|name| setup.metric_name(name), Exporter::of(component, setup));
    let mut rules = Vec::new();
    match component.role {
        Role::Database => {
            rules
                .push((!usage.up, rule("PostgresqlDown", &exporter, &[], format!("{} == 0", name("pg_up")))));
            let (used, most) = (name("pg_stat_activity_count"), name("pg_settings_max_connections"));
            let expression = format!(
                "sum by (job, instance) ({used}) > min by (job, instance) ({most}) * {CONNECTIONS_USED}"
            );
            rules.push((
                usage.pool > CONNECTIONS_USED,
                rule("PostgresqlTooManyConnections", &exporter, &[], expression),
            ));
        }
        Role::Cache => {
            rules.push((!usage.up, rule("RedisDown", &exporter, &[], format!("{} == 0", name("redis_up")))))
        }
        Role::Service | Role::Worker => {
            let target = Exporter::instance(component, process.instance);
            rules.push((!usage.up, rule("TargetDown", &target, &[], format!("{} == 0", name("up")))));
            let pod =
                [("namespace", setup.namespace), ("pod", &process.name), ("container", &component.name)];
            if setup.kubernetes {
                let expression =
                    format!("increase({}[15m]) > 0", name("kube_pod_container_status_restarts_total"));
                rules.push((
                    process.restarts > 0,
                    rule("KubePodCrashLooping", &Exporter::kubernetes(), &pod, expression),
                ));
            }
            if setup.containers == Some(ContainerMetrics::Cadvisor) {
                let (throttled, all) = (
                    name("container_cpu_cfs_throttled_periods_total"),
                    name("container_cpu_cfs_periods_total"),
                );
                let expression = format!("rate({throttled}[5m]) / rate({all}[5m]) > {THROTTLED}");
                let kubelet = Exporter::kubelet(
                    &scenario.system.hosts[scenario.system.instances[process.instance].host],
                );
                rules.push((
                    usage.throttled > THROTTLED,
                    rule("CPUThrottlingHigh", &kubelet, &pod, expression),
                ));
            }
        }
        Role::Proxy | Role::Queue | Role::Provider => {}
    }
    rules
}

fn rule(
    name: &'static str,
    exporter: &Exporter,
    labels: &[(&'static str, &str)],
    expression: String,
) -> Rule {
    let target = [("job", exporter.job.as_str()), ("instance", &exporter.address)];
    let labels = target.iter().chain(labels).map(|(key, value)| (*key, (*value).to_owned())).collect();
    Rule { name, labels, summary: format!("{name} is firing"), expression: Some(expression) }
}
