//! Prometheus exporters, as the Collector's receiver gives them: the job is `service.name`.

use super::{Exporter, writer::Writer};
use crate::generate::{
    Scenario,
    injection::{Effect, Injection, Target},
    names,
    random::Random,
    simulation::{Note, Usage},
    system::{Component, Role},
    telemetry::{Observer, otlp::Attributes},
};

pub const DATA_MOUNT: &str = "/var/lib/data";
const GIBIBYTE: f64 = 1024.0 * 1024.0 * 1024.0;
const HOST_CORES: f64 = 4.0;
const HOST_MEMORY: f64 = 16.0 * GIBIBYTE;
const DISK: f64 = 100.0 * GIBIBYTE;
const MAX_CONNECTIONS: f64 = 100.0;
/// Exporters have been up for a day.
const STARTED: f64 = -86_400.0;

pub(super) fn write(observer: &Observer, writer: &mut Writer, random: &mut Random) {
    let Scenario { system, setup, .. } = observer.scenario;
    (0..system.hosts.len()).for_each(|host| node(observer, writer, host, random));
    for (index, component) in system.components.iter().enumerate() {
        let usage = &observer.history.usage[component.instances.start];
        writer.resource(Exporter::of(component, setup).resource(), STARTED);
        match component.role {
            Role::Database => postgres(writer, component, usage, random),
            Role::Cache => redis(observer, writer, index),
            Role::Queue => kafka(observer, writer, index),
            Role::Provider => {}
            Role::Service | Role::Proxy | Role::Worker => {
                for instance in component.instances.clone() {
                    writer.resource(Exporter::instance(component, instance).resource(), STARTED);
                    writer.gauge(
                        ("up", ""),
                        &Attributes::default(),
                        series(&observer.history.usage[instance], |usage| usage.up.into()),
                    );
                }
            }
        }
    }
    if setup.kubernetes {
        kube_state(observer, writer);
    }
}

fn series<T>(steps: &[T], value: impl FnMut(&T) -> f64) -> impl Iterator<Item = (usize, f64)> {
    steps.iter().map(value).enumerate()
}

/// An exporter has nothing to report of a server that is down.
fn while_up(steps: &[Usage], mut value: impl FnMut(&Usage) -> f64) -> impl Iterator<Item = (usize, f64)> {
    steps.iter().enumerate().filter(|(_, usage)| usage.up).map(move |(step, usage)| (step, value(usage)))
}

fn node(observer: &Observer, writer: &mut Writer, index: usize, random: &mut Random) {
    let (host, usage) = (&observer.scenario.system.hosts[index], &observer.history.hosts[index]);
    let (none, cpu_seconds) = (&Attributes::default(), observer.scenario.timeline.step);
    writer.resource(Exporter::node(host).resource(), STARTED);
    writer.gauge(("up", ""), none, series(usage, |_| 1.0));
    for (mode, when_idle, per_use) in [("idle", 1.0, -1.0), ("user", 0.0, 0.8), ("system", 0.0, 0.2)] {
        let seconds = series(usage, |usage| cpu_seconds * (when_idle + per_use * usage.cpu.min(0.995)));
        writer.counter(
            ("node_cpu_seconds_total", ""),
            &Attributes::of(&[("cpu", "0"), ("mode", mode)]),
            seconds,
        );
    }
    writer.gauge(
        ("node_load1", ""),
        none,
        series(usage, |usage| HOST_CORES * usage.cpu * random.factor(0.15)),
    );
    writer.gauge(("node_memory_MemTotal_bytes", ""), none, series(usage, |_| HOST_MEMORY));
    writer.gauge(
        ("node_memory_MemAvailable_bytes", ""),
        none,
        series(usage, |usage| (HOST_MEMORY * (1.0 - usage.memory)).round()),
    );
    let mount = &Attributes::of(&[("device", "/dev/sdb1"), ("fstype", "ext4"), ("mountpoint", DATA_MOUNT)]);
    writer.gauge(("node_filesystem_size_bytes", ""), mount, series(usage, |_| DISK));
    let (mut free, written) = (DISK * (1.0 - host.disk_used), random.magnitude(1e3, 1e6));
    let available = series(usage, |usage| {
        free -= written * random.between(-0.5, 1.5);
        (free * (1.0 - usage.disk_filled)).round().max(0.0)
    });
    writer.gauge(("node_filesystem_avail_bytes", ""), mount, available);
    if observer.scenario.setup.processes {
        writer.resource(Exporter::processes(host).resource(), STARTED);
        // A program has no series until it first runs.
        let taken = series(usage, |usage| cpu_seconds * HOST_CORES * usage.batch_cpu / usage.cpu.max(1.0));
        let program = &Attributes::of(&[("groupname", &names::batch_program(index)), ("mode", "user")]);
        let taken = taken.skip_while(|(_, seconds)| *seconds == 0.0);
        writer.counter(("namedprocess_namegroup_cpu_seconds_total", ""), program, taken);
    }
}

