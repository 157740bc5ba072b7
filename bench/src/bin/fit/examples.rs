//! What the model is fitted on: each case's candidates as the sweep finds them, and which of them are right.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use inquest_analysis::rank::Contest;
use inquest_bench::{
    Altered, Truth, Variant, alter,
    case::{self, ALERT, Case, SIGNALS, find_signal},
    generate,
};
use inquest_catalog::Catalog;
use inquest_core::Subject;
use inquest_investigator::{Config, Investigator};
use inquest_redact::Redactor;
use inquest_sources::Sources;
use inquest_store::Store;
use jiff::Timestamp;
use rayon::prelude::*;

/// Each recorded case is learned from as it is, and in these forms.
const FORMS: [(&str, Option<Variant>); 4] = [
    ("whole", None),
    ("cut at the alert", Some(Variant::Cut)),
    ("no service label", Some(Variant::NoServiceLabel)),
    ("meaningless metrics", Some(Variant::MeaninglessMetrics)),
];
/// Healthy systems have seeds of their own.
const FIRST_HEALTHY_SEED: u64 = 500_000;
/// Written last into a kept case's folder, so that it also marks the folder as whole.
const KEPT_TRUTH: &str = "kept.json";

pub struct Example {
    pub set: String,
    pub form: String,
    pub id: String,
    pub is_recorded: bool,
    pub truth: Truth,
    pub contest: Contest,
}

impl Example {
    pub fn is_cause(&self, candidate: usize) -> bool {
        self.truth.root_cause_services.contains(&self.contest.candidates[candidate].entity.name)
    }
}

pub fn collect(folders: &[PathBuf], generated: u64, keep: Option<&Path>) -> Result<Vec<Example>> {
    let mut cases = Vec::new();
    for folder in folders {
        cases.extend(case::find(folder)?);
    }
    // A case that names no cause, and is not healthy, teaches nothing. Nor does one that is only a cluster's state.
    cases.retain(|case| {
        (case.is_healthy || !case.truth.is_control()) && !case.folder.join("cluster.json.gz").exists()
    });
    // A case with only an expectation is about one quirk of its own.
    let forms_of = |case: &Case| &FORMS[..if case.truth.fault.is_empty() { 1 } else { FORMS.len() }];
    let forms = cases
        .par_iter()
        .flat_map(|case| forms_of(case).par_iter().map(move |form| recorded(case, form, keep)));
    let seeds =
        (1..=generated).chain(FIRST_HEALTHY_SEED..FIRST_HEALTHY_SEED + generated / 4).collect::<Vec<_>>();
    let all: Result<Vec<_>> = forms.chain(seeds.into_par_iter().map(|seed| simulated(seed, keep))).collect();
    Ok(all?.into_iter().flatten().collect())
}

fn recorded(
    case: &Case,
    (form, variant): &(&str, Option<Variant>),
    keep: Option<&Path>,
) -> Result<Option<Example>> {
    let id = case.folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let read = match variant {
        None => Some((case.truth.clone(), contest(&case.folder)?)),
        Some(variant) => written(keep, &format!("{}-{id}-{variant:?}", case.set), |folder| {
            let mut case = case.clone();
            Ok((alter(&[*variant], &mut case, folder)? == Altered::Written).then_some(case.truth))
        })
        .with_context(|| format!("{}, {form}", case.folder.display()))?,
    };
    let (set, form) = (case.set.clone(), (*form).to_owned());
    Ok(read.map(|(truth, contest)| Example { set, form, id, is_recorded: true, truth, contest }))
}

fn simulated(seed: u64, keep: Option<&Path>) -> Result<Option<Example>> {
    let id = format!("generated-{seed}");
    let read = written(keep, &id, |folder| {
        let generated = generate::case(seed, seed >= FIRST_HEALTHY_SEED);
        generated.write(folder).map(|()| Some(generated.truth))
    })?;
    Ok(read.map(|(truth, contest)| {
        let form = truth.signals.clone().unwrap_or_default();
        Example { set: "generated".to_owned(), form, id, is_recorded: false, truth, contest }
    }))
}

/// Has `write` make a case, unless it was kept from an earlier run, and reads it.
fn written(
    keep: Option<&Path>,
    name: &str,
    write: impl FnOnce(&Path) -> Result<Option<Truth>>,
) -> Result<Option<(Truth, Contest)>> {
    let scratch = tempfile::tempdir()?;
    let folder = keep.map_or_else(|| scratch.path().to_owned(), |keep| keep.join(name));
    if !folder.join(KEPT_TRUTH).exists() {
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(KEPT_TRUTH), serde_json::to_vec(&write(&folder)?)?)?;
    }
    let truth: Option<Truth> = serde_json::from_slice(&fs::read(folder.join(KEPT_TRUTH))?)?;
    truth.map(|truth| Ok((truth, contest(&folder)?))).transpose()
}

/// Runs the sweep as `inquest investigate` does. It is not shown the truth.
fn contest(folder: &Path) -> Result<Contest> {
    let notification = inquest_server::alerts::parse(&fs::read(folder.join(ALERT))?)?;
    let mut alert =
        notification.alerts.into_iter().min_by_key(|alert| alert.starts_at).context("there is no alert")?;
    Catalog::built_in().identify(&mut alert);
    let store = Store::in_memory();
    store.load(&Vec::from_iter(SIGNALS.iter().filter_map(|signal| find_signal(folder, signal))))?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let sources = Sources::embedded(store.connect(), Redactor::new("fit"));
        let investigator = Investigator::new(sources, Config::default(), None, &|_| None)?;
        Ok(investigator.contest(Subject::from(&alert), Timestamp::MAX).await)
    })
}
