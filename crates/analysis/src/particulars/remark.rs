//! What a server says of its own trouble. It often says so below the level of a warning, or only once.

use std::collections::{BTreeMap, BTreeSet};

use inquest_catalog::ErrorClass;
use inquest_core::{CauseKind, EntityKind};

use crate::{Onset, Suspicion, Telemetry, detect::Line, template};

pub struct Remark<'a> {
    /// The latest of its kind.
    pub line: &'a Line<'a>,
    pub class: &'a ErrorClass,
}

/// The commonest line that is new since the onset, and of a class that is not among the `known` signs.
pub fn remark<'a>(
    telemetry: &'a Telemetry,
    suspicion: &Suspicion,
    known: &BTreeSet<String>,
) -> Option<Remark<'a>> {
    // A service that still runs logs too much else.
    let has_stopped = matches!(suspicion.kind, CauseKind::Down | CauseKind::Restarts);
    let onset = suspicion.findings[0]
        .0
        .onset
        .filter(|_| has_stopped || suspicion.entity.kind == EntityKind::Database)?;
    let mut groups: BTreeMap<String, Vec<&Line>> = BTreeMap::new();
    for line in telemetry.lines.iter().filter(|line| line.source == suspicion.id) {
        groups.entry(template(line.record.body)).or_default().push(line);
    }
    let new =
        groups.into_values().filter(|lines| Onset::between(lines[0].time, lines[0].time).lag(onset) >= -1.0);
    let remarks = new.filter_map(|lines| {
        let line = *lines.last()?;
        let class = telemetry
            .catalog
            .error_class(&line.record.text())
            .filter(|class| !known.contains(&class.class))?;
        (lines.len() > 1 || has_stopped).then_some((lines.len(), Remark { line, class }))
    });
    remarks.max_by_key(|(count, _)| *count).map(|(_, remark)| remark)
}
