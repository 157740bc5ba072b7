//! `inquest backup`: a copy of the data folder that `serve` opens as it is.

use std::{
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
    let bytes = copy_rest(&from, &to)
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
/// Telemetry files only grow or go, so a copy made meanwhile is no worse than what a crash leaves.
fn copy_rest(from: &Path, to: &Path) -> Result<u64> {
    let mut bytes = 0;
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let name = entry?.file_name();
        let is_draft = name.as_encoded_bytes().starts_with(b".");
        if is_draft || is_journal_file(&name) || name == ADDRESS || name == "lost+found" {
            continue;
        }
        let (from, to) = (from.join(&name), to.join(&name));
        if from.is_dir() {
            create_private(&to)?;
            bytes += copy_rest(&from, &to)?;
        } else if from.is_file() {
            bytes += copy_file(&from, &to).with_context(|| format!("cannot copy {}", from.display()))?;
        }
    }
    File::open(to)?.sync_all()?;
    Ok(bytes)
}

fn copy_file(from: &Path, to: &Path) -> io::Result<u64> {
    let mut original = match File::open(from) {
        // The store's caps have just removed it.
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(0),
        opened => opened?,
    };
    let mut copy = File::options().write(true).create_new(true).mode(0o600).open(to)?;
    let bytes = io::copy(&mut original, &mut copy)?;
    copy.sync_all().map(|()| bytes)
}