fn postgres(writer: &mut Writer, database: &Component, usage: &[Usage], random: &mut Random) {
    let server = &Attributes::of(&[("server", &format!("{}:{}", database.name, database.port()))]);
    let app = &server.with("datname", "app");
    writer.gauge(("up", ""), &Attributes::default(), series(usage, |_| 1.0));
    writer.gauge(("pg_up", ""), &Attributes::default(), series(usage, |usage| usage.up.into()));
    writer.gauge(("pg_settings_max_connections", ""), server, while_up(usage, |_| MAX_CONNECTIONS));
    let active = &app.with("state", "active");
    writer.gauge(
        ("pg_stat_activity_count", ""),
        active,
        while_up(usage, |usage| (usage.pool * MAX_CONNECTIONS).round()),
    );
    let longest = while_up(usage, |usage| usage.locked_for + random.sometimes(0.3, 0.001, 0.2));
    writer.gauge(("pg_stat_activity_max_tx_duration", ""), active, longest);
    let locks = while_up(usage, |usage| (usage.locked_for > 0.0).into());
    writer.gauge(("pg_locks_count", ""), &app.with("mode", "accessexclusivelock"), locks);
    writer.counter(("pg_stat_database_xact_commit", ""), app, while_up(usage, |usage| usage.served));
    let rows = while_up(usage, |usage| (usage.served * 20.0 * random.factor(0.2)).round());
    writer.counter(("pg_stat_database_tup_fetched", ""), app, rows);
}

fn redis(observer: &Observer, writer: &mut Writer, cache: usize) {
    let component = &observer.scenario.system.components[cache];
    let (usage, none) = (&observer.history.usage[component.instances.start], &Attributes::default());
    writer.gauge(("up", ""), none, series(usage, |_| 1.0));
    writer.gauge(("redis_up", ""), none, series(usage, |usage| usage.up.into()));
    writer.counter(("redis_commands_processed_total", ""), none, while_up(usage, |usage| usage.served));
    let used = while_up(usage, |usage| (usage.memory * component.traits.memory_limit).round());
    writer.gauge(("redis_memory_used_bytes", ""), none, used);
    let steps: Vec<_> = while_up(usage, |_| 0.0).map(|(step, _)| step).collect();
    let look_ups = observer.group(|call| {
        let missed = call.served.filter(|_| call.callee.component == cache)?.note == Some(Note::CacheMiss);
        Some((missed, call.by_callee()?))
    });
    let evicts = |each: &&Injection| {
        each.target == Target::Instance(component.instances.start)
            && each.effect == Effect::Emptied { evicts: true }
    };
    let (eviction, timeline) =
        (observer.scenario.injections.iter().find(evicts), &observer.scenario.timeline);
    let share = |step: usize| eviction.map_or(0.0, |it| it.share * it.strength(step as f64 * timeline.step));
    let evicted = steps.iter().map(|step| (*step, (usage[*step].served * share(*step)).round()));
    writer.counter(("redis_evicted_keys_total", ""), none, evicted);
    for (missed, timings) in look_ups {
        writer.count(
            (if missed { "redis_keyspace_misses_total" } else { "redis_keyspace_hits_total" }, ""),
            none,
            &steps,
            &timings,
        );
    }
}

