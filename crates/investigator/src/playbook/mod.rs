//! Playbooks: Markdown whose front matter says which alerts it is for and what else to measure.

mod checks;
mod metrics;
mod rise;

use std::{collections::BTreeMap, fs, path::Path};

use inquest_core::Subject;
use serde::Deserialize;

use self::checks::Check;
pub use self::checks::check;
use crate::{SetupError, sweep::Business};

const BUILT_IN: &[(&str, &str)] = &[
    ("errors", include_str!("../../../../playbooks/errors.md")),
    ("inquest-cost", include_str!("../../../../playbooks/inquest-cost.md")),
    ("latency", include_str!("../../../../playbooks/latency.md")),
    ("missing-data", include_str!("../../../../playbooks/missing-data.md")),
    ("saturation", include_str!("../../../../playbooks/saturation.md")),
    ("secret-in-logs", include_str!("../../../../playbooks/secret-in-logs.md")),
];
const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_CHECKS: usize = 16;

#[derive(Debug)]
pub struct Playbook {
    pub name: String,
    /// The Markdown, which only a model reads.
    pub advice: String,
    is_built_in: bool,
    front: FrontMatter,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct FrontMatter {
    /// Every label must fit one of its patterns.
    #[serde(default, rename = "match")]
    labels: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    business: Attributes,
    #[serde(default)]
    checks: Vec<Check>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Attributes {
    users: Vec<String>,
    tenants: Vec<String>,
    money: Vec<String>,
}

/// The user's come first, and one with a built-in's name replaces it.
pub fn load(folder: Option<&Path>) -> Result<Vec<Playbook>, SetupError> {
    let fault =
        |name: &Path, reason: String| SetupError::Playbook { name: name.display().to_string(), reason };
    let mut playbooks = Vec::new();
    if let Some(folder) = folder {
        let entries =
            fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<_> = entries.map_err(|error| fault(folder, error.to_string()))?;
        paths.sort();
        for path in paths
            .iter()
            .filter(|path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md")))
        {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            if !name.starts_with('.') && !name.eq_ignore_ascii_case("readme") {
                let playbook = read(path).and_then(|text| Playbook::parse(&name, &text, false));
                playbooks.push(playbook.map_err(|reason| fault(path, reason))?);
            }
        }
    }
    for (name, text) in BUILT_IN {
        if !playbooks.iter().any(|playbook| playbook.name == *name) {
            playbooks.push(Playbook::parse(name, text, true).map_err(|reason| fault(name.as_ref(), reason))?);
        }
    }
    Ok(playbooks)
}

fn read(path: &Path) -> Result<String, String> {
    if fs::metadata(path).is_ok_and(|file| file.len() > MAX_FILE_BYTES) {
        return Err(format!("it is larger than {MAX_FILE_BYTES} bytes"));
    }
    fs::read_to_string(path).map_err(|error| error.to_string())
}

pub fn business(playbooks: &[&Playbook]) -> Business {
    let all = |keys: fn(&Attributes) -> &[String]| {
        playbooks.iter().flat_map(|playbook| keys(&playbook.front.business)).cloned().collect()
    };
    Business {
        users: all(|named| &named.users),
        tenants: all(|named| &named.tenants),
        money: all(|named| &named.money),
    }
}

impl Playbook {
    fn parse(name: &str, text: &str, is_built_in: bool) -> Result<Self, String> {
        let lines: Vec<_> = text.trim_start_matches('\u{feff}').trim_start().lines().collect();
        let mut parts = lines.splitn(3, |line| line.trim_end() == "---");
        let (Some([]), Some(front), Some(advice)) = (parts.next(), parts.next(), parts.next()) else {
            return Err("it must begin with front matter between two `---` lines".into());
        };
        // The first line keeps YAML's line numbers the same as the file's.
        let front: FrontMatter =
            serde_saphyr::from_str(&format!("\n{}", front.join("\n"))).map_err(|error| error.to_string())?;
        if front.checks.len() > MAX_CHECKS {
            return Err(format!("it has more than {MAX_CHECKS} checks"));
        }
        if let Some((label, _)) = front.labels.iter().find(|(_, patterns)| patterns.is_empty()) {
            return Err(format!("`{label}` has no patterns, so it can never match"));
        }
        front.checks.iter().try_for_each(Check::validate)?;
        Ok(Self { name: name.to_owned(), advice: advice.join("\n").trim().to_owned(), is_built_in, front })
    }

    pub fn matches(&self, subject: &Subject) -> bool {
        self.front.labels.iter().all(|(label, patterns)| {
            let value = match label.as_str() {
                "alertname" => Some(&subject.title),
                "service" => subject.service.as_ref(),
                other => subject.labels.get(other),
            };
            value.is_some_and(|value| {
                patterns.iter().any(|pattern| fits(&value.to_lowercase(), &pattern.to_lowercase()))
            })
        })
    }
}

/// `*` stands for any text.
fn fits(value: &str, pattern: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return value == pattern };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = value.strip_prefix(head).and_then(|value| value.strip_suffix(tail));
    inner
        .and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alerts_and_questions_find_their_playbooks() {
        let playbooks = load(None).unwrap();
        for (title, service, expected) in [
            ("HighErrorRate", "cart", &["errors"][..]),
            ("why is checkout slow?", "checkout", &["latency"]),
            ("KafkaConsumerGroupLag", "orders", &["saturation"]),
            ("TargetDown", "cart", &["missing-data"]),
            ("DownloadsDropped", "inquest-ui", &[]),
            ("TokenSpend", "inquest", &["inquest-cost"]),
        ] {
            let subject =
                Subject { title: title.into(), service: Some(service.into()), ..Subject::default() };
            let matched = playbooks.iter().filter(|playbook| playbook.matches(&subject));
            assert_eq!(matched.map(|playbook| &playbook.name).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let saved = "\u{feff}\r\n--- \r\nbusiness:\r\n  money: [basket]\r\n---\r\nLook.\r\n---\r\n\r\n";
        let playbook = Playbook::parse("mine", saved, false).unwrap();
        assert_eq!(
            (playbook.advice.as_str(), business(&[&playbook]).money),
            ("Look.\n---", vec!["basket".into()])
        );
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, expected) in [
            ("Look.", "front matter"),
            ("---\nmatches: {}\n---", "matches"),
            ("---\nmatch: {team: []}\n---", "never match"),
            ("---\nchecks: [{title: Calls, where: [cart]}]\n---", "FIELD OP VALUE"),
            ("---\nchecks: [{title: Calls, measure: p42(x)}]\n---", "p42"),
            ("---\nchecks: [{title: HTTP 500s}]\n---", "words"),
        ] {
            let reason = Playbook::parse("mine", text, false).unwrap_err();
            assert!(reason.contains(expected), "{reason}");
        }
    }
}
