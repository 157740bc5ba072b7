//! Which warnings and errors are new or surging, and which lines hold secrets.

use std::collections::BTreeMap;

use crate::{
    finding::{Finding, Sign},
    rise::{Rise, Share, rise},
    template::{secret_kind, template},
};

/// OTLP's severity number for WARN.
pub const WARNING: u8 = 13;
/// Evenly spaced moments that a template's records are compared with, which turns a rate into a share.
const TICKS: usize = 500;

#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    /// Seconds from the alert.
    pub time: f64,
    pub service: &'a str,
    pub severity: u8,
    pub body: &'a str,
}

impl Line<'_> {
    fn is_alarming(&self) -> bool {
        let says = |word: &&str| self.body.contains(*word);
        self.severity >= WARNING
            || self.severity == 0 && ["ERROR", "rror", "xception", "ailed", "panic", "FATAL"].iter().any(says)
    }
}

/// `lines` is an even sample of the time from `start` to `end`. A secret that was always logged counts only if `any_secret`.
pub fn logs<'a>(lines: &[Line], (start, end): (f64, f64), any_secret: bool) -> Vec<Finding<'a>> {
    let mut groups: BTreeMap<_, Vec<f64>> = BTreeMap::new();
    for line in lines.iter().filter(|line| line.time <= end) {
        let secret = secret_kind(line.body);
        if secret.is_some() || line.is_alarming() {
            groups.entry((line.service, template(line.body), secret)).or_default().push(line.time);
        }
    }
    let ticks = (0..TICKS).map(|tick| (start + (end - start) * (tick as f64 + 0.5) / TICKS as f64, false));
    let mut findings = Vec::new();
    for ((service, template, secret), times) in
        groups.iter().filter(|(_, times)| times.len() > 1 || any_secret)
    {
        let mut seen: Vec<_> = ticks.clone().chain(times.iter().map(|time| (*time, true))).collect();
        seen.sort_by(|a, b| a.0.total_cmp(&b.0));
        // A secret in a log needs no statistics: one line proves it.
        let standing = || Rise::throughout(&seen).filter(|_| any_secret && secret.is_some());
        let Some(rise) = rise(&seen).or_else(standing) else { continue };
        let rate =
            |share: Share, extra: f64| (share.hits as f64 + extra) / (share.total - share.hits).max(1) as f64;
        let doublings = if rise.before.total == 0 {
            4.0
        } else {
            (rate(rise.after, 0.0) / rate(rise.before, 1.0)).log2().clamp(0.0, 7.0)
        };
        let sign = Sign::Log { template: template.clone(), rise, secret: secret.map(str::to_owned) };
        findings.push(Finding::of_rise(service, sign, &rise, doublings, groups.len()));
    }
    findings
}
