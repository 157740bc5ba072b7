//! Each container's CPU, memory and network.

use super::{Exporter, writer::Writer};
use crate::generate::{
    Scenario,
    random::Random,
    setup::ContainerMetrics,
    simulation::Usage,
    system::Role,
    telemetry::{Observer, otlp::Attributes},
};

const MEBIBYTE: f64 = 1024.0 * 1024.0;
/// The scheduler's periods in a second.
const PERIODS: f64 = 10.0;
/// Bytes a second.
const DISK_BANDWIDTH: f64 = 200.0 * MEBIBYTE;
const CLIENT_POOL_SIZE: f64 = 20.0;

pub fn write(style: ContainerMetrics, observer: &Observer, writer: &mut Writer, random: &mut Random) {
    let Observer { scenario: Scenario { system, setup, timeline, .. }, history, .. } = observer;
    let recorded_names = random.pick(&[
        [
            "cpu_cores",
            "cpu_percent",
            "memory_mb",
            "memory_percent",
            "net_in",
            "net_out",
            "disk_io",
            "node_cpu_percent",
        ],
        [
            "CPUUsed",
            "CPUUtilization",
            "MemoryUtilized",
            "MemoryUtilization",
            "RxBytes",
            "TxBytes",
            "BlockIO",
            "HostCPU",
        ],
    ]);
    let (by_name_only, with_shares) = (random.chance(0.5), random.chance(0.6));
    for (index, process) in history.processes.iter().enumerate() {
        let placed = &system.instances[process.instance];
        let (component, host) = (&system.components[placed.component], &system.hosts[placed.host]);
        let is_stored =
            matches!(component.role, Role::Database | Role::Cache) && style != ContainerMetrics::Process;
        if !component.role.is_instrumented() && !is_stored {
            continue;
        }
        let (traits, life, none) = (&component.traits, observer.life(index), &Attributes::default());
        let series = |value: &dyn Fn(usize, &Usage) -> f64| {
            life.clone().map(|(step, usage)| (step, value(step, usage))).collect::<Vec<_>>().into_iter()
        };
        let cpu = |scale: f64| series(&|_, usage| usage.cpu * traits.cores * scale);
        let written = |seconds: f64| series(&|_, usage| (usage.disk_io * DISK_BANDWIDTH * seconds).round());
        let smooth = |values| moving_average(values, observer.window());
        let memory = |unit: f64| series(&|_, usage| (usage.memory * traits.memory_limit).round() / unit);
        // Probes and telemetry flow too, whatever the requests do.
        let (request, response, chatter) = (
            random.magnitude(200.0, 2000.0),
            random.magnitude(500.0, 20_000.0),
            random.magnitude(100.0, 3000.0),
        );
        let mut bytes = |served: f64, made: f64, seconds: f64| {
            let total = |usage: &Usage| usage.served * served + usage.made * made + chatter * timeline.step;
            life.clone()
                .map(|(step, usage)| (step, (total(usage) * random.factor(0.06) / seconds).round()))
                .collect::<Vec<_>>()
                .into_iter()
        };
        match style {
            ContainerMetrics::Collector => {
                let name = if component.instances.len() > 1 { &process.name } else { &component.name };
                let resource = if by_name_only && !setup.kubernetes {
                    Attributes::of(&[("container.name", name)])
                } else {
                    observer.resource(index)
                };
                writer.resource(resource, process.started);
                writer.gauge(("container.cpu.utilization", "1"), none, cpu(100.0));
                writer.gauge(("container.memory.usage.total", "By"), none, memory(1.0));
                writer.counter(
                    ("container.blockio.io_service_bytes_recursive", "By"),
                    none,
                    written(timeline.step),
                );
                if with_shares {
                    writer.gauge(
                        ("container.memory.usage.limit", "By"),
                        none,
                        series(&|_, _| traits.memory_limit),
                    );
                    writer.counter(
                        ("container.network.io.usage.rx_bytes", "By"),
                        none,
                        bytes(request, response, 1.0),
                    );
                    writer.counter(
                        ("container.network.io.usage.tx_bytes", "By"),
                        none,
                        bytes(response, request, 1.0),
                    );
                }
            }
            ContainerMetrics::Cadvisor => {
                let pod = &Attributes::of(&[
                    ("namespace", observer.namespace(placed.component)),
                    ("pod", &process.name),
                    ("container", &component.name),
                ]);
                writer.resource(Exporter::kubelet(host).resource(), process.started);
                writer.counter(("container_cpu_usage_seconds_total", ""), pod, cpu(timeline.step));
                writer.counter(
                    ("container_cpu_cfs_periods_total", ""),
                    pod,
                    series(&|_, _| PERIODS * timeline.step),
                );
                let throttled = series(&|_, usage| (usage.throttled * PERIODS * timeline.step).round());
                writer.counter(("container_cpu_cfs_throttled_periods_total", ""), pod, throttled);
                writer.gauge(("container_memory_working_set_bytes", ""), pod, memory(1.0));
                writer.counter(("container_fs_writes_bytes_total", ""), pod, written(timeline.step));
                writer.counter(
                    ("container_network_receive_bytes_total", ""),
                    pod,
                    bytes(request, response, 1.0),
                );
            }
            ContainerMetrics::Process => {
                writer.resource(observer.resource(index), process.started);
                writer.counter(("process.cpu.time", "s"), none, cpu(timeline.step));
                writer.gauge(("process.memory.usage", "By"), none, memory(1.0));
                writer.counter(("process.disk.io", "By"), none, written(timeline.step));
                writer.gauge(
                    ("process.thread.count", "{thread}"),
                    none,
                    series(&|_, usage| (12.0 + 200.0 * usage.pool).round()),
                );
            }
            ContainerMetrics::Recorded => {
                let [cores, cpu_percent, mebibytes, memory_percent, received, sent, disk, host_cpu] =
                    recorded_names;
                writer.resource(observer.resource(index), process.started);
                writer.gauge((cores, ""), none, smooth(cpu(1.0)));
                writer.gauge((disk, "By/s"), none, smooth(written(1.0)));
                writer.gauge((mebibytes, "MiBy"), none, memory(MEBIBYTE));
                if with_shares {
                    writer.gauge(
                        (cpu_percent, "%"),
                        none,
                        smooth(series(&|_, usage| 100.0 * usage.cpu / usage.cpu_limit)),
                    );
                    writer.gauge((memory_percent, "%"), none, series(&|_, usage| 100.0 * usage.memory));
                    writer.gauge((received, "By/s"), none, smooth(bytes(request, response, timeline.step)));
                    writer.gauge((sent, "By/s"), none, smooth(bytes(response, request, timeline.step)));
                }
                if with_shares && by_name_only {
                    writer.gauge(
                        (host_cpu, "%"),
                        none,
                        series(&|step, _| 100.0 * history.hosts[placed.host][step].cpu.min(1.0)),
                    );
                }
            }
        }
        let mut steps = component.operations.iter().flat_map(|operation| &operation.steps);
        if style != ContainerMetrics::Recorded
            && steps.any(|step| system.components[step.callee.component].role == Role::Database)
        {
            writer.resource(observer.resource(index), process.started);
            let used = series(&|_, usage| (usage.client_pool * CLIENT_POOL_SIZE).round());
            writer.gauge(
                ("db.client.connection.count", "{connection}"),
                &none.with("db.client.connection.state", "used"),
                used,
            );
            writer.gauge(
                ("db.client.connection.max", "{connection}"),
                none,
                series(&|_, _| CLIENT_POOL_SIZE),
            );
        }
    }
}

fn moving_average(
    values: std::vec::IntoIter<(usize, f64)>,
    window: usize,
) -> std::vec::IntoIter<(usize, f64)> {
    let mean = |points: &[(usize, f64)]| {
        (points[window - 1].0, points.iter().map(|(_, value)| value).sum::<f64>() / window as f64)
    };
    values.as_slice().windows(window).map(mean).collect::<Vec<_>>().into_iter()
}
