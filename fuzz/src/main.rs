//! Fuzzes the parsers that we wrote. `FUZZ_TARGET` chooses one: with a binary each, linking would take most of the time.

#![no_main]

mod alerts;
mod cluster;
mod store;
mod text;

use std::{env, fs, path::Path, sync::LazyLock};

struct Target {
    name: &'static str,
    seeds: fn() -> Vec<Vec<u8>>,
    /// Panics where a promise is broken.
    run: fn(&[u8]),
}

/// `run.sh` reads the names from these lines.
const TARGETS: &[Target] = &[
    Target { name: "otlp-protobuf", seeds: store::protobuf_seeds, run: store::protobuf },
    Target { name: "otlp-json", seeds: store::json_seeds, run: store::json },
    Target { name: "files", seeds: store::file_seeds, run: store::file },
    Target { name: "segment", seeds: store::segment_seeds, run: store::segment },
    Target { name: "rollup", seeds: store::rollup_seeds, run: store::rollup },
    Target { name: "rolling-up", seeds: store::protobuf_seeds, run: store::rolling_up },
    Target { name: "webhook", seeds: alerts::seeds, run: alerts::webhook },
    Target { name: "redactor", seeds: text::redactor_seeds, run: text::redactor },
    Target { name: "promql", seeds: text::promql_seeds, run: text::promql },
    Target { name: "errors", seeds: text::error_seeds, run: text::error },
    Target { name: "cluster", seeds: cluster::seeds, run: cluster::objects },
    Target { name: "playbook", seeds: text::playbook_seeds, run: text::playbook },
    Target { name: "auditor", seeds: text::sentence_seeds, run: text::sentence },
];

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET names one of `TARGETS`")
});

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| (TARGET.run)(input));

fn write_seeds() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(TARGET.name);
    fs::create_dir_all(&corpus).unwrap();
    for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// `path` is from the root of the repository.
fn read(path: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap()
}
