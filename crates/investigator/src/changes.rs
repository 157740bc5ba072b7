//! Points from a cause to what its latest change contained.

use inquest_core::{NextStep, Report};

/// The link is the operator's repository, or came with a sender's credential. Telemetry never chooses it.
pub fn link(report: &mut Report) {
    let Some(cause) = report.cause() else { return };
    let is_its = |service: &String| *service == cause.entity.name || cause.service.as_ref() == Some(service);
    let earlier = report
        .changes
        .iter()
        .rev()
        .filter(|change| is_its(&change.service) && change.at <= report.subject.at);
    if let Some((change, url)) = earlier.filter_map(|change| Some((change, change.url.as_ref()?))).next() {
        let text = format!("See what changed in {} shortly before the alert: {url}", change.service);
        report.next_steps.insert(report.next_steps.len().min(1), NextStep { text, command: None });
    }
}
