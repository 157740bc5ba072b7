//! Changes a report's summary and its template together, so that the auditor can still check the one by the other.

use inquest_core::{Report, Template};

/// A summary that can be checked.
pub struct Summary(String, Template);

pub fn take(report: &mut Report) -> Option<Summary> {
    Some(Summary(report.summary.clone(), report.summary_template.take()?))
}

/// Starts again, with fixed words.
pub fn begin(report: &mut Report, opening: &'static str) {
    report.summary = opening.to_owned();
    report.summary_template = Some(Template { pattern: opening.to_owned(), slots: Vec::new() });
}

pub fn put_back(report: &mut Report, summary: Option<Summary>) {
    if let Some(Summary(text, template)) = summary {
        extend(report, &text, Some(&template));
    }
}

pub fn extend(report: &mut Report, text: &str, more: Option<&Template>) {
    let (Some(template), Some(more)) = (&mut report.summary_template, more) else { return };
    let space = if report.summary.is_empty() { "" } else { " " };
    report.summary += &format!("{space}{text}");
    template.pattern += &format!("{space}{}", more.pattern);
    template.slots.extend(more.slots.iter().cloned());
}
