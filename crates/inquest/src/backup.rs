//! `inquest backup`: a copy of the data folder that `serve` opens as it is.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs::{self, File},
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use inquest_core::{Unit, format::quantity};
use inquest_oncall::{back_up_journal, check_journal, is_journal_file};

use crate::{
    config::ConfigArgs,
    data::{ADDRESS, create_private},
    terminal::{self, inert},
};

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder
    folder: PathBuf,
    #[command(flatten)]
    config: ConfigArgs,
}

pub fn run(Args { folder, config }: Args) -> Result<ExitCode> {
    let data = config.load()?.data_folder()?.0;
    let from =
        data.canonicalize().with_context(|| format!("cannot read the data folder {}", data.display()))?;
    let to = prepare(&folder, &from)?;
    back_up_journal(&from, &to)?;
    let bytes = copy_rest(&from, &to, &mut copy_file)
        .with_context(|| format!("{} has the journal, but not the rest", folder.display()))?;

    let checkup = check_journal(&to)?;
    checkup.damaged.iter().for_each(|damage| terminal::note(&inert(&damage.to_string())));
    let rest = quantity(bytes as f64, Unit::Bytes);
    terminal::print(&format!(
        "{} holds {} incidents, and {rest} of telemetry and other files",
        folder.display(),
        checkup.incidents
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// Makes the folder, and gives its real path.
fn prepare(folder: &Path, data: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(folder)?;
    let existing = absolute.ancestors().find_map(|folder| folder.canonicalize().ok());
    ensure!(
        existing.is_none_or(|existing| !existing.starts_with(data)),
        "{} is in the data folder; name one outside it",
        folder.display()
    );
    create_private(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    ensure!(fs::read_dir(folder)?.next().is_none(), "{} is not empty; name a new folder", folder.display());
    Ok(folder.canonicalize()?)
}

/// Copies all but the journal and what belongs to the running server, and gives the bytes copied.
fn copy_rest(from: &Path, to: &Path, copy: &mut impl FnMut(&Path, &Path) -> io::Result<u64>) -> Result<u64> {
    let (mut bytes, mut seen, mut is_whole) = (0, BTreeSet::new(), false);
    // The store replaces old files with a rollup, so where one has gone there is a new one to copy.
    while !is_whole {
        is_whole = true;
        let names = names(from).with_context(|| format!("cannot read {}", from.display()))?;
        for name in names.into_iter().filter(|name| seen.insert(name.clone())) {
            let (from, to) = (from.join(&name), to.join(&name));
            if from.is_dir() {
                create_private(&to)?;
                bytes += copy_rest(&from, &to, copy)?;
                continue;
            }
            match copy(&from, &to) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => is_whole = false,
                copied => bytes += copied.with_context(|| format!("cannot copy {}", from.display()))?,
            }
        }
    }
    File::open(to)?.sync_all()?;
    Ok(bytes)
}

/// In order, since the store removes its oldest files first.
fn names(folder: &Path) -> io::Result<BTreeSet<OsString>> {
    let mut names: BTreeSet<_> =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
    names.retain(|name| {
        let is_draft = name.as_encoded_bytes().starts_with(b".");
        !(is_draft || is_journal_file(name) || name == ADDRESS || name == "lost+found")
    });
    Ok(names)
}

/// A file that is still growing is copied as a crash would leave it.
fn copy_file(from: &Path, to: &Path) -> io::Result<u64> {
    if !fs::metadata(from)?.is_file() {
        return Ok(0);
    }
    let mut original = File::open(from)?;
    let mut copy = File::options().write(true).create_new(true).mode(0o600).open(to)?;
    let bytes = io::copy(&mut original, &mut copy)?;
    copy.sync_all().map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_replaces_others_during_the_copy_is_copied_too() {
        let [from, to] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (old, new) = (from.path().join("1.segment"), from.path().join("1-1.rollup"));
        fs::write(&old, "counts").unwrap();
        let mut copy_late = |from: &Path, to: &Path| {
            fs::rename(&old, &new).ok();
            copy_file(from, to)
        };
        copy_rest(from.path(), to.path(), &mut copy_late).unwrap();
        assert_eq!(names(to.path()).unwrap(), ["1-1.rollup".into()].into());
    }
}
