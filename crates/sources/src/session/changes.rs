//! What is on record as having changed in the window: in a backend, in the cluster, or as reported to Inquest.

use inquest_catalog::Catalog;
use inquest_cluster::{Changed, View};
use inquest_core::{Change, ChangeKind, Period, ReportedChange, Scope};

use super::Session;
use crate::off_runtime;

impl Session {
    /// In time order. A failure is stored as evidence, or as a gap.
    pub async fn changes(&self) -> Vec<Change> {
        let range = self.window().range(Period::Window);
        let mut changes = Vec::new();
        for (source, memory) in self.backends() {
            if source.config.serves_telemetry() {
                match source.changes(range, memory).await {
                    Ok(found) => changes.extend(found),
                    Err(fault) => self.record_failure("changes", source, fault).await,
                }
            }
        }
        let mut versioned = self.reported().await;
        if let Some(cluster) = self.cluster().await {
            let catalog = Catalog::built_in();
            versioned.extend(
                View::new(&cluster, &catalog, range.end).changes(range, self.scope.namespace.as_deref()),
            );
        }
        let repositories = self.sources.0.changes.get().map(|(_, repositories)| repositories);
        for Changed { change, from, to } in versioned {
            let commits = || repositories?.commits(&change.service, from.as_deref(), to.as_deref()?);
            changes.push(Change { url: commits().or(change.url.clone()), ..change });
        }
        changes.retain(|change| range.contains(change.at));
        changes.iter_mut().for_each(|change| change.detail = self.redactor.text(&change.detail));
        changes.sort_by_key(|change| change.at);
        changes
    }

    async fn reported(&self) -> Vec<Changed> {
        let Some((log, _)) = self.sources.0.changes.get() else { return Vec::new() };
        let log = log.clone();
        let read = off_runtime(move || log.read().map_err(|error| error.to_string())).await;
        let mut all = read.unwrap_or_else(|fault| Err(fault.reason)).unwrap_or_else(|why| {
            self.add_gaps([format!("changes: those that were reported cannot be read: {why}")]);
            Vec::new()
        });
        all.retain(|change| is_in(&self.scope, change));
        let range = self.window().range(Period::Window);
        let in_window = all.iter().enumerate().filter(|(_, change)| range.contains(change.at));
        in_window.map(|(index, change)| with_version_before(change, &all[..index])).collect()
    }
}

/// An alert that names no environment is taken to be from production, as it is for actions.
fn is_in(scope: &Scope, change: &ReportedChange) -> bool {
    let plain = |name: &str| name.to_lowercase().replace("production", "prod");
    change
        .environment
        .as_deref()
        .is_none_or(|its| plain(its) == plain(scope.environment.as_deref().unwrap_or("prod")))
}

fn with_version_before(reported: &ReportedChange, earlier: &[ReportedChange]) -> Changed {
    let ReportedChange { service, kind, to, at, url, .. } = reported.clone();
    let word = format!("{kind:?}").to_lowercase();
    let detail = to.as_ref().map_or(word.clone(), |to| format!("{word}: {to}"));
    let to = to.filter(|_| kind == ChangeKind::Deploy);
    let before =
        earlier.iter().rfind(|other| other.service == service && other.kind == kind && other.to != to);
    Changed {
        from: before.and_then(|before| before.to.clone()),
        to,
        change: Change { at, service, kind, detail, url },
    }
}