fn kafka(observer: &Observer, writer: &mut Writer, index: usize) {
    let Observer { scenario: Scenario { system, .. }, history, .. } = observer;
    let queue = &system.components[index];
    let Some(worker) = queue.consumer.map(|worker| &system.components[worker]) else { return };
    let topic = &Attributes::of(&[("topic", &queue.name), ("partition", "0")]);
    let group = &topic.with("consumergroup", &worker.name);
    let backlog = &history.backlogs[index];
    let over_workers = |value: fn(&Usage) -> f64| {
        (0..backlog.len()).map(move |step| {
            (step, worker.instances.clone().map(|each| value(&history.usage[each][step])).sum())
        })
    };
    writer.gauge(("kafka_consumergroup_lag", ""), group, series(backlog, |depth| *depth as f64));
    let members = over_workers(|usage| usage.up.into());
    writer.gauge(
        ("kafka_consumergroup_members", ""),
        &Attributes::of(&[("consumergroup", &worker.name)]),
        members,
    );
    // The exporter gives offsets as gauges.
    let running_total = |total: &mut f64, (step, added): (usize, f64)| {
        *total += added;
        Some((step, *total))
    };
    let published = series(&history.usage[queue.instances.start], |usage| usage.served);
    writer.gauge(("kafka_topic_partition_current_offset", ""), topic, published.scan(1e5, running_total));
    writer.gauge(
        ("kafka_consumergroup_current_offset", ""),
        group,
        over_workers(|usage| usage.served).scan(1e5, running_total),
    );
}

fn kube_state(observer: &Observer, writer: &mut Writer) {
    let Observer { scenario: Scenario { system, .. }, history, .. } = observer;
    writer.resource(Exporter::kubernetes().resource(), 0.0);
    for (instance, placed) in system.instances.iter().enumerate() {
        let component = &system.components[placed.component];
        let steps: Vec<_> = history.usage[instance]
            .iter()
            .enumerate()
            .map(|(step, usage)| (step, usage, &history.processes[usage.process]))
            .collect();
        for life in steps.chunk_by(|a, b| a.2.name == b.2.name).filter(|_| component.role.is_instrumented()) {
            let pod = Attributes::of(&[
                ("namespace", observer.namespace(placed.component)),
                ("pod", &life[0].2.name),
            ]);
            let container = &pod.with("container", &component.name);
            let always = |value: f64| life.iter().map(move |(step, ..)| (*step, value));
            writer.gauge(
                ("kube_pod_info", ""),
                &pod.with("node", &system.hosts[placed.host].name),
                always(1.0),
            );
            writer.gauge(
                ("kube_pod_container_resource_limits", ""),
                &container.with("resource", "memory"),
                always(component.traits.memory_limit),
            );
            writer.gauge(
                ("kube_pod_container_status_ready", ""),
                container,
                life.iter().map(|(step, usage, _)| (*step, usage.up.into())),
            );
            let mut counted = 0;
            let restarts = life.iter().map(|(step, _, process)| {
                (*step, (process.restarts - std::mem::replace(&mut counted, process.restarts)) as f64)
            });
            writer.counter(("kube_pod_container_status_restarts_total", ""), container, restarts);
            for (reason, out_of_memory) in [("OOMKilled", true), ("Error", false)] {
                let ended = life.iter().filter(|(.., process)| {
                    process.restarts > 0 && process.after_out_of_memory == out_of_memory
                });
                let metric = ("kube_pod_container_status_last_terminated_reason", "");
                writer.gauge(metric, &container.with("reason", reason), ended.map(|(step, ..)| (*step, 1.0)));
            }
        }
    }
}
