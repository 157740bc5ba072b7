//! Sets what a model blames against what the sweep saw.

use inquest_core::{CauseKind, Entity, EntityKind, Report, Suspect};

/// Every entity in the report, the suspects first.
pub fn known(report: &Report) -> impl Iterator<Item = Entity> {
    let suspects = report.suspects.iter().chain(&report.also_happening).map(|suspect| suspect.entity.clone());
    suspects
        .chain(report.subject.entities.iter().cloned())
        .chain(report.calls.iter().flat_map(|call| [call.caller(), call.callee()]))
        .chain(report.services.iter().map(Entity::service))
}

/// The kind of entity that the model gives counts only for a name that the sweep saw twice, or not at all.
pub fn named(report: &Report, name: &str, said: Option<EntityKind>, kind: CauseKind) -> Suspect {
    let seen =
        known(report).filter(|entity| entity.name == name).min_by_key(|entity| Some(entity.kind) != said);
    let entity = seen.unwrap_or_else(|| Entity::new(said.unwrap_or(EntityKind::Service), name));
    let mut suspect = Suspect::new(entity, kind);
    if let Some(listed) = report.suspects.iter().find(|listed| listed.entity == suspect.entity) {
        suspect.service = listed.service.clone();
    }
    suspect
}

/// Whether the model names the sweep's cause, perhaps by its service or as a dependency of its caller.
pub fn agrees(model: &Suspect, report: &Report) -> bool {
    let Some(cause) = report.cause() else { return false };
    let name = &model.entity.name;
    let calls_it = report.calls.iter().any(|call| call.caller == *name && call.callee() == cause.entity);
    let is_same_place = cause.entity == model.entity
        || cause.service.as_ref() == Some(name)
        || (model.kind == CauseKind::Dependency && calls_it);
    let fits = |target: &String| {
        cause.targets.is_empty() || cause.targets.contains(target) || cause.detail.contains(target)
    };
    is_same_place && model.targets.iter().all(fits)
}

/// Whether the sweep saw this trouble, and found that it has nothing to do with the alert.
pub fn is_unrelated(model: &Suspect, report: &Report) -> bool {
    let is_same = |other: &Suspect| {
        other.entity == model.entity && (other.kind == CauseKind::Secret) == (model.kind == CauseKind::Secret)
    };
    report.also_happening.iter().any(is_same) && !report.suspects.iter().any(is_same)
}

#[cfg(test)]
mod tests {
    use inquest_core::{Call, Outcome};

    use super::*;

    /// `till` calls a slow database and logs a secret, while a host far away fills up.
    fn swept() -> Report {
        let (caller_kind, callee_kind) = (EntityKind::Service, EntityKind::Database);
        Report {
            outcome: Outcome::CauseFound,
            suspects: vec![Suspect::new(Entity::new(callee_kind, "sales"), CauseKind::Slow)],
            also_happening: vec![
                Suspect::new(Entity::new(EntityKind::Host, "n1"), CauseKind::Saturation),
                Suspect::new(Entity::service("till"), CauseKind::Secret),
            ],
            calls: vec![Call {
                caller: "till".into(),
                caller_kind,
                callee: "sales".into(),
                callee_kind,
                count: 9,
                errors: 0,
            }],
            ..Report::default()
        }
    }

    #[test]
    fn the_sweep_knows_best_what_a_name_is() {
        for (name, said, expected) in [
            ("sales", Some(EntityKind::Service), EntityKind::Database),
            ("n1", None, EntityKind::Host),
            ("mail", Some(EntityKind::Queue), EntityKind::Queue),
        ] {
            assert_eq!(named(&swept(), name, said, CauseKind::Slow).entity.kind, expected, "{name}");
        }
    }

    #[test]
    fn a_model_agrees_disagrees_or_blames_unrelated_trouble() {
        for (name, kind, expected) in [
            ("sales", CauseKind::Saturation, (true, false)),
            ("till", CauseKind::Dependency, (true, false)),
            ("till", CauseKind::Slow, (false, false)),
            ("till", CauseKind::Secret, (false, true)),
            ("n1", CauseKind::Down, (false, true)),
        ] {
            let (report, model) = (swept(), named(&swept(), name, None, kind));
            assert_eq!((agrees(&model, &report), is_unrelated(&model, &report)), expected, "{name} {kind:?}");
        }
    }
}
