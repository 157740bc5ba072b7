//! Saves an incident that someone has judged, as a folder that `inquest investigate` can replay.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use inquest_core::{Period, TimeRange, Window};
use inquest_oncall::Incident;
use inquest_store::Store;

use crate::data::{create_private, write_private};

#[derive(Clone)]
pub struct Keeper {
    pub store: Store,
    pub folder: PathBuf,
    /// What telemetry must leave free for the journal.
    pub spare_mb: u32,
}

impl Keeper {
    /// Gives where it was saved, or why it was not.
    pub async fn keep(self, incident: Incident) -> Result<String, String> {
        let saved = tokio::task::spawn_blocking(move || self.save(&incident)).await;
        saved.map_err(Into::into).flatten().map_err(|error: anyhow::Error| format!("{error:#}"))
    }

    fn save(&self, incident: &Incident) -> Result<String> {
        let report = incident.report.as_ref().context("the incident has no report yet")?;
        let folder = self.folder.join(incident.line.id.to_string());
        create_private(&folder)?;
        let alert = folder.join("alert.json");
        // A second opinion must not replace the telemetry with what is left of it by then.
        if !alert.exists() {
            let disk = rustix::fs::statvfs(&folder)?;
            let needed = (u64::from(self.spare_mb) << 20) + self.store.usage().memory_bytes;
            ensure!(disk.f_bavail * disk.f_frsize > needed, "the disk is too full");
            let baseline = Window::of(report.window, report.window.start).range(Period::Baseline);
            self.store.export(TimeRange { start: baseline.start, end: report.window.end }, &folder)?;
            write_private(&alert, inquest_server::alerts::body_for(&report.subject).as_bytes())?;
        }
        write_private(&folder.join("incident.json"), &serde_json::to_vec(incident)?)?;
        Ok(folder.display().to_string())
    }
}
