//! Cases on disk. A set is a folder with `truth.json` and one folder a case, which holds `alert.json` and
//! `{traces,logs,metrics}.otlp.jsonl`, plain or with `.gz`. A case with an `expect.json` needs no truth.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use crate::{
    expectation::{EXPECT, Expectation},
    truth::{TRUTH_FORMAT, Truth},
};

pub const ALERT: &str = "alert.json";
pub const SIGNALS: [&str; 3] = ["traces", "logs", "metrics"];
const TRUTH: &str = "truth.json";

#[derive(Debug, Clone)]
pub struct Case {
    pub set: String,
    pub folder: PathBuf,
    pub truth: Truth,
    /// A case with only an expectation may name no cause, and still not be healthy.
    pub is_healthy: bool,
    pub(crate) expectation: Option<Expectation>,
}

pub fn signal_file(folder: &Path, signal: &str) -> PathBuf {
    folder.join(format!("{signal}.otlp.jsonl.gz"))
}

pub fn plain_signal_file(folder: &Path, signal: &str) -> PathBuf {
    folder.join(format!("{signal}.otlp.jsonl"))
}

/// The case's file for the signal, compressed or plain.
pub fn find_signal(folder: &Path, signal: &str) -> Option<PathBuf> {
    [signal_file(folder, signal), plain_signal_file(folder, signal)].into_iter().find(|file| file.exists())
}

/// The cases of a set, or of each set in a folder.
pub fn find(folder: &Path) -> Result<Vec<Case>> {
    let folder = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
    let mut sets = vec![folder.clone()];
    for entry in fs::read_dir(&folder).with_context(|| format!("cannot list {}", folder.display()))? {
        sets.push(entry?.path());
    }
    sets.sort();
    let mut cases = Vec::new();
    for set in sets.iter().filter(|set| set.is_dir()) {
        cases.extend(read_set(set)?);
    }
    ensure!(
        !cases.is_empty(),
        "no case with a {TRUTH} or an {EXPECT}, in {} or just below",
        folder.display()
    );
    Ok(cases)
}

fn read_set(set: &Path) -> Result<Vec<Case>> {
    let truths = read_truth(set)?;
    let mut ids: BTreeSet<_> = truths.keys().cloned().collect();
    for entry in fs::read_dir(set).with_context(|| format!("cannot list {}", set.display()))? {
        let entry = entry?;
        if entry.path().join(EXPECT).is_file() {
            ids.insert(entry.file_name().to_string_lossy().into());
        }
    }
    let read = |id: &String| {
        let expectation = Expectation::read(&set.join(id))?;
        let first = expectation.iter().flat_map(|expectation| expectation.first.clone()).collect();
        let truth =
            truths.get(id).cloned().unwrap_or(Truth { root_cause_services: first, ..Truth::default() });
        let is_healthy = truths.contains_key(id) && truth.is_control();
        Ok(Case { expectation, is_healthy, ..Case::new(set, id, truth) })
    };
    ids.iter().map(read).collect()
}

impl Case {
    pub fn new(set: &Path, id: &str, truth: Truth) -> Self {
        Self {
            set: set.file_name().unwrap_or_default().to_string_lossy().into(),
            folder: set.join(id),
            is_healthy: truth.is_control(),
            expectation: None,
            truth,
        }
    }
}

/// Enters a case in its set's truth, beside those already there.
pub fn enter(set: &Path, id: &str, truth: Truth) -> Result<()> {
    let mut truths = read_truth(set)?;
    truths.insert(id.to_owned(), truth);
    let draft = set.join("truth.json.new");
    fs::write(&draft, serde_json::to_vec_pretty(&truths)?)?;
    Ok(fs::rename(draft, set.join(TRUTH))?)
}

fn read_truth(set: &Path) -> Result<BTreeMap<String, Truth>> {
    let path = set.join(TRUTH);
    if !path.exists() {
        return Ok(BTreeMap::new());
    }
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let truths: BTreeMap<String, Truth> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} is not a map from case to truth", path.display()))?;
    let known =
        truths.values().all(|truth| truth.shop.as_ref().is_none_or(|shop| shop.format <= TRUTH_FORMAT));
    ensure!(known, "{} was written by a newer version", path.display());
    Ok(truths)
}
