//! Metrics, computed from the simulated calls and resources.

mod containers;
mod counted;
mod exporters;
mod gauges;
mod target;
mod writer;

use std::collections::BTreeMap;

use self::writer::Writer;
pub use self::{
    counted::sdk_server_histogram, exporters::DATA_MOUNT, target::Exporter, writer::bucket_quantile,
};
use super::Observer;
use crate::generate::{
    random::Random,
    setup::RequestMetrics,
    simulation::{Call, Timing, Usage},
};

pub(super) fn write(observer: &Observer, random: &mut Random) -> String {
    let setup = &observer.scenario.setup;
    let writer = &mut Writer::new(observer.scenario);
    match setup.requests {
        Some(RequestMetrics::Sdk) => counted::sdk(observer, writer),
        Some(RequestMetrics::Prometheus) => counted::prometheus(observer, writer),
        Some(RequestMetrics::Mesh) => counted::mesh(observer, writer),
        Some(RequestMetrics::FromSpans) => counted::from_spans(observer, writer),
        Some(RequestMetrics::Cloud) => gauges::cloud(observer, writer, random),
        Some(RequestMetrics::Recorded) => gauges::recorded(observer, writer, random),
        None => {}
    }
    if let Some(style) = setup.containers {
        containers::write(style, observer, writer, random);
    }
    if setup.exporters {
        exporters::write(observer, writer, random);
    }
    writer.finish()
}

impl Observer<'_> {
    /// The calls that `measure` keeps, by the key that it gives them.
    fn group<K: Ord>(&self, measure: impl Fn(&Call) -> Option<(K, Timing)>) -> BTreeMap<K, Vec<Timing>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (key, timing) in self.history.calls.iter().filter_map(measure) {
            groups.entry(key).or_default().push(timing);
        }
        groups
    }

    /// The steps that a recording rule averages over. Its window never spans much of the data.
    fn window(&self) -> usize {
        let timeline = &self.scenario.timeline;
        ((self.scenario.setup.window.min(timeline.onset / 8.0) / timeline.step) as usize).max(1)
    }

    /// The steps at which the process was running, and so could report.
    fn life(&self, process: usize) -> impl Iterator<Item = (usize, &Usage)> + Clone {
        let usage = self.history.usage[self.history.processes[process].instance].iter().enumerate();
        usage.filter(move |(_, usage)| usage.process == process && usage.up)
    }
}
