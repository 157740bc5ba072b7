//! `inquest init`: writes a configuration in which every setting is commented out.

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result, bail};

use crate::{config::USUAL_NAME, terminal};

const TEMPLATE: &str = include_str!("init.toml");

#[derive(clap::Args)]
pub struct Args {
    /// Where to write it; `-` is standard output. An existing file is never replaced
    #[arg(default_value = USUAL_NAME)]
    file: PathBuf,
}

pub fn run(Args { file }: Args) -> Result<ExitCode> {
    if file == *"-" {
        terminal::print(TEMPLATE)?;
        return Ok(ExitCode::SUCCESS);
    }
    let name = file.display();
    match File::create_new(&file).and_then(|mut file| file.write_all(TEMPLATE.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{name} exists already; name another file, or print the settings with `inquest init -`")
        }
        written => written.with_context(|| format!("cannot write {name}"))?,
    }
    terminal::note(&format!(
        "Wrote {name}. Edit it, then run `inquest doctor --config {name}` and `inquest serve --config {name}`."
    ));
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn every_setting_in_the_template_exists() {
        let is_setting = |line: &&str| !line.starts_with(' ');
        let lines = TEMPLATE.lines().map(|line| line.strip_prefix('#').filter(is_setting).unwrap_or(line));
        let config: Config = toml::from_str(&lines.collect::<Vec<_>>().join("\n")).unwrap();
        config.oncall.check(&["slack".into(), "webhook".into()]).unwrap();
        assert_eq!(config.oncall.actions.len(), 1);
        assert_eq!((config.store, config.budget), Default::default());
    }
}
