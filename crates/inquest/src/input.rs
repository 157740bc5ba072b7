//! What a person gives us: files named on the command line, and environment variables.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, Result, ensure};

/// Looks up a variable: [`variable`], or the demo's own choice of them.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The path `-` is standard input.
pub fn text(path: &Path, max_bytes: usize) -> Result<String> {
    let name = path.display();
    let mut bytes = Vec::new();
    let mut read = |from: &mut dyn Read| from.take(max_bytes as u64 + 1).read_to_end(&mut bytes);
    if path == "-" { read(&mut io::stdin()) } else { File::open(path).and_then(|mut file| read(&mut file)) }
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() <= max_bytes, "{name} is larger than the limit of {} MiB", max_bytes >> 20);
    let text =
        str::from_utf8(&bytes).with_context(|| format!("{name} is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Compose files and unit files often leave a variable empty to mean unset, and a secret file ends in a newline.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
