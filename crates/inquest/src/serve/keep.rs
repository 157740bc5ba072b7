//! Saves an incident that someone has judged, as a folder that `inquest investigate` can replay.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result, ensure};
use inquest_core::{Asked, Evidence, Observation, Period, Query, Report, TimeRange, Window};
use inquest_oncall::Incident;
use inquest_server::Saved;
use inquest_store::Store;
use tokio::sync::SetOnce;

use crate::data::{create_private, write_private};

/// Holds [`NO_TELEMETRY`], in a case to which that applies.
const WARNING: &str = "warning.txt";
const NO_TELEMETRY: &str = "the saved case has no telemetry of this incident, so a replay will find nothing: \
                            it is in another backend, never arrived, or has left the store";

pub struct Keeper {
    store: Arc<SetOnce<Store>>,
    /// Locked while a case is saved, since a double click would write the same files twice at once.
    cases: Mutex<PathBuf>,
    /// What telemetry must leave free for the journal.
    spare_mb: u32,
}

impl Keeper {
    pub fn new(store: Arc<SetOnce<Store>>, cases: PathBuf, spare_mb: u32) -> Self {
        Self { store, cases: Mutex::new(cases), spare_mb }
    }

    /// The error says why it was not saved.
    pub async fn keep(self: Arc<Self>, incident: Incident) -> Result<Saved, String> {
        let store = self.store.wait().await.clone();
        let saved = tokio::task::spawn_blocking(move || self.save(&store, &incident)).await;
        saved.map_err(Into::into).flatten().map_err(|error: anyhow::Error| format!("{error:#}"))
    }

    fn save(&self, store: &Store, incident: &Incident) -> Result<Saved> {
        let report = incident.report.as_ref().context("the incident has no report yet")?;
        let cases = self.cases.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = cases.join(incident.line.id.to_string());
        create_private(&folder)?;
        let (alert, body) = (folder.join("alert.json"), inquest_server::alerts::body_for(&report.subject));
        // A second opinion on the same firing must not replace the telemetry with what is left of it by then.
        let is_saved =
            fs::read_to_string(&alert).is_ok_and(|saved| saved == body) && !folder.join(WARNING).exists();
        let has_telemetry = || report.evidence.iter().any(|evidence| still_has(store, evidence));
        if !alert.exists() || !is_saved && has_telemetry() {
            self.export(store, report, &folder)?;
            if has_telemetry() {
                fs::remove_file(folder.join(WARNING)).ok();
            } else {
                write_private(&folder.join(WARNING), NO_TELEMETRY.as_bytes())?;
            }
            write_private(&alert, body.as_bytes())?;
        }
        write_private(&folder.join("incident.json"), &serde_json::to_vec(incident)?)?;
        let warning = fs::read_to_string(folder.join(WARNING)).ok();
        warning.iter().for_each(|warning| tracing::warn!("incident {}: {warning}", incident.line.id));
        Ok(Saved { folder: folder.display().to_string(), warning })
    }

    fn export(&self, store: &Store, report: &Report, folder: &Path) -> Result<()> {
        let disk = rustix::fs::statvfs(folder)?;
        let needed = (u64::from(self.spare_mb) << 20) + store.usage().memory_bytes;
        ensure!(disk.f_bavail * disk.f_frsize > needed, "the disk is too full");
        let baseline = Window::of(report.window, report.window.start).range(Period::Baseline);
        Ok(store.export(TimeRange { start: baseline.start, end: report.window.end }, folder)?)
    }
}

/// Whether the investigation read records this way, and the store can still give some.
fn still_has(store: &Store, evidence: &Evidence) -> bool {
    let has_rows = |observation: &Observation| observation.data().is_some_and(|data| data.rows() > 0);
    let Asked::Query(query @ (Query::Traces(_) | Query::Search(_) | Query::Metrics(_))) = &evidence.query
    else {
        return false;
    };
    has_rows(&evidence.observation) && has_rows(&store.ask(evidence.range, query))
}
