//! The deployment events of GitHub and GitLab. A deployment that has begun counts, since a bad one may never succeed.

use inquest_core::{ChangeKind, ReportedChange};
use jiff::Timestamp;
use serde_json::Value;

pub struct Deployment {
    /// Its web page.
    pub repository: String,
    /// Its service is the repository's name.
    pub change: ReportedChange,
}

/// From a `deployment_status` event.
pub fn github(event: &Value) -> Option<Deployment> {
    let (status, deployment, repository) =
        (&event["deployment_status"], &event["deployment"], &event["repository"]);
    text(&status["state"]).filter(|state| ["in_progress", "success", "failure"].contains(&state.as_str()))?;
    let change = ReportedChange {
        service: text(&repository["name"])?,
        kind: ChangeKind::Deploy,
        to: text(&deployment["sha"]),
        at: text(&status["created_at"])?.parse().ok()?,
        url: text(&status["log_url"]).or(text(&status["target_url"])),
        environment: text(&deployment["environment"]),
    };
    Some(Deployment { repository: text(&repository["html_url"])?, change })
}

/// From a deployment event.
pub fn gitlab(event: &Value) -> Option<Deployment> {
    text(&event["status"]).filter(|status| {
        event["object_kind"] == "deployment" && ["running", "success", "failed"].contains(&status.as_str())
    })?;
    let (repository, at) = (text(&event["project"]["web_url"])?, text(&event["status_changed_at"])?);
    // Older versions write `2021-04-28 21:50:00 +0200`, or `UTC` for the offset.
    let older = || Timestamp::strptime("%Y-%m-%d %H:%M:%S %z", at.replace("UTC", "+0000")).ok();
    let change = ReportedChange {
        service: repository.rsplit('/').next()?.to_owned(),
        kind: ChangeKind::Deploy,
        to: text(&event["short_sha"]),
        at: at.parse().ok().or_else(older)?,
        url: text(&event["commit_url"]),
        environment: text(&event["environment"]),
    };
    Some(Deployment { repository, change })
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}
