//! Which warnings and errors are new or surging, and which lines hold secrets.

use std::collections::BTreeMap;

use super::{Finding, Sign};
use crate::{
    Logged,
    graph::EntityId,
    stats::{Rise, Share, among_ticks, rise},
    template::{secret_kind, template},
};

/// OTLP's severity number for WARN.
pub const WARNING: u8 = 13;
/// A line that was never logged before has no rate to compare with, so its doublings are capped.
const MAX_DOUBLINGS: f64 = 7.0;

#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    /// Seconds from the alert.
    pub time: f64,
    pub source: EntityId,
    pub record: Logged<'a>,
}

impl Line<'_> {
    pub fn is_alarming(&self) -> bool {
        let Logged { severity, body, .. } = self.record;
        let says = |word: &&str| body.contains(*word);
        severity >= WARNING
            || severity == 0 && ["ERROR", "rror", "xception", "ailed", "panic", "FATAL"].iter().any(says)
    }
}

/// `lines` is an even sample of the `logged` time. A secret that was always logged counts only if `any_secret`.
pub fn logs(lines: &[Line], logged: (f64, f64), any_secret: bool) -> Vec<Finding> {
    let mut groups: BTreeMap<_, Vec<&Line>> = BTreeMap::new();
    for line in lines.iter().filter(|line| line.time <= logged.1) {
        let secret = secret_kind(line.record.body);
        if secret.is_some() {
            groups.entry((line.source, template(line.record.body), secret)).or_default().push(line);
        }
        // An error line that holds a secret is still an error line.
        if line.is_alarming() {
            groups.entry((line.source, template(line.record.body), None)).or_default().push(line);
        }
    }
    let mut findings = Vec::new();
    for ((source, template, secret), lines) in
        groups.iter().filter(|(_, lines)| lines.len() > 1 || any_secret)
    {
        let times: Vec<f64> = lines.iter().map(|line| line.time).collect();
        let seen = among_ticks(times.iter().copied(), logged);
        // A secret in a log needs no statistics: one line proves it.
        let standing = || Rise::throughout(&seen).filter(|_| any_secret && secret.is_some());
        let Some(rise) = rise(&seen).or_else(standing) else { continue };
        let rate =
            |share: Share, extra: f64| (share.hits as f64 + extra) / (share.total - share.hits).max(1) as f64;
        let doublings = (rate(rise.after, 0.0) / rate(rise.before, 1.0)).log2().clamp(0.0, MAX_DOUBLINGS);
        let example = lines[lines.len() - 1].record.text().into_owned();
        let sign =
            Sign::Log { template: template.clone(), example, secret: secret.map(str::to_owned), times, rise };
        findings.push(Finding { doublings, ..Finding::of_rise(*source, sign, &rise, groups.len()) });
    }
    findings
}
