//! Cases on disk. A set is a folder with `truth.json` and one folder a case, which holds `alert.json` and
//! `{traces,logs,metrics}.otlp.jsonl.gz`.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use crate::truth::{TRUTH_FORMAT, Truth};

pub const ALERT: &str = "alert.json";
pub const SIGNALS: [&str; 3] = ["traces", "logs", "metrics"];
const TRUTH: &str = "truth.json";

#[derive(Debug, Clone)]
pub struct Case {
    pub set: String,
    pub folder: PathBuf,
    pub truth: Truth,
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
    for set in sets.iter().filter(|set| set.join(TRUTH).is_file()) {
        let truths = read_truth(set)?.into_iter();
        cases.extend(truths.map(|(id, truth)| Case::new(set, &id, truth)));
    }
    ensure!(!cases.is_empty(), "no {TRUTH} with a case in it, in {} or just below", folder.display());
    Ok(cases)
}

impl Case {
    pub fn new(set: &Path, id: &str, truth: Truth) -> Self {
        Self {
            set: set.file_name().unwrap_or_default().to_string_lossy().into(),
            folder: set.join(id),
            truth,
        }
    }
}

/// Enters a case in its set's truth, beside those already there.
pub fn enter(set: &Path, id: &str, truth: Truth) -> Result<()> {
    let mut truths = if set.join(TRUTH).exists() { read_truth(set)? } else { BTreeMap::new() };
    truths.insert(id.to_owned(), truth);
    let draft = set.join("truth.json.new");
    fs::write(&draft, serde_json::to_vec_pretty(&truths)?)?;
    Ok(fs::rename(draft, set.join(TRUTH))?)
}

fn read_truth(set: &Path) -> Result<BTreeMap<String, Truth>> {
    let path = set.join(TRUTH);
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let truths: BTreeMap<String, Truth> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} is not a map from case to truth", path.display()))?;
    let known =
        truths.values().all(|truth| truth.shop.as_ref().is_none_or(|shop| shop.format <= TRUTH_FORMAT));
    ensure!(known, "{} was written by a newer version", path.display());
    Ok(truths)
}
